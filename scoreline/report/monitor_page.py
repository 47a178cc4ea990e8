"""monitor.html, and the lines that `monitor` prints. A light install can write both."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from scoreline.assessment.assessment import DriftFigures
from scoreline.assessment.monitor import Monitor, Monitored, WatchedPeriod, moved_inputs
from scoreline.assessment.monitored_rows import read_watched
from scoreline.assessment.parts import GroupFigures
from scoreline.core.schema import Source
from scoreline.decision.number_text import (
    Number,
    amount,
    better,
    capital,
    count,
    counted,
    defined,
    figure,
    fixed,
    joined,
    metric_label,
    percent,
    rate,
)
from scoreline.features.related.tables import TableFile
from scoreline.model.file import ModelFile
from scoreline.report import check_blocks
from scoreline.report.check_blocks import count_columns, outcome_columns
from scoreline.report.check_sentences import counts_line, sentence, worded
from scoreline.report.diagnosis import CAUSES_IN_USE, CAUSES_WITHOUT_OUTCOMES, Diagnosis
from scoreline.report.page import (
    Bar,
    BarChart,
    Block,
    Columns,
    Gallery,
    Heading,
    Item,
    Items,
    PageSection,
    Table,
    Tiles,
    render,
)
from scoreline.report.wording import Words, meaning, observed_name

_QUESTION = "Can the model still be relied on?"
_DETAILED, _CHARTED = 5, 2
# A period's bar is marked where chance would hardly ever move the input as far.
_MOVED_PSI, _MOVED_CHANCE = 0.05, 1e-4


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
    """The finding comes first, and what to do last."""
    diagnosis = _diagnosis(result)
    by_age = check_blocks.lifetime_tables(result.lifetime, result.nouns)
    checks = check_blocks.check_table(result.checks, "Every check")
    sections = [
        PageSection("summary", "Summary", _summary(result, diagnosis)),
        PageSection("time", "Over time", _over_time(result)),
        PageSection("drift", "Drift", _drift(result)),
        PageSection("back-test", "Back-test", _back_test(result)),
        PageSection("lifetime", "By age", by_age),
        PageSection("checks", "Checks", [check_blocks.HOW_JUDGED, *result.notes, checks]),
        PageSection("next", "What to do", [Items(_steps(result, diagnosis))]),
    ]
    subtitle = (
        f"Monitoring report · {result.file}, {check_blocks.period_words(result.time)} · "
        f"{result.champion} from the model file {result.model} ({result.model_hash})"
    )
    return render(f"Monitoring {result.target}", subtitle, sections, drawings={})


def summary_lines(result: Monitored) -> list[str]:
    """What the command prints, in the order of the page."""
    diagnosis = _diagnosis(result)
    verdict = diagnosis.verdict(_QUESTION)
    lines = [verdict.lead, *(problem.finding for problem in diagnosis.problems()), ""]
    flagged = check_blocks.concerns(result.checks)
    lines += [f"{one.status}: {one.sentence}" for one in flagged if one.status != "not_judged"]
    if unjudged := [one.title for one in flagged if one.status == "not_judged"]:
        lines.append(f"not judged: {'; '.join(unjudged)}.")
    alert = f"{'Alert' if result.alert else 'No alert'} on {counted(result.rows, 'row')}."
    lines += [*result.notes, f"{alert} {counts_line(result.counts)}", ""]
    return [*lines, *(f"Next: {step.text}" for step in _steps(result, diagnosis))]


def _moved(result: Monitored) -> list[DriftFigures]:
    by_name = {one.name: one for one in result.stability.inputs}
    return [by_name[name] for name in moved_inputs(result.checks) if name in by_name]


def _by_period(result: Monitored, name: str) -> dict[str, DriftFigures]:
    periods = result.time.periods
    return {period.label: one for period in periods for one in period.moved if one.name == name}


def _has_moved(drift: DriftFigures) -> bool:
    return drift.psi > _MOVED_PSI and drift.p_value < _MOVED_CHANCE


def _diagnosis(result: Monitored) -> Diagnosis:
    moved, where = _moved(result), ""
    if moved:
        periods = _by_period(result, moved[0].name)
        marked = [label for label, drift in periods.items() if _has_moved(drift)]
        where = f": {joined((f'“{one.label}”' for one in moved), 3)} moved"
        if 0 < len(marked) < len(periods):
            lasts = marked[1:] and marked == list(periods)[-len(marked) :]
            where += f" from {marked[0]} on" if lasts else f" in {joined(marked, 3)}"
    facts = {"task": result.task, "target": result.target, "in_inputs": where}
    has_outcomes = result.rows_with_outcome or result.lifetime.rows
    causes = CAUSES_IN_USE if has_outcomes else CAUSES_WITHOUT_OUTCOMES
    return Diagnosis(result.checks, causes, asdict(result.nouns) | facts, {})


def _steps(result: Monitored, diagnosis: Diagnosis) -> list[Item]:
    problems = diagnosis.problems()
    steps = [Item(problem.finding, problem.step, tone=problem.tone) for problem in problems]
    failed = [name for name, check in result.checks.items() if check.status == "fail"]
    if failed and all(name.startswith("time.") for name in failed):
        text = (
            f"If {result.time.column} is not the date of each decision, name another column with "
            "--by, or give --by none."
        )
        steps.append(Item("Only single periods fail.", text))
    if diagnosis.answer == "not_judged":
        return [*steps, Item("This file is too small.", "Monitor a longer period in one file.")]
    return steps or [Item("Nothing needs changing.", "Keep the model, and monitor the next file.")]


def _summary(result: Monitored, diagnosis: Diagnosis) -> list[Block]:
    does = (
        f"The model predicts “{result.target}” for each {result.nouns.case}. This page compares "
        f"{result.nouns.counted(result.rows, 'new')} with those that it learned from."
    )
    advice: list[Block] = [*diagnosis.problems()] or [Items(_steps(result, diagnosis))]
    charts = [_input_chart(result, one) for one in _moved(result)[:_CHARTED]]
    gallery, tiles = Gallery(charts + _level_chart(result), "moved"), Tiles(_tiles(result))
    return [diagnosis.verdict(_QUESTION), does, *advice, gallery, tiles]


def _tiles(result: Monitored) -> list[Item]:
    cases, score = result.nouns.cases, result.stability.score
    sampled = f"{count(result.rows_used)} sampled; " if result.rows_used < result.rows else ""
    approved = "approved, " if result.approved_only else ""
    known = f"{sampled}{count(result.rows_with_outcome)} {approved}with an outcome"
    known += " at the first horizon" if result.lifetime.rows else ""
    tiles = [
        Item(count(result.rows), f"{cases} in the file", known),
        Item(fixed(score.psi), "shift in the scores (PSI)", "0 is none, and 0.25 is large"),
    ]
    if approval := result.stability.approval:
        was = f"{percent(approval.expected)} was expected"
        tiles.append(Item(percent(approval.actual), "get the favourable decision", was))
    if quality := result.quality:
        show = partial(_quality_figure, result, quality.metric)
        was = "" if quality.before is None else f"was {show(quality.before)}; "
        text = f"{metric_label(quality.metric)} now"
        text += f", for approved {cases} only" if result.approved_only else ""
        tiles.append(Item(show(quality.now.value), text, was + better(quality.metric)))
    return tiles


def _input_chart(result: Monitored, drift: DriftFigures) -> BarChart:
    """The share of the band that grew most, period by period; or, with no dates, every band."""
    periods, cases, bars = _by_period(result, drift.name), result.nouns.cases, []
    if len(periods) < 2:
        for one in drift.bins:
            label, shown = one.label.rpartition(", ")[2], percent(one.actual, 0)
            bars.append(Bar(label, one.actual, shown, one.expected, one is drift.grown))
        caption = f"Lines are the shares in training. The stability index is {fixed(drift.psi)}."
        return BarChart(f"Share of {cases} by {drift.label}", caption, bars)
    worst = max(periods, key=lambda label: periods[label].psi)
    band = periods[worst].grown
    for label, own in periods.items():
        share = sum(one.actual for one in own.bins if one.label == band.label)
        bars.append(Bar(label, share, percent(share, 0), band.expected, _has_moved(own)))
    caption = (
        f"The line is its share in training, {percent(band.expected)}, and orange bars have "
        f"moved. The stability index is highest in {worst}, at {fixed(periods[worst].psi)}."
    )
    return BarChart(f"Share of {cases} whose {drift.label} is “{band.label}”", caption, bars)


def _level_chart(result: Monitored) -> list[BarChart]:
    show = amount if result.task == "regression" else rate
    title = capital(observed_name(result.task, result.target, result.nouns))
    title += f" of approved {result.nouns.cases}" if result.approved_only else ""
    return check_blocks.level_chart(title, result.time.periods, result.checks, show)


def _quality_figure(result: Monitored, metric: str, value: Number) -> str:
    shown = figure(metric, value)
    return result.nouns.money(shown) if result.task == "regression" else shown


def _drift(result: Monitored) -> list[Block]:
    stability, moved = result.stability, _moved(result)
    detailed = (moved or stability.inputs[:1])[:_DETAILED]
    cut = f"Only {len(detailed)} of the {len(moved):,} inputs that moved are shown."
    return [
        f"The score and {counted(len(stability.inputs), 'input')}, against training.",
        *check_blocks.drift_blocks(stability, result.checks, result.nouns),
        Heading("Band by band"),
        *([cut] if moved[_DETAILED:] else []),
        Gallery([check_blocks.drift_bins(one, "Now") for one in [stability.score, *detailed]]),
    ]


def _back_test(result: Monitored) -> list[Block]:
    calibration, quality, nouns = result.calibration, result.quality, result.nouns
    if calibration is None or quality is None:
        return []
    show = partial(_quality_figure, result, quality.metric)
    text = meaning(quality.metric, result.task, nouns)
    if quality.before is not None and defined(quality.now.value):
        text = (
            f"{capital(metric_label(quality.metric))} is {show(quality.now.value)}, against "
            f"{show(quality.before)} in cross-validation. {text}"
        )
    tested = GroupFigures.model_construct(
        label="Approved by the policy" if result.approved_only else "With an outcome",
        rows=result.rows_with_outcome,
        predicted=calibration.predicted,
        observed=calibration.observed,
        quality=quality.now,
    )
    parts = [tested]
    if result.booked:
        parts.append(result.booked.model_copy(update={"label": f"All booked {nouns.cases}"}))
    columns = count_columns("Part", nouns)
    columns |= outcome_columns([tested], quality.metric, result.task != "regression")
    caption = "With 95% intervals."
    if result.approved_only:
        caption += f" The checks and the tables below cover approved {nouns.cases} only."
    table = Table.of(f"The {nouns.cases} whose outcome is known", parts, columns, caption)
    return [text, table, *check_blocks.calibration_blocks(calibration, result.checks, nouns)]


def _over_time(result: Monitored) -> list[Block]:
    time = result.time
    if not time.periods:
        return []
    columns: Columns[WatchedPeriod] = count_columns("Period", result.nouns)
    columns["Score PSI"] = lambda period: fixed(period.score_psi)
    for drift in _moved(result)[:_CHARTED]:
        columns[f"PSI of {drift.label}"] = partial(_period_psi, drift.name)
    if result.task == "binary":
        columns["Favourable"] = lambda period: percent(period.approval)
    outcomes = outcome_columns(time.periods, time.metric, result.task != "regression")
    columns |= outcomes if result.rows_with_outcome else {"Predicted": outcomes["Predicted"]}
    caption = "PSI is the shift since training, where 0 is none. With 95% intervals."
    if result.approved_only:
        caption += f" The back-test's columns cover approved {result.nouns.cases} only."
    return [check_blocks.period_table(time, columns, caption, result.checks)]


def _period_psi(name: str, period: WatchedPeriod) -> str:
    return fixed(next((one.psi for one in period.moved if one.name == name), None))
