"""The Validation section: every check, and the evidence on stability, time and benchmarks."""

from functools import partial

from scoreline.assessment.evidence import Benchmark, Measured, PeriodEvidence, PeriodFigures, Swap
from scoreline.decision.number_text import (
    capital,
    column_like,
    count,
    figure,
    joined,
    percent,
    span,
)
from scoreline.report import check_blocks, colours
from scoreline.report.check_blocks import ends, estimate
from scoreline.report.check_words import HOW_JUDGED, check_table, with_concerns
from scoreline.report.diagnosis import tally_of
from scoreline.report.drawing.plots import Plot, Trace
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import (
    Anchor,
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
from scoreline.report.wording import COMPARED


def blocks(results: Results) -> list[Block]:
    validated, checks = results.validated, results.checks
    stability = validated.stability
    flagged = {name: one for name, one in checks.items() if one.status != "pass"}
    passed = {name: one for name, one in checks.items() if one.status == "pass"}
    calibration = check_blocks.calibration_blocks(validated.calibration, checks, results.nouns)
    drift = check_blocks.drift_tables(stability, checks, results.nouns)
    topics = joined(dict.fromkeys(name.split(".")[0] for name in checks), 10)
    found: list[Block] = [
        Text(f"{tally_of(checks)} They cover {topics}. {HOW_JUDGED}"),
        check_table(flagged, "The checks that do not pass"),
        *(
            [Appendix("The checks that pass", [check_table(passed, "The checks that pass")])]
            if passed
            else []
        ),
        Appendix("Predicted against observed", calibration),
        Appendix(
            "Stability, from training to test",
            [*drift, check_blocks.drift_bins([stability.score], "Test")],
        ),
        *_over_time(results, validated.time),
    ]
    for benchmark in validated.benchmarks.benchmarks:
        found += [Anchor(f"benchmark-{benchmark.name}"), *_benchmark(results, benchmark)]
    return found


def observed_name(results: Results) -> str:
    names = {"binary": f"{results.nouns.event} rate", "multiclass": "share named rightly"}
    return names.get(results.task.name, f"mean {results.words.target}")


def _over_time(results: Results, time: PeriodEvidence) -> list[Block]:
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

    def layer(found: list[Measured], colour: str, label: str) -> Trace:
        y, low, high = ends(found)
        return Trace(places, y, "marked", colour, label, (low, high))

    predicted = Trace(places, [p.predicted for p in periods], "dashed", colours.INK, "predicted")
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
            "The band is the 95% interval. A small gap is no fault.",
            level,
        ),
        Figure(
            "time_quality",
            capital(label),
            "A lasting change, beyond the 95% band, would mean that the model ages.",
            quality,
        ),
    ]
    total = count(sum(period.rows for period in periods))
    unit = f"{time.unit} of " * (time.unit != "value")
    saw = "may have learned from" if results.may_have_seen_test else "never saw"
    text = f"By {unit}“{time.label}”, on {total} rows, each scored by a model that {saw} it."
    table = _periods(results, time)
    return [
        Heading("Over time"),
        Text(text),
        Gallery(figures),
        Appendix("By period", [Anchor("periods"), table]),
    ]


def _periods(results: Results, time: PeriodEvidence) -> Table:
    show = column_like((period.predicted for period in time.periods), results.task.classifies)
    columns: Columns[PeriodFigures] = {
        "Period": lambda period: period.label,
        capital(results.nouns.cases): lambda period: count(period.rows),
        "Predicted": lambda period: show(period.predicted),
        "Observed": lambda period: estimate(period.observed, show),
        capital(time.metric_label): lambda one: estimate(one.quality, partial(figure, time.metric)),
    }
    table = Table.of("By period", time.periods, columns, "With 95% intervals.")
    labels = [period.label for period in time.periods]
    return with_concerns(table, labels, results.checks, "periods")


def _benchmark(results: Results, found: Benchmark) -> list[Block]:
    show, difference = partial(figure, found.metric), found.difference
    gap, interval = show(difference.value), span(difference.low, difference.high, show)
    text = (
        f"On {count(found.rows)} test rows, the champion is {COMPARED[difference.verdict]} "
        f"{found.label}. The difference in {found.metric_label} is {gap} "
        f"({interval or 'with no interval'}). The benchmark is read as: {found.reading}."
    )
    header = ["Score", capital(found.metric_label)]
    sides: list[list[Cell | str]] = [
        [results.champion, estimate(found.champion, show)],
        [found.label, estimate(found.benchmark, show)],
    ]
    swaps, favoured = [], results.words.favoured
    if swap := found.swap:
        header.append(f"{capital(observed_name(results))} of those {favoured}")
        sides[0].append(percent(swap.event_rate_approved.champion))
        sides[1].append(percent(swap.event_rate_approved.benchmark))
        swaps.append(_swaps(results, swap))
    tables = [Table("Side by side", header, sides, "With 95% intervals."), *swaps]
    return [Heading(f"Against {found.label}"), Text(text), Gallery(tables)]


def _swaps(results: Results, swap: Swap) -> Table:
    favoured, cases = results.words.favoured, results.nouns.cases
    cells = {
        "By both": swap.both_approve,
        "Only by the champion (swapped in)": swap.swapped_in,
        "Only by the benchmark (swapped out)": swap.swapped_out,
        "By neither": swap.both_refuse,
    }
    rows = [[label, percent(one.share), percent(one.event_rate)] for label, one in cells.items()]
    caption = f"With {percent(swap.approval_rate)} of {cases} {favoured} by each."
    header = [capital(favoured), f"Share of {cases}", capital(observed_name(results))]
    return Table("Who is swapped", header, rows, caption)
