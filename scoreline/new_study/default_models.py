"""The models that a new study starts with.

Each beyond the plain kinds earned its place in the blend, in cross-validation across tables.
"""

import math
from typing import Any, NamedTuple

from scoreline.core.schema import TaskName
from scoreline.kinds.kind import ALL_TASKS

_CLASSES: tuple[TaskName, ...] = ("binary", "multiclass")


class _Default(NamedTuple):
    entry: dict[str, Any]
    # Above this many rows, it costs far more time than it gains.
    most_rows: float = math.inf
    tasks: tuple[TaskName, ...] = ALL_TASKS


_WIDER_NETWORK = {"layers": [128, 128], "activation": "silu", "dropout": 0.3}
_RANDOM_CUTS = {"extra_trees": True, "num_leaves": 48}
# Trees that never look at the outcome to split average a case's near neighbours.
_BLIND_CUTS = {"extra_trees": True, "max_features": 1}
_DEFAULTS = {
    "baseline": _Default({"kind": "baseline"}),
    "logistic": _Default({"kind": "logistic"}, tasks=_CLASSES),
    "linear": _Default({"kind": "linear"}, tasks=("regression",)),
    "tree": _Default({"kind": "tree"}),
    "scorecard": _Default({"kind": "scorecard"}, 500_000, ("binary",)),
    "glassbox": _Default({"kind": "glassbox"}, 500_000, ("binary", "regression")),
    "forest": _Default({"kind": "forest", "params": {"extra_trees": True}}, 50_000),
    "random_trees": _Default({"kind": "forest", "params": _BLIND_CUTS}, 10_000, ("binary",)),
    "kernel": _Default({"kind": "kernel"}, 50_000),
    "mlp": _Default({"kind": "mlp", "params": _WIDER_NETWORK}, 500_000),
    "boosting": _Default({"kind": "boosting"}),
    "extra_boosting": _Default({"kind": "boosting", "params": _RANDOM_CUTS}, 100_000),
}
# Below this many rows, the slow network adds nothing to the kernel, unless there are many classes.
_NETWORK_ROWS = 4_000


def default_models(task: TaskName, rows: int) -> dict[str, dict[str, Any]]:
    """Entries for `models`."""
    suited = {n: d for n, d in _DEFAULTS.items() if task in d.tasks and rows <= d.most_rows}
    if rows < _NETWORK_ROWS and task != "multiclass":
        del suited["mlp"]
    return {name: default.entry for name, default in suited.items()}
