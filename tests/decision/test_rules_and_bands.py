"""Rules and bands: what params may say, and that every figure follows the whole policy."""

from dataclasses import replace

import numpy as np
import pytest

import scoreline
from scoreline.assessment.checks import CheckContext
from scoreline.assessment.validator import cut_off_check
from scoreline.compare.comparison import decided_out_of_fold
from scoreline.core.errors import UserError
from scoreline.core.params import parse_params
from scoreline.decision.cutoffs import Sweep
from scoreline.model.policy import cut_at
from scoreline.statistics.metrics import Cases, measure
from tests.support import Study, stages_to_rerun, study_params, synthetic_table

RULES = {
    "noisy": {"when": "noise > 1", "action": "decline", "reason": "<b>Too noisy</b>"},
    "rich": {"when": "income > 40000", "action": "approve"},
}
BANDS = {"approve": 0.25, "refer": 0.4, "decline": 1}


def decision(**keys):
    return parse_params(study_params(decision=keys)).decision


def study_with(folder, table=None, columns=None, **keys):
    models = {"logistic": {"kind": "logistic"}}
    params = study_params(models=models, decision=keys, columns=columns or {})
    return Study(folder, params, synthetic_table() if table is None else table)


@pytest.mark.parametrize(
    ("keys", "flagged"),
    [
        ({"bands": BANDS}, "refer or decline"),
        ({"bands": BANDS, "actions": {"refer": "favourable"}}, "decline"),
        ({"bands": {"fast": 0.1, "approve": 0.2, "no": 1}}, "no"),
        ({"bands": {"decline": 0.6, "refer": 0.8, "approve": 1}, "adverse": False}, "approve"),
        ({"bands": {"approve": 600, "decline": 0}}, "decline"),
        ({"rules": RULES, "action": "review"}, "review or decline"),
    ],
)
def test_which_actions_count_as_flagged(keys, flagged):
    assert decision(**keys).flag_words == flagged


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"bands": {"approve": 0.3, "refer": 0.2, "decline": 1}}, "rising to 1"),
        ({"bands": {"approve": 15, "refer": 25, "decline": 100}}, "falling to 0"),
        ({"bands": {"approve": 0.2, "decline": 0.9}}, "rising to 1"),
        ({"bands": {"approve": 1}}, "rising to 1"),
        ({"bands": {"decline": 0.5, "approve": 1}}, "from favourable to adverse"),
        ({"bands": BANDS, "threshold": 0.3}, "only one of threshold and bands"),
        ({"rules": {"a": {"when": "x", "action": "accept"}}}, '"accept" of the rule a is none of'),
        ({"rules": {"a": {"when": "x", "acton": "decline"}}}, "action"),
    ],
)
def test_unsound_params_are_refused(keys, message):
    with pytest.raises(UserError, match=message):
        decision(**keys)


def test_rules_need_a_binary_task():
    with pytest.raises(UserError, match=r"decision\.rules needs a binary task"):
        parse_params(study_params("regression", decision={"rules": RULES}))


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("sex = 'f' AND debt > 0.5", "A protected column may sway no decision"),
        ("written_off > 0", "decision.rules.one.when in params.yaml rests on this"),
        ("debt", "must be true or false"),
        ("debt >= 0", "decide every training row"),
        ("dept > 1", "debt"),
    ],
)
@pytest.mark.slow
def test_a_bad_rule_stops_before_training(tmp_path, when, message):
    table = synthetic_table().eval("written_off = y * debt")
    rules = {"one": {"when": when, "action": "decline"}}
    with pytest.raises(UserError, match=message):
        study_with(tmp_path, table, {"exclude": ["written_off"]}, rules=rules).run("check")


def test_changing_a_rule_trains_nothing_again():
    after = study_params(decision={"rules": RULES, "bands": BANDS})
    changed = stages_to_rerun(study_params(), after)
    assert {"check", "decide"} <= changed
    assert not changed & {"clean", "featurize", "split", "train@logistic", "train@tree"}


@pytest.mark.parametrize("seed", range(5))
def test_a_sweep_after_rules_is_each_cut_off_tried_in_turn(seed):
    random = np.random.default_rng(seed)
    y, chance, weight = (
        random.integers(0, 2, 60),
        random.integers(1, 20, 60) / 20,
        random.random(60),
    )
    cases = Cases(y, chance, weight, cost_fn=5 * random.random(60))
    cases = replace(cases, ruled=random.choice([-1, -1, 0, 1], 60))
    sweep = Sweep.of(cases, with_rules=True)
    for place, threshold in enumerate(sweep.threshold):
        cut = cut_at(cases, threshold)
        assert sweep.flagged[place] == pytest.approx(cut.mean(cut.chosen))
        assert sweep.cost[place] == pytest.approx(measure("cost", cut))
        assert sweep.recall[place] == pytest.approx(measure("recall", cut))


