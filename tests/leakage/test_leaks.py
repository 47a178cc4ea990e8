import numpy as np
import pandas as pd
import pytest

from tests.leakage.simulated import (
    bystanders,
    catches,
    false_stops,
    leaky,
    named,
    signs,
    top,
)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(300, 12, 0.2), (600, 200, 0.2)])
def test_each_leak_is_named_by_its_smallest_set(shape):
    assert [name for name, caught in catches(0, *shape).items() if not caught] == []


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(40, 8, 0.3), (200, 14, 0.03), (3000, 8, 0.005)])
def test_honest_tables_pass_though_they_are_small_or_their_events_rare(shape):
    for seed in range(2):
        assert not any(false_stops(seed, *shape).values())


@pytest.mark.parametrize("leak", ["blank", "difference", "one class by label", "zero or not"])
def test_a_dozen_events_show_an_exact_leak(leak):
    random = np.random.default_rng(0)
    task, columns, y = leaky(random, 1200, 0.01)[leak]
    assert named(bystanders(random, 1200, 6).assign(**columns), y, task) == [set(columns)]


def test_a_class_may_be_larger_than_the_others_but_not_defined_by_a_limit():
    random = np.random.default_rng(0)
    table, y = bystanders(random, 900, 2), random.integers(0, 3, 900)
    assert named(table.assign(size=random.normal(9.0 * (y == 2))), y, "multiclass") == []
    days = random.integers(0, 130, 900) * 1.0
    y = np.where(days > 90, 2, y % 2)
    assert named(table.assign(days=days), y, "multiclass") == [{"days"}]


def test_a_set_is_allowed_only_as_a_whole_and_hides_no_other():
    random = np.random.default_rng(0)
    _, pair, y = leaky(random, 400, 0.2)["difference"]
    table = bystanders(random, 400, 3).assign(**pair)
    assert named(table, y, allowed=["a"]) == [{"a", "b"}]
    assert named(table, y, allowed=["a", "b"]) == []
    assert named(table.assign(known=y * 1.0), y, allowed=["known"]) == [{"a", "b"}]


def test_two_labels_or_two_blanks_leak_together():
    random = np.random.default_rng(0)
    table, y = bystanders(random, 600, 12), top(random.random(600), 0.3)
    asked = random.integers(0, 6, 600)
    given = (asked + y * random.integers(1, 6, 600)) % 6
    labels = {"a": pd.Categorical(asked.astype(str)), "b": pd.Categorical(given.astype(str))}
    assert named(table.assign(**labels), y) == [{"a", "b"}]
    a, b = np.where(random.random((2, 600)) < 0.5, np.nan, random.random((2, 600)))
    assert named(table.assign(a=a, b=b), np.isnan(a) & np.isnan(b)) == [{"a", "b"}]


def test_repeated_rows_of_a_few_people_are_no_proof():
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(24), 30)
    table = bystanders(random, 24, 30).iloc[who].assign(_group=who).reset_index(drop=True)
    assert named(table, who % 3 == 0) == []


def test_what_grows_with_a_persons_rows_is_no_leak():
    random = np.random.default_rng(0)
    who, visit = np.divmod(np.arange(6000), 3)
    table = bystanders(random, 6000, 2).assign(_group=who, is_new=(visit == 0) * 1.0)
    assert named(table, random.random(6000) < np.where(visit, 0.1, 0.02)) == []


def test_an_easy_outcome_is_no_leak_but_a_column_that_towers_or_determines_is():
    random = np.random.default_rng(0)
    table, y = bystanders(random, 1500, 4), top(random.random(1500), 0.3)
    easy, late = table.assign(**signs(random, y)), 2.8 * y + random.normal(size=1500)
    assert named(easy, y) == []
    assert named(easy.assign(late=y + 0.1 * table.x0), y) == [{"late"}]
    assert {"late"} in named(table.assign(late=late, twice=2 * late, cubed=late**3), y)


def test_a_close_cause_of_a_number_is_no_leak_but_that_number_with_a_fee_or_in_bands_is():
    random = np.random.default_rng(0)
    area = random.uniform(300, 2000, 400)
    table, price = bystanders(random, 400, 3), 120 * area + random.normal(0, 6000, 400)
    assert named(table.assign(area=area), price, "regression") == []
    for late in (price * random.uniform(1.01, 1.03, 400), -(price // 10_000)):
        assert named(table.assign(late=late), price, "regression") == [{"late"}]


def test_a_curve_is_a_law_and_no_leak():
    x = np.linspace(0, 10, 200)
    table = bystanders(np.random.default_rng(0), 200, 3).assign(x=x)
    assert named(table, x * np.sin(x), "regression") == []


def test_a_few_zeros_with_a_plain_cause_are_no_leak():
    random = np.random.default_rng(0)
    quantity = random.integers(1, 8, 800) * (random.random(800) > 0.04) * 1.0
    table, paid = bystanders(random, 800, 3), quantity * random.lognormal(3, 1, 800)
    assert named(table.assign(quantity=quantity), paid, "regression") == []


def test_one_of_several_kinds_may_make_a_small_class():
    random = np.random.default_rng(0)
    kind = random.choice(list("abcd"), 900, p=[0.6, 0.17, 0.17, 0.06])
    y = np.where(kind == "d", 2, random.integers(0, 2, 900))
    assert (
        named(bystanders(random, 900, 3).assign(kind=pd.Categorical(kind)), y, "multiclass") == []
    )
