"""Blend the candidates and pick the champion, from out-of-fold scores alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.files import write_json
from scoreline.core.params import BLEND
from scoreline.core.schema import Select
from scoreline.kinds.kind import KINDS
from scoreline.model.model import Ensemble, Mix
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.intervals import difference, standard_error
from scoreline.statistics.metrics import METRICS, Cases, merit, ranking_metric
from scoreline.studies import paths
from scoreline.training.blend import OutOfFold, calibrate, cross_fit, greedy_blend
from scoreline.training.candidates import (
    CHAMPION,
    Candidate,
    Choice,
    Reason,
    Scores,
    Trained,
    ensemble_of,
)
from scoreline.training.cross_validation import cv_figure

Members = Mapping[str, Candidate | Trained]


@dataclass(frozen=True)
class Entrant:
    """A candidate or a blend, with its out-of-fold scores."""

    name: str
    mix: Mix
    cv: np.ndarray
    members: Members

    @property
    def has_points(self) -> bool:
        return self.name != BLEND and self.members[self.name].details.has_points

    @property
    def is_fixed(self) -> bool:
        return any(one.details.is_fixed for one in self.members.values())

    @property
    def complexity(self) -> tuple[int, int]:
        return (len(KINDS), 0) if self.name == BLEND else self.members[self.name].details.complexity

    @property
    def ensemble(self) -> Ensemble:
        return ensemble_of(self.name, self.mix, self.members)

    @property
    def scores(self) -> Scores:
        train = self.mix.apply({name: one.scores.train for name, one in self.members.items()})
        test = self.mix.apply({name: one.scores.test for name, one in self.members.items()})
        return Scores(self.cv, train, test)


@dataclass(frozen=True)
class Contest:
    candidates: Members
    rows: Rows
    folds: Folds
    choice: Select

    @cached_property
    def metric(self) -> str:
        return ranking_metric(self.choice.metric, self.rows.task.name, "select.metric", self.rows.y)

    @cached_property
    def _eligible(self) -> Members:
        named = self.choice.champion
        return {n: one for n, one in self.candidates.items() if not _why_not(one, n == named)}

    @cached_property
    def _weight(self) -> np.ndarray:
        """Of the rows, for the blend and its rivals. Errors in a number differ widely between
        periods, so by time each fold counts by its relative errors and by the rows it learned
        from. One wild early period would otherwise decide."""
        rows, weight = self.rows, self.rows.weight.astype(float)
        if rows.task.classifies or not self.folds.look_back:
            return weight
        whole = self._evidence(self._eligible, rows.weight)
        for fold in range(len(self.folds)):
            own = whole.take(held := self.folds.held_out_rows(fold))
            least = min(map(own.loss, own.scores.values()))
            weight[held] *= len(self.folds.fit_rows(fold)) / (least or 1.0)
        return weight

    def _evidence(self, members: Members, weight: np.ndarray) -> OutOfFold:
        scores = {name: one.scores.cv for name, one in members.items()}
        return OutOfFold(self.rows.task, self.rows.y, weight, scores, METRICS[self.metric].power)

    def alone(self, name: str) -> Entrant:
        one = self.candidates[name]
        return Entrant(name, Mix.alone(name, self.rows.task.outputs), one.scores.cv, {name: one})

    @cached_property
    def blend(self) -> Entrant:
        fitted = {n: one for n, one in self._eligible.items() if not one.details.is_fixed}
        if not fitted:
            return replace(self.alone(next(iter(self._eligible))), name=BLEND)
        mix, cv = cross_fit(greedy_blend, self._evidence(fitted, self._weight), self.folds)
        return Entrant(BLEND, mix, cv, {name: self.candidates[name] for name in mix.weights})

    @cached_property
    def entrants(self) -> dict[str, Entrant]:
        named, everyone = self.choice.champion, self.candidates
        if named and named in everyone and (why := _why_not(everyone[named], True)):
            raise UserError(f"params.yaml: select.champion: {named} {why}.")
        if not self._eligible:
            whys = " ".join(f"{name} {_why_not(one, False)}." for name, one in everyone.items())
            raise UserError(f"params.yaml: no model can be chosen. {whys} Add a boosting model.")
        found = {name: self.alone(name) for name in self._eligible}
        # A blend of one is only that candidate again.
        if len(self.blend.members) > 1 or named == BLEND:
            found[BLEND] = self.blend
        return found

    def figure(self, entrant: Entrant) -> float:
        return cv_figure(self.metric, self.rows.cases(entrant.cv), self.folds)

    def held_out(self, entrant: Entrant) -> Cases:
        return self.rows.cases(entrant.cv).take(self.folds.is_held_out)

    def _best(self, entrants: Mapping[str, Entrant]) -> str:
        return max(entrants, key=lambda name: merit(self.metric, self.figure(entrants[name])))

    @cached_property
    def best(self) -> str:
        return self._best(self.entrants)

    def preferred(self, entrants: Mapping[str, Entrant]) -> tuple[str, Reason]:
        """The one of these that `select.prefer` asks for."""
        best = self.best if entrants is self.entrants else self._best(entrants)
        if self.choice.prefer != "simplicity":
            return best, "best"
        simple_first = sorted(entrants, key=lambda name: entrants[name].complexity)
        good = (n for n in simple_first if n == best or self._keeps_up(entrants[n], entrants[best]))
        return next(good), "simplest"

    def _keeps_up(self, entrant: Entrant, best: Entrant) -> bool:
        """Whether it is not measurably worse."""
        weight = self._weight[self.folds.is_held_out]
        weight = weight / weight.mean()
        first, second = (replace(self.held_out(one), weight=weight) for one in (entrant, best))
        return difference(self.metric, first, second).verdict != "worse"

    def winner(self) -> tuple[Entrant, Reason]:
        named = self.choice.champion
        name, reason = self.preferred(self.entrants) if named is None else (named, "named")
        # Where it is close, one candidate's lead is mostly luck, and a blend does better later.
        has_rival = reason == "best" and name != BLEND and BLEND in self.entrants
        if has_rival and self._keeps_up(self.blend, self.entrants[name]):
            name, reason = BLEND, "steadiest"
        return self.entrants[name], reason

    def finished(self, entrant: Entrant) -> Entrant:
        """As it would be as the champion: calibrated, if that lowers the out-of-fold loss by more
        than one standard error.

        A blend is calibrated already, and to calibrate a scorecard would move its points off their
        stated odds. A model file has its own switch.
        """
        task, held = self.rows.task, self.folds.is_held_out
        if not task.classifies or entrant.name == BLEND or entrant.has_points or entrant.is_fixed:
            return entrant
        evidence = self._evidence(entrant.members, self._weight)
        mix, cv = cross_fit(lambda part: calibrate(part, entrant.mix), evidence, self.folds)
        y, share = self.rows.y[held], self._weight[held] / self._weight[held].sum()
        gains = task.losses(y, entrant.cv[held]) - task.losses(y, cv[held])
        helps = share @ gains > standard_error(share * (gains - share @ gains))
        return replace(entrant, mix=mix, cv=cv) if helps else entrant

    def write(self, folder: Path, champion: Entrant, reason: Reason) -> None:
        """What `Selected` reads. `champion` may have members trained after the candidates."""
        refits = {n: one for n, one in champion.members.items() if isinstance(one, Trained)}
        summary = Choice(
            champion=champion.name,
            reason=reason,
            best=self.best,
            metric=self.metric,
            candidates=list(self.candidates),
            not_monotone=[n for n, c in self.candidates.items() if not c.details.honours_monotone],
            refits=list(refits),
        )
        blend = champion if champion.name == BLEND else self.blend
        for name, entrant in {BLEND: blend, CHAMPION: self.finished(champion)}.items():
            entrant.mix.write(folder / name / "mix.json")
            entrant.scores.write(folder / name)
        for name, trained in refits.items():
            trained.write(folder / paths.RETRAINED.name / name)
        write_json(folder / "selection.json", summary)


def _why_not(one: Candidate | Trained, is_named: bool) -> str | None:
    """What keeps a candidate from being the champion."""
    details = one.details
    if details.barred:
        return f"cannot be the champion, since {details.barred}"
    if not details.honours_monotone:
        return "cannot honour columns.monotone"
    if details.may_be_flattered and not is_named:
        return "may have learned from these rows, so it wins only if select.champion names it"
    return None
