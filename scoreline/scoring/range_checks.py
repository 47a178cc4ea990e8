"""New cells that are unlike any in training: each row's `warning`, and a whole batch's shift."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.column_arrays import Columns, array_of, repeated
from scoreline.core.errors import listing
from scoreline.core.inputs import Input, Values
from scoreline.model.file import ModelFile
from scoreline.model.reasons import word_columns
from scoreline.model.reference import Fences, outside
from scoreline.scoring.table_checks import TableChecks

# The cells of new rows that are unlike any in training, and each row's `warning`.

BETWEEN_PHRASES = "; "
# Up to this many rows, one look at all inputs together is quicker than a look at each.
_FEW_ROWS = 200


class Oddity(StrEnum):
    UNSEEN = "unseen"
    BLANK = "blank"
    FAR = "out of range"
    NO_EXPOSURE = "blank or negative"
    # Of a scored column that looks past the longest time watched.
    EXTRAPOLATED = "extrapolated"

    def phrase(self, name: str) -> str:
        return f"{name}: {self}"


class Surprise(NamedTuple):
    input: str
    oddity: Oddity
    rows: np.ndarray  # positions, at least one


class RangeCheck:
    """What the model file remembers of each input in training."""

    def __init__(self, file: ModelFile) -> None:
        self.inputs, self._task, self._policy = file.champion.inputs, file.task, file.policy
        self.with_blanks = set(file.reference.with_blanks)
        self.fences: dict[str, Fences] = {
            name: known.fences for name, known in file.reference.inputs.items() if known.fences
        }
        texts = [item.name for item in self.inputs if item.type == "text"]
        self._words = {name: word_columns(file.champion, name) for name in texts}
        fences = [self.fences.get(item.name) for item in self.inputs]
        ends = [(one.low, one.high, one.least) if one else (-np.inf, np.inf, 0) for one in fences]
        self._ends = np.reshape(ends, (-1, 3)).T

    def search(self, values: Values, featurized: Columns) -> list[Surprise]:
        """In the order of the inputs, and then the exposure. A cell has one oddity at most."""
        found = [
            Surprise(item.name, oddity, np.flatnonzero(mask))
            for item in self._suspects(values)
            for oddity, mask in self._masks(item, values, featurized).items()
            if mask.any()
        ]
        exposure = self._task.exposures(featurized)
        if exposure is not None and len(rows := np.flatnonzero(np.isnan(exposure))):
            found.append(Surprise(str(self._task.exposure), Oddity.NO_EXPOSURE, rows))
        if self._policy.timing:
            for name, is_past in self._policy.forecast(featurized).extrapolated().items():
                if len(rows := np.flatnonzero(np.broadcast_to(is_past, values.size))):
                    found.append(Surprise(name, Oddity.EXTRAPOLATED, rows))
        return found

    def _suspects(self, values: Values) -> list[Input]:
        if values.size > _FEW_ROWS or not self.inputs or values.texts:
            return self.inputs
        cells = np.array([values[item.name] for item in self.inputs]).T
        odd = (np.isnan(cells) | outside(cells, *self._ends)).any(axis=0)
        return [self.inputs[place] for place in np.flatnonzero(odd)]

    def _masks(self, item: Input, values: Values, featurized: Columns) -> dict[Oddity, np.ndarray]:
        own = values[item.name]
        masks, blank = {}, np.isnan(own)
        if item.type == "text":
            # Not one word of it is known, as in another language.
            texts = values.texts[item.name]
            known = np.zeros(len(texts.terms))
            for column, _ in self._words[item.name]:
                known += texts.places_in(column.vocabulary) >= 0
            masks[Oddity.UNSEEN] = ~blank & (texts.frequencies @ known == 0)
        if item.type == "category" and blank.any():
            masks[Oddity.UNSEEN] = blank & ~array_of(featurized[item.name]).isna()
            blank &= ~masks[Oddity.UNSEEN]
        if item.name not in self.with_blanks:
            masks[Oddity.BLANK] = blank
        if fences := self.fences.get(item.name):
            masks[Oddity.FAR] = fences.far(item, own)
        return masks


def warning_column(surprises: list[Surprise], size: int) -> pd.api.extensions.ExtensionArray:
    """Such as "income: out of range; region: unseen". Each distinct text is put together once."""
    if not surprises:
        return repeated("", size)
    texts, chosen = [""], np.zeros(size, np.int64)
    for name, oddity, rows in surprises:
        places, earlier = pd.factorize(chosen[rows])
        chosen[rows] = len(texts) + places
        texts += [f"{texts[one]}{BETWEEN_PHRASES}{oddity.phrase(name)}" for one in earlier]
    trimmed = [text.removeprefix(BETWEEN_PHRASES) for text in texts]
    return pd.array(pa.array(trimmed, pa.large_string()).take(chosen), dtype="str")


# Whether most of a numeric input lies far outside training's range, as after a change of unit.
#
# It stops `score`, and is an alert in `monitor`.

MOST = 0.5
# A few odd cases are no shift, even in a small file or in a column that is nearly all blank.
_FEWEST_FAR, _LEAST_SHARE_OF_ROWS = 5, 0.1


@dataclass
class Shift:
    """Counts by input, which add up over batches. New dates are bound to be later, so have none."""

    rows: int = 0
    far: Counter[str] = field(default_factory=Counter)
    # Blanks, special codes and ordinary zeros are the same in any unit, so they are not counted.
    telling: Counter[str] = field(default_factory=Counter)
    examples: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, file: ModelFile, values: Values) -> "Shift":
        shift = cls(values.size)
        for item in file.champion.inputs:
            fences, own = file.reference.inputs[item.name].fences, values[item.name]
            if fences is None or item.type != "number":
                continue
            far = fences.far(item, own)
            shift.far[item.name] = int(np.count_nonzero(far))
            telling = far | item.quantities(own) & (own != 0)
            shift.telling[item.name] = int(np.count_nonzero(telling))
            if shift.far[item.name]:
                shift.examples[item.name] = float(own[far.argmax()])
        return shift

    def add(self, other: "Shift") -> None:
        self.rows += other.rows
        self.far.update(other.far)
        self.telling.update(other.telling)
        self.examples = other.examples | self.examples

    def shifted(self) -> list[str]:
        """The inputs that have shifted."""
        fewest = max(_FEWEST_FAR, _LEAST_SHARE_OF_ROWS * self.rows)
        return [
            name
            for name, far in self.far.items()
            if far >= fewest and far > MOST * self.telling[name]
        ]

    def sentence(self, file: ModelFile, name: str) -> str:
        item = next(item for item in file.champion.inputs if item.name == name)
        edges = item.show_all(file.reference.inputs[name].bins.edges)
        usual = f". Most training values lay from {edges[0]} to {edges[-1]}" if edges else ""
        return (
            f"{name} is far outside training's range in {self.far[name]:,} of {self.rows:,} rows, "
            f"with values such as {item.show(self.examples[name])}{usual}"
        )


def unchecked_ranges(file: ModelFile) -> list[str]:
    """An empty `warning` must not pass for a check that was never made."""
    numbers = [item.name for item in file.champion.inputs if item.type == "number"]
    if not numbers or any(file.reference.inputs[name].fences for name in numbers):
        return []
    return ["Ranges were not checked: this model file holds none. Train it again to add them."]


# What scoring met that training had not, counted over all rows.

_TITLES = {
    Oddity.UNSEEN: "Categories rare or not seen in training, scored as blanks",
    Oddity.BLANK: "Blanks where training had none, scored as the typical value",
    Oddity.FAR: "Values far outside training's range",
    Oddity.NO_EXPOSURE: "Rows with no prediction, as their exposure is blank or negative",
    Oddity.EXTRAPOLATED: "Figures that are extrapolated past the longest time watched",
}


@dataclass
class Tally:
    rows: int = 0
    cells: Counter[tuple[Oddity, str]] = field(default_factory=Counter)
    shift: Shift = field(default_factory=Shift)
    tables: TableChecks = field(default_factory=TableChecks)
    # The rows and files that held no cases, and what else the reader has to tell.
    skipped: list[str] = field(default_factory=list)

    def count(self, surprises: list[Surprise], rows: int) -> None:
        self.rows += rows
        self.cells.update({(one.oddity, one.input): len(one.rows) for one in surprises})

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.cells.update(other.cells)
        self.shift.add(other.shift)
        self.tables.add(other.tables)
        self.skipped += other.skipped

    def surprises(self) -> list[str]:
        lines = []
        for oddity, title in _TITLES.items():
            if own := [f"{name} ({n:,})" for (one, name), n in self.cells.items() if one == oddity]:
                lines.append(f"{title}: {listing(own)}.")
        return lines

    def lines(self) -> list[str]:
        scored = f"Scored {self.rows:,} row{'s' * (self.rows != 1)}."
        return [scored, *self.surprises(), *self.skipped]
