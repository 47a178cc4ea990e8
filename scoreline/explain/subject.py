"""What every part of an explanation starts from, and how it samples rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from scoreline.core.inputs import Input
from scoreline.decision.naming import Naming
from scoreline.explain.explained import Axis
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.kinds.kind import Sample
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


def stratified_sample(rows: Rows, most: int, seed: int) -> tuple[np.ndarray, Rows]:
    """The positions of at most `most` rows, and those rows weighted to stand for them all.

    Classes get equal room, so that a sample of a large table does not lose a rare event.
    """
    if len(rows) <= most:
        return np.arange(len(rows)), rows
    strata = rows.y if rows.task.classifies else np.zeros(len(rows))
    members = sorted((np.flatnonzero(strata == stratum) for stratum in np.unique(strata)), key=len)
    stands_for, room = np.zeros(len(rows)), most
    for done, group in enumerate(members):
        drawn = group[sample_rows(len(group), max(1, room // (len(members) - done)), seed)]
        stands_for[drawn] = len(group) / len(drawn)
        room -= len(drawn)
    positions = np.flatnonzero(stands_for)
    taken = rows.take(positions)
    frame = taken.frame.assign(**{WEIGHT: taken.weight * stands_for[positions]})
    return positions, replace(taken, frame=frame)


def quantities_only(item: Input, sample: Sample) -> np.ndarray:
    """An input's values, with its special codes blank. A text is no quantity."""
    values = sample.values[item.name]
    return np.where(item.quantities(values) & (item.type != "text"), values, np.nan)


def made_from_tables(history: History, features: Features) -> dict[str, set[str]]:
    """By related table: its looked-up columns, its summaries, and the features of either."""
    made: dict[str, set[str]] = {}
    for table in history.related:
        own = {
            *table.added_names,
            *(one.name for one in history.summaries if one.table == table.name),
        }
        made[table.name] = own | {name for name in features.names if features.sources([name]) & own}
    return made
