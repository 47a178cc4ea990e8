"""Run an exported query beside the Python scorer, on the user's own rows."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.features.related.tables import RelatedRows
from scoreline.features.sql.engine import connect
from scoreline.features.sql.operations import Dialect
from scoreline.reading.cells.spellings import written
from scoreline.reading.replay import replay_file
from scoreline.reading.rules import Reading
from scoreline.reading.sources.origin import Origin
from scoreline.scoring.scorer import RELATED_OPTION, Scorer, require_tables
from scoreline.scoring.sql.card_points import standard_sql
from scoreline.scoring.sql.model_query import QuerySource, as_kept, export_sql, query_plan

TOLERANCE = 1e-6
_PLACE = "scoreline: place"


@dataclass
class Agreement:
    engine: str
    rows: int = 0
    # In probabilities and predicted numbers; relative, where these are above 1.
    largest_difference: float = 0.0
    # Rows with another class, decision, rule, grade, number of points, reason or warning.
    other_decisions: int = 0

    @property
    def holds(self) -> bool:
        return self.largest_difference <= TOLERANCE and not self.other_decisions

    def add(self, expected: pd.DataFrame, found: pd.DataFrame) -> None:
        """Compare the scorer's rows with the query's, in the columns of the query."""
        differs = np.zeros(len(expected), dtype=bool)
        for name in found:
            if expected[name].dtype.kind == "f":
                ours, theirs = expected[name].to_numpy(), found[name].to_numpy(dtype=float)
                gaps = np.abs(ours - theirs) / np.maximum(np.abs(ours), 1)
                gaps[np.isnan(gaps)] = np.inf
                gaps[np.isnan(ours) & np.isnan(theirs)] = 0
                self.largest_difference = gaps.max(initial=self.largest_difference)
            else:
                ours, theirs = (t[name].to_numpy(object, na_value=None) for t in (expected, found))
                differs |= ours != theirs
        self.rows += len(expected)
        self.other_decisions += int(differs.sum())

    def __str__(self) -> str:
        return (
            f"Checked {self.rows:,} rows in {self.engine} against the Python scorer: the largest "
            f"difference is {self.largest_difference:.1e}, and {self.other_decisions:,} decisions "
            "differ."
        )


def check_sql(
    scorer: Scorer, dialect: Dialect, table: QuerySource, path: Path, given: RelatedRows
) -> Agreement:
    """PostgreSQL cannot be embedded, so its query is written again for DuckDB and run there,
    with the columns named as PostgreSQL would keep them. Related tables are held in memory.
    """
    engine: Dialect = "sqlite" if dialect == "sqlite" else "duckdb"
    agreement, plan, table = Agreement(engine), query_plan(scorer.file), table.within(dialect)
    require_tables(plan.history, given.tables, RELATED_OPTION)
    tables, related = {}, {}
    for at, one in enumerate(plan.history.related):
        theirs = table.related[one.name].columns
        kept = {own: as_kept(name, dialect) for own, name in theirs.items()}
        related[one.name] = QuerySource(f"related{at}", kept)
        rows = pa.concat_tables(given.batches(one, kept)).to_pandas()
        tables[f"related{at}"] = _as_table(rows, one.reading, kept)
    columns = {name: as_kept(table.columns[name], dialect) for name in _needed(scorer)}
    query = export_sql(scorer.file, engine, QuerySource("cases", columns, related=related))
    run = _in_sqlite if dialect == "sqlite" else _in_duckdb
    for typed, featurized in _batches(scorer, path, given):
        found = run(query, tables | {"cases": _as_table(typed, plan.reading, columns)})
        agreement.add(scorer.score_typed(featurized, "reason_1" in found), found)
    return agreement


def check_in_database(
    scorer: Scorer, query: str, database: Origin, path: Path, given: RelatedRows
) -> Agreement:
    """Run `query` itself where its tables are. `path` is a copy of the cases' table."""
    from scoreline.reading.sources.database import run_query

    found = run_query(database, query).to_pandas()
    batches = _batches(scorer, path, given)
    expected = pd.concat(scorer.score_typed(rows, "reason_1" in found) for _, rows in batches)
    if len(found) != len(expected):
        raise UserError(f"The query gave {len(found):,} rows for {len(expected):,} cases.")
    # By position, since PostgreSQL shortens long names. The ids come first.
    found = found.set_axis(expected.columns, axis="columns")
    ids = list(expected.columns[: len(scorer.file.ids)])
    found[ids] = found[ids].map(written)
    # Ids pair the rows best, but a database may spell them otherwise than a copy of its table.
    if not all(set(found[name]) == set(expected[name]) for name in ids):
        found, expected = found.drop(columns=ids), expected.drop(columns=ids)
    agreement = Agreement(database.source.label)
    agreement.add(_in_order(expected, expected), _in_order(found, expected))
    return agreement


