"""What a run found, in sentences: whether the champion can be used, why it was chosen, how its
scores become decisions, and what to do next. The page, the workbook and the terminal share them."""

import calendar
import textwrap
from dataclasses import asdict
from functools import partial

from scoreline.assessment.monitor import moved_inputs
from scoreline.assessment.parts import Season
from scoreline.assessment.rivals import Contender
from scoreline.core.params import BLEND
from scoreline.decision.number_text import (
    amount,
    capital,
    chance,
    count,
    defined,
    figure,
    fixed,
    joined,
    metric_label,
    percent,
    quantity,
    span,
)
from scoreline.report.check_blocks import concerns
from scoreline.report.diagnosis import CAUSES, CAUSES_AFTER_SHIFT, Diagnosis, tally_of
from scoreline.report.page import Problem, Verdict
from scoreline.report.results import Results
from scoreline.report.wording import COMPARED, kind_of
from scoreline.statistics.metrics import ratio
from scoreline.studies import paths

# Rules of thumb: the AUC, or the share of the baseline's RMSE removed, where each word starts.
_STRENGTHS = {"very well": (0.9, 0.6), "well": (0.75, 0.3), "moderately well": (0.65, 0.1)}
# A change is seasonal if the same time of an earlier year saw at least this share of it.
_SEASONAL = 0.5

_INFERRED = {
    "fuzzy": "each as part of each outcome, by a logistic model of the others",
    "reweight": "by giving more weight to the others that resemble them",
}

_CONCERNS, _WIDTH = 5, 100
# Not every terminal has the page's signs.
_PLAIN = str.maketrans("−“”", '-""')
_MODEL_FILE, _FINAL_FILE = paths.MODEL_FILE.as_posix(), paths.FINAL_FILE.as_posix()
_REFIT = f"{_FINAL_FILE}; the figures above describe the model file, not this"


def fitness(results: Results) -> Verdict:
    return diagnosis(results).verdict("Can this model be used?")


def diagnosis(results: Results) -> Diagnosis:
    words, inputs = results.words, results.validated.stability.inputs
    names = moved_inputs(results.checks)
    moved = joined((f"“{one.label}”" for one in inputs if one.name in names), 3)
    facts = asdict(results.nouns) | {"task": results.task.name, "target": words.target}
    facts |= {"in_inputs": f", in {moved}" if moved else "", "lead": _rivals_lead(results)}
    causes = CAUSES
    if _has_shifted(results):
        facts |= _shift(results)
        causes = CAUSES_AFTER_SHIFT
    return Diagnosis(results.checks, causes, facts, words.labels, _weakness(results))


def next_steps(results: Results) -> list[str]:
    answer, cases = diagnosis(results).answer, results.nouns.cases
    if answer == "fail":
        return []
    if answer == "not_judged":
        return [f"Add more {cases}, or raise split.test_size, and run the study again."]
    steps = [
        f"Score new {cases} with “scoreline score {_MODEL_FILE}”, and check them from time to "
        "time with “scoreline monitor”."
    ]
    if results.is_binary and not results.params.decision.has_costs:
        steps.insert(0, "Set what each mistake costs you in decision.cost_fn and decision.cost_fp.")
    return [" ".join(steps)]


def training_mean(results: Results) -> float:
    rows = results.profile.rows
    return float(rows.y @ rows.weight / rows.weight.sum())


def _has_shifted(results: Results) -> bool:
    """Whether the test rows are a later period, in which the outcome is not at its usual level."""
    if results.params.split.method != "time" or results.task.name == "multiclass":
        return False
    found, usual = results.validated.calibration, training_mean(results)
    is_off = results.checks["calibration.level"].status in ("watch", "fail")
    return is_off and not found.observed.low <= usual <= found.observed.high


