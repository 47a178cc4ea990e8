"""The files that a study takes from the installed scoreline: `stages/`, `dvc.yaml` and the rest."""

from functools import cache
from pathlib import Path
from typing import Any

from scoreline.core.errors import UserError, listing
from scoreline.core.params import read_yaml
from scoreline.core.release import LIBRARY, VERSION
from scoreline.studies import paths


def template_root() -> Path:
    """A wheel carries them in `scoreline/template`. In a checkout they are the repository's own."""
    package = LIBRARY
    return package / "template" if (package / "template").is_dir() else package.parent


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
    """A study may add stages, metrics and plots of its own."""
    found = read_yaml(path) if path.is_file() else None
    if not isinstance(found, dict) or not isinstance(found.get("stages"), dict):
        return False
    shipped = shipped_pipeline()
    return all(
        found["stages"].get(name) == stage for name, stage in shipped["stages"].items()
    ) and all(
        entry in (found.get(key) or []) for key in ("metrics", "plots") for entry in shipped[key]
    )


def require_current_pipeline(study: Path) -> None:
    if outdated := outdated_files(study):
        raise UserError(
            f"This study's pipeline differs from that of scoreline {VERSION}, in "
            f"{listing(outdated)}.\nRun: scoreline upgrade"
        )
