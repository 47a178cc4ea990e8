"""`scoreline monitor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from scoreline.cli import options
from scoreline.cli.interrupts import ending_at_once

if TYPE_CHECKING:
    from scoreline.core.schema import Source

ALERT = 3


@options.with_source_options
def monitor(
    model: options.ModelPath,
    file: Annotated[Path, Argument(help="New rows, with or without their outcomes.")],
    out: Annotated[
        Path, Option("--out", "-o", help="The folder for monitor.json and monitor.html.")
    ],
    by: Annotated[
        str | None, Option(help="A date column for periods, or none. Default: columns.time.")
    ] = None,
    history: options.History = None,
    *,
    related: dict[str, "Source"],
    source: "Source",
) -> None:
    """Check new rows for drift and, where outcomes are known, back-test. Exits 3 on an alert."""
    from scoreline.core.errors import UserError
    from scoreline.core.files import refuse_overwriting, write_json, write_text
    from scoreline.monitoring.monitor_file import monitor_file
    from scoreline.report.monitor_page import render_monitor, summary_lines

    if out.is_file():
        raise UserError(f"{out} is a file. Give a folder as the output.")
    figures, page = out / "monitor.json", out / "monitor.html"
    for path in (figures, page):
        refuse_overwriting(path, [model, file, history, *options.local_paths(related.values())])
    with options.related_files(related) as tables, ending_at_once():
        result = monitor_file(model, source, by, history, tables)
    write_text(page, render_monitor(result))
    write_json(figures, result)
    print("\n".join([*summary_lines(result), f"See {page}."]))
    if result.alert:
        raise Exit(ALERT)
