"""A random forest or, with `extra_trees: true`, extremely randomised trees."""

from typing import Any

import numpy as np
from sklearn import ensemble

from scoreline.core.parallel import threads_per_job
from scoreline.core.schema import Entry, Scale, TaskName
from scoreline.kinds.encoding import Encoding
from scoreline.kinds.kind import Fit, Kind, Sample, without
from scoreline.kinds.sklearn_shared import check_estimator, fit_trees, smallest_leaf
from scoreline.statistics.disclosure import FEWEST_PEOPLE

_ROWS_A_TREE = 8_000


def _estimator(params: dict[str, Any], task: TaskName) -> Any:
    family = "ExtraTrees" if params.get("extra_trees") else "RandomForest"
    return getattr(ensemble, family + ("Regressor" if task == "regression" else "Classifier"))()


def _columns_a_split(sample: Sample, params: dict[str, Any]) -> float | str:
    if params.get("extra_trees") and sample.task.name != "binary":
        # Each column offers just one random cut, so more of them must compete.
        return min(0.7, 4 / len(sample.inputs) ** 0.5)
    return 0.33 if sample.task.name == "regression" else "sqrt"


def _defaults(sample: Sample, params: dict[str, Any]) -> dict[str, Any]:
    """Trees whose size, and so the cost of fitting and explaining them, stops growing with rows.

    A user who bounds the trees herself gets scikit-learn's defaults for the rest, but for the leaf.
    """
    defaults: dict[str, Any] = {"min_samples_leaf": FEWEST_PEOPLE}
    if {"max_depth", "max_leaf_nodes", "min_samples_leaf", "bootstrap"} & set(params):
        return defaults
    defaults["max_features"] = _columns_a_split(sample, params)
    if len(sample) > _ROWS_A_TREE:
        defaults |= {"bootstrap": True, "max_samples": _ROWS_A_TREE}
        defaults |= {} if params.get("extra_trees") else {"min_samples_leaf": 20}
    return defaults


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    params = _defaults(sample, entry.params) | without(entry.params, "extra_trees")
    # scikit-learn draws one seed a tree, in turn, so a forest's later trees can grow alone.
    own_seed = params.pop("random_state", None)
    random = np.random.RandomState(seed if own_seed is None else own_seed)
    random.randint(np.iinfo(np.int32).max, size=sample.grown)
    estimator = _estimator(entry.params, sample.task.name).set_params(**params)
    count = estimator.n_estimators - sample.grown
    estimator.set_params(n_estimators=count, random_state=random, n_jobs=threads_per_job())
    # Extra trees draw cuts evenly over a range, which a long tail would fill with useless ones.
    scale: Scale = "rank" if entry.params.get("extra_trees") else "none"
    return fit_trees(estimator, sample, entry, Encoding(scale, means_above=12, reach=None))


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_estimator(_estimator(params, task), params, where, ("extra_trees",))


KIND = Kind(
    fit,
    check,
    monotone=True,
    takes_blanks=True,
    follows_trend=True,
    smallest_leaf=smallest_leaf,
    size_parameter="n_estimators",
)
