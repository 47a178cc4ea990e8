"""From the `decision` params and out-of-fold predictions to a policy."""

from string import ascii_uppercase
from typing import cast

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.schema import Decision, are_points
from scoreline.core.tasks import logit, sigmoid
from scoreline.decision.cutoffs import Sweep, aimed_threshold, least_cost_threshold
from scoreline.decision.strategy import (
    CutOffFigures,
    DecisionFigures,
    Grade,
    LikeliestFigures,
    Portfolio,
    RangeCoverage,
    RangeFigures,
    gains_table,
    lift_table,
    points_cut_off,
    probability_cut_offs,
)
from scoreline.features.features import Features
from scoreline.model.forecast import Lending
from scoreline.model.model import Points
from scoreline.model.policy import (
    COST_FN,
    COST_FP,
    Bands,
    Costs,
    Grades,
    Interval,
    KnockOut,
    KnockOuts,
    Policy,
    Rule,
    break_even,
)
from scoreline.splitting.rows import Rows
from scoreline.statistics.disclosure import outer_range, shared_range
from scoreline.statistics.metrics import Cases

# A grade holds at least this share of the cases, and this many.
_SMALLEST_SHARE, _FEWEST_ROWS = 0.02, 20
# A prediction interval is fitted apart in each band of the prediction.
_ROWS_A_BAND, _MOST_BANDS = 200, 10


def make_knock_outs(decision: Decision, frame: pd.DataFrame, features: Features) -> KnockOuts:
    """`decision.rules` as a model file stores them. `frame` holds the featurized training rows."""
    if not decision.rules:
        return KnockOuts()
    conditions, rules = features.emptied(), []
    for place, (name, rule) in enumerate(decision.rules.items()):
        column, where = f"_rule_{place}", f"decision.rules.{name}.when"
        conditions = conditions.adding(column, rule.when, frame, where)
        values = conditions.only([column]).computed(frame, len(frame))[column]
        if not np.isin(values[~np.isnan(values)], (0, 1)).all():
            raise UserError(
                f"params.yaml: {where} must be true or false, as dti > 40 is, but it is a number."
            )
        code, reason = rule.code or name, rule.reason or name
        rules.append(KnockOut(name=name, action=rule.action, code=code, reason=reason))
    made = KnockOuts(rules=rules, conditions=conditions)
    if (made.fired(frame, len(frame)) >= 0).all():
        raise UserError(
            "params.yaml: decision.rules decide every training row, so none is left for the "
            "score. A rule needs to name only the exceptions: decision.bands decide the rest."
        )
    return made


def idle_rules(knock_outs: KnockOuts, frame: pd.DataFrame) -> list[str]:
    """Lines for the terminal. Such a rule may be right, if past policy kept its cases out."""
    fired = set(knock_outs.fired(frame, len(frame)).tolist())
    return [
        f"The rule {rule.name} decides no training row, so the report cannot show its effect."
        for place, rule in enumerate(knock_outs.rules)
        if place not in fired
    ]


def make_bands(decision: Decision, cases: Cases, points: Points | None) -> Bands | None:
    if not decision.bands:
        return None
    names, edges = list(decision.bands), list(decision.bands.values())[:-1]
    if not are_points(decision.bands):
        return Bands(names=names, edges=np.array(edges))
    lowest = [int(edge) for edge in edges]
    cuts = points_as_probabilities(lowest, cases, points, "decision.bands")
    return Bands(names=names, edges=cuts, lowest_points=lowest)


def points_as_probabilities(
    cuts: list[int], cases: Cases, points: Points | None, where: str
) -> np.ndarray:
    """Cut-offs in points as probabilities, checked against the points that the cases reach."""
    if points is None:
        raise UserError(
            f"params.yaml: {where} needs a scorecard as the champion, since it is in points. "
            "Name one in select.champion."
        )
    low, high = points.of(logit(np.sort(cases.prediction)[[-1, 0], None]))
    if not any(low < cut <= high for cut in cuts):
        raise UserError(
            f"params.yaml: {where} is {' and '.join(map(str, cuts))}, but the cases score from "
            f"{low} to {high} points, so all would get the same decision."
        )
    return probability_cut_offs(cuts, points)


