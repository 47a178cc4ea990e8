"""Follow an outcome that drifts with time, without making the date an input.

A fit gets one more input, the clock, so that it need not blame the drift on the others. The stored
form has that clock stopped at the latest rows, and scores every case as of then.
"""

from dataclasses import replace

import numpy as np

from scoreline.core.inputs import Input
from scoreline.kinds.sample import CLOCK, Sample
from scoreline.model.columns import Flag
from scoreline.model.forms.dense import Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.tree_arrays import Tree
from scoreline.model.forms.trees import Trees
from scoreline.model.model import Part

# The clock moves in steps, so that the latest level rests on many rows and not on one odd day.
_STEPS, _FEWEST_ROWS_A_STEP = 24, 20
LATEST = np.zeros(1)


def with_clock(sample: Sample) -> Sample:
    """It counts up to 0. Rows of one time share a step, since their order may mean anything."""
    if sample.times is None:
        return sample
    later = len(sample) - np.sort(sample.times).searchsorted(sample.times, "right")
    steps = later * min(_STEPS, len(sample) // _FEWEST_ROWS_A_STEP) // len(sample)
    if not steps.any():
        return sample
    inputs = [*sample.inputs, Input(name=CLOCK, type="number")]
    return replace(sample, inputs=inputs, values=sample.values.replacing({CLOCK: 0.0 - steps}))


def at_latest(part: Part, other_input: str) -> Part:
    """The part with its clock stopped. The clock's columns stay in place, and are always 0."""
    is_clock = np.array([column.input == CLOCK for column in part.columns])
    if not is_clock.any():
        return part
    latest = np.array([c.apply(LATEST)[0] if c.input == CLOCK else 0.0 for c in part.columns])
    owner = next((column.input for column in part.columns if column.input != CLOCK), other_input)
    columns = [Flag(input=owner, value=None) if c.input == CLOCK else c for c in part.columns]
    form = part.form
    if isinstance(form, Trees):
        trees = [_stopped_tree(tree, is_clock, latest) for tree in form.trees]
        form = form.model_copy(update={"trees": trees})
    elif isinstance(form, Dense):
        first, *others = form.layers
        layers = [first.model_copy(update={"bias": first.bias + latest @ first.weights}), *others]
        form = Dense(layers=layers, reference=np.where(is_clock, 0, form.reference))
    else:
        assert isinstance(form, Radial), "a kind that makes tables stops their clock itself"
        moved = np.where(is_clock, (latest - form.reference) / form.lengths, 0)
        changes = {"centres": form.centres - moved, "reference": form.reference * ~is_clock}
        form = form.model_copy(update=changes)
    return part.model_copy(update={"columns": columns, "form": form})


def _stopped_tree(tree: Tree, is_clock: np.ndarray, latest: np.ndarray) -> Tree:
    """Each split on the clock gives way to its latest branch, which takes over all its rows."""
    if not (skipped := is_clock[tree.column]).any():
        return tree
    # Leaves follow the splits in reverse, where their negative numbers find them.
    size = len(skipped)
    rows = np.r_[tree.split_rows, tree.leaf_rows[::-1]]
    taken = np.where(latest[tree.column] <= tree.threshold, tree.left, tree.right)
    stands_for = np.r_[np.where(skipped, taken, np.arange(size)), np.arange(-size - 1, 0)]
    while (stands_for[stands_for] != stands_for).any():
        stands_for = stands_for[stands_for]
    children = np.stack([tree.left, tree.right])
    shares, children = rows[children] / tree.split_rows, stands_for[children]
    counts, level, levels = np.zeros(len(rows)), stands_for[:1], []
    counts[level] = rows[0]
    while len(level := level[level >= 0]):
        levels.append(level)
        counts[children[:, level]] = counts[level] * shares[:, level]
        level = children[:, level].ravel()
    splits, leaves = np.flatnonzero(counts[:size]), np.flatnonzero(counts[size:][::-1])
    # TreeSHAP needs whole counts that add up.
    counts = np.maximum(np.rint(counts), 1).astype(np.int64)
    for level in reversed(levels):
        counts[level] = counts[children[:, level]].sum(axis=0)
    numbers = np.zeros(len(rows), dtype=np.int64)
    numbers[splits], numbers[-1 - leaves] = np.arange(len(splits)), -1 - np.arange(len(leaves))
    return Tree(
        column=tree.column[splits],
        threshold=tree.threshold[splits],
        blank_left=tree.blank_left[splits],
        left=numbers[children[0, splits]],
        right=numbers[children[1, splits]],
        split_rows=counts[splits],
        leaf_rows=counts[-1 - leaves],
        leaf_value=tree.leaf_value[leaves],
    )
