"""A study's folder. Whatever reads or writes a study's files is handed one of these."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scoreline.core.errors import UserError, run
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


def params_state(params: Params) -> str:
    """Equal for equal params, whatever their comments."""
    return json.dumps({"sha256": hashlib.sha256(params.model_dump_json().encode()).hexdigest()})


def run_stage(main: Callable[..., object], after_probe: bool = True) -> None:
    """Call `main(study, *arguments)`. DVC starts every stage in the study's root."""
    study = Study(Path())

    def start() -> None:
        if after_probe:
            _require_probed_params(study)
        main(study, *sys.argv[1:])

    run(start)


def _require_probed_params(study: Study) -> None:
    """DVC would record this stage's result under the params that `probe` saw."""
    probed = study / paths.PARAMS_STATE
    if probed.is_file() and probed.read_text(encoding="utf-8") != params_state(study.params):
        raise UserError(
            "params.yaml has changed since this run began, so the run stops here. Run dvc repro "
            "again: it keeps whatever your edit leaves valid."
        )
