"""The Validation section: every check, and the evidence on stability, time and benchmarks."""

from collections.abc import Callable
from functools import partial

from scoreline.analysis.number_text import capital, count, figure, percent, quantity, span
from scoreline.analysis.validation.evidence import Benchmark, Measured, Swap, Timeline
from scoreline.analysis.validation.verdicts import CheckResult, concerns
from scoreline.report import check_blocks, colours
from scoreline.report.check_blocks import ends, estimate
from scoreline.report.drawing.plots import Layer, Plot
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Cell, Figure, Folded, Gallery, Heading, Table, Text
from scoreline.report.results import Results


def blocks(results: Results) -> list[Block]:
    validation, validated = results.validation, results.validated
    calibration, stability = validated.calibration, validated.stability
    flagged = concerns(validation.checks)
    lead = (
        f"{check_blocks.tally(validation.counts)} A check passes only if its data rule out a "
        "material breach, and fails only if chance cannot explain one."
    )
    found: list[Block] = [Text(lead), check_blocks.findings(flagged)]
    table = _all_checks(validation.checks)
    found.append(
        Folded(f"All {len(table.rows)} checks, with their limits", [table]) if flagged else table
    )
    if calibration.grades or calibration.classes:
        found += [
            Heading("Predicted against observed"),
            check_blocks.grade_test(calibration),
            check_blocks.class_test(calibration),
        ]
    found += [Heading("Stability, from training to test"), *check_blocks.drift_tables(stability)]
    found.append(
        Folded("The score, band by band", [check_blocks.drift_bins([stability.score], "Test")])
    )
    found += _over_time(results, validated.time)
    for benchmark in validated.benchmarks.benchmarks:
        found += _benchmark(results, benchmark)
    return found


def _all_checks(found: dict[str, CheckResult]) -> Table:
    def short(value: float) -> str:
        return "≈ 0" if value and abs(value) < 5e-4 else quantity(value)

    columns: dict[str, Callable[[CheckResult], Cell | str]] = {
        "Check": lambda check: Cell(check.title, check.sentence),
        "Result": lambda check: check_blocks.status(check.status),
        "Figure": lambda check: short(check.figure),
        "Watch at": lambda check: short(check.watch_limit),
        "Limit": lambda check: short(check.limit),
    }
    return Table.of("Every check", found.values(), columns, "As in metrics/validation.json.")


def observed_name(results: Results) -> str:
    names = {"binary": "event rate", "multiclass": "share named rightly"}
    return names.get(results.task.name, f"mean {results.words.target}")


def _over_time(results: Results, time: Timeline) -> list[Block]:
    periods = time.periods
    if len(periods) < 2:
        return []
    places = list(range(len(periods)))
    x = Scale(time.label or "", levels=[period.label for period in periods])
    tested = [place for place in places if periods[place].test_share >= 0.5]
    mark = (
        (tested[0] - 0.5, "test rows →")
        if tested and results.params.split.method == "time"
        else None
    )

    def layer(found: list[Measured], colour: str, label: str) -> Layer:
        y, low, high = ends(found)
        return Layer(places, y, "marked", colour, label, (low, high))

    predicted = Layer(places, [p.predicted for p in periods], "dashed", colours.INK, "predicted")
    y = Scale(observed_name(results), "percent" if results.task.classifies else "number")
    level = Plot(
        [layer([p.observed for p in periods], colours.BLUE, "observed"), predicted], x, y, mark=mark
    )
    label = time.metric_label
    quality = Plot(
        [layer([p.quality for p in periods], colours.INK, results.champion)],
        x,
        Scale(label),
        mark=mark,
    )
    figures = [
        Figure(
            "time_level",
            "Predicted and observed",
            "The dashes should stay inside the 95% band.",
            level,
        ),
        Figure(
            "time_quality",
            capital(label),
            "A drift beyond the 95% band means that the model ages.",
            quality,
        ),
    ]
    total = count(sum(period.rows for period in periods))
    unit = f"{time.unit} of " * (time.unit != "value")
    text = f"By {unit}“{time.label}”, on {total} rows, each scored by a model that never saw it."
    return [Heading("Over time"), Text(text), Gallery(figures)]


def _benchmark(results: Results, found: Benchmark) -> list[Block]:
    show, difference = partial(figure, found.metric), found.difference
    verdict: str = difference.verdict
    verdict = (
        f"the champion is measurably {verdict}"
        if verdict in ("better", "worse")
        else f"there is {verdict}"
    )
    gap, interval = show(difference.value), span(difference.low, difference.high, show)
    text = (
        f"On {count(found.rows)} test rows, {verdict}. The difference in "
        f"{found.metric_label} is {gap} ({interval or 'with no interval'}). "
        f"The benchmark is read as: {found.reading}."
    )
    header = ["Score", capital(found.metric_label)]
    sides: list[list[Cell | str]] = [
        [results.champion, estimate(found.champion, show)],
        [found.label, estimate(found.benchmark, show)],
    ]
    swaps, favoured = [], results.words.favoured
    if swap := found.swap:
        header.append(f"Event rate of those {favoured}")
        sides[0].append(percent(swap.event_rate_approved.champion))
        sides[1].append(percent(swap.event_rate_approved.benchmark))
        swaps.append(_swaps(swap, favoured))
    tables = [Table("Side by side", header, sides, "With 95% intervals."), *swaps]
    return [Heading(f"Against {found.label}"), Text(text), Gallery(tables)]


def _swaps(swap: Swap, favoured: str) -> Table:
    cells = {
        "By both": swap.both_approve,
        "Only by the champion (swapped in)": swap.swapped_in,
        "Only by the benchmark (swapped out)": swap.swapped_out,
        "By neither": swap.both_refuse,
    }
    rows = [[label, percent(one.share), percent(one.event_rate)] for label, one in cells.items()]
    caption = f"With {percent(swap.approval_rate)} of cases {favoured} by each."
    header = [capital(favoured), "Share of cases", "Event rate"]
    return Table("Who is swapped", header, rows, caption)
