"""Shorten the start of a process that is ours alone: a stage or a command, never a user's."""

import atexit
import gc
import os
import sys
import traceback
from typing import Any


class _LightGBMAlone:
    """LightGBM imports scikit-learn where it can, for wrappers that we never use."""

    @staticmethod
    def find_spec(name: str, *_: Any) -> None:
        importers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if name == "sklearn" and "lightgbm.compat" in importers:
            raise ImportError(name)


def start_quickly() -> None:
    # A short run is mostly imports, and a quarter of that is the garbage collector searching
    # modules that hold no garbage: again and again as they load, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # pydantic would read every installed package's entry points, for plugins that we do not use.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    sys.meta_path.insert(0, _LightGBMAlone)
