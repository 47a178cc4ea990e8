"""A scorecard's params, and the rules that they set for each input."""

import math
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.inputs import Input
from scoreline.core.names import category_key, column_key, find_column
from scoreline.core.params import check_section
from scoreline.core.schema import Count, Labels, Listed, Mapped, Names, Section
from scoreline.kinds.fine_bins import Binning
from scoreline.kinds.scorecard.binning import FEWEST_ROWS, Binned, Blanks, Rules
from scoreline.model.columns import Bins, Lookup
from scoreline.model.model import Model, Points

_WHERE = "a scorecard's params"
_POINTS_KEY = f"params.yaml: {_WHERE}.points"
_EVERY_INPUT = "*"
# By default a bin holds this many rows, within these shares: in a small table, 2% is mostly noise.
_USUAL_BIN_ROWS, _USUAL_BIN_SHARES = 50, (0.02, 0.05)

Given = TypeVar("Given")
Edge = Annotated[float, Field(allow_inf_nan=False)] | date
Positive = Annotated[float, Field(gt=0, le=1e6)]


def _as_number(edge: Edge) -> float:
    return float((edge - date(1970, 1, 1)).days) if isinstance(edge, date) else edge


def _rising(edges: list[Edge]) -> list[Edge]:
    if any(_as_number(low) >= _as_number(high) for low, high in pairwise(edges)):
        raise ValueError("must rise from each edge to the next")
    return edges


def _apart(groups: list[Labels]) -> list[Labels]:
    keys = [category_key(label) for group in groups for label in group]
    if len(set(keys)) < len(keys) or not all(groups):
        raise ValueError("must be lists of levels, with no level named twice")
    return groups


def _text_keys(given: Any) -> Any:
    """YAML reads a key such as 3 or true as something other than text.

    DVC sorts the keys and writes them as JSON, so it fails on a date, or a number beside a word.
    """
    if not isinstance(given, dict):
        return given
    are_text = {isinstance(key, str) for key in given}
    if len(are_text) > 1 or any(isinstance(key, date) for key in given):
        example = next(key for key in given if not isinstance(key, str))
        raise ValueError(f'put each value in quotes, as in "{example}": 5, or DVC cannot track it')
    return {str(key): value for key, value in given.items()}


def _for_every_input(given: Any) -> Any:
    return {_EVERY_INPUT: given} if isinstance(given, str) else given


BinPoints = Annotated[
    dict[str, Annotated[StrictInt, Field(ge=-1e9, le=1e9)]], BeforeValidator(_text_keys)
]
Edges = Annotated[list[Edge], Listed, Field(max_length=100), AfterValidator(_rising)]
Groups = Annotated[list[Labels], AfterValidator(_apart)]


class CardSettings(Section):
    # A case with `base_score` points has `base_odds` non-events to each event.
    base_score: Annotated[float, Field(ge=-1e6, le=1e6)] = 600
    base_odds: Positive = 50
    points_to_double: Annotated[float, Field(ge=1, le=1e6)] = 20
    edges: Annotated[dict[str, Edges], Mapped] = {}
    groups: Annotated[dict[str, Groups], Mapped] = {}
    # By input and any one value in a bin, that bin's points.
    points: Annotated[dict[str, BinPoints], Mapped] = {}
    # For every input, or by input.
    blanks: Annotated[dict[str, Blanks], Mapped, BeforeValidator(_for_every_input)] = {}
    force: Names = []
    drop: Names = []
    # None lifts a limit. Forced inputs stay, whatever these say.
    max_inputs: Count | None = 15
    max_variance_inflation: Annotated[float, Field(gt=1)] | None = 5
    min_bin_share: Annotated[float, Field(ge=0, le=0.5)] | None = None
    # False leaves each input's points in proportion to its weights of evidence.
    refine: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        kept = {column_key(name) for name in (*self.force, *self.points)}
        if "max_inputs" in self.model_fields_set and len(kept) > (self.max_inputs or len(kept)):
            raise ValueError(
                f"max_inputs is {self.max_inputs}, but `force` and `points` name {len(kept)} "
                "inputs. Raise it, or name fewer"
            )
        for name in self.drop:
            if column_key(name) in kept:
                raise ValueError(f"{name} is under `drop`, so it cannot be forced or have points")
        return self

    def smallest_bin(self, rows: int) -> float:
        """The least weight of a bin that the search makes, in rows."""
        share = self.min_bin_share
        if share is None:
            share = float(np.clip(_USUAL_BIN_ROWS / rows, *_USUAL_BIN_SHARES))
        return max(share * rows, FEWEST_ROWS)

    def blanks_by_input(self, names: list[str]) -> dict[str, Blanks]:
        named = dict(self.blanks)
        every = named.pop(_EVERY_INPUT, None)
        return (dict.fromkeys(names, every) if every else {}) | named


