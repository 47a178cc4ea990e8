"""A study's git repository, and DVC's settings in it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from scoreline.core.errors import UserError
from scoreline.core.files import write_text

_IGNORED = """\
# DVC keeps these. The data may be private, so none of it goes into git.
/data/
/models/
/plots/
/reports/
/dvc_plots/
/scored*
/monitoring/
.venv/
__pycache__/
*.before-upgrade
.scoreline-*/
"""
# What `dvc init` writes, but with reporting off from the start.
_DVC_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n",
}
# A hook or an alias sets these, and they would aim git at the user's other repository.
_AIMING = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}
_STAND_IN = {"user.name": "scoreline", "user.email": "scoreline@localhost"}


def require_git() -> None:
    if shutil.which("git") is None:
        raise UserError("A study is a git repository, but git is not on PATH. Install git.")


def create_repository(study: Path, private: list[Path]) -> None:
    """Commit what is in `study`. Git is also to ignore the paths in `private`."""
    patterns = ["/" + re.sub(r"([\\*?\[ ])", r"\\\1", path.as_posix()) + "\n" for path in private]
    for name, text in (_DVC_FILES | {".gitignore": _IGNORED + "".join(patterns)}).items():
        write_text(study / name, text)
    tracked = sorted(path.name for path in study.iterdir() if path.name != "data")
    _must(study, "init", "--quiet")
    _must(study, "add", "--force", "--", *tracked)
    # For this commit only: in the repository's settings it would hide the user's own, later.
    unset = [key for key in _STAND_IN if _git(study, "config", key).returncode]
    identity = [part for key in unset for part in ("-c", f"{key}={_STAND_IN[key]}")]
    _must(study, *identity, "commit", "--quiet", "--message", "Start a scoreline study")


def is_committed(study: Path, path: Path) -> bool:
    """Whether git could bring the file back just as it is now."""
    if shutil.which("git") is None:
        return False
    kept = _git(study, "rev-parse", "--verify", "--quiet", f"HEAD:./{path.as_posix()}")
    return not kept.returncode and kept.stdout == _git(study, "hash-object", str(path)).stdout


def _must(study: Path, *arguments: str) -> None:
    if (done := _git(study, *arguments)).returncode:
        raise UserError(f"git could not set up the study:\n{(done.stderr or done.stdout).strip()}")


def _git(study: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", *arguments],
        cwd=study,
        env={name: value for name, value in os.environ.items() if name not in _AIMING},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
