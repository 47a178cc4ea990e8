"""LightGBM learns a number in standard deviations from its mean, whatever the number's units.

Otherwise each setting that is a size, such as Huber's `alpha` or `lambda_l1`, would stall on
prices or on tiny rates, and DART would drop the mean along with the first tree.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.kinds.boosting.lightgbm_params import canonical
from scoreline.kinds.sample import Sample
from scoreline.model.forms.trees import Trees


@dataclass(frozen=True)
class Units:
    centre: float = 0.0
    spread: float = 1.0
    # Under a deviance the trees give a logarithm, which a change of units only shifts.
    logged: bool = False

    @classmethod
    def of(cls, sample: Sample, params: dict[str, Any]) -> Self:
        if sample.task.classifies:
            return cls()
        if sample.power:
            return cls(0.0, float(np.average(sample.y, weights=sample.weight)), logged=True)
        if canonical(params).get("objective") == "mape":
            # A percentage needs the true zero. LightGBM takes it of 1 where the outcome is less,
            # so all but the very smallest outcomes are brought above 1.
            sizes = np.abs(sample.y[sample.y != 0])
            return cls(0.0, float(np.quantile(sizes, 0.01)) if len(sizes) else 1.0)
        centre = float(np.average(sample.y, weights=sample.weight))
        variance = np.average((sample.y - centre) ** 2, weights=sample.weight)
        return cls(centre, float(np.sqrt(variance)) or 1.0)

    def standard(self, sample: Sample) -> Sample:
        return replace(sample, y=(sample.y - self.centre) / self.spread)

    def restored(self, form: Trees) -> Trees:
        """Trees that were fitted to the standard outcome, in the outcome's own units."""
        first, stretch = (np.log(self.spread), 1.0) if self.logged else (self.centre, self.spread)
        shifts = [first] + [0.0] * (len(form.trees) - 1)
        trees = [
            tree.model_copy(update={"leaf_value": tree.leaf_value * stretch + shift})
            for tree, shift in zip(form.trees, shifts, strict=True)
        ]
        return form.model_copy(update={"trees": trees})
