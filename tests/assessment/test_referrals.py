"""A sound model in use under rules and bands, where underwriters book most referred cases."""

import numpy as np
import pytest

import scoreline
from scoreline.core.schema import Source
from scoreline.report.monitor_page import monitor_file
from tests.support import Study, synthetic_table

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")
DECISION = {
    "rules": {"noisy": {"when": "noise > 2", "action": "decline"}},
    "bands": {"approve": 0.25, "refer": 0.72, "decline": 1},
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    sections = {"decision": DECISION, "models": {"logistic": {"kind": "logistic"}}}
    study = Study.synthetic(tmp_path_factory.mktemp("referrals"), rows=5000, **sections)
    return study.run("decide").model_path


@pytest.mark.parametrize("keeps_declined", [True, False])
def test_booked_referrals_do_not_hide_that_declined_cases_have_no_outcome(
    model, tmp_path, keeps_declined
):
    table = synthetic_table(rows=8000, seed=9)
    decision = scoreline.load(model).score(table).decision
    turned_down = np.random.default_rng(0).random(len(table)) < 0.03
    booked = (decision == "approve") | ((decision == "refer") & ~turned_down)
    table.assign(y=table.y.where(booked))[booked | keeps_declined].to_parquet(
        tmp_path / "a.parquet"
    )
    found = monitor_file(model, Source(path=str(tmp_path / "a.parquet")))
    assert found.approved_only
    assert [name for name, check in found.checks.items() if check.status == "fail"] == []
