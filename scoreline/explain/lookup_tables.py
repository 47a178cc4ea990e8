"""Bins in words, and a scorecard or a glassbox written out to work out any score by hand.

Each table has a base row, whose `bin` says what to do with the total. A case takes the base and
one row of each table. `class` is set for a multiclass model, which has a total for each class.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input
from scoreline.core.tasks import Task
from scoreline.explain.explained import CardTerm
from scoreline.features.spans import DAY
from scoreline.kinds.fine_bins import Binning, bin_count
from scoreline.kinds.scorecard.binning import by_level, information_values, weight_of_evidence
from scoreline.model.columns import Bins, Lookup
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.splitting.rows import Rows
from scoreline.statistics.disclosure import too_few
from scoreline.statistics.formulas import chance_psi, psi
from scoreline.statistics.intervals import independent_rows
from scoreline.training.candidates import FitDetails

_LEVELS_IN_WORDS = 8
# Larger whole numbers are mostly amounts, which may yet come with cents.
_LARGEST_COUNT = 1_000
# Some columns of one row of a table.
Record = dict[str, Any]
_Labels = Mapping[str, str]
_BIN_FIELDS = ["input", "label", "bin", "range", "above", "up_to", "values", "blank"]
_SECOND = [f"second_{field}" for field in _BIN_FIELDS]
_EVIDENCE = ["woe", "iv"]
_BASE = {"input": "", "label": "Base", "range": False, "values": "[]", "blank": False}


def describe_bins(item: Input, column: Binning, seen: np.ndarray) -> list[dict[str, Any]]:
    """By bin: its words and what it holds. `seen` are the input's values in training.

    A value belongs to the bin that lists it in `values` (levels or special codes, as JSON). Any
    other number belongs to the bin with `range` that is `above` one bound and `up_to` the other;
    an empty bound is open. Blanks and unseen levels belong to the bin with `blank`.
    """
    column = by_level(item, column)
    listed = _listed(item, column)
    bounds = [None, *column.edges.tolist(), None] if isinstance(column, Bins) else []
    found, least = [], _least_count(item, column, seen)
    for number, values in enumerate(listed):
        ranged, blank = number < len(bounds) - 1, number == column.blank
        above, up_to = bounds[number : number + 2] if ranged else (None, None)
        words = [_count_words(above, up_to, least) or _range_words(item, above, up_to)] * ranged
        words += _value_words(item, values)
        words += ["blank or unseen" if isinstance(column, Lookup) else "blank"] * blank
        found.append(
            {
                "bin": ", or ".join(words),
                "range": ranged,
                "above": above,
                "up_to": up_to,
                "values": json.dumps(values, ensure_ascii=False),
                "blank": blank,
            }
        )
    return found


def _listed(item: Input, column: Binning) -> list[list[Any]]:
    listed: list[list[Any]] = [[] for _ in range(bin_count(column))]
    if isinstance(column, Lookup):
        for level, number in zip(item.levels, column.values.tolist(), strict=True):
            listed[int(number)].append(level)
    else:
        for code, number in column.special:
            listed[number].append(int(code) if code.is_integer() else code)
    return listed


def _value_words(item: Input, values: list[Any]) -> list[str]:
    if not item.levels:
        return [f"code {code}" for code in values]
    run = [level for level in values if level in item.levels[: item.ordered]]
    if len(run) > 2:
        values = [f"{run[0]} to {run[-1]}", *values[len(run) :]]
    more = len(values) - _LEVELS_IN_WORDS
    words = "; ".join(values[:_LEVELS_IN_WORDS]) + (f" and {more:,} more" if more > 0 else "")
    return [words] if values else []


def _least_count(item: Input, column: Binning, seen: np.ndarray) -> int | None:
    """The least value of an input that is a count, or None for any other input."""
    if item.type != "number" or not isinstance(column, Bins):
        return None
    known = seen[item.quantities(seen)]
    small = np.abs(column.edges).max(initial=0) < _LARGEST_COUNT
    return int(known.min()) if small and len(known) and (known == known.round()).all() else None


def _count_words(above: float | None, up_to: float | None, least: int | None) -> str | None:
    """None unless the bin holds whole numbers. Only at zero is a count known to begin."""
    if least is None:
        return None
    first = math.floor(above) + 1 if above is not None else 0 if least == 0 else None
    if up_to is None:
        return None if above is None else f"{first} or more"
    last = math.floor(up_to)
    if first is None:
        return f"{last} or less"
    return None if first > last else str(first) if first == last else f"{first} to {last}"


def _range_words(item: Input, above: float | None, up_to: float | None) -> str:
    words = []
    if above is not None:
        words.append(f"{'after' if item.type == 'date' else 'above'} {_exactly(item, above)}")
    if up_to is not None:
        words.append(f"up to {_exactly(item, up_to)}")
    return " and ".join(words) or f"any {item.type}"


def _exactly(item: Input, edge: float) -> str:
    """`Input.show` rounds, and an edge must not be rounded."""
    if item.type != "date":
        return f"{edge:,}".removesuffix(".0")
    return moment(edge).removesuffix(" 00:00:00")


def moment(days: float) -> str:
    """A date input's value, to the second."""
    return str(np.datetime64(round(days * DAY), "s")).replace("T", " ")


