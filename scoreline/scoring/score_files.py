"""Score one file, or a folder of Parquet files, into an output."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.schema import Source
from scoreline.model.file import ModelFile
from scoreline.scoring.batches import featurized_batches
from scoreline.scoring.outputs import write_scores
from scoreline.scoring.scorer import Scorer
from scoreline.scoring.tally import Tally


@dataclass(frozen=True)
class Request:
    source: Source
    out: Path
    reasons: bool = False
    history: Path | None = None


def score_file(scorer: Scorer, request: Request, show_progress: bool = True) -> Tally:
    tally = Tally()
    batches = featurized_batches(scorer, request.source, request.history)
    with closing(_with_progress(batches) if show_progress else batches) as rows:
        scored = (scorer.score_typed(batch, request.reasons, tally) for batch in rows)
        write_scores(scored, request.out)
    return tally


def _with_progress(batches: Iterator[pd.DataFrame]) -> Generator[pd.DataFrame, None, None]:
    """A file of one batch is done before a bar could show, so it is spared the import."""
    yield (first := next(batches))
    if (second := next(batches, None)) is None:
        return
    from tqdm import tqdm

    settings = {"unit": " rows", "unit_scale": True, "delay": 2, "mininterval": 1, "leave": False}
    with tqdm(desc="Scoring", initial=len(first), **settings) as bar:
        for batch in chain([second], batches):
            yield batch
            bar.update(len(batch))


def _score_part(model_json: str, request: Request) -> Tally:
    return score_file(Scorer(ModelFile.parse(model_json)), request, False)


def _parts(folder: Path) -> list[Path]:
    """Spark gives its folders the same ending."""
    return sorted(path for path in folder.rglob("*.parquet") if path.is_file())


def score_folder(scorer: Scorer, request: Request) -> Tally:
    """Each Parquet file of the folder gives one of the same name in the output folder."""
    from scoreline.core.parallel import open_pool

    folder, out = Path(request.source.path).resolve(), request.out.resolve()
    parts = _parts(folder)
    if not parts:
        raise UserError(f"{request.source.path} is a folder, but holds no .parquet file.")
    if out.is_file() or out.suffix or out.is_relative_to(folder) or request.out == Path("-"):
        raise UserError(f"{request.out}: to score a folder, give another folder as the output.")
    if request.history is not None:
        raise UserError("--history needs all rows together, so it takes a file and not a folder.")
    names, total = [part.relative_to(folder) for part in parts], Tally()
    if strays := sorted({part.relative_to(out) for part in _parts(out)} - set(names)):
        raise UserError(
            f"{request.out} holds Parquet files that would pass for scores of this folder: "
            f"{listing(strays)}. Remove them, or give another folder as the output."
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    # No part takes the place of an earlier one until all are scored.
    with TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as waiting:
        requests = [
            Request(Source(path=str(folder / name)), waiting / name, request.reasons)
            for name in names
        ]
        with open_pool(scorer.file.model_dump_json()) as pool:
            for tally in pool.run(_score_part, requests, "Scoring"):
                total.add(tally)
        for name in names:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (waiting / name).replace(out / name)
    return total
