"""Whether most of a numeric input lies far outside training's range, as after a change of unit.

It stops `score`, and is an alert in `monitor`.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from scoreline.core.inputs import Values
from scoreline.model.file import ModelFile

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
