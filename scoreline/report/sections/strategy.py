"""The strategy: what other cut-offs would do, in cases and in money, and a card's score bands."""

from collections.abc import Callable

import pandas as pd

from scoreline.decision.number_text import (
    DASH,
    capital,
    chance,
    count,
    defined,
    fixed,
    percent,
    rates_like,
)
from scoreline.decision.strategy import CutOffFigures, DecisionEffect, Grade, Money, ScoreBand
from scoreline.report import colours
from scoreline.report.drawing.plots import Kind, Plot, Trace
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Appendix, Block, Columns, Figure, Gallery, Heading, Table, Text
from scoreline.report.results import Results
from scoreline.studies import paths

# The page lists these cut-offs, and every one that lies this near to the chosen one.
_ROUND = {0.01, 0.02, *(k / 20 for k in range(1, 11)), 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99}
_NEAR = 0.025
# A table with no more lines than this is listed whole.
_SHORT = 16
_MONEY_HEADINGS = {
    "expected_loss": "Expected loss",
    "observed_loss": "Observed loss",
    "profit": "Expected profit",
    "observed_profit": "Observed profit",
}


def strategy_blocks(results: Results, each_model: Table) -> list[Block]:
    cv, test = results.cv_cut_off, results.test_cut_off
    on_test = [_in_cases(results, test, "Strategy table, on the test rows"), each_model]
    blocks: list[Block] = [
        Heading("Other cut-offs"),
        _in_cases(results, cv, "Strategy table, in cross-validation"),
        Appendix("The same on the test rows, and each model at its own cut-off", on_test),
    ]
    if cv.outcome.booked:
        every = _in_money(results, cv, with_chosen(cv), "Every whole per cent, in cross-validation")
        tested = _in_money(results, test, _listed(test), "In money, on the test rows")
        blocks += [
            Heading("The strategy in money"),
            Text(money_sentences(results)),
            Gallery(_money_figures(results)),
            _in_money(results, cv, _listed(cv), "In money, in cross-validation"),
            _by_grade(results, test),
            Appendix("Every whole per cent, and the test rows", [every, tested]),
        ]
    if len(cv.score_bands) > 1:
        blocks += [Heading("Score bands"), _score_bands(results, cv.score_bands)]
    return blocks


def money_sentences(results: Results) -> str:
    """How each figure in money is worked out, in the terms of the study's own params."""
    decision, nouns = results.params.decision, results.nouns
    loss = "its whole amount, since decision.loss_share is not set"
    if decision.loss_share is not None:
        loss = f"its amount times {_quoted(decision.loss_share)} (decision.loss_share)"
    elif decision.cost_fn is not None:
        loss = f"{_quoted(decision.cost_fn)} (decision.cost_fn)"
    profit = f"To see the profit, set decision.cost_fp to what each other {nouns.case} earns."
    if decision.cost_fp is not None:
        profit = (
            f"Any other earns {_quoted(decision.cost_fp)} (decision.cost_fp, which is what "
            "turning it away would cost). Profit is those earnings less those losses."
        )
    return (
        f"The amount booked is the total of {_quoted(decision.amount)} (decision.amount) over the "
        f"{nouns.cases} that are {results.words.unflagged}. Each that ends in {nouns.event} loses "
        f"{loss}. {profit} An expected figure uses each {nouns.case}'s probability, and an "
        "observed one its outcome. A figure that too few people make up is left out."
    )


def _quoted(value: float | str | None) -> str:
    return f"“{' '.join(value.split())}”" if isinstance(value, str) else f"{value:,.10g}"


def with_chosen(figures: CutOffFigures) -> list[DecisionEffect]:
    """Every line of the strategy table, with the policy's own. That one alone has no threshold."""
    chosen = figures.outcome
    others = [
        line
        for line in figures.strategy
        if figures.rule == "per_case" or line.threshold != figures.threshold
    ]
    return sorted([*others, chosen], key=lambda line: line.flagged)


