"""Read a whole file, deciding each column's type and accounting for what changed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError, unknown
from scoreline.core.names import column_key, find_column, match_column, snake_case
from scoreline.core.schema import Columns, Params, Source
from scoreline.reading.cells.conventions import shown_by
from scoreline.reading.cells.dates import is_format
from scoreline.reading.doubts import Doubt, Place, first_doubts, printable, quoted
from scoreline.reading.draft import AMOUNT, DURATION, TIME, Draft
from scoreline.reading.files.content import Expected
from scoreline.reading.files.formats import open_grid
from scoreline.reading.files.grid import Batch, Grid, skipped_note
from scoreline.reading.rules import (
    FIRST_YEAR,
    Account,
    ColumnAccount,
    ColumnRule,
    ColumnType,
    Reading,
    unique_names,
)

_TYPES = (*get_args(ColumnType), DURATION)


class Hints(Columns):
    """What params say of a file's columns, named as in the file, in snake_case or as renamed."""

    target: str | None = None
    task: str | None = None
    rename: Mapping[str, str] = {}
    missing: Sequence[str] = ()
    unreadable: Sequence[str] = ()  # columns whose odd cells are blanks
    derived: Sequence[str] = ()  # features and history: they do not exist yet
    related: Sequence[str] = ()  # tables, whose columns are named after them
    as_of: bool = False  # its times are compared with those of other rows

    @classmethod
    def from_params(cls, params: Params) -> "Hints":
        return cls(
            **dict(params.columns),
            target=None if params.target.derive else params.target.column,
            task=params.target.task,
            rename=params.clean.rename,
            missing=params.clean.missing,
            unreadable=list(params.clean.unreadable),
            derived=[*params.history, *params.features],
            related=list(params.related),
            as_of=bool(params.related or params.history),
        )

    def renamed(self, headers: dict[str, str]) -> list[str]:
        """The names in `headers` after `clean.rename`."""
        new = {
            _find(old, headers, "clean.rename"): snake_case(name)
            for old, name in self.rename.items()
        }
        names = [new.get(name, name) for name in headers]
        for old, name in new.items():
            if not name or names.count(name) > 1:
                fault = f'another column is called "{name}"' if name else "it needs a letter"
                raise UserError(
                    f"params.yaml: clean.rename.{old}: {fault}. Choose another new name."
                )
        return names

    def in_file(self, names: Iterable[str | None], headers: dict[str, str], key: str) -> list[str]:
        """Final names for those of `names` that are not features or history."""
        ours = (name for name in names if name and not self.is_related(name, headers))
        return [_find(name, headers, key) for name in ours if not self._later(name)]

    def asked_types(self, headers: dict[str, str]) -> dict[str, str]:
        """For each column whose type is not left to its cells: a type, a format, TIME or AMOUNT."""
        asked = dict.fromkeys(self.in_file(self.id, headers, "columns.id"), "text")
        asked |= dict.fromkeys(self.in_file([self.time], headers, "columns.time"), TIME)
        keys = {column_key(spelling) for pair in headers.items() for spelling in pair}
        for name, wanted in self.types.items():
            if wanted not in _TYPES and not is_format(wanted):
                allowed = [*_TYPES, 'a date format such as "%d/%m/%Y"']
                raise unknown(f"params.yaml: columns.types.{name}", wanted, allowed, "type")
            if self.is_related(name, headers):
                continue
            # A format can only be about the file's cells, even if a feature replaces them.
            if not self._later(name) or (is_format(wanted) and column_key(name) in keys):
                asked[_find(name, headers, "columns.types")] = wanted
        amounts = self.in_file([self.weight], headers, "columns.weight")
        for name in self.in_file([self.target], headers, "target.column"):
            if self.task == "regression":
                amounts.append(name)
            elif self.task:
                asked[name] = "category"
        return asked | {
            name: AMOUNT for name in amounts if asked.get(name) not in ("number", DURATION)
        }

    def forgiven(self, headers: dict[str, str]) -> set[str]:
        """The columns under `clean.unreadable`. A feature may go on to replace one."""
        ours = (name for name in self.unreadable if not self.is_related(name, headers))
        return {_find(name, headers, "clean.unreadable") for name in ours}

    def is_related(self, name: str, headers: dict[str, str]) -> bool:
        """Whether it is a related table's column, such as `customers.sex`, and not the file's."""
        if not snake_case(name).startswith(tuple(f"{table}_" for table in self.related)):
            return False
        return match_column(name, headers, zip(headers.values(), headers, strict=True)) is None

    def _later(self, name: str) -> bool:
        return snake_case(name) in map(snake_case, self.derived)


