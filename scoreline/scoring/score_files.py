"""Score one file, or a folder of Parquet files, into an output."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from glob import iglob
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import BinaryIO
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from scoreline.core import limits
from scoreline.core.errors import UserError, listing
from scoreline.core.escaping import append_csv
from scoreline.core.files import replacing
from scoreline.core.schema import Source
from scoreline.features.related.tables import TableFile
from scoreline.model.file import ModelFile
from scoreline.reading.files.parquet import is_hidden, refuse_versioned
from scoreline.scoring.batches import Partition, featurized_batches
from scoreline.scoring.scorer import Scorer, apart
from scoreline.scoring.shift_checks import TableChecks, Tally

ROW = "row"
STANDARD_OUTPUT = Path("-")
_BYTES_IN_MEMORY = 2**24
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def write_scores(batches: Iterator[pd.DataFrame], out: Path) -> None:
    """To a file in the format of its ending, or to standard output: whole, or not at all."""
    if out == STANDARD_OUTPUT:
        _spool(_write_csv, batches, sys.stdout.buffer)
        return
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".xlsx": _write_excel}
    if (write := writers.get(out.suffix.lower())) is None:
        raise UserError(
            f"{out}: the output's name must end in .csv, .parquet or .xlsx, or be - to print."
        )
    with replacing(out) as scratch, scratch.open("wb") as file:
        if scratch == out:
            _spool(write, batches, file)
        else:
            write(batches, file)


def _spool(write: Callable[..., None], batches: Iterator[pd.DataFrame], pipe: BinaryIO) -> None:
    """A pipe cannot take rows back, so it gets none until all are scored."""
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as held:
        write(batches, held)
        held.seek(0)
        copyfileobj(held, pipe)


def _write_csv(batches: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    for number, batch in enumerate(batches):
        append_csv(batch, file, header=number == 0)


def _write_excel(batches: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    """Writing cells is far slower than scoring, so none is written until all are known to fit."""
    from scoreline.core.excel import SheetTable, write_workbook

    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        if (rows := rows + len(batch)) > limits.SHEET_ROWS:
            raise UserError(
                f"An Excel sheet holds {limits.SHEET_ROWS:,} rows under its headings, and there "
                "are more. Nothing was written. Give an output that ends in .csv or .parquet."
            )
    write_workbook(file, {"Scores": [SheetTable(pd.concat(held))]})


def _write_parquet(batches: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    # Each batch has its own set of categories, and a file has one schema.
    as_text = (one.astype(dict.fromkeys(one.select_dtypes("category"), "str")) for one in batches)
    tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in as_text)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


@dataclass(frozen=True)
class Request:
    source: Source
    out: Path
    reasons: bool = False
    history: Path | None = None
    allow_shift: bool = False
    related: Mapping[str, TableFile] = field(default_factory=dict)
    # Of a folder's part, and None for a file that stands alone.
    partition: Partition | None = None


def score_file(scorer: Scorer, request: Request) -> Tally:
    tally = Tally()
    batches = featurized_batches(
        scorer,
        request.source,
        request.history,
        partition=request.partition,
        skipped=tally.skipped,
        related=request.related,
    )
    settings = {"unit": " rows", "unit_scale": True, "delay": 2, "mininterval": 1, "leave": False}
    is_part = request.partition is not None
    with closing(batches), tqdm(desc="Scoring", disable=is_part, **settings) as bar:
        write_scores(_scored(scorer, batches, request, tally, bar), request.out)
    return tally


def _scored(
    scorer: Scorer, batches: Iterator[pd.DataFrame], request: Request, tally: Tally, bar: tqdm
) -> Iterator[pd.DataFrame]:
    """A shift is raised after the last batch, and so before the output takes its place."""
    ids = scorer.file.ids
    in_path = [name for name in ids if name in (request.partition or {})]
    for batch in batches:
        scored = scorer.score_typed(batch, request.reasons, tally)
        bar.update(len(batch))
        tally.tables.add(TableChecks.of(scorer.file, batch, len(batch), request.related))
        if not ids or any(name not in batch for name in ids):
            scored.insert(0, apart(ROW, scored), batch.index)
        # The output's path holds these again, and pyarrow refuses a column that is in both.
        yield scored.drop(columns=in_path, errors="ignore") if in_path else scored
    _refuse_shift(scorer.file, tally, request)


def _refuse_shift(file: ModelFile, tally: Tally, request: Request) -> None:
    """One part of a folder may hold all the new customers, so only the whole tells of a table."""
    if request.allow_shift:
        return
    faults = list(tally.tables.faults(file).values()) if request.partition is None else []
    advice = "If the tables are right"
    if not faults:
        faults = [tally.shift.sentence(file, name) for name in tally.shift.shifted()]
        advice = "Check the unit against the training data's. If the values are right"
    if faults:
        found = "".join(f"{fault}.\n" for fault in faults)
        raise UserError(
            f"{request.source.path}: {found}Nothing was written. {advice}, add --allow-shift."
        )


def _score_part(model: tuple[str, str], request: Request) -> Tally:
    return score_file(Scorer(ModelFile.parse(*model)), request)


def score_folder(scorer: Scorer, request: Request) -> Tally:
    """Each Parquet file of the folder gives one of the same name in the output folder."""
    from scoreline.core.parallel import open_pool

    root, out = Path(request.source.path).resolve(), request.out.resolve()
    (parts, skipped), total = _listed(root), Tally()
    ours = scorer.blank_scores(request.reasons).drop(columns=scorer.file.ids, errors="ignore")
    names = [_output_name(part, [ROW, *ours]) for part in parts]
    _check_folders(request, root, out, names)
    out.parent.mkdir(parents=True, exist_ok=True)
    # No part takes the place of an earlier one until all are scored.
    with TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as waiting:
        requests = []
        for part, name in zip(parts, names, strict=True):
            source, keys = Source(path=str(root / part)), _partition(part)
            requests.append(replace(request, source=source, out=waiting / name, partition=keys))
        with open_pool((scorer.file.model_dump_json(), scorer.file.short_hash)) as pool:
            for tally in pool.run(_score_part, requests, "Scoring"):
                total.add(tally)
        _refuse_shift(scorer.file, total, request)
        for name in names:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (waiting / name).replace(out / name)
    if skipped:
        total.skipped.append(f"Skipped, as hidden or not Parquet: {listing(skipped)}.")
    return total


def _listed(root: Path) -> tuple[list[Path], list[Path]]:
    """Paths inside a folder, in order: its parts, as Spark and pyarrow find them; and what could
    be mistaken for parts, which is files of other kinds and hidden Parquet files."""
    # Unlike `rglob`, this follows links to folders.
    found = iglob("**", root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
    names = sorted(Path(name) for name in found if not (root / name).is_dir())
    refuse_versioned(str(root), (name.as_posix() for name in names))
    parts, skipped = [], []
    for name in names:
        is_visible = not any(map(is_hidden, name.parts))
        if is_visible and _is_parquet(root / name):
            parts.append(name)
        elif is_visible or name.suffix == ".parquet":
            skipped.append(name)
    return parts, skipped


def _is_parquet(path: Path) -> bool:
    """Hive and Athena give their parts no ending."""
    if path.suffix.lower() == ".parquet" or not path.is_file():
        return path.suffix.lower() == ".parquet"
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _partition(part: Path) -> Partition:
    pairs = (map(unquote, name.split("=", 1)) for name in part.parent.parts if "=" in name)
    return {key: None if value == _BLANK_PARTITION else value for key, value in pairs}


def _output_name(part: Path, taken: list[str]) -> Path:
    """A partition such as grade=A must not pass for our own column."""
    pairs = (name.partition("=") for name in part.parent.parts)
    folders = [f"{apart(key, taken)}={value}" if sign else key for key, sign, value in pairs]
    ending = "" if part.suffix.lower() == ".parquet" else ".parquet"
    return Path(*folders, part.name + ending)


def _check_folders(request: Request, root: Path, out: Path, names: list[Path]) -> None:
    if not names:
        raise UserError(f"{request.source.path} is a folder, but holds no Parquet file.")
    if out.is_file() or out.suffix or out.is_relative_to(root) or request.out == STANDARD_OUTPUT:
        raise UserError(f"{request.out}: to score a folder, give another folder as the output.")
    if request.history is not None:
        raise UserError("--history needs all rows together, so it takes a file and not a folder.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"Two files would both be scored into {twice[0]}. Rename one of them.")
    if strays := sorted(set(_listed(out)[0]) - set(names)):
        raise UserError(
            f"{request.out} holds Parquet files that would pass for scores of this folder: "
            f"{listing(strays)}. Remove them, or give another folder as the output."
        )
