"""Linear regression on all products of the quantities up to `degree`. Flags stay linear."""

from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.encoding import REACH, Encoding, encode, refuse_wide
from scoreline.kinds.kind import Fit, Kind, Sample, without
from scoreline.kinds.linear import check_regression, regression
from scoreline.kinds.sklearn_shared import fit_estimator
from scoreline.model.columns import Number
from scoreline.model.forms.additive import from_coefficients
from scoreline.model.model import Part

_DEGREE = 2


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    degree = entry.params.get("degree", _DEGREE)
    # Past the last row, a power climbs about as many times faster than a line as its degree.
    encoding = Encoding(scale="standard", drop_first=True, reach=REACH / degree)
    columns, design = encode(sample, entry, encoding)
    quantities = [place for place, column in enumerate(columns) if isinstance(column, Number)]
    refuse_wide(comb(len(quantities) + degree, degree), entry)
    factors = [[place] for place in range(len(columns))] + [
        list(product)
        for power in range(2, degree + 1)
        for product in combinations_with_replacement(quantities, power)
    ]
    terms = np.column_stack([design[:, product].prod(axis=1) for product in factors])
    estimator = fit_estimator(regression(without(entry.params, "degree"), "none"), terms, sample)
    intercept, weights = np.atleast_1d(estimator.intercept_), estimator.coef_[:, None]
    form = from_coefficients(intercept, weights, design, sample.weight, factors)
    return Fit(Part(columns=columns, form=form), details={"degree": degree})


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_regression(params, "none", where, "degree")
    degree = params.get("degree", _DEGREE)
    if type(degree) is not int or not 1 <= degree <= 30:
        raise UserError(
            f"params.yaml: {where}.degree must be a whole number from 1 to 30, not {degree!r}."
        )


KIND = Kind(fit, check, tasks=("regression",))
