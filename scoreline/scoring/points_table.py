"""A scorecard as a plain table of points, which its SQL and its PMML both spell out."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.model.columns import Bins, Lookup
from scoreline.model.file import ModelFile
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Ensemble, Points
from scoreline.scoring.scorer import class_values

FINISHED_INPUTS = (
    "It reads the card's finished inputs: the columns after cleaning, history and features, with "
    "each category spelt as in training and each blank missing."
)
# For each column, from the lowest total up: each of its values, and the highest total with it.
Steps = dict[str, dict[str | int | bool, int]]


@dataclass(frozen=True)
class Attribute:
    """One line of a card. A case gets the points of the first line that is true of it."""

    test: Literal["blank", "=", "<=", "in", "else"]
    points: int
    # For `=`, a special code; for `<=`, the bin's upper edge. A date's are days since 1970.
    number: float = 0.0
    # For `in`, positions in the input's levels.
    levels: tuple[int, ...] = ()


@dataclass(frozen=True)
class Characteristic:
    input: Input
    attributes: list[Attribute]
    # The mean points of the training rows, from which reasons are measured.
    mean: float


@dataclass(frozen=True)
class PointsTable:
    scale: Points
    base: int
    characteristics: list[Characteristic]
    # The least and the most that a total may be, if any sum of points lies beyond them.
    limits: tuple[int, int] | None

    @classmethod
    def of(cls, champion: Ensemble) -> Self | None:
        """None unless the champion is a sum of whole points, from one table an input."""
        model, scale = next(iter(champion.members.values())), champion.points
        part, *others = model.parts
        form = part.form
        if not scale or others or not isinstance(form, Additive) or form.products:
            return None
        points = [scale.offset - scale.factor * form.intercept]
        points += [-scale.factor * table.values.ravel() for table in form.tables]
        columns = [part.columns[position] for table in form.tables for position in table.columns]
        binned = [column for column in columns if isinstance(column, Bins | Lookup)]
        one_each = len(form.tables) == len(columns) == len({column.input for column in binned})
        whole = all(np.abs(each - each.round()).max() < 1e-5 for each in points)
        if not (one_each and whole and part.weight == 1 and model.link == "identity"):
            return None
        (base,), *by_input = (each.round().astype(int).tolist() for each in points)
        inputs = {item.name: item for item in model.inputs}
        found = [
            Characteristic(
                inputs[column.input], _attributes(column, own), -scale.factor * table.mean.item()
            )
            for column, own, table in zip(binned, by_input, form.tables, strict=True)
        ]
        limits = None
        if model.limits is not None:
            most, least = scale.of(np.array(model.limits)[:, None]).tolist()
            lowest, highest = _reach(base, found)
            limits = None if least <= lowest and highest <= most else (least, most)
        return cls(scale, base, found, limits)

    @classmethod
    def required(cls, file: ModelFile, option: str) -> Self:
        if (card := cls.of(file.champion)) is None:
            raise UserError(
                f"{option} writes a table of points, and this model ({file.champion.name}) is not "
                "one. In a binary study, name a scorecard in select.champion, and run dvc repro."
            )
        return card

    @property
    def inputs(self) -> list[Input]:
        return [one.input for one in self.characteristics]

    def steps(self, file: ModelFile) -> Steps:
        """The scored columns that follow from the total alone."""
        lowest, highest = self.limits or _reach(self.base, self.characteristics)
        totals, policy = np.arange(lowest, highest + 1), file.policy
        chance = file.task.predict((self.scale.offset - totals[:, None]) / self.scale.factor)
        columns = {}
        if not left_out_of_card(file):
            verdicts = policy.verdicts(chance, {})
            columns["prediction"] = class_values(file.task.classes).take(verdicts.flagged * 1)
            if policy.actions:
                columns["decision"] = np.array(policy.steps)[verdicts.step]
        if policy.grades:
            columns["grade"] = np.array(policy.grades.names)[policy.grades.of(chance)]
        # The last total with each value. A value's totals are all neighbours.
        return {
            name: dict(zip(values.tolist(), totals.tolist(), strict=True))
            for name, values in columns.items()
        }


def left_out_of_card(file: ModelFile) -> str | None:
    """Why points alone cannot give this model's decision, if they cannot."""
    if not file.policy.knock_outs.rules and file.policy.rule != "per_case":
        return None
    return "It gives no decision, since this model's rules or costs read more than the points."


def _reach(base: int, characteristics: list[Characteristic]) -> tuple[int, int]:
    """The lowest and the highest sum of points."""
    points = [[line.points for line in one.attributes] for one in characteristics]
    return base + sum(map(min, points)), base + sum(map(max, points))


def _attributes(column: Bins | Lookup, points: list[int]) -> list[Attribute]:
    blank = Attribute("blank", points[int(column.blank)])
    if isinstance(column, Lookup):
        members = {int(n): np.flatnonzero(column.values == n) for n in np.unique(column.values)}
        groups = (Attribute("in", points[n], levels=tuple(at)) for n, at in members.items())
        # A level that training lacked scores as a blank does.
        return [blank, *groups, Attribute("else", blank.points)]
    special = [Attribute("=", points[number], code) for code, number in column.special]
    bins = [Attribute("<=", points[at], edge) for at, edge in enumerate(column.edges.tolist())]
    return [blank, *special, *bins, Attribute("else", points[len(column.edges)])]


def moment(days: float) -> str:
    """A date input's edge in ISO 8601, to the second.

    >>> moment(19_700.5)
    '2023-12-09T12:00:00'
    """
    return str(np.datetime64(int(np.floor(round(days * 86_400, 3))), "s"))
