"""Rows dealt into parts by key, so that one part at a time needs to be in memory."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

import numpy as np
import pyarrow as pa

from scoreline.features.related.joins import KEY

# Fifty million rows make parts of 200,000, whose columns stay in a processor's cache.
_MOST_PARTS = 256
_ROWS_A_PART = 2**17
_BYTES_IN_MEMORY = 2**28


class Partitions:
    """Part `n` of `count` has the rows whose key leaves `n` when divided by `count`, in the order
    given. What does not fit in memory waits in a file without a name, which nothing outlives."""

    def __init__(self, scratch: Path | None) -> None:
        self.count = 1
        self._scratch, self._stack, self._reading = scratch, ExitStack(), threading.Lock()
        self._places: dict[int, list[int]] = defaultdict(list)
        self._batches: list[pa.RecordBatch] = []
        self._stored = 0
        self._reader: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def fill(self, tables: Iterable[pa.Table]) -> None:
        waiting, writer, file = [], None, None
        for table in tables:
            self._schema = table.schema
            waiting.append(table)
            if writer is None and sum(one.nbytes for one in waiting) > _BYTES_IN_MEMORY:
                self.count = _MOST_PARTS
                file = self._stack.enter_context(TemporaryFile(dir=self._scratch))  # noqa: SIM115
                writer = pa.ipc.new_file(file, table.schema)
            while writer is not None and waiting:
                self._deal(waiting.pop(0), writer.write_batch)
        if writer is not None:
            writer.close()
            self._reader = pa.ipc.open_file(file)
            return
        self.count = int(np.clip(sum(map(len, waiting)) // _ROWS_A_PART, 1, _MOST_PARTS))
        while waiting:
            self._deal(waiting.pop(0), self._batches.append)

    def part(self, number: int) -> pa.Table:
        get = self._batches.__getitem__ if self._reader is None else self._reader.get_batch
        with self._reading:
            return pa.Table.from_batches(map(get, self._places[number]), self._schema)

    def _deal(self, table: pa.Table, store: Any) -> None:
        parts = (table[KEY].to_numpy() % self.count).astype(np.uint8)
        if self.count > 1:
            table = table.take(np.argsort(parts, kind="stable"))
        start = 0
        for number, size in enumerate(np.bincount(parts).tolist()):
            for batch in table.slice(start, size).to_batches():
                store(batch)
                self._places[number].append(self._stored)
                self._stored += 1
            start += size
