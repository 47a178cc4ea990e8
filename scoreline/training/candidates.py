"""A trained candidate on disk: its model, its scores, and its details."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from scoreline.core.files import write_json, write_parquet
from scoreline.model.model import Model
from scoreline.training.details import Details


@dataclass(frozen=True)
class Scores:
    """Each is rows by outputs."""

    # For training rows, from the fold that held each out; NaN where none did.
    cv: np.ndarray
    # For training and test rows, from the refit on all training rows.
    train: np.ndarray
    test: np.ndarray

    def write(self, folder: Path) -> None:
        for name, scores in vars(self).items():
            columns = [f"score_{output}" for output in range(scores.shape[1])]
            write_parquet(folder / f"{name}.parquet", pd.DataFrame(scores, columns=columns))

    @classmethod
    def read(cls, folder: Path) -> "Scores":
        names = ("cv", "train", "test")
        return cls(*(pd.read_parquet(folder / f"{name}.parquet").to_numpy() for name in names))


@dataclass(frozen=True)
class Trained:
    model: Model
    scores: Scores
    details: Details

    def write(self, folder: Path) -> None:
        self.model.write(folder / "model.json")
        self.scores.write(folder)
        write_json(folder / "details.json", self.details)


@dataclass(frozen=True)
class Candidate:
    """What `Trained.write` left, read as it is needed."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def model(self) -> Model:
        return Model.read(self.folder / "model.json")

    @cached_property
    def scores(self) -> Scores:
        return Scores.read(self.folder)

    @cached_property
    def details(self) -> Details:
        return Details.read(self.folder / "details.json")
