"""Sums of terms that a person can read: coefficients, products and look-up tables."""

from typing import Literal

import numpy as np
from pydantic import Field

from scoreline.core.stored import Floats, Stored, require


class Term(Stored):
    """What one, two or more design columns add to each output."""

    columns: list[int] = Field(min_length=1)
    # The term's mean over the training rows, by output. Contributions are measured from it.
    mean: Floats


class Product(Term):
    """The product of the columns, times a weight for each output. One column is a linear term."""

    weights: Floats

    def model_post_init(self, _: object) -> None:
        require(self.weights.shape == self.mean.shape, "one weight an output")

    def apply(self, design: np.ndarray) -> np.ndarray:
        product = design[:, self.columns[0]]
        for column in self.columns[1:]:
            product = product * design[:, column]
        return product[:, None] * self.weights


class BinTable(Term):
    """A value looked up by bin: `values` has one axis a column, then one for the outputs."""

    values: Floats

    def model_post_init(self, _: object) -> None:
        require(self.values.shape[len(self.columns) :] == self.mean.shape, "one axis a column")

    def apply(self, design: np.ndarray) -> np.ndarray:
        return self.values[tuple(design[:, column].astype(np.intp) for column in self.columns)]


class Additive(Stored):
    form: Literal["additive"] = "additive"
    intercept: Floats
    products: list[Product] = []
    tables: list[BinTable] = []

    def model_post_init(self, _: object) -> None:
        require(self.intercept.ndim == 1 and self.outputs, "one intercept an output")
        require(all(t.mean.shape == self.intercept.shape for t in self.terms), "uneven outputs")
        require(all(min(term.columns) >= 0 for term in self.terms), "a term names no column")

    @property
    def terms(self) -> list[Product | BinTable]:
        return [*self.products, *self.tables]

    @property
    def outputs(self) -> int:
        return len(self.intercept)

    @property
    def width(self) -> int:
        return max((max(term.columns) + 1 for term in self.terms), default=0)

    def raw(self, design: np.ndarray) -> np.ndarray:
        total = np.tile(self.intercept, (len(design), 1))
        for term in self.terms:
            total += term.apply(design)
        return total

    def contributions(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The base by output, and each term's distance from its mean, shared by its columns."""
        shares = np.zeros((design.shape[1], len(design), self.outputs))
        for term in self.terms:
            share = (term.apply(design) - term.mean) / len(term.columns)
            for column in term.columns:
                shares[column] += share
        return self.intercept + sum(term.mean for term in self.terms), shares.transpose(1, 0, 2)


def from_coefficients(
    intercept: np.ndarray,
    weights: np.ndarray,
    design: np.ndarray,
    row_weight: np.ndarray,
    factors: list[list[int]] | None = None,
) -> Additive:
    """`weights` is terms by outputs. Each term is the product of its `factors`, or one column."""
    factors = factors or [[column] for column in range(len(weights))]
    products = [
        Product(
            columns=columns,
            weights=weight,
            mean=weight * np.average(design[:, columns].prod(axis=1), weights=row_weight),
        )
        for columns, weight in zip(factors, weights, strict=True)
    ]
    return Additive(intercept=intercept, products=products)
