"""Score a file batch by batch, so that memory does not grow with its rows."""

from collections.abc import Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.schema import Source
from scoreline.reading.replay import replay_file
from scoreline.scoring.scorer import Scorer


def featurized_batches(
    scorer: Scorer,
    source: Source,
    earlier: Path | None = None,
    also: Collection[str] = (),
) -> Generator[pd.DataFrame, None, None]:
    """The file's rows, typed and featurized, with any of the columns `also` that it has.

    With `earlier`, history is computed from that file's rows and this one's, which are then held
    in memory together.
    """
    file, path = scorer.file, Path(source.path)
    history, wanted = file.history, [*scorer.required, *file.ids, *also]
    needed = [name for name in scorer.required if name not in history.names]
    if earlier is None:
        batches = replay_file(path, file.reading.only(wanted), needed, source)
    elif not history.names:
        raise UserError("--history was given, but this model's study has no `history` section.")
    else:
        raw = [name for name in [*wanted, *history.compared] if name not in history.names]
        reading = file.reading.only([*raw, *history.required])
        now = joined(replay_file(path, reading, [*needed, *history.required], source))
        before = joined(replay_file(earlier, reading, history.required))
        shared = [name for name in now if name in before]
        summaries = history.apply(joined(iter([before[shared], now[shared]])))[history.names]
        batches = iter([now.join(summaries.iloc[len(before) :].reset_index(drop=True))])
    return _one_ahead(scorer.featurized(_with_history(scorer, batch, path)) for batch in batches)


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
