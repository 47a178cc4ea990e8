"""The Why section: which inputs matter and how, the words of a text, and single test cases.

The page gets mailed around. Unless `report.records` is set it names no case, and gives a case's
values only where they are at most half of the model's inputs.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd

from scoreline.decision.number_text import (
    among,
    amount,
    capital,
    chance,
    count,
    counted,
    fixed,
    joined,
    metric_label,
    percent,
    places_for,
    quantity,
    sampled,
    span,
)
from scoreline.explain.effects import MOST_LEVELS
from scoreline.explain.explained import Case, EffectCurve, GroupLoss, InputLoss, Loss, TextTerm
from scoreline.model.policy import break_even
from scoreline.report import colours
from scoreline.report.charts import Bars, Plot, Series, Trace
from scoreline.report.page import Appendix, Block, Cell, Columns, Figure, Gallery, Heading, Table
from scoreline.report.results import Results
from scoreline.report.sections import readable
from scoreline.report.sections.curves import scale_of
from scoreline.report.sections.cut_off import band_words
from scoreline.report.sheet import Scale
from scoreline.report.wording import only_drawn

# The most rows of a chart, levels of a category, and cases in the main report.
_DRAWN, _LEVELS, _IN_VIEW = 12, 10, 2
_MORE = {"date": "later", "ordered": "later in its order"}


def blocks(results: Results) -> list[Block]:
    parts = (_importance_blocks, _effect_blocks, _word_blocks, _case_blocks, readable.blocks)
    return [block for part in parts for block in part(results)]


def _importance_blocks(results: Results) -> list[Block]:
    importance = results.explained.importance
    name, matter = importance.model, sum(entry.matters for entry in importance.ranking)
    which = f"the champion, {name}" if name == results.champion else f"{name}, not the champion"
    text = (
        f"This section explains {which}. An input matters if shuffling it makes "
        f"{metric_label(importance.metric)} measurably worse on "
        f"{sampled(importance.rows, importance.of_rows, 'test')}. That is so for "
        f"{matter or 'none'} of {counted(len(importance.inputs), 'input')}."
    )
    if skipped := importance.not_measured:
        text += f" Another {count(skipped)} were not measured."
    show = partial(fixed, places=places_for((one.mean for one in importance.inputs), 2, most=9))
    columns: Columns[InputLoss] = {
        "Input, with any shuffled with it": lambda one: joined(getattr(one, "labels", [one.label])),
        "Loss": lambda entry: show(entry.mean),
        "95% interval": lambda entry: span(entry.low, entry.high, show),
        "Matters": lambda entry: "yes" if entry.matters else "no",
    }
    every = Table.of("Importance of every input", importance.ranking, columns)
    trees = [_impurity(results, *one) for one in importance.impurity.items()]
    return [
        text,
        Gallery(_importance_figures(results) if importance.ranking else []),
        Appendix(every.title, [every]),
        Appendix("Impurity importance in the tree models", [Gallery(trees)]),
    ]


def _losses(results: Results, named: Sequence[tuple[str, Loss]]) -> Bars:
    importance, (labels, losses) = results.explained.importance, zip(*named[:_DRAWN], strict=True)
    colour = results.model_colours[importance.model]
    mean, low, high = zip(*((loss.mean, loss.low, loss.high) for loss in losses), strict=True)
    hues = [colour if loss.matters else colours.GREY for loss in losses]
    x = Scale(f"how much {metric_label(importance.metric)} worsens")
    return Bars(labels, [Series(mean, hues, low, high, dots=True)], x, guide=0)


def _importance_figures(results: Results) -> list[Figure]:
    ranking, tables = results.explained.importance.ranking, results.explained.importance.tables
    caption = "Lines are 95% intervals. A grey input's loss could be chance."
    if any(isinstance(one, GroupLoss) for one in ranking[:_DRAWN]):
        caption += " (+2) marks an input shuffled with two others that would cover for it."
    caption += only_drawn(_DRAWN, len(ranking))
    chart = _losses(results, [(one.label, one) for one in ranking])
    figures = [Figure("importance", "Importance of each input", caption, chart)]
    if ranked := sorted(tables.items(), key=lambda pair: pair[1].standing, reverse=True):
        matter = joined(name for name, lost in ranked if lost.matters)
        caption = "All that is made from a table is shuffled as one. "
        caption += f"The model relies on {matter}." if matter else "No table measurably helps."
        title, chart = "Importance of each related table", _losses(results, ranked)
        figures.append(Figure("importance_by_table", title, caption, chart))
    return figures


def _impurity(results: Results, name: str, shares: dict[str, float]) -> Figure:
    used = [one for one in shares if shares[one]] or list(shares)[:1]
    labels, values = zip(*((results.words.label(n), shares[n]) for n in used[:_DRAWN]), strict=True)
    x, notes = Scale("share of all splits' gain", "percent"), list(map(percent, values))
    chart = Bars(labels, [Series(values, results.model_colours[name])], x, notes)
    caption = "On training rows. This measure flatters inputs with many values."
    caption += only_drawn(_DRAWN, len(used))
    return Figure(f"impurity_{name}", f"Impurity importance in {name}", caption, chart)


def _ends(curve: EffectCurve) -> list[int]:
    """A steady curve's two ends; or its lowest place and its highest."""
    if curve.direction in ("rising", "falling"):
        return [0, -1]
    return [int(np.argmin(curve.y)), int(np.argmax(curve.y))]


