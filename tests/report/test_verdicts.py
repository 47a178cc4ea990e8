"""What the pages say of checks, and the study's own nouns."""

import pytest

from scoreline.assessment.checks import Check, Counts, Finding, Limit, Validation, judge
from scoreline.assessment.drift import PSI
from scoreline.assessment.evidence import Stability
from scoreline.core.schema import Report
from scoreline.decision.naming import Nouns
from scoreline.report.check_blocks import drift_tables
from scoreline.report.check_words import findings as listed
from scoreline.report.check_words import limit_sentence, with_concerns
from scoreline.report.page import Table
from scoreline.report.sections.summary import fitness

GAP = Limit(0.1, 0.2, measure="the gap", is_share=True)


def ending(status, name):
    return Check(name, name, Limit(0, side=-1), [Finding(0.05, 1, "", error=0, at_least=status)])


@pytest.mark.parametrize(
    ("statuses", "said"),
    [
        ("pass pass pass", "is fit to use on cases like those tested."),
        ("pass watch pass", "is fit to use, with care."),
        ("pass pass not_judged", "is fit to use only as far as it could be judged."),
        ("pass not_judged not_judged", "is not shown to be fit to use: too few"),
        ("watch pass pass", "is not shown to be fit to use: on the test rows"),
        ("pass fail not_judged", "is not fit to use as it stands: it fails “b”."),
        ("fail pass pass", "is not fit to use: nothing shows that it beats guessing “price”."),
    ],
)
def test_the_first_sentence_claims_no_more_than_was_judged(statuses, said):
    judged = judge(list(map(ending, statuses.split(), ["quality.skill", "b", "c"])))
    assert judged.counts == Counts.of(statuses.split())
    verdict = fitness(Validation(champion="tree", **dict(judged)), "price", Nouns())
    assert verdict.lead.startswith(f"This model {said}")


def test_a_finding_gives_its_limit_owns_up_to_a_worse_row_and_marks_its_own():
    findings = [
        Finding(0.01, 1, "In May, 1", error=0, part="May"),
        Finding(0.5, 0.4, "In June, 50", error=1, part="June"),
        Finding(0.3, 1e-9, "In July, 30", error=0, part="July"),
    ]
    checks = judge([Check("time.quality", "Quality", GAP, findings)]).checks
    check, months = checks["time.quality"], ["May", "June", "July"]
    assert check.sentence == "In July, 30. In June, 50, which is further off but counts for less."
    assert (
        limit_sentence(check) == "The gap is 30.0%; watching starts at 10%, and the limit is 20%."
    )
    assert (
        "counts for less. For the first of these, the gap is 30.0%" in listed(checks).items[0].text
    )
    table = with_concerns(
        Table("", ["Month"], [[one] for one in months]), months, checks, "periods"
    )
    assert [(month, cell.tone) for month, cell in table.rows] == [
        ("July", "fail"),
        ("May", ""),
        ("June", ""),
    ]


@pytest.mark.parametrize("moved", ["stability.score", "stability.inputs"])
def test_an_input_called_score_is_not_marked_for_the_models_score(moved):
    def check(key):
        return Check(key, key, PSI, [Finding(1.0 * (key == moved), 0, "", error=0, part="score")])

    judged = judge([check("stability.score"), check("stability.inputs")])
    shift = {"name": "score", "psi": 0, "chance_psi": 0, "p_value": 1, "bins": [], "status": "pass"}
    blank = {"expected": 0, "actual": 0}
    stability = Stability(
        score=shift | {"label": "stability.score"},
        inputs=[shift | {"label": "stability.inputs", "unseen": None, "blank": blank}],
        approval=None,
    )
    _, table = drift_tables(stability.marked(judged), judged.checks, Nouns())
    assert [row[0] for row in table.rows if row[1].tone == "fail"] == [moved]


def test_a_cut_list_says_so():
    table = Table("Pairs", ["Pair"], [["a"]] * 40)
    assert "Only 40 of 1,200 are listed." in table.out_of(1200).caption
    assert table.out_of(40) == table


def test_nouns_replace_ours_and_never_the_users():
    nouns = Nouns.of(Report(case=["person", "people"], event="loss", currency="€"))
    sentence = 'Where open cases is "two cases", 5% of cases are events in this case.'
    assert nouns.retold(sentence, ["open cases", "age"]) == (
        'Where open cases is "two cases", 5% of people are losses in this person.'
    )
    assert Nouns.of(Report(case="policy")).counted(1200, "test") == "1,200 test policies"
    assert (nouns.money("−5"), Nouns(currency="CHF").money("5")) == ("−€5", "5 CHF")
