"""How each check ended, as metrics/validation.json and monitor.json hold it."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from scoreline.analysis.naming import Nouns
from scoreline.core.typed_result import Figure, Result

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
