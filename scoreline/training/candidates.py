"""What training leaves on disk: each candidate's model, scores and details, and the champion."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from scoreline.core.files import write_json, write_parquet
from scoreline.core.params import BLEND
from scoreline.core.stored import Figure, Result
from scoreline.kinds.kind import KINDS
from scoreline.model.model import Ensemble, Mix, Model
from scoreline.splitting.rows import ROW, Rows
from scoreline.studies import paths
from scoreline.studies.study import Study

# In the folder of a candidate that came from a model file: that file, and the columns that it made.
EXISTING_FILE, OWN_COLUMNS = "existing.zip", "columns.parquet"
CHAMPION = "champion"
Reason = Literal["best", "named", "simplest", "steadiest", "required"]


class _Annotated(Result):
    """A kind may add any key for people to read. What code reads is a field."""

    model_config = ConfigDict(extra="allow")


class LearningCurve(_Annotated):
    loss: list[Figure]
    holdout_loss: list[Figure] | None = None
    best_epoch: int | None = None


class CardInput(_Annotated):
    coefficient: Figure
    standard_error: Figure
    variance_inflation: Figure
    # By bin: why the evidence did not decide its points, or nothing.
    notes: list[str]


class Dropped(_Annotated):
    """An input that a scorecard left out. `other` is the one that it repeats."""

    input: str
    cause: str
    reason: str
    other: str | None


class FitDetails(_Annotated):
    degree: int | None = None
    layers: list[int] | None = None
    weight_count: int | None = None
    learning_curve: LearningCurve | None = None
    impurity_importance: dict[str, Figure] = {}
    card: dict[str, CardInput] | None = None
    dropped: list[Dropped] | None = None
    # A model of each class against the rest has all its details here.
    by_class: dict[str, "FitDetails"] = {}

    @property
    def fits(self) -> list[tuple[str | None, "FitDetails"]]:
        """Each fit with its class, if it is of one class."""
        return [*self.by_class.items()] or [(None, self)]


class Trial(Result):
    params: dict[str, Any]
    cut_short: bool
    # By metric, over the folds.
    mean: dict[str, Figure] = {}
    std: dict[str, Figure] = {}


class Tuning(Result):
    method: str
    metric: str
    winner: dict[str, Any]
    trials: list[Trial]


class Existing(Result):
    """The model file that a candidate came from."""

    file: str
    hash: str
    # Of its members.
    kinds: list[str]
    recalibrated: bool
    period: str | None
    # The held-out and test rows, and how many of them lie in that period. None: unknown.
    measured: int
    overlap: int | None
    same_source: bool

    @property
    def may_be_flattered(self) -> bool:
        return self.overlap != 0

    def sentence(self) -> str:
        how = "recalibrated" if self.recalibrated else "as it is"
        start = f"{self.file} ({self.hash}), {how}."
        if self.overlap == 0:
            return f"{start} No row that measures it lies in its training period, {self.period}."
        if self.overlap is not None:
            why = (
                f"Of the {self.measured:,} rows that measure it, {self.overlap:,} overlap its "
                f"training period, {self.period}, so its figures are"
            )
        elif self.same_source:
            why = "It was trained on this very table, so its figures are"
        else:
            why = "Whether these rows overlap its training period is unknown, so its figures may be"
        return f"{start} {why} flattered. It can win only if it is named."


class Details(FitDetails):
    kind: str
    inputs: list[str]
    honours_monotone: bool
    has_points: bool
    log_target: bool
    # Whether it learned how the outcome drifts, and predicts as of the latest training rows.
    follows_trend: bool = False
    # Whether its params allow leaves of fewer than five people, which give those people away.
    holds_rows: bool = False
    # The deviance that it was fitted by, if any.
    loss: str | None = None
    search: Tuning | None = None
    existing: Existing | None = None
    # Where `select.require` trained a candidate again without some inputs: that one's name.
    origin: str | None = None
    # Why it can be neither the champion nor in the blend.
    barred: str | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether it came whole from a model file. It then reads rows in its own way, and is never
        blended, calibrated or fitted again."""
        return self.existing is not None

    @property
    def may_be_flattered(self) -> bool:
        """Whether it may have learned from the rows that measure it."""
        return self.existing is not None and self.existing.may_be_flattered

    @property
    def complexity(self) -> tuple[int, int]:
        """Lower is simpler."""
        if self.existing is None:
            return KINDS.index(self.kind), len(self.inputs)
        # To keep a model is simpler than to make another like it, or to recalibrate it.
        kind, *others = self.existing.kinds
        place = KINDS.index(kind) if kind in KINDS and not others else len(KINDS)
        return place, self.existing.recalibrated - 2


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
        if not self.details.is_fixed:
            return None if self.details.barred else Model.read(self.folder / "model.json")
        first, *others = self.ensemble.members.values()
        return None if others or self.ensemble.mix.calibrated else first

    def as_seen(self, rows: Rows) -> Rows:
        """The rows with this candidate's own columns, in place of any that share a name."""
        if not self.details.is_fixed:
            return rows
        own = pd.read_parquet(self.folder / OWN_COLUMNS).set_index(ROW).loc[rows.frame[ROW]]
        return Rows(rows.frame.assign(**{name: own[name].array for name in own}), rows.task)


