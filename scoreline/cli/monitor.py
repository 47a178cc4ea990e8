"""`scoreline monitor`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

ALERT = 3


def monitor(
    model: Annotated[Path, Argument(help="A model file, such as models/champion.zip.")],
    file: Annotated[Path, Argument(help="New rows, with or without their outcomes.")],
    out: Annotated[
        Path, Option("--out", "-o", help="The folder for monitor.json and monitor.html.")
    ],
    by: Annotated[
        str | None, Option(help="A date column, for periods. Default: the study's columns.time.")
    ] = None,
    history: Annotated[Path | None, Option(help="Earlier rows, to compute `history` from.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1252. Default: found.")] = None,
) -> None:
    """Check new rows for drift and, where outcomes are known, back-test. Exits 3 on an alert."""
    from scoreline.core.errors import UserError
    from scoreline.core.files import refuse_overwriting, write_json, write_text
    from scoreline.core.schema import Source
    from scoreline.report.monitor_page import render_monitor
    from scoreline.scoring.monitor import monitor_file, summary_lines

    if out.is_file():
        raise UserError(f"{out} is a file. Give a folder as the output.")
    figures, page = out / "monitor.json", out / "monitor.html"
    for path in (figures, page):
        refuse_overwriting(path, [model, file, history])
    source = Source(path=str(file), sheet=sheet, encoding=encoding)
    result = monitor_file(model, source, by, history)
    write_text(page, render_monitor(result))
    write_json(figures, result)
    print("\n".join([*summary_lines(result), f"See {page}."]))
    if result["alert"]:
        raise Exit(ALERT)