def _find(name: str, headers: dict[str, str], key: str) -> str:
    return find_column(name, headers, key, zip(headers.values(), headers, strict=True))


@dataclass(frozen=True)
class TypedFile:
    """A file's cells as values, with the rules that read them."""

    frame: pd.DataFrame
    reading: Reading
    account: Account
    doubts: list[Doubt]

    def require_rows(self, name: str) -> None:
        if self.frame.empty:
            raise UserError(f"{name} has a header but no rows. Export it again.")


def read_table(
    path: Path,
    source: Source | None = None,
    hints: Hints | None = None,
    *,
    name: str | None = None,
    taking: Callable[[Grid], Batch] = Grid.whole,
) -> TypedFile:
    """The typed table in a file. Check its `doubts`: a column in doubt is left as text.

    Only a file that is no table, or a hint that fits no column, raises a UserError.
    Messages call the file `name`, if one is given. `taking` may choose some of its rows.
    """
    source, hints = source or Source(path=str(path)), hints or Hints()
    grid = open_grid(path, source, Expected(required=[hints.target or ""]), name)
    whole = taking(grid)
    cells, rows = dict(enumerate(whole.cells.columns)), whole.rows
    del whole  # so that each column's text is freed, and its memory used again, once it is typed
    by_place = 0 if grid.has_header else grid.layout["columns"]
    # A separator at the end of each line makes a column with neither a name nor a cell.
    kept = [
        position
        for position, header in enumerate(grid.headers)
        if header or position < by_place or cells[position].null_count < len(rows)
    ]
    every_name = unique_names(grid.headers)
    found = {every_name[position]: grid.headers[position] for position in kept}
    names = hints.renamed(found)
    # A column without a header can still be called by the name that it had before renaming.
    aliases = {name: found[old] or old for name, old in zip(names, found, strict=True)}
    asked, forgiven = hints.asked_types(aliases), hints.forgiven(aliases)

    def draft(name: str, position: int) -> Draft:
        place = Place(grid.name, grid.headers[position] or name, rows)
        column, missing = cells.pop(position), tuple(hints.missing)
        return Draft(name, column, place, asked.get(name), missing, name in forgiven)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        drafts = list(pool.map(draft, names, kept))
        _settle_centuries(drafts, hints.in_file([hints.time], aliases, "columns.time"))
        # What a column leaves open, the file's other columns of its type may settle.
        shown = {
            kind: shown_by((one.proofs for one in drafts if one.type == kind), grid.layout)
            for kind in {one.type for one in drafts}
        }
        list(pool.map(lambda one: one.finish(shown[one.type], source.decimal, grid.layout), drafts))
    for one in drafts:
        if one.type == "date" and (hints.as_of or source.timezone):
            one.put_on_clock(source.timezone)
    frame = pd.DataFrame({column.name: column.values for column in drafts}, copy=False)
    written = grid.replaced or grid.headers
    headers = {name: written[position] for name, position in zip(names, kept, strict=True)}
    reading = Reading(
        columns=[one.rule for one in drafts],
        headers=headers if grid.has_header else aliases,
        has_header=grid.has_header,
        target=next(iter(hints.in_file([hints.target], aliases, "target.column")), None),
        sheet=grid.layout.get("sheet"),
        missing=list(hints.missing),
    )
    excluded = hints.in_file(hints.exclude, aliases, "columns.exclude")
    doubts = [column.doubt for column in drafts if column.doubt and column.name not in excluded]
    special = {
        name: codes
        for said, codes in hints.special.items()
        for name in hints.in_file([said], aliases, "columns.special")
    }
    columns = {c.name: _account(c, special.get(c.name, ())) for c in drafts}
    account = Account(rows_read=len(frame), layout=grid.layout, columns=columns)
    return TypedFile(frame, reading, account, [*grid.doubts, *doubts])


def _settle_centuries(drafts: list[Draft], time: list[str]) -> None:
    """The case's own date goes first, since nobody is born after it."""
    dated, latest = [draft for draft in drafts if draft.type == "date"], None
    for draft in sorted(dated, key=lambda draft: draft.name not in time):
        draft.settle_century(latest)
        if draft.name in time:
            latest = draft.latest_year()


def _account(draft: Draft, special: Sequence[float]) -> ColumnAccount:
    values, is_coded = draft.values, special and draft.type == "number"
    return ColumnAccount(
        type=draft.type,
        missing_share=_missing_share(values),
        changed={reason: count for reason, count in sorted(draft.changed.items()) if count},
        special=int(np.isin(values, special).sum()) if is_coded else None,
    )


