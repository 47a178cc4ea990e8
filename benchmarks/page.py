"""Write the recorded results into docs/benchmarks.md, between its markers."""

import re
from collections.abc import Callable
from statistics import mean

from benchmarks.studies import ROOT, Row
from scoreline.statistics.metrics import METRICS

PAGE = ROOT / "docs/benchmarks.md"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _figure(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.4f}"


def _markdown(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines]
    )


def _quality(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        ours = "verdict" not in row
        paired = ["", ""]
        if not ours:
            paired = [f"{_figure(row['low'], '+')} to {_figure(row['high'], '+')}", row["verdict"]]
        table = f"**{row['table']}**, {METRICS[row['metric']].label}" if ours else ""
        speeds = ["", ""]
        if "seconds" in row:
            speeds = [_number(row["seconds"]), _number(float(f"{row['rows_per_second']:.3g}"))]
        return [table, row["contender"], _figure(row["value"]), *paired, *speeds]

    header = [
        "Table",
        "Tool",
        "Test figure",
        "Ours less theirs, 95%",
        "For us",
        "Seconds",
        "Scores rows/s",
    ]
    return _markdown(header, [line(row) for row in rows]) + _mean_cuts(rows)


def _mean_cuts(rows: list[Row]) -> str:
    errors: dict[str, dict[str, float]] = {}
    for row in rows:
        error = 1 - row["value"] if row["metric"] == "roc_auc" else row["value"]
        errors.setdefault(row["table"], {})[row["contender"]] = error
    needed = {"scoreline", "AutoGluon", "LightGBM"}
    tables = [
        found for name, found in errors.items() if "seed" not in name and needed <= set(found)
    ]
    if not tables:
        return ""
    ours, theirs = (
        mean(1 - t[tool] / t["LightGBM"] for t in tables) for tool in ("scoreline", "AutoGluon")
    )
    return (
        f"\n\nMean cut in error from default LightGBM, over the `init` tables ({len(tables)}): "
        f"scoreline {ours:.1%}, AutoGluon {theirs:.1%}."
    )


def _speed(rows: list[Row]) -> str:
    lines = [
        [
            row["what"],
            f"{_number(row['ours'])} {row['unit']}",
            f"{row['against']}: {_number(row['theirs'])} {row['unit']}",
            f"{row['ratio']:.3g}",
            f"{row['target']:.3g}, {'met' if row['ratio'] >= row['target'] else '**missed**'}",
        ]
        for row in rows
    ]
    return _markdown(["What", "Ours", "Against", "Times as fast", "Target"], lines)


def _scale(rows: list[Row]) -> str:
    sizes = list(dict.fromkeys(row["size"] for row in rows))
    cells = {
        (r["stage"], r["size"]): f"{_number(r['seconds'])} s, {r['gigabytes']:.1f} GB" for r in rows
    }
    stages = dict.fromkeys(row["stage"] for row in rows)
    lines = [[stage, *(cells.get((stage, size), "") for size in sizes)] for stage in stages]
    return _markdown(["Stage", *sizes], lines)


def _related(rows: list[Row]) -> str:
    lines = [
        [
            f"{row['events']:,}",
            f"{row['cases']:,}",
            f"{row['crowded']:.0%}",
            _number(row["seconds"]),
            f"{row['peak']:.1f} GB",
        ]
        for row in rows
    ]
    return _markdown(["Events", "Cases", "Held by one key", "Seconds", "Peak memory"], lines)


_SECTIONS: dict[str, tuple[str, Callable[[list[Row]], str]]] = {
    "quality": ("contender", _quality),
    "speed": ("ratio", _speed),
    "scale": ("gigabytes", _scale),
    "related": ("crowded", _related),
}


def write_page(rows: list[Row]) -> None:
    text = PAGE.read_text(encoding="utf-8")
    for name, (key, render) in _SECTIONS.items():
        before, _, after = re.split(f"(?s)(?<=<!-- {name} -->)(.*)(?=<!-- /{name} -->)", text)
        text = f"{before}\n{render([row for row in rows if key in row])}\n{after}"
    PAGE.write_text(text, encoding="utf-8")
