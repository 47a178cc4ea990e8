"""Which code made a result: the library's own, by folder, and the numeric packages'."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import scoreline

# Each folder of the library, in import order, with the packages whose versions shape its results.
LAYERS = {
    "core": ["numpy", "scipy"],
    "tables": [
        "pandas",
        "pyarrow",
        "duckdb",
        "sqlglot",
        "python-calamine",
        "charset-normalizer",
        "scikit-learn",
    ],
    "models": ["lightgbm", "tensorflow", "keras", "optuna"],
    "analysis": [],
    "scoring": [],
    "report": ["matplotlib", "jinja2"],
}


@cache
def code_hash(layer: str) -> str:
    folder = Path(scoreline.__file__).parent / layer
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith("."):
            digest.update(path.relative_to(folder).as_posix().encode() + b"\0")
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def layers_up_to(last: str) -> list[str]:
    return list(LAYERS)[: list(LAYERS).index(last) + 1]


@cache
def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def package_versions(layers: Iterable[str]) -> dict[str, str | None]:
    """Versions of the packages behind these layers; None for one that is not installed."""
    packages = [package for layer in layers for package in LAYERS[layer]]
    return {"scoreline": scoreline.__version__} | {name: _installed(name) for name in packages}


def code_versions(last_layer: str) -> dict[str, str | None]:
    """All the code that a result of this layer can depend on."""
    layers = layers_up_to(last_layer)
    return package_versions(layers) | {f"scoreline/{name}": code_hash(name) for name in layers}
