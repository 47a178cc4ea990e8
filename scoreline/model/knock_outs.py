"""Rules that decide a case before its score does."""

from typing import Self

import numpy as np
from pydantic import model_validator

from scoreline.core.column_arrays import Columns
from scoreline.core.stored import Stored
from scoreline.core.stored_arrays import require
from scoreline.features.features import Features


class KnockOut(Stored):
    name: str
    action: str
    code: str
    reason: str


class KnockOuts(Stored):
    """In order: the first that is true decides. One that is blank for a row is not true."""

    rules: list[KnockOut] = []
    # One a rule, from the featurized columns: 1 where it is true.
    conditions: Features = Features()

    @model_validator(mode="after")
    def _check(self) -> Self:
        types = [one.type for one in self.conditions.features]
        require(types == ["number"] * len(self.rules), "one condition a rule")
        return self

    @property
    def columns(self) -> list[str]:
        return sorted(self.conditions.sources(self.conditions.names))

    def fired(self, frame: Columns, size: int) -> np.ndarray:
        """Each row's rule by its position, or -1."""
        fired = np.full(size, -1)
        for place, value in enumerate(self.conditions.computed(frame, size).values()):
            fired[(fired < 0) & (value == 1)] = place
        return fired
