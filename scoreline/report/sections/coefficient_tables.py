"""The coefficients of each logistic or linear model."""

from collections.abc import Callable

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
from scoreline.report.page import Block, Cell, Figure, Folded, Gallery, Heading, Table, Text
from scoreline.report.results import Record, Results

_DRAWN, _LISTED = 14, 300


def blocks(results: Results) -> list[Block]:
    models = {name: one for name, one in results.explained["coefficients"].items() if one["terms"]}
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


def _name(term: Record) -> str:
    return term["term"] if term["class"] is None else f"{term['term']} ({term['class']})"


def _largest(terms: list[Record], most: int) -> list[Record]:
    return sorted(terms, key=lambda term: -abs(term["coefficient"] or 0))[:most]


def _figure(results: Results, name: str, found: Record) -> Figure:
    terms = _largest(found["terms"], _DRAWN)
    value, low, high = ([term[key] for term in terms] for key in ("coefficient", "low", "high"))
    # One vague term's interval would squeeze the others to dots.
    reach = 3 * max(abs(one) for one in value)
    cut_short = any(one is not None and abs(one) > reach for one in [*low, *high])
    low, high = ([one and min(max(one, -reach), reach) for one in ends] for ends in (low, high))
    ratio = found["ratio_name"]
    unit = {"odds ratio": "log-odds", "factor": f"log {results.words.target}"}
    chart = Bars(
        [_name(term) for term in terms],
        [Series(value, results.model_colours[name], low, high, dots=True)],
        Scale(unit.get(ratio, results.words.target)),
        [f"×{amount(term['ratio'])}" if ratio else amount(term["coefficient"]) for term in terms],
        guide=0,
    )
    caption = "Lines are 95% intervals, where the rows allow one."
    caption += f" They are cut short at ±{amount(reach, 2)}." * cut_short
    if any(a is not None and not a <= v <= b for v, a, b in zip(value, low, high, strict=True)):
        caption += " They come from a fit with no penalty, so a penalised dot can lie outside."
    caption += f" At the right is each {ratio}." * bool(ratio)
    caption += f" Each class is against “{found['base_class']}”." * bool(found["base_class"])
    if flips := found["flips"]:
        caption += (
            f" {count(len(flips))} of {counted(len(found['terms']), 'term')} would have the other "
            f"sign alone, so read them with care: {joined(map(_name, _largest(flips, 300)), 4)}."
        )
    which = "Largest coefficients" if len(terms) < len(found["terms"]) else "Coefficients"
    return Figure(f"coefficients_{name}", f"{which} of {name}", caption, chart)


def _table(name: str, found: Record) -> Folded:
    def with_interval(value: str, low: str, high: str) -> Callable[[Record], Cell]:
        return lambda term: Cell(amount(term[value]), span(term[low], term[high]))

    def named(term: Record) -> Cell:
        base = f"Against {term['base']}." if term["base"] else ""
        return Cell(_name(term), " ".join(filter(None, [base, term["note"]])))

    columns: dict[str, Callable[[Record], Cell | str]] = {
        "Term": named,
        "Coefficient": with_interval("coefficient", "low", "high"),
    }
    if ratio := found["ratio_name"]:
        columns[capital(ratio)] = with_interval("ratio", "ratio_low", "ratio_high")
    columns |= {
        "Per natural unit": with_interval("per_unit", "per_unit_low", "per_unit_high"),
        "p": lambda term: p_value(term["p_value"]),
        "Alone": lambda term: Cell(amount(term["alone"]), "sign flips" * term["flipped"]),
    }
    terms = found["terms"] if len(found["terms"]) <= _LISTED else _largest(found["terms"], _LISTED)
    intercepts = joined(amount(one["coefficient"]) for one in found["intercepts"]) or DASH
    caption = f"{found['method']} Intercept: {intercepts}."
    caption += f" All are in reports/tables/{name}_coefficients.csv."
    title = f"{counted(len(terms), 'coefficient')} of {name}"
    if len(terms) < len(found["terms"]):
        title = f"The {len(terms)} largest of {count(len(found['terms']))} coefficients of {name}"
    return Folded(title, [Table.of(title, terms, columns, caption)])
