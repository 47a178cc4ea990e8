"""A binary decision: the cut-off, what other cut-offs would do, and the grades."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from scoreline.assessment.evaluation import AtCutOff
from scoreline.decision.make_codes import uncoded_lines
from scoreline.decision.number_text import (
    DASH,
    amount,
    capital,
    chance,
    count,
    defined,
    fixed,
    percent,
    quantity,
    rate,
    rates_like,
)
from scoreline.decision.strategy import CutOffFigures, Grade, PolicyStep
from scoreline.model.policy import Policy, break_even
from scoreline.model.reasons import InputReason
from scoreline.report import colours
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.plots import Plot, Trace
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import (
    Appendix,
    Block,
    Cell,
    Columns,
    Figure,
    Gallery,
    Heading,
    Table,
    Text,
)
from scoreline.report.results import Results
from scoreline.report.sections.choice import assumed_costs, contenders, prices, rule_sentence
from scoreline.report.sections.models import model_cell
from scoreline.report.sections.strategy import strategy_blocks

# Rules, bands and reason codes: what each decides, and what a letter would say.


def policy_blocks(results: Results) -> list[Block]:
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
            Appendix("Each code and its sentence", _codes(results, policy.codes.inputs)),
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


def _event_rate(step: PolicyStep) -> Cell:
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
    if own := policy.cut_off_reason:
        rows.append([own.code, "The case's own cut-off", own.text, DASH])
    for one in sorted(inputs, key=lambda one: one.usual.code):
        blank = one.blank.text + f" ({one.blank.code})" * (one.blank.code != one.usual.code)
        rows.append([one.usual.code, results.words.label(one.name), one.usual.text, blank])
    headings = ["Code", "For", "Sentence", "If blank"]
    return [Table("Reason codes", headings, rows, words=range(len(headings)))]


# A binary decision: the cut-off, what other cut-offs would do, and the grades.


def blocks(results: Results, confusion: Figure) -> list[Block]:
    outcome, words = results.test_cut_off.outcome, results.words
    nouns = results.nouns
    effect = f"On the test rows, {percent(outcome.flagged)} of {nouns.cases} are {words.flagged}, "
    if not defined(outcome.recall):
        effect += f"and there is no {nouns.event} to catch."
    else:
        effect += f"which catches {percent(outcome.recall)} of the {nouns.events}."
    if 0 < outcome.flagged < 1:
        effect += (
            f" The {nouns.event} rate is {percent(outcome.precision)} among them, and "
            f"{percent(outcome.event_rate_approved)} among those {words.unflagged}."
        )
    rates, cost = _against_threshold(results)
    return [
        Text(" ".join([rule_sentence(results), _origin(results), effect, *assumed_costs(results)])),
        Gallery([confusion, cost]),
        Appendix("Gains, precision and recall", [Gallery([_gains(results), rates])]),
        *policy_blocks(results),
        *strategy_blocks(results, _by_model(results)),
        Heading("Grades"),
        Gallery(_grades(results)),
    ]


def _origin(results: Results) -> str:
    rule, costs = results.cv_cut_off.rule, results.policy.costs
    if rule == "cost":
        even = float(break_even(costs.fn, costs.fp))
        if abs(even - results.policy.threshold) < 1e-9:
            return f"That is the break-even point when {prices(results)}."
        cheaper = f"that cost clearly less in cross-validation than {chance(even)} did"
        return f"When {prices(results)}, {cheaper}."
    if rule == "per_case":
        return f"That point comes from the {results.nouns.case}'s own costs."
    if rule in ("fixed", "points"):
        return (
            "The bands are set in params."
            if results.policy.bands
            else "That cut-off is set in params."
        )
    aim = chance(getattr(results.params.decision.aim, rule))
    goal = (
        f"to flag {aim} of {results.nouns.cases}" if rule == "flagged" else f"for a {rule} of {aim}"
    )
    return f"That cut-off was chosen in cross-validation {goal}."


def _gains(results: Results) -> Figure:
    gains, nouns = results.test_cut_off.gains, results.nouns
    x, y = [0, *(row.top_share for row in gains)], [0, *(row.gain for row in gains)]
    scales = (
        Scale(f"{nouns.cases}, from the highest score down", "percent"),
        Scale(f"{nouns.events} found", "percent"),
    )
    plot = Plot([Trace(x, y, "marked", colours.INK)], *scales, guide=(0, 0, 1))
    caption = (
        f"The top fifth of test {nouns.cases} holds {percent(gains[1].gain, 0)} of the "
        f"{nouns.events}: a lift of {fixed(gains[1].lift, 1)} times chance."
    )
    if not defined(gains[1].gain):
        caption = f"The test rows hold no {nouns.event} to find."
    return Figure("gains", "Gains", caption, plot)


def _against_threshold(results: Results) -> list[Figure]:
    table, threshold = results.series("threshold"), results.policy.threshold
    per_case = results.policy.rule == "per_case"
    mark = (threshold, f"{'typical' if per_case else 'chosen'}: {chance(threshold)}")
    x = Scale("cut-off on the probability", "percent", (0, 1))
    rates = [
        Trace(table.threshold, table.precision, "dashed", colours.INK, "precision"),
        Trace(table.threshold, table.recall, "bold", colours.INK, "recall"),
    ]
    plot = Plot(rates, x, Scale("precision and recall", "percent", (0, 1.02)), mark=mark)
    costs = [Trace(table.threshold, 1000 * np.array(table.cost), "bold", colours.INK, "cost")]
    least, nouns = int(np.nanargmin(table.cost)), results.nouns
    paid = (results.test_cut_off.outcome.cost, table.cost[least])
    chosen, best = (nouns.money(quantity(1000 * cost)) for cost in paid)
    return [
        Figure(
            "threshold",
            "Precision and recall against the cut-off",
            f"A higher cut-off catches fewer of the {nouns.events} (recall), and a flag is more "
            "often right (precision). Test rows.",
            plot,
        ),
        Figure(
            "cost",
            "Cost against the cut-off",
            f"The chosen rule costs {chosen}. "
            f"With hindsight, the best cut-off drawn, {chance(table.threshold[least])}, would have "
            f"cost {best} on these test rows.",
            replace(plot, layers=costs, y=Scale(f"cost per 1,000 {nouns.cases}")),
        ),
    ]


def _precision(found: AtCutOff) -> str:
    return percent(found.precision) if found.tp + found.fp else DASH


def _by_model(results: Results) -> Table:
    tests = {name: results.figures_of(name).test for name in contenders(results)}
    best = {name: test.at_least_cost for name, test in tests.items() if test.at_least_cost}
    half = {name: test.at_half for name, test in tests.items() if test.at_half}
    precision, money = chance(results.params.evaluate.precision), results.nouns.money
    columns: Columns[str] = {
        "Model": lambda name: model_cell(results, name),
        "Least-cost cut-off": lambda name: rate(best[name].threshold),
        "Precision": lambda name: _precision(best[name]),
        "Recall": lambda name: percent(best[name].recall),
        f"Cost per {results.nouns.case}": lambda name: money(amount(best[name].cost)),
        "Precision at 50%": lambda name: _precision(half[name]),
        "Recall at 50%": lambda name: percent(half[name].recall),
        "Cost at 50%": lambda name: money(amount(half[name].cost)),
        f"Recall at {precision} precision": lambda name: percent(tests[name].recall_at_precision),
    }
    return Table.of("Each model's decisions, on the test rows", tests, columns)


def _grades(results: Results) -> list[Block]:
    before, grades = results.cv_cut_off.grades, results.test_cut_off.grades
    earlier = {grade.grade: grade.event_rate for grade in before}
    nouns, named = results.nouns, f"{results.nouns.event} rate"
    show = rates_like(grade.event_rate for grade in [*before, *grades])
    edge = rates_like(grade.up_to for grade in grades)
    columns: Columns[Grade] = {
        "Grade": lambda grade: grade.grade,
        "Probability up to": lambda grade: edge(grade.up_to),
        f"Share of test {nouns.cases}": lambda grade: percent(grade.share),
        f"{capital(named)}, cross-validated": lambda grade: show(earlier[grade.grade]),
        f"{capital(named)}, test": lambda grade: show(grade.event_rate),
    }
    observed = [grade.event_rate for grade in grades]
    known = [one for one in observed if defined(one)]
    event = list(results.class_colours.values())[1]
    chart = Bars(
        [grade.grade for grade in grades],
        [Series([grade.probability for grade in grades], colours.GREY), Series(observed, event)],
        Scale(f"{named} on the test rows", "percent"),
        [show(one) for one in observed],
        {"predicted": colours.GREY, "observed": event},
    )
    caption = "The observed rate rises from each grade to the next."
    if len(known) < 2:
        caption = f"Every test {nouns.case} has the same grade."
    elif min(np.diff(known)) <= 0:
        caption = "The observed rate does not rise at every step. Small grades can swap by chance."
    return [
        Table.of("The grades", grades, columns, "From the lowest probability to the highest."),
        Figure("grades", f"{capital(named)} by grade", caption, chart),
    ]
