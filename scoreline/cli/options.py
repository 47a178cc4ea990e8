"""The keys of the `source` section, as options of the commands that read a file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from scoreline.core.errors import UserError

if TYPE_CHECKING:
    from scoreline.core.schema import Source

ModelPath = Annotated[Path, Argument(help="A model file, such as models/champion.zip.")]
History = Annotated[Path | None, Option(help="Earlier rows, to compute `history` from.")]
Sheet = Annotated[str | None, Option(help="A workbook's sheet, by name or number.")]
Encoding = Annotated[str | None, Option(help="Such as utf-8 or cp1252.")]
Separator = Annotated[str | None, Option(help="One character, or tab.")]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,")]
Header = Annotated[str | None, Option(help="The header's row number, true or false.")]
Names = Annotated[str | None, Option(help="Names for the columns, joined by commas.")]


@contextmanager
def source_from(file: Path, *options: str | None) -> Iterator["Source"]:
    """The file with its sheet, encoding, separator, decimal, header and names, in that order.

    Errors inside the block name these options, not the keys of params.yaml.
    """
    from scoreline.core.schema import Source

    sheet, encoding, separator, decimal, header, names = options
    if decimal not in (None, ".", ","):
        raise UserError(f'--decimal must be "." or ",", but it is "{decimal}".')
    given = {"sheet": sheet, "encoding": encoding, "separator": separator, "decimal": decimal}
    layout = {"header": _header(header), "names": names.split(",") if names else []}
    try:
        yield Source.model_validate({"path": str(file), **given, **layout})
    except UserError as error:
        keys = r"\bsource\.(sheet|encoding|separator|decimal|header|names)\b( in params\.yaml)?"
        raise UserError(re.sub(keys, r"--\1", str(error))) from None


def _header(text: str | None) -> bool | int | None:
    if text is None or text.lower() in ("true", "false"):
        return None if text is None else text.lower() == "true"
    if not text.isdecimal() or int(text) < 1:
        raise UserError(f'--header must be a row number, true or false, but it is "{text}".')
    return int(text)
