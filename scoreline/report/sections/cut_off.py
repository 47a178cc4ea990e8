"""A binary decision: the cut-off, its rules and bands, what other cut-offs would do, and grades."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise

import pandas as pd

from scoreline.assessment.evaluation import AtCutOff
from scoreline.decision.make_policy import uncoded_lines
from scoreline.decision.number_text import (
    DASH,
    Number,
    amount,
    capital,
    chance,
    count,
    defined,
    fixed,
    percent,
    rate,
    rates_like,
)
from scoreline.decision.strategy import CutOffFigures, DecisionEffect, Grade, PolicyStep, ScoreBand
from scoreline.model.policy import Policy, break_even
from scoreline.report import colours
from scoreline.report.charts import Kind, Plot, Trace
from scoreline.report.findings import assumed_costs, prices, rule_sentence
from scoreline.report.page import Appendix, Block, Cell, Columns, Figure, Gallery, Heading, Table
from scoreline.report.results import Results
from scoreline.report.sections.models import model_cell
from scoreline.report.sheet import Scale
from scoreline.studies import paths

# The page lists these cut-offs, and every one that lies this near to the chosen one.
_ROUND = {0.01, 0.02, *(k / 20 for k in range(1, 11)), 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99}
_NEAR = 0.025
# A table with no more lines than this is listed whole.
_SHORT = 16

# By the fields of `Money`.
_MONEY_HEADINGS = {
    "amount": "Amount",
    "expected_loss": "Expected loss",
    "observed_loss": "Observed loss",
    "profit": "Expected profit",
    "observed_profit": "Observed profit",
}


def blocks(results: Results, confusion: Figure) -> list[Block]:
    cv, test = results.cv_cut_off, results.test_cut_off
    lead = [rule_sentence(results), _origin(results), *assumed_costs(results)]
    rates, cost = _against_threshold(results)
    on_test = [_in_cases(results, test), _by_model(results)]
    return [
        " ".join(lead),
        Gallery([confusion, cost]),
        Appendix("Gains, precision and recall", [Gallery([_gains(results), rates])]),
        *_headed("Rules and bands", _steps(results, test)),
        *_reason_codes(results),
        Heading("Other cut-offs"),
        _in_cases(results, cv),
        Appendix("The same on the test rows, and each model at its own cut-off", on_test),
        *(_money_blocks(results) if cv.outcome.booked else []),
        *_headed("Score bands", _score_bands(results)),
        Heading("Grades"),
        _by_grade(results, test),
        Appendix("More from cross-validation", [_steps(results, cv), _by_grade(results, cv)]),
    ]


def _headed(heading: str, table: Table) -> list[Block]:
    """Nothing where the cases are not parted in that way."""
    return [Heading(heading), table] if len(table.rows) > 1 else []


def band_tables(results: Results) -> list[Table]:
    """For the workbook: the cases of each score band, each rule and band, and each grade."""
    parts = results.cv_cut_off, results.test_cut_off
    steps = [_steps(results, part) for part in parts]
    return [_score_bands(results), *steps, *(_by_grade(results, part) for part in parts)]


def _on(results: Results, figures: CutOffFigures) -> str:
    return "in cross-validation" if figures is results.cv_cut_off else "on the test rows"


def _origin(results: Results) -> str:
    rule, policy, nouns = results.cv_cut_off.rule, results.policy, results.nouns
    if rule == "cost":
        even = float(break_even(policy.costs.fn, policy.costs.fp))
        if abs(even - policy.threshold) < 1e-9:
            return f"That is the break-even point when {prices(results)}."
        cheaper = f"that cost clearly less in cross-validation than {chance(even)} did"
        return f"When {prices(results)}, {cheaper}."
    if rule == "per_case":
        return f"That point comes from the {nouns.case}'s own costs."
    if rule in ("fixed", "points"):
        return f"{'The bands are' if policy.bands else 'That cut-off is'} set in params."
    aim = chance(getattr(results.params.decision.aim, rule))
    goal = f"to flag {aim} of {nouns.cases}" if rule == "flagged" else f"for a {rule} of {aim}"
    return f"That cut-off was chosen in cross-validation {goal}."


def _gains(results: Results) -> Figure:
    gains, nouns = results.test_cut_off.gains, results.nouns
    tops, found = [0, *(row.top_share for row in gains)], [0, *(row.gain for row in gains)]
    x = Scale(f"{nouns.cases}, from the highest score down", "percent")
    y = Scale(f"{nouns.events} found", "percent")
    plot = Plot([Trace(tops, found, "marked", colours.INK)], x, y, guide=(0, 0, 1))
    caption = (
        f"The top fifth of test {nouns.cases} holds {percent(gains[1].gain, 0)} of the "
        f"{nouns.events}: a lift of {fixed(gains[1].lift, 1)} times chance."
    )
    if not defined(gains[1].gain):
        caption = f"The test rows hold no {nouns.event} to find."
    return Figure("gains", "Gains", caption, plot)


def _against_threshold(results: Results) -> list[Figure]:
    table, policy, nouns = results.series("threshold"), results.policy, results.nouns
    which = "typical" if policy.rule == "per_case" else "chosen"
    mark = (policy.threshold, f"{which}: {chance(policy.threshold)}")
    cuts, x = table["threshold"], Scale("cut-off on the probability", "percent", (0, 1))
    layers = [
        Trace(cuts, table["precision"], "dashed", colours.INK, "precision"),
        Trace(cuts, table["recall"], "bold", colours.INK, "recall"),
    ]
    rates = Plot(layers, x, Scale("precision and recall", "percent", (0, 1.02)), mark=mark)
    trade = (
        f"A higher cut-off catches fewer of the {nouns.events} (recall), and a flag is more "
        "often right (precision). Test rows."
    )
    layers = [Trace(cuts, 1000 * table["cost"], "bold", colours.INK, "cost")]
    costs = Plot(layers, x, Scale(f"cost per 1,000 {nouns.cases}"), mark=mark)
    test, paid = results.test_cut_off, partial(_per_thousand, results, results.test_cut_off)
    hindsight = f"On these test rows, the chosen rule costs {paid(test.outcome.cost).text}."
    # Not the curve's lowest point, since the curve only joins the lines whose cost may be shown.
    if priced := [line for line in test.strategy if defined(line.cost)]:
        best = min(priced, key=lambda line: line.cost)
        hindsight += (
            f" With hindsight, the best cut-off that can be priced, {chance(best.threshold)}, "
            f"would have cost {paid(best.cost).text}."
        )
    return [
        Figure("threshold", "Precision and recall against the cut-off", trade, rates),
        Figure("cost", "Cost against the cut-off", hindsight, costs),
    ]


def _per_thousand(results: Results, figures: CutOffFigures, cost: float) -> Cell:
    """A cost per case, as that of 1,000 cases. The policy's own cost sets the places shown."""
    places = 0 if 1000 * figures.outcome.cost >= 30 else 2
    return Cell.of(1000 * cost, lambda value: results.nouns.money(fixed(value, places)))


