"""What every part of an explanation starts from, and how it samples rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from scoreline.core.inputs import Input
from scoreline.decision.number_text import Naming
from scoreline.explain.explained import Axis
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.dense import Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.trees import Trees
from scoreline.model.model import Ensemble, Form, Part
from scoreline.splitting.rows import WEIGHT, Rows, sample_rows


@dataclass(frozen=True)
class Subject(Naming):
    train: Rows
    test: Rows
    seed: int
    # By related table: the columns that are made from it.
    tables: Mapping[str, set[str]] = field(default_factory=dict)

    def axis(self, item: Input) -> Axis:
        kind = "ordered" if item.ordered else item.type
        return Axis(input=item.name, label=self.label(item.name), type=kind, levels=item.levels)

    def class_name(self, output: int) -> str | None:
        """The class of one of a model's outputs. Only a multiclass task has several."""
        return self.task.classes[output] if self.task.name == "multiclass" else None

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Rows by outputs, whatever the task."""
        return self.task.predict(scores).reshape(scores.shape)

    def per_unit(self) -> "Subject":
        """With outcomes that a model's own numbers can be held against."""
        return replace(self, train=self.train.per_unit(), test=self.test.per_unit())

    def any_rows(self, most: int) -> Rows:
        """Training rows, each as likely as the next."""
        return self.train.take(sample_rows(len(self.train), most, self.seed))


def stratified_sample(rows: Rows, most: int, seed: int) -> Rows:
    """At most `most` rows, weighted to stand for them all.

    Classes get equal room, so that a sample of a large table does not lose a rare event.
    """
    if len(rows) <= most:
        return rows
    strata = rows.y if rows.task.classifies else np.zeros(len(rows))
    members = sorted((np.flatnonzero(strata == stratum) for stratum in np.unique(strata)), key=len)
    stands_for, room = np.zeros(len(rows)), most
    for done, group in enumerate(members):
        drawn = group[sample_rows(len(group), max(1, room // (len(members) - done)), seed)]
        stands_for[drawn] = len(group) / len(drawn)
        room -= len(drawn)
    frame = rows.frame.assign(**{WEIGHT: rows.weight * stands_for})
    return replace(rows, frame=frame).take(np.flatnonzero(stands_for))


def made_from_tables(history: History, features: Features) -> dict[str, set[str]]:
    """By related table: its looked-up columns, its summaries, and the features of either."""
    made: dict[str, set[str]] = {}
    for table in history.related:
        summaries = (one.name for one in history.summaries if one.table == table.name)
        own = {*table.added_names, *summaries}
        made[table.name] = own | {name for name in features.names if features.sources([name]) & own}
    return made


def parts_of(ensemble: Ensemble) -> list[Part]:
    return [part for model in ensemble.members.values() for part in model.parts]


def scoring_effort(form: Form) -> float:
    """Rough nanoseconds a row, from a model's shape alone. Samples are sized by them.

    A clock would fit the machine better, but the outputs would then differ from run to run.
    """
    if isinstance(form, Additive):
        return 6.0 * len(form.terms) * form.outputs
    if isinstance(form, Dense):
        return sum(0.1 * layer.weights.size + 6 * len(layer.weights) for layer in form.layers)
    if isinstance(form, Radial):
        return 0.1 * (form.centres.size + form.weights.size) + 6 * len(form.centres)
    # A large tree does not fit in the processor's cache.
    return sum(tree.mean_depth * (6 if len(tree.column) < 1000 else 20) for tree in form.trees)


def contribution_effort(form: Form) -> float:
    """TreeSHAP works on the whole path to every leaf. The other methods cost about a scoring."""
    if isinstance(form, Trees) and not form.along_paths:
        return sum(3 * len(tree.leaf_value) * tree.mean_depth**2 for tree in form.trees)
    return scoring_effort(form) * form.outputs


def ensemble_effort(ensemble: Ensemble) -> float:
    return sum(scoring_effort(part.form) + len(part.columns) for part in parts_of(ensemble))


def affordable(budget: float, effort: float, fewest: int, most: int) -> int:
    """How many rows of this effort fit in the budget."""
    return int(np.clip(budget / max(effort, 1), min(fewest, most), most))
