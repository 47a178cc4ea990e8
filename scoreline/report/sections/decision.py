"""The Decision section: what is done with a score, and what that does on the test rows."""

import numpy as np

from scoreline.assessment.evidence import Miss
from scoreline.decision.number_text import (
    amount,
    capital,
    chance,
    count,
    counted,
    defined,
    fixed,
    percent,
)
from scoreline.decision.strategy import RangeCoverage
from scoreline.model.policy import Interval
from scoreline.report import colours
from scoreline.report.drawing.grids import Heat
from scoreline.report.drawing.plots import Plot, Trace
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Cell, Columns, Figure, Gallery, Table, Text
from scoreline.report.results import Results
from scoreline.report.sections import cut_off
from scoreline.report.sections.choice import rule_sentence

_MOST_CLASSES = 20


def blocks(results: Results) -> list[Block]:
    if results.policy.interval:
        return [*_ranges(results, results.policy.interval), _misses(results), *_lift(results)]
    if results.task.name == "multiclass":
        return [Text(rule_sentence(results)), Gallery([_confusion(results), _by_class(results)])]
    return cut_off.blocks(results, _confusion(results))


def miss_words(results: Results, miss: Miss) -> str:
    error = results.prediction(miss.error)
    return f"{percent(miss.error_share, 0)} ({error})" if defined(miss.error_share) else error


def _misses(results: Results) -> Table:
    columns: Columns[Miss] = {
        "Where": lambda one: (
            f"{results.words.label(one.input)}: {one.band}" if one.input else "All test rows"
        ),
        capital(results.nouns.cases): lambda one: count(one.rows),
        "Average miss": lambda one: miss_words(results, one),
    }
    caption = "The worst band of each input, among those that hold a twentieth of the test rows."
    return Table.of(
        "Where it misses most", results.validated.misses.misses, columns, caption, marked=[0]
    )


def _confusion(results: Results) -> Figure:
    words, nouns = results.words, results.nouns
    counts = np.reshape(results.series("confusion").rows, (len(words.classes), -1))
    if results.task.name == "binary":
        rows, columns, title = words.classes, [words.unflagged, words.flagged], "decision"
        caption = (
            f"It misses {counted(int(counts[1, 0]), nouns.event, nouns.events)} and raises "
            f"{counted(int(counts[0, 1]), 'false alarm')}."
        )
    else:
        wrong = counts * ~np.eye(len(counts), dtype=bool)
        actual, named = np.unravel_index(wrong.argmax(), wrong.shape)
        caption = "It makes no mistake."
        if wrong.any():
            caption = (
                f"The commonest mistake takes “{words.classes[actual]}” for "
                f"“{words.classes[named]}”: {count(wrong.max())} of {count(wrong.sum())} in all."
            )
        kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
        caption += f" Only the {len(kept)} commonest classes are shown." * (len(kept) < len(counts))
        rows = columns = [words.classes[place] for place in kept]
        title = "predicted"
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    if results.task.name == "multiclass":
        counts, shares = counts[np.ix_(kept, kept)], shares[np.ix_(kept, kept)]
    texts = [
        [count(n) + f"\n{percent(share)}" * (len(rows) <= 4) for n, share in zip(*row, strict=True)]
        for row in zip(counts, shares, strict=True)
    ]
    chart = Heat(
        shares, rows, columns, texts, "observed", title, size="wide" if rows[8:] else "normal"
    )
    caption += " Counts are of rows, without their weights." * results.is_weighted
    caption = f"Test {nouns.cases}, shaded by their share of the row. {caption}"
    return Figure("confusion", "Confusion matrix", caption, chart)


def _by_class(results: Results) -> Table:
    classes = results.figures_of(results.champion).test.classes
    columns: Columns[str] = {
        "Class": lambda name: Cell(name, colour=results.class_colours[name]),
        capital(results.nouns.cases): lambda name: count(classes[name].rows),
        "Precision": lambda name: percent(classes[name].precision),
        "Recall": lambda name: percent(classes[name].recall),
        "F1": lambda name: fixed(classes[name].f1),
        "AUC": lambda name: fixed(classes[name].roc_auc),
    }
    caption = "Precision is how often the name is right; recall is how much of the class is found."
    return Table.of("Each class, on the test rows", classes, columns, caption)


def _ranges(results: Results, interval: Interval) -> list[Block]:
    found = results.test_ranges
    x = np.unique([found.start, *interval.knots, found.end])
    low, high = (np.interp(x, interval.knots, side) for side in (interval.lower, interval.upper))
    rows = results.series("errors")
    layers = [
        Trace(x, 0 * x, "dashed", colours.BLUE, spread=(low, high)),
        Trace(rows.predicted, rows.error, "points", colours.INK),
    ]
    plot = Plot(layers, Scale(results.words.prediction()), Scale("observed less predicted"))
    caption = (
        f"Dots are test {results.nouns.cases}. Those in the blue band fell within their range."
    )
    columns: Columns[RangeCoverage] = {
        "Predictions": lambda band: f"{amount(band.start)} to {amount(band.end)}",
        capital(results.nouns.cases): lambda band: count(band.rows),
        "Inside": lambda band: percent(band.coverage),
        "Mean width": lambda band: amount(band.mean_width),
    }
    aim = f"Each band should hold about {chance(found.aim)}, give or take chance."
    return [
        Text(
            f"{rule_sentence(results)} Its ends come from the errors in cross-validation. On the "
            f"test rows it held {percent(found.coverage)} of outcomes, and was "
            f"{amount(found.mean_width)} wide on average."
        ),
        Gallery(
            [
                Figure("ranges", "The range around a prediction", caption, plot),
                Table.of("How often the range held", found.by_band, columns, aim),
            ]
        ),
    ]


def _lift(results: Results) -> list[Block]:
    """How well a count or an amount is ranked: the lift chart and the Lorenz curve."""
    bands, exposure, target = (
        results.test_regression.lift,
        results.task.exposure,
        results.words.target,
    )
    if len(bands) < 2:
        return []
    units = results.words.label(exposure) if exposure else results.nouns.cases
    x, observed = range(1, len(bands) + 1), [band.observed for band in bands]
    lift = Plot(
        [
            Trace(x, [band.predicted for band in bands], "dashed", colours.BLUE, "predicted"),
            Trace(x, observed, "marked", colours.INK, "observed"),
        ],
        Scale(f"band of {units}, from the lowest prediction up", "whole"),
        Scale(f"{target} per unit of {units}" if exposure else f"mean {target}"),
    )
    lowest, highest = amount(observed[0]), amount(observed[-1])
    rise = f"On the test rows, the lowest band has {lowest} and the highest has {highest}."
    passed = np.cumsum([0, *(band.share for band in bands)])
    held = np.cumsum([0, *(band.outcome_share for band in bands)])
    scales = (
        Scale(f"{units}, from the lowest prediction up", "percent"),
        Scale(f"share of all {target}", "percent"),
    )
    lorenz = Plot([Trace(passed, held, "marked", colours.INK)], *scales, guide=(0, 0, 1))
    sag = (
        f"The highest {percent(bands[-1].share, 0)} of test {units} holds "
        f"{percent(bands[-1].outcome_share, 0)} of all “{target}”. The further the curve sags "
        "below the dashes, the better the model ranks. The Gini index of these bands, which is "
        f"twice the area between them, is {fixed(1 - 2 * np.trapezoid(held, passed), 2)}."
    )
    return [
        Gallery([Figure("lift", "Lift", rise, lift), Figure("lorenz", "Lorenz curve", sag, lorenz)])
    ]
