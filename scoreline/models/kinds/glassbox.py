"""Boosting of depth 2, stored as a few one- and two-way tables that a person can read."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from scoreline.core.errors import UserError
from scoreline.core.params import check_section
from scoreline.core.schema import Entry, Section, TaskName
from scoreline.models.boosted import boost, check_lightgbm
from scoreline.models.collapse import Tables, collapse, in_fine_bins
from scoreline.models.encoding import Encoding, directions, encode
from scoreline.models.forms.tree_sources import from_lightgbm
from scoreline.models.kind import Fit, Kind
from scoreline.models.pruning import Budget, prune
from scoreline.models.sample import Sample

_ENCODING = Encoding(impute="none", flags=30, means_above=6)
_FINE_BINS = 48


class Settings(Section):
    """The params that are not LightGBM's."""

    max_pairs: Annotated[int, Field(ge=0, le=1000)] = 20
    max_table_bins: Annotated[int, Field(ge=2, le=255)] = 24
    # Above 1 the tables are fewer and coarser; below, closer to the boosted trees.
    pruning: Annotated[float, Field(ge=0, le=1e6)] = 1.0


def defaults(rows: int, width: int) -> dict[str, Any]:
    return {
        "learning_rate": 0.08 if rows < 50_000 else 0.15 if rows < 500_000 else 0.3,
        "max_depth": 2,
        "num_leaves": 4,
        "min_data_in_leaf": int(np.clip(rows // 400, 3, 100)),
        "feature_fraction": float(np.clip(2.5 / np.sqrt(width), 0.1, 1)),
        "lambda_l2": float(np.clip(rows / 2500, 1, 10)),
    }


def _apart(params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Our own params, and LightGBM's."""
    own = {key: value for key, value in params.items() if key in Settings.model_fields}
    return own, {k: value for k, value in params.items() if k not in own and value is not None}


def boosted_tables(
    sample: Sample, params: dict[str, Any], seed: int
) -> tuple[Tables, dict[str, Any]]:
    """The boosted trees as tables, before any pruning."""
    binned, fine = in_fine_bins(sample, _FINE_BINS)
    columns, design = encode(binned, Entry(kind="glassbox"), _ENCODING)
    signs = directions(columns, sample.inputs)
    booster, details = boost(design, sample, defaults(*design.shape), params, signs, seed)
    return collapse(from_lightgbm(booster), columns, sample.inputs, fine), details


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    own, params = _apart(entry.params)
    settings = Settings(**own)
    whole, details = boosted_tables(sample, params, seed)
    budget = Budget(settings.max_pairs, settings.max_table_bins, settings.pruning)
    pruned = prune(whole, sample, budget)
    details["tables"] = {"boosted": _size(whole), "pruned": _size(pruned)}
    return Fit(pruned.stored(sample), details=details)


def _size(tables: Tables) -> dict[str, int]:
    return {
        "inputs": len(tables.columns),
        "pairs": sum(len(key) == 2 for key in tables.values),
        "cells": sum(table.size for table in tables.values.values()),
    }


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    own, others = _apart(params)
    check_section(Settings, own, where)
    check_lightgbm(others, task, where)
    if others.get("max_depth", 2) not in (1, 2):
        raise UserError(
            f"params.yaml: {where}.max_depth must be 1 or 2, but it is {others['max_depth']!r}. "
            "Deeper trees do not fit in two-way tables; use kind: boosting for those."
        )


KIND = Kind(fit, check, tasks=("binary", "regression"), monotone=True, takes_blanks=True)