def test_an_aim_counts_the_cases_that_rules_flag(tmp_path):
    study = study_with(tmp_path, rules=RULES, aim={"flagged": 0.3}).run("decide")
    assert study.json("metrics/decision.json")["outcome"]["flagged"] == pytest.approx(0.3, abs=0.01)
    study.write_params(study.params | {"decision": {"rules": RULES, "aim": {"flagged": 0.05}}})
    with pytest.raises(UserError, match=r"after decision\.rules a cut-off can give only 0\.1"):
        study.run_stage("decide")


def test_cases_that_rules_flag_do_not_hide_a_cut_off_that_flags_no_one(study):
    file, y = scoreline.load(study.model_path).file, np.arange(100) % 2
    ruled = np.where(np.arange(100) < 20, 1, -1)
    cases = cut_at(Cases(y, np.full(100, 0.1), np.ones(100), ruled=ruled), 0.9)
    context = CheckContext(file.task, {}, file.policy, 100)
    assert {one.at_least for one in cut_off_check(cases, cases, context).findings} == {"fail"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    return study_with(folder, rules=RULES, bands=BANDS).run("evaluate")


@pytest.fixture(scope="module")
def scored(study):
    table = synthetic_table()
    rows = table[table.id.isin(study.parquet("data/split/test.parquet").id)]
    return scoreline.load(study.model_path).score(rows, reasons=True).assign(y=rows.y, sex=rows.sex)


def test_test_figures_are_those_of_the_scored_decisions(study, scored):
    costs = (scored.prediction != scored.y) * np.where(scored.y, 3, 1) / len(scored)
    assert study.json("metrics/summary.json")["test"]["cost"] == pytest.approx(costs.sum(), 1e-4)
    confusion = study.json("metrics/models.json")["logistic"]["test"]["at_decision"]
    assert confusion["tp"] + confusion["fp"] == (scored.decision != "approve").sum()
    figures, step = study.json("plots/evaluate/decision.json"), scored.rule.fillna(scored.decision)
    assert [one["name"] for one in figures["rules"] + figures["bands"]] == [*RULES, *BANDS]
    for one in figures["rules"] + figures["bands"]:
        own = step == one["name"]
        expected = own.sum(), scored.y[own].mean(), costs[own].sum()
        assert (one["rows"], one["event_rate"], one["cost"]) == pytest.approx(expected, 1e-4)


def test_out_of_fold_figures_compare_and_the_monitors_reference_follow_the_rules(study):
    figures, file = study.json("metrics/decision.json"), scoreline.load(study.model_path).file
    steps = figures["rules"] + figures["bands"]
    flagged = sum(one["share"] for one in steps if one["action"] != "approve")
    assert figures["outcome"]["flagged"] == pytest.approx(flagged, 1e-4)
    assert figures["outcome"]["cost"] == pytest.approx(sum(one["cost"] for one in steps), 1e-4)
    assert file.reference.score.flagged[0] == pytest.approx(flagged, 1e-4)
    cases = study.parquet("data/decide/cases.parquet")
    compared = decided_out_of_fold(cases, file.policy, study.files.params.decision.aim)
    assert compared["_flagged"].mean() == pytest.approx(flagged, 1e-4)


def test_without_codes_an_adverse_rules_reason_still_comes_first(scored):
    assert set(scored.reason_1[scored.rule == "noisy"]) == {"<b>Too noisy</b>"}
    assert "rich" not in set(scored.reason_1)
    assert "code_1" not in scored


@pytest.mark.slow
def test_fairness_and_the_report_follow_the_rules(study, scored):
    study.run("report", start="explain")
    groups = study.json("plots/validate/fairness.json")["columns"][0]["groups"]
    approved = (scored.decision == "approve").groupby(scored.sex).mean().to_dict()
    assert {one["label"]: one["approval"]["value"] for one in groups} == pytest.approx(
        approved, 1e-4
    )
    page = (study.folder / "reports/report.html").read_text()
    assert "Rule noisy" in page
    assert "noise &gt; 1" in page
