"""Write the recorded results into docs/benchmarks.md, between its markers."""

import re
from collections.abc import Callable

import numpy as np

from benchmarks.studies import ROOT, Row
from scoreline.statistics.metrics import METRICS

PAGE = ROOT / "docs/benchmarks.md"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _figure(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.4f}"


def markdown(header: list[str], lines: list[list[str]]) -> str:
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
    return markdown(header, [line(row) for row in rows]) + _mean_cuts(rows)


def _mean_cuts(rows: list[Row]) -> str:
    by_table: dict[str, dict[str, Row]] = {}
    for row in rows:
        by_table.setdefault(row["table"], {})[row["contender"]] = row
    needed = {"scoreline", "AutoGluon", "LightGBM"}
    every = {n: found for n, found in by_table.items() if "seed" not in n and needed <= set(found)}
    held_out = {name: found for name, found in every.items() if "not tuned to" in name}
    sets = {"All `init` tables": every} if len(every) > len(held_out) else {}
    sets["Tables not tuned to"] = held_out
    lines = [[name, *_summary(list(tables.values()))] for name, tables in sets.items() if tables]
    header = ["", "Tables", "Our mean cut in error", "AutoGluon's", "We are ahead on"]
    header += ["Wins, ties, losses", "We score this many times as fast, at least"]
    return f"\n\n{markdown(header, lines)}"


def _summary(tables: list[dict[str, Row]]) -> list[str]:
    """A cut in error is from that of default LightGBM."""

    def errors(tool: str) -> np.ndarray:
        rows = [table[tool] for table in tables]
        return np.array([1 - r["value"] if r["metric"] == "roc_auc" else r["value"] for r in rows])

    ours, theirs, plain = map(errors, ("scoreline", "AutoGluon", "LightGBM"))
    verdicts = [table["AutoGluon"]["verdict"] for table in tables]
    rates = [t["scoreline"]["rows_per_second"] / t["AutoGluon"]["rows_per_second"] for t in tables]
    return [
        str(len(tables)),
        *(f"{np.mean(1 - error / plain):.1%}" for error in (ours, theirs)),
        str((ours < theirs).sum()),
        ", ".join(str(verdicts.count(verdict)) for verdict in ("win", "tie", "loss")),
        _number(min(rates)),
    ]


def _speed(rows: list[Row]) -> str:
    lines = [
        [
            row["what"],
            f"{_number(row['ours'])} {row['unit']}",
            f"{row['against']}: {_number(row['theirs'])} {row['unit']}",
            _number(row["ratio"]),
            f"{row['target']:.3g}, {'met' if row['ratio'] >= row['target'] else '**missed**'}",
        ]
        for row in rows
    ]
    return markdown(["What", "Ours", "Against", "Times as fast", "Target"], lines)


def _scale(rows: list[Row]) -> str:
    sizes = list(dict.fromkeys(row["size"] for row in rows))
    cells = {
        (r["stage"], r["size"]): f"{_number(r['seconds'])} s, {r['gigabytes']:.1f} GB" for r in rows
    }
    stages = dict.fromkeys(row["stage"] for row in rows)
    lines = [[stage, *(cells.get((stage, size), "") for size in sizes)] for stage in stages]
    return markdown(["Stage", *sizes], lines)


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
    return markdown(["Events", "Cases", "Held by one key", "Seconds", "Peak memory"], lines)


def _gain(rows: list[Row]) -> str:
    lines = [
        [
            row["task"],
            str(row["summaries"]),
            " → ".join(map(_figure, row["cross_validated"])),
            f"{_figure(row['flat'])} → {_figure(row['related'])}",
            " to ".join(_figure(end, "+") for end in row["gain"]),
        ]
        for row in rows
    ]
    return markdown(["Task", "Summaries", "Cross-validated AUC", "Test AUC", "Gain, 95%"], lines)


_SECTIONS: dict[str, tuple[str, Callable[[list[Row]], str]]] = {
    "quality": ("contender", _quality),
    "speed": ("ratio", _speed),
    "scale": ("gigabytes", _scale),
    "related": ("crowded", _related),
    "gain": ("summaries", _gain),
}


def write_section(name: str, content: str) -> None:
    text = PAGE.read_text(encoding="utf-8")
    before, _, after = re.split(f"(?s)(?<=<!-- {name} -->)(.*)(?=<!-- /{name} -->)", text)
    PAGE.write_text(f"{before}\n{content}\n{after}", encoding="utf-8")


def write_page(rows: list[Row]) -> None:
    for name, (key, render) in _SECTIONS.items():
        write_section(name, render([row for row in rows if key in row]))
