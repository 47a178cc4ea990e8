"""Everything that the report reads. It loads no model, and never opens the test outcomes."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from scoreline.assessment.checks import Validation
from scoreline.assessment.evaluation import ByRows, ChampionFigures, ModelFigures
from scoreline.assessment.evidence import Evidence, Refit
from scoreline.assessment.profile import Profile
from scoreline.assessment.rivals import Contender
from scoreline.core.escaping import series_label
from scoreline.core.files import read_json
from scoreline.core.inputs import Inputs
from scoreline.core.params import BLEND
from scoreline.decision.number_text import Nouns, Number, amount, rate
from scoreline.decision.strategy import CutOffFigures, RangeCoverage, RangeFigures
from scoreline.explain.explained import Explained
from scoreline.model.policy import Policy
from scoreline.report import colours
from scoreline.report.wording import Words, observed_name
from scoreline.splitting.data_account import DataAccount
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import read_test_inputs, read_train
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Selected


def _read_folder(folder: Path) -> dict[str, Any]:
    return {path.stem: read_json(path) for path in sorted(folder.glob("*.json"))}


class Results:
    def __init__(self, study: Study) -> None:
        params, train = study.params, read_train(study)
        self.study, self.params = study, params
        self.task, self.roles = train.task, Roles.of(params, train)
        self.is_binary = self.task.name == "binary"
        self.policy = Policy.read(study / paths.POLICY)
        self.nouns, labels = Nouns.of(params.report), self.roles.mapped("labels")
        self.words = Words(self.task, labels, self.policy.action, self.policy.adverse, self.nouns)
        self.title = params.report.title or f"Predicting {self.words.outcome}"
        self.observed_name = observed_name(self.task.name, self.words.target, self.nouns)
        # Of an axis that shows predictions.
        self.style: Literal["percent", "number"] = "percent" if self.task.classifies else "number"
        self.selected = Selected(study)
        self.champion, self.metric = self.selected.champion, self.selected.metric
        self.details = {name: one.details for name, one in self.selected.candidates.items()}
        self.data = DataAccount.read(study / paths.DATA_METRICS)
        self.summary = ChampionFigures.read(study / paths.SUMMARY_METRICS)
        models = read_json(study / paths.MODEL_METRICS)
        self.models = {name: ModelFigures(**figures) for name, figures in models.items()}
        self.validation = Validation.read(study / paths.VALIDATION_METRICS)
        self.checks = self.validation.checks
        self.explained = Explained(**_read_folder(study / paths.EXPLAIN_PLOTS))
        self.validated = Evidence(**_read_folder(study / paths.VALIDATE_PLOTS))
        self.inputs = Inputs.read(study / paths.INPUTS)
        self.facets = self.roles.many(params.report.facets, "report.facets")
        self.audited = [*self.roles.listed("segments"), *self.roles.listed("protected")]
        others = [*self.audited, *self.facets, *self.roles.listed("time")]
        self.profile = Profile(train, self.inputs.usable, others, self.params.report.records)

    @cached_property
    def refit(self) -> Refit:
        """It holds the hashes of the model file and the data, with a refit or without."""
        return Refit.read(self.study / paths.REFIT_ACCOUNT)

    @cached_property
    def cv_cut_off(self) -> CutOffFigures:
        return CutOffFigures.read(self.study / paths.DECISION_METRICS)

    @cached_property
    def test_cut_off(self) -> CutOffFigures:
        return CutOffFigures.read(self.study / paths.EVALUATE_PLOTS / "decision.json")

    @cached_property
    def test_regression(self) -> RangeFigures:
        return RangeFigures.read(self.study / paths.EVALUATE_PLOTS / "decision.json")

    @property
    def test_ranges(self) -> RangeCoverage:
        return self.test_regression.interval

    def series(self, name: str, of: str | None = None) -> pd.DataFrame:
        """A table of plots/evaluate, or the rows `of` one model or class."""
        # A class named 01 or NA stays what it is.
        table = pd.read_csv(
            self.study / paths.EVALUATE_PLOTS / f"{name}.csv", converters={"model": str}
        )
        return table if of is None else table[table["model"] == series_label(of)]

    @cached_property
    def confusion(self) -> np.ndarray:
        """The count of test rows, by their class and by the one decided."""
        return self.series("confusion")["rows"].to_numpy().reshape(len(self.task.classes), -1)

    @cached_property
    def board(self) -> list[Contender]:
        """Every model, best first, less a blend of one, which is only that model again."""
        alone = len(self.models[BLEND].weights) == 1 and self.champion != BLEND
        models = self.validated.leaderboard.models
        return [entry for entry in models if not (alone and entry.name == BLEND)]

    @cached_property
    def test_inputs(self) -> pd.DataFrame:
        return read_test_inputs(self.study)

    @cached_property
    def test_predictions(self) -> np.ndarray:
        return self.task.predict(self.selected.scores().test)

    @cached_property
    def main_inputs(self) -> list[str]:
        """The inputs that vary, from those that matter most to the explained model."""
        usable = [item.name for item in self.inputs.usable]
        names = dict.fromkeys([*(one.input for one in self.explained.importance.ranking), *usable])
        return [name for name in names if name in usable and self.profile.distinct(name) > 1]

    @cached_property
    def model_colours(self) -> dict[str, str]:
        """The champion is the darkest, and a baseline is grey."""
        plain = {n: colours.GREY for n, one in self.models.items() if one.kind == "baseline"}
        others = colours.in_turn(name for name in self.models if name not in plain)
        return others | plain | {self.champion: colours.INK}

    @cached_property
    def main_classes(self) -> list[str]:
        """The commonest, as many as have a colour of their own, in the task's order."""
        sizes = self.data.training_outcomes
        common = sorted(sizes, key=lambda name: -sizes[name])[: len(colours.SERIES)]
        return [name for name in self.task.classes if name in common]

    @cached_property
    def class_colours(self) -> dict[str, str]:
        """By `words.classes`. An event is red only where it is bad news."""
        if not self.is_binary:
            # Colours run out and repeat, so the classes that charts show get theirs first.
            given = colours.in_turn(dict.fromkeys([*self.main_classes, *self.words.classes]))
            return {name: given[name] for name in self.words.classes}
        pair = [colours.BLUE, colours.RED] if self.words.adverse else [colours.AMBER, colours.BLUE]
        return dict(zip(self.words.classes, pair, strict=True))

    @cached_property
    def outcome_colours(self) -> dict[str, str]:
        """By the labels to show for `profile.outcomes`."""
        labels = self.profile.outcomes.labels
        if self.is_binary:
            return self.class_colours
        if self.task.name == "multiclass":
            return {label: self.class_colours.get(label, colours.GREY) for label in labels}
        low, high = ("low outcomes", colours.BLUE), ("high outcomes", colours.RED)
        middle = ("middling outcomes", colours.GREY)
        return dict([low, middle, high] if len(labels) == 3 else [low, high][: len(labels)])

    @property
    def event_colour(self) -> str:
        return self.class_colours[self.words.classes[1]]

    @property
    def is_weighted(self) -> bool:
        return bool(self.params.columns.weight or self.params.target.population_rate)

    @property
    def never_saw(self) -> str:
        """Of the champion and the test rows. One from a model file may have learned from them."""
        is_flattered = self.selected.lead().details.may_be_flattered
        return "may have learned from" if is_flattered else "never saw"

    def figures_of(self, name: str) -> ByRows:
        """A model's entry in metrics/models.json; the champion's with its calibration."""
        return self.models[name].calibrated or self.models[name]

    def prediction(self, value: Number) -> str:
        return rate(value) if self.task.classifies else self.nouns.money(amount(value))
