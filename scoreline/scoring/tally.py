"""What scoring met that training had not."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from scoreline.core.column_arrays import Columns, array_of
from scoreline.core.errors import listing
from scoreline.core.inputs import Values
from scoreline.model.file import ModelFile


@dataclass
class Tally:
    """Rows in all, and by input."""

    rows: int = 0
    unseen: Counter[str] = field(default_factory=Counter)
    new_blanks: Counter[str] = field(default_factory=Counter)

    def count(self, file: ModelFile, values: Values, featurized: Columns) -> None:
        self.rows += values.size
        for item in file.champion.inputs:
            if not (blanks := int(np.count_nonzero(np.isnan(values[item.name])))):
                continue
            if item.type == "category":
                empty = int(array_of(featurized[item.name]).isna().sum())
                self.unseen[item.name] += blanks - empty
                blanks = empty
            if item.name not in file.reference.with_blanks:
                self.new_blanks[item.name] += blanks

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.unseen.update(other.unseen)
        self.new_blanks.update(other.new_blanks)

    def surprises(self) -> list[str]:
        notes = {
            "Categories not seen in training, scored as blanks": +self.unseen,
            "Blanks where training had none, scored as the typical value": +self.new_blanks,
        }
        return [
            f"{title}: {listing(f'{name} ({count:,})' for name, count in counts.items())}."
            for title, counts in notes.items()
            if counts
        ]

    def lines(self) -> list[str]:
        return [f"Scored {self.rows:,} row{'s' * (self.rows != 1)}.", *self.surprises()]
