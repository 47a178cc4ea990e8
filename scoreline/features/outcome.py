"""`target.derive`: the outcome, from a case's own row or from related rows after it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter

from scoreline.core.errors import UserError
from scoreline.core.files import write_text
from scoreline.core.inputs import Columns
from scoreline.core.names import category_key
from scoreline.core.stored import Stored
from scoreline.features.as_of import WINDOW_STOP
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.features.related.joins import LAST, NOT_ZERO, START
from scoreline.features.related.tables import RelatedRows, RelatedTable
from scoreline.features.spans import DAY, Span, time_text
from scoreline.features.sql.program import held

# A column of the featurized table: true for a case whose window has not closed.
WINDOW_OPEN = "_window_open"
# Rows that are fewer than this share, and follow a silence longer than the window, are taken for
# slips or placeholders such as 9999-12-31. They must not make every window look closed.
_STRAY_SHARE = 0.01
# Nor must rows that are dated this long after the last case's window, however many they are.
_FAR_AHEAD = 20 * 365 * DAY
# Where so many values other than 0 were to be expected and none came, the zeros are filler.
_TOO_MANY_TO_MISS = 30


@dataclass(frozen=True)
class Derived:
    # Missing where the window is open, or where the expression gives nothing.
    values: Any
    is_open: np.ndarray
    # True for a case that has an outcome, though its window closed before the related rows begin.
    too_early: np.ndarray
    # The last time that the related rows cover. None for an outcome of the row alone.
    end: float | None = None
    # The first time that they cover.
    start: float = -np.inf
    # Those with a row in their own span, where nobody has said whether that counts.
    overlapping: int = 0
    # Where the outcome gives the duration too.
    durations: np.ndarray | None = None


class Watch(Stored):
    """How an outcome gives a duration: the whole periods until its label first ends the case."""

    # The duration's column.
    name: str
    period: Span
    # The periods in `Outcome.within`.
    longest: int = Field(ge=1)
    # The keys of the events' and the exits' labels.
    ends: list[str]


class Outcome(Stored):
    # One feature, over the case's columns and the summaries of `later`.
    formula: Features
    later: History
    within: Span | None = None
    watch: Watch | None = None

    @property
    def name(self) -> str:
        return self.formula.names[0]

    @property
    def tables(self) -> list[str]:
        """Those whose rows it summarises."""
        return sorted({str(one.table) for one in self.later.summaries})

    @property
    def row_columns(self) -> set[str]:
        """The case's own columns that it is made from."""
        return self.formula.sources([self.name]) - {one.name for one in self.later.summaries}

    @property
    def required(self) -> set[str]:
        """The raw columns that `derive` cannot do without."""
        return self.row_columns - set(self.later.names) | self.later.required

    def derive(self, cases: pd.DataFrame, given: RelatedRows) -> Derived:
        columns = dict(cases.items()) | self.later.computed(cases, given)
        return self.finish(columns, len(cases), given)

    def finish(self, columns: Columns, rows: int, given: RelatedRows) -> Derived:
        """From columns that hold the summaries, which have just been computed from `given`."""
        values = self.formula.computed(columns, rows)[self.name]
        if self.within is None or not self.later.summaries:
            return Derived(values, np.zeros(rows, bool), np.zeros(rows, bool))
        times = held(columns, self.later.time, self.later.time_type)
        last_case = np.fmax.reduce(times, initial=-np.inf)
        covered = [
            ends
            for name in self.tables
            for ends in _covered(self.later.tables[name], given, self.within, last_case)
        ]
        start, end = max(first for first, _ in covered), min(last for _, last in covered)
        is_open, durations = self.still_open(times, self.within, end), None
        if self.watch:
            values, durations = self._followed(columns, times, end, given, self.watch)
            is_open[:] = False
        # Without a time there is no window, whatever the expression makes of blanks.
        values[is_open | np.isnan(times)] = np.nan
        if isinstance(values, pd.Categorical):
            values = values.remove_unused_categories()
        too_early = (self.later.look_ahead.window(times, self.within)[1] <= start) & pd.notna(
            values
        )
        overlapping = max(given.counts[name].overlapping for name in self.tables)
        return Derived(values, is_open, too_early, end, start, overlapping, durations)

    def columns(self, derived: Derived) -> dict[str, Any]:
        """The outcome, and any duration, by name."""
        timed = {self.watch.name: derived.durations} if self.watch else {}
        return {self.name: derived.values, **timed}

    def _followed(
        self, columns: Columns, times: np.ndarray, end: float, given: RelatedRows, watch: Watch
    ) -> tuple[pd.Categorical, np.ndarray]:
        """Each case's label when it first ended or was last seen, and the periods until then.

        Bisection finds them in a few passes over the related rows, however many the periods are.
        """
        made = {one.name for one in self.later.summaries}
        cases = {name: column for name, column in columns.items() if name not in made}

        def after(periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            stops = {WINDOW_STOP: self.later.look_ahead.window(times, watch.period, periods)[1]}
            found = self.later.computed(cases | stops, given.afresh())
            labels = self.formula.computed(cases | found, len(times))[self.name]
            ends = [category_key(label) in watch.ends for label in labels.categories]
            return np.array(labels, dtype=object), np.array([*ends, False])[labels.codes]

        high = np.zeros(len(times), dtype=int)
        for bit in reversed(range(watch.longest.bit_length())):
            more = np.minimum(high + 2**bit, watch.longest)
            high = np.where(self.still_open(times, watch.period, end, more), high, more)
        (labels, has_ended), watched = after(high), high
        low, undone = np.zeros_like(high), np.zeros_like(has_ended)
        while (high - low > 1).any():
            earlier, had_ended = after(middle := (low + high + 1) // 2)
            labels = np.where(has_ended & had_ended, earlier, labels)
            undone |= had_ended & ~has_ended
            # An open case is looked at ever earlier, only to see that it never had ended.
            goes_back = had_ended | ~has_ended
            low, high = np.where(goes_back, low, middle), np.where(goes_back, middle, high)
        if undone.sum() > _STRAY_SHARE * has_ended.sum():
            raise UserError(
                f"params.yaml: target.derive: {undone.sum():,} cases have an event or an exit at "
                "one time, and none later. To give a duration, it must stay true once it is, as "
                "max(arrears.days_late) >= 90 does."
            )
        return pd.Categorical(labels), np.where(has_ended, high, watched).astype(float)

    def still_open(
        self, times: np.ndarray, span: Span, end: float, count: np.ndarray | int = 1
    ) -> np.ndarray:
        """Whether each case's window of `count` spans reaches past `end`, where the data end."""
        stop = self.later.look_ahead.window(times, span, count)[1]
        # The window's last whole second, or numbered period, comes just before its stop.
        return np.where(stop % 1 == 0, stop - 1, np.nextafter(stop, -np.inf)) > end

    def notes(self, derived: Derived, in_use: bool = False) -> list[str]:
        """Why some cases have no outcome, or one that is in doubt.

        Where the model is `in_use`, the cases without a row are mostly those that it declined.
        """
        if derived.end is None:
            return []
        waiting = int(derived.is_open.sum())
        then = (
            f"{waiting:,} cases are set aside, since their window of {self.within} has not closed"
        )
        if self.watch:
            then = (
                f"Each case is watched until then, for {self.within} at most, and "
                f"{self.watch.name} counts that"
            )
        notes = [f"the related rows end at {self.time_text(derived.end)}. {then}."]
        if blank := int(pd.isna(derived.values).sum()) - waiting:
            advice = (
                " If no row means no event, put the summary in coalesce(…, 0) in target.derive. "
                "Not if they are declined applications, which that would count as good."
            )
            notes.append(
                f"{blank:,} more cases have no outcome, as when they were declined or "
                f"their window holds no row.{'' if in_use else advice}"
            )
        if derived.overlapping:
            notes.append(
                f"{derived.overlapping:,} cases have a row on their own day, which "
                "does not count, since target.same_day was not set."
            )
        if early := derived.too_early.sum():
            notes.append(
                f"the window of {early:,} cases closed before the related "
                "rows begin, so they count as having no row. If older rows were not kept, those "
                "outcomes are false: leave such cases out with split.where."
            )
        return [f"{self.name}: {note}" for note in notes]

    def time_text(self, time: float) -> str:
        return time_text(time, self.later.time_type == "date")


def _covered(
    table: RelatedTable, given: RelatedRows, window: Span, last_case: float
) -> Iterator[tuple[float, float]]:
    """The first and last time that a table covers, in each column that the outcome reads.

    A schedule lists instalments that are not yet due, with blanks or zeros for what is still to
    happen. So a column ends where its share of known values falls for good, although a few are
    paid early; or where only zeros follow, for far longer than chance allows.
    """
    days = pd.concat(given.calendars.pop(table.name))
    days = days[days[LAST] <= last_case + window.length + _FAR_AHEAD].sort_values(LAST)
    for column in (name for name in days if not name.startswith("_")):
        known, rows = days[column].to_numpy(), days[table.time].to_numpy()
        if not known.any():
            yield -np.inf, -np.inf
            continue
        # The change point of a CUSUM against half of the overall share.
        change = np.cumsum(known - rows * known.sum() / rows.sum() / 2).argmax()
        if NOT_ZERO + column in days and (some := days[NOT_ZERO + column].to_numpy()).any():
            last = np.flatnonzero(some)[-1]
            expected = some.sum() * known[last + 1 : change + 1].sum() / known[: last + 1].sum()
            # Zeros that begin well after the last case may only show that old cases turn no more.
            begin_soon = days[LAST].iloc[last] < last_case + window.length / 4
            if expected > _TOO_MANY_TO_MISS and begin_soon:
                change = last
        kept = np.flatnonzero(known[: change + 1])
        starts, lasts = days[START].to_numpy()[kept], days[LAST].to_numpy()[kept]
        first = -_last_before_strays(-starts, known[kept], window)
        yield first, _last_before_strays(lasts, known[kept], window)


def _last_before_strays(times: np.ndarray, counts: np.ndarray, window: Span) -> float:
    order = np.argsort(times)
    later = counts.sum() - np.cumsum(counts[order])[:-1]
    before_strays = (np.diff(times[order]) > window.length) & (later < _STRAY_SHARE * counts.sum())
    return float(times[order][np.append(before_strays, True).argmax()])


def write_outcome(path: Path, outcome: Outcome | None) -> None:
    write_text(path, "null" if outcome is None else outcome.model_dump_json())


def read_outcome(path: Path) -> Outcome | None:
    return TypeAdapter(Outcome | None).validate_json(path.read_bytes())
