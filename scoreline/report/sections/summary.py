"""The first screen: what a manager needs, in a minute."""

from itertools import product

import numpy as np

from scoreline.decision.number_text import (
    amount,
    count,
    defined,
    figure,
    joined,
    percent,
    quantity,
    shares_of,
    span,
)
from scoreline.decision.strategy import DecisionEffect
from scoreline.explain.explained import EffectCurve
from scoreline.report import colours
from scoreline.report.page import (
    Block,
    Gallery,
    Inset,
    Item,
    Items,
    Segment,
    Strip,
    Text,
    Tiles,
)
from scoreline.report.results import Results
from scoreline.report.sections import findings, lifetime
from scoreline.report.sections.choice import (
    champion_sentence,
    costs_in,
    refit_falls_short,
    refit_ratio,
    rule_sentence,
)
from scoreline.report.sections.decision import miss_words
from scoreline.report.sections.effect_curves import effect_direction, effect_size
from scoreline.report.sections.text_words import text_drivers
from scoreline.report.wording import COMPARED

_DRIVERS, _CONFUSIONS = 4, 3
# A model does not lean on an input that moves predictions by less than this share of the most.
_SLIGHT = 0.15


def blocks(results: Results) -> list[Block]:
    use = {"binary": _cut_off, "multiclass": _classes, "regression": _range}[results.task.name]
    insets: list[Block] = [
        *findings.outcome_chart(results),
        *lifetime.summary(results),
        use(results),
        _drivers(results),
        _limits(results),
        _model(results),
    ]
    return [
        findings.fitness(results),
        Text(f"{_purpose(results)} {_quality(results)}{_benchmarks(results)}"),
        Tiles(_tiles(results)),
        *findings.blocks(results),
        Gallery(insets),
    ]


def _purpose(results: Results) -> str:
    words, case = results.words, results.nouns.case
    does = {
        "binary": f"gives each {case} a {words.prediction()}",
        "multiclass": f"names the “{words.target}” of each {case}, out of {len(words.classes)}",
        "regression": f"predicts “{words.target}” for each {case}",
    }[results.task.name]
    if later := results.task.horizons[1:]:
        does += f", and others up to {results.task.time_text(later[-1])}"
    how = findings.strength(results) if results.validation.status != "fail" else ""
    return f"The model {does}" + (f", and does so {how}." if how else ".")


def _quality(results: Results) -> str:
    test, words, nouns = results.summary.test, results.words, results.nouns
    saw = "may have learned from" if results.may_have_seen_test else "never saw"
    unseen = f"On {nouns.counted(results.data.rows.test, 'test')} that it {saw},"
    if results.task.name == "regression":
        missed = f"{unseen} it misses by {nouns.money(amount(test['mae'], 4))} on average"
        if "median_error" in test:
            missed += f", and half of its predictions are within {percent(test['median_error'])}"
        if exposure := results.task.exposure:
            missed += f". A prediction is for the {nouns.case}'s own “{exposure}”"
            missed += ", and an effect for one unit"
        return f"{missed}."
    if results.task.name == "multiclass":
        return (
            f"{unseen} it is right for {percent(test['accuracy'])}. The commonest class makes up "
            f"{percent(_commonest(results))} of them."
        )
    if not defined(test["roc_auc"]):
        return "The test rows hold only one outcome, so they cannot show how well it ranks."
    called = f" (the {nouns.event})" if nouns.event not in words.event else ""
    return (
        f"{unseen} given one with “{words.event}”{called} and one without, it picks out the "
        f"{nouns.event} {100 * test['roc_auc']:.0f} times in 100, where a coin would manage 50."
    )


def _commonest(results: Results) -> float:
    return max(one.observed.value for one in results.validated.calibration.classes)


def _benchmarks(results: Results) -> str:
    benchmarks = results.validated.benchmarks.benchmarks
    against = [f"{COMPARED[one.difference.verdict]} “{one.label}”" for one in benchmarks]
    return f" The model is {joined(against)}." if against else ""


def _tile(results: Results, metric: str, text: str, as_share: bool = False) -> Item:
    def show(value: float | None) -> str:
        shown = percent(value) if as_share else figure(metric, value)
        return results.nouns.money(shown) if metric == "mae" else shown

    found = results.validated.leaderboard.headline[metric]
    interval = span(found.low, found.high, show)
    return Item(
        show(results.summary.test[metric]), text, interval and f"probably {interval} (95% interval)"
    )


