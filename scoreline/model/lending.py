"""What is at stake in each case: the amount lent, and the share of it that an event loses."""

import numpy as np
import pandas as pd

from scoreline.core.column_arrays import Columns
from scoreline.core.errors import UserError
from scoreline.core.schema import Decision
from scoreline.core.stored import Stored
from scoreline.features.features import Features

# The keys of `decision` that describe a loan, each with its least and its greatest value.
LENDING_KEYS = {"amount": (0.0, np.inf), "loss_share": (0.0, 1.0)}


class Lending(Stored):
    # Computes `_<key>` from the featurized columns, for each key that params set.
    per_case: Features = Features()

    @classmethod
    def stated(cls, decision: Decision, frame: pd.DataFrame, features: Features) -> "Lending":
        """As params give it. `frame` holds the featurized training rows."""
        per_case = features.emptied()
        for key, (least, most) in LENDING_KEYS.items():
            if (sql := getattr(decision, key)) is None:
                continue
            per_case = per_case.adding(f"_{key}", str(sql), frame, f"decision.{key}")
            values = per_case.apply(frame)[f"_{key}"].dropna()
            if values.empty:
                raise UserError(f"params.yaml: decision.{key} is blank for every training row.")
            if outside := int((~values.between(least, most)).sum()):
                allowed = f"from {least:g} to {most:g}" if most < np.inf else f"at least {least:g}"
                raise UserError(
                    f"params.yaml: decision.{key} must be {allowed}, but it is not for "
                    f"{outside:,} of the training rows. Rescale it, or bound it with greatest() "
                    "and least()."
                )
        return cls(per_case=per_case) if per_case.features else cls()

    def of(self, frame: Columns) -> dict[str, np.ndarray]:
        """By each key that params set, its value for every row: (rows,), within its bounds.

        A blank is NaN.
        """
        computed = self.per_case.apply(pd.DataFrame(frame))
        return {
            name[1:]: computed[name].to_numpy().clip(*LENDING_KEYS[name[1:]])
            for name in self.per_case.names
        }
