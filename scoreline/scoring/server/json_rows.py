"""From a request's JSON to the scorer's frames, and from its scores back to JSON."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json, to_json

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import spell, written
from scoreline.reading.doubts import quoted
from scoreline.reading.headers import match_columns
from scoreline.reading.rules import ColumnRule, Reading

Row = dict[str, Any]
MOST_ROWS, MOST_RELATED_ROWS = 10_000, 100_000
# The reader keeps the names and dates that it has met, so it is given no needlessly long one.
_SPARE_LETTERS = 100
_PLAIN_NUMBERS = {int, float, type(None)}
# A larger whole number is read from its digits, since it may not fit a double.
_LARGEST_PLAIN = 1e300
_SHAPE = 'Send {"rows": [{"column": value, ...}, ...]}.'


class Refusal(UserError):
    """A request that is turned away before its rows are read."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Order(BaseModel):
    """The body of a request to score."""

    model_config = ConfigDict(extra="forbid", strict=True)

    rows: list[Row]
    related: dict[str, list[Row]] = {}
    reasons: bool | None = None

    @classmethod
    def read(cls, body: bytes) -> "Order":
        try:
            # Keeping the texts that it has met would hold on to what clients sent.
            order = cls.model_validate(from_json(body, allow_inf_nan=False, cache_strings=False))
        except ValidationError as error:
            raise Refusal(400, f"{_misshapen(error)} {_SHAPE}") from None
        except ValueError as error:
            raise Refusal(400, f"The body is not JSON: {error}.") from None
        if len(order.rows) > MOST_ROWS or sum(map(len, order.related.values())) > MOST_RELATED_ROWS:
            raise Refusal(
                413,
                f"A request may hold {MOST_ROWS:,} rows and {MOST_RELATED_ROWS:,} related rows. "
                "Send fewer at a time.",
            )
        return order


def _misshapen(error: ValidationError) -> str:
    first = error.errors(include_url=False, include_input=False)[0]
    steps = [f"row {step + 1}" if isinstance(step, int) else quoted(step) for step in first["loc"]]
    problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
    return f"{', '.join(['The body', *steps])}: {problem}."


def frame_of(
    rows: list[Row], reading: Reading, required: Collection[str], name: str = "rows"
) -> pd.DataFrame:
    """The columns of `rows` that `reading` has rules for. A blank must be sent as null."""
    rules = {rule.name: rule for rule in reading.columns}
    keys = _keys(rows, reading.known) if rows else tuple(rules)
    matches = match_columns(reading.known, keys)
    columns: dict[str, Any] = {}
    for own, rule in rules.items():
        spellings = [keys[at] for at in matches.get(own, [])]
        if own in required and rows:
            _require(rows, spellings[0] if spellings else rule.header or own, name)
        columns |= {key: _column([row.get(key) for row in rows], rule, name) for key in spellings}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)


def _keys(rows: list[Row], known: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    """Those that could name a known column."""
    keys = dict.fromkeys(key for row in rows for key in row)
    if len(keys) > limits.COLUMNS:
        raise Refusal(413, f"Rows may have {limits.COLUMNS:,} columns. Send only those needed.")
    longest = max((len(text) for pair in known for text in pair), default=0) + _SPARE_LETTERS
    return tuple(key for key in keys if len(key) <= longest)


def _require(rows: list[Row], key: str, name: str) -> None:
    """A key that is left out is more often a slip than a blank."""
    for number, row in enumerate(rows, 1):
        if key not in row:
            raise UserError(
                f"{_cell(name, number, key)}: the model needs it, but it is absent. "
                "Send null for a value that is not known."
            )


def _column(cells: list[Any], rule: ColumnRule, name: str) -> Any:
    """Never through a double, but for a number: an id keeps every digit."""
    kinds = set(map(type, cells))
    if rule.type == "number" and kinds <= _PLAIN_NUMBERS:
        if all(abs(cell) < _LARGEST_PLAIN for cell in cells if cell):
            return np.array(cells, dtype=float)
    elif kinds & {list, dict}:
        number = next(at for at, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
        place = _cell(name, number, rule.header)
        raise UserError(f"{place}: expected one value, found a list or an object.")
    if rule.type == "date":
        for number, cell in enumerate(cells, 1):
            if isinstance(cell, str) and len(cell) > _SPARE_LETTERS:
                place = _cell(name, number, rule.header)
                raise UserError(f"{place}: expected a date, found {quoted(cell)}.")
    write = written if rule.type == "text" else spell
    return pd.array([write(cell) for cell in cells], dtype="str")


def _cell(name: str, number: int, key: str) -> str:
    table = "The table" if name == "rows" else f"The related table {quoted(name)}"
    return f"{table}, row {number}, column {quoted(key)}"


def json_of(scores: pd.DataFrame) -> bytes:
    """Numbers keep every digit, and a blank is null."""
    names = scores.columns.tolist()
    rows = [dict(zip(names, row, strict=True)) for row in scores.to_numpy(object).tolist()]
    return to_json({"rows": rows}, inf_nan_mode="null")
