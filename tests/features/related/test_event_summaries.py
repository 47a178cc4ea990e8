import numpy as np
import pandas as pd
import pytest

from scoreline.features.history import History
from scoreline.features.related import event_summaries
from scoreline.features.related import tables as related_tables
from scoreline.features.related.tables import RelatedRows
from tests.lender import ORDERED, START, every_summary, featurized, lender

DAY, SECOND = pd.Timedelta(days=1), pd.Timedelta(seconds=1)


def greatest_at(rows, place):
    return rows.x[rows.place == place].max()


def placed(rows, order):
    """With each row's last second, where a midnight is a date, and its `place` in order."""
    end = rows.t + (DAY - SECOND) * (rows.t == rows.t.dt.normalize()).astype(int)
    rows = rows.assign(end=end, order=rows[order].fillna(-1)).dropna(subset="t")
    return rows.assign(place=rows.groupby(["end", "order"]).ngroup())


def slope(rows):
    rows = rows.dropna(subset="x")
    days = (rows.t - START) / DAY
    return np.polyfit(days, rows.x, 1)[0] if days.nunique() > 1 else np.nan


# In the order of `every_summary`, each summary of a case's rows,
# with their times in `t` and values in `x`, at the time `now`.
PLAIN = {
    "count": lambda rows, now: rows.x.count(),
    "distinct": lambda rows, now: rows.x.nunique(),
    "sum": lambda rows, now: rows.x.sum(min_count=min(len(rows), 1)),
    "mean": lambda rows, now: rows.x.mean(),
    "min": lambda rows, now: rows.x.min(),
    "max": lambda rows, now: rows.x.max(),
    "stddev": lambda rows, now: rows.x.std(),
    "trend": lambda rows, now: slope(rows),
    "first": lambda rows, now: greatest_at(rows, rows.place.min()),
    "last": lambda rows, now: greatest_at(rows, rows.place[rows.x.notna()].max()),
    "days_since_first": lambda rows, now: (now - rows.t[rows.x.notna()].min()) / DAY,
    "days_since_last": lambda rows, now: (now - rows.t[rows.x.notna()].max()) / DAY,
}
WINDOWS = {
    "": lambda rows, cutoff: rows,
    ", 3": lambda rows, cutoff: rows[rows.place.isin(sorted(set(rows.place))[-3:])],
    ", '40 days'": lambda rows, cutoff: rows[rows.end >= cutoff - 40 * DAY],
    ", '3 months'": lambda rows, cutoff: rows[
        rows.end
        >= cutoff - (pd.offsets.MonthEnd(3) if cutoff.is_month_end else pd.DateOffset(months=3))
    ],
}


def plainly(rows, passing, now, cutoff):
    found = []
    for kept in (rows, rows[passing]):
        for window in WINDOWS.values():
            within = window(kept, cutoff)
            found += [summary(within, now) for summary in PLAIN.values()]
        found.append(greatest_at(kept, [None, None, *sorted(set(kept.place))][-2]))
    return found


VISITS = every_summary("visits.spent", "shops.size > 2")
PAYMENTS = every_summary("payments.amount", "accounts.product = 'card' AND days_late < 90")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    cases, tables = lender(cases=24, people=5, events=240)
    made = featurized(
        tmp_path_factory.mktemp("lender"), cases, tables, ORDERED, history=VISITS | PAYMENTS
    )
    return cases, tables, made


def test_summaries_of_events_equal_a_plain_loop(study):
    cases, tables, made = study
    visits = placed(tables["visits"].rename(columns={"at": "t", "spent": "x"}), "x")
    for at, case in cases.dropna().iterrows():
        rows = visits[(visits.customer == case.customer) & (visits.end < case.applied)]
        expected = plainly(rows, rows.shop.isin(["Bogotá", "South"]), case.applied, case.applied)
        found = made.table.loc[at, list(VISITS)].astype(float)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
    assert made.table.loc[cases.isna().any(axis=1), list(VISITS)].isna().all(axis=None)


