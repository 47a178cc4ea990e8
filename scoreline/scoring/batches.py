"""Score a file batch by batch, so that memory does not grow with its rows."""

from collections.abc import Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.schema import Source
from scoreline.reading.replay import open_like_training, replay_grid
from scoreline.reading.rules import Reading
from scoreline.scoring.folders import Partition, with_partition
from scoreline.scoring.scorer import Scorer


def featurized_batches(
    scorer: Scorer,
    source: Source,
    earlier: Path | None = None,
    also: Collection[str] = (),
    *,
    partition: Partition | None = None,
    skipped: list[str] | None = None,
) -> Generator[pd.DataFrame, None, None]:
    """The file's rows, typed and featurized, with any of the columns `also` that it has.

    The index counts rows from 1, below the header. Rows that hold no case leave gaps in it, and
    are named in `skipped` after the last batch. With `earlier`, history is computed from that
    file's rows and this one's, which are then held in memory together.
    """
    file, path = scorer.file, Path(source.path)
    history, wanted = file.history, [*scorer.required, *file.ids, *also]
    needed = [name for name in scorer.required if name not in history.names]
    read = partial(_typed, partition=partition or {}, skipped=[] if skipped is None else skipped)
    if earlier is None:
        batches = read(source, file.reading.only(wanted), needed)
    elif not history.names:
        raise UserError("--history was given, but this model's study has no `history` section.")
    else:
        raw = [name for name in [*wanted, *history.compared] if name not in history.names]
        reading = file.reading.only([*raw, *history.required])
        parts = list(read(source, reading, [*needed, *history.required]))
        now = joined(iter(parts)).set_axis(np.concatenate([part.index for part in parts]))
        before = joined(read(Source(path=str(earlier)), reading, history.required))
        shared = [name for name in now if name in before]
        summaries = history.apply(joined(iter([before[shared], now[shared]])))[history.names]
        batches = iter([now.join(summaries.iloc[len(before) :].set_axis(now.index))])
    return _one_ahead(scorer.featurized(_with_history(scorer, batch, path)) for batch in batches)


def _typed(
    source: Source,
    reading: Reading,
    required: Collection[str],
    partition: Partition,
    skipped: list[str],
) -> Iterator[pd.DataFrame]:
    grid = with_partition(open_like_training(Path(source.path), reading, source), partition)
    for batch in replay_grid(grid, reading, required, source, skipped):
        yield batch.set_axis(grid.data_rows(batch.index.to_numpy()))
    skipped += filter(None, [grid.skipped_note()])


def _with_history(scorer: Scorer, batch: pd.DataFrame, path: Path) -> pd.DataFrame:
    if absent := [f'"{name}"' for name in scorer.required if name not in batch]:
        raise UserError(
            f"{path} lacks {listing(absent)}, which the model needs. These come from `history`: "
            "to compute them from earlier rows, add --history FILE."
        )
    return batch


def _one_ahead(batches: Iterator[pd.DataFrame]) -> Generator[pd.DataFrame, None, None]:
    """Reading keeps one core busy, so the next batch is read while this one is scored."""
    reader = ThreadPoolExecutor(1)
    try:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
    finally:
        reader.shutdown(wait=False)


def joined(batches: Iterator[pd.DataFrame]) -> pd.DataFrame:
    """Batches have their own sets of categories, which `concat` alone would turn into text."""
    frames = list(batches)
    categories = frames[0].select_dtypes("category").columns
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys(categories, "category"))
