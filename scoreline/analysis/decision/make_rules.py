"""From `decision.rules` and `decision.bands` to their stored forms."""

import numpy as np
import pandas as pd

from scoreline.core.actions import are_points
from scoreline.core.errors import UserError
from scoreline.core.schema import Decision
from scoreline.core.tasks import logit, sigmoid
from scoreline.features.features import Features
from scoreline.model.knock_outs import KnockOut, KnockOuts
from scoreline.model.model import Points
from scoreline.model.policy import Bands
from scoreline.statistics.metrics import Cases


def make_knock_outs(decision: Decision, frame: pd.DataFrame, features: Features) -> KnockOuts:
    """`frame` holds the featurized training rows."""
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
    """A case under that many points is above that probability."""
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
    # Halfway to the next whole point, where no rounding can change the side.
    return sigmoid((points.offset - np.array(cuts) + 0.5) / points.factor)
