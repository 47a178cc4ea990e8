"""Checks and their evidence as tables, which the report, the workbook and the monitor share.

Each check has its limit and a link to its evidence, whose rows it marks.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from scoreline.assessment.assessment import BinMove, DriftFigures, Stability
from scoreline.assessment.calibration import Calibration, ClassLevel, GradeTest, Level
from scoreline.assessment.checks import CheckResult, Checks, Status, worst_first
from scoreline.assessment.lifetime import GradeLoss, HorizonFigures, Lifetimes
from scoreline.assessment.parts import OverTime
from scoreline.decision.number_text import (
    DASH,
    Nouns,
    Number,
    amount,
    capital,
    chance,
    column_like,
    count,
    defined,
    figure,
    fixed,
    metric_label,
    p_value,
    percent,
    quantity,
    rate,
    rates_like,
)
from scoreline.report.check_sentences import TITLES
from scoreline.report.page import (
    Bar,
    BarChart,
    Block,
    Cell,
    Columns,
    Gallery,
    Link,
    Table,
)
from scoreline.statistics.intervals import Estimate

HOW_JUDGED = (
    "A check counts against the model only if its figure is past a limit, by more than chance "
    "would give. It passes only if there are rows enough to be sure."
)


def status_words(status: Status) -> str:
    return status.replace("_", " ")


def concerns(checks: Checks) -> list[CheckResult]:
    """The checks that fail, then those to watch, then those that could not be judged."""
    return [check for check in worst_first(checks).values() if check.status != "pass"]


def status(found: Status) -> Cell:
    return Cell(status_words(found), tone=found)


def period_words(time: OverTime) -> str:
    if time.first is None:
        return "with no dates to tell the period"
    return f"{time.label} {' to '.join(dict.fromkeys([time.first, time.last or time.first]))}"


def estimate(found: Estimate | None, show: Callable[[Number], str] = amount) -> Cell:
    """A value over its interval."""
    return Cell(DASH) if found is None else Cell.of(found.value, show, found.low, found.high)


def ends(found: Iterable[Estimate]) -> tuple[list[float], list[float], list[float]]:
    """The values, the lower bounds and the upper bounds, for a chart."""
    found = list(found)
    return [one.value for one in found], [one.low for one in found], [one.high for one in found]


def _evidence(check: CheckResult) -> list[str]:
    return [place.replace("*", check.column) for place in TITLES[check.kind].evidence]


def evidence_links(check: CheckResult) -> list[Link]:
    return [Link("By period" if at == "periods" else "Evidence", at) for at in _evidence(check)]


def _shown(check: CheckResult, value: Number) -> str:
    return percent(value) if check.is_share else fixed(value)


def limit_sentence(check: CheckResult) -> str:
    """Nothing where the check's own sentence holds its limit, as that on guessing does."""
    if not check.measure:
        return ""
    show = chance if check.is_share else quantity
    limit = f"the limit is {show(check.limit)}"
    if check.watch_limit != check.limit:
        limit = f"watching starts at {show(check.watch_limit)}, and {limit}"
    # A share is of figures in the sentence, which does not work it out.
    if not (check.is_share and defined(check.figure)):
        return f"For {check.measure}, {limit}."
    return f"{capital(check.measure)} is {_shown(check, check.figure)}; {limit}."


def check_table(checks: Checks, title: str) -> Table:
    def about(key: str) -> Cell:
        check = checks[key]
        return Cell(check.title, check.sentence, links=evidence_links(check), anchor=f"check-{key}")

    def found(check: CheckResult) -> Cell:
        return Cell(_shown(check, check.figure), check.measure, value=check.figure)

    def limits(check: CheckResult) -> Cell:
        watch = f"watch at {_shown(check, check.watch_limit)}"
        note = watch if check.watch_limit != check.limit else ""
        return Cell(_shown(check, check.limit), note, value=check.limit)

    columns: Columns[str] = {
        "Check": about,
        "Result": lambda key: status(checks[key].status),
        "Figure": lambda key: found(checks[key]),
        "Limit": lambda key: limits(checks[key]),
    }
    extra: Columns[str] = {
        "Watch at": lambda key: Cell.of(checks[key].watch_limit, fixed),
        "What was found": lambda key: checks[key].sentence,
    }
    table = Table.of(title, worst_first(checks), columns, words=(0, 1, 2), extra=extra)
    return replace(table, stacks=True)


