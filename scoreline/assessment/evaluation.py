"""Every model's figures on the training rows, out of fold and on the test rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ConfigDict

from scoreline.core.params import BLEND
from scoreline.core.schema import Params
from scoreline.core.stored import Figure, Result
from scoreline.decision.cutoffs import Sweep, least_cost_threshold, threshold_for
from scoreline.decision.strategy import approvals
from scoreline.model.policy import Policy, cut_at
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.metrics import (
    BY_CLASS,
    Cases,
    mean_of_defined,
    measure,
    metric_names,
    ratio,
    spread_of_defined,
)
from scoreline.training.candidates import CHAMPION, Selected
from scoreline.training.cross_validation import cv_figure


class ClassFigures(Result):
    """One class against the rest."""

    rows: int
    roc_auc: Figure
    pr_auc: Figure
    precision: Figure
    recall: Figure
    f1: Figure


class AtCutOff(Result):
    """Counts are of rows; the rates honour weights. Costs by the case have no one threshold."""

    threshold: Figure
    tn: int
    fp: int
    fn: int
    tp: int
    false_positive_rate: Figure
    accuracy: Figure
    precision: Figure
    recall: Figure
    cost: Figure


class RowFigures(Result):
    """A model on some rows. `figures[name]` is any of the task's metrics."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Figure]

    classes: dict[str, ClassFigures] = {}
    recall_at_precision: Figure | None = None
    at_decision: AtCutOff | None = None
    at_half: AtCutOff | None = None
    at_least_cost: AtCutOff | None = None

    def __getitem__(self, metric: str) -> float:
        return self.__pydantic_extra__[metric]


class ByRows(Result):
    train: RowFigures
    cv: RowFigures
    cv_std: dict[str, Figure]
    test: RowFigures


class About(Result):
    kind: str
    # A blend's members.
    weights: dict[str, float] = {}
    layers: list[int] | None = None
    weight_count: int | None = None
    log_target: bool = False
    loss: str | None = None
    winner: dict[str, Any] | None = None
    # The folds that measure a search's winner, alone or in a blend, also chose it.
    cv_is_optimistic: bool = False


class ModelFigures(ByRows, About):
    calibrated: ByRows | None = None


class ChampionFigures(Result):
    """The champion's figures, by metric."""

    champion: str
    cv: dict[str, Figure]
    test: dict[str, Figure]


# The fields of a `RowFigures`, while the folds are still to be averaged.
Figures = dict[str, Any]
# Counts add up over the folds; every other figure is their mean.
_COUNTS = {"tn", "fp", "fn", "tp", "rows"}


@dataclass(frozen=True)
class ScoredRows:
    """One model's cases, with their costs. `cv` has all training rows, held out or not."""

    train: Cases
    cv: Cases
    test: Cases
    folds: Folds

    @cached_property
    def held_out(self) -> Cases:
        return self.cv.take(self.folds.is_held_out)

    def cv_figure(self, metric: str) -> float:
        """The mean over the folds."""
        return cv_figure(metric, self.cv, self.folds)


