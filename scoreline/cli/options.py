"""Arguments and options that several commands share."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from scoreline.core.addresses import local_path, scheme
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.sources.origin import Origin

if TYPE_CHECKING:
    from scoreline.features.related.tables import TableFile

ModelPath = Annotated[Path, Argument(help="A model file, such as models/champion.zip.")]
History = Annotated[Path | None, Option(help="Earlier rows, to compute `history` from.")]
Related = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=FILE",
        help="A related table: a file, a folder, a URL, or a table in the cases' database. "
        "Repeat for each.",
    ),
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


def with_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read `file`, and pass them to the command as `source`.

    Its errors then name these options, not the keys of params.yaml. A command that takes
    `related` gets the tables of --related, which may lie in the database that `file` names.
    """
    own = dict(signature(command).parameters)

    @wraps(command)
    def run(**given: Any) -> None:
        source = _source(given.pop("file"), {key: given.pop(key, None) for key in _SOURCE_HELP})
        if "related" in own:
            given["related"] = related_sources(given.get("related"), source.path)
        try:
            with on_this_machine(source) as local:
                command(**given, file=Path(local.path), source=local)
        except UserError as error:
            raise UserError(re.sub(_SOURCE_KEY, r"--\1", str(error))) from None

    del own["source"]
    # As a Path, a URL would lose one of its two slashes.
    file = own["file"]
    own["file"] = file.replace(annotation=Annotated[str, *file.annotation.__metadata__])
    if "related" in own:
        own["related"] = own["related"].replace(annotation=Related, default=None)
    for key, words in _SOURCE_HELP.items():
        option = Annotated[str | None, Option(help=words)]
        own[key] = Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=option)
    # typer reads both.
    run.__signature__ = Signature(list(own.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: one.annotation for name, one in own.items()}
    return run


@contextmanager
def on_this_machine(source: Source, key: str = "source") -> Iterator[Source]:
    """The source itself, or a copy of what its URL gives that lasts as long as the block."""
    if not (scheme(source.path) or source.table or source.query):
        yield source
        return
    from scoreline.reading.sources.fetch import temporary_copy

    with temporary_copy(Origin(source, Path(), key)) as copy:
        try:
            yield source.model_copy(update={"path": str(copy), "table": None, "query": None})
        except UserError as error:
            raise UserError(str(error).replace(str(copy), source.label)) from None


def related_sources(options: list[str] | None, cases: str) -> dict[str, Source]:
    """Where each table of --related is. `cases` is the address of the cases."""
    if not options:
        return {}
    from scoreline.new_study.params_file import related_entries

    entries = related_entries(options, [], cases)
    return {name: Source.model_validate({"path": cases} | one) for name, one in entries.items()}


def local_paths(sources: Iterable[Source]) -> list[Path]:
    return [Path(path) for source in sources if (path := local_path(source.path))]


@contextmanager
def related_files(related: dict[str, Source]) -> Iterator[dict[str, "TableFile"]]:
    """The tables of --related, on this machine."""
    from scoreline.features.related.tables import TableFile

    with ExitStack() as copies:
        local = (copies.enter_context(on_this_machine(s, "--related")) for s in related.values())
        yield {name: TableFile(Path(one.path)) for name, one in zip(related, local, strict=True)}


def _source(file: str, options: dict[str, str | None]) -> Source:
    decimal, names, header = options["decimal"], options["names"], options["header"]
    if decimal not in (None, ".", ","):
        raise UserError(f'--decimal must be "." or ",", but it is "{decimal}".')
    layout: dict[str, Any] = {"names": names.split(",") if names else []}
    if header is not None and header.isdecimal() and int(header):
        layout["header"] = int(header)
    elif header is not None and header.lower() not in ("true", "false"):
        raise UserError(f'--header must be a row number, true or false, but it is "{header}".')
    return Source.model_validate({"path": str(file), **options, **layout})
