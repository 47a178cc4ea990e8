"""A time is a span in its own zone: in history, related tables and outcomes, in Python and SQL."""

from datetime import UTC, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.core.params import parse_params
from scoreline.features.featurize import featurize
from scoreline.features.history import History
from scoreline.features.related.tables import RelatedRows
from scoreline.features.spans import find_precisions
from scoreline.features.sql.program import held
from scoreline.reading.replay import replay_columns
from scoreline.reading.table import Hints, clean_table, read_table
from scoreline.scoring.sql.related_query import RelatedQuery, SqlTable
from tests.databases import database  # noqa: F401
from tests.support import study_params

ZONES = ["Europe/Madrid", "America/Los_Angeles", "Asia/Kolkata", "America/Santiago", "UTC"]
COUNT = {"n": "count(rows.*)"}


class Timed:
    """A study of `cases` (who, at) and the events `rows` (who, at), featurized from CSV files."""

    def __init__(self, folder, cases, rows, entry=None, source=None, **sections):
        self.cases, self.rows = pd.DataFrame(cases), pd.DataFrame(rows)
        self.cases = self.cases.assign(id=range(len(self.cases)), y=0)
        for name, table in {"cases": self.cases, "rows": self.rows}.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        entry = {"path": str(folder / "rows.csv"), "key": {"who": "who"}, "time": "at"} | (
            entry or {}
        )
        sections = {"history": {} if "target" in sections else COUNT} | sections
        source = {"path": str(folder / "cases.csv")} | (source or {})
        raw = study_params(related={"rows": entry}, source=source, **sections)
        params = parse_params(raw | {"columns": {"id": ["who"], "time": "at"}})
        clean = clean_table(Path(params.source.path), params.source, Hints.from_params(params))
        self.reading = clean.reading
        self.made = featurize(params, clean.frame, clean.reading, {"rows": folder / "rows.csv"})
        self.table = self.made.table
        self.history = History.model_validate_json(self.made.history.model_dump_json())

    def scored(self, cases=None, rows=None):
        """The history of DataFrames, as a model file would work it out."""
        cases = self.cases if cases is None else pd.DataFrame(cases)
        given = RelatedRows({"rows": self.rows if rows is None else pd.DataFrame(rows)})
        typed = pd.DataFrame(replay_columns(cases, self.reading, ["who", "at"]))
        return self.history.apply(typed, given)[self.history.names]

    def in_sql(self, database, zoned=()):  # noqa: F811
        """The tables named in `zoned` have a column of times with a zone."""
        for name, table in {"cases": self.cases, "rows": self.rows}.items():
            database.load(table, name)
            if database.dialect != "sqlite":
                kind = "TIMESTAMPTZ" if name in zoned else "TIMESTAMP"
                change = f'ALTER TABLE "{name}" ALTER "at" TYPE {kind} USING CAST("at" AS {kind})'
                database.connection.execute(change)
        rows = {"rows": SqlTable("rows", {name: name for name in self.rows})}
        cases = SqlTable("cases", {name: name for name in self.cases})
        steps = RelatedQuery(database.dialect, self.history, rows, [])
        source, columns = steps.joined(self.reading, cases)
        chosen = ", ".join(f'{columns[name]} AS "{name}"' for name in self.history.names)
        query = steps.before(f"SELECT {chosen} FROM {source} ORDER BY id")
        return database.query(query).astype(float)


def of_one(*times, **columns):
    return {"who": "a", "at": list(times), **columns}


def outcome(derive, within, **more):
    return {"column": "out", "task": "regression", "derive": derive, "within": within, **more}


# Random mixes of precision and zone, against spans that the standard library works out.

SUMMARIES = {
    "n": "count(rows.*)",
    "week": "sum(rows.x, '7 days')",
    "month": "count(DISTINCT rows.x, '1 month')",
    "hours": "count(rows.*, '30 hours')",
    "latest": "last(rows.x)",
    "earliest": "first(rows.x, 3)",
    "previous": "lag(rows.x, 2)",
    "away": "days_since_last(rows.*) FILTER (WHERE rows.x > 4)",
    "age": "days_since_first(rows.*, '1 quarter')",
    "slope": "trend(rows.x)",
}
SEEDS = 6
PERIODS = {None: {"days": 1}, "1 week": {"days": 7}, "1 month": {"months": 1}}
# Days on which one of the zones changes its clocks, and the ends of months.
NEAR = pd.to_datetime(["2023-02-28", "2023-03-12", "2023-03-26", "2023-04-02", "2023-10-29"])


