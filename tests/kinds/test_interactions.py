from dataclasses import replace

import numpy as np
import pytest

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Entry
from scoreline.core.tasks import Task
from scoreline.kinds.interactions import interactions
from scoreline.kinds.kind import Sample
from scoreline.model.columns import PairLookup, applied
from scoreline.training.entries import check_entry
from scoreline.training.fitting import fit_model

LEVELS = [f"{number:02d}" for number in range(12)]
INPUTS = [
    *(Input(name=name, type="category", levels=LEVELS) for name in ("role", "tool")),
    *(Input(name=name, type="number") for name in ("debt", "income")),
]
BY_PAIR = np.random.default_rng(0).normal(size=(12, 12))


def rows(seed, size=1_500):
    """The outcome follows each pair of role and tool, and debt over income."""
    random = np.random.default_rng(seed)
    role, tool = random.integers(12, size=(2, size))
    debt, income = random.lognormal(size=(2, size))
    y = BY_PAIR[role, tool] + 2 * (debt > income) + random.normal(0, 0.2, size)
    values = Values({"role": 1.0 * role, "tool": 1.0 * tool, "debt": debt, "income": income}, size)
    return Sample(Task(name="regression", target="y"), INPUTS, values, y, np.ones(size))


def boosted(sample, **params):
    params = {"n_estimators": 60, **params}
    return fit_model(sample, Entry(kind="boosting", params=params), 0)[0]


def test_pairs_and_ratios_are_learned_and_both_inputs_get_the_credit():
    new, model = rows(2), boosted(rows(1), interactions=True)
    plain, paired = (np.std(m.scores(new.values)[:, 0] - new.y) for m in (boosted(rows(1)), model))
    assert paired < 0.6 * plain
    sizes = np.abs(model.contributions(new.values.take(slice(100)))[1]).mean(axis=(0, 2))
    assert sizes.min() > 0.5 * sizes.max()


@pytest.mark.parametrize("seed", range(3))
def test_a_stored_pair_has_five_people_and_no_row_sees_its_own_outcome(seed):
    sample = rows(seed, 900)
    noise = np.random.default_rng(seed).normal(size=900)
    sample = replace(sample, y=noise, groups=np.arange(900) // 2 % 25 + 25 * (np.arange(900) // 50))
    made = interactions(sample, ["role", "tool"])
    ((column, to_fit_on),) = [pair for pair in made if isinstance(pair[0], PairLookup)]
    stored = applied(column, sample.values)
    assert 0 < np.count_nonzero(stored) < 900
    assert min(len(set(sample.groups[stored == value])) for value in column.values) >= 5
    assert np.corrcoef(to_fit_on, noise)[0, 1] < 0.5 * np.corrcoef(stored, noise)[0, 1]


def test_interactions_is_true_or_false():
    with pytest.raises(UserError, match="interactions must be true or false"):
        check_entry("m", Entry(kind="boosting", params={"interactions": 3}), "binary")


def test_many_pairs_are_counted_and_a_row_does_not_count_itself():
    levels = [f"{number:02d}" for number in range(20)]
    inputs = [Input(name=name, type="category", levels=levels) for name in ("role", "tool")]
    role, tool = np.random.default_rng(0).integers(20, size=(2, 2_000))
    values = Values({"role": 1.0 * role, "tool": 1.0 * tool}, 2_000)
    sample = replace(rows(0, 2_000), inputs=inputs, values=values)
    column, to_fit_on = interactions(sample, ["role", "tool"])[-1]
    people = np.bincount(role * 20 + tool)[role * 20 + tool]
    np.testing.assert_array_equal(applied(column, values), np.where(people >= 5, people, 0))
    np.testing.assert_array_equal(to_fit_on, np.where(people > 5, people - 1, 0))
