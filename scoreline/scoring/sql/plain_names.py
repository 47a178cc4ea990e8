"""A query for people to read: its values and steps have names, where others have numbers."""

import re
from collections.abc import Mapping

from scoreline.core.names import snake_case
from scoreline.features.sql.dialects import Dialect, quote_name
from scoreline.scoring.sql.writer import Writer

_QUOTED_OR_NUMBERED = re.compile(r"""'[^']*'|"[^"]*"|\b(_v\d+|_layer\d+)\b""")
# Leaves room for a number, within the 63 bytes that PostgreSQL keeps.
_LONGEST_BYTES = 56


class PlainWriter(Writer):
    """A value without a label is a numbered step towards the first labelled one that needs it."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self._labels: dict[str, str] = {}
        self._titles: dict[int, str] = {}

    def name(self, sql: str) -> str:
        is_new = sql not in self._names and sql not in self._layer_of
        name = super().name(sql)
        if is_new and self._needs[name]:
            # A titled step holds nothing but its own values.
            self._layer_of[name] = max(self._layer_of[name], max(self._titles, default=0) + 1)
        return name

    def label(self, sql: str, label: str) -> str:
        name = self.name(sql)
        self._labels.setdefault(name, label)
        return name

    def step(self, title: str, values: Mapping[str, str]) -> list[str]:
        """Names for `values`, which are SQL by label, together in a step of their own."""
        layer = 1 + max(self._layer_of.values(), default=0)
        names = [self.label(sql, label) for label, sql in values.items()]
        self._layer_of |= dict.fromkeys(names, layer)
        self._titles[layer] = title
        return names

    def select(self, outputs: Mapping[str, str], source: str) -> str:
        query = super().select(outputs, source)
        shown = self._shown(outputs) | {f"_layer{k}": title for k, title in self._titles.items()}

        def plain(match: re.Match[str]) -> str:
            return (
                shown.get(match[1], match[1].replace("_layer", "_step")) if match[1] else match[0]
            )

        return _QUOTED_OR_NUMBERED.sub(plain, query)

    def _shown(self, outputs: Mapping[str, str]) -> dict[str, str]:
        labels = {sql: output for output, sql in outputs.items() if sql in self._needs}
        labels = self._labels | {name: labels[name] for name in labels if name not in self._labels}
        goals = [(label, self._needs[name]) for name, label in labels.items()]
        goals += [(output, _names_in(sql)) for output, sql in outputs.items()]
        for goal, needs in goals:
            steps = sorted(self._unlabelled(needs, labels), key=lambda name: int(name[2:]))
            labels |= {name: f"{goal} step {number}" for number, name in enumerate(steps, 1)}
        return dict(zip(labels, map(quote_name, _distinct(list(labels.values()))), strict=True))

    def _unlabelled(self, needs: set[str], labels: Mapping[str, str]) -> set[str]:
        """Those of `needs` that have no label, and in turn those that they need."""
        found: set[str] = set()
        while needs := needs - found - labels.keys():
            found |= needs
            needs = set().union(*(self._needs[name] for name in needs))
        return found


def _names_in(sql: str) -> set[str]:
    return set(_QUOTED_OR_NUMBERED.findall(sql)) - {""}


def _distinct(labels: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for label in labels:
        name = stem = snake_case(label).encode()[:_LONGEST_BYTES].decode(errors="ignore") or "value"
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}_{number}"
        taken[name] = None
    return list(taken)
