"""Cases that were watched for different times: censoring weights, Aalen-Johansen, concordance.

A case whose duration is 12 was watched through the twelfth period. So where an event and a
censoring share a time, the event comes first, and an open case of 12 is known at a horizon of 12.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoreline.statistics.intervals import UNDEFINED, Estimate, normal_estimate, share_estimate
from scoreline.statistics.metrics import Cases

# How a case's time ended: it was still open (censored), had the event, or left without it.
OPEN, EVENT, EXIT = 0, 1, 2


@dataclass(frozen=True)
class FollowUp:
    """How long each case was watched, and how that ended. Each array has one value a case.

    >>> loans = FollowUp(np.array([1, 2, 3, 4]), np.array([EVENT, OPEN, EVENT, EXIT]), np.ones(4))
    >>> loans.weights_at(3).round(2)
    array([1. , 0. , 1.5, 1.5])
    >>> loans.incidence(3).value
    0.625
    """

    duration: np.ndarray
    end: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "FollowUp":
        groups = None if self.groups is None else self.groups[rows]
        return FollowUp(self.duration[rows], self.end[rows], self.weight[rows], groups)

    def events_by(self, horizon: float) -> np.ndarray:
        return (self.end == EVENT) & (self.duration <= horizon)

    @cached_property
    def _censoring(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct times, and the reverse Kaplan-Meier curve before each and after the last."""
        times, places = np.unique(self.duration, return_inverse=True)
        lost = np.bincount(places, self.weight * (self.end == OPEN))
        longer = np.append(np.bincount(places, self.weight)[:0:-1].cumsum()[::-1], 0)
        kept = np.divide(longer, longer + lost, out=np.ones(len(times)), where=lost > 0)
        return times, np.append(1, kept.cumprod())

    def still_watched(self, times: np.ndarray | float) -> np.ndarray:
        """The chance that a case which lasts up to each time is watched for that long."""
        known, curve = self._censoring
        return curve[known.searchsorted(times)]

    def weights_at(self, horizon: float) -> np.ndarray:
        """Inverse probability of censoring weights: the known cases stand in for the others."""
        chance = self.still_watched(np.minimum(self.duration, horizon))
        known = (self.end != OPEN) | (self.duration >= horizon)
        return np.divide(self.weight, chance, out=np.zeros(len(known)), where=known)

    def cases_at(self, horizon: float, prediction: np.ndarray) -> Cases:
        """A binary problem for any metric: whether the event came by the horizon."""
        y, weight = self.events_by(horizon).astype(float), self.weights_at(horizon)
        return Cases(y, prediction, weight, groups=self.groups).take(weight > 0)

    def reaches(self, horizon: float) -> bool:
        """Whether anything can be said of that horizon: not if the last cases were lost sooner."""
        return bool(len(self.end) and self.still_watched(horizon) > 0)

    def incidence(self, horizon: float) -> Estimate:
        """The Aalen-Johansen estimate of the share with the event by the horizon."""
        if not self.reaches(horizon):
            return UNDEFINED
        cases = self.cases_at(horizon, np.zeros(len(self.end)))
        return share_estimate(cases, cases.y == 1)

    def concordance(self, risk: np.ndarray) -> Estimate:
        """Harrell's C: how often a case with the event has a higher risk than one that outlasts it.

        A case that exits never has the event, so it outlasts all (Wolbers et al., 2009).
        """
        times = np.unique(np.where(self.end == EXIT, np.inf, self.duration), return_inverse=True)[1]
        turn = 2 * times + (self.end != EVENT)
        ranks = np.unique(risk, return_inverse=True)[1]
        events = self.weight * (self.end == EVENT)
        right_first, pairs_first = _later_and_lower(turn, ranks, self.weight)
        right_last, pairs_last = _later_and_lower(-turn, ranks.max(initial=0) - ranks, events)
        if not (total := events @ pairs_first):
            return UNDEFINED
        value = float(events @ right_first / total)
        influence = events * (right_first - value * pairs_first)
        influence += self.weight * (right_last - value * pairs_last)
        return normal_estimate(value, influence / total, self.groups)


def _later_and_lower(
    turn: np.ndarray, ranks: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the weight of the rows with a later turn: those of a lower rank, with half of
    the ties, and all of them. One pass for each bit of the ranks spares comparing all pairs."""
    turn = np.unique(turn, return_inverse=True)[1]
    span = turn.max(initial=0) + 1

    def later(block: np.ndarray, counted: np.ndarray) -> np.ndarray:
        keys = block * span + turn
        order = keys.argsort()
        ordered, sums = keys[order], np.append(0, counted[order].cumsum())
        ends = ordered.searchsorted((block[order] + 1) * span)
        found = np.empty(len(keys))
        found[order] = sums[ends] - sums[ordered.searchsorted(ordered, "right")]
        return found

    lower = later(ranks, weight) / 2
    for bit in range(int(ranks.max(initial=0)).bit_length()):
        upper = (ranks >> bit) & 1
        lower += upper * later(ranks >> (bit + 1), weight * (1 - upper))
    return lower, later(np.zeros_like(ranks), weight)


def rounded_down(times: np.ndarray) -> np.ndarray:
    """Positive times to two significant digits, so that none is one person's own."""
    step = 10 ** (np.floor(np.log10(times)) - 1)
    return np.array([float(f"{time:.2g}") for time in np.floor(times / step + 1e-9) * step])