def _missing_share(values: Any) -> float:
    return float(pd.isna(values).mean()) if len(values) else 0.0


# The study's table: the source, typed, without exact repeats, and with an account of both.

ROW = "_row"


def clean_table(path: Path, source: Source, hints: Hints) -> TypedFile:
    """The frame gains `_row`, each row's position from 1 among the file's data rows."""
    table = read_table(path, source, hints, name=source.label)
    if table.doubts:
        raise UserError(first_doubts(table.doubts))
    table.require_rows(source.label)
    headers = {rule.name: rule.header for rule in table.reading.columns}
    repeats = _exact_repeats(table.frame, hints.in_file(hints.id, headers, "columns.id"))
    rows = pd.Series(np.arange(1, len(repeats) + 1), name=ROW)
    frame = pd.concat([table.frame, rows], axis=1)
    if repeats.any():
        frame = frame[~repeats].reset_index(drop=True)
    columns = {
        name: column.model_copy(update={"missing_share": _missing_share(frame[name])})
        for name, column in table.account.columns.items()
    }
    changes = {"set_aside": {"exact_repeat": int(repeats.sum())}, "columns": columns}
    return replace(table, frame=frame, account=table.account.model_copy(update=changes))


def _exact_repeats(frame: pd.DataFrame, ids: list[str]) -> np.ndarray:
    """Without an id, two equal rows may well be two cases, so both stay."""
    repeats = np.zeros(len(frame), bool)
    if ids:
        shared = (frame.duplicated(ids, keep=False) & frame[ids].notna().all(axis=1)).to_numpy()
        repeats[shared] = frame[shared].duplicated().to_numpy()
    return repeats


# How a file was read, in lines for a terminal.

_LABELS_SHOWN = 4
_SEPARATORS = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons"}


def describe(name: str, table: TypedFile) -> str:
    rows, columns = table.frame.shape
    in_doubt = {doubt.column for doubt in table.doubts}
    lines = [["column", "type", "missing", "values"]]
    for rule in table.reading.columns:
        account = table.account.columns[rule.name]
        notes = [_values(rule, table.frame[rule.name]), *_notes(rule, account)]
        kind = "in doubt" if rule.name in in_doubt else rule.type
        share = f"{account.missing_share:.1%}" if account.missing_share else ""
        lines.append([rule.name, kind, share, "; ".join(notes)])
    layout = _layout(table.account.layout)
    widest = max(len(line[0]) for line in lines)
    parts = [
        f"{printable(name)}: {rows:,} rows, {columns:,} columns\n{layout}",
        skipped_note(name, table.account.layout),
        "\n".join(f"{a:<{widest}}  {b:<8}  {c:>7}  {d}" for a, b, c, d in lines),
    ]
    if table.doubts:
        parts.append("A study stops at these doubts. Until then, such a column is kept as text.")
    return "\n\n".join([*filter(None, parts), *map(str, table.doubts)])


def _layout(layout: dict[str, Any]) -> str:
    facts = [layout.get(key) for key in ("format", "compression", "encoding")]
    if separator := layout.get("separator"):
        facts.append(f"separated by {_SEPARATORS.get(separator, quoted(separator))}")
    if "sheet" in layout:
        facts.append(f"sheet {quoted(layout['sheet'])}")
    if "header" in layout:
        facts.append(f"header in row {layout['header']}" if layout["header"] else "no header")
    if "short_rows" in layout:
        facts.append(f"short rows ended with blanks: {layout['short_rows']:,}")
    return f"Read as {', '.join(filter(None, facts))}."


def _values(rule: ColumnRule, column: pd.Series) -> str:
    known = column.dropna()
    if known.empty:
        return "all blank"
    if rule.type == "number":
        return f"{known.min():.10g} to {known.max():.10g} {rule.unit}".rstrip()
    if rule.type == "date":
        return f"{known.min()} to {known.max()}".replace(" 00:00:00", "")
    if rule.type == "text":
        return f"such as {quoted(known.iloc[0])}"
    counts = known.value_counts()
    shown = [f"{quoted(label)} {count:,}" for label, count in counts[:_LABELS_SHOWN].items()]
    more = len(counts) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def _notes(rule: ColumnRule, account: ColumnAccount) -> list[str]:
    notes = [f"{count:,} {reason}" for reason, count in account.changed.items()]
    if "reformatted" in account.changed and rule.convention not in (None, "."):
        notes.append("decimal comma" if rule.type == "number" else f"{rule.convention} first")
    if rule.first_year != FIRST_YEAR and "reformatted" in account.changed:
        notes.append(f"two-digit years from {rule.first_year}")
    return notes
