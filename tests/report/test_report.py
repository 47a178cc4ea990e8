"""The report stage: what it draws, what it says, and what it keeps to itself."""

import re
import shutil
import warnings
from xml.etree import ElementTree

import matplotlib
import pytest

import scoreline
from tests.report.studies import BUILDERS, LABELS, drawings_of, source_of, words_of
from tests.support import Study

SHARED = "outcome distribution_1 groups_1 correlations parallel_coordinates scatter facet_scatter "
SHARED += "facet_box facet_density train_against_test calibration importance effect_1 "
SHARED += "waterfall_1 fitted_1 "
CLASSIFIER = "roc precision_recall probabilities_1 confusion tree_tree "
FIGURES = {
    "loans": f"{SHARED}{CLASSIFIER} threshold cost gains regions_two "
    "tuned_roc_tuned tuned_precision_recall_tuned tuning_tuned_1 tuning_tuned_pairs",
    "classes": f"{SHARED}{CLASSIFIER} calibration_by_class",
    "prices": f"{SHARED} predicted_against_observed error_histogram error_quantiles "
    "error_against_observed error_by_degree ranges tuning_tuned_pairs",
}


def copy_of(study, folder, **sections):
    shutil.copytree(study.folder, folder, dirs_exist_ok=True)
    merged = {name: study.params.get(name, {}) | section for name, section in sections.items()}
    return Study(folder, study.params | merged)


@pytest.mark.parametrize("name", FIGURES)
def test_each_task_gets_its_figures(reported, name):
    assert set(FIGURES[name].split()) <= set(drawings_of(reported(name)))


@pytest.mark.parametrize("name", BUILDERS)
def test_the_page_is_small_and_shows_no_undefined_value(reported, name):
    source, drawings = source_of(reported(name)), drawings_of(reported(name))
    assert len(source.encode()) < 5_000_000
    for svg in drawings.values():
        ElementTree.fromstring(svg)
    words = " ".join(map(words_of, [source, *drawings.values()]))
    assert re.findall(r".{0,30}\b(?:None|nan|NaN|inf)\b.{0,30}", words) == []
    assert "<figcaption></figcaption>" not in source


def test_the_periods_and_the_coefficients_are_shown(reported):
    assert "Bars are what happened" in words_of(source_of(reported("awkward")))
    assert "coefficients of linear" in words_of(source_of(reported("prices")))


def test_a_lender_reads_of_approvals_and_refused_applicants(reported):
    words = words_of(source_of(reported("loans")))
    assert "marked “decline” when the probability of “default” is above 25%" in words
    assert "debt ratio: the higher it is, the more likely the default." in words
    assert "income: the higher it is, the less likely the default." in words
    assert "The model is measurably better than “bureau”." in words
    assert "Refused applicants are not in the data." in words
    assert "The points table of scorecard" in words
    assert "The scorecard of scorecard, not the champion" in words
    assert re.search(r"saves €[\d,.]+ per 1,000 loans", words)
    assert re.search(r"of loans are approved, against [\d.]+% (in cross-v|on the rows)", words)
    assert re.search(r"decision: approved \(not above the cut-off of 25%\)", words)


def test_the_page_names_its_period_and_its_model_file(reported):
    study = reported("stale")
    start = words_of(source_of(study))[:600]
    assert "600 properties from table.parquet, day 2021-01-01 to 2022-08-23" in start
    assert f"models/champion.zip ({scoreline.load(study.model_path).file.short_hash})" in start


@pytest.mark.parametrize("name", ["loans", "reviews"])
def test_a_case_shows_the_decision_that_the_model_file_takes(reported, name):
    study = reported(name)
    test = study.parquet("data/split/test.parquet")
    place = study.json("plots/explain/records.json")["case 1"]["test_row"]
    (scored,) = scoreline.load(study.model_path).score(test.iloc[[place]]).to_dict("records")
    action = scored.get("decision", "decline" if scored["probability"] > 0.25 else None)
    shown = re.search(r"The champion's decision: (.*?) \(", words_of(source_of(study)))[1]
    assert shown == (f"marked “{action}”" if action else "approved")


@pytest.mark.parametrize("name", ["awkward", "prices", "classes"])
def test_other_studies_hear_nothing_of_lending(reported, name):
    assert not re.search("applicant|approved|credit|declin", words_of(source_of(reported(name))))


def test_a_good_event_turns_the_wording_round(reported):
    words = words_of(source_of(reported("awkward")))
    assert "The favourable decision is to be marked “send a gift”." in words
    assert "rightly passed over" in words


def test_savings_are_against_the_cheaper_way_of_having_no_model(reported):
    study = reported("awkward")
    outcomes = study.parquet("data/test_outcomes.parquet")
    weight, y = outcomes["_weight"], outcomes["_y"]
    everyone = 1000 * weight[y == 0].sum() / weight.sum()
    assert f"against {everyone:.0f} if every case were marked" in words_of(source_of(study))


def test_a_failed_check_is_on_the_first_screen(reported):
    first = words_of(source_of(reported("useless")).split('<section id="data">')[0])
    check = reported("useless").json("metrics/validation.json")["checks"]["quality.skill"]
    assert check["status"] == "fail"
    assert check["sentence"] in first
    assert "No input makes a measurable difference" in first


