"""A scorecard or a glassbox, written out so that a person can work out any score by hand.

Each table has a base row, whose `bin` says what to do with the total. A case takes the base and
one row of each table. `class` is set for a multiclass model, which has a total for each class.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input
from scoreline.core.tasks import Task
from scoreline.explain.bins import bin_outcomes, describe_bins
from scoreline.explain.explained import CardTerm
from scoreline.kinds.fine_bins import Binning, bin_count
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.splitting.rows import Rows
from scoreline.statistics.formulas import chance_psi, psi
from scoreline.statistics.intervals import independent_rows
from scoreline.training.candidates import FitDetails

# Some columns of one row of a table.
Record = dict[str, Any]
_Labels = Mapping[str, str]

_BIN_FIELDS = ["input", "label", "bin", "range", "above", "up_to", "values", "blank"]
_SECOND = [f"second_{field}" for field in _BIN_FIELDS]
_EVIDENCE = ["woe", "iv"]
_BASE = {"input": "", "label": "Base", "range": False, "values": "[]", "blank": False}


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
