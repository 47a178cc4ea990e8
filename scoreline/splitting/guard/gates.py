"""The ways into a decision, each of which is guarded: inputs, weights and decision expressions."""

from collections.abc import Iterable, Mapping

import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input, Inputs
from scoreline.core.schema import Decision
from scoreline.splitting.guard.censoring import censoring_warning
from scoreline.splitting.guard.leaks import Leak, LeakError, find_leaks
from scoreline.splitting.guard.outcome_traces import hidden_groups, outcome_traces
from scoreline.splitting.guard.oversampling import guard_sampling
from scoreline.splitting.guard.telling_terms import NONE, telling_terms
from scoreline.splitting.lineage import Lineage

# Weights with this few values are those of a sample's strata, which may well follow the outcome.
_STRATA = 20
_ALLOW = "If {} truly known when the decision is made, add {} to columns.allow."


def guard_study(inputs: Inputs, lineage: Lineage) -> None:
    """Stop at anything that would flatter the study's figures, and warn of what only may."""
    _guard_decisions(_decision_expressions(lineage.roles.params.decision), lineage)
    _guard_weight(lineage)
    guard_inputs([*inputs.usable, *inputs.spare], lineage)
    tabular = [item.name for item in inputs.usable if item.type != "text"]
    guard_sampling(tabular, lineage)
    _guard_groups(tabular, lineage)
    if warning := censoring_warning(lineage.rows, lineage.roles.time):
        print(warning)


def guard_inputs(inputs: list[Input], lineage: Lineage) -> None:
    rows = lineage.rows
    texts = {i.name: telling_terms(rows.frame[i.name], rows) for i in inputs if i.type == "text"}
    columns = rows.frame[[item.name for item in inputs]]
    if leaks := _leaks(columns.assign(**texts), lineage):
        leaks = [_with_terms(leak, texts) for leak in leaks]
        several = any(len(leak.columns) > 1 for leak in leaks)
        advice = (
            "If a column is filled in after the outcome, add it to columns.exclude in params.yaml. "
            + _ALLOW.format(*(("all on a line are", "them all") if several else ("it is", "it")))
        )
        raise _stop(leaks, advice, lineage)


def _with_terms(leak: Leak, texts: Mapping[str, pd.Series]) -> Leak:
    evidence = leak.evidence
    for name in (name for name in leak.columns if name in texts):
        if terms := [f'"{term}"' for term in texts[name].cat.categories if term != NONE]:
            evidence += f" (the most telling words of {name}: {', '.join(terms[:3])})"
    return Leak(leak.columns, evidence)


def _guard_groups(names: list[str], lineage: Lineage) -> None:
    allowed, rows = _allowed(names, lineage), lineage.rows
    if lineage.roles.params.split.method == "random":
        return
    for name in hidden_groups(rows, rows.frame[[name for name in names if name not in allowed]]):
        leak = Leak((name,), "rows with the same value share their outcome, as one household's do")
        advice = (
            "A model would recall it from the training rows. To test on other groups, set "
            f"split.method to group and split.column to {name} in params.yaml. If new cases will "
            "come from these same groups, with that outcome known, add it to columns.allow."
        )
        raise _stop([leak], advice, lineage)


def _guard_weight(lineage: Lineage) -> None:
    """A weight such as the realised loss would let the outcome choose which rows count."""
    frame = lineage.rows.frame
    names = [name for name in lineage.roles.listed("weight") if frame[name].nunique() > _STRATA]
    if leaks := _leaks(frame[names], lineage):
        advice = (
            "It is columns.weight in params.yaml, so it would tilt every model and figure. Remove "
            "it there and exclude it or, if it undoes how the rows were sampled, add it to "
            "columns.allow."
        )
        raise _stop(leaks, advice, lineage)


def _decision_expressions(decision: Decision) -> dict[str, str]:
    """All the SQL that sways a decision, by its key in params."""
    costs = {"decision.cost_fn": decision.cost_fn, "decision.cost_fp": decision.cost_fp}
    rules = {f"decision.rules.{name}.when": rule.when for name, rule in decision.rules.items()}
    return {key: sql for key, sql in (costs | rules).items() if isinstance(sql, str)}


def _guard_decisions(expressions: Mapping[str, str], lineage: Lineage) -> None:
    """Stop if SQL that sways decisions, given by its key in params, uses a protected column or
    gives the outcome away. Excluding a column from the inputs does not excuse it here."""
    frame, features = lineage.rows.frame, lineage.features
    for where, sql in expressions.items():
        start = features.emptied()
        compiled = start.adding("_value", sql, frame, where)
        used = sorted(compiled.sources(["_value"]))
        value = compiled.apply(frame[used])["_value"]
        for name, why in lineage.carrying(used, "protected").items():
            raise UserError(
                f"params.yaml: {where} uses {name}, but {why}. "
                "A protected column may sway no decision, so write it without that column."
            )
        if set(used) <= _allowed(used, lineage):
            continue
        parts = sorted({part for name in used for part in lineage.parts(name) if part in frame})
        columns = frame[list(dict.fromkeys([*used, *parts]))]
        leaks = _leaks(columns, lineage) or [
            Leak(tuple(used), f"as {where} joins them, {leak.evidence}")
            for leak in _leaks(value.to_frame(), lineage)
        ]
        if leaks:
            advice = (
                f"{where} in params.yaml rests on this, so its decisions would look better than "
                "they can be for new cases. Write it from what is known beforehand, such as the "
                f"amount lent. {_ALLOW.format('these are', 'them')}"
            )
            raise _stop(leaks, advice, lineage)


def _leaks(columns: pd.DataFrame, lineage: Lineage) -> list[Leak]:
    if columns.empty:
        return []
    special = lineage.roles.mapped("special")
    allowed = _allowed(columns.columns, lineage)
    leaks = find_leaks(lineage.rows, columns, allowed, special)
    return leaks or list(
        outcome_traces(lineage.rows, columns.loc[:, ~columns.columns.isin(allowed)])
    )


def _allowed(names: Iterable[str], lineage: Lineage) -> set[str]:
    """What is made only of columns that are known in time is known in time."""
    listed = set(lineage.roles.listed("allow"))
    made = (name for name in names if listed and set(lineage.raw_parts(name) or [name]) <= listed)
    return listed.union(made)


def _stop(leaks: list[Leak], advice: str, lineage: Lineage) -> LeakError:
    """A feature is traced to the file's columns, unless one of those is accused itself."""
    named = [name for leak in leaks for name in leak.columns]
    traced, columns = [], list(named)
    for leak in leaks:
        evidence = leak.evidence
        for name in leak.columns:
            if parts := lineage.raw_parts(name):
                evidence += f" ({name} is made from {' and '.join(parts)})"
                columns += parts if set(parts).isdisjoint(named) else []
        traced.append(Leak(leak.columns, evidence))
    return LeakError(lineage.rows.task.target, traced, advice, list(dict.fromkeys(columns)))