def _listed(figures: CutOffFigures) -> list[DecisionEffect]:
    """The lines for a page: the chosen one, and round or near ones that each decide otherwise."""
    chosen = figures.outcome
    lines = {line.flagged: line for line in figures.strategy if line.flagged != chosen.flagged}
    if len(lines) > _SHORT:
        lines = {
            line.flagged: line
            for line in figures.strategy
            if line.flagged != chosen.flagged
            and (line.threshold in _ROUND or abs((line.threshold or 0) - figures.threshold) < _NEAR)
        }
    return sorted([*lines.values(), chosen], key=lambda line: line.flagged)


def _table(
    results: Results,
    figures: CutOffFigures,
    lines: list[DecisionEffect],
    title: str,
    columns: Columns[DecisionEffect],
    caption: str,
) -> Table:
    """With the cut-off and its points as the first columns, and the chosen line shaded."""

    def cut_off(line: DecisionEffect) -> str:
        if line is figures.outcome and figures.rule == "per_case":
            return f"per {results.nouns.case}"
        return chance(line.threshold or figures.threshold)

    def points(line: DecisionEffect) -> str:
        own = figures if line is figures.outcome else line
        return str(own.flagged_below_points or DASH)

    first: Columns[DecisionEffect] = {"Cut-off": cut_off}
    if any(line.flagged_below_points for line in lines):
        first = {"Under points": points} | first
    caption = f"The chosen rule is shaded. {caption}"
    if figures.rules:
        caption += " Every line includes what the rules decide."
    marked = [place for place, line in enumerate(lines) if line is figures.outcome]
    return Table.of(title, lines, first | columns, caption, (), marked)


def _in_cases(results: Results, figures: CutOffFigures, title: str) -> Table:
    words, nouns, lines = results.words, results.nouns, _listed(figures)
    left, event = rates_like(line.event_rate_approved for line in lines), capital(nouns.event)

    def per_thousand(cost: float) -> str:
        return nouns.money(fixed(1000 * cost, 0 if 1000 * figures.outcome.cost >= 30 else 2))

    columns: Columns[DecisionEffect] = {
        capital(words.flagged): lambda line: percent(line.flagged),
        f"{event} rate if {words.flagged}": lambda line: (
            percent(line.precision) if line.flagged else DASH
        ),
        capital(words.unflagged): lambda line: percent(line.approval_rate),
        f"{event} rate if {words.unflagged}": lambda line: left(line.event_rate_approved),
        f"{capital(nouns.events)} caught": lambda line: percent(line.recall),
        "Cost": lambda line: per_thousand(line.cost),
        f"Saved, against all {words.unflagged}": lambda line: per_thousand(
            line.saving_against_approving_all
        ),
        "Saved, against a 50% cut-off": lambda line: per_thousand(line.saving_against_half),
    }
    caption = f"Costs and savings are per 1,000 {nouns.cases}."
    if figures is results.cv_cut_off:
        caption += (
            " Choose a cut-off from this table, which is of training rows. The summary is of the "
            f"test rows, where {percent(results.test_cut_off.outcome.flagged)} are "
            f"{words.flagged}, so its figures differ from the shaded line's. It also measures its "
            f"saving against the cheaper of all {words.unflagged} and all {words.flagged}. "
            f"{paths.WORKBOOK.as_posix()} has every whole per cent."
        )
    return _table(results, figures, lines, title, columns, caption)


def _sum(results: Results, total: float | None) -> str:
    return results.nouns.money(count(total)) if defined(total) else DASH


def _money_columns(
    results: Results, amount: str, fields: list[str], of: Callable[..., Money | None]
) -> Columns:
    """`of` gives a row's money, and `amount` is the heading of its amount."""
    headings = {"amount": amount} | {field: _MONEY_HEADINGS[field] for field in fields}
    has_profit = results.params.decision.cost_fp is not None
    return {
        heading: lambda row, field=field: _sum(results, getattr(of(row), field))  # type: ignore[misc]
        for field, heading in headings.items()
        if has_profit or "profit" not in field
    }


def _by_grade(results: Results, test: CutOffFigures) -> Table:
    columns: Columns[Grade] = {"Grade": lambda grade: grade.grade}
    columns |= _money_columns(
        results, "Amount", ["expected_loss", "observed_loss"], lambda grade: grade.money
    )
    caption = f"Were all test {results.nouns.cases} booked. A dash stands for too few to show."
    return Table.of("Expected and observed loss, by grade", test.grades, columns, caption)


