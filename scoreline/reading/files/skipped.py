"""The rows of a file that hold no case: which they are and why, for the account and the user."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from scoreline.reading.doubts import printable

_RUNS_KEPT = 1000  # for each reason: some files have an empty row after every case
_RUNS_SHOWN = 12
_WHY = {
    "empty": "empty",
    "header": "the header again",
    "note": "a note",
    "title": "above the table",
    "total": "a total",
    "units": "part of the header",
}


class Run(NamedTuple):
    """Neighbouring rows, numbered as a spreadsheet shows them."""

    first: int
    last: int


class Skipped:
    """Rows by the reason for which they were skipped."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._runs: dict[str, list[Run]] = {}

    def add(self, reason: str, rows: Iterable[int]) -> None:
        for row in rows:
            self._counts[reason] = self._counts.get(reason, 0) + 1
            runs = self._runs.setdefault(reason, [])
            if runs and runs[-1].last == row - 1:
                runs[-1] = Run(runs[-1].first, row)
            elif len(runs) < _RUNS_KEPT:
                runs.append(Run(row, row))

    def account(self) -> dict[str, Any]:
        runs = {reason: list(map(list, runs)) for reason, runs in sorted(self._runs.items())}
        return {"skipped": dict(sorted(self._counts.items())), "skipped_rows": runs}


def skipped_note(name: str, layout: Mapping[str, Any]) -> str:
    """Lines that name the rows skipped in a file that has been read to its end, or nothing."""
    counts, above = layout.get("skipped", {}), layout.get("first_row", 1) - 1
    lines = []
    for reason, found in layout.get("skipped_rows", {}).items():
        runs = [Run(*run) for run in found[:_RUNS_SHOWN]]
        more = counts[reason] - sum(last + 1 - first for first, last in runs)
        rows = _named(runs) + (f" and {more:,} more" if more else "")
        if above and not more and runs[0].first > above:
            rows += f" (data {_named([Run(first - above, last - above) for first, last in runs])})"
        lines.append(f"  {rows}: {_WHY[reason]}")
    total = sum(counts.values())
    rows = "1 row that holds" if total == 1 else f"{total:,} rows that hold"
    return "\n".join([f"{printable(name)}: skipped {rows} no case.", *lines]) if lines else ""


def _named(runs: list[Run]) -> str:
    spans = [str(first) if first == last else f"{first} to {last}" for first, last in runs]
    return f"row{'s' * (runs[0].first < runs[-1].last)} {', '.join(spans)}"
