"""numpy arrays as fields of stored models."""

from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator


def _numbers(content: Any, kinds: str, dtype: type) -> np.ndarray:
    array = np.asarray(content)
    if array.size and (array.dtype.kind not in kinds or not np.isfinite(array).all()):
        raise ValueError("must hold finite numbers of the right type")
    return array.astype(dtype)


def _listed(array: np.ndarray) -> Any:
    return array.tolist()


Floats = Annotated[
    np.ndarray, PlainValidator(lambda x: _numbers(x, "fiu", np.float64)), PlainSerializer(_listed)
]
Integers = Annotated[
    np.ndarray, PlainValidator(lambda x: _numbers(x, "iub", np.int64)), PlainSerializer(_listed)
]


def require(condition: Any, problem: str) -> None:
    """For validators: a stored model that breaks `condition` is damaged."""
    if not condition:
        raise ValueError(problem)
