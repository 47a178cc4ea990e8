from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.core.params import BLEND
from scoreline.core.schema import Select
from scoreline.core.tasks import Task, sigmoid
from scoreline.model.model import Mix
from scoreline.splitting.rows import OUTCOME, WEIGHT, Folds, Rows
from scoreline.training import blend
from scoreline.training.blend import OutOfFold, calibrate, cross_fit, greedy_blend
from scoreline.training.candidates import Details
from scoreline.training.selection import Contest
from tests.support import Study, study_params, synthetic_table

BINARY = Task(name="binary", target="y", labels=[["0"], ["1"]])


def evidence_of(rows=20_000):
    random = np.random.default_rng(0)
    first, second, noise = random.normal(size=(3, rows, 1))
    y = (random.random(rows) < sigmoid(first + second)[:, 0]).astype(float)
    scores = {"first": first, "second": 5 * second + 2, "noise": noise}
    return OutOfFold(BINARY, y, np.ones(rows), scores)


def test_calibration_finds_a_planted_slope_and_shift():
    evidence = evidence_of()
    both = Mix(weights={"first": 5 / 6, "second": 1 / 6}, shift=[0])
    mix = calibrate(evidence, both)
    assert (mix.slope, mix.shift[0]) == pytest.approx((1.2, -0.4), abs=0.05)


def test_the_blend_takes_both_halves_of_the_signal_and_no_noise():
    weights = greedy_blend(evidence_of()).weights
    assert weights.keys() == {"first", "second"}
    assert weights["first"] / weights["second"] == pytest.approx(5, rel=0.2)


def test_a_folds_blended_scores_do_not_depend_on_its_outcomes():
    evidence = evidence_of(600)
    place = np.arange(600) % 3
    folds = Folds(np.where(place[:, None] == np.arange(3), 2, 1))
    y = np.where(place == 0, 1 - evidence.y, evidence.y)
    flipped = OutOfFold(BINARY, y, evidence.weight, evidence.scores)
    before, after = (cross_fit(greedy_blend, found, folds)[1] for found in (evidence, flipped))
    np.testing.assert_array_equal(before[place == 0], after[place == 0])
    assert (before[place == 1] != after[place == 1]).any()


@pytest.mark.slow
def test_only_a_miscalibrated_champion_is_calibrated(tmp_path):
    models = {"sound": {"kind": "logistic"}, "timid": {"kind": "logistic", "params": {"C": 0.001}}}
    study = Study.synthetic(tmp_path, rows=2000, models=models, select={"champion": "timid"}).run()
    timid = study.json("metrics/models.json")["timid"]
    assert timid["calibrated"]["test"]["log_loss"] < timid["test"]["log_loss"]
    assert timid["calibrated"]["test"]["roc_auc"] == timid["test"]["roc_auc"]
    study.write_params(study.params | {"select": {"champion": "sound"}})
    assert "calibrated" not in study.run(start="select").json("metrics/models.json")["sound"]


@pytest.mark.slow
def test_simplicity_picks_the_simplest_model_that_is_not_measurably_worse(tmp_path):
    models = {
        "baseline": {"kind": "baseline"},
        "all_inputs": {
            "kind": "logistic",
            "columns": ["debt", "income", "late", "region", "noise"],
        },
        "fewer": {"kind": "logistic", "columns": ["debt", "income", "late", "region"]},
        "boosting": {"kind": "boosting"},
    }
    study = Study.synthetic(tmp_path, models=models, select={"prefer": "simplicity"}).run()
    assert study.json("metrics/summary.json")["champion"] == "fewer"


