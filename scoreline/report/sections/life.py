"""Sentences on what is measured but not chosen, on declined cases, and on the refit."""

from functools import partial

from scoreline.analysis.number_text import count, figure, fixed, metric_label, span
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
    parts.append(
        f"In cross-validation it is {gap.compared} the champion: {signed(gap.value)} in "
        f"{metric_label(results.metric)} ({span(gap.low, gap.high, signed)})."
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
