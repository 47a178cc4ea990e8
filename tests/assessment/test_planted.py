"""Planted faults are caught, and clean controls pass. All data is synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from scoreline.assessment.calibration import calibration
from scoreline.assessment.checks import judge
from scoreline.assessment.fairness import Audit
from scoreline.assessment.parts import groups_of
from scoreline.assessment.quality import Standard
from scoreline.core.schema import Source, Validate
from scoreline.core.tasks import logit, sigmoid
from scoreline.decision.make_reference import quality_of
from scoreline.decision.number_text import DASH
from scoreline.model.policy import Grades
from scoreline.report.monitor_page import monitor_file
from tests.assessment.simulated import binary_context, in_words, two_models
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow

CONTEXT = binary_context(grades=Grades(names=list("ABCD"), edges=np.array([0.08, 0.18, 0.35])))


def statuses(checks):
    return {name: check.status for name, check in judge(checks).checks.items()}


def sample(seed=0, rows=4000, **setting):
    return two_models(np.random.default_rng(seed), rows, **setting)[0]


def audit(cases, column, terms=CONTEXT, protected=True):
    parts = groups_of(pd.Series(column))
    standard = Standard(quality_of("roc_auc", cases), "all_rows")
    return Audit("sex", protected, parts, cases, terms, Validate()).run(standard, [])


@pytest.mark.parametrize(("rows", "weighted"), [(100, False), (2000, True)])
def test_a_true_model_does_not_fail_by_chance(rows, weighted):
    found = []
    for seed in range(100):
        cases = sample(seed, rows, weighted=weighted)
        checks = calibration(cases, CONTEXT)[1] + audit(cases, np.arange(rows) % 4)[1]
        found.append(judge(checks).status)
    assert "fail" not in found
    assert found.count("watch") <= 8


@pytest.mark.parametrize(
    ("slope", "shift", "check", "word"),
    [
        (1, 0.6, "calibration.level", "overpredicted"),
        (1, -0.6, "calibration.level", "underpredicted"),
        (1.8, 1, "calibration.slope", "too extreme"),
        (0.55, -0.5, "calibration.slope", "too cautious"),
        (1, -0.6, "grades.back_test", "underpredicted"),
    ],
)
def test_miscalibration_is_caught(slope, shift, check, word):
    cases = sample()
    wrong = replace(cases, prediction=sigmoid(slope * logit(cases.prediction) + shift))
    found = in_words(calibration(wrong, CONTEXT)[1])[check]
    assert found.status == "fail"
    assert word in found.sentence


def test_weights_are_honoured():
    cases = sample()
    thinned = cases.take((cases.y == 1) | (np.arange(4000) % 3 == 0))
    assert statuses(calibration(thinned, CONTEXT)[1])["calibration.level"] == "fail"
    restored = thinned.reweighted(np.where(thinned.y == 1, 1.0, 3.0))
    assert judge(calibration(restored, CONTEXT)[1]).status == "pass"


def test_repeated_rows_of_one_group_are_no_new_evidence():
    rows = np.arange(60).repeat(100)
    repeated = sample(1, 60).take(rows)
    assert judge(calibration(repeated, CONTEXT)[1]).status == "fail"
    assert judge(calibration(replace(repeated, groups=rows), CONTEXT)[1]).status == "not_judged"


def biased():
    cases, sex = sample(), np.array(["f", "m"] * 2000)
    prediction = sigmoid(logit(cases.prediction) + 1.0 * (sex == "f"))
    return replace(cases, prediction=prediction, flagged=prediction > 0.25), sex


def test_group_bias_is_caught_and_turns_round_with_the_decision():
    cases, sex = biased()
    table, checks = audit(cases, sex)
    assert {status for name, status in statuses(checks).items() if "fairness" in name} == {"fail"}
    women, men = table.groups
    rates = [1 - cases.flagged[sex == group].mean() for group in "fm"]
    assert women.adverse_impact.value == pytest.approx(rates[0] / rates[1])
    assert women.adverse_impact.low < rates[0] / rates[1] < women.adverse_impact.high
    assert men.adverse_impact.value == 1
    calling = binary_context(adverse=False)
    turned = in_words(audit(cases, sex, calling)[1], calling)
    for name in ("adverse_impact", "errors"):
        assert turned[f"fairness.sex.{name}"].sentence.startswith('Where sex is "m"')
    assert 'get the decision "call"' in turned["fairness.sex.adverse_impact"].sentence


def test_a_segments_adverse_impact_only_watches():
    assert statuses(audit(*biased(), protected=False)[1])["fairness.sex.adverse_impact"] == "watch"


def test_tiny_groups_are_marked_and_not_judged():
    cases = sample()
    column = np.array(["f", "m"] * 2000)
    column[np.argsort(cases.prediction)[-30:]] = "x"
    table, checks = audit(cases, column)
    assert [group.too_small for group in table.groups] == [False, False, True]
    assert judge(checks).status == "not_judged"


def validated(folder, table, task="binary", **sections):
    study = Study(folder, study_params(task, **sections), table).run("evaluate")
    study.run_stage("validate")
    return study, study.json("metrics/validation.json")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("task", ["binary", "regression", "multiclass"])
def test_a_sound_study_passes_and_agrees_with_evaluate(tmp_path, task):
    table = synthetic_table(task, 2500).assign(old=lambda t: t.debt + t.noise)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index % 365, "D")
    columns = {"time": "day", "benchmark": ["old"], "segments": ["noise"]}
    study, found = validated(tmp_path, table, task, columns=columns)
    assert found["counts"]["watch"] == found["counts"]["fail"] == 0
    assert found["counts"]["pass"] > 2 * found["counts"]["not_judged"]
    topics = {name.partition(".")[0] for name in found["checks"]}
    assert topics >= {"quality", "benchmark", "calibration", "stability", "fairness", "time"}
    for check in found["checks"].values():
        assert None not in check.values() or check["status"] == "not_judged"
        assert "nan" not in check["sentence"]
        assert DASH not in check["sentence"]
    board, summary = (
        study.json("plots/validate/leaderboard.json"),
        study.json("metrics/summary.json"),
    )
    for metric, figure in board["headline"].items():
        assert figure["value"] == pytest.approx(summary["test"][metric])
    (champion,) = (row for row in board["models"] if row["is_champion"])
    assert champion["cv"]["value"] == pytest.approx(summary["cv"][board["metric"]])
    (tree,) = (row for row in board["models"] if row["name"] == "tree")
    assert tree["against_champion"]["cv"]["verdict"] == "worse"
    outputs = sorted((tmp_path / "plots/validate").iterdir())
    before = [path.read_bytes() for path in outputs]
    study.run_stage("validate")
    assert [path.read_bytes() for path in outputs] == before


def test_drift_and_a_proxy_are_found_by_the_stage(tmp_path):
    table = synthetic_table(rows=2500).assign(part=["train"] * 2000 + ["test"] * 500)
    table.loc[2000:, "noise"] += 1
    table["height"] = 165 + 14 * (table.sex == "m") + np.random.default_rng(5).normal(0, 5, 2500)
    columns = {"labels": {"noise": "the hum"}}
    _, found = validated(
        tmp_path, table, split={"method": "column", "column": "part"}, columns=columns
    )
    flagged = {
        name: check
        for name, check in found["checks"].items()
        if check["status"] in ("watch", "fail")
    }
    assert list(flagged) == ["stability.inputs", "fairness.sex.proxies"]
    assert "the hum" in flagged["stability.inputs"]["sentence"]
    assert "height" in flagged["fairness.sex.proxies"]["sentence"]


def test_a_forest_that_knows_its_rows_by_heart_passes(tmp_path):
    models = {"forest": {"kind": "forest", "params": {"min_samples_leaf": 1, "n_estimators": 40}}}
    checks = validated(tmp_path, synthetic_table(rows=2000), models=models)[1]["checks"]
    assert checks["quality.train_gap"]["figure"] > 0.15
    assert checks["quality.train_gap"]["status"] == checks["stability.score"]["status"] == "pass"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("task", ["binary", "regression", "multiclass"])
@pytest.mark.parametrize("test_size", [3, 20])
def test_a_tiny_study_that_only_guesses_fails_for_that_alone(tmp_path, task, test_size):
    split = {"method": "random", "test_size": test_size}
    models = {"baseline": {"kind": "baseline"}}
    _, found = validated(tmp_path, synthetic_table(task, 70), task, models=models, split=split)
    failed = [name for name, check in found["checks"].items() if check["status"] == "fail"]
    assert failed == ["quality.skill", *["decision.cut_off"] * (task == "binary")]
    assert found["counts"]["not_judged"] > found["counts"]["pass"]


def policies(seed, effect=0.0, rows=4000):
    """Claims depend on the time at risk, and on `power` only by `effect`."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 2)).round(3), columns=["power", "value"])
    years = random.uniform(0.02, 1, rows).round(3)
    return table.assign(years=years, y=random.poisson(0.5 * years * np.exp(effect * table.power)))


@pytest.mark.parametrize(("effect", "status"), [(0, "fail"), (0.5, "pass")])
def test_the_baseline_knows_the_exposure_in_validate_and_monitor(tmp_path, effect, status):
    sections = {"columns": {"id": [], "protected": []}, "target": {"exposure": "years"}}
    models = {"linear": {"kind": "linear"}}
    study, found = validated(tmp_path, policies(0, effect), "regression", models=models, **sections)
    assert study.json("metrics/summary.json")["test"]["r2"] > 0.03
    assert found["checks"]["quality.skill"]["status"] == status
    policies(1, effect).to_parquet(tmp_path / "new.parquet")
    later = monitor_file(study.model_path, Source(path=str(tmp_path / "new.parquet")))
    assert (later.checks["quality.skill"].status == "pass") == (status == "pass")
