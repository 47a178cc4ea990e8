import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.core.tasks import logit, sigmoid
from scoreline.model.forecast import Forecast, Timing

# In each month an open loan defaults with a chance of 0.1, and is repaid with a chance of 0.2.
STEADY = Timing(
    edges=np.arange(1.0, 9),
    intercepts=np.log(np.tile([0.1 / 0.7, 0.2 / 0.7], (8, 1))),
    slopes=np.zeros((8, 2)),
    horizons=[1, 3],
    watched=4,
)


def forecast(elapsed=None, timing=STEADY, probability=0.1, **loan):
    arrays = {key: np.array([value], float) for key, value in loan.items()}
    ahead = Forecast(timing, arrays, None if elapsed is None else np.array([elapsed], float))
    chance = np.array([probability])
    return {name: one[0] for name, one in ahead.in_batches(logit(chance), chance).items()}


def test_losses_equal_a_schedule_worked_by_hand():
    # 1,000 at 10% in three instalments of 402.11 leaves 1,000, 697.89 and 365.56 owed in turn.
    loan = {"amount": 1000, "loss_share": 0.5, "term": 3, "rate": 0.1}
    new = forecast(**loan)
    by_month = [0.1 * 1000 / 1.1, 0.07 * 697.885 / 1.21, 0.049 * 365.559 / 1.331]
    assert new["lifetime_loss"] == pytest.approx(0.5 * sum(by_month), abs=1e-4)
    assert new["expected_loss"] == pytest.approx(50)
    assert new["probability_within_3"] == pytest.approx(0.1 + 0.07 + 0.049)
    live = forecast(elapsed=1, **loan)
    by_month = [0.1 * 697.885 / 1.1, 0.07 * 365.559 / 1.21]
    assert live["lifetime_loss"] == pytest.approx(0.5 * sum(by_month), abs=1e-4)
    assert live["expected_loss"] == pytest.approx(0.5 * 0.1 * 697.885, abs=1e-4)


def test_without_interest_the_amount_is_paid_down_evenly():
    found = forecast(amount=900, loss_share=1, term=3)
    assert found["lifetime_loss"] == pytest.approx(0.1 * 900 + 0.07 * 600 + 0.049 * 300)


@pytest.mark.parametrize(("term", "elapsed"), [(3, 3), (3, 40), (0, 0)])
def test_a_loan_past_its_term_can_lose_nothing(term, elapsed):
    found = forecast(elapsed, amount=900, loss_share=1, term=term, rate=0.01)
    assert (found["expected_loss"], found["lifetime_loss"]) == (0, 0)


def test_any_binary_model_has_an_expected_loss_and_a_blank_amount_has_none():
    found = forecast(timing=None, amount=200, loss_share=0.4)
    assert found == pytest.approx({"probability": 0.1, "expected_loss": 8})
    assert np.isnan(forecast(amount=np.nan, loss_share=0.4, term=3)["lifetime_loss"])


def test_what_reaches_past_the_ages_watched_is_named():
    past = Forecast(STEADY, {"term": np.array([4, 5])}, np.array([1, 2])).extrapolated()
    assert {name: list(rows) for name, rows in past.items()} == {
        "probability_within_1": [False, False],
        "probability_within_3": [False, True],
        "lifetime_loss": [False, True],
    }


@given(st.integers(0, 999), st.floats(-30, 30), st.floats(0, 30), st.sampled_from([0, 0.02]))
def test_any_hazards_give_rising_probabilities_and_the_sum_over_months(seed, score, age, rate):
    random, age = np.random.default_rng(seed), np.floor(age)
    edges = random.uniform(0.5, 9, 8).cumsum()
    timing = Timing(
        edges=edges,
        intercepts=random.normal(-2, 1, (8, 2)),
        slopes=random.normal(0, 1, (8, 2)),
        horizons=[edges[2]],
        watched=edges[5],
    )
    scores = np.array([score])
    assert timing.outlook(scores).within(edges[2]) == pytest.approx(sigmoid(scores))
    outlook, left = timing.outlook(scores, np.array([age])), int(36 - age)
    curve = np.concatenate([outlook.within(month) for month in range(left + 1)])
    assert curve[0] == 0 and (np.diff(curve) >= 0).all() and curve[-1] <= 1
    instalment = rate / (1 - (1 + rate) ** -36) if rate else 1 / 36
    owed = [1.0]
    for _ in range(35):
        owed.append(owed[-1] * (1 + rate) - instalment)
    expected = np.diff(curve) * owed[int(age) :] @ (1.0 + rate) ** -np.arange(1, left + 1)
    loan = {key: np.array([x]) for key, x in {"amount": 1, "loss_share": 1, "term": 36}.items()}
    found = Forecast(timing, loan | {"rate": np.array([rate])}, np.array([age]))
    assert found.columns(scores, scores)["lifetime_loss"] == pytest.approx(expected, abs=1e-9)
