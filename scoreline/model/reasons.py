"""The inputs that count most against each case: as codes with sentences, or with their values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce, singledispatch
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.inputs import Columns, Input, Values, array_of
from scoreline.core.stored import Stored
from scoreline.core.tasks import Task
from scoreline.core.texts import Texts, shown_terms
from scoreline.model.columns import WordScore
from scoreline.model.model import Ensemble

MOST_REASONS = 4
# Contributions are counted in whole millionths, whose sums are exact in any order and engine.
UNITS = 10**6
# Less than this is rounding, not a reason.
_SMALLEST = 1e-9
_TEXT = pa.large_string()
# The terms that stand for a text in a reason.
_SHOWN = 3
_NO_WORDS = "no telling word"


class Sentence(Stored):
    code: str
    text: str


# Also the name of the scored column, and the key under `columns.reasons`.
CUT_OFF = "cut_off"
# For an adverse decision on a case that is as good as the best in every input.
LAST_RESORT = Sentence(code=CUT_OFF, text="Even the best inputs do not meet the cut-off")


class InputReason(Stored):
    name: str
    usual: Sentence
    # For a blank, or a special code.
    blank: Sentence


class ReasonCodes(Stored):
    """Reasons for a letter: a code and a sentence for each of the champion's inputs, in order.

    Each reason is ranked by one whole number, which holds its weight and, in its last bits, its
    sentence. Exported SQL runs the same formulas, so the two agree even on a tie.
    """

    inputs: list[InputReason]

    def sentences(self, overriding: Sequence[Sentence] = ()) -> list[Sentence]:
        """Each input's usual sentence and its blank's; then `overriding`, and the last resort."""
        own = [one for item in self.inputs for one in (item.usual, item.blank)]
        return [*own, *overriding, LAST_RESORT]

    @property
    def groups(self) -> dict[str, list[int]]:
        """The positions in `sentences` of each code."""
        groups: dict[str, list[int]] = {}
        for place, sentence in enumerate(self.sentences()[:-1]):
            groups.setdefault(sentence.code, []).append(place)
        return groups

    @property
    def span(self) -> int:
        """A power of two above every position, so that dividing by it is exact."""
        return 1 << (2 * len(self.inputs)).bit_length()

    def ranked(
        self,
        against: Sequence[np.ndarray],
        least: Sequence[float],
        blank: Sequence[np.ndarray],
        override: np.ndarray,
        overriding: Sequence[Sentence],
    ) -> list[np.ndarray]:
        """For adverse rows, MOST_REASONS columns: positions in `sentences`, then -1.

        `against` and `blank` have a column for each input. `override` is each row's position in
        `overriding`, or -1. A case can be declined though it is nowhere worse than average, and is
        still owed reasons: they are where it is furthest from the best, which is `least`.
        """
        zero = 0 * override
        unexplained = (override < 0) & (greatest(zero, *self._keys(against, blank)) == 0)
        pairs = zip(against, least, strict=True)
        keys = self._keys([own - np.where(unexplained, best, 0) for own, best in pairs], blank)
        for at, code in enumerate(self.groups):
            if told := [place for place, one in enumerate(overriding) if one.code == code]:
                keys[at] = np.where(np.isin(override, told), 0, keys[at])
        tops = [greatest(zero, *keys)]
        while len(tops) < MOST_REASONS:
            tops.append(greatest(zero, *(np.where(key < tops[-1], key, 0) for key in keys)))
        ranked = [np.where(top > 0, self.span - 1 - top % self.span, -1) for top in tops]
        first = np.where((override < 0) & (ranked[0] < 0), len(overriding), override)
        after_first = [2 * len(self.inputs) + first, *ranked]
        return [np.where(first < 0, *pair) for pair in zip(ranked, after_first, strict=False)]

    def _keys(self, against: Sequence[np.ndarray], blank: Sequence[np.ndarray]) -> list[np.ndarray]:
        """A column for each code: 0 where it does not count against the case. Inputs that share a
        code are summed, and the one that counts most gives the sentence."""
        keys, span, by_sentence = [], self.span, []
        for own, is_blank in zip(against, blank, strict=True):
            by_sentence += [np.where(is_blank, 0, own), np.where(is_blank, own, 0)]
        for places in self.groups.values():
            total = sum(by_sentence[place] for place in places)
            leader = greatest(*(by_sentence[place] * span + (span - 1 - place) for place in places))
            keys.append(np.where(total > 0, total * span + leader % span, 0))
        return keys


@singledispatch
def greatest(first: Any, *others: Any) -> Any:
    """Each row's greatest among columns."""
    return reduce(np.maximum, others, first)


