"""A linear model's columns as a person reads them, whatever scale or coding it was fitted on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scoreline.core.inputs import Input
from scoreline.model.columns import Column, Flag, Number


@dataclass(frozen=True)
class Term:
    # What follows the input's label, such as a level.
    detail: str | None
    type: Literal["quantity", "level", "flag", "curve"]
    column: np.ndarray
    base: str | None = None
    # The natural units in one unit of `column`, where it is a straight line.
    step: float | None = None


def terms_of(
    item: Input, columns: list[Column], values: np.ndarray, weight: np.ndarray
) -> list[Term]:
    """The terms of one input, given its design columns. Those that never vary are left out."""
    if item.type == "category":
        terms = _levels(item, columns, values)
    else:
        numbers = [column for column in columns if isinstance(column, Number)]
        terms = _quantity(item, numbers, values, weight) if numbers else []
        fill = numbers[0].fill if numbers else None
        base = None if fill is None else f"a value of {item.show(fill)}"
        for column in columns:
            if isinstance(column, Flag):
                detail = "blank" if column.value is None else f"code {item.show(column.value)}"
                terms.append(Term(detail, "flag", column.apply(values), base))
    return [term for term in terms if term.column.min() != term.column.max()]


def _quantity(
    item: Input, numbers: list[Number], values: np.ndarray, weight: np.ndarray
) -> list[Term]:
    if len(numbers) > 1:
        return [_piece(item, number, values) for number in numbers]
    (number,), known = numbers, item.quantities(values)
    if not weight[known].any():
        return []
    column = number.apply(values)
    mean = np.average(column[known], weights=weight[known])
    spread = float(np.sqrt(np.average((column[known] - mean) ** 2, weights=weight[known]))) or 1.0
    if number.knots is not None:
        return [Term("by rank", "curve", (column - mean) / spread)]
    return [Term(None, "quantity", (column - mean) / spread, step=spread * number.scale)]


def _piece(item: Input, number: Number, values: np.ndarray) -> Term:
    """One of the `ramps` scale's pieces, which runs from 0 to 1."""
    low, high = item.show(number.centre), item.show(number.centre + number.scale)
    return Term(f"from {low} to {high}", "curve", number.apply(values), low, number.scale)


def _levels(item: Input, columns: list[Column], values: np.ndarray) -> list[Term]:
    """Against the commonest level that has no flag or, where all have one, the first."""
    flagged = [int(c.value) for c in columns if isinstance(c, Flag) and c.value is not None]
    blank = np.isnan(values)
    counts = np.bincount(values[~blank].astype(np.intp), minlength=len(item.levels))
    rest = np.setdiff1d(np.flatnonzero(counts), flagged)
    base = int(rest[counts[rest].argmax()]) if len(rest) else int((counts > 0).argmax())
    rest = rest[rest != base]
    masks = [(item.levels[level], values == level) for level in flagged if level != base]
    others = item.levels[rest[0]] if len(rest) == 1 else f"{len(rest)} rarer levels"
    masks += [(others, np.isin(values, rest)), ("blank", blank)]
    return [Term(detail, "level", mask, item.levels[base]) for detail, mask in masks]
