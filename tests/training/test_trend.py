"""A number that drifts, from the split to the model file, its SQL, its refit and the report."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.training.candidates import Candidate
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow
MODELS = {name: {"kind": name} for name in ("glassbox", "kernel", "boosting")}


def sales(rows=1_500):
    """Synthetic prices, in no order, that step up by 30 after two years and again after 4.5."""
    random = np.random.default_rng(0)
    days, size = random.integers(0, 5 * 365, rows), random.random(rows)
    price = 100 + 40 * size + 30 * (days > 730) + 30 * (days > 1_640) + random.normal(0, 2, rows)
    sold = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")
    return pd.DataFrame({"id": [f"s{n}" for n in range(rows)], "sold": sold, "size": size}).assign(
        y=price
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    params = study_params(
        "regression",
        columns={"time": "sold", "protected": []},
        split={"method": "time"},
        models=MODELS,
        select={"champion": "blend", "refit": True},
    )
    return Study(tmp_path_factory.mktemp("trend"), params, sales()).run("report")


@pytest.mark.parametrize(("name", "level"), [("champion", 150), ("final", 180)])
def test_a_model_file_prices_as_of_its_own_latest_rows_without_a_date(study, name, level):
    model = scoreline.load(study.folder / f"models/{name}.zip")
    cases = pd.DataFrame({"id": ["a", "b"], "size": [0.25, 0.75]})
    np.testing.assert_allclose(model.score(cases).prediction, [level - 10, level + 10], atol=4)


def test_the_report_says_so_and_names_no_clock(study):
    page = (study.folder / "reports/report.html").read_text()
    assert "as of the latest training cases" in page and "_clock" not in page


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_sql_gives_the_same_scores(study, dialect):
    export = [
        "export",
        study.model_path,
        "--sql",
        dialect,
        "--check",
        "table.parquet",
        "-o",
        "m.sql",
    ]
    command = [sys.executable, "-m", "scoreline", *export]
    done = subprocess.run(command, cwd=study.folder, capture_output=True, text=True, check=True)
    assert "1,500" in done.stdout + done.stderr


def test_an_event_rate_is_not_taken_from_the_latest_rows(tmp_path):
    table = synthetic_table().assign(day=np.arange(600) // 10)
    params = study_params(columns={"time": "day"}, split={"method": "time"})
    Study(tmp_path, params, table).run("train")
    assert not Candidate(tmp_path / "models/candidates/tree").details.follows_trend


def test_a_short_promotion_just_before_the_test_period_is_not_taken_for_the_level(tmp_path):
    random = np.random.default_rng(0)
    day, size = np.sort(random.integers(0, 300, 2_000)), random.normal(size=2_000)
    y = (1 + 0.4 * ((day >= 228) & (day < 240))) * (100 + 15 * size) + random.normal(0, 8, 2_000)
    table = pd.DataFrame({"id": np.arange(2_000).astype(str), "day": day, "size": size, "y": y})
    models = {"free": {"kind": "boosting"}, "told": {"kind": "boosting", "follow_trend": True}}
    sections = {"columns": {"time": "day", "protected": []}, "split": {"method": "time"}}
    study = Study(tmp_path, study_params("regression", models=models, **sections), table).run()
    assert all(study.json("metrics/models.json")[name]["test"]["rmse"] < 10 for name in models)
    assert not Candidate(tmp_path / "models/candidates/free").details.follows_trend