def counted_against(champion: Ensemble, values: Values, adverse: bool) -> np.ndarray:
    """Contributions as (rows, inputs), in UNITS, turned so that positive counts against the case.

    One model's link keeps their order, so it is left out.
    """
    first, *others = champion.members.values()
    shares = (champion.contributions if others else first.raw_contributions)(values)[1]
    return np.floor((UNITS if adverse else -UNITS) * shares[:, :, 0] + 0.5)


def blank_inputs(champion: Ensemble, values: Values, frame: Columns) -> list[np.ndarray]:
    """For each input: true for a blank or a special code, of which the usual sentence is untrue.

    A new category is scored as a blank, but a letter may not call it one.
    """
    return [
        pd.isna(array_of(frame[item.name]))
        if item.type == "category"
        else ~item.quantities(values[item.name])
        for item in champion.inputs
    ]


def against_each_case(
    shares: np.ndarray, scores: np.ndarray, task: Task, adverse: bool
) -> np.ndarray:
    """From `shares` (rows, inputs, outputs) to (rows, inputs), where positive counts against.

    Where a high score is adverse that is what raises it, and otherwise what lowers it. A class is
    neither good nor bad, so there it is what speaks for the predicted class.
    """
    if task.name == "multiclass":
        relative = shares - shares.mean(axis=2, keepdims=True)
        return relative[np.arange(len(scores)), :, scores.argmax(axis=1)]
    return shares[:, :, 0] if adverse else -shares[:, :, 0]


def strongest(against: np.ndarray) -> np.ndarray:
    """From (rows, inputs) to (rows, MOST_REASONS): the inputs that count most, then -1.

    A tie goes to the earlier input.

    >>> strongest(np.array([[0.1, -0.5, 0.7, 0.1]])).tolist()
    [[2, 0, 3, -1]]
    """
    padded = np.pad(against, ((0, 0), (0, MOST_REASONS)))
    order = np.argsort(-padded, axis=1, kind="stable")[:, :MOST_REASONS]
    return np.where(np.take_along_axis(padded, order, axis=1) > _SMALLEST, order, -1)


