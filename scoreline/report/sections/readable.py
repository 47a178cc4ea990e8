"""Models that a person can read whole: coefficients, a tree, a scorecard and a glassbox."""

from itertools import groupby

import numpy as np
import pandas as pd

from scoreline.assessment.drift import PSI
from scoreline.decision.number_text import (
    DASH,
    amount,
    capital,
    count,
    counted,
    fixed,
    joined,
    p_value,
    percent,
    span,
)
from scoreline.explain.explained import (
    CardTerm,
    Coefficient,
    Coefficients,
    GlassboxCell,
    LeftOut,
    PointsRow,
    Scorecard,
    TreeNode,
    TreeRule,
    TreeRules,
)
from scoreline.report.drawing.grids import Node, TreeDiagram
from scoreline.report.drawing.labelled_rows import Bars, Series, bin_chart
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import (
    Appendix,
    Block,
    Cell,
    Columns,
    Figure,
    Gallery,
    Heading,
    Table,
    Text,
)
from scoreline.report.results import Results
from scoreline.report.wording import with_class
from scoreline.statistics.intervals import Z_95

_MOST_BINS = 500
# A card lists its strongest inputs first, and these get their charts in the main report.
_CHARTS_IN_VIEW = 2
# The usual rule of thumb: past this, an input is mostly a copy of the others.
_INFLATED = 5


def scorecard_blocks(results: Results, name: str, card: Scorecard) -> list[Block]:
    has_points = card.points[0].points is not None
    inputs = len({row.input for row in card.points if row.table})
    nouns = results.nouns
    text = (
        f"The model {name} scores each {nouns.case} from {counted(inputs, 'input')}, even by hand."
    )
    text += f" More points mean a less likely {nouns.event}." * has_points
    points = _points(results, name, card.points[:_MOST_BINS], has_points).out_of(len(card.points))
    main: list[Block] = [Text(text), points]
    detail: list[Block] = []
    if card.terms:
        charts = _bin_figures(results, name, card.points)
        main.append(Gallery(charts[:_CHARTS_IN_VIEW]))
        detail += [Gallery(charts[_CHARTS_IN_VIEW:]), _regression(name, card.terms)]
        detail.append(_stability(name, card.terms, has_points))
    if card.dropped:
        columns: Columns[LeftOut] = {"Input": _named, "Why": lambda one: one.reason}
        detail.append(Table.of(f"Inputs that {name} left out", card.dropped, columns, words=(0, 1)))
    return _workings(results, name, "The scorecard", main, detail)


def _workings(
    results: Results, name: str, title: str, main: list[Block], detail: list[Block]
) -> list[Block]:
    """Only the champion's own are in the main report. A reader would take any other's for them."""
    if name == results.champion:
        return [Heading(title), *main, Appendix(f"{title} in detail", detail)]
    weights = results.models[results.champion].weights
    part = f"makes up {percent(weights[name], 0)} of it" if name in weights else "decides nothing"
    text = (
        f"The champion is {results.champion}, and {name} {part}. The summary, the cut-off and the "
        "checks do not describe what follows."
    )
    return [Appendix(f"{title} of {name}, not the champion", [Text(text), *main, *detail])]


def _bin_figures(results: Results, name: str, rows: list[PointsRow]) -> list[Figure]:
    """One chart an input, of its training rows against its test rows."""
    classifies, figures = results.task.classifies, []
    outcome = f"{results.nouns.event} rate" if classifies else f"mean {results.words.target}"
    tables = groupby((row for row in rows if row.table), lambda row: (row.class_name, row.table))
    for number, (_, own) in enumerate(tables, 1):
        first, *_ = bins = list(own)
        frame = pd.DataFrame([row.content() for row in bins]).set_index("bin")
        field = "rate" if classifies else "mean"
        parts = {
            part: frame[[f"{key}_share", f"{key}_{field}"]]
            .set_axis(["share", field], axis=1)
            .astype(float)
            for part, key in (("training", "train"), ("test", "test"))
        }
        caption = "The dashes are all training rows together."
        if classifies:
            caption += f" The information value is {fixed(first.input_iv)}."
        title = f"{capital(outcome)} by {_named(first)}"
        figures.append(Figure(f"bins_{name}_{number}", title, caption, bin_chart(parts, outcome)))
    return figures


def observed(results: Results, rate: float | None, mean: float | None) -> str:
    """Of a bin of a look-up table, which has the one or the other."""
    return percent(rate) if results.task.classifies else amount(mean)


def _named(row: PointsRow | CardTerm | LeftOut) -> str:
    return with_class(row.label, row.class_name)


