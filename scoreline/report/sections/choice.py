"""Sentences on what was chosen and why: the champion, and the rule that turns scores to deeds."""

from functools import partial

from scoreline.assessment.evidence import Contender
from scoreline.core.params import BLEND
from scoreline.decision.number_text import (
    chance,
    count,
    figure,
    fixed,
    joined,
    metric_label,
    percent,
    quantity,
    span,
)
from scoreline.report.results import Results
from scoreline.report.wording import COMPARED, kind_of
from scoreline.studies import paths


def members(results: Results, in_words: bool = False) -> str:
    """The blend's members with their weights. `in_words` says what kind each is."""

    def named(name: str) -> str:
        kind = results.models[name].kind
        if not in_words:
            return name
        return kind_of(kind) if name == kind else f"{kind_of(kind)} named “{name}”"

    weights = results.models[BLEND].weights
    return joined(f"{named(name)} ({percent(weight, 0)})" for name, weight in weights.items())


def contenders(results: Results) -> list[str]:
    """Every model, less a blend of one, which is only that model again."""
    alone = len(results.models[BLEND].weights) == 1 and results.champion != BLEND
    return [name for name in results.models if not (alone and name == BLEND)]


def champion_sentence(results: Results) -> str:
    name, selection = results.champion, results.selected.summary
    kind, total = results.models[name].kind, len(contenders(results))
    what = kind_of(kind) if name == kind else f"{name}, {kind_of(kind)}"
    if name == BLEND:
        what = f"a blend of {members(results, in_words=True)}"
    why = f"the best of {total} by cross-validated {metric_label(results.metric)}"
    if any(one.barred or one.existing for one in results.details.values()):
        why = f"the best by cross-validated {metric_label(results.metric)} of those that may win"
    if selection.not_monotone:
        why = "the best of those that keep the directions set in params"
    if selection.best != name and selection.reason == "simplest":
        why = f"the simplest of {total} that is not measurably worse than the best"
    elif selection.reason == "steadiest":
        why = f"since {selection.best}, which led in cross-validation, is not measurably better"
    elif selection.reason == "required":
        why = "in place of one that fell short of the impact ratio required in params"
    elif selection.reason == "named":
        best = f", though {selection.best} did best in cross-validation"
        why = "as named in params" + best * (selection.best != name)
    elif total == 1:
        why = "the only one tried"
    return f"The chosen model is {what}, {why}."


def rule_sentence(results: Results) -> str:
    words, policy, case = results.words, results.policy, results.nouns.case
    if results.task.name == "multiclass":
        return f"Each {case} gets the likeliest of {len(words.classes)} classes."
    if policy.interval:
        aim = chance(policy.interval.coverage)
        return f"Each prediction comes with a range, made to hold {aim} of outcomes."
    start = f"Any {case} is {words.flagged} when the {words.prediction()} is above"
    if rules := policy.knock_outs.rules:
        first = "Unless a rule decides" if rules[1:] else f"Unless the rule {rules[0].name} decides"
        start = f"{first} it first, a{start[1:]}"
    if policy.rule == "per_case":
        return f"{start} that {case}'s own break-even point, typically {chance(policy.threshold)}."
    points = results.cv_cut_off.flagged_below_points
    below = "" if points is None else f" (a score under {points} points)"
    return f"{start} {chance(policy.threshold)}{below}."


def prices(results: Results) -> str:
    nouns, costs = results.nouns, results.policy.costs
    missed, alarm = (nouns.money(quantity(cost)) for cost in (costs.fn, costs.fp))
    return f"a missed {nouns.event} costs {missed} and a false alarm {alarm}"


def costs_in(results: Results, cost: float) -> str:
    """A cost with its unit. Without a currency, that is the price of a false alarm."""
    costs = results.policy.costs
    if results.nouns.currency:
        return results.nouns.money(quantity(cost))
    if costs.per_case.features or not costs.fp:
        return f"{quantity(cost)} in the costs' own unit"
    return f"the cost of {quantity(cost / costs.fp)} false alarms"


def assumed_costs(results: Results) -> list[str]:
    """What stands in for costs that params leave unset, if they do."""
    if results.task.name != "binary" or results.params.decision.has_costs:
        return []
    return [
        f"No costs are set, so both outcomes weigh the same in all: {prices(results)}.",
        "Set your own in decision.cost_fn and decision.cost_fp.",
    ]


# Sentences on what is measured but not chosen, on declined cases, and on the refit.

_INFERRED = {
    "fuzzy": "each as part of each outcome, by a logistic model of the others",
    "reweight": "by giving more weight to the others that resemble them",
}


def life_sentences(results: Results) -> list[str]:
    board = results.validated.leaderboard.models
    brought = [_brought_in(results, entry) for entry in board if entry.name in results.details]
    return list(filter(None, [*brought, _declined(results), refit_sentence(results)]))


def _brought_in(results: Results, entry: Contender) -> str:
    details = results.details[entry.name]
    if not (details.existing or details.barred):
        return ""
    parts = [f"{entry.name}: {details.existing.sentence()}"] if details.existing else []
    if details.barred:
        parts.append(f"{entry.name} cannot be the champion, since {details.barred}.")
    if entry.against_champion is None:
        return " ".join(parts)
    gap, signed = entry.against_champion.cv, partial(figure, results.metric, sign="+", finer=True)
    parts.append(
        f"In cross-validation it is {COMPARED[gap.verdict]} the champion: "
        f"{signed(gap.value)} in {metric_label(results.metric)} "
        f"({span(gap.low, gap.high, signed)})."
    )
    if not details.existing:
        cost = "that much" if gap.verdict == "better" else "nothing that can be measured"
        parts.append(f"So doing without it costs {cost}.")
    return " ".join(parts)


def _declined(results: Results) -> str:
    if (rejected := results.params.target.rejected) is None:
        return ""
    used = results.data.rows.set_aside.get("declined_inferred", 0)
    return (
        f"The models also learn from {results.nouns.counted(used, 'declined')}, "
        f"{_INFERRED[rejected.infer]}. Every figure and the cut-off come from real outcomes "
        f"alone, so none shows how well declined {results.nouns.cases} are scored."
    )


def refit_sentence(results: Results) -> str:
    refit = results.refit
    if refit.final is None:
        return ""
    champion, final = paths.MODEL_FILE.as_posix(), paths.FINAL_FILE.as_posix()
    start = f"Every figure describes {champion} ({refit.champion})."
    if refit.rows is None:
        return f"{start} {final} is the same, since a model from a file is not fitted again."
    return (
        f"{start} {final} ({refit.final}) is that model fitted again on all {count(refit.rows)} "
        f"rows, test rows included, so no row is left to measure it on. {refit_ratio(results)}"
    ).strip()


def refit_ratio(results: Results) -> str:
    """Which of the two model files `select.require` held, if there are two."""
    required, ratio = results.params.select.require.adverse_impact, results.refit.impact_ratio
    if required is None or results.refit.rows is None:
        return ""
    champion, final = paths.MODEL_FILE.as_posix(), paths.FINAL_FILE.as_posix()
    held = f"Only {champion} was held to the impact ratio of {fixed(required, 2)}, not {final}."
    if ratio is None:
        return f"{held} The refit's own ratio could not be measured."
    short = ", which falls short" * refit_falls_short(results)
    return f"{held} On the rows that it learned from, the refit's is {fixed(ratio.value)}{short}."


def refit_falls_short(results: Results) -> bool:
    required, ratio = results.params.select.require.adverse_impact, results.refit.impact_ratio
    return required is not None and ratio is not None and ratio.value < required
