"""Boosting of depth 2, stored as a few one- and two-way tables that a person can read."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

import lightgbm as lgb
import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input, Values
from scoreline.core.params import check_section
from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.anonymity import without_thin_leaves
from scoreline.kinds.boosting import Units, boost
from scoreline.kinds.encoding import Encoding, directions, encode
from scoreline.kinds.fine_bins import Binning, bin_count, fine_bins, without_thin_bins
from scoreline.kinds.glassbox.tables import FineTables, GlassboxSettings, Key, prune
from scoreline.kinds.kind import Fit, Kind, Sample, without
from scoreline.kinds.lightgbm_shared import (
    STOPPING,
    canonical,
    check_lightgbm,
    from_lightgbm,
    smallest_leaf,
    takes_deviance,
)
from scoreline.model.columns import Bins, Column, Lookup, applied
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.trees import Tree, Trees
from scoreline.statistics.disclosure import FEWEST_PEOPLE

_ENCODING = Encoding(impute="none", flags=30, means_above=6, reach=None)
# Numbers are far less noisy than classes, and bear finer bins.
_CLASS_BINS, _NUMBER_BINS = 48, 128
_MANY_ROWS = 50_000
_OWN = tuple(GlassboxSettings.model_fields)
# A design column, its threshold, and whether a blank goes left.
_Split = tuple[int, float, bool]
# Each split on the way to a node, and whether the way goes left there.
_Path = list[tuple[_Split, bool]]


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


def in_fine_bins(sample: Sample, count: int) -> tuple[Sample, dict[str, Bins]]:
    """The sample with each quantity replaced by its bin, so that trees split at round edges."""
    inputs, values, fine = [], {}, {}
    for item in sample.inputs:
        if item.type != "category":
            column = fine_bins(item, sample.values[item.name], sample.weight, count)
            column = without_thin_bins(column, sample.values[item.name], sample.groups)
            stand_ins = _stand_ins(column)
            values[item.name] = stand_ins[column.apply(sample.values[item.name])]
            fine[item.name] = column
            item = item.model_copy(update={"special": stand_ins[stand_ins < 0].tolist()})
        inputs.append(item)
    return replace(sample, inputs=inputs, values=sample.values.replacing(values)), fine


def _stand_ins(column: Bins) -> np.ndarray:
    """What trees see for each bin: its number, a negative for a special code, or a blank."""
    numbers = np.arange(bin_count(column), dtype=float)
    numbers[len(column.edges) + 1 :] *= -1
    if column.blank > len(column.edges):
        numbers[column.blank] = np.nan
    return numbers


def collapse(
    trees: Trees, design: list[Column], inputs: list[Input], fine: Mapping[str, Bins]
) -> FineTables:
    """Trees of depth 2 as tables that give exactly the same scores.

    They must have been fitted on `design`, made from `in_fine_bins`.
    """
    leaves = [leaf for t in trees.trees for leaf in _leaves(t, 0 if t.column.size else -1, [])]
    splits: dict[str, dict[_Split, None]] = {}
    for split, _ in (step for _, path in leaves for step in path):
        splits.setdefault(design[split[0]].input, {})[split] = None
    columns, sides = {}, dict[_Split, np.ndarray]()
    for item in (item for item in inputs if item.name in splits):
        columns[item.name], left = _sides(item, list(splits[item.name]), design, fine)
        sides |= dict(zip(splits[item.name], left, strict=True))
    intercept, values = 0.0, dict[Key, np.ndarray]()
    for value, path in leaves:
        reached: dict[str, np.ndarray] = {}
        for split, goes_left in path:
            name = design[split[0]].input
            reached[name] = (sides[split] == goes_left) & reached.get(name, True)
        key = tuple(sorted(reached))
        if not key:
            intercept += value
            continue
        cells = np.outer(*(reached[name] for name in key)) if len(key) > 1 else reached[key[0]]
        values[key] = values.get(key, 0.0) + value * cells
    return FineTables(intercept, columns, values)


def _leaves(tree: Tree, node: int, path: _Path) -> Iterator[tuple[float, _Path]]:
    """The value of each leaf under the node that `path` leads to, and the path to that leaf."""
    if node < 0:
        yield float(tree.leaf_value[-node - 1]), path
        return
    split = int(tree.column[node]), float(tree.threshold[node]), bool(tree.blank_left[node])
    yield from _leaves(tree, tree.right[node], [*path, (split, False)])
    yield from _leaves(tree, tree.left[node], [*path, (split, True)])


def _sides(
    item: Input, splits: list[_Split], design: list[Column], fine: Mapping[str, Bins]
) -> tuple[Binning, np.ndarray]:
    """The input's bins and, by split and bin, whether the bin goes left."""
    is_category = item.type == "category"
    seen = np.r_[: len(item.levels), np.nan] if is_category else _stand_ins(fine[item.name])
    left = np.empty((len(splits), len(seen)), dtype=bool)
    for place, (column, threshold, blank_left) in enumerate(splits):
        values = applied(design[column], Values({item.name: seen}, len(seen)))
        left[place] = np.where(np.isnan(values), blank_left, values <= threshold)
    if not is_category:
        return fine[item.name], left
    # Levels that no split tells apart share a bin, so thousands of levels make few bins.
    left, bins = np.unique(left, axis=1, return_inverse=True)
    return Lookup(input=item.name, values=bins[:-1], blank=float(bins[-1])), left


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    params = without(entry.params, *_OWN)
    whole, details = boosted_tables(sample, params, seed)
    part = prune(whole, sample, GlassboxSettings(**without(entry.params, *params))).stored(sample)
    kept = [table.values[..., 0] for table in cast(Additive, part.form).tables]
    details["tables"] = {"boosted": _size(list(whole.values.values())), "pruned": _size(kept)}
    return Fit(part, details=details)


def _size(tables: list[np.ndarray]) -> dict[str, int]:
    return {"pairs": sum(t.ndim == 2 for t in tables), "cells": sum(t.size for t in tables)}


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_section(GlassboxSettings, {k: value for k, value in params.items() if k in _OWN}, where)
    check_lightgbm(params, "binary" if task == "multiclass" else task, where, _OWN)
    if (depth := params.get("max_depth")) not in (None, 1, 2):
        raise UserError(
            f"params.yaml: {where}.max_depth must be 1 or 2, but it is {depth!r}. "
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
