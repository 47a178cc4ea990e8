"""Run a program in a DuckDB that can reach nothing but the rows it is given."""

import math
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from scoreline.core.inputs import Columns
from scoreline.features.sql.operations import TEXT, quote_text, write_number
from scoreline.features.sql.program import Program, held
from scoreline.features.sql.query import Query

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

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


def connect() -> "DuckDBPyConnection":
    """A connection of the caller's own, without files, extensions or settings to change."""
    with _connecting:
        return _database().cursor()


@cache
def _database() -> "DuckDBPyConnection":
    import duckdb  # only for a model that has expressions

    database = duckdb.connect(":memory:", config=_SETTINGS)
    # Even without external access, a file named ":memory:" and its logs could be read and written.
    # DuckDB takes this setting only once it has started.
    database.execute("SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true")
    return database


def _with_blanks(values: np.ndarray) -> np.ndarray:
    if not np.ma.is_masked(values):
        return np.ma.getdata(values)
    blank: Any = None if values.dtype == object else np.nan
    return np.where(np.ma.getmaskarray(values), blank, np.ma.getdata(values))


class Runner:
    """Computes some steps of a program, each as `held` gives a column, with shape (rows,).

    A single row goes through a prepared statement with the same expressions, since planning a
    query takes five times as long as the rest, and a server scores one row at a time.
    """

    def __init__(self, program: Program, results: Iterable[int]) -> None:
        steps = sorted(set(results))
        self.columns, types = program.columns(steps), program.types()
        self._dtypes = {at: object if types[at] == TEXT else np.float64 for at in steps}

        def select(columns: Iterable[str], source: str) -> str:
            query = Query("duckdb")
            written = query.run(program, steps, dict(zip(self.columns, columns, strict=True)))
            return query.select({f"r{at}": sql for at, sql in written.items()}, source)

        kinds = ["VARCHAR" if kind == "category" else "DOUBLE" for kind in self.columns.values()]
        self._batch = select((f"c{at}" for at in range(len(kinds))), "given")
        self._row = select((f"${at}::{kind}" for at, kind in enumerate(kinds, 1)), "(SELECT 1)")

    def __call__(self, frame: Columns, rows: int) -> dict[int, np.ndarray]:
        given = [held(frame, name, kind) for name, kind in self.columns.items()]
        is_one = rows == 1 and not any("\0" in str(values.item()) for values in given)
        found = self._one(given) if is_one else self._many(given or [np.zeros(rows)])
        pairs = zip(self._dtypes.items(), found, strict=True)
        return {at: np.asarray(values, dtype) for (at, dtype), values in pairs}

    def _one(self, given: Sequence[np.ndarray]) -> list[Any]:
        connection, statement = _prepared(self._row)
        arguments = f"({', '.join(_literal(values.item()) for values in given)})" if given else ""
        (row,) = connection.execute(f"EXECUTE {statement}{arguments}").fetchall()
        return [[cell] for cell in row]

    def _many(self, given: Sequence[np.ndarray]) -> list[Any]:
        arrays = {
            f"c{at}": pa.array(one, pa.string() if one.dtype == object else None, from_pandas=True)
            for at, one in enumerate(given)
        }
        with connect() as connection:
            connection.register("given", pa.table(arrays))
            # `sql` would give Arrow, but it plans the query twice.
            found = connection.execute(self._batch).fetchnumpy()
        return [_with_blanks(values) for values in found.values()]


def _literal(cell: float | str | None) -> str:
    """Even a NULL has its type, since any other type would have the statement planned again."""
    if isinstance(cell, float):
        return write_number(cell, "duckdb") if math.isfinite(cell) else "NULL::DOUBLE"
    return "NULL::VARCHAR" if cell is None else quote_text(cell, "duckdb")


def _prepared(sql: str) -> tuple["DuckDBPyConnection", str]:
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
