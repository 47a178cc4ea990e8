"""Cases divided by a column: into its categories or bands, or into periods."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from scoreline.assessment.checks import CheckContext, Scope
from scoreline.assessment.evidence import GroupFigures, Measured, OverTime
from scoreline.assessment.levels import level
from scoreline.core.inputs import Input, as_number
from scoreline.core.names import category_key
from scoreline.decision.make_reference import quantile_edges
from scoreline.model.reference import range_of
from scoreline.splitting.public_levels import RARE
from scoreline.splitting.rows import Rows
from scoreline.statistics.disclosure import fewest_people, people_by_level
from scoreline.statistics.intervals import Estimate
from scoreline.statistics.metrics import Cases

_MOST_GROUPS, _BANDS, _MOST_UNBANDED = 30, 5, 10
_MOST_PERIODS, _FEWEST_PERIODS, _ROWS_A_PERIOD = 24, 4, 100
# People think in months, so these need fewer rows, and may run to three years.
_MOST_MONTHS, _ROWS_A_MONTH = 36, 50
_UNITS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


@dataclass(frozen=True)
class Partition:
    """Rows divided into groups or periods."""

    labels: list[str]
    # Each row's position in `labels`, or -1 for none.
    places: np.ndarray
    unit: str | None = None

    def __iter__(self) -> Iterator[tuple[str, np.ndarray]]:
        """The label and the rows of each part that has any."""
        for place, label in enumerate(self.labels):
            if len(rows := np.flatnonzero(self.places == place)):
                yield label, rows

    def take(self, rows: np.ndarray | slice) -> "Partition":
        return Partition(self.labels, self.places[rows], self.unit)

    def during(self, *labels: str) -> Scope:
        """The scope of some of its periods."""
        return Scope("weeks" if self.unit == "week" else "periods", labels)


def part_of(
    label: str, cases: Cases, whole: Cases, quality: Estimate, context: CheckContext
) -> GroupFigures:
    return GroupFigures(
        label=label,
        rows=len(cases.y),
        share=cases.weight.sum() / whole.weight.sum(),
        **dict(level(cases, context)),
        quality=Measured.of(quality),
    )


def groups_of(column: pd.Series, special: list[float] | None = None) -> Partition:
    """The largest categories and the rest, or bands of a number. Blanks are a group too."""
    if column.dtype.kind in "fiM":
        parts = _bands(column, _BANDS, _MOST_UNBANDED, special or [])
    else:
        codes, found = pd.factorize(column)
        names, sizes = [str(name) for name in found], np.bincount(codes[codes >= 0])
        order = sorted(range(len(names)), key=lambda k: (-sizes[k], names[k]))
        kept = sorted(order[:_MOST_GROUPS], key=lambda k: category_key(names[k]))
        places = np.full(len(names) + 1, len(kept))
        places[kept], places[-1] = np.arange(len(kept)), -1
        parts = Partition([*(names[k] for k in kept), "all others"], places[codes])
    places = np.where(parts.places < 0, len(parts.labels), parts.places)
    return Partition([*parts.labels, "blank"], places)


def without_rare(parts: Partition, train: Rows) -> Partition:
    """With one part for the codes or bands that few share in `train`, whose rows come first."""
    people = np.zeros(len(parts.labels), dtype=int)
    counted = people_by_level(parts.places[: len(train)], train.groups)
    people[: len(counted)] = counted
    is_rare = (people < fewest_people(train.groups)) & (np.array(parts.labels) != "blank")
    labels = list(dict.fromkeys([*parts.labels, RARE]))
    return Partition(labels, np.where(is_rare[parts.places], labels.index(RARE), parts.places))


def periods_of(column: pd.Series) -> Partition:
    """Oldest first, and as fine as the rows can fill. A blank is in no period."""
    most = int(np.clip(column.count() // _ROWS_A_PERIOD, _FEWEST_PERIODS, _MOST_PERIODS))
    if column.dtype.kind in "fi":
        return _bands(column, most // 2, _MOST_PERIODS, [])
    if column.dtype.kind != "M":
        parts = groups_of(column)
        return Partition(parts.labels[:-1], parts.places, "value")
    codes, days = pd.factorize(column.dt.floor("D"), sort=True)
    by_unit = {unit: pd.factorize(days.to_period(code)) for unit, code in _UNITS.items()}
    counts = {unit: len(periods) for unit, (_, periods) in by_unit.items()}
    usable = [unit for unit in _UNITS if counts[unit] <= most]
    if counts["month"] <= min(column.count() // _ROWS_A_MONTH, _MOST_MONTHS):
        usable = [unit for unit in _UNITS if unit in (*usable, "month")]
    if counts["month"] >= 3 or counts["month"] == counts["day"]:
        usable = [unit for unit in usable if unit not in ("day", "week")]
    if not usable:
        return _bands(column, most // 2, 0, [])
    # Dates that only name a quarter or a year are shown as that.
    alike = [unit for unit in usable if counts[unit] == counts[usable[0]] > 1 and unit != "week"]
    unit = (alike or usable[:1])[-1]
    places, periods = by_unit[unit]
    labels = [str(period).partition("/")[0] for period in periods]
    return Partition(labels, np.append(places, -1)[codes], unit)


def over_time(column: pd.Series | None, unit: str | None, context: CheckContext) -> OverTime:
    """What dates the rows, if any column does."""
    found = OverTime(
        **dict.fromkeys(["column", "label", "first", "last"]),
        unit=unit,
        metric=context.metric,
        metric_label=context.metric_label,
    )
    if column is not None:
        found.column, found.label = str(column.name), context.label(str(column.name))
        if column.dtype.kind in "fiM" and column.count():
            form = "%Y-%m-%d" if column.dtype.kind == "M" else ".15g"
            found.first, found.last = format(column.min(), form), format(column.max(), form)
    return found


def _bands(column: pd.Series, count: int, most_unbanded: int, special: list[float]) -> Partition:
    item = Input(name="", type="date" if column.dtype.kind == "M" else "number", special=special)
    values = as_number(column)
    known = item.quantities(values)
    distinct = np.unique(values[known])
    edges = distinct if len(distinct) <= most_unbanded else quantile_edges(values[known], count)
    ends = np.union1d(range_of(edges, distinct).searchsorted(np.arange(len(edges) + 2)), [0])

    def show(value: float) -> str:
        return f"{value:.0f}" if item.type == "number" and value % 1 == 0 else item.show(value)

    labels = [
        " to ".join(dict.fromkeys(map(show, distinct[[start, end - 1]])))
        for start, end in pairwise(ends)
    ]
    places = np.where(known, distinct[ends[1:] - 1].searchsorted(values), -1)
    for place, code in enumerate(special, len(labels)):
        places[values == code] = place
    return Partition([*labels, *(f"code {show(code)}" for code in special)], places, "value")
