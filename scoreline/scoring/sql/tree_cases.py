"""Trees as CASE expressions."""

from collections.abc import Callable

from scoreline.model.forms.tree_arrays import Tree
from scoreline.model.forms.trees import Trees
from scoreline.scoring.sql.writer import Writer

_PAST_EVERY_THRESHOLD = 1e308


def tree_sums(sql: Writer, form: Trees, operand: Callable[[int, bool], str]) -> list[str]:
    """Each output's sum. `operand` gives a design column, with blanks sent left or right."""
    return [
        sql.total([_case(sql, tree, operand) for tree in form.trees[output :: form.outputs]])
        for output in range(form.outputs)
    ]


def routed(sql: Writer, value: str, blank_left: bool) -> str:
    filler = -_PAST_EVERY_THRESHOLD if blank_left else _PAST_EVERY_THRESHOLD
    return sql.name(f"COALESCE({value}, {sql.number(filler)})")


def _case(sql: Writer, tree: Tree, operand: Callable[[int, bool], str]) -> str:
    """The more tangled side of each split goes on as further WHENs of the same CASE.

    So CASEs nest at most log2(leaves) deep, however deep the tree is.
    """
    nodes = {~leaf: (sql.number(value), 0) for leaf, value in enumerate(tree.leaf_value.tolist())}
    for split in reversed(range(tree.column.size)):
        left, right = nodes.pop(int(tree.left[split])), nodes.pop(int(tree.right[split]))
        if left == right:  # common in a forest's tree for one class of many
            nodes[split] = left
            continue
        (inner, depth), (rest, rest_depth), sign = (
            (left, right, "<=") if left[1] <= right[1] else (right, left, ">")
        )
        value = operand(int(tree.column[split]), bool(tree.blank_left[split]))
        rest = rest.removeprefix("CASE ") if rest_depth else f"ELSE {rest} END"
        test = sql.test(value, sign, tree.threshold[split])
        nodes[split] = f"CASE WHEN {test} THEN {inner} {rest}", max(depth + 1, rest_depth)
    return nodes.popitem()[1][0]
