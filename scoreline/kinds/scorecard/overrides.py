"""What a modeller sets by hand on a fitted card. No other input's points move, nor the base."""

import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.kinds.fine_bins import Binning
from scoreline.kinds.scorecard.binning import Binned, Rules
from scoreline.model.columns import Bins
from scoreline.model.model import Points

_WHERE = "params.yaml: a scorecard's params.points"


def overridden(
    item: Input, binned: Binned, fitted: np.ndarray, rules: Rules, scale: Points | None
) -> tuple[np.ndarray, list[str]]:
    """By bin: what it adds to the score, and a note where the evidence did not decide that."""
    values, notes = fitted.copy(), np.full(len(fitted), "", dtype=object)
    notes[binned.thin] = "neutral: too few rows to judge"
    blank, given = int(binned.column.blank), _points_by_bin(item, binned.column, rules)
    if scale and given:
        chosen = {number: -points / scale.factor for number, points in given.items()}
        if item.monotone and isinstance(binned.column, Bins):
            values = _in_order(item, values, chosen, len(binned.column.edges) + 1)
            notes[values != fitted] = "moved to keep the input monotone"
        values[list(chosen)], notes[list(chosen)] = list(chosen.values()), "set by hand"
    if rules.blanks != "own" and blank not in given:
        values[blank] = values.max() if rules.blanks == "worst" else 0.0
        notes[blank] = f"{rules.blanks}, by choice"
    return values, notes.tolist()


def _points_by_bin(item: Input, column: Binning, rules: Rules) -> dict[int, int]:
    given: dict[int, tuple[float, int]] = {}
    for value, points in rules.points:
        number = int(column.apply(np.array([value]))[0])
        other, others_points = given.setdefault(number, (value, points))
        if others_points != points:
            key = "groups" if item.type == "category" else "edges"
            raise UserError(
                f"{_WHERE}.{item.name}: {item.show(other)} and {item.show(value)} fall in one bin, "
                f"but are given different points. Put them in bins of their own under `{key}`."
            )
    return {number: points for number, (_, points) in given.items()}


def _in_order(item: Input, values: np.ndarray, chosen: dict[int, float], ranges: int) -> np.ndarray:
    """The other ranges of a monotone input give way to those that were set."""
    fixed = sorted(number for number in chosen if number < ranges)
    steps = [item.monotone * chosen[number] for number in fixed]
    if steps != sorted(steps):
        way = "fall" if item.monotone > 0 else "rise"
        raise UserError(
            f"{_WHERE}.{item.name}: under columns.monotone, its points may only {way} as it grows."
        )
    rising = item.monotone * values
    for number, step in zip(fixed, steps, strict=True):
        rising[:number] = rising[:number].clip(max=step)
        rising[number:ranges] = rising[number:ranges].clip(min=step)
    return item.monotone * rising
