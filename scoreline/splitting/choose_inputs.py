"""Decide on the training rows which columns are inputs, and stop at a leak."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input, Inputs
from scoreline.core.names import category_key
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.splitting.account import Findings
from scoreline.splitting.leaks import LeakError, leak_evidence
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Folds, Rows, sample_rows

_NEARLY_CONSTANT = 0.99
_NEAR_COPY = 0.995
_LEAK_ROWS, _CORRELATION_ROWS = 50_000, 10_000
_DIRECTIONS = {"increasing": 1, "decreasing": -1}
_BARRED = {
    "id": "it is an id",
    "time": "it is the date of the case",
    "weight": "it is the sample weight",
    "benchmark": "it is a benchmark score",
    "protected": "it is protected",
    "exclude": "it is excluded",
}


def check_columns(
    rows: Rows, folds: Folds, roles: Roles, features: Features, history: History
) -> tuple[Inputs, Findings]:
    """The inputs, and an account of the columns that are not or that deserve a look."""
    frame = rows.frame
    barred = _barred(roles)
    barred |= {name: why for name, why in _unlearnable(frame) if name not in barred}
    inputs = _inputs(frame, [c for c in frame if c not in barred and c[0] != "_"], roles)
    barred |= _tainted(frame, inputs, barred, roles, features, history)
    inputs = [item for item in inputs if item.name not in barred]
    # Of two copies the first stays, so one with a constraint must come first.
    copies = _copies(frame, [item.name for item in sorted(inputs, key=lambda i: not i.monotone)])
    constant = [item.name for item in inputs if frame[item.name].nunique(dropna=False) == 1]
    usable = [item for item in inputs if item.name not in copies and item.name not in constant]
    if not usable:
        raise UserError("No column is left as an input. Look at `columns` in params.yaml.")
    _guard([item for item in inputs if item.name not in constant], rows, folds, roles)
    account = Findings(
        inputs=[item.name for item in usable],
        not_inputs=barred,
        constant=constant,
        nearly_constant=dict(_nearly_constant(frame, usable)),
        copies={name: of for name, of in copies.items() if name not in constant},
        near_copies=dict(_near_copies(frame, usable)),
    )
    spare = [item for item in inputs if item not in usable]
    return Inputs(usable=usable, spare=spare, barred=barred), account


def _barred(roles: Roles) -> dict[str, str]:
    barred = {name: why for key, why in reversed(_BARRED.items()) for name in roles.listed(key)}
    barred[roles.target] = "it is the target"
    if roles.params.split.method in ("group", "column"):
        barred.setdefault(roles.split_column, "it decides the split")
    return barred


def _tainted(
    frame: pd.DataFrame,
    inputs: list[Input],
    barred: dict[str, str],
    roles: Roles,
    features: Features,
    history: History,
) -> dict[str, str]:
    """Copies of a protected column, and what is made from one, a benchmark or the weight."""
    protected = roles.listed("protected")
    copies = _copies(frame, [*protected, *(item.name for item in inputs)]) if protected else {}
    found = {
        name: f"it copies {original}, which is protected"
        for name, original in copies.items()
        if original in protected and name not in protected and frame[name].nunique() > 1
    }
    keys = ("protected", "benchmark", "weight")
    sources = {name: barred[name] for key in keys for name in roles.listed(key)} | found
    for item in inputs:
        parts = _made_from(item.name, features)
        if used := sorted(sources.keys() & (parts | history.sources(parts)) - {item.name}):
            found.setdefault(item.name, f"it is made from {used[0]}, and {sources[used[0]]}")
    return found


def _made_from(name: str, features: Features) -> set[str]:
    """The raw columns, history and other features that go into a column."""
    steps = [feature.step for feature in features.features if feature.name == name]
    used = features.program.pruned(steps)[1]
    return features.sources([name]) | {f.name for f in features.features if f.step in used}


def _unlearnable(frame: pd.DataFrame) -> Iterator[tuple[str, str]]:
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.nunique()
            if levels > 25 and levels > 0.8 * column.count():
                yield str(name), "nearly every row has its own value"
        elif column.dtype.kind not in "fiM":
            yield str(name), "it is free text"


def _inputs(frame: pd.DataFrame, names: list[str], roles: Roles) -> list[Input]:
    special, monotone = roles.mapped("special"), roles.mapped("monotone")
    if monotone and roles.params.target.task == "multiclass":
        raise UserError("params.yaml: columns.monotone needs a binary or regression task.")
    inputs = []
    for name in names:
        fields: dict[str, Any] = {"type": "date" if frame[name].dtype.kind == "M" else "number"}
        if isinstance(frame[name].dtype, pd.CategoricalDtype):
            if name in monotone:
                raise UserError(
                    f"params.yaml: columns.monotone: {name} is a category, which has no order. "
                    "Make a number of it under features, and constrain that."
                )
            levels = sorted(frame[name].dropna().unique(), key=lambda x: (category_key(x), x))
            fields = {"type": "category", "levels": levels}
        else:
            fields["special"] = special.get(name, [])
            fields["monotone"] = _DIRECTIONS.get(monotone.get(name, ""), 0)
        inputs.append(Input(name=name, **fields))
    return inputs


def _copies(frame: pd.DataFrame, names: list[str]) -> dict[str, str]:
    """Columns that repeat an earlier one: the same numbers, or the same grouping of the rows."""
    first: dict[int, str] = {}
    copies = {}
    for name in names:
        values = frame[name]
        if values.dtype.kind not in "fM" or values.nunique() <= 2:
            values = pd.Series(pd.factorize(values)[0])
        digest = hash(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())
        if first.setdefault(digest, name) != name:
            copies[name] = first[digest]
    return copies


def _nearly_constant(frame: pd.DataFrame, inputs: list[Input]) -> Iterator[tuple[str, float]]:
    rows = sample_rows(len(frame), _LEAK_ROWS)
    for item in inputs:
        share = frame[item.name].iloc[rows].value_counts(normalize=True, dropna=False).iloc[0]
        if share >= _NEARLY_CONSTANT:
            yield item.name, share


def _near_copies(frame: pd.DataFrame, inputs: list[Input]) -> Iterator[tuple[str, str]]:
    """These stay inputs: the small difference between two such columns can be the signal."""
    names = [item.name for item in inputs if item.type == "number"]
    ranks = frame[names].iloc[sample_rows(len(frame), _CORRELATION_ROWS)].rank(pct=True)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    centred = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    for later, earlier in np.argwhere(np.tril(np.abs(centred.T @ centred), -1) >= _NEAR_COPY)[::-1]:
        yield names[later], names[earlier]


def _guard(inputs: list[Input], rows: Rows, folds: Folds, roles: Roles) -> None:
    sampled = sample_rows(len(rows), _LEAK_ROWS)
    rows, folds, allowed = rows.take(sampled), Folds(folds.parts[sampled]), roles.listed("allow")
    leaks = {
        item.name: evidence
        for item in inputs
        if item.name not in allowed
        and (evidence := leak_evidence(item, item.values(rows.frame[item.name]), rows, folds))
    }
    if leaks:
        raise LeakError(rows.task.target, leaks)
