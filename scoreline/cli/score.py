"""`scoreline score`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def score(
    model: Annotated[Path, Argument(help="A model file, such as models/champion.zip.")],
    file: Annotated[Path, Argument(help="The rows to score, or a folder of Parquet files.")],
    out: Annotated[
        Path, Option("--out", "-o", help="A .csv or .parquet file, or - to print.")
    ] = Path("-"),
    reasons: Annotated[
        bool, Option("--reasons", help="Add what counts against each case.")
    ] = False,
    history: Annotated[Path | None, Option(help="Earlier rows, to compute `history` from.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1252. Default: found.")] = None,
) -> None:
    """Score a file: one row out for each row in, in order."""
    from scoreline.core.files import refuse_overwriting
    from scoreline.core.schema import Source
    from scoreline.scoring.files import Request, score_file, score_folder
    from scoreline.scoring.scorer import Scorer

    refuse_overwriting(out, [model, file, history])
    scorer = Scorer.open(model)
    request = Request(Source(path=str(file), sheet=sheet, encoding=encoding), out, reasons, history)
    tally = (score_folder if file.is_dir() else score_file)(scorer, request)
    print("\n".join(tally.lines()), file=sys.stderr)
