"""The models that a new study starts with.

Each beyond the plain kinds earned its place in the blend, in cross-validation across tables.
"""

import math
from typing import Any, NamedTuple

from scoreline.core.schema import TaskName
from scoreline.models.kind import ALL_TASKS

_CLASSES: tuple[TaskName, ...] = ("binary", "multiclass")
_NUMBER: tuple[TaskName, ...] = ("regression",)


class _Default(NamedTuple):
    name: str
    entry: dict[str, Any]
    # Above this many rows, it costs far more time than it gains.
    most_rows: float = math.inf
    tasks: tuple[TaskName, ...] = ALL_TASKS


_WIDER_NETWORK = {"layers": [128, 128], "activation": "silu", "dropout": 0.3}
_RANDOM_CUTS = {"extra_trees": True, "num_leaves": 48, "feature_fraction": 0.6}
_CUTS_OF_ALL = _RANDOM_CUTS | {"feature_fraction": 1.0}
# Trees that never look at the outcome to split average a case's near neighbours.
_BLIND_CUTS = {"extra_trees": True, "max_features": 1}
_DEFAULTS = [
    _Default("baseline", {"kind": "baseline"}),
    _Default("logistic", {"kind": "logistic"}, tasks=_CLASSES),
    _Default("linear", {"kind": "linear"}, tasks=_NUMBER),
    _Default("tree", {"kind": "tree"}),
    _Default("scorecard", {"kind": "scorecard"}, 500_000, ("binary",)),
    _Default("glassbox", {"kind": "glassbox"}, 500_000, ("binary", "regression")),
    _Default("forest", {"kind": "forest", "params": {"extra_trees": True}}, 50_000),
    _Default("random_trees", {"kind": "forest", "params": _BLIND_CUTS}, 10_000, ("binary",)),
    _Default("mlp", {"kind": "mlp", "params": _WIDER_NETWORK}, 500_000),
    _Default("boosting", {"kind": "boosting"}),
    _Default("extra_boosting", {"kind": "boosting", "params": _RANDOM_CUTS}, 100_000, _CLASSES),
    _Default("extra_boosting", {"kind": "boosting", "params": _CUTS_OF_ALL}, 100_000, _NUMBER),
]


def default_models(task: TaskName, rows: int) -> dict[str, dict[str, Any]]:
    """Entries for `models`."""
    return {d.name: d.entry for d in _DEFAULTS if task in d.tasks and rows <= d.most_rows}