def random_times(random, size, zone, period=None):
    """Dates and instants: each as its cell without a zone and with one, its start and its end."""
    found = []
    for _ in range(size):
        day = random.choice(NEAR) + pd.Timedelta(days=random.integers(-2, 4))
        seconds = random.choice([0, random.integers(1, 4 * 3600), random.integers(1, 86_400)])
        local = (day + pd.Timedelta(seconds=seconds)).to_pydatetime()
        start = local.replace(tzinfo=ZoneInfo(zone), fold=random.integers(2)).astimezone(UTC)
        end = start + timedelta(seconds=1)
        if not seconds:
            length = PERIODS[None if period == "1 month" and day.day > 1 else period]
            end = (day + pd.DateOffset(**length)).to_pydatetime().replace(tzinfo=ZoneInfo(zone))
        shown = start.astimezone(ZoneInfo(zone))
        plain = shown.replace(tzinfo=None).isoformat().removesuffix("T00:00:00")
        found.append((plain, shown.isoformat(), start.timestamp(), end.timestamp()))
    return pd.DataFrame(found, columns=["plain", "zoned", "start", "end"])


def random_study(folder, seed):
    random = np.random.default_rng(seed)
    zone, row_zone = ZONES[seed % len(ZONES)], str(random.choice(ZONES[: 1 + seed % 2 * 4]))
    period = list(PERIODS)[seed % len(PERIODS)]
    cases, rows = random_times(random, 40, zone), random_times(random, 200, row_zone, period)
    zoned = [name for name in ("cases", "rows") if random.random() < 0.5]
    for name, table in {"cases": cases, "rows": rows}.items():
        table["who"] = random.choice(list("abc"), len(table))
        table["at"] = table.zoned if name in zoned else table.plain
    rows = rows.assign(x=random.integers(0, 9, len(rows)), entry=random.permutation(len(rows)))
    entry = {"timezone": row_zone, "precision": period, "order": "entry"}
    tables = cases[["who", "at"]], rows[["who", "at", "x", "entry"]]
    study = Timed(folder, *tables, entry, {"timezone": zone}, history=SUMMARIES)
    return study, cases, rows, zoned


@pytest.fixture(scope="module")
def mixed_studies(tmp_path_factory):
    return [random_study(tmp_path_factory.mktemp("mixed"), seed) for seed in range(SEEDS)]


@pytest.fixture(params=range(SEEDS))
def mixed(request, mixed_studies):
    return mixed_studies[request.param]


@pytest.mark.slow
def test_only_rows_that_are_wholly_before_a_case_change_its_inputs(mixed):
    study, cases, rows, _ = mixed
    for at, case in cases[::5].iterrows():
        before = study.rows[rows.end <= case.start]
        alone = study.scored(study.cases.loc[[at]], before).iloc[0]
        np.testing.assert_array_equal(alone, study.table.loc[at, list(SUMMARIES)].astype(float))


def test_every_earlier_row_counts_but_in_an_hour_that_comes_twice(mixed):
    study, cases, rows, _ = mixed
    gaps = cases.start.to_numpy()[:, None] - rows.end.to_numpy()
    same = cases.who.to_numpy()[:, None] == rows.who.to_numpy()
    most, least = ((same & (gaps >= gap)).sum(axis=1) for gap in (0, 2 * 3600))
    assert ((least <= study.table.n) & (study.table.n <= most)).all()
    assert (study.table.n == most).mean() > 0.9


