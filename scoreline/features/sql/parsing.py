"""From a user's text to sqlglot's tree, with every function left under the name she wrote."""

import re
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, TokenError

from scoreline.core import limits

_QUOTED_OR_RANGE = re.compile(r"""'[^']*'|"[^"]*"|\b([^\W\d]\w*\d\.\.\d+)\b""")


class Refused(Exception):
    """What is wrong with an expression. The caller knows its key in params."""


def _only(parsers: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: parsers[name] for name in names}


class _Parser(DuckDB.Parser):  # type: ignore[misc, valid-type]
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    EXTRACT_FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar = _only(
        DuckDB.Parser.FUNCTION_PARSERS, "CAST", "TRY_CAST", "EXTRACT"
    )
    NO_PAREN_FUNCTION_PARSERS: ClassVar = _only(DuckDB.Parser.NO_PAREN_FUNCTION_PARSERS, "CASE")

    def _warn_unsupported(self) -> None:
        """A statement is refused by the translator, which says so better than a log line."""


def parse(sql: str) -> exp.Expr:
    if len(sql) > limits.EXPRESSION_CHARACTERS:
        raise Refused(
            f"an expression may have {limits.EXPRESSION_CHARACTERS:,} characters at most."
        )
    if "\0" in sql:
        raise Refused("an expression may not hold a NUL character.")
    # pay_1..6 is not SQL, but it is a valid name once it is quoted.
    sql = _QUOTED_OR_RANGE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], sql)
    dialect = DuckDB()
    try:
        trees = [
            tree for tree in _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql) if tree
        ]
    except TokenError:
        raise Refused("this is not valid SQL: a quote or a comment is not closed.") from None
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        near = f' near "{error.errors[0]["highlight"]}"' if error.errors else ""
        raise Refused(
            f"this is not valid SQL{near}. Write a column in snake_case, and put double quotes "
            "round one that starts with a digit or is a word of SQL."
        ) from None
    if len(trees) != 1:
        raise Refused("write exactly one expression.")
    return trees[0]
