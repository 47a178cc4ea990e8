"""Put the report together, draw it and write it."""

from pathlib import PurePosixPath

from scoreline.core import paths
from scoreline.core.files import write_text
from scoreline.report.drawing.pool import draw_all
from scoreline.report.numbers import counted
from scoreline.report.page import Page, Section, render
from scoreline.report.results import Results
from scoreline.report.sections import (
    data,
    decision,
    fairness,
    models,
    reproduce,
    summary,
    validation,
    why,
)
from scoreline.tables.source import shown

_SECTIONS = {
    "Summary": summary,
    "Data": data,
    "Models": models,
    "Decision": decision,
    "Why": why,
    "Validation": validation,
    "Fairness": fairness,
    "Reproduce": reproduce,
}


def make_page(results: Results) -> Page:
    title = results.params.report.title or f"Predicting {results.words.outcome}"
    source = PurePosixPath(shown(results.params.source.path)).name
    subtitle = f"{counted(results.data['rows']['used'], 'case')} from {source}"
    sections = [Section(name.lower(), name, one.blocks(results)) for name, one in _SECTIONS.items()]
    return Page("Model report", title, subtitle, sections)


def write_report(results: Results) -> None:
    page = make_page(results)
    drawings = draw_all({figure.name: figure.chart for figure in page.figures()})
    html = render(page, drawings)
    for path in paths.REPORT_PLOTS.glob("*.svg"):
        if path.stem not in drawings:
            path.unlink()
    for name, svg in drawings.items():
        write_text(paths.REPORT_PLOTS / f"{name}.svg", svg)
    write_text(paths.REPORT, html)
