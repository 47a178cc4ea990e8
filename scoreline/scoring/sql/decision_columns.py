"""`Policy.verdicts` as SQL: the rules in order, and then the bands."""

from collections.abc import Sequence
from dataclasses import dataclass

from scoreline.model.policy import TIE, Policy
from scoreline.scoring.sql.writer import Writer


@dataclass(frozen=True)
class DecisionSql:
    """`flagged` is a condition. `columns` are `decision` and `rule`, if the policy has them."""

    flagged: str
    columns: dict[str, str]


def decision_sql(
    sql: Writer, policy: Policy, conditions: Sequence[str], chance: str, above: str
) -> DecisionSql:
    """`above` is true past the cut-off, and each of `conditions` is 1 where its rule is true."""
    if not policy.actions:
        return DecisionSql(above, {})
    rules, names = policy.knock_outs.rules, [sql.text(name) for name in policy.ladder]
    if policy.bands:
        by_score = sql.stepwise(chance, (policy.bands.edges + TIE).tolist(), names)
    else:
        by_score = f"CASE WHEN {above} THEN {names[1]} ELSE {names[0]} END"
    decision = sql.name(by_rule(conditions, [sql.text(one.action) for one in rules], by_score))
    rule = by_rule(conditions, [sql.text(one.name) for one in rules], "CAST(NULL AS TEXT)")
    flagging = ", ".join(sql.text(name) for name, flags in policy.actions.items() if flags)
    return DecisionSql(f"{decision} IN ({flagging})", {"decision": decision, "rule": rule})


def by_rule(conditions: Sequence[str], results: Sequence[str], otherwise: str) -> str:
    """The result of the first rule that is true."""
    pairs = zip(conditions, results, strict=True)
    branches = "".join(f" WHEN {condition} = 1 THEN {result}" for condition, result in pairs)
    return f"CASE{branches} ELSE {otherwise} END" if branches else otherwise
