"""The smallest sets of columns that all but determine the outcome."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.leakage.questions import MATERIAL, Columns, Question, Shortlist, questions_of
from scoreline.leakage.small_models import Answer, answer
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


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    evidence: str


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
        self._answers: dict[tuple[int, Columns], Answer] = {}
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

    def _answer(self, question: int, columns: Columns) -> Answer:
        if (question, columns) not in self._answers:
            self._answers[question, columns] = answer(self.questions[question], columns)
        return self._answers[question, columns]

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
