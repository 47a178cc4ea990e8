"""Put the report together and draw it."""

from itertools import tee
from pathlib import PurePosixPath

from scoreline.report.check_words import period_words
from scoreline.report.drawing.album import Album
from scoreline.report.page import Page, PageSection, figures_in, render
from scoreline.report.results import Results
from scoreline.report.sections import (
    data,
    decision,
    fairness,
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


def make_report(results: Results, earlier: Album) -> tuple[str, dict[str, str], Album]:
    """The page's HTML, each of its figures' SVG by name, and the album for the next run."""
    made = (PageSection(name.lower(), name, one.blocks(results)) for name, one in _SECTIONS.items())
    to_draw, kept = tee(made)
    svgs, album = earlier.draw(one.chart for part in to_draw for one in figures_in(part.blocks))
    sections = list(kept)
    names = [figure.name for section in sections for figure in figures_in(section.blocks)]
    drawings = dict(zip(names, svgs, strict=True))
    return render(_page(results, sections), drawings), drawings, album