def test_a_chart_of_some_inputs_says_how_many_there_are(reported):
    measured = len(reported("wide").json("plots/explain/importance.json")["inputs"])
    assert f"Only the top 12 of {measured} are drawn." in words_of(source_of(reported("wide")))


def test_a_model_that_its_inputs_mislead_is_said_to_lean_on_those_and_not_on_noise(reported):
    first = words_of(source_of(reported("stale")).split('<section id="data">')[0])
    assert re.search("The model leans on these: (debt|late):", first)
    assert "noise:" not in first
    assert "so the predictions of y run backwards" in words_of(source_of(reported("stale")))


def test_labels_stay_text_in_the_figures(reported):
    drawn = " ".join(map(words_of, drawings_of(reported("awkward")).values()))
    for label in (LABELS["debt"], LABELS["income"], "_$north$", "y: <i>stayed</i>"):
        assert label in drawn


def test_classes_with_odd_names_each_get_their_curve(reported):
    roc = drawings_of(reported("classes"))["roc"]
    curves = [path for path in re.findall(r'<path d="([^"]*)"', roc) if path.count("L") > 10]
    assert len(curves) == 3
    assert all(name in words_of(roc) for name in ("=low", "01", "$high$"))


def test_ids_and_records_appear_only_when_asked_for(reported):
    private, asked = reported("loans"), reported("awkward")
    drawings = drawings_of(private)
    assert "customer-" not in source_of(private) + "".join(drawings.values())
    assert "customer-" in source_of(asked)
    # With five inputs, a waterfall's values would be the whole record.
    assert " = " not in words_of(drawings["waterfall_1"])
    assert " = " in words_of(drawings_of(asked)["waterfall_1"])
    for case in private.json("plots/explain/cases.json")["worst"]:
        assert (
            case["reasons"][0] not in words_of(source_of(private)).split("worst errors")[1][:2000]
        )


def test_a_rerun_needs_no_test_outcome_or_model_and_gives_the_same_bytes(reported, tmp_path):
    first = reported("awkward")
    again = copy_of(first, tmp_path)
    for path in [*tmp_path.glob("models/**/model.json"), again.model_path]:
        path.unlink()
    (tmp_path / "data/test_outcomes.parquet").unlink()
    (tmp_path / "plots/report/stale.svg").write_text("")
    with matplotlib.rc_context({"lines.linewidth": 9, "font.size": 30}), warnings.catch_warnings():
        warnings.simplefilter("error")
        again.run_stage("report")
    assert source_of(again) == source_of(first)
    assert drawings_of(again) == drawings_of(first)


def test_the_report_names_the_source_and_its_hash(reported, tmp_path):
    address = "https://example.org/loans.csv"
    study = copy_of(reported("useless"), tmp_path, source={"path": address})
    study.run_stage("report")
    source = source_of(study)
    assert address in source
    assert study.json("data/probe/source.json")["sha256"] in source


def test_the_run_ends_with_its_outcome(reported, tmp_path, capsys):
    study = copy_of(reported("useless"), tmp_path)
    capsys.readouterr()
    study.run_stage("report")
    printed = " ".join(capsys.readouterr().out.split())
    verdict, _, figures = printed.partition(" Champion ")
    assert verdict.startswith("Can this model be used? No. - It is not shown to do better than")
    assert "Next: Add rows, or inputs" in verdict
    assert figures.startswith("baseline AUC 0.500 cross-validated, 0.500 on the test rows")
    assert "Cut-off flag above 25%: 100.0% of test cases" in printed
    assert "fail: Better than guessing" in printed
    assert printed.endswith(
        "reports/report.html Workbook reports/model.xlsx Model file models/champion.zip"
    )


def test_a_texts_bar_is_parted_into_the_words_behind_the_case(reported):
    drawn = " ".join(
        words_of(svg)
        for name, svg in drawings_of(reported("reviews")).items()
        if "waterfall" in name
    )
    assert "comment: “overdue”" in drawn and "comment: “settled”" in drawn
    for case in reported("reviews").json("plots/explain/cases.json")["waterfalls"]:
        (words,) = (step["words"] for step in case["steps"] if step["input"] == "comment")
        assert words.get("overdue", 1) > 0 > words.get("settled", -1)


def test_the_summary_and_the_chart_rank_the_drivers_alike(reported):
    study, names = reported("prices"), "debt|late|income|region|noise"
    summary = (
        words_of(source_of(study)).partition("What drives it")[2].partition("What it cannot")[0]
    )
    drivers = re.findall(f"({names}):", summary)
    assert len(drivers) > 2
    assert drivers == re.findall(names, words_of(drawings_of(study)["importance"]))[: len(drivers)]


def test_each_task_gets_its_own_question(reported):
    assert re.search(
        r"“\S+” is taken for “\S+” in \d+ of \d+ test", words_of(source_of(reported("classes")))
    )
    everywhere, worst, *_ = reported("prices").json("plots/validate/misses.json")["misses"]
    assert everywhere["error"] == pytest.approx(
        reported("prices").json("metrics/summary.json")["test"]["mae"]
    )
    assert worst["error_share"] > everywhere["error_share"]
    assert f"It misses most where {worst['input']} is" in words_of(source_of(reported("prices")))


def test_the_appendix_keeps_the_other_models_details(reported):
    words = words_of(source_of(reported("loans")))
    assert "Each model's decisions, on the test rows" in words
    assert "Recall at 50% precision" in words
    assert "The best trials of tuned" in words
