"""Later cases that look good only because their events have had less time to happen.

Such a fall can be so gradual that it passes for a trend. The events' own dates tell the two apart.
Without them it is only a suspicion, which is why nothing here stops a run.
"""

from dataclasses import dataclass

import numpy as np

from scoreline.core.inputs import as_number
from scoreline.splitting.rows import Rows
from scoreline.statistics.estimates import effective_rows
from scoreline.statistics.metrics import Cases

# The earliest and the latest cases are each this share of the rows.
_END_SHARE = 0.2
_FEWEST_EVENTS = 20
# A column dates the events if this share of them have it, after the case's own date.
_DATED = 0.8
# The share of the latest events that must be missing, and by how many standard errors.
_MATERIAL, _ERRORS = 0.25, 3.5


@dataclass(frozen=True)
class UnseenEvents:
    """The share of the latest cases' events that will come after the last date in `column`."""

    column: str
    share: float

    def __str__(self) -> str:
        return (
            f"By the dates in {self.column}, about {self.share:.0%} of the latest training cases' "
            "events have not had time to happen"
        )


def censoring_warning(rows: Rows, time: str | None) -> str | None:
    if rows.task.duration:
        return None
    if unseen := unseen_events(rows, time):
        found = f"{unseen}, so a model would take recent cases for safe ones."
    elif fall := _falling_rate(rows, time):
        found = (
            f"{fall}. Unless all cases were followed for equally long, the later ones may only "
            "have had less time, and a model would take them for safe ones."
        )
    else:
        return None
    return (
        f"{found} Name the column of how long each case was watched (target.duration). Or count "
        "only the events within a fixed time of each case (target.derive), and keep only the cases "
        "that are at least that old (split.where)."
    )


def unseen_events(rows: Rows, time: str | None) -> UnseenEvents | None:
    """The earliest cases show how long events take, and the last event when the record ends."""
    if time is None or rows.frame[time].dtype.kind != "M" or (ends := _ends(rows, time)) is None:
        return None
    (earliest, latest), times, found = ends, as_number(rows.frame[time]), []
    for name, column in rows.frame.select_dtypes("datetime").items():
        dates = as_number(column)
        is_dated = dates >= times
        waits = np.sort((dates - times)[earliest & is_dated & (rows.y == 1)])
        if len(waits) >= _FEWEST_EVENTS and _marks_events(is_dated, rows.y):
            seen = waits.searchsorted(np.nanmax(dates) - times[latest], side="right") / len(waits)
            found.append(UnseenEvents(str(name), float(1 - seen.mean())))
    material = (one for one in found if one.share >= _MATERIAL)
    return max(material, key=lambda one: one.share, default=None)


def _marks_events(is_dated: np.ndarray, y: np.ndarray) -> bool:
    """A date that every case has, such as that of the export, says nothing of when events come."""
    return bool(is_dated[y == 1].mean() >= _DATED and is_dated[y == 0].mean() <= 1 - _DATED)


def _falling_rate(rows: Rows, time: str | None) -> str | None:
    if time is None or (ends := _ends(rows, time)) is None:
        return None
    cases = Cases(rows.y, rows.y, rows.weight, groups=rows.groups)
    parts = [cases.take(np.flatnonzero(end)) for end in ends]
    before, now = (part.mean(part.y) for part in parts)
    pooled = (before + now) / 2
    variance = pooled * (1 - pooled) * sum(1 / effective_rows(part, part.y) for part in parts)
    if before - now <= max(_MATERIAL * before, _ERRORS * variance**0.5):
        return None
    return (
        f"The rate of events falls from {before:.1%} in the earliest training cases to {now:.1%} "
        "in the latest"
    )


def _ends(rows: Rows, time: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Masks of the earliest and the latest cases, where the study has two such sets."""
    column = rows.frame[time]
    if rows.task.name != "binary" or column.dtype.kind not in "fiM" or not column.count():
        return None
    times = as_number(column)
    early, late = np.nanquantile(times, [_END_SHARE, 1 - _END_SHARE])
    return (times <= early, times >= late) if early < late else None
