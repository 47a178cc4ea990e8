"""The words behind a text's contribution, for reasons and the report."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.inputs import Values
from scoreline.core.texts import Texts, shown_terms
from scoreline.model.columns import Words
from scoreline.model.ensemble import Ensemble

_SHOWN = 3
_NO_WORDS = "no telling word"


def word_columns(ensemble: Ensemble, name: str) -> list[tuple[Words, float]]:
    """Each word score of this input, and its part's share of the blend."""
    return [
        (column if part.output is None else _for(column, part.output), share * part.weight)
        for member, share in ensemble.mix.weights.items()
        for part in ensemble.members[member].parts
        for column in part.columns
        if isinstance(column, Words) and column.input == name
    ]


def _for(column: Words, output: int) -> Words:
    return column.model_copy(update={"output": output})


def term_weights(ensemble: Ensemble, name: str, texts: Texts) -> np.ndarray:
    """Outputs by the terms of `texts`: the blend's mean weight in its word scores."""
    weights = np.zeros((len(ensemble.mix.shift), len(texts.terms)))
    for column, share in word_columns(ensemble, name):
        weights[column.output] += share * column.weights_of(texts)
    return weights


def worded(
    values: Values, ensemble: Ensemble, scores: np.ndarray, raising: Mapping[str, np.ndarray] | bool
) -> Values:
    """With each text shown by the terms that most raise its row's score, or else lower it.

    `raising` says which, for all or by input and row. Among many classes, they are the terms
    that speak for the predicted one.
    """
    shown = {}
    for name, texts in values.texts.items():
        up = np.full(values.size, raising[name] if isinstance(raising, Mapping) else raising)
        signs, weights = (
            np.where(up | (scores.shape[1] > 1), 1, -1),
            term_weights(ensemble, name, texts),
        )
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
