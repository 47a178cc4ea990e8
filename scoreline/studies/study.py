"""A study's folder. Whatever reads or writes a study's files is handed one of these."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scoreline.core.errors import run
from scoreline.core.params import load_params
from scoreline.core.schema import Params
from scoreline.studies import paths


@dataclass(frozen=True)
class Study:
    """`study / paths.TRAIN` is where this study keeps that file."""

    root: Path

    def __truediv__(self, path: Path | str) -> Path:
        return self.root / path

    @cached_property
    def params(self) -> Params:
        return load_params(self / paths.PARAMS)


def run_stage(main: Callable[..., object]) -> None:
    """Call `main(study, *arguments)`. DVC starts every stage in the study's root."""
    run(lambda: main(Study(Path()), *sys.argv[1:]))
