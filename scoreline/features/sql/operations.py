"""The few operations that all expressions are made of, each with one meaning in every database.

None can fail. So a step may be computed ahead of the CASE that uses it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from scoreline.core.errors import UserError

Dialect = Literal["duckdb", "postgres", "sqlite"]
DIALECTS: tuple[Dialect, ...] = get_args(Dialect)
DOUBLE = "DOUBLE PRECISION"
_WIDEST_SHIFT = 62


def quote_name(name: str) -> str:
    return '"' + _without_nul(name).replace('"', '""') + '"'


def quote_text(text: str, dialect: Dialect) -> str:
    quoted = "'" + _without_nul(text).replace("'", "''") + "'"
    if dialect == "postgres" and "\\" in text:
        # Only E'' means the same whatever standard_conforming_strings is set to.
        return "E" + quoted.replace("\\", "\\\\")
    return quoted


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise UserError(f"{text!r} holds a NUL character, which SQL cannot carry.")
    return text


def write_number(number: float, dialect: Dialect) -> str:
    """A finite number as a double: never an integer or a decimal, whose arithmetic differs.

    >>> write_number(2, "duckdb"), write_number(2, "postgres")
    ('2.0e0', "'2.0'::float8")
    """
    digits = repr(float(number))
    if dialect == "postgres":
        return f"'{digits}'::float8"
    if dialect == "duckdb" and "e" not in digits:
        digits += "e0"
    return f"({digits})" if digits.startswith("-") else digits


def write_exact(number: float, dialect: Dialect, wrap: str = "{}") -> str:
    """As `write_number`, where the last bit matters, as it does on either side of a comparison.

    SQLite reads some decimals one bit off, so it gets a whole number over a power of two.
    `wrap` goes round the digits.
    """
    numerator, denominator = float(number).as_integer_ratio()
    if dialect != "sqlite" or denominator <= 16:
        return wrap.format(write_number(number, dialect))
    full, rest = divmod(denominator.bit_length() - 1, _WIDEST_SHIFT)
    divisors = "".join(f" / {2**shift}" for shift in [_WIDEST_SHIFT] * full + [rest])
    return f"(CAST({wrap.format(numerator)} AS REAL){divisors})"


# The types of a step's result.
NUMBER, TEXT, FLAG = "n", "t", "f"
# PostgreSQL stops at an overflow or an underflow, so numbers are kept well inside the range.
REACH = 100
MOST_OPERANDS = 100  # SQLite's functions take 127
LONGEST_TEXT = 1000
MOST_WILDCARDS = 6  # LIKE takes the text's length to this power

Template = str | Callable[[int], str]


@dataclass(frozen=True)
class Operation:
    takes: str  # a pattern over the operands' types
    gives: str | None  # None: the type of the last operand
    sql: Template
    unlike: Mapping[Dialect, Template] | None = None

    def template(self, operands: int, dialect: Dialect) -> str:
        """SQL with {0}, {1}... for the operands."""
        sql = (self.unlike or {}).get(dialect, self.sql)
        return sql if isinstance(sql, str) else sql(operands)

    def result(self, types: Sequence[str]) -> str:
        if not re.fullmatch(self.takes, "".join(types)):
            raise ValueError("a step has operands of the wrong type")
        return self.gives or types[-1]


def _joined(separator: str, around: str = "(%s)", each: str = "%s") -> Template:
    return lambda count: around % separator.join(each % f"{{{at}}}" for at in range(count))


def _case(count: int) -> str:
    branches = "".join(f" WHEN {{{at}}} THEN {{{at + 1}}}" for at in range(0, count - 1, 2))
    return f"CASE{branches} ELSE {{{count - 1}}} END"


def _among(count: int) -> str:
    return "({0} IN (" + ", ".join(f"{{{at}}}" for at in range(1, count)) + "))"


def _extreme(name: str, in_sqlite: str, filler: str) -> Operation:
    """The greatest or least known operand. SQLite's own gives NULL if any is NULL."""
    skipping = _joined(", ", f"NULLIF({in_sqlite}(%s), {filler})", f"COALESCE(%s, {filler})")
    return Operation("nn+", NUMBER, _joined(", ", f"{name}(%s)"), {"sqlite": skipping})


def _ordering(sign: str) -> dict[str, Operation]:
    plain = f"({{0}} {sign} {{1}})"
    by_code = f'({{0}} {sign} ({{1}} COLLATE "C"))'
    return {
        sign: Operation("nn", FLAG, plain),
        f"text {sign}": Operation("tt", FLAG, plain, {"postgres": by_code}),
    }


def _date_part(part: str, code: str, in_postgres: str | None = None) -> Operation:
    """Of a date held as seconds since 1970, in the years 1 to 9999."""
    seconds = "CASE WHEN {0} BETWEEN -62135596800 AND 253402300799 THEN FLOOR({0}) END"
    moment = f"TIMESTAMP '1970-01-01' + {seconds} * INTERVAL '1 second'"
    return Operation(
        "n",
        NUMBER,
        f"CAST({part}(make_timestamp(CAST({seconds} AS BIGINT) * 1000000)) AS DOUBLE)",
        {
            "postgres": f"CAST(EXTRACT({in_postgres or part} FROM {moment}) AS {DOUBLE})",
            "sqlite": f"CAST(strftime('%{code}', {seconds}, 'unixepoch') AS REAL)",
        },
    )


def _read_number(is_number: str) -> str:
    return f"CAST(CASE WHEN LENGTH({{0}}) <= 30 AND {is_number} THEN {{0}} END AS {DOUBLE})"


def _count(operand: str, least: int) -> str:
    """A position or a length in a text, which each database wants as a small integer."""
    capped = f"WHEN {operand} > 1e6 THEN 1e6 WHEN {operand} >= {least} THEN FLOOR({operand})"
    return f"CAST(CASE {capped} END AS INTEGER)"