def _value(curve: EffectCurve, place: int) -> str:
    if curve.type == "number":
        return among(curve.x[place], curve.x)
    return f"“{curve.shown[place]}”" if curve.type == "category" else curve.shown[place]


def effect_direction(results: Results, curve: EffectCurve) -> str:
    """Follows the input's name and a colon."""
    if curve.direction == "flat":
        return "it barely moves the prediction."
    what = f"the {results.nouns.event}" if curve.class_name is None else f"“{curve.class_name}”"
    if curve.direction == "mixed":
        top = f"{what} is likeliest" if results.task.classifies else "the prediction is highest"
        where = "for" if curve.type == "category" else "at"
        least, most = (f"{where} {_value(curve, place)}" for place in _ends(curve))
        if len(curve.y) >= MOST_LEVELS:
            top = f"of its {len(curve.y)} commonest levels, {top}"
        return f"{top} {most}, and {'least so' if results.task.classifies else 'lowest'} {least}."
    more, rising = _MORE.get(curve.type, "higher"), curve.direction == "rising"
    if results.task.classifies:
        return f"the {more} it is, the {'more' if rising else 'less'} likely {what}."
    return f"the {more} it is, the {'higher' if rising else 'lower'} the prediction."


def effect_size(results: Results, curve: EffectCurve) -> str:
    first, last = (_value(curve, place) for place in _ends(curve))
    before, after = (results.prediction(curve.y[place]) for place in _ends(curve))
    what = "probability" if results.task.classifies else "prediction"
    if curve.direction == "mixed":
        return f"That is a {what} of {after} against {before}."
    return f"Going from {first} to {last} takes the {what} from {before} to {after}."


def _effect_blocks(results: Results) -> list[Block]:
    effects, figures = results.explained.effects, []
    curves = [curve for curve in effects.curves if curve.y]
    heights = [y for c in curves for ys in (c.by_class or {"": c.y}).values() for y in ys]
    if not heights:
        return []
    margin = 0.06 * (max(heights) - min(heights))
    limits = (min(heights) - margin, max(heights) + margin)
    for number, curve in enumerate(curves, 1):
        caption = f"{capital(effect_direction(results, curve))} {effect_size(results, curve)}"
        if not curve.matters and curve.direction != "flat":
            caption += " The test rows do not confirm that it helps."
        if others := [f"{shown}, {results.prediction(y)}" for shown, y in curve.others.items()]:
            caption += f" Other values: {joined(others)}."
        chart = _effect_chart(results, curve, limits)
        figures.append(Figure(f"effect_{number}", curve.label, caption, chart))
    text = (
        f"The mean {results.words.prediction()} when one input is set to each value, and the "
        f"others stay as they are, over {sampled(effects.rows, effects.of_rows, 'training')}. The "
        "charts share a scale, so a curve that rises or falls further matters more."
    )
    return [Heading("How each main input moves the prediction"), text, Gallery(figures)]


