import numpy as np
import pytest

from scoreline.core.schema import Entry
from scoreline.training.fitting import fit_model
from tests.kinds.readable import events, fitted, rows_of, sample_of, scores

X, NOISE = np.random.default_rng(0).uniform(size=(2, 300))
COLUMNS = {"x": 10 + X, "flag": 1.0 * (NOISE > 0.5), "same": np.full(300, 3.0)}
SIGNAL = 2 * X + COLUMNS["flag"] - 1.5
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("task", "entry"),
    [
        ("regression", {"kind": "linear"}),
        ("regression", {"kind": "linear", "scale": "none", "impute": "zero"}),
        ("regression", {"kind": "linear", "scale": "rank"}),
        ("regression", {"kind": "polynomial", "params": {"degree": 4}}),
        ("regression", {"kind": "kernel", "params": {"steps": 10, "batch_size": 100}}),
        ("binary", {"kind": "logistic"}),
        ("binary", {"kind": "naive_bayes"}),
        pytest.param("regression", {"kind": "mlp", "params": {"epochs": 3}}, marks=slow),
    ],
)
def test_no_model_runs_away_on_a_value_far_outside_training(task, entry):
    y = events(SIGNAL) if task == "binary" else SIGNAL + 0.1 * np.sin(99 * NOISE)
    model, _ = fit_model(sample_of(rows_of(COLUMNS, y, task)), Entry(**entry), 0)
    usual = scores(model, COLUMNS)
    for name in COLUMNS:
        for wild in (-1e12, -1e3, 1e3, 1e12):
            found = scores(model, COLUMNS | {name: np.full(300, wild)})
            assert np.abs(found - usual).max() < 1.5 * np.ptp(usual), (name, wild)


def test_a_line_still_follows_its_trend_a_little_way():
    year = np.repeat([2020.0, 2021, 2022, 2023, 2024], 10)
    sample = sample_of(rows_of({"year": year}, 3 * (year - 2020), "regression"))
    model, _ = fitted("linear", sample, penalty="none")
    assert scores(model, {"year": [2025.0, 20250.0]}) == pytest.approx([15, 15])
