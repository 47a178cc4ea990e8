"""Score the same rows many times with a few inputs changed, redoing only what reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scoreline.core.inputs import Values
from scoreline.core.parallel import slices
from scoreline.core.texts import Texts
from scoreline.model.columns import design_matrix, inputs_of
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.dense import Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.trees import Trees
from scoreline.model.model import Ensemble, Form, Part

# Rough nanoseconds a row, from a model's shape alone. Samples are sized by them.
#
# A clock would fit the machine better, but the outputs would then differ from run to run.


def parts_of(ensemble: Ensemble) -> list[Part]:
    return [part for model in ensemble.members.values() for part in model.parts]


def scoring_effort(form: Form) -> float:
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


# Score the same rows many times with a few inputs changed, redoing only what reads them.

_CELLS_A_BATCH = 2**19
# New values for some inputs, one a row.
Change = Mapping[str, np.ndarray | Texts]


@dataclass(frozen=True)
class _Scored:
    """One part of one member, on the unchanged rows."""

    member: str
    part: Part
    design: np.ndarray
    raw: np.ndarray

    def moves(self, values: Values, changes: Sequence[Change]) -> np.ndarray | float:
        """What each change adds to the raw output, of shape (changes, rows, outputs)."""
        columns, (size, width) = self.part.columns, self.design.shape
        places = [k for k, column in enumerate(columns) if changes[0].keys() & inputs_of(column)]
        if not places:
            return 0.0
        changed = [_changed(values, change) for change in changes]
        replaced = np.stack([design_matrix([columns[k] for k in places], v) for v in changed], 1)
        raw = np.empty((size, len(changes), self.raw.shape[1]))
        for rows in slices(size, max(1, _CELLS_A_BATCH // (width * len(changes)))):
            # A row's copies come together. They take nearly the same paths through trees, which
            # the processor then foresees.
            copies = self.design[rows, None].repeat(len(changes), axis=1)
            copies[:, :, places] = replaced[rows]
            raw[rows] = self.part.form.raw(copies.reshape(-1, width)).reshape(raw[rows].shape)
        return raw.transpose(1, 0, 2) - self.raw


def _changed(values: Values, change: Change) -> Values:
    texts = {name: new for name, new in change.items() if isinstance(new, Texts)}
    numbers = {n: new.lengths if isinstance(new, Texts) else new for n, new in change.items()}
    return Values(values.columns | numbers, values.size, values.texts | texts)


class WhatIf:
    def __init__(self, ensemble: Ensemble, values: Values) -> None:
        self.ensemble, self._values = ensemble, values
        self._raw = {
            name: np.zeros((values.size, model.outputs)) for name, model in ensemble.members.items()
        }
        self._parts = []
        for name, model in ensemble.members.items():
            for part in model.parts:
                design = design_matrix(part.columns, values)
                scored = _Scored(name, part, design, part.form.raw(design))
                self._raw[name][:, part.slots] += part.weight * scored.raw
                self._parts.append(scored)
        self.unchanged = self._blended(self._raw)

    def scores(self, changes: Sequence[Change]) -> list[np.ndarray]:
        """The scores under each change. Every change replaces the same inputs."""
        raws = {name: np.tile(raw, (len(changes), 1, 1)) for name, raw in self._raw.items()}
        for scored in self._parts:
            part, moves = scored.part, scored.moves(self._values, changes)
            raws[scored.member][:, :, part.slots] += part.weight * moves
        return [
            self._blended({name: raw[number] for name, raw in raws.items()})
            for number in range(len(changes))
        ]

    def _blended(self, raw: dict[str, np.ndarray]) -> np.ndarray:
        members = self.ensemble.members
        return self.ensemble.mix.apply({name: members[name].linked(raw[name]) for name in raw})