def _effect_chart(results: Results, curve: EffectCurve, limits: tuple[float, float]) -> Bars | Plot:
    colour = results.model_colours[results.explained.effects.model]
    if curve.type == "category":
        levels = sorted(zip(curve.shown, curve.y, strict=True), key=lambda level: -level[1])
        # Of many levels, only those at either end are drawn.
        del levels[_LEVELS // 2 : -_LEVELS // 2]
        labels, values = zip(*levels, strict=True)
        x = Scale(results.words.prediction(curve.class_name), results.style, limits)
        return Bars(labels, [Series(values, colour, dots=True)], x, size="small")
    layers = [Trace(curve.x, curve.y, "marked", colour)]
    if by_class := curve.by_class:
        moved = sorted(by_class, key=lambda name: -np.ptp(by_class[name]))[:4]
        layers = [Trace(curve.x, by_class[n], "bold", results.class_colours[n], n) for n in moved]
    label = "mean probability" if results.task.classifies else "mean prediction"
    return Plot(layers, scale_of(curve), Scale(label, results.style, limits), "small")


def _word_blocks(results: Results) -> list[Block]:
    # With many classes, the words against one are mostly those for another.
    terms = [
        term
        for term in results.explained.words
        if term.class_name is None or (term.pull > 0 and term.class_name in results.main_classes)
    ]
    by_chart = groupby(terms, lambda term: (term.label, term.class_name, term.pull > 0))
    charts = [list(own)[:_DRAWN] for _, own in by_chart][:_DRAWN]
    figures = [_word_figure(results, own, number) for number, own in enumerate(charts, 1)]
    text = (
        "The model reads each text as one score, the sum of what its words and word pairs add. "
        "These move that score most across the training rows, and each has its share of the rows "
        "beside it. Rare words, and contact details inside a text, are never learned or shown."
    )
    return [Heading("The words that count"), text, Gallery(figures)] if figures else []


def _word_figure(results: Results, terms: list[TextTerm], number: int) -> Figure:
    terms = sorted(terms, key=lambda term: -abs(term.pull))
    first, raises = terms[0], terms[0].pull > 0
    does = f"{'raise' if raises else 'lower'} the {results.words.prediction()}"
    does = does if first.class_name is None else f"speak for “{first.class_name}”"
    chart = Bars(
        [term.term for term in terms],
        [Series([abs(term.pull) for term in terms], colours.BLUE if raises else colours.AMBER)],
        Scale(f"standard deviations {'added to' if raises else 'taken from'} the word score"),
        [percent(term.share) for term in terms],
    )
    caption = f"Of these, “{first.term}” counts most in a text that holds it."
    return Figure(f"words_{number}", f"{first.label}: words that {does}", caption, chart)


def _case_blocks(results: Results) -> list[Block]:
    found, cases = results.explained.cases, results.nouns.cases
    falls = [_waterfall(results, c, k) for k, c in enumerate(found.waterfalls, 1) if c.steps]
    if not falls and not found.worst:
        return []
    text = "Each input adds to or takes from a base score, and the parts add up exactly."
    if results.task.classifies:
        text += " The base is that of average inputs, so its probability is not the overall rate."
    more: list[Block] = [Gallery(falls[_IN_VIEW:]), _worst(results)]
    if results.params.report.records:
        more += _records(results)
    else:
        text += " No id or whole record is shown."
    rest = Appendix(f"More single {cases}, and the worst errors", more)
    return [Heading(f"Single {cases}"), text, Gallery(falls[:_IN_VIEW]), rest]


def _may_show_values(results: Results, case: Case) -> bool:
    return results.params.report.records or case.rest_count >= len(case.steps)


def _outcome(results: Results, case: Case) -> str:
    if not isinstance(case.outcome, str):
        return {1: "over ", -1: "under ", 0: ""}[case.beyond] + quantity(case.outcome, 4)
    return results.words.classes[results.task.classes.index(case.outcome)]


def _predicted(results: Results, case: Case) -> str:
    named = "" if case.class_name is None else f" for “{case.class_name}”"
    return results.prediction(case.prediction) + named


def _decision(results: Results, case: Case) -> Cell:
    """What the model file decides for the case, and by which rule, band or cut-off."""
    policy, words = results.policy, results.words
    row = [results.explained.records[case.key].test_row]
    probability = results.test_predictions[row]
    frame = results.test_inputs.iloc[row] if policy.columns else pd.DataFrame(index=row)
    found = policy.verdicts(probability, frame)
    band = found.band[0]
    taken = words.flagged if found.flagged[0] else words.unflagged
    if policy.steps:
        taken = f"marked “{policy.steps[found.step[0]]}”"
    if found.rule[0] >= 0:
        return Cell(taken, f"by the rule {policy.knock_outs.rules[found.rule[0]].name}")
    if policy.bands:
        return Cell(taken, band_words(policy)[band])
    cut, name = policy.threshold, "the cut-off"
    if policy.rule == "per_case":
        cut, name = np.ravel(break_even(*policy.costs.of(frame)))[0], "its own cut-off"
    return Cell(taken, f"{'above' if band else 'not above'} {name} of {chance(cut)}")


def _contributions(results: Results, case: Case) -> Iterator[tuple[str, float]]:
    """Each bar's label and length. A text's weightiest words get bars of their own."""
    for step in case.steps:
        yield from ((f"{step.label}: “{term}”", part) for term, part in step.words.items())
        label = f"{step.label} = {step.shown}" if _may_show_values(results, case) else step.label
        rest = step.contribution - sum(step.words.values())
        yield f"the rest of {step.label}" if step.words else label, rest
    if case.rest_count:
        yield counted(case.rest_count, "other input"), case.rest


def _waterfall(results: Results, case: Case, number: int) -> Figure:
    labels, parts = zip(*_contributions(results, case), strict=True)
    ends, classifies = case.base + np.cumsum(parts), results.task.classifies
    bad_news = results.words.adverse and results.task.name != "multiclass"
    up, down = (colours.RED, colours.BLUE) if bad_news else (colours.BLUE, colours.AMBER)
    series = Series(ends, [up if part > 0 else down for part in parts], start=ends - parts)
    x = Scale(results.explained.cases.scale if classifies else results.words.prediction())
    notes = [fixed(part, 2, "+") if classifies else amount(part, 3, "+") for part in parts]
    chart = Bars(labels, [series], x, notes, {"raises it": up, "lowers it": down}, case.base)
    base, outcome = results.prediction(case.base_prediction), _outcome(results, case)
    caption = f"From a base of {base} (the dashes) to {_predicted(results, case)}."
    if results.is_binary:
        decision = _decision(results, case)
        caption += f" The champion's decision: {decision.text} ({decision.note})."
    caption += f" The outcome was “{outcome}”." if classifies else f" The outcome was {outcome}."
    return Figure(f"waterfall_{number}", f"{case.title} ({case.key})", caption, chart)


def _worst(results: Results) -> Table:
    labels = sorted((results.words.label(name) for name in results.data.inputs), key=len)

    def reasons(case: Case) -> str:
        if _may_show_values(results, case):
            return "; ".join(case.reasons)
        # The longest label that starts a reason is its input's.
        named = ([a for a in labels if reason.startswith(f"{a}: ")] for reason in case.reasons)
        return joined(found[-1] for found in named if found)

    columns: Columns[Case] = {
        "What misled the model": lambda case: Cell(reasons(case) or "no one input", case.key),
        "Observed": lambda case: _outcome(results, case),
        "Predicted": lambda case: _predicted(results, case),
    }
    if results.is_binary:
        columns["Decision"] = lambda case: _decision(results, case)
    caption = "Look here for mistakes in the data, and for what the inputs do not capture."
    words = (0, 1, 3) if results.task.classifies else (0,)
    return Table.of("The worst errors", results.explained.cases.worst, columns, caption, words)


def _records(results: Results) -> list[Block]:
    frame, ids = results.test_inputs, results.roles.listed("id")
    names = [name for name in dict.fromkeys([*ids, *frame.columns]) if not name.startswith("_")]

    def text(value: object) -> str:
        if isinstance(value, float):
            return "blank" if np.isnan(value) else f"{value:.12g}"
        return "blank" if pd.isna(value) else str(value).removesuffix(" 00:00:00")

    found: list[Block] = []
    for key, place in results.explained.records.items():
        record = frame.iloc[place.test_row]
        who = joined([f"row {place.row}", *(f"{name} {text(record[name])}" for name in ids)])
        rows = [[results.words.label(name), text(record[name])] for name in names]
        table = Table(f"The record of {key}", ["Column", "Value"], rows, words=(0, 1))
        found.append(Appendix(f"The record of {key}: {who}", [table]))
    return found
