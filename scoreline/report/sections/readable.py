"""Models that a person can read whole: a tree, a scorecard, a glassbox and coefficients."""

from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import TypeVar

import numpy as np
import pandas as pd

from scoreline.assessment.assessment import PSI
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
from scoreline.report.charts import TreeDiagram, bin_chart
from scoreline.report.page import Appendix, Block, Cell, Columns, Figure, Gallery, Heading, Table
from scoreline.report.results import Results
from scoreline.report.sheet import Scale
from scoreline.report.wording import with_class
from scoreline.statistics.intervals import Z_95

PER_TERM = (
    "A number's coefficient is for one standard deviation more of it, or for crossing the range "
    "named, and a category's is against its base level, with all other inputs held still."
)
# The most that the page shows: of a tree, of look-up tables, and of coefficients.
_RULES = 40
_BINS, _TABLES, _CELLS = 500, 60, 30
_IN_VIEW, _LISTED = 12, 300
# A card lists its strongest inputs first, and these get their charts in the main report.
_CHARTS_IN_VIEW = 2
# The usual rule of thumb: past this, an input is mostly a copy of the others.
_INFLATED = 5
_Row = TypeVar("_Row", PointsRow, GlassboxCell)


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
    return [Appendix(f"{title} of {name}, not the champion", [text, *main, *detail])]


def _result(results: Results, part: TreeRule | TreeNode) -> str:
    named = "" if part.class_name is None else f" {part.class_name}"
    return results.prediction(part.prediction) + named


def _diagram(results: Results, name: str, tree: TreeRules) -> Figure:
    low, high = (end(rule.prediction for rule in tree.rules) for end in (min, max))
    usual = results.event_colour if results.is_binary else results.model_colours[name]

    def drawn(node: TreeNode) -> TreeDiagram:
        result = f"{_result(results, node)} · {count(node.rows)} rows"
        result += "" if node.leaf or node.children else " ›"
        colour = usual if node.class_name is None else results.class_colours[node.class_name]
        strength = np.clip((node.prediction - low) / (high - low or 1), 0, 1)
        condition, children = node.condition or "all training rows", list(map(drawn, node.children))
        return TreeDiagram(condition, result, colour, strength, children)

    chart = drawn(tree.root)
    caption = (
        f"Read from the left. A box gives its condition, its {results.words.prediction()} and its "
        f"training rows. The tree has {counted(tree.leaves, 'leaf', 'leaves')}"
    )
    caption += "." if chart.leaves == tree.leaves else "; a branch marked › splits further."
    return Figure(f"tree_{name}", f"The first splits of {name}", caption, chart)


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


def scorecard_blocks(results: Results, name: str, card: Scorecard) -> list[Block]:
    nouns, tables = results.nouns, _by_table(card.points)
    inputs = counted(len({rows[0].input for rows in tables}), "input")
    text = f"The model {name} scores each {nouns.case} from {inputs}, even by hand."
    if card.points[0].points is not None:
        text += f" More points mean a less likely {nouns.event}."
    points = points_table(results, name, card.points[:_BINS]).out_of(len(card.points))
    charts = [_bin_figure(results, name, rows, k) for k, rows in enumerate(tables, 1) if card.terms]
    main: list[Block] = [text, points, Gallery(charts[:_CHARTS_IN_VIEW])]
    detail: list[Block] = [Gallery(charts[_CHARTS_IN_VIEW:]), *term_tables(name, card)]
    return _workings(results, name, "The scorecard", main, [*detail, left_out_table(name, card)])


def _by_table(rows: list[_Row]) -> list[list[_Row]]:
    """The rows of each look-up table but the base."""
    tables = groupby((row for row in rows if row.table), lambda row: (row.class_name, row.table))
    return [list(own) for _, own in tables]


def _named(row: PointsRow | CardTerm | LeftOut) -> str:
    return with_class(row.label, row.class_name)


def _observed(results: Results, row: PointsRow | GlassboxCell, part: str) -> Cell:
    """A bin's event rate or mean outcome, in the `part` train or test."""
    if results.task.classifies:
        return Cell.of(getattr(row, f"{part}_rate"), percent)
    return Cell.of(getattr(row, f"{part}_mean"))


