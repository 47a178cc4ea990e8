"""What each rule and each band does to some cases."""

import numpy as np
import pandas as pd

from scoreline.analysis.decision.decision_figures import Step
from scoreline.model.policy import Policy
from scoreline.statistics.estimates import share_estimate
from scoreline.statistics.metrics import Cases, ratio, row_costs


def step_tables(policy: Policy, cases: Cases, frame: pd.DataFrame) -> tuple[list[Step], list[Step]]:
    """The rules' and the bands'. Each decided case is in one row, so shares and costs add up."""
    if not policy.actions:
        return [], []
    fired = policy.knock_outs.fired(frame, len(frame))
    by_score = policy.band_of(cases.prediction, frame)
    score_flags = np.array([policy.actions[name] for name in policy.ladder])[by_score]
    rules = []
    for place, rule in enumerate(policy.knock_outs.rules):
        rules.append(step := _step(rule.name, rule.action, cases, fired == place))
        own = cases.take(fired == place)
        step.overrules_score = own.mean(own.chosen != score_flags[fired == place])
    bands = [
        _step(name, name, cases, (fired < 0) & (by_score == place))
        for place, name in enumerate(policy.ladder)
    ]
    return rules, bands


def _step(name: str, action: str, cases: Cases, rows: np.ndarray) -> Step:
    own = cases.take(rows)
    events = share_estimate(own, own.y == 1)
    return Step(
        name=name,
        action=action,
        rows=len(own.y),
        share=cases.mean(rows),
        probability=own.mean(own.prediction),
        event_rate=events.value,
        event_rate_low=events.low,
        event_rate_high=events.high,
        cost=ratio(np.sum(own.weight * row_costs(own)), cases.weight.sum()),
    )
