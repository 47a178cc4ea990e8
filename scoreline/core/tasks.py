"""The three tasks, and how each turns a model's scores into predictions.

Scores are always an array of rows by outputs: one log-odds for a binary task, one number for a
regression, and one logit a class for a multiclass task.
"""

import numpy as np

from scoreline.core.schema import TaskName
from scoreline.core.stored import Stored


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))


def logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability) - np.log1p(-probability)


def softmax(logits: np.ndarray) -> np.ndarray:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


class Task(Stored):
    """What is predicted. An outcome `y` is the number itself, or a position in `labels`."""

    name: TaskName
    target: str
    # The target's labels in each class. A binary task has the non-events, then the events.
    labels: list[list[str]] = []

    @property
    def classes(self) -> list[str]:
        return [" or ".join(labels) for labels in self.labels]

    @property
    def outputs(self) -> int:
        return len(self.labels) if self.name == "multiclass" else 1

    @property
    def classifies(self) -> bool:
        return self.name != "regression"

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
