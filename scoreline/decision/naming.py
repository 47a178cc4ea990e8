"""What a study calls its columns, its rows and its outcome, in checks and on pages."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from scoreline.core.schema import Report
from scoreline.core.tasks import Task
from scoreline.decision.number_text import counted


@dataclass(frozen=True)
class Naming:
    task: Task
    labels: Mapping[str, str]

    def label(self, name: str) -> str:
        return self.labels.get(name, name)

    @property
    def target(self) -> str:
        return self.label(self.task.target)


def _plural(noun: str) -> str:
    """By the regular English rules. Params can give any other."""
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if re.search("(s|x|z|ch|sh)$", noun) else "s")


@dataclass(frozen=True)
class Nouns:
    """What the study calls a row, the outcome that it looks for, and its money."""

    case: str = "case"
    cases: str = "cases"
    event: str = "event"
    events: str = "events"
    currency: str | None = None

    @classmethod
    def of(cls, report: Report) -> Self:
        def forms(given: list[str]) -> tuple[str, str]:
            return given[0], given[1] if given[1:] else _plural(given[0])

        case, event = forms(report.case or [cls.case]), forms(report.event or [cls.event])
        return cls(*case, *event, report.currency)

    @classmethod
    def stored(cls, nouns: Mapping[Any, str]) -> Self:
        """From those of a model file."""
        return cls(**{str(key): word for key, word in nouns.items()})

    def counted(self, number: int, kind: str = "") -> str:
        """Such as "1,200 test loans"."""
        return counted(number, f"{kind} {self.case}".strip(), f"{kind} {self.cases}".strip())

    def money(self, shown: str) -> str:
        """A sign goes before the number, and a code or a word after it."""
        if self.currency and unicodedata.category(self.currency[-1]) == "Sc":
            return "−" * shown.startswith("−") + self.currency + shown.removeprefix("−")
        return f"{shown} {self.currency}" if self.currency else shown