def rules_by_input(settings: CardSettings, inputs: list[Input], rows: int) -> dict[str, Rules]:
    """What the settings ask of each input, in a fit to this many rows."""
    names = [item.name for item in inputs]

    def by_input(given: dict[str, Given]) -> dict[str, Given]:
        return {find_column(name, names, _WHERE): value for name, value in given.items()}

    edges, groups = by_input(settings.edges), by_input(settings.groups)
    points, blanks = by_input(settings.points), by_input(settings.blanks_by_input(names))
    forced = [find_column(name, names, _WHERE) for name in settings.force]
    dropped = [find_column(name, names, _WHERE) for name in settings.drop]
    smallest = settings.smallest_bin(rows)
    return {
        item.name: Rules(
            smallest,
            edges=_edges(item, edges[item.name]) if item.name in edges else None,
            groups=_groups(item, groups[item.name]) if item.name in groups else [],
            forced=item.name in forced or item.name in points,
            dropped=item.name in dropped,
            blanks=blanks.get(item.name, "own"),
            points=[(_value(item, key), n) for key, n in points.get(item.name, {}).items()],
        )
        for item in inputs
    }


def with_bins(rules: Rules, item: Input, edges: Any, groups: Any) -> Rules:
    """The rules, with any edges or groups that the user is trying in place of those in params."""
    given = {key: one for key, one in (("edges", edges), ("groups", groups)) if one is not None}
    lists = {key: {item.name: np.asarray(one, object).tolist()} for key, one in given.items()}
    try:
        tried = rules_by_input(check_section(CardSettings, lists), [item], 1)[item.name]
    except UserError as error:
        problem = str(error).removeprefix("params.yaml: ").removeprefix(f"{_WHERE}.")
        raise UserError(problem) from None
    return replace(rules, edges=tried.edges, groups=tried.groups) if lists else rules


def _value(item: Input, key: str) -> float:
    """The value that names a bin under `points`."""
    where = f"{_POINTS_KEY}.{item.name}"
    levels = [category_key(level) for level in item.levels]
    if category_key(key) in levels:
        return levels.index(category_key(key))
    if category_key(key) == "blank":
        return math.nan
    if item.type == "category" or item.ordered:
        raise unknown(where, key, [*item.levels, "blank"], "level")
    try:
        return _as_number(date.fromisoformat(key) if item.type == "date" else float(key))
    except ValueError:
        example = '"2020-12-31"' if item.type == "date" else "2.5"
        raise UserError(
            f"{where}: name a bin by one {item.type} in it, such as {example}, or by `blank`, "
            f"not by {key!r}."
        ) from None


def _edges(item: Input, edges: list[Edge]) -> list[float]:
    where = f"params.yaml: {_WHERE}.edges.{item.name}"
    if item.type == "category" or item.ordered:
        raise UserError(f"{where}: {item.name} is a category. Put its levels under `groups`.")
    if any(isinstance(edge, date) != (item.type == "date") for edge in edges):
        example = '"2020-12-31"' if item.type == "date" else "2.5"
        raise UserError(f"{where}: each edge must be a {item.type}, such as {example}.")
    return [_as_number(edge) for edge in edges]


def _groups(item: Input, groups: list[Labels]) -> list[list[int]]:
    where = f"params.yaml: {_WHERE}.groups.{item.name}"
    if item.type != "category" and not item.ordered:
        raise UserError(
            f"{where}: {item.name} is a {item.type}. Give it `edges`, "
            "or make it a category under columns.types."
        )
    positions = {category_key(level): position for position, level in enumerate(item.levels)}
    for label in (label for group in groups for label in group):
        if category_key(label) not in positions:
            raise unknown(where, label, item.levels, "level")
    found = [[positions[category_key(label)] for label in group] for group in groups]
    for group, places in zip(groups, found, strict=True):
        are_neighbours = max(places) < item.ordered and np.ptp(places) == len(places) - 1
        if item.ordered and len(places) > 1 and not are_neighbours:
            raise UserError(
                f"{where}: {listing(list(map(str, group)))} are not neighbours in columns.order, "
                f"so they cannot share a bin. To group it freely, take {item.name} out of that key."
            )
    return found


