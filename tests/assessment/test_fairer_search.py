"""`select.require`, on a synthetic lender whose table holds a planted proxy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.assessment.evidence import Refit
from scoreline.assessment.fairer_search import Alternatives
from scoreline.core.errors import UserError
from scoreline.core.files import write_json
from scoreline.core.params import parse_params
from scoreline.studies import paths
from scoreline.training.candidates import Selected
from tests.report.studies import source_of, words_of
from tests.support import Study, stages_to_rerun, study_params

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")
REQUIRE = {"require": {"adverse_impact": 0.8}}
BANDS = {"approve": 0.25, "decline": 1}
LOGISTIC = {"logistic": {"kind": "logistic"}}


def planted(rows=3000, seed=0, proxies=("district",)):
    """One group defaults more, for a cause that the table lacks. A proxy only tells the group."""
    random = np.random.default_rng(seed)
    minority = random.random(rows) < 0.35
    table = pd.DataFrame({"id": [f"a{n}" for n in range(rows)]})
    table["sex"] = np.where(minority, "f", "m")
    table["debt"], table["late"] = random.normal(size=rows).round(3), random.poisson(1, rows)
    for name in proxies:
        table[name] = (2.2 * minority + random.normal(size=rows)).round(2)
    odds = 1.1 * table.debt + 0.4 * np.maximum(table.debt, 0) + 0.5 * table.late + 1.3 * minority
    return table.assign(y=(odds - 2.6 + random.logistic(size=rows) > 0).astype(int))


def searched(folder, table, through="select", **sections):
    sections = {"models": LOGISTIC, "select": REQUIRE, "decision": {"bands": BANDS}} | sections
    study = Study(folder, study_params(**sections), table).run(through)
    return study, Alternatives.read(study.folder / paths.ALTERNATIVES)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    weak = {"baseline": {"kind": "baseline"}, "debt": {"kind": "logistic", "columns": ["debt"]}}
    return searched(tmp_path_factory.mktemp("fairer"), planted(), "decide", models=LOGISTIC | weak)


def test_the_most_accurate_model_that_meets_it_is_the_champion_without_the_proxy(found):
    _, search = found
    by_title, first = {one.title: one for one in search.tried}, search.tried[0]
    assert first.impact.ratio.high < 0.8 < search.chosen.impact.ratio.low
    assert search.chosen.without == ["district"]
    assert search.chosen.change.verdict == "worse"
    assert by_title["debt"].meets
    assert by_title["debt"].quality.value < search.chosen.quality.value
    assert by_title["baseline"].barred
    assert not by_title["baseline"].meets


def test_the_ratio_is_that_of_the_studys_own_out_of_fold_decisions(found):
    study, search = found
    cases, train = study.parquet(paths.DECIDED_CASES), study.parquet(paths.TRAIN)
    approved = (~cases["_flagged"]).groupby(train.sex).mean()
    assert search.chosen.impact.ratio.value == pytest.approx(approved.min() / approved.max(), 1e-4)


def test_the_model_file_needs_no_proxy_and_is_even_on_new_cases(found):
    new = planted(20_000, seed=1).drop(columns="district")
    decisions = scoreline.load(found[0].model_path).score(new).decision
    approved = (decisions == "approve").groupby(new.sex).mean()
    assert approved.min() / approved.max() > 0.95


@pytest.mark.slow
def test_later_stages_take_a_refitted_champion_and_the_report_shows_the_search(found):
    study = found[0].run("report", start="evaluate")
    page = (study.folder / paths.REPORT).read_text()
    assert "Accuracy against the impact ratio" in page
    assert "without district" in page


@pytest.mark.slow
def test_the_report_says_which_file_met_the_ratio_and_measures_the_refit(tmp_path):
    table = planted()
    study, _ = searched(tmp_path, table, "report", select=REQUIRE | {"refit": True})
    decisions = scoreline.load(tmp_path / paths.FINAL_FILE).score(table).decision
    approved = (decisions == "approve").groupby(table.sex).mean()
    ratio = approved.min() / approved.max()
    page = words_of(source_of(study))
    assert "Only models/champion.zip was held to the impact ratio of 0.80" in page
    assert f"the refit's is {ratio:.3f}." in page
    account = Refit.read(tmp_path / paths.REFIT_ACCOUNT)
    account.impact_ratio = replace(account.impact_ratio, value=0.79)
    write_json(tmp_path / paths.REFIT_ACCOUNT, account)
    summary = source_of(study.run("report", "report")).split('<section id="data">')[0]
    assert "the refit's is 0.790, which falls short." in words_of(summary)


def test_a_second_proxy_goes_once_it_stands_in_for_the_first(tmp_path):
    study, search = searched(tmp_path, planted(proxies=("district", "shop")))
    assert sorted(search.chosen.without) == ["district", "shop"]
    assert Selected(study.files).input_names() == ["debt", "late"]


@pytest.mark.slow
def test_a_named_blend_and_a_search_are_refitted_with_their_settings(tmp_path):
    card = {"card": {"kind": "scorecard", "params": {"blanks": {"district": "worst"}}}}
    tune = {"tuned": {"kind": "tree", "space": {"max_depth": [2, 4]}}}
    select = REQUIRE | {"champion": "blend"}
    study, search = searched(
        tmp_path, planted(), "evaluate", models=LOGISTIC | card, tune=tune, select=select
    )
    assert {one.model for one in search.tried} == {"blend"}
    assert search.chosen.without == ["district"]
    assert "district" not in scoreline.load(study.model_path).required


def test_a_champion_that_meets_it_is_kept_and_nothing_is_trained(tmp_path):
    study, search = searched(tmp_path, planted(proxies=()))
    assert [one.is_chosen for one in search.tried] == [True]
    assert Selected(study.files).summary.reason == "best"


def test_the_run_stops_and_names_the_rules_if_no_model_can_meet_it(tmp_path):
    rules = {"area": {"when": "district > 2", "action": "decline"}}
    with pytest.raises(UserError, match="no model reaches it") as raised:
        searched(tmp_path, planted(), decision={"bands": BANDS, "rules": rules})
    assert "logistic without district" in str(raised.value)
    assert "decision.rules alone: ratio 0.4" in str(raised.value)


def test_it_needs_protected_columns():
    with pytest.raises(UserError, match=r"columns\.protected"):
        parse_params(study_params(select=REQUIRE, columns={"protected": []}))


def test_a_study_that_requires_it_selects_again_for_a_new_policy():
    before, after = (study_params(select=REQUIRE, decision=one) for one in ({}, {"bands": BANDS}))
    assert "select" in stages_to_rerun(before, after)


@pytest.mark.slow
def test_a_tuned_champion_that_lost_its_proxy_keeps_its_search_and_is_refitted(tmp_path):
    tune = {"tuned": {"kind": "logistic", "space": {"C": [0.01, 0.02]}}}
    select = REQUIRE | {"refit": True}
    study, search = searched(tmp_path, planted(), "validate", models={}, tune=tune, select=select)
    assert search.chosen.without == ["district"]
    assert study.json(paths.MODEL_METRICS)["tuned_without_district"]["cv_is_optimistic"]
    champion, final = (scoreline.load(tmp_path / f"models/{n}.zip") for n in ("champion", "final"))
    assert "district" not in final.required
    new = planted(seed=1)
    spreads = [model.score(new).probability.std() for model in (champion, final)]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.1)
