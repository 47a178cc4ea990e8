"""The user's table joined to its related tables: `History.apply` in SQL."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from scoreline.features.history import History
from scoreline.features.related.joins import BLANK_ORDER
from scoreline.features.related.tables import RelatedTable
from scoreline.features.spans import DAY
from scoreline.features.sql.operations import DOUBLE, OPERATIONS, Dialect, quote_name
from scoreline.features.window_aggregates import (
    FLAT,
    LARGEST_ADDED,
    PIECES,
    ROUNDER,
    Summary,
    pieces,
)
from scoreline.reading.rules import Reading
from scoreline.scoring.sql.source import read_column
from scoreline.scoring.sql.symbols import symbol
from scoreline.scoring.sql.writer import Writer, name_parts


class Reader(Writer):
    """One SELECT that reads a table's keys, times and values for a join, as Python reads them.

    Its source is called `source`.
    """

    def __init__(self, dialect: Dialect, named: Collection[str]) -> None:
        super().__init__(dialect)
        # PostgreSQL must know how many rows there are, or it would join them one by one.
        self.fence = " OFFSET 0" if dialect == "postgres" else self.fence
        self._named = named

    def kept(self, column: str) -> str:
        return self.name(f"source.{quote_name(column)}")

    def typed(self, reading: Reading, table: "SqlTable") -> dict[str, str]:
        """A name for each of the reading's columns."""
        found = {}
        for rule in reading.columns:
            column = f"source.{quote_name(table.columns[rule.name])}"
            value = read_column(self, column, rule, reading.missing, self._named)
            found[rule.name] = self.name(f"FLOOR({value})") if rule.type == "date" else value
        return found

    def key(self, value: str, kind: str, zeros_matter: bool) -> str:
        """As `key_texts`, of a value of this type."""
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


_PLACE = "_place"
# SQLite expects fewer rows after each layer, and soon too few to index a join for. It expects
# billions of a recursive step, even of one that adds no row.
_SQLITE_STEP = (
    "{name} AS MATERIALIZED (SELECT * FROM ({query}) UNION ALL SELECT * FROM {name} WHERE 0)"
)


@dataclass(frozen=True)
class SqlTable:
    """A table of the database, and its name for each column of ours."""

    name: str
    columns: Mapping[str, str]

    @property
    def source(self) -> str:
        return ".".join(map(quote_name, name_parts(self.name))) + " AS source"


