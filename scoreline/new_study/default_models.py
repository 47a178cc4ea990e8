"""The models that a new study starts with.

Each beyond the plain kinds earned its place in the blend, in cross-validation across tables.
"""

import math
from typing import Any

from scoreline.core.schema import TaskName
from scoreline.kinds.kind import ALL_TASKS, READS_TEXT
from scoreline.new_study.survey import Survey
from scoreline.splitting.text_columns import holds_text, why_not_words

# By task, the sizes of table for which a model is worth its time: above the first number of rows,
# and up to the second.
_Sizes = dict[TaskName, tuple[float, float]]


def _for(*tasks: TaskName, above: float = 0, up_to: float = math.inf) -> _Sizes:
    return dict.fromkeys(tasks or ALL_TASKS, (above, up_to))


_WIDER_NETWORK = {"layers": [128, 128], "activation": "silu", "dropout": 0.3}
_RANDOM_CUTS = {"extra_trees": True, "num_leaves": 48}
# Trees that never look at the outcome to split average a case's near neighbours.
_BLIND_CUTS = {"extra_trees": True, "max_features": 1}
_DEFAULTS: dict[str, tuple[dict[str, Any], _Sizes]] = {
    "baseline": ({"kind": "baseline"}, _for()),
    "logistic": ({"kind": "logistic"}, _for("binary", "multiclass")),
    "linear": ({"kind": "linear"}, _for("regression")),
    "tree": ({"kind": "tree"}, _for()),
    "scorecard": ({"kind": "scorecard"}, _for("binary", up_to=500_000)),
    "glassbox": ({"kind": "glassbox"}, _for("binary", "regression", up_to=500_000)),
    "forest": (
        {"kind": "forest", "params": {"extra_trees": True}},
        _for(up_to=50_000) | _for("binary", above=10_000, up_to=50_000),
    ),
    "random_trees": ({"kind": "forest", "params": _BLIND_CUTS}, _for("binary", up_to=10_000)),
    "kernel": ({"kind": "kernel"}, _for(up_to=50_000)),
    # The other kernel sees only ranks, while a price goes on rising with a large area or weight.
    "kernel_in_units": ({"kind": "kernel", "scale": "standard"}, _for("regression", up_to=10_000)),
    # On small tables these two slow ones add nothing to the others, unless there are many classes.
    "mlp": (
        {"kind": "mlp", "params": _WIDER_NETWORK},
        _for(above=4_000, up_to=500_000) | _for("multiclass", up_to=500_000),
    ),
    "boosting": ({"kind": "boosting"}, _for()),
    "extra_boosting": (
        {"kind": "boosting", "params": _RANDOM_CUTS},
        _for(above=10_000, up_to=100_000) | _for("multiclass", up_to=100_000),
    ),
}


def default_models(task: TaskName, rows: int) -> dict[str, dict[str, Any]]:
    """Entries for `models`."""
    return {
        name: entry
        for name, (entry, sizes) in _DEFAULTS.items()
        if task in sizes and sizes[task][0] < rows <= sizes[task][1]
    }


# The models of a new study whose table holds text.

Models = dict[str, dict[str, Any]]


def text_columns(survey: Survey) -> list[str]:
    columns = {name: survey.frame[name] for name in survey.inputs()}
    return [name for name, one in columns.items() if holds_text(one) and not why_not_words(one)]


def with_words(models: Models, only_text: bool) -> Models:
    if only_text:
        models = {n: one for n, one in models.items() if one["kind"] in ("baseline", *READS_TEXT)}
    return models | {"words": {"kind": "words"}}
