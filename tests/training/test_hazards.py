"""Studies of a synthetic book, held against its true probabilities."""

import numpy as np
import pandas as pd
import pytest

import scoreline
from benchmarks.loan_book import loan_book
from scoreline.statistics.intervals import difference
from scoreline.statistics.metrics import Cases
from scoreline.statistics.survival import EVENT, EXIT, FollowUp
from scoreline.training.hazards import fit_timing
from tests.support import Study, book_params

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
NEW, TRUTH = loan_book(20_000, seed=1)
FEW = ["debt", "income", "late", "tenure"]


def scored(folder, table, kinds, new=NEW, **sections):
    folder.mkdir(exist_ok=True)
    models = {kind: {"kind": kind} for kind in kinds}
    params = book_params(models=models, **sections)
    kept = table[["id", "issued", *FEW, *(["months_on_book"] * bool(params["target"]["duration"]))]]
    study = Study(folder, params, kept.assign(status=table.status)).run("decide")
    return scoreline.load(study.model_path).score(new)


def test_each_grade_is_within_a_tenth_of_the_truth_at_each_horizon(tmp_path):
    table = loan_book(40_000)[0]
    assert (table.status == "Current").mean() == pytest.approx(0.5, abs=0.02)
    found = scored(tmp_path, table, ["scorecard"], decision={"grades": 5})
    for horizon in (12, 24, 36):
        true = pd.Series(TRUTH[:, horizon - 1]).groupby(found.grade).mean()
        mean = found.groupby("grade")[f"probability_within_{horizon}"].mean()
        assert (mean / true).tolist() == pytest.approx([1] * 5, abs=0.1)
    assert (found.groupby("points").probability_within_36.nunique() == 1).all()


@pytest.mark.parametrize("kinds", [["glassbox"], ["boosting", "logistic"]], ids="+".join)
def test_other_kinds_and_the_blend_learn_from_an_unfinished_book(tmp_path, kinds):
    select = {"champion": "blend" if len(kinds) > 1 else kinds[0]}
    found = scored(tmp_path, loan_book(4000)[0], kinds, select=select)
    assert found.probability_within_36.mean() == pytest.approx(TRUTH[:, 35].mean(), rel=0.1)
    assert np.corrcoef(found.probability_within_36, TRUTH[:, 35])[0, 1] > 0.9


@pytest.mark.parametrize("early_cause", [0, 0.8])
def test_without_censoring_it_ties_the_plain_study(tmp_path, early_cause):
    """Even where later defaults have other causes than the first year's."""
    table, new = (loan_book(5000, seed, False, early_cause)[0] for seed in (0, 1))
    y = (new.status == "Charged Off") & (new.months_on_book <= 12)
    early = (table.status == "Charged Off") & (table.months_on_book <= 12)
    plain = {"positive": [1], "duration": None, "exit": [], "horizons": []}
    found = [
        scored(tmp_path / "a", table, ["logistic"], new),
        scored(tmp_path / "b", table.assign(status=1 * early), ["logistic"], new, target=plain),
    ]
    cases = [Cases(y.to_numpy(float), one.probability.to_numpy(), np.ones(5000)) for one in found]
    gap = difference("log_loss", *cases)
    assert gap.verdict != "worse" and abs(gap.value) < 0.002


def test_the_curve_keeps_a_late_onset_and_a_term_at_which_all_are_repaid():
    random = np.random.default_rng(0)
    waits = 4 + random.geometric(0.01, 20_000)
    seen = FollowUp(np.minimum(waits, 24.0), np.where(waits <= 24, EVENT, EXIT), np.ones(20_000))
    scores = np.full(20_000, np.log(0.99**-8 - 1))
    timing = fit_timing(seen, scores, [12])
    early, late = timing.chances(scores[:1], [4, 60])[0]
    assert early < 0.0005 and late == pytest.approx(1 - 0.99**20, rel=0.03)
    last_month = timing.outlook(scores[:1], np.array([23.0])).within(12)
    assert last_month == pytest.approx(0.01, rel=0.3)


def test_a_table_of_text_alone_is_learned_from(tmp_path):
    table, random = loan_book(600)[0], np.random.default_rng(0)
    plain = ["house", "car", "job", "note", "loan", "branch", "called", "wrote", "asked", "form"]
    notes = [" ".join([*random.choice(plain, 9), "arrears" * (one > 0.5)]) for one in table.debt]
    table = table[["id", "issued", "status", "months_on_book"]].assign(note=notes)
    study = Study(tmp_path, book_params(models={"words": {"kind": "words"}}), table).run("decide")
    chance = scoreline.load(study.model_path).score(table).probability_within_24
    assert chance[table.note.str.contains("arrears")].mean() > 1.3 * chance.mean()
