"""Read the keys, times and values of a table that a query joins, as Python reads them."""

from collections.abc import Collection, Mapping, Sequence

from scoreline.features.related.related_table import RelatedTable
from scoreline.features.spans import DAY, LAST_COMMON_DAY, Span
from scoreline.features.sql.dialects import DOUBLE, Dialect, quote_name
from scoreline.features.sql.operations import OPERATIONS
from scoreline.reading.rules import Reading
from scoreline.scoring.sql.source import read_column
from scoreline.scoring.sql.writer import Writer

_MOMENT = "TIMESTAMP '1970-01-01' + FLOOR({time}) * INTERVAL '1 second'"
# The start of the month that is so many months before a time's, in seconds.
_MONTH_START: dict[Dialect, str] = {
    "duckdb": "CAST(epoch(date_trunc('month', make_timestamp(CAST({time} AS BIGINT) * 1000000))"
    " - INTERVAL '{months} months') AS DOUBLE)",
    "postgres": f"CAST(EXTRACT(EPOCH FROM date_trunc('month', {_MOMENT})"
    f" - INTERVAL '{{months}} months') AS {DOUBLE})",
    "sqlite": "CAST(strftime('%s', {time}, 'unixepoch', 'start of month', '-{months} months')"
    " AS REAL)",
}


class Reader(Writer):
    """One SELECT that feeds a join. Its source is called `source`."""

    def __init__(self, dialect: Dialect, named: Collection[str]) -> None:
        super().__init__(dialect)
        # PostgreSQL must know how many rows there are, or it would join them one by one.
        self.fence = " OFFSET 0" if dialect == "postgres" else self.fence
        self._named = named

    def kept(self, column: str) -> str:
        return self.name(f"source.{quote_name(column)}")

    def typed(
        self, reading: Reading, names: Collection[str], columns: Mapping[str, str]
    ) -> dict[str, str]:
        """`columns` has the database's name for each of `names`."""
        found = {}
        for rule in reading.only(names).columns:
            column = f"source.{quote_name(columns[rule.name])}"
            value = self.name(read_column(self, column, rule, reading.missing, self._named))
            found[rule.name] = self.name(f"FLOOR({value})") if rule.type == "date" else value
        return found

    def keys(
        self, values: Sequence[str], types: Sequence[str], zeros_matter: bool, prefix: str = "_k"
    ) -> dict[str, str]:
        """As `key_texts`, of typed values, under the names `_k0`, `_k1` and so on."""
        pairs = enumerate(zip(values, types, strict=True))
        return {f"{prefix}{at}": self._key(*pair, zeros_matter) for at, pair in pairs}

    def _key(self, value: str, kind: str, zeros_matter: bool) -> str:
        if kind in ("number", "date"):
            digits = OPERATIONS["digits"].template(1, self.dialect).format(value)
            key = f"CASE WHEN {value} = FLOOR({value}) THEN {digits} ELSE CAST({value} AS TEXT) END"
        elif zeros_matter:
            key = value
        else:
            bare = f"COALESCE(NULLIF(LTRIM({value}, '0'), ''), '0')"
            key = f"CASE WHEN RTRIM({value}, '0123456789') = '' THEN {bare} ELSE {value} END"
        return self.by_code(key)

    def by_code(self, text: str) -> str:
        """Ordered and compared as Python does, whatever the database's language."""
        return self.name(f'({text}) COLLATE "C"' if self.dialect == "postgres" else text)

    def cutoff(self, table: RelatedTable, time: str) -> str:
        """As `RelatedTable.cutoffs`."""
        known = self.before(table.delay, time) if table.delay else time
        return self.name(f"FLOOR({known} / {DAY}) * {DAY}") if table.daily else known

    def before(self, span: Span, time: str) -> str:
        """As `Span.before`."""
        if not span.months:
            return self.name(f"{time} - {self.number(span.length)}")
        start = _MONTH_START[self.dialect].format
        day = self.name(f"FLOOR(({time} - {start(time=time, months=0)}) / {DAY})")
        common = self.clip(day, high=LAST_COMMON_DAY - 1)
        return self.name(f"{start(time=time, months=span.months)} + {common} * {DAY}")
