"""The files that a study takes from the installed scoreline: `stages/`, `dvc.yaml` and the rest."""

from pathlib import Path

from scoreline.core.errors import UserError, listing
from scoreline.core.release import LIBRARY, VERSION


def template_root() -> Path:
    """A wheel carries them in `scoreline/template`. In a checkout they are the repository's own."""
    package = LIBRARY
    return package / "template" if (package / "template").is_dir() else package.parent


def pipeline_files() -> list[Path]:
    """What must match the library, as paths from a study's root."""
    root = template_root()
    found = [
        root / "dvc.yaml",
        *sorted(root.glob("stages/*.py")),
        *sorted(root.glob("stages/*/*.json")),
    ]
    return [path.relative_to(root) for path in found]


def outdated_files(study: Path) -> list[Path]:
    def text(path: Path) -> str | None:
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None

    return [path for path in pipeline_files() if text(study / path) != text(template_root() / path)]


def require_current_pipeline(study: Path) -> None:
    if outdated := outdated_files(study):
        raise UserError(
            f"This study's pipeline differs from that of scoreline {VERSION}, in "
            f"{listing(outdated)}.\nRun: scoreline upgrade"
        )
