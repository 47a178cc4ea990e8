import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Columns
from scoreline.features.compiling import StudyTables, compile_history
from scoreline.features.history import History
from scoreline.reading.rules import Reading

COLUMNS = Columns(id="who", time="day")
ENTRIES = {
    "n": "count(*)",
    "total": "sum(x, '10 days')",
    "worst": "max(x, 3)",
    "usual": "mean(x)",
    "spread": "stddev(x)",
    "before": "lag(x, 2)",
    "start": "first(x, '10 days')",
}


def table(who, days, x, **more):
    day = pd.to_datetime(days).as_unit("us")
    return pd.DataFrame({"who": who, "day": day, "x": np.array(x, dtype=float), **more})


def compiled(entries, frame, columns=COLUMNS):
    study = StudyTables(frame, columns, Reading(columns=[], target="bad"))
    return compile_history(entries, study, "bad")


def applied(entries, frame, columns=COLUMNS):
    history = compiled(entries, frame, columns)
    return History.model_validate_json(history.model_dump_json()).apply(frame)


@pytest.fixture(scope="module")
def visits():
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 40, 150), "D")
    x = np.where(random.random(150) < 0.15, np.nan, random.normal(0, 100, 150))
    return table(random.choice(list("abcdef"), 150), days, x, visit=np.arange(150.0))


def test_each_summary_matches_a_plain_loop(visits):
    found = applied(ENTRIES, visits)
    for at, row in visits.iterrows():
        earlier = visits[(visits.who == row.who) & (visits.day < row.day)]
        seen, days = pd.concat([earlier, visits.loc[[at]]]), sorted(set(earlier.day))
        recent = seen[seen.day > row.day - pd.Timedelta(days=10)]
        expected = [
            len(seen),
            recent.x.sum(min_count=1),
            seen[seen.day.isin([*days[-2:], row.day])].x.max(),
            seen.x.mean(),
            seen.x.std(),
            earlier[earlier.day == days[-2]].x.max() if len(days) > 1 else np.nan,
            recent[recent.day == recent.day.min()].x.max(),
        ]
        np.testing.assert_allclose(found.loc[at, list(ENTRIES)].astype(float), expected, rtol=1e-7)


def test_file_order_later_rows_other_ids_and_repeats_change_nothing(visits):
    history = compiled(ENTRIES, visits)
    whole = history.apply(visits)
    early = visits[(visits.day < "2024-01-25") & (visits.who != "a")]
    part = pd.concat([early, early[:30]]).sample(frac=1, random_state=1)
    pd.testing.assert_frame_equal(history.apply(part), whole.loc[part.index], check_exact=True)


@pytest.mark.parametrize("day", [1, 28, 31])
def test_six_months_hold_six_monthly_snapshots(day):
    days = [pd.Timestamp(2023, 1, day) + pd.DateOffset(months=at) for at in range(24)]
    found = applied({"n": "count(*, '6 months')"}, table("a", days, range(24)))
    assert found["n"].tolist() == [1, 2, 3, 4, 5] + [6] * 19


def test_expressions_categories_dates_and_special_codes():
    days = ["2024-01-01", "2024-01-05", "2024-02-01"]
    frame = table("a", days, [3, 98, 0], shop=pd.Categorical(["Cali", "Bogotá", "Cali"]))
    entries = {"late": "sum(x > 0)", "worst": "max(x)", "was": "lag(shop)", "last": "lag(day)"}
    found = applied(entries, frame, Columns(id="who", time="day", special={"x": [98]}))
    assert found["late"].tolist() == [1, 1, 1]
    assert found["worst"].tolist() == [3, 3, 3]
    assert found["was"].array.equals(pd.Categorical([None, "Cali", "Bogotá"]))
    assert found["last"][1:].tolist() == frame["day"][:2].tolist()


