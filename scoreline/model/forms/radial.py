"""A weighted sum of bumps, each of which falls with the distance from its centre."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np

from scoreline.core.parallel import slices
from scoreline.core.stored import Floats, Stored, require

# Rows whose distances to some hundreds of centres stay in the processor's cache.
_ROWS_AT_ONCE = 128


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """By point and centre."""
    squares = points @ (-2 * centres.T)
    squares += np.square(points).sum(axis=1)[:, None]
    squares += np.square(centres).sum(axis=1)
    return np.abs(squares, out=squares)


def matern(squares: np.ndarray) -> np.ndarray:
    """The Matérn kernel of smoothness 3/2, (1 + r) exp(-r), from squared distances r²."""
    distances = np.sqrt(squares)
    heights = np.exp(-distances)
    distances += 1
    heights *= distances
    return heights


def bumps(points: np.ndarray, centres: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """A few rows at a time, and each centre's bump at each of them."""
    for rows in slices(len(points), _ROWS_AT_ONCE):
        yield rows, matern(squared_distances(points[rows], centres))


class Radial(Stored):
    """raw = intercept + sum of weight * matern(distance from a row's point to a centre).

    A row's point is (design - reference) / lengths.
    """

    form: Literal["radial"] = "radial"
    # The mean training row. Contributions are measured from its score.
    reference: Floats
    lengths: Floats
    # By centre and column, as points.
    centres: Floats
    # By centre and output.
    weights: Floats
    intercept: Floats

    def model_post_init(self, _: object) -> None:
        require(self.centres.ndim == 2 and self.intercept.ndim == 1, "bad centres")
        require(self.reference.shape == self.lengths.shape == (self.width,), "one length a column")
        require(self.weights.shape == (len(self.centres), self.outputs), "one weight a centre")
        require((self.lengths > 0).all(), "lengths must be above 0")

    @property
    def outputs(self) -> int:
        return len(self.intercept)

    @property
    def width(self) -> int:
        return self.centres.shape[1]

    @cached_property
    def squares_at_reference(self) -> np.ndarray:
        return np.square(self.centres).sum(axis=1)

    def _points(self, design: np.ndarray) -> np.ndarray:
        return (design - self.reference) / self.lengths

    def raw(self, design: np.ndarray) -> np.ndarray:
        total = np.empty((len(design), self.outputs))
        for rows, heights in bumps(self._points(design), self.centres):
            total[rows] = heights @ self.weights
        return total + self.intercept

    def contributions(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A squared distance is a sum over columns. Each bump's change from the reference is
        shared as the change in that sum is, which is DeepLIFT's rescale rule."""
        points, before = self._points(design), self.squares_at_reference
        squares = squared_distances(points, self.centres)
        run, rise = squares - before, matern(squares) - matern(before)
        # Where the secant is 0/0, the tangent takes its place.
        slopes = np.tile(-np.exp(-np.sqrt(before)) / 2, (len(points), 1))
        np.divide(rise, run, out=slopes, where=np.abs(run) > 1e-8)
        shares = np.empty((*points.shape, self.outputs))
        for output, weights in enumerate(self.weights.T):
            pulls = slopes @ (weights[:, None] * self.centres)
            shares[..., output] = points * (points * (slopes @ weights)[:, None] - 2 * pulls)
        return self.intercept + matern(before) @ self.weights, shares
