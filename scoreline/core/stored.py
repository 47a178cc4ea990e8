"""The base of all that a model file holds: typed data, checked on reading, never code."""

from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


class Stored(BaseModel):
    """Immutable, and written as JSON without loss. Field names are part of the model format."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        # Building every class's validator on import is a twentieth of a short run.
        defer_build=True,
    )

    def write(self, path: Path) -> None:
        from scoreline.core.files import write_text

        write_text(path, self.model_dump_json())

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())


# numpy arrays as fields of stored models.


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
