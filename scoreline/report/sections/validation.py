"""The Validation and Fairness sections: every check, and the evidence behind it, by period,
against benchmarks and group by group."""

from functools import partial

from scoreline.assessment.fairer_search import Alternative, Alternatives, Impact
from scoreline.assessment.fairness import Audited, Group
from scoreline.assessment.rivals import Benchmark, Swap
from scoreline.decision.number_text import (
    DASH,
    capital,
    count,
    figure,
    fixed,
    joined,
    metric_label,
    percent,
)
from scoreline.report import check_blocks, colours
from scoreline.report.charts import Plot, Trace
from scoreline.report.check_blocks import check_table, count_columns, estimate, outcome_columns
from scoreline.report.diagnosis import tally_of
from scoreline.report.findings import refit_ratio
from scoreline.report.page import Appendix, Block, Cell, Columns, Figure, Gallery, Heading, Table
from scoreline.report.results import Results
from scoreline.report.sheet import Scale
from scoreline.report.wording import COMPARED
from scoreline.studies import paths


def blocks(results: Results) -> list[Block]:
    validated, checks, nouns = results.validated, results.checks, results.nouns
    flagged = {name: one for name, one in checks.items() if one.status != "pass"}
    passed = {name: one for name, one in checks.items() if one.status == "pass"}
    calibration = check_blocks.calibration_blocks(validated.calibration, checks, nouns)
    drift = check_blocks.drift_blocks(validated.stability, checks, nouns)
    drift.append(Gallery([check_blocks.drift_bins(validated.stability.score, "Test")]))
    topics = joined(dict.fromkeys(name.split(".")[0] for name in checks), 10)
    return [
        f"{tally_of(checks)} They cover {topics}. {check_blocks.HOW_JUDGED}",
        check_table(flagged, "The checks that do not pass"),
        Appendix("The checks that pass", [check_table(passed, "The checks that pass")]),
        Appendix("Predicted against observed", calibration),
        Appendix("Stability, from training to test", drift),
        *(_over_time(results) if validated.time.periods[1:] else []),
        *(block for one in validated.benchmarks.benchmarks for block in _benchmark(results, one)),
    ]


def _over_time(results: Results) -> list[Block]:
    time, periods = results.validated.time, results.validated.time.periods
    unit = "" if time.unit == "value" else f"{time.unit} of "
    text = (
        f"By {unit}“{time.label}”, on {count(sum(period.rows for period in periods))} rows, each "
        f"scored by a model that {results.never_saw} it."
    )
    columns = count_columns("Period", results.nouns)
    columns |= outcome_columns(periods, time.metric, results.task.classifies)
    table = check_blocks.period_table(time, columns, "With 95% intervals.", results.checks)
    title = capital(results.observed_name)
    chart = check_blocks.level_chart(title, periods, results.checks, results.prediction)
    return [Heading("Over time"), text, Gallery(chart), Appendix("By period", [table])]


def _benchmark(results: Results, found: Benchmark) -> list[Block]:
    text = (
        f"On {count(found.rows)} test rows, the champion is {COMPARED[found.difference.verdict]} "
        f"{found.label}. The benchmark is read as: {found.reading}."
    )
    show = partial(figure, found.metric)
    figures = (estimate(one, show) for one in (found.champion, found.benchmark, found.difference))
    row: list[Cell | str] = [capital(metric_label(found.metric)), *figures]
    header = ["Measure", results.champion, found.label, "Difference"]
    tables = [Table("Side by side", header, [row], "With 95% intervals.")]
    tables += [_swaps(results, found.swap)] if found.swap else []
    return [Heading(f"Against {found.label}"), text, Gallery(tables, f"benchmark-{found.name}")]


def _swaps(results: Results, swap: Swap) -> Table:
    favoured, cases = results.words.favoured, results.nouns.cases
    cells = {
        "By both": swap.both_approve,
        "Only by the champion (swapped in)": swap.swapped_in,
        "Only by the benchmark (swapped out)": swap.swapped_out,
        "By neither": swap.both_refuse,
    }
    rows = [[label, percent(one.share), percent(one.event_rate)] for label, one in cells.items()]
    caption = (
        f"With {percent(swap.approval_rate)} of {cases} {favoured} by each, their "
        f"{results.observed_name} is {percent(swap.event_rate_approved.champion)} for the champion "
        f"and {percent(swap.event_rate_approved.benchmark)} for the benchmark."
    )
    header = [capital(favoured), f"Share of {cases}", capital(results.observed_name)]
    return Table("Who is swapped", header, rows, caption)


def fairness_blocks(results: Results) -> list[Block]:
    fairness = results.validated.fairness
    if not fairness.columns:
        return ["No group was audited. Name columns in columns.protected or columns.segments."]
    text = "The test rows by group, with 95% intervals."
    if protected := [column.label for column in fairness.columns if column.role == "protected"]:
        text += f" The model never sees {joined(protected)}, but other inputs can act as proxies."
    if results.is_binary:
        text += (
            f" The favourable decision is to be {results.words.favoured}. A group's impact ratio "
            "is its share of that decision over the best-treated group's, and should reach "
            f"{fixed(fairness.adverse_impact_limit, 2)}."
        )
    text += f" Groups of under {count(fairness.smallest_group)} rows are not judged or quoted."
    tables = [_group_table(results, column) for column in fairness.columns]
    return [text, *tables, *_search_blocks(results)]