@pytest.mark.parametrize(
    ("behind", "prefer", "expected"),
    [
        (0.01, "accuracy", (BLEND, "steadiest")),
        (0.5, "accuracy", ("leader", "best")),
        (-0.5, "accuracy", (BLEND, "best")),
        (0.01, "simplicity", ("leader", "simplest")),
    ],
)
def test_the_blend_is_champion_unless_a_candidate_is_measurably_better(
    monkeypatch, behind, prefer, expected
):
    errors = np.random.default_rng(0).normal(size=(600, 1))
    details = Details(
        kind="linear", inputs=[], honours_monotone=True, has_points=False, log_target=False
    )
    candidates = {
        name: SimpleNamespace(scores=SimpleNamespace(cv=size * errors), details=details)
        for name, size in {"leader": 1, "other": 3}.items()
    }
    blend = Mix(weights={"leader": 0.9, "other": 0.1}, shift=[0]), (1 + behind) * errors[::-1]
    monkeypatch.setattr("scoreline.training.selection.cross_fit", lambda *_: blend)
    frame = pd.DataFrame({OUTCOME: np.zeros(600), WEIGHT: 1.0})
    rows = Rows(frame, Task(name="regression", target="y"))
    folds = Folds(np.where(np.arange(600)[:, None] % 3 == np.arange(3), 2, 1))
    winner, reason = Contest(candidates, rows, folds, Select(prefer=prefer)).winner()
    assert (winner.name, reason) == expected


def test_a_kind_that_cannot_be_monotone_is_never_in_the_champion(tmp_path):
    models = {
        "bayes": {"kind": "naive_bayes"},
        "stump": {"kind": "tree", "params": {"max_depth": 1}},
    }
    study = Study.synthetic(
        tmp_path, models=models, columns={"monotone": {"debt": "increasing"}}
    ).run()
    figures = study.json("metrics/models.json")
    assert figures["bayes"]["cv"]["roc_auc"] > figures["stump"]["cv"]["roc_auc"]
    assert study.json("metrics/summary.json")["champion"] == "stump"
    assert list(figures["blend"]["weights"]) == ["stump"]
    study.write_params(study.params | {"select": {"champion": "bayes"}})
    with pytest.raises(UserError, match="cannot honour"):
        study.run_stage("select")


@pytest.mark.parametrize("logged", [True, False])
def test_cross_validation_chooses_the_log_target(tmp_path, logged):
    table = synthetic_table("regression")
    noise = np.random.default_rng(0).normal(0, 0.1, len(table))
    table["y"] = (
        np.exp(table.late / 2 + 3 * table.debt + 3 * noise)
        if logged
        else 1 + table.late + 3 * noise**2 + noise / 2 + table.debt
    )
    params = study_params("regression", columns={"allow": ["income", "debt", "late"]})
    details = (
        Study(tmp_path, params, table).run("train").json("models/candidates/linear/details.json")
    )
    assert (details["log_target"] or details.get("loss") in ("gamma", "poisson")) is logged


def twins(seed, rows=300):
    """Three models that are equally good in truth, a poor one, and the mean."""
    random = np.random.default_rng(seed)
    truth = random.normal(size=(rows, 1))
    scores = {name: truth + random.normal(0, 0.15, (rows, 1)) for name in "abc"}
    scores |= {"poor": truth / 3, "baseline": np.zeros((rows, 1))}
    y = truth[:, 0] + random.normal(size=rows)
    return OutOfFold(Task(name="regression", target="y"), y, np.ones(rows), scores), truth


@pytest.mark.slow
def test_on_few_rows_the_blend_is_nearer_the_truth_than_the_luckiest_mix(monkeypatch):
    """Luck decides any one table, so both ways of blending meet the same hundred tables."""
    tables = [twins(seed) for seed in range(100)]

    def outcomes():
        """By table: the squared distance from the truth, and whether a good model was left out."""
        errors, left_out = [], []
        for evidence, truth in tables:
            mix = greedy_blend(evidence)
            errors.append(np.mean((mix.apply(evidence.scores) - truth) ** 2))
            left_out.append(not mix.weights.keys() >= set("abc"))
        return np.array(errors), np.array(left_out)

    bagged, bagged_left_out = outcomes()
    monkeypatch.setattr(blend, "_BAGGED_ROWS", 0)
    luckiest, luckiest_left_out = outcomes()
    gains = luckiest - bagged
    assert gains.mean() > 0.05 * luckiest.mean()
    assert gains.mean() > 3 * gains.std() / len(gains) ** 0.5
    assert bagged_left_out.sum() < 0.6 * luckiest_left_out.sum()


@pytest.mark.parametrize("seed", range(5))
def test_a_good_model_is_not_diluted_when_it_has_no_near_rival(seed):
    evidence = twins(seed, 3_000)[0]
    alone = replace(evidence, scores={n: evidence.scores[n] for n in ("a", "poor", "baseline")})
    assert greedy_blend(alone).weights["a"] >= 0.85
