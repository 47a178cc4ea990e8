"""The Data section: where every row and cell went, and what the training rows look like."""

from collections.abc import Callable

from scoreline.assessment.profile import ColumnSummary
from scoreline.columns.record import ColumnRecord
from scoreline.decision.naming import Nouns
from scoreline.decision.number_text import DASH, among, count, counted, joined, percent, quantity
from scoreline.features.related.tables import RelatedAccount, RowCounts, Vintages
from scoreline.report import colours
from scoreline.report.drawing.plots import Plot, Trace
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
from scoreline.report.sections import distributions
from scoreline.splitting.data_account import RowAccount
from scoreline.studies import paths

# The part of the Data section on related tables, and on how the outcome matures.


def related_blocks(results: Results) -> list[Block]:
    account = RelatedAccount.read(results.study / paths.RELATED_ACCOUNT)
    target = results.params.target
    found: list[Block] = []
    if account.tables:
        found += [Heading("Related tables"), _joined(account.tables)]
    if target.derive is not None:
        text = f"The outcome is worked out as {target.derive}."
        if account.data_ends is not None:
            text += (
                f" It is watched for {target.within} after each {results.nouns.case}. "
                "The data ends at "
                f"{account.data_ends}, and any whose window was then still open "
            )
            text += (
                "counts for as long as it was watched."
                if target.duration
                else "is set aside, whatever had happened to it."
            )
        found += [Heading("The outcome"), Text(text)]
    if account.vintages is not None and account.vintages.cohorts:
        found.append(Gallery([_curves(account.vintages, results.nouns)]))
    return found


def _joined(tables: dict[str, RowCounts]) -> Table:
    lines = [
        [name, *map(count, (one.rows, one.matched, one.without_key, one.undated, one.unmatched))]
        for name, one in tables.items()
    ]
    columns = ["Table", "Rows", "Joined", "No key", "No time", "Match nothing"]
    return Table("Where every related row went", columns, lines)


def _curves(vintages: Vintages, nouns: Nouns) -> Figure:
    palette = colours.in_turn(cohort.name for cohort in vintages.cohorts)
    layers = [
        Trace(
            [0, *vintages.ages[: len(one.rates)]],
            [0, *one.rates],
            "line",
            palette[one.name],
            one.name,
        )
        for one in vintages.cohorts
    ]
    x = Scale(f"{vintages.unit or 'period'}s after the {nouns.case}".capitalize(), "whole")
    y = Scale(f"Share with the {nouns.event} so far", "percent")
    return Figure(
        "vintages",
        "Vintage curves",
        f"Each line is the {nouns.cases} of one period, training and test rows alike, for as long "
        "as all of them have been watched. Where lines still rise at the window, "
        f"it misses {nouns.events}.",
        Plot(layers, x, y, mark=(vintages.window, "the window")),
    )


# The Data section: where every row and cell went, and what the training rows look like.

_SET_ASIDE = {
    "exact_repeat": "an exact repeat of another row",
    "filtered_out": "outside the study (split.where)",
    "declined_inferred": "declined, and used only to teach the models",
    "declined_unused": "declined, and later than the training rows or of a tested person",
    "no_outcome": "no outcome",
    "window_open": "an outcome window that has not closed",
    "unfinished_outcome": "an outcome that is neither the event nor its absence",
    "no_date": "no date",
    "no_duration": "a blank duration",
    "no_exposure": "an exposure that is blank, zero or negative",
    "zero_weight": "a weight of zero",
    "person_on_other_side": "of people whose other rows are on the other side of the split",
    "in_time_gap": "in the gap before the test period",
}
_CHANGES = {"unknown": "read as missing", "respelt": "given the usual spelling"}
_SPLITS = {
    "stratified": "The test rows were drawn at random, keeping the outcome's balance",
    "random": "The test rows were drawn at random",
    "time": "The test rows are the latest",
    "group": "The test rows were drawn in whole groups",
    "column": "A column of the table names the test rows",
}
_MOST_IN_VIEW = 14


