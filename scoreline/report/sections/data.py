"""The Data section: where every row and cell went, and what the training rows look like."""

from collections.abc import Callable
from functools import partial

import numpy as np

from scoreline.assessment.parts import Partition
from scoreline.assessment.profile import ColumnSummary, Spread
from scoreline.columns.record import ColumnRecord
from scoreline.decision.number_text import (
    DASH,
    Nouns,
    among,
    amount,
    capital,
    count,
    counted,
    fixed,
    joined,
    metric_label,
    percent,
    quantity,
    rate,
)
from scoreline.features.related.tables import RelatedAccount, Vintages
from scoreline.report import colours
from scoreline.report.charts import Bars, Heat, Panel, Panels, Plot, Series, Trace, Tracks
from scoreline.report.page import Appendix, Block, Cell, Columns, Figure, Gallery, Heading, Table
from scoreline.report.results import Results
from scoreline.report.sheet import Scale, Style
from scoreline.splitting.data_account import RowAccount
from scoreline.splitting.rows import sample_rows
from scoreline.studies import paths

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
_FACETS = {
    "scatter": "A sample of each group, with its count of rows. All panels share their scales.",
    "density": "Each panel is scaled to its own peak. Compare where the colours lie.",
    "box": "Where the boxes keep their order in every panel, the input works alike in all.",
}
_QUARTILES = ("Least", "25%", "Median", "75%", "Most")
_MOST_IN_VIEW = 14
# The most that is drawn: of inputs by outcome, inputs correlated, classes, tracks and dots.
_MAIN, _CORRELATED, _CLASSES, _TRACKS, _DOTS, _DOTS_A_PANEL = 6, 20, 20, 200, 800, 250


