"""Calibration and the greedy blend, learned from out-of-fold scores."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from scoreline.core.tasks import Task
from scoreline.model.model import Mix
from scoreline.splitting.rows import Folds, sample_rows
from scoreline.statistics.metrics import deviances

_STEPS = 20
# A new member must cut the loss by this share: each one slows scoring and lengthens the SQL.
_WORTH_A_MEMBER = 2e-4
_MOST_ROWS = 200_000
# The shares are averaged over bootstrap samples: as many as hold this many rows, within limits.
_BAGGED_ROWS, _MOST_BAGS = 80_000, 16
# A smaller member of a mean of blends would only slow scoring.
_LEAST_SHARE = 0.05

_Shares = dict[str, float]


@dataclass(frozen=True)
class OutOfFold:
    """Candidates' out-of-fold scores beside the outcomes."""

    task: Task
    y: np.ndarray
    weight: np.ndarray
    scores: Mapping[str, np.ndarray]
    # Above 0, the loss is the deviance of this Tweedie power.
    power: float = 0.0

    def take(self, rows: np.ndarray) -> "OutOfFold":
        scores = {name: found[rows] for name, found in self.scores.items()}
        return OutOfFold(self.task, self.y[rows], self.weight[rows], scores, self.power)

    def loss(self, scores: np.ndarray) -> float:
        if self.power:
            losses = deviances(self.y, scores[:, 0], self.power)
        else:
            losses = self.task.losses(self.y, scores)
        return float(np.average(losses, weights=self.weight))


def calibrate(evidence: OutOfFold, mix: Mix) -> Mix:
    """The mix with the shift and slope of least log loss. A positive slope keeps cases in order.

    A weak prior on no change keeps a handful of separable rows from asking for certainty.
    """
    task, scores = evidence.task, mix.apply(evidence.scores)
    if not task.classifies:
        return mix
    targets, share = task.targets(evidence.y), evidence.weight / evidence.weight.sum()
    prior = 1 / len(share)

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        slope = np.exp(free[0])
        moved = free[1:] + slope * scores
        error = (task.predict(moved).reshape(targets.shape) - targets) * share[:, None]
        gradient = np.append(slope * np.sum(error * scores), error.sum(axis=0))
        return evidence.loss(moved) + prior * free @ free / 2, gradient + prior * free

    bounds = [(-7, 3)] + [(-50, 50)] * task.outputs
    free = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-8).x
    slope = float(np.exp(free[0]))
    shift = free[1:] + slope * np.array(mix.shift)
    return Mix(weights=mix.weights, slope=slope * mix.slope, shift=shift.tolist())


def greedy_blend(evidence: OutOfFold) -> Mix:
    """A weighted mean of the candidates.

    Each is calibrated first, so that a model that ranks well but is too timid or too sure is
    judged by what it can add.
    """
    outputs = evidence.task.outputs
    mixes = {name: calibrate(evidence, Mix.alone(name, outputs)) for name in evidence.scores}
    scores = {name: mix.apply(evidence.scores) for name, mix in mixes.items()}
    shares = _bagged_shares(replace(evidence, scores=scores))
    slope = sum(share * mixes[name].slope for name, share in shares.items())
    shift = np.array(list(shares.values())) @ np.array([mixes[name].shift for name in shares])
    weights = {name: share * mixes[name].slope / slope for name, share in shares.items()}
    return Mix(weights=weights, slope=slope if evidence.task.classifies else 1, shift=list(shift))


def _greedy_shares(evidence: OutOfFold) -> _Shares:
    """Add, again and again, the candidate that most lowers the loss of the mean."""
    picks: list[str] = []
    losses: list[float] = []
    scores, total = evidence.scores, np.zeros((len(evidence.y), evidence.task.outputs))
    for step in range(1, _STEPS + 1):
        trial = {name: evidence.loss((total + found) / step) for name, found in scores.items()}
        toll = {name: 1 + _WORTH_A_MEMBER * len({*picks, name}) for name in trial}
        pick = min(trial, key=lambda name: trial[name] * toll[name])
        picks.append(pick)
        losses.append(trial[pick] * toll[pick])
        total += scores[pick]
    # Rounding must not make a longer list of the same picks look better.
    kept = picks[: int(np.argmax(np.array(losses) <= min(losses) * (1 + 1e-12))) + 1]
    return {name: count / len(kept) for name, count in Counter(kept).most_common()}


def _bagged_shares(evidence: OutOfFold) -> _Shares:
    """The mean of greedy blends on bootstrap samples. Which of several good blends is the best
    on one sample is mostly luck."""
    size, random = len(evidence.y), np.random.default_rng(0)
    bags = min(_BAGGED_ROWS // size, _MOST_BAGS)
    if bags < 2 or len(evidence.scores) == 1:
        return _greedy_shares(evidence)
    totals: Counter[str] = Counter()
    for draws in random.multinomial(size, np.full(size, 1 / size), bags):
        drawn = replace(evidence, weight=evidence.weight * draws)
        totals.update(_greedy_shares(drawn.take(np.flatnonzero(draws))))
    least = min(_LEAST_SHARE * totals.total(), max(totals.values()))
    kept = {name: total for name, total in totals.most_common() if total >= least}
    return {name: total / sum(kept.values()) for name, total in kept.items()}


def cross_fit(
    learn: Callable[[OutOfFold], Mix], evidence: OutOfFold, folds: Folds
) -> tuple[Mix, np.ndarray]:
    """The mix learned from all folds, and scores for each fold from a mix learned without it."""

    def learn_from(mask: np.ndarray) -> Mix:
        rows = np.flatnonzero(mask)
        return learn(evidence.take(rows[sample_rows(len(rows), _MOST_ROWS)]))

    place = folds.held_out_in
    scores = np.full((len(place), evidence.task.outputs), np.nan)
    for fold in range(len(folds)):
        mix = learn_from((place >= 0) & (place != fold))
        scores[place == fold] = mix.apply(evidence.take(place == fold).scores)
    return learn_from(place >= 0), scores
