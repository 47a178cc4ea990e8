"""A binary decision: the cut-off, what other cut-offs would do, and the grades."""

from dataclasses import replace

import numpy as np

from scoreline.analysis.decision.decision_figures import CutOffFigures, Grade, Outcome
from scoreline.analysis.number_text import (
    DASH,
    amount,
    capital,
    chance,
    defined,
    fixed,
    percent,
    quantity,
    rate,
)
from scoreline.analysis.series_files import (
    Thresholds,
)
from scoreline.report import colours
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.plots import Layer, Plot
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Columns, Figure, Folded, Gallery, Heading, Table, Text
from scoreline.report.results import Results
from scoreline.report.sections import policy_tables
from scoreline.report.sections.choice import assumed_costs, contenders, prices, rule_sentence
from scoreline.report.sections.models import model_cell


def blocks(results: Results, confusion: Figure) -> list[Block]:
    outcome, words = results.test_cut_off.outcome, results.words
    effect = f"On the test rows, {percent(outcome.flagged)} of cases are {words.flagged}, "
    if not defined(outcome.recall):
        effect += "and there is no event to catch."
    else:
        effect += f"which catches {percent(outcome.recall)} of the events."
    if 0 < outcome.flagged < 1:
        effect += (
            f" The event rate is {percent(outcome.precision)} among them, and "
            f"{percent(outcome.event_rate_approved)} among those {words.unflagged}."
        )
    return [
        Text(" ".join([rule_sentence(results), _origin(results), effect, *assumed_costs(results)])),
        Gallery([confusion, _gains(results), *_against_threshold(results)]),
        *policy_tables.blocks(results),
        Heading("Other cut-offs"),
        _strategy(results, results.cv_cut_off, "Strategy table, in cross-validation"),
        Folded(
            "The same on the test rows, and each model at its own cut-off",
            [
                _strategy(results, results.test_cut_off, "Strategy table, on the test rows"),
                _by_model(results),
            ],
        ),
        Heading("Grades"),
        Gallery(_grades(results)),
    ]


def _origin(results: Results) -> str:
    rule, costs = results.cv_cut_off.rule, results.policy.costs
    if rule == "cost":
        even = costs.fp / (costs.fn + costs.fp)
        if abs(even - results.policy.threshold) < 1e-9:
            return f"That is the break-even point when {prices(results)}."
        cheaper = f"that cost clearly less in cross-validation than {chance(even)} did"
        return f"When {prices(results)}, {cheaper}."
    if rule == "per_case":
        return "That point comes from the case's own costs."
    if rule in ("fixed", "points"):
        return (
            "The bands are set in params."
            if results.policy.bands
            else "That cut-off is set in params."
        )
    aim = chance(getattr(results.params.decision.aim, rule))
    goal = f"to flag {aim} of cases" if rule == "flagged" else f"for a {rule} of {aim}"
    return f"That cut-off was chosen in cross-validation {goal}."


def _gains(results: Results) -> Figure:
    gains = results.test_cut_off.gains
    x, y = [0, *(row.top_share for row in gains)], [0, *(row.gain for row in gains)]
    scales = (
        Scale("cases, from the highest score down", "percent"),
        Scale("events found", "percent"),
    )
    plot = Plot([Layer(x, y, "marked", colours.INK)], *scales, guide=(0, 0, 1))
    caption = (
        f"The top fifth of test cases holds {percent(gains[1].gain, 0)} of the events: a lift "
        f"of {fixed(gains[1].lift, 1)} times chance."
    )
    if not defined(gains[1].gain):
        caption = "The test rows hold no event to find."
    return Figure("gains", "Gains", caption, plot)


def _against_threshold(results: Results) -> list[Figure]:
    table, threshold = results.series(Thresholds), results.policy.threshold
    per_case = results.policy.rule == "per_case"
    mark = (threshold, f"{'typical' if per_case else 'chosen'}: {chance(threshold)}")
    x = Scale("cut-off on the probability", "percent", (0, 1))
    rates = [
        Layer(table.threshold, table.precision, "dashed", colours.INK, "precision"),
        Layer(table.threshold, table.recall, "bold", colours.INK, "recall"),
    ]
    plot = Plot(rates, x, Scale("precision and recall", "percent", (0, 1.02)), mark=mark)
    costs = [Layer(table.threshold, 1000 * np.array(table.cost), "bold", colours.INK, "cost")]
    least = int(np.nanargmin(table.cost))
    return [
        Figure(
            "threshold",
            "Precision and recall against the cut-off",
            "A higher cut-off catches fewer of the events (recall), and a flag is more often "
            "right (precision). Test rows.",
            plot,
        ),
        Figure(
            "cost",
            "Cost against the cut-off",
            f"The chosen rule costs {quantity(1000 * results.test_cut_off.outcome.cost)}. "
            f"With hindsight, the best cut-off drawn, {chance(table.threshold[least])}, would have "
            f"cost {quantity(1000 * table.cost[least])} on these test rows.",
            replace(plot, layers=costs, y=Scale("cost per 1,000 cases")),
        ),
    ]


