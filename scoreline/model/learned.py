"""Which rows a model learned from."""

from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from scoreline.core.stored import Stored


class Period(Stored):
    """Whole days, or numbered periods. Both ends are in it."""

    first: float | date
    last: float | date

    @classmethod
    def of(cls, times: pd.Series) -> Self | None:
        """None where the column holds no times."""
        if times.dtype.kind not in "fiM" or times.isna().all():
            return None
        if times.dtype.kind == "M":
            return cls(first=times.min().date(), last=times.max().date())
        return cls(first=float(times.min()), last=float(times.max()))

    def holds(self, times: pd.Series) -> np.ndarray | None:
        """A blank time may lie in it, so it does. None where `times` are of another type."""
        if times.dtype.kind not in ("M" if isinstance(self.first, date) else "fi"):
            return None
        if isinstance(self.first, date):
            inside = times.dt.floor("D").between(pd.Timestamp(self.first), pd.Timestamp(self.last))
        else:
            inside = times.between(self.first, self.last)
        return (inside | times.isna()).to_numpy()

    def widened(self, times: pd.Series) -> Self | None:
        """To hold these too. None where they are of another type."""
        if self.holds(times) is None:
            return None
        return self.of(pd.concat([pd.Series([self.first, self.last]).astype(times.dtype), times]))

    def __str__(self) -> str:
        ends = (self.first, self.last)
        return " to ".join(str(end) if isinstance(end, date) else f"{end:.12g}" for end in ends)


class Learned(Stored):
    rows: int
    # None where the rows had no time.
    period: Period | None = None
    # For a refit on all rows: the short hash of the champion, which the study's figures describe.
    refit_of: str | None = None
    # The same, for people.
    note: str = "Fitted on the training rows. The study's figures describe this model."
