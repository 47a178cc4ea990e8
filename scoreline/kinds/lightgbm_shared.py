"""For the kinds built on LightGBM: the params that a user may set, and its trees as data."""

from functools import cache
from typing import Any

import lightgbm as lgb
import numpy as np

from scoreline.core.errors import UserError, unknown
from scoreline.core.parallel import threads_per_job
from scoreline.core.schema import TaskName
from scoreline.kinds.kind import refuse_unknown, without
from scoreline.model.forms.trees import LARGEST_THRESHOLD, Tree, Trees, too_large_for_shap
from scoreline.statistics.metrics import POWERS

OBJECTIVES = {
    "binary": ["binary"],
    "multiclass": ["multiclass"],
    "regression": ["regression", "regression_l1", "huber", "fair", "quantile", "mape"],
}
# These set each leaf to a quantile after its tree has grown, so they cannot keep to a direction.
NEVER_MONOTONE = {"regression_l1", "quantile", "mape"}
# The `advanced` method lets a score run against its direction where an input has blanks.
_CHOICES = {"boosting": ["gbdt", "dart"], "monotone_constraints_method": ["basic", "intermediate"]}
STOPPING = {"num_iterations", "early_stopping_round"}
# The rest are set by scoreline, read files, count design columns, or do not fit the stored form.
# Quantised gradients are left out too: they crash beside bagging, and break monotone constraints.
_ALLOWED = """
    learning_rate num_leaves max_depth num_iterations early_stopping_round min_data_in_leaf
    min_sum_hessian_in_leaf min_gain_to_split max_delta_step path_smooth lambda_l1 lambda_l2
    feature_fraction feature_fraction_bynode bagging_fraction bagging_freq pos_bagging_fraction
    neg_bagging_fraction data_sample_strategy top_rate other_rate extra_trees max_bin
    min_data_in_bin bin_construct_sample_cnt monotone_constraints_method monotone_penalty
    cegb_tradeoff cegb_penalty_split objective alpha fair_c is_unbalance scale_pos_weight
    boost_from_average boosting drop_rate max_drop skip_drop uniform_drop xgboost_dart_mode
    verbosity seed bagging_seed feature_fraction_seed extra_seed drop_seed data_random_seed
"""


@cache
def _main_names() -> dict[str, str]:
    """LightGBM has many spellings of each parameter; this maps them all to the main one."""
    aliases = lgb.basic._ConfigAliases._get_all_param_aliases()
    return {alias: name for name, all_of in aliases.items() for alias in all_of}


def canonical(params: dict[str, Any]) -> dict[str, Any]:
    """Under their main names, without those that are None. A kind's own params keep theirs."""
    return {_main_names().get(k, k): value for k, value in params.items() if value is not None}


def takes_deviance(params: dict[str, Any]) -> bool:
    return not canonical(params).get("objective")


def smallest_leaf(params: dict[str, Any]) -> float | None:
    return canonical(params).get("min_data_in_leaf")


def loss_settings(task: TaskName, power: float) -> dict[str, Any]:
    """LightGBM's `poisson` doubles the curvature, and so halves each step. Its `tweedie` at a
    power of 1 does not, but then has no finite loss to stop on."""
    if not power:
        return {"objective": OBJECTIVES[task][0]}
    if power == POWERS["gamma"]:
        return {"objective": "gamma"}
    metric = "poisson" if power == POWERS["poisson"] else "tweedie"
    return {"objective": "tweedie", "tweedie_variance_power": power, "metric": metric}


def rounds_are_fixed(settings: dict[str, Any]) -> bool:
    """Whether canonical settings give a number of rounds, and do not ask to stop before it."""
    return STOPPING & settings.keys() == {"num_iterations"}


def check_lightgbm(
    params: dict[str, Any], task: TaskName, where: str, own: tuple[str, ...] = ()
) -> None:
    """`own` names the kind's own parameters, which it checks itself."""
    main = _ALLOWED.split()
    aliases = sorted(alias for alias, name in _main_names().items() if name in main)
    refuse_unknown(params, dict.fromkeys([*own, *main, *aliases]), where)
    params = without(params, *own)
    if len({_main_names()[name] for name in params}) < len(params):
        raise UserError(f"params.yaml: {where} sets one parameter under two of its names.")
    given = canonical(params)
    for name, types in (("learning_rate", (int, float)), ("num_iterations", (int,))):
        if name in given and not (type(given[name]) in types and given[name] > 0):
            noun = "number" if float in types else "whole number"
            raise UserError(f"params.yaml: {where}: {name} must be a {noun} above 0.")
    for name, choices in ({"objective": OBJECTIVES[task]} | _CHOICES).items():
        if given.get(name, choices[0]) not in choices:
            raise unknown(f"params.yaml: {where}.{name}", given[name], choices, "value")
    if given.get("boosting") == "dart" and not rounds_are_fixed(given):
        raise UserError(f"params.yaml: {where}: dart cannot stop early. Give n_estimators alone.")
    objective = given.get("objective", "regression" if task == "regression" else "binary")
    trial = without(given, *STOPPING) | {
        "objective": "binary" if objective == "multiclass" else objective,
        "verbosity": -1,
        "num_threads": threads_per_job(),
    }
    try:
        # LightGBM checks values, and whether they go together, only when it builds something.
        lgb.Booster(trial, lgb.Dataset(np.zeros((2, 1)), [0, 1], params=trial))
    except lgb.basic.LightGBMError as error:
        raise UserError(f"params.yaml: {where}: LightGBM says: {error}") from None


def from_lightgbm(booster: lgb.Booster) -> Trees:
    """The same sums in the stored form. Needs numeric splits only, and NaN for a blank."""
    text = booster.model_to_string().partition("end of trees")[0]
    trees = [_lightgbm_tree(block) for block in text.split("\nTree=")[1:]]
    return Trees(
        outputs=booster.num_model_per_iteration(),
        width=booster.num_feature(),
        trees=trees,
        along_paths=too_large_for_shap([len(tree.leaf_value) for tree in trees]),
    )


def _lightgbm_tree(block: str) -> Tree:
    fields = dict(line.split("=") for line in block.splitlines()[1:] if line)

    def numbers(key: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(fields[key].split(), dtype=dtype)

    threshold = numbers("threshold", np.float64).clip(-LARGEST_THRESHOLD, LARGEST_THRESHOLD)
    decision = numbers("decision_type")
    # Where training had no NaN, LightGBM reads one as zero.
    blank_left = np.where(decision & 8, decision & 2 > 0, threshold >= 0)
    return Tree(
        column=numbers("split_feature"),
        threshold=threshold,
        blank_left=blank_left,
        left=numbers("left_child"),
        right=numbers("right_child"),
        split_rows=numbers("internal_count").clip(1),
        leaf_rows=numbers("leaf_count").clip(1),
        leaf_value=numbers("leaf_value", np.float64),
    )
