"""The training and test rows of a study, as `split` leaves them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.tasks import Task
from scoreline.statistics.metrics import Cases
from scoreline.statistics.survival import FollowUp
from scoreline.studies import paths
from scoreline.studies.study import Study

# Columns of our own. A user's column never starts with an underscore.
ROW, OUTCOME, WEIGHT, GROUP, TIME = "_row", "_y", "_weight", "_group", "_time"
# With `target.duration`: the time watched, how it ended, and the weight before censoring weights.
FOLLOW_UP = DURATION, END, OWN_WEIGHT = "_duration", "_end", "_own_weight"
# A row's part in one fold.
UNUSED, FIT, HELD_OUT = 0, 1, 2
# How many training rows come before a declined one, where rows are in time order.
PLACE = "_place"
# A young case's fold, which leaves it out, or TESTED.
FOLD, TESTED = "_fold", -1


@dataclass(frozen=True)
class Folds:
    """The folds that all models share: a matrix of rows by folds, holding each row's part."""

    parts: np.ndarray

    @classmethod
    def dealt(cls, fold: np.ndarray, count: int) -> "Folds":
        """Each row is held out in its own `fold`, and learned from in all the others."""
        return cls(np.where(fold[:, None] == np.arange(count), HELD_OUT, FIT).astype(np.int8))

    def __len__(self) -> int:
        return self.parts.shape[1]

    def fit_rows(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.parts[:, fold] == FIT)

    def held_out_rows(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.parts[:, fold] == HELD_OUT)

    @cached_property
    def held_out_in(self) -> np.ndarray:
        """The fold that holds each row out, or -1: time folds never hold out the earliest rows."""
        held = self.parts == HELD_OUT
        return np.where(held.any(axis=1), held.argmax(axis=1), -1)

    @property
    def is_held_out(self) -> np.ndarray:
        """Whether some fold holds each row out, so that it has an out-of-fold score."""
        return self.held_out_in >= 0

    @property
    def look_back(self) -> bool:
        """Whether the rows are in time order, and each fold learns only from earlier ones."""
        return not self.is_held_out.all()

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.parts, columns=[f"fold_{k}" for k in range(len(self))])


@dataclass(frozen=True)
class Rows:
    """Featurized rows with their outcomes. The frame does not hold the target column."""

    frame: pd.DataFrame
    task: Task

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def y(self) -> np.ndarray:
        return self.frame[OUTCOME].to_numpy()

    @cached_property
    def weight(self) -> np.ndarray:
        return self.frame[WEIGHT].to_numpy()

    @cached_property
    def groups(self) -> np.ndarray | None:
        return self.frame[GROUP].to_numpy() if GROUP in self.frame else None

    @cached_property
    def times(self) -> np.ndarray | None:
        """Known where models are to follow the outcome's trend."""
        return self.frame[TIME].to_numpy() if TIME in self.frame else None

    @cached_property
    def follow_up(self) -> FollowUp:
        """Known where the task has a duration."""
        duration, end, weight = (self.frame[name].to_numpy() for name in FOLLOW_UP)
        return FollowUp(duration, end, weight, self.groups)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.frame.iloc[rows].reset_index(drop=True), self.task)

    def assign(self, columns: Mapping[str, Any], **task: Any) -> "Rows":
        """A copy with these columns, and with these fields of its task."""
        return Rows(self.frame.assign(**columns), self.task.model_copy(update=task))

    def per_unit(self) -> "Rows":
        """As models see them: each outcome for one unit of exposure, and weighted by it."""
        if (exposure := self.task.exposures(self.frame)) is None:
            return self
        columns = {OUTCOME: self.y / exposure, WEIGHT: self.weight * exposure}
        return self.assign(columns, exposure=None)

    def cases(self, scores: np.ndarray, input_count: int = 0) -> Cases:
        """These rows' outcomes beside a model's scores for them."""
        prediction = self.task.predict(scores)
        return Cases(self.y, prediction, self.weight, groups=self.groups, input_count=input_count)


def sample_rows(size: int, most: int, seed: int = 0) -> np.ndarray:
    """The positions of all rows, or of a seeded sample of `most`, in order."""
    if size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(seed).choice(size, most, replace=False))


def read_train(study: Study, columns: Iterable[str] | None = None) -> Rows:
    """The training rows: all columns, or those named beside our own."""
    if columns is not None:
        import pyarrow.parquet as pq

        own = [name for name in pq.read_schema(study / paths.TRAIN).names if name.startswith("_")]
        columns = list(dict.fromkeys([*columns, *own]))
    frame = pd.read_parquet(study / paths.TRAIN, columns=columns)
    return Rows(frame, Task.read(study / paths.TASK))


def read_folds(study: Study) -> Folds:
    return Folds(pd.read_parquet(study / paths.FOLDS).to_numpy())


def read_test_inputs(study: Study) -> pd.DataFrame:
    return pd.read_parquet(study / paths.TEST)


def read_test(study: Study) -> Rows:
    """The test rows with their outcomes. Only evaluate, explain and validate may call this."""
    parts = [read_test_inputs(study), pd.read_parquet(study / paths.TEST_OUTCOMES)]
    return Rows(pd.concat(parts, axis=1), Task.read(study / paths.TASK))


def read_declined(study: Study) -> pd.DataFrame | None:
    path = study / paths.DECLINED
    return pd.read_parquet(path) if path.is_file() else None


def weight_column(fold: int | None) -> str:
    """A declined row's weight in a fold's fit, or in the fit on all training rows. 0: unused."""
    return "_weight_all" if fold is None else f"_weight_{fold}"


def read_young(study: Study, tested: bool) -> Rows:
    """The young cases of the training side, or of the test. The latter hold test outcomes."""
    side = [(FOLD, "==" if tested else "!=", TESTED)]
    return Rows(pd.read_parquet(study / paths.YOUNG, filters=side), Task.read(study / paths.TASK))
