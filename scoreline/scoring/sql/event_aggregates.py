"""The window aggregates of `SortedValues`, as SQL over each case joined to its earlier events."""

from collections.abc import Mapping, Sequence

from scoreline.features.history_entry import Summary
from scoreline.features.spans import DAY
from scoreline.features.sql.operations import DOUBLE
from scoreline.features.window_aggregates import FLAT, LARGEST_ADDED, PIECES, ROUNDER
from scoreline.scoring.sql.writer import Writer

# Veltkamp's way to round a double to the 24 bits of a float, which SQLite does not have.
_SPLITTER = 2**29 + 1
_LARGEST_FLOAT = 3.4028235e38


def value_columns(
    sql: Writer, summaries: Sequence[Summary], values: Mapping[int, str]
) -> dict[str, str]:
    """What `Aggregates` reads of an event: `_x<step>`, and the pieces of those that are added."""
    columns = {f"_x{step}": value for step, value in values.items()}
    for step in sorted({one.step for one in summaries if one.summary in ("sum", "mean")}):
        is_small = f"ABS({values[step]}) < {sql.number(LARGEST_ADDED)}"
        rest = sql.name(f"CASE WHEN {is_small} THEN {values[step]} END")
        for at, unit in enumerate(PIECES):
            shift = sql.exact(ROUNDER * unit)
            piece = columns[f"_x{step}_{at}"] = sql.name(f"({rest} + {shift}) - {shift}")
            rest = sql.name(f"{rest} - {piece}")
    return columns


class Aggregates:
    """Over pairs of a case and an event.

    The case brings `_now` and each window's `_start_<size><unit>`. The event brings the first and
    last second of its span as `_time` and `_last`, and a `_rank` that is equal only among peers.
    """

    def __init__(self, sql: Writer, case: Sequence[str], has_dates: bool) -> None:
        """`case` lists the columns that tell one case's pairs from another's."""
        self._sql, self._case = sql, ", ".join(case)
        self._day = sql.number(DAY if has_dates else 1)
        # Window functions by their SQL. The second layer may use the first.
        self._layers: tuple[dict[str, str], dict[str, str]] = ({}, {})

    def select(self, summaries: Sequence[Summary], pairs: str) -> str:
        """One row a case, with `_s0`, `_s1` and so on. Pass each through `finished`."""
        lines = [f"{self._aggregate(one)} AS _s{at}" for at, one in enumerate(summaries)]
        for layer in filter(None, self._layers):
            added = ", ".join(f"{sql} AS {name}" for sql, name in layer.items())
            pairs = f"(SELECT pairs.*, {added} FROM {pairs} AS pairs)"
        columns = ",\n  ".join([self._case, *lines])
        return f"SELECT {columns}\nFROM {pairs} AS pairs GROUP BY {self._case}"

    def finished(self, one: Summary, value: str) -> str:
        if one.summary not in ("stddev", "trend"):
            return value
        large = f"{value} * {self._sql.number(_SPLITTER)}"
        fits = f"ABS({value}) <= {self._sql.number(_LARGEST_FLOAT)}"
        return f"CASE WHEN {fits} THEN {large} - ({large} - {value}) END"

    def _aggregate(self, one: Summary) -> str:
        inside, function = self._inside(one), one.summary
        x = _when(inside, f"_x{one.step}")
        time = _when(f"{inside} AND _x{one.step} IS NOT NULL", "_time")
        if function in ("count", "distinct"):
            return f"CAST(COUNT({'DISTINCT ' * (function == 'distinct')}{x}) AS {DOUBLE})"
        if function in ("min", "max", "lag"):
            return f"{'MIN' if function == 'min' else 'MAX'}({x})"
        if function in ("first", "last"):
            known = _when(f"{inside} AND _x{one.step} IS NOT NULL", "_rank")
            end = f"MAX({known})" if function == "last" else f"MIN({_when(inside, '_rank')})"
            return f"MAX({_when(f'_rank = {self._of_case(end)}', x)})"
        if function in ("days_since_first", "days_since_last"):
            return (
                f"(_now - {'MIN' if function.endswith('first') else 'MAX'}({time})) / {self._day}"
            )
        if function == "sum":
            none = f"COUNT({_when(inside, '1')}) = 0"
            return f"CASE WHEN {none} THEN {self._sql.number(0)} ELSE {self._sum(one, inside)} END"
        if function == "mean":
            return f"{self._sum(one, inside)} / NULLIF(COUNT({x}), 0)"
        return self._stddev(x) if function == "stddev" else self._trend(x, time)

    def _inside(self, one: Summary) -> str:
        """Whether a pair's event is in the window, and passes the filter."""
        tests = ["_time IS NOT NULL" if one.filter is None else f"_x{one.filter} = 1"]
        if one.span is not None:
            tests.append(f"_last >= _start_{one.size}{one.unit}")
        elif one.size is not None:
            among = self._case if one.filter is None else f"{self._case}, _x{one.filter}"
            back = self._named(0, f"DENSE_RANK() OVER (PARTITION BY {among} ORDER BY _rank DESC)")
            tests.append(f"{back} {'=' if one.summary == 'lag' else '<='} {one.size}")
        return " AND ".join(tests)

    def _sum(self, one: Summary, inside: str) -> str:
        a, b, c, d = (f"SUM({_when(inside, f'_x{one.step}_{at}')})" for at in range(len(PIECES)))
        largest = f"MAX({_when(inside, f'ABS(_x{one.step})')})"
        rounder = self._sql.exact(ROUNDER)
        carry = f"(({c} + {rounder}) - {rounder})"
        total = f"({a} + {b} + {carry}) + ({c} - {carry} + {d})"
        return _when(f"{largest} < {self._sql.number(LARGEST_ADDED)}", total)

    def _stddev(self, x: str) -> str:
        gap = self._gap(x)
        spread = f"SQRT(SUM({gap} * {gap}) / NULLIF(COUNT({x}) - 1, 0))"
        return _when(f"COUNT({x}) > 1", self._unless_constant(x, spread))

    def _trend(self, x: str, time: str) -> str:
        gap, wait = self._gap(x), self._gap(time)
        products, squares = f"SUM({gap} * {wait})", f"SUM({wait} * {wait})"
        noise = f"{self._sql.number(FLAT)} * SQRT(SUM({gap} * {gap})) * SQRT({squares})"
        slope = f"{products} / NULLIF({squares}, 0) * {self._day}"
        slope = f"CASE WHEN ABS({products}) <= {noise} THEN {self._sql.number(0)} ELSE {slope} END"
        return _when(f"MIN({time}) < MAX({time})", self._unless_constant(x, slope))

    def _unless_constant(self, x: str, value: str) -> str:
        """The mean of equal values can be a last digit away from them."""
        return f"CASE WHEN MIN({x}) = MAX({x}) THEN {self._sql.number(0)} ELSE {value} END"

    def _gap(self, value: str) -> str:
        return f"({value} - {self._of_case(f'AVG({value})')})"

    def _of_case(self, aggregate: str) -> str:
        return self._named(1, f"{aggregate} OVER (PARTITION BY {self._case})")

    def _named(self, layer: int, sql: str) -> str:
        names = self._layers[layer]
        return names.setdefault(sql, f"_w{layer}_{len(names)}")


def _when(condition: str, value: str) -> str:
    return f"CASE WHEN {condition} THEN {value} END"