def ensemble_of(name: str, mix: Mix, candidates: Mapping[str, Candidate | Trained]) -> Ensemble:
    """The model that mixes some of these candidates."""
    first = candidates[next(iter(mix.weights))]
    if isinstance(first, Candidate) and first.details.is_fixed:
        return first.ensemble
    return Ensemble(name=name, mix=mix, members={one: candidates[one].model for one in mix.weights})


class Choice(Result):
    """Which model won, and why. `best` has the best cross-validated `metric`."""

    champion: str
    reason: Reason
    best: str
    metric: str
    candidates: list[str]
    not_monotone: list[str]
    # The champion's members that `select.require` had trained again, without some inputs.
    refits: list[str] = []


class Selected:
    """A model is asked for by a candidate's name, by BLEND, or by CHAMPION.

    CHAMPION is the winner with its calibration; under its own name a candidate has none.
    """

    def __init__(self, study: Study) -> None:
        self.folder = study / paths.SELECTED
        self.summary = Choice.read(self.folder / "selection.json")
        self.champion = self.summary.champion
        self.metric = self.summary.metric
        self.candidates = {
            name: Candidate(study / paths.CANDIDATES / name) for name in self.summary.candidates
        } | {name: Candidate(study / paths.RETRAINED / name) for name in self.summary.refits}
        self.names = [*self.candidates, BLEND]

    def origin(self, name: str) -> Candidate:
        """The candidate of params that this one is or was trained from. It has the search."""
        return self.candidates[self.candidates[name].details.origin or name]

    def scores(self, name: str = CHAMPION) -> Scores:
        if name in self.candidates:
            return self.candidates[name].scores
        return Scores.read(self.folder / name)

    def mix(self, name: str = CHAMPION) -> Mix:
        if name in self.candidates:
            return Mix.alone(name, self.scores(name).test.shape[1])
        return Mix.read(self.folder / name / "mix.json")

    def input_names(self, name: str = CHAMPION) -> list[str]:
        members = [self.candidates[member] for member in self.mix(name).weights]
        return list(dict.fromkeys(c for member in members for c in member.details.inputs))

    def lead(self, name: str = CHAMPION) -> Candidate:
        """A model's first member. Any others read the rows as this one does."""
        return self.candidates[next(iter(self.mix(name).weights))]

    def ensemble(self, name: str = CHAMPION) -> Ensemble:
        title = self.champion if name == CHAMPION else name
        return ensemble_of(title, self.mix(name), self.candidates)