def test_a_row_without_an_id_or_a_time_has_no_history_and_is_in_none():
    frame = table(["a", None, "a", "a"], ["2024-01-01", "2024-01-02", None, "2024-01-03"], range(4))
    np.testing.assert_array_equal(applied({"n": "count(*)"}, frame)["n"], [1, np.nan, np.nan, 2])


def test_a_spread_that_overflows_is_missing():
    frame = table(["a", "a"], [0, 1], [1e99, 3e98])
    assert applied({"spread": "stddev(x * x)"}, frame)["spread"].isna().all()


def test_the_outcome_does_not_tell_repeats_apart():
    frame = table("a", ["2024-01-01", "2024-01-01", "2024-01-02"], [1, 1, 1], bad=[0.0, 1, 0])
    assert applied({"n": "count(*)"}, frame)["n"].tolist() == [1, 1, 2]


def test_time_may_be_a_number_and_a_table_may_be_empty():
    frame = pd.DataFrame({"who": "a", "day": [202402.0, 202401.0], "x": [5.0, 6.0]})
    history = compiled({"before": "lag(x)"}, frame)
    np.testing.assert_array_equal(history.apply(frame)["before"], [6, np.nan])
    assert history.apply(frame[:0]).shape == (0, 4)
    assert history.sources(["before", "age"]) == {"x", "age"}
    assert history.required == {"who", "day", "x"}


@pytest.mark.parametrize(
    ("entries", "columns", "message"),
    [
        ({"n": "sum(bad)"}, COLUMNS, "history.n: .* is the target"),
        ({"n": "lead(x)"}, COLUMNS, "not a known summary"),
        ({"n": "max(x) OVER (ORDER BY day)"}, COLUMNS, "without OVER"),
        ({"n": "x - lag(x)"}, COLUMNS, "under features"),
        ({"n": "lag(x, -1)"}, COLUMNS, "a window is"),
        ({"n": "lag(x, '1 day')"}, COLUMNS, "number of rows"),
        ({"n": "count(x > 0)"}, COLUMNS, "Use sum"),
        ({"x": "max(x)"}, COLUMNS, "already a column"),
        ({"n": "count(*)"}, Columns(id="who"), "needs columns.id"),
        ({"n": "count(*)"}, Columns(id=["who", "visit"], time="day"), "no two rows"),
        ({"n": "count(*)"}, Columns(id="who", time="who"), "dates or numbers"),
        ({"n": "max(x, '6 months')"}, Columns(id="who", time="visit"), "needs dates"),
    ],
)
def test_refusals(visits, entries, columns, message):
    with pytest.raises(UserError, match=message):
        applied(entries, visits.assign(bad=0.0), columns)


def test_distinct_counts_trends_and_filters_match_a_plain_loop(visits):
    visits = visits.assign(shop=visits.x // 60)
    entries = {
        "shops": "count(DISTINCT shop, '10 days')",
        "slope": "trend(x)",
        "latest": "last(x)",
        "away": "days_since_last(*) FILTER (WHERE x > 0)",
        "age": "days_since_first(*)",
        "gains": "sum(x, 2) FILTER (WHERE x > 0)",
    }
    found = applied(entries, visits)
    for at, row in visits[::3].iterrows():
        earlier = visits[(visits.who == row.who) & (visits.day < row.day)]
        seen, gains = pd.concat([earlier, visits.loc[[at]]]), earlier[earlier.x > 0]
        known = seen.dropna()
        days = (known.day - row.day).dt.days
        last_gains = [*gains.x[gains.day == gains.day.max()], *[row.x] * (row.x > 0)]
        expected = [
            seen.shop[seen.day > row.day - pd.Timedelta(days=10)].nunique(),
            np.polyfit(days, known.x, 1)[0] if days.nunique() > 1 else np.nan,
            known.x[days == days.max()].max(),
            (row.day - gains.day.max()) / pd.Timedelta(days=1),
            (row.day - seen.day.min()).days,
            sum(last_gains) if last_gains else np.nan,
        ]
        np.testing.assert_allclose(found.loc[at, list(entries)].astype(float), expected, rtol=1e-6)
