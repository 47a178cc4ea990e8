"""Whether the champion can be used, what is wrong with it, and what to do next."""

from dataclasses import asdict

from scoreline.assessment.checks import CheckResult
from scoreline.assessment.monitor import moved_inputs
from scoreline.decision.number_text import figure, joined, metric_label
from scoreline.report.diagnosis import CAUSES, Diagnosis
from scoreline.report.page import Block, Item, Items, Problem, Verdict
from scoreline.report.results import Results
from scoreline.studies import paths

# Rules of thumb: the AUC, or the share of the baseline's RMSE removed, where each word starts.
_STRENGTHS = {"very well": (0.9, 0.6), "well": (0.75, 0.3), "moderately well": (0.65, 0.1)}


def fitness(results: Results) -> Verdict:
    return diagnosis(results).verdict("Can this model be used?")


def diagnosis(results: Results) -> Diagnosis:
    words, inputs = results.words, results.validated.stability.inputs
    names = moved_inputs(results.checks)
    moved = joined((f"“{one.label}”" for one in inputs if one.name in names), 3)
    facts = asdict(results.nouns) | {"task": results.task.name, "target": words.target}
    facts |= {"in_inputs": f", in {moved}" if moved else "", "lead": _rivals_lead(results)}
    return Diagnosis(results.checks, CAUSES, facts, words.labels, _weakness(results))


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


def strength(results: Results) -> str:
    """How well it predicts, in a word. Nothing where the skill has no common scale."""
    skill = results.checks["quality.skill"]
    is_of_counts = results.task.shape == "counts" or results.task.exposure
    if skill.status != "pass" or is_of_counts:
        return ""
    scale = 0 if results.task.classifies else 1
    return next((word for word, at in _STRENGTHS.items() if skill.figure >= at[scale]), "weakly")


def _weakness(results: Results) -> tuple[Problem, ...]:
    if strength(results) != "weakly":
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
