"""The commands that use a model file: score, serve, export and monitor."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from scoreline.cli import options
from scoreline.core.addresses import is_database, scheme, shown
from scoreline.core.errors import UserError, unknown
from scoreline.core.files import refuse_overwriting, write_json, write_text
from scoreline.core.schema import Source
from scoreline.reading.sources.origin import Origin

if TYPE_CHECKING:
    from scoreline.features.related.tables import RelatedRows
    from scoreline.scoring.scorer import Scorer
    from scoreline.scoring.sql.check import Agreement


# The exit status of `monitor` on an alert.
ALERT = 3
_ELAPSED = "Each live case's age: look ahead from then, not from its start."
Elapsed = Annotated[str | None, Option(metavar="COLUMN", help=_ELAPSED)]
# The rows of --check: each related table by its name, and _CASES.
_Rows = dict[str, Source]
_CASES = "the cases"


@contextmanager
def ending_at_once() -> Iterator[None]:
    """At Ctrl-C, once the block has tidied up. Python's own exit would wait for the thread that
    reads ahead."""
    try:
        yield
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)


@options.with_source_options
def score(
    model: options.ModelPath,
    file: Annotated[Path, Argument(help="The rows to score, or a folder of Parquet files.")],
    out: Annotated[
        Path, Option("--out", "-o", help="A .csv, .parquet or .xlsx file, or - to print.")
    ] = Path("-"),
    reasons: Annotated[
        bool, Option("--reasons", help="Add what counts against each case.")
    ] = False,
    history: options.History = None,
    allow_shift: Annotated[
        bool, Option("--allow-shift", help="Score even if an input or a table is far off.")
    ] = False,
    elapsed: Elapsed = None,
    *,
    related: dict[str, Source],
    source: Source,
) -> None:
    """Score a file: one row out for each row in, in order."""
    from scoreline.scoring.score_files import Request, score_file, score_folder
    from scoreline.scoring.scorer import Scorer
    from scoreline.scoring.shift_checks import unchecked_ranges, unchecked_tables

    refuse_overwriting(out, [model, file, history, *options.local_paths(related.values())])
    scorer = Scorer.open(model, elapsed)
    with options.related_files(related) as tables:
        request = Request(source, out, reasons, history, allow_shift, tables)
        if file.is_dir():
            tally = score_folder(scorer, request)
        else:
            with ending_at_once():
                tally = score_file(scorer, request)
    unchecked = [*unchecked_ranges(scorer.file), *unchecked_tables(scorer.file, related)]
    print(*tally.lines(), *unchecked, sep="\n", file=sys.stderr)


def serve(
    model: options.ModelPath,
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, Option(help="Any address but loopback needs a token in SCORELINE_TOKEN.")
    ] = "127.0.0.1",
    reasons: Annotated[
        bool, Option("--reasons", help="Add reasons, unless a request says not to.")
    ] = False,
) -> None:
    """Score rows over HTTP: POST /score, GET /health and GET /openapi.json."""
    from scoreline.scoring.scorer import Scorer
    from scoreline.scoring.server import TOKEN_VARIABLE, run_server

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    run_server(Scorer.open(model), host, port, token, reasons)


def export(
    model: options.ModelPath,
    sql: Annotated[
        str | None,
        Option(
            metavar="DIALECT", help="duckdb, postgres or sqlite; or, for a scorecard, standard."
        ),
    ] = None,
    out: Annotated[Path, Option("--out", "-o", help="A file, or - to print.")] = Path("-"),
    table: Annotated[str, Option(help="The table to read: NAME or SCHEMA.NAME.")] = "cases",
    headers: Annotated[
        bool, Option("--headers", help="Name columns exactly as the file did, not in snake_case.")
    ] = False,
    check: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Rows to compare SQL and Python on first: a file, or a database with --table.",
        ),
    ] = None,
    related: options.Related = None,
    related_table: Annotated[
        list[str] | None,
        Option(metavar="NAME=TABLE", help="The database's name for a related table."),
    ] = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Stop unless the query can give reason codes.")
    ] = False,
    pmml: Annotated[bool, Option("--pmml", help="Write a scorecard as PMML 4.4.")] = False,
    elapsed: Elapsed = None,
) -> None:
    """Write the model as one SQL query from raw columns to the decision, or a scorecard as PMML."""
    from scoreline.scoring.scorer import Scorer

    if pmml == (sql is not None):
        raise UserError("Give one of --sql DIALECT and --pmml.")
    if pmml and (check or headers or related_table):
        raise UserError("--check, --headers and --related-table are for --sql.")
    if related and check is None:
        raise UserError("--related gives rows for --check. To name a table, use --related-table.")
    if elapsed and (sql is None or sql.lower() == "standard"):
        raise UserError("--elapsed is for --sql duckdb, postgres or sqlite.")
    tables = _table_names(related_table or [])
    rows = {} if check is None else _rows_to_check(str(check), table, related, tables)
    refuse_overwriting(out, [model, *options.local_paths(rows.values())])
    scorer = Scorer.open(model, elapsed)
    if sql is not None and sql.lower() != "standard":
        text = _query(scorer, sql, (table, headers, tables), reasons, rows)
    elif sql is not None and (headers or tables or reasons):
        raise UserError("--headers, --related-table and --reasons are not for --sql standard.")
    else:
        text = _card(scorer, None if pmml else table, rows)
    if out == Path("-"):
        sys.stdout.buffer.write(text.encode())
    else:
        write_text(out, text)


def _query(
    scorer: "Scorer", sql: str, naming: tuple[str, bool, dict[str, str]], reasons: bool, rows: _Rows
) -> str:
    """`naming` is the table, whether it keeps the file's headers, and the related tables."""
    from scoreline.features.sql.operations import DIALECTS
    from scoreline.scoring.sql.check import check_in_database, check_sql
    from scoreline.scoring.sql.model_query import QuerySource, export_sql, renaming_lines
    from scoreline.scoring.sql.result_columns import why_no_reasons

    name = sql.lower().replace("postgresql", "postgres")
    if (dialect := next((one for one in DIALECTS if one == name), None)) is None:
        raise unknown("--sql", sql, [*DIALECTS, "standard"], "dialect")
    if (why := why_no_reasons(scorer.file)) and reasons:
        raise UserError(why)
    if why and scorer.file.policy.codes:
        print(why, file=sys.stderr)
    source = QuerySource.of(scorer.file, *naming)
    query = export_sql(scorer.file, dialect, source)
    for line in renaming_lines(source.renamed(dialect)):
        print(line, file=sys.stderr)
    # Where all are tables of one database of this dialect, it runs the query itself.
    places = {one.path for one in rows.values()}
    if len(places) == 1 and scheme(places.pop()).startswith(dialect):
        _check(rows, partial(check_in_database, scorer, query, Origin(rows[_CASES], Path())))
    elif rows:
        _check(rows, partial(check_sql, scorer, dialect, source))
        if not naming[1]:
            note = "The query names columns in snake_case; --headers keeps the file's."
            print(note, file=sys.stderr)
    return query


