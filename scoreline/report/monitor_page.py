"""monitor.html, and the lines that `monitor` prints. A light install can write both."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from scoreline.assessment.monitor import Monitor, Monitored, WatchedPeriod
from scoreline.assessment.monitored_rows import read_watched
from scoreline.core.schema import Source
from scoreline.decision.number_text import (
    Number,
    capital,
    column_like,
    count,
    counted,
    defined,
    figure,
    fixed,
    percent,
    span,
)
from scoreline.features.related.related_rows import TableFile
from scoreline.model.file import ModelFile
from scoreline.report import check_blocks
from scoreline.report.check_blocks import estimate, lifetime_tables
from scoreline.report.check_sentences import sentence, worded
from scoreline.report.check_words import (
    HOW_JUDGED,
    breaches,
    concerns,
    counts_line,
    every_check,
    findings,
    period_words,
    status_words,
    with_concerns,
)
from scoreline.report.page import (
    Anchor,
    Block,
    Columns,
    Heading,
    Item,
    Items,
    Page,
    PageSection,
    Table,
    Text,
    Tiles,
    Verdict,
    render,
)
from scoreline.report.wording import Words, meaning

_LEADS = {
    "pass": "The model still looks sound on this file.",
    "not_judged": "No alert, but this file cannot show that the model is sound.",
    "watch": "No alert, but something needs watching.",
    "fail": "Alert: look into the failed checks before relying on this file's scores.",
}
_DETAILED = 5


def monitor_file(
    model: Path,
    source: Source,
    by: str | None = None,
    history: Path | None = None,
    related: Mapping[str, TableFile] | None = None,
) -> Monitored:
    """What monitor.json holds: the findings on a file of new rows, with their words."""
    file = ModelFile.open(model)
    monitor = Monitor(file, read_watched(file, source, by, history, related), list(related or ()))
    result, words = monitor.run(model.name, Path(source.path).name), Words.of(file, file.labels)
    result.checks = worded(result.checks, words, "this file")
    result.notes = [sentence(remark, words) for remark in result.remarks]
    return result


def render_monitor(result: Monitored) -> str:
    sections = [
        PageSection("summary", "Summary", _summary(result)),
        PageSection("drift", "Drift", _drift(result)),
        PageSection("back-test", "Back-test", _back_test(result)),
        PageSection("lifetime", "By age", lifetime_tables(result.lifetime, result.nouns)),
        PageSection("time", "Over time", _over_time(result)),
        PageSection(
            "checks",
            "Checks",
            [Text(HOW_JUDGED), every_check(result.checks, "As in monitor.json.")],
        ),
    ]
    subtitle = (
        f"{result.file}, {period_words(result.time)} · {result.champion} from the model file "
        f"{result.model} ({result.model_hash})"
    )
    title = f"Monitoring {result.target}"
    return render(Page("Monitoring report", title, subtitle, sections))


def _summary(result: Monitored) -> list[Block]:
    score, approval = result.stability.score, result.stability.approval
    sampled = f"{count(result.rows_used)} sampled; " * (result.rows_used < result.rows)
    known = f"{sampled}{count(result.rows_with_outcome)} with an outcome"
    tiles = [
        check_blocks.verdict_tile(result.counts),
        Item(count(result.rows), f"{result.nouns.cases} in the file", known),
        Item(fixed(score.psi), "shift of the score (PSI)", "0 is no shift", score.status),
    ]
    if quality := result.quality:
        now, show = quality.now, partial(_quality_figure, result, quality.metric)
        was = None if quality.before is None else f"was {show(quality.before)}"
        note = "; ".join(filter(None, [span(now.low, now.high, show), was]))
        tiles.append(Item(show(now.value), f"{quality.metric_label} now", note))
    elif approval:
        was = f"{percent(approval.expected)} was expected"
        tiles.append(Item(percent(approval.actual), "get the favourable decision", was))
    return [
        Verdict(_LEADS[result.status], check_blocks.tally(result.counts), result.status),
        Tiles(tiles),
        *(Text(note) for note in result.notes),
        findings(result.checks),
    ]


def _quality_figure(result: Monitored, metric: str, value: Number) -> str:
    shown = figure(metric, value)
    return result.nouns.money(shown) if result.task == "regression" else shown


def _drift(result: Monitored) -> list[Block]:
    stability = result.stability
    moved = [one for one in stability.inputs if breaches(result.checks, "drift-table", one.name)]
    detailed = (moved or stability.inputs[:1])[:_DETAILED]
    cut = f"Only {len(detailed)} of the {len(moved):,} inputs that moved are shown."
    return [
        Text(f"The score and {counted(len(stability.inputs), 'input')}, against training."),
        *check_blocks.drift_tables(stability, result.checks, result.nouns),
        Heading("Band by band"),
        *[Text(cut)] * (len(detailed) < len(moved)),
        check_blocks.drift_bins([stability.score, *detailed], "Now"),
    ]


def _back_test(result: Monitored) -> list[Block]:
    calibration, quality, nouns = result.calibration, result.quality, result.nouns
    if calibration is None or quality is None:
        return []
    tested = nouns.counted(result.rows_with_outcome, "approved" * result.approved_only)
    show = partial(_quality_figure, result, quality.metric)
    before = f", against {show(quality.before)} in cross-validation" * (quality.before is not None)
    figures = Item(
        f"{capital(quality.metric_label)} is {show(quality.now.value)}{before}.",
        meaning(quality.metric, result.task, nouns),
    )
    return [
        Text(f"On the {tested} whose outcome is known."),
        Items([figures] * defined(quality.now.value)),
        *check_blocks.calibration_blocks(calibration, result.checks, nouns),
    ]


def _over_time(result: Monitored) -> list[Block]:
    time = result.time
    if not time.periods:
        return []
    show = column_like((one.predicted for one in time.periods), result.task != "regression")
    columns: Columns[WatchedPeriod] = {
        "Period": lambda period: period.label,
        capital(result.nouns.cases): lambda period: count(period.rows),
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
    table = Table.of(f"By period of {time.label}", time.periods, columns, "With 95% intervals.")
    labels = [period.label for period in time.periods]
    return [Anchor("periods"), with_concerns(table, labels, result.checks, "periods")]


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
        f"{'Alert' if result.alert else 'No alert'} on {counted(result.rows, 'row')}. "
        f"{counts_line(result.counts)}",
    ]
