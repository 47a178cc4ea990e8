"""A scorecard: its points, the regression behind them, and how stable its bins are."""

from itertools import groupby

from scoreline.analysis.explain.read_off import CardTerm, LeftOut, PointsRow, Scorecard
from scoreline.analysis.number_text import amount, count, counted, fixed, percent, span
from scoreline.analysis.validation.drift import PSI
from scoreline.report.page import Block, Cell, Columns, Folded, Table, Text
from scoreline.report.results import Results
from scoreline.report.sections.choice import introduced
from scoreline.report.wording import with_class
from scoreline.statistics.estimates import Z_95

_SHORT, _MOST_BINS = 40, 500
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
    tables = [_points(results, name, card.points[:_MOST_BINS], has_points).out_of(len(card.points))]
    if card.terms:
        tables += [_regression(name, card.terms), _stability(name, card.terms, has_points)]
    in_view = name == results.champion or len(card.points) <= _SHORT
    blocks: list[Block] = [*introduced(results, name, "A scorecard"), Text(text)]
    blocks += [table if in_view else Folded(table.title, [table]) for table in tables]
    if card.dropped:
        columns: Columns[LeftOut] = {"Input": _named, "Why": lambda one: one.reason}
        left_out = Table.of(f"Inputs that {name} left out", card.dropped, columns, words=(0, 1))
        blocks.append(Folded(left_out.title, [left_out]))
    return blocks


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
