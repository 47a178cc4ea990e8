"""The study's own words, as the checks' sentences use them."""

from dataclasses import dataclass

import numpy as np

from scoreline.decision.naming import Naming, refuses
from scoreline.model.policy import Policy
from scoreline.statistics.metrics import DEFAULT_METRIC, METRICS, Cases


@dataclass(frozen=True)
class Terms(Naming):
    """What all checks need to know of the study."""

    policy: Policy
    # The rows being judged, such as "the test rows".
    rows: str
    # The independent rows that the model learned from. It cannot be truer than they allow.
    learned_from: float

    def outcome(self, name: str) -> str:
        return f'{self.target} "{name}"'

    @property
    def event(self) -> str:
        return self.target if self.is_yes_or_no else self.outcome(self.task.classes[1])

    @property
    def metric(self) -> str:
        return DEFAULT_METRIC[self.task.name]

    @property
    def metric_label(self) -> str:
        return METRICS[self.metric].label

    @property
    def favourable(self) -> str:
        return "not flagged" if self.policy.adverse else "flagged"

    @property
    def approval(self) -> str:
        """Completes "70% of cases ..."."""
        action, adverse = self.policy.action, self.policy.adverse
        if refuses(action, adverse):
            return "are approved"
        if action == "flag":
            return f"are {self.favourable}"
        return f'{"do not " * adverse}get the decision "{action}"'

    def approved(self, cases: Cases) -> np.ndarray:
        """Who gets the favourable decision."""
        return cases.chosen != self.policy.adverse

    def deserving(self, cases: Cases) -> np.ndarray:
        """Who would get it from a model that knew the outcome."""
        return cases.y != self.policy.adverse
