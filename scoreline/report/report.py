"""Put the report together and draw it."""

from pathlib import PurePosixPath

from scoreline.report.check_blocks import period_words
from scoreline.report.page import Figure, PageSection, all_in, render, with_appendix
from scoreline.report.results import Results
from scoreline.report.sections import (
    data,
    decision,
    lifetime,
    models,
    notes,
    reproduce,
    summary,
    validation,
    why,
)
from scoreline.report.sheet import to_svg
from scoreline.studies import paths

_SECTIONS = {
    "Summary": summary.blocks,
    "Notes": notes.blocks,
    "Data": data.blocks,
    "Models": models.blocks,
    "Decision": decision.blocks,
    "Lifetime": lifetime.blocks,
    "Why": why.blocks,
    "Validation": validation.blocks,
    "Fairness": validation.fairness_blocks,
    "Reproduce": reproduce.blocks,
}


def make_report(results: Results) -> tuple[str, dict[str, str]]:
    """The page's HTML, and each of its figures' SVG by name."""
    sections = [PageSection(name.lower(), name, make(results)) for name, make in _SECTIONS.items()]
    figures = [one for part in sections for one in all_in(part.blocks) if isinstance(one, Figure)]
    drawings = {figure.name: to_svg(figure.chart) for figure in figures}
    source = PurePosixPath(results.params.source.label).name
    subtitle = (
        f"Model report · {results.nouns.counted(results.data.rows.used)} from {source}, "
        f"{period_words(results.validated.time)} · "
        f"model file {paths.MODEL_FILE.as_posix()} ({results.refit.champion})"
    )
    return render(results.title, subtitle, with_appendix(sections), drawings), drawings
