"""Tables that break other tools. Each works, up to a scored row, or stops with its cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoreline
from scoreline.core.errors import UserError
from tests.support import Study, study_params, synthetic_table

KINDS = ("tree", "boosting", "scorecard", "glassbox")


def scored(folder, table, task="binary", through="validate", kinds=KINDS, **sections):
    models = study_params(task)["models"] | {kind: {"kind": kind} for kind in kinds}
    params = study_params(task, models=models, source={"path": "table.csv"}, **sections)
    study = Study(folder, params)
    table.to_csv(folder / "table.csv", index=False)
    result = scoreline.load(study.run(through).model_path).score(table, reasons=True)
    assert len(result) == len(table) and result.prediction.notna().all()
    return study, result


@pytest.mark.parametrize(
    ("labels", "positive"), [((False, True), None), (("good", "bad"), "BAD"), ((1, 2), 2)]
)
def test_labels_of_any_type_come_back_as_they_were(tmp_path, labels, positive):
    table = synthetic_table().assign(y=lambda rows: rows.y.map(dict(enumerate(labels))))
    _, result = scored(tmp_path, table, through="decide", kinds=(), target={"positive": positive})
    assert set(result.prediction) == set(labels)
    assert result.probability[table.y == labels[1]].mean() > result.probability.mean()


def test_the_event_must_be_named_when_labels_do_not_say(tmp_path):
    with pytest.raises(UserError, match=r"target\.positive.*bad, good"):
        scored(tmp_path, synthetic_table().assign(y=["good", "bad"] * 300))


def test_a_class_with_two_rows(tmp_path):
    table = synthetic_table("multiclass").astype({"y": str})
    table.loc[:1, "y"] = "rare"
    assert scored(tmp_path, table, "multiclass", "report")[1].probability_rare.mean() < 0.05
    with pytest.raises(UserError, match="Only 2 training rows have the rarer outcome"):
        scored(tmp_path, synthetic_table().assign(y=[1, 1] + [0] * 598))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_sixty_rows(tmp_path, task):
    study, _ = scored(tmp_path, synthetic_table(task, 60), task, "report", split={"folds": 5})
    assert study.json("metrics/data.json")["rows"]["test"] == 12


def test_blank_infinite_many_levelled_free_text_and_date_columns(tmp_path):
    random = np.random.default_rng(0)
    table = synthetic_table(rows=8000).assign(
        empty=np.nan,
        ratio=np.where(random.random(8000) < 0.1, np.inf, random.random(8000)),
        employer=[f"firm {number}" for number in random.integers(0, 3000, 8000)],
        comment=[f"The client called about matter {n} and was told to wait" for n in range(8000)],
    )
    table["opened"] = pd.Timestamp("2015-01-01") + pd.to_timedelta(
        table.pop("debt") * 3000 // 1, "D"
    )
    study, result = scored(tmp_path, table, columns={"allow": ["opened"]})
    account = study.json("metrics/data.json")
    assert {"ratio", "employer", "opened"} <= set(account["inputs"])
    assert "empty" in account["constant"] and "comment" in account["not_inputs"]
    assert result.reason_1.str.match(r"opened: 20\d\d-\d\d-\d\d").any()


def test_odd_column_names(tmp_path):
    names = {"debt": 'it\'s "debt" [%]', "late": "select", "income": "доход", "noise": "1st 年齢"}
    table = synthetic_table().rename(columns=names | {"region": "prediction"})
    features = {"order": '"select" * 2 + "доход" / 1e4'}
    study, _ = scored(tmp_path, table, through="report", features=features)
    assert len(study.json("metrics/data.json")["inputs"]) == 6


CELLS = {
    "number": lambda random, rows: random.normal(size=rows) * 10.0 ** random.integers(-6, 9),
    "count": lambda random, rows: random.poisson(0.3, rows),
    "flag": lambda random, rows: random.random(rows) < 0.5,
    "word": lambda random, rows: random.choice(["a", "b b", "Ç", "=1+1"], rows),
    "date": lambda random, rows: np.datetime64("2020-01-01") + random.integers(0, 900, rows),
}


@settings(max_examples=15)
@given(
    st.integers(0, 10_000),
    st.sampled_from(["binary", "multiclass", "regression"]),
    st.lists(st.tuples(st.sampled_from(list(CELLS)), st.sampled_from([0, 0.2, 0.97])), max_size=4),
)
def test_any_small_table_scores_after_saving_as_it_did_in_training(
    tmp_path_factory, seed, task, columns
):
    random = np.random.default_rng(seed)
    table = synthetic_table(task, int(random.integers(60, 150)), seed)[["id", "sex", "debt", "y"]]
    for number, (kind, blank_share) in enumerate(columns):
        cells = pd.Series(CELLS[kind](random, len(table)))
        table[f"c{number}"] = cells.mask(random.random(len(table)) < blank_share)
    dates = [f"c{number}" for number, (kind, _) in enumerate(columns) if kind == "date"]
    roles = study_params(task)["columns"] | {"allow": dates}
    study, result = scored(tmp_path_factory.mktemp("any"), table, task, "evaluate", columns=roles)
    found = result.set_index("id").loc[study.parquet("data/split/test.parquet").id]
    found = found[["prediction"]] if task == "regression" else found.filter(like="probability")
    scores = study.parquet("models/selected/champion/test.parquet").to_numpy()
    expected = scoreline.load(study.model_path).file.task.predict(scores)
    np.testing.assert_allclose(found.to_numpy().ravel(), expected.ravel(), rtol=0, atol=1e-9)
