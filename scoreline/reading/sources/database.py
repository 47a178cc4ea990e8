"""The rows of a table or a query, streamed from a database that is only ever read."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, cast

import pyarrow as pa
import sqlalchemy
import sqlglot
from sqlalchemy.dialects.postgresql.base import PGInspector
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError
from sqlglot.tokens import TokenType

from scoreline.core.addresses import database_file, is_secret, scheme
from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import column_key
from scoreline.reading.sources.origin import Origin

_ROWS_A_BATCH = 50_000
_QUERY_STARTS = {"SELECT", "WITH", "(", "FROM", "VALUES", "TABLE"}
_MYSQL = ("mysql", "mariadb")
# So that cells arrive in one spelling and one zone, whatever the server's own settings.
_SESSION = {
    "postgresql": ["SET DateStyle = ISO", "SET IntervalStyle = postgres"],
    **dict.fromkeys(_MYSQL, ("SET time_zone = '+00:00'", "START TRANSACTION READ ONLY")),
}
# The PostgreSQL types that are values to us. All others are labels.
_VALUE_TYPES = {
    *("bool", "int2", "int4", "int8", "float4", "float8", "numeric"),
    *("date", "timestamp", "timestamptz", "interval"),
}
# The type codes of MySQL's protocol, in which these arrive as bytes and as times without a zone.
_MYSQL_BIT, _MYSQL_TIMESTAMP = 16, 7


def database_batches(origin: Origin) -> Iterator[pa.RecordBatch]:
    """At least one, so that a result without rows still has its columns."""
    with _connected(origin) as database:
        query = origin.query
        yield from database.batches(_checked(query, origin) if query else _whole(database, origin))


def run_query(origin: Origin, query: str) -> pa.Table:
    """All the rows of a query that scoreline itself wrote."""
    with _connected(origin) as database:
        parts = [pa.Table.from_batches([batch]) for batch in database.batches(query)]
    return pa.concat_tables(parts, promote_options="permissive")


def _checked(query: str, origin: Origin) -> str:
    """Not every database can open a transaction that only reads."""
    is_mysql = scheme(origin.address).partition("+")[0] in _MYSQL
    try:
        tokens = sqlglot.tokenize(query, "mysql" if is_mysql else "postgres")
    except sqlglot.TokenError:
        raise UserError(f"{origin.key}.query has a quote or comment that is not closed.") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        query = query[: tokens.pop().start]
    is_one = all(token.token_type != TokenType.SEMICOLON for token in tokens)
    if not (tokens and is_one and tokens[0].text.upper() in _QUERY_STARTS):
        raise UserError(f"{origin.key}.query must be one SELECT, or the name of a .sql file.")
    return query


def _whole(database: "_Driven | _Duck", origin: Origin) -> str:
    """The query for `table`, or for the database's only one."""
    *schema, name = (origin.source.table or "").rsplit(".", 1)
    tables = database.tables(schema[0] if schema else None)
    found = [name] if name in tables else [t for t in tables if column_key(t) == column_key(name)]
    if not name and len(found := tables) != 1:
        raise UserError(
            f"{origin.source.label} is a database. Say which rows to read, with {origin.key}.table "
            f"or {origin.key}.query. Its tables: {listing(tables) or 'none'}."
        )
    if len(found) != 1:
        raise unknown(f"{origin.key}.table", name, tables, "table")
    return f"SELECT * FROM {'.'.join(map(database.quoted, [*schema, *found]))}"


def _connected(origin: Origin) -> AbstractContextManager["_Driven | _Duck"]:
    # DuckDB has no dialect of its own for SQLAlchemy, and gives Arrow batches as they are.
    return _duckdb(origin) if scheme(origin.address) == "duckdb" else _through_driver(origin)


@dataclass(frozen=True)
class _Driven:
    connection: sqlalchemy.Connection

    def tables(self, schema: str | None) -> list[str]:
        found = sqlalchemy.inspect(self.connection)
        names = found.get_table_names(schema) + found.get_view_names(schema)
        if self.connection.dialect.name == "postgresql":
            names += found.get_materialized_view_names(schema)
            names += cast(PGInspector, found).get_foreign_table_names(schema)
        return sorted(names)

    def quoted(self, name: str) -> str:
        """SQLAlchemy doubles a % for the driver's parameters, and our queries have none."""
        quote = self.connection.dialect.identifier_preparer.quote
        return quote(name).replace("%%", "%") if "%%" in quote("%") else quote(name)

    def batches(self, query: str) -> Iterator[pa.RecordBatch]:
        # Without parameters, a % or a : in the query is only text.
        options = {"yield_per": _ROWS_A_BATCH, "no_parameters": True}
        result = self.connection.exec_driver_sql(query, execution_options=options)
        names, is_mysql = list(result.keys()), self.connection.dialect.name in _MYSQL
        codes = [column[1] if is_mysql else None for column in result.cursor.description]
        yield pa.record_batch([pa.nulls(0)] * len(names), names=names)
        for rows in result.partitions(_ROWS_A_BATCH):
            yield pa.record_batch(list(map(_column, zip(*rows, strict=True), codes)), names=names)


