"""Gradient-boosted trees, with LightGBM's own parameter names."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import lightgbm as lgb
import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.parallel import threads_per_job
from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.anonymity import without_thin_leaves
from scoreline.kinds.encoding import Encoding, directions, encode, shares_by_input
from scoreline.kinds.interactions import interactions
from scoreline.kinds.kind import CLOCK, Fit, Kind, Sample
from scoreline.kinds.lightgbm_shared import (
    NEVER_MONOTONE,
    canonical,
    check_lightgbm,
    from_lightgbm,
    loss_settings,
    rounds_are_fixed,
    smallest_leaf,
    takes_deviance,
)
from scoreline.model.forms.trees import Trees
from scoreline.model.model import Part
from scoreline.statistics.disclosure import FEWEST_PEOPLE

# Run LightGBM, with the number of rounds chosen inside the fit.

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


# LightGBM learns a number in standard deviations from its mean, whatever the number's units.
#
# Otherwise each setting that is a size, such as Huber's `alpha` or `lambda_l1`, would stall on
# prices or on tiny rates, and DART would drop the mean along with the first tree.


@dataclass(frozen=True)
class Units:
    centre: float = 0.0
    spread: float = 1.0
    # Under a deviance the trees give a logarithm, which a change of units only shifts.
    logged: bool = False

    @classmethod
    def of(cls, sample: Sample, params: dict[str, Any]) -> Self:
        if sample.task.classifies:
            return cls()
        if sample.power:
            return cls(0.0, float(np.average(sample.y, weights=sample.weight)), logged=True)
        if canonical(params).get("objective") == "mape":
            # A percentage needs the true zero. LightGBM takes it of 1 where the outcome is less,
            # so all but the very smallest outcomes are brought above 1.
            sizes = np.abs(sample.y[sample.y != 0])
            return cls(0.0, float(np.quantile(sizes, 0.01)) if len(sizes) else 1.0)
        centre = float(np.average(sample.y, weights=sample.weight))
        variance = np.average((sample.y - centre) ** 2, weights=sample.weight)
        return cls(centre, float(np.sqrt(variance)) or 1.0)

    def standard(self, sample: Sample) -> Sample:
        return replace(sample, y=(sample.y - self.centre) / self.spread)

    def restored(self, form: Trees) -> Trees:
        """Trees that were fitted to the standard outcome, in the outcome's own units."""
        first, stretch = (np.log(self.spread), 1.0) if self.logged else (self.centre, self.spread)
        shifts = [first] + [0.0] * (len(form.trees) - 1)
        trees = [
            tree.model_copy(update={"leaf_value": tree.leaf_value * stretch + shift})
            for tree, shift in zip(form.trees, shifts, strict=True)
        ]
        return form.model_copy(update={"trees": trees})


# Gradient-boosted trees, with LightGBM's own parameter names.

_INTERACTIONS = "interactions"
# A short fit, whose gains say which inputs to pair.
_PILOT = {"num_iterations": 40, "learning_rate": 0.15}
_ENCODING = Encoding(impute="none", flags=30, means_above=6, reach=None)


def defaults(rows: int, width: int, outputs: int) -> dict[str, Any]:
    """More rows carry larger trees, and need larger steps to finish in time.

    One class of many has little weight in a leaf. The full penalty would stall its trees, and
    without it their first steps need a cap.
    """
    return {
        "learning_rate": 0.1 if rows < 500_000 else 0.15,
        "num_leaves": int(np.clip(np.sqrt(rows) / 6, 8, 127)),
        "min_data_in_leaf": int(np.clip(rows // 400, FEWEST_PEOPLE, 100)),
        "feature_fraction": float(np.clip(2.5 / np.sqrt(width), 0.1, 1)),
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "lambda_l2": float(np.clip(rows / 2500, 1, 10)) * min(1, 3 / outputs),
        "max_delta_step": 4 if outputs > 3 else 0,
        "max_bin": 127,
    }


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    columns, design = encode(sample, entry, _ENCODING)
    params = {key: value for key, value in entry.params.items() if key != _INTERACTIONS}
    units = Units.of(sample, params)
    standard = units.standard(sample)
    if entry.params.get(_INTERACTIONS):
        pilot = defaults(len(sample), len(columns), sample.task.outputs) | _PILOT
        booster, _ = boost(design, standard, pilot, {}, np.zeros(0), seed)
        strongest = shares_by_input(columns, booster.feature_importance("gain"))
        made = interactions(sample, list(strongest))
        columns += [column for column, _ in made]
        design = np.column_stack([design, *(values for _, values in made)])
    signs = directions(columns, sample.inputs)
    chosen = defaults(len(sample), len(columns), sample.task.outputs)
    given = canonical(params)
    if given.get("extra_trees") is True:
        # Each column offers just one random cut, so more of them must compete.
        chosen["feature_fraction"] = min(1.0, 6 / len(columns) ** 0.5)
    if CLOCK in sample.values.columns:
        # A tree without the clock blames the drift on whatever goes with it, such as the season.
        chosen["feature_fraction"] = 1.0
    if given.get("data_sample_strategy") == "goss":
        # GOSS draws the rows itself, and refuses bagging.
        del chosen["bagging_freq"], chosen["bagging_fraction"]
    slow_down = not {"learning_rate", "num_iterations"} & set(given)
    booster, details = boost(design, standard, chosen, params, signs, seed, slow_down)
    gains = booster.feature_importance("gain")
    details["impurity_importance"] = shares_by_input(columns, gains)
    form = units.restored(without_thin_leaves(from_lightgbm(booster), design, sample))
    return Fit(Part(columns=columns, form=form), details=details)


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    if not isinstance(params.get(_INTERACTIONS, False), bool):
        raise UserError(f"params.yaml: {where}.{_INTERACTIONS} must be true or false.")
    check_lightgbm(params, task, where, own=(_INTERACTIONS,))


KIND = Kind(
    fit,
    check,
    monotone=True,
    takes_blanks=True,
    follows_trend=True,
    takes_deviance=takes_deviance,
    smallest_leaf=smallest_leaf,
)
