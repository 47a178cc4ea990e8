"""The `bank` example finds what was planted in its database."""

import numpy as np
import pandas as pd
import pytest

from examples.bank import generate as planted
from tests.examples.studies import example_study


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return example_study(tmp_path_factory.mktemp("bank"), "bank", only=["logistic"]).run("train")


@pytest.fixture(scope="module")
def truth():
    made = planted.tables()
    return made["truth"].join(made["applications"][["status", "applied_on"]])


@pytest.mark.slow
def test_summaries_and_outcomes_are_the_true_ones(bank, truth):
    read = bank.parquet("data/featurize/table.parquet")
    for name in [*planted.EFFECTS, planted.USELESS]:
        assert read[name].tolist() == truth[name].tolist(), name
    assert read.outcome[truth.status == "declined"].isna().all()
    known = (truth.status == "approved") & (truth.applied_on < "2024-01-01")
    assert ((read.outcome == "bad") & (read.months_on_book <= 12))[known].equals(truth.bad[known])
    assert 0.1 < (truth.status == "declined").mean() < 0.3


@pytest.mark.slow
def test_effects_are_recovered(bank):
    rows = bank.parquet("data/split/train.parquet")
    inputs = rows[[*planted.EFFECTS, planted.USELESS]].assign(constant=1)
    scores = bank.parquet("models/candidates/logistic/train.parquet").score_0
    found = dict(zip(inputs, np.linalg.lstsq(inputs.to_numpy(float), scores)[0], strict=True))
    for name, effect in planted.EFFECTS.items():
        assert found[name] == pytest.approx(effect, rel=0.35), name
    assert abs(found[planted.USELESS]) * rows[planted.USELESS].std() < 0.12


def test_a_month_is_the_same_in_any_period_until_the_drift():
    def months(first, drift=None, seed=0):
        return planted.tables(seed, first, "2025-09", drift, monthly=400)["truth"]

    steady, drifting = months("2025-08"), months("2025-07", planted.Drift("2025-09"))
    pd.testing.assert_frame_equal(steady[:400], drifting[400:800].reset_index(drop=True))
    assert drifting.dti[800:].mean() == pytest.approx(steady.dti[400:].mean() + 10, abs=0.1)
    assert drifting.bad[800:].mean() > 1.5 * steady.bad[400:].mean()
    assert not steady.equals(months("2025-08", seed=1))
