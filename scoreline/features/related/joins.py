"""Find the rows of related tables that belong to some cases."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import Columns
from scoreline.core.names import category_key
from scoreline.features.related.tables import (
    RelatedRows,
    RelatedTable,
    RowCounts,
    as_arrow,
    as_typed,
)
from scoreline.features.spans import DAY
from scoreline.features.sql.program import column_type, held
from scoreline.reading.doubts import quoted

# Texts for which `category_key` does more than turn capitals into small letters.
_NOT_PLAIN = r"[^!-~]|\.$|^-?\d+(\.|[eE][-+])"
_EXACT_WHOLE = 2**53
# Columns of our own: the number of a row's key; the first and last second of its span, on the
# cases' clock; its place among rows of one time; and the last second of the row that it hangs on.
KEY, START, LAST, ORDER, PARENT_LAST = "_key", "_start", "_last", "_order", "_parent_last"
# In a calendar, this comes before the name of a column whose values other than 0 are counted.
NOT_ZERO = "_not_zero_"
# A row with a blank in its table's `order` comes first among those of its time.
BLANK_ORDER = -1e300
Tables = Mapping[str, RelatedTable]


def key_texts(column: Any, zeros_matter: bool) -> pa.Array:
    """One spelling for each key of an Arrow column. Unless `zeros_matter`, 007 is 7.

    Keys are compared as categories are. Plain ones skip `category_key`, which is 40 times slower.

    >>> key_texts(pa.array([" A1", "007", "7.0"]), zeros_matter=False).to_pylist()
    ['a1', '7', '7']
    """
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("s"), safe=False).cast(pa.int64()).cast(pa.large_string())
    if pa.types.is_floating(column.type):
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), _EXACT_WHOLE))
        texts = pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.large_string())
        return _respelt(texts, column, pc.invert(whole))
    column = column.cast(pa.large_string())
    texts = pc.ascii_lower(column)
    if not pc.all(pc.ascii_is_alnum(column), min_count=0).as_py():
        texts = _respelt(texts, column, pc.match_substring_regex(column, _NOT_PLAIN))
    padded = pc.starts_with(texts, "0")
    if zeros_matter or not pc.any(padded).as_py():
        return texts
    bare = pc.ascii_lpad(pc.ascii_ltrim(texts, "0"), 1, "0")
    return pc.if_else(pc.ascii_is_decimal(texts), bare, texts)


def _respelt(texts: pa.Array, column: pa.Array, odd: pa.Array) -> pa.Array:
    odd = odd.fill_null(False)
    spellings = column.filter(odd).dictionary_encode()
    keys = [category_key(cell) or None for cell in spellings.dictionary.to_pylist()]
    if not keys:
        return texts
    return pc.replace_with_mask(texts, odd, pa.array(keys, texts.type).take(spellings.indices))


def tells_zeros_apart(column: Any) -> bool:
    """Whether the column has two keys that differ only in their leading zeros."""
    exact = pc.unique(key_texts(pc.unique(column), True))
    return len(pc.unique(key_texts(exact, False))) < len(exact)


class KeyIndex:
    """The distinct keys of some rows, numbered from 0. A key with a blank part is -1."""

    def __init__(self, columns: Sequence[Any], zeros_matter: bool) -> None:
        self._zeros_matter = zeros_matter
        keys = self._texts(columns).dictionary_encode()
        self._distinct, self.codes = keys.dictionary, _numbers(keys.indices)

    def __len__(self) -> int:
        return len(self._distinct)

    def find(self, columns: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """For other rows: each key's number or -1, and whether it is blank. Shapes are (rows,)."""
        keys = self._texts(columns)
        return _numbers(pc.index_in(keys, self._distinct)), np.asarray(keys.is_null())

    def _texts(self, columns: Sequence[Any]) -> pa.Array:
        """One for each row. No part holds a line break, so that keeps them apart."""
        parts = [key_texts(column, self._zeros_matter) for column in columns]
        return pc.binary_join_element_wise(*parts, pa.scalar("\n", pa.large_string()))


def _numbers(indices: pa.Array) -> np.ndarray:
    return indices.fill_null(-1).to_numpy().astype(np.int64)


def case_index(table: RelatedTable, cases: Columns) -> KeyIndex:
    keys = as_arrow(cases, table.other_key)
    return KeyIndex([keys[name] for name in table.other_key], table.zeros_matter)


def keyed(table: RelatedTable, rows: pa.Table) -> tuple[KeyIndex, pa.Table]:
    """The distinct keys of a table's own rows, and the rows with their `KEY` among these."""
    index = KeyIndex([rows[name] for name in table.key], table.zeros_matter)
    return index, rows.append_column(KEY, pa.array(index.codes))