def _strategy(results: Results, decision: CutOffFigures, title: str) -> Table:
    words, per_case = results.words, results.policy.rule == "per_case"
    chosen = decision.outcome.model_copy()
    chosen.threshold, chosen.flagged_below_points = (
        decision.threshold,
        decision.flagged_below_points,
    )
    others = [row for row in decision.strategy if row.flagged != chosen.flagged or per_case]
    rows = sorted([*others, chosen], key=lambda row: row.flagged)

    def per_thousand(cost: float) -> str:
        return fixed(1000 * cost, 0 if 1000 * chosen.cost >= 30 else 2)

    columns: Columns[Outcome] = {
        "Cut-off": lambda row: "per case" if per_case and row is chosen else rate(row.threshold),
        capital(words.flagged): lambda row: percent(row.flagged),
        f"Event rate if {words.flagged}": lambda row: (
            percent(row.precision) if row.flagged else DASH
        ),
        capital(words.unflagged): lambda row: percent(row.approval_rate),
        f"Event rate if {words.unflagged}": lambda row: rate(row.event_rate_approved),
        "Events caught": lambda row: percent(row.recall),
        "Cost": lambda row: per_thousand(row.cost),
        f"Saved, against all {words.unflagged}": lambda row: per_thousand(
            row.saving_against_approving_all
        ),
        "Saved, against a 50% cut-off": lambda row: per_thousand(row.saving_against_half),
    }
    if any(row.flagged_below_points for row in rows):
        columns = {"Under points": lambda row: str(row.flagged_below_points or DASH), **columns}
    caption = "The chosen rule is shaded. Costs and savings are per 1,000 cases."
    caption += " Every line includes what the rules decide." * bool(decision.rules)
    marked = [place for place, row in enumerate(rows) if row is chosen]
    return Table.of(title, rows, columns, caption, (), marked)


def _by_model(results: Results) -> Table:
    tests = {name: results.figures_of(name).test for name in contenders(results)}
    best = {name: test.at_least_cost for name, test in tests.items() if test.at_least_cost}
    half = {name: test.at_half for name, test in tests.items() if test.at_half}
    precision = chance(results.params.evaluate.precision)
    columns: Columns[str] = {
        "Model": lambda name: model_cell(results, name),
        "Least-cost cut-off": lambda name: rate(best[name].threshold),
        "Precision": lambda name: percent(best[name].precision),
        "Recall": lambda name: percent(best[name].recall),
        "Cost per case": lambda name: amount(best[name].cost),
        "Precision at 50%": lambda name: percent(half[name].precision),
        "Recall at 50%": lambda name: percent(half[name].recall),
        "Cost at 50%": lambda name: amount(half[name].cost),
        f"Recall at {precision} precision": lambda name: percent(tests[name].recall_at_precision),
    }
    return Table.of("Each model's decisions, on the test rows", tests, columns)


def _grades(results: Results) -> list[Block]:
    before, grades = results.cv_cut_off.grades, results.test_cut_off.grades
    earlier = {grade.grade: grade.event_rate for grade in before}
    columns: Columns[Grade] = {
        "Grade": lambda grade: grade.grade,
        "Probability up to": lambda grade: chance(grade.up_to),
        "Share of test cases": lambda grade: percent(grade.share),
        "Event rate, cross-validated": lambda grade: rate(earlier[grade.grade]),
        "Event rate, test": lambda grade: rate(grade.event_rate),
    }
    observed = [grade.event_rate for grade in grades]
    known = [one for one in observed if defined(one)]
    event = list(results.class_colours.values())[1]
    chart = Bars(
        [grade.grade for grade in grades],
        [Series([grade.probability for grade in grades], colours.GREY), Series(observed, event)],
        Scale("event rate on the test rows", "percent"),
        [rate(one) for one in observed],
        {"predicted": colours.GREY, "observed": event},
    )
    caption = "The observed rate rises from each grade to the next."
    if len(known) < 2:
        caption = "Every test case has the same grade."
    elif known != sorted(known):
        caption = "The observed rate does not rise at every step. Small grades can swap by chance."
    return [
        Table.of(
            "The grades", grades, columns, "From the least likely to be an event, to the most."
        ),
        Figure("grades", "Event rate by grade", caption, chart),
    ]