def _points(results: Results, name: str, rows: list[PointsRow], has_points: bool) -> Table:
    firsts = {id(next(bins)) for _, bins in groupby(rows, lambda row: (row.class_name, row.table))}
    classifies = results.task.classifies
    what = "Rate" if classifies else "Mean"

    columns: Columns[PointsRow] = {
        # Every line names its input, since a page or a screen may begin at any of them.
        "Input": lambda row: _named(row) if id(row) in firsts else Cell("", _named(row)),
        "Bin": lambda row: Cell(row.bin if row.table else "always", row.note),
    }
    if has_points:
        columns["Points"] = lambda row: count(row.points)
    else:
        columns["Value"] = lambda row: amount(row.value, 4)
    columns |= {
        "Training rows": lambda row: Cell(count(row.train_count), percent(row.train_share)),
        f"{what}, training": lambda row: observed(results, row.train_rate, row.train_mean),
        "Test rows": lambda row: Cell(count(row.test_count), percent(row.test_share)),
        f"{what}, test": lambda row: observed(results, row.test_rate, row.test_mean),
    }
    if classifies:
        columns["Weight of evidence"] = lambda row: fixed(row.woe, 2)
        columns["Information value"] = lambda row: fixed(row.input_iv) if id(row) in firsts else ""
    recipe = rows[0].bin.removeprefix("Every case. ")
    caption = f"Add the base and one bin of each input. {recipe}"
    caption += f" The whole table is reports/tables/{name}_points.csv."
    return Table.of(f"The points table of {name}", rows, columns, caption, (0, 1))


def _regression(name: str, terms: list[CardTerm]) -> Table:
    def interval(term: CardTerm) -> str:
        reach = Z_95 * term.standard_error
        return span(term.coefficient - reach, term.coefficient + reach, fixed)

    def concern(term: CardTerm) -> Cell:
        if term.coefficient < 0:
            return Cell("wrong sign", tone="watch")
        return (
            Cell("overlaps others", tone="watch")
            if term.variance_inflation > _INFLATED
            else Cell("")
        )

    columns: Columns[CardTerm] = {
        "Input": _named,
        "Coefficient": lambda term: fixed(term.coefficient),
        "Standard error": lambda term: fixed(term.standard_error),
        "95% interval": interval,
        "Variance inflation": lambda term: fixed(term.variance_inflation, 2),
    }
    if any(concern(term).text for term in terms):
        columns["Concern"] = concern
    caption = (
        "A coefficient of 1 takes an input's bins at their face value; below 0, its effect beside "
        "the other inputs runs against its own bins. The errors take the bins as given, though the "
        f"same rows chose them. A variance inflation above {_INFLATED} means that the other inputs "
        "say much the same."
    )
    return Table.of(f"The coefficients of {name}", terms, columns, caption, (0, 5)).concerns_first()


def _stability(name: str, terms: list[CardTerm], has_points: bool) -> Table:
    def finding(term: CardTerm) -> Cell:
        if term.psi > max(PSI.watch, term.chance_psi):
            return Cell("moved", tone="watch")
        return Cell("too few rows to judge" if term.chance_psi > PSI.watch else "stable")

    columns: Columns[CardTerm] = {
        "Input": _named,
        "Stability index": lambda term: fixed(term.psi),
        "Chance gives up to": lambda term: fixed(term.chance_psi),
        f"Change in mean {'points' if has_points else 'value'}": lambda term: (
            fixed(term.shift, 1, "+z") if has_points else amount(term.shift, 2, "+")
        ),
        "Finding": finding,
    }
    caption = (
        "How the test rows fall into the card's bins, against the training rows. An input has "
        f"moved if its index is above both {PSI.watch:.2f} and what chance gives 19 times in 20."
    )
    least_stable = sorted(terms, key=lambda term: -term.psi)
    return Table.of(
        f"The stability of {name}, by its own bins", least_stable, columns, caption, (0, 4)
    ).concerns_first()


_DEPTH, _RULES, _TABLES, _CELLS = 3, 40, 60, 30


def blocks(results: Results) -> list[Block]:
    found: list[Block] = []
    trees, tables = results.explained.trees, results.explained.lookup_tables
    for name, tree in trees.items():
        diagram, rules = Gallery([_diagram(results, name, tree)]), _rules(results, name, tree)
        found += _workings(results, name, "The decision tree", [diagram], [rules])
    for name, card in tables.scorecards.items():
        found += scorecard_blocks(results, name, card)
    for name, cells in tables.glassboxes.items():
        found += _glassbox(results, name, cells)
    for name, terms in results.explained.coefficients.items():
        found += _coefficients(results, name, terms) if terms.terms else []
    return found


