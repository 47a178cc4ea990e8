"""The words and word pairs of each text input that move a model most."""

from collections.abc import Iterator

import numpy as np

from scoreline.analysis.explain.explained import TextTerm, TextTerms
from scoreline.analysis.explain.subject import Subject
from scoreline.core.texts import Texts, shown_terms
from scoreline.model.ensemble import Ensemble
from scoreline.model.telling_words import term_weights

_ROWS, _EACH_WAY = 20_000, 25


def telling_terms_of(subject: Subject, ensemble: Ensemble) -> TextTerms:
    names = [item.name for item in ensemble.inputs if item.type == "text"]
    return TextTerms(terms=[term for name in names for term in _terms(subject, ensemble, name)])


def _terms(subject: Subject, ensemble: Ensemble, name: str) -> Iterator[TextTerm]:
    """By output: the terms that raise the word score most, then those that lower it most."""
    texts = Texts.of(subject.any_rows(_ROWS).frame[name])
    counts = np.maximum(texts.people(None), 1)
    shares, usual = counts / len(texts.lengths), texts.frequencies.sum(axis=0) / counts
    for output, weights in enumerate(term_weights(ensemble, name, texts)):
        pulls = weights * usual
        # By the spread that each adds, so that neither the rarest nor the commonest crowd the list.
        spreads = pulls * np.sqrt(shares * (1 - shares))
        for sign in (1, -1):
            top = np.argsort(-sign * spreads, kind="stable")[:_EACH_WAY]
            top = top[sign * spreads[top] > 0]
            for place, term in zip(top, shown_terms(texts.terms.take(top)), strict=True):
                yield TextTerm(
                    input=name,
                    label=subject.label(name),
                    class_name=subject.class_name(output),
                    term=term,
                    pull=pulls[place],
                    share=shares[place],
                )
