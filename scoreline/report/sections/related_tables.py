"""The part of the Data section on related tables, and on how the outcome matures."""

from scoreline.analysis.naming import Nouns
from scoreline.analysis.number_text import count
from scoreline.features.related.related_account import RelatedAccount, RowCounts, Vintages
from scoreline.report import colours
from scoreline.report.drawing.plots import Layer, Plot
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Figure, Gallery, Heading, Table, Text
from scoreline.report.results import Results
from scoreline.studies import paths


def blocks(results: Results) -> list[Block]:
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
                f"{account.data_ends}, and any whose window was then still open is set aside, "
                "whatever had happened to it."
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
        Layer(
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
        Plot(layers, x, y, "wide", mark=(vintages.window, "the window")),
    )
