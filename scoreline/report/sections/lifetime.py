"""The Lifetime section: when events come, by grade, and what they are expected to lose."""

import numpy as np

from scoreline.assessment.lifetime import Lifetimes
from scoreline.decision.number_text import count, joined, percent, rate
from scoreline.report import colours
from scoreline.report.charts import Plot, Trace
from scoreline.report.check_blocks import ends, lifetime_tables
from scoreline.report.page import Appendix, Block, Cell, Figure, Gallery, Inset, Item, Items, Table
from scoreline.report.results import Results
from scoreline.report.sheet import Scale

_ROWS_OF_POINTS = 13


def blocks(results: Results) -> list[Block]:
    found, nouns, task = results.validated.lifetime, results.nouns, results.task
    if not found.rows:
        return []
    lead = (
        f"Of the {nouns.counted(found.rows, 'test')}, counting any too young for the first "
        f"horizon, {percent(found.still_open, 0)} were still open when last seen. Each counts for "
        "as long as it was watched. The model learned from ages of up to "
        f"{task.time_text(found.watched)}, and extrapolates past that."
    )
    if task.exits:
        lead += f" Its probabilities allow for {nouns.cases} that end as {joined(task.exits)}."
    step = max(5 * round(len(found.by_points) / _ROWS_OF_POINTS / 5), 1)
    scale = scale_table(results, step, "The workbook has a row for every whole point.")
    (horizons, losses), curves = lifetime_tables(found, nouns), Gallery([_curves(results, found)])
    return [lead, horizons, curves, losses, Appendix("Points by horizon", [scale])]


def summary(results: Results) -> list[Inset]:
    """For the report's first screen."""
    found, nouns = results.validated.lifetime, results.nouns
    items = []
    for one in found.horizons:
        seen = f"The test {nouns.cases} are too young to show whether that is right."
        if one.observed:
            seen = f"Among the test {nouns.cases} it was {count(1000 * one.observed.value)}."
        lead = f"Within {one.label}, it expects {count(1000 * one.predicted)}."
        items.append(Item(lead, seen))
    for total in found.losses[-1:]:
        lost = nouns.money(count(1000 * total.lifetime_loss / (total.amount or np.nan)))
        lead = f"Over their whole term, it expects to lose {lost} of each {nouns.money('1,000')}."
        items.append(Item(lead, "That allows for repayments, and is discounted."))
    title = f"How many {nouns.events} come, per 1,000 {nouns.cases}"
    return [Inset(title, [Items(items)])] if items else []


def _curves(results: Results, found: Lifetimes) -> Figure:
    hues, layers = colours.in_turn(curve.grade for curve in found.curves), []
    for curve in found.curves:
        values, lows, highs = ([0, *side] for side in ends(curve.observed))
        ages, hue = [0, *curve.ages], hues[curve.grade]
        layers.append(Trace(ages, [0, *curve.predicted], "dashed", hue))
        layers.append(Trace(ages[: len(values)], values, "bold", hue, curve.grade, (lows, highs)))
    task, nouns = results.task, results.nouns
    age = Scale(f"age, in {task.unit}" if task.unit else results.words.label(str(task.duration)))
    plot = Plot(layers, age, Scale(f"share with the {nouns.event}", "percent"))
    caption = (
        f"Dashed lines are predicted. Solid lines are what the test {nouns.cases} did "
        "(Aalen-Johansen), for as long as they were watched, in bands of 95%. Each dashed line "
        "should stay inside its band."
    )
    return Figure("lifetime", "Predicted against observed, by grade and age", caption, plot)


def scale_table(results: Results, step: int = 1, caption: str = "") -> Table:
    """A scorecard's probability at each horizon, for every `step` points."""
    header = ["Points", *(f"Within {results.task.time_text(h)}" for h in results.task.horizons)]
    rows = [
        [Cell.of(points, count), *(Cell.of(one, rate) for one in chances)]
        for points, chances in results.validated.lifetime.by_points.items()
        if points % step == 0
    ]
    return Table("From points to probability", header, rows, caption)