def _group_table(results: Results, column: Audited) -> Table:
    groups = sorted(column.groups, key=lambda group: group.too_small)
    columns: Columns[Group] = {
        "Group": lambda group: Cell(group.label, "too small to judge" if group.too_small else ""),
        capital(results.nouns.cases): lambda group: count(group.rows),
    }
    if results.is_binary:
        columns |= {
            capital(results.words.favoured): lambda group: estimate(group.approval, percent),
            "Impact ratio": lambda group: estimate(group.adverse_impact, partial(fixed, places=2)),
            "False alarm rate": lambda group: estimate(group.false_positive_rate, percent),
            "Miss rate": lambda group: estimate(group.false_negative_rate, percent),
        }
    columns |= outcome_columns(groups, results.validated.fairness.metric, results.task.classifies)
    caption = "A protected column." if column.role == "protected" else "A segment."
    caption += f" What is predicted and observed is the {results.observed_name}."
    if proxies := joined(f"{one.label} ({fixed(one.strength, 2)})" for one in column.proxies):
        caption += f" The inputs that tell most about it, from 0 to 1: {proxies}."
    table = Table.of(f"By {column.label}", groups, columns, caption).at(f"by-{column.name}")
    labels = [group.label for group in groups]
    return check_blocks.with_concerns(table, labels, results.checks).concerns_first()


def _search_blocks(results: Results) -> list[Block]:
    """The search for a fairer model: accuracy against the adverse-impact ratio."""
    if results.params.select.require.adverse_impact is None:
        return []
    search = Alternatives.read(results.study / paths.ALTERNATIVES)
    chart, table = Gallery([_search_figure(results, search)]), _search_table(results, search)
    return [Heading("A fairer alternative"), _story(results, search), chart, table]


def _title(results: Results, one: Alternative) -> str:
    without = joined(map(results.words.label, one.without))
    return f"{one.model} without {without}" if one.without else one.model


def _story(results: Results, search: Alternatives) -> str:
    first, chosen, metric = search.tried[0], search.chosen, search.metric

    def standing(one: Alternative) -> str:
        quality = f"{metric_label(metric)} {figure(metric, one.quality.value)}"
        ratio = f" and a ratio of {fixed(one.impact.ratio.value)}" if one.impact else ""
        return quality + ratio

    text = f"Params require an impact ratio of {fixed(search.required, 2)} in cross-validation. "
    if chosen is first:
        text += f"The champion meets it as it is, with {standing(first)}."
    else:
        text += (
            f"The champion would have been {first.model}, with {standing(first)}. Of those that "
            f"meet it, {_title(results, chosen)} was chosen, with {standing(chosen)}."
        )
    if search.not_judged:
        labels = joined(map(results.words.label, search.not_judged))
        text += f" The groups of {labels} are too small to be judged."
    return f"{text} The test rows, above, had no part in this choice. {refit_ratio(results)}"


def _search_figure(results: Results, search: Alternatives) -> Figure:
    layers: list[Trace] = []
    for one in search.tried:
        if one.impact is None or one.barred:
            continue
        colour, label = colours.GREY, "others"
        if one.is_chosen or one is search.tried[0]:
            colour = colours.BLUE if one.is_chosen else colours.RED
            label = _title(results, one)
        x, y = one.impact.ratio, one.quality
        cross = [
            Trace([x.low, x.high], [y.value] * 2, "line", colour),
            Trace([x.value] * 2, [y.low, y.high], "line", colour),
            Trace([x.value], [y.value], "marked", colour, label),
        ]
        # What is drawn last lies on top.
        layers = [*cross, *layers] if colour == colours.GREY else [*layers, *cross]
    scales = Scale("lowest impact ratio"), Scale(metric_label(search.metric))
    plot = Plot(layers, *scales, mark=(search.required, f"required: {fixed(search.required, 2)}"))
    caption = "Each cross is one model in cross-validation, with its 95% intervals."
    return Figure("fairer", "Accuracy against the impact ratio", caption, plot)


def _search_table(results: Results, search: Alternatives) -> Table:
    show = partial(figure, search.metric)

    def worst(impact: Impact | None) -> Cell:
        if impact is None:
            return Cell(DASH)
        group = f"{results.words.label(impact.column)}: {impact.group}"
        return Cell(group, f"against {impact.against}")

    columns: Columns[Alternative] = {
        "Model": lambda one: _title(results, one),
        capital(metric_label(search.metric)): lambda one: estimate(one.quality, show),
        "Change from the first": lambda one: estimate(one.change, show),
        "Verdict": lambda one: one.change.verdict if one.change else DASH,
        "Lowest ratio": lambda one: estimate(one.impact.ratio if one.impact else None, fixed),
        "For": lambda one: worst(one.impact),
        "Meets it": lambda one: Cell("yes" if one.meets else "no", one.barred or ""),
    }
    caption = "In cross-validation, under the study's own policy. The chosen model is shaded."
    title, words = "Every model tried", (0, 3, 5, 6)
    return Table.of(title, search.tried, columns, caption, words, lambda one: one.is_chosen)
