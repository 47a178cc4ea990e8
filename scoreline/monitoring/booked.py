"""Which cases can be back-tested, given that a declined case never has an outcome.

The approved cases have a narrower range of scores than all applicants, so even a sound model ranks
them less well. They must be held against the training rows that the policy approves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoreline.analysis.validation import formulas
from scoreline.model.file import ModelFile
from scoreline.model.reference import Reference
from scoreline.statistics.estimates import independent_rows
from scoreline.statistics.metrics import Cases

# Declined cases lack outcomes once they have one under this share as often as approved cases do.
_SELDOM = 0.8
# Overrides make up less than this share of the usual declines. More than that is drift.
_OVERRIDES = 0.25
_CHANCE = 0.01


@dataclass(frozen=True)
class Booked:
    file: ModelFile
    # Decided, with NaN for an outcome that is not known.
    cases: Cases

    @cached_property
    def _approved(self) -> np.ndarray:
        return self.cases.chosen != self.file.policy.adverse

    @cached_property
    def _worst(self) -> np.ndarray:
        """Many referred cases are booked in the end, and would hide that the declined are not."""
        return self.file.policy.in_worst_band(self.cases)

    @cached_property
    def _has_outcome(self) -> np.ndarray:
        return ~np.isnan(self.cases.y)

    @cached_property
    def lacks_declined(self) -> bool:
        """Whether the file holds only booked cases, but for a few overrides."""
        reference, adverse = self.file.reference, self.file.policy.adverse
        if reference.score.flagged is None or not self._has_outcome.any():
            return False
        usual = min(share if adverse else 1 - share for share in reference.score.flagged)
        sides = [(usual, ~self._approved), (reference.score.worst_band or 0, self._worst)]
        sizes = reference.independent_rows, _rows(self.cases)
        return any(
            _below(share, self.cases.mean(rows), _OVERRIDES, *sizes) for share, rows in sides
        )

    @cached_property
    def approved_only(self) -> bool:
        """False where outcomes do not depend on the decision, as for a model not yet in use."""
        approved, known = self._approved, self._has_outcome
        if self.file.policy.rule is None or not (approved & known).any():
            return False
        if self.lacks_declined or approved.all():
            return self.lacks_declined
        booked = self.cases.take(approved)
        usual = booked.mean(known[approved])
        sides = (
            (self.cases.take(rows), known[rows]) for rows in (~approved, self._worst) if rows.any()
        )
        return not known[~approved].any() or any(
            _below(usual, own.mean(has), _SELDOM, _rows(booked), _rows(own)) for own, has in sides
        )

    @cached_property
    def due(self) -> np.ndarray:
        """The rows that should come to have an outcome."""
        return self._approved if self.approved_only else np.ones(len(self.cases.y), dtype=bool)

    @cached_property
    def tested(self) -> np.ndarray:
        return self.due & self._has_outcome

    @property
    def overrides(self) -> int:
        """The declined rows that have an outcome all the same."""
        return int((self._has_outcome & ~self.due).sum())

    @property
    def reference(self) -> Reference | None:
        """The training rows that are like the `tested` ones, if the model file describes them."""
        return self.file.reference.approved if self.approved_only else self.file.reference


def _rows(cases: Cases) -> float:
    return independent_rows(cases.weight, cases.groups)


def _below(usual: float, found: float, part: float, before: float, now: float) -> bool:
    return bool(found < part * usual and formulas.same_share(usual, found, before, now) < _CHANCE)