def bin_outcomes(rows: Rows, cells: np.ndarray, size: int, output: int = 0) -> pd.DataFrame:
    """A row for each of `size` bins, where `cells` holds each row's bin, (rows,).

    The columns are `count` and `share`; then `rate`, `woe` and `iv` for an event, or for the
    class `output`, and `mean` for a number. All but `count` honour weights. The outcomes of a bin
    that too few people share are blank, and so they are no part of the information value.
    """
    y = rows.y == output if rows.task.name == "multiclass" else rows.y
    # Scaled to a mean of 1 a row, as in the fit.
    weight = rows.weight * len(rows) / (rows.weight.sum() or 1)
    weights, sums = np.bincount(cells, weight, size), np.bincount(cells, weight * y, size)
    means = sums / np.where(weights > 0, weights, np.nan)
    outcomes = pd.DataFrame({"rate" if rows.task.classifies else "mean": means})
    if rows.task.classifies:
        outcomes["woe"] = weight_of_evidence(weights, sums, sums.sum() / weights.sum())
        outcomes["iv"] = information_values(weights, sums)
    outcomes.loc[too_few(cells, rows.groups, size)] = np.nan
    sizes = {"count": np.bincount(cells, minlength=size), "share": weights / (weights.sum() or 1)}
    return pd.DataFrame(sizes).join(outcomes)


@dataclass(frozen=True)
class _LookUp:
    """One table of one output. The base is a table of no inputs, with one cell."""

    output: int
    inputs: list[Input]
    columns: list[Binning]
    # By cell, flattened, with the part's weight applied.
    values: np.ndarray

    def outcomes(self, rows: Rows) -> pd.DataFrame:
        """`bin_outcomes` of its cells."""
        cells = np.zeros(len(rows), np.intp)
        for item, column in zip(self.inputs, self.columns, strict=True):
            bins = column.apply(item.values(rows.frame[item.name])).astype(np.intp)
            cells = cells * bin_count(column) + bins
        return bin_outcomes(rows, cells, len(self.values), self.output)

    def described(self, train: pd.DataFrame, labels: _Labels) -> Iterator[Record]:
        """By cell, the fields of its bins, and its value."""
        axes = []
        for side, item, column in zip(("", "second_"), self.inputs, self.columns, strict=False):
            names = {"input": item.name, "label": labels.get(item.name, item.name)}
            bins = describe_bins(item, column, item.values(train[item.name]))
            axes.append([{side + key: one for key, one in (names | own).items()} for own in bins])
        for bins_of_cell, value in zip(product(*axes), self.values, strict=True):
            yield {key: one for own in bins_of_cell for key, one in own.items()} | {"value": value}


def _tables(model: Model) -> Iterator[_LookUp]:
    """For each output, the base and then the tables."""
    inputs = {item.name: item for item in model.inputs}
    for output in range(model.outputs):
        parts = [(p, cast(Additive, p.form)) for p in model.parts if p.output in (None, output)]
        base = sum(part.weight * form.intercept[0] for part, form in parts)
        yield _LookUp(output, [], [], np.array([base + np.log(model.smearing)]))
        for part, form in parts:
            for table in form.tables:
                columns = [cast(Binning, part.columns[position]) for position in table.columns]
                items = [inputs[column.input] for column in columns]
                yield _LookUp(output, items, columns, part.weight * table.values.ravel())


def _written_out(
    model: Model, tables: Iterable[_LookUp], task: Task, train: pd.DataFrame, labels: _Labels
) -> pd.DataFrame:
    """One row a cell. Each output's tables are numbered in `table`, from its base's 0."""
    records, number, recipe = [], 0, _recipe(model, task)
    for table in tables:
        number = number + 1 if table.inputs else 0
        group = task.classes[table.output] if task.name == "multiclass" else None
        start = {"class": group, "table": number, **_BASE, "bin": f"Every case. {recipe}"}
        records += [start | cell for cell in table.described(train, labels)]
    frame = pd.DataFrame(records, columns=["class", "table", *_BIN_FIELDS, *_SECOND, "value"])
    frame[_SECOND] = frame[_SECOND].astype(object).where(frame[_SECOND].notna(), None)
    return frame.astype(dict.fromkeys(["above", "up_to", "second_above", "second_up_to"], float))


def is_bagged(model: Model) -> bool:
    return len(model.parts) > model.outputs


def card_rows(model: Model, task: Task, train: pd.DataFrame, labels: _Labels) -> pd.DataFrame:
    """One row a bin. `value` is what it adds to the score; `points`, where the card has them.

    A bagged model lists each bag's tables.
    """
    frame = _written_out(model, _tables(model), task, train, labels)
    if model.points:
        start = model.points.offset * (frame["table"] == 0)
        points = (start - model.points.factor * frame["value"]).round().astype(int)
        frame.insert(list(frame).index("bin") + 1, "points", points)
    return frame.drop(columns=_SECOND)


