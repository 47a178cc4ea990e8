"""Arguments and options that several commands share."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from scoreline.core.addresses import is_database, scheme, shown
from scoreline.core.errors import UserError

if TYPE_CHECKING:
    from scoreline.core.schema import Source
    from scoreline.features.related.given_rows import TableFile

ModelPath = Annotated[Path, Argument(help="A model file, such as models/champion.zip.")]
History = Annotated[Path | None, Option(help="Earlier rows, to compute `history` from.")]
Related = Annotated[
    list[str] | None,
    Option(metavar="NAME=FILE", help="A related table: a file, folder or URL. Repeat for each."),
]
# Keys of the `source` section.
_SOURCE_HELP = {
    "sheet": "A workbook's sheet, by name or number.",
    "encoding": "Such as utf-8 or cp1252.",
    "separator": "One character, or tab.",
    "decimal": "The decimal mark: . or ,",
    "header": "The header's row number, true or false.",
    "names": "Names for the columns, joined by commas.",
    "table": "Where FILE is a database's URL: the table to read.",
    "query": "In place of --table: one SELECT, or a .sql file.",
}
_SOURCE_KEY = rf"\bsource\.({'|'.join(_SOURCE_HELP)})\b( in params\.yaml)?"


def without_blas_threads() -> None:
    """Our own threads fill the cores, and idle ones would spin beside them. Call before numpy."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def with_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read `file`, and pass them to the command as `source`.

    Its errors then name these options, not the keys of params.yaml.
    """

    @wraps(command)
    def run(**given: Any) -> None:
        source = _source(given.pop("file"), {key: given.pop(key, None) for key in _SOURCE_HELP})
        try:
            with on_this_machine(source) as local:
                command(**given, file=Path(local.path), source=local)
        except UserError as error:
            raise UserError(re.sub(_SOURCE_KEY, r"--\1", str(error))) from None

    parameters = [one for one in signature(command).parameters.values() if one.name != "source"]
    # As a Path, a URL would lose one of its two slashes.
    parameters = [
        one.replace(annotation=Annotated[str, *one.annotation.__metadata__])
        if one.name == "file"
        else one
        for one in parameters
    ]
    for key, words in _SOURCE_HELP.items():
        option = Annotated[str | None, Option(help=words)]
        parameters.append(Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=option))
    # typer reads both.
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


@contextmanager
def on_this_machine(source: "Source") -> Iterator["Source"]:
    """The source itself, or a copy of what its URL gives that lasts as long as the block."""
    if not (scheme(source.path) or source.table or source.query):
        yield source
        return
    from scoreline.reading.sources.fetch import temporary_copy
    from scoreline.reading.sources.origin import Origin

    with temporary_copy(Origin(source, Path())) as copy:
        try:
            yield source.model_copy(update={"path": str(copy), "table": None, "query": None})
        except UserError as error:
            raise UserError(str(error).replace(str(copy), source.label)) from None


def named(pairs: list[str] | None, option: str, what: str) -> dict[str, str]:
    """The values of a repeated option such as --related NAME=FILE."""
    found: dict[str, str] = {}
    for pair in pairs or []:
        name, _, value = pair.partition("=")
        if not (name and value) or name in found:
            raise UserError(f'{option} takes NAME={what}, once a name, but has "{shown(pair)}".')
        found[name] = value
    return found


def related_paths(pairs: list[str] | None) -> list[Path]:
    return [Path(address) for address in named(pairs, "--related", "FILE").values()]


@contextmanager
def related_files(pairs: list[str] | None) -> Iterator[dict[str, "TableFile"]]:
    """The tables of --related, on this machine. In a database, each has its own name."""
    if not pairs:
        yield {}
        return
    from scoreline.core.schema import Source
    from scoreline.features.related.given_rows import TableFile
    from scoreline.reading.sources.fetch import temporary_copy
    from scoreline.reading.sources.origin import Origin

    with ExitStack() as copies:
        files = {}
        for name, address in named(pairs, "--related", "FILE").items():
            path = Path(address)
            if scheme(address) or path.is_dir():
                source = Source(path=address, table=name if is_database(address) else None)
                path = copies.enter_context(temporary_copy(Origin(source, Path(), "--related")))
            files[name] = TableFile(path)
        yield files


def _source(file: str, options: dict[str, str | None]) -> "Source":
    from scoreline.core.schema import Source

    decimal, names = options["decimal"], options["names"]
    if decimal not in (None, ".", ","):
        raise UserError(f'--decimal must be "." or ",", but it is "{decimal}".')
    layout = {"header": _header(options["header"]), "names": names.split(",") if names else []}
    return Source.model_validate({"path": str(file), **options, **layout})


def _header(text: str | None) -> bool | int | None:
    if text is None or text.lower() in ("true", "false"):
        return None if text is None else text.lower() == "true"
    if not text.isdecimal() or int(text) < 1:
        raise UserError(f'--header must be a row number, true or false, but it is "{text}".')
    return int(text)
