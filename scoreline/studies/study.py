"""A study's folder. Whatever reads or writes a study's files is handed one of these."""

import hashlib
import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from scoreline.core.errors import UserError, run
from scoreline.core.files import file_digest, read_json, write_json
from scoreline.core.params import parse_params, read_yaml
from scoreline.core.schema import Params
from scoreline.studies import paths
from scoreline.studies.pipeline import Stage, stage_named, stages_of

# Some three hundred pages. A larger file is a table or a picture, named by mistake.
_MOST_BYTES_OF_NOTES = 1_000_000


@dataclass(frozen=True)
class Study:
    """`study / paths.TRAIN` is where this study keeps that file."""

    root: Path

    def __truediv__(self, path: Path | str) -> Path:
        return self.root / path

    @cached_property
    def written(self) -> Any:
        """The content of params.yaml, as DVC reads it."""
        return read_yaml(self / paths.PARAMS)

    @cached_property
    def params(self) -> Params:
        return parse_params(self.written)

    def cause_of(self, stage: Stage) -> dict[str, str]:
        """A hash of its params, and one of each file that it depends on, by the file's path."""
        found = (path for dep in stage.deps for path in (self / dep, *(self / dep).rglob("*")))
        files = sorted(path.relative_to(self.root).as_posix() for path in found if path.is_file())
        params = repr(stage.values(self.written)).encode()
        digests = {name: file_digest(self / name) for name in files}
        return {"params": hashlib.sha256(params).hexdigest()} | digests

    @property
    def notes(self) -> str:
        """The author's own text for the report. Empty where `report.notes` names no file."""
        if (name := self.params.report.notes) is None:
            return ""
        path, place = self / Path(name).expanduser(), "params.yaml: report.notes"
        if not path.is_file():
            raise UserError(f"{place}: there is no file {name}. Give its path from params.yaml.")
        if path.stat().st_size > _MOST_BYTES_OF_NOTES:
            raise UserError(f"{place}: {name} is over 1 MB. Name a Markdown file of text alone.")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(f"{place}: {name} is not UTF-8 text. Save it as that.") from None


def rehearse(root: Path, *names: str) -> None:
    """Run a new study's first stages in silence, and note what each ran on and what it printed."""
    for name in names:
        study, note = Study(root), root / paths.REHEARSED / f"{name}.json"
        stage = stage_named(study.written, name)
        note.unlink(missing_ok=True)
        with redirect_stdout(io.StringIO()) as printed:
            stage.main(study)
        write_json(note, {"cause": _data_behind(study, stage), "printed": printed.getvalue()})


def rehearsed_output(study: Study, stage: Stage) -> str | None:
    """What a stage printed in a rehearsal whose results still hold. None if there was none."""
    note = study / paths.REHEARSED / f"{stage.name}.json"
    found = read_json(note) if note.is_file() else None
    return found["printed"] if found and found["cause"] == _data_behind(study, stage) else None


def _data_behind(study: Study, stage: Stage) -> dict[str, str]:
    """Within one process the code is the same, so its fingerprint tells nothing."""
    return study.cause_of(replace(stage, deps=[d for d in stage.deps if d != stage.fingerprint]))


def run_stage(main: Callable[..., object]) -> None:
    """Call `main(study, *arguments)`. DVC starts every stage in the study's root."""
    # From another folder, DVC calls the stage ../dvc.yaml:NAME.
    study, name = Study(Path()), os.environ.get("DVC_STAGE", "").rpartition(":")[2]

    def start() -> None:
        text = (study / paths.PARAMS).read_bytes()
        main(study, *sys.argv[1:])
        if (study / paths.PARAMS).read_bytes() != text:
            for stage in stages_of(study.written):
                if stage.name == name:
                    _refuse_edit(study, stage)

    try:
        run(start)
    except BaseException:
        _say_how_to_restore(study, name)
        raise


def _refuse_edit(study: Study, stage: Stage) -> None:
    """DVC reads a stage's params when it ends, and would record the result under the new ones."""
    if stage.values(study.written) != stage.values(Study(study.root).written or {}):
        raise UserError(
            f"params.yaml changed while {stage.name} ran, so the run stops here. Run dvc repro "
            "again: it keeps whatever your edit leaves valid."
        )


def _say_how_to_restore(study: Study, name: str) -> None:
    """DVC removes a stage's outputs before it runs, and says nothing of them if it fails."""
    lock = study / paths.LOCK
    has_run = lock.is_file() and f"\n  {name}:".encode() in lock.read_bytes()
    # The outputs of these two persist.
    if has_run and name not in ("probe", "fetch"):
        print(
            f"DVC removed the last results of {name} before it ran. To have them back without a "
            f"new run: dvc checkout --force {name} && git checkout metrics\n",
            file=sys.stderr,
        )
