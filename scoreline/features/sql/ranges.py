"""bill_1..6 as a short way to write six columns."""

import re
from collections.abc import Collection, Iterator

from sqlglot import exp

from scoreline.core import limits
from scoreline.features.sql.functions import FUNCTIONS
from scoreline.features.sql.parsing import Refused

_RANGE = re.compile(r"(.*?)([0-9]{1,10})\.\.([0-9]{1,10})")


def range_of(node: exp.Expr, headers: Collection[str]) -> list[str]:
    """The columns that `node` stands for, if it is a range and not a header of the file."""
    found = _RANGE.fullmatch(node.name) if isinstance(node, exp.Column) else None
    if found is None or node.name in headers:
        return []
    stem, first, last = found.groups()
    if not 0 < int(last) - int(first) < limits.COLUMNS:
        raise Refused(f"{node.name} must rise, over at most {limits.COLUMNS:,} columns.")
    return [f"{stem}{at:0{len(first)}}" for at in range(int(first), int(last) + 1)]


def spread(argument: exp.Expr, headers: Collection[str]) -> Iterator[exp.Expr]:
    """The argument once for each column of its ranges: pay_1..6 > 0 is six conditions."""

    def ranges(tree: exp.Expr) -> list[exp.Expr]:
        return [node for node in tree.walk(prune=_takes_many) if range_of(node, headers)]

    columns = [range_of(node, headers) for node in ranges(argument)]
    if len({len(names) for names in columns}) > 1:
        raise Refused("the ranges of columns in one argument must be equally long.")
    if not columns:
        yield argument
    for names in zip(*columns, strict=True):
        copy = argument.copy()
        for node, name in zip(ranges(copy), names, strict=True):
            node.set("this", exp.to_identifier(name))
        yield copy


def _takes_many(node: exp.Expr) -> bool:
    function = FUNCTIONS.get(node.name.lower()) if isinstance(node, exp.Anonymous) else None
    return function is not None and function.takes_many
