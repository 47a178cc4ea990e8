"""Decide how a related table is read, from as many of its rows as are quick to hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.doubts import Doubt, first_doubts
from scoreline.reading.files.grid import Batch, Grid, joined
from scoreline.reading.hints import Hints
from scoreline.reading.table import TypedFile, read_table

# About a second's typing. The rules then hold for all rows, as they do for a file to be scored.
_MOST_CELLS = 2**22


@dataclass(frozen=True)
class Sample:
    table: TypedFile
    # Of the file's rows.
    share: float


def read_sample(name: str, path: Path, source: Source, hints: Hints) -> Sample:
    """The related table `name`, or a sample from all along it."""
    share = 1.0

    def taking(grid: Grid) -> Batch:
        nonlocal share
        rows, share = _sample(grid)
        return rows

    try:
        table = read_table(path, source, hints, name=source.label, taking=taking)
    except UserError as error:
        raise UserError(f'In the related table "{name}": {error}') from None
    table.require_rows(source.label)
    return Sample(table, share)


def refuse_doubts(name: str, table: TypedFile) -> None:
    def worded(doubt: Doubt) -> str:
        return f"{doubt.problem}\n{doubt.remedy.replace(doubt.key, _key_for(name, doubt.key))}"

    if table.doubts:
        raise UserError(
            f"{first_doubts(table.doubts, worded)}\n\n"
            f"If the study does not need a column, add {name}.COLUMN to columns.exclude."
        )


def _key_for(table: str, key: str) -> str:
    """The params key that does for a related table what `key` does for the study's own."""
    section, _, last = key.rpartition(".")
    return f"related.{table}.{last}" if section == "source" else f'"{table}.{last}" under {section}'


def _sample(grid: Grid) -> tuple[Batch, float]:
    """Each row draws a lot, and the bar that it must pass rises as the file goes on."""
    most = max(_MOST_CELLS // len(grid.headers), 1000)
    random, share = np.random.default_rng(0), 1.0
    kept: list[Batch] = []

    def thinned(batches: Iterable[Batch], by: float) -> list[Batch]:
        return [batch.where(random.random(len(batch.rows)) < by) for batch in batches]

    for batch in grid.batches(list(range(len(grid.headers)))):
        kept += [batch] if share == 1 else thinned([batch], share)
        while sum(len(one.rows) for one in kept) > most:
            kept, share = thinned(kept, 0.5), share / 2
    return joined(kept), share