def _in_money(
    results: Results, figures: CutOffFigures, lines: list[DecisionEffect], title: str
) -> Table:
    nouns, words = results.nouns, results.words
    columns: Columns[DecisionEffect] = {
        capital(words.unflagged): lambda line: percent(line.approval_rate)
    }
    columns |= _money_columns(
        results, "Amount booked", [*_MONEY_HEADINGS], lambda line: line.booked
    )
    rows = sum(grade.rows for grade in figures.grades)
    caption = f"Totals are over {nouns.counted(rows)}."
    if figures.outcome.referred:
        columns["Referred"] = lambda line: percent(line.flat()["referred"])
        columns["Amount referred"] = lambda line: _sum(results, line.flat().get("amount_referred"))
        caption += f" Referred {nouns.cases} are not counted as booked."
    return _table(results, figures, lines, title, columns, caption)


def _money_figures(results: Results) -> list[Figure]:
    figures, nouns = results.cv_cut_off, results.nouns
    lines, chosen = pd.DataFrame([line.flat() for line in figures.strategy]), figures.outcome
    if lines.empty:
        return []
    across = Scale(f"share of {nouns.cases} {results.words.unflagged}", "percent", (0, 1))

    def plot(label: str, *traces: tuple[str, str, Kind, str]) -> Plot:
        drawn = [
            Trace(lines["approval_rate"], lines[field], kind, colour, name)
            for field, name, kind, colour in traces
            if field in lines
        ]
        scale = Scale(f"{label} ({nouns.currency})" if nouns.currency else label)
        return Plot(drawn, across, scale, mark=(chosen.approval_rate, "chosen"))

    booked = plot("amount booked", ("amount_booked", "", "bold", colours.INK))
    gains = plot(
        "total",
        ("profit", "expected profit", "bold", colours.BLUE),
        ("observed_profit", "observed profit", "dashed", colours.BLUE),
        ("expected_loss", "expected loss", "bold", colours.RED),
        ("observed_loss", "observed loss", "dashed", colours.RED),
    )
    own = chosen.flat()
    caption = f"The chosen rule expects to lose {_sum(results, own['expected_loss'])}."
    if "profit" in lines:
        best = lines.loc[lines["profit"].idxmax()]
        caption = (
            f"The chosen rule expects a profit of {_sum(results, own.get('profit'))}. The best "
            f"single cut-off, {chance(best['threshold'])}, expects {_sum(results, best['profit'])}."
        )
    amount = f"The chosen rule books {_sum(results, own['amount_booked'])} in cross-validation."
    return [
        Figure("amount_booked", "Amount booked at each cut-off", amount, booked),
        Figure(
            "profit",
            f"{'Profit and loss' if 'profit' in lines else 'Loss'} at each cut-off",
            caption,
            gains,
        ),
    ]


def points_words(band: ScoreBand) -> str:
    if band.lowest is None:
        return "any" if band.highest is None else f"{band.highest} or less"
    return f"{band.lowest} or more" if band.highest is None else f"{band.lowest} to {band.highest}"


def _score_bands(results: Results, bands: list[ScoreBand]) -> Table:
    nouns, passed = results.nouns, results.words.unflagged
    show = rates_like(band.event_rate for band in bands)
    columns: Columns[ScoreBand] = {
        "Points": points_words,
        "Share": lambda band: percent(band.share),
        "Predicted": lambda band: show(band.probability),
        f"{capital(nouns.event)} rate": lambda band: show(band.event_rate),
    }
    if bands[0].money:
        columns |= _money_columns(
            results, "Amount", ["expected_loss", "profit"], lambda band: band.money
        )
    columns |= {
        f"{capital(passed)}, from here up": lambda band: percent(band.from_here_up.approval_rate),
        f"Their {nouns.event} rate": lambda band: show(band.from_here_up.event_rate_approved),
    }
    caption = (
        f"A band's own figures are of all its {nouns.cases}, whatever is decided. The last two "
        "columns are of a cut-off at the band's lowest points, after any rules."
    )
    return Table.of("Each score band, in cross-validation", bands, columns, caption)
