"""What a bin says about the outcome: its weight of evidence, and how sure that is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.tasks import logit
from scoreline.kinds.sample import Sample
from scoreline.model.model import SMALLEST_PROBABILITY

# A bin with fewer events, or fewer non-events, is drawn towards the overall rate.
_THIN = 5
# No bin is judged on fewer rows than this.
FEWEST_ROWS = 10
# Nor on fewer than these, or than would hold `_THIN` of the rarer outcome, unless it removes more
# deviance than chance does once in a hundred times.
_ENOUGH_ROWS, _PLAIN_GAIN = 30, 6.63


def weight_of_evidence(rows: np.ndarray, events: np.ndarray, rate: float) -> np.ndarray:
    """ln(share of all non-events / share of all events), where `rate` is the overall event rate.

    A thin bin first gains average rows: as many as hold half a case of the rarer outcome.

    >>> weight_of_evidence(np.array([100.0, 100.0]), np.array([10.0, 30.0]), 0.2).round(3)
    array([ 0.811, -0.539])
    """
    rate = float(np.clip(rate, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))
    events, others = np.maximum(events, 0), np.maximum(rows - events, 0)
    added = (np.minimum(events, others) < _THIN) * 0.5 / min(rate, 1 - rate)
    return np.log((others + added * (1 - rate)) / (events + added * rate)) + logit(rate)


def information_values(rows: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Each bin's part of an input's information value."""
    others = rows - events
    gaps = others / (others.sum() or 1) - events / (events.sum() or 1)
    return gaps * weight_of_evidence(rows, events, events.sum() / rows.sum())


@dataclass(frozen=True)
class Response:
    """The outcome that bins are judged by. `y` and `weight` are (rows,).

    `y` is 0 or 1, or a standardised number: the number itself is `centre + spread * y`.
    """

    y: np.ndarray
    weight: np.ndarray
    binary: bool
    centre: float
    spread: float
    # How many rows are worth one independent row, given uneven weights and groups.
    dispersion: float
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, sample: Sample) -> Self:
        weight, binary = sample.weight, sample.task.classifies
        centre = float(np.average(sample.y, weights=weight))
        errors = sample.y - centre
        spread = float(np.sqrt(np.average(errors**2, weights=weight))) or 1.0
        pulls = weight * errors / spread
        variance = pulls @ pulls
        if sample.groups is not None:
            by_group = np.bincount(np.unique(sample.groups, return_inverse=True)[1], pulls)
            variance = max(variance, by_group @ by_group)
        y = sample.y.astype(float) if binary else errors / spread
        dispersion = float(variance / weight.sum()) or 1.0
        return cls(y, weight, binary, centre, spread, dispersion, sample.groups)

    @property
    def prior(self) -> float:
        """The best constant score for `y`."""
        rate = np.clip(self.centre, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return float(logit(rate)) if self.binary else 0.0

    def tally(self, bins: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """By bin: the weight of its rows, and the weighted sum of their outcomes."""
        return np.bincount(bins, self.weight, size), np.bincount(bins, self.weight * self.y, size)

    def effects(self, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """How far above average each bin is: in log-odds (minus its WoE), or in `y`."""
        if self.binary:
            return -weight_of_evidence(rows, sums, self.centre)
        return sums / (np.maximum(rows, 0) + 1)

    def thin(self, bins: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """By bin: whether its rows are too few to say how it differs from the average.

        `bins` is each row's bin, and `rows` and `sums` are their `tally`.
        """
        worth = rows / self.dispersion
        few = worth < _ENOUGH_ROWS
        if self.binary:
            few |= worth * min(self.centre, 1 - self.centre) < _THIN
        counts = np.bincount(bins[self.weight > 0], minlength=len(rows))
        return (counts < FEWEST_ROWS) | (few & (self.gains(rows, sums) < _PLAIN_GAIN))

    def gains(self, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """The deviance that each bin's effect removes. By chance alone it is about 1."""
        effects = self.effects(rows, sums)
        cost = 2 * np.log1p(self.centre * np.expm1(effects)) if self.binary else effects**2
        return (2 * sums * effects - rows * cost) / self.dispersion
