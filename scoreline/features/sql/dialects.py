"""How names, text and numbers are written so that each database reads them exactly."""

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
    """A finite number as a double: never an integer or a decimal, whose arithmetic differs."""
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
