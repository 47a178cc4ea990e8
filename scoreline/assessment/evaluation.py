"""Every model's figures on the training rows, out of fold and on the test rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from scoreline.assessment.figures import About, ByRows, ChampionFigures, ModelFigures, RowFigures
from scoreline.assessment.levels import bands, one_class
from scoreline.core.params import BLEND
from scoreline.core.schema import Params
from scoreline.core.tasks import Task
from scoreline.decision.cutoffs import Sweep, least_cost_threshold, threshold_for
from scoreline.decision.make_policy import describe
from scoreline.decision.strategy import DecisionFigures, approvals
from scoreline.model.policy import Policy, cut_at
from scoreline.splitting.rows import Folds, Rows, sample_rows
from scoreline.statistics.disclosure import top_coded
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

# Series for `dvc plots` and the report are thinned to a size that does not grow.
_POINTS = 100
_SCATTERED = 1000
_BINS = 40


def _curves(cases: Cases) -> pd.DataFrame:
    sweep = Sweep.of(cases)
    travelled = np.nan_to_num(sweep.recall) + np.nan_to_num(sweep.false_positive_rate)
    places = np.unique(travelled.searchsorted(np.linspace(0, travelled[-1], _POINTS + 1)))
    columns = ("false_positive_rate", "recall", "precision")
    # Flagging no one has no precision; the curve starts level with its first point.
    return pd.DataFrame({name: getattr(sweep, name)[places] for name in columns}).bfill()


def _calibration(cases: Cases) -> pd.DataFrame:
    """Mean prediction and mean outcome in up to ten bands of about equal size."""
    rows = [(b.mean(b.prediction), b.mean(b.y), len(b.y)) for b in bands(cases)]
    return pd.DataFrame(rows, columns=["predicted", "observed", "rows"])


def _thresholds(cases: Cases) -> pd.DataFrame:
    sweep, thresholds = Sweep.after_rules(cases), np.arange(1, _POINTS) / _POINTS
    places = sweep.at(thresholds, cases)
    columns = {name: getattr(sweep, name)[places] for name in ("precision", "recall", "cost")}
    return pd.DataFrame({"threshold": thresholds, **columns})


def _without_model(cases: Cases) -> pd.DataFrame:
    """The cost per case of flagging no case, and of flagging all."""
    return pd.DataFrame({"flagged": [0, 1], "cost": Sweep.of(cases).cost[[0, -1]]})


def _confusion(cases: Cases, task: Task) -> pd.DataFrame:
    counts = cases.confusion_rows
    cells = [(task.classes[a], task.classes[c], count) for (a, c), count in np.ndenumerate(counts)]
    return pd.DataFrame(cells, columns=["actual", "predicted", "rows"])


def _bin_count(cases: Cases) -> int:
    return int(np.clip(np.sqrt(len(cases.y)), 10, _BINS))


def _probabilities(cases: Cases) -> pd.DataFrame:
    """The share of the events, and of the other cases, in each band of probability."""
    # Where events are rare, all predictions would crowd into the first band of 0 to 1.
    top = min(1, 1.1 * max(cases.prediction.max(), 1e-4))
    edges = np.linspace(0, top, _bin_count(cases) + 1)
    table = {"from": edges[:-1], "to": edges[1:]}
    for name, label in (("others", 0), ("events", 1)):
        weight = cases.weight * (cases.y == label)
        table[name] = np.histogram(cases.prediction, edges, weights=weight)[0] / (weight.sum() or 1)
    return pd.DataFrame(table)


def _error_histogram(cases: Cases) -> pd.DataFrame:
    errors = top_coded(cases.y - cases.prediction, cases.groups)
    weight, edges = np.histogram(errors, _bin_count(cases), weights=cases.weight)
    return pd.DataFrame({"from": edges[:-1], "to": edges[1:], "share": weight / weight.sum()})


def _error_quantiles(cases: Cases) -> pd.DataFrame:
    """Quantiles of the errors, beside those of a normal curve of the same mean and spread."""
    errors = top_coded(cases.y - cases.prediction, cases.groups)
    count = min(len(errors), 2 * _POINTS)
    levels = (np.arange(count) + 0.5) / count
    mean = cases.mean(errors)
    standard = np.array([NormalDist().inv_cdf(level) for level in levels])
    return pd.DataFrame(
        {
            "normal": mean + standard * cases.mean((errors - mean) ** 2) ** 0.5,
            "error": np.quantile(errors, levels, weights=cases.weight, method="inverted_cdf"),
        }
    )


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["model"]).reset_index(level="model")


def plot_series(task: Task, models: dict[str, Cases], champion: Cases) -> dict[str, pd.DataFrame]:
    """Tables by name. Those with a `model` column have a curve for each model or, in a multiclass
    study, for each of the champion's classes against the rest."""
    if task.name == "multiclass":
        models = {name: one_class(champion, k) for k, name in enumerate(task.classes)}
    calibration = _stacked({name: _calibration(cases) for name, cases in models.items()})
    if task.name == "regression":
        rows, y = sample_rows(len(champion.y), _SCATTERED), top_coded(champion.y, champion.groups)
        errors = {"observed": y[rows], "predicted": champion.prediction[rows]}
        errors["error"] = errors["observed"] - errors["predicted"]
        return {
            "calibration": calibration,
            "errors": pd.DataFrame(errors),
            "error_histogram": _error_histogram(champion),
            "error_quantiles": _error_quantiles(champion),
        }
    shown = models | {CHAMPION: champion} if task.name == "binary" else models
    curves = _stacked({name: _curves(cases) for name, cases in models.items()})
    series = {
        "roc": curves[["model", "false_positive_rate", "recall"]].dropna(),
        "precision_recall": curves[["model", "recall", "precision"]].dropna(),
        "calibration": calibration,
        "confusion": _confusion(champion, task),
        "probabilities": _stacked({name: _probabilities(cases) for name, cases in shown.items()}),
    }
    if task.name == "binary":
        series |= {"threshold": _thresholds(champion), "without_model": _without_model(champion)}
    return series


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

    @cached_property
    def _before_score(self) -> list[dict[str, Any]]:
        """The costs and the rules' decisions, which are the same for every model."""
        scores = self.selected.scores()
        pairs = ((self.train, scores.train), (self.test, scores.test))
        found = (self.policy.before_score(rows.cases(own), rows.frame) for rows, own in pairs)
        return [{"cost_fn": c.cost_fn, "cost_fp": c.cost_fp, "ruled": c.ruled} for c in found]

    @property
    def _metrics(self) -> list[str]:
        return metric_names(self.train.task, self.selected.metric)

    def scored(self, name: str) -> ScoredRows:
        scores, count = self.selected.scores(name), len(self.selected.input_names(name))
        return ScoredRows(
            replace(self.train.cases(scores.train, count), **self._before_score[0]),
            replace(self.train.cases(scores.cv, count), **self._before_score[0]),
            replace(self.test.cases(scores.test, count), **self._before_score[1]),
            self.folds,
        )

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
            cv |= approvals(self.champion.cv.take(self.folds.is_held_out))
            test |= approvals(self.champion.test)
        return models, ChampionFigures(champion=name, cv=cv, test=test)

    @cached_property
    def champion(self) -> ScoredRows:
        """With the decisions of the study's policy."""
        scored, decided = self.scored(CHAMPION), self.policy.decided
        train, cv = (decided(cases, self.train.frame) for cases in (scored.train, scored.cv))
        return ScoredRows(train, cv, decided(scored.test, self.test.frame), self.folds)

    def test_decision(self) -> DecisionFigures:
        """What metrics/decision.json says of the out-of-fold rows, for the test rows."""
        return describe(self.policy, self.params.decision, self.champion.test, self.test)

    def series(self) -> dict[str, pd.DataFrame]:
        models = {name: self.scored(name).test for name in self.selected.names}
        return plot_series(self.train.task, models, self.champion.test)

    def about(self, name: str) -> About:
        # The folds that measure a search's winner, alone or in a blend, also chose it.
        members = self.selected.mix(name).weights
        tuned = any(self.selected.origin(member).details.search for member in members)
        if name == BLEND:
            return About(
                kind=BLEND, weights=self.selected.mix(name).weights, cv_is_optimistic=tuned
            )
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
        held_out = scored.held_out
        cuts = self._cuts(held_out)
        by_fold = [
            # A fold's cut-off is chosen without that fold.
            self._measured(
                scored.cv.take(place == k), self._cuts(held_out.take(place[place >= 0] != k))
            )
            for k in range(len(self.folds))
        ]
        names = self._metrics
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
        by_cost, aim = self.policy.rule in ("cost", "per_case"), self.params.decision.aim
        decided = cheapest if by_cost else threshold_for(cases, self.policy, aim)
        return {"at_decision": decided, "at_half": 0.5, "at_least_cost": cheapest}

    def _measured(self, cases: Cases, cuts: dict[str, float | None]) -> Figures:
        task = self.train.task
        decided = {key: cut_at(cases, threshold) for key, threshold in cuts.items()}
        cases = decided.get("at_decision", cases)
        figures: Figures = {name: measure(name, cases) for name in self._metrics}
        if task.name == "multiclass":
            figures["classes"] = {
                label: {"rows": int((cases.y == k).sum())}
                | {name: by_class(cases, k) for name, by_class in BY_CLASS.items()}
                for k, label in enumerate(task.classes)
            }
        if task.name == "binary":
            figures["recall_at_precision"] = Sweep.of(cases).recall_at(
                self.params.evaluate.precision
            )
            if self.policy.rule in ("cost", "per_case"):
                del decided["at_decision"]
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
