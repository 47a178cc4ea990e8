"""Give each column its role. A run follows params, and leaves out only what the rows prove.

Where a column only looks like a contact, an id or a date, the run stops and asks.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from scoreline.columns import identifiers
from scoreline.columns.identifiers import CONTACT, DATE
from scoreline.columns.record import INPUT, LEFT_OUT, ColumnRecord, is_date, is_number, type_of
from scoreline.columns.vocabulary import ends_in, says
from scoreline.core.errors import UserError
from scoreline.core.inputs import DIRECTIONS, Input, Inputs
from scoreline.core.names import NO, YES
from scoreline.core.texts import Texts
from scoreline.reading.rules import Account
from scoreline.splitting.data_account import DataAccount, RowAccount, outcome_figures
from scoreline.splitting.lineage import RANK_CORRELATION, Lineage
from scoreline.splitting.people import first_rows, grouping_keys
from scoreline.splitting.public_levels import ordered_levels, public_levels
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import ROW, Rows, sample_rows
from scoreline.statistics.disclosure import FEWEST_PEOPLE, fewest_people, people_by_level

_NEARLY_CONSTANT = 0.99
_COUNTED_ROWS, _CORRELATION_ROWS = 50_000, 10_000
_ROWS = 5_000
# Labels are better read as words once they are this many, and this share of the rows has one that
# is too rare to be learned whole.
_MANY_LABELS, _RARE_SHARE = 25, 0.1
# The share of cells that must have several words. Towns, of which a third may, stay labels.
_PHRASED, _PHRASED_LABELS = 0.3, 0.6
_PARTICLE = r"(?:de|del|la|van|von|der|da|di|bin|al)"
_CAPITALISED = rf"[(\"]*(?:\p{{Lu}}[\pL\pM'’-]*|{_PARTICLE})[.,)\"]*"
_NAME_SHAPE = rf"{_CAPITALISED}(?: +{_CAPITALISED}){{1,6}}|[\p{{Han}}\p{{Hangul}} ]{{2,5}}"
_FEW_PLAIN_WORDS = r"[\pL\pM'’.,-]+(?: +[\pL\pM'’.,-]+){0,3}"
# The end of an address in the United States or in Britain.
_POSTAL_SHAPE = r"(?is).*\b(?:[a-z]{2},? \d{5}(?:-\d{4})?|[a-z]{1,2}\d\w? \d[a-z]{2})"
CODES = "it looks like an id, since it holds codes or single words that nearly all differ"


def choose_inputs(
    lineage: Lineage, cleaning: Account, splitting: dict[str, Any]
) -> tuple[Inputs, DataAccount]:
    """The inputs, and the accounts of `clean` and `split` with one of every column added. It reads
    only the training rows."""
    rows, roles, frame = lineage.rows, lineage.roles, lineage.rows.frame
    names = [str(name) for name in frame if name[0] != "_"]
    declared = _declared(lineage)
    free = [name for name in names if name not in declared]
    left = lineage.carrying(free, "protected", "benchmark", "weight")
    left |= lineage.telling_duration(free)
    left |= _identifying([name for name in free if name not in left], lineage)
    texts = _texts(rows, [name for name in free if name not in left], roles)
    left |= {name: why for name, why in texts.items() if why}
    inputs = _inputs(rows, [name for name in free if name not in left], texts, roles)
    for item in inputs:
        if item.type == "category" and not item.levels and frame[item.name].notna().any():
            left[item.name] = f"no value of it is shared by {FEWEST_PEOPLE} unrelated cases"
    inputs = [item for item in inputs if item.name not in left]
    constant = [item.name for item in inputs if frame[item.name].nunique(dropna=False) == 1]
    # Of two copies the first stays, so one with a constraint or an order must come first.
    ranked = sorted(inputs, key=lambda item: (not item.monotone, not item.ordered))
    copies = _copies(frame, [item.name for item in ranked if item.name not in constant], texts)
    spare = dict.fromkeys(constant, "it never varies")
    spare |= {name: f"it copies {other}" for name, other in copies.items()}
    usable = [item for item in inputs if item.name not in spare]
    barred = {name: why for name, (_, why) in declared.items()} | left
    if not usable:
        left_out = "".join(f"\n  {name}: {why}" for name, why in (barred | spare).items())
        raise UserError(
            f"No column is left as an input. Look at `columns` in params.yaml.{left_out}"
        )
    parts = declared | {name: (LEFT_OUT, why) for name, why in (left | spare).items()}
    account = DataAccount(
        rows=RowAccount.of(cleaning, splitting),
        training_outcomes=outcome_figures(rows),
        inputs=[item.name for item in usable],
        not_inputs=barred,
        constant=constant,
        nearly_constant=dict(_nearly_constant(frame, usable)),
        copies=copies,
        near_copies=dict(_near_copies(frame, usable)),
        records=list(_records(names, parts, usable, lineage)),
        layout=cleaning.layout,
        columns=cleaning.columns,
    )
    unused = [item for item in inputs if item.name in spare]
    return Inputs(usable=usable, spare=unused, barred=barred), account


def _records(
    names: list[str], parts: dict[str, tuple[str, str]], usable: list[Input], lineage: Lineage
) -> Iterator[ColumnRecord]:
    """`parts` holds the role of each column that is no input, and why."""
    task, frame = lineage.rows.task, lineage.rows.frame
    types = {name: type_of(frame[name]) for name in names}
    types |= {item.name: "ordered" if item.ordered else item.type for item in usable}
    for name, kind in ({task.target: "category" if task.classifies else "number"} | types).items():
        role, why = parts.get(name, (INPUT, ""))
        yield ColumnRecord(name=name, origin=lineage.origin(name), type=kind, role=role, why=why)


def _declared(lineage: Lineage) -> dict[str, tuple[str, str]]:
    """As `Roles.declared`, with the keys to related tables."""
    roles, frame, found = lineage.roles, lineage.rows.frame, lineage.roles.declared
    for name, table in grouping_keys(lineage.rows, roles).items():
        found.setdefault(name, ("id", f"it is the key to {table}"))
    for name, table in lineage.history.key_columns.items():
        # A key's size means nothing, while a few labels, such as airports, may tell something.
        is_label = type_of(frame[name]) == "category" and not identifiers.suspicion(frame[name])
        if not is_label and name not in roles.listed("allow"):
            found.setdefault(name, ("key", f"it is the key to {table}"))
    return found


def _identifying(names: list[str], lineage: Lineage) -> dict[str, str]:
    """The dates that params make or use as parts, with the reason that they are no inputs. Any
    other column that looks like a contact, an id or a date stops the run."""
    frame, features, history = lineage.rows.frame, lineage.features, lineage.history
    made = {name for name in names if lineage.origin(name) in ("history", "feature")}
    found = suspects(frame, names, lineage.roles, made, first_rows(lineage.rows))
    used = made | features.sources(features.names) | history.read_by(history.summaries)
    dates = {name: why for name, why in found.items() if name in used and is_date(frame[name])}
    if undeclared := {name: why for name, why in found.items() if name not in dates}:
        raise UndeclaredError(undeclared, lineage.roles)
    return dates


def _texts(rows: Rows, names: list[str], roles: Roles) -> dict[str, str | None]:
    """The columns of text, each with the reason that no model can read it, if there is one."""
    frame, allowed = rows.frame, roles.listed("allow")
    if not any(entry.kind == "words" for entry in roles.params.candidates.values()):
        why = "it is free text (add a model of kind words to learn from it)"
        return {name: why for name in names if type_of(frame[name]) == "text"}
    labels = [name for name, kind in roles.mapped("types").items() if kind == "category"]
    return {
        name: None if name in allowed else why_not_words(frame[name], rows.groups)
        for name in names
        if name not in labels and holds_text(frame[name], rows.groups)
    }


def _inputs(rows: Rows, names: list[str], texts: Collection[str], roles: Roles) -> list[Input]:
    frame, special, monotone = rows.frame, roles.mapped("special"), roles.mapped("monotone")
    if monotone and roles.params.target.task == "multiclass":
        raise UserError("params.yaml: columns.monotone needs a binary or regression task.")
    inputs, orders = [], roles.mapped("order")
    for name in names:
        kind, direction = type_of(frame[name]), DIRECTIONS.get(monotone.get(name, ""), 0)
        fields: dict[str, Any]
        if name in orders:
            levels = ordered_levels(rows, name, orders[name])
            fields = {"type": "category", "levels": levels, "ordered": len(orders[name])}
        elif frame[name].dtype.kind in "fiM":
            fields = {"type": kind, "special": special.get(name, [])}
        elif direction:
            raise UserError(
                f"params.yaml: columns.monotone: {name} is a category, which has no order. "
                "List its levels under columns.order, from the lowest to the highest."
            )
        elif name in texts:
            protected = [frame[one] for one in roles.listed("protected")]
            fields = {"type": "text", "unread": protected_words(protected)}
        else:
            fields = {"type": "category", "levels": public_levels(rows, name)}
        inputs.append(Input(name=name, monotone=direction, **fields))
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
    is_near = np.tril(np.abs(centred.T @ centred), -1) >= RANK_CORRELATION
    for later, earlier in np.argwhere(is_near)[::-1]:
        yield names[later], names[earlier]


class UndeclaredError(UserError):
    """`suspects` look like contacts, ids or dates, and params do not say what they are."""

    def __init__(self, suspects: Mapping[str, str], roles: Roles) -> None:
        def line(key: str) -> str:
            names = [*getattr(roles.params.columns, key), *suspects]
            return f"  {key}: [{', '.join(names)}]"

        lines = ["params.yaml does not say what to do with these columns:"]
        lines += [f"  {name}: {why}" for name, why in suspects.items()]
        lines += ["To leave them out, write under columns:", line("exclude")]
        lines += ["For any that a model should use as it is, write:", line("allow")]
        if dates := [name for name, why in suspects.items() if why == DATE]:
            lines.append(date_advice(dates[0], roles.time))
        super().__init__("\n".join(lines))
        self.suspects = suspects


def date_advice(name: str, time: str | None) -> str:
    needed = "" if time else "name the case's date, say decided_on, as columns.time, and "
    feature = f"date_diff('day', {name}, {time or 'decided_on'})"
    return f"To learn from a date, {needed}add a feature such as {feature}."


def suspects(
    frame: pd.DataFrame,
    names: list[str],
    roles: Roles,
    made: Collection[str] = (),
    people: np.ndarray | None = None,
) -> dict[str, str]:
    """Those of `names` that look like a contact, an id or a date, each with the reason.

    The columns `made` by a formula may well count something. `people` are rows, one a person.
    """
    types, special, allowed = roles.mapped("types"), roles.mapped("special"), roles.listed("allow")
    in_file = np.argsort(frame[ROW].to_numpy()) if ROW in frame else np.arange(len(frame))
    time, found = frame.get(roles.time), {}
    for name in (name for name in names if name not in allowed and types.get(name) != "number"):
        column = frame[name].iloc[in_file]
        column = column[~column.isin(special[name])] if name in special else column
        if type_of(column) == "text":
            why = why_not_words(column)
            why = why if why in (CONTACT, CODES) and column.nunique() > 1 else None
        else:
            why = identifiers.suspicion(column, time)
        if not why and is_number(column) and people is not None and len(people) < len(frame):
            # A customer's number repeats with her rows.
            why = identifiers.why_serial(column[column.index.isin(people)])
        is_sure = why in (CONTACT, DATE, identifiers.DIGITS)
        # A table's only column is what the study is about, even if it runs 1, 2, 3.
        if why and (is_sure or not (name in made or name in types or len(names) == 1)):
            found[name] = why
    return found


def holds_text(column: pd.Series, groups: np.ndarray | None = None) -> bool:
    """Free text, or short texts such as titles, which were read as labels since some recur."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind not in "fiubM"
    codes = pd.factorize(column)[0]
    people = people_by_level(codes, groups)
    if len(people) <= _MANY_LABELS:
        return False
    rare = people[codes[codes >= 0]] < fewest_people(groups)
    if rare.mean() < _RARE_SHARE or _phrased(Texts.of(_some(column))) < _PHRASED_LABELS:
        return False
    return why_not_words(column, groups) is None


