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
from scoreline.leakage.oversampling import guard_sampling
from scoreline.splitting.lineage import Lineage, first_rows
from scoreline.splitting.rows import OUTCOME, Rows, sample_rows
from scoreline.statistics.disclosure import fewest_people
from scoreline.statistics.survival import EVENT

# A text as labels that the leak guard can judge: the few terms that tell most of the outcome.

# A record of the outcome has a few wordings. Honest texts tell it by hundreds of words together,
# which is why the guard does not judge a word score.
_WORDINGS = 6
_ROWS, _MOST_CLASSES = 20_000, 40
NONE = "(none)"


def telling_terms(column: pd.Series, rows: Rows) -> pd.Series:
    """Each row's first term from a short list. The categories are that list, in order, and NONE.

    Each term is the one that best splits the rows that hold none of those before it.
    """
    texts, some = Texts.of(column), sample_rows(len(rows), _ROWS)
    shared = np.flatnonzero(texts.people(rows.groups) >= fewest_people(rows.groups))
    holds = (texts.frequencies[:, shared] > 0).astype(float)
    judged, targets = holds[some].T.tocsr(), _targets(rows.take(some))
    codes, chosen = np.full(len(rows), -1), list[int]()
    for _ in range(_WORDINGS + min(targets.shape[1], _MOST_CLASSES) - 1):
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


# Columns that do not determine the outcome, and yet show that they were worked out from it.

# How seldom an honest, perfectly calibrated estimate may fit its rows so closely.
_CHANCE, _CHANCE_IF_CERTAIN = 1e-3, 0.05
_FEWEST_CELLS, _FEWEST_ROWS = 5, 10
# A filled-in value holds this share of its class, and is this much rarer in the other classes.
_HEAP, _APART, _FINE_VALUES = 0.05, 10, 25
# Households are many. Their rows differ in outcome under this share as often as strangers' do.
_FEWEST_GROUPS, _FIXED = 50, 0.25


def outcome_traces(rows: Rows, columns: pd.DataFrame) -> Iterator[Leak]:
    for name, column in columns.items():
        if not rows.task.classifies and _are_bands(column, rows.y):
            yield Leak((str(name),), "its values are bands of the outcome")
    for name, column in columns.select_dtypes("number").items():
        known = np.isfinite(column.to_numpy(float))
        x, y = column.to_numpy(float)[known], rows.y[known]
        if len(x) < _FEWEST_ROWS:
            continue
        if rows.task.name != "multiclass" and _is_own_mean(x, y, rows.task.classifies):
            words = (
                "it is the mean outcome of groups of these very rows, so it holds each row's own"
            )
            yield Leak((str(name),), words)
        elif rows.task.classifies and _is_filled_by_class(x, y):
            words = "its blanks seem filled with the mean or median of each outcome's own rows"
            yield Leak((str(name),), words)


