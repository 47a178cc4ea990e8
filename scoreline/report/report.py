"""Put the report together, draw it and write it."""

from itertools import tee
from pathlib import PurePosixPath

from scoreline.analysis.number_text import counted
from scoreline.core.files import write_text
from scoreline.report.drawing.pool import draw_all
from scoreline.report.page import Page, Section, figures_in, render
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
from scoreline.studies import paths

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


def _page(results: Results, sections: list[Section]) -> Page:
    title = results.params.report.title or f"Predicting {results.words.outcome}"
    source = PurePosixPath(results.params.source.label).name
    subtitle = f"{counted(results.data.rows.used, 'case')} from {source}"
    return Page("Model report", title, subtitle, sections)


def write_report(results: Results) -> None:
    made = (Section(name.lower(), name, one.blocks(results)) for name, one in _SECTIONS.items())
    to_draw, kept = tee(made)
    svgs = draw_all(figure.chart for section in to_draw for figure in figures_in(section.blocks))
    sections = list(kept)
    names = [figure.name for section in sections for figure in figures_in(section.blocks)]
    drawings = dict(zip(names, svgs, strict=True))
    html = render(_page(results, sections), drawings)
    folder = results.study / paths.REPORT_PLOTS
    for path in folder.glob("*.svg"):
        if path.stem not in drawings:
            path.unlink()
    for name, svg in drawings.items():
        write_text(folder / f"{name}.svg", svg)
    write_text(results.study / paths.REPORT, html)
