"""The coefficients of each logistic or linear model."""

import numpy as np

from scoreline.analysis.explain.read_off import Coefficient, Coefficients
from scoreline.analysis.number_text import (
    DASH,
    amount,
    capital,
    count,
    counted,
    joined,
    p_value,
    span,
)
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import (
    Block,
    Cell,
    Columns,
    Figure,
    Folded,
    Gallery,
    Heading,
    Table,
    Text,
)
from scoreline.report.results import Results
from scoreline.report.wording import with_class

_DRAWN, _LISTED = 14, 300


def blocks(results: Results) -> list[Block]:
    models = {name: one for name, one in results.explained.coefficients.items() if one.terms}
    if not models:
        return []
    text = (
        "A number's coefficient is for one standard deviation more of it, or for crossing the "
        "range named, and a category's is against its base level, with all other inputs held still."
    )
    return [
        Heading("Coefficients"),
        Text(text),
        Gallery([_figure(results, name, found) for name, found in models.items()]),
        *(_table(name, found) for name, found in models.items()),
    ]


def _name(term: Coefficient) -> str:
    return with_class(term.term, term.class_name)


def _largest(terms: list[Coefficient], most: int) -> list[Coefficient]:
    return sorted(terms, key=lambda term: -abs(np.nan_to_num(term.coefficient)))[:most]


def _figure(results: Results, name: str, found: Coefficients) -> Figure:
    terms = _largest(found.terms, _DRAWN)
    value, low, high = np.array([[term.coefficient, term.low, term.high] for term in terms]).T
    # One vague term's interval would squeeze the others to dots.
    reach = 3 * max(abs(one) for one in value)
    cut_short = any(abs(one) > reach for one in [*low, *high])
    low, high = low.clip(-reach, reach), high.clip(-reach, reach)
    ratio = found.ratio_name
    unit = {"odds ratio": "log-odds", "factor": f"log {results.words.target}"}
    chart = Bars(
        [_name(term) for term in terms],
        [Series(value, results.model_colours[name], low, high, dots=True)],
        Scale(unit.get(ratio or "", results.words.target)),
        [f"×{amount(term.ratio)}" if ratio else amount(term.coefficient) for term in terms],
        guide=0,
    )
    caption = "Lines are 95% intervals, where the rows allow one."
    caption += f" They are cut short at ±{amount(reach, 2)}." * cut_short
    if ((value < low) | (value > high)).any():
        caption += " They come from a fit with no penalty, so a penalised dot can lie outside."
    caption += f" At the right is each {ratio}." * bool(ratio)
    caption += f" Each class is against “{found.base_class}”." * bool(found.base_class)
    if flips := _largest(found.flips, len(found.flips)):
        caption += (
            f" {count(len(flips))} of {counted(len(found.terms), 'term')} would have the other "
            f"sign alone, so read them with care: {joined(map(_name, flips), 4)}."
        )
    which = "Largest coefficients" if len(terms) < len(found.terms) else "Coefficients"
    return Figure(f"coefficients_{name}", f"{which} of {name}", caption, chart)


def _table(name: str, found: Coefficients) -> Folded:
    def with_interval(value: float, low: float, high: float) -> Cell:
        return Cell(amount(value), span(low, high))

    def named(term: Coefficient) -> Cell:
        base = f"Against {term.base}." if term.base else ""
        return Cell(_name(term), " ".join(filter(None, [base, term.note])))

    columns: Columns[Coefficient] = {
        "Term": named,
        "Coefficient": lambda t: with_interval(t.coefficient, t.low, t.high),
    }
    if ratio := found.ratio_name:
        columns[capital(ratio)] = lambda t: with_interval(t.ratio, t.ratio_low, t.ratio_high)
    columns |= {
        "Per natural unit": lambda t: with_interval(t.per_unit, t.per_unit_low, t.per_unit_high),
        "p": lambda term: p_value(term.p_value),
        "Alone": lambda term: Cell(amount(term.alone), "sign flips" * term.flipped),
    }
    terms = found.terms if len(found.terms) <= _LISTED else _largest(found.terms, _LISTED)
    intercepts = joined(amount(one.coefficient) for one in found.intercepts) or DASH
    caption = f"{found.method} Intercept: {intercepts}."
    caption += f" All are in reports/tables/{name}_coefficients.csv."
    title = f"{counted(len(terms), 'coefficient')} of {name}"
    if len(terms) < len(found.terms):
        title = f"The {len(terms)} largest of {count(len(found.terms))} coefficients of {name}"
    return Folded(title, [Table.of(title, terms, columns, caption)])
