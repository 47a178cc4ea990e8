"""Typed data in files, checked on reading and never code: a model's parts, and stages' results."""

import math
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)

from scoreline.core.errors import UserError
from scoreline.core.files import write_text


class _InJson(BaseModel):
    # Building every class's validator on import is a twentieth of a short run.
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise UserError(
                f"{path} was written by another version of scoreline, or is damaged. In its study, "
                "run scoreline upgrade and then dvc repro."
            ) from error


class Stored(_InJson):
    """Immutable, and written as JSON without loss. Field names are part of the model format."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json())


# numpy arrays as fields of stored models.


def _numbers(content: Any, kinds: str, dtype: type) -> np.ndarray:
    array = np.asarray(content)
    if array.size and (array.dtype.kind not in kinds or not np.isfinite(array).all()):
        raise ValueError("must hold finite numbers of the right type")
    return array.astype(dtype)


_AS_LIST = PlainSerializer(lambda array: array.tolist())
Floats = Annotated[np.ndarray, PlainValidator(lambda x: _numbers(x, "fiu", np.float64)), _AS_LIST]
Integers = Annotated[np.ndarray, PlainValidator(lambda x: _numbers(x, "iub", np.int64)), _AS_LIST]


def require(condition: Any, problem: str) -> None:
    """For validators: a stored model that breaks `condition` is damaged."""
    if not condition:
        raise ValueError(problem)


# A figure that may be undefined: NaN in memory and null in a file. Declare `float | None`
# where a reader must deal with that case, and `int | float` where 3 must not become 3.0.
Figure = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Result(_InJson):
    """What one stage works out and a later one reads. `write_json` keeps its fields' order.

    A field with a default is one that does not always apply: the file leaves it out while it
    holds that default. A key that is no Python name, such as "from", is a field's `alias`.
    """

    model_config = ConfigDict(validate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _without_numpy(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v.tolist() if hasattr(v, "tolist") else v for k, v in given.items()}

    def content(self) -> dict[str, Any]:
        """The keys and values that a file holds, before they are rounded."""
        return self.model_dump(by_alias=True, exclude_defaults=True, serialize_as_any=True)
