"""Summaries of related events to propose, from names, values and times. No outcome is read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scoreline.columns.record import is_number
from scoreline.core.errors import listing
from scoreline.core.names import column_key, snake_case
from scoreline.features.compiling import Sampled
from scoreline.features.related.defining import Joiner
from scoreline.features.related.joins import KeyIndex
from scoreline.features.related.tables import RelatedTable, as_arrow
from scoreline.features.spans import DAY
from scoreline.features.sql.program import column_type, held
from scoreline.new_study.proposals import sql_name
from scoreline.new_study.relating.event_columns import EventColumn, event_columns, repeated_share
from scoreline.new_study.survey import Survey

# As many as a person will read.
MOST_SUMMARIES = 36
# A rarer label may be one person's name, and its count would be 0 for nearly every case.
_LEAST_SHARE, _LEAST_ROWS = 0.01, 20
_WORDS = {"sum": "total", "mean": "average", "max": "highest", "min": "lowest", "last": "latest"}

_HOUR = DAY / 24
_WINDOWS = {
    "3 hours": 3 * _HOUR,
    "24 hours": DAY,
    "7 days": 7 * DAY,
    "30 days": 30 * DAY,
    "90 days": 90 * DAY,
    "12 months": 365 * DAY,
    "36 months": 1096 * DAY,
}
# In the short window, most cases that have any rows have one.
_MOST = 0.7
# The long window is this many times the short one.
_LEAST_RATIO, _MOST_RATIO = 2.9, 13
# The table must reach a whole window back for all but this share of the cases. Otherwise a summary
# grows with the calendar, and tells the date rather than the case.
_CUT_SHORT = 0.25
# A case's own record may be dated up to so many days before it.
_OWN_DAYS = 3
# Real tables have a few repeated rows, and a few cases at their very start.
_MANY_REPEATS, _MANY_UNCOVERED = 0.05, 0.1
# The summaries that a second copy of a row does not change.
_IDEMPOTENT = ("days_since", "max(", "min(", "count(DISTINCT")


@dataclass(frozen=True)
class Windows:
    """A long and a short one, to suit how often a table's rows come and how far back they go."""

    # None: all earlier rows.
    long: str | None = None
    short: str | None = None
    # Rows come at a steady beat, as readings and statements do, so their count says nothing.
    is_steady: bool = False
    # Keys appear all along the table, so a key's first row is when it really began.
    sees_starts: bool = True
    # Some key has several rows at one time, of which none need be the latest.
    has_ties: bool = False
    # Nearly every case has a row just before it, and seldom one in the month before that.
    may_be_own: bool = False
    # The share of the cases that come before the table's first row, or long after its last.
    uncovered: float = 0