def looked_up(table: RelatedTable, cases: Columns, given: RelatedRows) -> dict[str, Any]:
    """The columns that a lookup adds to the cases. They are blank where it has no row."""
    index = case_index(table, cases)
    rows = pa.concat_tables(_matched(table, table.added, index, given))
    counts = given.counts[table.name]
    found = _row_for_each(one_for_each_key(table, rows, counts), len(index), index.codes, counts)
    columns = as_typed(found, table.added)
    for rule in table.reading.only(table.added).columns:
        if rule.type == "category":
            columns[rule.name] = pd.Categorical(columns[rule.name])
    return {name: columns[column] for name, column in table.added_names.items()}


def events(
    table: RelatedTable,
    tables: Tables,
    columns: Collection[str],
    index: KeyIndex,
    given: RelatedRows,
) -> Iterator[pa.Table]:
    """The table's rows, each with the `KEY` that `index` gives its cases, its place in time, and
    these qualified columns: its own, its parent's, and those of the lookups that hang on it."""
    hanging, own = table.lookups(tables.values(), columns), table.among(columns)
    lookups = [_RowLookup(other, other.among(columns), given) for other in hanging]
    read = [*own, *(name for other in hanging for name in other.other_key)]
    links = _Links(tables[table.parent], table, columns, index, given) if table.parent else None
    placing = [KEY, START, LAST, *([ORDER] if table.order else [])]
    for rows in _matched(table, read, links.index if links else index, given):
        found = {name: rows[name] for name in placing}
        found |= {table.qualified(name): rows[name] for name in own}
        for lookup in lookups:
            found |= lookup.columns_for(rows)
        yield links.followed(pa.table(found)) if links else pa.table(found)


def _matched(
    table: RelatedTable, columns: Collection[str], index: KeyIndex, given: RelatedRows
) -> Iterator[pa.Table]:
    """The rows that have a key of `index` and, if they should, a time. All are counted."""
    for rows in given.batches(table, columns):
        codes, blank = index.find([rows[name] for name in table.key])
        rows, dated = rows.append_column(KEY, pa.array(codes)), ~blank
        if table.time is not None:
            rows = _placed_in_time(table, rows)
            dated &= np.isfinite(rows[LAST].to_numpy())
            if table.name in given.calendars:
                given.calendars[table.name].append(_calendar(table, rows, columns))
        counts, kept = given.counts[table.name], dated & (codes >= 0)
        counts.rows += len(rows)
        counts.without_key += int(blank.sum())
        counts.undated += int((~blank & ~dated).sum())
        counts.unmatched += int((dated & ~kept).sum())
        yield rows if kept.all() else rows.filter(kept)


def _placed_in_time(table: RelatedTable, rows: pa.Table) -> pa.Table:
    times, scale = _times(rows, str(table.time)), table.time_scale
    rows = rows.append_column(START, pa.array(scale.starts(times)))
    if table.order is not None:
        order = np.nan_to_num(_times(rows, table.order), nan=BLANK_ORDER)
        rows = rows.append_column(ORDER, pa.array(order))
    return rows.append_column(LAST, pa.array(scale.lasts(times)))


def _calendar(table: RelatedTable, rows: pa.Table, columns: Collection[str]) -> pd.DataFrame:
    """For each day: its first `START`, its latest `LAST`, and how many of its rows have a value in
    each of `columns`, and one that is not zero. The count under the table's time is of all rows."""
    known = {name: rows[name].is_valid().to_numpy() for name in [str(table.time), *columns]}
    for name in columns:
        if pa.types.is_floating(rows[name].type):
            known[NOT_ZERO + name] = known[name] & (rows[name].to_numpy() != 0)
    frame = pd.DataFrame(known | {name: rows[name].to_numpy() for name in (START, LAST)})
    days = frame[LAST] // DAY if table.has_dates else frame[LAST]
    totals = dict.fromkeys(known, "sum") | {START: "min", LAST: "max"}
    return frame.groupby(days.to_numpy()).agg(totals)


def _times(rows: pa.Table, name: str) -> np.ndarray:
    column = rows[name].to_pandas()
    return held({name: column}, name, column_type(column))


def _row_for_each(rows: pa.Table, keys: int, asked: np.ndarray, counts: RowCounts) -> pa.Table:
    """The one row with each of the `asked` keys, or a blank row."""
    codes = rows[KEY].to_numpy()
    places = np.full(keys + 1, -1)
    places[codes] = np.arange(len(codes))
    found = places[asked]
    counts.asking += len(found)
    counts.without_rows += int((found < 0).sum())
    return rows.take(pa.array(found, mask=found < 0))


def repeated(codes: np.ndarray) -> np.ndarray:
    """The rows whose key another row has too."""
    return np.flatnonzero((np.bincount(codes + 1)[codes + 1] > 1) & (codes >= 0))