def _tiles(results: Results) -> list[Item]:
    nouns = results.nouns
    if results.task.name == "regression":
        tiles = [_tile(results, "mae", "is the average miss")]
        if "median_error" in results.summary.test:
            tiles.append(_tile(results, "median_error", "or less is the miss for half of them"))
        if defined(gain := results.checks["quality.skill"].figure):
            text = f"{'less' if gain >= 0 else 'more'} error than guessing the average"
            tiles.append(Item(percent(abs(gain), 0), text, "large misses count most"))
        return tiles
    if results.task.name == "multiclass":
        return [
            _tile(results, "accuracy", f"of test {nouns.cases} are named rightly", as_share=True),
            Item(percent(_commonest(results)), "would be, by always naming the commonest class"),
        ]
    _, cost = _plain_policy(results)
    ours = results.summary.test["cost"]
    saving = 0.0 if np.isclose(cost, ours, rtol=1e-5, atol=0) else cost - ours
    change, verb = ("lower", "saves") if saving >= 0 else ("higher", "loses")
    return [
        _tile(results, "roc_auc", f"AUC: how often the {nouns.event} ranks first"),
        _tile(results, "recall", f"of {nouns.events} are caught", as_share=True),
        Item(
            percent(abs(saving) / cost if cost else None, 0),
            f"{change} cost than with no model",
            f"{verb} {costs_in(results, 1000 * abs(saving))} per 1,000 {nouns.cases}",
        ),
    ]


def _shares(outcome: DecisionEffect) -> list[float]:
    """Of all cases: events caught, false alarms, events missed, and the rest."""
    caught = outcome.flagged * np.nan_to_num(outcome.precision)
    missed = outcome.approval_rate * np.nan_to_num(outcome.event_rate_approved)
    return [caught, outcome.flagged - caught, missed, outcome.approval_rate - missed]


def _plain_policy(results: Results) -> tuple[str, float]:
    """The cheaper way to decide with no model, and its cost per case."""
    nobody, everyone = results.series("without_model").cost
    case = results.nouns.case
    return (f"no {case}", nobody) if nobody <= everyone else (f"every {case}", everyone)


def _cut_off(results: Results) -> Inset:
    words, outcome, costs = results.words, results.test_cut_off.outcome, results.policy.costs
    shares, nouns = _shares(outcome), results.nouns
    # The share flagged is rounded first, so that it agrees with the Decision section.
    flagged = round(1000 * outcome.flagged)
    numbers = [*shares_of(flagged, shares[:2]), *shares_of(1000 - flagged, shares[2:])]
    other, event = results.class_colours.values()
    labels = [f"{nouns.events} caught", "false alarms", f"{nouns.events} missed"]
    labels.append(f"rightly {words.unflagged}")
    hues = [event, other, f"{event}59", colours.RULE]
    parts = [Segment(*part) for part in zip(labels, map(count, numbers), shares, hues, strict=True)]
    miss, alarm = (nouns.money(quantity(cost)) for cost in (costs.fn, costs.fp))
    prices = f"If a miss costs {miss} and a false alarm {alarm}"
    if costs.per_case.features:
        prices = f"At each {nouns.case}'s own costs"
    elif not results.params.decision.has_costs:
        prices = f"No costs are set, so both outcomes weigh the same in all. {prices}"
    which, plain = _plain_policy(results)
    ours, theirs = (nouns.money(quantity(1000 * cost)) for cost in (outcome.cost, plain))
    return Inset(
        f"What the cut-off does per 1,000 {nouns.cases}",
        [
            Text(f"{rule_sentence(results)} That is {count(flagged)} {nouns.cases} in 1,000."),
            Strip(parts),
            Text(
                f"{prices}, the mistakes cost {ours}, "
                f"against {theirs} if {which} were {words.flagged}."
            ),
        ],
    )


def _classes(results: Results) -> Inset:
    classes = results.figures_of(results.champion).test.classes
    found = {name: one for name, one in classes.items() if one.rows}
    worst = min(found, key=lambda name: found[name].recall)
    accuracy = results.summary.test["accuracy"]
    right, wrong = shares_of(1000, [accuracy, 1 - accuracy])
    parts = [
        Segment("named rightly", count(right), accuracy, colours.BLUE),
        Segment("named wrongly", count(wrong), 1 - accuracy, colours.RED),
    ]
    hardest = (
        f"The hardest class is “{worst}”: {percent(found[worst].recall)} of its "
        f"{results.nouns.counted(found[worst].rows, 'test')} are found."
    )
    names = results.task.classes
    pairs = zip(results.series("confusion").rows, product(names, names), strict=True)
    cells = sorted(pairs, key=lambda cell: -cell[0])
    mistakes = [
        Item(
            f"“{actual}” is taken for “{named}”",
            f"in {rows:,} of {classes[actual].rows:,} test rows.",
        )
        for rows, (actual, named) in cells
        if rows and actual != named
    ]
    confused: list[Block] = [Text(hardest), Items(mistakes[:_CONFUSIONS])] if mistakes else []
    return Inset(f"What it does per 1,000 {results.nouns.cases}", [Strip(parts), *confused])


