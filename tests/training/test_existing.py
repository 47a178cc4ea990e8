"""A model file as a candidate: keep it, recalibrate it or replace it."""

import shutil

import numpy as np
import pandas as pd
import pytest

import scoreline
from benchmarks.loan_book import loan_book
from scoreline.core.errors import UserError
from scoreline.core.tasks import logit
from scoreline.model.file import ModelFile
from scoreline.studies.study import stages_of
from scoreline.training.candidates import Selected
from tests.scoring import commands
from tests.scoring.make_fixtures import FOLDER, new_rows
from tests.support import Study, book_params, study_params, synthetic_table

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
KEEP = {"kind": "existing", "params": {"file": "live.zip"}}
MOVED = {"kind": "existing", "params": {"file": "live.zip", "recalibrate": True}}
STUMP = {"kind": "tree", "params": {"max_depth": 1}}


def year(number, seed, task="binary"):
    days = pd.Timestamp(f"{number}-01-01") + pd.to_timedelta(np.arange(1200) * 360 // 1200, "D")
    return synthetic_table(task, 1200, seed).assign(day=days)


def later():
    """A quarter of those who would have paid now do not."""
    table = year(2021, 1)
    return table.assign(y=table.y | (np.random.default_rng(0).random(len(table)) < 0.25))


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    params = study_params(
        columns={"time": "day", "exclude": ["debt", "late"]},
        features={"burden": "100 * debt", "arrears": "late > 0"},
        models={"card": {"kind": "scorecard"}},
    )
    return Study(tmp_path_factory.mktemp("live"), params, year(2020, 0)).run("decide").model_path


def study_of(folder, file, table, task="binary", **sections):
    sections = {"columns": {"time": "day"}, "models": {"keep": KEEP, "stump": STUMP}} | sections
    study = Study(folder, study_params(task, **sections), table)
    shutil.copy(file, folder / "live.zip")
    return study


def on_test_rows(study, table):
    return table.iloc[study.parquet("data/split/test.parquet")._row - 1]


def test_one_run_keeps_recalibrates_and_replaces(tmp_path, live):
    table, rules = later(), {"poor": {"when": "poor", "action": "flag"}}
    study = study_of(
        tmp_path,
        live,
        table,
        # The same name as the model's own feature, and another meaning.
        features={"burden": "noise", "poor": "income < 9000"},
        models={"keep": KEEP, "moved": MOVED, "stump": STUMP},
        select={"metric": "log_loss", "refit": True},
        decision={"rules": rules},
    ).run("report")
    selected, rows = Selected(study.files), on_test_rows(study, table)
    assert (selected.champion, list(selected.mix("blend").weights)) == ("moved", ["stump"])
    old, new = (scoreline.load(path).score(rows) for path in (live, study.model_path))
    np.testing.assert_allclose(selected.scores("keep").test[:, 0], logit(old.probability))
    np.testing.assert_allclose(selected.scores().test[:, 0], logit(new.probability), atol=1e-9)
    assert new.points.tolist() == old.points.tolist()
    assert new.probability.mean() == pytest.approx(rows.y.mean(), abs=0.06)
    assert old.probability.mean() < rows.y.mean() - 0.1
    assert (new.rule == "poor").tolist() == (rows.income < 9000).tolist()
    assert str(ModelFile.open(study.model_path).learned.period).startswith("2020-01-01 to 2021-12")
    assert (tmp_path / "models/final.zip").read_bytes() == study.model_path.read_bytes()
    page = (tmp_path / "reports/report.html").read_text()
    assert "No row that measures it lies in its training period, 2020-01-01 to 2020-12-25" in page
    assert "it is measurably worse than the champion" in page


def test_a_policy_cannot_use_a_name_that_the_model_gives_another_meaning(tmp_path, live):
    rules = {"high": {"when": "burden > 2", "action": "flag"}}
    study = study_of(
        tmp_path, live, later(), features={"burden": "noise"}, decision={"rules": rules}
    )
    with pytest.raises(UserError, match="makes burden in another way"):
        study.run("decide")


def test_on_its_own_rows_it_wins_only_if_named(tmp_path, live, capsys):
    study = study_of(tmp_path, live, year(2020, 0)).run("select")
    assert "1,200 overlap its training period" in capsys.readouterr().out
    assert Selected(study.files).champion == "stump"
    study.write_params(study.params | {"select": {"champion": "keep"}})
    rows = later()
    scored = [scoreline.load(path).score(rows) for path in (live, study.run("decide").model_path)]
    assert scored[0].probability.equals(scored[1].probability)


def test_it_brings_no_protected_column_into_a_decision(tmp_path, live):
    study = study_of(tmp_path, live, later(), columns={"time": "day", "protected": ["debt"]})
    assert Selected(study.run("select").files).champion == "stump"
    study.write_params(study.params | {"select": {"champion": "keep"}})
    with pytest.raises(UserError, match="made from debt, and it is protected"):
        study.run("select", "select")


@pytest.mark.parametrize("name", ["binary-logistic-history", "multiclass-blend", "regression-tree"])
@pytest.mark.parametrize("entry", [KEEP, MOVED], ids=["kept", "recalibrated"])
def test_a_file_of_format_1_becomes_a_champion_that_scores_as_measured(
    tmp_path, name, entry, capsys
):
    task, file = name.partition("-")[0], FOLDER.with_name("format1") / f"{name}.zip"
    table = synthetic_table(task, 300, 5)
    extra = new_rows().drop(columns=table.columns, errors="ignore")
    table = table.join(extra.sample(300, replace=True, random_state=0, ignore_index=True))
    sections = {"models": {"keep": entry}, "select": {"champion": "keep"}}
    sections["columns"] = {"exclude": ["at"]}
    study = study_of(tmp_path, file, table, task, **sections).run("decide")
    assert "overlap its training period is unknown" in capsys.readouterr().out
    table.iloc[:0].to_parquet(tmp_path / "earlier.parquet")
    model = scoreline.load(study.model_path)
    options = ["--history", tmp_path / "earlier.parquet"] * bool(model.file.history.names)
    scored = commands.scored(
        study.model_path, tmp_path / "table.parquet", tmp_path / "out.parquet", *options
    )
    found = on_test_rows(study, scored).filter(
        like="probability" if task != "regression" else "prediction"
    )
    expected = model.file.task.predict(Selected(study.files).scores().test)
    np.testing.assert_allclose(found.to_numpy().reshape(expected.shape), expected)


def test_a_change_to_the_file_changes_its_fingerprint_alone(tmp_path, live):
    study = study_of(tmp_path, live, later())

    def probed():
        return [
            study.run("probe").json(f"data/probe/candidates/{n}.json") for n in ("keep", "stump")
        ]

    before = probed()
    shutil.copy(FOLDER / "binary-tree.zip", tmp_path / "live.zip")
    assert [old == new for old, new in zip(before, probed(), strict=True)] == [False, True]


def test_it_follows_a_related_table_that_only_it_reads_and_keeps_its_checks(tmp_path):
    random, cases = np.random.default_rng(0), year(2020, 0)
    whose = np.repeat(np.arange(len(cases)), random.poisson(2 + 2 * cases.y))
    calls = pd.DataFrame({"id": cases.id[whose], "at": cases.day[whose] - pd.Timedelta(days=3)})
    related = {
        "calls": {"path": str(tmp_path / "calls.parquet"), "key": {"id": "id"}, "time": "at"}
    }
    calls.to_parquet(tmp_path / "calls.parquet")
    columns = {"time": "day"}
    params = study_params(related=related, columns=columns, history={"called": "count(calls.*)"})
    params["models"] = {"stump": STUMP}
    file = Study(tmp_path / "old", params, cases).run("decide").model_path
    study = study_of(tmp_path / "new", file, cases, related=related, select={"champion": "keep"})

    def depended_on():
        stages = (stage for stage in stages_of(study.params) if stage.key)
        found = {stage.key: [study.folder / dep for dep in stage.deps] for stage in stages}
        return {
            name: [p.read_bytes() for dep in deps for p in sorted(dep.glob("*"))]
            for name, deps in found.items()
        }

    assert ModelFile.open(study.run("decide").model_path).table_references.keys() == {"calls"}
    before = depended_on()
    calls[::2].to_parquet(tmp_path / "calls.parquet")
    # As after a database is queried again, `probe` has seen nothing new.
    study.run("check", "fetch")
    after = depended_on()
    assert [name for name in before if before[name] != after[name]] == ["keep"]


def test_it_is_checked_on_young_cases_by_its_own_columns(tmp_path):
    table, split = loan_book(800)[0], {"method": "time"}
    own = book_params(split=split, features={"size": "ln(loan_amount)"})
    file = Study(tmp_path / "old", own, table).run("decide").model_path
    params = book_params(split=split, models={"keep": KEEP}, select={"champion": "keep"})
    study = Study(tmp_path / "new", params, table)
    shutil.copy(file, study.folder / "live.zip")
    assert "lifetime.young" in study.run("validate").json("metrics/validation.json")["checks"]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"models": {"x": KEEP | {"params": {"file": "gone.zip"}}}}, "no file gone.zip"),
        ({"models": {"x": KEEP | {"params": {"file": "models/champion.zip"}}}}, "would replace"),
        ({"models": {"x": KEEP | {"params": {"file": "params.yaml"}}}}, "not a scoreline model"),
        ({"models": {"x": KEEP | {"bags": 3}}}, "takes no bags"),
        ({"target": {"positive": False}}, "Its classes are, in order, 0, 1"),
    ],
)
def test_a_file_that_does_not_suit_is_refused(tmp_path, live, sections, message):
    with pytest.raises(UserError, match=message):
        study_of(tmp_path, live, later()[:200], **sections).run("train")


