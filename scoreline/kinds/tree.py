"""One decision tree, by default small enough to read."""

from typing import Any

from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.encoding import Encoding
from scoreline.kinds.kind import Fit, Kind, Sample
from scoreline.kinds.sklearn_shared import check_estimator, fit_trees, smallest_leaf
from scoreline.statistics.disclosure import FEWEST_PEOPLE


def _estimator(task: TaskName) -> Any:
    return DecisionTreeRegressor() if task == "regression" else DecisionTreeClassifier()


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    params: dict[str, Any] = {"random_state": seed, "min_samples_leaf": FEWEST_PEOPLE}
    # A user who bounds the tree herself gets scikit-learn's defaults for the other bounds.
    if not {"max_depth", "max_leaf_nodes", "min_samples_leaf", "ccp_alpha"} & set(entry.params):
        params["max_leaf_nodes"] = max(16, 2 * sample.task.outputs)
        params["min_samples_leaf"] = max(FEWEST_PEOPLE, len(sample) // 200)
    estimator = _estimator(sample.task.name).set_params(**params | entry.params)
    return fit_trees(estimator, sample, entry, Encoding(means_above=None, reach=None))


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_estimator(_estimator(task), params, where)


KIND = Kind(
    fit, check, monotone=True, takes_blanks=True, follows_trend=True, smallest_leaf=smallest_leaf
)