def _are_bands(column: pd.Series, y: np.ndarray) -> bool:
    """Whether each value holds its own range of the outcome, and the ranges meet. Two kinds of
    product whose prices lie far apart are no bands."""
    codes, values = pd.factorize(column)
    if not 1 < len(values) <= _FINE_VALUES or (codes >= 0).mean() < 0.5:
        return False
    # Shuffled first, so that rows of one outcome are not in the order of the file.
    order = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    order = order[np.argsort(y[order], kind="stable")]
    ranked, edges = y[order], np.flatnonzero(np.diff(codes[order])) + 1
    by_chance = len(order) * (1 - ((np.bincount(codes[order]) / len(order)) ** 2).sum())
    slips = len(edges) - (len(values) - 1)
    if by_chance < 3 * _FEWEST_ROWS or slips > by_chance / 50:
        return False
    # A limit cuts through crowded values, while between two kinds the values thin out.
    places = edges[:, None] + np.array([-3, -1, 1, 3]) * (len(order) // 50)
    below, across, above = np.diff(ranked[places.clip(0, len(order) - 1)]).T
    step = np.diff(np.unique(ranked)).min(initial=np.inf)
    return bool((across <= 1.5 * np.maximum(below, above) + step).any())


def _is_own_mean(x: np.ndarray, y: np.ndarray, is_binary: bool) -> bool:
    """An estimate from other rows misses these rows' mean by their sampling error, at the least.
    One that fits closer than luck allows has seen them."""
    # scipy.stats has these by plainer names, and takes a quarter of a second to load.
    from scipy.special import chdtr, chdtri, stdtr

    if is_binary and x.max() > 1:
        x = x / 100
    if x.min() < y.min() - y.std() or abs(x.mean() - y.mean()) > y.std() / 4:
        return False
    cells = pd.Series(y).groupby(x).agg(["size", "mean", "std"])
    size, claimed = cells["size"].to_numpy(), cells.index.to_numpy()
    miss, chance = np.abs(cells["mean"].to_numpy() - claimed), _CHANCE
    if is_binary:
        variance = claimed * (1 - claimed) / size
        used = size**2 * variance >= 1
        squares = miss[used] ** 2 / variance[used]
        certain = variance == 0
        if (
            certain.sum() == 2
            and size[certain].sum() >= 3 * _FEWEST_ROWS
            and not miss[certain].any()
        ):
            chance = _CHANCE_IF_CERTAIN
    else:
        used = (size >= 3) & (cells["std"].to_numpy() > 0)
        t = miss[used] * size[used] ** 0.5 / cells["std"].to_numpy()[used]
        squares = chdtri(1, 2 * stdtr(size[used] - 1, -t))
    count = len(squares)
    return bool(
        count >= _FEWEST_CELLS and squares.mean() < 0.5 and chdtr(count, squares.sum()) < chance
    )


def _is_filled_by_class(x: np.ndarray, y: np.ndarray) -> bool:
    """Two classes each have a heap of their own, at their own centre."""
    if len(pd.unique(x)) < _FINE_VALUES:
        return False
    heaps = 0
    for label in np.unique(y):
        own, others = x[y == label], x[y != label]
        values, sizes = np.unique(own, return_counts=True)
        heap, size = values[sizes.argmax()], sizes.max()
        if len(values) < _FEWEST_CELLS or not len(others):
            continue
        stands_out = size >= max(_FEWEST_ROWS, _HEAP * len(own), 3 * np.sort(sizes)[-2])
        is_central = min(abs(heap - own.mean()), abs(heap - np.median(own))) <= own.std() / 4
        heaps += stands_out and is_central and _APART * (others == heap).mean() < size / len(own)
    return heaps >= 2


def hidden_groups(rows: Rows, columns: pd.DataFrame) -> Iterator[str]:
    """Columns such as an address or a house's value, whose rows share one outcome. A model would
    recall it from the training rows. Near values share none, as they would for a true cause."""
    if not rows.task.classifies:
        return
    people = first_rows(rows)
    for name, column in columns.iloc[people].items():
        codes, values = pd.factorize(column, sort=True)
        if not _FEWEST_GROUPS <= len(values) <= 0.75 * column.count():
            continue
        # Shuffled first, since the file may be sorted by the outcome.
        order = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
        order = order[np.argsort(codes[order], kind="stable")]
        is_same, differs = np.diff(codes[order]) == 0, np.diff(rows.y[people][order]) != 0
        # Each group counts once, so that a heap such as zero does not speak for the rest.
        within = pd.Series(differs[is_same]).groupby(codes[order][1:][is_same]).mean()
        between = differs[~is_same].mean()
        is_telling = len(within) >= len(values) / 2 and between * len(within) >= 2 * _FEWEST_ROWS
        if is_telling and within.mean() < _FIXED * between:
            yield str(name)


# The ways into a decision, each of which is guarded: inputs, weights and decision expressions.

# Weights with this few values are those of a sample's strata, which may well follow the outcome.
_STRATA = 20
_ALLOW = "If {} truly known when the decision is made, add {} to columns.allow."


def guard_study(inputs: Inputs, lineage: Lineage) -> None:
    """Stop at anything that would flatter the study's figures, and warn of what only may."""
    _guard_decisions(_decision_expressions(lineage.roles.params.decision), lineage)
    _guard_weight(lineage)
    _guard_follow_up([item.name for item in inputs.usable], lineage)
    for asked in (lineage, *_over_time(lineage)):
        guard_inputs([*inputs.usable, *inputs.spare], asked)
    tabular = [item.name for item in inputs.usable if item.type != "text"]
    guard_sampling(tabular, lineage)
    _guard_groups(tabular, lineage)
    _guard_survivors(tabular, lineage)
    if warning := censoring_warning(lineage.rows, lineage.roles.time, inputs.unseen_events):
        print(warning)


def _guard_follow_up(names: list[str], lineage: Lineage) -> None:
    rows, time, allowed = lineage.rows, lineage.roles.time, _allowed(names, lineage)
    if rows.task.name != "binary" or rows.task.duration:
        return
    starts = rows.frame[time] if time else None
    for name in (name for name in names if name not in allowed):
        if why := why_follow_up(rows.frame[name], rows.y == 1, starts):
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
        yield replace(lineage, rows=Rows(rows.frame.assign(**{OUTCOME: 1.0 * events}), rows.task))
    # Only the events: an open case's time is rightly told by its vintage, or by its term.
    yield replace(
        lineage, rows=Rows(rows.frame.assign(**{OUTCOME: seen.duration}), when).take(events)
    )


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
        alone = (leak.columns[0] for leak in leaks if len(leak.columns) == 1)
        if name := next((name for name in alone if _may_be_weights(columns[name], rows)), None):
            advice += f" If {name} undoes how the rows were sampled, set columns.weight to it."
        raise _stop(leaks, advice, lineage)


def _may_be_weights(column: pd.Series, rows: Rows) -> bool:
    """The weights of a sample that was drawn by outcome have a value for each stratum."""
    if not (is_number(column) and (column > 0).all()) or rows.weight.std():
        return False
    return says(column.name, "weight") or column.nunique() <= _STRATA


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


def _guard_decisions(expressions: Mapping[str, str], lineage: Lineage) -> None:
    """Stop if SQL that sways decisions, given by its key in params, uses a protected column or
    gives the outcome away. Excluding a column from the inputs does not excuse it here."""
    frame, features = lineage.rows.frame, lineage.features
    for where, sql in expressions.items():
        start = features.emptied()
        compiled = start.adding("_value", sql, frame, where)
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
