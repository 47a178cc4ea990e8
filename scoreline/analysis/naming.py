"""What a study calls its columns and its outcome, for the checks' sentences and the report."""

from collections.abc import Mapping
from dataclasses import dataclass

from scoreline.core.names import NO, YES, category_key
from scoreline.core.tasks import Task

_REFUSALS = {"decline", "reject", "refuse", "deny"}


def refuses(action: str, adverse: bool) -> bool:
    """Whether flagged cases are turned away, so that the others are approved."""
    return adverse and not _REFUSALS.isdisjoint(action.casefold().split())


@dataclass(frozen=True)
class Naming:
    task: Task
    labels: Mapping[str, str]

    def label(self, name: str) -> str:
        return self.labels.get(name, name)

    @property
    def target(self) -> str:
        return self.label(self.task.target)

    @property
    def is_yes_or_no(self) -> bool:
        """Whether a binary target's own name is that of its event."""
        negative, positive = self.task.classes
        return category_key(negative) in NO and category_key(positive) in YES
