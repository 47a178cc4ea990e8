"""`scoreline inspect`: how a file is read, before any study is made of it."""

import re
from pathlib import Path
from typing import Annotated

import typer

from scoreline.cli import options
from scoreline.core.errors import UserError

Texts = list[str] | None


def inspect(
    file: Annotated[Path, typer.Argument(help="CSV or other text, Excel, Parquet or SAS.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the typed table here, as Parquet.")
    ] = None,
    types: Annotated[
        Texts,
        typer.Option(
            "--type", metavar="COL=TYPE", help="number, category, date, text, or a date format."
        ),
    ] = None,
    ids: Annotated[Texts, typer.Option("--id", metavar="COL", help="Keep as text.")] = None,
    missing: Annotated[Texts, typer.Option(help='One more spelling of "unknown".')] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    names: options.Names = None,
) -> None:
    """Show how a file is read: its layout, each column's type, and any doubts."""
    from scoreline.core.files import write_parquet
    from scoreline.tables.reading.describe import describe
    from scoreline.tables.reading.table import Hints, read_table

    if output and output.exists() and file.exists() and output.samefile(file):
        raise UserError(f"-o {output} would overwrite the file that is read. Choose another name.")
    if output and output.suffix.lower() not in (".parquet", ".pq"):
        raise UserError(f"-o writes Parquet: name the file {output.stem}.parquet.")
    hints = Hints(id=ids or (), types=dict(map(_pair, types or ())), missing=missing or ())
    with options.source_from(file, sheet, encoding, separator, decimal, header, names) as source:
        try:
            table = read_table(file, source, hints)
        except UserError as error:
            message = re.sub(r"params.yaml: columns\.(type|id)s?", r"--\1", str(error))
            raise UserError(message) from None
    typer.echo(describe(str(file), table).encode(errors="replace"))
    if table.doubts:
        typer.echo("\nTo try a setting here, use --type COL=TYPE, --missing, --decimal or --sheet.")
    if output:
        write_parquet(output, table.frame)


def _pair(setting: str) -> tuple[str, str]:
    column, _, wanted = setting.rpartition("=")
    if not column:
        raise UserError(f'--type needs a column and a type, as in zip=category, not "{setting}".')
    return column, wanted
