"""One SELECT in layers, so that a value used many times is written and computed once."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from scoreline.features.sql.operations import (
    OPERATIONS,
    Dialect,
    quote_name,
    quote_text,
    write_exact,
)
from scoreline.features.sql.program import CONSTANT, HELD_AS, Program, Step

# Without these, both would paste each layer's expressions into the next, again and again.
# PostgreSQL's is no limit at all, but its planner expects a tenth of the rows after each, and so
# does not compile the query to machine code, which takes longer than running it.
_FENCES: dict[Dialect, str] = {
    "duckdb": "",
    "postgres": " LIMIT (SELECT NULL::bigint)",
    "sqlite": " LIMIT -1 OFFSET 0",
}
# Operations inside one another. SQLite's parser has a stack of 100.
_DEEPEST: dict[Dialect, int] = {"duckdb": 30, "postgres": 30, "sqlite": 5}
_QUOTED_OR_NAME = re.compile(r"""'[^']*'|"[^"]*"|\b(_v\d+)\b""")


class Query:
    """Named values over one source. Each lands in the first layer that has all it needs.

    >>> query = Query("duckdb")
    >>> total = query.name("a + b")
    >>> print(" ".join(query.select({"square": f"{total} * {total}"}, "cases").split()))
    WITH _layer1 AS (SELECT a + b AS _v1 FROM cases) SELECT _v1 * _v1 AS "square" FROM _layer1
    """

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.fence = _FENCES[dialect]
        self.widest = 0
        self._names: dict[str, str] = {}
        self._layer_of: dict[str, int] = {}
        self._needs: dict[str, set[str]] = {}

    def name(self, sql: str) -> str:
        """A name for `sql`, which is over the source's columns or over earlier names, not both."""
        if sql in self._layer_of:
            return sql
        if sql not in self._names:
            name = self._names[sql] = f"_v{len(self._names) + 1}"
            needs = self._needs[name] = names_in(sql)
            self._layer_of[name] = 1 + max((self._layer_of[need] for need in needs), default=0)
        return self._names[sql]

    def run(
        self, program: Program, results: Sequence[int], columns: Mapping[str, str]
    ) -> dict[int, str]:
        """SQL for each of `results`, by its step, given SQL for the columns."""
        steps = {at: program.steps[at] for at in program.needed(results)}
        templates = {at: self._template(step, columns) for at, step in steps.items()}
        uses = Counter(results)
        for at, step in steps.items():
            for place, operand in enumerate(step.operands):
                uses[operand] += templates[at].count(f"{{{place}}}")
        written, depths = dict(templates), dict.fromkeys(steps, 0)
        for at in (at for at, step in steps.items() if step.operands):
            written[at] = templates[at].format(*(written[one] for one in steps[at].operands))
            depths[at] = 1 + max(depths[operand] for operand in steps[at].operands)
            if uses[at] > 1 or depths[at] >= _DEEPEST[self.dialect]:
                written[at], depths[at] = self.name(written[at]), 0
        return {at: written[at] for at in results}

    def _template(self, step: Step, columns: Mapping[str, str]) -> str:
        if step.operation in HELD_AS:
            return self.name(columns[str(step.value)])
        if step.operation != CONSTANT:
            return OPERATIONS[step.operation].template(len(step.operands), self.dialect)
        if isinstance(step.value, float):
            return write_exact(step.value, self.dialect)
        return quote_text(str(step.value), self.dialect)

    def select(self, outputs: Mapping[str, str], source: str) -> str:
        """The query for `outputs`, SQL by column name, on the rows of `source`."""
        sql_of = {name: sql for sql, name in self._names.items()}
        live = names_in(" ".join(outputs.values()))
        last = max((self._layer_of[name] for name in live), default=0)
        layers = []
        for layer in range(last, 0, -1):
            made = {name for name in live if self._layer_of[name] == layer}
            lines = [", ".join(_in_order(live - made))] if live - made else []
            lines += [f"{sql_of[name]} AS {name}" for name in _in_order(made)]
            below = f"_layer{layer - 1}" if layer > 1 else source
            layers.append(f"_layer{layer} AS ({_select(lines, below)}{self.fence})")
            self.widest = max(self.widest, len(live))
            live = (live - made).union(*(self._needs[name] for name in made))
        lines = [f"{sql} AS {quote_name(name)}" for name, sql in outputs.items()]
        if not layers:
            return _select(lines, source)
        return "WITH " + ",\n".join(reversed(layers)) + "\n" + _select(lines, f"_layer{last}")


def _select(lines: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {source}"


def names_in(sql: str) -> set[str]:
    return set(_QUOTED_OR_NAME.findall(sql)) - {""}


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (len(name), name))
