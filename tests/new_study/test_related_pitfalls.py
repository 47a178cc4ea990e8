"""What `init --related` proposes, and the ways in which related tables can mislead it.

Each table is synthetic, and its outcome is a coin toss.
"""

import re
import runpy

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.core.errors import UserError
from scoreline.core.params import read_yaml
from scoreline.leakage.leaks import LeakError
from tests.lender import lender_params
from tests.new_study.test_init_related import ROWS, cases, random, study_of  # noqa: F401
from tests.support import Study

# ruff: noqa: F811
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]


def days(count):
    return pd.to_timedelta(count, "D")


def earlier(random, cases, time="paid_on", each=3):
    """So many rows for each case, from the year before it."""
    owners = cases.loc[cases.index.repeat(each)].reset_index()
    rows = {
        "customer_id": owners.customer_id,
        "amount": random.lognormal(4, 1, len(owners)).round(2),
    }
    return pd.DataFrame(
        rows | {time: owners.applied_on - days(random.integers(5, 360, len(owners)))}
    )


def summarised(params):
    return set(re.findall(r"\w+\.[a-z_]+", " ".join(params.history.values())))


def said(capsys):
    return " ".join(capsys.readouterr().out.split())


def test_nothing_that_is_updated_after_its_rows_time_is_proposed(study_of, cases, random, capsys):
    def pick(*values):
        return random.choice(values, 3 * ROWS)

    tables = {
        "accounts": earlier(random, cases, "opened_on").assign(
            status=pick("open", "charged off"), xq=pick(0, 1), product=pick("current", "savings")
        ),
        "cuentas": earlier(random, cases, "fecha").assign(saldo=random.random(3 * ROWS)),
        "orders": earlier(random, cases, "created_at").assign(
            status=pick("A", "B"), is_chargeback=pick(0, 1), aisle=pick("left", "right")
        ),
        "payments": earlier(random, cases).assign(status=pick("late", "on time")),
    }
    found = summarised(study_of(cases, **tables))
    kept = {"accounts.product", "orders.aisle", "payments.status"}
    assert found == kept | {f"{name}.amount" for name in tables}
    assert "accounts.xq is proposed: it may have been updated after opened_on" in said(capsys)


def test_allow_overrides_the_guesses_about_a_related_column(study_of, cases, random):
    accounts = earlier(random, cases, "opened_on").assign(
        status=random.choice(["open", "shut"], 3 * ROWS), gender=random.choice(["F", "M"], 3 * ROWS)
    )
    allow = "columns.allow=[accounts.status, accounts.gender]"
    params = study_of(cases, allow, accounts=accounts)
    assert summarised(params) == {"accounts.amount", "accounts.status", "accounts.gender"}
    assert params.columns.protected == []


def test_an_allowed_column_that_is_unclear_is_asked_about(study_of, cases, random):
    payments = earlier(random, cases).assign(shop_id=random.integers(90, size=3 * ROWS))
    shops = pd.DataFrame({"shop_id": range(90), "founded": ["01/02/2020", "03/04/2020"] * 45})
    tables = {"payments": payments, "shops": shops}
    assert study_of(cases, **tables).columns.exclude == ["shops.founded"]
    with pytest.raises(UserError, match=r"--set columns\.types\.shops\.founded="):
        study_of(cases, "columns.allow=[shops.founded]", folder="allowed", **tables)


def test_lateness_and_gaps_but_no_id_and_any_may_be_deleted(study_of, cases, random, tmp_path):
    loans, size = earlier(random, cases, "closed_on"), 3 * ROWS
    loans["approved_on"] = loans.closed_on - days(random.integers(30, 60, size))
    loans["due_on"] = loans.approved_on + days(30)
    loans["repaid_on"] = loans.due_on + days(random.integers(-5, 1, size))
    loans.loc[:2, "repaid_on"] += days(900)
    loans["sysloan"], loans["branch_id"] = (
        301_000_000 + np.arange(size),
        random.integers(30, size=size),
    )
    params = study_of(cases, "models={m: {kind: logistic}}", loans=loans)
    dates = {"closed_on", "approved_on", "due_on", "repaid_on"}
    assert summarised(params) == {f"loans.{name}" for name in [*dates, "amount"]}
    assert params.history["loans_days_past_due_on_highest"].startswith(
        "max(CASE WHEN loans.repaid_on <= loans.closed_on THEN loans.repaid_on - loans.due_on END"
    )
    assert not set(re.findall(r"\w+", " ".join(params.features.values()))) & set(params.history)
    raw = read_yaml(tmp_path / "study/params.yaml")
    for history in (dict([*raw["history"].items()][1::2]), None):
        Study(tmp_path / "study", raw | {"history": history}).run("decide")


def test_a_lookups_later_values_are_no_inputs(study_of, cases, random):
    customers = cases[["customer_id"]].assign(
        standing=random.choice(["active", "closed"], ROWS), town=random.choice(["A", "B"], ROWS)
    )
    profiles = cases[["customer_id"]].assign(
        segment=random.choice(["A", "B"], ROWS),
        updated_at=cases.applied_on + days(random.integers(-300, 100, ROWS)),
    )
    params = study_of(cases, customers=customers, profiles=profiles)
    assert params.related["profiles"].time is None
    left_out = {"customers_standing", "profiles_segment", "profiles_updated_at"}
    assert set(params.columns.exclude) == left_out
    assert "profiles" not in " ".join(params.features.values())


