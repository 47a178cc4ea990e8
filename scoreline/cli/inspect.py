"""`scoreline inspect`: how a file is read, before any study is made of it."""

import re
from pathlib import Path
from typing import Annotated

import typer

from scoreline.core.errors import UserError

Text = str | None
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
    sheet: Annotated[Text, typer.Option(help="A workbook's sheet, by name or number.")] = None,
    encoding: Annotated[Text, typer.Option(help="Such as utf-8 or cp1252.")] = None,
    separator: Annotated[Text, typer.Option(help="One character, or tab.")] = None,
    decimal: Annotated[Text, typer.Option(help="The decimal mark: . or ,")] = None,
    header: Annotated[Text, typer.Option(help="The header's row number, true or false.")] = None,
    names: Annotated[Text, typer.Option(help="Names for the columns, joined by commas.")] = None,
) -> None:
    """Show how a file is read: its layout, each column's type, and any doubts."""
    from scoreline.core.files import write_parquet
    from scoreline.core.schema import Source
    from scoreline.tables.reading.describe import describe
    from scoreline.tables.reading.table import Hints, read_table

    if output and output.exists() and file.exists() and output.samefile(file):
        raise UserError(f"-o {output} would overwrite the file that is read. Choose another name.")
    if output and output.suffix.lower() not in (".parquet", ".pq"):
        raise UserError(f"-o writes Parquet: name the file {output.stem}.parquet.")
    if decimal not in (None, ".", ","):
        raise UserError(f'--decimal must be "." or ",", but it is "{decimal}".')
    source = Source.model_validate(
        {
            "path": str(file),
            "sheet": sheet,
            "encoding": encoding,
            "separator": separator,
            "decimal": decimal,
            "header": _header(header),
            "names": names.split(",") if names else [],
        }
    )
    hints = Hints(id=ids or (), types=dict(map(_pair, types or ())), missing=missing or ())
    try:
        table = read_table(file, source, hints)
    except UserError as error:
        raise UserError(_in_options(str(error))) from None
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


def _header(text: str | None) -> bool | int | None:
    if text is None or text.lower() in ("true", "false"):
        return None if text is None else text.lower() == "true"
    if not text.isdecimal() or int(text) < 1:
        raise UserError(f'--header must be a row number, true or false, but it is "{text}".')
    return int(text)


def _in_options(message: str) -> str:
    """Here the keys of params.yaml are options."""
    message = re.sub(r"params.yaml: columns\.(type|id)s?", r"--\1", message)
    return re.sub(r"\bsource\.(sheet|encoding|separator|header|names)\b", r"--\1", message)
