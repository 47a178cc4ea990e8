"""`scoreline inspect`: how a file is read, before any study is made of it."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scoreline.cli import options
from scoreline.core.errors import UserError

if TYPE_CHECKING:
    from scoreline.core.schema import Source

Texts = list[str] | None


@options.with_source_options
def inspect(
    file: Annotated[Path, typer.Argument(help="CSV, Excel, Parquet or another table.")],
    output: Annotated[
        Path | None, typer.Option("--out", "-o", help="Write the typed table here, as Parquet.")
    ] = None,
    types: Annotated[
        Texts,
        typer.Option(
            "--type", metavar="COL=TYPE", help="number, category, date, text, or a date format."
        ),
    ] = None,
    ids: Annotated[Texts, typer.Option("--id", metavar="COL", help="Keep as text.")] = None,
    missing: Annotated[Texts, typer.Option(help='One more spelling of "unknown".')] = None,
    unreadable: Annotated[
        Texts, typer.Option(metavar="COL", help="Blank and count this column's odd cells.")
    ] = None,
    *,
    source: "Source",
) -> None:
    """Show how a file is read: its layout, each column's type, and any doubts."""
    from scoreline.core.files import refuse_overwriting, write_parquet
    from scoreline.reading.describe import describe
    from scoreline.reading.table import Hints, read_table

    if output:
        refuse_overwriting(output, [file])
    if output and output.suffix.lower() not in (".parquet", ".pq"):
        raise UserError(f"-o writes Parquet: name the file {output.stem}.parquet.")
    hints = Hints(
        id=ids or (),
        types=dict(map(_pair, types or ())),
        missing=missing or (),
        unreadable=unreadable or (),
    )
    try:
        table = read_table(file, source, hints)
    except UserError as error:
        message = re.sub(r"params.yaml: \w+\.(type|id|unreadable)s?", r"--\1", str(error))
        raise UserError(message) from None
    typer.echo(describe(str(file), table).encode(errors="replace"))
    if table.doubts:
        typer.echo(
            "\nTo try a setting here, use --type COL=TYPE, --unreadable COL, --missing, "
            "--decimal or --sheet."
        )
    if output:
        write_parquet(output, table.frame)


def _pair(setting: str) -> tuple[str, str]:
    column, _, wanted = setting.rpartition("=")
    if not column:
        raise UserError(f'--type needs a column and a type, as in zip=category, not "{setting}".')
    return column, wanted