def settled(params: dict[str, Any], card: Model) -> dict[str, Any]:
    """The params under which a card is fitted again with the inputs and bins that it has."""
    inputs = {item.name: item for item in card.inputs}
    if len(card.parts) > 1:
        # Each bag and each class has bins of its own.
        return params
    fixed = {
        key: {find_column(n, inputs, key): given for n, given in (params.get(key) or {}).items()}
        for key in ("edges", "groups")
    }
    for column in card.parts[0].columns:
        # On more rows, the fixed bins of a monotone input might have to share their points.
        if isinstance(column, Bins | Lookup) and not inputs[column.input].monotone:
            key, bins = as_params(inputs[column.input], column)
            fixed[key][column.input] = bins
    return params | fixed | {"force": list(inputs)}


def as_params(item: Input, column: Binning) -> tuple[str, list[Any]]:
    """The key, `edges` or `groups`, and the input's entry under it that gives these bins."""
    if isinstance(column, Lookup):
        # A level outside an order always has a bin of its own.
        levels = np.array(item.levels[: item.ordered or None])
        bins = column.values[: len(levels)]
        return "groups", [levels[bins == number].tolist() for number in np.unique(bins)]
    if item.type == "date":
        days = {date(1970, 1, 1) + timedelta(math.floor(edge)) for edge in column.edges}
        return "edges", [day.isoformat() for day in sorted(days)]
    return "edges", [int(edge) if edge.is_integer() else edge for edge in column.edges.tolist()]


def overridden(
    item: Input, binned: Binned, fitted: np.ndarray, rules: Rules, scale: Points | None
) -> tuple[np.ndarray, list[str]]:
    """Apply the modeller's own `points` and `blanks` to one input's fitted values, (bins,).

    Returns each bin's value, and its note where the evidence did not decide it. No other input's
    points move, nor the base.
    """
    values, notes = fitted.copy(), np.full(len(fitted), "", dtype=object)
    notes[binned.thin] = "neutral: too few rows to judge"
    blank, given = int(binned.column.blank), _points_by_bin(item, binned.column, rules)
    if scale and given:
        chosen = {number: -points / scale.factor for number, points in given.items()}
        if item.monotone and isinstance(binned.column, Bins):
            values = _in_order(item, values, chosen, len(binned.column.edges) + 1)
            notes[values != fitted] = "moved to keep the input monotone"
        values[list(chosen)], notes[list(chosen)] = list(chosen.values()), "set by hand"
    if rules.blanks != "own" and blank not in given:
        values[blank] = values.max() if rules.blanks == "worst" else 0.0
        notes[blank] = f"{rules.blanks}, by choice"
    return values, notes.tolist()


def _points_by_bin(item: Input, column: Binning, rules: Rules) -> dict[int, int]:
    given: dict[int, tuple[float, int]] = {}
    for value, points in rules.points:
        number = int(column.apply(np.array([value]))[0])
        other, others_points = given.setdefault(number, (value, points))
        if others_points != points:
            key = "groups" if item.levels else "edges"
            raise UserError(
                f"{_POINTS_KEY}.{item.name}: {item.show(other)} and {item.show(value)} fall in one "
                f"bin, but are given different points. Put them in bins of their own under `{key}`."
            )
    return {number: points for number, (_, points) in given.items()}


def _in_order(item: Input, values: np.ndarray, chosen: dict[int, float], ranges: int) -> np.ndarray:
    """The other ranges of a monotone input give way to those that were set."""
    fixed = sorted(number for number in chosen if number < ranges)
    steps = [item.monotone * chosen[number] for number in fixed]
    if steps != sorted(steps):
        way = "fall" if item.monotone > 0 else "rise"
        raise UserError(
            f"{_POINTS_KEY}.{item.name}: under columns.monotone, its points may only {way} as it "
            "grows."
        )
    rising = item.monotone * values
    for number, step in zip(fixed, steps, strict=True):
        rising[:number] = rising[:number].clip(max=step)
        rising[number:ranges] = rising[number:ranges].clip(min=step)
    return item.monotone * rising
