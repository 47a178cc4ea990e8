"""Fitted preprocessing: the columns that a stored form sees, each made from one or two inputs."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scoreline.core.inputs import Values
from scoreline.core.stored import Floats, Integers, Stored, require
from scoreline.core.texts import Texts

_Bin = Annotated[int, Field(ge=0, lt=2**31)]


class Number(Stored):
    """A quantity: filled, clipped, bent through `knots`, then centred and scaled, in that order."""

    op: Literal["number"] = "number"
    input: str
    special: list[float] = []
    # Takes the place of blanks and special codes. None leaves them NaN, for trees to route.
    fill: float | None = None
    limits: tuple[float, float] | None = None
    # A piecewise-linear map, flat past its ends: the row of x values, then the row of y values.
    knots: Floats | None = None
    centre: float = 0.0
    scale: float = Field(1.0, gt=0)

    def model_post_init(self, _: object) -> None:
        knots = self.knots
        require(knots is None or (knots.ndim == 2 and len(knots) == 2 and knots.size), "bad knots")

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.special:
            values = np.where(np.isin(values, self.special), np.nan, values)
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill, values)
        if self.limits is not None:
            values = np.clip(values, *self.limits)
        if self.knots is not None:
            values = np.interp(values, self.knots[0], self.knots[1])
        if self.centre or self.scale != 1:
            values = (values - self.centre) / self.scale
        return values


class Flag(Stored):
    """1 where the input equals `value` (a category's position, or a special code), else 0."""

    op: Literal["flag"] = "flag"
    input: str
    value: float | None
    # Whether a blank also gives 1. With no `value`, this column flags blanks alone.
    blank: bool = False

    def apply(self, values: np.ndarray) -> np.ndarray:
        equal = values == (np.nan if self.value is None else self.value)
        return equal | np.isnan(values) if self.blank else equal


class Lookup(Stored):
    """One number for each of a category's levels, such as its mean outcome or its bin."""

    op: Literal["lookup"] = "lookup"
    input: str
    values: Floats
    blank: float

    def apply(self, values: np.ndarray) -> np.ndarray:
        places = np.where(np.isnan(values), -1, values).astype(np.intp)
        return np.append(self.values, self.blank)[places]


class Bins(Stored):
    """The number of a quantity's bin. Bin i holds values above edge i - 1, up to edge i."""

    op: Literal["bins"] = "bins"
    input: str
    edges: Floats
    # The bins of blanks and of each special code, which may lie past the last edge's.
    blank: _Bin
    special: list[tuple[float, _Bin]] = []

    def model_post_init(self, _: object) -> None:
        require(self.edges.ndim == 1 and (np.diff(self.edges) > 0).all(), "edges must rise")

    def apply(self, values: np.ndarray) -> np.ndarray:
        bins = self.edges.searchsorted(values)
        bins[np.isnan(values)] = self.blank
        for code, number in self.special:
            bins[values == code] = number
        return bins


class WordScore(Stored):
    """A text's word score: its terms' frequencies times their weights, less `centre`."""

    op: Literal["words"] = "words"
    input: str
    # The output that the score rises with.
    output: int = Field(0, ge=0)
    # One term a line. A term's rarity is part of its weight.
    vocabulary: str
    weights: Floats
    centre: float = 0.0

    def model_post_init(self, _: object) -> None:
        lines = self.vocabulary.count("\n") + bool(self.vocabulary)
        require(self.weights.shape == (lines,), "one weight a term")

    def weights_of(self, texts: Texts) -> np.ndarray:
        return np.append(self.weights, 0)[texts.places_in(self.vocabulary)]

    def apply(self, texts: np.ndarray | Texts) -> np.ndarray:
        assert isinstance(texts, Texts), "a Model holds word scores of text inputs alone"
        return texts.frequencies @ self.weights_of(texts) - self.centre


Operation = Literal["/", "-", "*"]
OPERATIONS: dict[Operation, np.ufunc] = {"/": np.divide, "-": np.subtract, "*": np.multiply}


class Pair(Stored):
    """A column made from two inputs, which share its contribution equally."""

    first: Number | Bins = Field(discriminator="op")
    second: Number | Bins = Field(discriminator="op")

    @property
    def input(self) -> str:
        return self.first.input


class Arithmetic(Pair):
    """A ratio, difference or product. It is blank where either number is, or the divisor is 0."""

    op: Literal["arithmetic"] = "arithmetic"
    operation: Operation

    def combine(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            found = OPERATIONS[self.operation](first, second)
        return np.where(second == 0, np.nan, found) if self.operation == "/" else found


class PairLookup(Pair):
    """A number for each listed cell, and 0 for the rest. A row's cell is first * size + second."""

    op: Literal["pair_lookup"] = "pair_lookup"
    size: _Bin
    cells: Integers
    values: Floats

    def model_post_init(self, _: object) -> None:
        require(self.cells.ndim == 1 and (np.diff(self.cells) > 0).all(), "cells must rise")
        require(self.values.shape == self.cells.shape, "one value a cell")

    def combine(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        cells = first * self.size + second
        places = self.cells.searchsorted(cells)
        return np.append(self.values, 0)[places] * (np.append(self.cells, -1)[places] == cells)


Single = Number | Flag | Lookup | Bins | WordScore
Column = Annotated[Single | Arithmetic | PairLookup, Field(discriminator="op")]


def inputs_of(column: Column) -> list[str]:
    return [column.first.input, column.second.input] if isinstance(column, Pair) else [column.input]


def applied(column: Column, values: Values) -> np.ndarray:
    """Of shape (rows,). Of a text, any column but a word score sees only its length."""
    if isinstance(column, Pair):
        return column.combine(applied(column.first, values), applied(column.second, values))
    given = values.whole(column.input)
    if isinstance(column, WordScore):
        return column.apply(given)
    return column.apply(given.lengths if isinstance(given, Texts) else given)


def design_matrix(columns: Sequence[Column], values: Values) -> np.ndarray:
    """Of shape (rows, columns), with each column contiguous."""
    matrix = np.empty((len(columns), values.size))
    for position, column in enumerate(columns):
        matrix[position] = applied(column, values)
    return matrix.T
