"""The models that a new study starts with."""

from typing import Any

from scoreline.core.schema import TaskName

# Above this many rows, the slow kinds cost far more time than they gain in a blend.
_LARGE = 500_000
_SLOW = {"scorecard", "glassbox", "forest", "mlp"}
_KINDS = {
    "binary": [
        "baseline",
        "logistic",
        "tree",
        "scorecard",
        "glassbox",
        "forest",
        "mlp",
        "boosting",
    ],
    "multiclass": ["baseline", "logistic", "tree", "glassbox", "forest", "mlp", "boosting"],
    "regression": ["baseline", "linear", "tree", "glassbox", "forest", "mlp", "boosting"],
}
_OPTIONS: dict[str, dict[str, Any]] = {"forest": {"params": {"extra_trees": True}}}


def default_models(task: TaskName, rows: int) -> dict[str, dict[str, Any]]:
    """Entries for `models`, each named after its kind."""
    kinds = [kind for kind in _KINDS[task] if rows <= _LARGE or kind not in _SLOW]
    return {kind: {"kind": kind, **_OPTIONS.get(kind, {})} for kind in kinds}
