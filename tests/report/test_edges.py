"""Studies at the edges, where a figure is undefined, tiny or weighted. All data is synthetic."""

import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from scoreline.core.files import file_digest
from tests.report.studies import drawings_of, source_of, words_of
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def reported(folder, table, task="binary", **sections):
    study = Study(folder, study_params(task, **sections), table).run("report")
    words = words_of(source_of(study))
    everything = " ".join([words, *map(words_of, drawings_of(study).values())])
    assert re.findall(r".{0,30}\b(?:None|nan|NaN|inf)\b.{0,30}", everything) == []
    for check in study.json("metrics/validation.json")["checks"].values():
        assert "–" not in check["sentence"]
    return study, words


def test_test_rows_without_an_event(tmp_path):
    table = synthetic_table(rows=500)
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(500), "D")
    table.loc[380:, "y"] = 0
    sections = {"columns": {"time": "day"}, "split": {"method": "time", "test_size": 100}}
    _, words = reported(tmp_path, table, **sections)
    assert "The test rows hold only one outcome" in words
    assert "the latest outcomes may be unfinished" in words
    assert "– of the events" not in words


@pytest.mark.parametrize("blank", ["some lines", "every line", "the chosen line too"])
def test_a_strategy_whose_totals_are_withheld(tmp_path, blank):
    decision = {"amount": "debt * 1000", "cost_fn": "debt * 600", "cost_fp": "debt * 200 + 1"}
    sections = {"decision": decision, "models": {"logistic": {"kind": "logistic"}}}
    study, words = reported(tmp_path, synthetic_table(rows=200), **sections)
    costs = [line["cost"] for line in study.json("metrics/decision.json")["strategy"]]
    assert None in costs and any(costs)
    if blank != "some lines":
        for name in ("metrics/decision.json", "plots/evaluate/decision.json"):
            found = study.json(name)
            for line in found["strategy"]:
                line |= {key: None for key in line if key.startswith(("cost", "saving"))}
                line["booked"] = dict.fromkeys(line["booked"])
            if blank != "every line":
                found["outcome"]["booked"] = dict.fromkeys(found["outcome"]["booked"])
            (tmp_path / name).write_text(json.dumps(found))
        study.run_stage("report")
        words = words_of(source_of(study))
    assert "A figure is left out if too few people" in words
    assert not re.search(r"(books|lose|of|expects|costs?) –[.,]|\bnan\b", words)
    are_some = blank == "some lines"
    assert ("profit" in drawings_of(study)) == ("With hindsight" in words) == are_some
    sheet = pd.read_excel(tmp_path / "reports/model.xlsx", "Strategy", header=2, engine="openpyxl")
    assert len(sheet) > len(costs) and (sheet["Cost"].count() > 1) == are_some


def test_a_segment_without_an_event_is_shown_but_not_ranked(tmp_path):
    table = synthetic_table(rows=900)
    table.loc[table.region == "North", "y"] = 0
    sections = {"columns": {"segments": ["region"]}, "validate": {"smallest_group": 10}}
    study, _ = reported(tmp_path, table, **sections)
    columns = study.json("plots/validate/fairness.json")["columns"]
    north = next(group for group in columns[-1]["groups"] if group["label"] == "North")
    assert (north["quality"]["value"], north["observed"]["value"]) == (None, 0)


def test_a_constant_prediction_of_a_tiny_outcome(tmp_path):
    table = synthetic_table("regression", 300)
    table["y"] *= 1e-11
    models = {"baseline": {"kind": "baseline"}}
    study, words = reported(tmp_path, table, "regression", models=models)
    drawn = pd.read_csv(study.folder / "plots/evaluate/errors.csv")["observed"]
    outcomes = study.parquet("data/test_outcomes.parquet")["_y"]
    # The most extreme people's outcomes are pulled in.
    assert drawn.median() == pytest.approx(outcomes.median(), rel=1e-6, abs=0)
    assert "nothing shows that the model predicts" in words


