import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor

from scoreline.kinds.tree_import import from_sklearn
from scoreline.model.forms.tree_arrays import Tree
from scoreline.model.forms.tree_bits import TreeBits, quicker_as_bits
from scoreline.model.forms.trees import Trees

WIDTH = 3


def random_tree(random, splits, thresholds, deep=False):
    children, free = np.zeros(2 * splits, int), [0, 1]
    for split in range(1, splits):
        children[free.pop(-1 if deep else random.integers(len(free)))] = split
        free += [2 * split, 2 * split + 1]
    children[children == 0] = -1 - random.permutation(splits + 1)[: 2 * splits]
    return Tree(
        column=random.integers(WIDTH, size=splits),
        threshold=random.choice(thresholds, splits),
        blank_left=random.integers(2, size=splits),
        left=children[::2],
        right=children[1::2],
        split_rows=np.ones(splits, int),
        leaf_rows=np.ones(splits + 1, int),
        leaf_value=random.normal(size=splits + 1),
    )


def assert_as_lightgbm(trees, outputs, design):
    booster = Trees(outputs=outputs, width=WIDTH, trees=trees).booster
    expected = booster.predict(design, raw_score=True, num_threads=1).reshape(-1, outputs)
    np.testing.assert_array_equal(TreeBits(trees, outputs).raw(design), expected)


@given(
    st.integers(0, 1000),
    st.sampled_from([1, 64, 65, 700, 2100]),
    st.sampled_from([1, 3]),
    st.sampled_from([[], [np.nan], [np.nan, np.inf, -np.inf, -0.0]]),
)
def test_any_trees_give_lightgbms_very_sums_on_ties_blanks_and_infinities(seed, rows, outputs, odd):
    random = np.random.default_rng(seed)
    thresholds = np.append(random.normal(size=random.choice([2, 900])), 0)
    sizes = [1, *random.choice([0, 1, 2, 7, 8, 255, 256, 400], outputs * random.integers(1, 6) - 1)]
    trees = [random_tree(random, size, thresholds, random.random() < 0.1) for size in sizes]
    design = random.choice([*thresholds, *(thresholds + 0.1), *odd * 30], (rows, WIDTH))
    assert_as_lightgbm(trees, outputs, design)


@pytest.mark.parametrize("outputs", [1, 70])
def test_groups_of_trees_add_up_in_order_even_where_one_has_no_split(outputs):
    random = np.random.default_rng(0)
    trees = [random_tree(random, size, np.arange(9)) for size in [5] * 70 + [0] * 280 + [3] * 70]
    assert_as_lightgbm(trees, outputs, random.integers(9, size=(100, WIDTH), dtype=np.uint8))


def test_a_row_scores_the_same_alone_as_in_a_batch_that_is_scored_as_bits():
    design = np.random.default_rng(0).normal(size=(300, WIDTH))
    forest = ExtraTreesRegressor(9, random_state=0).fit(design[:99], design[:99].sum(axis=1))
    form = from_sklearn(forest.estimators_, WIDTH, [0])
    assert quicker_as_bits(form.trees)
    np.testing.assert_array_equal(form.raw(design), [form.raw(row[None])[0] for row in design])


def test_trees_without_a_split_are_left_to_lightgbm():
    form = Trees(outputs=1, width=WIDTH, trees=[random_tree(np.random.default_rng(0), 0, [0])])
    assert set(form.raw(np.zeros((300, WIDTH))).flat) == {form.trees[0].leaf_value[0]}
