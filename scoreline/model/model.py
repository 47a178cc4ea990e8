"""Fitted models as data.

A candidate is its inputs, its parts, and the link from their sum to a score. The champion is a
calibrated blend of candidates, of which there may be just one.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scoreline.core.inputs import Columns, Input, Values
from scoreline.core.limits import CLASSES
from scoreline.core.parallel import in_threads, slices
from scoreline.core.stored import Stored, require
from scoreline.core.tasks import Task, logit, over_exposure
from scoreline.model.columns import Bins, Column, Lookup, WordScore, design_matrix, inputs_of
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.dense import Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.trees import Trees

Form = Annotated[Trees | Additive | Dense | Radial, Field(discriminator="form")]
# How a form's raw output becomes a score:
#   identity     it is one already
#   logit, log   it is a probability: of the event, or of each class
#   log_sigmoid  it is each class's log-odds against the rest
#   exp          it is the logarithm of the number
Link = Literal["identity", "logit", "log", "log_sigmoid", "exp"]

# A pure leaf, or a naive Bayes model, must not claim certainty.
SMALLEST_PROBABILITY = 1e-5
LARGEST_LOG_ODDS = 30.0
# Cells of a design scored at once: enough to be quick, and few enough for the processor's cache.
_CELLS_A_BATCH = 2**19


class Part(Stored):
    """One fit: its preprocessing and its stored form. A bagged model has several."""

    columns: list[Column]
    form: Form
    weight: float = 1.0
    # In a one-vs-rest model, the class that this part scores.
    output: int | None = Field(None, ge=0)

    def model_post_init(self, _: object) -> None:
        if not isinstance(self.form, Additive):
            require(self.form.width == len(self.columns), "the form has other columns")
            return
        require(self.form.width <= len(self.columns), "the form has other columns")
        for table in self.form.tables:
            for position, size in zip(table.columns, table.values.shape, strict=False):
                bins = _bins_of(self.columns[position])
                require(min(bins) >= 0 and max(bins) < size, "a table has too few bins")

    @property
    def slots(self) -> slice:
        """The model's outputs that this part adds to."""
        return slice(None) if self.output is None else slice(self.output, self.output + 1)


def _bins_of(column: Column) -> list[float]:
    if isinstance(column, Bins):
        return [len(column.edges), column.blank, *(number for _, number in column.special)]
    return [*column.values, column.blank] if isinstance(column, Lookup) else [-1]


class Points(Stored):
    """A scorecard's scale: points = offset - factor * log-odds of the event, a whole number."""

    offset: float
    factor: float = Field(gt=0)

    def of(self, scores: np.ndarray) -> np.ndarray:
        return np.rint(self.offset - self.factor * scores[:, 0]).astype(np.int64)

    def whole(self, scores: np.ndarray) -> np.ndarray:
        """Without the rounding of their sum, so that equal points give the very same score."""
        return (self.offset - self.of(scores)[:, None]) / self.factor


class Model(Stored):
    """score = clip(link(sum of weight * part), limits), by row and output."""

    kind: str
    inputs: list[Input]
    parts: list[Part] = Field(min_length=1)
    outputs: int = Field(ge=1, le=CLASSES)
    link: Link = "identity"
    # Multiplies `exp`, so that a model of the logarithm predicts the mean and not the median.
    smearing: float = 1.0
    # The Tweedie power of the deviance that an `exp` model was fitted by. 0 is squared error.
    power: float = 0.0
    limits: tuple[float, float | None] | None = None
    points: Points | None = None

    def model_post_init(self, _: object) -> None:
        inputs = {item.name: item for item in self.inputs}
        require(self.points is None or self.outputs == 1, "points are for one output")
        for part in self.parts:
            require(part.form.outputs == len(range(self.outputs)[part.slots]), "uneven outputs")
            for column in part.columns:
                require(inputs.keys() >= set(inputs_of(column)), "a column names no input")
                if isinstance(column, WordScore):
                    is_text = inputs[column.input].type == "text"
                    require(is_text and column.output < self.outputs, "words are of a text")
                if isinstance(column, Lookup):
                    item = inputs[column.input]
                    whole = column.values.shape == (len(item.levels),)
                    require(whole and item.type == "category", "one value a level")

    def raw(self, values: Values) -> np.ndarray:
        total = np.zeros((values.size, self.outputs))

        def add(rows: slice) -> None:
            for part, design in self._designs(values, rows):
                total[rows, part.slots] += part.weight * part.form.raw(design)

        in_threads(add, self._batches(values))
        return total

    def scores(self, values: Values) -> np.ndarray:
        scores = self.linked(self.raw(values))
        return self.points.whole(scores) if self.points else scores

    def linked(self, raw: np.ndarray) -> np.ndarray:
        if self.link in ("logit", "log"):
            probability = raw.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
            raw = logit(probability) if self.link == "logit" else np.log(probability)
        elif self.link == "log_sigmoid":
            raw = -np.logaddexp(0, -raw)
        elif self.link == "exp":
            raw = self.smearing * np.exp(np.minimum(raw, 700))
        return raw if self.limits is None else raw.clip(*self.limits)

    def raw_contributions(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """The base by output, and shares by row, input and output, that add up to `raw`."""
        places = {item.name: place for place, item in enumerate(self.inputs)}
        base = np.zeros(self.outputs)
        shares = np.zeros((len(self.inputs), values.size, self.outputs))
        for rows in self._batches(values):
            for part, design in self._designs(values, rows):
                part_base, by_column = part.form.contributions(design)
                if rows.start == 0:
                    base[part.slots] += part.weight * part_base
                by_column *= part.weight
                for place, names in enumerate(map(inputs_of, part.columns)):
                    for name in names:
                        shares[places[name], rows, part.slots] += by_column[:, place] / len(names)
        return base, shares.transpose(1, 0, 2)

    def contributions(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """As `raw_contributions`, with each row's shares stretched to add up to its score."""
        base, shares = self.raw_contributions(values)
        run = shares.sum(axis=1)
        # At the base itself the secant is 0/0; a tiny step gives the link's slope there.
        run = np.where(np.abs(run) < 1e-9, 1e-9, run)
        slope = (self.linked(base + run) - self.linked(base)) / run
        shares *= slope[:, None, :]
        return self.linked(base), shares

    def _batches(self, values: Values) -> list[slice]:
        width = max(64, *(len(part.columns) for part in self.parts))
        step = 1 + values.size // max(1, round(values.size * width / _CELLS_A_BATCH))
        return slices(values.size, step)

    def _designs(self, values: Values, rows: slice) -> Iterator[tuple[Part, np.ndarray]]:
        batch = values if rows.start == 0 and rows.stop >= values.size else values.take(rows)
        return ((part, design_matrix(part.columns, batch)) for part in self.parts)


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

    def model_post_init(self, _: object) -> None:
        require(self.members.keys() == self.mix.weights.keys(), "each member needs a weight")
        for model in self.members.values():
            require(model.outputs == len(self.mix.shift), "uneven outputs")
            same = all(item == self._by_name[item.name] for item in model.inputs)
            require(same, "members disagree on an input")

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

    def scores_of(self, frame: Columns, task: Task) -> np.ndarray:
        """Of featurized rows, each for its own exposure."""
        return over_exposure(self.scores(Values.of(frame, self.inputs)), task.exposures(frame))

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
