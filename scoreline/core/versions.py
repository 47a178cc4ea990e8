"""Which code made a result: the library's own files, and the versions of the numeric packages."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from scoreline.core.release import LIBRARY, VERSION

# The packages whose versions shape results, by the names that they are imported under.
PACKAGES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    "duckdb": "duckdb",
    "sqlglot": "sqlglot",
    "python_calamine": "python-calamine",
    "chardet": "chardet",
    "pyreadstat": "pyreadstat",
    "sklearn": "scikit-learn",
    "lightgbm": "lightgbm",
    "tensorflow": "tensorflow",
    "keras": "keras",
    "optuna": "optuna",
    "matplotlib": "matplotlib",
    "jinja2": "jinja2",
}
# Parsing the library would add half a second to every run. The formatter keeps imports to these
# two shapes, and a test holds what is found against a real parser.
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.M)


def package_versions(imported: Iterable[str] = PACKAGES) -> dict[str, str | None]:
    """The versions of scoreline and of these numeric packages; None for one not installed."""
    names = set(imported)
    found = {name: _installed(name) for key, name in PACKAGES.items() if key in names}
    return {"scoreline": VERSION} | found


def code_versions(*starts: Path) -> dict[str, str | None]:
    """All that a result of these files or folders can depend on: packages, and a hash a folder."""
    files = files_behind(*starts)
    imported = {name.partition(".")[0] for path in files for name in _imports(path)}
    digests: dict[str, hashlib._Hash] = {}
    # A stage's script is DVC's to watch.
    for path in sorted(path for path in files if path.parent.name != "stages"):
        name = path.relative_to(LIBRARY)
        digest = digests.setdefault(name.parts[0], hashlib.sha256())
        digest.update(f"{name.as_posix()}\0{_text(path)}".encode())
    return package_versions(imported) | {k: one.hexdigest()[:16] for k, one in digests.items()}


def files_behind(*starts: Path) -> set[Path]:
    """These files, those in these folders, and all of the library that they import at any depth."""
    waiting = [path for start in starts for path in (start, *start.rglob("*")) if _is_source(path)]
    found: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += [file for name in _imports(path) for file in _files_of(name)]
            if "jinja2" in _imports(path):
                waiting += filter(_is_source, path.parent.glob("templates/*"))
    return found


def _is_source(path: Path) -> bool:
    return path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")


@cache
def _files_of(module: str) -> list[Path]:
    # The package's own file only hands out the version and the public functions.
    if not module.startswith("scoreline."):
        return []
    place = LIBRARY.joinpath(*module.split(".")[1:])
    # A module's data lies beside it, under the same name.
    files = (place.with_suffix(".py"), place.with_suffix(".toml"), place / "__init__.py")
    return [path for path in files if path.is_file()]


@cache
def _imports(path: Path) -> list[str]:
    names = []
    for module, members, alone in _IMPORT.findall(_text(path) if path.suffix == ".py" else ""):
        names += [module or alone, *(f"{module}.{one}" for one in re.findall(r"\w+", members))]
    return names


@cache
def _text(path: Path) -> str:
    """With one kind of line ending, whichever git has checked out."""
    return path.read_text(encoding="utf-8")


@cache
def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
