"""The cells of new rows that are unlike any in training, and each row's `warning`."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.column_arrays import Columns, array_of, repeated
from scoreline.core.inputs import Input, Values
from scoreline.model.file import ModelFile
from scoreline.model.reference import Fences, outside
from scoreline.model.telling_words import word_columns

BETWEEN_PHRASES = "; "
# Up to this many rows, one look at all inputs together is quicker than a look at each.
_FEW_ROWS = 200


class Oddity(StrEnum):
    UNSEEN = "unseen"
    BLANK = "blank"
    FAR = "out of range"
    NO_EXPOSURE = "blank or negative"

    def phrase(self, name: str) -> str:
        return f"{name}: {self}"


class Surprise(NamedTuple):
    input: str
    oddity: Oddity
    rows: np.ndarray  # positions, at least one


class Lookout:
    """What the model file remembers of each input in training."""

    def __init__(self, file: ModelFile) -> None:
        self.inputs, self._task = file.champion.inputs, file.task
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
