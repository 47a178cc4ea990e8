"""`scoreline score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from scoreline.cli import options
from scoreline.cli.interrupts import ending_at_once

if TYPE_CHECKING:
    from scoreline.core.schema import Source


@options.with_source_options
def score(
    model: options.ModelPath,
    file: Annotated[Path, Argument(help="The rows to score, or a folder of Parquet files.")],
    out: Annotated[
        Path, Option("--out", "-o", help="A .csv or .parquet file, or - to print.")
    ] = Path("-"),
    reasons: Annotated[
        bool, Option("--reasons", help="Add what counts against each case.")
    ] = False,
    history: options.History = None,
    allow_shift: Annotated[
        bool, Option("--allow-shift", help="Score even if an input is mostly out of range.")
    ] = False,
    *,
    related: dict[str, "Source"],
    source: "Source",
) -> None:
    """Score a file: one row out for each row in, in order."""
    options.without_blas_threads()
    from scoreline.core.files import refuse_overwriting
    from scoreline.scoring.score_files import Request, score_file, score_folder
    from scoreline.scoring.scorer import Scorer
    from scoreline.scoring.shift import unchecked_ranges

    refuse_overwriting(out, [model, file, history, *options.local_paths(related.values())])
    scorer = Scorer.open(model)
    with options.related_files(related) as tables:
        request = Request(source, out, reasons, history, allow_shift, tables)
        if file.is_dir():
            tally = score_folder(scorer, request)
        else:
            with ending_at_once():
                tally = score_file(scorer, request)
    print(*tally.lines(), *unchecked_ranges(scorer.file), sep="\n", file=sys.stderr)
