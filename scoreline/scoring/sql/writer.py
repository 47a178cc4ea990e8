"""The arithmetic that models need, as SQL. Arguments and results are SQL for doubles."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from scoreline.core.errors import UserError
from scoreline.features.features import Features
from scoreline.features.sql.operations import (
    DOUBLE,
    MOST_OPERANDS,
    REACH,
    Dialect,
    quote_text,
    write_exact,
    write_number,
)
from scoreline.features.sql.query import Query

# Splits, weights and cells. Planning takes DuckDB about 13 kB for each, and the others far less.
MOST_PARTS: dict[Dialect, int] = {"duckdb": 500_000, "postgres": 1_000_000, "sqlite": 1_000_000}
MOST_COLUMNS: dict[Dialect, int] = {"duckdb": 100_000, "postgres": 1_600, "sqlite": 2_000}
_HOISTED = 5_000
_TERMS = 50  # in one flat sum; databases limit an expression's depth
# DuckDB plans a + b + c in time that grows with the square of its length, unlike a list's sum.
_LONG_SUM = 2_000  # characters
_BRANCHES = 12  # in one CASE that searches
# PostgreSQL stops at an underflow, so powers of e stay where products of them are safe.
_LEAST_EXPONENT = -200
# Only DuckDB can raise an error. The others quote the text that they cannot take.
_FAILURES: dict[Dialect, str] = {
    "duckdb": "error({})",
    "postgres": f"CAST({{}} AS {DOUBLE})",
    "sqlite": "json_extract('0', {})",
}


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    """The result of the first test that is true."""
    whens = "".join(f" WHEN {test} THEN {result}" for test, result in branches)
    return f"CASE{whens} ELSE {otherwise} END" if whens else otherwise


class Writer(Query):
    """A query that scores. It counts its parts, to refuse a model too large for the database."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self._parts = 0

    def count(self, parts: int = 1) -> None:
        self._parts += parts
        if self._parts > MOST_PARTS[self.dialect]:
            raise self._too_large(f"{MOST_PARTS[self.dialect]:,} splits, weights and table cells")

    def select(self, outputs: Mapping[str, str], source: str) -> str:
        query = super().select(outputs, source)
        if self.widest > MOST_COLUMNS[self.dialect]:
            raise self._too_large(f"{MOST_COLUMNS[self.dialect]:,} columns at once")
        return query

    def _too_large(self, limit: str) -> UserError:
        return UserError(
            f"This model is too large for {self.dialect}: its query would need more than {limit}.\n"
            "Score with `scoreline score` or `scoreline.load`. Or set select.champion in "
            "params.yaml to a smaller model, such as glassbox or boosting, and export that."
        )

    def text(self, text: str) -> str:
        return quote_text(text, self.dialect)

    def among(self, value: str, texts: Iterable[str]) -> str:
        return f"{value} IN ({', '.join(map(self.text, texts))})"

    def recoded(self, value: str, results: Mapping[str, str]) -> str:
        """The result under the constant that `value` equals, or NULL."""
        self.count(len(results))
        whens = "".join(f" WHEN {constant} THEN {result}" for constant, result in results.items())
        return f"CASE {value}{whens} END" if whens else f"CAST(NULL AS {DOUBLE})"

    def features(self, features: Features, columns: Mapping[str, str]) -> dict[str, str]:
        """A name for each feature, given SQL for the columns that they read."""
        steps = [feature.step for feature in features.features]
        read = {
            name: f"FLOOR({columns[name]})" if kind == "date" else columns[name]
            for name, kind in features.program.columns(steps).items()
        }
        written = self.run(features.program, steps, read)
        return {feature.name: self.name(written[feature.step]) for feature in features.features}

    def failure(self, message: str, cell: str) -> str:
        """Stops the query with `message` and the cell, on the first row that reaches it."""
        text = f"{self.text(f'scoreline: {message}')} || CAST({cell} AS TEXT)"
        return _FAILURES[self.dialect].format(text)

    def _beside(self, value: str) -> str:
        """A wrapping for one more constant that is used with `value`.

        SQLite compares each constant with all before it, to compute it once. Past some thousands
        that takes longer than the query, so later ones are made to look variable.
        """
        self.count()
        hidden = self.dialect == "sqlite" and self._parts > _HOISTED
        return f"COALESCE({{}}, {value})" if hidden else "{}"

    def test(self, value: str, sign: str, edge: float) -> str:
        return f"{value} {sign} {write_exact(edge, self.dialect, self._beside(value))}"

    def number(self, number: float) -> str:
        return write_number(number, self.dialect)

    def exact(self, number: float) -> str:
        return write_exact(number, self.dialect)

    def total(self, terms: Sequence[str]) -> str:
        """Of terms that are never NULL."""
        if self.dialect == "duckdb" and sum(map(len, terms)) > _LONG_SUM:
            return self.name(f"list_sum([{', '.join(terms)}])")
        return self.name(_chained(terms, " + ") or self.number(0))

    def joined(self, texts: Sequence[str]) -> str:
        """Of texts that are never NULL."""
        return self.name(_chained(texts, " || ") or "''")

    def times(self, factor: float, value: str) -> str:
        if factor == 1:
            return value
        return f"{self._beside(value).format(self.number(factor))} * {value}"

    def without(self, value: str, codes: Sequence[float]) -> str:
        """NULL in place of `codes`."""
        value = self.name(value)
        is_ordinary = f"{value} NOT IN ({', '.join(map(self.exact, codes))})"
        return self.name(f"CASE WHEN {is_ordinary} THEN {value} END") if codes else value

    def bounded(self, value: str) -> str:
        """Safe to multiply, yet on the same side of every split. Infinity and NaN are NULL."""
        size, sign = f"ABS({value})", f"SIGN({value})"
        return self.name(
            f"CASE WHEN {size} < 1e-{REACH} THEN {sign} * 1e-{REACH} "
            f"WHEN {size} <= 1e{REACH} THEN {value} "
            f"WHEN {size} <= 1.79e308 THEN {sign} * 1e{REACH} END"
        )

    def clip(
        self, value: str, low: float | str | None = None, high: float | str | None = None
    ) -> str:
        """Unlike GREATEST and LEAST, this keeps NULL in every database."""
        value, branches = self.name(value), []
        for sign, end in (("<", low), (">", high)):
            if end is not None and end not in (-np.inf, np.inf):
                limit = self.name(end) if isinstance(end, str) else self.exact(end)
                branches.append((f"{value} {sign} {limit}", limit))
        return self.name(case(branches, value))

    def exp(self, value: str, high: float = -_LEAST_EXPONENT) -> str:
        return f"EXP({self.clip(value, _LEAST_EXPONENT, high)})"

    def greatest(self, values: Sequence[str]) -> str:
        function, (top, *others) = "MAX" if self.dialect == "sqlite" else "GREATEST", values
        for start in range(0, len(others), MOST_OPERANDS - 1):
            some = others[start : start + MOST_OPERANDS - 1]
            top = self.name(f"{function}({', '.join([top, *some])})")
        return top

    def softmax(self, values: Sequence[str]) -> list[str]:
        top = self.greatest(values)
        raised = [self.name(self.exp(f"{value} - {top}")) for value in values]
        total = self.total(raised)
        return [self.name(f"{each} / {total}") for each in raised]

    def stepwise(
        self, value: str, edges: Sequence[float], results: Sequence[str], sign: str = "<="
    ) -> str:
        """The result of the first edge with `value sign edge`, or else the last. A search tree.

        >>> Writer("duckdb").stepwise("age", [30], ["'young'", "'old'"])
        "CASE WHEN age <= 30.0e0 THEN 'young' ELSE 'old' END"
        """
        if len(set(results)) == 1:
            return results[0]
        width = -(-len(results) // _BRANCHES)
        *inner, last = (
            self.stepwise(value, edges[at : at + width - 1], results[at : at + width], sign)
            for at in range(0, len(results), width)
        )
        tests = (self.test(value, sign, edge) for edge in edges[width - 1 :: width])
        return case(zip(tests, inner, strict=True), last)

    def interpolated(self, value: str, xs: np.ndarray, ys: np.ndarray) -> str:
        """As `np.interp`."""
        value, steps = self.name(value), np.diff(xs)
        slopes = np.divide(np.diff(ys), steps, out=np.zeros(len(steps)), where=steps > 0)
        pieces = [
            f"{self.exact(slope)} * ({value} - {self.exact(x)}) + {self.exact(y)}"
            for slope, x, y in zip(slopes, xs, ys, strict=False)
        ]
        pieces = [self.exact(ys[0]), *pieces, self.exact(ys[-1])]
        line = self.stepwise(value, xs.tolist(), pieces, "<")
        return f"CASE WHEN {value} IS NOT NULL THEN {line} END"

    def pick(self, position: str, results: Sequence[str]) -> str:
        """The result at `position`, counted from 0."""
        return self.stepwise(position, range(len(results) - 1), results)


def name_parts(table: str) -> list[str]:
    """A dot separates a schema from the table."""
    if not all(parts := table.split(".")):
        raise UserError(f'--table "{table}" is not a name, nor a schema and a name.')
    return parts


def _chained(terms: Sequence[str], operator: str) -> str:
    while len(terms) > _TERMS:
        groups = (terms[at : at + _TERMS] for at in range(0, len(terms), _TERMS))
        terms = [f"({operator.join(group)})" for group in groups]
    return operator.join(terms)
