"""Checks in words, each with its limit and a link to its evidence, whose rows it marks."""

from collections.abc import Sequence
from dataclasses import replace

from scoreline.assessment.checks import CheckResult, Checks, Counts, Status, worst_first
from scoreline.assessment.evidence import OverTime
from scoreline.decision.number_text import (
    DASH,
    Number,
    capital,
    chance,
    defined,
    fixed,
    percent,
    quantity,
)
from scoreline.report.check_sentences import TITLES
from scoreline.report.page import Cell, Columns, Item, Items, Link, Table

HOW_JUDGED = (
    "A finding counts against the model only if it is both material, which is past its limit, and "
    "more than chance would give. A check passes only if its data rule out a material breach."
)


def status_words(status: Status) -> str:
    return status.replace("_", " ")


def counts_line(counts: Counts) -> str:
    judged = f"{counts.passed} pass, {counts.watch} to watch, {counts.fail} fail"
    return f"Checks: {judged}, {counts.not_judged} not judged."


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


def _evidence_links(check: CheckResult) -> list[Link]:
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


def findings(checks: Checks) -> Items:
    """The checks that did not pass, the worst first."""
    return Items(
        [
            Item(
                f"{capital(check.title)}.",
                f"{check.sentence} {limit_sentence(check)}".strip(),
                tone=check.status,
                links=[Link("Check", f"check-{key}"), *_evidence_links(check)],
            )
            for key, check in worst_first(checks).items()
            if check.status != "pass"
        ]
    )


def every_check(checks: Checks, caption: str) -> Table:
    def about(key: str) -> Cell:
        check = checks[key]
        return Cell(
            check.title, check.sentence, links=_evidence_links(check), anchor=f"check-{key}"
        )

    def watch_at(check: CheckResult) -> str:
        return DASH if check.watch_limit == check.limit else _shown(check, check.watch_limit)

    columns: Columns[str] = {
        "Check": about,
        "Result": lambda key: status(checks[key].status),
        "Figure": lambda key: _shown(checks[key], checks[key].figure),
        "Watch at": lambda key: watch_at(checks[key]),
        "Limit": lambda key: _shown(checks[key], checks[key].limit),
        "What is measured": lambda key: checks[key].measure,
    }
    table = Table.of("Every check", worst_first(checks), columns, caption, (0, 1, 5))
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
    """Marks the rows that breach a check, and puts them first. `parts` names each row as checks
    do, and `otherwise` gives the status of those that breach none."""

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
    ).concerns_first()
