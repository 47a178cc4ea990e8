"""A synthetic lender's database. Nobody in it is real.

    python examples/bank/generate.py bank.db
    python examples/bank/generate.py later.db --first 2025-01 --last 2025-12 --drift 2025-09

The constants below are what was planted, so a study of the database can be checked against them.
Each month is drawn by itself, so its rows are the same in whatever period it is asked for.
"""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# The change in the log-odds of going bad, for one more unit of each. Age and sex have none.
EFFECTS = {
    "dti": 0.05,
    "years_employed": -0.08,
    "returned_90d": 0.6,
    "lines_12m": 0.35,
    "worst_days_late": 0.015,
}
USELESS = "cash_90d"
# A bad loan is 90 days late at one of these month ends, counted from 0 in its own month.
GOES_BAD = range(4, 12)
# From the second year on, each month: a loan goes bad with this share of its first year's
# probability, and is repaid early with this share of the probability that it would stay good.
LATER_BAD, REPAID = 0.04, 0.02
TERM = 36
# The lender's old policy declined those above this, and some others by the underwriter's whim.
HIGHEST_DTI = 50

_INTERCEPT = -3.9
_NOTE = "Synthetic data, made by scoreline's examples/bank/generate.py. Nobody in it is real."
Tables = dict[str, pd.DataFrame]


class Drift(NamedTuple):
    """From the month `start` on, applicants owe more, and like applicants go bad more often."""

    start: str
    dti: float = 10
    log_odds: float = 0.8


def tables(
    seed: int = 0,
    first: str = "2018-01",
    last: str = "2024-12",
    drift: Drift | None = None,
    *,
    until: str | None = None,
    monthly: int = 80,
) -> Tables:
    """`monthly` applications in each month from `first` to `last`, and the other rows that are
    known when the month `until` ends, which is `last` unless given.

    `truth` is not for the lender: it has each application's true inputs, its probability, and
    whether it goes bad, or would have if it had been approved.
    """
    months = np.arange(np.datetime64(first, "M"), np.datetime64(last, "M") + 1)
    drawn = [_month(seed, month, monthly, drift) for month in months]
    found = {name: pd.concat([one[name] for one in drawn], ignore_index=True) for name in drawn[0]}
    end = np.datetime64(until or last, "M") + 1
    for name, time in [("transactions", "booked_on"), ("arrears", "month_end")]:
        found[name] = found[name][found[name][time] < end].reset_index(drop=True)
    return found


def write_database(path: Path, made: Tables | None = None) -> None:
    """All but `truth`, as SQLite. Other tables in that file stay."""
    lenders = (made or tables()) | {"about": pd.DataFrame({"note": [_NOTE]})}
    del lenders["truth"]
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        for name, table in lenders.items():
            days = {column: table[column].astype(str) for column in table.select_dtypes("datetime")}
            table.assign(**days).to_sql(name, database, index=False, if_exists="replace")


