"""A study's git repository, DVC's settings in it, and its requirements."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from scoreline.core.errors import UserError
from scoreline.core.files import write_text
from scoreline.core.versions import package_versions
from scoreline.studies import paths
from scoreline.studies.study import template_root

# With /data/*, DVC would take the folder itself for ignored, and never find a pointer in it.
_DATA = "/data/?*\n!/data/raw/"
_IGNORED = f"""\
# DVC keeps these. The data may be private, so none of it goes into git.
{_DATA}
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
# Otherwise DVC deletes a file that it has cached, in order to link it, and a full disk loses it.
_COPIES = "[cache]\n    type = copy\n"
_SETTINGS = {
    # DVC hashes scripts byte for byte, so every checkout must have the same line endings.
    ".gitattributes": "* text=auto eol=lf\n",
    # What `dvc init` writes, but with reporting off. With `autostage`, the pointer to a new export
    # is committed with the results that it gave.
    ".dvc/config": (
        f"[core]\n    analytics = false\n    check_update = false\n    autostage = true\n{_COPIES}"
    ),
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n",
}
# A hook or an alias sets these, and they would aim git at the user's other repository.
_AIMING = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}
_STAND_IN = {"user.name": "scoreline", "user.email": "scoreline@localhost"}
REQUIREMENTS = Path("requirements.txt")
_HEADING = "# The scoreline that runs this study. Install it with: pip install -r requirements.txt"
_UNKNOWN = "# scoreline @ ADDRESS    <- put the address of its wheel or git repository here"
_PINS = "# Other versions of these can give other figures."
_LINE = re.compile(r"^(# )?scoreline(\[[\w,]*\])? *@.*$", re.MULTILINE)


def require_git() -> None:
    if shutil.which("git") is None:
        raise UserError("A study is a git repository, but git is not on PATH. Install git.")


def create_repository(study: Path, folder: Path, files: Iterable[str]) -> None:
    """Commit what is in `study`, which is to move to `folder`. Git is to ignore those of the user's
    own `files` that lie there, since it would offer to add them."""
    root, given = folder.resolve(), [Path(file).expanduser() for file in files]
    given = [file.parent.resolve() / file.name for file in given]
    private = [file.relative_to(root) for file in given if file.is_relative_to(root)]
    patterns = ["/" + re.sub(r"([\\*?\[ ])", r"\\\1", path.as_posix()) + "\n" for path in private]
    write_text(study / REQUIREMENTS, _renewed_requirements(f"{_HEADING}\n{_UNKNOWN}\n"))
    for name, text in (_SETTINGS | {".gitignore": _IGNORED + "".join(patterns)}).items():
        write_text(study / name, text)
    tracked = sorted(path.name for path in study.iterdir() if path.name != "data")
    tracked.append(str(paths.RAW / ".gitignore"))
    for file in sorted((study / paths.RAW).glob("*")):
        if file.name != ".gitignore":
            tracked.append(str(track_with_dvc(file).relative_to(study)))
    _must(study, "init", "--quiet")
    _must(study, "--literal-pathspecs", "add", "--force", "--", *tracked)
    # For this commit only: in the repository's settings it would hide the user's own, later.
    unset = [key for key in _STAND_IN if _git(study, "config", key).returncode]
    identity = [part for key in unset for part in ("-c", f"{key}={_STAND_IN[key]}")]
    _must(study, *identity, "commit", "--quiet", "--message", "Start a scoreline study")


def track_with_dvc(file: Path) -> Path:
    """Write the pointer that `dvc add` would. The first run puts the content into DVC's cache."""
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False))
    entry = {"md5": digest.hexdigest(), "size": file.stat().st_size, "hash": "md5"}
    YAML().dump({"outs": [entry | {"path": file.name}]}, pointer := Path(f"{file}.dvc"))
    return pointer


def renew_settings(study: Path) -> Iterator[str]:
    """Bring git's and DVC's settings and the requirements up to date, and say what changed."""
    ignored, attributes = study / ".gitignore", study / ".gitattributes"
    old = _text(ignored)
    if "!/data/raw/" not in old and (found := re.search(r"^/data/\*?$", old, re.M)):
        write_text(ignored, f"{old[: found.start()]}{_DATA}{old[found.end() :]}")
        yield ".gitignore now lets git see DVC's pointers in data/raw."
    if not attributes.exists():
        write_text(attributes, _SETTINGS[attributes.name])
        yield "Added .gitattributes."
    settings = _text(config := study / ".dvc/config")
    if "[core]\n" in settings and "autostage" not in settings:
        settings = settings.replace("[core]\n", "[core]\n    autostage = true\n", 1)
        write_text(config, settings)
        yield "DVC now stages its own files for git."
    if settings and not re.search(r"^\s*type\s*=", settings, re.M):
        has_section = "[cache]\n" in settings
        rest = f"{settings.rstrip()}\n{_COPIES}"
        write_text(config, settings.replace("[cache]\n", _COPIES, 1) if has_section else rest)
        yield "DVC now leaves your files in place when it caches them."
    if (lines := _text(study / REQUIREMENTS)) and not study.samefile(template_root()):
        write_text(study / REQUIREMENTS, renewed := _renewed_requirements(lines))
        if renewed != lines:
            yield f"{REQUIREMENTS} now pins this scoreline and its numeric packages."


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.is_file() else ""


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


def _renewed_requirements(old: str) -> str:
    """`old` with scoreline's line and the numeric packages' pins renewed. Other lines stay."""
    if address := installed_from():
        old = _LINE.sub(lambda line: f"scoreline{line[2] or ''} @ {address}", old, count=1)
    pins = {name: found for name, found in package_versions().items() if found}
    del pins["scoreline"]
    pinned = re.compile(rf"({'|'.join(pins)})(?![\w.-])", re.I)
    kept = [line for line in old.splitlines() if line != _PINS and not pinned.match(line)]
    return "\n".join([*kept, _PINS, *(f"{name}=={found}" for name, found in pins.items()), ""])


def installed_from() -> str | None:
    """This scoreline's address. Never its bare name: on a package index, that may be another's."""
    try:
        record = metadata.distribution("scoreline").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        record = None
    if record:
        return address_of(json.loads(record))
    is_checkout = (template_root() / "pyproject.toml").is_file()
    return template_root().resolve().as_uri() if is_checkout else None


def address_of(record: dict[str, Any]) -> str:
    """From the direct_url.json that an installer leaves (PEP 610)."""
    address = record["url"]
    if control := record.get("vcs_info"):
        address = f"{control['vcs']}+{address}@{control['commit_id']}"
    if folder := record.get("subdirectory"):
        address += f"#subdirectory={folder}"
    return address
