"""`scoreline export`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from scoreline.cli import options
from scoreline.core.addresses import is_database, shown
from scoreline.core.errors import UserError, unknown

if TYPE_CHECKING:
    from scoreline.core.schema import Source
    from scoreline.features.sql.dialects import Dialect
    from scoreline.scoring.scorer import Scorer
    from scoreline.scoring.sql.model_query import QuerySource


def export(
    model: options.ModelPath,
    sql: Annotated[str, Option(metavar="DIALECT", help="duckdb, postgres or sqlite.")],
    out: Annotated[Path, Option("--out", "-o", help="A .sql file, or - to print.")] = Path("-"),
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
) -> None:
    """Write the model as one SQL query, from raw columns to the decision."""
    from scoreline.core.files import refuse_overwriting, write_text
    from scoreline.features.sql.dialects import DIALECTS
    from scoreline.scoring.scorer import Scorer
    from scoreline.scoring.sql.model_query import QuerySource, export_sql, renaming_lines
    from scoreline.scoring.sql.reason_columns import why_no_reasons

    dialect = sql.lower().replace("postgresql", "postgres")
    if dialect not in DIALECTS:
        raise unknown("--sql", sql, DIALECTS, "dialect")
    if related and check is None:
        raise UserError("--related gives rows for --check. To name a table, use --related-table.")
    tables = _table_names(related_table or [])
    checked = None if check is None else _rows_to_check(str(check), table, related, tables)
    refuse_overwriting(out, [model, *options.local_paths(checked.sources if checked else ())])
    scorer = Scorer.open(model)
    if (why := why_no_reasons(scorer.file)) and reasons:
        raise UserError(why)
    if why and scorer.file.policy.codes:
        print(why, file=sys.stderr)
    source = QuerySource.of(scorer.file, table, headers, tables)
    query = export_sql(scorer.file, dialect, source)
    for line in renaming_lines(source.renamed(dialect)):
        print(line, file=sys.stderr)
    if checked:
        _check(scorer, dialect, source, checked)
        if not headers:
            print(
                "The query names columns in snake_case; --headers keeps the file's.",
                file=sys.stderr,
            )
    if out == Path("-"):
        sys.stdout.buffer.write(query.encode())
    else:
        write_text(out, query)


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


@dataclass(frozen=True)
class _Rows:
    cases: "Source"
    related: dict[str, "Source"]

    @property
    def sources(self) -> list["Source"]:
        return [self.cases, *self.related.values()]


def _rows_to_check(check: str, table: str, given: list[str] | None, names: dict[str, str]) -> _Rows:
    """In a database, they are those that the query will read: `table`, and the related `names`."""
    from scoreline.core.schema import Source

    related = options.related_sources(given, check)
    for name, source in related.items():
        if source.table == name and name in names:
            related[name] = source.model_copy(update={"table": names[name]})
    return _Rows(Source(path=check, table=table if is_database(check) else None), related)


def _check(scorer: "Scorer", dialect: "Dialect", source: "QuerySource", rows: _Rows) -> None:
    from scoreline.features.related.given_rows import Given
    from scoreline.scoring.sql.check import check_sql

    with options.on_this_machine(rows.cases) as cases, options.related_files(rows.related) as files:
        agreement = check_sql(scorer, dialect, source, Path(cases.path), Given(files))
    if not agreement.holds:
        raise UserError(f"{agreement}\nNothing was written. Use `scoreline score` instead.")
    print(agreement, file=sys.stderr)
