import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.tree import DecisionTreeRegressor

from scoreline.kinds.sklearn_shared import from_sklearn


def along_paths(form, design):
    return form.model_copy(update={"along_paths": True}).contributions(design)


def test_each_split_is_credited_with_the_change_in_the_mean():
    design = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    tree = DecisionTreeRegressor(random_state=0).fit(design, [0, 2, 10, 20])
    base, shares = along_paths(from_sklearn([tree], 2, [0]), design)
    assert base.tolist() == [8]
    assert shares[..., 0].tolist() == [[-7, -1], [-7, 1], [7, -5], [7, 5]]


@given(st.integers(0, 1000))
def test_shares_add_up_for_each_class_from_the_base_of_tree_shap(seed):
    random = np.random.default_rng(seed)
    design, y = random.normal(size=(40, 3)), np.minimum(np.arange(40), 2)
    # Some of the small bootstraps hold one class, and so give a tree with no split.
    forest = ExtraTreesClassifier(5, bootstrap=True, max_samples=20, random_state=seed)
    form = from_sklearn(forest.fit(design, y).estimators_, 3, [0, 1, 2])
    base, shares = along_paths(form, design)
    np.testing.assert_allclose(base + shares.sum(axis=1), form.raw(design), atol=1e-12)
    np.testing.assert_allclose(base, form.contributions(design)[0], atol=1e-12)


def test_only_a_very_large_forest_is_explained_so_and_a_row_alone_alike():
    random = np.random.default_rng(0)
    design = random.normal(size=(1000, 4))
    y = 3 * design[:, 0] + random.normal(size=1000)
    trees = ExtraTreesRegressor(41, random_state=0).fit(design, y).estimators_
    assert not from_sklearn(trees[:40], 4, [0]).along_paths
    form = from_sklearn(trees, 4, [0])
    shares = form.contributions(design[:50])[1]
    np.testing.assert_array_equal(shares, along_paths(form, design[:50])[1])
    np.testing.assert_array_equal(shares[7:8], form.contributions(design[7:8])[1])
    assert np.corrcoef(shares[:, 0, 0], design[:50, 0])[0, 1] > 0.95


@given(st.integers(0, 1000))
@pytest.mark.slow
def test_a_forest_drops_the_branches_without_a_class_and_changes_no_figure(seed):
    random = np.random.default_rng(seed)
    design, new = random.normal(size=(2, 60, 3))
    y = np.argsort(np.argsort(design[:, 0] + random.normal(size=60) / 4)) // 10
    forest = ExtraTreesClassifier(3, random_state=seed).fit(design, y)
    form = from_sklearn(forest.estimators_, 3, [*range(6), None])
    whole = [from_sklearn([tree], 3, [*range(6), None]) for tree in forest.estimators_]
    leaves = [sum(len(t.leaf_value) for t in one.trees) for one in (form, *whole)]
    assert leaves[0] < 0.6 * sum(leaves[1:])
    expected = np.pad(forest.predict_proba(new), [(0, 0), (0, 1)])
    np.testing.assert_allclose(form.raw(new), expected, atol=1e-12)
    for shares in (lambda one: one.contributions(new)[1], lambda one: along_paths(one, new)[1]):
        np.testing.assert_allclose(shares(form), sum(map(shares, whole)) / 3, atol=1e-12)
