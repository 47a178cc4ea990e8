"""The study's table: the source, typed, without exact repeats, and with an account of both."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.account import Account, missing_share
from scoreline.reading.doubts import first_doubts
from scoreline.reading.hints import Hints
from scoreline.reading.table import TypedFile, read_table

ROW = "_row"


def clean_table(path: Path, source: Source, hints: Hints) -> TypedFile:
    """The frame gains `_row`, each row's position from 1 among the file's data rows."""
    table = read_table(path, source, hints, name=source.label)
    if table.doubts:
        raise UserError(first_doubts(table.doubts))
    table.require_rows(source.label)
    headers = {rule.name: rule.header for rule in table.reading.columns}
    repeats = _exact_repeats(table.frame, hints.in_file(hints.id, headers, "columns.id"))
    rows = pd.Series(np.arange(1, len(repeats) + 1), name=ROW)
    frame = pd.concat([table.frame, rows], axis=1)
    if repeats.any():
        frame = frame[~repeats].reset_index(drop=True)
    account = Account(
        rows_read=len(repeats),
        set_aside={"exact_repeat": int(repeats.sum())},
        layout=table.account.layout,
        columns={
            name: column.model_copy(update={"missing_share": missing_share(frame[name])})
            for name, column in table.account.columns.items()
        },
    )
    return replace(table, frame=frame, account=account)


def _exact_repeats(frame: pd.DataFrame, ids: list[str]) -> np.ndarray:
    """Without an id, two equal rows may well be two cases, so both stay."""
    repeats = np.zeros(len(frame), bool)
    if ids:
        shared = (frame.duplicated(ids, keep=False) & frame[ids].notna().all(axis=1)).to_numpy()
        repeats[shared] = frame[shared].duplicated().to_numpy()
    return repeats
