import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.features.spans import Span
from tests.lender import RELATED, START, featurized, lender, lender_params
from tests.support import Study, study_params

LATE = {
    "column": "bad",
    "derive": "max(payments.days_late) >= 90",
    "within": "90 days",
    "same_day": False,
}


def later_payments(cases, tables, days):
    rows = cases.merge(tables["accounts"], left_on="customer", right_on="holder")
    rows = rows.merge(tables["payments"], on="account")
    age = (rows.paid_on - rows.applied) / pd.Timedelta(days=1)
    return rows[(age > 0) & (age <= days)].groupby("id").days_late.max().reindex(cases.id)


def test_the_outcome_equals_a_plain_calculation_and_open_windows_are_set_aside(tmp_path):
    cases, tables = lender()
    made = featurized(tmp_path, cases, tables, target=LATE)
    worst = later_payments(cases, tables, 90).to_numpy()
    end = tables["payments"].paid_on.max() + pd.Timedelta(days=1)
    is_open = (cases.applied + pd.Timedelta(days=90) >= end).to_numpy()
    assert (is_open & (worst >= 90)).any()
    assert made.table["_window_open"].tolist() == is_open.tolist()
    expected = np.where(is_open | np.isnan(worst), np.nan, worst >= 90)
    np.testing.assert_array_equal(made.table["bad"].astype(float), expected)
    assert f"{is_open.sum()} cases are set aside" in " ".join(made.notes)


def test_a_placeholder_date_closes_no_window(tmp_path):
    cases, tables = lender()
    before = featurized(tmp_path, cases, tables, target=LATE).account.data_ends
    payments = tables["payments"]
    early = payments.index[payments.paid_on < "2022-06-01"]
    payments.loc[early[0], "paid_on"] = pd.Timestamp("2032-01-05")
    payments.loc[early[1:], "paid_on"] = pd.Timestamp("2099-12-31")
    assert featurized(tmp_path, cases, tables, target=LATE).account.data_ends == before


def test_windows_that_close_before_the_related_rows_begin_are_named(tmp_path):
    cases, tables = lender()
    target = LATE | {"derive": "coalesce(max(payments.days_late), 0) >= 90"}
    assert "rows begin" not in " ".join(featurized(tmp_path, cases, tables, target=target).notes)
    payments = tables["payments"].query("paid_on >= '2022-08-01'").copy()
    begins = payments.paid_on.min()
    payments.loc[payments.paid_on.idxmax(), "paid_on"] = pd.Timestamp("1900-01-01")
    made = featurized(tmp_path, cases, tables | {"payments": payments}, target=target)
    early = (cases.applied + pd.Timedelta(days=90) < begins).sum()
    assert f"the window of {early} cases closed before" in " ".join(made.notes)


def test_vintage_curves_are_each_cohorts_rate_by_age(tmp_path):
    cases, tables = lender()
    found = featurized(tmp_path, cases, tables, target=LATE).account.vintages
    assert (found.unit, found.window, found.ages[-1]) == ("day", 90, 176)
    first = cases[cases.applied < "2022-04-01"]
    worst = np.array([later_payments(first, tables, age) for age in found.ages])
    known = ~np.isnan(worst[-1])
    assert (found.cohorts[0].name, found.cohorts[0].cases) == ("2022Q1", known.sum())
    np.testing.assert_allclose(found.cohorts[0].rates, (worst[:, known] >= 90).mean(axis=1))
    assert len(found.cohorts[-1].rates) < len(found.ages)


def test_vintage_curves_end_at_the_last_age_that_is_watched(tmp_path):
    applied = pd.Timestamp("2022-01-01") + pd.to_timedelta(np.arange(600), "D")
    cases = pd.DataFrame({"loan": np.arange(600), "applied": applied})
    rows = cases.merge(pd.DataFrame({"age": [30, 60, 90, 120]}), how="cross")
    rows = rows.assign(due=rows.applied + pd.to_timedelta(rows.age, "D"), late=rows.loan % 7 * 20.0)
    rows[["loan", "due", "late"]].to_parquet(tmp_path / "dues.parquet")
    params = study_params(
        columns={"id": ["loan"], "time": "applied", "protected": []},
        related={"dues": {"path": "dues.parquet", "key": {"loan": "loan"}, "time": "due"}},
        target={"derive": "max(dues.late) >= 90", "within": "90 days"},
    )
    found = Study(tmp_path, params, cases).run("featurize").json("data/featurize/related.json")
    ages, first = found["vintages"]["ages"], found["vintages"]["cohorts"][0]
    assert (ages[len(first["rates"]) - 1], ages[-1]) == (120, 176)