def _sum(results: Results, total: Number) -> str:
    return results.nouns.money(count(total))


def _money_columns(
    results: Results, keys: Iterable[str] = _MONEY_HEADINGS, field: str = "money"
) -> Columns:
    """Those of the sums named by `keys` that the study has. A row holds them in its `field`."""

    def cell(key: str, row: object) -> Cell:
        return Cell.of(getattr(getattr(row, field), key), partial(_sum, results))

    has = dict(results.cv_cut_off.outcome.booked or {})
    return {_MONEY_HEADINGS[key]: partial(cell, key) for key in keys if has.get(key) is not None}


def _part_columns(results: Results, parts: Iterable[Grade | PolicyStep | ScoreBand]) -> Columns:
    """For any way of parting the cases: how many each part has, and how they turn out."""
    show = rates_like(part.event_rate for part in parts)
    return {
        capital(results.nouns.cases): lambda part: Cell.of(part.rows, count),
        "Share": lambda part: Cell.of(part.share, percent),
        "Predicted": lambda part: Cell.of(part.probability, show),
        capital(results.observed_name): lambda part: Cell.of(part.event_rate, show),
    }


def band_words(policy: Policy) -> list[str]:
    """Each band's scores, in words."""
    if policy.bands and (lowest := policy.bands.lowest_points):
        middle = [f"{low} to {high - 1} points" for high, low in pairwise(lowest)]
        return [f"{lowest[0]} points or more", *middle, f"under {lowest[-1]} points"]
    edges = [chance(edge) for edge in (policy.bands.edges if policy.bands else [policy.threshold])]
    if policy.rule == "per_case":
        edges = ["its own break-even point"]
    return [*(f"probability up to {edge}" for edge in edges), f"probability above {edges[-1]}"]


