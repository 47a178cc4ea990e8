"""Does the cut-off tell any cases apart?"""

from scoreline.analysis.number_text import percent
from scoreline.analysis.validation.checks import Check, Finding, Limit
from scoreline.analysis.validation.phrases import Terms
from scoreline.analysis.validation.verdicts import Status
from scoreline.statistics.metrics import Cases

# With fewer events or non-events than this, a sound cut-off may get them all wrong by chance.
_TELLING = 30


def cut_off_check(held_out: Cases, test: Cases, terms: Terms) -> Check:
    """The figure is the lesser of two shares: events flagged, and non-events not flagged."""
    findings = []
    if terms.task.name == "binary":
        findings.append(_finding(held_out, terms, "Out of fold"))
        if min(test.y.sum(), (1 - test.y).sum()) >= _TELLING:
            findings.append(_finding(test, terms, "In the test rows"))
    limit = Limit(0, side=-1)
    return Check("decision.cut_off", "Use of the cut-off", limit, findings, overlapping=True)


def _finding(cases: Cases, terms: Terms, where: str) -> Finding:
    if cases.ruled is not None:
        # The cases that rules flag would hide a cut-off that flags no one.
        cases, where = cases.take(cases.ruled < 0), f"{where}, where no rule decides"
    events, others = cases.take(cases.y == 1), cases.take(cases.y == 0)
    caught, spared = events.mean(events.chosen), others.mean(1 - others.chosen)
    status: Status = "pass" if caught > 0 and spared > 0 else "fail"
    return Finding(
        min(caught, spared),
        1,
        f"{where}, {percent(cases.mean(cases.chosen))} of cases get the decision "
        f'"{terms.policy.action}", and {percent(caught)} of those with {terms.event}',
        ", so the cut-off is of no use. Set decision.cost_fn and decision.cost_fp, or decision.aim",
        error=0,
        at_least=status,
    )