def blocks(results: Results) -> list[Block]:
    rows, profile = results.data.rows, results.profile
    shown = "the training rows only"
    if len(profile.rows) < profile.of_rows:
        shown = f"a random {count(len(profile.rows))} of the training rows"
    return [
        Text(
            f"Of {counted(rows.in_file, 'row')} read, {count(rows.train)} train the models and "
            f"{count(rows.test)} test them. {_SPLITS[results.params.split.method]}, and their "
            f"outcomes chose nothing. The charts and summaries here describe {shown}."
        ),
        Gallery([_row_account(rows), distributions.balance(results)]),
        *related_blocks(results),
        Heading("Columns"),
        *_column_account(results),
        Appendix("Summary of each column", _summaries(results)),
        Appendix("Inputs against the outcome", distributions.blocks(results)),
        Appendix("Inputs against each other", distributions.relation_blocks(results)),
    ]


def _row_account(rows: RowAccount) -> Table:
    reasons = {
        f"Set aside: {_SET_ASIDE.get(reason, reason.replace('_', ' '))}": number
        for reason, number in rows.set_aside.items()
    }
    young = {"Too young for the first horizon: used by age": rows.young} if rows.young else {}
    parts = {"Training": rows.train, "Test": rows.test} | young | (reasons or {"Set aside": 0})
    lines = [
        [name, count(number), percent(number / rows.in_file)]
        for name, number in (parts | {"Read": rows.in_file}).items()
    ]
    columns = ["Part", "Rows", "Share"]
    return Table("Where every row went", columns, lines, marked=[len(parts)])


def _column_account(results: Results) -> list[Block]:
    data, label = results.data, results.words.label
    notes = {
        name: f"{percent(share)} of rows have one value"
        for name, share in data.nearly_constant.items()
    }
    notes |= {name: f"it nearly copies {label(other)}" for name, other in data.near_copies.items()}
    fields: Columns[ColumnRecord] = {
        "Column": lambda one: Cell(label(one.name), one.name * (label(one.name) != one.name)),
        "From": lambda one: one.origin,
        "Type": lambda one: one.type,
        "Role": lambda one: one.role,
        "Note": lambda one: one.why or notes.get(one.name, ""),
    }
    changes = [
        [label(name), _CHANGES.get(reason, reason.replace("_", " ")), count(number)]
        for name, column in data.columns.items()
        for reason, number in column.changed.items()
    ]
    cells = sum(sum(column.changed.values()) for column in data.columns.values())
    derived = ", derived ones included" * bool(results.params.features or results.params.history)
    text = (
        f"The file has {counted(len(data.columns), 'column')}, and the models may use "
        f"{counted(len(data.inputs), 'input')}{derived}. Reading the file changed "
        f"{counted(cells, 'cell') if cells else 'no cell'}."
    )
    return [
        Text(text),
        *_if_short(Table.of("Every column", data.records, fields, words=(0, 1, 2, 3, 4))),
        *_if_short(Table("Cells changed", ["Column", "Change", "Cells"], changes, words=(0, 1))),
    ]


def _if_short(table: Table) -> list[Block]:
    if len(table.rows) <= _MOST_IN_VIEW:
        return [table]
    return [Appendix(f"{table.title} ({count(len(table.rows))})", [table])]


def _summaries(results: Results) -> list[Block]:
    profile, label = results.profile, results.words.label
    summaries = [profile.summary(name) for name in profile.columns]

    def show(one: ColumnSummary, value: float) -> str:
        item = profile.columns[one.name]
        return item.show(value) if item.type == "date" else among(value, one.quartiles)

    def quartile(place: int) -> Callable[[ColumnSummary], str]:
        return lambda one: show(one, one.quartiles[place])

    def commonest(one: ColumnSummary) -> str:
        return joined(f"{level} ({percent(share, 0)})" for level, share in one.commonest)

    shared: Columns[ColumnSummary] = {
        "Column": lambda one: Cell(
            distributions.measured(results, one.name),
            one.name * (label(one.name) != one.name),
        ),
        "Missing": lambda one: percent(one.missing) if one.missing else DASH,
        "Values": lambda one: count(one.distinct),
    }
    numeric: Columns[ColumnSummary] = shared | {
        "Mean": lambda one: show(one, one.mean),
        "SD": lambda one: quantity(one.sd),
        **{name: quartile(k) for k, name in enumerate(["Least", "25%", "Median", "75%", "Most"])},
    }
    numbers = [one for one in summaries if one.quartiles]
    categories = [one for one in summaries if not one.quartiles]
    caption = "Special codes count as missing. SD is the standard deviation."
    named = shared | {"Commonest": commonest}
    return [
        Table.of("Summary of each number", numbers, numeric, caption),
        Table.of("Summary of each category", categories, named, words=(0, 3)),
    ]
