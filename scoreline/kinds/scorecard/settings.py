"""A scorecard's params, and the rules that they set for each input."""

from datetime import date
from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, Field

from scoreline.core.errors import UserError, unknown
from scoreline.core.inputs import Input
from scoreline.core.names import category_key, find_column
from scoreline.core.schema import Count, Labels, Listed, Mapped, Names, Section
from scoreline.kinds.sample import Sample
from scoreline.kinds.scorecard.binning import Rules

_FEWEST_ROWS = 5
_WHERE = "a scorecard's params"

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


Edges = Annotated[list[Edge], Listed, Field(max_length=100), AfterValidator(_rising)]
Groups = Annotated[list[Labels], AfterValidator(_apart)]


class Settings(Section):
    # A case with `base_score` points has `base_odds` non-events to each event.
    base_score: Annotated[float, Field(ge=-1e6, le=1e6)] = 600
    base_odds: Positive = 50
    points_to_double: Annotated[float, Field(ge=1, le=1e6)] = 20
    edges: Annotated[dict[str, Edges], Mapped] = {}
    groups: Annotated[dict[str, Groups], Mapped] = {}
    force: Names = []
    max_inputs: Count | None = None
    min_bin_share: Annotated[float, Field(ge=0, le=0.5)] = 0.02
    # False leaves each input's points in proportion to its weights of evidence.
    refine: bool = True


def rules_by_input(settings: Settings, sample: Sample) -> dict[str, Rules]:
    names = [item.name for item in sample.inputs]
    edges = {find_column(name, names, _WHERE): given for name, given in settings.edges.items()}
    groups = {find_column(name, names, _WHERE): given for name, given in settings.groups.items()}
    forced = [find_column(name, names, _WHERE) for name in settings.force]
    smallest = max(settings.min_bin_share * len(sample), _FEWEST_ROWS)
    return {
        item.name: Rules(
            smallest,
            edges=_edges(item, edges[item.name]) if item.name in edges else None,
            groups=_groups(item, groups[item.name]) if item.name in groups else [],
            forced=item.name in forced,
        )
        for item in sample.inputs
    }


def _edges(item: Input, edges: list[Edge]) -> list[float]:
    where = f"params.yaml: {_WHERE}.edges.{item.name}"
    if item.type == "category":
        raise UserError(f"{where}: {item.name} is a category. Put its levels under `groups`.")
    if any(isinstance(edge, date) != (item.type == "date") for edge in edges):
        example = '"2020-12-31"' if item.type == "date" else "2.5"
        raise UserError(f"{where}: each edge must be a {item.type}, such as {example}.")
    return [_as_number(edge) for edge in edges]


def _groups(item: Input, groups: list[Labels]) -> list[list[int]]:
    where = f"params.yaml: {_WHERE}.groups.{item.name}"
    if item.type != "category":
        raise UserError(
            f"{where}: {item.name} is a {item.type}. Give it `edges`, "
            "or make it a category under columns.types."
        )
    positions = {category_key(level): position for position, level in enumerate(item.levels)}
    for label in (label for group in groups for label in group):
        if category_key(label) not in positions:
            raise unknown(where, label, item.levels, "level")
    return [[positions[category_key(label)] for label in group] for group in groups]
