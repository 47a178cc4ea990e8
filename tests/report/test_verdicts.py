"""What the pages say of checks, and the study's own nouns."""

import re

import pytest

from scoreline.assessment.assessment import PSI, Stability
from scoreline.assessment.checks import ALL_ROWS, Check, Finding, Limit, Scope, judge
from scoreline.core.schema import Report
from scoreline.decision.number_text import Nouns
from scoreline.report.check_blocks import drift_table, limit_sentence, with_concerns
from scoreline.report.check_sentences import SENTENCES, TITLES, sentence
from scoreline.report.diagnosis import CAUSES, CAUSES_IN_USE, Diagnosis
from scoreline.report.page import Table
from scoreline.report.wording import Words
from tests.assessment.simulated import binary_context, in_words
from tests.support import ROOT

GAP = Limit(0.1, 0.2, is_share=True)


def diagnosed(figure=0.05, **statuses):
    """A diagnosis of checks that end as given, beside three that pass."""
    passing = dict.fromkeys(["quality_skill", "stability_score", "quality_test_gap"], "pass")
    checks = [
        Check(
            name.replace("_", ".", 1),
            GAP,
            [Finding("slope", {}, ALL_ROWS, figure, 1, 0, at_least=status, at_most=status)],
        )
        for name, status in (passing | statuses).items()
    ]
    facts = {"task": "binary", "case": "loan", "cases": "loans", "target": "y", "in_inputs": ""}
    return Diagnosis(in_words(checks), CAUSES, facts, {})


@pytest.mark.parametrize(
    ("statuses", "answer"),
    [
        ({}, "Yes."),
        ({"grades_back_test": "not_judged", "calibration_level": "not_judged"}, "Yes."),
        ({"calibration_level": "not_judged", "figure": 0.3}, "Yes, with concerns."),
        ({"grades_concentration": "watch"}, "Yes, with concerns."),
        ({"quality_skill": "watch"}, "Too few rows to tell."),
        (
            {"stability_score": "not_judged", "quality_test_gap": "not_judged"},
            "Too few rows to tell.",
        ),
        ({"quality_skill": "watch", "calibration_level": "fail"}, "No."),
    ],
)
def test_the_headline_is_one_of_four(statuses, answer):
    assert diagnosed(**statuses).verdict("Use it?").lead == f"Use it? {answer}"


def test_checks_that_share_a_cause_are_one_problem_and_a_lesser_cause_explains_no_failure():
    off = {"calibration_level": "fail", "time_latest": "fail", "interval_coverage": "watch"}
    (problem,) = diagnosed(**off).problems()
    assert (problem.finding, problem.tone) == ("Its predictions are too low.", "fail")
    assert sum(link.to.startswith("check-") for link in problem.links) == 3
    assert len(diagnosed(**off, stability_inputs="fail").problems()) == 1
    assert [one.tone for one in diagnosed(**off, stability_inputs="watch").problems()] == [
        "fail",
        "watch",
    ]


def test_every_check_has_a_cause():
    assert {title.cause for title in TITLES.values()} <= CAUSES.keys() & CAUSES_IN_USE.keys()


def test_a_finding_gives_its_limit_owns_up_to_a_worse_row_and_marks_its_own():
    def month(name, figure, p_value, error):
        facts = {"value": 10 + figure, "expected": 10}
        return Finding("mean", facts, Scope("periods", (name,)), figure, p_value, error)

    findings = [month("May", 0.01, 1, 0), month("June", 0.5, 0.4, 1), month("July", 0.3, 1e-9, 0)]
    checks = in_words([Check("time.quality", GAP, findings)])
    check, months = checks["time.quality"], ["May", "June", "July"]
    assert check.sentence == (
        "In July, default averages 10.30 against 10.00 predicted, so it is underpredicted. Further "
        "off, but on weaker evidence: in June, default averages 10.50 against 10.00 predicted."
    )
    assert limit_sentence(check).endswith("30.0%; watching starts at 10%, and the limit is 20%.")
    table = with_concerns(
        Table("", ["Month"], [[one] for one in months], anchor="periods"), months, checks
    ).concerns_first()
    assert [(month, cell.tone) for month, cell in table.rows] == [
        ("July", "fail"),
        ("May", ""),
        ("June", ""),
    ]


@pytest.mark.parametrize("moved", ["stability.score", "stability.inputs"])
def test_an_input_called_score_is_not_marked_for_the_models_score(moved):
    def check(key):
        return Check(
            key, PSI, [Finding("", figure=1.0 * (key == moved), p_value=0, error=0, part="score")]
        )

    judged = judge([check("stability.score"), check("stability.inputs")])
    shift = {"name": "score", "psi": 0, "chance_psi": 0, "p_value": 1, "bins": []}
    blank = {"expected": 0, "actual": 0}
    stability = Stability(
        score=shift | {"label": "stability.score"},
        inputs=[shift | {"label": "stability.inputs", "unseen": None, "blank": blank}],
        approval=None,
    )
    table = drift_table(stability, judged.checks)
    assert [row[0] for row in table.rows if row[1].tone == "fail"] == [moved]


def test_a_cut_list_says_so():
    table = Table("Pairs", ["Pair"], [["a"]] * 40)
    assert "Only 40 of 1,200 are listed." in table.out_of(1200).caption
    assert table.out_of(40) == table


def test_nouns_replace_ours_and_never_the_users():
    nouns = Nouns.of(Report(case=["person", "people"], event="loss", currency="€"))
    words = Words(binary_context().task, {"x": "open {cases}"}, "flag", True, nouns)
    finding = Finding("few_errors", scope=Scope("group", ("two cases",), "x"))
    assert sentence(finding, words).startswith(
        'Where open {cases} is "two cases", there are too few people'
    )
    assert Nouns.of(Report(case="policy")).counted(1200, "test") == "1,200 test policies"
    assert (nouns.money("−5"), Nouns(currency="CHF").money("5")) == ("−€5", "5 CHF")


def test_every_check_and_finding_in_the_library_has_its_words():
    source = "".join(path.read_text() for path in (ROOT / "scoreline/assessment").glob("*.py"))
    assert set(re.findall(r'Finding\(\s*"(\w+)"', source)) <= SENTENCES.keys()
    assert set(re.findall(r'[Cc]heck[(,]\s*"([\w.*]+)"', source)) <= TITLES.keys()