def without_copies(table: RelatedTable, rows: pa.Table) -> pa.Table:
    """Less the rows that equal an earlier one in their `KEY` and in every other column."""
    shared, kept = repeated(rows[KEY].to_numpy()), np.ones(len(rows), bool)
    kept[shared] = ~rows.take(shared).drop_columns(list(table.key)).to_pandas().duplicated()
    return rows.filter(kept) if len(shared) else rows


def one_for_each_key(table: RelatedTable, rows: pa.Table, counts: RowCounts) -> pa.Table:
    """A lookup's rows. Exact repeats count once, and rows that disagree are refused."""
    distinct = without_copies(table, rows)
    counts.repeats, rows, codes = len(rows) - len(distinct), distinct, distinct[KEY].to_numpy()
    if len(repeats := repeated(codes)):
        count = len(np.unique(codes[repeats]))
        raise UserError(
            f'The related table "{table.name}" has no time, so it may have only one row for each '
            f"{listing(table.key)}. But {shown_key(rows, table.key, repeats[0])} has several"
            f"{f' (first of {count:,} such keys)' * (count > 1)}.\nIf they are events, set "
            f"related.{table.name}.time in params.yaml. If they are parts of one thing, such as an "
            f"order's lines, give a view or a file of their totals by {listing(table.key)}. "
            "Otherwise remove the extra rows."
        )
    return rows


def shown_key(rows: pa.Table, names: Sequence[str], row: int) -> str:
    cells = (rows[name][row].as_py() for name in names)
    return ", ".join(quoted(f"{c:.15g}" if isinstance(c, float) else str(c)) for c in cells)


class _RowLookup:
    """A lookup for another related table's rows, such as the products of purchases."""

    def __init__(self, table: RelatedTable, columns: Sequence[str], given: RelatedRows) -> None:
        self._index, rows = keyed(table, pa.concat_tables(given.batches(table, columns)))
        self.table, self._columns, self._counts = table, columns, given.counts[table.name]
        has_key = self._index.codes >= 0
        self._counts.rows, self._counts.without_key = len(rows), int((~has_key).sum())
        self._rows = one_for_each_key(table, rows.filter(has_key), self._counts)
        self._used = np.zeros(len(self._index) + 1, bool)

    def columns_for(self, rows: pa.Table) -> dict[str, Any]:
        asked = self._index.find([rows[name] for name in self.table.other_key])[0]
        found = _row_for_each(self._rows, len(self._index), asked, self._counts)
        self._used[asked] = True
        self._counts.unmatched = int((~self._used[:-1]).sum())
        return {self.table.qualified(name): found[name] for name in self._columns}


class _Links:
    """The middle of a chain, such as accounts, which lead from payments to their applicants."""

    def __init__(
        self,
        table: RelatedTable,
        child: RelatedTable,
        columns: Collection[str],
        cases: KeyIndex,
        given: RelatedRows,
    ) -> None:
        own = table.among(columns)
        rows = pa.concat_tables(_matched(table, [*own, *child.other_key], cases, given))
        rows = without_copies(table, rows)
        self.index = KeyIndex([rows[name] for name in child.other_key], child.zeros_matter)
        links, keys = self.index.codes, rows[KEY].to_numpy()
        times = rows[LAST].to_numpy() if table.time else np.zeros(len(rows))
        order = np.lexsort((times, keys, links))
        order = order[links[order] >= 0]
        # An account that is listed twice for one applicant is known from its first row on.
        is_new = (np.diff(links[order], prepend=-1) != 0) | (np.diff(keys[order], prepend=-1) != 0)
        if own and not is_new.all():
            link = shown_key(rows, child.other_key, order[~is_new][0])
            raise UserError(
                f'The related table "{table.name}" has several rows with the '
                f"{listing(child.other_key)} {link}, so a row of {child.name} has no single "
                f"{table.qualified(own[0])}. Keep one of them."
            )
        order = order[is_new]
        found = {KEY: rows[KEY]} | {table.qualified(name): rows[name] for name in own}
        self._rows = pa.table(found | ({PARENT_LAST: rows[LAST]} if table.time else {})).take(order)
        self._first = np.searchsorted(links[order], np.arange(len(self.index) + 1))

    def followed(self, rows: pa.Table) -> pa.Table:
        """Each row once for each key that it leads to: a joint account has two holders."""
        links = rows[KEY].to_numpy()
        first, sizes = self._first[links], np.diff(self._first)[links]
        each = np.repeat(np.arange(len(rows)), sizes)
        places = np.arange(len(each)) - (np.cumsum(sizes) - sizes - first)[each]
        rows, parents = rows.drop_columns(KEY).take(each), self._rows.take(places)
        return pa.table([*rows.columns, *parents.columns], rows.column_names + parents.column_names)
