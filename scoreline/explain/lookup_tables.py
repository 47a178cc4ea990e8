"""A scorecard or a glassbox, written out so that a person can work out any score by hand.

Each table has a base row, whose `bin` says what to do with the total. A case takes the base and
one row of each table. `class` is set for a multiclass model, which has a total for each class.
"""

import json
import math
from collections.abc import Iterator, Mapping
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
from scoreline.kinds.scorecard.woe import information_values, weight_of_evidence
from scoreline.model.columns import Bins, Lookup
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.splitting.rows import Rows
from scoreline.statistics.estimates import independent_rows
from scoreline.statistics.formulas import chance_psi, psi
from scoreline.training.candidates import CardInput, FitDetails

# What each bin of a look-up table holds: in words, and in fields that a program can match.

_LEVELS_IN_WORDS = 8
# Larger whole numbers are mostly amounts, which may yet come with cents.
_LARGEST_COUNT = 1_000


def describe_bins(item: Input, column: Binning, seen: np.ndarray) -> list[dict[str, Any]]:
    """By bin: its words and what it holds. `seen` are the input's values in training.

    A value belongs to the bin that lists it in `values` (levels or special codes, as JSON). Any
    other number belongs to the bin with `range` that is `above` one bound and `up_to` the other;
    an empty bound is open. Blanks and unseen levels belong to the bin with `blank`.
    """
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
    if item.type != "category":
        return [f"code {code}" for code in values]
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


# A scorecard or a glassbox, written out so that a person can work out any score by hand.

# Some columns of one row of a table.
Record = dict[str, Any]

_BIN_FIELDS = ["input", "label", "bin", "range", "above", "up_to", "values", "blank"]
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
    records, fits = [], dict(details.fits)
    for output in range(model.outputs):
        fit = fits.get(train.task.classes[output] if details.by_class else None)
        card = fit.card if fit and fit.card and not is_bagged(model) else {}
        overall = _outcomes("train", train, output)[0] | _outcomes("test", test, output)[0]
        records.append(overall | {"note": ""})
        for table in _tables(model, output):
            cells, size = table.cells(train), len(table.values)
            parts = zip(
                _evidence(train, output, cells, size),
                _outcomes("train", train, output, cells, size),
                _outcomes("test", test, output, table.cells(test), size),
                _fitted(card.get(table.inputs[0].name), size),
                strict=True,
            )
            records += [a | b | c | d for a, b, c, d in parts]
    fields = ["woe", "iv", "input_iv", *overall, "coefficient", "note"]
    return card_rows(model, train.task, train.frame, labels).join(
        pd.DataFrame(records, columns=fields)
    )


def _fitted(facts: CardInput | None, size: int) -> list[Record]:
    if facts is None:
        return [{"note": ""}] * size
    return [{"coefficient": facts.coefficient, "note": note} for note in facts.notes]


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
        overall = _outcomes("train", train, output)[0]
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
    cells, size = table.cells(train), len(table.values)
    shares = np.bincount(cells, train.weight, size) / train.weight.sum()
    heading = {
        "title": " with ".join(labels.get(item.name, item.name) for item in table.inputs),
        "importance": shares @ np.abs(table.values - shares @ table.values),
    }
    outcomes, rows = _outcomes("train", train, output, cells, size), []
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


def _tally(rows: Rows, output: int, cells: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """By cell: weight, scaled to a mean of 1 a row as in the fit, and the weighted outcome."""
    y = rows.y == output if rows.task.name == "multiclass" else rows.y
    weight = rows.weight * len(rows) / (rows.weight.sum() or 1)
    return np.bincount(cells, weight, size), np.bincount(cells, weight * y, size)


def _outcomes(
    name: str, rows: Rows, output: int, cells: np.ndarray | None = None, size: int = 1
) -> list[Record]:
    """By cell, or for all rows: their count, their share, and their event rate or mean outcome."""
    cells = np.zeros(len(rows), dtype=np.intp) if cells is None else cells
    weights, sums = _tally(rows, output, cells, size)
    means = sums / np.where(weights > 0, weights, np.nan)
    field = f"{name}_rate" if rows.task.classifies else f"{name}_mean"
    counts = np.bincount(cells, minlength=size)
    return [
        {f"{name}_count": count, f"{name}_share": share, field: mean}
        for count, share, mean in zip(counts, weights / (weights.sum() or 1), means, strict=True)
    ]


def _evidence(train: Rows, output: int, cells: np.ndarray, size: int) -> list[Record]:
    if not train.task.classifies:
        return [{}] * size
    rows, events = _tally(train, output, cells, size)
    woe = weight_of_evidence(rows, events, events.sum() / rows.sum())
    parts = information_values(rows, events)
    return [{"woe": w, "iv": iv, "input_iv": parts.sum()} for w, iv in zip(woe, parts, strict=True)]


# Each input of a scorecard: its place in the regression, and its stability by the card's bins.


def card_terms(table: pd.DataFrame, details: FitDetails, train: Rows, test: Rows) -> list[CardTerm]:
    """From the `points_table` of a card that is not bagged."""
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
