"""From the `decision` params and out-of-fold predictions to a policy."""

from typing import cast

import numpy as np
import pandas as pd

from scoreline.analysis.decision.conformal import coverage_table, fit_interval
from scoreline.analysis.decision.cutoffs import Sweep, aimed_threshold, least_cost_threshold
from scoreline.analysis.decision.decision_figures import (
    CutOffFigures,
    DecisionFigures,
    LikeliestFigures,
    RangeFigures,
)
from scoreline.analysis.decision.grades import grade_table, make_grades
from scoreline.analysis.decision.strategy import gains_table, outcome_of, strategy_table
from scoreline.core.errors import UserError
from scoreline.core.schema import Decision
from scoreline.core.tasks import Task, logit, sigmoid
from scoreline.features.features import Features
from scoreline.model.model import Points
from scoreline.model.policy import COST_FN, COST_FP, Costs, Policy, Rule, break_even
from scoreline.splitting.rows import Rows
from scoreline.statistics.metrics import Cases


def rule_of(decision: Decision) -> Rule:
    if decision.threshold is not None:
        return "fixed"
    if aims := [name for name, value in decision.aim if value is not None]:
        return cast(Rule, aims[0])
    per_case = isinstance(decision.cost_fn, str) or isinstance(decision.cost_fp, str)
    return "per_case" if per_case else "cost"


def make_costs(decision: Decision, frame: pd.DataFrame, features: Features) -> Costs:
    """`frame` holds the featurized training rows."""
    per_case = Features(special=features.special, headers=features.headers)
    typical = {}
    for key, column in (("fn", COST_FN), ("fp", COST_FP)):
        cost, where = getattr(decision, f"cost_{key}"), f"decision.cost_{key}"
        if isinstance(cost, str):
            per_case = per_case.adding(column, cost, frame, where)
            values = per_case.apply(frame)[column]
            if not (values > 0).any():
                raise UserError(f"params.yaml: {where} is above 0 for no training row.")
            cost = values[values > 0].median()
        typical[key] = 1.0 if cost is None else cost
    return Costs(**typical, per_case=per_case if per_case.features else Features())


def balancing_costs(rows: Rows) -> Costs:
    """For a study that sets no costs: to miss all events costs as much as to flag all the rest.

    Equal costs would flag no one where events are rare. These break even at the event rate, which
    for true probabilities gives the most recall less false positive rate (Youden's J).
    """
    rate = np.average(rows.y, weights=rows.weight)
    # Rounded, so that the report can quote the very costs that were used.
    ratio = float(f"{max(rate, 1 - rate) / min(rate, 1 - rate):.2g}")
    return Costs(fn=ratio) if rate < 0.5 else Costs(fp=ratio)


def make_policy(
    decision: Decision, task: Task, cases: Cases, costs: Costs, points: Points | None
) -> Policy:
    """`cases` are the champion's out-of-fold predictions, with their costs."""
    words = {"action": decision.action, "adverse": decision.adverse}
    if task.name == "regression":
        return Policy(**words, interval=fit_interval(cases, decision.coverage))
    if task.name == "multiclass":
        return Policy(**words)
    rule = rule_of(decision)
    threshold = _threshold(decision, rule, cases, costs, points)
    grades = make_grades(cases, decision.grades)
    return Policy(**words, rule=rule, threshold=threshold, costs=costs, grades=grades)


def _threshold(
    decision: Decision, rule: Rule, cases: Cases, costs: Costs, points: Points | None
) -> float:
    if decision.threshold is not None:
        return decision.threshold
    if rule == "cost":
        return least_cost_threshold(cases)
    if rule == "per_case":
        return float(break_even(costs.fn, costs.fp))
    aim = getattr(decision.aim, rule)
    if rule == "points":
        if points is None:
            raise UserError(
                "params.yaml: decision.aim.points needs a scorecard as the champion. "
                "Name one in select.champion."
            )
        low, high = points.of(logit(np.sort(cases.prediction)[[-1, 0], None]))
        if not low < aim <= high:
            raise UserError(
                f"params.yaml: decision.aim.points is {aim}, but the cases score from {low} to "
                f"{high} points, so all would get the same decision."
            )
        # Cases below that many points are flagged; the cut lies halfway to the next whole point.
        return float(sigmoid(np.array((points.offset - aim + 0.5) / points.factor)))
    threshold = aimed_threshold(cases, rule, aim)
    if threshold is None:
        raise UserError(
            f"params.yaml: decision.aim.precision is {aim}, but no cut-off reaches more than "
            f"{np.nanmax(Sweep.of(cases).precision):.3f} out of fold."
        )
    return threshold


def describe(policy: Policy, cases: Cases, points: Points | None = None) -> DecisionFigures:
    """What the policy does to these decided cases, for `git diff` and the report."""
    if policy.interval is not None:
        return RangeFigures(interval=coverage_table(cases, policy.interval))
    if policy.grades is None or policy.rule is None:
        return LikeliestFigures(rule="likeliest_class")
    strategy = strategy_table(cases)
    for row in strategy:
        row.flagged_below_points = _in_points(row.threshold, points)
    one_cut_off = None if policy.rule == "per_case" else policy.threshold
    return CutOffFigures(
        rule=policy.rule,
        threshold=policy.threshold,
        flagged_below_points=_in_points(one_cut_off, points),
        outcome=outcome_of(cases),
        grades=grade_table(cases, policy.grades),
        strategy=strategy,
        gains=gains_table(cases),
    )


def _in_points(threshold: float | None, points: Points | None) -> int | None:
    """The score below which a case is flagged."""
    if points is None or threshold is None or not 0 < threshold < 1:
        return None
    return int(np.ceil(points.offset - points.factor * logit(np.array(threshold)) - 1e-6))
