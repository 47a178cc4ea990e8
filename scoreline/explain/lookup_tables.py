"""A scorecard or a glassbox, written out so that a person can work out any score by hand.

Each table has a base row, whose `bin` says what to do with the total. A case takes the base and
one row of each table. `class` is set for a multiclass model, which has a total for each class.
"""

from collections.abc import Iterator, Mapping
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

_BIN_FIELDS = ["input", "label", "bin", "range", "above", "up_to", "values", "blank"]
_EVIDENCE = ["woe", "iv"]
_BASE = {"input": "", "label": "Base", "range": False, "values": "[]", "blank": False}


@dataclass(frozen=True)
class _LookUp:
    inputs: list[Input]
    columns: list[Binning]
    # By cell, flattened, with the part's weight applied.
    values: np.ndarray

    def cells(self, rows: Rows) -> np.ndarray:
        bins = [
            column.apply(item.values(rows.frame[item.name])).astype(np.intp)
            for item, column in zip(self.inputs, self.columns, strict=True)
        ]
        return np.ravel_multi_index(bins, [bin_count(column) for column in self.columns])

    def described(
        self, train: pd.DataFrame, labels: Mapping[str, str]
    ) -> Iterator[tuple[Record, ...]]:
        """By cell, the bin of each input."""
        axes = []
        for item, column in zip(self.inputs, self.columns, strict=True):
            names = {"input": item.name, "label": labels.get(item.name, item.name)}
            seen = item.values(train[item.name])
            axes.append([names | words for words in describe_bins(item, column, seen)])
        return product(*axes)


def is_bagged(model: Model) -> bool:
    return len(model.parts) > model.outputs


def card_rows(
    model: Model, task: Task, train: pd.DataFrame, labels: Mapping[str, str]
) -> pd.DataFrame:
    """One row a bin. `value` is what it adds to the score; `points`, where the card has them.

    A bagged model lists each bag's tables, numbered in `table`.
    """
    records = []
    for output in range(model.outputs):
        group = {"class": task.classes[output] if task.name == "multiclass" else None}
        records.append(group | _base_row(model, task, output))
        for number, table in enumerate(_tables(model, output), 1):
            for (words,), value in zip(table.described(train, labels), table.values, strict=True):
                records.append(group | words | {"table": number, "value": value})
    fields = ["class", "table", *_BIN_FIELDS, "value"]
    frame = pd.DataFrame(records, columns=fields).astype({"above": float, "up_to": float})
    if model.points:
        start = model.points.offset * (frame["table"] == 0)
        points = (start - model.points.factor * frame["value"]).round().astype(int)
        frame.insert(fields.index("bin") + 1, "points", points)
    return frame


def points_table(
    model: Model, details: FitDetails, train: Rows, test: Rows, labels: Mapping[str, str]
) -> pd.DataFrame:
    """`card_rows`, with the rows in each bin and what the fit made of them.

    Counts are of rows; shares, rates, means, WoE and IV honour weights. `iv` is the bin's part of
    `input_iv`.
    """
    frames, fits = [], dict(details.fits)
    for output in range(model.outputs):
        fit = fits.get(train.task.classes[output] if details.by_class else None)
        card = fit.card if fit and fit.card and not is_bagged(model) else {}
        for table in [None, *_tables(model, output)]:
            trained, tested = (_outcomes(rows, output, table) for rows in (train, test))
            observed = _observed("train", trained).join(_observed("test", tested))
            frame = observed.assign(note="")
            if table and train.task.classifies:
                frame = frame.join(trained[_EVIDENCE]).assign(input_iv=trained["iv"].sum())
            if table and (facts := card.get(table.inputs[0].name)):
                frame = frame.assign(coefficient=facts.coefficient, note=facts.notes)
            frames.append(frame)
    figures = pd.concat(frames, ignore_index=True)
    fields = ["woe", "iv", "input_iv", *observed, "coefficient", "note"]
    return card_rows(model, train.task, train.frame, labels).join(figures.reindex(columns=fields))


def dropped_inputs(details: FitDetails, labels: Mapping[str, str]) -> list[Record]:
    """Each input that a scorecard left out: `input`, `class`, `cause`, `reason`, `other` (the
    input it repeats, or None), and `information_value` or `variance_explained`."""
    return [
        {"class": group, **row.content(), "label": labels.get(row.input, row.input)}
        for group, fit in details.fits
        for row in fit.dropped or []
    ]


