"""The ways into a decision, each of which is guarded: inputs, weights and decision expressions."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from scoreline.columns.record import is_number
from scoreline.columns.vocabulary import says
from scoreline.core.errors import UserError
from scoreline.core.inputs import Input, Inputs
from scoreline.core.schema import Decision
from scoreline.core.tasks import Task
from scoreline.core.texts import Texts, shown_terms
from scoreline.features.history import gauge_name
from scoreline.leakage.censoring import censoring_warning, why_follow_up
from scoreline.leakage.leaks import Leak, LeakError, find_leaks
from scoreline.leakage.questions import MOST_CLASSES
from scoreline.leakage.traces import guard_sampling, hidden_groups, outcome_traces
from scoreline.splitting.lineage import Lineage
from scoreline.splitting.rows import OUTCOME, Rows, sample_rows
from scoreline.statistics.disclosure import fewest_people
from scoreline.statistics.survival import EVENT

# A record of the outcome has a few wordings. Honest texts tell it by hundreds of words together,
# which is why the guard does not judge a word score.
_WORDINGS = 6
_ROWS = 20_000
NONE = "(none)"
# Weights with this few values are those of a sample's strata, which may well follow the outcome.
_STRATA = 20
_ALLOW = "If {} truly known when the decision is made, add {} to columns.allow."


def guard_study(inputs: Inputs, lineage: Lineage) -> None:
    """Stop at anything that would flatter the study's figures, and warn of what only may."""
    tabular = [item.name for item in inputs.usable if item.type != "text"]
    allowed = _allowed(tabular, lineage)
    doubted = lineage.rows.frame[[name for name in tabular if name not in allowed]]
    _guard_decisions(lineage)
    _guard_weight(lineage)
    _guard_follow_up(doubted, lineage)
    for asked in (lineage, *_over_time(lineage)):
        guard_inputs([*inputs.usable, *inputs.spare], asked)
    if lineage.rows.task.classifies and lineage.roles.params.split.method != "random":
        guard_sampling(tabular, lineage)
        _guard_groups(doubted, lineage)
    _guard_survivors(tabular, lineage)
    if warning := censoring_warning(lineage.rows, lineage.roles.time, inputs.unseen_events):
        print(warning)


def _guard_follow_up(columns: pd.DataFrame, lineage: Lineage) -> None:
    rows = lineage.rows
    for name in columns if rows.task.name == "binary" and not rows.task.duration else ():
        if why := why_follow_up(columns[name], rows.y == 1, rows.frame.get(lineage.roles.time)):
            advice = (
                f"To learn when the event comes, set target.duration to {name} in params.yaml. Or "
                f"add it to columns.exclude. {_ALLOW.format('it is', 'it')}"
            )
            raise _stop([Leak((name,), why)], advice, lineage)


def _over_time(lineage: Lineage) -> Iterator[Lineage]:
    """With a duration there is more to give away: whether the event ever came, and when."""
    rows = lineage.rows
    if rows.task.duration is None:
        return
    seen, when = rows.follow_up, Task(name="regression", target=rows.task.duration)
    events = seen.end == EVENT
    if (events != rows.y).any():
        yield replace(lineage, rows=rows.assign({OUTCOME: 1.0 * events}))
    # Only the events: an open case's time is rightly told by its vintage, or by its term.
    times = Rows(rows.frame.assign(**{OUTCOME: seen.duration}), when)
    yield replace(lineage, rows=times.take(events))


def guard_inputs(inputs: list[Input], lineage: Lineage) -> None:
    rows = lineage.rows
    texts = {i.name: telling_terms(rows.frame[i.name], rows) for i in inputs if i.type == "text"}
    columns = rows.frame[[item.name for item in inputs]]
    if leaks := _leaks(columns.assign(**texts), lineage):
        several = any(len(leak.columns) > 1 for leak in leaks)
        advice = (
            "If a column is filled in after the outcome, add it to columns.exclude in params.yaml. "
            + _ALLOW.format(*(("all on a line are", "them all") if several else ("it is", "it")))
        )
        alone = (leak.columns[0] for leak in leaks if len(leak.columns) == 1)
        if name := next((name for name in alone if _may_be_weights(columns[name], rows)), None):
            advice += f" If {name} undoes how the rows were sampled, set columns.weight to it."
        raise _stop(leaks, advice, lineage, texts)


def _may_be_weights(column: pd.Series, rows: Rows) -> bool:
    """The weights of a sample that was drawn by outcome have a value for each stratum."""
    if not (is_number(column) and (column > 0).all()) or rows.weight.std():
        return False
    return says(column.name, "weight") or column.nunique() <= _STRATA


def _guard_groups(columns: pd.DataFrame, lineage: Lineage) -> None:
    for name in hidden_groups(lineage.rows, columns):
        leak = Leak((name,), "rows with the same value share their outcome, as one household's do")
        advice = (
            "A model would recall it from the training rows. To test on other groups, set "
            f"split.method to group and split.column to {name} in params.yaml. If new cases will "
            "come from these same groups, with that outcome known, add it to columns.allow."
        )
        raise _stop([leak], advice, lineage)