def why_not_words(column: pd.Series, groups: np.ndarray | None = None) -> str | None:
    """For a column that holds text: why no model may read it, if so."""
    cells = _some(column)
    texts = Texts.of(cells)
    if identifiers.is_contact(column):
        return CONTACT
    if _phrased(texts) < _PHRASED or cells.str.fullmatch(r"[!-~]+|\PL+").mean() > 0.8:
        return CODES
    if np.median(texts.lengths) < identifiers.PROSE and _is_personal(cells):
        return CONTACT
    fewest = fewest_people(groups)
    if texts.people(None).max() < fewest:
        return f"no word of it is used by {fewest} people"
    return None


def protected_words(columns: list[pd.Series]) -> list[str]:
    """Labels such as "female", by which a text could state what a protected column holds."""
    labelled = (one for one in columns if isinstance(one.dtype, pd.CategoricalDtype))
    labels = [one.dropna().unique() for one in labelled if one.nunique() <= _MANY_LABELS]
    texts = Texts.of(pd.Series([label for own in labels for label in own], dtype="str"))
    words = texts.terms.take(texts.frequencies[texts.lengths == 1].indices).to_pylist()
    return sorted(word for word in set(words) - YES - NO if not word.isdigit())


def _some(column: pd.Series) -> pd.Series:
    filled = column.dropna()
    return filled.iloc[sample_rows(len(filled), _ROWS)].astype("str")


def _phrased(texts: Texts) -> float:
    return float(np.sum(texts.lengths > 1) / max(1, len(texts.lengths)))


def _is_personal(cells: pd.Series) -> bool:
    """Whether short texts have the shape of names or addresses."""
    if says(cells.name, "thing"):
        return False
    shapes = [_NAME_SHAPE, _POSTAL_SHAPE]
    if ends_in(cells.name, "name"):
        shapes.append(_FEW_PLAIN_WORDS)
    return any(cells.str.fullmatch(f"(?:{one})").mean() > 0.7 for one in shapes)
