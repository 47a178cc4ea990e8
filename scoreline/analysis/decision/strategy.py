"""What a cut-off does for the business: the strategy table, gains and lift."""

from dataclasses import replace

import numpy as np

from scoreline.analysis.decision.cutoffs import Sweep
from scoreline.analysis.decision.decision_figures import Gain, Outcome
from scoreline.model.policy import cut_at
from scoreline.statistics.metrics import Cases, measure, ratio

_SHARES_FLAGGED = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8)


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
    """Cut-offs from the most lenient to the strictest."""
    sweep = Sweep.after_rules(cases)
    places = dict.fromkeys(int(np.abs(sweep.flagged - s).argmin()) for s in _SHARES_FLAGGED)
    return [outcome_of(cases, threshold) for threshold in sweep.threshold[list(places)].tolist()]


def gains_table(cases: Cases) -> list[Gain]:
    sweep, shares = Sweep.of(cases), np.arange(1, 11) / 10
    gains = np.interp(shares, sweep.flagged, sweep.recall)
    return [
        Gain(top_share=share, gain=gain, lift=gain / share)
        for share, gain in zip(shares, gains, strict=True)
    ]
