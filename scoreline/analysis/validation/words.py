"""The study's own words, and figures as a sentence gives them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scoreline.analysis.policy import Policy
from scoreline.core.metrics import DEFAULT_METRIC, METRICS, Cases
from scoreline.core.tasks import Task


@dataclass(frozen=True)
class Terms:
    """What all checks need to know of the study."""

    task: Task
    policy: Policy
    labels: Mapping[str, str]
    # The rows being judged, such as "the test rows".
    rows: str
    # The independent rows that the model learned from. It cannot be truer than they allow.
    learned_from: float

    def label(self, name: str) -> str:
        return self.labels.get(name, name)

    @property
    def target(self) -> str:
        return self.label(self.task.target)

    def outcome(self, name: str) -> str:
        return f'{self.target} "{name}"'

    @property
    def event(self) -> str:
        """A target that is true or false names its own event."""
        name = self.task.classes[1]
        return self.target if name.casefold() in ("1", "true", "yes") else self.outcome(name)

    @property
    def metric(self) -> str:
        return DEFAULT_METRIC[self.task.name]

    @property
    def about_metric(self) -> dict[str, str]:
        return {"metric": self.metric, "metric_label": METRICS[self.metric].label}

    @property
    def favourable(self) -> str:
        return "not flagged" if self.policy.adverse else "flagged"

    @property
    def approval(self) -> str:
        """Completes "70% of cases ..."."""
        return f'{"avoid" if self.policy.adverse else "get"} the decision "{self.policy.action}"'

    def approved(self, cases: Cases) -> np.ndarray:
        """Who gets the favourable decision."""
        return cases.chosen != self.policy.adverse

    def deserving(self, cases: Cases) -> np.ndarray:
        """Who would get it from a model that knew the outcome."""
        return cases.y != self.policy.adverse


def percent(share: float) -> str:
    return f"{share:.2%}" if 0 < abs(share) < 0.01 else f"{share:.1%}"


def number(value: float) -> str:
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.1 <= abs(value) <= 1 else f"{value:.4g}"


def index(value: float) -> str:
    return f"{value:.3f}"
