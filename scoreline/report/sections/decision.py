"""The Decision section: what is done with a score, and what that does on the test rows."""

from dataclasses import replace

import numpy as np

from scoreline.assessment.evidence import Miss
from scoreline.decision.number_text import (
    amount,
    capital,
    chance,
    count,
    defined,
    fixed,
    percent,
)
from scoreline.decision.strategy import LiftBand, RangeCoverage
from scoreline.model.policy import Interval
from scoreline.report import colours
from scoreline.report.charts import Heat, Plot, Trace
from scoreline.report.findings import rule_sentence
from scoreline.report.page import Block, Cell, Columns, Figure, Gallery, Table
from scoreline.report.results import Results
from scoreline.report.sections import cut_off
from scoreline.report.sheet import Scale, Size

_MOST_CLASSES = 20


def blocks(results: Results) -> list[Block]:
    if results.policy.interval:
        ranges = _ranges(results, results.policy.interval)
        return [*ranges, _misses(results), Gallery(_lift_figures(results))]
    if results.is_binary:
        return cut_off.blocks(results, _confusion(results))
    return [rule_sentence(results), Gallery([_confusion(results), class_table(results)])]


def miss_words(results: Results, miss: Miss) -> str:
    error = results.prediction(miss.error)
    return f"{percent(miss.error_share, 0)} ({error})" if defined(miss.error_share) else error


def _misses(results: Results) -> Table:
    label, misses = results.words.label, results.validated.misses.misses
    columns: Columns[Miss] = {
        "Where": lambda one: f"{label(one.input)}: {one.band}" if one.input else "All test rows",
        capital(results.nouns.cases): lambda one: count(one.rows),
        "Average miss": lambda one: miss_words(results, one),
    }
    caption = "The worst band of each input, among those that hold a twentieth of the test rows."
    return replace(Table.of("Where it misses most", misses, columns, caption), marked=[0])


def _confusion(results: Results) -> Figure:
    words, counts = results.words, results.confusion
    caption = f"Test {results.nouns.cases}, shaded by their share of the row."
    caption += " Those off the diagonal are mistakes."
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    if len(kept) < len(counts):
        caption += f" Only the {len(kept)} commonest classes are shown."
    if results.is_weighted:
        caption += " Counts are of rows, without their weights."
    texts = [
        [
            count(counts[a, b]) + ("" if kept[4:].size else f"\n{percent(shares[a, b])}")
            for b in kept
        ]
        for a in kept
    ]
    rows = [words.classes[place] for place in kept]
    columns = [words.unflagged, words.flagged] if results.is_binary else rows
    title = "decision" if results.is_binary else "predicted"
    size: Size = "wide" if rows[8:] else "normal"
    chart = Heat(shares[np.ix_(kept, kept)], rows, columns, texts, "observed", title, size=size)
    return Figure("confusion", "Confusion matrix", caption, chart)


def class_table(results: Results) -> Table:
    classes = results.figures_of(results.champion).test.classes
    columns: Columns[str] = {
        "Class": lambda name: Cell(name, colour=results.class_colours[name]),
        capital(results.nouns.cases): lambda name: Cell.of(classes[name].rows, count),
        "Precision": lambda name: Cell.of(classes[name].precision, percent),
        "Recall": lambda name: Cell.of(classes[name].recall, percent),
        "F1": lambda name: Cell.of(classes[name].f1, fixed),
        "AUC": lambda name: Cell.of(classes[name].roc_auc, fixed),
    }
    caption = "Precision is how often the name is right; recall is how much of the class is found."
    return Table.of("Each class, on the test rows", classes, columns, caption)


def _ranges(results: Results, interval: Interval) -> list[Block]:
    found, rows = results.test_ranges, results.series("errors")
    text = f"{rule_sentence(results)} Its ends come from the errors in cross-validation."
    x = np.unique([found.start, *interval.knots, found.end])
    low, high = (np.interp(x, interval.knots, side) for side in (interval.lower, interval.upper))
    band = Trace(x, 0 * x, "dashed", colours.BLUE, spread=(low, high))
    dots = Trace(rows["predicted"], rows["error"], "points", colours.INK)
    plot = Plot([band, dots], Scale(results.words.prediction()), Scale("observed less predicted"))
    caption = f"Dots are test {results.nouns.cases}. Those in the blue band were in their range."
    chart = Figure("ranges", "The range around a prediction", caption, plot)
    return [text, Gallery([chart, range_table(results)])]


def range_table(results: Results) -> Table:
    columns: Columns[RangeCoverage] = {
        "Predictions from": lambda band: Cell.of(band.start),
        "To": lambda band: Cell.of(band.end),
        capital(results.nouns.cases): lambda band: Cell.of(band.rows, count),
        "Inside": lambda band: Cell.of(band.coverage, percent),
        "Mean width": lambda band: Cell.of(band.mean_width),
    }
    found = results.test_ranges
    caption = f"Each band of test rows should hold about {chance(found.aim)}, give or take chance."
    return Table.of("How often the range held", found.by_band, columns, caption)


def lift_table(results: Results) -> Table:
    columns: Columns[LiftBand] = {
        "Mean prediction": lambda band: Cell.of(band.predicted),
        "Mean outcome": lambda band: Cell.of(band.observed),
        capital(results.nouns.cases): lambda band: Cell.of(band.rows, count),
        "Share": lambda band: Cell.of(band.share, percent),
        "Share of the outcome": lambda band: Cell.of(band.outcome_share, percent),
    }
    title = "Lift on the test rows, from the lowest predictions up"
    caption = f"For one unit of {results.task.exposure}." if results.task.exposure else ""
    return Table.of(title, results.test_regression.lift, columns, caption)


def _lift_figures(results: Results) -> list[Figure]:
    """How well a count or an amount is ranked: the lift chart and the Lorenz curve."""
    bands, target = results.test_regression.lift, results.words.target
    if len(bands) < 2:
        return []
    exposure = results.task.exposure
    units = results.words.label(exposure) if exposure else results.nouns.cases
    places, observed = range(1, len(bands) + 1), [band.observed for band in bands]
    layers = [
        Trace(places, [band.predicted for band in bands], "dashed", colours.BLUE, "predicted"),
        Trace(places, observed, "marked", colours.INK, "observed"),
    ]
    x = Scale(f"band of {units}, from the lowest prediction up", "whole")
    lift = Plot(layers, x, Scale(f"{target} per unit of {units}" if exposure else f"mean {target}"))
    lowest, highest = amount(observed[0]), amount(observed[-1])
    rise = f"On the test rows, the lowest band has {lowest} and the highest has {highest}."
    passed = np.cumsum([0, *(band.share for band in bands)])
    held = np.cumsum([0, *(band.outcome_share for band in bands)])
    x = Scale(f"{units}, from the lowest prediction up", "percent")
    y = Scale(f"share of all {target}", "percent")
    lorenz = Plot([Trace(passed, held, "marked", colours.INK)], x, y, guide=(0, 0, 1))
    sag = (
        f"The highest {percent(bands[-1].share, 0)} of test {units} holds "
        f"{percent(bands[-1].outcome_share, 0)} of all “{target}”. The further the curve sags "
        "below the dashes, the better the model ranks. The Gini index of these bands, which is "
        f"twice the area between them, is {fixed(1 - 2 * np.trapezoid(held, passed), 2)}."
    )
    return [Figure("lift", "Lift", rise, lift), Figure("lorenz", "Lorenz curve", sag, lorenz)]
