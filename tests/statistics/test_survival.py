"""The quoted figures are those of scikit-survival 0.28, and concordance also of lifelines 0.30."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.statistics.metrics import measure
from scoreline.statistics.survival import EVENT, EXIT, OPEN, FollowUp, rounded_down


def watched(exits=False, whole=False, seed=0):
    random = np.random.default_rng(seed)
    risk = random.normal(size=400).round(1)
    means = [np.full(400, 15), 10 / np.exp(risk), 20 * np.exp(risk / 2)]
    times = (random.exponential(size=(3, 400)) * means)[: 2 + exits]
    duration = np.ceil(times.min(axis=0)) if whole else times.min(axis=0)
    return FollowUp(duration, times.argmin(axis=0), np.ones(400)), risk


def test_auc_and_brier_score_equal_scikit_survivals():
    seen, risk = watched()
    cases = seen.cases_at(5, 1 - np.exp(-5 * np.exp(risk) / 10))
    assert measure("roc_auc", cases) == pytest.approx(0.811588525273, abs=1e-11)
    assert measure("brier", cases) == pytest.approx(0.174883154361, abs=1e-11)


def test_concordance_with_tied_times_and_risks_equals_scikit_survivals():
    seen, risk = watched(whole=True)
    assert seen.concordance(risk).value == pytest.approx(0.761033250341, abs=1e-11)


def test_incidence_with_exits_and_tied_times_equals_scikit_survivals():
    seen, _ = watched(exits=True, whole=True)
    found = [seen.incidence(horizon).value for horizon in (1, 5, 12)]
    assert found == pytest.approx([0.1125, 0.382170134855, 0.529001066962], abs=1e-11)


def test_the_interval_of_concordance_is_as_wide_as_samples_vary():
    found = [FollowUp.concordance(*watched(exits=True, seed=seed)) for seed in range(60)]
    spread = np.std([one.value for one in found])
    assert np.mean([one.standard_error for one in found]) == pytest.approx(spread, rel=0.25)


def test_nothing_is_said_of_a_horizon_past_the_last_open_case():
    seen = FollowUp(np.array([1, 2, 3]), np.array([EVENT, EXIT, OPEN]), np.ones(3))
    assert seen.incidence(3).value == pytest.approx(1 / 3)
    assert np.isnan(seen.incidence(4).value)


CASE = st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(1, 3), st.integers(0, 9))


@given(st.lists(CASE, min_size=1, max_size=25), st.integers(1, 6))
def test_weights_keep_the_total_and_concordance_counts_every_pair(cases, horizon):
    duration, end, weight, risk = np.array(cases).T
    seen = FollowUp(duration, end, weight.astype(float))
    if seen.reaches(horizon):
        assert seen.weights_at(horizon).sum() == pytest.approx(weight.sum())
    first = duration[:, None]
    outlasts = (duration > first) | (end == EXIT) | ((duration == first) & (end == OPEN))
    pairs = outlasts * np.outer(weight * (end == EVENT), weight)
    if pairs.any():
        right = (np.sign(risk[:, None] - risk) + 1) / 2
        assert seen.concordance(risk).value == pytest.approx(np.average(right, weights=pairs))


def test_times_are_rounded_down_to_two_digits():
    assert rounded_down(np.array([0.29, 7.0, 36.9, 1299.0])).tolist() == [0.29, 7, 36, 1200]
