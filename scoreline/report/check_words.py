"""Checks in words, each with its limit and a link to its evidence, whose rows it marks."""

from collections.abc import Sequence
from dataclasses import replace

from scoreline.assessment.checks import CheckResult, Checks, Status, worst_first
from scoreline.assessment.evidence import OverTime
from scoreline.decision.number_text import (
    Number,
    capital,
    chance,
    defined,
    fixed,
    percent,
    quantity,
)
from scoreline.report.check_sentences import TITLES
from scoreline.report.page import Cell, Columns, Link, Table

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

    def limits(check: CheckResult) -> Cell:
        watch = f"watch at {_shown(check, check.watch_limit)}"
        return Cell(_shown(check, check.limit), watch if check.watch_limit != check.limit else "")

    columns: Columns[str] = {
        "Check": about,
        "Result": lambda key: status(checks[key].status),
        "Figure": lambda key: Cell(_shown(checks[key], checks[key].figure), checks[key].measure),
        "Limit": lambda key: limits(checks[key]),
    }
    table = Table.of(title, worst_first(checks), columns, words=(0, 1, 2))
    return replace(table, stacks=True)


def breaches(checks: Checks, place: str, part: str) -> list[CheckResult]:
    """The checks with evidence at `place` that this input, group or period breaches."""
    return [
        check
        for check in checks.values()
        if check.parts.get(part) in ("watch", "fail") and place in _evidence(check)
    ]


def with_concerns(
    table: Table, parts: Sequence[str], checks: Checks, place: str, otherwise: Sequence[Status] = ()
) -> Table:
    """Marks the rows that breach a check. `parts` names each row as checks do, and
    `otherwise` gives the status of those that breach none."""

    def mark(row: int, part: str) -> Cell:
        if not (found := breaches(checks, place, part)):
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