def reasons(
    ranked: np.ndarray,
    inputs: list[Input],
    values: Values,
    labels: Mapping[str, str],
    frame: Columns,
) -> list[pa.Array]:
    """A column of text for each column of `ranked`, such as "months late: 3"; null at a -1.

    `frame` holds the same rows, featurized, so it has the categories that training never saw.
    """
    phrases, chosen = [pa.array([], _TEXT)], np.full(ranked.size, -1)
    by_input = pd.Series(ranked.ravel()).groupby(ranked.ravel()).indices
    for place in by_input.keys() - {-1}:
        item, cells = inputs[place], by_input[place]
        shown, which = _distinct_values(item, values, cells // MOST_REASONS, frame)
        chosen[cells] = sum(map(len, phrases)) + which
        label = labels.get(item.name, item.name)
        phrases.append(pc.binary_replace_slice(shown, 0, 0, f"{label}: "))
    texts = pa.concat_arrays(phrases)
    return [texts.take(pa.array(slot, mask=slot < 0)) for slot in chosen.reshape(ranked.shape).T]


def own_values(item: Input, values: Values, rows: np.ndarray, frame: Columns) -> list[str]:
    """An input's values at these positions, as text."""
    shown, which = _distinct_values(item, values, rows, frame)
    return shown.take(which).to_pylist()


def _distinct_values(
    item: Input, values: Values, rows: np.ndarray, frame: Columns
) -> tuple[pa.Array, np.ndarray]:
    """Writing a value is slow, so each is written once: the texts, and each row's among them."""
    if item.name in values.shown:
        return values.shown[item.name].take(rows), np.arange(len(rows))
    if item.type == "category":
        which, labels = pd.factorize(array_of(frame[item.name])[rows], use_na_sentinel=False)
        return pa.array([item.show(np.nan) if pd.isna(x) else x for x in labels], _TEXT), which
    which, distinct = pd.factorize(values[item.name][rows], use_na_sentinel=False)
    return pa.array(item.show_all(distinct.tolist()), _TEXT), which


def word_columns(ensemble: Ensemble, name: str) -> list[tuple[WordScore, float]]:
    """Each word score of this input, and its part's share of the blend."""
    return [
        # A part that scores one class against the rest knows that class as its output 0.
        (column.model_copy(update={"output": part.output or column.output}), share * part.weight)
        for member, share in ensemble.mix.weights.items()
        for part in ensemble.members[member].parts
        for column in part.columns
        if isinstance(column, WordScore) and column.input == name
    ]


def term_weights(ensemble: Ensemble, name: str, texts: Texts) -> np.ndarray:
    """(outputs, terms of `texts`): each term's mean weight in the blend's word scores."""
    weights = np.zeros((len(ensemble.mix.shift), len(texts.terms)))
    for column, share in word_columns(ensemble, name):
        weights[column.output] += share * column.weights_of(texts)
    return weights


def worded(
    values: Values, ensemble: Ensemble, scores: np.ndarray, raising: Mapping[str, np.ndarray] | bool
) -> Values:
    """`values`, with each text shown by the terms that most raise its score, or most lower it.

    `raising` says which, for all or by input and row. Among many classes, they are the terms
    that speak for the predicted one.
    """
    shown = {}
    for name, texts in values.texts.items():
        up = np.full(values.size, raising[name] if isinstance(raising, Mapping) else raising)
        signs = np.where(up | (scores.shape[1] > 1), 1, -1)
        weights = term_weights(ensemble, name, texts)
        shown[name] = _phrases(texts, weights, scores.argmax(axis=1), signs)
    return replace(values, shown=shown)


def _phrases(texts: Texts, weights: np.ndarray, outputs: np.ndarray, signs: np.ndarray) -> pa.Array:
    """Only stored terms have a weight, so nothing rare or personal is ever shown."""
    cells = texts.frequencies.tocoo()
    rows, terms = cells.coords
    pulls = cells.data * weights[outputs[rows], terms] * signs[rows]
    rows, terms, pulls = rows[pulls > 0], terms[pulls > 0], pulls[pulls > 0]
    distinct, terms = np.unique(terms, return_inverse=True)
    words = pa.array([f"“{term}”" for term in shown_terms(texts.terms.take(distinct))], pa.string())
    # Ties go by the alphabet, since the order of `terms` depends on the other rows.
    order = np.lexsort((pc.rank(words).to_numpy()[terms], -pulls, rows))
    rows, terms = rows[order], terms[order]
    first = np.arange(len(rows)) - rows.searchsorted(rows) < _SHOWN
    starts = rows[first].searchsorted(np.arange(len(texts.lengths) + 1)).astype(np.int32)
    joined = pc.binary_join(pa.ListArray.from_arrays(starts, words.take(terms[first])), ", ")
    otherwise = pc.if_else(np.isnan(texts.lengths), "blank", _NO_WORDS)
    return pc.if_else(pc.equal(joined, ""), otherwise, joined).cast(pa.large_string())
