"""Sentences on what is measured but not chosen, on declined cases, and on the refit."""

from functools import partial

from scoreline.analysis.number_text import count, figure, metric_label, span
from scoreline.analysis.validation.evidence import Contender
from scoreline.report.results import Results
from scoreline.studies import paths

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
    verdicts = {"better": "measurably better than", "worse": "measurably worse than"}
    parts.append(
        f"In cross-validation it is {verdicts.get(gap.verdict, 'not measurably different from')} "
        f"the champion: {signed(gap.value)} in {metric_label(results.metric)} "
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
        "rows, test rows included, so no row is left to measure it on."
    )