def test_a_payment_counts_once_it_and_its_account_are_known(study):
    cases, tables, made = study
    payments = tables["payments"].rename(columns={"paid_on": "t", "amount": "x"})
    payments = placed(payments, "days_late").merge(tables["accounts"], on="account")
    for at, case in cases.dropna().iterrows():
        today = case.applied.normalize()
        known = (payments.t < today - 2 * DAY) & (payments.opened < today - 20 * DAY)
        rows = payments[(payments.holder == case.customer) & known]
        passing = (rows["product"] == "Card") & (rows.days_late < 90)
        expected = plainly(rows, passing, case.applied, case.applied - 2 * DAY)
        found = made.table.loc[at, list(PAYMENTS)].astype(float)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


def replayed(made, cases, tables):
    history = History.model_validate_json(made.history.model_dump_json())
    return history.apply(cases, RelatedRows(tables))[list(VISITS | PAYMENTS)]


@pytest.mark.parametrize("seed", [1, 2])
def test_later_rows_other_keys_and_other_cases_change_no_digit(study, seed):
    cases, tables, made = study
    asked = cases[(cases.applied < "2022-09-01") & cases.customer.isin(["c0", "c1", "c2"])]
    others, changed = lender(seed, people=5)[1], dict(tables)
    for name, time in {"visits": "at", "payments": "paid_on", "accounts": "opened"}.items():
        old, new = tables[name], others[name].assign(**{time: lambda t: t[time] + 243 * DAY})  # noqa: B023
        if name == "accounts":
            new = new.assign(account=new.account.where(new.account > 11) + 1).dropna()[:-1]
        changed[name] = pd.concat([new, old[old[time] < "2022-09-01"]])
    strangers = others["visits"].assign(customer="c4", spent=lambda t: t.spent * 1e12)
    changed["visits"] = pd.concat([strangers, changed["visits"]])
    changed["accounts"] = changed["accounts"].drop_duplicates(["account", "holder"], keep="last")
    expected = made.table.loc[asked.index, list(VISITS | PAYMENTS)]
    pd.testing.assert_frame_equal(replayed(made, asked, changed), expected, check_exact=True)
    pd.testing.assert_frame_equal(replayed(made, asked[:1], tables), expected[:1], check_exact=True)


def test_rows_that_wait_on_disk_give_the_same(study, monkeypatch):
    cases, tables, made = study
    monkeypatch.setattr(event_summaries, "_BYTES_IN_MEMORY", 3000)
    monkeypatch.setattr(event_summaries, "_MOST_PARTS", 3)
    monkeypatch.setattr(related_tables, "_BATCH_ROWS", 70)
    expected = made.table[list(VISITS | PAYMENTS)]
    pd.testing.assert_frame_equal(replayed(made, cases, tables), expected, check_exact=True)


def test_empty_tables_and_no_cases(study):
    cases, tables, made = study
    found = replayed(made, cases.dropna(), {name: rows[:0] for name, rows in tables.items()})
    assert (found[["v0", "v2", "p0"]] == 0).all(axis=None)
    assert found[["v3", "p5"]].isna().all(axis=None)
    assert replayed(made, cases[:0], tables).empty


def test_categories_dates_and_every_way_to_count_rows(tmp_path):
    cases = pd.DataFrame({"id": ["a"], "customer": ["c"], "applied": [START + 9 * DAY], "y": [1]})
    shops = ["Cali", "Bogotá", "cali", None, "Lima"]
    at = START + pd.to_timedelta([1, 2, 3, 4, 9], "D")
    visits = pd.DataFrame({"customer": "c", "at": at, "shop": shops})
    history = {
        "star": "count(visits.*)",
        "bare": "count(visits)",
        "there": "count(*) FILTER (WHERE visits.shop = 'CALI')",
        "shops": "count(DISTINCT visits.shop)",
        "since": "days_since_last(visits.*)",
        "latest": "last(visits.shop, '7 days')",
        "began": "min(visits.at)",
    }
    related = {"visits": {"key": {"customer": "customer"}, "time": "at"}}
    made = featurized(tmp_path, cases, {"visits": visits}, related, history=history)
    assert made.table.loc[0, list(history)].tolist() == [4, 4, 2, 2, 5, "Cali", at[0]]