_DIGITS = "'^[-+]?[0-9]+([.][0-9]+)?$'"
_SQLITE_DIGITS = (
    "({0} GLOB '[0-9]*' OR {0} GLOB '[-+][0-9]*') AND SUBSTR({0}, 2) NOT GLOB '*[^0-9.]*' "
    "AND {0} NOT GLOB '*.*.*' AND {0} NOT GLOB '*.'"
)
_POWER = (
    "CASE WHEN {0} = 0 THEN CASE WHEN {1} > 0 THEN 0.0 WHEN {1} = 0 THEN 1.0 END "
    "WHEN {0} < 0 AND {1} <> FLOOR({1}) THEN NULL "
    "WHEN {1} * LN(ABS({0})) < -240 THEN 0.0 "
    "ELSE POWER({0}, CASE WHEN {1} * LN(ABS({0})) <= 240 THEN {1} END) END"
)
_SAME = "nn|tt|ff"
# Texts are cut short, or a few steps that each double one would fill the memory.
_CUT = f"SUBSTR(%s, 1, {LONGEST_TEXT})"

OPERATIONS: dict[str, Operation] = {
    "no number": Operation("", NUMBER, f"CAST(NULL AS {DOUBLE})"),
    "no text": Operation("", TEXT, "CAST(NULL AS TEXT)"),
    "no flag": Operation("", FLAG, "CAST(NULL AS BOOLEAN)"),
    "true": Operation("", FLAG, "(1 = 1)"),
    "false": Operation("", FLAG, "(1 = 0)"),
    "tame": Operation(
        "n",
        NUMBER,
        f"CASE WHEN ABS({{0}}) < 1e-{REACH} THEN 0e0 WHEN ABS({{0}}) <= 1e{REACH} THEN {{0}} END",
    ),
    "add": Operation("nn+", NUMBER, _joined(" + ")),
    "negate": Operation("n", NUMBER, "(- {0})"),
    "multiply": Operation("nn", NUMBER, "({0} * {1})"),
    "divide": Operation("nn", NUMBER, "({0} / CASE WHEN {1} <> 0 THEN {1} END)"),
    "abs": Operation("n", NUMBER, "ABS({0})"),
    "floor": Operation("n", NUMBER, "FLOOR({0})"),
    "sign": Operation("n", NUMBER, f"CAST(SIGN({{0}}) AS {DOUBLE})"),
    "sqrt": Operation("n", NUMBER, "SQRT(CASE WHEN {0} >= 0 THEN {0} END)"),
    "ln": Operation("n", NUMBER, "LN(CASE WHEN {0} > 0 THEN {0} END)"),
    "exp": Operation(
        "n", NUMBER, "EXP(CASE WHEN {0} < -240 THEN -240 WHEN {0} < 240 THEN {0} END)"
    ),
    "power": Operation("nn", NUMBER, _POWER),
    "greatest": _extreme("GREATEST", "MAX", "-1e308"),
    "least": _extreme("LEAST", "MIN", "1e308"),
    "=": Operation(_SAME, FLAG, "({0} = {1})"),
    **_ordering("<"),
    **_ordering("<="),
    "in": Operation("nn+|tt+|ff+", FLAG, _among),
    "is null": Operation(".", FLAG, "({0} IS NULL)"),
    "not": Operation("f", FLAG, "(NOT {0})"),
    "and": Operation("ff+", FLAG, _joined(" AND ")),
    "or": Operation("ff+", FLAG, _joined(" OR ")),
    "case": Operation("(fn)+n|(ft)+t|(ff)+f", None, _case),
    "coalesce": Operation("nn+|tt+|ff+", None, _joined(", ", "COALESCE(%s)")),
    "count": Operation("f", NUMBER, f"CAST(CAST({{0}} AS INTEGER) AS {DOUBLE})"),
    "digits": Operation(
        "n", TEXT, "CAST(CAST(CASE WHEN ABS({0}) < 1e18 THEN FLOOR({0}) END AS BIGINT) AS TEXT)"
    ),
    "read number": Operation(
        "t",
        NUMBER,
        _read_number(f"regexp_matches({{0}}, {_DIGITS})"),
        {"postgres": _read_number(f"{{0}} ~ {_DIGITS}"), "sqlite": _read_number(_SQLITE_DIGITS)},
    ),
    "join": Operation("tt+", TEXT, _joined(" || ", _CUT)),
    "replace": Operation("ttt", TEXT, _CUT % f"REPLACE({{0}}, {{1}}, {_CUT % '{2}'})"),
    "slice": Operation("tnn", TEXT, f"SUBSTR({{0}}, {_count('{1}', 1)}, {_count('{2}', 0)})"),
    "trim": Operation("t", TEXT, "CASE WHEN TRIM({0}, ' ') <> '' THEN TRIM({0}, ' ') END"),
    "trim end": Operation("tt", TEXT, "RTRIM({0}, {1})"),
    "length": Operation("t", NUMBER, f"CAST(LENGTH({{0}}) AS {DOUBLE})"),
    "position": Operation(
        "tt",
        NUMBER,
        f"CAST(STRPOS({{0}}, {{1}}) AS {DOUBLE})",
        {"sqlite": "CAST(INSTR({0}, {1}) AS REAL)"},
    ),
    "like": Operation("tt", FLAG, "({0} LIKE {1})", {"postgres": "({0} LIKE {1} ESCAPE '')"}),
    "year": _date_part("year", "Y"),
    "month": _date_part("month", "m"),
    "day": _date_part("day", "d"),
    "dayofyear": _date_part("dayofyear", "j", "doy"),
}