def _bin_figure(results: Results, name: str, rows: list[PointsRow], number: int) -> Figure:
    """One input's training rows against its test rows."""
    classifies = results.task.classifies
    outcome = f"{results.nouns.event} rate" if classifies else results.observed_name
    parts = {
        label: np.array([_observed(results, row, part).value for row in rows], float)
        for label, part in (("training", "train"), ("test", "test"))
    }
    shares = pd.Series([row.train_share for row in rows], [row.bin for row in rows])
    chart = bin_chart(shares, parts, Scale(outcome, "percent" if classifies else "number"))
    caption = "The dashes are all training rows together."
    caption += f" The information value is {fixed(rows[0].input_iv)}." if classifies else ""
    title = f"{capital(outcome)} by {_named(rows[0])}"
    return Figure(f"bins_{name}_{number}", title, caption, chart)


def recipe(rows: list[PointsRow]) -> str:
    return f"Add the base and one bin of each input. {rows[0].bin.removeprefix('Every case. ')}"


def bin_columns(rows: list[PointsRow]) -> Columns[PointsRow]:
    """Each bin, and what it adds."""
    named: Columns = {"Bin": lambda row: Cell(row.bin if row.table else "always", row.note)}
    if all(row.points is None for row in rows):
        return named | {"Value": lambda row: Cell.of(row.value, partial(amount, digits=4))}
    return named | {"Points": lambda row: Cell.of(row.points, count)}


def points_table(results: Results, name: str, rows: list[PointsRow]) -> Table:
    later = {id(row) for own in _by_table(rows) for row in own[1:]}
    what, cases = "Rate" if results.task.classifies else "Mean", results.nouns.cases

    def size(number: int, share: float) -> Cell:
        return Cell(count(number), percent(share), value=number)

    columns: Columns[PointsRow] = {
        # Every line names its input, since a page or a screen may begin at any of them.
        "Input": lambda row: Cell("", _named(row)) if id(row) in later else _named(row),
        **bin_columns(rows),
        f"Training {cases}": lambda row: size(row.train_count, row.train_share),
        f"{what}, training": lambda row: _observed(results, row, "train"),
        f"Test {cases}": lambda row: size(row.test_count, row.test_share),
        f"{what}, test": lambda row: _observed(results, row, "test"),
    }
    if results.task.classifies:
        columns["Weight of evidence"] = lambda row: Cell.of(row.woe, partial(fixed, places=2))
        columns["Information value"] = lambda row: (
            "" if id(row) in later else Cell.of(row.input_iv, fixed)
        )
    extra: Columns[PointsRow] = {
        "The bin's part of it": lambda row: Cell.of(row.content().get("iv"), fixed),
        "Share, training": lambda row: Cell.of(row.train_share, percent),
        "Share, test": lambda row: Cell.of(row.test_share, percent),
    }
    caption = f"{recipe(rows)} The whole table is reports/tables/{name}_points.csv." if rows else ""
    return Table.of(f"The points table of {name}", rows, columns, caption, (0, 1), extra=extra)


def left_out_table(name: str, card: Scorecard) -> Table:
    columns: Columns[LeftOut] = {"Input": _named, "Why": lambda one: one.reason}
    extra: Columns[LeftOut] = {
        "Information value": lambda one: Cell.of(one.content().get("information_value"), fixed)
    }
    return Table.of(f"Inputs left out of {name}", card.dropped, columns, words=(0, 1), extra=extra)


def term_tables(name: str, card: Scorecard) -> list[Table]:
    has_points = card.points[0].points is not None
    return [_regression(name, card.terms), _stability(name, card.terms, has_points)]


def _regression(name: str, terms: list[CardTerm]) -> Table:
    def coefficient(term: CardTerm) -> Cell:
        reach = Z_95 * term.standard_error
        return Cell.of(term.coefficient, fixed, term.coefficient - reach, term.coefficient + reach)

    def concern(term: CardTerm) -> Cell:
        text = "overlaps others" if term.variance_inflation > _INFLATED else ""
        text = "wrong sign" if term.coefficient < 0 else text
        return Cell(text, tone="watch" if text else "")

    columns: Columns[CardTerm] = {
        "Input": _named,
        "Coefficient": coefficient,
        "Standard error": lambda term: Cell.of(term.standard_error, fixed),
        "Variance inflation": lambda term: Cell.of(term.variance_inflation),
    }
    if any(concern(term).text for term in terms):
        columns["Concern"] = concern
    caption = (
        "A coefficient of 1 takes an input's bins at their face value; below 0, its effect beside "
        "the other inputs runs against its own bins. The errors and the 95% intervals take the "
        f"bins as given, though the same rows chose them. A variance inflation above {_INFLATED} "
        "means that the other inputs say much the same."
    )
    return Table.of(f"The coefficients of {name}", terms, columns, caption, (0, 4)).concerns_first()


