import numpy as np
import pandas as pd
import pytest

from scoreline.core.names import category_key
from scoreline.reading.rules import ColumnRule, Reading
from scoreline.scoring.sql.related_query import RelatedQuery, SqlTable
from tests.databases import database, opened  # noqa: F401
from tests.lender import ORDERED, every_summary, featurized, lender

pytestmark = pytest.mark.slow
HISTORY = {
    **every_summary("visits.spent", "shops.size > 2"),
    **every_summary("payments.amount", "accounts.product = 'card' AND days_late < 90"),
    "shop": "last(visits.shop, '1 year')",
    "shops": "count(DISTINCT visits.shop)",
    "oldest": "min(accounts.opened)",
}


def in_sql(database, history, cases, tables):  # noqa: F811
    for name, rows in {"cases": cases, **tables}.items():
        database.load(rows, name)
    places = {name: SqlTable(name, {c: c for c in rows}) for name, rows in tables.items()}
    types = {"customer": "text", "applied": "date"}
    reading = Reading(columns=[ColumnRule(name=n, header=n, type=t) for n, t in types.items()])
    query = RelatedQuery(database.dialect, history, places, ["card"])
    source, columns = query.joined(reading, SqlTable("cases", {name: name for name in cases}))
    chosen = ", ".join(f'{sql} AS "{name}"' for name, sql in columns.items())
    return (
        database.query(query.before(f"SELECT id, {chosen} FROM {source}"))
        .set_index("id")
        .loc[cases.id]
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    cases, tables = lender()
    tables["payments"]["account"] = tables["payments"].account.map("{:03}".format)
    related = ORDERED | {"visits": ORDERED["visits"] | {"delay": "1 month"}}
    return (
        cases,
        tables,
        featurized(tmp_path_factory.mktemp("sql"), cases, tables, related, history=HISTORY),
    )


def test_every_summary_is_the_same_in_sql_to_the_last_digit(database, study):  # noqa: F811
    cases, tables, made = study
    found = in_sql(database, made.history, cases, tables)
    for name in made.history.names:
        ours = made.table[name]
        if ours.dtype == "category":
            assert found[name].fillna("").tolist() == [
                "" if pd.isna(label) else category_key(label) for label in ours
            ]
            continue
        if ours.dtype.kind == "M":
            ours = (ours - pd.Timestamp(0)).dt.total_seconds()
        np.testing.assert_array_equal(found[name].astype(float), ours, HISTORY.get(name))


def test_sqlite_indexes_every_join(study, monkeypatch):
    cases, tables, made = study
    with opened("sqlite") as sqlite:
        ask, plans = sqlite.query, []

        def explained(sql):
            plans.extend(ask(f"EXPLAIN QUERY PLAN {sql}").detail)
            return ask(sql)

        monkeypatch.setattr(sqlite, "query", explained)
        in_sql(sqlite, made.history.only(["customers_age", "v97", "p0", "oldest"]), cases, tables)
    joins = [line for line in plans if "LEFT-JOIN" in line]
    assert len(joins) == 8 and all(line.startswith("SEARCH") for line in joins)


def test_a_repeated_key_stops_the_query_unless_its_rows_agree(database, study):  # noqa: F811
    cases, tables, made = study
    history = made.history.only(["customers_age"])
    twice = pd.concat([tables["customers"], tables["customers"][:1]])
    found = in_sql(database, history, cases, {"customers": twice})
    np.testing.assert_array_equal(found.customers_age.astype(float), made.table.customers_age)
    twice["age"] = range(len(twice))
    with pytest.raises(Exception, match="customers has several rows for the key c0"):
        in_sql(database, history, cases, {"customers": twice})


def test_keys_in_another_script_join_in_any_letter_case(database, study):  # noqa: F811
    cases, tables, made = study
    cases = cases.assign(customer="Счёт-" + cases.customer)
    customers = tables["customers"].assign(customer="СЧЁТ-" + tables["customers"].customer)
    found = in_sql(database, made.history.only(["customers_age"]), cases, {"customers": customers})
    np.testing.assert_array_equal(found.customers_age.astype(float), made.table.customers_age)
