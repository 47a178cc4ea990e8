import pytest

from scoreline.core.errors import UserError
from scoreline.core.names import NO, YES, category_key, find_column

# The file had A, B, PROB and Prob. Then A was renamed b, and B was renamed c.
ALIASES = {"A": "b", "B": "c", "PROB": "prob", "Prob": "prob_2"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [("b", "b"), ("B", "c"), ("a", "b"), ("Prob", "prob_2"), ("PROB", "prob"), ("Prob2", "prob_2")],
)
def test_the_closest_spelling_names_the_column(written, meant):
    assert find_column(written, list(ALIASES.values()), "key", ALIASES.items()) == meant


def test_an_alias_of_an_absent_column_names_nothing():
    with pytest.raises(UserError, match="key"):
        find_column("A", ["c"], "key", ALIASES.items())


def test_words_for_yes_and_no_are_distinct_category_keys():
    assert not YES & NO
    assert all(category_key(word) == word for word in YES | NO)