def _steps(results: Results, figures: CutOffFigures) -> Table:
    policy, nouns, steps = results.policy, results.nouns, [*figures.rules, *figures.bands]
    conditions = zip(figures.rules, policy.knock_outs.conditions.features, strict=True)
    names = [Cell(f"Rule {rule.name}", condition.sql) for rule, condition in conditions]
    names += [Cell(capital(words)) for words in band_words(policy)]
    columns: Columns[PolicyStep] = {
        "Decided by": lambda step: names[steps.index(step)],
        "Decision": lambda step: step.action,
        **_part_columns(results, steps),
        capital(results.observed_name): lambda step: Cell.of(
            step.event_rate, rate, step.event_rate_low, step.event_rate_high
        ),
        "Cost": lambda step: _per_thousand(results, figures, step.cost),
    }
    caption = (
        f"Each {nouns.case} counts once, under the first line that is true of it. Rates have 95% "
        f"intervals. Cost is that of the line's wrong decisions, per 1,000 of all {nouns.cases}."
    )
    if figures.rules:
        columns["Overrules the score"] = lambda step: Cell.of(step.overrules_score, percent)
        caption += " A rule overrules the score where the score alone would decide the other way."
    title = f"What decides each {nouns.case}, {_on(results, figures)}"
    return Table.of(title, steps, columns, caption, (0, 1), extra=_money_columns(results))


def _reason_codes(results: Results) -> list[Block]:
    policy = results.policy
    if not policy.codes:
        return []
    text = (
        "An adverse decision gets up to four reasons, with its rule's first. Inputs that share a "
        "code are summed, and appear once. The codes and their sentences are in the params, in "
        f"the appendix. {' '.join(uncoded_lines(policy))}"
    )
    return [Heading("Reason codes"), text]


def _every_line(figures: CutOffFigures) -> list[DecisionEffect]:
    """The strategy's lines, with the policy's own. That one alone has no threshold."""
    own = None if figures.rule == "per_case" else figures.threshold
    others = [line for line in figures.strategy if line.threshold != own]
    return sorted([*others, figures.outcome], key=lambda line: line.flagged)


def _listed(figures: CutOffFigures) -> list[DecisionEffect]:
    """The lines for a page: the chosen one, and round or near ones that each decide otherwise."""
    others = [line for line in figures.strategy if line.flagged != figures.outcome.flagged]
    if len({line.flagged for line in others}) > _SHORT:
        cuts = {line.threshold or 0 for line in others}
        near = {cut for cut in cuts if abs(cut - figures.threshold) < _NEAR}
        others = [line for line in others if line.threshold in _ROUND | near]
    distinct = {line.flagged: line for line in [*others, figures.outcome]}
    return [distinct[share] for share in sorted(distinct)]


def _strategy(
    results: Results,
    figures: CutOffFigures,
    lines: list[DecisionEffect],
    title: str,
    columns: Columns[DecisionEffect],
    caption: str,
) -> Table:
    """With the cut-off and its points as the first columns, and the chosen line shaded."""

    def cut_off(line: DecisionEffect) -> Cell:
        if line is figures.outcome and figures.rule == "per_case":
            return Cell(f"per {results.nouns.case}")
        return Cell.of(line.threshold or figures.threshold, chance)

    def points(line: DecisionEffect) -> Cell:
        return Cell.of((figures if line is figures.outcome else line).flagged_below_points, count)

    first: Columns[DecisionEffect] = {"Cut-off": cut_off}
    if any(line.flagged_below_points for line in lines):
        first = {"Under points": points} | first
    caption = f"The chosen rule is shaded. {caption}"
    if figures.outcome.booked or not all(defined(line.cost) for line in lines):
        caption += " A figure is left out if too few people make it up, or part it from another."
    caption += " Every line includes what the rules decide." if figures.rules else ""
    title = f"{title}, {_on(results, figures)}"
    return Table.of(title, lines, first | columns, caption, (), lambda one: one is figures.outcome)


def approval_columns(results: Results, lines: Iterable[DecisionEffect]) -> Columns[DecisionEffect]:
    passed, show = results.words.unflagged, rates_like(line.event_rate_approved for line in lines)
    among_them = f"{capital(results.observed_name)} if {passed}"
    return {
        capital(passed): lambda line: Cell.of(line.approval_rate, percent),
        among_them: lambda line: Cell.of(line.event_rate_approved, show),
    }


