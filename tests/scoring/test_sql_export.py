"""`scoreline export` on models that real studies made."""

import pandas as pd
import pytest

from scoreline.cli.model_commands import export
from scoreline.core.errors import UserError
from scoreline.core.params import read_yaml
from scoreline.scoring.scorer import Scorer
from scoreline.scoring.sql import check
from scoreline.scoring.sql.check import Agreement
from scoreline.studies import paths
from tests.databases import database  # noqa: F401
from tests.support import ROOT, Study, study_params

pytestmark = pytest.mark.slow

MODELS = {
    "boosting": {"kind": "boosting", "params": {"n_estimators": 40}},
    "forest": {"kind": "forest", "params": {"n_estimators": 10}},
}
BLEND = {"select": {"champion": "blend"}, "models": MODELS | {"logistic": {"kind": "logistic"}}}
FEATURES = {
    "burden": "debt * 1000 / income",
    "region": "CASE WHEN region = 'bogota' THEN 'Capital' ELSE region END",
}


def assert_agree(database, study, rows, folder):  # noqa: F811
    export(study.model_path, database.dialect, folder / "score.sql", "loans", headers=True)
    database.load(rows, "loans")
    found = database.query((folder / "score.sql").read_text(encoding="utf-8"))
    expected = Scorer.open(study.model_path).score(rows)
    assert list(found) == list(expected)
    agreement = Agreement(database.dialect)
    agreement.add(expected, found.astype({"id": "str"}) if "id" in found else found)
    assert agreement.holds, agreement


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    sections = {
        "binary": BLEND | {"decision": {"cost_fn": "burden * 300"}},
        "multiclass": BLEND,
        "regression": BLEND | {"models": MODELS | {"linear": {"kind": "linear"}}},
    }
    return {
        task: Study.synthetic(tmp_path_factory.mktemp(task), task, features=FEATURES, **own).run(
            "decide"
        )
        for task, own in sections.items()
    }


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_each_task(database, studies, task, tmp_path):  # noqa: F811
    assert_agree(database, studies[task], studies[task].parquet("table.parquet"), tmp_path)


def rows_for_testing(study, source):
    is_test = study.parquet(paths.CLEAN_TABLE)["_row"].isin(study.parquet(paths.TEST)["_row"])
    return source[is_test.to_numpy()].reset_index(drop=True)


@pytest.fixture(scope="module")
def taiwan(tmp_path_factory):
    split = read_yaml(ROOT / "params.yaml")["split"] | {"folds": 2}
    study = Study.example(tmp_path_factory.mktemp("taiwan"), tune={}, split=split, **BLEND)
    study.run("decide")
    return study, rows_for_testing(study, pd.read_parquet(study.params["source"]["path"]))


@pytest.fixture(scope="module")
def hmeq(tmp_path_factory, shared_data):
    path = shared_data / "clean" / "hmeq.csv"
    params = study_params(source={"path": str(path)}, target={"column": "BAD"}, **BLEND)
    study = Study(tmp_path_factory.mktemp("hmeq"), params | {"columns": {}}).run("decide")
    return study, rows_for_testing(study, pd.read_csv(path))


def test_all_taiwan_test_rows(database, taiwan, tmp_path):  # noqa: F811
    assert len(taiwan[1]) == 5000
    assert_agree(database, *taiwan, tmp_path)


def test_all_hmeq_test_rows(database, hmeq, tmp_path):  # noqa: F811
    assert_agree(database, *hmeq, tmp_path)


@pytest.mark.parametrize(("dialect", "engine"), [("sqlite", "sqlite"), ("postgres", "duckdb")])
def test_check_reports_where_it_ran_and_the_largest_difference(studies, dialect, engine, capsys):
    study = studies["binary"]
    export(study.model_path, dialect, check=study.folder / "table.parquet")
    printed = capsys.readouterr()
    assert printed.out.startswith("-- scoreline")
    assert f"Checked 600 rows in {engine} against the Python scorer: the largest" in printed.err


def test_a_failed_check_leaves_an_earlier_query_alone(studies, tmp_path, monkeypatch):
    study, out = studies["binary"], tmp_path / "score.sql"
    out.write_text("earlier")
    monkeypatch.setattr(check, "TOLERANCE", -1)
    with pytest.raises(UserError, match="Nothing was written"):
        export(study.model_path, "duckdb", out, check=study.folder / "table.parquet")
    assert out.read_text() == "earlier"


def test_mistakes_are_named(studies, tmp_path):
    study = studies["binary"]
    with pytest.raises(UserError, match="Did you mean sqlite"):
        export(study.model_path, "sqlite3")
    with pytest.raises(UserError, match="--table"):
        export(study.model_path, "duckdb", table="risk.")
    study.parquet("table.parquet")[:0].to_parquet(tmp_path / "none.parquet")
    with pytest.raises(UserError, match="no rows"):
        export(study.model_path, "duckdb", check=tmp_path / "none.parquet")
