"""The pipeline that a study takes from the installed scoreline: `dvc.yaml` and `stages/`."""

import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from scoreline.core.errors import UserError, listing
from scoreline.core.params import read_yaml
from scoreline.core.release import LIBRARY, VERSION
from scoreline.studies import paths


@dataclass(frozen=True)
class Stage:
    """A stage as dvc.yaml declares it. Paths start at the study's root."""

    # As DVC calls it, such as `split` or `train@tree`.
    name: str
    # The candidate, for a stage that runs once for each.
    key: str | None
    # The installed copy of its script.
    script: Path
    deps: list[Path]
    outs: list[Path]
    # Dotted keys of params.yaml.
    params: list[str]

    @property
    def fingerprint(self) -> Path:
        return paths.PROBE / (f"candidates/{self.key}.json" if self.key else f"{self.name}.json")

    @property
    def main(self) -> Callable[..., None]:
        """Its script's function, which takes the study and then any candidate's name."""
        return runpy.run_path(str(self.script))["main"]

    def values(self, written: Mapping[str, Any]) -> dict[str, Any]:
        """Its params in the content of a params.yaml, by dotted key. Absent ones are left out."""
        found = {}
        for key in self.params:
            section, _, name = key.rpartition(".")
            if name in (holder := written.get(section) or {} if section else written):
                found[key] = holder[name]
        return found


def stages_of(written: Mapping[str, Any]) -> list[Stage]:
    """scoreline's stages for the content of a params.yaml, in the order in which they run.

    >>> [stage.name for stage in stages_of({"models": {"tree": {"kind": "tree"}}})][5:8]
    ['check', 'train@tree', 'select']
    """
    stages = []
    for name, entry in shipped_pipeline()["stages"].items():
        keys = written.get(entry["foreach"].strip("${}"), ()) if "foreach" in entry else [None]
        stages += [_stage(name, entry.get("do", entry), key) for key in keys]
    return stages


def stage_named(written: Mapping[str, Any], name: str) -> Stage:
    return next(stage for stage in stages_of(written) if stage.name == name)


def _stage(name: str, entry: dict[str, Any], key: str | None) -> Stage:
    def listed(field: str) -> list[str]:
        return [subject(one).replace("${key}", key or "") for one in entry[field]]

    deps, outs = ([Path(path) for path in listed(field)] for field in ("deps", "outs"))
    # A file's name in place of a key stands for the whole file.
    params = [one for one in listed("params") if one != paths.PARAMS.name]
    script = template_root() / deps[0]
    return Stage(f"{name}@{key}" if key else name, key, script, deps, outs, params)


def subject(entry: str | dict[str, Any]) -> str:
    """An output, a metric or a plot is a path, or a mapping from its path to its settings."""
    return entry if isinstance(entry, str) else next(iter(entry))


def template_root() -> Path:
    """A wheel carries them in `scoreline/template`. In a checkout they are the repository's own."""
    return LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent


def pipeline_files() -> list[Path]:
    """What must match the library, as paths from a study's root."""
    root = template_root()
    found = [
        root / paths.PIPELINE,
        root / paths.RAW / ".gitignore",
        *sorted(root.glob("stages/*.py")),
        *sorted(root.glob("stages/*/*.json")),
    ]
    return [path.relative_to(root) for path in found]


@cache
def shipped_pipeline() -> dict[str, Any]:
    return dict(read_yaml(template_root() / paths.PIPELINE))


def outdated_files(study: Path) -> list[Path]:
    def text(path: Path) -> str | None:
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None

    differing = [p for p in pipeline_files() if text(study / p) != text(template_root() / p)]
    if paths.PIPELINE in differing and _holds_shipped_pipeline(study / paths.PIPELINE):
        differing.remove(paths.PIPELINE)
    return differing


def _holds_shipped_pipeline(path: Path) -> bool:
    """A study may add stages, metrics and plots of its own, and freeze ours."""
    found = read_yaml(path) if path.is_file() else None
    if not isinstance(found, dict) or not isinstance(found.get("stages"), dict):
        return False
    shipped = shipped_pipeline()
    return all(
        _declared(found["stages"].get(name)) == _declared(stage)
        for name, stage in shipped["stages"].items()
    ) and all(
        entry in (found.get(key) or []) for key in ("metrics", "plots") for entry in shipped[key]
    )


def _declared(part: Any) -> Any:
    """Without what `dvc freeze` does to a stage: it adds `frozen`, and sorts each list."""
    if isinstance(part, dict):
        return {key: _declared(value) for key, value in part.items() if key != "frozen"}
    return sorted(part, key=str) if isinstance(part, list) else part


def is_frozen(study: Path, stage: str) -> bool:
    return bool(read_yaml(study / paths.PIPELINE)["stages"][stage].get("frozen"))


def require_current_pipeline(study: Path) -> None:
    if outdated := outdated_files(study):
        raise UserError(
            f"This study's pipeline differs from that of scoreline {VERSION}, in "
            f"{listing(outdated)}.\nRun: scoreline upgrade"
        )
