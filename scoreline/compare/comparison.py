"""Whether one revision's champion is measurably better than another's, out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from scoreline.core.names import category_key
from scoreline.core.schema import Aim
from scoreline.core.tasks import Task, logit
from scoreline.decision.cutoffs import threshold_for
from scoreline.model.forecast import Timing
from scoreline.model.policy import Policy, cut_at
from scoreline.splitting.group_folds import join_groups
from scoreline.splitting.rows import DURATION, END, GROUP, OUTCOME, ROW, WEIGHT
from scoreline.statistics.intervals import Verdict, difference
from scoreline.statistics.metrics import Cases, measure
from scoreline.statistics.survival import FollowUp

# Ids are believed if the typical column agrees in this share of the rows that they pair...
_AGREEMENT = 0.9
# ...and no more than this share of the recognisable records turn up under another id.
_MOVED = 0.01
# Some of the columns can stand for all only if they single out this share of the rows.
_SINGLED_OUT = 0.99
FEWEST_ROWS = 30
# Of the smaller revision's rows. A test on a sliver of them would let any change pass.
_LEAST_SHARE = 0.25
# Past this share of changed outcomes, the target was redefined, not corrected.
_MOST_CORRECTED = 0.1
# Under other folds, two rows each sway the other's prediction, which about doubles the variance
# that a test of independent rows sees. Without this, a new seed alone would often win or lose.
_OTHER_FOLDS = 2**0.5
_Costs = Literal["before", "after"] | None
_SAME: Verdict = "no measurable difference"


@dataclass(frozen=True)
class Pairs:
    """The `_row` of each shared case in the first table, and in the second."""

    first: np.ndarray
    second: np.ndarray
    by: Literal["position", "id", "content"]


def pair_rows(first: pd.DataFrame, second: pd.DataFrame, keys: list[str]) -> Pairs:
    """Which rows of two clean tables are the same case. A row in doubt stays unpaired.

    `keys` are the id columns, with the time column, if there are ids.
    """
    shared = [name for name in first if name in second and name != ROW]
    cells = _Cells(first, second, shared)
    # Where one table has no other columns, its twins are alike in every way, so either will do.
    whole = len(shared) == min(first.shape[1], second.shape[1]) - 1
    found = cells.match(shared, twins=whole)
    keys = keys if set(keys) <= set(shared) else []
    serials = [name for name in shared if _is_serial(first[name]) and _is_serial(second[name])]
    records = [name for name in shared if name not in keys and name not in serials]
    recognised = cells.recognise(records)
    by_id = _by_id(cells, keys, records, recognised) if keys else None
    if by_id is not None:
        found = np.concatenate([found, by_id[~np.isin(by_id[:, 0], found[:, 0])]])
    elif len(recognised) > len(found):
        found = recognised
    rows = first[ROW].to_numpy()[found[:, 0]], second[ROW].to_numpy()[found[:, 1]]
    return Pairs(*rows, by="content" if by_id is None else "id")


class _Cells:
    """Both tables, one under the other, with a code for each distinct value of a column."""

    def __init__(self, first: pd.DataFrame, second: pd.DataFrame, names: list[str]) -> None:
        codes = {name: _codes(first[name], second[name]) for name in names}
        self.codes = pd.DataFrame(codes, index=range(len(first) + len(second)))
        self.first_rows, self.fewer_rows = len(first), min(len(first), len(second))

    def sides(self, names: list[str]) -> list[pd.Series]:
        """For each table, a number a row that is equal where all these columns are."""
        key = self.codes.groupby(names, sort=False).ngroup().to_numpy()
        return [pd.Series(part, name="key") for part in np.split(key, [self.first_rows])]

    def match(self, names: list[str], twins: bool = False) -> np.ndarray:
        """Pairs of positions whose rows are equal in these columns. Twins pair in their order."""
        if not names:
            return np.empty((0, 2), dtype=int)
        sides = [key if twins else key.drop_duplicates(keep=False) for key in self.sides(names)]
        left, right = (key.to_frame().assign(copy=key.groupby(key).cumcount()) for key in sides)
        pairs = left.reset_index().merge(right.reset_index(), on=["key", "copy"])
        return pairs[["index_x", "index_y"]].to_numpy()

    def agree(self, pairs: np.ndarray, names: list[str]) -> np.ndarray:
        """Pairs by columns: whether the two cells are equal."""
        codes = self.codes[names].to_numpy()
        return codes[pairs[:, 0]] == codes[self.first_rows + pairs[:, 1]]

    def recognise(self, names: list[str]) -> np.ndarray:
        """Pairs by those of these columns that were not rewritten, unless chance could do it."""
        steady = [n for n in names if len(self.match([n], twins=True)) >= self.fewer_rows / 2]
        pairs = self.match(steady)
        sound = len(pairs) >= self.fewer_rows / 2 and all(
            (~key.duplicated(keep=False)).mean() >= _SINGLED_OUT for key in self.sides(steady)
        )
        return pairs if sound else pairs[:0]


def _by_id(
    cells: _Cells, keys: list[str], records: list[str], recognised: np.ndarray
) -> np.ndarray | None:
    """None where an id no longer means the same case, as when an export numbers its rows anew."""
    if len(recognised) and 1 - cells.agree(recognised, keys).all(axis=1).mean() > _MOVED:
        return None
    pairs = cells.match(keys)
    if not len(pairs) or not records:
        return pairs
    agree = cells.agree(pairs, records)
    if np.median(agree.mean(axis=0)) < _AGREEMENT:
        return None
    moved = recognised[~cells.agree(recognised, keys).all(axis=1)]
    stayed = ~np.isin(pairs[:, 0], moved[:, 0]) & ~np.isin(pairs[:, 1], moved[:, 1])
    return pairs[stayed & (agree.mean(axis=1) > 0.5)]


def _codes(first: pd.Series, second: pd.Series) -> np.ndarray:
    if first.dtype != second.dtype or first.dtype == "category":
        # A column may have been retyped, or its labels spelt another way.
        first, second = (column.map(category_key, na_action="ignore") for column in (first, second))
    return pd.factorize(pd.concat([first, second]))[0].astype(np.int32)


def _is_serial(column: pd.Series) -> bool:
    """Whether the column only counts the rows."""
    return column.dtype == float and bool((column.diff().iloc[1:] == 1).all())


class NoVerdict(Exception):
    """Why two revisions cannot be judged, as Markdown."""


@dataclass(frozen=True)
class Paired:
    """One metric on the shared rows. `low` and `high` are the 95% interval of its change."""

    metric: str
    before: float
    after: float
    low: float
    high: float
    verdict: Verdict
    # For cost, where the revisions' costs differ: whose price both sets of decisions.
    costs: _Costs
    # Whether it counts binary decisions made at 0.5, not at the study's cut-off.
    at_half: bool
    # Where it is of a later horizon than the first.
    horizon: float | None = None


@dataclass(frozen=True)
class Flip:
    """Rows whose decision went from one class to another, and how many are now right or wrong."""

    before: int
    after: int
    rows: int
    mended: int
    broken: int


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    # The test that the verdict rests on.
    basis: Paired
    tests: list[Paired]
    same_predictions: bool
    reweighted: bool
    other_folds: bool
    flips: list[Flip]
    shared: int
    only_before: int
    only_after: int
    # Paired, but left out because their outcome differs.
    corrected: int


def require_same_question(before: Task, after: Task) -> None:
    def classes(task: Task) -> list[set[str]]:
        judged = task.labels[1:] if task.name == "binary" else task.labels
        return [{category_key(label) for label in labels} for labels in judged]

    if before.name != after.name:
        raise NoVerdict(f"The task changed from {before.name} to {after.name}.")
    if before.target != after.target:
        raise NoVerdict("The revisions predict different target columns.")
    if before.horizons[:1] != after.horizons[:1] or before.exits != after.exits:
        raise NoVerdict("The first horizon or the exits changed, so they predict other things.")
    if classes(before) != classes(after):
        changed = "event" if after.name == "binary" else "set of classes"
        raise NoVerdict(f"The target's {changed} changed, so the revisions predict other things.")


def decided_out_of_fold(table: pd.DataFrame, policy: Policy, aim: Aim) -> pd.DataFrame:
    """The cases, each decided at a cut-off that was chosen without its fold, as for `cv.cost`.

    The policy's own cut-off was tuned on these very rows, so it would seem cheaper than it is.
    """
    if policy.rule is None:
        return table
    cases, folds = _cases(table, None), table["_fold"].to_numpy()
    flagged = np.zeros(len(table), dtype=bool)
    for fold in np.unique(folds):
        threshold = threshold_for(cases.take(folds != fold), policy, aim)
        flagged[folds == fold] = cut_at(cases.take(folds == fold), threshold).flagged
    return table.assign(_flagged=flagged)


def compare_cases(
    before: pd.DataFrame,
    after: pd.DataFrame,
    pairs: Pairs,
    metric: str,
    decision_changed: bool,
    timings: Sequence[Timing] = (),
) -> Comparison:
    """Judge two tables of out-of-fold cases, as the `decide` stage writes them. Revisions with a
    duration bring their `timings`."""
    old, new, corrected = _shared(before, after, pairs)
    groups = _groups(old, new)
    second = _cases(new, groups)
    first = replace(_cases(old, groups), weight=second.weight)
    other_folds = not np.array_equal(old["_fold"], new["_fold"])
    widen = _OTHER_FOLDS if other_folds else 1
    # As when the champion was picked: a metric of decisions is taken at 0.5, whatever the costs.
    ranking = _test(metric, replace(first, flagged=None), replace(second, flagged=None), widen)
    if not np.isfinite([ranking.low, ranking.high]).all():
        raise NoVerdict(f"`{metric}` is undefined on the {len(new):,} shared rows.")
    # `cv.cost` is the mean over the folds, so each fold weighs the same here too.
    by_fold = second.weight / new.groupby("_fold")[WEIGHT].transform("sum").to_numpy()
    costs = _cost_tests(first.reweighted(by_fold), second.reweighted(by_fold), widen)
    same = np.allclose(first.prediction, second.prediction, rtol=1e-12, atol=0)
    verdict, basis = _judge(ranking, costs if decision_changed else [], same)
    later = _horizon_tests(new, first, second, timings, widen) if timings else []
    same = same and all(test.before == test.after for test in later)
    if later and verdict != "worse" and later[-1].verdict == "worse":
        verdict, basis = "worse", later[-1]
    is_number = second.flagged is None and second.prediction.ndim == 1
    old_shares, new_shares = (table[WEIGHT] / table[WEIGHT].mean() for table in (old, new))
    return Comparison(
        verdict=verdict,
        basis=basis,
        tests=[ranking, *costs, *later],
        same_predictions=same,
        reweighted=not np.allclose(old_shares, new_shares),
        other_folds=other_folds,
        flips=[] if is_number else _flips(first, second),
        shared=len(new),
        only_before=len(before) - len(new) - corrected,
        only_after=len(after) - len(new) - corrected,
        corrected=corrected,
    )


def _shared(
    before: pd.DataFrame, after: pd.DataFrame, pairs: Pairs
) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """The rows that both revisions held out, with the same outcome, and how many had another."""
    left = pd.Index(before[ROW]).get_indexer(pairs.first)
    right = pd.Index(after[ROW]).get_indexer(pairs.second)
    both = (left >= 0) & (right >= 0)
    old, new = before.iloc[left[both]], after.iloc[right[both]]
    alike = np.isclose(old[OUTCOME], new[OUTCOME], rtol=1e-9, atol=0)
    corrected = int((~alike).sum())
    if corrected > _MOST_CORRECTED * len(alike):
        raise NoVerdict(
            f"The outcome differs in {corrected:,} of the {len(alike):,} paired rows, so the "
            "revisions do not predict the same thing."
        )
    needed = max(FEWEST_ROWS, int(np.ceil(_LEAST_SHARE * min(len(before), len(after)))))
    if alike.sum() < needed:
        hint = " An id column, named in `columns.id`, pairs rows whose cells changed."
        raise NoVerdict(
            f"Too few shared rows: {alike.sum():,} of {len(before):,} and {len(after):,} "
            f"out-of-fold rows could be paired, and a verdict needs {needed:,}."
            + (hint if pairs.by == "content" else "")
        )
    return old[alike], new[alike], corrected


def _groups(old: pd.DataFrame, new: pd.DataFrame) -> np.ndarray | None:
    """Rows that either revision ties together are not independent."""
    codings = [table[GROUP].to_numpy() for table in (old, new) if GROUP in table]
    return join_groups(codings) if codings else None


def _cases(table: pd.DataFrame, groups: np.ndarray | None) -> Cases:
    prediction = table.filter(like="_prediction_").to_numpy()
    names = ("flagged", "ruled", "cost_fn", "cost_fp")
    decided = {name: table[f"_{name}"].to_numpy() for name in names if f"_{name}" in table}
    prediction = prediction[:, 0] if prediction.shape[1] == 1 else prediction
    y, weight = table[OUTCOME].to_numpy(), table[WEIGHT].to_numpy()
    return Cases(y, prediction, weight, groups=groups, **decided)


def _test(metric: str, first: Cases, second: Cases, widen: float, costs: _Costs = None) -> Paired:
    found = difference(metric, second, first)
    low, high = (found.value + widen * (end - found.value) for end in (found.low, found.high))
    verdict = found.verdict if low > 0 or high < 0 else _SAME
    figures = measure(metric, first), measure(metric, second)
    at_half = second.flagged is None and _counts_decisions(metric, second)
    return Paired(metric, *figures, low, high, verdict, costs, at_half)


def _horizon_tests(
    table: pd.DataFrame, first: Cases, second: Cases, timings: Sequence[Timing], widen: float
) -> list[Paired]:
    """The Brier score at each later horizon, weighted for censoring."""
    seen = FollowUp(table[DURATION].to_numpy(), table[END].to_numpy(), second.weight, second.groups)
    tests = []
    for horizon in filter(seen.reaches, timings[1].horizons[1:]):
        old, new = (
            seen.cases_at(horizon, timing.chances(logit(cases.prediction), [horizon])[:, 0])
            for timing, cases in zip(timings, (first, second), strict=True)
        )
        tests.append(replace(_test("brier", old, new, widen), horizon=horizon))
    return tests


def _counts_decisions(metric: str, cases: Cases) -> bool:
    right, wrong = (measure(metric, replace(cases, flagged=cases.y == y)) for y in (1, 0))
    return not np.isclose(right, wrong, equal_nan=True)


def _cost_tests(first: Cases, second: Cases, widen: float) -> list[Paired]:
    """Both revisions' decisions at one price: the new costs and, if they differ, the old."""
    if second.flagged is None:
        return []
    if np.all(first.cost_fn == second.cost_fn) and np.all(first.cost_fp == second.cost_fp):
        return [_test("cost", first, second, widen)]
    at_new_costs = replace(first, cost_fn=second.cost_fn, cost_fp=second.cost_fp)
    at_old_costs = replace(second, cost_fn=first.cost_fn, cost_fp=first.cost_fp)
    return [
        _test("cost", at_new_costs, second, widen, "after"),
        _test("cost", first, at_old_costs, widen, "before"),
    ]


def _judge(ranking: Paired, costs: list[Paired], same_predictions: bool) -> tuple[Verdict, Paired]:
    """A ranking metric is blind to the cut-off, so a changed decision answers for its cost."""
    if costs and ranking.verdict != "worse":
        if costs[0].verdict == "worse":
            return "worse", costs[0]
        if same_predictions:
            # A cut-off is chosen to suit its own costs, so winning only at those shows nothing.
            wins = all(test.verdict == "better" for test in costs)
            return "better" if wins else _SAME, costs[0]
    return ranking.verdict, ranking


def _flips(first: Cases, second: Cases) -> list[Flip]:
    """The commonest first."""
    moves = pd.DataFrame({"before": first.chosen, "after": second.chosen, "rows": 1})
    moves = moves.assign(mended=second.chosen == second.y, broken=first.chosen == first.y)
    counts = moves[moves.before != moves.after].groupby(["before", "after"], as_index=False).sum()
    counts = counts.sort_values("rows", ascending=False, kind="stable")
    return [Flip(*map(int, row)) for row in counts.to_numpy()]
