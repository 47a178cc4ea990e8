"""Whether the champion can be used, what is wrong with it, and what to do next."""

import calendar
from dataclasses import asdict

from scoreline.assessment.checks import CheckResult
from scoreline.assessment.evidence import Season
from scoreline.assessment.monitor import moved_inputs
from scoreline.decision.number_text import capital, defined, figure, joined, metric_label
from scoreline.report.check_sentences import TITLES
from scoreline.report.diagnosis import CAUSES, Cause, Diagnosis
from scoreline.report.page import Bar, BarChart, Block, Item, Items, Problem, Verdict
from scoreline.report.results import Results
from scoreline.statistics.metrics import ratio
from scoreline.studies import paths

# Rules of thumb: the AUC, or the share of the baseline's RMSE removed, where each word starts.
_STRENGTHS = {"very well": (0.9, 0.6), "well": (0.75, 0.3), "moderately well": (0.65, 0.1)}
# A change is seasonal if the same time of an earlier year saw at least this share of it.
_SEASONAL = 0.5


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
        # Drift, decay and errors of level are then all signs of the one thing.
        facts |= _period_facts(results)
        shifted = Cause(
            "{shift}", "{shift_cause}", "{shift_step}", ("drift", "decay", "grades", "group")
        )
        causes = {"unfinished": CAUSES["unfinished"], "level": shifted} | {
            key: one for key, one in CAUSES.items() if key != "level"
        }
    return Diagnosis(results.checks, causes, facts, words.labels, _weakness(results))


def blocks(results: Results) -> list[Block]:
    """Each problem with its next step, and then what to do with a model that can be used."""
    found = diagnosis(results)
    return [*found.problems(), Items([Item("Next:", step) for step in next_steps(results)])]


def next_steps(results: Results) -> list[str]:
    answer, cases = diagnosis(results).answer, results.nouns.cases
    if answer == "fail":
        return []
    if answer == "not_judged":
        return [f"Add more {cases}, or raise split.test_size, and run the study again."]
    steps = [
        f"Score new {cases} with “scoreline score {paths.MODEL_FILE.as_posix()}”, and check them "
        "from time to time with “scoreline monitor”."
    ]
    if results.task.name == "binary" and not results.params.decision.has_costs:
        steps.insert(0, "Set what each mistake costs you in decision.cost_fn and decision.cost_fp.")
    return [" ".join(steps)]


def outcome_chart(results: Results) -> list[BarChart]:
    """The outcome over the whole period, where a problem may lie in the period."""
    time, is_amount = results.validated.time, results.task.name == "regression"
    causes = {
        TITLES[one.kind].cause for one in results.checks.values() if one.status in ("watch", "fail")
    }
    if len(time.outcomes) < 2 or causes.isdisjoint(("level", "decay", "unfinished")):
        return []
    usual, by_time = _training_mean(results), results.params.split.method == "time"
    bars = [
        Bar(
            one.label,
            one.mean,
            results.prediction(one.mean),
            usual,
            by_time and one.test_share > 0.5,
        )
        for one in time.outcomes
    ]
    what = f"mean {results.words.target}" if is_amount else f"{results.nouns.event} rate"
    caption = "The line is the mean of the training rows."
    caption += " Orange bars are mostly test rows." if by_time else ""
    return [BarChart(f"{capital(what)}, by {time.label}", caption, bars)]


def _training_mean(results: Results) -> float:
    rows = results.profile.rows
    return float(rows.y @ rows.weight / rows.weight.sum())


def _has_shifted(results: Results) -> bool:
    """Whether the test rows are a later period, in which the outcome is not at its usual level."""
    if results.params.split.method != "time" or results.task.name == "multiclass":
        return False
    found, usual = results.validated.calibration, _training_mean(results)
    is_off = results.checks["calibration.level"].status in ("watch", "fail")
    return is_off and not found.observed.low <= usual <= found.observed.high


def _period_facts(results: Results) -> dict[str, str]:
    """What the test period's level was, why it may have been so, and what to do."""
    found, time, show = results.validated.calibration, results.validated.time, results.prediction
    what = (
        f"the {results.nouns.event} rate"
        if results.task.classifies
        else f"“{results.words.target}”"
    )
    shift = (
        f"In the test period {what} averages {show(found.observed.value)}, against "
        f"{show(_training_mean(results))} in training, and the model predicts "
        f"{show(found.predicted)}."
    )
    cause = "The level has changed since the training rows, and the model did not foresee it."
    step = "Train on more recent rows, and recalibrate the model often once it is in use."
    if (season := time.season) and (seasonal := _seasonal_cause(results, season)):
        years = "two years" if defined(season.same_months) else "a year"
        cause, step = seasonal, f"Train on {years} of rows or more, so that it can learn the season"
        if not any(str(time.column) in sql for sql in results.params.features.values()):
            step += f", and add the feature month: month({time.column})"
        step += "."
    return {"shift": shift, "shift_cause": cause, "shift_step": step}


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
    check: CheckResult | None = results.checks.get("quality.rivals")
    if not (check and check.parts):
        return ""
    tests = {one.name: one.test.value for one in results.validated.leaderboard.models}
    theirs, ours = (
        figure(results.metric, tests[name]) for name in (*check.parts, results.champion)
    )
    return f"{metric_label(results.metric)} {theirs} against {ours}"