def test_accuracy_is_set_against_the_commonest_class_by_weight(tmp_path):
    table = synthetic_table("multiclass", 400)
    table["w"] = np.where(table.y == "low", 5.0, 1.0) * (1 + table.index % 7)
    study, words = reported(tmp_path, table, "multiclass", columns={"weight": "w"})
    outcomes = study.parquet("data/test_outcomes.parquet")
    share = outcomes.groupby("_y")["_weight"].sum().max() / outcomes["_weight"].sum()
    assert f"The commonest class makes up {share:.1%}" in words


def test_an_extract_and_a_related_table_are_named_by_their_hashes(tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as database:
        synthetic_table().to_sql("loans", database, index=False)
    areas = pd.DataFrame({"region": ["North", "South", "Bogotá"], "rent": [1.5, 3.0, 2.5]})
    areas.to_parquet(tmp_path / "areas.parquet")
    _, words = reported(
        tmp_path,
        None,
        source={"path": "sqlite:///bank.db", "table": "loans"},
        related={"areas": {"path": "areas.parquet", "key": {"region": "region"}}},
    )
    assert f"Its SHA-256: {file_digest(tmp_path / 'data/source/loans.parquet')}" in words
    assert "Importance of each related table" in words
    assert f"areas.parquet, SHA-256 {file_digest(tmp_path / 'areas.parquet')}" in words


def test_a_blend_of_a_tuned_model_is_flattered_as_that_model_is(tmp_path):
    tune = {"tuned": {"kind": "tree", "columns": ["debt"], "space": {"max_depth": [2, 3]}}}
    models = {"rest": {"kind": "logistic", "columns": ["late", "income"]}}
    sections = {"models": models, "tune": tune, "select": {"champion": "blend"}}
    study, words = reported(tmp_path, synthetic_table(rows=900), **sections)
    blend = study.json("metrics/models.json")["blend"]
    assert ("tuned" in blend["weights"], blend["cv_is_optimistic"]) == (True, True)
    assert "Tuning flatters the cross-validated one." in words
    assert words.count("its cross-validated figure is flattered") == 2


def test_a_model_file_on_its_own_rows_is_not_said_never_to_have_seen_them(tmp_path):
    table = synthetic_table()
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600), "D")
    columns = {"time": "day"}
    live = Study(tmp_path / "live", study_params(columns=columns), table).run("decide").model_path
    models = {"keep": {"kind": "existing", "params": {"file": str(live)}}, "tree": {"kind": "tree"}}
    sections = {"columns": columns, "models": models, "select": {"champion": "keep"}}
    _, words = reported(tmp_path / "again", table, **sections)
    assert "On 120 test cases that it may have learned from" in words
    assert not re.search("(that it|model that) never saw", words)


@pytest.mark.parametrize(
    ("start", "rises", "cause"),
    [
        ("2021-09-15", 2021, "may be the cause: the test rows are from June to August, a time of"),
        ("2021-06-01", 2021, "is the likely cause: the test rows are from June to August, when it"),
        ("2021-06-01", 2022, "The level has changed since the training rows"),
    ],
)
def test_a_failure_in_a_summer_is_one_problem_with_its_cause(tmp_path, start, rises, cause):
    table = synthetic_table("regression")
    day = pd.Series(pd.date_range(start, "2022-08-31", periods=600)).dt.floor("D")
    table["y"] += 60 * (day.dt.month.between(6, 8) & (day.dt.year >= rises))
    sections = {
        "columns": {"time": "day"},
        "split": {"method": "time", "test_size": int((day >= "2022-06-01").sum())},
        "models": {"linear": {"kind": "linear", "follow_trend": False}},
    }
    study, words = reported(tmp_path, table.assign(day=day), "regression", **sections)
    assert study.json("metrics/validation.json")["counts"]["fail"] > 3
    assert source_of(study).count('class="problem"') == 1
    assert cause in words
    assert "Mean y, by day 2021" in words


def test_a_rival_that_does_far_better_on_the_test_rows_is_named(tmp_path):
    models = {"tree": {"kind": "tree", "params": {"max_depth": 1}}, "linear": {"kind": "linear"}}
    sections = {"models": models, "select": {"champion": "tree"}}
    _, words = reported(tmp_path, synthetic_table("regression"), "regression", **sections)
    assert "Can this model be used? Yes, with concerns." in words
    assert re.search(r"Another model, (linear|blend), did better on the test rows \(RMSE", words)
