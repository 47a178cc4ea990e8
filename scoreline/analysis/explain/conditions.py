"""What a path through a tree asks of one input, in that input's own units."""

from bisect import bisect
from dataclasses import dataclass, replace

import numpy as np

from scoreline.analysis.explain.bin_words import moment
from scoreline.core.errors import listing
from scoreline.core.inputs import Input
from scoreline.kinds.fine_bins import roundest
from scoreline.model.columns import Column, Flag


@dataclass(frozen=True)
class Condition:
    """The values that pass: a range of the sorted quantities, and some of the named values."""

    item: Input
    # The distinct quantities of the training rows, of which those from `start` to `stop` pass.
    quantities: np.ndarray
    start: int
    stop: int
    # The training rows' levels, special codes and blank, and which of them pass.
    named: np.ndarray
    passing: np.ndarray

    @classmethod
    def anything(cls, item: Input, values: np.ndarray) -> "Condition":
        distinct = np.unique(values)
        ordered = item.quantities(distinct) & (item.type != "category")
        named = distinct[~ordered]
        return cls(item, distinct[ordered], 0, ordered.sum(), named, np.ones(len(named), bool))

    def after(self, column: Column, threshold: float, blank_left: bool, left: bool) -> "Condition":
        """What still passes on one side of a split."""
        seen = column.apply(self.named).astype(float)
        goes_left = np.where(np.isnan(seen), blank_left, seen <= threshold)
        cut = self._count_left(column, threshold)
        start, stop = (
            (self.start, min(self.stop, cut)) if left else (max(self.start, cut), self.stop)
        )
        return replace(self, start=start, stop=stop, passing=self.passing & (goes_left == left))

    def _count_left(self, column: Column, threshold: float) -> int:
        """Every scale keeps a quantity's order, so the lowest go left."""
        if isinstance(column, Flag):
            return len(self.quantities)
        places = range(len(self.quantities))
        return bisect(places, threshold, key=lambda k: column.apply(self.quantities[k : k + 1])[0])

    def text(self, label: str) -> str:
        inside, outside = (self._names(mask) for mask in (self.passing, ~self.passing))
        if self.item.type == "category" and len(outside) < len(inside):
            return f"{label} is not {_either(outside)}"
        if self.start >= self.stop:
            return f"{label} is {_either(inside)}"
        if self.start == 0 and self.stop == len(self.quantities):
            return f"{label} is not {_either(outside)}"
        text = self._range(label)
        codes = self.named[~self.passing]
        lowest = self.quantities[self.start - 1] if self.start else -np.inf
        highest = self.quantities[self.stop] if self.stop < len(self.quantities) else np.inf
        # A special code that lies in the range as written, but takes the other branch.
        if len(hidden := codes[(codes > lowest) & (codes < highest)]):
            text += f" but not {_either([self.item.show(code) for code in hidden])}"
        return f"{text} or is {_either(inside)}" if inside else text

    def _names(self, mask: np.ndarray) -> list[str]:
        return [self.item.show(value) for value in self.named[mask].tolist()]

    def _range(self, label: str) -> str:
        if self.start == 0:
            return f"{label} ≤ {self._edge(self.stop)}"
        if self.stop == len(self.quantities):
            return f"{label} > {self._edge(self.start)}"
        return f"{self._edge(self.start)} < {label} ≤ {self._edge(self.stop)}"

    def _edge(self, cut: int) -> str:
        """The shortest number that parts the training rows just as the split does."""
        below, above = self.quantities[cut - 1 : cut + 1].tolist()
        edge = roundest(below, above)
        if self.item.type != "date":
            # A year has no thousands mark.
            return f"{edge:,.15g}" if abs(edge) >= 10_000 else f"{edge:.15g}"
        if below.is_integer() and above.is_integer():
            return self.item.show(edge)
        return moment((below + above) / 2)


def _either(names: list[str]) -> str:
    return " or ".join(names) if len(names) <= 12 else f"one of {listing(names)}"