def _month(seed: int, month: np.datetime64, size: int, drift: Drift | None) -> Tables:
    random = np.random.default_rng([seed, month.astype(int)])
    if drift is None or month < np.datetime64(drift.start, "M"):
        drift = Drift(str(month), 0, 0)
    cases = _applications(random, month, size, drift.dti)
    bureau, from_bureau = _bureau(random, cases)
    earlier, from_account = _transactions(random, cases)
    truth = cases[["application_id", "dti", "years_employed"]].assign(**from_bureau, **from_account)
    log_odds = _INTERCEPT + drift.log_odds + truth[list(EFFECTS)] @ pd.Series(EFFECTS)
    truth["probability"] = 1 / (1 + np.exp(-log_odds))
    truth["bad"] = random.random(size) < truth.probability
    whim = 0.04 * cases.dti + 0.015 * truth.worst_days_late + random.logistic(size=size) > 3.4
    approved = (cases.dti <= HIGHEST_DTI) & ~whim
    cases["status"] = np.where(approved, "approved", "declined")
    arrears = _arrears(random, cases, month, truth)
    # A trap for any summary that looks past the application.
    later = cases[approved & truth.bad]
    returned = {"customer_id": later.customer_id, "kind": "returned", "amount": later.amount // 40}
    bounces = pd.DataFrame(returned).assign(booked_on=later.applied_on + np.timedelta64(45, "D"))
    return {
        "applications": cases,
        "bureau": bureau,
        "transactions": pd.concat([earlier, bounces]),
        "arrears": arrears[arrears.application_id.isin(cases.application_id[approved])],
        "truth": truth,
    }


def _applications(
    random: np.random.Generator, month: np.datetime64, size: int, more_dti: float
) -> pd.DataFrame:
    days = np.arange(month, month + 1, dtype="datetime64[D]")
    serials = [f"{str(month).replace('-', '')}{number:05d}" for number in range(size)]
    age, income = random.integers(21, 70, size), random.lognormal(10.6, 0.45, size).round(-2)
    return pd.DataFrame(
        {
            "application_id": [f"A{serial}" for serial in serials],
            "customer_id": [f"C{serial}" for serial in random.permutation(serials)],
            "applied_on": np.sort(random.choice(days, size)),
            "amount": (income * random.uniform(0.05, 0.4, size)).round(-2),
            "purpose": random.choice(["car", "home", "debts", "other"], size),
            "income": np.where(random.random(size) < 0.04, np.nan, income),
            "dti": (random.gamma(5, 5.5, size) + more_dti).round(1),
            # The young have worked for fewer years, so a fair input falls unevenly on them.
            "years_employed": np.floor((age - 18) * random.beta(1.2, 4, size)).astype(int),
            "age": age,
            "sex": random.choice(["female", "male"], size),
        }
    )


def _earlier(
    random: np.random.Generator, cases: pd.DataFrame, counts: np.ndarray, days: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For so many rows of each case: whose each is, how many days before it, and its date."""
    owner = np.repeat(np.arange(len(cases)), counts)
    ago = random.choice(days, len(owner))
    return owner, ago, cases.applied_on.to_numpy()[owner] - ago.astype("timedelta64[D]")


def _bureau(random: np.random.Generator, cases: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    """A row for each credit line elsewhere, as it stood on the day that it was reported."""
    counts = random.poisson(random.gamma(3, 1.2, len(cases)))
    # None falls on the day where 12 months and 365 days may differ.
    owner, ago, dates = _earlier(random, cases, counts, np.r_[1:360, 370:1096])
    late = random.choice([0, 30, 60, 90], len(owner), p=[0.88, 0.06, 0.035, 0.025])
    lines = {
        "customer_id": cases.customer_id.to_numpy()[owner],
        "reported_on": dates,
        "kind": random.choice(["card", "loan", "mortgage"], len(owner), p=[0.55, 0.35, 0.1]),
        "credit_limit": random.lognormal(8.3, 0.8, len(owner)).round(-2),
        "days_late": late,
    }
    worst = np.zeros(len(cases))
    np.maximum.at(worst, owner, late)
    recent = np.bincount(owner, ago < 365, len(cases))
    return pd.DataFrame(lines), {"lines_12m": recent, "worst_days_late": worst}


def _transactions(random: np.random.Generator, cases: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    """Half a year of each applicant's current account."""
    owner, ago, dates = _earlier(random, cases, random.poisson(18, len(cases)), np.r_[1:181])
    is_returned = random.random(len(owner)) < random.beta(0.5, 9, len(cases))[owner]
    usual = random.choice(["card", "cash", "transfer"], len(owner), p=[0.55, 0.2, 0.25])
    kind = np.where(is_returned, "returned", usual)
    rows = {
        "customer_id": cases.customer_id.to_numpy()[owner],
        "booked_on": dates,
        "kind": kind,
        "amount": random.lognormal(4.5, 0.9, len(owner)).round(2),
    }
    counts = {
        f"{name}_90d": np.bincount(owner, (kind == name) & (ago <= 90), len(cases))
        for name in ("returned", "cash")
    }
    return pd.DataFrame(rows), counts


def _arrears(
    random: np.random.Generator, cases: pd.DataFrame, month: np.datetime64, truth: pd.DataFrame
) -> pd.DataFrame:
    """A row for each loan at each month's end, until it is repaid. Good loans slip now and then,
    and catch up."""
    on_book, size, chance = np.arange(1, TERM + 1), len(cases), truth.probability.to_numpy()
    later_bad, repaid = 12 + random.geometric([LATER_BAD * chance, REPAID * (1 - chance)])
    goes_bad = np.where(truth.bad, random.choice(GOES_BAD, size), later_bad)[:, None]
    is_bad = goes_bad <= repaid[:, None]
    last = np.where(is_bad, np.inf, repaid[:, None])
    slips = random.choice([0, 30], (size, TERM), p=[0.96, 0.04])
    ends = (month + on_book + 1).astype("datetime64[D]") - 1
    rows = {
        "application_id": cases.application_id.repeat(TERM).to_numpy(),
        "month_end": np.tile(ends, size),
        "days_late": np.where(is_bad, (90 + 30 * (on_book - goes_bad)).clip(0, 180), slips).ravel(),
        "repaid": (on_book == last).ravel().astype(int),
    }
    return pd.DataFrame(rows)[(on_book <= last).ravel()]


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a synthetic lender's SQLite database.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--first", help="the first month of applications, such as 2025-01")
    parser.add_argument("--last", help="the last month of applications")
    parser.add_argument("--until", help="the last month of the other tables, if that is later")
    parser.add_argument("--drift", type=Drift, help="the month from which applicants change")
    parser.add_argument("--monthly", type=int, help="the number of applications a month")
    given = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}
    write_database(given.pop("file"), tables(**given))


if __name__ == "__main__":
    main()
