"""Checks, drift and calibration as blocks of a page: shared by the report and the monitor."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from scoreline.assessment.checks import Checks
from scoreline.assessment.evidence import (
    BinMove,
    Calibration,
    ClassLevel,
    DriftFigures,
    GradeLoss,
    GradeTest,
    HorizonFigures,
    Level,
    Lifetimes,
    Measured,
    Stability,
)
from scoreline.decision.naming import Nouns
from scoreline.decision.number_text import (
    DASH,
    Number,
    amount,
    capital,
    column_like,
    count,
    counted,
    fixed,
    p_value,
    percent,
    rate,
    rates_like,
    span,
)
from scoreline.report.check_words import breaches, status, with_concerns
from scoreline.report.page import Anchor, Appendix, Block, Cell, Columns, Gallery, Table, Text

_SHOWN = 10


def estimate(found: Measured | None, show: Callable[[Number], str] = amount) -> Cell:
    """A value over its interval."""
    if found is None:
        return Cell(DASH)
    return Cell(show(found.value), span(found.low, found.high, show))


def ends(found: Iterable[Measured]) -> tuple[list[float], list[float], list[float]]:
    """The values, the lower bounds and the upper bounds, for a chart."""
    found = list(found)
    return [one.value for one in found], [one.low for one in found], [one.high for one in found]


def calibration_blocks(calibration: Calibration, checks: Checks, nouns: Nouns) -> list[Block]:
    show = column_like((band.predicted for band in calibration.curve), calibration.of != "number")
    columns: Columns[Level] = {
        "Predicted": lambda band: show(band.predicted),
        "Observed": lambda band: estimate(band.observed, show),
        capital(nouns.cases): lambda band: count(band.rows),
    }
    caption = "In bands of rising prediction, with the observed figure's 95% interval."
    caption += " The likeliest class is predicted." * (calibration.of == "confidence")
    return [
        Anchor("grade-test"),
        _grade_test(calibration, checks, nouns),
        Anchor("calibration"),
        _class_test(calibration),
        Table.of("Predicted against observed", calibration.curve, columns, caption),
    ]


def _grade_test(calibration: Calibration, checks: Checks, nouns: Nouns) -> Table:
    rate = rates_like(grade.predicted for grade in calibration.grades)
    columns: Columns[GradeTest] = {
        "Grade": lambda grade: grade.grade,
        "Result": lambda grade: status(grade.status),
        capital(nouns.cases): lambda grade: count(grade.rows),
        "Predicted": lambda grade: rate(grade.predicted),
        "Observed": lambda grade: estimate(grade.observed, rate),
        "p": lambda grade: p_value(grade.p_too_low),
    }
    caption = "Jeffreys test. A p near 0 says that the prediction is too low; near 1, too high."
    if check := checks.get("grades.back_test"):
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


def drift_tables(stability: Stability, checks: Checks, nouns: Nouns) -> list[Block]:
    """The score and the inputs that raise a concern or moved most, then the rest."""
    columns: Columns[DriftFigures] = {
        "Column": lambda drift: drift.label,
        "PSI": lambda drift: fixed(drift.psi),
        "By chance": lambda drift: fixed(drift.chance_psi),
        "Largest move in share of rows": _largest_move,
    }
    caption = (
        "The population stability index (PSI) is 0 where nothing moved since training. "
        "Chance alone passes the figure beside it 1 time in 20. A move counts only if it is also "
        f"material, with a PSI over {fixed(checks['stability.score'].watch_limit)}."
    )
    drifts: list[DriftFigures] = [stability.score, *stability.inputs]
    whole = Table.of("What moved most, over all the rows", drifts, columns, caption, (0, 3))
    # An input may be called score too, so the score's own row goes by a name that none can have.
    names, own = ["", *(drift.name for drift in stability.inputs)], checks["stability.score"]
    checks = checks | {"stability.score": own.model_copy(update={"parts": {"": own.status}})}
    whole = with_concerns(
        whole, names, checks, "drift-table", [drift.status for drift in drifts]
    ).concerns_first()
    shown = max(_SHOWN, sum(bool(breaches(checks, "drift-table", name)) for name in names))
    blocks: list[Block] = [Anchor("drift-table"), replace(whole, rows=whole.rows[:shown])]
    if approval := stability.approval:
        got = f"{percent(approval.actual)} of {nouns.cases} get the favourable decision"
        blocks.append(Text(f"{got}, where {percent(approval.expected)} was expected."))
    if rest := whole.rows[shown:]:
        table = replace(whole, title="The other inputs", rows=rest, caption="")
        blocks.append(Appendix(f"Stability of {counted(len(rest), 'more input')}", [table]))
    return blocks


def drift_bins(drifts: list[DriftFigures], later: str) -> Gallery:
    """Each column's bins, in training and in the rows named by `later`."""

    def table(drift: DriftFigures) -> Table:
        top = max((max(b.expected, b.actual) for b in drift.bins), default=0) or 1
        columns: Columns[BinMove] = {
            "Band": lambda part: part.label,
            "Training": lambda part: Cell(percent(part.expected), bar=part.expected / top),
            later: lambda part: Cell(percent(part.actual), bar=part.actual / top),
        }
        caption = f"Share of rows in each band. PSI {fixed(drift.psi)}."
        return Table.of(drift.label, drift.bins, columns, caption)

    return Gallery([table(drift) for drift in drifts])


def lifetime_tables(found: Lifetimes, nouns: Nouns) -> list[Table]:
    """The measures at each horizon and, where there is a term, the losses by grade."""
    if not found.rows:
        return []
    measures: Columns[HorizonFigures] = {
        "Within": lambda one: one.label,
        "Predicted": lambda one: rate(one.predicted),
        "Observed": lambda one: estimate(one.observed, rate),
        f"{capital(nouns.cases)} known": lambda one: count(one.rows or None),
        "AUC": lambda one: estimate(one.roc_auc, fixed),
        "Brier score": lambda one: estimate(one.brier, lambda value: fixed(value, 4)),
    }
    order = estimate(found.concordance, fixed)
    caption = (
        f"With 95% intervals. The {nouns.cases} that are old enough stand in for the others, and a "
        f"dash means that too few are. The concordance is {order.text} ({order.note or DASH}): how "
        f"often a {nouns.case} with the {nouns.event} ranks above one that outlasts it."
    )
    tables = [
        Table.of(f"The share with the {nouns.event}, by horizon", found.horizons, measures, caption)
    ]
    losses: Columns[GradeLoss] = {
        "Grade": lambda one: one.grade or "All",
        capital(nouns.cases): lambda one: count(one.rows),
        "Amount": lambda one: count(one.amount),
        "Lifetime loss expected": lambda one: count(one.lifetime_loss),
        "Seen so far": lambda one: count(one.seen_loss),
        "Still to come": lambda one: count(one.loss_to_come),
    }
    caption = (
        f"Each is discounted to the start of its {nouns.case}. If the model is right, the last two "
        f"columns add up to about the one before. A loss seen is the balance due times the loss "
        f"share, and is left out where a grade has fewer than five {nouns.events}."
    )
    if found.losses:
        tables.append(
            Table.of(
                "Lifetime loss by grade",
                found.losses,
                losses,
                caption,
                marked=[len(found.losses) - 1],
            )
        )
    return tables
