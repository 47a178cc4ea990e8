"""All values here are synthetic."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from scoreline.splitting.choose_inputs import holds_text, protected_words, why_not_words

SOUNDS = ["ba", "ko", "li", "mu", "ne", "ra", "so", "tu"]
WORDS = ["".join(parts) for parts in product(SOUNDS, repeat=2)]


def column(name, shape, dtype="str", rows=400):
    random = np.random.default_rng(0)
    words = random.choice(WORDS, (rows, 3))
    cells = [shape.format(*own, *map(str.title, own), n=n) for n, own in enumerate(words)]
    return pd.Series(cells, name=name, dtype=dtype)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("x", "the {0} was {1} and {2}"),
        ("job_title", "{3} {4} {5}"),
        ("name", "Cosy {0} near {4}, 2 beds"),
        ("email", "Dear all, " + "the {0} is {1} for {2} " * 4),
        ("x", "这个{0}很好吃{1}"),
    ],
)
def test_prose_and_titles_are_read(name, shape):
    assert holds_text(column(name, shape))
    assert why_not_words(column(name, shape)) is None


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("x", "{3} {4}"),
        ("x", "{3}, Mr. {4} ({5})"),
        ("name", "{0} {1}"),
        ("customer_name", "{0} {1} {n}"),
        ("x", "{n} {3} Street, flat 2"),
        ("x", "{3} house, {4}, NY 10001"),
        ("billing_address", "{0} {1} {n}"),
        ("x", "{0}.{1}@example.org"),
        ("x", "+1 555 010 0{n:03}"),
        ("x", "AB-{n}-{0}"),
    ],
)
def test_names_addresses_contacts_and_codes_are_not(name, shape):
    assert why_not_words(column(name, shape))


def test_labels_become_text_only_if_many_are_rare_phrases():
    assert holds_text(column("product", "{0} {1} case", "category"))
    assert not holds_text(column("product", "{0} case", "category", rows=4000))
    assert not holds_text(column("town", "{3}{1}", "category"))
    assert not holds_text(column("x", "{3} {4}", "category"))


def test_protected_words_are_the_labels_of_one_word():
    labels = pd.Series(["Female", "Male", "not given", "no", "1", None], dtype="category")
    assert protected_words([labels, pd.Series([1.0])]) == ["female", "male"]
    assert protected_words([]) == []
