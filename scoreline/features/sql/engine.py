"""Run a program in a DuckDB that can reach nothing but the rows it is given."""

import math
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from scoreline.core.inputs import Columns
from scoreline.features.sql.operations import quote_text, write_number
from scoreline.features.sql.program import Output, Program, held
from scoreline.features.sql.query import Query

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "max_expression_depth": 10_000,
    "threads": 1,  # a single row would wait longer for another thread than it takes
    # A forked process, such as a web server's worker, would crash as it ends by joining these.
    "async_threads": 0,
    # Shared values have their own layers already; more would only slow a single row.
    "disabled_optimizers": "common_subexpressions",
}
_KEPT_STATEMENTS = 32
_this_thread = threading.local()
_connecting = threading.Lock()


def connect() -> duckdb.DuckDBPyConnection:
    """A connection of the caller's own, without files, extensions or settings to change."""
    with _connecting:
        return _database().cursor()


@cache
def _database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(":memory:", config=_SETTINGS)
    # Even without external access, a file named ":memory:" and its logs could be read and written.
    # DuckDB takes this setting only once it has started.
    database.execute("SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true")
    return database


def fetch(sql: str, columns: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """The columns that `sql` selects from `given`. Both sides are as `held` gives them."""
    arrays = {
        name: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
        for name, values in columns.items()
    }
    with connect() as connection:
        connection.register("given", pa.table(arrays))
        # `sql` would give Arrow, but it plans the query twice.
        found = connection.execute(sql).fetchnumpy()
    return [_with_blanks(values) for values in found.values()]


def _with_blanks(values: np.ndarray) -> np.ndarray:
    if not np.ma.is_masked(values):
        return np.ma.getdata(values)
    blank: Any = None if values.dtype == object else np.nan
    return np.where(np.ma.getmaskarray(values), blank, np.ma.getdata(values))


class Runner:
    """Computes some results of a program. Calling it gives an array of shape (rows,) for each.

    A single row goes through a prepared statement with the same expressions, since planning a
    query takes five times as long as the rest, and a server scores one row at a time.
    """

    def __init__(self, program: Program, results: Sequence[Output]) -> None:
        steps = [result.step for result in results]
        self._texts = [result.type == "category" for result in results]
        self._columns = program.columns(steps)
        parameters = {
            at: f"${place}::{'VARCHAR' if kind == 'category' else 'DOUBLE'}"
            for place, (at, (_, kind)) in enumerate(self._columns.items(), start=1)
        }
        self._batch = _select(program, steps, {at: f"c{at}" for at in self._columns}, "given")
        self._row = _select(program, steps, parameters, "(SELECT 1)")

    def __call__(self, frame: Columns, rows: int) -> list[np.ndarray]:
        given = {f"c{at}": held(frame, *column) for at, column in self._columns.items()}
        if rows == 1:
            cells = [values.item() for values in given.values()]
            if not any(isinstance(cell, str) and "\0" in cell for cell in cells):
                return self._one(cells)
        return fetch(self._batch, given or {"rows": np.zeros(rows)})

    def _one(self, cells: Sequence[float | str | None]) -> list[np.ndarray]:
        connection, statement = _prepared(self._row)
        arguments = f"({', '.join(map(_literal, cells))})" if cells else ""
        (row,) = connection.execute(f"EXECUTE {statement}{arguments}").fetchall()
        return [
            np.array([cell], dtype=object if text else np.float64)
            for cell, text in zip(row, self._texts, strict=True)
        ]


def _select(program: Program, steps: Sequence[int], columns: Mapping[int, str], source: str) -> str:
    query = Query("duckdb")
    written = query.run(program, steps, columns)
    return query.select({f"r{place}": sql for place, sql in enumerate(written)}, source)


def _literal(cell: float | str | None) -> str:
    """Even a NULL has its type, since any other type would have the statement planned again."""
    if isinstance(cell, float):
        return write_number(cell, "duckdb") if math.isfinite(cell) else "NULL::DOUBLE"
    return "NULL::VARCHAR" if cell is None else quote_text(cell, "duckdb")


def _prepared(sql: str) -> tuple[duckdb.DuckDBPyConnection, str]:
    """This thread's connection, and the name of a statement there that runs `sql`."""
    statements = getattr(_this_thread, "statements", None)
    if statements is None or len(statements) > _KEPT_STATEMENTS:
        _this_thread.connection = connect()
        statements = _this_thread.statements = {}
    if sql not in statements:
        name = f"statement{len(statements)}"
        _this_thread.connection.execute(f"PREPARE {name} AS {sql}")
        statements[sql] = name
    return _this_thread.connection, statements[sql]
