"""The Validation section: every check, and the evidence on stability, time and benchmarks."""

from collections.abc import Callable
from functools import partial

from scoreline.analysis.number_text import capital, count, figure, percent, quantity, span
from scoreline.report import check_blocks, colours
from scoreline.report.check_blocks import estimate
from scoreline.report.drawing.plots import Layer, Plot
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Cell, Figure, Folded, Gallery, Heading, Table, Text
from scoreline.report.results import Record, Results

_SWAPS = {
    "both_approve": "By both",
    "swapped_in": "Only by the champion (swapped in)",
    "swapped_out": "Only by the benchmark (swapped out)",
    "both_refuse": "By neither",
}


def blocks(results: Results) -> list[Block]:
    validation, validated = results.validation, results.validated
    calibration, stability = validated["calibration"], validated["stability"]
    concerns = check_blocks.concerns(validation["checks"])
    lead = (
        f"{check_blocks.tally(validation['counts'])} A figure past its limit still passes "
        "where chance could explain it."
    )
    found: list[Block] = [Text(lead), check_blocks.findings(concerns)]
    table = _all_checks(validation["checks"])
    found.append(
        Folded(f"All {len(table.rows)} checks, with their limits", [table]) if concerns else table
    )
    if calibration["grades"] or calibration["classes"]:
        found += [
            Heading("Predicted against observed"),
            check_blocks.grade_test(calibration),
            check_blocks.class_test(calibration),
        ]
    found += [Heading("Stability, from training to test"), *check_blocks.drift_tables(stability)]
    found.append(
        Folded("The score, band by band", [check_blocks.drift_bins([stability["score"]], "Test")])
    )
    found += _over_time(results, validated["time"])
    for benchmark in validated["benchmarks"]["benchmarks"]:
        found += _benchmark(results, benchmark)
    return found


def _all_checks(found: dict[str, Record]) -> Table:
    def short(value: float | None) -> str:
        return "≈ 0" if value and abs(value) < 5e-4 else quantity(value)

    columns: dict[str, Callable[[Record], Cell | str]] = {
        "Check": lambda check: Cell(check["title"], check["sentence"]),
        "Result": lambda check: check_blocks.status(check["status"]),
        "Figure": lambda check: short(check["figure"]),
        "Watch at": lambda check: short(check["watch_limit"]),
        "Limit": lambda check: short(check["limit"]),
    }
    return Table.of("Every check", found.values(), columns, "As in metrics/validation.json.")


def observed_name(results: Results) -> str:
    names = {"binary": "event rate", "multiclass": "share named rightly"}
    return names.get(results.task.name, f"mean {results.words.target}")


def _over_time(results: Results, time: Record) -> list[Block]:
    periods = time["periods"]
    if len(periods) < 2:
        return []
    places = list(range(len(periods)))
    x = Scale(time["label"], levels=[period["label"] for period in periods])
    tested = [place for place in places if (periods[place]["test_share"] or 0) >= 0.5]
    mark = (
        (tested[0] - 0.5, "test rows →")
        if tested and results.params.split.method == "time"
        else None
    )

    def layer(key: str, colour: str, label: str) -> Layer:
        y, low, high = ([p[key][part] for p in periods] for part in ("value", "low", "high"))
        return Layer(places, y, "marked", colour, label, (low, high))

    predicted = Layer(places, [p["predicted"] for p in periods], "dashed", colours.INK, "predicted")
    y = Scale(observed_name(results), "percent" if results.task.classifies else "number")
    level = Plot([layer("observed", colours.BLUE, "observed"), predicted], x, y, mark=mark)
    label = time["metric_label"]
    quality = Plot([layer("quality", colours.INK, results.champion)], x, Scale(label), mark=mark)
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
    total = count(sum(period["rows"] for period in periods))
    unit = f"{time['unit']} of " * (time["unit"] != "value")
    text = f"By {unit}“{time['label']}”, on {total} rows, each scored by a model that never saw it."
    return [Heading("Over time"), Text(text), Gallery(figures)]


def _benchmark(results: Results, found: Record) -> list[Block]:
    show, difference = partial(figure, found["metric"]), found["difference"]
    verdict = difference["verdict"]
    verdict = (
        f"the champion is measurably {verdict}"
        if verdict in ("better", "worse")
        else f"there is {verdict}"
    )
    gap, interval = show(difference["value"]), span(difference["low"], difference["high"], show)
    text = (
        f"On {count(found['rows'])} test rows, {verdict}. The difference in "
        f"{found['metric_label']} is {gap} ({interval or 'with no interval'}). "
        f"The benchmark is read as: {found['reading']}."
    )
    names = {"champion": results.champion, "benchmark": found["label"]}
    columns: dict[str, Callable[[str], Cell | str]] = {
        "Score": lambda key: names[key],
        capital(found["metric_label"]): lambda key: estimate(found[key], show),
    }
    tables, favoured = [], results.words.favoured
    if swap := found["swap"]:
        rates = swap["event_rate_approved"]
        columns[f"Event rate of those {favoured}"] = lambda key: percent(rates[key])
        rows = [
            [label, percent(swap[key]["share"]), percent(swap[key]["event_rate"])]
            for key, label in _SWAPS.items()
        ]
        caption = f"With {percent(swap['approval_rate'])} of cases {favoured} by each."
        tables.append(
            Table(
                "Who is swapped", [capital(favoured), "Share of cases", "Event rate"], rows, caption
            )
        )
    tables.insert(0, Table.of("Side by side", names, columns, "With 95% intervals."))
    return [Heading(f"Against {found['label']}"), Text(text), Gallery(tables)]
