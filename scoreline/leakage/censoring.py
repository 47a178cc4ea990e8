"""Later cases that look good only because their events have had less time to happen.

Such a fall can be so gradual that it passes for a trend. The events' own dates tell the two apart.
Without them it is only a suspicion, which is why nothing here stops a run.
"""

import numpy as np
import pandas as pd

from scoreline.columns.record import is_date, is_number
from scoreline.columns.vocabulary import says, says_only
from scoreline.core.inputs import as_number
from scoreline.splitting.outcomes import DAYS_IN, proved_unit
from scoreline.splitting.rows import Rows
from scoreline.splitting.split_methods import has_times
from scoreline.statistics.intervals import effective_rows, estimate
from scoreline.statistics.metrics import Cases

# The earliest and the latest cases are each this share of the rows.
_END_SHARE = 0.2
_FEWEST_EVENTS = 20
# A column dates the events if this share of them have it, after the case's own date.
_DATED = 0.8
# The share of the latest events that must be missing, and by how many standard errors.
_MATERIAL, _ERRORS = 0.25, 3.5
_MANY_TIMES = 12
# How often an event's time is below another case's, where only the column's name suggests it.
_SOONER = 0.65


def censoring_warning(rows: Rows, time: str | None, unseen: dict[str, float]) -> str | None:
    """`unseen` is as `unseen_events` gives it."""
    if unseen:
        ((column, share),) = unseen.items()
        found = (
            f"By the dates in {column}, about {share:.0%} of the latest training cases' events "
            "have not had time to happen, so a model would take recent cases for safe ones."
        )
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


def unseen_events(rows: Rows, time: str | None) -> dict[str, float]:
    """The column, if any, whose dates show that a material share of the latest cases' events are
    still to come, with that share. The earliest cases show how long events take."""
    if (ends := _ends(rows, time)) is None or not is_date(rows.frame[time]):
        return {}
    (earliest, latest), times, found = ends, as_number(rows.frame[time]), {}
    for name, column in rows.frame.select_dtypes("datetime").items():
        dates = as_number(column)
        is_dated = dates >= times
        waits = np.sort((dates - times)[earliest & is_dated & (rows.y == 1)])
        # A date that every case has, such as the export's, says nothing of when events come.
        marks_events = min(is_dated[rows.y == 1].mean(), 1 - is_dated[rows.y == 0].mean()) >= _DATED
        if len(waits) >= _FEWEST_EVENTS and marks_events:
            seen = waits.searchsorted(np.nanmax(dates) - times[latest], side="right") / len(waits)
            found[str(name)] = float(1 - seen.mean())
    worst = sorted(found.items(), key=lambda pair: pair[1])[-1:]
    return {name: share for name, share in worst if share >= _MATERIAL}


def _falling_rate(rows: Rows, time: str | None) -> str | None:
    if (ends := _ends(rows, time)) is None:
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


def _ends(rows: Rows, time: str | None) -> tuple[np.ndarray, np.ndarray] | None:
    """Masks of the earliest and the latest cases, where the study has two such sets."""
    if rows.task.name != "binary" or not has_times(rows, time) or not rows.frame[time].count():
        return None
    times = as_number(rows.frame[time])
    early, late = np.nanquantile(times, [_END_SHARE, 1 - _END_SHARE])
    return (times <= early, times >= late) if early < late else None


def why_follow_up(
    column: pd.Series, is_event: np.ndarray, starts: pd.Series | None, is_expected: bool = False
) -> str | None:
    """Why a column seems to be each case's time until its event or the export, if it does.
    As an input, it would tell the outcome.

    `starts` are the cases' dates. With `is_expected`, the outcome itself suggests such a column.
    """
    if not is_number(column) or not column.min() >= 0 or column.nunique() <= 2:
        return None
    name, times = str(column.name), column.to_numpy(float)
    if says(name, "follow_up") and says_only(name, "follow_up", "elapsed"):
        return "it is named like the time that each case was watched"
    if starts is not None and is_date(starts):
        days = as_number(starts)
        if unit := proved_unit(days[~is_event], times[~is_event]):
            ends = days + times * DAYS_IN[unit]
            export = np.nanmedian(ends[~is_event]) - DAYS_IN["months"]
            if np.mean(ends[is_event] < export) > 0.5:
                return f"it counts {unit} from {starts.name} to the event, or else to one last date"
    if says(name, "elapsed") and says_only(name, "elapsed", "bad") and not _is_term(column):
        known = ~np.isnan(times)
        sooner = estimate("roc_auc", Cases(1.0 * is_event, -times, 1.0 * known).take(known))
        # Where most cases have the event, it may be a good outcome, and this a loan's term.
        is_plain = sooner.value > _SOONER and sooner.low > 0.5 and is_event.mean() < 0.5
        if is_plain or (is_expected and sooner.value > 0.5):
            return "it is named like a length of time, and is shorter where the event came"
    return None


def _is_term(column: pd.Series) -> bool:
    """Agreed lengths, such as loans' terms, are few, or heap up on round numbers."""
    counts = column.value_counts().sort_index().to_numpy()
    return len(counts) <= _MANY_TIMES or np.abs(np.diff(counts[:-1])).sum() > counts.sum()
