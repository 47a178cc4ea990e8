import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from scoreline.core.tasks import sigmoid, softmax
from scoreline.statistics.logistic_solver import fit_logistic


def rows(seed, classes=2, count=300):
    random = np.random.default_rng(seed)
    design = np.column_stack([np.ones(count), random.normal(size=(count, 3))])
    logits = design @ random.normal(size=(4, classes)) + random.gumbel(size=(count, classes))
    return design, np.eye(classes)[logits.argmax(axis=1)][:, 1:], random.uniform(0.2, 3, count)


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_at_the_best_fit_the_errors_are_unrelated_to_every_column(seed, classes):
    design, targets, weight = rows(seed, classes)
    fit = fit_logistic(design, targets, weight)
    chances = softmax(np.insert(design @ fit.coefficients, 0, 0, axis=1))[:, 1:]
    assert fit.settled
    assert fit.chances == pytest.approx(chances)
    assert design.T @ (weight[:, None] * (targets - chances)) == pytest.approx(0, abs=1e-6)


def test_a_ridge_is_scikit_learns_penalty():
    design, targets, weight = rows(0)
    theirs = LogisticRegression(C=0.2, tol=1e-10, solver="newton-cholesky")
    theirs.fit(design[:, 1:], targets[:, 0], sample_weight=weight)
    fit = fit_logistic(design, targets, weight, ridge=np.array([0, 5, 5, 5]))
    assert fit.coefficients[:, 0] == pytest.approx(np.r_[theirs.intercept_, theirs.coef_[0]])


@pytest.mark.parametrize("offset", [0.0, 3.0, -14.0])
def test_a_lone_intercept_makes_up_for_an_offset(offset):
    targets = np.array([[1.0], [0], [0], [0]])
    fit = fit_logistic(np.ones((4, 1)), targets, np.ones(4), offset=offset)
    assert sigmoid(fit.coefficients[0, 0] + offset) == pytest.approx(0.25)
    assert fit.information[0, 0] == pytest.approx(4 * 0.25 * 0.75)


def test_separated_classes_have_no_best_fit():
    design, _, weight = rows(0)
    assert not fit_logistic(design, design[:, 1:2] > 0, weight).settled
