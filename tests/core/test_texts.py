import unicodedata

import numpy as np
import pandas as pd
import pytest

from scoreline.core.texts import Texts, shown_terms


def terms(text):
    return set(shown_terms(Texts.of(pd.Series([text])).terms))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Not GOOD, not good.", {"not", "good", "not good", "good not"}),
        ("Don’t café!", {"dont", "cafe", "!", "dont cafe", "cafe !"}),
        ("Большой дом", {"большой", "дом", "большой дом"}),
        ("हिन्दी भाषा", {"हिन्दी", "भाषा", "हिन्दी भाषा"}),
        ("很好吃", {"很", "好", "吃", "很好", "好吃"}),
        ("がき", {"が", "き", "がき"}),
        ("ที่นี่", {"ที่", "นี่", "ที่นี่"}),
        ("정말 좋다", {"정말", "좋다", "정말 좋다"}),
    ],
)
def test_any_script_is_cut_into_words_and_pairs_however_its_marks_are_stored(text, expected):
    assert terms(text) == terms(unicodedata.normalize("NFD", text)) == expected


@pytest.mark.parametrize(
    ("text", "stand_in"),
    [
        ("ana.ruiz@example.org", "emailaddress"),
        ("+1 (555) 010-0199", "longnumber"),
        ("06 12 34 56 78", "longnumber"),
        ("https://example.org/u/17", "weblink"),
        ("@someone_17", "username"),
        ("Mrs. Example", "personname"),
    ],
)
def test_what_points_to_a_person_leaves_only_a_stand_in(text, stand_in):
    assert terms(f"ask {text}") == {"ask", stand_in, f"ask {stand_in}"}


def test_a_rows_terms_do_not_depend_on_the_other_rows():
    random = np.random.default_rng(0)
    pieces = ["a", "B", "é", "好", "!", "-", " ", "  ", "\n", "7", "x@y.z", *"'$_+"]
    cells = ["".join(random.choice(pieces, random.integers(12))) for _ in range(60)] + [None]

    def row(texts, place):
        own = texts.frequencies[[place]]
        return dict(zip(texts.terms.take(own.indices).to_pylist(), own.data, strict=True))

    together = Texts.of(pd.Series(cells))
    for place, cell in enumerate(cells):
        assert row(Texts.of(pd.Series([cell])), 0) == pytest.approx(row(together, place))
    assert np.isnan(together.lengths[-1])
