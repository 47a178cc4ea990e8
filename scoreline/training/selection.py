"""Blend the candidates and pick the champion, from out-of-fold scores alone."""

from dataclasses import dataclass, replace

import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.params import BLEND
from scoreline.core.schema import Select
from scoreline.kinds.kind import KINDS
from scoreline.model.ensemble import Mix
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.intervals import difference, standard_error
from scoreline.statistics.metrics import merit, ranking_metric
from scoreline.training.blend import Evidence, calibrate, cross_fit, greedy_blend
from scoreline.training.candidates import Candidate, Scores
from scoreline.training.cross_validation import cv_figure
from scoreline.training.selected import CHAMPION, Choice, Reason, Selection


@dataclass(frozen=True)
class _Contender:
    mix: Mix
    cv: np.ndarray


def select(candidates: list[Candidate], rows: Rows, folds: Folds, choice: Select) -> Selection:
    metric = ranking_metric(choice.metric, rows.task.name, "select.metric")
    by_name = {candidate.name: candidate for candidate in candidates}
    eligible = {c.name: c.scores.cv for c in candidates if c.details.honours_monotone}
    _check_eligible(choice.champion, by_name, eligible)
    evidence = Evidence(rows.task, rows.y, rows.weight, eligible)
    contenders = {n: _Contender(Mix.alone(n, rows.task.outputs), cv) for n, cv in eligible.items()}
    blend = _Contender(*cross_fit(greedy_blend, evidence, folds))
    # A blend of one is only that candidate again.
    if len(blend.mix.weights) > 1 or choice.champion == BLEND:
        contenders[BLEND] = blend
    figures = {n: cv_figure(metric, rows.cases(c.cv), folds) for n, c in contenders.items()}
    best = max(figures, key=lambda name: merit(metric, figures[name]))
    reason: Reason
    name, reason = best, "best"
    if choice.champion is not None:
        name, reason = choice.champion, "named"
    elif choice.prefer == "simplicity":
        name, reason = _simplest(contenders, best, by_name, metric, rows, folds), "simplest"
    champion = contenders[name]
    # Calibrating a scorecard would move its points off their stated odds.
    if name != BLEND and not by_name[name].details.has_points:
        champion = _calibrated_if_it_helps(champion, evidence, folds)
    summary = Choice(
        champion=name,
        reason=reason,
        best=best,
        metric=metric,
        candidates=list(by_name),
        not_monotone=[name for name in by_name if name not in eligible],
    )
    mixes = {BLEND: blend, CHAMPION: champion}
    return Selection(summary, {k: (one.mix, _scores(one, by_name)) for k, one in mixes.items()})


def _check_eligible(
    named: str | None, by_name: dict[str, Candidate], eligible: dict[str, np.ndarray]
) -> None:
    if not eligible:
        raise UserError("params.yaml: no model can honour columns.monotone. Add a boosting model.")
    if named in by_name and named not in eligible:
        raise UserError(f"params.yaml: select.champion: {named} cannot honour columns.monotone.")


def _calibrated_if_it_helps(plain: _Contender, evidence: Evidence, folds: Folds) -> _Contender:
    """Calibrated, if that lowers the out-of-fold loss by more than one standard error."""
    if not evidence.task.classifies:
        return plain
    own = replace(evidence, scores={name: evidence.scores[name] for name in plain.mix.weights})
    mix, cv = cross_fit(lambda part: calibrate(part, plain.mix), own, folds)
    held = folds.held_out_in >= 0
    y, share = evidence.y[held], evidence.weight[held] / evidence.weight[held].sum()
    gains = evidence.task.losses(y, plain.cv[held]) - evidence.task.losses(y, cv[held])
    gain = float(share @ gains)
    return _Contender(mix, cv) if gain > standard_error(share * (gains - gain)) else plain


def _simplest(
    contenders: dict[str, _Contender],
    best: str,
    by_name: dict[str, Candidate],
    metric: str,
    rows: Rows,
    folds: Folds,
) -> str:
    def complexity(name: str) -> tuple[int, int]:
        if name == BLEND:
            return len(KINDS), 0
        details = by_name[name].details
        return KINDS.index(details.kind), len(details.inputs)

    held = folds.held_out_in >= 0
    cases = {name: rows.cases(contender.cv).take(held) for name, contender in contenders.items()}
    return next(
        name
        for name in sorted(contenders, key=complexity)
        if name == best or difference(metric, cases[name], cases[best]).verdict != "worse"
    )


def _scores(contender: _Contender, by_name: dict[str, Candidate]) -> Scores:
    members = {name: by_name[name].scores for name in contender.mix.weights}
    train = contender.mix.apply({name: scores.train for name, scores in members.items()})
    test = contender.mix.apply({name: scores.test for name, scores in members.items()})
    return Scores(contender.cv, train, test)
