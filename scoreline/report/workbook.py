"""reports/model.xlsx: the report's tables for a committee, as numbers that Excel can work with.

A sheet whose tables have no rows does not suit the study, and is left out.
"""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median_high
from typing import Any

import pandas as pd

from scoreline.core.excel import SheetTable, write_workbook
from scoreline.core.files import replacing
from scoreline.core.release import VERSION
from scoreline.decision.number_text import DASH, defined
from scoreline.explain.explained import PointsRow
from scoreline.report import check_blocks, findings
from scoreline.report.page import Cell, Columns, Table
from scoreline.report.results import Results
from scoreline.report.sections import cut_off, data, decision, lifetime, models, readable

_MARKED, _STRIPE = "#dcebf5", "#f2f4f7"
# By a row's urgency.
_SHADES = {1: "#fdf3d0", 2: "#fbe3d6"}


def write_model_workbook(results: Results, path: Path) -> None:
    sheets = {
        name: [_for_excel(table) for table in tables if table.rows]
        for name, tables in _tables(results).items()
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        write_workbook(file, {name: tables for name, tables in sheets.items() if tables})


def _tables(results: Results) -> dict[str, list[Table]]:
    sheets = {"Summary": _summary(results), "Columns": [data.column_table(results)]}
    sheets |= _workings(results)
    if results.is_binary:
        sheets["Bands"] = cut_off.band_tables(results)
        sheets["Strategy"] = [cut_off.whole_strategy(results)]
    elif results.task.classifies:
        sheets["Classes"] = [decision.class_table(results)]
    else:
        sheets["Bands"] = [decision.lift_table(results), decision.range_table(results)]
    by_age = check_blocks.lifetime_tables(results.validated.lifetime, results.nouns)
    return sheets | {
        "Lifetime": [*by_age, lifetime.scale_table(results)],
        "Checks": [check_blocks.check_table(results.checks, "The checks, worst first")],
        "Stability": [check_blocks.drift_table(results.validated.stability, results.checks)],
    }


def _summary(results: Results) -> list[Table]:
    verdict, rows = findings.fitness(results), results.data.rows
    note = (
        f"{verdict.lead} {verdict.text} {findings.champion_sentence(results)} "
        f"{findings.rule_sentence(results)} It was fitted on {results.nouns.counted(rows.train)} "
        f"of {Path(results.params.source.label).name}, and tested on {rows.test:,} others. The "
        f"model file is {results.refit.champion}, made by scoreline {VERSION}."
    )
    metrics = list(results.validated.leaderboard.headline)
    measures = models.champion_table(results, metrics, results.title)
    if results.is_binary:
        effects = results.cv_cut_off.outcome, results.test_cut_off.outcome
        columns = cut_off.approval_columns(results, effects)
        approvals = [[name, *map(fill, effects)] for name, fill in columns.items()]
        measures = replace(measures, rows=[*measures.rows, *approvals])
    return [replace(measures, caption=note), models.leaderboard(results)]


def _workings(results: Results) -> dict[str, list[Table]]:
    """Those of the champion if it is a scorecard, or else of the first scorecard. The coefficients
    of a regression champion take the place of that card's."""
    cards, champion = results.explained.lookup_tables.scorecards, results.champion
    sheets = {}
    if cards:
        name = champion if champion in cards else next(iter(cards))
        card, name = cards[name], name if name == champion else f"{name}, which is not the champion"
        sheets = {
            "Points": [_points(results, name, card.points)],
            "Bins": [_bins(results, name, card.points)],
            "Coefficients": readable.term_tables(name, card),
            "Left out": [readable.left_out_table(name, card)],
        }
    if linear := results.explained.coefficients.get(champion):
        table = readable.coefficient_table(champion, linear, linear.terms)
        sheets["Coefficients"] = [replace(table, caption=f"{readable.PER_TERM} {table.caption}")]
    return sheets


def _bins(results: Results, name: str, rows: list[PointsRow]) -> Table:
    note = "A bin that too few people share shows no outcome."
    if results.task.classifies:
        note += (
            " Weight of evidence is the logarithm of a bin's share of the other "
            f"{results.nouns.cases} over its share of the {results.nouns.events}, in training."
        )
    table = readable.points_table(results, name, [row for row in rows if row.table])
    return replace(table, title=f"The bins of {name}", caption=note)


def _points(results: Results, name: str, rows: list[PointsRow]) -> Table:
    """All that a decision engine needs: each input's own name, and each bin's bounds or levels."""
    dates = {item.name for item in results.inputs.usable if item.type == "date"}

    def bound(key: str, row: PointsRow) -> Cell:
        # Without a text it has no format, so Excel shows it whole. A date's is in days since 1970.
        return Cell("", value=None if row.input in dates else getattr(row, key))

    def levels(row: PointsRow) -> str:
        every = "; ".join(map(str, json.loads(row.content()["values"])))
        return "" if every in row.bin else every

    columns: Columns[PointsRow] = {
        "Class": lambda row: row.class_name or "",
        "Column": lambda row: row.input or "Base",
        "Meaning": lambda row: results.words.labels.get(row.input, ""),
        **readable.bin_columns(rows),
        "Above": partial(bound, "above"),
        "Up to": partial(bound, "up_to"),
        "Levels in full": levels,
        "Note": lambda row: row.note,
    }
    return Table.of(f"The points table of {name}", rows, columns, readable.recipe(rows))


def _for_excel(table: Table) -> SheetTable:
    """Figures become numbers, an interval gets two columns, and an empty column is left out."""
    columns: dict[str, list[Any]] = {}
    formats: dict[str, str] = {}
    for heading, own in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        cells = [Cell(cell) if isinstance(cell, str) else cell for cell in own]
        found = {heading: [_content(cell) for cell in cells]}
        for side, end in enumerate(["from", "to"]):
            ends = [cell.interval[side] if cell.interval else None for cell in cells]
            found[f"{heading}: 95% {end}"] = ends
        if shown := [cell.text for cell in cells if cell.text and defined(cell.value)]:
            formats |= dict.fromkeys(found, _number_format(shown))
        columns |= found
    frame = pd.DataFrame(columns).dropna(axis=1, how="all")
    return SheetTable(frame, table.title, table.caption.strip(), formats, _shades(table, frame))


def _content(cell: Cell) -> float | str | None:
    if cell.value is not None:
        return cell.value
    return None if cell.text == DASH else cell.text or cell.note or None


def _number_format(shown: list[str]) -> str:
    """Excel's code for showing a column's figures about as finely as the page does."""
    places = [sum(map(str.isdigit, text.partition(".")[2])) for text in shown]
    shares = [text.endswith("%") for text in shown]
    if all(shares):
        return f"{0:.{max(places)}f}%"
    # Among other figures, a share is a fraction, which needs three places.
    return f"#,##{0:.{3 if any(shares) else median_high(places)}f}"


def _shades(table: Table, frame: pd.DataFrame) -> dict[int, str]:
    """Concerns and marked rows; and, in a table of bins, every other input."""
    shades = {row: _SHADES[urgency] for row, urgency in enumerate(table.urgencies) if urgency}
    if "Bin" in frame:
        inputs = frame["Column" if "Column" in frame else "Input"]
        shades = dict.fromkeys(frame.index[(inputs != inputs.shift()).cumsum() % 2 == 0], _STRIPE)
    return shades | dict.fromkeys(table.marked, _MARKED)
