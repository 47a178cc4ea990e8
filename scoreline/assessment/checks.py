"""Findings, limits, and the rule that turns them into pass, not judged, watch or fail.

A finding counts against the model only if it is both material (past a limit) and unlikely to be
chance. The chance allowed is shared out among all checks, and within a check among its findings
(Bonferroni). It passes only if its data rule out a material breach. The rest is not judged.

Nothing here is text: report/check_sentences.py words each check and each kind of finding.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, SkipValidation

from scoreline.core.stored import Figure, Result
from scoreline.decision.number_text import Naming
from scoreline.model.policy import Policy
from scoreline.statistics.intervals import Estimate
from scoreline.statistics.metrics import DEFAULT_METRIC, Cases

Status = Literal["pass", "not_judged", "watch", "fail"]
# From the best to the worst.
STATUSES: tuple[Status, ...] = ("pass", "not_judged", "watch", "fail")
# At most this often does chance alone bring any watch, or any fail, in one run.
CHANCE_OF_WATCH, CHANCE_OF_FAIL = 0.05, 0.002
# So a figure that is truly in material breach passes at most one time in twenty.
_ERRORS_CLEAR = NormalDist().inv_cdf(0.95)


@dataclass(frozen=True)
class CheckContext(Naming):
    """What every check needs to know of the model."""

    policy: Policy
    # The independent rows that the model learned from. It cannot be truer than they allow.
    learned_from: float

    @property
    def metric(self) -> str:
        return DEFAULT_METRIC[self.task.name]

    def approved(self, cases: Cases) -> np.ndarray:
        """Who gets the favourable decision."""
        return cases.chosen != self.policy.adverse


@dataclass(frozen=True)
class Scope:
    """The rows that a finding is about. By default, all that are being assessed."""

    kind: Literal["all", "held_out", "grade", "group", "periods", "weeks"] = "all"
    # One grade or group, or a run of periods from the oldest.
    labels: tuple[str, ...] = ()
    # The column that a group is of.
    column: str = ""


ALL_ROWS = Scope()


@dataclass(frozen=True)
class Finding:
    """One measurement. Without a figure, its `kind` says why none could be made."""

    # Its entry in SENTENCES, and the values that the entry quotes.
    kind: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    scope: Scope = ALL_ROWS
    # What the check's limit bounds.
    figure: float = math.nan
    # How often chance alone would give such a figure.
    p_value: float = math.nan
    # The figure's standard error; 0 where it is exact, or the bounds below settle the matter.
    error: float = math.nan
    # Bounds on the status, whatever the evidence.
    at_least: Status = "pass"
    at_most: Status = "fail"
    # The input or the model that it is about.
    part: str | None = None

    @classmethod
    def exact(cls, kind: str, figure: float, part: str | None = None, **facts: Any) -> Self:
        """A figure that is no matter of chance."""
        return cls(kind, facts, figure=figure, p_value=0, error=0, part=part)

    def saying(self, **facts: Any) -> Self:
        """With more facts."""
        return replace(self, facts={**self.facts, **facts})

    @property
    def measured(self) -> bool:
        return math.isfinite(self.figure)

    @property
    def parts(self) -> list[str]:
        return [name for name in (self.part, *self.scope.labels) if name]


@dataclass(frozen=True)
class Limit:
    """How far a figure may lie from `ideal`. Without `fail`, the check can only watch."""

    watch: float
    fail: float | None = None
    ideal: float = 0
    # 1 where too high is bad, -1 where too low is, and 0 where both are.
    side: int = 1
    # Whether the figure is best read as a percentage.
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

    def is_passed_by(self, finding: Finding) -> bool:
        return self.distance(finding.figure) > self.watch

    def clears(self, finding: Finding) -> bool:
        distance = self.distance(finding.figure)
        return distance <= self.watch and distance + _ERRORS_CLEAR * finding.error <= self.material


@dataclass(frozen=True)
class Check:
    """It ends as its worst finding does. A check without findings does not apply."""

    # Its entry in TITLES. A star stands for `column`, as in "fairness.*.errors".
    kind: str
    limit: Limit
    findings: list[Finding]
    column: str = ""
    # Findings on overlapping rows are one matter, which the surest of them tells best.
    overlapping: bool = False

    @property
    def name(self) -> str:
        return self.kind.replace("*", self.column)


@dataclass(frozen=True)
class Grounds:
    """Why a check ended as it did."""

    # The finding that decided it, and the status that its evidence alone would give.
    finding: Finding
    earned: Status
    limit: Limit
    # Of every finding, where they are of different rows.
    statuses: list[Status]
    # A finding that looks worse, but has less evidence behind it.
    further: Finding | None


class CheckResult(Result):
    """The report fills in `title`, `measure` and `sentence` from `grounds`, which no file holds."""

    title: str = ""
    status: Status
    # Undefined where the check could not run.
    figure: Figure
    standard_error: Figure
    limit: float
    watch_limit: float
    # What the figure and the limits are of, such as "the stability index".
    measure: str = ""
    is_share: bool = False
    sentence: str = ""
    # The inputs, grades, groups or periods that did not pass.
    parts: dict[str, Status] = {}
    # As in `Check`.
    kind: str = ""
    column: str = ""
    grounds: SkipValidation[Any] = Field(None, exclude=True)


Checks = dict[str, CheckResult]
# How many checks ended in each way.
Counts = dict[Status, int]


class Judgement(Result):
    # That of the worst check.
    status: Status
    counts: Counts
    checks: Checks


class Validation(Judgement):
    """metrics/validation.json."""

    champion: str
    # With a duration: each measure on the test rows.
    lifetime: dict[str, Estimate] = {}


def worst_first(checks: Checks) -> Checks:
    return dict(sorted(checks.items(), key=lambda pair: -STATUSES.index(pair[1].status)))


def judge(checks: list[Check]) -> Judgement:
    """The status of each check that applies, and of all together.

    >>> drift = Finding("score_psi", figure=0.4, p_value=1e-6, error=0.02)
    >>> judge([Check("stability.score", Limit(watch=0.1, fail=0.25), [drift])]).status
    'fail'
    """
    run = sum(any(finding.measured for finding in check.findings) for check in checks)
    results = {check.name: _result(check, run) for check in checks if check.findings}
    found = [result.status for result in results.values()]
    status = max(found, key=STATUSES.index, default="not_judged")
    return Judgement(status=status, counts={s: found.count(s) for s in STATUSES}, checks=results)


_Rated = list[tuple[Status, Finding]]


def _result(check: Check, checks_run: int) -> CheckResult:
    limit, tests = check.limit, checks_run * sum(one.measured for one in check.findings)

    def distance(finding: Finding) -> float:
        return limit.distance(finding.figure) if finding.measured else -math.inf

    rated = [(_status(finding, limit, tests), finding) for finding in check.findings]
    status = _overall(rated, limit)
    alike = [finding for found, finding in rated if found == status]
    worst, furthest = max(alike, key=distance), max(check.findings, key=distance)
    is_further = not check.overlapping and distance(furthest) > max(distance(worst), limit.watch)
    if check.overlapping and status in ("watch", "fail"):
        worst = min(alike, key=lambda finding: finding.p_value)
    statuses = [] if check.overlapping else [found for found, _ in rated]
    earned = _earned(worst, limit, tests)
    by_severity = sorted(rated, key=lambda pair: STATUSES.index(pair[0]))
    return CheckResult(
        status=status,
        figure=worst.figure,
        standard_error=worst.error,
        limit=limit.bound(limit.fail or limit.watch, worst.figure),
        watch_limit=limit.bound(limit.watch, worst.figure),
        is_share=limit.is_share,
        parts={part: found for found, one in by_severity for part in one.parts if found != "pass"},
        kind=check.kind,
        column=check.column,
        grounds=Grounds(worst, earned, limit, statuses, furthest if is_further else None),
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
    most parts pass and none of the others lies past a limit."""
    worst = max((status for status, _ in rated), key=STATUSES.index)
    if worst != "not_judged":
        return worst
    thin = [finding for status, finding in rated if status == "not_judged"]
    suspect = any(map(limit.is_passed_by, thin))
    return "not_judged" if suspect or 2 * len(thin) >= len(rated) else "pass"
