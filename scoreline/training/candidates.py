"""A trained candidate on disk: its model, its scores, and its details."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from scoreline.core.files import write_json, write_parquet
from scoreline.model.ensemble import Ensemble
from scoreline.model.model import Model
from scoreline.splitting.rows import ROW, Rows
from scoreline.training.details import Details

# In the folder of a candidate that came from a model file: that file, and the columns that it made.
EXISTING_FILE, OWN_COLUMNS = "existing.zip", "columns.parquet"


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
        if self.details.barred is None:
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

    @cached_property
    def ensemble(self) -> Ensemble:
        """Only one that came from a model file has this. It has no `model`."""
        return Ensemble.read(self.folder / "ensemble.json")

    def readable(self) -> Model | None:
        """The stored model whose own numbers give the scores, if there is one. It is not kept."""
        if self.details.existing is None:
            return None if self.details.barred else Model.read(self.folder / "model.json")
        first, *others = self.ensemble.members.values()
        return None if others or self.ensemble.mix.calibrated else first

    def as_seen(self, rows: Rows) -> Rows:
        """The rows with this candidate's own columns, in place of any that share a name."""
        if self.details.existing is None:
            return rows
        own = pd.read_parquet(self.folder / OWN_COLUMNS).set_index(ROW).loc[rows.frame[ROW]]
        return Rows(rows.frame.assign(**{name: own[name].array for name in own}), rows.task)