def _range(results: Results) -> Inset:
    interval = results.test_ranges
    held = interval.coverage
    inside, outside = shares_of(1000, [held, 1 - held])
    parts = [
        Segment("inside their range", count(inside), held, colours.BLUE),
        Segment("outside it", count(outside), 1 - held, colours.RED),
    ]
    wide = results.nouns.money(amount(interval.mean_width))
    width = f"On the test rows, a range is {wide} wide on average."
    return Inset(
        f"How far to trust it, per 1,000 {results.nouns.cases}",
        [Text(rule_sentence(results)), Strip(parts), Text(width + _worst_miss(results))],
    )


def _worst_miss(results: Results) -> str:
    everywhere, *bands = results.validated.misses.misses
    if not bands:
        return ""
    there, usual = (miss_words(results, one) for one in (bands[0], everywhere))
    where = f"{results.words.label(str(bands[0].input))} is “{bands[0].band}”"
    return f" It misses most where {where}: by {there} on average, against {usual} in all."


def _drivers(results: Results) -> Inset:
    """In the order of the Why section's chart."""
    effects = results.explained.effects
    moving = [curve for curve in effects.curves if curve.direction != "flat" and curve.y]
    own = effects.model == results.champion
    title = "What drives it" if own else f"What drives {effects.model} (not the champion)"
    proven = {curve.input: _driver(results, curve) for curve in moving if curve.matters}
    if found := proven | text_drivers(results):
        ranked = sorted(found, key=[*results.main_inputs, *found].index)
        return Inset(title, [Items([found[name] for name in ranked[:_DRIVERS]])])
    widest = max((np.ptp(curve.y) for curve in moving), default=0)
    if not (strong := [curve for curve in moving if np.ptp(curve.y) >= _SLIGHT * widest]):
        return Inset(title, [Text("No input makes a measurable difference on the test rows.")])
    items = Items([_driver(results, curve) for curve in strong[:_DRIVERS]])
    doubt = "No input measurably helps on the test rows. The model leans on these:"
    return Inset(title, [Text(doubt), items])


def _driver(results: Results, curve: EffectCurve) -> Item:
    direction, size = effect_direction(results, curve), effect_size(results, curve)
    return Item(f"{curve.label}:", direction, size)


def _model(results: Results) -> Inset:
    return Inset("Which model it is", [Text(champion_sentence(results))])


def _limits(results: Results) -> Inset:
    items = [Item("Association is not cause.", "Changing an input need not change the outcome.")]
    cases = results.nouns.cases
    if results.words.refuses:
        text = f"Their outcomes were never seen, so it may misjudge {cases} like them."
        lacking = "have no outcomes" if results.params.target.rejected else "are not in the data"
        items.append(Item(f"Refused applicants {lacking}.", text))
    else:
        text = "Outside the range of the training rows, a prediction is a guess."
        items.append(Item(f"It knows only {cases} like these.", text))
    if results.params.split.method == "time":
        items.append(
            Item("Times change.", f"It was tested on later {cases}, but can still go stale.")
        )
    else:
        text = f"Unless the test rows are the latest, new {cases} may fare worse than they did."
        if results.params.split.method != "column":
            text = f"The test rows were not chosen by date, so new {cases} may fare worse."
        items.append(Item("It may not hold later.", text))
    if any(results.details[name].follows_trend for name in results.selected.mix().weights):
        text = (
            f"It predicts as of the latest training {cases}, so older ones fit less well, and it "
            "does not carry the trend on."
        )
        items.append(Item("Time stands still for it.", text))
    if any(results.details[name].holds_rows for name in results.selected.mix().weights):
        text = (
            "Its params allow leaves of fewer than five people, whose outcomes can be read from "
            "the model file and its SQL. Share those only as you would the table."
        )
        items.append(Item("The model file holds training rows.", text))
    if results.models[results.champion].cv_is_optimistic:
        items.append(Item("Trust the test figure.", "Tuning flatters the cross-validated one."))
    if refit_falls_short(results):
        items.append(Item("The refit is less even than params require.", refit_ratio(results)))
    return Inset("What it cannot tell", [Items(items)])