def _case_columns(results: Results, figures: CutOffFigures) -> Columns[DecisionEffect]:
    words, cost = results.words, partial(_per_thousand, results, figures)
    among_them = f"{capital(results.observed_name)} if {words.flagged}"
    return {
        capital(words.flagged): lambda line: Cell.of(line.flagged, percent),
        among_them: lambda line: Cell.of(line.precision if line.flagged else None, percent),
        **approval_columns(results, _listed(figures)),
        f"{capital(results.nouns.events)} caught": lambda line: Cell.of(line.recall, percent),
        "Cost": lambda line: cost(line.cost),
        f"Saved, against all {words.unflagged}": lambda one: cost(one.saving_against_approving_all),
        "Saved, against a 50% cut-off": lambda line: cost(line.saving_against_half),
    }


def _booked_columns(results: Results) -> Columns[DecisionEffect]:
    """What each line books, and apart from that what it refers to a person."""

    def referred(key: str, show: Callable[[Number], str], line: DecisionEffect) -> Cell:
        return Cell.of(getattr(line.referred, key), show)

    money = _money_columns(results, field="booked")
    columns = {"Amount booked" if name == "Amount" else name: one for name, one in money.items()}
    if results.cv_cut_off.outcome.referred:
        among_them = f"{capital(results.observed_name)} if referred"
        columns["Referred"] = partial(referred, "share", percent)
        columns[among_them] = partial(referred, "event_rate", rate)
        columns["Amount referred"] = partial(referred, "amount", partial(_sum, results))
    return columns


def _in_cases(results: Results, figures: CutOffFigures) -> Table:
    words, columns = results.words, _case_columns(results, figures)
    caption = f"Costs and savings are per 1,000 {results.nouns.cases}."
    if figures is results.cv_cut_off:
        caption += (
            " Choose a cut-off from this table, which is of training rows. The summary is of the "
            f"test rows, where {percent(results.test_cut_off.outcome.flagged)} are "
            f"{words.flagged}, so its figures differ from the shaded line's. It also measures its "
            f"saving against the cheaper of all {words.unflagged} and all {words.flagged}. "
            f"{paths.WORKBOOK.as_posix()} has every whole per cent."
        )
    return _strategy(results, figures, _listed(figures), "Strategy table", columns, caption)


def _in_money(
    results: Results, figures: CutOffFigures, lines: list[DecisionEffect], title: str
) -> Table:
    nouns, passed = results.nouns, capital(results.words.unflagged)
    columns = {passed: approval_columns(results, lines)[passed]} | _booked_columns(results)
    caption = f"Totals are over {nouns.counted(sum(grade.rows for grade in figures.grades))}."
    if figures.outcome.referred:
        caption += f" Referred {nouns.cases} are not counted as booked."
    return _strategy(results, figures, lines, title, columns, caption)


def whole_strategy(results: Results) -> Table:
    """For the workbook: every line, in cases and in money."""
    cv, nouns = results.cv_cut_off, results.nouns
    rows = nouns.counted(sum(grade.rows for grade in cv.grades), "training")
    caption = (
        f"Each line is a cut-off on the probability, for {rows} that were each scored by a model "
        f"that never saw it. Costs and savings are per 1,000 {nouns.cases}."
    )
    caption += f" {_money_sentences(results)}" if cv.outcome.booked else ""
    columns = _case_columns(results, cv) | _booked_columns(results)
    return _strategy(results, cv, _every_line(cv), "Strategy table", columns, caption)


def _money_blocks(results: Results) -> list[Block]:
    cv, test = results.cv_cut_off, results.test_cut_off
    every = _in_money(results, cv, _every_line(cv), "Every whole per cent")
    tested = _in_money(results, test, _listed(test), "In money")
    return [
        Heading("The strategy in money"),
        _money_sentences(results),
        Gallery(_money_figures(results)),
        _in_money(results, cv, _listed(cv), "In money"),
        Appendix("Every whole per cent, and the test rows", [every, tested]),
    ]


def _money_sentences(results: Results) -> str:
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
        "observed one its outcome."
    )


def _quoted(value: float | str | None) -> str:
    return f"“{' '.join(value.split())}”" if isinstance(value, str) else f"{value:,.10g}"


