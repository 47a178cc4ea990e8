"""Whether a model can be used, and for each problem its likely cause and the next step.

Checks that share a cause make one problem, so that nine failures read as one finding.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scoreline.assessment.checks import STATUSES, CheckResult, Checks, Status, worst_first
from scoreline.decision.number_text import capital, counted, defined, joined
from scoreline.report.check_blocks import evidence_links, limit_sentence
from scoreline.report.check_sentences import TITLES
from scoreline.report.page import Link, Problem, Verdict


class Cause(NamedTuple):
    """Templates, which `Diagnosis.facts` fill in."""

    finding: str
    why: str
    step: str
    # The causes whose checks this one accounts for, where it is at least as grave.
    explains: tuple[str, ...] = ()


_RECALIBRATE = (
    "Run the study on recent rows with the model file entered as kind: existing, to see whether "
    "to keep, recalibrate or replace it."
)
# A cause comes before those that it explains.
CAUSES = {
    "unfinished": Cause(
        "The latest outcomes look unfinished.",
        "Recent {cases} have had less time, so they look better than they will turn out.",
        "Keep only {cases} that are old enough (split.where), or say how long each was watched "
        "(target.duration).",
        ("level", "decay"),
    ),
    "drift": Cause(
        "The test {cases} differ from those that it learned from{in_inputs}.",
        "The mix of {cases} has changed, or the way that they are recorded.",
        "Find out which. If the recording changed, mend it or add the column to columns.exclude.",
        ("level", "decay", "grades"),
    ),
    "skill": Cause(
        "It is not shown to do better than guessing.",
        "The inputs say too little about “{target}”, or the rows are too few to show it.",
        "Add rows, or inputs that bear on “{target}” and are known beforehand.",
        ("level", "cut_off", "grades", "group", "benchmark"),
    ),
    "decay": Cause(
        "It does not always do as well as cross-validation promised.",
        "Some {cases} follow other rules than those that it learned, or it has learned noise.",
        "Plan on the worse figure, and try a simpler model with select.prefer: simplicity.",
    ),
    "level": Cause(
        "Its predictions are {off}.",
        "It may still put {cases} in the right order, but its numbers cannot be taken as they are.",
        "Do not price or budget from them yet. Train on more rows like those that it will meet.",
    ),
    "ageing": Cause(
        "As {cases} age, they do not turn out as it predicts.",
        "These {cases} are riskier or safer than those it learned from, or they end at other ages.",
        "Do not set provisions from it yet. Train on the latest rows, with select.refit: true.",
    ),
    "cut_off": Cause(
        "Its cut-off gives nearly every {case} the same decision.",
        "At these costs, no prediction is far enough from the rest to change a decision.",
        "Set decision.cost_fn and decision.cost_fp to your real costs, or set decision.aim.",
    ),
    "age": Cause(
        "It counts being 62 or over against a person.",
        "It has learned that from {columns}, which US Regulation B forbids in lending.",
        "Add the column to columns.protected, or set its direction in columns.monotone.",
    ),
    "fairness": Cause(
        "It does not treat the groups of {columns} alike.",
        "The groups may differ in their real outcomes, or other inputs may stand in for them.",
        "Read the Fairness section, and decide whether the gap is justified. For a protected "
        "column, select.require looks for a fairer model.",
    ),
    "group": Cause(
        "It is less accurate for some groups of {columns}.",
        "Those groups may be small, or depend on something that no input records.",
        "Read the Fairness section, and have a person review those groups' {cases}.",
    ),
    "benchmark": Cause(
        "It does not beat {columns}, which you already have.",
        "That score may rest on facts that the model's inputs lack.",
        "Keep the present score unless the model has other merits, or add the inputs behind it.",
    ),
    "rival": Cause(
        "Another model, {rival}, did better on the test rows ({lead}).",
        "The champion was chosen on the training rows alone, where it led.",
        "Try select.champion: {rival}, and confirm it on newer rows, since that choice has seen "
        "the test.",
    ),
    "grades": Cause(
        "Most {cases} fall into a few grades.",
        "The model gives many of them nearly the same score.",
        "Use fewer grades (decision.grades), or rely on the probability itself.",
    ),
    # Of the major checks that could not be judged.
    "doubt": Cause(
        "Something that matters could not be judged: {titles}.",
        "",
        "Check it on more {cases} with known outcomes, before much rests on it.",
    ),
}
# Where a later test period has another level, drift and decay are signs of that one thing.
_SHIFT = Cause("{shift}", "{shift_cause}", "{shift_step}", ("drift", "decay", "grades", "group"))
CAUSES_AFTER_SHIFT = {"unfinished": CAUSES["unfinished"], "level": _SHIFT} | {
    key: one for key, one in CAUSES.items() if key != "level"
}
# Once a model is in use, the same checks have other causes and other remedies.
CAUSES_IN_USE = CAUSES | {
    "unfinished": CAUSES["unfinished"]._replace(
        finding="Many outcomes are not in yet.",
        step="Monitor these {cases} again once they have had time to finish.",
    ),
    "drift": CAUSES["drift"]._replace(
        finding="The {cases} have changed since training{in_inputs}.",
        why="Either a feed has broken, as by a new unit or code, or other {cases} are coming in.",
        step="Ask whoever supplies the data what changed. If it is a fault, mend it and score "
        "those {cases} again. If it is real, train again on recent rows.",
    ),
    "skill": CAUSES["skill"]._replace(step="Stop relying on its scores, and train a new model."),
    "decay": Cause(
        "It predicts less well than it did.",
        "What leads to “{target}” has changed since training.",
        _RECALIBRATE,
    ),
    "level": CAUSES["level"]._replace(step=_RECALIBRATE),
}
CAUSES_WITHOUT_OUTCOMES = CAUSES_IN_USE | {
    "doubt": Cause(
        "No outcome is known yet, so nothing shows whether its predictions come true.",
        "",
        "Monitor these {cases} again when their outcomes are in.",
    )
}
# Where one of these could not be judged and does not look sound, that is itself a concern.
_MAJOR = (
    *("quality.test_gap", "quality.decay", "calibration.level"),
    *("fairness.*.adverse_impact", "fairness.*.older"),
)
_HEADLINES: dict[Status, str] = {
    "pass": "Yes.",
    "watch": "Yes, with concerns.",
    "fail": "No.",
    "not_judged": "Too few rows to tell.",
}


@dataclass(frozen=True)
class Diagnosis:
    checks: Checks
    causes: Mapping[str, Cause]
    # For the causes' templates: task, case, cases, target, and any that only some use.
    facts: Mapping[str, str]
    labels: Mapping[str, str]
    # Concerns that no check raises.
    others: tuple[Problem, ...] = ()

    @property
    def answer(self) -> Status:
        """One of the four headlines. A minor check that could not be judged does not change it."""
        statuses = [check.status for check in self.checks.values()]
        if "fail" in statuses:
            return "fail"
        skill = self.checks.get("quality.skill")
        major = [check.status for check in self.checks.values() if check.kind in _MAJOR]
        is_thin = 2 * statuses.count("not_judged") > len(statuses) and "pass" not in major
        if is_thin or (skill and skill.status != "pass" and not _is_unmeasured(skill)):
            return "not_judged"
        return "watch" if self.problems() else "pass"

    def verdict(self, question: str) -> Verdict:
        problems, tally = self.problems(), tally_of(self.checks)
        first = f"{problems[0].finding} " if problems else ""
        return Verdict(f"{question} {_HEADLINES[self.answer]}", f"{first}{tally}", self.answer)

    def problems(self) -> list[Problem]:
        """The gravest first."""
        found = [self._problem(cause, checks) for cause, checks in self._by_cause().items()]
        found += self.others
        return sorted(found, key=lambda problem: -STATUSES.index(problem.tone))

    def _by_cause(self) -> dict[str, Checks]:
        groups: dict[str, Checks] = {cause: {} for cause in self.causes}
        for name, check in worst_first(self.checks).items():
            if check.status in ("watch", "fail"):
                groups[TITLES[check.kind].cause][name] = check
            elif _is_major_doubt(check):
                groups["doubt"][name] = check
        # Skill that cross-validation saw, and later rows do not, has decayed.
        if _gravity(groups["decay"]) >= _gravity(groups["skill"]):
            groups["decay"] |= groups.pop("skill")
        for root, cause in self.causes.items():
            for other in cause.explains:
                if root in groups and _gravity(groups[root]) >= _gravity(groups.get(other, {})):
                    groups[root] |= groups.pop(other, {})
        return {cause: checks for cause, checks in groups.items() if checks}

    def _problem(self, cause: str, checks: Checks) -> Problem:
        first = next(iter(checks.values()))
        columns = dict.fromkeys(check.column for check in checks.values() if check.column)
        level, off = checks.get("calibration.level"), "off in places"
        if level and self.facts["task"] != "multiclass":
            off = "too low" if level.figure > 0 else "too high"
        facts = {
            **self.facts,
            "columns": joined(f"“{self.labels.get(name, name)}”" for name in columns),
            "rival": next(iter(checks.get("quality.rivals", first).parts), ""),
            "off": off,
            "titles": joined(f"“{check.title}”" for check in checks.values()),
        }
        finding, why, step = (text.format(**facts) for text in self.causes[cause][:3])
        evidence = f"{first.sentence} {limit_sentence(first)}".strip()
        links = [Link(capital(check.title), f"check-{name}") for name, check in checks.items()]
        links += evidence_links(first)
        return Problem(finding, why, step, STATUSES[_gravity(checks)], evidence, links)


def _gravity(checks: Checks) -> int:
    return max((STATUSES.index(check.status) for check in checks.values()), default=0)


def _is_unmeasured(check: CheckResult) -> bool:
    return check.status == "not_judged" and not defined(check.figure)


def _is_major_doubt(check: CheckResult) -> bool:
    if check.kind not in _MAJOR or check.status != "not_judged":
        return False
    # A ratio's limit is a floor. The others' are sizes of a gap.
    if check.kind.endswith("adverse_impact"):
        return not check.figure >= check.watch_limit
    size = abs(check.figure) if check.kind == "calibration.level" else check.figure
    return not size <= abs(check.watch_limit)


def tally_of(checks: Checks) -> str:
    passed, thin, watch, fail = map([check.status for check in checks.values()].count, STATUSES)
    if passed == len(checks):
        return f"All {passed:,} checks pass."
    parts = [
        f"{fail or 'none'} {'fail' if fail > 1 else 'fails'}",
        *([f"{watch} {'needs' if watch == 1 else 'need'} watching"] if watch else []),
        *([f"{thin} could not be judged"] if thin else []),
        *([f"{passed} {'passes' if passed == 1 else 'pass'}"] if passed else []),
    ]
    return f"Of {counted(len(checks), 'check')}, {joined(parts)}."
