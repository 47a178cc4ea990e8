"""The first screen: what a manager needs, in a minute."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from scoreline.decision.number_text import (
    Number,
    amount,
    capital,
    count,
    defined,
    fixed,
    joined,
    percent,
    quantity,
    shares_of,
    span,
)
from scoreline.explain.explained import EffectCurve
from scoreline.report import colours, findings
from scoreline.report.check_sentences import TITLES
from scoreline.report.page import (
    Bar,
    BarChart,
    Block,
    Gallery,
    Inset,
    Item,
    Items,
    Segment,
    Strip,
    Tiles,
)
from scoreline.report.results import Results
from scoreline.report.sections import lifetime
from scoreline.report.sections.decision import miss_words
from scoreline.report.sections.why import effect_direction, effect_size
from scoreline.report.wording import COMPARED

_DRIVERS, _CONFUSIONS, _WORDS = 4, 3, 3
# A model does not lean on an input that moves predictions by less than this share of the most.
_SLIGHT = 0.15


def blocks(results: Results) -> list[Block]:
    """The verdict, what the model does and how well, each problem, and what to do next."""
    tell = {"binary": _binary, "multiclass": _classes, "regression": _regression}[results.task.name]
    does, quality, tiles, use = tell(results)
    how = findings.strength(results) if results.validation.status != "fail" else ""
    text = f"The model {does}" + (f", and does so {how}. " if how else ". ") + quality
    if benchmarks := results.validated.benchmarks.benchmarks:
        against = [f"{COMPARED[one.difference.verdict]} “{one.label}”" for one in benchmarks]
        text += f" The model is {joined(against)}."
    which = Inset("Which model it is", [findings.champion_sentence(results)])
    insets = [*lifetime.summary(results), use, _drivers(results), _limits(results), which]
    return [
        findings.fitness(results),
        text,
        Tiles(tiles),
        *findings.diagnosis(results).problems(),
        Items([Item("What to do:", step) for step in findings.next_steps(results)]),
        Gallery([*_outcome_chart(results), *insets]),
    ]


class _Story(NamedTuple):
    """What the summary says for one task."""

    # Follows "The model".
    does: str
    quality: str
    tiles: list[Item]
    # What its decisions or its ranges do.
    use: Inset


def _unseen(results: Results) -> str:
    cases = results.nouns.counted(results.data.rows.test, "test")
    return f"On {cases} that it {results.never_saw},"


def _tile(results: Results, metric: str, text: str, show: Callable[[Number], str]) -> Item:
    found = results.validated.leaderboard.headline[metric]
    interval = span(found.low, found.high, show)
    note = f"probably {interval} (95% interval)" if interval else ""
    return Item(show(results.summary.test[metric]), text, note)


def _binary(results: Results) -> _Story:
    test, words, nouns = results.summary.test, results.words, results.nouns
    does = f"gives each {nouns.case} a {words.prediction()}"
    if later := results.task.horizons[1:]:
        does += f", and others up to {results.task.time_text(later[-1])}"
    called = f" (the {nouns.event})" if nouns.event not in words.event else ""
    quality = (
        f"{_unseen(results)} given one with “{words.event}”{called} and one without, it picks out "
        f"the {nouns.event} {100 * test['roc_auc']:.0f} times in 100, where a coin would manage 50."
    )
    if not defined(test["roc_auc"]):
        quality = "The test rows hold only one outcome, so they cannot show how well it ranks."
    tiles = [
        _tile(results, "roc_auc", f"AUC: how often the {nouns.event} ranks first", fixed),
        _tile(results, "recall", f"of {nouns.events} are caught", percent),
        _saving(results),
    ]
    return _Story(does, quality, tiles, _cut_off(results))


def _plain_policy(results: Results) -> tuple[str, float]:
    """The cheaper way to decide with no model, and its cost per case."""
    nobody, everyone = results.series("without_model")["cost"]
    case = results.nouns.case
    return (f"no {case}", nobody) if nobody <= everyone else (f"every {case}", everyone)


def _saving(results: Results) -> Item:
    """Without a currency, it is counted in false alarms."""
    (_, plain), ours = _plain_policy(results), results.summary.test["cost"]
    saving = 0.0 if np.isclose(plain, ours, rtol=1e-5, atol=0) else plain - ours
    change, verb = ("lower", "saves") if saving >= 0 else ("higher", "loses")
    nouns, costs, size = results.nouns, results.policy.costs, 1000 * abs(saving)
    if nouns.currency:
        saved = nouns.money(quantity(size))
    elif costs.per_case.features or not costs.fp:
        saved = f"{quantity(size)} in the costs' own unit"
    else:
        saved = f"the cost of {quantity(size / costs.fp)} false alarms"
    share = percent(abs(saving) / plain if plain else None, 0)
    note = f"{verb} {saved} per 1,000 {nouns.cases}"
    return Item(share, f"{change} cost than with no model", note)


def _cut_off(results: Results) -> Inset:
    words, nouns, outcome = results.words, results.nouns, results.test_cut_off.outcome
    caught = outcome.flagged * np.nan_to_num(outcome.precision)
    missed = outcome.approval_rate * np.nan_to_num(outcome.event_rate_approved)
    shares = [caught, outcome.flagged - caught, missed, outcome.approval_rate - missed]
    # The share flagged is rounded first, so that it agrees with the Decision section.
    flagged = round(1000 * outcome.flagged)
    numbers = [*shares_of(flagged, shares[:2]), *shares_of(1000 - flagged, shares[2:])]
    other, event = results.class_colours.values()
    labels = [f"{nouns.events} caught", "false alarms", f"{nouns.events} missed"]
    labels.append(f"rightly {words.unflagged}")
    hues = [event, other, f"{event}59", colours.RULE]
    parts = [Segment(*part) for part in zip(labels, map(count, numbers), shares, hues, strict=True)]
    prices = f"If {findings.prices(results)}"
    if results.policy.costs.per_case.features:
        prices = f"At each {nouns.case}'s own costs"
    elif not results.params.decision.has_costs:
        prices = f"No costs are set, so both outcomes weigh the same in all. {prices}"
    which, plain = _plain_policy(results)
    ours, theirs = (nouns.money(quantity(1000 * cost)) for cost in (outcome.cost, plain))
    rule = f"{findings.rule_sentence(results)} That is {count(flagged)} {nouns.cases} in 1,000."
    cost = f"{prices}, the mistakes cost {ours}, against {theirs} if {which} were {words.flagged}."
    title = f"What the cut-off does per 1,000 {nouns.cases}"
    return Inset(title, [rule, Strip(parts), cost])


def _classes(results: Results) -> _Story:
    words, nouns, accuracy = results.words, results.nouns, results.summary.test["accuracy"]
    commonest = percent(max(one.observed.value for one in results.validated.calibration.classes))
    does = f"names the “{words.target}” of each {nouns.case}, out of {len(words.classes)}"
    quality = (
        f"{_unseen(results)} it is right for {percent(accuracy)}. The commonest class makes up "
        f"{commonest} of them."
    )
    tiles = [
        _tile(results, "accuracy", f"of test {nouns.cases} are named rightly", percent),
        Item(commonest, "would be, by always naming the commonest class"),
    ]
    return _Story(does, quality, tiles, Inset("Which classes get confused", _confused(results)))


def _confused(results: Results) -> list[Block]:
    classes, names = results.figures_of(results.champion).test.classes, results.task.classes
    worst = min((name for name in classes if classes[name].rows), key=lambda n: classes[n].recall)
    hardest = (
        f"The hardest class is “{worst}”: {percent(classes[worst].recall)} of its "
        f"{results.nouns.counted(classes[worst].rows, 'test')} are found."
    )
    cells = zip(results.confusion.flat, product(names, names), strict=True)
    mistakes = [
        Item(f"“{true}” is taken for “{named}”", f"in {n:,} of {classes[true].rows:,} test rows.")
        for n, (true, named) in sorted(cells, key=lambda cell: -cell[0])
        if n and true != named
    ]
    return [hardest, Items(mistakes[:_CONFUSIONS])] if mistakes else ["None on the test rows."]


def _regression(results: Results) -> _Story:
    test, nouns = results.summary.test, results.nouns

    def money(value: Number) -> str:
        return nouns.money(amount(value, 4))

    does = f"predicts “{results.words.target}” for each {nouns.case}"
    quality = f"{_unseen(results)} it misses by {money(test['mae'])} on average"
    tiles = [_tile(results, "mae", "is the average miss", money)]
    if "median_error" in test:
        quality += f", and half of its predictions are within {percent(test['median_error'])}"
        text = "or less is the miss for half of them"
        tiles.append(_tile(results, "median_error", text, percent))
    if exposure := results.task.exposure:
        quality += f". A prediction is for the {nouns.case}'s own “{exposure}”"
        quality += ", and an effect for one unit"
    if defined(gain := results.checks["quality.skill"].figure):
        text = f"{'less' if gain >= 0 else 'more'} error than guessing the average"
        tiles.append(Item(percent(abs(gain), 0), text, "large misses count most"))
    return _Story(does, f"{quality}.", tiles, _range(results))


def _range(results: Results) -> Inset:
    ranges, (everywhere, *bands) = results.test_ranges, results.validated.misses.misses
    text = (
        f"{findings.rule_sentence(results)} The test rows' ranges hold {percent(ranges.coverage)}, "
        f"and are {results.prediction(ranges.mean_width)} wide on average."
    )
    if bands:
        there, usual = (miss_words(results, one) for one in (bands[0], everywhere))
        where = f"{results.words.label(str(bands[0].input))} is “{bands[0].band}”"
        text += f" It misses most where {where}: by {there} on average, against {usual} in all."
    return Inset("How far to trust it", [text])


def _outcome_chart(results: Results) -> list[BarChart]:
    """The outcome over the whole period, where a problem may lie in the period."""
    time, checks = results.validated.time, results.checks.values()
    causes = {TITLES[one.kind].cause for one in checks if one.status in ("watch", "fail")}
    if len(time.outcomes) < 2 or causes.isdisjoint(("level", "decay", "unfinished")):
        return []
    usual, by_time = findings.training_mean(results), results.params.split.method == "time"
    show = results.prediction
    bars = [
        Bar(one.label, one.mean, show(one.mean), usual, by_time and one.test_share > 0.5)
        for one in time.outcomes
    ]
    caption = "The line is the mean of the training rows."
    caption += " Orange bars are mostly test rows." if by_time else ""
    return [BarChart(f"{capital(results.observed_name)}, by {time.label}", caption, bars)]


def _drivers(results: Results) -> Inset:
    """In the order of the Why section's chart."""
    effects = results.explained.effects
    moving = [curve for curve in effects.curves if curve.direction != "flat" and curve.y]
    own = effects.model == results.champion
    title = "What drives it" if own else f"What drives {effects.model} (not the champion)"
    proven = {curve.input: _driver(results, curve) for curve in moving if curve.matters}
    if found := proven | dict(_text_drivers(results)):
        ranked = sorted(found, key=[*results.main_inputs, *found].index)
        return Inset(title, [Items([found[name] for name in ranked[:_DRIVERS]])])
    widest = max((np.ptp(curve.y) for curve in moving), default=0)
    if not (strong := [curve for curve in moving if np.ptp(curve.y) >= _SLIGHT * widest]):
        return Inset(title, ["No input makes a measurable difference on the test rows."])
    items = Items([_driver(results, curve) for curve in strong[:_DRIVERS]])
    doubt = "No input measurably helps on the test rows. The model leans on these:"
    return Inset(title, [doubt, items])


