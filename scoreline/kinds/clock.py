"""Follow an outcome that drifts with time, without making the date an input.

A fit gets one more input, the clock, so that it need not blame the drift on the others. The stored
form has that clock stopped at the latest level that can be trusted, and scores every case as of
then.
"""

from dataclasses import replace
from typing import cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scoreline.core.inputs import Input
from scoreline.kinds.fine_bins import Binning, bin_numbers
from scoreline.kinds.kind import CLOCK, Sample
from scoreline.model.columns import Column, Flag, Lookup, design_matrix
from scoreline.model.forms.additive import Additive, BinTable
from scoreline.model.forms.dense import Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.trees import Nodes, Trees
from scoreline.model.model import Part
from scoreline.splitting.rows import sample_rows

# The clock moves in steps, so that the latest level rests on many rows and not on one odd day.
_STEPS, _FEWEST_ROWS_A_STEP = 96, 20
# The level is read once in each of this many stretches of the rows, as its mean over some cases.
_STRETCHES, _CASES = 12, 100
# The last stretch's move is trusted up to this many times the largest earlier one that lasted.
_USUAL_MOVE = 2


def with_clock(sample: Sample) -> Sample:
    """It counts up to 0. Rows of one time share a step, since their order may mean anything."""
    if sample.times is None:
        return sample
    later = len(sample) - np.sort(sample.times).searchsorted(sample.times, "right")
    steps = later * min(_STEPS, len(sample) // _FEWEST_ROWS_A_STEP) // len(sample)
    if not steps.any():
        return sample
    inputs = [*sample.inputs, Input(name=CLOCK, type="number")]
    values = sample.values.replacing({CLOCK: 0.0 - steps})
    # A fit must not hold out the latest rows to stop early: the clock needs them most of all.
    return replace(sample, inputs=inputs, values=values, in_time_order=False)


def trusted_time(part: Part, sample: Sample) -> float:
    """The latest step of the clock, or one a stretch earlier if the level has since moved further
    than it ever did for good. Such a move may be a promotion or a strike, and must last first."""
    shares = np.linspace(0, 1, _STRETCHES + 1)
    times = np.unique(np.quantile(sample.values[CLOCK], shares, method="nearest"))
    if len(times) < 5:
        return 0.0
    rows = sample_rows(len(sample), _CASES)
    cases = sample.values.take(np.tile(rows, len(times)))
    design = design_matrix(part.columns, cases.replacing({CLOCK: times.repeat(len(rows))}))
    levels = part.form.raw(design).reshape(len(times), -1).mean(axis=1)
    lasting = np.median(sliding_window_view(levels[:-1], 3), axis=1)
    is_usual = abs(levels[-1] - levels[-2]) <= _USUAL_MOVE * np.abs(np.diff(lasting)).max()
    return float(times[-1 if is_usual else -2])


def stopped(part: Part, sample: Sample, time: float) -> Part:
    """The part with its clock stopped at `time`."""
    is_clock = np.array([column.input == CLOCK for column in part.columns], dtype=bool)
    if not is_clock.any():
        return part
    then = design_matrix(part.columns, sample.values.take(slice(1)).replacing({CLOCK: np.r_[time]}))
    fixed, form = np.where(is_clock, then[0], 0), part.form
    if isinstance(form, Additive):
        return _stopped_tables(part, form, sample, fixed.astype(np.intp))
    if isinstance(form, Trees):
        nodes = Nodes(form.trees)
        stands_for, skipped = np.arange(len(nodes.rows)), np.flatnonzero(is_clock[nodes.column])
        goes_right = fixed[nodes.column[skipped]] > nodes.threshold[skipped]
        stands_for[skipped] = nodes.children[goes_right.astype(int), skipped]
        changes: dict[str, object] = {"trees": nodes.pruned(stands_for, nodes.value)}
    elif isinstance(form, Dense):
        first, *others = form.layers
        bias = first.bias + fixed @ first.weights[: form.width]
        layers = [first.model_copy(update={"bias": bias}), *others]
        changes = {"layers": layers, "reference": form.reference * ~is_clock}
    else:
        assert isinstance(form, Radial)
        moved = np.where(is_clock, (fixed - form.reference) / form.lengths, 0)
        changes = {"centres": form.centres - moved, "reference": form.reference * ~is_clock}
    # The clock's columns stay in place, and are always 0.
    owner = next((c.input for c in part.columns if c.input != CLOCK), sample.inputs[0].name)
    columns = [Flag(input=owner, value=None) if c.input == CLOCK else c for c in part.columns]
    fields = {name: getattr(form, name) for name in type(form).model_fields}
    return Part(**dict(part) | {"columns": columns, "form": type(form)(**fields | changes)})


def _stopped_tables(part: Part, form: Additive, sample: Sample, bins: np.ndarray) -> Part:
    """The clock's own table joins the intercept, and its table with another input joins that
    input's own. `bins` holds the clock's bin in each of its design columns."""
    intercept, tables, extras = form.intercept, [], {}
    binnings = cast(list[Binning], part.columns)
    for table in form.tables:
        names = [binnings[place].input for place in table.columns]
        if CLOCK not in names:
            tables.append(table)
            continue
        axis = names.index(CLOCK)
        values = table.values.take(bins[table.columns[axis]], axis)
        if len(names) == 1:
            intercept = intercept + values
        else:
            extras[names[1 - axis]] = binnings[table.columns[1 - axis]], values
    columns: list[Column] = []
    for number, table in enumerate(tables):
        own, values, mean = [binnings[p] for p in table.columns], table.values, table.mean
        if len(own) == 1 and own[0].input in extras:
            coarse, extra = extras[own[0].input]
            one_a_bin, values = _one_value_a_bin(own[0]), values.copy()
            values[bin_numbers(own[0], one_a_bin)] += extra[bin_numbers(coarse, one_a_bin)]
            by_row = values[bin_numbers(own[0], sample.values[own[0].input])]
            shift = np.average(by_row, axis=0, weights=sample.weight) - mean
            intercept, values = intercept + shift, values - shift
        places = list(range(len(columns), len(columns) + len(own)))
        tables[number] = BinTable(columns=places, values=values, mean=mean)
        columns += own
    form = Additive(intercept=intercept, tables=tables)
    return Part(**dict(part) | {"columns": columns, "form": form})


def _one_value_a_bin(column: Binning) -> np.ndarray:
    if isinstance(column, Lookup):
        return np.r_[: len(column.values), np.nan]
    above = np.nextafter(column.edges, np.inf)
    return np.r_[-np.inf, above, [code for code, _ in column.special], np.nan]
