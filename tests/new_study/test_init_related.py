"""What `init --related` makes of related tables, and of a derived outcome."""

import re
import shlex
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from examples.bank import generate as bank
from scoreline.cli.study_commands import init
from scoreline.core.errors import UserError
from scoreline.core.params import load_params
from scoreline.features.related import defining
from scoreline.new_study.summaries import MOST_SUMMARIES

pytestmark = pytest.mark.slow
ROWS = 300
IDS = np.arange(1000, 1000 + ROWS)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def days(random, size, start="2022-01-01", span=1095):
    return np.datetime64(start) + random.integers(span, size=size)


@pytest.fixture
def cases(random):
    return pd.DataFrame(
        {
            "customer_id": random.permutation(IDS),
            "applied_on": days(random, ROWS, "2023-01-01", 700),
            "income": random.normal(50, 9, ROWS).round(2),
            "default": (random.random(ROWS) < 0.3).astype(int),
        }
    )


def events(random, size=6000, **columns):
    made = {"paid_on": days(random, size), "amount": random.lognormal(3, 1, size).round(2)}
    return pd.DataFrame(columns | made)


@pytest.fixture
def study_of(tmp_path):
    def make(cases, *sets, target="default", folder="study", related=(), **tables):
        for name, table in {"cases": cases, **tables}.items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        options = [*related, *(f"{name}={tmp_path / name}.csv" for name in tables)]
        init(tmp_path / folder, str(tmp_path / "cases.csv"), target, sets=sets, related=options)
        return load_params(tmp_path / folder / "params.yaml")

    return make


def joins(params):
    return {name: (table.key, table.time) for name, table in params.related.items()}


