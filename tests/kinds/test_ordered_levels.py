import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.kinds.kind import KINDS, Sample, load_kind
from scoreline.splitting.public_levels import ordered_levels
from tests.databases import database  # noqa: F401
from tests.kinds.readable import events, fitted, rows_of, scores
from tests.scoring.test_sql_export import assert_agree
from tests.support import Study, study_params

# Not in alphabetical order. No row is `never`, and few are `top`.
ORDER = ["s", "m", "never", "l", "xl", "xxl", "top"]
TABLES = ("points", "tables", "coefficients", "rules")


def table(seed=0, rows=2000):
    """Risk rises with the size, but for a real dip at `xl`."""
    effects = {"s": -1.5, "m": -0.7, "l": 0.5, "xl": -0.3, "xxl": 1.5, "top": -3, "other": 0.8}
    random = np.random.default_rng(seed)
    size = random.choice(list(effects), rows, p=[0.2, 0.2, 0.2, 0.2, 0.1, 0.002, 0.098])
    x = random.normal(size=rows)
    return {"size": size, "x": x}, pd.Series(size).map(effects).to_numpy() + x / 2


def sample(task="binary", monotone=0, seed=0):
    columns, signal = table(seed)
    rows = rows_of(columns, events(signal, seed) if task == "binary" else signal + 9, task)
    levels = ordered_levels(rows, "size", ORDER)
    size = Input(name="size", type="category", levels=levels, ordered=7, monotone=monotone)
    return Sample.of(rows, [size, Input(name="x", type="number")])


def along(model, levels=ORDER):
    return scores(model, {"size": levels, "x": 0.0})


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("baseline", "mlp")])
def test_every_kind_that_honours_monotone_does_so_for_levels(kind):
    if load_kind(kind).monotone:
        task = "binary" if "binary" in load_kind(kind).tasks else "regression"
        found = along(fitted(kind, sample(task, monotone=1))[0])
        assert (np.diff(found) >= -1e-12).all() and found[-1] > found[0]


@pytest.mark.parametrize("seed", range(5))
def test_a_card_merges_only_neighbours(seed):
    model = fitted("scorecard", sample(seed=seed))[0]
    (bins,) = [column.values for column in model.parts[0].columns if column.input == "size"]
    assert set(np.diff(bins[:7])) == {0, 1}
    # The rare level goes with its neighbour, and the one outside the order stands apart.
    assert bins[6] == bins[5] and bins[7] not in bins[:7]


def test_her_groups_stay_and_a_monotone_card_keeps_its_direction():
    groups = {"size": [["l"], ["xl"]]}
    free, held = (along(fitted("scorecard", sample(monotone=m), groups=groups)[0]) for m in (0, 1))
    assert free[4] < free[3] and held[4] == held[3] and (np.diff(held) >= 0).all()


@pytest.mark.parametrize(
    ("column", "order", "message"),
    [
        ("size", ["s", "m", "xxll"], "Did you mean xxl"),
        ("size", ["a", "b"], "not a known level"),
        ("size", ["s", "m", "S"], "names a level twice"),
        ("x", [1, 2], "has an order already"),
    ],
)
def test_a_wrong_order_is_refused(column, order, message):
    with pytest.raises(UserError, match=message):
        ordered_levels(rows_of(table()[0], np.zeros(2000)), column, order)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")
@pytest.mark.parametrize("kind", ["scorecard", "glassbox", "logistic", "tree"])
def test_scoring_and_sql_agree_and_the_tables_name_levels(tmp_path, kind, database):  # noqa: F811
    columns, signal = table(rows=800)
    rows = pd.DataFrame(columns).assign(y=events(signal).astype(int))
    params = study_params(models={"only": {"kind": kind}})
    params["columns"] = {"order": {"size": ORDER}, "monotone": {"size": "increasing"}}
    study = Study(tmp_path, params, rows).run("explain")
    new = pd.DataFrame({"size": [*ORDER, "other", "unseen", None], "x": 0.0})
    risk = scoreline.load(study.model_path).score(new)["probability"]
    assert risk[:7].is_monotonic_increasing and risk[6] > risk[0]
    assert_agree(database, study, new, tmp_path)
    (written,) = [p for p in (tmp_path / "reports/tables").glob("only_*") if p.stem[5:] in TABLES]
    assert "other" in written.read_text() or kind == "tree"
    assert "code " not in written.read_text()


@pytest.mark.slow
def test_lending_club_gets_a_card_that_a_committee_would_sign(tmp_path, shared_data):
    grades = [letter + digit for letter in "ABCDEFG" for digit in "12345"]
    params = study_params(models={"card": {"kind": "scorecard"}}, clean={"missing": ["Missing"]})
    params["source"] = {"path": str(shared_data / "clean/lendingclub_2018.csv.gz")}
    params["target"] = {"column": "loan_status"}
    params["columns"] = {"id": ["id"], "time": "issue_d", "order": {"sub_grade": grades}}
    Study(tmp_path, params).run("select").run_stage("explain")
    points = pd.read_csv(tmp_path / "reports/tables/card_points.csv").query("input == 'sub_grade'")
    f5, d5 = (points[points["values"].str.contains(one)].points.item() for one in ("F5", "D5"))
    assert f5 <= d5
    inputs = pd.read_csv(tmp_path / "reports/tables/card_inputs.csv").set_index("input")
    assert len(inputs) <= 15 and inputs.variance_inflation.max() < 5
    assert not {"grade", "sub_grade"} <= set(inputs.index)
    assert not {"funded_amnt_inv", "installment"} <= set(inputs.index)
