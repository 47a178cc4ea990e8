"""Drawings by what they show, so that a run draws only the charts that have changed."""

import hashlib
import io
import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from scoreline.core.stored import Stored
from scoreline.core.versions import code_versions
from scoreline.report.drawing.pool import draw_all
from scoreline.report.drawing.sheet import Chart


class Album(Stored):
    """Each SVG, by a hash of its chart and of the code that drew it."""

    svgs: dict[str, str] = {}

    @classmethod
    def left_at(cls, path: Path) -> Self:
        """Empty where no run has left one, or a crash left it unreadable."""
        try:
            return cls.read(path)
        except (FileNotFoundError, ValidationError):
            return cls()

    def draw(self, charts: Iterable[Chart]) -> tuple[list[str], "Album"]:
        """Each chart's SVG, and an album of just these."""
        code = code_versions(Path(__file__).parent)
        keys: list[str] = []
        new: list[str] = []

        def changed() -> Iterator[Chart]:
            for chart in charts:
                keys.append(_digest((code, chart)))
                if keys[-1] not in self.svgs:
                    new.append(keys[-1])
                    yield chart

        drawn = draw_all(changed())
        svgs = self.svgs | dict(zip(new, drawn, strict=True))
        return [svgs[key] for key in keys], Album(svgs={key: svgs[key] for key in keys})


def _digest(content: object) -> str:
    pickled = io.BytesIO()
    pickler = pickle.Pickler(pickled, protocol=4)
    # Otherwise the bytes would depend on which equal values happen to be one object.
    pickler.fast = True
    pickler.dump(content)
    return hashlib.sha256(pickled.getvalue()).hexdigest()