def _shift(results: Results) -> dict[str, str]:
    """What the test period's level was, why it may have been so, and what to do."""
    found, time, show = results.validated.calibration, results.validated.time, results.prediction
    what = f"the {results.observed_name}" if results.is_binary else f"“{results.words.target}”"
    shift = (
        f"In the test period {what} averages {show(found.observed.value)}, against "
        f"{show(training_mean(results))} in training, and the model predicts "
        f"{show(found.predicted)}."
    )
    cause = "The level has changed since the training rows, and the model did not foresee it."
    step = "Train on more recent rows, and recalibrate the model often once it is in use"
    if (season := time.season) and (seasonal := _seasonal_cause(results, season)):
        years = "two years" if defined(season.same_months) else "a year"
        cause, step = seasonal, f"Train on {years} of rows or more, so that it can learn the season"
        if not any(str(time.column) in sql for sql in results.params.features.values()):
            step += f", and add the feature month: month({time.column})"
    return {"shift": shift, "shift_cause": cause, "shift_step": f"{step}."}


def _seasonal_cause(results: Results, season: Season) -> str:
    ends = dict.fromkeys([season.first_month, season.last_month])
    months = f"the test rows are from {' to '.join(calendar.month_name[k] for k in ends)}"
    if not defined(season.same_months):
        return f"The season may be the cause: {months}, a time of year that training never saw."
    then, now = season.same_months - season.other_months, season.test - season.other_months
    if not ratio(then, now) >= _SEASONAL:
        return ""
    before = results.prediction(season.same_months)
    return f"The season is the likely cause: {months}, when it averaged {before} in training too."


def strength(results: Results) -> str:
    """How well it predicts, in a word. Nothing where the skill has no common scale."""
    skill = results.checks["quality.skill"]
    is_of_counts = results.task.shape == "counts" or results.task.exposure
    if skill.status != "pass" or is_of_counts:
        return ""
    scale = 0 if results.task.classifies else 1
    return next((word for word, at in _STRENGTHS.items() if skill.figure >= at[scale]), "weakly")


def _weakness(results: Results) -> tuple[Problem, ...]:
    # A failure may be why it looks weak, and has a cause of its own.
    if strength(results) != "weakly" or results.validation.status == "fail":
        return ()
    nouns = results.nouns
    problem = Problem(
        "It beats guessing, but not by much.",
        f"The inputs say little about “{results.words.target}”.",
        f"Use it to rank many {nouns.cases}, not to judge one, and look for better inputs.",
        "watch",
        results.checks["quality.skill"].sentence,
    )
    return (problem,)


def _rivals_lead(results: Results) -> str:
    check = results.checks.get("quality.rivals")
    if not (check and check.parts):
        return ""
    tests = {one.name: one.test.value for one in results.validated.leaderboard.models}
    theirs, ours = (figure(results.metric, tests[one]) for one in (*check.parts, results.champion))
    return f"{metric_label(results.metric)} {theirs} against {ours}"


def members(results: Results, in_words: bool = False) -> str:
    """The blend's members with their weights. `in_words` says what kind each is."""

    def named(name: str) -> str:
        kind = results.models[name].kind
        what = kind_of(kind) if name == kind else f"{kind_of(kind)} named “{name}”"
        return what if in_words else name

    weights = results.models[BLEND].weights
    return joined(f"{named(name)} ({percent(weight, 0)})" for name, weight in weights.items())


def champion_sentence(results: Results) -> str:
    name, selection = results.champion, results.selected.summary
    kind, total = results.models[name].kind, len(results.board)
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
        why = "as named in params"
        if selection.best != name:
            why += f", though {selection.best} did best in cross-validation"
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


def assumed_costs(results: Results) -> list[str]:
    """What stands in for costs that params leave unset, if they do."""
    if not results.is_binary or results.params.decision.has_costs:
        return []
    return [
        f"No costs are set, so both outcomes weigh the same in all: {prices(results)}.",
        "Set your own in decision.cost_fn and decision.cost_fp.",
    ]


def life_sentences(results: Results) -> list[str]:
    """On what is measured but cannot be chosen, on declined cases, and on the refit."""
    brought = [_brought_in(results, one) for one in results.board if one.name in results.details]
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
    start = f"Every figure describes {_MODEL_FILE} ({refit.champion})."
    if refit.rows is None:
        return f"{start} {_FINAL_FILE} is the same, since a model from a file is not fitted again."
    return (
        f"{start} {_FINAL_FILE} ({refit.final}) is that model fitted again on all "
        f"{count(refit.rows)} rows, test rows included, so no row is left to measure it on. "
        f"{refit_ratio(results)}"
    ).strip()


