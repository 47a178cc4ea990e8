"""Decide on the training rows which columns are inputs."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.inputs import DIRECTIONS, Input, Inputs
from scoreline.splitting.absolute_dates import holds_dates, mirrors_time
from scoreline.splitting.data_account import ColumnFindings
from scoreline.splitting.lineage import ROLE_WORDS, Lineage, first_rows
from scoreline.splitting.people import identifies_people
from scoreline.splitting.public_levels import FEWEST_PEOPLE, ordered_levels, public_levels
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import ROW, Rows, sample_rows
from scoreline.splitting.serial_numbers import why_serial
from scoreline.splitting.text_columns import holds_text, protected_words, why_not_words

_NEARLY_CONSTANT = 0.99
_NEAR_COPY = 0.995
_COUNTED_ROWS, _CORRELATION_ROWS = 50_000, 10_000


def choose_inputs(lineage: Lineage) -> tuple[Inputs, ColumnFindings]:
    """The inputs, and an account of the columns that are not or that deserve a look."""
    rows, roles, frame = lineage.rows, lineage.roles, lineage.rows.frame
    # A key's size means nothing, while a few labels, such as airports, may well tell something.
    keys = {n: to for n, to in lineage.history.key_columns.items() if frame[n].dtype.kind == "f"}
    barred = {name: f"it is the key to {table}" for name, table in keys.items()} | _barred(roles)
    barred |= lineage.telling_duration(name for name in frame if name[0] != "_")
    free = [str(name) for name in frame if name not in barred and name[0] != "_"]
    texts = _texts(rows, free, roles)
    barred |= {name: why for name, why in texts.items() if why}
    barred |= dict(_unlearnable(frame[[name for name in free if name not in texts]]))
    inputs = _inputs(rows, [name for name in free if name not in barred], texts, roles)
    barred |= lineage.carrying([item.name for item in inputs], "protected", "benchmark", "weight")
    barred |= _identifying([item for item in inputs if item.name not in barred], lineage)
    inputs = [item for item in inputs if item.name not in barred]
    # Of two copies the first stays, so one with a constraint or an order must come first.
    ranked = sorted(inputs, key=lambda item: (not item.monotone, not item.ordered))
    copies = _copies(frame, [item.name for item in ranked], texts)
    constant = [item.name for item in inputs if frame[item.name].nunique(dropna=False) == 1]
    usable = [item for item in inputs if item.name not in copies and item.name not in constant]
    if not usable:
        left_out = "".join(f"\n  {name}: {why}" for name, why in barred.items())
        raise UserError(
            f"No column is left as an input. Look at `columns` in params.yaml.{left_out}"
        )
    account = ColumnFindings(
        inputs=[item.name for item in usable],
        not_inputs=barred,
        constant=constant,
        nearly_constant=dict(_nearly_constant(frame, usable)),
        copies={name: of for name, of in copies.items() if name not in constant},
        near_copies=dict(_near_copies(frame, usable)),
    )
    spare = [item for item in inputs if item not in usable]
    return Inputs(usable=usable, spare=spare, barred=barred), account


def _barred(roles: Roles) -> dict[str, str]:
    words = reversed(ROLE_WORDS.items())
    barred = {name: f"it is {role}" for key, role in words for name in roles.listed(key)}
    barred[roles.target] = "it is the target"
    if roles.exposure:
        barred[roles.exposure] = "it is the exposure"
    if roles.params.split.method in ("group", "column"):
        barred.setdefault(roles.split_column, "it decides the split")
    return barred


def _identifying(inputs: list[Input], lineage: Lineage) -> dict[str, str]:
    """Columns that only tell which row, person or day it is."""
    rows, allowed = lineage.rows, lineage.roles.listed("allow")
    in_file = np.argsort(rows.frame[ROW].to_numpy(), kind="stable")
    people = in_file[np.isin(in_file, first_rows(rows))]
    made = {*lineage.features.names, *lineage.history.names}
    time, sample = lineage.roles.time, sample_rows(len(rows), _CORRELATION_ROWS)
    found = {}
    for item in inputs:
        column = rows.frame[item.name]
        if item.type != "text" and identifies_people(column):
            found[item.name] = "it identifies people"
        elif item.name not in allowed and holds_dates(column, item.special):
            found[item.name] = _why_no_date(item, time)
        elif (
            time
            and item.name not in (*allowed, *made)
            and mirrors_time(column.iloc[sample], rows.frame[time].iloc[sample])
        ):
            found[item.name] = (
                f"it only counts the time to or from {time} (if not, add it to columns.allow)"
            )
        elif item.type == "category" and not item.levels and column.notna().any():
            found[item.name] = f"each value names someone, or under {FEWEST_PEOPLE} people share it"
        # A table's only column is what the study is about, even if it runs 1, 2, 3.
        elif item.type == "number" and item.name not in (*allowed, *made) and len(inputs) > 1:
            values = item.values(column)
            why = why_serial(values[in_file[:_COUNTED_ROWS]])
            # A customer's number repeats with her rows.
            if why is None and len(people) < len(rows):
                why = why_serial(values[people[:_COUNTED_ROWS]])
            if why:
                found[item.name] = f"{why} (if it is a quantity, add it to columns.allow)"
    return found


def _why_no_date(item: Input, time: str | None) -> str:
    needs = [] if item.type == "date" else ["once it is read as a date"]
    needs += [] if time else ["with the case's date as columns.time"]
    feature = f"date_diff('day', {item.name}, {time or 'decided_on'})"
    return (
        "it is a date, which will not mean the same next year (use its distance from the case's "
        f"date: {''.join(f'{need}, ' for need in needs)}add the feature {feature}; or keep it "
        "with columns.allow)"
    )


def _texts(rows: Rows, names: list[str], roles: Roles) -> dict[str, str | None]:
    """In a study with a `words` model: the columns of text, each with any reason against it."""
    if not any(entry.kind == "words" for entry in roles.params.candidates.values()):
        return {}
    labels = [name for name, kind in roles.mapped("types").items() if kind == "category"]
    return {
        name: why_not_words(rows.frame[name], rows.groups)
        for name in names
        if name not in labels and holds_text(rows.frame[name], rows.groups)
    }


def _unlearnable(frame: pd.DataFrame) -> Iterator[tuple[str, str]]:
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.nunique()
            if levels > 25 and levels > 0.8 * column.count():
                yield str(name), "nearly every row has its own value"
        elif column.dtype.kind not in "fiM":
            hint = "" if why_not_words(column) else " (add a model of kind words to learn from it)"
            yield str(name), f"it is free text{hint}"


def _inputs(rows: Rows, names: list[str], texts: Collection[str], roles: Roles) -> list[Input]:
    frame, special, monotone = rows.frame, roles.mapped("special"), roles.mapped("monotone")
    if monotone and roles.params.target.task == "multiclass":
        raise UserError("params.yaml: columns.monotone needs a binary or regression task.")
    inputs, orders = [], roles.mapped("order")
    for name in names:
        fields: dict[str, Any] = {"type": "date" if frame[name].dtype.kind == "M" else "number"}
        if name in orders:
            fields = {"type": "category", "levels": ordered_levels(rows, name, orders[name])}
            fields["ordered"] = len(orders[name])
            fields["monotone"] = DIRECTIONS.get(monotone.get(name, ""), 0)
        elif name in texts and name not in monotone:
            protected = [frame[one] for one in roles.listed("protected")]
            fields = {"type": "text", "unread": protected_words(protected)}
        elif frame[name].dtype.kind not in "fiM":
            if name in monotone:
                raise UserError(
                    f"params.yaml: columns.monotone: {name} is a category, which has no order. "
                    "List its levels under columns.order, from the lowest to the highest."
                )
            fields = {"type": "category", "levels": public_levels(rows, name)}
        else:
            fields["special"] = special.get(name, [])
            fields["monotone"] = DIRECTIONS.get(monotone.get(name, ""), 0)
        inputs.append(Input(name=name, **fields))
    return inputs


def _copies(frame: pd.DataFrame, names: list[str], texts: Collection[str]) -> dict[str, str]:
    """Columns that repeat an earlier one: the same numbers, or the same grouping of the rows."""
    first: dict[int, str] = {}
    copies = {}
    for name in names:
        values = frame[name]
        # Any two texts set each row apart, and yet their words differ.
        if name not in texts and (values.dtype.kind not in "fM" or values.nunique() <= 2):
            values = pd.Series(pd.factorize(values)[0])
        digest = hash(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())
        if first.setdefault(digest, name) != name:
            copies[name] = first[digest]
    return copies


def _nearly_constant(frame: pd.DataFrame, inputs: list[Input]) -> Iterator[tuple[str, float]]:
    rows = sample_rows(len(frame), _COUNTED_ROWS)
    for item in inputs:
        share = frame[item.name].iloc[rows].value_counts(normalize=True, dropna=False).iloc[0]
        if share >= _NEARLY_CONSTANT:
            yield item.name, share


def _near_copies(frame: pd.DataFrame, inputs: list[Input]) -> Iterator[tuple[str, str]]:
    """These stay inputs: the small difference between two such columns can be the signal."""
    names = [item.name for item in inputs if item.type == "number"]
    ranks = frame[names].iloc[sample_rows(len(frame), _CORRELATION_ROWS)].rank(pct=True)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    centred = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    for later, earlier in np.argwhere(np.tril(np.abs(centred.T @ centred), -1) >= _NEAR_COPY)[::-1]:
        yield names[later], names[earlier]