def glassbox_tables(model: Model, train: Rows, labels: Mapping[str, str]) -> pd.DataFrame:
    """One row a cell. A two-way table's other input is in the fields that start with `second_`.

    A table's `importance` is how far it moves a training row's score from its mean, on average.
    """
    records, task = [], train.task
    for output in range(model.outputs):
        group = {"class": task.classes[output] if task.name == "multiclass" else None}
        (overall,) = _observed("train", _outcomes(train, output)).to_dict("records")
        records.append(group | _base_row(model, task, output) | {"title": "Base"} | overall)
        listed = [_cell_rows(table, train, output, labels) for table in _tables(model, output)]
        listed.sort(key=lambda rows: -rows[0]["importance"])
        for number, rows in enumerate(listed, 1):
            records += [group | {"table": number} | row for row in rows]
    second = [f"second_{field}" for field in _BIN_FIELDS]
    fields = ["class", "table", "title", "importance", *_BIN_FIELDS, *second, "value", *overall]
    frame = pd.DataFrame(records, columns=fields)
    for field in second:
        frame[field] = frame[field].astype(object).where(frame[field].notna(), None)
    bounds = ["above", "up_to", "second_above", "second_up_to"]
    return frame.astype(dict.fromkeys(bounds, float))


def _cell_rows(table: _LookUp, train: Rows, output: int, labels: Mapping[str, str]) -> list[Record]:
    observed = _observed("train", _outcomes(train, output, table))
    shares = observed["train_share"].to_numpy()
    heading = {
        "title": " with ".join(labels.get(item.name, item.name) for item in table.inputs),
        "importance": shares @ np.abs(table.values - shares @ table.values),
    }
    outcomes, rows = observed.to_dict("records"), []
    for place, (first, *others) in enumerate(table.described(train.frame, labels)):
        second = {f"second_{field}": value for words in others for field, value in words.items()}
        rows.append(heading | first | second | {"value": table.values[place]} | outcomes[place])
    return rows


def _forms(model: Model, output: int) -> Iterator[tuple[float, Additive, list[Binning]]]:
    for part in model.parts:
        if part.output in (None, output):
            yield part.weight, cast(Additive, part.form), cast(list[Binning], part.columns)


def _tables(model: Model, output: int) -> Iterator[_LookUp]:
    inputs = {item.name: item for item in model.inputs}
    for weight, form, design in _forms(model, output):
        for table in form.tables:
            columns = [design[position] for position in table.columns]
            items = [inputs[column.input] for column in columns]
            yield _LookUp(items, columns, weight * table.values.ravel())


def _base_row(model: Model, task: Task, output: int) -> Record:
    base = sum(weight * form.intercept[0] for weight, form, _ in _forms(model, output))
    value = base + np.log(model.smearing)
    return _BASE | {"table": 0, "value": value, "bin": f"Every case. {_recipe(model, task)}"}


def _recipe(model: Model, task: Task) -> str:
    if points := model.points:
        shift = f"{'+' if points.offset < 0 else '-'} {abs(points.offset):.12g}"
        return f"The probability is 1 / (1 + exp((total points {shift}) / {points.factor:.12g}))."
    if task.name == "binary":
        return "The probability is 1 / (1 + exp(-total value))."
    if task.name == "multiclass":
        return "Take 1 / (1 + exp(-total value)) for each class, and divide by their sum."
    rule = "the total value" + ", or 0 if that is negative" * bool(model.limits)
    if model.link == "exp" and model.limits:
        low, high = model.limits
        rule = f"exp(total value), kept between {low:.12g} and {high:.12g}"
    return f"The prediction is {rule}{f', times {task.exposure}' if task.exposure else ''}."


def _outcomes(rows: Rows, output: int, table: _LookUp | None = None) -> pd.DataFrame:
    """`bin_outcomes` of a table's cells or, for the base row, of all rows together."""
    if table is None:
        return bin_outcomes(rows, np.zeros(len(rows), np.intp), 1, output)
    return bin_outcomes(rows, table.cells(rows), len(table.values), output)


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
            terms.append(
                CardTerm(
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
            )
    return terms
