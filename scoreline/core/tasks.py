"""The three tasks, and how each turns a model's scores into predictions.

Scores are always an array of rows by outputs: one log-odds for a binary task, one number for a
regression, and one logit a class for a multiclass task.
"""

from typing import TYPE_CHECKING, Literal

import numpy as np

from scoreline.core.schema import TaskName
from scoreline.core.stored import Stored

if TYPE_CHECKING:
    from scoreline.core.inputs import Columns

# What a regression's outcomes are like. `amounts` have zeros, and only `any` may be negative.
Shape = Literal["any", "counts", "amounts", "positive"]
# Below this skewness, an outcome's spread hardly grows with its size.
_SKEWED = 0.5


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))


def logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability) - np.log1p(-probability)


def softmax(logits: np.ndarray) -> np.ndarray:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


def over_exposure(scores: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
    """From one unit of exposure to each row's own. Rows lie along the first axis."""
    return scores if exposure is None else (scores.T * exposure).T


def skewed(y: np.ndarray) -> bool:
    return bool(np.mean((y - y.mean()) ** 3) > _SKEWED * y.std() ** 3)


def shape_of(y: np.ndarray) -> Shape:
    """Counts are whole, and rise in ones from 0 or 1. A price in whole dollars does not."""
    values = np.unique(y)
    if values[0] < 0:
        return "any"
    if values[0] <= 1 and (values % 1 == 0).all() and (np.diff(values[:3]) == 1).all():
        return "counts"
    return "positive" if values[0] > 0 else "amounts"


class Task(Stored):
    """What is predicted. An outcome `y` is the number itself, or a position in `labels`."""

    name: TaskName
    target: str
    # The target's labels in each class. A binary task has the non-events, then the events.
    labels: list[list[str]] = []
    # Of the training rows.
    shape: Shape = "any"
    # The column of each row's time at risk. Models then score one unit of it.
    exposure: str | None = None
    # The column of how long each case was watched. The outcome is then the event by the first of
    # `horizons`, and of the non-events' labels only the `exits` end a case.
    duration: str | None = None
    horizons: list[float] = []
    exits: list[str] = []
    # The duration's, such as "months", where it is known.
    unit: str | None = None

    @property
    def classes(self) -> list[str]:
        return [" or ".join(labels) for labels in self.labels]

    @property
    def outputs(self) -> int:
        return len(self.labels) if self.name == "multiclass" else 1

    @property
    def classifies(self) -> bool:
        return self.name != "regression"

    def time_text(self, time: float) -> str:
        """A duration in words, such as "12 months"."""
        if self.unit is None:
            return f"{time:,.15g} ({self.duration})"
        return f"{time:,.15g} {self.unit.removesuffix('s') if time == 1 else self.unit}"

    def exposures(self, frame: "Columns") -> np.ndarray | None:
        """Each row's exposure, if the task has one. NaN where it is blank or negative."""
        if self.exposure is None:
            return None
        given = np.asarray(frame[self.exposure], dtype=float)
        return np.where(given >= 0, given, np.nan)

    def predict(self, scores: np.ndarray) -> np.ndarray:
        """The event's probability, the number, or one column of probabilities a class."""
        if self.name == "multiclass":
            return softmax(scores)
        return sigmoid(scores[:, 0]) if self.name == "binary" else scores[:, 0]

    def targets(self, y: np.ndarray) -> np.ndarray:
        """The perfect predictions, as rows by outputs."""
        if self.name == "multiclass":
            return np.eye(self.outputs)[y.astype(int)]
        return y.astype(float)[:, None]

    def losses(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each row's log loss, or its squared error."""
        if self.name == "multiclass":
            own = softmax(scores)[np.arange(len(y)), y.astype(int)]
            return -np.log(np.maximum(own, 1e-300))
        score = scores[:, 0]
        if self.name == "binary":
            return np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score))) - y * score
        return (y - score) ** 2
