"""Spare a short run what the fitting libraries import and our use of them does not need."""

import builtins
import sys
from functools import reduce
from importlib import import_module
from types import SimpleNamespace
from typing import Any

# What these modules try to import and do without, for wrappers, pictures and sound.
# One that is loaded already costs nothing, and may be wanted: an external model can be a wrapper.
_OPTIONAL = {
    "lightgbm.compat": "sklearn",
    "sklearn.callback._progressbar": "rich",
    "keras.src.wrappers.fixes": "sklearn",
    "keras.src.wrappers.sklearn_wrapper": "sklearn",
    "keras.src.wrappers.utils": "sklearn",
    "keras.src.visualization.plot_image_gallery": "matplotlib",
    "keras.src.visualization.plot_bounding_box_gallery": "matplotlib",
    "keras.src.utils.audio_dataset_utils": "scipy.signal",
}
# scipy.stats is half of the time that scikit-learn takes to load. It imports these by name, only
# to call them. Any other name, or the first use of one of these, loads the real module.
_STATS_NAMES = {"chi2", "gmean", "rankdata", "spearmanr"}
# numpy loads these when they are named, and scipy names all that numpy has.
_NUMPY_TOOLS = {"numpy.f2py", "numpy.testing"}
_plain_import = builtins.__import__


class _OnUse:
    """Stands for a module, or for one of its members."""

    def __init__(self, module: str, *member: str) -> None:
        self._module, self._member = module, member

    def _real(self) -> Any:
        return reduce(getattr, self._member, import_module(self._module))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._real()(*args, **kwargs)


def _without_stats(name: str, members: set[str]) -> Any:
    """What an import statement needs in place of scipy.stats, or None for the real thing."""
    if name == "scipy.stats" and not members:
        # scipy loads a submodule when it is first named.
        return import_module("scipy")
    if name == "scipy.stats" and members <= _STATS_NAMES:
        return SimpleNamespace(**{member: _OnUse(name, member) for member in members})
    if name == "scipy" and "stats" in members:
        others = {member: getattr(import_module(name), member) for member in members - {"stats"}}
        return SimpleNamespace(stats=_OnUse("scipy.stats"), **others)
    return None


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    importer = str(globals.get("__name__")) if isinstance(globals, dict) and not level else ""
    extra = _OPTIONAL.get(importer)
    if extra and extra not in sys.modules and extra.split(".")[0] == name.split(".")[0]:
        raise ImportError(name)
    if importer.startswith("sklearn.") and (found := _without_stats(name, set(fromlist or ()))):
        return found
    if importer == "numpy" and name in _NUMPY_TOOLS:
        return SimpleNamespace(**{name.removeprefix("numpy."): _OnUse(name)})
    return _plain_import(name, globals, locals, fromlist, level)


def skip_unused_imports() -> None:
    """Only those libraries' own import statements change. `sys.modules` holds no stand-in."""
    builtins.__import__ = _import
