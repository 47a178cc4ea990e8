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
from scoreline.analysis.decision.make_rules import (
    make_bands,
    make_knock_outs,
    points_as_probabilities,
)
from scoreline.analysis.decision.policy_steps import step_tables
from scoreline.analysis.decision.strategy import gains_table, outcome_of, strategy_table
from scoreline.core.errors import UserError
from scoreline.core.schema import Decision
from scoreline.core.tasks import logit
from scoreline.features.features import Features
from scoreline.model.model import Points
from scoreline.model.policy import COST_FN, COST_FP, Costs, Policy, Rule, break_even
from scoreline.splitting.rows import Rows
from scoreline.statistics.metrics import Cases


def rule_of(decision: Decision) -> Rule:
    if decision.threshold is not None or decision.bands:
        return "fixed"
    if aims := [name for name, value in decision.aim if value is not None]:
        return cast(Rule, aims[0])
    per_case = isinstance(decision.cost_fn, str) or isinstance(decision.cost_fp, str)
    return "per_case" if per_case else "cost"


def make_costs(decision: Decision, frame: pd.DataFrame, features: Features) -> Costs:
    """`frame` holds the featurized training rows."""
    per_case = features.emptied()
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


def draft_policy(decision: Decision, rows: Rows, features: Features) -> Policy:
    """All of a policy that needs no model: its words, costs and rules."""
    costs = make_costs(decision, rows.frame, features)
    if rows.task.name != "binary":
        return Policy(action=decision.action, adverse=decision.adverse)
    knock_outs = make_knock_outs(decision, rows.frame, features)
    used = {*decision.ladder, *(rule.action for rule in knock_outs.rules)}
    return Policy(
        action=decision.flag_words,
        adverse=decision.adverse,
        rule=rule_of(decision),
        costs=costs if decision.has_costs else balancing_costs(rows),
        knock_outs=knock_outs,
        actions={name: flags for name, flags in decision.flags.items() if name in used},
    )


def make_policy(decision: Decision, draft: Policy, cases: Cases, points: Points | None) -> Policy:
    """`cases` are the champion's out-of-fold predictions, as `draft.before_score` leaves them."""
    if cases.prediction.ndim == 2:
        return draft
    if draft.rule is None:
        return draft.model_copy(update={"interval": fit_interval(cases, decision.coverage)})
    if bands := make_bands(decision, cases, points):
        threshold = float(
            bands.edges[[draft.actions[name] for name in bands.names].index(True) - 1]
        )
    else:
        threshold = _threshold(decision, draft.rule, cases, draft.costs, points)
    settled = {
        "threshold": threshold,
        "bands": bands,
        "grades": make_grades(cases, decision.grades),
    }
    ladder = decision.ladder if draft.actions else []
    return draft.model_copy(update=settled | {"ladder": ladder})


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
        return float(points_as_probabilities([aim], cases, points, "decision.aim.points")[0])
    _check_within_reach(cases, rule, aim)
    threshold = aimed_threshold(cases, rule, aim)
    if threshold is None:
        raise UserError(
            f"params.yaml: decision.aim.precision is {aim}, but no cut-off reaches more than "
            f"{np.nanmax(Sweep.after_rules(cases).precision):.3f} out of fold."
        )
    return threshold


def _check_within_reach(cases: Cases, rule: Rule, aim: float) -> None:
    """Rules count towards an aim, and no cut-off can undo what they decide."""
    if cases.ruled is None or rule == "precision":
        return
    least, most = getattr(Sweep.after_rules(cases), rule)[[0, -1]]
    if not least <= aim <= most:
        raise UserError(
            f"params.yaml: decision.aim.{rule} is {aim}, but after decision.rules a cut-off can "
            f"give only {least:.3f} to {most:.3f} out of fold."
        )


def describe(
    policy: Policy, cases: Cases, frame: pd.DataFrame, points: Points | None = None
) -> DecisionFigures:
    """What the policy does to these decided cases, for `git diff` and the report."""
    if policy.interval is not None:
        return RangeFigures(interval=coverage_table(cases, policy.interval))
    if policy.grades is None or policy.rule is None:
        return LikeliestFigures(rule="likeliest_class")
    strategy = strategy_table(cases)
    for row in strategy:
        row.flagged_below_points = _in_points(row.threshold, points)
    one_cut_off = None if policy.rule == "per_case" else policy.threshold
    rules, bands = step_tables(policy, cases, frame)
    return CutOffFigures(
        rule=policy.rule,
        threshold=policy.threshold,
        flagged_below_points=_in_points(one_cut_off, points),
        outcome=outcome_of(cases),
        rules=rules,
        bands=bands,
        grades=grade_table(cases, policy.grades),
        strategy=strategy,
        gains=gains_table(cases),
    )


def _in_points(threshold: float | None, points: Points | None) -> int | None:
    """The score below which a case is flagged."""
    if points is None or threshold is None or not 0 < threshold < 1:
        return None
    return int(np.ceil(points.offset - points.factor * logit(np.array(threshold)) - 1e-6))
