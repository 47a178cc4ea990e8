"""Rules, bands and reason codes: what each decides, and what a letter would say."""

from dataclasses import replace
from itertools import pairwise

from scoreline.analysis.decision.decision_figures import CutOffFigures, Step
from scoreline.analysis.decision.make_codes import uncoded_lines
from scoreline.analysis.number_text import (
    DASH,
    capital,
    chance,
    count,
    defined,
    fixed,
    percent,
    rate,
)
from scoreline.model.policy import Policy
from scoreline.model.reason_codes import InputReason
from scoreline.report.page import Block, Cell, Columns, Folded, Heading, Table, Text
from scoreline.report.results import Results


def blocks(results: Results) -> list[Block]:
    policy, case, found = results.policy, results.nouns.case, list[Block]()
    if policy.actions:
        found += [
            Heading("Rules and bands"),
            _steps(results, results.test_cut_off, f"What decides each {case}, on the test rows"),
            replace(
                _steps(results, results.cv_cut_off, "The same, in cross-validation"), caption=""
            ),
        ]
    if policy.codes:
        found += [
            Heading("Reason codes"),
            Text(
                " ".join(
                    [
                        "An adverse decision gets up to four reasons, with its rule's first.",
                        "Inputs that share a code are summed, and appear once.",
                        *uncoded_lines(policy),
                    ]
                )
            ),
            Folded("Each code and its sentence", _codes(results, policy.codes.inputs)),
        ]
    return found


def band_words(policy: Policy) -> list[str]:
    """Each band's scores, in words."""
    if policy.bands and (lowest := policy.bands.lowest_points):
        middle = [f"{low} to {high - 1} points" for high, low in pairwise(lowest)]
        return [f"{lowest[0]} points or more", *middle, f"under {lowest[-1]} points"]
    edges = [chance(edge) for edge in (policy.bands.edges if policy.bands else [policy.threshold])]
    if policy.rule == "per_case":
        edges = ["its own break-even point"]
    return [*(f"probability up to {edge}" for edge in edges), f"probability above {edges[-1]}"]


def _steps(results: Results, figures: CutOffFigures, title: str) -> Table:
    policy, steps = results.policy, [*figures.rules, *figures.bands]
    conditions = zip(figures.rules, policy.knock_outs.conditions.features, strict=True)
    names = [Cell(f"Rule {rule.name}", condition.sql) for rule, condition in conditions]
    names += [Cell("Score", words) for words in band_words(policy)]
    nouns = results.nouns
    places = 0 if 1000 * figures.outcome.cost >= 30 else 2
    columns: Columns[int] = {
        "Decided by": lambda at: names[at],
        "Decision": lambda at: steps[at].action,
        capital(nouns.cases): lambda at: count(steps[at].rows),
        "Share": lambda at: Cell(percent(steps[at].share), bar=steps[at].share),
        "Predicted": lambda at: rate(steps[at].probability),
        f"{capital(nouns.event)} rate": lambda at: _event_rate(steps[at]),
        "Cost": lambda at: nouns.money(fixed(1000 * steps[at].cost, places)),
    }
    caption = (
        f"Each {nouns.case} counts once, under the first line that is true of it. Rates have 95% "
        f"intervals. Cost is that of the line's wrong decisions, per 1,000 of all {nouns.cases}."
    )
    if figures.rules:
        columns["Overrules the score"] = lambda at: percent(steps[at].overrules_score)
        caption += " A rule overrules the score where the score alone would decide the other way."
    return Table.of(title, range(len(steps)), columns, caption, (0, 1))


def _event_rate(step: Step) -> Cell:
    if not defined(step.event_rate):
        return Cell(DASH)
    return Cell(
        rate(step.event_rate), f"{rate(step.event_rate_low)} to {rate(step.event_rate_high)}"
    )


def _codes(results: Results, inputs: list[InputReason]) -> list[Block]:
    policy = results.policy
    rows = [
        [rule.code, f"Rule {rule.name}", rule.reason, DASH]
        for rule in policy.knock_outs.rules
        if policy.actions[rule.action] == policy.adverse
    ]
    for one in sorted(inputs, key=lambda one: one.usual.code):
        blank = one.blank.text + f" ({one.blank.code})" * (one.blank.code != one.usual.code)
        rows.append([one.usual.code, results.words.label(one.name), one.usual.text, blank])
    headings = ["Code", "For", "Sentence", "If blank"]
    return [Table("Reason codes", headings, rows, words=range(len(headings)))]
