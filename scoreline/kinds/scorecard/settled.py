"""The params under which a card is fitted again with the inputs and bins that it has."""

import math
from datetime import date, timedelta
from typing import Any

import numpy as np

from scoreline.core.inputs import Input
from scoreline.core.names import find_column
from scoreline.model.columns import Bins, Lookup
from scoreline.model.model import Model


def settled(params: dict[str, Any], card: Model) -> dict[str, Any]:
    inputs = {item.name: item for item in card.inputs}
    if len(card.parts) > 1:
        # Each bag and each class has bins of its own.
        return params
    edges, groups = (
        {find_column(n, inputs, key): given for n, given in (params.get(key) or {}).items()}
        for key in ("edges", "groups")
    )
    for column in card.parts[0].columns:
        item = inputs[column.input]
        if isinstance(column, Lookup):
            levels = np.array(item.levels)
            groups[item.name] = [
                levels[column.values == n].tolist() for n in np.unique(column.values)
            ]
        # Only the search for bins can hold an input to one direction.
        elif isinstance(column, Bins) and not item.monotone:
            edges[item.name] = _edges(item, column)
    return params | {"force": list(inputs), "edges": edges, "groups": groups}


def _edges(item: Input, column: Bins) -> list[Any]:
    if item.type != "date":
        return list(column.edges.tolist())
    return sorted({date(1970, 1, 1) + timedelta(math.floor(edge)) for edge in column.edges})
