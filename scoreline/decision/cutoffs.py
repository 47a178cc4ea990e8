"""What every possible cut-off would do, and which to choose."""

from dataclasses import dataclass

import numpy as np

from scoreline.core.schema import Aim
from scoreline.model.policy import Policy, Rule, above, break_even
from scoreline.statistics.intervals import standard_error
from scoreline.statistics.metrics import Cases

# The best of many cut-offs looks good partly by luck, so it must win by more than the usual 2.
_STANDARD_ERRORS = 2.5
# The cost curve is averaged over this share of the cases to either side.
_SMOOTHING = 0.02
_GRID = 500


@dataclass(frozen=True)
class Sweep:
    """Every distinct cut-off, from flagging no one to flagging everyone.

    Each array is (cut-offs,). `caught` and `false_alarms` are weights, and `cost` is per case.

    >>> sweep = Sweep.of(Cases(np.array([0, 1, 1]), np.array([0.2, 0.6, 0.8]), np.ones(3)))
    >>> sweep.threshold, sweep.recall
    (array([1. , 0.7, 0.4, 0. ]), array([0. , 0.5, 1. , 1. ]))
    """

    threshold: np.ndarray
    caught: np.ndarray
    false_alarms: np.ndarray
    cost: np.ndarray
    events: float
    others: float

    @classmethod
    def of(cls, cases: Cases, with_rules: bool = False) -> "Sweep":
        """By the score alone; or `with_rules`, whose decisions stand at every cut-off."""
        levels, places = cases.ranked()
        ruled = cases.ruled if with_rules and cases.ruled is not None else np.full(len(places), -1)

        def running(amounts: np.ndarray) -> np.ndarray:
            by_score = np.bincount(places, amounts * (ruled < 0)).cumsum()
            return amounts[ruled == 1].sum() + np.append(0, by_score)

        events, others = cases.weight * (cases.y == 1), cases.weight * (cases.y != 1)
        caught, false_alarms, kept = running(events), running(others), ruled == 0
        nobody = np.sum(events * cases.cost_fn)
        return cls(
            threshold=np.concatenate([[1], (levels[:-1] + levels[1:]) / 2, [0]]),
            caught=caught,
            false_alarms=false_alarms,
            cost=(nobody + running(cases.weight * cost_of_flagging(cases))) / cases.weight.sum(),
            events=caught[-1] + events[kept].sum(),
            others=false_alarms[-1] + others[kept].sum(),
        )

    @property
    def flagged(self) -> np.ndarray:
        return (self.caught + self.false_alarms) / (self.events + self.others)

    @property
    def recall(self) -> np.ndarray:
        return self.caught / (self.events or np.nan)

    @property
    def false_positive_rate(self) -> np.ndarray:
        return self.false_alarms / (self.others or np.nan)

    @property
    def precision(self) -> np.ndarray:
        """NaN where no one is flagged."""
        count = self.caught + self.false_alarms
        return self.caught / np.where(count > 0, count, np.nan)

    def at(self, thresholds: np.ndarray, cases: Cases) -> np.ndarray:
        """The entry that flags the same cases as each of these thresholds."""
        return np.searchsorted(-cases.ranked()[0], -np.asarray(thresholds))

    def recall_at(self, precision: float) -> float:
        """The most events that any cut-off catches at this precision or better."""
        return float(self.recall[self.precision >= precision].max(initial=0))


def cost_of_flagging(cases: Cases) -> np.ndarray:
    """How much more each case costs flagged than not: negative for an event."""
    return np.where(cases.y == 1, -np.asarray(cases.cost_fn), cases.cost_fp)


def least_cost_threshold(cases: Cases) -> float:
    """The break-even probability, unless the data clearly favour another.

    For true probabilities break-even is best, and the bottom of an observed cost curve only adds
    noise. A miscalibrated model is better served by the bottom of the smoothed curve.
    """
    if cases.ruled is not None and (cases.ruled < 0).any():
        cases = cases.take(cases.ruled < 0)
    theory = float(break_even(float(np.mean(cases.cost_fn)), float(np.mean(cases.cost_fp))))
    sweep = Sweep.of(cases)
    shares = np.linspace(0, 1, _GRID + 1)
    kernel = np.exp(-0.5 * ((shares - 0.5) / _SMOOTHING) ** 2)
    costs = np.interp(shares, sweep.flagged, sweep.cost)
    smooth = np.convolve(costs, kernel, "same") / np.convolve(np.ones(len(costs)), kernel, "same")
    observed = float(sweep.threshold[np.abs(sweep.flagged - shares[smooth.argmin()]).argmin()])
    changed = above(cases.prediction, theory).astype(int) - above(cases.prediction, observed)
    gains, share = changed * cost_of_flagging(cases), cases.weight / cases.weight.sum()
    gain = share @ gains
    noise = standard_error(share * (gains - gain), cases.groups)
    return observed if gain > _STANDARD_ERRORS * noise else theory


def aimed_threshold(cases: Cases, rule: Rule, aim: float) -> float | None:
    """The cut-off that meets a share flagged, a precision or a recall; None if none does."""
    sweep = Sweep.of(cases, with_rules=True)
    if rule == "flagged":
        return float(sweep.threshold[np.abs(sweep.flagged - aim).argmin()])
    if rule == "recall":
        return float(sweep.threshold[np.argmax(sweep.recall >= min(aim, sweep.recall[-1]))])
    precise = np.flatnonzero(sweep.precision >= aim)
    return float(sweep.threshold[precise[-1]]) if len(precise) else None


def threshold_for(cases: Cases, policy: Policy, aim: Aim) -> float | None:
    """The cut-off that the policy's rule would choose on these cases, as for a fold without that
    fold's rows. None is each case's own break-even."""
    if policy.rule in ("flagged", "precision", "recall"):
        aimed = aimed_threshold(cases, policy.rule, getattr(aim, policy.rule))
        return 1.0 if aimed is None else aimed
    if policy.rule in ("cost", "per_case"):
        return None if policy.costs.per_case.features else least_cost_threshold(cases)
    return policy.threshold
