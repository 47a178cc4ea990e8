"""monitor.html, and the lines that `monitor` prints. A light install can write both."""

from collections.abc import Callable

from scoreline.analysis.number_text import (
    amount,
    capital,
    count,
    counted,
    figure,
    fixed,
    percent,
    rate,
    span,
)
from scoreline.analysis.validation.evidence import CurvePoint, Stability
from scoreline.analysis.validation.verdicts import concerns, status_words
from scoreline.monitoring.monitored import Monitored, WatchedPeriod
from scoreline.report import check_blocks
from scoreline.report.check_blocks import estimate
from scoreline.report.page import (
    Block,
    Cell,
    Heading,
    Item,
    Page,
    Section,
    Table,
    Text,
    Tiles,
    render,
)

_LEADS = {
    "pass": "The model still looks sound on this file.",
    "not_judged": "No alert, but this file cannot show that the model is sound.",
    "watch": "No alert, but something needs watching.",
    "fail": "Alert: look into the failed checks before relying on this file's scores.",
}
_DETAILED = 5


def render_monitor(result: Monitored) -> str:
    sections = [
        Section("summary", "Summary", _summary(result)),
        Section("drift", "Drift", _drift(result.stability)),
        Section("back-test", "Back-test", _back_test(result)),
        Section("time", "Over time", _over_time(result)),
    ]
    time = result.time
    period = f", {time.first} to {time.last}" if time.first else ""
    subtitle = (
        f"{result.file}{period} · {result.champion} from {result.model} ({result.model_hash})"
    )
    title = f"Monitoring {result.target}"
    return render(Page("Monitoring report", title, subtitle, [s for s in sections if s.blocks]))


def _summary(result: Monitored) -> list[Block]:
    score, approval = result.stability.score, result.stability.approval
    sampled = f"{count(result.rows_used)} sampled; " * (result.rows_used < result.rows)
    known = f"{sampled}{count(result.rows_with_outcome)} with an outcome"
    tiles = [
        check_blocks.verdict_tile(result.counts),
        Item(count(result.rows), "rows in the file", known),
        Item(fixed(score.psi), "shift of the score (PSI)", "0 is no shift", score.status),
    ]
    if quality := result.quality:
        metric, now = quality.metric, quality.now
        interval = span(now.low, now.high, lambda value: figure(metric, value))
        note = f"{interval}; was {figure(metric, quality.before)}".lstrip("; ")
        tiles.append(Item(figure(metric, now.value), f"{quality.metric_label} now", note))
    elif approval:
        was = f"was {percent(approval.expected)}"
        tiles.append(Item(percent(approval.actual), "get the favourable decision", was))
    passed = [check for check in result.checks.values() if check.status == "pass"]
    return [
        Text(f"{_LEADS[result.status]} {check_blocks.tally(result.counts)}"),
        Tiles(tiles),
        *(Text(note) for note in result.notes),
        check_blocks.findings([*concerns(result.checks), *passed]),
    ]


def _drift(stability: Stability) -> list[Block]:
    moved = [drift for drift in stability.inputs if drift.status in ("watch", "fail")]
    return [
        Text(f"The score and {counted(len(stability.inputs), 'input')}, against training."),
        *check_blocks.drift_tables(stability),
        Heading("Band by band"),
        check_blocks.drift_bins(
            [stability.score, *(moved or stability.inputs[:1])[:_DETAILED]], "Now"
        ),
    ]


def _back_test(result: Monitored) -> list[Block]:
    calibration = result.calibration
    if calibration is None:
        return []
    show = amount if result.task == "regression" else rate
    columns: dict[str, Callable[[CurvePoint], Cell | str]] = {
        "Predicted": lambda band: show(band.predicted),
        "Observed": lambda band: estimate(band.observed, show),
        "Cases": lambda band: count(band.rows),
    }
    rows = "approved row" if result.approved_only else "row"
    caption = "In bands of rising prediction, which should lie inside the observed 95% interval."
    return [
        Text(f"On the {counted(result.rows_with_outcome, rows)} whose outcome is known."),
        check_blocks.grade_test(calibration),
        check_blocks.class_test(calibration),
        Table.of("Predicted against observed", calibration.curve, columns, caption),
    ]


def _over_time(result: Monitored) -> list[Block]:
    time = result.time
    if not time.periods:
        return []
    show = amount if result.task == "regression" else rate
    columns: dict[str, Callable[[WatchedPeriod], Cell | str]] = {
        "Period": lambda period: period.label,
        "Rows": lambda period: count(period.rows),
        "Score PSI": lambda period: fixed(period.score_psi),
    }
    if result.task == "binary":
        columns["Favourable"] = lambda period: percent(period.approval)
    columns["Predicted"] = lambda period: show(period.predicted)
    if result.rows_with_outcome:
        columns["Observed"] = lambda period: estimate(period.observed, show)
        columns[capital(time.metric_label)] = lambda period: estimate(
            period.quality, lambda value: figure(time.metric, value)
        )
    return [Table.of(f"By {time.label}", time.periods, columns, "Oldest first.")]


def summary_lines(result: Monitored) -> list[str]:
    """What the command prints: the notes, each check that did not pass, and the count."""
    flagged = [
        f"{status_words(check.status)}: {check.sentence}" for check in concerns(result.checks)
    ]
    failed = [name for name, check in result.checks.items() if check.status == "fail"]
    if failed and all(name.startswith("time.") for name in failed):
        flagged.append(
            f"Only the periods of {result.time.column} fail. If that is not the date of each "
            "decision, name another column with --by, or give --by none."
        )
    return [
        *result.notes,
        *flagged,
        f"{'Alert' if result.alert else 'No alert'} on {result.rows:,} "
        f"row{'s' * (result.rows != 1)}. Checks: {result.counts}.",
    ]
