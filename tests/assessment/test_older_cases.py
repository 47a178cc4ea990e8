"""The model's own response to age, on synthetic applicants."""

import numpy as np
import pandas as pd
import pytest

from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow

LOGISTIC = {"logistic": {"kind": "logistic"}}


def applicants(risk_of_age, seed=0):
    """Older people owe less, which hides any penalty for age from a comparison of groups."""
    table, random = synthetic_table(rows=1500, seed=seed), np.random.default_rng(seed + 99)
    age = random.integers(20, 76, len(table))
    debt = table.debt - 0.01 * age
    y = 4 * debt + risk_of_age(age) + random.logistic(size=len(table)) > 0
    return table.assign(age=age, debt=debt, y=y.astype(int))


def older(folder, table, models=LOGISTIC, **sections):
    study = Study(folder, study_params(models=models, **sections), table).run("decide")
    study.run_stage("validate")
    checks = study.json("metrics/validation.json")["checks"]
    return {name: check for name, check in checks.items() if name.endswith(".older")}


def rising(age):
    return 0.03 * (age - 50)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_penalty_for_age_fails_and_an_advantage_passes(tmp_path, seed):
    check = older(tmp_path / "a", applicants(rising, seed))["fairness.age.older"]
    assert check["status"] == "fail"
    assert "columns.monotone to {age: decreasing}" in check["sentence"]
    kinder = applicants(lambda age: -rising(age), seed)
    assert older(tmp_path / "b", kinder)["fairness.age.older"]["status"] == "pass"


def test_a_lower_score_fails_though_no_decision_changes(tmp_path):
    random = np.random.default_rng(0)
    age, late = random.integers(20, 81, 1500), 1 * (random.random(1500) < 0.25)
    y = -2.6 + 3.2 * late + (age >= 62) + random.logistic(size=1500) > 0
    table = pd.DataFrame({"age": age, "late": late, "y": 1 * y})
    sections = {"columns": {"id": [], "protected": []}, "decision": {"cost_fn": 1, "cost_fp": 1}}
    check = older(tmp_path, table, {"card": {"kind": "scorecard"}}, **sections)[
        "fairness.age.older"
    ]
    assert (check["status"], check["measure"]) == ("fail", "the rise in the odds")


def test_the_best_age_may_be_in_the_middle_and_the_remedy_works(tmp_path):
    table, models = applicants(lambda age: np.abs(age - 48) / 12 - 1), {"m": {"kind": "boosting"}}
    assert older(tmp_path / "a", table, models)["fairness.age.older"]["status"] == "fail"
    columns = {"monotone": {"age": "decreasing"}}
    check = older(tmp_path / "b", table, models, columns=columns)["fairness.age.older"]
    assert (check["status"], check["figure"] <= 0) == ("pass", True)


def test_age_is_followed_into_features_bands_and_dates_of_birth(tmp_path):
    table = applicants(rising)
    hidden = {"columns": {"exclude": ["age"]}, "features": {"seniority": "age * age"}}
    assert older(tmp_path / "a", table, **hidden)["fairness.age.older"]["status"] == "fail"
    bands = pd.cut(table.age, [0, 34, 49, 64, 99], labels=["18-34", "35-49", "50-64", "65+"])
    banded = table.drop(columns="age").assign(age_band=bands.astype(str))
    assert 'aged "65+"' in older(tmp_path / "b", banded)["fairness.age_band.older"]["sentence"]
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index % 300, "D")
    born = table.drop(columns="age").assign(
        day=day, dob=day - pd.to_timedelta(table.age * 365, "D")
    )
    sections = {
        "columns": {"time": "day", "exclude": ["dob"]},
        "features": {"age": "date_diff('day', dob, day) / 365.25"},
    }
    found = older(tmp_path / "c", born, **sections)
    assert {name: one["status"] for name, one in found.items()} == {"fairness.dob.older": "fail"}


def test_it_applies_only_to_a_persons_age_in_an_adverse_decision(tmp_path):
    table = applicants(rising)
    assert not older(tmp_path / "a", table, decision={"adverse": False})
    assert not older(tmp_path / "b", table, columns={"protected": ["age"]})
    assert not older(tmp_path / "c", table.drop(columns="age").assign(account_age=table.age - 20))


def test_a_year_of_birth_and_an_age_in_days_are_judged_as_the_age_is(tmp_path):
    table = applicants(rising)
    plain = older(tmp_path / "plain", table)["fairness.age.older"]
    assert plain["status"] == "fail"
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index % 300, "D")
    born = table.drop(columns="age").assign(birth_year=2024 - table.age)
    derived = {"columns": {"exclude": ["birth_year"]}, "features": {"age": "2024 - birth_year"}}
    in_days = table.drop(columns="age").assign(days_birth=-365.25 * table.age)
    found = [
        older(tmp_path / "dated", born.assign(day=day), columns={"time": "day"}),
        older(tmp_path / "derived", born, **derived),
        older(tmp_path / "days", in_days),
    ]
    for (check,) in map(dict.values, found):
        assert check["figure"] == pytest.approx(plain["figure"], rel=0.1)
    assert "{birth_year: increasing}" in found[0]["fairness.birth_year.older"]["sentence"]
    assert "{days_birth: increasing}" in found[2]["fairness.days_birth.older"]["sentence"]


def test_without_dates_a_birth_tells_the_age_roughly_and_a_birth_weight_not_at_all(tmp_path):
    table = applicants(rising)
    age, rest = table.age, table.drop(columns="age")
    check = older(tmp_path / "a", rest.assign(birth_year=2024 - age))["fairness.birth_year.older"]
    assert (check["status"], "if aged about 18" in check["sentence"]) == ("fail", True)
    dob = pd.Timestamp("2024-01-01") - pd.to_timedelta(age * 365, "D")
    found = older(tmp_path / "b", rest.assign(dob=dob), columns={"allow": ["dob"]})
    assert found["fairness.dob.older"]["status"] == "fail"
    assert not older(tmp_path / "c", rest.assign(birth_weight=2000 + 25 * age, birth_day=age % 31))