def _card(scorer: "Scorer", table: str | None, rows: _Rows) -> str:
    """A scorecard as standard SQL over `table`, or else as PMML."""
    from scoreline.scoring.pmml import export_pmml
    from scoreline.scoring.points_table import FINISHED_INPUTS, left_out_of_card
    from scoreline.scoring.sql.card_points import standard_sql
    from scoreline.scoring.sql.check import check_standard

    file = scorer.file
    text = export_pmml(file) if table is None else standard_sql(file, table, file.ids)
    if rows:
        _check(rows, partial(check_standard, scorer))
    # Say in the terminal, as the file itself does, what a card alone leaves to its reader.
    print(*filter(None, [FINISHED_INPUTS, left_out_of_card(file)]), file=sys.stderr)
    return text


def _table_names(pairs: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        name, _, table = pair.partition("=")
        if not (name and table) or name in found:
            raise UserError(
                f'--related-table takes NAME=TABLE, once a name, but has "{shown(pair)}".'
            )
        found[name] = table
    return found


def _rows_to_check(check: str, table: str, given: list[str] | None, names: dict[str, str]) -> _Rows:
    """In a database, they are those that the query will read: `table`, and the related `names`."""
    related = options.related_sources(given, check)
    for name, source in related.items():
        if source.table == name and name in names:
            related[name] = source.model_copy(update={"table": names[name]})
    return {_CASES: Source(path=check, table=table if is_database(check) else None), **related}


def _check(rows: _Rows, compare: Callable[[Path, "RelatedRows"], "Agreement"]) -> None:
    from scoreline.features.related.tables import RelatedRows

    related = {name: source for name, source in rows.items() if name != _CASES}
    with options.on_this_machine(rows[_CASES]) as cases, options.related_files(related) as files:
        agreement = compare(Path(cases.path), RelatedRows(files))
    if not agreement.holds:
        raise UserError(f"{agreement}\nNothing was written. Use `scoreline score` instead.")
    print(agreement, file=sys.stderr)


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
    related: dict[str, Source],
    source: Source,
) -> None:
    """Check new rows for drift and, where outcomes are known, back-test. Exits 3 on an alert."""
    from scoreline.report.monitor_page import monitor_file, render_monitor, summary_lines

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