def _stability(name: str, terms: list[CardTerm], has_points: bool) -> Table:
    def finding(term: CardTerm) -> Cell:
        if term.psi > max(PSI.watch, term.chance_psi):
            return Cell("moved", tone="watch")
        return Cell("too few rows to judge" if term.chance_psi > PSI.watch else "stable")

    unit, show = "value", partial(amount, digits=2, sign="+")
    if has_points:
        unit, show = "points", partial(fixed, places=1, sign="+z")
    columns: Columns[CardTerm] = {
        "Input": _named,
        "Stability index": lambda term: Cell.of(term.psi, fixed),
        "Chance gives up to": lambda term: Cell.of(term.chance_psi, fixed),
        f"Change in mean {unit}": lambda term: Cell.of(term.shift, show),
        "Finding": finding,
    }
    caption = (
        "How the test rows fall into the card's bins, against the training rows. An input has "
        f"moved if its index is above both {PSI.watch:.2f} and what chance gives 19 times in 20."
    )
    title, terms = f"The stability of {name}, by its own bins", sorted(terms, key=lambda t: -t.psi)
    return Table.of(title, terms, columns, caption, (0, 4)).concerns_first()


def _glassbox(results: Results, name: str, cells: list[GlassboxCell]) -> list[Block]:
    listed = sorted(_by_table(cells), key=lambda rows: -rows[0].importance)

    def title(rows: list[GlassboxCell]) -> str:
        return with_class(rows[0].title, rows[0].class_name)

    columns: Columns[GlassboxCell] = {
        "Bin": lambda row: "; ".join(filter(None, [row.bin, row.second_bin])),
        "Adds": lambda row: amount(row.value, 3, "+"),
        "Training rows": lambda row: count(row.train_count),
        "Observed": lambda row: _observed(results, row, "train"),
    }
    main = [Table.of(title(rows), rows, columns) for rows in listed[:4] if len(rows) <= _CELLS]
    text = (
        f"The model {name} is exactly the sum of {counted(len(listed), 'table')} of one or two "
        f"inputs. All are in reports/tables/{name}_tables.csv."
    )
    overview = [[title(rows), count(len(rows)), amount(rows[0].importance, 2)] for rows in listed]
    headings = ["Table", "Cells", "Mean effect on the score"]
    every = Table("By size of effect", headings, overview[:_TABLES]).out_of(len(overview))
    return _workings(results, name, "The lookup tables", [text, Gallery(main)], [every])


def _coefficients(results: Results, name: str, found: Coefficients) -> list[Block]:
    """The largest first."""
    terms = sorted(found.terms, key=lambda term: -abs(np.nan_to_num(term.coefficient)))
    text = PER_TERM + (f" Each class is against “{found.base_class}”." if found.base_class else "")
    if flips := [_name(term) for term in found.flips]:
        text += (
            f" {count(len(flips))} of {counted(len(terms), 'term')} would have the other sign "
            f"alone, so read them with care: {joined(flips, 4)}."
        )
    main = coefficient_table(name, found, terms[:_IN_VIEW]).out_of(len(terms))
    rest = coefficient_table(name, found, terms[_IN_VIEW:_LISTED])
    rest = replace(rest, title=f"The next largest coefficients of {name}", caption="")
    return _workings(results, name, "The coefficients", [text, main], [rest])


def _name(term: Coefficient) -> str:
    return with_class(term.term, term.class_name)


def coefficient_table(name: str, found: Coefficients, terms: list[Coefficient]) -> Table:
    """Of `terms`, which are all of the model's or some."""

    def about(term: Coefficient) -> str:
        return " ".join(filter(None, [term.base and f"Against {term.base}.", term.note]))

    columns: Columns[Coefficient] = {
        "Term": lambda term: Cell(_name(term), about(term)),
        "Coefficient": lambda t: Cell.of(t.coefficient, amount, t.low, t.high),
    }
    if ratio := found.ratio_name:
        columns[capital(ratio)] = lambda t: Cell.of(t.ratio, amount, t.ratio_low, t.ratio_high)
    columns |= {
        "Per natural unit": lambda t: Cell.of(t.per_unit, amount, t.per_unit_low, t.per_unit_high),
        "p": lambda term: Cell.of(term.p_value, p_value),
        "Alone": lambda t: Cell(amount(t.alone), "sign flips" if t.flipped else "", value=t.alone),
    }
    intercepts = joined(map(amount, found.intercepts)) or DASH
    caption = f"{found.method} Intercept: {intercepts}."
    caption += f" All are in reports/tables/{name}_coefficients.csv."
    title = f"The {'largest ' if len(terms) < len(found.terms) else ''}coefficients of {name}"
    return Table.of(title, terms, columns, caption, extra={"Note": about})
