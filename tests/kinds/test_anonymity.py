from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Entry
from scoreline.core.tasks import Task
from scoreline.kinds.anonymity import masked
from scoreline.kinds.kind import Sample
from scoreline.model.columns import design_matrix
from scoreline.statistics.disclosure import blurred, outer_range, shared_range, top_coded
from scoreline.training.fitting import fit_model, holds_rows

TREES = [
    Entry(kind="tree", params={"max_depth": 30}),
    Entry(kind="forest", params={"n_estimators": 4}),
    Entry(kind="forest", params={"n_estimators": 4, "extra_trees": True}),
    Entry(kind="boosting", params={"n_estimators": 8, "num_leaves": 30}),
]


def staff(seed=0, rows=200, **fields):
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(2, rows))
    inputs, task = [Input(name="x", type="number")], Task(name="regression", target="y")
    return replace(Sample(task, inputs, Values({"x": x}, rows), x + y, np.ones(rows)), **fields)


def leaves(sample, entry):
    """A mask of the rows in each leaf of each tree."""
    (part,) = fit_model(sample, entry, 0)[0].parts
    reached = part.form.leaves(design_matrix(part.columns, sample.values))
    return [tree == leaf for tree in reached.T for leaf in set(tree)]


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from(TREES))
def test_a_leaf_holds_five_people_however_many_rows_each_has(seed, entry):
    sample = staff(seed)
    # Neighbours in x are one person, with up to about 15 rows.
    starts = np.random.default_rng(seed).random(len(sample)) < 0.25
    people = starts.cumsum()[sample.values["x"].argsort().argsort()]
    found = leaves(replace(sample, groups=people), entry)
    assert len(found) > 2 and min(len(set(people[rows])) for rows in found) >= 5


@pytest.mark.parametrize("entry", TREES)
def test_rows_of_little_or_no_weight_are_no_company(entry):
    weight = np.tile([1, 0.001, 0.001, 0, 0, 0, 0.001, 0.001], 25)
    sample = staff(weight=weight / weight.mean())
    assert min(np.count_nonzero(weight[rows]) for rows in leaves(sample, entry)) >= 5
    sample.y[0] = 1000
    assert fit_model(sample, entry, 0)[0].scores(sample.values).max() < 810


@pytest.mark.parametrize(
    ("kind", "params", "holds"),
    [
        ("forest", {"max_depth": 40, "min_samples_split": 2}, False),
        ("forest", {"min_samples_leaf": 5}, False),
        ("forest", {"min_samples_leaf": 4}, True),
        ("tree", {"min_samples_leaf": 0.001}, True),
        ("boosting", {"min_child_samples": 1, "n_estimators": 9, "num_leaves": 99}, True),
    ],
)
def test_only_a_users_own_setting_gives_smaller_leaves(kind, params, holds):
    entry = Entry(kind=kind, params=params | {"n_estimators": 5} if kind == "forest" else params)
    assert holds_rows(entry, 200) == holds
    if params != {"min_samples_leaf": 4}:
        assert (min(rows.sum() for rows in leaves(staff(), entry)) < 5) == holds


def test_rare_levels_codes_and_blanks_are_learned_as_the_typical_value():
    inputs = [
        Input(name="job", type="category", levels=["a", "b", "c"]),
        Input(name="late", type="number", special=[98]),
    ]
    job, late = np.repeat([0.0, 1, 2], [30, 164, 6]), np.repeat([0.0, 1, 98], [150, 44, 6])
    sample = staff(inputs=inputs, values=Values({"job": job, "late": late}, 200))
    assert masked(sample).values["job"] is job and masked(sample).values["late"] is late
    one_person = masked(replace(sample, groups=np.arange(200).clip(max=194))).values
    assert (one_person["job"][-6:] == 1).all() and (one_person["late"][-6:] == 0).all()


@given(st.integers(0, 1000), st.integers(12, 300))
def test_ranges_do_not_depend_on_the_four_most_extreme_people(seed, size):
    values = np.sort(np.random.default_rng(seed).lognormal(size=size))
    moved = np.r_[values[:4] - 1e6, values[4:-4], values[-4:] * 1e6]
    twice, people = moved.repeat(2), np.arange(size).repeat(2)
    assert shared_range(values, None) == shared_range(moved, None) == shared_range(twice, people)
    further = np.r_[moved[:4] * 7, moved[4:-4], moved[-4:] * 7]
    assert outer_range(further, None, 0.25) == outer_range(twice, people, 0.25)
    assert values[4] <= top_coded(moved, None).min() <= top_coded(moved, None).max() <= values[-5]
    assert not np.isin(blurred(values, values.repeat(9), np.arange(size).repeat(9)), values).any()
