"""Run LightGBM, with the number of rounds chosen inside the fit."""

import math
from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.threads import threads_per_job
from scoreline.kinds.boosting.lightgbm_params import (
    NEVER_MONOTONE,
    canonical,
    loss_settings,
    rounds_are_fixed,
)
from scoreline.kinds.sample import Sample

_MOST_ROUNDS = 2_000
_INNER_FOLDS = 5
# Below this, one holdout is too noisy to stop on; above the second, a refit gains nothing.
_SMALL, _LARGE = 5_000, 200_000
# A refit that may slow down aims at this many rounds, and at no more than this many trees.
_AIMED_ROUNDS, _AIMED_TREES = 500, 2_000
# A tree sees only some columns. Patience lasts until each has been offered this often on average,
# which leaves fewer than one in a hundred unseen.
_LOOKS_BEFORE_STOPPING = 5
# A column takes about ten steps to be learned. Where trees see under half of the columns and stop
# sooner, most of them had only noise to split on, so trees that see every column are tried too.
_LOOKS_TO_LEARN, _FEW_COLUMNS = 10, 0.5
# A random cut seldom falls where the best one would.
_RANDOM_CUTS_A_LOOK = 3


@dataclass(frozen=True)
class _Stop:
    # The first holdout's booster, at the best round.
    booster: lgb.Booster
    # For a refit on all the rows.
    rounds: int
    loss: float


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
        **loss_settings(sample.task.name, sample.power),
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
    if signs.any() and settings["objective"] in NEVER_MONOTONE:
        raise UserError(
            f"params.yaml: the objective {settings['objective']} cannot honour columns.monotone. "
            "Use huber, which also resists outliers."
        )
    fixed = rounds_are_fixed(settings)
    rounds = settings.pop("num_iterations", _MOST_ROUNDS)
    patience = settings.pop("early_stopping_round", None)
    booster = None
    try:
        data = lgb.Dataset(design, sample.y, weight=sample.sample_weight, params=settings)
        if not fixed and (patience is None or patience > 0):
            stop = _stop_early(data.construct(), sample, settings, rounds, patience)
            if _hasty(stop, settings) and "feature_fraction" not in canonical(params):
                whole = settings | {"feature_fraction": 1.0}
                again = _stop_early(data, sample, whole, rounds, patience)
                if again.loss < stop.loss:
                    stop, settings = again, whole
            rounds = stop.rounds
            if len(sample) >= _LARGE and not sample.in_time_order:
                booster = stop.booster
            elif slow_down:
                rate = settings["learning_rate"]
                settings["learning_rate"], rounds = _slowed(rate, rounds, sample)
        booster = booster or lgb.train(settings, data, rounds)
    except lgb.basic.LightGBMError as error:
        raise UserError(f"params.yaml: LightGBM refused a model's params: {error}") from None
    return booster, {"rounds": rounds, "learning_rate": settings["learning_rate"]}


def _slowed(rate: float, rounds: int, sample: Sample) -> tuple[float, int]:
    """A lower rate and its rounds. Small steps overfit later, so they go a little further."""
    # On more rows, the smallest steps cost more time and gain less.
    slowest = np.interp(len(sample), [5_000, 20_000], [0.02, 0.04])
    aim = min(_AIMED_ROUNDS, _AIMED_TREES / sample.task.outputs)
    slower = round(float(np.clip(rate * rounds / aim, slowest, rate)), 3)
    return slower, round(rounds * (rate / slower) ** 1.05)


def _hasty(stop: _Stop, settings: dict[str, Any]) -> bool:
    share = settings.get("feature_fraction", 1)
    needed = _LOOKS_TO_LEARN * (_RANDOM_CUTS_A_LOOK if settings.get("extra_trees") else 1)
    return share < _FEW_COLUMNS and stop.rounds * share < needed


def _patience(settings: dict[str, Any]) -> int:
    share = settings.get("feature_fraction", 1) * settings.get("feature_fraction_bynode", 1)
    return max(
        20, round(1.5 / settings["learning_rate"]), math.ceil(_LOOKS_BEFORE_STOPPING / share)
    )


def _stop_early(
    data: lgb.Dataset, sample: Sample, settings: dict[str, Any], most: int, patience: int | None
) -> _Stop:
    """The best round on inner holdouts."""
    large = len(sample) >= _LARGE
    folds = sample.inner_folds(10 if large else _INNER_FOLDS, abs(settings["seed"]))
    if sample.power:
        # LightGBM refuses to learn from zeros alone, so one other row is never held out.
        folds[np.argmax(sample.y > 0)] = -1
    # Each holdout grows a tree for each class, so many classes afford three on fewer rows.
    small = len(sample) * max(1, sample.task.outputs / 3) < _SMALL
    holdouts = 3 if small and not sample.in_time_order else 1
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(holdouts)]
    stop = lgb.early_stopping(patience or _patience(settings), verbose=False)
    found: Any = lgb.cv(settings, data, most, splits, callbacks=[stop], return_cvbooster=True)
    boosters = found.pop("cvbooster")
    losses = next(iter(found.values()))
    best = int(np.argmin(losses)) + 1
    boosters.boosters[0].best_iteration = best
    # All the rows bear a few more rounds than four fifths of them did.
    rounds = best if large else min(most, round(best * 1.15))
    return _Stop(boosters.boosters[0], rounds, min(losses))
