"""Put the report together and draw it."""

from pathlib import PurePosixPath

from scoreline.report.check_words import period_words
from scoreline.report.drawing.pool import draw_all
from scoreline.report.page import Page, PageSection, figures_in, render, with_appendix
from scoreline.report.results import Results
from scoreline.report.sections import (
    data,
    decision,
    fairness,
    lifetime,
    models,
    notes,
    reproduce,
    summary,
    validation,
    why,
)
from scoreline.studies import paths

_SECTIONS = {
    "Summary": summary,
    "Notes": notes,
    "Data": data,
    "Models": models,
    "Decision": decision,
    "Lifetime": lifetime,
    "Why": why,
    "Validation": validation,
    "Fairness": fairness,
    "Reproduce": reproduce,
}


def _page(results: Results, sections: list[PageSection]) -> Page:
    title = results.params.report.title or f"Predicting {results.words.outcome}"
    source = PurePosixPath(results.params.source.label).name
    subtitle = (
        f"{results.nouns.counted(results.data.rows.used)} from {source}, "
        f"{period_words(results.validated.time)} · "
        f"model file {paths.MODEL_FILE.as_posix()} ({results.refit.champion})"
    )
    return Page("Model report", title, subtitle, sections)


def make_report(results: Results) -> tuple[str, dict[str, str]]:
    """The page's HTML, and each of its figures' SVG by name."""
    sections = [
        PageSection(name.lower(), name, one.blocks(results)) for name, one in _SECTIONS.items()
    ]
    figures = [figure for section in sections for figure in figures_in(section.blocks)]
    svgs = draw_all([figure.chart for figure in figures])
    drawings = {figure.name: svg for figure, svg in zip(figures, svgs, strict=True)}
    return render(_page(results, with_appendix(sections)), drawings), drawings