def make_grades(cases: Cases, wanted: int | dict[str, float]) -> Grades:
    """Up to so many risk grades whose event rates rise, or the user's own master scale."""
    if isinstance(wanted, dict):
        return Grades(names=list(wanted), edges=np.array(list(wanted.values())[:-1]))
    # Halfway between equal steps of log-odds, which crowd the middle grades, and equal counts,
    # which blur the riskiest.
    log_odds = logit(cases.prediction.clip(1e-9, 1 - 1e-9))
    steps = np.linspace(0, 1, wanted + 1)[1:-1]
    low, high = np.quantile(log_odds, [0.01, 0.99])
    middle = sigmoid((low + steps * (high - low) + np.quantile(log_odds, steps)) / 2)
    edges = np.unique([float(f"{edge:.3g}") for edge in middle])
    while len(edges) and (weak := _weakest_edge(cases, _lettered(edges))) is not None:
        edges = np.delete(edges, weak)
    return _lettered(edges)


def _lettered(edges: np.ndarray) -> Grades:
    return Grades(names=list(ascii_uppercase[: len(edges) + 1]), edges=edges)


def _weakest_edge(cases: Cases, grades: Grades) -> int | None:
    """An edge to remove: one beside a tiny grade, or one that the event rate does not rise over."""
    table = grade_table(cases, grades)
    sizes = np.array([grade.rows for grade in table])
    if sizes.min() < max(_FEWEST_ROWS, _SMALLEST_SHARE * sizes.sum()):
        return min(int(sizes.argmin()), len(sizes) - 2)
    rises = np.diff([grade.event_rate for grade in table])
    return int(rises.argmin()) if rises.min() <= 0 else None


def grade_table(cases: Cases, grades: Grades) -> list[Grade]:
    places = grades.of(cases.prediction)
    table = []
    for place, name in enumerate(grades.names):
        rows = cases.take(places == place)
        table.append(
            Grade(
                grade=name,
                up_to=float(np.append(grades.edges, 1)[place]),
                rows=len(rows.y),
                share=cases.mean(places == place),
                probability=rows.mean(rows.prediction),
                event_rate=rows.mean(rows.y),
            )
        )
    return table


