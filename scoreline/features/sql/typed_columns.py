"""Between the typed table's columns and the plain numbers and keys that programs work on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.column_arrays import Columns, array_of
from scoreline.core.errors import UserError
from scoreline.core.names import category_key
from scoreline.features.sql.program import ColumnType, Result


def column_type(column: pd.Series) -> ColumnType:
    if column.dtype.kind == "M":
        return "date"
    return "number" if column.dtype.kind in "fiub" else "category"


def held(frame: Columns, name: str, wanted: str) -> np.ndarray:
    """A column as float64 with NaN or, for a category, as an object array of keys with None."""
    if name not in frame:
        raise UserError(f'The column "{name}" is needed, but it is not in the table.')
    column = array_of(frame[name])
    if (found := column_type(column)) != wanted:
        raise UserError(f'The column "{name}" must be a {wanted}, but it is a {found}.')
    if wanted == "number":
        return np.asarray(column, dtype=np.float64)
    if wanted == "date":
        moments = np.asarray(column).astype("datetime64[s]")
        return np.where(np.isnat(moments), np.nan, moments.astype(np.int64))
    codes, labels = pd.factorize(column)
    return np.array([*map(category_key, labels), None], dtype=object)[codes]


def typed(values: np.ndarray, result: Result) -> Any:
    """What `held` gives, back in the typed table's conventions. It takes `values` over."""
    if result.type == "number":
        return np.add(values, 0.0, out=values)  # makes -0.0 into 0.0
    if result.type == "date":
        seconds = np.where(np.abs(values) < 1e12, values, np.nan)
        return seconds.astype("datetime64[s]").astype("datetime64[us]")
    codes, keys = pd.factorize(values)
    labels = [result.labels.get(key, key) for key in keys]
    places = {label: place for place, label in enumerate(sorted(set(labels)))}
    codes = np.array([*(places[label] for label in labels), -1])[codes]
    dtype = pd.CategoricalDtype(pd.Index(list(places), dtype="str"))
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """A new frame. A replaced column keeps its place, and the others follow in order."""
    old = frame.columns.tolist()
    known = set(old)
    new = {name: values for name, values in columns.items() if name not in known}
    joined = pd.concat([frame, pd.DataFrame(new, index=frame.index)], axis=1)
    for name in columns:
        if name in known:
            joined[name] = columns[name]
    return joined