@dataclass
class RelatedQuery:
    """Each step is a named table. The cases pass from one to the next, and gain columns."""

    dialect: Dialect
    history: History
    places: Mapping[str, SqlTable]
    # The texts that any expression compares categories with.
    named: Collection[str]

    def __post_init__(self) -> None:
        self._steps: list[str] = []
        self._aliases: dict[str, str] = {}
        # The step that has the cases, its columns so far, and the type of each typed one.
        self._cases, self._carried, self._types = "", list[str](), dict[str, str]()

    def joined(self, reading: Reading, cases: SqlTable) -> tuple[str, dict[str, str]]:
        """A source with the cases' columns, and in it a typed one for each name of the history."""
        history, sql = self.history, self._reader()
        if not history.names:
            return cases.source, {}
        reading = reading.only(history.required)
        self._types = {rule.name: rule.type for rule in reading.columns}
        outputs = {column: sql.kept(column) for column in cases.columns.values()}
        # Joins shuffle the rows, and a table without ids has nothing but their order.
        outputs[_PLACE] = sql.name("ROW_NUMBER() OVER ()")
        outputs |= {self._alias(name): value for name, value in sql.typed(reading, cases).items()}
        self._cases, self._carried = self._step(sql.select(outputs, cases.source)), list(outputs)
        for table in history.related:
            if table.added:
                self._look_up(table)
        every = [*history.summaries, *history.row_counts.values()]
        for table in history.related:
            if summaries := [one for one in every if one.table == table.name]:
                self._summarise(table, summaries)
        last = self._step(f"SELECT * FROM {self._cases} ORDER BY {_PLACE}{sql.fence}")
        names = [*history.looked_up, *(one.name for one in every)]
        return f"{last} AS source", {name: f"source.{self._alias(name)}" for name in names}

    def before(self, query: str) -> str:
        """A query of the joined source, with the steps that make it."""
        if not self._steps:
            return query
        rest = ",\n" + query.removeprefix("WITH ") if query.startswith("WITH ") else f"\n{query}"
        return "WITH " + ",\n".join(self._steps) + rest

    def _look_up(self, table: RelatedTable) -> None:
        sql, added = self._reader(), {}
        keys = self._case_keys(sql, table)
        cases = self._with_cases(sql, keys)
        rows = self._one_each(table, [table.qualified(own) for own in table.added])
        for name, own in table.added_names.items():
            added[name] = f"found.{self._alias(table.qualified(own))}"
            self._types[name] = table.reading.rule(own).type
        self._gain(added, f"{_left_join(cases, rows, keys)} WHERE {self._once('found', table)}")

    def _summarise(self, table: RelatedTable, summaries: Sequence[Summary]) -> None:
        history, sql = self.history, self._reader()
        parent = history.tables[table.parent] if table.parent else None
        keys, now = self._case_keys(sql, parent or table), sql.kept(self._alias(history.time))
        time = symbol(sql, now)
        asked = keys | {"_now": now, "_cutoff": str(table.cutoffs(time))}
        for span in filter(None, (one.span for one in summaries)):
            asked[f"_start_{span.size}{span.unit}"] = str(table.known_window(time, span)[0])
        known = f"{_equal('asked', 'events', keys)} AND events._last < asked._cutoff"
        if parent is not None and parent.time is not None:
            asked["_parent_cutoff"] = str(parent.cutoffs(time))
            known += " AND events._parent_last < asked._parent_cutoff"
        cases, identity = self._with_cases(sql, asked), [*keys, "_now"]
        placed = " AND ".join(f"{name} IS NOT NULL" for name in identity)
        events, columns = self._events(table, summaries)
        pairs = self._step(
            f"SELECT asked.*, {', '.join(f'events.{name}' for name in columns)}\n"
            f"FROM (SELECT DISTINCT {', '.join(asked)} FROM {cases} WHERE {placed}) AS asked\n"
            f"LEFT JOIN {events} AS events ON {known}"
        )
        aggregates = Aggregates(sql, identity, table.has_dates)
        found = self._step(aggregates.select(summaries, pairs))
        added = {s.name: aggregates.finished(s, f"found._s{at}") for at, s in enumerate(summaries)}
        self._gain(added, _left_join(cases, found, identity))

    def _events(self, table: RelatedTable, summaries: Sequence[Summary]) -> tuple[str, list[str]]:
        """A step with the events under their cases' keys, and its columns for `Aggregates`."""
        sql, read = self._reader(), sorted(self.history.read_by(summaries))
        rows, placing = self._event_rows(table, read)
        steps = sorted({step for one in summaries for step in one.steps})
        columns = {name: sql.kept(self._alias(name)) for name in read}
        texts = {one.step for one in summaries if one.type == "category"}
        values = {
            step: sql.by_code(value) if step in texts else sql.name(value)
            for step, value in sql.run(self.history.program, steps, columns).items()
        }
        outputs, kept = value_columns(sql, summaries, values), {c: sql.kept(c) for c in placing}
        query = sql.select(kept | outputs, f"{rows} AS source")
        return self._step(query), ["_time", "_last", "_rank", *outputs]

    def _event_rows(self, table: RelatedTable, columns: Sequence[str]) -> tuple[str, list[str]]:
        """As `joins.events`: a step with these qualified columns, and its keys and times."""
        lookups = table.lookups(self.history.related, columns)
        source, checks = f"{self._read(table, columns, lookups)[0]} AS own", []
        rank = "DENSE_RANK() OVER (ORDER BY own._last, own._order)" if table.order else "own._last"
        placing = {"_time": "own._time", "_last": "own._last", "_rank": rank}
        if table.parent is None:
            placing |= {f"_k{n}": f"own._k{n}" for n in range(len(table.key))}
        else:
            parent = self.history.tables[table.parent]
            links = self._one_each(parent, columns, [table])
            source += f"\nJOIN {links} AS links ON {self._hangs(table, 'own', 'links')}"
            placing |= {f"_k{n}": f"links._k{n}" for n in range(len(parent.key))}
            placing |= {"_parent_last": "links._last"} if parent.time else {}
            checks += [self._once("links", parent)] if parent.among(columns) else []
        for at, lookup in enumerate(lookups):
            rows = self._one_each(lookup, columns)
            source += f"\nLEFT JOIN {rows} AS l{at} ON {self._hangs(lookup, f'l{at}', 'own')}"
            checks.append(self._once(f"l{at}", lookup))
        chosen = [
            *(f"{sql} AS {name}" for name, sql in placing.items()),
            *map(self._alias, columns),
        ]
        where = f"\nWHERE {' AND '.join(checks)}" if checks else ""
        return self._step(f"SELECT {', '.join(chosen)}\nFROM {source}{where}"), list(placing)

    def _read(
        self, table: RelatedTable, columns: Sequence[str], children: Sequence[RelatedTable]
    ) -> tuple[str, list[str], list[str]]:
        """A step that reads a table; its keys, which are its own (`_k0`...) and those by which
        `children` hang on it; and its values, which are its times and its share of `columns`."""
        sql, own, place = self._reader(), table.among(columns), self.places[table.name]
        linking = [name for child in children for name in child.other_key]
        typed = sql.typed(table.reading.only([*table.placing, *own, *linking]), place)

        def key(name: str, zeros_matter: bool) -> str:
            return sql.key(typed[name], table.reading.rule(name).type, zeros_matter)

        keys = {f"_k{n}": key(name, table.zeros_matter) for n, name in enumerate(table.key)}
        for child in children:
            for n, name in enumerate(child.other_key):
                keys[self._alias(f"{child.name} key {n}")] = key(name, child.zeros_matter)
        values = {self._alias(table.qualified(name)): typed[name] for name in own}
        if table.time is not None:
            scale, time = table.time_scale, symbol(sql, typed[table.time])
            values |= {"_time": str(scale.starts(time)), "_last": str(scale.lasts(time))}
        if table.order is not None:
            values["_order"] = f"COALESCE({typed[table.order]}, {sql.number(BLANK_ORDER)})"
        return self._step(sql.select(keys | values, place.source)), list(keys), list(values)

    def _hangs(self, child: RelatedTable, own: str, parent: str) -> str:
        """The condition that joins `child`, under the name `own`, to its parent."""
        theirs = (self._alias(f"{child.name} key {n}") for n in range(len(child.key)))
        return " AND ".join(f"{own}._k{n} = {parent}.{name}" for n, name in enumerate(theirs))

    def _one_each(
        self, table: RelatedTable, columns: Sequence[str], children: Sequence[RelatedTable] = ()
    ) -> str:
        """As `_read`, with one row for each key. `_rows` counts the different rows that had it."""
        rows, keys, values = self._read(table, columns, children)
        chosen = [*keys, "COUNT(*) AS _rows", *(f"MIN({name}) AS {name}" for name in values)]
        dated = " WHERE _last IS NOT NULL" if table.time else ""
        distinct = f"(SELECT DISTINCT * FROM {rows}{dated}) AS once"
        return self._step(f"SELECT {', '.join(chosen)} FROM {distinct} GROUP BY {', '.join(keys)}")

    def _once(self, alias: str, table: RelatedTable) -> str:
        """A condition that stops the query at a key whose rows disagree."""
        stop = self._reader().failure(f"{table.name} has several rows for the key ", f"{alias}._k0")
        # A planner expects nearly all rows to pass IS NOT NULL, and nearly none IS NULL.
        return f"CASE WHEN {alias}._rows > 1 THEN {stop} ELSE 0 END IS NOT NULL"

    def _case_keys(self, sql: Reader, table: RelatedTable) -> dict[str, str]:
        return {
            f"_k{n}": sql.key(sql.kept(self._alias(name)), self._types[name], table.zeros_matter)
            for n, name in enumerate(table.other_key)
        }

    def _with_cases(self, sql: Reader, more: Mapping[str, str]) -> str:
        outputs = {column: sql.kept(column) for column in self._carried}
        return self._step(sql.select({**outputs, **more}, f"{self._cases} AS source"))

    def _gain(self, added: Mapping[str, str], source: str) -> None:
        """The cases' next step, with more columns from a join of theirs."""
        lines = [f"cases.{quote_name(column)}" for column in self._carried]
        lines += [f"{sql} AS {self._alias(name)}" for name, sql in added.items()]
        self._cases = self._step("SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {source}")
        self._carried += map(self._alias, added)

    def _alias(self, name: str) -> str:
        """What every step calls a column of the cases, or a qualified one of another table."""
        return self._aliases.setdefault(name, f"_c{len(self._aliases)}")

    def _step(self, query: str) -> str:
        name = f"_join{len(self._steps)}"
        form = _SQLITE_STEP if self.dialect == "sqlite" else "{name} AS ({query})"
        self._steps.append(form.format(name=name, query=query))
        return name

    def _reader(self) -> Reader:
        return Reader(self.dialect, self.named)


