"""From findings to pass, not judged, watch or fail.

A finding counts against the model only if it is both material (past a limit) and unlikely to be
chance. The chance allowed is shared out among all checks, and within a check among its findings
(Bonferroni). It passes only if its data rule out a material breach. The rest is not judged.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal

from pydantic import Field

from scoreline.core.typed_result import Figure, Result
from scoreline.decision.naming import Nouns

# How each check ended, as metrics/validation.json and monitor.json hold it.

Status = Literal["pass", "not_judged", "watch", "fail"]
# From the best to the worst.
STATUSES: tuple[Status, ...] = ("pass", "not_judged", "watch", "fail")


class CheckResult(Result):
    title: str
    status: Status
    # Undefined where the check could not run.
    figure: Figure
    standard_error: Figure
    limit: float
    watch_limit: float
    # What the figure and the limits are of, such as "the stability index".
    measure: str = ""
    is_share: bool = False
    sentence: str
    # The inputs, grades, groups or periods that did not pass.
    parts: dict[str, Status] = {}


class Counts(Result):
    passed: int = Field(alias="pass")
    watch: int
    fail: int
    not_judged: int

    @classmethod
    def of(cls, found: list[Status]) -> "Counts":
        return cls.model_validate({status: found.count(status) for status in STATUSES})

    @property
    def total(self) -> int:
        return self.passed + self.watch + self.fail + self.not_judged

    def __str__(self) -> str:
        judged = f"{self.passed} pass, {self.watch} to watch, {self.fail} fail"
        return f"{judged}, {self.not_judged} not judged"


class Judgement(Result):
    # That of the worst check.
    status: Status
    counts: Counts
    checks: dict[str, CheckResult]

    def status_of(self, check: str, part: str) -> Status:
        return self.checks[check].parts.get(part, "pass")


class Validation(Result):
    """metrics/validation.json."""

    champion: str
    status: Status
    counts: Counts
    checks: dict[str, CheckResult]


def worst_first(checks: dict[str, CheckResult]) -> dict[str, CheckResult]:
    return dict(sorted(checks.items(), key=lambda pair: -STATUSES.index(pair[1].status)))


def retold(
    checks: dict[str, CheckResult], nouns: Nouns, names: Collection[str]
) -> dict[str, CheckResult]:
    """In the study's own nouns. The user's own `names` stay as they are."""
    return {
        key: check.model_copy(update={"sentence": nouns.retold(check.sentence, names)})
        for key, check in checks.items()
    }


def concerns(checks: dict[str, CheckResult]) -> list[CheckResult]:
    """The checks that fail, then those to watch, then those that could not be judged."""
    return [check for check in worst_first(checks).values() if check.status != "pass"]


def status_words(status: Status) -> str:
    return status.replace("_", " ")


# From findings to pass, not judged, watch or fail.

# At most this often does chance alone bring any watch, or any fail, in one run.
CHANCE_OF_WATCH, CHANCE_OF_FAIL = 0.05, 0.002
FURTHER_OFF = "which is further off but counts for less"
# So a figure that is truly in material breach passes at most one time in twenty.
_ERRORS_CLEAR = NormalDist().inv_cdf(0.95)


@dataclass(frozen=True)
class Finding:
    figure: float
    # How often chance alone would give such a figure.
    p_value: float
    # A sentence without its full stop, and what is added to it if the finding counts.
    text: str
    meaning: str = ""
    # What is added if it is past the limit, and yet does not count.
    excuse: str = ", which is past the limit but could be chance"
    # The figure's standard error; 0 where it is exact, or the bounds below settle the matter.
    error: float = field(kw_only=True)
    # Bounds on the status, whatever the evidence.
    at_least: Status = "pass"
    at_most: Status = "fail"
    # The input, grade, group or period that it is about.
    part: str | None = None
    # The periods that it spans, where its figure is not that of any one.
    periods: Sequence[str] = ()
    # In place of its limit's own.
    measure: str = ""

    @classmethod
    def unmeasured(cls, why: str) -> "Finding":
        return cls(math.nan, math.nan, why, error=math.nan)

    @property
    def measured(self) -> bool:
        return math.isfinite(self.figure)


@dataclass(frozen=True)
class Limit:
    """How far a figure may lie from `ideal`. Without `fail`, the check can only watch."""

    watch: float
    fail: float | None = None
    ideal: float = 0
    # 1 where too high is bad, -1 where too low is, and 0 where both are.
    side: int = 1
    # What is limited, in a few words, and whether it is best read as a percentage.
    measure: str = ""
    is_share: bool = False

    @property
    def material(self) -> float:
        """The breach that a pass rules out. It lies past `watch`, where a figure may still pass."""
        return self.fail if self.fail is not None and self.fail > self.watch else 2 * self.watch

    def distance(self, figure: float) -> float:
        """Rounded, so that a figure exactly on a limit is not past it."""
        gap = round(figure - self.ideal, 9)
        return gap * self.side if self.side else abs(gap)

    def bound(self, distance: float, figure: float) -> float:
        return round(self.ideal + distance * (self.side or (-1 if figure < self.ideal else 1)), 9)

    def clears(self, finding: Finding) -> bool:
        distance = self.distance(finding.figure)
        return distance <= self.watch and distance + _ERRORS_CLEAR * finding.error <= self.material


@dataclass(frozen=True)
class Check:
    """It ends as its worst finding does. A check without findings does not apply."""

    name: str
    title: str
    limit: Limit
    findings: list[Finding]
    # Findings on overlapping rows are one matter, which the surest of them tells best.
    overlapping: bool = False


_Rated = list[tuple[Status, Finding]]


def judge(checks: list[Check]) -> Judgement:
    run = sum(any(finding.measured for finding in check.findings) for check in checks)
    results = {check.name: _result(check, run) for check in checks if check.findings}
    found = [result.status for result in results.values()]
    status = max(found, key=STATUSES.index, default="not_judged")
    return Judgement(status=status, counts=Counts.of(found), checks=results)


def _result(check: Check, checks_run: int) -> CheckResult:
    limit, tests = check.limit, checks_run * sum(one.measured for one in check.findings)
    rated = [(_status(finding, limit, tests), finding) for finding in check.findings]
    status = _overall(rated, limit)
    alike = [finding for found, finding in rated if found == status]
    worst = max(alike, key=lambda one: limit.distance(one.figure) if one.measured else -math.inf)
    counts = status in ("watch", "fail")
    if check.overlapping and counts:
        worst = min(alike, key=lambda finding: finding.p_value)
    ending = worst.meaning if counts else ""
    if limit.distance(worst.figure) > limit.watch:
        ending = ending or worst.excuse * (_earned(worst, limit, tests) in ("pass", "not_judged"))
    elif status == "not_judged" and worst.measured:
        ending = ", on too few cases to rule out a breach of the limit"
    ending += "" if check.overlapping else _others(rated, status) + _further(check, worst)
    by_severity = sorted(rated, key=lambda pair: STATUSES.index(pair[0]))
    return CheckResult(
        title=check.title,
        status=status,
        figure=worst.figure,
        standard_error=worst.error,
        limit=limit.bound(limit.fail or limit.watch, worst.figure),
        watch_limit=limit.bound(limit.watch, worst.figure),
        measure=worst.measure or limit.measure,
        is_share=limit.is_share,
        sentence=f"{worst.text}{ending}.",
        parts={
            part: found
            for found, one in by_severity
            for part in (one.part, *one.periods)
            if part and found != "pass"
        },
    )


def _earned(finding: Finding, limit: Limit, tests: int) -> Status:
    distance, chance = limit.distance(finding.figure), finding.p_value * tests
    if limit.fail is not None and distance > limit.fail and chance < CHANCE_OF_FAIL:
        return "fail"
    if distance > limit.watch and chance < CHANCE_OF_WATCH:
        return "watch"
    return "pass" if limit.clears(finding) else "not_judged"


def _status(finding: Finding, limit: Limit, tests: int) -> Status:
    capped = min(_earned(finding, limit, tests), finding.at_most, key=STATUSES.index)
    return max(capped, finding.at_least, key=STATUSES.index)


def _overall(rated: _Rated, limit: Limit) -> Status:
    """Some grade or period is nearly always thin. The check passes all the same, and says so, if
    most parts pass and none of the others looks to be in material breach."""
    worst = max((status for status, _ in rated), key=STATUSES.index)
    if worst != "not_judged":
        return worst
    thin = [finding for status, finding in rated if status == "not_judged"]
    suspect = any(limit.distance(finding.figure) > limit.material for finding in thin)
    return "not_judged" if suspect or 2 * len(thin) >= len(rated) else "pass"


def _further(check: Check, quoted: Finding) -> str:
    """A table may show a part that looks worse than the one quoted, so the sentence owns up."""
    distance = check.limit.distance
    measured = [one for one in check.findings if one.measured and one.part]
    furthest = max(measured, key=lambda one: distance(one.figure), default=quoted)
    if not distance(furthest.figure) > max(distance(quoted.figure), check.limit.watch):
        return ""
    return f". {furthest.text}, {FURTHER_OFF}"


def _others(rated: _Rated, status: Status) -> str:
    found = [one for one, _ in rated]
    if status in ("watch", "fail"):
        return f" (the worst of {found.count(status)} past the limit)" * (found.count(status) > 1)
    thin = found.count("not_judged")
    return f" ({thin} of {len(found)} could not be judged)" * (thin > 0 and len(found) > 1)
