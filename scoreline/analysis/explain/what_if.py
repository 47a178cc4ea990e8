"""Score the same rows many times with a few inputs changed, redoing only what reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from threadpoolctl import ThreadpoolController

from scoreline.analysis.explain.effort import scoring_effort
from scoreline.models.design import design_matrix
from scoreline.models.ensemble import Ensemble
from scoreline.models.forms.additive import Additive
from scoreline.models.forms.trees import Trees
from scoreline.models.model import Form, Part
from scoreline.tables.inputs import Values

# Nanoseconds to hand one leaf to LightGBM.
_LOADING_A_LEAF = 2_000


@cache
def _libraries() -> ThreadpoolController:
    """Those that use OpenMP, as LightGBM does. Finding them takes too long to repeat."""
    return ThreadpoolController().select(user_api="openmp")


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

    @cached_property
    def effort(self) -> float:
        return scoring_effort(self.part.form)

    @cached_property
    def _rounds_reading(self) -> np.ndarray:
        """For trees: rounds by design columns. A round has one tree for each output."""
        form = self.part.form
        assert isinstance(form, Trees)
        reads = np.zeros((len(form.trees) // form.outputs, form.width), dtype=bool)
        for number, tree in enumerate(form.trees):
            reads[number // form.outputs, tree.column] = True
        return reads

    def moves(self, changes: Sequence[dict[str, np.ndarray]]) -> Iterator[np.ndarray]:
        """What each change adds to the raw output; nothing if this part does not read it."""
        positions = [place for name in changes[0] for place in self.positions.get(name, [])]
        form = self._narrowed(positions, len(self.raw) * len(changes))
        if form is None:
            return
        before = self.raw if form is self.part.form else form.raw(self.design)
        design = self.design.copy(order="F")
        for change in changes:
            for position in positions:
                column = self.part.columns[position]
                design[:, position] = column.apply(change[column.input])
            yield form.raw(design) - before

    def _narrowed(self, positions: list[int], rows: int) -> Form | None:
        """A form that moves as the whole does when these columns change; None if nothing does."""
        form = self.part.form
        if not positions:
            return None
        if isinstance(form, Additive):
            changed = set(positions)
            kept = {
                key: [term for term in getattr(form, key) if not changed.isdisjoint(term.columns)]
                for key in ("products", "tables")
            }
            return form.model_copy(update=kept)
        if not isinstance(form, Trees):
            return form
        reading = self._rounds_reading[:, positions].any(axis=1).repeat(form.outputs)
        trees = [form.trees[number] for number in np.flatnonzero(reading)]
        if not trees:
            return None
        share = reading.mean()
        loading = _LOADING_A_LEAF * sum(len(tree.leaf_value) for tree in trees)
        if loading + share * self.effort * len(self.raw) > (1 - share) * self.effort * rows:
            return form
        return Trees.model_construct(outputs=form.outputs, width=form.width, trees=trees)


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
                scored = _Scored(name, part, design, part.form.raw(design))
                self._raw[name][:, part.slots] += part.weight * scored.raw
                self._parts.append(scored)
        self.unchanged = self._blended(self._raw)

    def scores(self, changes: Sequence[dict[str, np.ndarray]]) -> list[np.ndarray]:
        """The scores under each change. Every change replaces the same inputs."""
        raws = [{name: raw.copy() for name, raw in self._raw.items()} for _ in changes]
        # Callers run in pools, and this limit holds only for the thread that sets it.
        with _libraries().limit(limits=1):
            for scored in self._parts:
                for raw, move in zip(raws, scored.moves(changes), strict=False):
                    raw[scored.member][:, scored.part.slots] += scored.part.weight * move
        return [self._blended(raw) for raw in raws]

    def _blended(self, raw: dict[str, np.ndarray]) -> np.ndarray:
        members = self.ensemble.members
        return self.ensemble.mix.apply({name: members[name].linked(raw[name]) for name in raw})
