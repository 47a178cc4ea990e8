"""Boosting of depth 2, stored as a few one- and two-way tables that a person can read."""

from typing import Annotated, Any, cast

import lightgbm as lgb
import numpy as np
from pydantic import Field

from scoreline.core.errors import UserError
from scoreline.core.params import check_section
from scoreline.core.schema import Entry, Section, TaskName
from scoreline.kinds.anonymity import without_thin_leaves
from scoreline.kinds.boosting import Units, boost
from scoreline.kinds.encoding import Encoding, directions, encode
from scoreline.kinds.glassbox.collapse import FineTables, collapse, in_fine_bins
from scoreline.kinds.glassbox.pruning import Budget, prune
from scoreline.kinds.kind import Fit, Kind, Sample
from scoreline.kinds.lightgbm_params import (
    STOPPING,
    canonical,
    check_lightgbm,
    smallest_leaf,
    takes_deviance,
)
from scoreline.kinds.tree_import import from_lightgbm
from scoreline.model.forms.additive import Additive
from scoreline.statistics.disclosure import FEWEST_PEOPLE

_ENCODING = Encoding(impute="none", flags=30, means_above=6, reach=None)
# Numbers are far less noisy than classes, and bear finer bins.
_CLASS_BINS, _NUMBER_BINS = 48, 128
_MANY_ROWS = 50_000


class GlassboxSettings(Section):
    """The params that are not LightGBM's."""

    max_pairs: Annotated[int, Field(ge=0, le=1000)] = 20
    max_table_bins: Annotated[int, Field(ge=2, le=255)] = 24
    # Above 1 the tables are fewer and coarser; below, closer to the boosted trees.
    pruning: Annotated[float, Field(ge=0, le=1e6)] = 1.0


def defaults(rows: int, width: int, classifies: bool = True) -> dict[str, Any]:
    """Random split points smooth what is learned from noisy classes, but blur a sharp effect.

    So they are not used where the evidence is strong: for numbers, or for many rows.
    """
    ridge = rows**2 / 1.6e6
    shared = {
        "max_depth": 2,
        "num_leaves": 4,
        "min_data_in_leaf": int(np.clip(rows // 1000, FEWEST_PEOPLE, 50)),
        "feature_fraction": float(np.clip(2.7 / np.sqrt(width), 0.1, 1)),
        "lambda_l2": float(np.clip(ridge, 5, 250) if classifies else np.clip(8 * ridge, 10, 2000)),
    }
    if rows >= _MANY_ROWS:
        return shared | {"learning_rate": 0.3, "early_stopping_round": 20, "num_iterations": 800}
    return shared | {
        "extra_trees": classifies,
        "learning_rate": 0.25,
        "early_stopping_round": 80,
        "num_iterations": 600 if rows > 10_000 else 1000,
    }


def _apart(params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Our own params, and LightGBM's."""
    own = {key: value for key, value in params.items() if key in GlassboxSettings.model_fields}
    return own, {k: value for k, value in params.items() if k not in own and value is not None}


def boosted_tables(
    sample: Sample, params: dict[str, Any], seed: int
) -> tuple[FineTables, dict[str, Any]]:
    """The boosted trees as tables, before any pruning."""
    classifies = sample.task.classifies
    binned, fine = in_fine_bins(sample, _CLASS_BINS if classifies else _NUMBER_BINS)
    columns, design = encode(binned, Entry(kind="glassbox"), _ENCODING)
    signs = directions(columns, sample.inputs)
    chosen, given = defaults(len(sample), len(columns), classifies), canonical(params)
    if "num_iterations" in given:
        del chosen["early_stopping_round"]
    units = Units.of(sample, params)
    standard = units.standard(sample)
    # Small steps alone would run out of rounds before a strong signal is learned.
    slow_down = not classifies and not {"learning_rate", *STOPPING} & given.keys()
    booster, details = boost(design, standard, chosen, params, signs, seed, slow_down)
    # One holdout often stops far too soon, and with random splits a late stop costs little.
    more = min(details["rounds"], chosen["num_iterations"] - details["rounds"])
    if more > 0 and booster.params.get("extra_trees") and not STOPPING & given.keys():
        data = lgb.Dataset(design, standard.y, weight=sample.sample_weight)
        settings = booster.params | {"seed": seed ^ 1, "num_iterations": more}
        booster = lgb.train(settings, data, init_model=booster)
        details["rounds"] += more
    trees = units.restored(without_thin_leaves(from_lightgbm(booster), design, sample))
    return collapse(trees, columns, sample.inputs, fine), details


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    own, params = _apart(entry.params)
    settings = GlassboxSettings(**own)
    whole, details = boosted_tables(sample, params, seed)
    budget = Budget(settings.max_pairs, settings.max_table_bins, settings.pruning)
    part = prune(whole, sample, budget).stored(sample)
    kept = [table.values[..., 0] for table in cast(Additive, part.form).tables]
    details["tables"] = {"boosted": _size(list(whole.values.values())), "pruned": _size(kept)}
    return Fit(part, details=details)


def _size(tables: list[np.ndarray]) -> dict[str, int]:
    return {"pairs": sum(t.ndim == 2 for t in tables), "cells": sum(t.size for t in tables)}


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    own, others = _apart(params)
    check_section(GlassboxSettings, own, where)
    check_lightgbm(
        params, "binary" if task == "multiclass" else task, where, (*GlassboxSettings.model_fields,)
    )
    if others.get("max_depth", 2) not in (1, 2):
        raise UserError(
            f"params.yaml: {where}.max_depth must be 1 or 2, but it is {others['max_depth']!r}. "
            "Deeper trees do not fit in two-way tables; use kind: boosting for those."
        )


KIND = Kind(
    fit,
    check,
    tasks=("binary", "regression"),
    monotone=True,
    takes_blanks=True,
    follows_trend=True,
    takes_deviance=takes_deviance,
    smallest_leaf=smallest_leaf,
)