@dataclass(frozen=True)
class Evaluator:
    """Every model's cases and figures, for `evaluate` and `validate` alike."""

    params: Params
    selected: Selected
    policy: Policy
    train: Rows
    test: Rows
    folds: Folds

    def scored(self, name: str) -> ScoredRows:
        scores, count = self.selected.scores(name), len(self.selected.input_names(name))
        parts = ((self.train, scores.train), (self.train, scores.cv), (self.test, scores.test))
        train, cv, test = (
            self.policy.before_score(rows.cases(own, count), rows.frame) for rows, own in parts
        )
        return ScoredRows(train, cv, test, self.folds)

    @cached_property
    def _metrics(self) -> list[str]:
        return metric_names(self.train.task, self.selected.metric)

    def all_figures(self) -> tuple[dict[str, ModelFigures], ChampionFigures]:
        """Every model's figures, and the champion's summary."""
        models = {
            name: ModelFigures(**dict(self.about(name)), **dict(self.figures(name)))
            for name in self.selected.names
        }
        name = self.selected.champion
        if self.selected.mix() != self.selected.mix(name):
            models[name].calibrated = self.figures(CHAMPION)
        champion, shown = models[name].calibrated or models[name], self._metrics
        cv, test = ({key: part[key] for key in shown} for part in (champion.cv, champion.test))
        if self.policy.rule and self.policy.adverse:
            cv |= approvals(self.champion.held_out)
            test |= approvals(self.champion.test)
        return models, ChampionFigures(champion=name, cv=cv, test=test)

    @cached_property
    def champion(self) -> ScoredRows:
        """With the decisions of the study's policy."""
        scored, decided = self.scored(CHAMPION), self.policy.decided
        train, cv = (decided(cases, self.train.frame) for cases in (scored.train, scored.cv))
        return ScoredRows(train, cv, decided(scored.test, self.test.frame), self.folds)

    def about(self, name: str) -> About:
        weights = self.selected.mix(name).weights
        tuned = any(self.selected.origin(member).details.search for member in weights)
        if name == BLEND:
            return About(kind=BLEND, weights=weights, cv_is_optimistic=tuned)
        details = self.selected.candidates[name].details
        search = self.selected.origin(name).details.search
        return About(
            kind=details.kind,
            layers=details.layers,
            weight_count=details.weight_count,
            log_target=details.log_target,
            loss=details.loss,
            winner=search.winner if search else None,
            cv_is_optimistic=tuned,
        )

    def figures(self, name: str) -> ByRows:
        scored, place = self.scored(name), self.folds.held_out_in
        cuts, by_fold, names = self._cuts(scored.held_out), [], self._metrics
        for k in range(len(self.folds)):
            # A fold's cut-off is chosen without that fold.
            others = scored.cv.take((place >= 0) & (place != k))
            by_fold.append(self._measured(scored.cv.take(place == k), self._cuts(others)))
        return ByRows(
            train=RowFigures(**self._measured(scored.train, cuts)),
            cv=RowFigures(**_over_folds(by_fold)),
            cv_std={name: spread_of_defined([fold[name] for fold in by_fold]) for name in names},
            test=RowFigures(**self._measured(scored.test, cuts)),
        )

    def _cuts(self, cases: Cases) -> dict[str, float | None]:
        """A model's thresholds. None is each case's own break-even."""
        if self.policy.rule is None:
            return {}
        cheapest = None if self.policy.costs.per_case.features else least_cost_threshold(cases)
        cuts = {"at_half": 0.5, "at_least_cost": cheapest}
        if self.policy.rule in ("cost", "per_case"):
            return cuts
        return {"at_decision": threshold_for(cases, self.policy, self.params.decision.aim)} | cuts

    def _measured(self, cases: Cases, cuts: dict[str, float | None]) -> Figures:
        task = self.train.task
        decided = {key: cut_at(cases, threshold) for key, threshold in cuts.items()}
        cases = decided.get("at_decision") or decided.get("at_least_cost", cases)
        figures: Figures = {name: measure(name, cases) for name in self._metrics}
        if task.name == "multiclass":
            figures["classes"] = {
                label: {"rows": int((cases.y == k).sum())}
                | {name: by_class(cases, k) for name, by_class in BY_CLASS.items()}
                for k, label in enumerate(task.classes)
            }
        if task.name == "binary":
            precision = self.params.evaluate.precision
            figures["recall_at_precision"] = Sweep.of(cases).recall_at(precision)
            figures |= {key: _counts(cut, cuts[key]) for key, cut in decided.items()}
        return figures


def _counts(cases: Cases, threshold: float | None) -> Figures:
    counts = cases.confusion_rows.ravel().tolist()
    return {
        "threshold": np.nan if threshold is None else threshold,
        **dict(zip(("tn", "fp", "fn", "tp"), counts, strict=True)),
        "false_positive_rate": ratio(cases.confusion[0, 1], cases.confusion[0].sum()),
        **{name: measure(name, cases) for name in ("accuracy", "precision", "recall", "cost")},
    }


def _over_folds(by_fold: list[Figures]) -> Figures:
    merged: Figures = {}
    for key, first in by_fold[0].items():
        values = [fold[key] for fold in by_fold]
        if isinstance(first, dict):
            merged[key] = _over_folds(values)
        else:
            merged[key] = sum(values) if key in _COUNTS else mean_of_defined(values)
    return merged
