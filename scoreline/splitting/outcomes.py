"""From the target column to the task, and each row's outcome and weight."""

import numpy as np
import pandas as pd

from scoreline.core import limits
from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import YES, category_key
from scoreline.core.schema import Label, Target
from scoreline.core.tasks import Task
from scoreline.splitting.rows import ROW


def find_task(column: pd.Series, target: Target) -> Task:
    name = str(column.name)
    if target.task == "regression":
        return Task(name="regression", target=name)
    labels = sorted(column.dropna().unique().tolist(), key=_label_order)
    if len(labels) < 2:
        raise UserError(
            f'The target "{name}" needs two labels, but has: {listing(labels) or "none"}.'
        )
    if len(labels) > limits.CLASSES:
        raise UserError(
            f'The target "{name}" has {len(labels):,} labels, past the limit of {limits.CLASSES}. '
            "If it is a quantity, set target.task to regression in params.yaml."
        )
    if target.task == "multiclass":
        return Task(name="multiclass", target=name, labels=[[label] for label in labels])
    sides, exits = _two_sides(labels, target), _matching(target.exit, labels, "target.exit")
    if both := [label for label in exits if label in sides[1]]:
        raise UserError(f"params.yaml: target.positive and target.exit share {listing(both)}.")
    return Task(name="binary", target=name, labels=sides, exits=exits)


def _label_order(label: str) -> tuple[float, str]:
    return (float(label) if label.removeprefix("-").isdecimal() else np.inf, category_key(label))


def _matching(wanted: list[Label], labels: list[str], where: str) -> list[str]:
    by_key = {category_key(label): label for label in labels}
    for label in wanted:
        if category_key(label) not in by_key:
            raise unknown(f"params.yaml: {where}", label, labels, "label of the target")
    return list(dict.fromkeys(by_key[category_key(label)] for label in wanted))


def _two_sides(labels: list[str], target: Target) -> list[list[str]]:
    events = _matching(target.positive, labels, "target.positive")
    events = events or [label for label in labels if category_key(label) in YES][:1]
    if not events:
        raise UserError(f"params.yaml: set target.positive to the event: {listing(labels)}.")
    others = _matching(target.negative, labels, "target.negative")
    rest = [label for label in labels if label not in events]
    if target.duration and rest:
        # An unfinished case is a non-event for as long as it was watched.
        return [rest, events]
    if not others and len(rest) != 1:
        raise UserError(
            f"params.yaml: set target.negative to the labels that mean no event, among: "
            f"{listing(rest) or 'none left'}. Rows with another label are set aside as unfinished. "
            "To learn from those too, set target.duration."
        )
    if both := [label for label in others if label in events]:
        raise UserError(f"params.yaml: target.positive and target.negative share {listing(both)}.")
    return [others or rest, events]


def outcomes(column: pd.Series, task: Task) -> np.ndarray:
    """Each row's `y`; NaN where the target is blank, or a label of no class."""
    if not task.classifies:
        return column.to_numpy(float)
    classes = {category_key(name): y for y, names in enumerate(task.labels) for name in names}
    labels = pd.Categorical(column)
    found = [classes.get(category_key(label), np.nan) for label in labels.categories]
    return np.array([*found, np.nan], dtype=float)[labels.codes]


def weights(frame: pd.DataFrame) -> np.ndarray:
    """`frame` holds the rows' numbers and, if the study has one, the column of weights."""
    column = frame.columns[-1]
    if column == ROW:
        return np.ones(len(frame))
    if frame[column].dtype != float:
        raise UserError(f'params.yaml: columns.weight: "{column}" is not a number column.')
    refuse_cells(frame, column, "weight", ~(frame[column].to_numpy() >= 0))
    return frame[column].to_numpy()


def refuse_cells(frame: pd.DataFrame, column: str, noun: str, is_bad: np.ndarray) -> None:
    """Stop at the first of the rows whose weight or duration is no number from 0 up."""
    if len(bad := frame[is_bad]):
        found = "a blank" if np.isnan(value := bad[column].iloc[0]) else f"{value:g}"
        raise UserError(
            f'Data row {bad[ROW].iloc[0]}, column "{column}": a {noun} must be 0 or more, but '
            f"found {found} (first of {len(bad)} such cells). Correct them, or leave them out."
        )
