"""What the `select` stage left, for the stages after it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from scoreline.core.files import write_json
from scoreline.core.params import BLEND
from scoreline.core.stored import Result
from scoreline.model.ensemble import Ensemble, Mix
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Candidate, Scores, Trained, ensemble_of

CHAMPION = "champion"
Reason = Literal["best", "named", "simplest", "steadiest", "required"]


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


@dataclass(frozen=True)
class Selection:
    """The choice; and the mix and the scores of BLEND and of CHAMPION."""

    summary: Choice
    mixes: dict[str, tuple[Mix, Scores]]
    refits: dict[str, Trained]

    def write(self, folder: Path) -> None:
        for name, (mix, scores) in self.mixes.items():
            mix.write(folder / name / "mix.json")
            scores.write(folder / name)
        for name, trained in self.refits.items():
            trained.write(folder / paths.RETRAINED.name / name)
        write_json(folder / "selection.json", self.summary)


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

    @cached_property
    def names(self) -> list[str]:
        return [*self.candidates, BLEND]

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
