"""The smallest sets of columns that all but determine the outcome, by small models out of fold."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.leakage.questions import (
    FOLDS,
    MATERIAL,
    Columns,
    Question,
    Shortlist,
    differences_of,
    label_cells,
    products_of,
    questions_of,
    terms_of,
)
from scoreline.splitting.lineage import ranks_of
from scoreline.splitting.rows import Rows

# Pairs are sought among this many columns, those that tell most alone. Questions share the time.
_MOST_COLUMNS = 600
# One species of thirty may well have a leaf shape to itself. So among many classes, only one with
# a material share of the rows is worth a stop of its own. The commonest are searched for pairs too.
_MANY_CLASSES, _FEWEST_SEARCHED = 10, 3
# Measurements may well set one class apart, but not classes that hold this share of the rows.
_MOST_ROWS = 0.8
# A species or a tumour shows in many measurements, while a late column towers over the rest. So an
# outcome is easy by nature if this many columns each reach this AUC alone.
_MANY_SIGNS, _SIGN, _SAME_SIGN = 3, 0.9, 0.98
_MOST_ALLOWED_SETS = 5
# One column, or one exact state, is suspect from this AUC. Honest columns together often reach
# it, so several must remove this share of a guess's squared error, which is an AUC near 0.995.
_AUC, _SKILL = 0.95, 0.9
# From here on they determine the outcome, however easy it is.
_DETERMINING_AUC, _DETERMINING_ERROR = 0.995, 0.02
# Counted against every model, so that a handful of cases that happen to lie apart prove nothing.
_DOUBT = 1.0
# The rank correlation with a number at which one column, or several, restate it. Several must
# also leave at most this share of what the best of them leaves alone.
_RESTATES_ALONE, _RESTATES, _LEFT = 0.99, 0.995, 0.2
# Sizes that differ a thousandfold are ranked well by a rough formula, such as price times quantity
# before an unknown discount. One that restates them misses by under this share of their spread.
_MISS = 0.01
# One column may miss by more, since the outcome with a small fee added is a common leak.
_MISS_ALONE = 0.05
# What is filled in after the outcome may be so for only some cases. Those must be this pure, hold
# this share of their class, and be this many. That a class this common has such cases is no news.
_PURE, _COVERS, _ENOUGH, _COMMON = 0.99, 0.3, 30, 0.6
# The share is lower for a column that is otherwise empty, as a record of what happened later is.
_COVERS_IF_ENTERED, _ENTERED = 0.1, ("it is filled in", "it is not zero", "it is unusual")
# A finding must be this many times less likely by chance than one in all that were searched.
_ODDS = 200
_DEPTH, _FEW_VALUES = 3, 12
# A trial on this many rows of each answer must leave under this mean error to be followed up.
_TRIAL_ROWS, _HOPEFUL = 150, 0.07
# Each further column multiplies the terms that are searched by about this.
_TERMS_A_COLUMN = 8


class Leak(NamedTuple):
    columns: tuple[str, ...]
    evidence: str


class Answer(NamedTuple):
    # From 0 to 1. It orders sets of columns; only `evidence` accuses them.
    strength: float
    evidence: str | None = None
    # Whether it rests on blanks, equal values or a sharp limit, as records do and nature does not.
    exact: bool = False
    by_blanks: bool = False
    # Whether it leaves next to no error. Short of that, measurements of nature can be as good.
    determines: bool = True


class LeakError(UserError):
    """`columns` are all that the leaks rest on."""

    def __init__(self, target: str, leaks: Iterable[Leak], advice: str, columns: list[str]) -> None:
        found = "\n".join(f"  {', '.join(leak.columns)}: {leak.evidence}" for leak in leaks)
        super().__init__(f'These columns seem to give away "{target}":\n{found}\n{advice}')
        self.columns = columns


def find_leaks(
    rows: Rows,
    columns: pd.DataFrame,
    allowed: Collection[str] = (),
    special: Mapping[str, Sequence[float]] | None = None,
) -> list[Leak]:
    """Each single column that leaks; failing that each pair, or else each triple.

    `columns` holds the same rows as `rows`. A set is let through only if all of it is `allowed`:
    that the amount due is known in time says nothing of the amount paid.
    """
    names = [str(name) for name in columns]
    with np.errstate(all="ignore"):
        search = _Search(list(questions_of(rows, columns, special or {})))
        left = list(range(len(names))) if search.questions else []
        for _ in range(_MOST_ALLOWED_SETS):
            found = search.smallest(left)
            leaks = [Leak(tuple(names[k] for k in one), words) for one, words in found.items()]
            stopping = [leak for leak in leaks if not set(leak.columns) <= set(allowed)]
            if stopping or not found:
                return stopping
            # Any set that held these would leak too, and say nothing new.
            left = [k for k in left if not any(k in one for one in found)]
    return []


class _Search:
    def __init__(self, questions: list[Question]) -> None:
        self.questions = questions
        # By a question's number, and a set of columns.
        self._answer = cache(lambda k, columns: _answer_by(questions[k], columns))
        rates = np.array([question.rate for question in questions])
        self._shares = rates / rates.sum()
        self._material = (self._shares >= MATERIAL) | (len(questions) <= _MANY_CLASSES)
        self._searched = [k for k, big in enumerate(self._material) if big or k < _FEWEST_SEARCHED]

    def smallest(self, columns: list[int]) -> dict[Columns, str]:
        found: dict[Columns, str]
        found = {(k,): words for k in columns if (words := self._evidence((k,)))}
        if found or len(columns) < 2:
            return found
        lists = {k: self._shortlist(k, columns) for k in self._searched}
        for size in (2, 3):
            strengths = {
                one: self._answer(k, one).strength
                for k, shortlist in lists.items()
                for one in (shortlist.of_size(size) if shortlist else [])
                if self._answer(k, one).evidence and self._evidence(one)
            }
            # Of sets that overlap, the best speaks for all. Columns of the file come first.
            for one in sorted(strengths, key=lambda one: (-round(strengths[one], 2), one[::-1])):
                one = next(filter(self._evidence, combinations(one, 2)), one)
                if not any(set(one) & set(other) for other in found):
                    found[one] = self._evidence(one) or ""
            if found:
                break
        return found

    def _shortlist(self, question: int, columns: list[int]) -> Shortlist | None:
        """None for a class that one measurement sets apart, as every set with it then would."""
        alone = {k: self._answer(question, (k,)) for k in columns}
        if any(found.evidence for found in alone.values()):
            return None
        most = int(_MOST_COLUMNS / len(self._searched) ** 0.5)
        ranked = sorted(columns, key=lambda k: -alone[k].strength)
        return Shortlist(self.questions[question], ranked[:most])

    @cached_property
    def _is_easy(self) -> bool:
        count = len(self.questions[0].values)
        signs = {
            column
            for k in self._searched
            for column in range(count)
            if self.questions[k].kind != "size" and self._answer(k, (column,)).strength >= _SIGN
        }
        if len(signs) < _MANY_SIGNS:
            return False
        # A late column's copies, and features made of it, are no further signs.
        ranks = pd.DataFrame(self.questions[0].numbers[sorted(signs)].T).rank(na_option="top")
        repeats = np.tril(ranks.corr().abs() >= _SAME_SIGN, -1).any(axis=1)
        return bool((~repeats).sum() >= _MANY_SIGNS)

    def _evidence(self, columns: Columns) -> str | None:
        told = 0.0
        for k, question in enumerate(self.questions):
            found = self._answer(k, columns)
            if found.evidence is None or (not found.determines and self._is_easy):
                continue
            if question.kind != "class" or found.by_blanks or (found.exact and self._material[k]):
                return found.evidence
            if (told := told + self._shares[k]) >= _MOST_ROWS:
                return f"{found.evidence}, and likewise for most classes"
        return None


def _answer_by(question: Question, columns: Columns) -> Answer:
    """How well one, two or three columns answer a question."""
    if question.kind == "size":
        return _size(question, columns)
    if marked := _by_states(question, columns):
        return marked
    found = _by_bands(question, columns[0]) if len(columns) == 1 else _by_tree(question, columns)
    if found.evidence and question.kind == "class" and _has_sharp_limit(question, columns):
        return Answer(found.strength, found.evidence, exact=True)
    return found


def _chance(question: Question, columns: Columns) -> float:
    """The log-likelihood ratio that the best of so many sets of columns does not reach by luck."""
    count = len(columns)
    return math.log(_ODDS * math.comb(len(question.values), count) * _TERMS_A_COLUMN ** (count - 1))


def _states(question: Question, columns: Columns) -> dict[str, np.ndarray]:
    """Sets of rows that are told without any order: by a blank, a zero, a label or an equality."""
    values = question.values[list(columns)]
    blank = np.isnan(values)
    if len(columns) > 1:
        states = {"all are blank": blank.all(axis=0), "all are filled in": ~blank.any(axis=0)}
        if len(columns) == 2 or not question.is_label[list(columns)].any():
            gaps = differences_of(values)
            gap = gaps[np.abs((gaps == 0) @ (question.y - question.y.mean())).argmax()]
            same = "they are equal" if len(columns) == 2 else "two of them make the third"
            other = "they differ" if len(columns) == 2 else "two of them do not make the third"
            states |= {same: gap == 0, other: np.abs(gap) > 0}
        return states
    x, filled = values[0], ~blank[0]
    states = {"it is blank": ~filled, "it is filled in": filled}
    distinct, sizes = np.unique(x[filled], return_counts=True)
    if len(sizes) and (usual := distinct[sizes.argmax()]) and sizes.max() > _COVERS * filled.sum():
        states |= {"it has its usual value": x == usual, "it is unusual": filled & (x != usual)}
    if not question.is_label[columns[0]] and len(distinct) > 2:
        states |= {"it is zero": x == 0, "it is not zero": filled & (x != 0)}
    if _is_coarse(question, columns[0]):
        means = question.cell_means(label_cells(x))
        states["it has certain values"] = means > _SKILL
        states["it has some values"] = means < 1 - _SKILL
    return states


def _by_states(question: Question, columns: Columns) -> Answer | None:
    sides = np.array([1 - question.y, question.y])
    sizes, shares = sides.sum(axis=1), np.array([1 - question.rate, question.rate])
    for state, marked in _states(question, columns).items():
        counts = sides @ marked
        covers = counts / sizes
        side = int(covers.argmax())
        is_entry = question.kind == "either" and state in _ENTERED
        if covers[side] < (_COVERS_IF_ENTERED if is_entry else _COVERS):
            continue
        purity = covers[side] * shares[side] / (covers @ shares)
        if question.kind == "either":
            whole = (1 + covers[side] - covers[1 - side]) / 2 >= _AUC
        else:
            whole = side == 1 and min(covers[side], purity) >= _AUC
        # Among many classes, a label that only some of one class have is ordinary.
        by_label = "values" in state or ("usual" in state and _is_coarse(question, columns[0]))
        may_be_part = question.kind == "either" or (side == 1 and not by_label)
        part = purity >= _PURE and counts[side] >= _ENOUGH and shares[side] <= _COMMON
        is_marked = whole or (part and may_be_part)
        if is_marked and _surprise(counts, sizes) >= _chance(question, columns):
            name = question.answers[side]
            words = (
                f"where {state}, the outcome is {name} in {purity:.0%} of rows, "
                f"and those are {covers[side]:.0%} of all such outcomes"
            )
            by_blanks = state.endswith(("blank", "filled in"))
            # One grade of steel may well make one small class. A record of the outcome is
            # otherwise empty.
            is_kind = "values" in state and question.rate < MATERIAL
            return Answer(float(covers[side] * purity), words, not is_kind, by_blanks)
    return None


def _is_coarse(question: Question, column: int) -> bool:
    x = question.values[column]
    return bool(question.is_label[column] or len(np.unique(x[~np.isnan(x)])) <= _FEW_VALUES)


def _surprise(marked: np.ndarray, sizes: np.ndarray) -> float:
    """The log-likelihood ratio of a two by two table against independence."""
    table = np.array([marked, sizes - marked])
    expected = np.outer(table.sum(axis=1), sizes) / sizes.sum()
    return float((table * np.log(table / expected))[table > 0].sum())


def _auc(y: np.ndarray, scores: np.ndarray) -> float:
    ranks = ranks_of(scores)
    return float(0.5 + (ranks[y == 1].mean() - ranks[y == 0].mean()) / len(y))


def _by_bands(question: Question, column: int) -> Answer:
    x, y = question.values[column], question.y
    if question.is_label[column]:
        means = question.numbers[column]
        auc = _auc(y, means)
    else:
        ranks, count = ranks_of(x), np.clip(len(x) // 10, 4, 256)
        bands = np.where(np.isnan(x), count, ranks * count // len(x)).astype(np.intp)
        means = question.cell_means(np.where(x == 0, count + 1, bands))
        # A quantity's own order learns nothing but a direction, and bands blur it in small tables.
        auc = max(_auc(y, means), 0.5 + abs(_auc(y, ranks) - 0.5))
    variance = (len(y) + 1) / (12 * y.sum() * (1 - y).sum())
    # The normal tail overstates luck at the very end of the AUC's range, hence the allowance.
    # With a handful of events, an honest column's AUC may be well above its true one.
    assured = auc - math.sqrt(auc * (1 - auc) / min(y.sum(), (1 - y).sum())) / 2
    if assured < _AUC or (auc - 0.5) ** 2 / (2 * variance) + 1.5 < _chance(question, (column,)):
        return Answer(auc)
    if question.kind == "either":
        words = f"alone it {_tells(question)} with an out-of-fold AUC of {auc:.3f}"
        return Answer(auc, words, determines=auc >= _DETERMINING_AUC)
    return _by_tree(question, (column,))._replace(strength=auc)


def _tells(question: Question) -> str:
    no, yes = question.answers
    return f"tells {yes} from {'the rest' if question.kind == 'class' else no}"


def _by_tree(question: Question, columns: Columns) -> Answer:
    from sklearn.tree import DecisionTreeRegressor

    y, weight, own = question.y, question.weight, question.numbers[list(columns)]
    centred = np.nan_to_num(own - np.nan_to_num(own).mean(axis=1, keepdims=True))
    linear = np.c_[np.ones(len(y)), centred.T]
    terms = np.array([*own, *terms_of(question.values[list(columns)])]).T
    tree = DecisionTreeRegressor(max_depth=_DEPTH, min_samples_leaf=2, random_state=0)

    def errors(useful: np.ndarray, fit: np.ndarray, fit_weight: np.ndarray | None) -> np.ndarray:
        weighted_sum = linear @ _least_squares(linear[fit], y[fit])
        x = np.c_[terms, weighted_sum][:, useful].clip(-1e30, 1e30)
        return (y - tree.fit(x[fit], y[fit], fit_weight).predict(x)) ** 2

    # A first tree on a few rows rules out most sets, and most terms of the rest.
    sides = [np.flatnonzero(y == side)[:_TRIAL_ROWS] for side in (0, 1)]
    trial = errors(np.arange(terms.shape[1] + 1), np.concatenate(sides), None)
    if (trial[y == 0].mean() + trial[y == 1].mean()) / 2 > _HOPEFUL:
        return Answer(0)
    useful = tree.feature_importances_ > 0
    # The columns stay, and so does their plain difference, which other terms only approach.
    useful[: len(columns) + 1] = True
    total, guess = 0.0, weight.sum() * question.rate * (1 - question.rate)
    for fold in range(FOLDS):
        fit = question.fold != fold
        total += (weight * errors(useful, fit, weight[fit]))[~fit].sum()
        if (skill := 1 - (total + _DOUBT * weight.min()) / guess) < _SKILL:
            return Answer(0)
    subject = "alone it" if len(columns) == 1 else "a rule on these"
    words = f"{subject} {_tells(question)}, almost without a mistake"
    return Answer(skill, words, determines=total <= _DETERMINING_ERROR * guess)


def _has_sharp_limit(question: Question, columns: Columns) -> bool:
    """A class that is defined by a limit crowds against it. One that is merely larger than the
    others thins out towards them."""
    # Among the many terms of three columns, one would look so by luck.
    if len(columns) > 2:
        return False
    enough = _ENOUGH * len(columns) ** 2
    for term in terms_of(question.values[list(columns)]):
        inside, outside = (term[np.isfinite(term) & (question.y == side)] for side in (1, 0))
        for sign in (1, -1) if min(len(inside), len(outside)) >= enough else ():
            least, tenth, middle = np.quantile(sign * inside, [0, 0.1, 0.5])
            limit = (sign * outside).max()
            if limit <= least and tenth - limit < 0.4 * (middle - tenth):
                return True
    return False


def _least_squares(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x = np.nan_to_num(x, posinf=0, neginf=0)
    sizes = np.maximum(np.abs(x).max(axis=0), 1e-300)
    return np.linalg.lstsq(x / sizes, y, rcond=1e-10)[0] / sizes


def _agreement(y: np.ndarray, prediction: np.ndarray) -> float:
    """A rank correlation that ties in `y` do not lower."""
    ranks = ranks_of(y)
    matched = np.sort(ranks)[ranks_of(prediction).astype(np.intp)]
    return float(np.nan_to_num(np.corrcoef(ranks, matched)[0, 1]))


def _size(question: Question, columns: Columns) -> Answer:
    """Columns leak a number by restating it, in any units. A curve such as x·sin x is a law to be
    learned, so a column is never bent."""
    x, y = question.numbers[list(columns)], question.y
    every, filled = np.ones(len(y), bool), ~np.isnan(x).any(axis=0)
    # A blank may stand for nothing to add, or a blank or zero for what is not yet known.
    ways = {rows.tobytes(): rows for rows in (every, filled, filled & x.all(axis=0))}
    best, x = Answer(0), np.nan_to_num(x)
    for rows in ways.values():
        # A few sizes are easily put in order by luck.
        if rows.sum() < max(10 * len(columns), _COVERS * len(y)) or not _varies(y[rows]):
            continue
        alone = max(_agreement(y[rows], sign * own[rows]) for own in x for sign in (1, -1))
        if len(columns) == 1:
            found, bar, words = alone, _RESTATES_ALONE, "its"
            is_label = question.is_label[columns[0]]
            hits = is_label or _hits(y[rows], _in_order_of(x[0, rows], y[rows]), _MISS_ALONE)
        else:
            formula = _formula(question, columns, rows)
            found, hits = _agreement(y[rows], formula), _hits(y[rows], formula, _MISS)
            bar = max(_RESTATES, 1 - _LEFT * (1 - alone))
            words = "a formula of these restates it: its"
        evidence = f"{words} rank correlation with the outcome is {found:.3f}"
        if found >= bar and hits:
            return Answer(found, evidence)
        best = Answer(max(best.strength, found))
    return best


def _in_order_of(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The outcomes, dealt out again to rise or fall with `x`. Bands of them come back unchanged."""
    sign = 1 if _agreement(y, x) >= 0 else -1
    return np.sort(y)[np.lexsort((y, sign * x)).argsort()]


def _hits(y: np.ndarray, formula: np.ndarray, miss: float) -> bool:
    """Whether a typical row is right but for rounding."""
    step = np.diff(np.unique(y)).min()
    spread = np.median(np.abs(y - np.median(y)))
    return bool(np.median(np.abs(y - formula)) <= step / 2 + miss * spread)


def _varies(y: np.ndarray) -> bool:
    return len(y) - pd.Series(y).value_counts().iloc[0] >= 8


def _formula(question: Question, columns: Columns, rows: np.ndarray) -> np.ndarray:
    """Out-of-fold least squares on products of the columns. The worst-fitted tenth of the rows is
    left out of a second fit, so that a few corrected records hide nothing."""
    terms = products_of(np.nan_to_num(question.numbers[list(columns)][:, rows])).T
    y, folds = question.y[rows], question.fold[rows]
    prediction = np.zeros(len(y))
    for fold in range(FOLDS):
        x, known = terms[folds != fold], y[folds != fold]
        if len(known):
            misses = np.abs(known - x @ _least_squares(x, known))
            close = ~(misses > np.quantile(misses, 0.9))
            factors = _least_squares(x[close], known[close])
            prediction[folds == fold] = terms[folds == fold] @ factors
    return prediction
