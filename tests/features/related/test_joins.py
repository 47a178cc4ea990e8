import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from scoreline.core.errors import UserError
from scoreline.core.names import category_key
from scoreline.features.related import defining
from scoreline.features.related.joins import key_texts
from tests.lender import RELATED, START, featurized, lender

LOOKUP = {"people": {"key": {"who": "Person"}}}


def ages(folder, asked, listed, **sections):
    cases = pd.DataFrame({"id": range(len(asked)), "who": asked, "applied": START, "y": 1})
    people = pd.DataFrame({"Person": listed, "Age": np.arange(len(listed)) + 1.0})
    made = featurized(folder, cases, {"people": people}, LOOKUP, **sections)
    return made.table["people_age"].fillna(0).tolist(), made


@pytest.mark.parametrize(
    ("asked", "listed", "expected"),
    [
        ([7, 8, 9], ["7", " 8.0"], [1, 2, 0]),
        (["7", "8", None], [8.0, 7.0, np.nan], [2, 1, 0]),
        ([" a1", "BOGOTA", "b"], ["A1", "Bogotá"], [1, 2, 0]),
        ([7, 12, 0], ["007", "012", "000"], [1, 2, 3]),
        (["007", "7", "07"], ["7", "007"], [2, 1, 0]),
        ([2**60 + 1, 2**60], [str(2**60), str(2**60 + 1)], [2, 1]),
        ([1.5, 2.0], ["2", "1.50"], [2, 1]),
        (pd.to_datetime(["2024-01-31", "2024-02-01"]), ["1 Feb 2024", "31 Jan 2024"], [2, 1]),
    ],
)
def test_keys_match_across_types_and_spellings(tmp_path, asked, listed, expected):
    assert ages(tmp_path, asked, listed)[0] == expected


def test_the_quick_way_to_spell_keys_is_that_of_categories():
    random = np.random.default_rng(0)
    texts = [
        "".join(random.choice(list("aZé0179.-+eE @"), random.integers(1, 6))) for _ in range(4000)
    ]
    texts += ["1e+05", "1.5E-02"]
    assert key_texts(pa.array(texts), True).to_pylist() == [category_key(t) or None for t in texts]


def test_the_run_says_why_keys_do_not_match(tmp_path):
    assert "007 does not match 7" in ages(tmp_path, ["07", "7"], ["7", "007"])[1].notes[0]
    with pytest.raises(UserError, match=r'(?s)no row of "people".*"P-1"; "P-2".*"1"; "2"'):
        ages(tmp_path, [1, 2], ["P-1", "P-2"])
    with pytest.raises(UserError, match=r'only one row for each person\. But "a1" has several'):
        ages(tmp_path, ["a1"], ["a1", "b", "A1"])
    with pytest.raises(UserError, match="their totals by person"):
        ages(tmp_path, ["a1"], ["a1", "a1"])


def test_exact_repeats_in_a_lookup_count_once_and_are_named(tmp_path):
    cases, tables = lender()
    history = {
        "size": "sum(shops.size)",
        "paid": "sum(payments.days_late) FILTER (WHERE accounts.product = 'card')",
    }
    once = featurized(tmp_path, cases, tables, history=history)
    for name in ("customers", "shops", "accounts"):
        tables[name] = pd.concat([tables[name], tables[name][:2]])
    twice = featurized(tmp_path, cases, tables, history=history)
    names = ["customers_age", *history]
    pd.testing.assert_frame_equal(twice.table[names], once.table[names])
    assert sum("2 that repeat another row" in note for note in twice.notes) == 2


def test_every_row_is_accounted_for(tmp_path):
    cases, tables = lender()
    made = featurized(tmp_path, cases, tables, history={"paid": "sum(payments.amount)"})
    payments, counts = tables["payments"], made.account.tables["payments"]
    dated = payments.dropna(subset="paid_on")
    held = tables["accounts"].account[tables["accounts"].holder.isin(cases.customer)]
    assert (counts.rows, counts.undated) == (400, 400 - len(dated))
    assert counts.unmatched == (~dated.account.isin(held)).sum() > 0
    known = cases.customer.str.upper().isin(tables["customers"].customer)
    assert made.account.tables["customers"].without_rows == (~known).sum() > 0
    assert made.account.unused == ["visits", "shops"]
    assert f"{counts.undated} without a time" in " ".join(made.notes)


def test_cells_blanked_and_rows_skipped_in_a_related_table_are_named(tmp_path):
    cases = pd.DataFrame({"id": range(30), "person": range(30), "y": 1})
    rows = [f"{n},{'ask Ann' if n < 2 else 20 + n}" for n in range(30)]
    file = tmp_path / "people.csv"
    file.write_text("\n".join(["person,age", *rows[:9], "# made by hand", *rows[9:]]))
    related = {"people": {"key": {"person": "person"}, "path": str(file)}}
    sections = {"clean": {"unreadable": {"people.age": "missing"}}, "columns": {"time": None}}
    made = featurized(tmp_path, cases, {}, related, **sections)
    assert made.table["people_age"].isna().sum() == 2
    assert "people: Unreadable cells, taken as blanks: age (2)." in made.notes[0]
    assert "row 11 (data row 10): a note" in made.notes[0]
    assert "notes" not in made.account.content()["tables"]["people"]


