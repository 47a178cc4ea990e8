"""What the `select` stage left, for the stages after it."""

from functools import cached_property
from typing import Any

from scoreline.core import paths
from scoreline.core.files import read_json
from scoreline.core.params import BLEND
from scoreline.model.ensemble import Ensemble, Mix
from scoreline.training.candidates import Candidate, Scores

CHAMPION = "champion"


class Selected:
    """A model is asked for by a candidate's name, by BLEND, or by CHAMPION.

    CHAMPION is the winner with its calibration; under its own name a candidate has none.
    """

    def __init__(self) -> None:
        self.summary: dict[str, Any] = read_json(paths.SELECTED / "selection.json")
        self.champion: str = self.summary["champion"]
        self.metric: str = self.summary["metric"]
        self.candidates = {name: Candidate(name) for name in self.summary["candidates"]}

    @cached_property
    def names(self) -> list[str]:
        return [*self.candidates, BLEND]

    def scores(self, name: str = CHAMPION) -> Scores:
        if name in self.candidates:
            return self.candidates[name].scores
        return Scores.read(paths.SELECTED / name)

    def mix(self, name: str = CHAMPION) -> Mix:
        if name in self.candidates:
            return Mix.alone(name, self.scores(name).test.shape[1])
        return Mix.read(paths.SELECTED / name / "mix.json")

    def input_names(self, name: str = CHAMPION) -> list[str]:
        members = [self.candidates[member] for member in self.mix(name).weights]
        return list(dict.fromkeys(c for member in members for c in member.details["inputs"]))

    def ensemble(self, name: str = CHAMPION) -> Ensemble:
        mix = self.mix(name)
        members = {member: self.candidates[member].model for member in mix.weights}
        return Ensemble(name=self.champion if name == CHAMPION else name, mix=mix, members=members)