def _bands(prediction: np.ndarray, rows_a_band: int) -> list[np.ndarray]:
    """Row masks for bands of about equal size. Equal predictions share a band."""
    count = int(np.clip(len(prediction) // rows_a_band, 1, _MOST_BANDS))
    edges = np.quantile(prediction, np.arange(1, count) / count)
    places = edges.searchsorted(prediction)
    return [places == place for place in np.unique(places)]


def fit_interval(cases: Cases, coverage: float) -> Interval:
    """A conformal prediction interval from out-of-fold errors, in each band of the prediction.

    Each side misses half of what is allowed, so skewed errors give a skewed interval.
    """
    knots, offsets, never_negative = [], [], cases.y.min() >= 0
    for band in _bands(cases.prediction, _ROWS_A_BAND):
        errors, weight = (cases.y - cases.prediction)[band], cases.weight[band]
        # The conformal rank: a new case is one more among the band's.
        level = min(1, (1 + coverage) / 2 * (1 + 1 / len(errors)))
        low, high = np.quantile(
            np.stack([-errors, errors]), level, axis=1, weights=weight, method="inverted_cdf"
        )
        groups = None if cases.groups is None else cases.groups[band]
        (least, most), outer = shared_range(errors, groups), outer_range(errors, groups, 0.1)
        # On few rows that rank is one of the largest errors, which are not to be stored.
        low, high = -outer[0] if -low < least else low, outer[1] if high > most else high
        if never_negative and np.average(cases.y[band] == 0, weights=weight) > 1 - level:
            # Zero is a usual outcome here, so every row's interval must reach it.
            low = max(low, cases.prediction[band].max())
        knots.append(np.median(cases.prediction[band]))
        offsets.append((min(-low, 0), max(high, 0)))
    lower, upper = np.array(offsets).T
    if never_negative and knots[0] > 0:
        # Below the first band, the lower bound shrinks with the prediction.
        knots, lower, upper = [0.0, *knots], np.append(0, lower), np.append(upper[0], upper)
    floor = 0.0 if never_negative else None
    return Interval(coverage=coverage, knots=np.array(knots), lower=lower, upper=upper, floor=floor)


def coverage_table(cases: Cases, interval: Interval) -> RangeCoverage:
    """How often the interval held the outcome: in all, and by band of prediction."""

    def figures(rows: Cases) -> RangeCoverage:
        lower, upper = interval.of(rows.prediction)
        return RangeCoverage(
            start=rows.prediction.min(),
            end=rows.prediction.max(),
            rows=len(rows.y),
            coverage=rows.mean((lower <= rows.y) & (rows.y <= upper)),
            mean_width=rows.mean(upper - lower),
        )

    bands = [figures(cases.take(band)) for band in _bands(cases.prediction, 100)]
    return figures(cases).model_copy(update={"aim": interval.coverage, "by_band": bands})


def rule_of(decision: Decision) -> Rule:
    if decision.threshold is not None or decision.bands:
        return "fixed"
    if aims := [name for name, value in decision.aim if value is not None]:
        return cast(Rule, aims[0])
    per_case = isinstance(decision.cost_fn, str) or isinstance(decision.cost_fp, str)
    return "per_case" if per_case else "cost"


def make_costs(decision: Decision, frame: pd.DataFrame, features: Features) -> Costs:
    """The two costs as a model file stores them. `frame` holds the featurized training rows."""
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
        if decision.amount is not None:
            raise UserError("params.yaml: decision.amount is for a binary task only.")
        return Policy(action=decision.action, adverse=decision.adverse)
    knock_outs = make_knock_outs(decision, rows.frame, features)
    used = {*decision.ladder, *(rule.action for rule in knock_outs.rules)}
    return Policy(
        action=decision.flag_words,
        adverse=decision.adverse,
        rule=rule_of(decision),
        costs=costs if decision.has_costs else balancing_costs(rows),
        lending=Lending.stated(decision, rows.frame, features),
        knock_outs=knock_outs,
        actions={name: flags for name, flags in decision.flags.items() if name in used},
    )


def make_policy(decision: Decision, draft: Policy, cases: Cases, points: Points | None) -> Policy:
    """Complete the draft with its cut-off and grades, or with a regression's interval.

    `cases` are the champion's out-of-fold predictions, as `draft.before_score` leaves them.
    """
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
    policy: Policy, decision: Decision, cases: Cases, rows: Rows, points: Points | None = None
) -> DecisionFigures:
    """What the policy does to these rows, given as decided `cases`."""
    if policy.interval is not None:
        lift = lift_table(cases, rows.task.exposures(rows.frame))
        return RangeFigures(interval=coverage_table(cases, policy.interval), lift=lift)
    if policy.grades is None or policy.rule is None:
        return LikeliestFigures(rule="likeliest_class")
    portfolio = Portfolio(policy, decision, cases, rows.frame, points)
    one_cut_off = None if policy.rule == "per_case" else policy.threshold
    rules, bands = portfolio.steps()
    grades, places = grade_table(cases, policy.grades), policy.grades.of(cases.prediction)
    for place, grade in enumerate(grades):
        grade.money = portfolio.money(places == place)
    return CutOffFigures(
        rule=policy.rule,
        threshold=policy.threshold,
        flagged_below_points=points_cut_off(one_cut_off, points),
        outcome=portfolio.effect(),
        rules=rules,
        bands=bands,
        grades=grades,
        strategy=portfolio.strategy(),
        score_bands=portfolio.score_bands(),
        gains=gains_table(cases),
    )