def _column(cells: Sequence[Any], mysql_code: object) -> pa.Array:
    """Python values in their own type. Mixed ones, as SQLite allows, and documents become text."""
    if mysql_code == _MYSQL_BIT:
        cells = [int.from_bytes(cell) if isinstance(cell, bytes) else cell for cell in cells]
    elif mysql_code == _MYSQL_TIMESTAMP:
        # Its "zero" time is no time, and arrives as text.
        cells = [one.replace(tzinfo=UTC) if isinstance(one, datetime) else None for one in cells]
    with suppress(pa.ArrowException, OverflowError, TypeError):
        column = pa.array(cells)
        if not (pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType)):
            return column
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


@contextmanager
def _through_driver(origin: Origin) -> Iterator[_Driven]:
    engine = _engine(origin)
    try:
        # Nothing is ever committed, so leaving the block rolls back.
        with engine.connect().execution_options(postgresql_readonly=True) as connection:
            for statement in _SESSION.get(engine.dialect.name, ()):
                connection.exec_driver_sql(statement)
            if engine.dialect.driver == "psycopg":
                _set_loaders(cast(Any, connection.connection.driver_connection).adapters)
            yield _Driven(connection)
    except (SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        cause = str(getattr(error, "orig", None) or error)
        options = engine.url.normalized_query.items()
        secrets = [one for name, values in options for one in values if is_secret(name, one)]
        for secret in filter(None, [engine.url.password, *secrets]):
            cause = cause.replace(secret, "***")
        raise _failed(origin, cause) from None


def _set_loaders(adapters: Any) -> None:
    from psycopg.types import datetime
    from psycopg.types.string import TextLoader

    # Exported SQL sees an array, a range or JSON as PostgreSQL spells it, so training must too.
    labels = [info.oid for info in adapters.types if info.name not in _VALUE_TYPES]
    for kind in [*labels, *filter(None, (info.array_oid for info in adapters.types))]:
        adapters.register_loader(kind, TextLoader)
    # PostgreSQL's dates may be infinite, and Python's may not.
    for name in ("Date", "Timestamp", "Timestamptz"):

        class Finite(getattr(datetime, f"{name}Loader")):  # type: ignore[misc]
            def load(self, data: Any) -> Any:
                return None if bytes(data).endswith(b"infinity") else super().load(data)

        adapters.register_loader(name.lower(), Finite)


class _PlainSqlite(sqlite3.Connection):
    """SQLAlchemy would put a FLOOR of its own in place of SQLite's, and that fails on NULL."""

    def create_function(self, name: str, *arguments: Any, **options: Any) -> None:
        if name != "floor":
            super().create_function(name, *arguments, **options)


def _engine(origin: Origin) -> sqlalchemy.Engine:
    address, label = origin.address, origin.source.label
    options: dict[str, Any] = {"poolclass": sqlalchemy.NullPool}
    if (file := database_file(address)) is not None:
        uri = f"{origin.file(file).absolute().as_uri()}?mode=ro"
        address, options["creator"] = "sqlite://", partial(_PlainSqlite, uri, uri=True)
    elif scheme(address) == "postgres":
        address = f"postgresql{address[len('postgres') :]}"
    try:
        return sqlalchemy.create_engine(address, **options)
    except (ImportError, NoSuchModuleError) as error:
        raise UserError(f"{label} needs a driver that is not installed: {error}.") from None
    except (ArgumentError, ValueError):
        raise UserError(
            f"{label} is not a database URL such as postgresql://user@host:5432/name. In a "
            "password, write @ as %40."
        ) from None


@dataclass(frozen=True)
class _Duck:
    connection: Any

    def tables(self, schema: str | None) -> list[str]:
        query = "SELECT table_name FROM information_schema.tables WHERE table_schema = ?"
        return sorted(
            row[0] for row in self.connection.execute(query, [schema or "main"]).fetchall()
        )

    def quoted(self, name: str) -> str:
        return sqlglot.to_identifier(name, quoted=True).sql("duckdb")

    def batches(self, query: str) -> Iterator[pa.RecordBatch]:
        reader = self.connection.sql(query).to_arrow_reader(_ROWS_A_BATCH)
        yield pa.RecordBatch.from_pylist([], schema=reader.schema)
        yield from reader


@contextmanager
def _duckdb(origin: Origin) -> Iterator[_Duck]:
    import duckdb

    file = origin.file(database_file(origin.address) or "")
    try:
        with closing(duckdb.connect(file, read_only=True)) as connection:
            yield _Duck(connection)
    # An error in the middle of a stream comes through Arrow.
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise _failed(origin, str(error)) from None


def _failed(origin: Origin, cause: str) -> UserError:
    return UserError(
        f"{origin.source.label} could not be read. The database says:\n{cause.strip()}"
    )
