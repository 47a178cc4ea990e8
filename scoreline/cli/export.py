"""`scoreline export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from scoreline.cli import options


def export(
    model: options.ModelPath,
    sql: Annotated[str, Option(metavar="DIALECT", help="duckdb, postgres or sqlite.")],
    out: Annotated[Path, Option("--out", "-o", help="A .sql file, or - to print.")] = Path("-"),
    table: Annotated[str, Option(help="The table to read: NAME or SCHEMA.NAME.")] = "cases",
    headers: Annotated[
        bool, Option("--headers", help="Name columns exactly as the file did, not in snake_case.")
    ] = False,
    check: Annotated[Path | None, Option(help="Rows to compare SQL and Python on first.")] = None,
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
    from scoreline.core.errors import UserError, unknown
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
    refuse_overwriting(out, [model, check, *options.related_paths(related)])
    scorer = Scorer.open(model)
    if (why := why_no_reasons(scorer.file)) and reasons:
        raise UserError(why)
    if why and scorer.file.policy.codes:
        print(why, file=sys.stderr)
    source = QuerySource.of(
        scorer.file, table, headers, options.named(related_table, "--related-table", "TABLE")
    )
    query = export_sql(scorer.file, dialect, source)
    for line in renaming_lines(source.renamed(dialect)):
        print(line, file=sys.stderr)
    if check is not None:
        from scoreline.features.related.given_rows import Given
        from scoreline.scoring.sql.check import check_sql

        with options.related_files(related) as files:
            agreement = check_sql(scorer, dialect, source, check, Given(files))
        if not agreement.holds:
            raise UserError(f"{agreement}\nNothing was written. Use `scoreline score` instead.")
        print(agreement, file=sys.stderr)
        if not headers:
            print(
                "The query names columns in snake_case; --headers keeps the file's.",
                file=sys.stderr,
            )
    if out == Path("-"):
        sys.stdout.buffer.write(query.encode())
    else:
        write_text(out, query)
