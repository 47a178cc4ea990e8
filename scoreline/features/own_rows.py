"""Summaries of the same id's rows in the study's own table, up to and including each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.features.history_entry import Summary
from scoreline.features.rows_in_time import Arguments, Cases, Timeline, blank_columns, typed_columns
from scoreline.features.spans import Span


def own_summaries(
    summaries: Sequence[Summary],
    arguments: Arguments,
    frame: pd.DataFrame,
    *,
    ids: Sequence[str],
    times: np.ndarray,
    has_dates: bool,
    compared: Sequence[str],
) -> dict[str, Any]:
    """They are missing for a row without an id or a time."""
    keys = _id_codes(frame, ids)
    rows, places = _distinct(frame, keys, times, compared)
    line = Timeline.of(keys[rows], times[rows])
    cases = Cases(keys[rows], times[rows], _edges, has_dates, are_rows=True).take(line.rows)
    values = {step: found[rows] for step, found in arguments(frame, len(frame)).items()}
    columns = blank_columns(summaries, len(rows) + 1)
    for name, found in line.summarise(cases, summaries, values).items():
        columns[name][line.rows] = found
    return typed_columns(summaries, {name: found[places] for name, found in columns.items()})


def _edges(times: np.ndarray, span: Span | None) -> tuple[np.ndarray | None, np.ndarray]:
    return span.just_after_start(times) if span else None, times


def _id_codes(frame: pd.DataFrame, ids: Sequence[str]) -> np.ndarray:
    """A number for each id, and -1 where it is blank."""
    if absent := [name for name in ids if name not in frame.columns]:
        raise UserError(f"history needs the id column {listing(absent)}, which the table lacks.")
    codes = frame[list(ids)].groupby(list(ids), sort=False).ngroup()
    return codes.fillna(-1).to_numpy(dtype=np.int64)


def _distinct(
    frame: pd.DataFrame, ids: np.ndarray, times: np.ndarray, compared: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that count, and each row's place among them: its first copy's, or -1."""
    placed = (ids >= 0) & np.isfinite(times)
    tied = placed & pd.DataFrame({"id": ids, "time": times}).duplicated(keep=False).to_numpy()
    original = np.arange(len(frame))
    if tied.any():
        compared = [name for name in compared if name in frame.columns]
        copies = frame.loc[tied, compared].groupby(compared, dropna=False, sort=False).ngroup()
        original[tied] = pd.Series(original[tied]).groupby(copies.to_numpy()).transform("first")
    rows = np.unique(original[placed])
    return rows, np.where(placed, np.searchsorted(rows, original), -1)
