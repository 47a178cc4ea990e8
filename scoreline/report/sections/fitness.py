"""The report's first sentence: whether the model is fit to use, as far as that was judged."""

from scoreline.analysis.naming import Nouns
from scoreline.analysis.number_text import joined
from scoreline.analysis.validation.verdicts import Validation
from scoreline.report.check_blocks import tally
from scoreline.report.page import Verdict


def fitness(validation: Validation, outcome: str, nouns: Nouns) -> Verdict:
    counts, skill = validation.counts, validation.checks["quality.skill"]
    lead, tone = f"This model is fit to use on {nouns.cases} like those tested.", validation.status
    failed = [f"“{check.title}”" for check in validation.checks.values() if check.status == "fail"]
    if failed and skill.status != "pass" and skill.figure <= skill.limit:
        lead = "This model is not fit to use: on the test rows it does no better than guessing."
    elif skill.status == "fail":
        lead = f"This model is not fit to use: nothing shows that it beats guessing “{outcome}”."
    elif failed:
        lead = f"This model is not fit to use as it stands: it fails {joined(failed, 3)}."
    elif skill.status != "pass":
        lead = "This model is not shown to be fit to use: on the test rows it may only be guessing."
    elif 2 * counts.not_judged >= counts.total:
        lead = "This model is not shown to be fit to use: too few of its checks could be judged."
    elif counts.not_judged:
        care = ", and with care" * bool(counts.watch)
        lead = f"This model is fit to use only as far as it could be judged{care}."
    elif counts.watch:
        lead = "This model is fit to use, with care."
    return Verdict(lead, tally(counts), tone)