def choose_windows(
    name: str, tables: Mapping[str, Sampled], cases: pd.DataFrame, time: str, sampled: float
) -> Windows | None:
    """None if hardly a case has an earlier row. `sampled` is the share of the rows at hand."""
    table, kind = tables[name].table, column_type(cases[time])
    ours, theirs, times = _keys_and_times(name, tables, cases, kind)
    ends = held(cases, time, kind)
    known = (ours >= 0) & np.isfinite(ends)
    ours, ends = ours[known], table.cutoffs(ends[known])
    # One sorted number for each row, by its key and then its time, in which to look windows up.
    moments = np.unique(times)
    places = np.sort(theirs * (len(moments) + 1) + np.searchsorted(moments, times))

    def before(bounds: np.ndarray) -> np.ndarray:
        return np.searchsorted(places, ours * (len(moments) + 1) + np.searchsorted(moments, bounds))

    first, last = before(np.full(len(ends), -np.inf)), before(ends)
    if (has_rows := last > first).sum() <= 0.01 * sampled * len(cases):
        return None
    depth = (ends - moments[0])[has_rows]
    began = moments[places[first[has_rows]] % (len(moments) + 1)] - moments[0]
    sees_starts = bool(np.median(began / depth) > 0.25)
    has_ties = bool((np.diff(places) == 0).any())
    if kind != "date":
        return Windows(sees_starts=sees_starts, has_ties=has_ties)
    reach = np.quantile(depth, _CUT_SHORT)
    own_times = held(tables[name].rows, str(table.time), kind)
    usual_span = np.nanmedian(table.time_scale.lasts(own_times) - own_times) + 1
    counts = {
        window: (last - before(ends - length))[has_rows]
        for window, length in _WINDOWS.items()
        if usual_span < length <= reach
    }
    long, short, is_steady = _suited(counts, (last - first)[has_rows], sampled)
    recent, earlier = (before(ends - days * DAY) for days in (_OWN_DAYS, _OWN_DAYS + 33))
    # Cases that all fall on a quarter's first day have a row just before them too.
    is_daily = len(np.unique(ends // DAY)) > np.ptp(ends) / DAY / 7 > 10
    may_be_own = is_daily and (last > recent).mean() > 0.9 and (recent > earlier).mean() < 0.6
    ages = ends - moments[places[last - 1] % (len(moments) + 1)]
    covered = ages[has_rows & (ends <= moments[-1])]
    slack = max(31 * DAY, np.quantile(covered, 0.75)) if len(covered) > 0.1 * len(ends) else np.inf
    uncovered = float(((ends <= moments[0]) | (ends > moments[-1] + slack)).mean())
    return Windows(long, short, is_steady, sees_starts, has_ties, bool(may_be_own), uncovered)


def _suited(
    counts: dict[str, np.ndarray], ever: np.ndarray, sampled: float
) -> tuple[str | None, str | None, bool]:
    """The long and the short window, and whether rows are steady. `counts` and `ever` hold each
    case's number of rows, in each window and in all."""
    filled = [w for w, found in counts.items() if (found == 0).mean() ** (1 / sampled) <= 1 - _MOST]
    for short in filled[:1]:
        longer = [w for w in counts if _LEAST_RATIO < _WINDOWS[w] / _WINDOWS[short] < _MOST_RATIO]
        if longer and counts[longer[-1]].sum() > 1.5 * counts[short].sum():
            low, high = np.quantile(counts[longer[-1]], [0.25, 0.75])
            return longer[-1], short, bool(high - low < 0.1 * high)
    # Rows are rare, so all of them are needed.
    recent = [w for w, found in counts.items() if 0.05 < found.sum() / ever.sum() < 0.7]
    return None, recent[-1] if recent else None, False


def _keys_and_times(
    name: str, tables: Mapping[str, Sampled], cases: pd.DataFrame, kind: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A number for each case's key; and that number and the time of each row that joins one."""

    def join(one: Sampled, others: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        index = KeyIndex(as_arrow(others, one.table.other_key).columns, one.table.zeros_matter)
        return index.codes, index.find(as_arrow(one.rows, one.table.key).columns)[0]

    own = tables[name]
    if own.table.parent is None:
        ours, theirs = join(own, cases)
    else:
        parent = tables[own.table.parent]
        (ours, owners), (links, linked) = join(parent, cases), join(own, parent.rows)
        owner_of = np.full(links.max() + 2, -1)
        owner_of[links[links >= 0]] = owners[links >= 0]
        theirs = owner_of[linked]
    times = own.table.time_scale.lasts(held(own.rows, str(own.table.time), kind))
    kept = (theirs >= 0) & np.isfinite(times)
    return ours, theirs[kept], times[kept]


@dataclass(frozen=True)
class Proposed:
    """An entry of `history`. None is made from another, so any may be deleted."""

    name: str
    sql: str
    label: str
    # Where there are too many, those of the lowest ranks stay.
    rank: int
    # The column of the cases that it summarises, where the table is their own.
    source: str | None = None


def propose_summaries(
    survey: Survey, joiner: Joiner, sampled: Mapping[str, float]
) -> list[Proposed]:
    """`sampled` has the share of each table's rows that `joiner` holds."""
    if survey.is_set("history"):
        return []
    timed = [name for name in survey.params.related if joiner.tables[name].table.time]
    found = [one for name in timed for one in _for_table(survey, joiner, name, sampled[name])]
    params = survey.params
    taken = set(map(column_key, [*survey.frame, *params.history, *params.features]))
    free = {column_key(one.name): one for one in found if column_key(one.name) not in taken}
    best = sorted(free.values(), key=lambda one: one.rank)[:MOST_SUMMARIES]
    return [one for one in free.values() if one in best]


def _for_table(survey: Survey, joiner: Joiner, name: str, sampled: float) -> list[Proposed]:
    table = joiner.tables[name].table
    time, protected = str(survey.roles.time), set(survey.roles.listed("protected"))
    if by := protected & {*table.key, *table.other_key}:
        survey.notes.append(f"No summary of {name} is proposed: {listing(by)} is protected.")
        return []
    windows = choose_windows(name, joiner.tables, survey.frame, time, sampled)
    if windows is None:
        survey.notes.append(f"No summary of {name} is proposed: its rows come after their cases.")
        return []
    _doubt_times(survey, table, windows)
    writer = _SummaryWriter(name, windows)
    found = list(writer.of_rows())
    for place, column in enumerate(event_columns(survey, joiner, name, windows.is_steady)):
        source = column.name if joiner.is_own(name) else None
        # A wide table's last columns give way to other tables' first.
        found += [replace(p, source=source, rank=p.rank + place // 8) for p in writer.of(column)]
    if windows.has_ties and (table.parent or not table.order):
        found = [one for one in found if not one.sql.startswith("last(")]
    if (share := repeated_share(joiner.tables[name])) > _MANY_REPEATS * sampled:
        survey.notes.append(
            f"No count, total or average of {name} is proposed: {share / sampled:.0%} of its rows "
            "seem to be copies or later versions of others. Keep one row of each, as it first was."
        )
        found = [one for one in found if one.sql.startswith(_IDEMPOTENT)]
    return found


def _doubt_times(survey: Survey, table: RelatedTable, windows: Windows) -> None:
    delay = f"related.{table.name}.delay"
    if windows.may_be_own and table.delay is None:
        survey.ask(
            f"Nearly every case has a row of {table.name} in the {_OWN_DAYS} days before it. If "
            "that is the case's own record, filled in later, it gives the outcome away. How long "
            "does a row take to become known?",
            {delay: f"{_OWN_DAYS} days"},
            {delay: "0 days"},
        )
    if windows.uncovered > _MANY_UNCOVERED:
        survey.notes.append(
            f"{windows.uncovered:.0%} of the cases come before {table.name} begins or long after "
            "it ends, so they will seem to have been inactive. Bring the missing rows, or leave "
            "those cases out with split.where."
        )


@dataclass(frozen=True)
class _SummaryWriter:
    """Writes the name, the SQL and the label of each summary of one table."""

    table: str
    windows: Windows

    @property
    def noun(self) -> str:
        words = self.table.replace("_", " ")
        return words if words.endswith("s") else f"{words} records"

    def of_rows(self) -> Iterator[Proposed]:
        table, every, windows = self.table, f"{sql_name(self.table)}.*", self.windows
        if windows.is_steady:
            return
        label = f"days since the latest of the {self.noun}"
        yield Proposed(f"{table}_days_since_last", f"days_since_last({every})", label, 0)
        if windows.sees_starts:
            label = f"days since the first of the {self.noun}"
            yield Proposed(f"{table}_days_since_first", f"days_since_first({every})", label, 1)
        yield from self._long_and_short("count", every, "count", f"number of {self.noun}", 0)

    def of(self, column: EventColumn) -> Iterator[Proposed]:
        name, value, long = column.name, column.sql, self.windows.long
        words = name.replace("_", " ")

        def plain(function: str, window: str | None, rank: int) -> Proposed:
            label = f"{_WORDS[function]} {words} of {self.noun}"
            return self._one(function, value, f"{name}_{_WORDS[function]}", label, window, rank)

        def share(condition: str, stem: str, said: str, rank: int) -> Proposed:
            label = f"share of {self.noun} with {said}"
            # A share does not grow with the calendar, so it can take all the rows there are.
            window = long if self.windows.is_steady else None
            return self._one("mean", condition, f"{stem}_share", label, window, rank)

        if column.sort == "lateness":
            yield from (share(f"{value} > 0", name, f"any {words}", 0), plain("mean", long, 0))
            yield from (plain("max", long, 1), plain("last", long, 2))
        elif column.sort == "gap":
            yield from (plain("mean", long, 2), plain("last", long, 4))
        elif column.sort == "amount":
            label = f"total {words} of {self.noun}"
            yield from self._long_and_short("sum", value, f"{name}_total", label, 1)
            yield from (plain("mean", long, 2), plain("max", long, 4))
        elif column.sort == "level":
            yield from (plain("last", long, 1), plain("mean", long, 2))
            yield from (plain("max", long, 3), plain("min", long, 4))
        elif column.sort == "rare":
            yield from (share(f"{value} > 0", name, f"any {words}", 1), plain("max", long, 2))
            yield plain("sum", long, 2)
            if self.windows.short:
                yield plain("sum", self.windows.short, 3)
        elif column.sort == "flag":
            yield share(value, name, words, 1)
            label = f"number of {self.noun} with {words}"
            yield self._one("sum", value, f"{name}_count", label, self.windows.short or long, 2)
        elif column.sort == "many labels":
            label = f"different values of {words} in {self.noun}"
            yield self._one("count", f"DISTINCT {value}", f"{name}_variety", label, long, 2)
        else:
            for place, (literal, text) in enumerate(_labels(column)):
                condition, stem = f"{value} = {literal}", f"{name}_{snake_case(text) or place}"
                label = f"number of {self.noun} with {words} {text}"
                yield self._one("sum", condition, stem, label, long, 1 + place // 2)
                yield share(condition, stem, f"{words} {text}", 4)

    def _long_and_short(
        self, function: str, value: str, stem: str, label: str, rank: int
    ) -> Iterator[Proposed]:
        yield self._one(function, value, stem, label, self.windows.long, rank)
        if self.windows.short:
            yield self._one(function, value, stem, label, self.windows.short, rank + 1)

    def _one(
        self, function: str, value: str, stem: str, label: str, window: str | None, rank: int
    ) -> Proposed:
        name = f"{self.table}_{stem}"
        if window is None:
            so_far = " so far" if function in ("count", "sum") else ""
            return Proposed(name, f"{function}({value})", label + so_far, rank)
        size, unit = window.split()
        sql = f"{function}({value}, '{window}')"
        return Proposed(f"{name}_{size}{unit[0]}", sql, f"{label} in the last {window}", rank)


def _labels(column: EventColumn) -> Iterator[tuple[str, str]]:
    """Each as SQL and as text, the rarest first. The commonest is what the others leave."""
    counts = column.values.value_counts().iloc[:0:-1]
    for label in counts.index[counts >= max(_LEAST_SHARE * len(column.values), _LEAST_ROWS)]:
        text = f"{label:.15g}" if is_number(column.values) else str(label)
        # DVC would expand a ${...} in params.yaml.
        if "${" not in text:
            yield text if is_number(column.values) else "'" + text.replace("'", "''") + "'", text