@pytest.mark.slow
def test_sql_equals_python(database, mixed):  # noqa: F811
    study, _, _, zoned = mixed
    pd.testing.assert_frame_equal(study.in_sql(database, zoned), study.scored(), check_exact=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_rows_own_history_sees_only_rows_wholly_before_it(tmp_path, seed):
    random = np.random.default_rng(seed)
    times = random_times(random, 60, ZONES[seed]).drop_duplicates("plain", ignore_index=True)
    cases = {"who": "a", "at": times.zoned, "x": random.integers(0, 30, len(times))}
    history = {"n": "count(*)", "kinds": "count(DISTINCT x, '1 month')", "was": "lag(x)"}
    source = {"timezone": ZONES[seed]}
    study = Timed(tmp_path, cases, of_one("2023-01-01"), source=source, history=history)
    for at, case in times[::4].iterrows():
        seen = study.cases[(times.end <= case.start) | (times.index == at)]
        found = study.scored(seen).set_axis(seen.index).loc[at]
        np.testing.assert_array_equal(found, study.table.loc[at, list(history)].astype(float))


@pytest.mark.parametrize("same_day", [True, False])
@pytest.mark.parametrize(
    ("starts", "within"),
    [
        (pd.date_range("2023-01-01", periods=6, freq="MS"), "1 month"),
        (pd.date_range("2023-01-31", periods=6, freq="ME"), "1 month"),
        (pd.date_range("2023-01-31 18:30", periods=6, freq="ME"), "1 month"),
        (pd.date_range("2023-03-01 09:15", periods=6, freq="10D"), "10 days"),
    ],
)
def test_back_to_back_windows_neither_share_a_row_nor_lose_one(tmp_path, starts, within, same_day):
    at = pd.date_range("2022-12-01", "2023-09-01", freq="315min")
    at = at.where(np.arange(len(at)) % 3 > 0, at.normalize()).sort_values()
    rows = pd.DataFrame(of_one(*at)).assign(x=range(len(at)))
    target = outcome("count(rows.*)", within, same_day=same_day)
    history = {"ever": "count(rows.*)", "lately": f"count(rows.*, '{within}')"}
    found = Timed(tmp_path, of_one(*starts), rows, target=target, history=history).table
    assert found.lately[1:].tolist() == found.ever.diff()[1:].tolist()
    if same_day:
        assert found.out[:-1].tolist() == found.lately[1:].tolist()
    else:
        ends = starts if starts[0].hour else starts + pd.Timedelta("23:59:59")
        assert found.out[:-1].tolist() == np.diff(at.searchsorted(ends, "right")).tolist()


# Precision.


def test_one_cell_with_an_hour_leaves_the_others_days_in_training_and_in_scoring(tmp_path):
    case, days = of_one("2023-05-02 15:00"), ["2023-05-01", "2023-05-02"]
    one_hour, hours = (
        of_one(*days, "2023-05-02 09:30"),
        of_one("2023-05-01 08:10", "2023-05-02 09:30"),
    )
    assert Timed(tmp_path, case, one_hour).table.n[0] == 2
    assert Timed(tmp_path, case, of_one(*days)).scored(rows=one_hour).n[0] == 2
    trained_on_hours = Timed(tmp_path, case, hours)
    assert trained_on_hours.scored(rows=of_one(*days)).n[0] == 1
    assert trained_on_hours.scored(rows=of_one(*pd.to_datetime(days))).n[0] == 1


@pytest.mark.parametrize(
    ("step", "first", "expected"),
    [
        ("MS", "2020-01-01", ["1 month", "1 day"]),
        ("QS-FEB", "2020-02-01", ["1 quarter", "1 day"]),
        ("6MS", "2020-01-01", ["6 months", "1 day"]),
        ("YS-APR", "2010-04-01", ["1 year", "1 day"]),
        ("7D", "2020-01-06", ["1 week", "1 day"]),
        ("ME", "2020-01-31", ["1 day"]),
        ("D", "2020-01-01", ["1 day"]),
        ("h", "2020-01-01", ["1 hour"]),
        ("15min", "2020-01-01", ["15 minutes"]),
        ("317min", "2020-01-01", ["1 day", "1 minute"]),
        ("7h", "2020-01-01", ["1 day", "1 hour"]),
        ("3001s", "2020-01-01", ["1 day"]),
    ],
)
def test_what_a_columns_times_stand_for_despite_a_stray_one(step, first, expected):
    times = np.tile(pd.date_range(first, periods=12, freq=step, unit="s").to_numpy(), 5)
    times = np.append(times.astype(float), [1_600_000_007, 1_600_041_600, np.nan])
    found = find_precisions(times, np.arange(len(times)) // 12)
    assert list(map(str, found)) == expected


@pytest.mark.parametrize(
    ("cells", "last_without", "first_with"),
    [
        (["2023-03", "2022-01-15"], "2023-03-31 23:59:59", "2023-04-01"),
        (["Mar 2023", "2022-01-15"], "2023-03-31", "2023-04-01"),
        (["2023-Q1", "2021-Q1"], "2023-03-31", "2023-04-01"),
    ],
)
def test_a_cell_that_names_a_period_counts_once_that_is_over(
    tmp_path, cells, last_without, first_with
):
    study = Timed(tmp_path, of_one(last_without, first_with), of_one(*cells))
    assert study.table.n.tolist() == [1, 2]


def test_precision_overrides_what_the_dates_suggest(tmp_path):
    rows = of_one(*pd.date_range("2020", periods=41, freq="MS"))
    case = of_one("2023-05-20")
    study = Timed(tmp_path, case, rows)
    assert study.table.n[0] == 40
    assert "month that it begins" in study.made.notes[0]
    assert Timed(tmp_path, case, rows, {"precision": "1 day"}).table.n[0] == 41


def test_the_midnight_of_hourly_readings_is_one_more_reading(tmp_path):
    rows = of_one(*pd.date_range("2023-05-01", periods=72, freq="h"), x=range(72))
    cases = of_one("2023-05-02 00:20", "2023-05-02 01:00")
    study = Timed(tmp_path, cases, rows, history={"x": "last(rows.x)"})
    assert study.table.x.tolist() == [23, 24]


def test_times_that_are_cut_to_the_hour_count_once_that_hour_is_over(tmp_path):
    rows = of_one(*pd.date_range("2023-01-01 01:00", periods=40, freq="26h"))
    assert Timed(
        tmp_path, of_one("2023-01-02 03:40", "2023-01-02 04:00"), rows
    ).table.n.tolist() == [1, 2]


@pytest.mark.slow
def test_dates_that_are_written_at_noon_are_days(tmp_path, database):  # noqa: F811
    rows = of_one(*pd.date_range("2023-01-01 12:00", periods=40), "2023-01-03 09:41")
    cases = of_one("2023-01-03", "2023-01-03 15:00")
    study = Timed(tmp_path, cases, rows)
    assert study.table.n.tolist() == study.in_sql(database).n.tolist() == [2, 3]
    assert Timed(tmp_path, cases, rows, {"precision": "1 second"}).table.n.tolist() == [2, 4]


def test_a_date_that_stands_for_unknown_is_not_earlier_than_every_case(tmp_path):
    case, rows = of_one("2023-02-01"), of_one(*["1900-01-01"] * 3, "2023-01-05")
    with pytest.raises(UserError, match=r'Add "1900-01-01" to clean\.missing'):
        Timed(tmp_path, case, rows)
    assert Timed(tmp_path, case, rows, clean={"missing": ["1900-01-01"]}).table.n[0] == 1


# Zones.

NEW_YORK = of_one("2023-01-02T20:00:00-05:00")


@pytest.mark.parametrize(
    ("cases", "rows"),
    [
        (NEW_YORK, of_one("2023-01-02 22:00:00")),
        (NEW_YORK, of_one("2023-01-02")),
        (NEW_YORK, of_one("2023-01-02T00:00:00-05:00")),
        (NEW_YORK, of_one("2023-01-02T05:00:00Z", "2023-07-02T04:00:00Z")),
        (NEW_YORK, of_one("2023-01-02T21:00:00-05:00", "2023-01-02 22:00")),
        (of_one("2023-01-02 20:00"), of_one("2023-01-03T03:10:00Z")),
    ],
)
def test_where_zones_leave_the_order_open_timezone_is_asked_for(tmp_path, cases, rows):
    with pytest.raises(UserError, match=r"--set source\.timezone="):
        Timed(tmp_path, cases, rows)
    assert Timed(tmp_path, cases, rows, source={"timezone": "America/New_York"}).table.n[0] == 0


def test_instants_that_all_name_a_zone_need_no_timezone(tmp_path):
    rows = of_one("2023-01-03T00:59:00Z", "2023-01-03T02:01:00+01:00")
    assert Timed(tmp_path, NEW_YORK, rows).table.n[0] == 1


def test_a_table_of_another_zones_dates_needs_its_own_timezone(tmp_path):
    rows, source = of_one("2023-01-03T00:00:00+01:00"), {"timezone": "America/New_York"}
    with pytest.raises(UserError, match=r"--set related\.rows\.timezone="):
        Timed(tmp_path, NEW_YORK, rows, source=source)
    assert Timed(tmp_path, NEW_YORK, rows, {"timezone": "Europe/Madrid"}, source).table.n[0] == 0


def test_dates_that_were_converted_to_utc_and_lost_their_zone_are_refused(tmp_path):
    days = pd.date_range("2023-03-01", periods=60, tz="Europe/Madrid").tz_convert(None)
    with pytest.raises(UserError, match="write them as dates"):
        Timed(tmp_path, of_one("2023-04-02 10:00"), of_one(*days))


def test_an_unknown_zone_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"source\.timezone.*such as Europe/Madrid"):
        Timed(tmp_path, NEW_YORK, NEW_YORK, source={"timezone": "Madrid"})


def test_new_times_take_the_clock_of_training_or_are_refused(tmp_path):
    case, rows = of_one("2023-01-02 20:00"), of_one("2023-01-02 19:00", "2023-01-02 22:00")
    with pytest.raises(UserError, match="names a time zone, but in training"):
        Timed(tmp_path, case, rows).scored(NEW_YORK)
    study = Timed(tmp_path, case, rows, source={"timezone": "America/New_York"})
    in_tokyo = pd.to_datetime(NEW_YORK["at"]).tz_convert("Asia/Tokyo")
    assert study.scored(NEW_YORK).n[0] == study.scored(of_one(*in_tokyo)).n[0] == 1


def test_a_later_row_in_the_hour_that_comes_twice_is_not_taken_for_an_earlier(tmp_path):
    case, rows = of_one("2023-10-29T02:30:00+02:00"), of_one("2023-10-29T02:10:00+01:00")
    assert Timed(tmp_path, case, rows, source={"timezone": "Europe/Madrid"}).table.n[0] == 0


# Outcomes.


def test_rows_that_overlap_their_case_are_asked_about(tmp_path):
    cases = of_one("2023-01-02 10:00")
    rows = of_one(
        "2023-01-01", "2023-01-02", "2023-01-03", "2023-01-05", "2023-01-09", x=[1, 2, 4, 8, 16]
    )

    def total(**said):
        return Timed(
            tmp_path, cases, rows, target=outcome("sum(rows.x)", "3 days", **said)
        ).table.out[0]

    with pytest.raises(UserError, match=r"--set target\.same_day=true"):
        total()
    assert (total(same_day=True), total(same_day=False)) == (2 + 4, 4 + 8)


def test_cases_that_begin_months_take_their_own_months_rows(tmp_path):
    months = pd.date_range("2020", periods=36, freq="MS")
    sales = of_one(*(months + pd.Timedelta("8h")), *(months + pd.Timedelta("14D 9h")), "2023-02-02")
    found = Timed(tmp_path, of_one(*months), sales, target=outcome("count(rows.*)", "1 month"))
    assert found.table.out.tolist() == [2] * 36


@pytest.mark.parametrize("month", ["2023-01", 202301])
def test_a_case_that_is_written_as_a_month_spans_it(tmp_path, month):
    rows = of_one("2023-01-20", "2023-02-20", "2023-03-20", x=[1, 2, 4])
    target = outcome("sum(rows.x)", "1 month", same_day=False)
    assert Timed(tmp_path, of_one(month), rows, target=target).table.out[0] == 2


@pytest.mark.parametrize(
    ("cells", "kind", "spans"),
    [
        ("1096 1127 1130", "days since 2020-01-01", "1 day"),
        ("2301 2302 2303", "%y%m", "1 month"),
        ("200101 200201 200301", "%y%m%d", "1 day"),
        ("2021 2022 2023", "%Y", "1 year"),
        ("2021 2022 2023", "date", "1 year"),
    ],
)
def test_bare_digits_span_what_their_format_says(tmp_path, cells, kind, spans):
    (path := tmp_path / "rows.csv").write_text("\n".join(["at", *cells.split()]))
    table = read_table(path, hints=Hints(types={"at": kind}, as_of=True))
    times, notations = held(table.frame, "at", "date"), table.reading.rule("at").notations
    assert str(find_precisions(times, None, notations)[0]) == spans


@pytest.mark.parametrize(
    "derive", ["max(rows.late)", "count(rows.*) FILTER (WHERE rows.late IS NULL AND rows.due > 0)"]
)
def test_the_data_end_at_the_last_known_value_though_a_few_are_paid_early(tmp_path, derive):
    rows = pd.DataFrame(of_one(*pd.date_range("2023-01-02", periods=400).repeat(10), due=5, late=0))
    rows["late"] = rows.late.where((rows["at"] <= "2023-06-30") | (rows.index % 50 == 0))
    cases = of_one("2023-01-01 12:00", "2023-05-30 12:00", "2023-06-02 12:00")
    made = Timed(tmp_path, cases, rows, target=outcome(derive, "30 days", same_day=False)).made
    assert made.account.data_ends == "2023-06-30"
    assert made.table["_window_open"].tolist() == [False, False, True]


def test_a_schedule_with_zeros_for_the_future_ends_where_they_begin(tmp_path):
    rows = pd.DataFrame(of_one(*pd.date_range("2023-01-02", periods=400).repeat(10)))
    rows["late"] = np.where((rows["at"] <= "2023-06-30") & (rows.index % 10 == 0), 95, 0)

    def data_end(last_case):
        target = outcome("max(rows.late)", "30 days", same_day=False)
        return Timed(
            tmp_path, of_one("2023-01-01", last_case), rows, target=target
        ).made.account.data_ends

    assert data_end("2023-06-29") == "2023-06-30"
    # In a closed book, the last cases were watched for long after they could turn.
    assert data_end("2023-06-01") == "2024-02-05"


# Ties.

LEDGER = of_one(*["2023-01-30"] * 3, entry=[2, 3, 1], balance=[2800, 1800, 3700])


@pytest.mark.parametrize(
    ("summary", "expected"),
    [("last(rows.balance)", 1800), ("first(rows.balance)", 3700), ("lag(rows.balance, 2)", 2800)],
)
def test_order_breaks_ties(tmp_path, summary, expected):
    study = Timed(
        tmp_path, of_one("2023-02-01"), LEDGER, {"order": "entry"}, history={"x": summary}
    )
    assert study.table.x[0] == expected


def test_only_ties_that_matter_are_asked_about(tmp_path):
    case = of_one("2023-02-01")
    with pytest.raises(UserError, match=r"--set related\.rows\.order=COLUMN"):
        Timed(tmp_path, case, LEDGER, history={"x": "last(rows.balance)"})
    assert Timed(tmp_path, case, LEDGER, history={"x": "last(rows.balance > 0)"}).table.x[0] == 1
    with pytest.raises(UserError, match="needs numbers or dates"):
        Timed(tmp_path, case, LEDGER | {"entry": list("bca")}, {"order": "entry"})


def test_a_table_from_a_file_of_format_2_keeps_its_rules(tmp_path, database):  # noqa: F811
    rows = of_one("2023-03-28", "2023-03-29", "2023-04-30 08:00")
    study = Timed(
        tmp_path, of_one("2023-04-30 12:00"), rows, history={"n": "count(rows.*, '1 month')"}
    )
    assert study.table.n[0] == 1
    old = study.history.related[0].model_copy(update={"scale": None, "daily": True})
    study.history = study.history.changed(related=(old,))
    assert study.scored().n[0] == study.in_sql(database).n[0] == 2