def _in_order(rows: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    """A query gives its rows in any order. Equal sets of rows are equal once they are sorted."""
    numbers = like.select_dtypes("float").columns
    labels = rows.drop(columns=numbers).astype(object).fillna("").map(written)
    keys = pd.concat([labels, rows[numbers].astype(float).round(9)], axis="columns")
    return rows.iloc[keys.reset_index(drop=True).sort_values(list(keys)).index]


def check_standard(scorer: Scorer, path: Path, given: RelatedRows) -> Agreement:
    """The card's finished inputs are worked out in Python, and its query reads them in DuckDB."""
    agreement, query = Agreement("duckdb"), standard_sql(scorer.file, "cases", ids=[])
    for _, featurized in _batches(scorer, path, given):
        expected, found = scorer.score_typed(featurized), _in_duckdb(query, {"cases": featurized})
        agreement.add(expected, found[found.columns.intersection(expected.columns)])
    return agreement


def _needed(scorer: Scorer) -> list[str]:
    plan = query_plan(scorer.file)
    return sorted({*plan.needed, *scorer.required} - set(plan.history.names))


def _batches(
    scorer: Scorer, path: Path, given: RelatedRows
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each batch of the file as it was read, and with its history and features."""
    plan, rows = query_plan(scorer.file), 0
    require_tables(plan.history, given.tables, RELATED_OPTION)
    for typed in replay_file(path, plan.reading, _needed(scorer)):
        rows += len(typed)
        yield typed, scorer.file.features.apply(plan.history.apply(typed, given))
    if not rows:
        raise UserError(f"{path} has no rows, so it cannot check the query.")


def _as_table(typed: pd.DataFrame, reading: Reading, columns: Mapping[str, str]) -> pd.DataFrame:
    # A table needs a column, even if the model needs none.
    cells = {_PLACE: typed.index, **{kept: typed[name] for name, kept in columns.items()}}
    rows = pd.DataFrame(cells)
    for rule in reading.only(columns).columns:
        if rule.unit == "%":
            # The reader has settled their scale, which bare numbers would open again.
            digits = typed[rule.name].astype("str").str.replace(".", rule.convention or ".")
            rows[columns[rule.name]] = digits + "%"
    return rows


def _in_duckdb(query: str, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    with connect() as connection:
        for name, rows in tables.items():
            texts = dict.fromkeys(rows.select_dtypes("category"), "str")
            connection.register(name, pa.Table.from_pandas(rows.astype(texts)))
        return connection.sql(query).df()


def _in_sqlite(query: str, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    with closing(sqlite3.connect(":memory:")) as connection:
        if ("ENABLE_MATH_FUNCTIONS",) not in connection.execute("PRAGMA compile_options"):
            raise UserError(
                f"This Python's SQLite ({sqlite3.sqlite_version}) was built without the "
                "mathematical functions that the query needs. Check it with --sql duckdb."
            )
        for name, rows in tables.items():
            rows.to_sql(name, connection, index=False)
        return pd.read_sql_query(query, connection)
