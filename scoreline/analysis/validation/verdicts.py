"""How each check ended, as metrics/validation.json and monitor.json hold it."""

from typing import Literal

from pydantic import Field

from scoreline.core.results import Result

Status = Literal["pass", "watch", "fail"]
# From the best to the worst.
STATUSES: tuple[Status, ...] = ("pass", "watch", "fail")


class CheckResult(Result):
    title: str
    status: Status
    figure: int | float
    limit: int | float
    watch_limit: int | float
    sentence: str
    # The status of each input, grade, group or period that the check looked at.
    parts: dict[str, Status] = Field({}, exclude=True)


class Counts(Result):
    passed: int = Field(alias="pass")
    watch: int
    fail: int

    @classmethod
    def of(cls, found: list[Status]) -> "Counts":
        return cls.model_validate({status: found.count(status) for status in STATUSES})

    @property
    def total(self) -> int:
        return self.passed + self.watch + self.fail

    def __str__(self) -> str:
        return f"{self.passed} pass, {self.watch} to watch, {self.fail} fail"


class Judgement(Result):
    # That of the worst check.
    status: Status
    counts: Counts
    checks: dict[str, CheckResult]

    def status_of(self, check: str, part: str) -> Status:
        return self.checks[check].parts.get(part, "pass") if check in self.checks else "pass"


class Validation(Result):
    """metrics/validation.json."""

    champion: str
    status: Status
    counts: Counts
    checks: dict[str, CheckResult]


def concerns(checks: dict[str, CheckResult]) -> list[CheckResult]:
    """The checks that fail, then those to watch."""
    return [c for wanted in ("fail", "watch") for c in checks.values() if c.status == wanted]
