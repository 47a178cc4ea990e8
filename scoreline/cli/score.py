"""`scoreline score`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scoreline.cli import options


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
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    names: options.Names = None,
) -> None:
    """Score a file: one row out for each row in, in order."""
    from scoreline.core.files import refuse_overwriting
    from scoreline.scoring.files import Request, score_file, score_folder
    from scoreline.scoring.scorer import Scorer

    refuse_overwriting(out, [model, file, history])
    scorer = Scorer.open(model)
    with options.source_from(file, sheet, encoding, separator, decimal, header, names) as source:
        request = Request(source, out, reasons, history)
        tally = (score_folder if file.is_dir() else score_file)(scorer, request)
    print("\n".join(tally.lines()), file=sys.stderr)