def blocks(results: Results) -> list[Block]:
    rows, profile = results.data.rows, results.profile
    outcome = _balance if results.task.classifies else _histogram
    shown = "the training rows only"
    if len(profile.rows) < profile.of_rows:
        shown = f"a random {count(len(profile.rows))} of the training rows"
    return [
        (
            f"Of {counted(rows.in_file, 'row')} read, {count(rows.train)} train the models and "
            f"{count(rows.test)} test them. {_SPLITS[results.params.split.method]}, and their "
            f"outcomes chose nothing. The charts and summaries here describe {shown}."
        ),
        Gallery([_row_account(rows), outcome(results)]),
        *_related_blocks(results),
        Heading("Columns"),
        *_column_account(results),
        Appendix("Summary of each column", _summaries(results)),
        Appendix("Inputs against the outcome", _outcome_blocks(results)),
        Appendix("Inputs against each other", _relation_blocks(results)),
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


def _balance(results: Results) -> Figure:
    words, outcomes = results.words, results.data.training_outcomes
    sizes = dict(zip(words.classes, outcomes.values(), strict=True))
    names = sorted(sizes, key=lambda name: -sizes[name])
    shown, rarest, total = names[:_CLASSES], names[-1], sum(sizes.values())
    caption = f"The rarest of {len(names)} classes is “{rarest}”, with {count(sizes[rarest])} rows."
    caption += f" The {len(shown)} commonest are drawn." if len(shown) < len(names) else ""
    if results.is_binary:
        share = percent(sizes[words.classes[1]] / total)
        caption = f"{share} of the training rows are {results.nouns.events}."
    if results.is_weighted:
        caption += " These are plain counts; all other shares are weighted."
    bars = Series([sizes[name] for name in shown], [results.class_colours[name] for name in shown])
    notes = [percent(sizes[name] / total) for name in shown]
    chart = Bars(shown, [bars], Scale("training rows", "whole"), notes)
    return Figure("outcome", "Class balance", caption, chart)


def _histogram(results: Results) -> Figure:
    rows, target, ends = results.profile.rows, results.words.target, results.data.training_outcomes
    bins = int(np.clip(np.sqrt(len(rows)), 5, 40))
    weight, edges = np.histogram(rows.y, bins, weights=rows.weight)
    layers = [Trace(edges, weight / weight.sum(), "steps")]
    low, high, median, mean = (quantity(ends[key]) for key in ("min", "max", "median", "mean"))
    caption = (
        f"But for the four most extreme people at each end, it runs from {low} to {high}. "
        f"Its median is {median} and its mean is {mean}."
    )
    plot = Plot(layers, Scale(target), Scale("share of rows", "percent"))
    return Figure("outcome", target, caption, plot)


def _related_blocks(results: Results) -> list[Block]:
    """Related tables, and how an outcome that is derived from them matures."""
    account = RelatedAccount.read(results.study / paths.RELATED_ACCOUNT)
    target, found = results.params.target, list[Block]()
    if account.tables:
        lines = [
            [name, *map(count, (t.rows, t.matched, t.without_key, t.undated, t.unmatched))]
            for name, t in account.tables.items()
        ]
        columns = ["Table", "Rows", "Joined", "No key", "No time", "Match nothing"]
        found += [Heading("Related tables"), Table("Where every related row went", columns, lines)]
    if target.derive is not None:
        text = f"The outcome is worked out as {target.derive}."
        if account.data_ends is not None:
            fate = "is set aside, whatever had happened to it"
            fate = "counts for as long as it was watched" if target.duration else fate
            text += (
                f" It is watched for {target.within} after each {results.nouns.case}. The data "
                f"ends at {account.data_ends}, and any whose window was then still open {fate}."
            )
        found += [Heading("The outcome"), text]
    if account.vintages is not None and account.vintages.cohorts:
        found.append(Gallery([_vintages(account.vintages, results.nouns)]))
    return found


def _vintages(vintages: Vintages, nouns: Nouns) -> Figure:
    hues, ages = colours.in_turn(cohort.name for cohort in vintages.cohorts), [0, *vintages.ages]
    layers = [
        Trace(ages[: len(one.rates) + 1], [0, *one.rates], "line", hues[one.name], one.name)
        for one in vintages.cohorts
    ]
    x = Scale(f"{vintages.unit or 'period'}s after the {nouns.case}", "whole")
    y = Scale(f"share with the {nouns.event} so far", "percent")
    caption = (
        f"Each line is the {nouns.cases} of one period, training and test rows alike, for as long "
        "as all of them have been watched. Where lines still rise at the window, it misses "
        f"{nouns.events}."
    )
    plot = Plot(layers, x, y, mark=(vintages.window, "the window"))
    return Figure("vintages", "Vintage curves", caption, plot)


def _column_cell(label: str, name: str) -> Cell:
    return Cell(label, "" if label == name else name)


def column_table(results: Results) -> Table:
    data, label, importance = results.data, results.words.label, results.explained.importance
    constant = data.nearly_constant.items()
    notes = {name: f"{percent(share)} of rows have one value" for name, share in constant}
    notes |= {name: f"it nearly copies {label(other)}" for name, other in data.near_copies.items()}
    columns: Columns[ColumnRecord] = {
        "Column": lambda one: _column_cell(label(one.name), one.name),
        "From": lambda one: one.origin,
        "Type": lambda one: one.type,
        "Role": lambda one: one.role,
        "Note": lambda one: one.why or notes.get(one.name, ""),
    }
    used, losses = results.selected.input_names(), {e.input: e.mean for e in importance.ranking}
    lost = f"Importance: {metric_label(importance.metric)} lost by {importance.model} if shuffled"
    extra: Columns[ColumnRecord] = {
        "Name": lambda one: one.name if results.words.labels else "",
        "In the champion": lambda one: "yes" if one.name in used else "no",
        lost: lambda one: Cell.of(losses.get(one.name), partial(fixed, places=4)),
    }
    return Table.of("Every column", data.records, columns, words=range(5), extra=extra)


def _column_account(results: Results) -> list[Block]:
    data, params = results.data, results.params
    changes = [
        [results.words.label(name), _CHANGES.get(reason, reason.replace("_", " ")), count(number)]
        for name, column in data.columns.items()
        for reason, number in column.changed.items()
    ]
    changed = Table("Cells changed", ["Column", "Change", "Cells"], changes, words=(0, 1))
    cells = sum(sum(column.changed.values()) for column in data.columns.values())
    derived = ", derived ones included" if params.features or params.history else ""
    text = (
        f"The file has {counted(len(data.columns), 'column')}, and the models may use "
        f"{counted(len(data.inputs), 'input')}{derived}. Reading the file changed "
        f"{counted(cells, 'cell') if cells else 'no cell'}."
    )
    return [text, _if_short(column_table(results)), _if_short(changed)]


def _if_short(table: Table) -> Block:
    is_short = len(table.rows) <= _MOST_IN_VIEW
    return table if is_short else Appendix(f"{table.title} ({count(len(table.rows))})", [table])


def _summaries(results: Results) -> list[Block]:
    profile = results.profile
    summaries = [profile.summary(name) for name in profile.columns]

    def show(one: ColumnSummary, value: float) -> str:
        item = profile.columns[one.name]
        return item.show(value) if item.type == "date" else among(value, one.quartiles)

    def quartile(place: int, one: ColumnSummary) -> str:
        return show(one, one.quartiles[place])

    def commonest(one: ColumnSummary) -> str:
        return joined(f"{level} ({percent(share, 0)})" for level, share in one.commonest)

    shared: Columns[ColumnSummary] = {
        "Column": lambda one: _column_cell(_measured(results, one.name), one.name),
        "Missing": lambda one: percent(one.missing) if one.missing else DASH,
        "Values": lambda one: count(one.distinct),
    }
    numeric: Columns[ColumnSummary] = shared | {
        "Mean": lambda one: show(one, one.mean),
        "SD": lambda one: quantity(one.sd),
        **{name: partial(quartile, place) for place, name in enumerate(_QUARTILES)},
    }
    numbers = [one for one in summaries if one.quartiles]
    categories = [one for one in summaries if not one.quartiles]
    caption = "Special codes count as missing. SD is the standard deviation."
    named = shared | {"Commonest": commonest}
    return [
        Table.of("Summary of each number", numbers, numeric, caption),
        Table.of("Summary of each category", categories, named, words=(0, 3)),
    ]


def _outcome_blocks(results: Results) -> list[Block]:
    profile, main = results.profile, results.main_inputs
    categories = [name for name in main[:_MAIN] if profile.columns[name].type == "category"]
    outcome = results.observed_name if results.is_binary else "outcome"
    numbers = [name for name in main[:_MAIN] if name not in categories]
    grouped = dict.fromkeys([*results.audited, *categories, *main[:2]])
    names = [name for name in grouped if name in profile.columns]
    by = f"“{results.words.target}”, from low to high: {'; '.join(profile.outcomes.labels)}"
    text = (
        f"Colours part the rows by {'outcome' if results.task.classifies else by}. The less they "
        "overlap, the more the input tells. A box spans the middle half of the rows, its dot is "
        "the median, and its line spans 90%. Extreme values are out of view."
    )
    spreads = [_by_outcome(results, name, k) for k, name in enumerate(numbers, 1)]
    first: list[Block] = [Heading("The main numbers, by outcome"), text, Gallery(spreads)]
    return [
        *(first if spreads else []),
        Heading(f"The {outcome} by group"),
        Gallery([_by_group(results, name, k) for k, name in enumerate(names, 1)]),
    ]


def _measured(results: Results, name: str) -> str:
    """A column's label in a profile, which describes a text by its length."""
    is_text = results.profile.columns[name].type == "text"
    return results.words.label(name) + (", in words" if is_text else "")


def _column_scale(results: Results, name: str) -> Scale:
    """The same view of a numeric column in every chart."""
    profile = results.profile
    low, high = profile.view(name)
    margin = (high - low) * (0.02 if profile.is_smooth(name) else 0.5 / profile.distinct(name))
    style: Style = "number" if np.nanmax(profile.quantities(name) % 1) else "whole"
    style = "date" if profile.columns[name].type == "date" else style
    return Scale(_measured(results, name), style, (low - margin, high + margin))


def _densities(results: Results, spreads: list[Spread | None]) -> list[Trace]:
    """`spreads` has one entry an outcome."""
    layers = []
    for place, (label, colour) in enumerate(results.outcome_colours.items()):
        if (spread := spreads[place]) is None:
            continue
        if spread.smooth:
            layers.append(Trace(spread.x, spread.y, "area", colour, label))
        else:
            # Bars for two values far apart would be wider than the view's margin.
            step = min(np.diff(spread.x).min(), np.ptp(spread.x) / len(spread.x))
            width = 0.85 * step / len(spreads)
            x = spread.x + width * (place - (len(spreads) - 1) / 2)
            layers.append(Trace(x, spread.y, "bars", colour, label, width))
    return layers


def _boxes(results: Results, spreads: list[Spread | None], step: float) -> list[Trace]:
    """From just under zero downwards, `step` apart."""
    return [
        Trace(spread.box, [-step * (place + 0.9), 0.55 * step], "box", colour, label)
        for place, (label, colour) in enumerate(results.outcome_colours.items())
        if (spread := spreads[place]) is not None
    ]


def _by_outcome(results: Results, name: str, number: int) -> Figure:
    profile, labels = results.profile, list(results.outcome_colours)
    spreads = profile.spreads(name, profile.outcomes.masks())
    top = max(spread.y.max() for spread in spreads if spread)
    boxes = _boxes(results, spreads, top * min(0.14, 0.7 / len(spreads)))
    y = Scale("density" if profile.is_smooth(name) else "share of rows", "hidden")
    chart = Plot(_densities(results, spreads) + boxes, _column_scale(results, name), y, "small")
    medians = np.array([spread.box[2] if spread else np.nan for spread in spreads])
    high, low = np.nanargmax(medians), np.nanargmin(medians)
    most, least = (profile.columns[name].show(medians[place]) for place in (high, low))
    caption = f"The median is {most} for “{labels[high]}” and {least} for “{labels[low]}”."
    if most == least:
        caption = f"The median is {most} whatever the outcome."
    return Figure(f"distribution_{number}", _measured(results, name), caption, chart)


def _by_group(results: Results, name: str, number: int) -> Figure:
    profile = results.profile
    groups = profile.groups(name, 8 if profile.columns[name].type == "category" else 5)
    draw = _class_shares if results.task.name == "multiclass" else _group_means
    return Figure(f"groups_{number}", f"By {_measured(results, name)}", *draw(results, groups))


def _class_shares(results: Results, groups: Partition) -> tuple[str, Bars]:
    crossed, keys = results.profile.crossed(groups), results.outcome_colours
    sizes = crossed.sum(axis=1, keepdims=True)
    shares, ends = crossed / sizes, (crossed / sizes).cumsum(axis=1)
    series = [
        Series(end, colour, start=end - share)
        for end, share, colour in zip(ends.T, shares.T, keys.values(), strict=True)
    ]
    group, label = np.unravel_index((shares * (sizes >= sizes.mean() / 4)).argmax(), shares.shape)
    share = percent(shares[group, label], 0)
    x = Scale("share of the group's rows", "percent", (0, 1))
    caption = f"“{list(keys)[label]}” makes up {share} of the group “{groups.labels[group]}”."
    return caption, Bars(groups.labels, series, x, keys=keys, stacked=True)


def _group_means(results: Results, groups: Partition) -> tuple[str, Bars]:
    crossed, means = results.profile.crossed(groups), results.profile.means(groups)
    sizes = crossed.sum(axis=1) / crossed.sum()
    overall = float(means @ sizes)
    # A handful of rows should not make the headline.
    top = int(np.where(sizes >= min(0.02, sizes.max()), means, -np.inf).argmax())
    caption = f"The group “{groups.labels[top]}” holds {percent(sizes[top], 0)} of the rows"
    if results.is_binary:
        shares, of = crossed[:, 1] / crossed[:, 1].sum(), results.nouns.events
        caption += f" and {percent(shares[top], 0)} of the {of}."
    else:
        shares, of = sizes, "rows"
        caption += f", with a mean of {amount(means[top])}."
    caption += f" Dashes mark all rows, at {results.prediction(overall)}."
    show, colour = (rate, results.event_colour) if results.is_binary else (amount, colours.BLUE)
    notes = [f"{show(a)} ({percent(b, 0)} of {of})" for a, b in zip(means, shares, strict=True)]
    x = Scale(results.observed_name, results.style)
    return caption, Bars(groups.labels, [Series(means, colour)], x, notes, guide=overall)


def _relation_blocks(results: Results) -> list[Block]:
    """Inputs seen together: a scatter plot, parallel coordinates, correlations and facets."""
    profile = results.profile
    numeric = [n for n in results.main_inputs if profile.columns[n].type in ("number", "date")]
    if not numeric:
        return []
    # Numbers with many values make the better scatter plot.
    leading = sorted(numeric[:8], key=lambda name: -min(profile.distinct(name), 100))
    figures = [_scatter(results, leading)]
    if len(numeric) > 1:
        figures += [_tracks(results, numeric[:_MAIN]), _heat(results, numeric)]
    return [Heading("Inputs together"), Gallery(figures), *_facets(results, leading)]


def _heat(results: Results, numeric: list[str]) -> Figure:
    names = [name for name in results.profile.columns if name in numeric[:_CORRELATED]]
    labels, values = [results.words.label(n) for n in names], results.profile.correlations(names)
    values = np.where(np.eye(len(names)), np.nan, values)
    first, second = np.unravel_index(np.nan_to_num(np.abs(values)).argmax(), values.shape)
    least = 0.5 if len(names) > 12 else 0
    texts = [[fixed(value, 2) if abs(value) >= least else "" for value in row] for row in values]
    caption = (
        f"The closest pair is “{labels[first]}” and “{labels[second]}”, at "
        f"{fixed(float(values[first, second]), 2)}. Close inputs can stand in for each other."
    )
    chart = Heat(
        values,
        [f"{label} · {number}" for number, label in enumerate(labels, 1)],
        [str(number) for number in range(1, len(names) + 1)],
        texts,
        column_title="the same inputs, by number",
        keys=["move in opposite ways", "move together"],
        size="wide" if len(names) > 6 else "normal",
    )
    which = f"the {len(names)} main" if len(names) < len(numeric) else "the"
    return Figure("correlations", f"Rank correlation of {which} numeric inputs", caption, chart)


def _tracks(results: Results, names: list[str]) -> Figure:
    profile, keys = results.profile, results.outcome_colours
    ranks = profile.ranks(names)
    groups = profile.outcomes.places[ranks.index]
    means = ranks.groupby(groups).mean().reindex(range(len(keys)))
    drawn = sample_rows(len(ranks), _TRACKS)
    labels = [results.words.label(name) for name in names]
    widest = labels[int((means.max() - means.min()).fillna(0).to_numpy().argmax())]
    caption = (
        f"Each thin line is one of {count(len(drawn))} training rows, and a bold line is an "
        f"outcome's mean. The outcomes lie furthest apart on “{widest}”."
    )
    scale = Scale("percentile among training rows", "percent", (0, 1))
    tracks = [
        Tracks(ranks.to_numpy()[drawn][groups[drawn] == k], means.to_numpy()[k], colour)
        for k, colour in enumerate(keys.values())
    ]
    chart = Bars(labels, tracks, scale, keys=keys, stacked=True, step=42)
    return Figure("parallel_coordinates", "Parallel coordinates", caption, chart)


def _dots(results: Results, names: list[str], mask: np.ndarray, most: int) -> list[Trace]:
    """Two inputs; or the only one, against the outcome."""
    profile, rows = results.profile, np.flatnonzero(mask)
    rows = rows[sample_rows(len(rows), most)]
    x = profile.quantities(names[0])[rows]
    y = (profile.quantities(names[1]) if len(names) > 1 else profile.rows.y)[rows]
    owns = [own[rows] for own in profile.outcomes.masks()]
    return [
        Trace(x[own], y[own], "points", colour, label)
        for own, (label, colour) in zip(owns, results.outcome_colours.items(), strict=True)
    ]


def _upright(results: Results, names: list[str]) -> Scale:
    if len(names) > 1:
        return _column_scale(results, names[1])
    y = results.profile.rows.y
    limits = (y.min() - 0.1 * np.ptp(y), y.max() + 0.1 * np.ptp(y))
    return Scale(results.words.target, limits=limits, levels=results.task.classes)


def _scatter(results: Results, names: list[str]) -> Figure:
    everyone = np.ones(len(results.profile.rows), bool)
    x, y = _column_scale(results, names[0]), _upright(results, names)
    caption = f"Each dot is one of {count(min(_DOTS, len(everyone)))} training rows."
    caption += " Where colours part, the two inputs tell outcomes apart." if names[1:] else ""
    chart = Plot(_dots(results, names, everyone, _DOTS), x, y)
    return Figure("scatter", f"{y.label} against {x.label}", caption, chart)


def _facet_columns(results: Results) -> list[str]:
    """Those named in params; or else a segment, a category, or a main input in bands."""
    columns = results.profile.columns
    if named := [name for name in results.facets if name in columns]:
        return named
    segments = [name for name in results.roles.listed("segments") if name in columns]
    either = [*segments, *results.main_inputs]
    categories = [name for name in either if columns[name].type == "category"]
    return [*categories, *segments, *results.main_inputs[2:]][:1]


def _facets(results: Results, leading: list[str]) -> list[Block]:
    profile, facets = results.profile, _facet_columns(results)
    names = [name for name in leading if name not in facets]
    if not facets or not names:
        return []
    across = profile.groups(facets[0], 4)
    down = profile.groups(facets[1], 3) if facets[1:] else Partition([""], 0 * across.places)

    def panel(row: int, column: int, layers: Callable[[np.ndarray], list[Trace]]) -> Panel:
        mask = (down.places == row) & (across.places == column)
        above = [f"{results.words.label(name)}: {down.labels[row]}" for name in facets[1:2]]
        return Panel([*above, f"{across.labels[column]} ({count(mask.sum())})"], layers(mask))

    def panels(layers: Callable[[np.ndarray], list[Trace]], y: Scale, height: float) -> Panels:
        rows, columns = range(len(down.labels)), range(len(across.labels))
        grid = [[panel(row, column, layers) for column in columns] for row in rows]
        return Panels(grid, _column_scale(results, names[0]), y, height)

    def spreads(mask: np.ndarray) -> list[Spread | None]:
        return profile.spreads(names[0], [mask & own for own in profile.outcomes.masks()])

    most, outcomes = _DOTS_A_PANEL // len(down.labels), len(profile.outcomes.labels)
    dots = panels(lambda mask: _dots(results, names, mask, most), _upright(results, names), 140)
    y = Scale("density", "hidden")
    densities = panels(lambda mask: _densities(results, spreads(mask)), y, 90)
    y = Scale("", "hidden", (-outcomes - 0.6, 0))
    boxes = panels(lambda mask: _boxes(results, spreads(mask), 1), y, 18 * outcomes)
    by = joined(map(results.words.label, facets))
    figures = [
        Figure(f"facet_{kind}", f"{capital(kind)} plot, by {by}", caption, chart)
        for (kind, caption), chart in zip(_FACETS.items(), (dots, densities, boxes), strict=True)
    ]
    return [Heading(f"Split by {by}"), Gallery(figures)]
