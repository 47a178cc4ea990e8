"""Score the same rows many times with a few inputs changed, redoing only what reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import cast

import numpy as np

from scoreline.core.inputs import Values
from scoreline.core.texts import Texts
from scoreline.model.columns import applied, design_matrix
from scoreline.model.ensemble import Ensemble
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.dense import Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.tree_arrays import Tree
from scoreline.model.forms.trees import Trees
from scoreline.model.model import Form, Part

# Rough nanoseconds a row, from a model's shape alone. Samples are sized by them.
#
# A clock would fit the machine better, but the outputs would then differ from run to run.


def parts_of(ensemble: Ensemble) -> list[Part]:
    return [part for model in ensemble.members.values() for part in model.parts]


def scoring_effort(form: Form) -> float:
    if isinstance(form, Additive):
        return 6.0 * len(form.terms) * form.outputs
    if isinstance(form, Dense):
        return sum(0.1 * layer.weights.size + 6 * len(layer.bias) for layer in form.layers)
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

# Nanoseconds to hand one leaf to LightGBM.
_LOADING_A_LEAF = 1_500
_TREES_A_PIECE, _CELLS_A_BATCH = 200, 2**19
# New values for some inputs, one a row.
Change = Mapping[str, np.ndarray | Texts]


@dataclass(frozen=True)
class _Scored:
    """One part of one member, on the unchanged rows."""

    member: str
    part: Part
    design: np.ndarray
    raw: np.ndarray

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        """Each input's design columns."""
        found: dict[str, list[int]] = {}
        for position, column in enumerate(self.part.columns):
            found.setdefault(column.input, []).append(position)
        return found

    def moves(self, changes: Sequence[Change]) -> np.ndarray | float:
        """What each change adds to the raw output, by change, row and output."""
        replaced = {
            place: np.array([applied(self.part.columns[place], one[name]) for one in changes])
            for name in changes[0]
            for place in self.positions.get(name, [])
        }
        return self._moves(replaced, len(changes)) if replaced else 0.0

    def _moves(self, replaced: dict[int, np.ndarray], count: int) -> np.ndarray:
        """`replaced` holds design columns, each by change and row."""
        form, before = self.part.form, self.raw
        if isinstance(form, Additive):
            kept = {
                key: [term for term in getattr(form, key) if replaced.keys() & term.columns]
                for key in ("products", "tables")
            }
            form = form.model_copy(update=kept)
            before = form.raw(self.design)
        design, moves = self.design.copy(order="F"), []
        for number in range(count):
            for place, columns in replaced.items():
                design[:, place] = columns[number]
            moves.append(form.raw(design) - before)
        return np.array(moves)


class _ScoredTrees(_Scored):
    """Each row is followed at once by its changed copies, through a few trees at a time. The
    copies take nearly the same paths, which the processor then foresees: several times quicker."""

    @property
    def _form(self) -> Trees:
        return cast(Trees, self.part.form)

    @cached_property
    def _rounds_reading(self) -> np.ndarray:
        """Rounds by design columns. A round has one tree for each output."""
        form = self._form
        reads = np.zeros((len(form.trees) // form.outputs, form.width), dtype=bool)
        for number, tree in enumerate(form.trees):
            reads[number // form.outputs, tree.column] = True
        return reads

    @cached_property
    def _whole(self) -> list[Trees]:
        return self._in_pieces(self._form.trees)

    @cached_property
    def _effort(self) -> float:
        return scoring_effort(self._form)

    def _in_pieces(self, trees: list[Tree]) -> list[Trees]:
        outputs, width = self._form.outputs, self._form.width
        step = max(1, _TREES_A_PIECE // outputs) * outputs
        return [
            Trees.model_construct(outputs=outputs, width=width, trees=trees[start : start + step])
            for start in range(0, len(trees), step)
        ]

    def _reading(self, positions: list[int], count: int) -> list[Trees]:
        """The trees that split on these columns, or all where loading those would cost more."""
        reading = self._rounds_reading[:, positions].any(axis=1).repeat(self._form.outputs)
        trees = list(compress(self._form.trees, reading))
        loading = _LOADING_A_LEAF * sum(len(tree.leaf_value) for tree in trees)
        saved = (1 - reading.mean()) * self._effort * len(self.raw) * (1 + count / 4)
        return self._in_pieces(trees) if loading < saved else self._whole

    def _moves(self, replaced: dict[int, np.ndarray], count: int) -> np.ndarray:
        pieces, (size, width) = self._reading(list(replaced), count), self.design.shape
        raw = np.zeros((size, 1 + count, self._form.outputs))
        step = max(1, _CELLS_A_BATCH // (width * (1 + count)))
        for rows in (slice(start, start + step) for start in range(0, size, step)):
            copies = self.design[rows, None].repeat(1 + count, axis=1)
            for place, columns in replaced.items():
                copies[:, 1:, place] = columns[:, rows].T
            for piece in pieces:
                raw[rows] += piece.raw(copies.reshape(-1, width)).reshape(raw[rows].shape)
        return (raw[:, 1:] - raw[:, :1]).transpose(1, 0, 2)


class WhatIf:
    def __init__(self, ensemble: Ensemble, values: Values) -> None:
        self.ensemble = ensemble
        self._raw = {
            name: np.zeros((values.size, model.outputs)) for name, model in ensemble.members.items()
        }
        self._parts = []
        for name, model in ensemble.members.items():
            for part in model.parts:
                design = design_matrix(part.columns, values)
                kind = _ScoredTrees if isinstance(part.form, Trees) else _Scored
                scored = kind(name, part, design, part.form.raw(design))
                self._raw[name][:, part.slots] += part.weight * scored.raw
                self._parts.append(scored)
        self.unchanged = self._blended(self._raw)

    def scores(self, changes: Sequence[Change]) -> list[np.ndarray]:
        """The scores under each change. Every change replaces the same inputs."""
        raws = {name: np.tile(raw, (len(changes), 1, 1)) for name, raw in self._raw.items()}
        for scored in self._parts:
            part = scored.part
            raws[scored.member][:, :, part.slots] += part.weight * scored.moves(changes)
        return [
            self._blended({name: raw[number] for name, raw in raws.items()})
            for number in range(len(changes))
        ]

    def _blended(self, raw: dict[str, np.ndarray]) -> np.ndarray:
        members = self.ensemble.members
        return self.ensemble.mix.apply({name: members[name].linked(raw[name]) for name in raw})