def refit_ratio(results: Results) -> str:
    """Which of the two model files `select.require` held, if there are two."""
    required, ratio = results.params.select.require.adverse_impact, results.refit.impact_ratio
    if required is None or results.refit.rows is None:
        return ""
    held = f"Only {_MODEL_FILE} was held to the impact ratio of {fixed(required, 2)}"
    held += f", not {_FINAL_FILE}."
    if ratio is None:
        return f"{held} The refit's own ratio could not be measured."
    short = ", which falls short" if refit_falls_short(results) else ""
    return f"{held} On the rows that it learned from, the refit's is {fixed(ratio.value)}{short}."


def refit_falls_short(results: Results) -> bool:
    required, ratio = results.params.select.require.adverse_impact, results.refit.impact_ratio
    return required is not None and ratio is not None and ratio.value < required


def closing_lines(results: Results) -> str:
    """The last few lines of a run."""
    lines = [fitness(results).lead]
    for problem in diagnosis(results).problems():
        lines.append(_wrapped(f"{problem.finding} {problem.why}", "- "))
        lines.append(_wrapped(f"Next: {problem.step}", "  "))
    lines += [_wrapped(f"Next: {step}") for step in next_steps(results)]
    facts = _facts(results)
    width = max(len(name) for name, _ in facts) + 2
    lines += ["", *(f"{name:{width}}{text}" for name, text in facts)]
    return "\n".join(lines).translate(_PLAIN)


def _wrapped(text: str, start: str = "") -> str:
    lines = textwrap.wrap(text, _WIDTH - len(start), break_on_hyphens=False)
    return start + ("\n" + " " * len(start)).join(lines)


def _facts(results: Results) -> list[tuple[str, str]]:
    """Each line of the closing table, after its name."""
    metric, summary, champion = results.metric, results.summary, results.champion
    show, test = partial(figure, metric), results.validated.leaderboard.headline[metric]
    quality = f"{show(summary.cv[metric])} cross-validated, "
    quality += f"{show(summary.test[metric])} on the test rows"
    if interval := span(test.low, test.high, show):
        quality += f" (95% interval {interval})"
    flagged = [one for one in concerns(results.checks) if one.status != "not_judged"]
    return [
        ("Champion", f"blend of {members(results)}" if champion == BLEND else champion),
        (capital(metric_label(metric)), quality),
        _decision(results),
        *(("", sentence) for sentence in assumed_costs(results)[:1]),
        ("Validation", tally_of(results.checks)),
        *(("", f"{check.status}: {check.title}") for check in flagged[:_CONCERNS]),
        *([("", f"and {len(flagged) - _CONCERNS} more")] if flagged[_CONCERNS:] else []),
        ("Report", paths.REPORT.as_posix()),
        ("Workbook", paths.WORKBOOK.as_posix()),
        ("Model file", _MODEL_FILE),
        *([("Refit", _REFIT)] if results.params.select.refit else []),
    ]


def _decision(results: Results) -> tuple[str, str]:
    nouns = results.nouns
    if results.task.name == "multiclass":
        right = percent(results.summary.test["accuracy"])
        return "Decision", f"the likeliest class, right for {right} of test {nouns.cases}"
    if results.task.name == "regression":
        width, held = amount(results.test_ranges.mean_width), percent(results.test_ranges.coverage)
        return "Range", f"{width} wide on average, holds {held} of test outcomes"
    test = results.test_cut_off
    cut = f"above {chance(test.threshold)}"
    if test.rule == "per_case":
        cut = f"above each {nouns.case}'s own break-even"
    elif points := results.cv_cut_off.flagged_below_points:
        cut = f"under {points} points ({cut})"
    cut += ", after the rules" if test.rules else ""
    effect = f"{percent(test.outcome.flagged)} of test {nouns.cases}"
    if defined(test.outcome.recall):
        effect += f", catching {percent(test.outcome.recall)} of {nouns.events}"
    return "Cut-off", f"{results.words.action} {cut}: {effect}"