def test_a_lookup_a_chain_and_a_lookup_of_events(study_of, cases, random, tmp_path, capsys):
    customers = pd.DataFrame({"ID": IDS, "Sex": random.choice(["F", "M"], ROWS)})
    customers["Age"], customers["Joined"] = (
        random.integers(20, 70, ROWS),
        days(random, ROWS, span=300),
    )
    customers["Closed"] = pd.Series(days(random, ROWS // 5, "2025-01-01"))
    accounts = pd.DataFrame({"account_no": np.arange(1000, 1600), "cust_id": IDS.repeat(2)})
    shops = pd.DataFrame({"shop_id": range(90), "trade": ["food", "food", "Joe's bar"] * 30})
    payments = events(
        random,
        account_no=random.choice(accounts.account_no, 6000),
        shop_id=random.integers(90, size=6000),
        payee_gender=random.choice(["F", "M"], 6000),
    )
    tables = {"shops": shops, "payments": payments, "accounts": accounts, "customers": customers}
    params = study_of(cases, **tables)
    assert joins(params) == {
        "customers": ({"customer_id": "id"}, None),
        "accounts": ({"customer_id": "cust_id"}, None),
        "payments": ({"accounts.account_no": "account_no"}, "paid_on"),
        "shops": ({"payments.shop_id": "shop_id"}, None),
    }
    assert params.columns.protected == ["customers_sex", "customers_age", "payments.payee_gender"]
    assert params.columns.exclude == ["customers_closed", "customers_joined"]
    sql = set(params.history.values())
    assert {"days_since_last(payments.*)", "sum(payments.amount, '12 months')"} <= sql
    assert "sum(shops.trade = 'Joe''s bar', '12 months')" in sql
    assert not any("gender" in text for text in sql)
    assert set(params.history) <= set(params.columns.labels)
    assert {f"{name}.csv.dvc" for name in tables} < {p.name for p in tmp_path.glob("*/data/raw/*")}
    assert "related.payments.time: paid_on  (events" in capsys.readouterr().out


def test_a_lookups_own_ids_are_no_inputs(study_of, cases, random, capsys):
    cases["customer_id"] = random.choice(IDS[:60], ROWS)
    customers = pd.DataFrame({"customer_id": IDS[:60], "file_id": random.permutation(60) + 1})
    customers["account_no"] = [f"AC{number}" for number in random.permutation(9000)[:60]]
    study_of(cases, customers=customers)
    table = capsys.readouterr().out.partition("Check each column")[2].split("\n\n")[0]
    roles = {line.split()[0]: line.split()[2] for line in table.splitlines()[2:]}
    assert "input" not in (roles["customers_file_id"], roles["customers_account_no"])


def test_keys_of_several_columns(study_of, cases, random):
    cases = cases.drop(columns="customer_id")
    cases["branch_id"], cases["account_no"] = np.divmod(np.arange(ROWS), 60)
    cases["region"], cases["term"] = (
        random.choice(list("NESW"), ROWS),
        random.choice([12, 24], ROWS),
    )
    rates = pd.DataFrame(
        {"region": list("NESW") * 2, "term": [12] * 4 + [24] * 4, "rate": range(8)}
    )
    owner = cases.sample(6000, replace=True, random_state=0).reset_index()
    payments = events(random, branch_id=owner.branch_id, account_no=owner.account_no)
    assert joins(study_of(cases, rates=rates, payments=payments)) == {
        "rates": ({"region": "region", "term": "term"}, None),
        "payments": ({"account_no": "account_no", "branch_id": "branch_id"}, "paid_on"),
    }


def test_what_cannot_be_told_is_asked_and_the_answer_wins(study_of, cases, random, tmp_path):
    codes = [f"P{number}" for number in range(30)]
    cases["origin"], cases["dest"] = random.choice(codes, (2, ROWS))
    payments = events(random, holder_id=random.choice(IDS, 6000), seen_on=days(random, 6000))
    tables = {"ports": pd.DataFrame({"faa": codes, "height": range(30)}), "payments": payments}
    sets = []
    for question in ("ports could be joined in several ways", "When does a row of payments"):
        with pytest.raises(UserError, match=question) as error:
            study_of(cases, *sets, **tables)
        assert not (tmp_path / "study").exists()
        sets.append(shlex.split(re.search("Add (.*)", str(error.value))[1])[-1])
    params = study_of(cases, *sets, "related.payments.delay=2 days", "features={}", **tables)
    assert joins(params) == {
        "ports": ({"dest": "faa"}, None),
        "payments": ({"customer_id": "holder_id"}, "paid_on"),
    }
    assert (params.related["payments"].delay, params.features) == ("2 days", {})


def test_a_shared_label_does_not_stand_in_for_ids_that_differ(study_of, cases, random):
    cases["channel"] = random.choice(["web", "shop"], ROWS)
    owners = [f"C-{number}" for number in random.choice(IDS, 6000)]
    payments = events(random, customer_id=owners, channel=random.choice(["web", "shop"], 6000))
    with pytest.raises(UserError, match=r"customer_id \(c-\d+.* shares no value"):
        study_of(cases, payments=payments)


def test_what_became_known_later_is_not_read_as_known(study_of, cases, random):
    """A row a key that follows the case, a month's figures, and a loan's final state."""
    bad = cases[cases.default == 1]
    losses = bad[["customer_id"]].assign(booked_on=bad.applied_on + pd.Timedelta(days=200), lost=9)
    statements = events(random, customer_id=random.choice(IDS, 6000))
    statements["paid_on"] = statements.paid_on.to_numpy().astype("datetime64[M]")
    loans = events(random, 900, customer_id=IDS.repeat(3), state=random.choice(["a", "b"], 900))
    loans["closed_on"] = loans.paid_on + pd.to_timedelta(random.integers(30, 900, 900), "D")
    params = study_of(cases, losses=losses, statements=statements, loans=loans)
    assert params.related["losses"].time == "booked_on"
    assert params.related["statements"].precision == "1 month"
    assert {sql for sql in params.history.values() if re.search(r"losses|loans\.\w", sql)} == set()
    assert "loans_count" in params.history


def test_a_table_related_to_itself_gives_away_no_outcome(study_of, cases, random, tmp_path):
    cases["customer_id"], cases["loan_id"] = random.choice(IDS[:60], ROWS), range(ROWS)
    cases["recovered"] = cases.default * random.uniform(1, 9, ROWS).round(2)
    params = study_of(cases, related=[f"loans={tmp_path / 'cases.csv'}"])
    assert joins(params) == {"loans": ({"customer_id": "customer_id"}, "applied_on")}
    assert params.related["loans"].path == params.source.path
    assert set(re.findall(r"loans\.(\w+)", " ".join(params.history.values()))) == {"income"}


def test_a_column_may_point_to_another_row_of_the_cases(study_of, cases, random, tmp_path):
    cases = cases.drop(columns="applied_on").assign(referrer_id=random.choice(IDS[:200], ROWS))
    params = study_of(cases, related=[f"referrer={tmp_path / 'cases.csv'}"])
    assert joins(params) == {"referrer": ({"referrer_id": "customer_id"}, None)}


def test_keys_that_are_given_and_numbered_periods(study_of, cases, random):
    cases = cases.drop(columns="applied_on").assign(month=random.integers(12, 36, ROWS))
    accounts = pd.DataFrame({"a": range(600), "b": IDS.repeat(2)})
    bills = events(random, c=random.integers(600, size=6000), month=random.integers(36, size=6000))
    sets = ["related.bills.key.accounts.a=c", "related.accounts={key: {Customer ID: b}}"]
    tables = {"bills": bills.drop(columns="paid_on"), "accounts": accounts}
    params = study_of(cases, *sets, "columns.time=month", **tables)
    assert joins(params)["bills"] == ({"accounts.a": "c"}, "month")
    assert params.history["bills_amount_average"] == "mean(bills.amount)"


def test_proposals_are_few_and_blind_to_outcomes(study_of, cases, random, monkeypatch):
    monkeypatch.setattr(defining, "_MOST_CELLS", 2**15)
    wide = {f"fee_{letter}": random.random(6000).round(3) for letter in "abcdefghijklmnop"}
    payments = events(random, customer_id=random.choice(IDS, 6000), **wide)
    one = study_of(cases, payments=payments)
    shuffled = cases.assign(default=random.permutation(cases.default))
    other = study_of(shuffled, folder="other", payments=payments)
    assert one.history == other.history
    assert 20 < len(one.history) <= MOST_SUMMARIES


def test_the_cases_time_may_be_in_a_lookup_and_the_outcomes_table_gives_history(study_of, random):
    starts = np.datetime64("2023-01-01") + 40 * np.arange(12)
    campaigns = pd.DataFrame({"campaign_id": range(12), "starts_on": starts, "size": [1, 5, 9] * 4})
    cases = pd.DataFrame({"household_id": IDS[:60].repeat(12), "campaign_id": [*range(12)] * 60})
    used = cases.sample(frac=0.3, random_state=0)
    used = used.assign(used_on=starts[used.campaign_id] + 5)
    sets = ["target.derive=count(uses.*) > 0", "target.within=30 days"]
    params = study_of(cases, *sets, target="responds", uses=used, campaigns=campaigns)
    assert params.columns.time == "campaigns_starts_on"
    assert set(params.related["uses"].key) == {"household_id", "campaign_id"}
    assert params.related["past_uses"].key == {"household_id": "household_id"}
    assert params.history["past_uses_count"] == "count(past_uses.*)"
    assert "campaign_id" in params.columns.exclude


@pytest.mark.parametrize(
    ("sql", "task"),
    [
        ("days_late >= 90", "binary"),
        ("days_late * 1.5", "regression"),
        (
            "CASE WHEN days_late < 40 THEN 'a' WHEN days_late < 80 THEN 'b' ELSE 'c' END",
            "multiclass",
        ),
    ],
)
def test_an_outcome_derived_from_the_row(study_of, cases, random, capsys, sql, task):
    cases = cases.drop(columns="default").assign(days_late=random.integers(130, size=ROWS))
    params = study_of(cases, f"target.derive={sql}", target="Late")
    assert (params.target.task, params.split.method) == (task, "time")
    said = " ".join(capsys.readouterr().out.split())
    assert "days_late number left out the outcome is made from it" in said


def test_tables_of_the_cases_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bank.write_database(tmp_path / "bank.db", bank.tables(monthly=12))
    with closing(sqlite3.connect("bank.db")) as database:
        database.execute("ALTER TABLE bureau RENAME TO cb_lines")
        database.execute("ALTER TABLE transactions RENAME TO CardPayment")
    sets = ["source.table=applications", "target.derive=max(arrears.days_late) >= 90"]
    sets.append("target.within=12 months")
    related = ["arrears=sqlite:///bank.db", "lines=cb_lines", "CardPayment"]
    init(tmp_path / "study", "sqlite:///bank.db", "bad", sets=sets, related=related)
    params = load_params(tmp_path / "study/params.yaml")
    assert {name: (one.table, one.time) for name, one in params.related.items()} == {
        "arrears": ("arrears", "month_end"),
        "lines": ("cb_lines", "reported_on"),
        "card_payment": ("CardPayment", "booked_on"),
    }
    assert (params.target.positive, params.split.method) == ([1], "time")
    assert params.columns.protected == ["sex", "age"]
    assert {"count(lines.*, '12 months')", "max(lines.days_late)"} < set(params.history.values())


@pytest.mark.parametrize(
    ("option", "message"),
    [("payments", "no database"), ("payments=none.csv", "not there"), ("a b=c", "NAME=FILE")],
)
def test_a_table_that_is_nowhere(study_of, cases, option, message):
    with pytest.raises(UserError, match=message):
        study_of(cases, related=[option])


@pytest.mark.parametrize("own_id", ["loan_payment_id", "LoanPaymentId", "id"])
def test_a_row_s_own_id_is_not_taken_for_the_id_that_it_starts_with(
    study_of, cases, random, own_id
):
    loans = cases.rename(columns={"customer_id": "loan_id"})
    rows = events(random, **{own_id: np.arange(6000), "loan_id": random.choice(IDS[:-9], 6000)})
    found = joins(study_of(loans, loan_payments=rows))
    assert found == {"loan_payments": ({"loan_id": "loan_id"}, "paid_on")}
