"""The words of each text input that raise and lower the prediction most."""

from itertools import groupby

from scoreline.decision.number_text import joined, percent
from scoreline.explain.explained import TextTerm
from scoreline.report import colours
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Figure, Gallery, Heading, Item, Text
from scoreline.report.results import Results

_DRAWN, _MOST_FIGURES, _NAMED = 12, 12, 3


def blocks(results: Results) -> list[Block]:
    def chart_of(term: TextTerm) -> tuple[str, str | None, bool]:
        return term.label, term.class_name, term.pull > 0

    # With many classes, the words against one are mostly those for another.
    terms = [
        term
        for term in results.explained.words.terms
        if term.class_name is None or (term.pull > 0 and term.class_name in results.main_classes)
    ]
    charts = [list(own)[:_DRAWN] for _, own in groupby(terms, chart_of)][:_MOST_FIGURES]
    if not charts:
        return []
    text = (
        "The model reads each text as one score, the sum of what its words and word pairs add. "
        "These move that score most across the training rows, and each has its share of the rows "
        "beside it. Rare words, and contact details inside a text, are never learned or shown."
    )
    figures = [_figure(results, own, number) for number, own in enumerate(charts, 1)]
    return [Heading("The words that count"), Text(text), Gallery(figures)]


def text_drivers(results: Results) -> dict[str, Item]:
    """For the summary: each text that measurably matters, with its first few terms."""
    found = {}
    for entry in (one for one in results.explained.importance.inputs if one.matters):
        if terms := [one for one in results.explained.words.terms if one.input == entry.input]:
            name = terms[0].class_name
            raising, lowering = (
                joined(
                    [f"“{t.term}”" for t in terms if t.class_name == name and t.pull * sign > 0][
                        :_NAMED
                    ]
                )
                for sign in (1, -1)
            )
            what = results.words.prediction() if name is None else f"probability of “{name}”"
            against = f"Those such as {lowering} lower it." * bool(lowering)
            found[entry.input] = Item(
                f"{entry.label}:", f"words such as {raising} raise the {what}.", against
            )
    return found


def _figure(results: Results, terms: list[TextTerm], number: int) -> Figure:
    first, terms = terms[0], sorted(terms, key=lambda term: -abs(term.pull))
    raises = first.pull > 0
    does = f"{'raise' if raises else 'lower'} the {results.words.prediction()}"
    does = does if first.class_name is None else f"speak for “{first.class_name}”"
    chart = Bars(
        [term.term for term in terms],
        [Series([abs(term.pull) for term in terms], colours.BLUE if raises else colours.AMBER)],
        Scale(f"standard deviations {'added to' if raises else 'taken from'} the word score"),
        [percent(term.share) for term in terms],
    )
    caption = f"Of these, “{terms[0].term}” counts most in a text that holds it."
    return Figure(f"words_{number}", f"{first.label}: words that {does}", caption, chart)
