"""Write the recorded results into docs/benchmarks.md, between its markers."""

import re
from collections.abc import Callable

import numpy as np

from benchmarks.studies import ROOT, Row
from scoreline.core.release import VERSION
from scoreline.statistics.metrics import METRICS

PAGE = ROOT / "docs/benchmarks.md"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _figure(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.4f}"


def _dated(name: str, row: Row) -> str:
    """Mark a figure that an earlier version gave."""
    return name if row["version"] == VERSION else f"{name} (version {row['version']})"


def markdown(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines]
    )


def _by_table(rows: list[Row]) -> dict[str, dict[str, Row]]:
    tables: dict[str, dict[str, Row]] = {}
    for row in rows:
        tables.setdefault(row["table"], {})[row["contender"]] = row
    return tables


def _quality(rows: list[Row]) -> str:
    """A line for each table, with each peer's figure and how we fare against it."""
    tables = _by_table(rows)
    peers = list(dict.fromkeys(row["contender"] for row in rows if "verdict" in row))

    def cell(row: Row | None) -> str:
        if row is None:
            return ""
        verdict = f", {row['verdict']}" if "verdict" in row else ""
        return f"{_figure(row['value'])}{verdict} ({_number(row['seconds'])} s)"

    lines = [
        [
            _dated(f"{name}, {METRICS[found['scoreline']['metric']].label}", found["scoreline"]),
            *(cell(found.get(tool)) for tool in ("scoreline", *peers)),
        ]
        for name, found in tables.items()
    ]
    return markdown(["Table", "scoreline", *peers], lines)


def _dates_and_text(rows: list[Row]) -> str:
    """A cut in error is from that of default LightGBM."""
    tables = [one for one in _by_table(rows).values() if {"AutoGluon", "LightGBM"} <= set(one)]
    if not tables:
        return _quality(rows)

    def errors(tool: str) -> np.ndarray:
        rows = [table[tool] for table in tables]
        return np.array([1 - r["value"] if r["metric"] == "roc_auc" else r["value"] for r in rows])

    ours, theirs = (
        np.mean(1 - errors(tool) / errors("LightGBM")) for tool in ("scoreline", "AutoGluon")
    )
    rates = [t["scoreline"]["rows_per_second"] / t["AutoGluon"]["rows_per_second"] for t in tables]
    return (
        f"{_quality(rows)}\n\nWe cut LightGBM's error by {ours:.1%} on average, and AutoGluon cuts "
        f"it by {theirs:.1%}. We score at least {_number(min(rates))} times as fast as AutoGluon."
    )


def _speed(rows: list[Row]) -> str:
    lines = [
        [
            _dated(row["what"], row),
            f"{_number(row['ours'])} {row['unit']}",
            f"{row['against']}: {_number(row['theirs'])} {row['unit']}",
            _number(row["ratio"]),
            f"{row['target']:.3g}, {'met' if row['ratio'] >= row['target'] else '**missed**'}",
        ]
        for row in rows
    ]
    return markdown(["What", "Ours", "Against", "Times as fast", "Target"], lines)


def _scale(rows: list[Row]) -> str:
    lines = []
    for size in dict.fromkeys(row["size"] for row in rows):
        stages = [row for row in rows if row["size"] == size]
        slowest = max(stages, key=lambda row: row["seconds"])
        lines.append(
            [
                _dated(size, slowest),
                _number(sum(row["seconds"] for row in stages)),
                f"{slowest['stage']}, {_number(slowest['seconds'])} s",
                f"{max(row['gigabytes'] for row in stages):.1f} GB",
            ]
        )
    return markdown(["Table", "Seconds", "Slowest step", "Peak memory"], lines)


def _related(rows: list[Row]) -> str:
    lines = [
        [
            _dated(f"{row['events']:,}", row),
            f"{row['cases']:,}",
            f"{row['crowded']:.0%}",
            _number(row["seconds"]),
            f"{row['peak']:.1f} GB",
        ]
        for row in rows
    ]
    return markdown(["Events", "Cases", "Held by one key", "Seconds", "Peak memory"], lines)


def _gain(rows: list[Row]) -> str:
    lines = [
        [
            _dated(row["task"], row),
            str(row["summaries"]),
            " → ".join(map(_figure, row["cross_validated"])),
            f"{_figure(row['flat'])} → {_figure(row['related'])}",
            " to ".join(_figure(end, "+") for end in row["gain"]),
        ]
        for row in rows
    ]
    return markdown(["Task", "Summaries", "Cross-validated AUC", "Test AUC", "Gain, 95%"], lines)


# By section of the page: the starts of the names of its parts, and what writes it.
_SECTIONS: dict[str, tuple[tuple[str, ...], Callable[[list[Row]], str]]] = {
    "tables": (("tables-",), _dates_and_text),
    "cards": (("cards-",), _quality),
    "speed": (("speed-", "serving-", "related-featuretools", "related-getml"), _speed),
    "scale": (("scale-",), _scale),
    "related": (("related-small", "related-large", "related-crowded"), _related),
    "gain": (("related-gain-",), _gain),
}


def write_section(name: str, content: str) -> None:
    text = PAGE.read_text(encoding="utf-8")
    before, _, after = re.split(f"(?s)(?<=<!-- {name} -->)(.*)(?=<!-- /{name} -->)", text)
    PAGE.write_text(f"{before}\n{content}\n{after}", encoding="utf-8")


def write_page(results: dict[str, list[Row]]) -> None:
    """Rewrite each section from the rows of its parts."""
    for name, (starts, render) in _SECTIONS.items():
        rows = [row for part in results if part.startswith(starts) for row in results[part]]
        write_section(name, render(rows))