def with_concerns(
    table: Table, parts: Sequence[str], checks: Checks, otherwise: Sequence[Status] = ()
) -> Table:
    """Marks the rows that breach a check whose evidence is at the table's anchor. `parts` names
    each row as checks do, and `otherwise` gives the status of those that breach none."""
    own = [check for check in checks.values() if table.anchor in _evidence(check)]

    def mark(row: int, part: str) -> Cell:
        if not (found := [check for check in own if check.parts.get(part) in ("watch", "fail")]):
            return status(otherwise[row]) if otherwise else Cell("")
        worst: Status = "fail" if any(one.parts[part] == "fail" for one in found) else "watch"
        return Cell(worst, "; ".join(one.title for one in found), worst)

    marks = [mark(row, part) for row, part in enumerate(parts)]
    if not any(cell.text for cell in marks):
        return table
    return replace(
        table,
        columns=[table.columns[0], "Result" if otherwise else "Concern", *table.columns[1:]],
        rows=[[row[0], cell, *row[1:]] for row, cell in zip(table.rows, marks, strict=True)],
        words=[1, *(column + (column > 0) for column in table.words)],
    )


def outcome_columns(parts: Iterable[Any], metric: str, are_rates: bool) -> Columns:
    """For groups or periods: what each was predicted, what happened, and the model's quality."""
    show, quality = (
        column_like((part.predicted for part in parts), are_rates),
        partial(figure, metric),
    )
    return {
        "Predicted": lambda part: show(part.predicted),
        "Observed": lambda part: estimate(part.observed, show),
        capital(metric_label(metric)): lambda part: estimate(part.quality, quality),
    }


def count_columns(heading: str, nouns: Nouns) -> Columns:
    """For groups or periods: the label and the size of each."""
    return {heading: lambda part: part.label, capital(nouns.cases): lambda part: count(part.rows)}


def period_table(time: Any, columns: Columns, caption: str, checks: Checks) -> Table:
    """`time` is an `OverTime` with its periods."""
    unit = "period" if time.unit == "value" else time.unit
    table = Table.of(f"By {unit} of {time.label}", time.periods, columns, caption).at("periods")
    return with_concerns(table, [period.label for period in time.periods], checks)


def level_chart(
    title: str, periods: Iterable[Any], checks: Checks, show: Callable[[Number], str]
) -> list[BarChart]:
    """Each period's outcomes against its predictions, if two or more have outcomes."""
    parts = level.parts if (level := checks.get("time.calibration")) else {}
    off = {label for label, found in parts.items() if found in ("watch", "fail")}
    bars = [
        Bar(one.label, seen.value, show(seen.value), one.predicted, one.label in off)
        for one in periods
        if (seen := one.observed) and defined(seen.value)
    ]
    caption = "Bars are what happened, and lines what the model predicted."
    return [BarChart(title, caption, bars)] if bars[1:] else []


def calibration_blocks(calibration: Calibration, checks: Checks, nouns: Nouns) -> list[Block]:
    show = column_like((band.predicted for band in calibration.curve), calibration.of != "number")
    columns: Columns[Level] = {
        "Predicted": lambda band: show(band.predicted),
        "Observed": lambda band: estimate(band.observed, show),
        capital(nouns.cases): lambda band: count(band.rows),
    }
    caption = "In bands of rising prediction, with the observed figure's 95% interval."
    caption += " The likeliest class is predicted." if calibration.of == "confidence" else ""
    bands = Table.of("Predicted against observed", calibration.curve, columns, caption)
    levels = Gallery([_class_test(calibration), bands], "calibration")
    return [_grade_test(calibration, checks, nouns).at("grade-test"), levels]


def _grade_test(calibration: Calibration, checks: Checks, nouns: Nouns) -> Table:
    rate = rates_like(grade.predicted for grade in calibration.grades)
    off = check.parts if (check := checks.get("grades.back_test")) else {}
    columns: Columns[GradeTest] = {
        "Grade": lambda grade: grade.grade,
        "Result": lambda grade: status(
            off.get(grade.grade, "pass") if grade.rows else "not_judged"
        ),
        capital(nouns.cases): lambda grade: count(grade.rows),
        "Predicted": lambda grade: rate(grade.predicted),
        "Observed": lambda grade: estimate(grade.observed, rate),
        "p": lambda grade: p_value(grade.p_too_low),
    }
    caption = "Jeffreys test. A p near 0 says that the prediction is too low; near 1, too high."
    if check:
        caption += (
            " A grade is at fault only if its gap is beyond chance, and over "
            f"{percent(abs(check.watch_limit), 0)} of the predicted rate. The safest grades are "
            "allowed a wider gap, since a tiny rate can double and still matter little."
        )
    table = Table.of("Back-test of each grade", calibration.grades, columns, caption, (0, 1))
    return table.concerns_first()


def _class_test(calibration: Calibration) -> Table:
    columns: Columns[ClassLevel] = {
        "Class": lambda one: one.name,
        "Predicted share": lambda one: percent(one.predicted),
        "Observed share": lambda one: estimate(one.observed, percent),
    }
    caption = "With 95% intervals. A gap counts only if it is also material."
    return Table.of("Each class's share", calibration.classes, columns, caption)


