"""The order of reason codes, on contributions worked by hand."""

import numpy as np

from scoreline.model.reasons import LAST_RESORT, InputReason, ReasonCodes, Sentence

RULES = [Sentence(code="B", text="over the cap")]
LEAST = [0, 0, -9, -3]


def reason(name, code, blank_code=None):
    usual, blank = (
        Sentence(code=code, text=name),
        Sentence(code=blank_code or code, text=f"no {name}"),
    )
    return InputReason(name=name, usual=usual, blank=blank)


CODES = ReasonCodes(
    inputs=[
        reason("late", "A"),
        reason("later", "A", "Z"),
        reason("debt", "B"),
        reason("income", "C"),
    ]
)


def told(against, blank=(0, 0, 0, 0), rule=-1):
    rows = np.array([against], float).T, LEAST, np.array([blank], bool).T, np.array([rule])
    places, sentences = np.ravel(CODES.ranked(*rows, RULES)).astype(int), CODES.sentences(RULES)
    return [f"{sentences[at].code} {sentences[at].text}" for at in places if at >= 0]


def test_inputs_that_share_a_code_are_summed_and_the_larger_gives_the_sentence():
    assert told([3, 4, 6, -1]) == ["A later", "B debt"]
    assert told([7, -7, 6, 1]) == ["B debt", "C income"]


def test_a_blank_has_its_own_sentence_and_may_have_its_own_code():
    assert told([3, 4, 6, 1], blank=[0, 1, 1, 0]) == [
        "B no debt",
        "Z no later",
        "A late",
        "C income",
    ]


def test_a_rules_reason_comes_first_and_its_code_appears_once():
    assert told([3, 4, 60, 1], rule=0) == ["B over the cap", "A later", "C income"]
    assert told([0, 0, -1, -1], rule=0) == ["B over the cap"]


def test_a_case_that_is_nowhere_worse_than_average_hears_where_it_falls_short_of_the_best():
    assert told([0, 0, -2, -1]) == ["B debt", "C income"]
    assert told([0, 0, -9, -1]) == ["C income"]
    assert told(LEAST) == [f"cut_off {LAST_RESORT.text}"]


def test_a_tie_goes_to_the_earlier_input():
    assert told([2, 2, 4, 4]) == ["A late", "B debt", "C income"]