def _left_join(cases: str, found: str, columns: Iterable[str]) -> str:
    return f"{cases} AS cases LEFT JOIN {found} AS found ON {_equal('cases', 'found', columns)}"


def _equal(left: str, right: str, columns: Iterable[str]) -> str:
    return " AND ".join(f"{left}.{name} = {right}.{name}" for name in columns)


# The window aggregates of `SortedValues`, as SQL over each case joined to its earlier events.

# Veltkamp's way to round a double to the 24 bits of a float, which SQLite does not have.
_SPLITTER = 2**29 + 1
_LARGEST_FLOAT = 3.4028235e38


def value_columns(
    sql: Writer, summaries: Sequence[Summary], values: Mapping[int, str]
) -> dict[str, str]:
    """What `Aggregates` reads of an event: `_x<step>`, and the pieces of those that are added."""
    columns = {f"_x{step}": value for step, value in values.items()}
    for step in sorted({one.step for one in summaries if one.summary in ("sum", "mean")}):
        *parts, _ = pieces(symbol(sql, values[step]))
        columns |= {f"_x{step}_{at}": str(part) for at, part in enumerate(parts)}
    return columns


class Aggregates:
    """Over pairs of a case and an event.

    The case brings `_now` and each window's `_start_<size><unit>`. The event brings the first and
    last second of its span as `_time` and `_last`, and a `_rank` that is equal only among peers.
    """

    def __init__(self, sql: Writer, identity: Sequence[str], has_dates: bool) -> None:
        """`identity` lists the columns that tell one case's pairs from another's."""
        self._sql, self._case = sql, ", ".join(identity)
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
            extreme = "MIN" if function.endswith("first") else "MAX"
            return f"(_now - {extreme}({time})) / {self._day}"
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
