"""What a cut-off does for the business: the strategy table, gains and lift."""

from dataclasses import replace

import numpy as np

from scoreline.analysis.decision.cutoffs import Sweep
from scoreline.analysis.decision.decision_figures import Gain, Outcome
from scoreline.model.policy import above, cut_at
from scoreline.statistics.metrics import Cases, measure, ratio

# Cut-offs that a manager would name, closer together where rare events need them.
_RARE = [digit / 10**places for places in (4, 3, 2) for digit in (1, 2, 5)]
_ROUND = {*_RARE, *(round(1 - one, 4) for one in _RARE), *(k / 20 for k in range(2, 11))}
_ROUND |= {0.6, 0.7, 0.8, 0.9}
# With fewer lines than this the probabilities lie close together, and each whole percent is tried.
_FEWEST_LINES = 6


def outcome_of(cases: Cases, threshold: float | None = None) -> Outcome:
    """What the cases' own decisions did, or what a cut-off at `threshold` would do."""
    if threshold is not None:
        cases = cut_at(cases, threshold)
    (passed, false_alarms), (missed, caught) = cases.confusion
    cost, nobody = measure("cost", cases), np.zeros(len(cases.y), dtype=bool)
    at_half = cut_at(cases, 0.5)
    return Outcome(
        threshold=threshold,
        flagged=ratio(caught + false_alarms, cases.confusion.sum()),
        approval_rate=ratio(passed + missed, cases.confusion.sum()),
        event_rate_approved=ratio(missed, passed + missed),
        precision=measure("precision", cases),
        recall=measure("recall", cases),
        cost=cost,
        saving_against_approving_all=measure("cost", replace(cases, flagged=nobody)) - cost,
        saving_against_half=measure("cost", at_half) - cost,
    )


def strategy_table(cases: Cases) -> list[Outcome]:
    """Round cut-offs, from the most lenient to the strictest."""
    cut_offs = _telling(cases, _ROUND)
    if len(cut_offs) < _FEWEST_LINES:
        cut_offs = sorted({*cut_offs, *_telling(cases, {k / 100 for k in range(1, 100)})})
    return [outcome_of(cases, threshold) for threshold in reversed(cut_offs)]


def _telling(cases: Cases, cut_offs: set[float]) -> list[float]:
    """In rising order, those that part the cases, each in a way of its own."""
    scores = cases.prediction if cases.ruled is None else cases.prediction[cases.ruled < 0]
    by_count = {int(above(scores, cut).sum()): cut for cut in sorted(cut_offs)}
    return [cut for flagged, cut in by_count.items() if 0 < flagged < len(scores)]


def gains_table(cases: Cases) -> list[Gain]:
    sweep, shares = Sweep.of(cases), np.arange(1, 11) / 10
    gains = np.interp(shares, sweep.flagged, sweep.recall)
    return [
        Gain(top_share=share, gain=gain, lift=gain / share)
        for share, gain in zip(shares, gains, strict=True)
    ]
