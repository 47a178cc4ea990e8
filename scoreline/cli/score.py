"""`scoreline score`."""

import os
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
    *,
    source: "Source",
) -> None:
    """Score a file: one row out for each row in, in order."""
    # Our own threads fill the cores, and idle BLAS threads would spin beside them. BLAS reads
    # these as numpy is imported.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    from scoreline.core.files import refuse_overwriting
    from scoreline.scoring.score_files import Request, score_file, score_folder
    from scoreline.scoring.scorer import Scorer

    refuse_overwriting(out, [model, file, history])
    scorer = Scorer.open(model)
    request = Request(source, out, reasons, history)
    if file.is_dir():
        tally = score_folder(scorer, request)
    else:
        with ending_at_once():
            tally = score_file(scorer, request)
    print("\n".join(tally.lines()), file=sys.stderr)
