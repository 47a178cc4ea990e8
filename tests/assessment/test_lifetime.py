"""The measures by age, on a study's test rows and in `monitor`."""

import numpy as np
import pandas as pd
import pytest

import scoreline
from benchmarks.loan_book import loan_book
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.report.monitor_page import monitor_file, render_monitor
from tests.support import Study, book_params

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    params = book_params(
        target={"duration": "age_in_months"},
        features={"age_in_months": "months_on_book + 0"},
        models={"card": {"kind": "scorecard"}},
        decision={"amount": "loan_amount", "loss_share": 0.6, "term": "term_months", "rate": 0.01},
    )
    return Study(tmp_path_factory.mktemp("book"), params, loan_book(8000)[0]).run("report")


def monitored(study, table, folder):
    table.to_parquet(folder / "book.parquet")
    return monitor_file(study.model_path, Source(path=str(folder / "book.parquet")))


def test_each_measure_has_its_interval_and_the_report_shows_them(study):
    found = study.json("metrics/validation.json")
    assert found["checks"]["lifetime.horizons"]["status"] in ("pass", "not_judged")
    for name in ("concordance", "roc_auc_within_36", "brier_within_24", "observed_within_12"):
        one = found["lifetime"][name]
        assert 0 < one["low"] < one["value"] < one["high"] < 1
    rows = study.json("metrics/data.json")["rows"]
    assert rows["train"] + rows["test"] + rows["young"] == rows["used"] == 8000
    page = (study.folder / "reports/report.html").read_text()
    for words in ("Charged Off within 12 months", "Lifetime loss by grade", "From points to prob"):
        assert words in page


def test_the_workbook_holds_the_cards_probabilities_and_losses_by_grade(study):
    sheets = pd.read_excel(
        study.folder / "reports/model.xlsx", None, header=None, engine="calamine"
    )
    scored = scoreline.load(study.model_path).score(loan_book(1, seed=3)[0].assign(term_months=9))
    (line,) = sheets["Lifetime"][sheets["Lifetime"][0] == scored.points[0]].to_numpy()
    assert line[1:4].tolist() == pytest.approx(scored.filter(like="within").iloc[0], rel=1e-4)
    grades = study.json("plots/evaluate/decision.json")["grades"]
    assert grades[-1]["money"]["observed_loss"] in sheets["Bands"].to_numpy()


def test_losses_seen_and_to_come_add_up_to_the_lifetime_loss(study, tmp_path):
    found = monitored(study, loan_book(20_000, seed=1)[0], tmp_path)
    *grades, total = found.lifetime.losses
    assert total.seen_loss + total.loss_to_come == pytest.approx(total.lifetime_loss, rel=0.06)
    assert sum(one.lifetime_loss for one in grades) == pytest.approx(total.lifetime_loss)
    assert found.checks["outcomes.known"].status == "pass" and not found.alert
    assert found.calibration.observed.value == pytest.approx(found.calibration.predicted, rel=0.1)


def test_a_book_that_is_too_young_for_any_horizon_is_judged_by_its_age(study, tmp_path):
    table = loan_book(40_000, seed=2)[0].query("issued >= '2023-04'")
    sound = monitored(study, table, tmp_path)
    assert sound.rows_with_outcome == 0 and not sound.alert
    assert sound.checks["lifetime.young"].status in ("pass", "not_judged")
    assert sound.lifetime.horizons[0].horizon == 5 and sound.lifetime.concordance.low > 0.65
    turned = (table.status == "Current") & (np.random.default_rng(0).random(len(table)) < 0.05)
    worse = monitored(
        study, table.assign(status=table.status.mask(turned, "Charged Off")), tmp_path
    )
    assert worse.alert and worse.checks["lifetime.young"].status == "fail"
    page = render_monitor(worse)
    assert "do not turn out as it predicts" in page and "No outcome is known" not in page


def test_outcomes_without_their_durations_are_refused(study, tmp_path):
    table = loan_book(300, seed=1)[0].drop(columns="months_on_book")
    with pytest.raises(UserError, match="lacks months_on_book"):
        monitored(study, table, tmp_path)
    assert not monitored(study, table.drop(columns="status"), tmp_path).lifetime.rows