def test_copies_versions_currencies_and_missing_years(study_of, cases, random, capsys):
    rows = earlier(random, cases)
    in_yen = random.random(len(rows)) < 0.5
    tables = {
        "twice": pd.concat([rows, rows[::3]]),
        "edits": pd.concat([rows.assign(version=1), rows[::3].assign(version=2)]),
        "abroad": rows.assign(
            amount=rows.amount * np.where(in_yen, 160, 1), currency=np.where(in_yen, "JPY", "EUR")
        ),
        "old": rows[rows.paid_on < "2023-07-01"],
        "new": rows[rows.paid_on > "2023-10-01"],
    }
    for name in ("old", "new"):
        with pytest.raises(UserError, match=f"the rows of {name} cover only"):
            study_of(cases, **{name: tables[name]})
    params, text = study_of(cases, "columns.allow=[old, new]", **tables), said(capsys)
    functions = re.findall(r"(\w+)\((?:twice|edits)\.", " ".join(params.history.values()))
    assert {"days_since_last"} <= set(functions) <= {"days_since_last", "days_since_first", "max"}
    assert "abroad.amount" not in summarised(params) and "size depends on currency" in text
    assert re.findall(r"No count, total or average of (\w+)", text) == ["twice", "edits"]


@pytest.mark.parametrize("fault", ["placeholder", "rounded", "own record"])
def test_what_cannot_be_told_from_a_sound_table_is_asked(study_of, cases, random, fault):
    cases["customer_id"] += 4_000_120_000_000
    rows = earlier(random, cases)
    if fault == "placeholder":
        cases.loc[:29, "customer_id"] = rows.loc[:89, "customer_id"] = 0
    elif fault == "rounded":
        rows["customer_id"] = [f"{k:.5E}" if k % 2 else str(k) for k in rows.customer_id]
    else:
        rows = pd.concat([rows, rows[::3].assign(paid_on=cases.applied_on.to_numpy() - days(1))])
    words = {"placeholder": "is 0 in 30 rows", "rounded": "last digits", "own record": "own record"}
    with pytest.raises(UserError, match=f"{words[fault]}.*\nAdd --set 'related.payments"):
        study_of(cases, payments=rows)


@pytest.mark.parametrize(("purged", "allowed"), [(0.6, []), (0.6, ["paid"]), (0.1, [])])
def test_a_table_of_survivors_stops_the_run(tmp_path, random, purged, allowed):
    cases = pd.DataFrame({"customer_id": range(1000), "y": (random.random(1000) < 0.15) * 1})
    cases["applied_on"] = pd.Timestamp("2023-01-01") + days(random.integers(700, size=1000))
    payments = earlier(random, cases[random.random(1000) > np.where(cases.y, purged, 0.015)])
    params = lender_params(
        tmp_path,
        {"payments": payments},
        {"payments": {"key": {"customer_id": "customer_id"}, "time": "paid_on"}},
        columns={"id": ["customer_id"], "time": "applied_on", "allow": allowed},
        history={"paid": "sum(payments.amount)"},
    )
    study = Study(tmp_path, params, cases)
    if purged > 0.5 and not allowed:
        with pytest.raises(LeakError, match=r"no row in payments(?s:.*)still customers"):
            study.run("check")
    else:
        assert study.run("check").json("metrics/data.json")["inputs"] == ["paid"]


@pytest.fixture
def faults(shared_data):
    return runpy.run_path(str(shared_data / "faults/synthetic.py"))


def trained(study_of, tmp_path, *given, **tables):
    params = study_of(*given, "models={m: {kind: scorecard}}", target="bad", **tables)
    study = Study(tmp_path / "study", read_yaml(tmp_path / "study/params.yaml")).run("decide")
    return params, scoreline.load(study.model_path)


def test_todays_status_of_earlier_accounts(study_of, faults, tmp_path, capsys):
    tables = faults["updated"](np.random.default_rng(1))
    params, model = trained(study_of, tmp_path, tables["apps"], accounts=tables["accounts"])
    assert not summarised(params) and "accounts.status is proposed: it may have" in said(capsys)
    assert model.file.reference.quality.value == pytest.approx(0.5, abs=0.04)


def test_five_broken_tables_of_payments(study_of, faults, tmp_path):
    tables = faults["thin"](np.random.default_rng(1))
    _, model = trained(study_of, tmp_path, tables["apps"], payments=tables["payments"])
    assert len(model.score(tables["new"], related={"payments": tables["payments"]})) > 600
    for name in ("empty", "stale", "rekeyed", "cut", "twice"):
        with pytest.raises(UserError, match='related table "payments" is far from'):
            model.score(tables["new"], related={"payments": tables[name]})


def test_people_with_no_record(study_of, faults, tmp_path):
    loans = faults["no_record"](np.random.default_rng(1))["loans"]
    code = "columns.reasons.bureau_score={code: R1, text: Your score is low, blank: No record}"
    _, model = trained(study_of, tmp_path, loans, code)
    assert set(model.score(loans[loans.bureau_score < 0], True).reason_1) <= {"No record", "dti"}


@pytest.mark.parametrize("sets", [[], ["related.earlier.time=closeddate"]])
def test_a_lenders_earlier_loans(study_of, shared_data, sets):
    loans, rows = (
        pd.read_csv(shared_data / f"faults/lateness_{n}.csv") for n in ("loans", "earlier")
    )
    params = study_of(loans, *sets, target="bad", earlier=rows)
    lateness = "mean(earlier.firstrepaiddate - earlier.firstduedate)"
    assert {lateness, "sum(earlier.loanamount)"} <= set(params.history.values())
    assert "earlier.customerid" not in summarised(params)
