"""How a file was read, in lines for a terminal."""

from typing import Any

import pandas as pd

from scoreline.reading.account import ColumnAccount
from scoreline.reading.doubts import printable, quoted
from scoreline.reading.files.skipped import skipped_note
from scoreline.reading.rules import ColumnRule
from scoreline.reading.table import TypedFile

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
    if account.first_year and "reformatted" in account.changed:
        notes.append(f"two-digit years from {account.first_year}")
    return notes
