"""Run LightGBM, with the number of rounds chosen inside the fit."""

from functools import cache
from typing import Any

import lightgbm as lgb
import numpy as np

from scoreline.core.errors import UserError, unknown
from scoreline.core.schema import TaskName
from scoreline.core.threads import threads_per_job
from scoreline.models.sample import Sample

_MOST_ROUNDS = 2_000
_INNER_FOLDS = 5
# Below this, one holdout is too noisy to stop on; above the second, a refit gains nothing.
_SMALL, _LARGE = 5_000, 200_000
# A refit that may slow down aims at this many rounds, and at no lower rate than this.
_AIMED_ROUNDS, _SLOWEST = 500, 0.02
_OBJECTIVES = {
    "binary": ["binary"],
    "multiclass": ["multiclass"],
    "regression": ["regression", "regression_l1", "huber", "fair", "quantile", "mape"],
}
# Set by scoreline, or at odds with the stored form.
_RESERVED = {
    "categorical_feature",
    "linear_tree",
    "metric",
    "monotone_constraints",
    "num_class",
    "num_threads",
    "reg_sqrt",
    "sigmoid",
    "zero_as_missing",
    "forcedsplits_filename",
    "forcedbins_filename",
    "machines",
    "machine_list_filename",
    "num_machines",
    "parser_config_file",
    "tree_learner",
}


@cache
def _main_names() -> dict[str, str]:
    """LightGBM has many spellings of each parameter; this maps them all to the main one."""
    aliases = lgb.basic._ConfigAliases._get_all_param_aliases()
    return {alias: name for name, all_of in aliases.items() for alias in all_of}


def canonical(params: dict[str, Any]) -> dict[str, Any]:
    return {_main_names()[key]: value for key, value in params.items() if value is not None}


def check_lightgbm(params: dict[str, Any], task: TaskName, where: str) -> None:
    allowed = [alias for alias, name in _main_names().items() if name not in _RESERVED]
    for name in params:
        if name not in allowed:
            common = ["learning_rate", "num_leaves", "max_depth", "n_estimators", "lambda_l2"]
            names = dict.fromkeys([*common, "min_data_in_leaf", "feature_fraction", *allowed])
            raise unknown(f"params.yaml: {where}.{name}", name, names, "parameter")
    given = canonical(params)
    for name, types in (("learning_rate", (int, float)), ("num_iterations", (int,))):
        if name in given and not (type(given[name]) in types and given[name] > 0):
            noun = "number" if float in types else "whole number"
            raise UserError(f"params.yaml: {where}: {name} must be a {noun} above 0.")
    for name, choices in {"objective": _OBJECTIVES[task], "boosting": ["gbdt", "dart"]}.items():
        if given.get(name, choices[0]) not in choices:
            raise unknown(f"params.yaml: {where}.{name}", given[name], choices, "value")
    quiet = {"objective": "l2", "verbose": -1, "num_threads": threads_per_job()}
    try:
        # LightGBM checks values only when it builds something.
        lgb.Dataset(np.zeros((2, 1)), [0, 1], params=given | quiet).construct()
    except lgb.basic.LightGBMError as error:
        raise UserError(f"params.yaml: {where}: LightGBM says: {error}") from None


def boost(
    design: np.ndarray,
    sample: Sample,
    defaults: dict[str, Any],
    params: dict[str, Any],
    signs: np.ndarray,
    seed: int,
    slow_down: bool = False,
) -> tuple[lgb.Booster, dict[str, Any]]:
    """A booster and its details. `params` are the user's; `signs` are the monotone constraints.

    A number of rounds given without `early_stopping_round` is run in full. With `slow_down`, the
    stopping round is found in large steps, and the refit covers the same ground in smaller ones.
    """
    settings = {
        "objective": _OBJECTIVES[sample.task.name][0],
        "num_class": sample.task.outputs,
        "seed": seed,
        "num_threads": threads_per_job(),
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "min_data_in_bin": 1 if len(sample) < 1000 else 3,
        "verbosity": -1,
        **({"monotone_constraints": signs.tolist()} if signs.any() else {}),
        **canonical(defaults),
        **canonical(params),
    }
    fixed = "num_iterations" in settings and "early_stopping_round" not in settings
    rounds = settings.pop("num_iterations", _MOST_ROUNDS)
    patience = settings.pop("early_stopping_round", max(20, round(1.5 / settings["learning_rate"])))
    try:
        data = lgb.Dataset(design, sample.y, weight=sample.sample_weight, params=settings)
        if not fixed and patience > 0:
            booster, rounds = _stop_early(data.construct(), sample, settings, rounds, patience)
            if len(sample) >= _LARGE and not sample.in_time_order:
                return booster, {"rounds": rounds, "learning_rate": settings["learning_rate"]}
            if slow_down:
                settings["learning_rate"], rounds = _slowed(settings["learning_rate"], rounds)
        details = {"rounds": rounds, "learning_rate": settings["learning_rate"]}
        return lgb.train(settings, data, rounds), details
    except lgb.basic.LightGBMError as error:
        raise UserError(f"params.yaml: LightGBM refused a model's params: {error}") from None


def _slowed(rate: float, rounds: int) -> tuple[float, int]:
    """A lower rate and its rounds. Small steps overfit later, so they go a little further."""
    slower = round(float(np.clip(rate * rounds / _AIMED_ROUNDS, _SLOWEST, rate)), 3)
    return slower, round(rounds * (rate / slower) ** 1.05)


def _stop_early(
    data: lgb.Dataset, sample: Sample, settings: dict[str, Any], most: int, patience: int
) -> tuple[lgb.Booster, int]:
    """The best round on inner holdouts, and the first holdout's booster at that round."""
    large = len(sample) >= _LARGE
    folds = sample.inner_folds(10 if large else _INNER_FOLDS, settings["seed"])
    holdouts = 3 if len(sample) < _SMALL and not sample.in_time_order else 1
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(holdouts)]
    stop = lgb.early_stopping(patience, verbose=False)
    found: Any = lgb.cv(settings, data, most, splits, callbacks=[stop], return_cvbooster=True)
    boosters = found.pop("cvbooster")
    best = int(np.argmin(next(iter(found.values())))) + 1
    boosters.boosters[0].best_iteration = best
    # All the rows bear a few more rounds than four fifths of them did.
    return boosters.boosters[0], best if large else min(most, round(best * 1.15))