def _guard_survivors(names: list[str], lineage: Lineage) -> None:
    """A table of today's customers lacks those who were purged after going bad, so that to have no
    row in it at all is the outcome itself. Honest thin files are riskier too, but not so much."""
    rows, history = lineage.rows, lineage.history
    if rows.task.name != "binary":
        return
    is_rarer = rows.y == (rows.y.mean() < 0.5)
    for table in history.related:
        made = [*table.added_names, *(s.name for s in history.summaries if s.table == table.name)]
        if table.joins_cases:
            absent = rows.frame[made].isna().all(axis=1).to_numpy()
        else:
            absent = np.asarray(rows.frame.get(gauge_name(table.name, "rows"), np.nan) == 0)
        made, told = [name for name in made if name in names], (absent & is_rarer).sum()
        is_telling = told >= max(20, 0.8 * absent.sum(), 0.25 * is_rarer.sum())
        if made and is_telling and is_rarer.mean() < 0.3 and not _allowed(made, lineage) & {*made}:
            evidence = (
                f"{told / absent.sum():.0%} of the cases with no row in {table.name} have the "
                f"rarer outcome, against {is_rarer[~absent].mean():.0%} of the others"
            )
            advice = (
                f"If {table.name} holds only those who are still customers, export it with the "
                f"others too. If it is whole, add {made[0]} to columns.allow in params.yaml."
            )
            raise LeakError(rows.task.target, [Leak((made[0],), evidence)], advice, made)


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
    keys = ("cost_fn", "cost_fp", "amount", "loss_share", "term", "rate")
    costs = {f"decision.{key}": getattr(decision, key) for key in keys}
    rules = {f"decision.rules.{name}.when": rule.when for name, rule in decision.rules.items()}
    return {key: sql for key, sql in (costs | rules).items() if isinstance(sql, str)}


def _guard_decisions(lineage: Lineage) -> None:
    """Stop if SQL that sways decisions uses a protected column or gives the outcome away.
    Excluding a column from the inputs does not excuse it here."""
    frame, features = lineage.rows.frame, lineage.features
    for where, sql in _decision_expressions(lineage.roles.params.decision).items():
        compiled = features.emptied().adding("_value", sql, frame, where)
        used = sorted(compiled.sources(["_value"]))
        value = compiled.apply(frame[used])["_value"]
        for name, why in lineage.telling_duration(used).items():
            raise UserError(
                f"params.yaml: {where} uses {name}, but {why}, which is not known when a case "
                "begins. Write it for a new case. To score older ones, use --elapsed."
            )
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
    rows, allowed = lineage.rows, _allowed(columns.columns, lineage)
    leaks = find_leaks(rows, columns, allowed, lineage.roles.mapped("special"))
    return leaks or list(outcome_traces(rows, columns.drop(columns=allowed, errors="ignore")))


def _allowed(names: Iterable[str], lineage: Lineage) -> set[str]:
    """What is made only of columns that are known in time is known in time. That a key is says
    nothing of the rows that it leads to."""
    listed, history = set(lineage.roles.listed("allow")), lineage.history
    joined = set(history.names) - {*history.own_names, *listed}
    made = (name for name in names if listed and set(lineage.raw_parts(name) or [name]) <= listed)
    return listed.union(name for name in made if not joined & lineage.features.sources([name]))


def _stop(
    leaks: list[Leak], advice: str, lineage: Lineage, texts: Mapping[str, pd.Series] = {}
) -> LeakError:
    """A feature is traced to the file's columns, unless one of those is accused itself. `texts` are
    as `telling_terms` gives them."""
    named = [name for leak in leaks for name in leak.columns]
    traced, columns = [], list(named)
    for own, evidence in leaks:
        for name in own:
            if name in texts and (terms := [f'"{t}"' for t in texts[name].cat.categories[:-1]]):
                evidence += f" (the most telling words of {name}: {', '.join(terms[:3])})"
            if parts := lineage.raw_parts(name):
                evidence += f" ({name} is made from {' and '.join(parts)})"
                columns += parts if set(parts).isdisjoint(named) else []
        traced.append(Leak(own, evidence))
    return LeakError(lineage.rows.task.target, traced, advice, list(dict.fromkeys(columns)))


def telling_terms(column: pd.Series, rows: Rows) -> pd.Series:
    """A text as labels that the guard can judge: each row's first term from a short list. The
    categories are that list, in order, and NONE.

    Each term is the one that best splits the rows that hold none of those before it.
    """
    texts, some = Texts.of(column), sample_rows(len(rows), _ROWS)
    shared = np.flatnonzero(texts.people(rows.groups) >= fewest_people(rows.groups))
    holds = (texts.frequencies[:, shared] > 0).astype(float)
    judged, targets = holds[some].T.tocsr(), _targets(rows.take(some))
    codes, chosen = np.full(len(rows), -1), list[int]()
    for _ in range(_WORDINGS + min(targets.shape[1], MOST_CLASSES) - 1):
        gains = _gains(judged, targets, codes[some] < 0)
        if gains.max(initial=0) < 1e-9:
            break
        codes[(codes < 0) & (holds[:, [gains.argmax()]].toarray()[:, 0] > 0)] = len(chosen)
        chosen.append(int(gains.argmax()))
    codes = np.where(column.isna(), -1, np.where(codes < 0, len(chosen), codes))
    labels = [*shown_terms(texts.terms.take(shared[chosen])), NONE]
    return pd.Series(pd.Categorical.from_codes(codes, labels), column.index)


def _targets(rows: Rows) -> np.ndarray:
    if rows.task.classifies:
        return rows.task.targets(rows.y)
    return np.column_stack([rows.y == 0, pd.Series(rows.y).rank(pct=True)])


def _gains(holds: np.ndarray, targets: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The squared error that each term removes from the rows `left`. `holds` is terms by rows."""
    count = max(1, left.sum())
    centred = (targets - targets[left].sum(axis=0) / count) * left[:, None]
    sizes = holds @ left.astype(float)
    return ((holds @ centred) ** 2).sum(axis=1) / np.maximum(sizes * (1 - sizes / count), 0.5)
