"""The base of all that a model file holds: typed data, checked on reading, never code."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict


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
