"""The champion as data: a calibrated blend of candidates, of which there may be just one."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from scoreline.core.inputs import Input, Values
from scoreline.core.stored import Stored, require
from scoreline.model.model import Model, Points


class Mix(Stored):
    """score = shift + slope * sum of weight * member's score. The weights add up to 1."""

    weights: dict[str, Annotated[float, Field(gt=0)]] = Field(min_length=1)
    slope: float = Field(1.0, gt=0)
    # One an output.
    shift: list[float] = Field(min_length=1)

    @classmethod
    def alone(cls, name: str, outputs: int) -> "Mix":
        return cls(weights={name: 1.0}, shift=[0.0] * outputs)

    @property
    def calibrated(self) -> bool:
        return self.slope != 1 or any(self.shift)

    def apply(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """From each member's scores to the blend's, all (rows, outputs).

        >>> mix = Mix(weights={"a": 0.75, "b": 0.25}, slope=2, shift=[-1])
        >>> mix.apply({"a": np.array([[4.0]]), "b": np.array([[0.0]])}).tolist()
        [[5.0]]
        """
        blended = sum(weight * scores[name] for name, weight in self.weights.items())
        return np.array(self.shift) + self.slope * blended


class Ensemble(Stored):
    # A candidate's name, or "blend".
    name: str
    mix: Mix
    members: dict[str, Model]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.members.keys() == self.mix.weights.keys(), "each member needs a weight")
        for model in self.members.values():
            require(model.outputs == len(self.mix.shift), "uneven outputs")
            same = all(item == self._by_name[item.name] for item in model.inputs)
            require(same, "members disagree on an input")
        return self

    @cached_property
    def _by_name(self) -> dict[str, Input]:
        return {item.name: item for model in self.members.values() for item in model.inputs}

    @property
    def inputs(self) -> list[Input]:
        return list(self._by_name.values())

    @property
    def points(self) -> Points | None:
        """The scale of points, where the champion is one scorecard."""
        first, *others = self.members.values()
        return None if others or self.mix.calibrated else first.points

    def scores(self, values: Values) -> np.ndarray:
        return self.mix.apply({name: model.scores(values) for name, model in self.members.items()})

    def contributions(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """The base (outputs,) and the shares (rows, inputs, outputs) that add up to the scores."""
        places = {name: place for place, name in enumerate(self._by_name)}
        # Each input's shares stay together in memory.
        bases, shares = {}, np.zeros((len(places), values.size, len(self.mix.shift)))
        for name, model in self.members.items():
            bases[name], own = model.contributions(values)
            weight = self.mix.slope * self.mix.weights[name]
            for position, item in enumerate(model.inputs):
                shares[places[item.name]] += weight * own[:, position]
        return self.mix.apply(bases), shares.transpose(1, 0, 2)