def _largest_move(drift: DriftFigures) -> str:
    if not drift.bins:
        return DASH
    most = max(drift.bins, key=lambda part: abs(part.actual - part.expected))
    return f"{most.label}: from {percent(most.expected)} to {percent(most.actual)}"


def drift_table(stability: Stability, checks: Checks) -> Table:
    """The score and every input, from those that raise a concern or moved most."""
    columns: Columns[DriftFigures] = {
        "Column": lambda drift: drift.label,
        "PSI": lambda drift: Cell.of(drift.psi, fixed),
        "By chance": lambda drift: Cell.of(drift.chance_psi, fixed),
        "Largest move in share of rows": _largest_move,
    }
    extra: Columns[DriftFigures] = {"p": lambda drift: Cell.of(drift.p_value, p_value)}
    own = checks["stability.score"]
    caption = (
        "The population stability index (PSI) is 0 where nothing moved since training. "
        "Chance alone passes the figure beside it 1 time in 20. A move counts only if it is also "
        f"material, with a PSI over {fixed(own.watch_limit)}."
    )
    drifts: list[DriftFigures] = [stability.score, *stability.inputs]
    title = "What moved most, over all the rows"
    table = Table.of(title, drifts, columns, caption, (0, 3), extra=extra).at("drift-table")
    # An input may be called score too, so the score's own row goes by a name that none can have.
    names = ["", *(drift.name for drift in stability.inputs)]
    checks = checks | {"stability.score": own.model_copy(update={"parts": {"": own.status}})}
    off = checks["stability.inputs"].parts if stability.inputs else {}
    statuses = [own.status, *(off.get(name, "pass") for name in names[1:])]
    return with_concerns(table, names, checks, statuses).concerns_first()


def drift_blocks(stability: Stability, checks: Checks, nouns: Nouns) -> list[Block]:
    blocks: list[Block] = [drift_table(stability, checks)]
    if approval := stability.approval:
        got = f"{percent(approval.actual)} of {nouns.cases} get the favourable decision"
        blocks.append(f"{got}, where {percent(approval.expected)} was expected.")
    return blocks


def drift_bins(drift: DriftFigures, later: str) -> Table:
    """A column's bins, in training and in the rows named by `later`."""
    top = max((max(part.expected, part.actual) for part in drift.bins), default=0) or 1
    columns: Columns[BinMove] = {
        "Band": lambda part: part.label,
        "Training": lambda part: Cell(percent(part.expected), bar=part.expected / top),
        later: lambda part: Cell(percent(part.actual), bar=part.actual / top),
    }
    caption = f"Share of rows in each band. PSI {fixed(drift.psi)}."
    return Table.of(drift.label, drift.bins, columns, caption)


def lifetime_tables(found: Lifetimes, nouns: Nouns) -> list[Table]:
    """The measures at each horizon and, where there is a term, the losses by grade."""
    columns: Columns[HorizonFigures] = {
        "Within": lambda one: one.label,
        "Predicted": lambda one: Cell.of(one.predicted, rate),
        "Observed": lambda one: estimate(one.observed, rate),
        f"{capital(nouns.cases)} known": lambda one: Cell.of(one.rows or None, count),
        "AUC": lambda one: estimate(one.roc_auc, fixed),
        "Brier score": lambda one: estimate(one.brier, partial(fixed, places=4)),
    }
    order = estimate(found.concordance, fixed)
    caption = (
        f"With 95% intervals. The {nouns.cases} that are old enough stand in for the others, and a "
        f"figure is left out where too few are. The concordance is {order.text} "
        f"({order.note or DASH}): how often a {nouns.case} with the {nouns.event} ranks above one "
        "that outlasts it."
    )
    title = f"The share with the {nouns.event}, by horizon"
    return [Table.of(title, found.horizons, columns, caption), _losses(found.losses, nouns)]


def _losses(grades: list[GradeLoss], nouns: Nouns) -> Table:
    columns: Columns[GradeLoss] = {
        "Grade": lambda one: one.grade or "All",
        capital(nouns.cases): lambda one: Cell.of(one.rows, count),
        "Amount": lambda one: Cell.of(one.amount, count),
        "Lifetime loss expected": lambda one: Cell.of(one.lifetime_loss, count),
        "Seen so far": lambda one: Cell.of(one.seen_loss, count),
        "Still to come": lambda one: Cell.of(one.loss_to_come, count),
    }
    caption = (
        f"Each is discounted to the start of its {nouns.case}. If the model is right, the last two "
        f"columns add up to about the one before. A loss seen is the balance due times the loss "
        f"share, and is left out where a grade has fewer than five {nouns.events}."
    )
    return Table.of("Lifetime loss by grade", grades, columns, caption, (0,), lambda g: not g.grade)
