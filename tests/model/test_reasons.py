import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from scoreline.core.inputs import Input, Values
from scoreline.core.tasks import Task
from scoreline.model.reasons import against_each_case, own_values, reasons, strongest

BINARY = Task(name="binary", target="y", labels=[["0"], ["1"]])
NAMES = list("abcdef")
INPUTS = [Input(name=name, type="number") for name in NAMES]


def by_row(against, *others):
    return np.stack([c.to_numpy(False) for c in reasons(strongest(against), *others)], axis=1)


def reasons_for(shares, adverse, task=BINARY, labels=None):
    values = Values({name: np.full(len(shares), 3.0) for name in NAMES}, len(shares))
    against = against_each_case(shares, shares.sum(axis=1), task, adverse)
    return by_row(against, INPUTS, values, labels or {}, {}).tolist()


def test_reasons_turn_round_where_the_event_is_good():
    shares = np.array([0.1, -0.5, 0.7, 0, -0.2, 1e-12]).reshape(1, 6, 1)
    assert reasons_for(shares, True, labels={"c": "late"}) == [["late: 3", "a: 3", None, None]]
    assert reasons_for(shares, False) == [["b: 3", "e: 3", None, None]]


@given(arrays(float, (5, 6, 1), elements=st.integers(-9, 9)), st.booleans())
def test_reasons_are_the_four_strongest_that_count_against_the_case(shares, adverse):
    against = shares[:, :, 0] * (1 if adverse else -1)
    for row, texts in zip(against, reasons_for(shares, adverse), strict=True):
        named = [row[NAMES.index(text[0])] for text in texts if text]
        assert named == sorted(row[row > 0], reverse=True)[:4]


def test_for_classes_reasons_speak_for_the_predicted_one():
    task = Task(name="multiclass", target="y", labels=[["x"], ["y"], ["z"]])
    shares = np.zeros((1, 6, 3))
    shares[0, :3] = [[5, 5, 5], [0, 2, 0], [1, 0.2, 1]]
    assert reasons_for(shares, True, task) == [["b: 3", None, None, None]]


@given(st.lists(st.floats(allow_infinity=False) | st.floats(-2e9, 2e9), max_size=20))
def test_a_number_reads_the_same_alone_and_among_many(drawn):
    random = np.random.default_rng(len(drawn))
    spread = random.normal(size=500) * 10.0 ** random.integers(-6, 12, 500)
    edges = [0, np.nan, 1e-4, 0.12345, 1000, 9999.4, 9999.6, 12_345.5, -999_999.7, 999_999_999.8]
    numbers = np.r_[drawn, spread, spread.round(), edges]
    values = Values({"a": numbers}, len(numbers))
    shown = own_values(INPUTS[0], values, np.arange(len(numbers)), {})
    assert shown == [INPUTS[0].show(number) for number in numbers]
    assert shown[-5:-1] == ["9999", "10,000", "12,346", "-1,000,000"]


def test_a_category_is_shown_as_the_case_has_it():
    city = Input(name="city", type="category", levels=["Cali"])
    frame = pd.DataFrame({"city": pd.Categorical(["Cali", "Pasto", None])})
    texts = by_row(np.ones((3, 1)), [city], Values.of(frame, [city]), {}, frame)
    assert texts[:, 0].tolist() == ["city: Cali", "city: Pasto", "city: blank"]


def test_equal_reasons_come_in_the_order_of_the_inputs_however_many():
    against = np.zeros((2, 300))
    against[0, [299, 0, 256, 7, 8]], against[1, 299] = [2, 1, 1, 1, 1], 1
    assert strongest(against).tolist() == [[299, 0, 7, 8], [299, -1, -1, -1]]