def _result(results: Results, part: TreeRule | TreeNode) -> str:
    named = "" if part.class_name is None else f" {part.class_name}"
    return results.prediction(part.prediction) + named


def _diagram(results: Results, name: str, tree: TreeRules) -> Figure:
    shown = tree.nodes
    places = {node.id: place for place, node in enumerate(shown)}
    values = np.array([node.prediction for node in shown])
    strengths = (values - values.min()) / (np.ptp(values) or 1)
    colour = results.model_colours[name]
    if results.task.name == "binary":
        colour = list(results.class_colours.values())[1]
    nodes = [
        Node(
            None if node.parent is None else places[node.parent],
            node.condition or "all training rows",
            f"{_result(results, node)} · {count(node.rows)} rows"
            + " ›" * (node.depth == _DEPTH and not node.leaf),
            colour if node.class_name is None else results.class_colours[node.class_name],
            strength,
        )
        for node, strength in zip(shown, strengths, strict=True)
    ]
    caption = (
        f"Read from the left. A box gives its condition, its {results.words.prediction()} and its "
        f"training rows. The tree has {counted(tree.leaves, 'leaf', 'leaves')}"
    )
    caption += (
        "; a branch marked › splits further." if sum(n.leaf for n in shown) < tree.leaves else "."
    )
    return Figure(f"tree_{name}", f"The first splits of {name}", caption, TreeDiagram(nodes))


def _rules(results: Results, name: str, tree: TreeRules) -> Table:
    largest = sorted(tree.rules, key=lambda rule: -rule.rows)[:_RULES]
    columns: Columns[TreeRule] = {
        "If": lambda rule: "; and ".join(rule.conditions) or "always",
        "Prediction": lambda rule: _result(results, rule),
        "Training rows": lambda rule: Cell(count(rule.rows), percent(rule.share)),
        "Observed, test": lambda rule: results.prediction(rule.test_observed),
        "Test rows": lambda rule: count(rule.test_rows),
    }
    which = f"The {len(largest)} largest rules" if len(largest) < tree.leaves else "The rules"
    caption = f"See also reports/tables/{name}_rules.csv."
    rules = [rule for rule in tree.rules if rule in largest]
    return Table.of(f"{which} of {name}", rules, columns, caption).out_of(tree.leaves)


def _glassbox(results: Results, name: str, cells: list[GlassboxCell]) -> list[Block]:
    listed = [list(rows) for _, rows in groupby(cells, lambda row: (row.class_name, row.table))]
    listed = sorted((rows for rows in listed if rows[0].table), key=lambda t: -t[0].importance)

    def title(rows: list[GlassboxCell]) -> str:
        return with_class(rows[0].title, rows[0].class_name)

    overview = [[title(rows), count(len(rows)), amount(rows[0].importance, 2)] for rows in listed]
    columns: Columns[GlassboxCell] = {
        "Bin": lambda row: "; ".join(filter(None, [row.bin, row.second_bin])),
        "Adds": lambda row: amount(row.value, 3, "+"),
        "Training rows": lambda row: count(row.train_count),
        "Observed": lambda row: observed(results, row.train_rate, row.train_mean),
    }
    main = [Table.of(title(rows), rows, columns) for rows in listed[:4] if len(rows) <= _CELLS]
    text = (
        f"The model {name} is exactly the sum of {counted(len(listed), 'table')} of one or two "
        f"inputs. All are in reports/tables/{name}_tables.csv."
    )
    every = Table(
        "By size of effect", ["Table", "Cells", "Mean effect on the score"], overview[:_TABLES]
    ).out_of(len(overview))
    return _workings(results, name, "The lookup tables", [Text(text), Gallery(main)], [every])


_DRAWN, _LISTED = 14, 300


def _coefficients(results: Results, name: str, found: Coefficients) -> list[Block]:
    text = (
        "A number's coefficient is for one standard deviation more of it, or for crossing the "
        "range named, and a category's is against its base level, with all other inputs held still."
    )
    main: list[Block] = [Text(text), Gallery([_figure(results, name, found)])]
    return _workings(results, name, "The coefficients", main, [_table(name, found)])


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


def _table(name: str, found: Coefficients) -> Table:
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
    intercepts = joined(map(amount, found.intercepts)) or DASH
    caption = f"{found.method} Intercept: {intercepts}."
    caption += f" All are in reports/tables/{name}_coefficients.csv."
    title = f"{counted(len(terms), 'coefficient')} of {name}"
    if len(terms) < len(found.terms):
        title = f"The {len(terms)} largest of {count(len(found.terms))} coefficients of {name}"
    return Table.of(title, terms, columns, caption)
