"""Dense layers, scored in numpy so that scoring needs no TensorFlow."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field

from scoreline.core.parallel import slices
from scoreline.core.stored import Floats, Integers, Stored, require
from scoreline.core.tasks import sigmoid

# Rows whose signals in some hundreds of units stay in the processor's cache.
_ROWS_AT_ONCE = 256
Activation = Literal["linear", "relu", "tanh", "sigmoid", "elu", "silu"]
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "silu": lambda x: x * sigmoid(x),
}


class Layer(Stored):
    weights: Floats
    bias: Floats
    activation: Activation

    def model_post_init(self, _: object) -> None:
        require(self.weights.ndim == 2 and self.weights.shape[1:] == self.bias.shape, "bad layer")


class Waves(Stored):
    """A periodic embedding: cos(frequency * x + phase) of some design columns, each many times.

    A network then finds sharp turns in a number far more easily (Gorishniy and others, On
    Embeddings for Numerical Features in Tabular Deep Learning, 2022). Each array is (waves,).
    """

    columns: Integers = np.zeros(0, dtype=np.int64)
    frequencies: Floats = np.zeros(0)
    phases: Floats = np.zeros(0)

    def beside(self, design: np.ndarray) -> np.ndarray:
        """The design and then its waves, of shape (rows, width + waves)."""
        return np.hstack([design, np.cos(design[:, self.columns] * self.frequencies + self.phases)])


class Dense(Stored):
    form: Literal["dense"] = "dense"
    layers: list[Layer] = Field(min_length=1)
    # The mean training row. Contributions are measured from its score.
    reference: Floats
    # The first layer takes these after the design's own columns.
    waves: Waves = Waves()

    def model_post_init(self, _: object) -> None:
        joined = all(len(a.bias) == len(b.weights) for a, b in pairwise(self.layers))
        require(joined and self.reference.shape == (self.width,), "layers do not join")
        columns, shapes = self.waves.columns, {array.shape for _, array in self.waves}
        require(shapes == {(columns.size,)}, "uneven waves")
        require(((columns >= 0) & (columns < self.width)).all(), "a wave names no column")

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].bias)

    @property
    def width(self) -> int:
        return len(self.layers[0].weights) - self.waves.columns.size

    def raw(self, design: np.ndarray) -> np.ndarray:
        total = np.empty((len(design), self.outputs))
        for rows in slices(len(design), _ROWS_AT_ONCE):
            total[rows] = self._forward(self.waves.beside(design[rows]))[-1][1]
        return total

    def _forward(self, signal: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's values before and after its activation."""
        steps = []
        for layer in self.layers:
            before = signal @ layer.weights
            before += layer.bias
            signal = ACTIVATIONS[layer.activation](before)
            steps.append((before, signal))
        return steps

    def contributions(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """DeepLIFT's rescale rule: gradients, with each activation's slope taken as the secant
        between the row and the reference, so that they add up to the change in the output."""
        given, usual = self.waves.beside(design), self.waves.beside(self.reference[None])
        rows, reference = self._forward(given), self._forward(usual)
        multipliers = np.eye(self.outputs)[:, None, :]
        for layer, row, base in list(zip(self.layers, rows, reference, strict=True))[::-1]:
            run, rise = row[0] - base[0], row[1] - base[1]
            slope = np.divide(rise, run, out=np.zeros_like(run), where=np.abs(run) > 1e-12)
            multipliers = (multipliers * slope) @ layer.weights.T
        shares = (multipliers * (given - usual)).T
        np.add.at(shares, self.waves.columns, shares[self.width :].copy())
        return reference[-1][1][0], shares[: self.width].transpose(1, 0, 2)
