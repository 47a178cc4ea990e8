"""From scores to the columns that `scoreline score` writes."""

from collections.abc import Mapping, Sequence

from scoreline.model.file import ModelFile
from scoreline.model.policy import COST_FN, COST_FP, TIE, Policy
from scoreline.scoring.scorer import class_values
from scoreline.scoring.sql.decision_columns import decision_sql
from scoreline.scoring.sql.member_scores import points_of
from scoreline.scoring.sql.writer import Writer


def result_columns(
    sql: Writer,
    file: ModelFile,
    scores: Sequence[str],
    computed: Mapping[str, str],
    exposure: str | None,
) -> dict[str, str]:
    """SQL by column. `computed` holds the policy's expressions: costs and rules' conditions."""
    if file.task.name == "regression":
        return _regression(sql, file.policy, scores[0], exposure)
    classes = class_literals(sql, file)
    if file.task.name == "binary":
        return _binary(sql, file, classes, scores[0], computed)
    chances = sql.softmax(scores)
    top = sql.greatest(chances)
    branches = "".join(
        f" WHEN {chance} >= {top} - {sql.number(TIE)} THEN {name}"
        for chance, name in zip(chances, classes, strict=True)
    )
    names = [f"probability_{name}" for name in file.task.classes]
    return {"prediction": f"CASE{branches} END", **dict(zip(names, chances, strict=True))}


def class_literals(sql: Writer, file: ModelFile) -> list[str]:
    return [
        sql.text(value) if isinstance(value, str) else str(value).upper()
        for value in class_values(file.task.classes).tolist()
    ]


def _regression(sql: Writer, policy: Policy, score: str, exposure: str | None) -> dict[str, str]:
    if exposure is not None:
        exposure = sql.bounded(exposure)
        score = sql.name(f"CASE WHEN {exposure} >= 0 THEN {sql.bounded(score)} * {exposure} END")
    results = {"prediction": score}
    if interval := policy.interval:
        for name, offsets in (("lower", interval.lower), ("upper", interval.upper)):
            bound = f"{score} + {sql.interpolated(score, interval.knots, offsets)}"
            if interval.floor is not None and name == "lower":
                bound = sql.clip(bound, low=interval.floor)
            if exposure is not None:
                bound = f"CASE WHEN {exposure} = 0 THEN 0 ELSE {bound} END"
            results[name] = bound
    return results


def _binary(
    sql: Writer, file: ModelFile, classes: Sequence[str], score: str, computed: Mapping[str, str]
) -> dict[str, str]:
    policy = file.policy
    chance = sql.name(sql.sigmoid(score))
    above = f"{chance} > {_threshold(sql, policy, computed)} + {sql.number(TIE)}"
    conditions = [computed[name] for name in policy.knock_outs.conditions.names]
    decided = decision_sql(sql, policy, conditions, chance, above)
    results = {
        "prediction": f"CASE WHEN {decided.flagged} THEN {classes[1]} ELSE {classes[0]} END",
        "probability": chance,
        **decided.columns,
    }
    if grades := policy.grades:
        names = [sql.text(name) for name in grades.names]
        results["grade"] = sql.stepwise(chance, (grades.edges + TIE).tolist(), names)
    if points := file.champion.points:
        results["points"] = f"CAST({points_of(sql, points, score)} AS BIGINT)"
    return results


def _threshold(sql: Writer, policy: Policy, costs: Mapping[str, str]) -> str:
    """As `break_even` of `Costs.of`, where each case has its own."""
    if policy.rule != "per_case":
        return sql.number(policy.threshold)
    missed, false_alarm = (
        sql.clip(f"COALESCE({costs[name]}, {sql.number(typical)})", low=0)
        if name in costs
        else sql.name(sql.number(typical))
        for name, typical in ((COST_FN, policy.costs.fn), (COST_FP, policy.costs.fp))
    )
    both = sql.total([missed, false_alarm])
    return f"COALESCE({false_alarm} / NULLIF({both}, 0), 1)"