def points_table(
    model: Model, details: FitDetails, train: Rows, test: Rows, labels: _Labels
) -> pd.DataFrame:
    """`card_rows`, with the rows in each bin and what the fit made of them.

    Counts are of rows; shares, rates, means, WoE and IV honour weights. `iv` is the bin's part of
    `input_iv`.
    """
    frames, cards = [], {} if is_bagged(model) else {group: fit.card for group, fit in details.fits}
    for table in _tables(model):
        card = cards.get(train.task.classes[table.output] if details.by_class else None) or {}
        trained = table.outcomes(train)
        observed = _observed("train", trained).join(_observed("test", table.outcomes(test)))
        frame = observed.assign(note="")
        if table.inputs and train.task.classifies:
            frame = frame.join(trained[_EVIDENCE]).assign(input_iv=trained["iv"].sum())
        if table.inputs and (facts := card.get(table.inputs[0].name)):
            frame = frame.assign(coefficient=facts.coefficient, note=facts.notes)
        frames.append(frame)
    figures = pd.concat(frames, ignore_index=True)
    fields = ["woe", "iv", "input_iv", *observed, "coefficient", "note"]
    return card_rows(model, train.task, train.frame, labels).join(figures.reindex(columns=fields))


def dropped_inputs(details: FitDetails, labels: _Labels) -> list[Record]:
    """Each input that a scorecard left out: `input`, `class`, `cause`, `reason`, `other` (the
    input it repeats, or None), and `information_value` or `variance_explained`."""
    return [
        {"class": group, **row.content(), "label": labels.get(row.input, row.input)}
        for group, fit in details.fits
        for row in fit.dropped or []
    ]


def glassbox_tables(model: Model, train: Rows, labels: _Labels) -> pd.DataFrame:
    """One row a cell. A two-way table's other input is in the fields that start with `second_`.

    A table's `importance` is how far it moves a training row's score from its mean, on average.
    """
    listed = []
    for table in _tables(model):
        observed = _observed("train", table.outcomes(train))
        shares, values = observed["train_share"].to_numpy(), table.values
        importance = shares @ np.abs(values - shares @ values) if table.inputs else np.nan
        title = " with ".join(labels.get(item.name, item.name) for item in table.inputs) or "Base"
        order = table.output, -importance if table.inputs else -np.inf
        listed.append((order, table, observed.assign(title=title, importance=importance)))
    _, tables, figures = zip(*sorted(listed, key=lambda one: one[0]), strict=True)
    frame = _written_out(model, tables, train.task, train.frame, labels)
    frame = frame.join(pd.concat(figures, ignore_index=True))
    return frame[list(dict.fromkeys(["class", "table", "title", "importance", *frame]))]


def _recipe(model: Model, task: Task) -> str:
    if points := model.points:
        shift = f"{'+' if points.offset < 0 else '-'} {abs(points.offset):.12g}"
        return f"The probability is 1 / (1 + exp((total points {shift}) / {points.factor:.12g}))."
    if task.name == "binary":
        return "The probability is 1 / (1 + exp(-total value))."
    if task.name == "multiclass":
        return "Take 1 / (1 + exp(-total value)) for each class, and divide by their sum."
    rule = "the total value, or 0 if that is negative" if model.limits else "the total value"
    if model.link == "exp" and model.limits:
        low, high = model.limits
        rule = f"exp(total value), kept between {low:.12g} and {high:.12g}"
    return f"The prediction is {rule}{f', times {task.exposure}' if task.exposure else ''}."


def _observed(part: str, outcomes: pd.DataFrame) -> pd.DataFrame:
    """The counts, shares and rates or means, named for their part of the rows."""
    return outcomes.drop(columns=_EVIDENCE, errors="ignore").add_prefix(f"{part}_")


def card_terms(table: pd.DataFrame, details: FitDetails, train: Rows, test: Rows) -> list[CardTerm]:
    """Each input's place in the regression, and its stability by the card's own bins.

    `table` is the `points_table` of a card that is not bagged.
    """
    sizes = [independent_rows(rows.weight, rows.groups) for rows in (train, test)]
    adds, terms = "points" if "points" in table else "value", []
    for group, fit in details.fits:
        own = table if group is None else table[table["class"] == group]
        for name, facts in (fit.card or {}).items():
            bins = own[own["input"] == name]
            before, now = bins["train_share"].to_numpy(), bins["test_share"].to_numpy()
            term = CardTerm(
                input=name,
                label=bins["label"].iloc[0],
                class_name=group,
                coefficient=facts.coefficient,
                standard_error=facts.standard_error,
                variance_inflation=facts.variance_inflation,
                psi=psi(before, now, *sizes),
                chance_psi=chance_psi(int((before + now > 0).sum()), *sizes),
                shift=(now - before) @ bins[adds].to_numpy(),
            )
            terms.append(term)
    return terms