def _money_figures(results: Results) -> list[Figure]:
    """Of the lines whose totals may be shown, if there are two to join."""
    figures, nouns = results.cv_cut_off, results.nouns
    shown = [one.flat() for one in figures.strategy if one.booked and defined(one.booked.amount)]
    if len(shown) < 2:
        return []
    lines, own = pd.DataFrame(shown), figures.outcome.flat()
    x = Scale(f"share of {nouns.cases} {results.words.unflagged}", "percent", (0, 1))
    unit, mark = f" ({nouns.currency})" if nouns.currency else "", (own["approval_rate"], "chosen")

    def trace(key: str, colour: str) -> Trace:
        kind: Kind = "dashed" if key.startswith("observed") else "bold"
        label = _MONEY_HEADINGS.get(key, "").lower()
        known = lines.dropna(subset=key)
        return Trace(known["approval_rate"], known[key], kind, colour, label)

    def chosen(does: str, key: str) -> str:
        total = _sum(results, own[key]) if defined(own[key]) else "a sum that is not shown"
        return f"In cross-validation, the chosen rule {does} {total}."

    booked = Plot([trace("amount_booked", colours.INK)], x, Scale(f"amount{unit}"), mark=mark)
    books = chosen("books", "amount_booked")
    layers = [trace("expected_loss", colours.RED), trace("observed_loss", colours.RED)]
    title, caption = "Loss", chosen("expects to lose", "expected_loss")
    if "profit" in lines:
        layers = [trace("profit", colours.BLUE), trace("observed_profit", colours.BLUE), *layers]
        title, best = "Profit and loss", lines.loc[lines["profit"].idxmax()]
        caption = (
            f"{chosen('expects a profit of', 'profit')} The best cut-off drawn, "
            f"{chance(best['threshold'])}, expects {_sum(results, best['profit'])}."
        )
    totals = Plot(layers, x, Scale(f"total{unit}"), mark=mark)
    return [
        Figure("amount_booked", "Amount booked at each cut-off", books, booked),
        Figure("profit", f"{title} at each cut-off", caption, totals),
    ]


def _by_model(results: Results) -> Table:
    tests = {entry.name: results.figures_of(entry.name).test for entry in results.board}
    best = {name: test.at_least_cost for name, test in tests.items() if test.at_least_cost}
    half = {name: test.at_half for name, test in tests.items() if test.at_half}
    precision, money = chance(results.params.evaluate.precision), results.nouns.money

    def precision_of(found: AtCutOff) -> str:
        return percent(found.precision) if found.tp + found.fp else DASH

    columns: Columns[str] = {
        "Model": lambda name: model_cell(results, name),
        "Least-cost cut-off": lambda name: rate(best[name].threshold),
        "Precision": lambda name: precision_of(best[name]),
        "Recall": lambda name: percent(best[name].recall),
        f"Cost per {results.nouns.case}": lambda name: money(amount(best[name].cost)),
        "Precision at 50%": lambda name: precision_of(half[name]),
        "Recall at 50%": lambda name: percent(half[name].recall),
        "Cost at 50%": lambda name: money(amount(half[name].cost)),
        f"Recall at {precision} precision": lambda name: percent(tests[name].recall_at_precision),
    }
    return Table.of("Each model's decisions, on the test rows", tests, columns)


def _points_words(band: ScoreBand) -> str:
    if band.lowest is None:
        return "any" if band.highest is None else f"{band.highest} or less"
    return f"{band.lowest} or more" if band.highest is None else f"{band.lowest} to {band.highest}"


def _score_bands(results: Results) -> Table:
    nouns, bands = results.nouns, results.cv_cut_off.score_bands
    observed = _money_columns(results, ["observed_loss", "observed_profit"])
    share, their_rate = approval_columns(results, (band.from_here_up for band in bands)).values()
    columns: Columns[ScoreBand] = {
        "Points": _points_words,
        **_part_columns(results, bands),
        **_money_columns(results, ["amount", "expected_loss", "profit"]),
        f"{capital(results.words.unflagged)}, from here up": lambda band: share(band.from_here_up),
        f"Their {nouns.event} rate": lambda band: their_rate(band.from_here_up),
    }
    caption = (
        f"A band's own figures are of all its {nouns.cases}, whatever is decided. Those from here "
        "up are of a cut-off at the band's lowest points, after any rules."
    )
    return Table.of("Each score band, in cross-validation", bands, columns, caption, extra=observed)


def _by_grade(results: Results, figures: CutOffFigures) -> Table:
    columns: Columns[Grade] = {
        "Grade": lambda grade: grade.grade,
        "Probability up to": lambda grade: Cell.of(grade.up_to, rate),
        **_part_columns(results, figures.grades),
        **_money_columns(results, ["amount", "expected_loss", "observed_loss"]),
    }
    profits = _money_columns(results, ["profit", "observed_profit"])
    caption = "Sums are as if all were booked. One that too few people make up is left out."
    caption = caption if figures.outcome.booked else "From the lowest probability to the highest."
    title = f"Each grade, {_on(results, figures)}"
    return Table.of(title, figures.grades, columns, caption, extra=profits)