def _driver(results: Results, curve: EffectCurve) -> Item:
    return Item(f"{curve.label}:", effect_direction(results, curve), effect_size(results, curve))


def _text_drivers(results: Results) -> Iterator[tuple[str, Item]]:
    """Each text that measurably matters, with its first few terms."""
    for entry in results.explained.importance.inputs:
        terms = [term for term in results.explained.words if term.input == entry.input]
        if not (entry.matters and terms):
            continue
        own = [term for term in terms if term.class_name == terms[0].class_name]
        raising = joined([f"“{term.term}”" for term in own if term.pull > 0][:_WORDS])
        lowering = joined([f"“{term.term}”" for term in own if term.pull < 0][:_WORDS])
        text = f"words such as {raising} raise the {results.words.prediction(own[0].class_name)}."
        against = f"Those such as {lowering} lower it." if lowering else ""
        yield entry.input, Item(f"{entry.label}:", text, against)


def _limits(results: Results) -> Inset:
    cases, method = results.nouns.cases, results.params.split.method
    members = [results.details[name] for name in results.selected.mix().weights]
    limits = {"Association is not cause.": "Changing an input need not change the outcome."}
    if results.words.refuses:
        lacking = "have no outcomes" if results.params.target.rejected else "are not in the data"
        text = f"Their outcomes were never seen, so it may misjudge {cases} like them."
        limits[f"Refused applicants {lacking}."] = text
    else:
        text = "Outside the range of the training rows, a prediction is a guess."
        limits[f"It knows only {cases} like these."] = text
    if method == "time":
        limits["Times change."] = f"It was tested on later {cases}, but can still go stale."
    else:
        why = "The test rows were not chosen by date, so"
        why = "Unless the test rows are the latest," if method == "column" else why
        limits["It may not hold later."] = f"{why} new {cases} may fare worse."
    if any(member.follows_trend for member in members):
        limits["Time stands still for it."] = (
            f"It predicts as of the latest training {cases}, so older ones fit less well, and it "
            "does not carry the trend on."
        )
    if any(member.holds_rows for member in members):
        limits["The model file holds training rows."] = (
            "Its params allow leaves of fewer than five people, whose outcomes can be read from "
            "the model file and its SQL. Share those only as you would the table."
        )
    if results.models[results.champion].cv_is_optimistic:
        limits["Trust the test figure."] = "Tuning flatters the cross-validated one."
    if findings.refit_falls_short(results):
        limits["The refit is less even than params require."] = findings.refit_ratio(results)
    return Inset("What it cannot tell", [Items([Item(*limit) for limit in limits.items()])])