def test_a_rate_is_refitted_and_recalibrated_for_one_unit_of_exposure(tmp_path):
    def claims(seed, rate):
        table, random = synthetic_table(rows=900, seed=seed), np.random.default_rng(seed)
        years = random.uniform(0.2, 3, len(table))
        return table.assign(years=years, y=random.poisson(rate * years * np.exp(table.debt)))

    sections = {"target": {"exposure": "years"}, "columns": {}}
    params = study_params(
        "regression", models={"m": {"kind": "linear"}}, select={"refit": True}, **sections
    )
    Study(tmp_path, params, claims(0, 1)).run("validate")
    sections |= {"models": {"m": MOVED}, "select": {"champion": "m"}}
    final, table = tmp_path / "models/final.zip", claims(1, 2)
    study = study_of(tmp_path / "later", final, table, "regression", **sections).run("decide")
    means = [
        scoreline.load(path).score(table).prediction.mean() for path in (final, study.model_path)
    ]
    assert means == pytest.approx([table.y.mean() / 2, table.y.mean()], rel=0.08)


def test_a_champion_that_learned_from_these_rows_does_not_pass_validation(tmp_path, live):
    study = study_of(tmp_path, live, year(2020, 0), select={"champion": "keep"}).run("validate")
    check = study.json("metrics/validation.json")["checks"]["quality.test_gap"]
    assert check["status"] == "not_judged"
    assert "may have learned from the rows" in check["sentence"]
