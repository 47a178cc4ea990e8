"""The last few lines of a run."""

import textwrap
from functools import partial

from scoreline.core.params import BLEND
from scoreline.decision.number_text import (
    amount,
    capital,
    chance,
    defined,
    figure,
    metric_label,
    percent,
    span,
)
from scoreline.report.check_words import concerns
from scoreline.report.diagnosis import tally_of
from scoreline.report.results import Results
from scoreline.report.sections.choice import assumed_costs, members
from scoreline.report.sections.findings import diagnosis, fitness, next_steps
from scoreline.studies import paths

_CONCERNS, _WIDTH = 5, 100
# Not every terminal has the page's signs.
_PLAIN = str.maketrans("−“”", '-""')
_REFIT = f"{paths.FINAL_FILE.as_posix()}; the figures above describe the model file, not this"


def closing_lines(results: Results) -> str:
    metric, summary = results.metric, results.summary
    show = partial(figure, metric)
    test = results.validated.leaderboard.headline[metric]
    interval = span(test.low, test.high, show)
    flagged = [one for one in concerns(results.checks) if one.status != "not_judged"]
    lines = [
        (
            "Champion",
            f"blend of {members(results)}" if results.champion == BLEND else results.champion,
        ),
        (
            capital(metric_label(metric)),
            f"{show(summary.cv[metric])} cross-validated, {show(summary.test[metric])} on "
            "the test rows" + f" (95% interval {interval})" * bool(interval),
        ),
        _decision(results),
        *(("", sentence) for sentence in assumed_costs(results)[:1]),
        ("Validation", tally_of(results.checks)),
        *(("", f"{check.status}: {check.title}") for check in flagged[:_CONCERNS]),
        *([("", f"and {len(flagged) - _CONCERNS} more")] if flagged[_CONCERNS:] else []),
        ("Report", paths.REPORT.as_posix()),
        ("Workbook", paths.WORKBOOK.as_posix()),
        ("Model file", paths.MODEL_FILE.as_posix()),
        *([("Refit", _REFIT)] if results.params.select.refit else []),
    ]
    width = max(len(name) for name, _ in lines) + 2
    table = "\n".join(f"{name:{width}}{text}" for name, text in lines)
    advice = []
    for problem in diagnosis(results).problems():
        advice += [
            _wrapped(f"{problem.finding} {problem.why}", "- "),
            _wrapped(f"Next: {problem.step}", "  "),
        ]
    advice += [_wrapped(f"Next: {step}") for step in next_steps(results)]
    return "\n".join([fitness(results).lead, *advice, "", table]).translate(_PLAIN)


def _wrapped(text: str, start: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )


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
    cut += ", after the rules" * bool(test.rules)
    outcome = test.outcome
    caught = f", catching {percent(outcome.recall)} of {nouns.events}" * defined(outcome.recall)
    flagged = f"{percent(outcome.flagged)} of test {nouns.cases}"
    return "Cut-off", f"{results.words.action} {cut}: {flagged}{caught}"
