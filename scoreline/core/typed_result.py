"""The base of every typed result: what one stage works out and a later one reads."""

import math
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

# A figure that may be undefined: NaN in memory and null in a file. Declare `float | None`
# where a reader must deal with that case, and `int | float` where 3 must not become 3.0.
Figure = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Result(BaseModel):
    """Fields that `write_json` writes in the order declared, and that `read` brings back.

    A field with a default is one that does not always apply: the file leaves it out while it
    holds that default. A key that is no Python name, such as "from", is a field's `alias`.
    """

    model_config = ConfigDict(extra="forbid", validate_by_name=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_numpy(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v.tolist() if hasattr(v, "tolist") else v for k, v in given.items()}

    def content(self) -> dict[str, Any]:
        """The keys and values that a file holds, before they are rounded."""
        return self.model_dump(by_alias=True, exclude_defaults=True, serialize_as_any=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())