def test_composite_keys_and_a_lookup_through_a_lookup(tmp_path):
    cases = pd.DataFrame({"id": range(4), "shop": list("aabb"), "till": [1, 2, 1, None], "y": 1})
    tables = {
        "tills": pd.DataFrame({"shop": list("AAB"), "no": [2, 1, 2], "town": ["x", "y", "x"]}),
        "towns": pd.DataFrame({"town": ["X", "Y"], "size": [5.0, 6.0]}),
    }
    related = {
        "towns": {"key": {"tills.town": "town"}},
        "tills": {"key": {"shop": "shop", "till": "no"}},
    }
    sections = {"features": {"twice": "2 * towns.size"}, "columns": {"time": None}}
    made = featurized(tmp_path, cases, tables, related, **sections)
    np.testing.assert_array_equal(made.table["twice"], [12, 10, np.nan, np.nan])
    assert made.history.only(["towns_size"]).required == {"shop", "till"}


def test_undated_accounts_still_lead_to_their_payments(tmp_path):
    cases, tables = lender()
    related = {"accounts": {"key": {"customer": "holder"}}, "payments": RELATED["payments"]}
    made = featurized(tmp_path, cases, tables, related, history={"n": "count(payments.*)"})
    rows = cases.merge(tables["accounts"], left_on="customer", right_on="holder")
    rows = rows.merge(tables["payments"], on="account")
    known = rows[rows.paid_on < rows.applied.dt.normalize() - pd.Timedelta(days=2)]
    expected = known.id.value_counts().reindex(cases.id, fill_value=0).to_numpy()
    np.testing.assert_array_equal(made.table["n"].fillna(0), expected)


def test_rules_from_a_sample_hold_for_all_rows(tmp_path, monkeypatch):
    cases, tables = lender(events=2400)
    history = {"paid": "sum(payments.amount)", "shop": "max(visits.shop)"}
    whole = featurized(tmp_path, cases, tables, history=history).table
    monkeypatch.setattr(defining, "_MOST_CELLS", 1)
    pd.testing.assert_frame_equal(featurized(tmp_path, cases, tables, history=history).table, whole)


def test_params_reach_the_columns_of_related_tables(tmp_path):
    cases, tables = lender()
    tables["payments"]["due"] = "01/02/2024"
    history = {"worst": "max(payments.days_late)", "due": "max(payments.due)"}
    with pytest.raises(UserError, match=r'set "payments\.due" under columns\.types'):
        featurized(tmp_path, cases, tables, history=history)
    columns = {"types": {"payments.due": "%d/%m/%Y"}, "special": {"payments.days_late": [95]}}
    table = featurized(tmp_path, cases, tables, history=history, columns=columns).table
    assert (table["worst"].max(), table["due"].max()) == (45, pd.Timestamp("2024-02-01"))


def test_what_is_made_from_a_protected_column_is_barred(tmp_path):
    cases, tables = lender()
    history = {
        "large": "count(visits.*) FILTER (WHERE shops.size > 2)",
        "cards": "sum(payments.amount) FILTER (WHERE accounts.product = 'card')",
        "paid": "sum(payments.amount)",
    }
    columns = {"protected": ["customers.sex", "shops.size", "accounts_product"]}
    barred = featurized(tmp_path, cases, tables, history=history, columns=columns).history.barred
    assert set(barred) == {"customers_sex", "large", "cards"}
    with pytest.raises(UserError, match="Did you mean amount"):
        featurized(tmp_path, cases, tables, columns={"protected": ["payments.amuont"]})


def test_other_rows_outcomes_count_only_once_they_are_known(tmp_path):
    cases = lender()[0].dropna()
    entry = {"path": str(tmp_path / "table.parquet"), "key": {"customer": "customer"}}

    def run(within=None, **more):
        related = {"earlier": entry | {"time": "applied", **more}}
        sections = {"history": {"bad": "sum(earlier.y)"}, "target": {"within": within}}
        return featurized(tmp_path, cases, {}, related, **sections).table["bad"]

    with pytest.raises(UserError, match=r"Set related\.earlier\.delay"):
        run()
    with pytest.raises(UserError, match="at least 90 days"):
        run("90 days", delay="30 days")
    expected = [
        cases.y[(cases.customer == who) & (cases.applied < when - pd.Timedelta(days=90))].sum()
        for who, when in zip(cases.customer, cases.applied, strict=True)
    ]
    assert run("90 days", delay="90 days").tolist() == expected
    referred = cases.assign(referrer=np.roll(cases.id, 1))
    made = featurized(tmp_path, referred, {}, {"by": entry | {"key": {"referrer": "id"}}})
    assert list(made.history.barred) == ["by_y"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("sum(visits.spent + payments.amount)", "one table's rows"),
        ("sum(visits.spent / amount)", "is a column of the case"),
        ("sum(visits.spnt)", "Did you mean visits.spent"),
        ("sum(visits.*)", "needs a column"),
        ("max(DISTINCT visits.spent)", "count alone"),
        ("days_since_last(visits.spent > 1)", "Use FILTER"),
        ("sum(visit.spent)", "not a known column"),
    ],
)
def test_summaries_that_are_refused(tmp_path, entry, message):
    with pytest.raises(UserError, match=message):
        featurized(tmp_path, *lender(events=40), history={"n": entry})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"accounts": {"key": {"payments.account": "account"}}}, "joined first"),
        ({"shops": {"key": {"payments.account": "shop"}, "time": "size"}}, "too long"),
        ({"customers": {"key": {"y": "customer"}}}, "is the target"),
        ({"customers": RELATED["customers"] | {"delay": "1 day"}}, "needs its time"),
        ({"visits": RELATED["visits"] | {"delay": "2"}}, "such as 90 days"),
        ({"visits": RELATED["visits"] | {"time": "spent"}}, "holds numbers"),
    ],
)
def test_joins_that_are_refused(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        featurized(tmp_path, *lender(events=40), RELATED | change)
