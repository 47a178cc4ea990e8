"""From the `decision` params and out-of-fold predictions to a policy, and its reason codes."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import cast

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import Values
from scoreline.core.schema import BlankReason, ColumnReason, Decision, are_points
from scoreline.core.tasks import logit, sigmoid
from scoreline.decision.cutoffs import Sweep, aimed_threshold, least_cost_threshold
from scoreline.decision.strategy import (
    prediction_bands,
    probability_cut_offs,
)
from scoreline.features.features import Features
from scoreline.model.forecast import Lending
from scoreline.model.model import Ensemble, Points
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
from scoreline.model.reasons import CUT_OFF, InputReason, ReasonCodes, Sentence, counted_against
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Rows, sample_rows
from scoreline.statistics.disclosure import fewest_people, outer_range, shared_range
from scoreline.statistics.metrics import Cases

# A grade holds at least this share of the cases, and this many.
_SMALLEST_SHARE, _FEWEST_ROWS = 0.02, 20
# A prediction interval is fitted apart in each band of the prediction.
_ROWS_A_BAND = 200
# Enough to meet each input's best bin, and few enough for a forest's contributions.
_SAMPLED_ROWS = 300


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
    places = grades.of(cases.prediction)
    graded = [cases.take(places == place) for place in range(len(grades.names))]
    sizes = np.array([len(own.y) for own in graded])
    if sizes.min() < max(_FEWEST_ROWS, _SMALLEST_SHARE * sizes.sum()):
        return min(int(sizes.argmin()), len(sizes) - 2)
    rises = np.diff([own.mean(own.y) for own in graded])
    return int(rises.argmin()) if rises.min() <= 0 else None


def fit_interval(cases: Cases, coverage: float) -> Interval:
    """A conformal prediction interval from out-of-fold errors, in each band of the prediction.

    Each side misses half of what is allowed, so skewed errors give a skewed interval.
    """
    knots, offsets, never_negative = [], [], cases.y.min() >= 0
    for band in prediction_bands(cases.prediction, _ROWS_A_BAND):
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
        first_flagged = [draft.actions[name] for name in bands.names].index(True)
        threshold = float(bands.edges[first_flagged - 1])
    else:
        threshold = _threshold(decision, draft.rule, cases, draft.costs, points)
    grades, ladder = make_grades(cases, decision.grades), decision.ladder if draft.actions else []
    settled = {"threshold": threshold, "bands": bands, "grades": grades, "ladder": ladder}
    return draft.model_copy(update=settled)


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
    reach = getattr(Sweep.of(cases, with_rules=True), rule)
    # Rules count towards an aim, and no cut-off can undo what they decide.
    if cases.ruled is not None and rule != "precision" and not reach[0] <= aim <= reach[-1]:
        raise UserError(
            f"params.yaml: decision.aim.{rule} is {aim}, but after decision.rules a cut-off can "
            f"give only {reach[0]:.3f} to {reach[-1]:.3f} out of fold."
        )
    if (threshold := aimed_threshold(cases, rule, aim)) is None:
        raise UserError(
            f"params.yaml: decision.aim.precision is {aim}, but no cut-off reaches more than "
            f"{np.nanmax(reach):.3f} out of fold."
        )
    return threshold


def with_reasons(policy: Policy, roles: Roles, champion: Ensemble, rows: Rows) -> Policy:
    """The policy, with all that explains its decisions. `rows` are the training rows.

    It has codes only if params give one, to an input or a rule. An input without a code then goes
    by its own name and label. To pass over it would put a lesser reason in the letter in place of
    the true one.
    """
    given, labels = roles.mapped("reasons"), roles.mapped("labels")
    of_cut_off, changes = roles.params.columns.reasons.get(CUT_OFF), dict[str, object]()
    if given or of_cut_off or any(rule.code for rule in roles.params.decision.rules.values()):
        inputs = (one.name for one in champion.inputs)
        changes["codes"] = ReasonCodes(inputs=[_worded(n, labels.get(n, n), given) for n in inputs])
    if policy.rule == "per_case":
        costs, entry = policy.costs.per_case, of_cut_off or ColumnReason(code=CUT_OFF)
        names = listing(labels.get(name, name) for name in sorted(costs.sources(costs.names)))
        text = f"The case's own cut-off, the break-even for its {names}, is stricter than usual"
        changes["cut_off_reason"] = Sentence(code=entry.code, text=entry.text or text)
    return with_best_cases(policy.model_copy(update=changes), champion, rows)


def with_best_cases(policy: Policy, champion: Ensemble, rows: Rows) -> Policy:
    """The policy, with the least that each input counts against a case under this champion.

    That is the mean of the five best people, since the very best would give away her own value.
    """
    if policy.rule is None:
        return policy
    sample = rows.take(sample_rows(len(rows), _SAMPLED_ROWS))
    against = counted_against(champion, Values.of(sample.frame, champion.inputs), policy.adverse)
    if sample.groups is not None:
        against = pd.DataFrame(against).groupby(sample.groups).min().to_numpy()
    least = np.sort(against, axis=0)[: fewest_people(sample.groups)].mean(axis=0)
    return policy.model_copy(update={"least_against": np.floor(least).tolist()})


def _worded(name: str, label: str, given: Mapping[str, ColumnReason]) -> InputReason:
    entry = given.get(name, ColumnReason(code=name))
    shared = (one.text for one in given.values() if one.code == entry.code and one.text)
    usual = Sentence(code=entry.code, text=entry.text or next(shared, label))
    if isinstance(entry.blank, BlankReason):
        blank = Sentence(code=entry.blank.code, text=entry.blank.text)
    else:
        # "Income is low" would be untrue of an income that was not given.
        blank = Sentence(code=entry.code, text=entry.blank or f"{label}: not given")
    return InputReason(name=name, usual=usual, blank=blank)


def uncoded_lines(policy: Policy) -> list[str]:
    """For the terminal and the report: what a letter would have to call by its bare name."""
    if policy.codes is None:
        return []
    adverse = [r for r in policy.knock_outs.rules if policy.actions[r.action] == policy.adverse]
    inputs = [one.name for one in policy.codes.inputs if one.usual.code == one.name]
    if policy.cut_off_reason and policy.cut_off_reason.code == CUT_OFF:
        inputs.append(CUT_OFF)
    bare = {
        "columns.reasons": inputs,
        "decision.rules": [rule.name for rule in adverse if rule.code == rule.name],
    }
    return [
        f"These have no code under {key}, so their names stand in for one: {listing(names)}."
        for key, names in bare.items()
        if names
    ]
