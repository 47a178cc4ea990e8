"""The rules by which a model file reads new rows."""

from collections.abc import Collection

import pandas as pd

from scoreline.features.history import History
from scoreline.features.outcome import Outcome
from scoreline.features.sql.typed_columns import column_type
from scoreline.reading.rules import ColumnRule, Reading
from scoreline.splitting.rows import Rows


def model_reading(
    reading: Reading, used: Collection[str], history: History, outcome: Outcome | None, rows: Rows
) -> Reading:
    """For the columns `used`, and those that they are made from. A file may also bring what the
    study made itself: history, the columns of lookups, and a derived outcome."""
    values = {*used, *history.read_by(history.summaries), *(outcome.row_columns if outcome else ())}
    needed = {*history.required, *history.compared, *(outcome.required if outcome else ())}
    tables = [*history.related, *(outcome.later.related if outcome else ())]
    keys = {name for table in tables if table.parent is None for name in table.other_key} - values
    rules = [
        _unlisted(rule) if rule.name in keys else rule
        for rule in reading.only({*used, *needed}).columns
    ]
    made = [_rule_for(name, rows.frame[name]) for name in history.names if name in used]
    if outcome is not None:
        labels = pd.Series([label for side in rows.task.labels for label in side], dtype="str")
        made.append(_rule_for(outcome.name, labels if rows.task.classifies else pd.Series(rows.y)))
    headers = reading.headers | {rule.name: rule.name for rule in made}
    return reading.model_copy(update={"columns": [*rules, *made], "headers": headers})


def _unlisted(rule: ColumnRule) -> ColumnRule:
    """A key that is no input needs no list of its labels, which may each name a person."""
    return ColumnRule(name=rule.name, header=rule.header, type="text") if rule.spellings else rule


def _rule_for(name: str, column: pd.Series) -> ColumnRule:
    kind = column_type(column)
    labels = column.dropna().unique() if kind == "category" else []
    spellings = {str(label): str(label) for label in labels}
    return ColumnRule(name=name, header=name, type=kind, spellings=spellings)
