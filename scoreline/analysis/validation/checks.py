"""From findings to pass, watch or fail.

A finding counts only if it is both material (past a limit) and unlikely to be chance. The chance
allowed is shared out among all checks, and within a check among its findings (Bonferroni).
"""

from dataclasses import dataclass

import numpy as np

from scoreline.analysis.validation.verdicts import STATUSES, CheckResult, Counts, Judgement, Status

# At most this often does chance alone bring any watch, or any fail, in one run.
CHANCE_OF_WATCH, CHANCE_OF_FAIL = 0.05, 0.002


@dataclass(frozen=True)
class Limit:
    """How far a figure may lie from `ideal`. Without `fail`, the check can only watch."""

    watch: float
    fail: float | None = None
    ideal: float = 0
    # 1 where too high is bad, -1 where too low is, and 0 where both are.
    side: int = 1

    def distance(self, figure: float) -> float:
        gap = figure - self.ideal
        return gap * self.side if self.side else abs(gap)

    def bound(self, distance: float, figure: float) -> float:
        return round(self.ideal + distance * (self.side or (-1 if figure < self.ideal else 1)), 9)


@dataclass(frozen=True)
class Finding:
    figure: float
    # How often chance alone would give such a figure.
    p_value: float
    # A sentence without its full stop, and what is added to it if the finding counts.
    text: str
    meaning: str = ""
    # What is added if it is past the limit, and yet does not count.
    excuse: str = ", which could be chance"
    # Bounds on the status, whatever the evidence.
    at_least: Status = "pass"
    at_most: Status = "fail"
    # The input, grade, group or period that it is about.
    part: str | None = None


@dataclass(frozen=True)
class Check:
    """It ends as its worst finding does. A check without findings does not apply."""

    name: str
    title: str
    limit: Limit
    findings: list[Finding]
    # Findings on overlapping rows are one matter, which the surest of them tells best.
    overlapping: bool = False


def judge(checks: list[Check]) -> Judgement:
    checks = [check for check in checks if any(np.isfinite(f.figure) for f in check.findings)]
    results = {check.name: _result(check, len(checks)) for check in checks}
    found = [result.status for result in results.values()]
    status = max(found, key=STATUSES.index, default="pass")
    return Judgement(status=status, counts=Counts.of(found), checks=results)


def _result(check: Check, check_count: int) -> CheckResult:
    limit, tests, judged = check.limit, check_count * len(check.findings), []
    parts: dict[str, Status] = {}
    for finding in check.findings:
        status = max(_earned(finding, limit, tests), finding.at_least, key=STATUSES.index)
        if finding.part is not None:
            parts[finding.part] = max(status, parts.get(finding.part, "pass"), key=STATUSES.index)
        if np.isfinite(finding.figure):
            judged.append((status, finding))
    status = max((status for status, _ in judged), key=STATUSES.index)
    alike = [finding for found, finding in judged if found == status]
    worst = max(alike, key=lambda finding: limit.distance(finding.figure))
    if check.overlapping and status != "pass":
        worst = min(alike, key=lambda finding: finding.p_value)
    ending = worst.meaning if status != "pass" else ""
    if limit.distance(worst.figure) > limit.watch and _earned(worst, limit, tests) == "pass":
        ending = ending or worst.excuse
    if status != "pass" and len(alike) > 1 and not check.overlapping:
        ending += f" (the worst of {len(alike)} past the limit)"
    return CheckResult(
        title=check.title,
        status=status,
        figure=worst.figure,
        limit=limit.bound(limit.fail or limit.watch, worst.figure),
        watch_limit=limit.bound(limit.watch, worst.figure),
        sentence=f"{worst.text}{ending}.",
        parts=parts,
    )


def _earned(finding: Finding, limit: Limit, tests: int) -> Status:
    distance, chance = limit.distance(finding.figure), finding.p_value * tests
    if limit.fail is not None and distance > limit.fail and chance < CHANCE_OF_FAIL:
        return finding.at_most
    return "watch" if distance > limit.watch and chance < CHANCE_OF_WATCH else "pass"
