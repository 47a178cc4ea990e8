import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.core.errors import UserError
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(1)
NOISE, COIN = RANDOM.normal(size=600), RANDOM.random(600) < 0.6


def checked(folder, table, task="binary", **sections):
    return (
        Study(folder, study_params(task, **sections), table).run("check").json("metrics/data.json")
    )


@pytest.mark.parametrize(
    ("task", "leak"),
    [
        ("binary", lambda y: y + 0.2 * NOISE),
        ("binary", lambda y: np.where(y == 1, "collections", "none")),
        ("binary", lambda y: np.where(y == 1, NOISE, np.nan)),
        ("binary", lambda y: np.where((y == 1) & COIN, NOISE, np.nan)),
        ("binary", lambda y: np.where((y == 1) & COIN, np.abs(NOISE), 0)),
        ("multiclass", lambda y: y.cat.codes * 7.0),
        ("multiclass", lambda y: np.where(y == "high", NOISE, np.nan)),
        ("regression", lambda y: np.exp(y / 20) * 1.21),
        ("regression", lambda y: np.where(COIN, y * 0.03, np.nan)),
        ("regression", lambda y: (y // 5).astype(str) + " band"),
    ],
)
def test_a_leak_stops_the_run_until_it_is_excluded_or_allowed(tmp_path, task, leak):
    table = synthetic_table(task).assign(later=lambda rows: leak(rows.y))
    with pytest.raises(UserError, match=r"later: .*\n.*columns\.exclude") as caught:
        checked(tmp_path, table, task)
    assert "debt" not in str(caught.value)
    assert "later" not in checked(tmp_path, table, task, columns={"exclude": ["later"]})["inputs"]
    assert "later" in checked(tmp_path, table, task, columns={"allow": ["later"]})["inputs"]


def test_a_leak_cannot_come_back_as_a_feature(tmp_path):
    table = synthetic_table().assign(later=lambda rows: rows.y + 0.1 * NOISE)
    with pytest.raises(UserError, match="doubled: "):
        checked(tmp_path, table, columns={"exclude": ["later"]}, features={"doubled": "later * 2"})


def test_nothing_made_from_a_protected_column_is_an_input(tmp_path):
    table = synthetic_table().assign(gender=lambda rows: rows.sex.map({"f": 2, "m": 1}))
    features = {
        "woman": "sex = 'f'",
        "mixed": "woman * debt",
        "from_copy": "gender * debt",
        "rich": "income > 3e4",
        "both": "rich * debt",
    }
    account = checked(tmp_path, table, features=features, columns={"protected": ["sex", "rich"]})
    assert account["inputs"] == ["income", "debt", "late", "region", "noise"]
    assert "made from sex" in account["not_inputs"]["mixed"]
    models = {"m": {"kind": "tree", "columns": ["debt", "mixed"]}}
    with pytest.raises(UserError, match="mixed cannot be an input"):
        checked(tmp_path, table, features=features, models=models)


def test_the_account_names_useless_and_copied_columns(tmp_path):
    table = synthetic_table().assign(
        same=1,
        blank=np.nan,
        rare=[1] * 3 + [0] * 597,
        debt_again=lambda rows: rows.debt,
        debt_rounded=lambda rows: rows.debt.round(2),
        area=lambda rows: "area " + rows.region,
        note=[f"called on day {number}" for number in range(600)],
    )
    account = checked(tmp_path, table)
    assert account["constant"] == ["same", "blank"]
    assert account["copies"] == {"debt_again": "debt", "area": "region"}
    assert account["near_copies"] == {"debt_rounded": "debt"}
    assert list(account["nearly_constant"]) == ["rare"]
    assert "note" in account["not_inputs"]
    assert account["rows"] == {"read": 600, "set_aside": {}, "used": 600, "train": 480, "test": 120}


@pytest.mark.parametrize(
    ("sections", "key"),
    [
        ({"models": {"m": {"kind": "tree", "columns": ["dept"]}}}, "models.m.columns"),
        ({"columns": {"labels": {"dept": "Debt"}}}, "columns.labels"),
        ({"columns": {"segments": ["dept"]}}, "columns.segments"),
        ({"report": {"facets": ["dept"]}}, "report.facets"),
        ({"decision": {"cost_fn": "dept * 2"}}, "decision.cost_fn"),
    ],
)
def test_a_misspelt_column_stops_the_run_before_any_training(tmp_path, sections, key):
    with pytest.raises(UserError, match=rf"(?s){key}.*Did you mean debt"):
        checked(tmp_path, synthetic_table(), **sections)


def test_a_lone_class_or_a_mostly_zero_outcome_does_not_hide_a_leak(tmp_path):
    classes = synthetic_table("multiclass").astype({"y": str})
    classes.loc[5, "y"] = "odd"
    claims = synthetic_table("regression").assign(y=lambda rows: rows.y * (NOISE > 0.85))
    leaky = {
        "multiclass": classes.assign(later="is " + classes.y),
        "regression": claims.assign(later=claims.y.replace(0, np.nan)),
    }
    for task, table in leaky.items():
        with pytest.raises(UserError, match="later: "):
            checked(tmp_path, table, task)


def test_a_recoding_of_a_protected_column_and_a_copy_of_a_benchmark_are_no_inputs(tmp_path):
    random, table = np.random.default_rng(2), synthetic_table()
    race, age = random.integers(0, 5, 600), random.integers(18, 80, 600)
    grade = (table.debt * 8 + random.normal(size=600)).round().clip(0, 6)
    typed = table.sex.where(random.random(600) > 0.005, "f").where(random.random(600) > 0.1)
    recodings = {
        "code": np.array([7, 3, 9, 1, 4])[race],
        "minority": race > 0,
        "title": np.where(table.sex == "m", "Mr", np.where(COIN, "Mrs", "Ms")),
        "retyped": typed,
        "maiden_years": np.where(table.sex == "f", random.integers(0, 30, 600), np.nan),
        "born": 2024 - age,
        "months": age * 12 + random.integers(0, 12, 600),
        "band": (age // 15).astype(str),
        "grade_1": 10 - grade,
    }
    table = table.assign(race=np.array(list("abcde"))[race], age=age, grade=grade, **recodings)
    table["years_at_work"] = (age - 18) * random.uniform(0.5, 1, 600)
    columns = {"protected": ["sex", "race", "age"], "benchmark": ["grade"]}
    account = checked(tmp_path, table, columns=columns)
    assert account["inputs"] == ["income", "debt", "late", "region", "noise", "years_at_work"]
    assert account["not_inputs"]["title"] == "it recodes sex, which is protected"
    assert account["not_inputs"]["grade_1"] == "it copies grade, which is a benchmark score"


def test_a_running_number_is_no_input_unless_it_is_allowed(tmp_path):
    table = synthetic_table().sort_values("income")
    table = table.assign(income=table.income.round(), ticket=70_000 + 3 * np.arange(600))
    account = checked(tmp_path, table)
    assert "running number" in account["not_inputs"]["ticket"] and "income" in account["inputs"]
    assert "ticket" in checked(tmp_path, table, columns={"allow": ["ticket"]})["inputs"]


def test_the_log_names_every_column_that_is_no_input(tmp_path, capsys):
    flat = {f"flat_{k}": 1 for k in range(60)}
    checked(tmp_path, synthetic_table().assign(again=lambda rows: rows.debt, **flat))
    log = capsys.readouterr().out.partition("Not inputs:\n")[2]
    for words in ("id: it is an id", "sex: it is protected", "again (of debt)", *flat):
        assert words in log
    assert log.count("never varies") == 1 and log.count("\n") <= 10


def test_a_date_in_any_form_is_no_input_unless_it_is_allowed(tmp_path):
    random = np.random.default_rng(3)
    start, days = pd.Timestamp("2022-01-01"), random.integers(0, 900, (3, 600))
    applied, paid, moved = (start + pd.to_timedelta(own, unit="D") for own in days)
    dates = {
        "paid": paid,
        "stamp": moved.strftime("%Y%m%d").astype(int),
        "cohort": moved.strftime("%Y%m").astype(int),
        "seen": 1_700_000_000 + random.integers(0, 10**7, 600),
        "clicked": 1_700_000_000_000 + random.integers(0, 10**10, 600),
    }
    amounts = {
        "price": random.integers(900, 2000, 600) * 1e6,
        "salary": random.integers(195_000, 205_000, 600),
        "built": random.integers(1950, 2020, 600),
        "last_sales": days[0] + random.normal(0, 5, 600),
    }
    table = synthetic_table().assign(applied=applied, on_book=(900 - days[0]) // 30, **amounts)
    table = table.assign(**dates, year_part=2020 + days[0] / 365)
    features = {"due": "paid + INTERVAL 30 DAY", "wait": "date_diff('day', paid, applied)"}
    columns = {"time": "applied", "types": dict.fromkeys([*amounts, *list(dates)[1:]], "number")}
    account = checked(tmp_path, table, columns=columns, features=features)
    for name in [*dates, "due"]:
        assert f"date_diff('day', {name}, applied)" in account["not_inputs"][name]
    for name in ("on_book", "year_part"):
        assert "only counts the time to or from applied" in account["not_inputs"][name]
    assert {"wait", *amounts} <= set(account["inputs"])
    kept = ["paid", "stamp", "on_book"]
    assert set(kept) <= set(checked(tmp_path, table, columns=columns | {"allow": kept})["inputs"])


def test_the_same_cases_a_year_later_get_the_same_scores(tmp_path):
    table = synthetic_table()
    table["paid"] = pd.Timestamp("2024-01-01") - pd.to_timedelta(table.debt * 365 // 1, unit="D")
    study = Study(tmp_path, study_params(models={"m": {"kind": "logistic"}}), table).run()
    model, later = scoreline.load(study.model_path), table.paid + pd.DateOffset(years=1)
    pd.testing.assert_frame_equal(model.score(table), model.score(table.assign(paid=later)))


def test_a_column_that_identifies_people_is_no_input(tmp_path):
    who = np.arange(600) % 40
    table = synthetic_table().assign(customer_name=[f"Customer {number}" for number in who])
    account = checked(tmp_path, table, split={"method": "random"})
    assert account["not_inputs"]["customer_name"] == "it identifies people"
