"""The models that a new study starts with.

Each beyond the plain kinds earned its place in the blend, in cross-validation across tables.
"""

import math
from copy import deepcopy
from typing import Any, Literal, get_args

from scoreline.core.schema import TaskName
from scoreline.kinds.kind import ALL_TASKS, READS_TEXT
from scoreline.new_study.survey import Survey
from scoreline.splitting.choose_inputs import holds_text, why_not_words

Models = dict[str, dict[str, Any]]
Effort = Literal["quick", "normal", "best"]
EFFORTS = get_args(Effort)
# By task, the sizes of table for which a model is worth its time: above the first number of rows,
# and up to the second.
_Sizes = dict[TaskName, tuple[float, float]]


def _for(*tasks: TaskName, above: float = 0, up_to: float = math.inf) -> _Sizes:
    return dict.fromkeys(tasks or ALL_TASKS, (above, up_to))


def _boosting(**params: object) -> dict[str, Any]:
    return {"kind": "boosting", "params": params}


def _network(**params: object) -> dict[str, Any]:
    schedule = {"learning_rate": 0.006, "schedule": "cosine", "weight_decay": 0.1}
    shape = {"layers": [128, 128], "dropout": 0.1, "frequency": 0.3}
    return {"kind": "mlp", "scale": "robust", "params": shape | schedule | params}


# Random cuts suit the many like columns that interactions make.
_PAIRED = {"interactions": True, "extra_trees": True}
# At the best effort, the kinds whose fits differ by chance are averaged over this many seeds.
_SEEDS, _MOST_SEEDED_ROWS = {"boosting": 3, "kernel": 3, "mlp": 4}, 200_000
_EXTRA_TREES = {"kind": "forest", "params": {"extra_trees": True}}
_DEEP_NETWORK = _network(layers=[128, 128, 128], dropout=0.05, early_stopping=False)
_CLASSES: tuple[TaskName, ...] = ("binary", "multiclass")
# Each with the least effort that brings it in.
_DEFAULTS: dict[str, tuple[Effort, dict[str, Any], _Sizes]] = {
    "baseline": ("quick", {"kind": "baseline"}, _for()),
    "logistic": ("quick", {"kind": "logistic"}, _for(*_CLASSES)),
    "linear": ("quick", {"kind": "linear"}, _for("regression")),
    "tree": ("normal", {"kind": "tree"}, _for()),
    "scorecard": ("normal", {"kind": "scorecard"}, _for("binary", up_to=500_000)),
    "glassbox": ("normal", {"kind": "glassbox"}, _for("binary", "regression", up_to=500_000)),
    "forest": ("quick", _EXTRA_TREES, _for("multiclass", up_to=10_000)),
    "kernel": ("quick", {"kind": "kernel"}, _for(up_to=50_000)),
    # The other kernel sees only ranks, while a price goes on rising with a large area or weight.
    "kernel_in_units": (
        "normal",
        {"kind": "kernel", "scale": "standard"},
        _for("regression", up_to=10_000),
    ),
    # On small tables this slow one adds nothing to the others, unless there are many classes.
    "mlp": (
        "normal",
        _network(dropout=0.2, weight_decay=0.3),
        _for(above=4_000, up_to=500_000) | _for("multiclass", up_to=500_000),
    ),
    # Sharp turns show in a number, and are lost in the noise of a class.
    "periodic_mlp": (
        "normal",
        _network(frequency=1.0, early_stopping=False),
        _for("regression", above=1_000, up_to=500_000),
    ),
    "deep_mlp": ("best", _DEEP_NETWORK, _for("regression", up_to=500_000)),
    "smooth_mlp": ("best", _network(frequency=0.1, activation="silu"), _for(up_to=500_000)),
    "robust_kernel": ("best", {"kind": "kernel", "scale": "robust"}, _for(up_to=50_000)),
    "boosting": ("quick", {"kind": "boosting"}, _for()),
    "paired_boosting": ("quick", _boosting(**_PAIRED, num_leaves=48), _for(up_to=200_000)),
    "deep_boosting": (
        "normal",
        _boosting(**_PAIRED, num_leaves=127, min_data_in_leaf=10),
        _for("regression", above=15_000, up_to=100_000),
    ),
    "small_paired_boosting": ("best", _boosting(interactions=True), _for(up_to=500_000)),
    "extra_boosting": ("best", _boosting(extra_trees=True, num_leaves=48), _for(up_to=100_000)),
}


def default_models(
    task: TaskName, rows: int, effort: Effort = "normal", by_time: bool = False
) -> Models:
    """Entries for `models`. `by_time` says that the test rows are the latest.

    >>> list(default_models("binary", 5_000, "quick"))
    ['baseline', 'logistic', 'kernel', 'boosting', 'paired_boosting']
    """
    models = {
        name: deepcopy(entry)
        for name, (least, entry, sizes) in _DEFAULTS.items()
        if EFFORTS.index(least) <= EFFORTS.index(effort)
        and task in sizes
        and sizes[task][0] < rows <= sizes[task][1]
    }
    for entry in models.values():
        if effort == "best" and entry["kind"] in _SEEDS and rows <= _MOST_SEEDED_ROWS:
            entry["seeds"] = _SEEDS[entry["kind"]]
    if by_time and task == "regression":
        # Each other model takes the way that suits it best. These two give the blend both.
        models["boosting"]["follow_trend"] = False
        models["trend_boosting"] = _boosting(num_leaves=31) | {"follow_trend": True}
    return models


# The models of a new study whose table holds text.


def text_columns(survey: Survey) -> list[str]:
    columns = {name: survey.frame[name] for name in survey.inputs()}
    allowed, texts = survey.roles.listed("allow"), [n for n in columns if holds_text(columns[n])]
    return [name for name in texts if name in allowed or not why_not_words(columns[name])]


def with_words(models: Models, only_text: bool) -> Models:
    if only_text:
        models = {n: one for n, one in models.items() if one["kind"] in ("baseline", *READS_TEXT)}
    return models | {"words": {"kind": "words"}}