@pytest.mark.parametrize(
    ("start", "months", "end"),
    [
        ("2023-01-15", 12, "2024-01-15"),
        ("2023-01-30", 1, "2023-02-28"),
        ("2023-04-30", 1, "2023-05-31"),
    ],
)
def test_a_months_last_day_moves_to_anothers(start, months, end):
    moved = Span(size=months, unit="month").shift(np.array([pd.Timestamp(start).timestamp()]))
    assert moved[0] == pd.Timestamp(end).timestamp()


def test_an_amount_over_numbered_periods(tmp_path):
    cases = pd.DataFrame({"id": list("abc"), "applied": [1, 1, 4]})
    sales = pd.DataFrame({"id": list("aaaac"), "period": [1, 2, 3, 4, 5], "sum": [1, 2, 4, 8, 16]})
    related = {"sales": {"key": {"id": "id"}, "time": "period", "delay": 0}}
    target = {"task": "regression", "derive": "sum(sales.sum)", "within": 2, "same_day": False}
    made = featurized(tmp_path, cases, {"sales": sales}, related, target=target)
    np.testing.assert_array_equal(made.table["y"], [6, 0, np.nan])


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"within": None}, "needs target.within"),
        ({"within": "a year"}, "target.within must be"),
        ({"within": "9 years"}, "Shorten the window"),
        ({"derive": "payments.days_late > 90"}, "put its columns in a summary"),
        ({"derive": "max(payments.days_late, 3) > 90"}, "no window of its own"),
        ({"column": "amount"}, "already a column"),
    ],
)
def test_refusals(tmp_path, target, message):
    with pytest.raises(UserError, match=message):
        featurized(tmp_path, *lender(events=40), target=LATE | target)


@pytest.mark.slow
def test_what_an_outcome_is_made_from_is_no_input(tmp_path):
    target = {"column": "bad", "derive": "y = 1 AND late < 3"}
    study = Study.synthetic(tmp_path, target=target, features={"more": "late + 1"}).run("check")
    account = study.json("metrics/data.json")
    assert {"y", "late", "more"} <= account["not_inputs"].keys()
    assert account["training_outcomes"].keys() == {"0", "1"}


@pytest.mark.slow
def test_the_gap_follows_from_the_window_and_open_cases_are_counted(tmp_path):
    cases, tables = lender(cases=400, people=150, events=4000)
    cases = cases.drop(columns="y").assign(applied=lambda t: t.applied.dt.normalize())
    sections = {
        "target": LATE | {"within": "1 month"},
        "split": {"method": "time"},
        "history": {"paid": "sum(payments.amount)", "large": "max(shops.size)"},
        "features": {"male": "customers.sex = 'm'", "half": "large / 2"},
        "columns": {"protected": ["customers.sex", "shops.size"], "exclude": ["customers_age"]},
    }
    study = Study(tmp_path, lender_params(tmp_path, tables, **sections), cases).run("check")
    train, test = (study.parquet(f"data/split/{part}.parquet") for part in ("train", "test"))
    assert 31 < (test.applied.min() - train.applied.max()).days < 40
    account = study.json("metrics/data.json")
    assert (
        account["rows"]["set_aside"]["window_open"]
        == (cases.applied > START + pd.Timedelta(days=389)).sum()
    )
    assert set(account["inputs"]) - {"customer"} == {"amount", "paid"}
    assert study.json("data/featurize/related.json")["vintages"]["ages"] == [1, 2]


@pytest.mark.slow
def test_a_key_of_numbers_is_no_input_and_the_report_shows_vintages(tmp_path):
    cases, tables = lender(cases=400, people=150, events=4000)
    for rows, key in [(cases, "customer"), (tables["accounts"], "holder")]:
        rows[key] = rows[key].str[1:].astype(float) ** 2
    sections = {"target": LATE, "history": {"paid": "sum(payments.amount)"}}
    related = {name: RELATED[name] for name in ("accounts", "payments")}
    study = Study(tmp_path, lender_params(tmp_path, tables, related, **sections), cases).run(
        "report"
    )
    assert study.json("metrics/data.json")["not_inputs"]["customer"] == "it is the key to accounts"
    page = (tmp_path / "reports/report.html").read_text()
    assert "Vintage curves" in page and "Where every related row went" in page
