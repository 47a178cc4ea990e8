"""Gradient-boosted trees, with LightGBM's own parameter names."""

from typing import Any

import numpy as np

from scoreline.core.schema import Entry
from scoreline.kinds.boosting.lightgbm_params import canonical, check_lightgbm, takes_deviance
from scoreline.kinds.boosting.outcome_scale import Units
from scoreline.kinds.boosting.rounds import boost
from scoreline.kinds.encoding import Encoding, directions, encode, shares_by_input
from scoreline.kinds.kind import Fit, Kind
from scoreline.kinds.sample import Sample
from scoreline.kinds.tree_import import from_lightgbm
from scoreline.model.model import Part

_ENCODING = Encoding(impute="none", flags=30, means_above=6, reach=None)


def defaults(rows: int, width: int, outputs: int) -> dict[str, Any]:
    """More rows carry larger trees, and need larger steps to finish in time.

    One class of many has little weight in a leaf. The full penalty would stall its trees, and
    without it their first steps need a cap.
    """
    return {
        "learning_rate": 0.1 if rows < 500_000 else 0.15,
        "num_leaves": int(np.clip(np.sqrt(rows) / 6, 8, 127)),
        "min_data_in_leaf": int(np.clip(rows // 400, 3, 100)),
        "feature_fraction": float(np.clip(2.5 / np.sqrt(width), 0.1, 1)),
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "lambda_l2": float(np.clip(rows / 2500, 1, 10)) * min(1, 3 / outputs),
        "max_delta_step": 4 if outputs > 3 else 0,
        "max_bin": 127,
    }


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    columns, design = encode(sample, entry, _ENCODING)
    signs = directions(columns, sample.inputs)
    chosen = defaults(len(sample), len(columns), sample.task.outputs)
    given = canonical(entry.params)
    if given.get("extra_trees") is True:
        # Each column offers just one random cut, so more of them must compete.
        chosen["feature_fraction"] = min(1.0, 6 / len(columns) ** 0.5)
    if given.get("data_sample_strategy") == "goss":
        # GOSS draws the rows itself, and refuses bagging.
        del chosen["bagging_freq"], chosen["bagging_fraction"]
    slow_down = not {"learning_rate", "num_iterations"} & set(given)
    units = Units.of(sample, entry.params)
    booster, details = boost(
        design, units.standard(sample), chosen, entry.params, signs, seed, slow_down
    )
    gains = booster.feature_importance("gain")
    details["impurity_importance"] = shares_by_input(columns, gains)
    form = units.restored(from_lightgbm(booster))
    return Fit(Part(columns=columns, form=form), details=details)


KIND = Kind(
    fit,
    check_lightgbm,
    monotone=True,
    takes_blanks=True,
    follows_trend=True,
    takes_deviance=takes_deviance,
)
