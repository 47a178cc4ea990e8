"""Every model's figures with intervals, each against the champion, and checks on the champion."""

import math
from dataclasses import dataclass
from functools import partial

from scoreline.analysis.number_text import capital, figure, span
from scoreline.analysis.validation.checks import Check, Finding, Limit
from scoreline.analysis.validation.decay import decay_limit, worsening
from scoreline.analysis.validation.evidence import (
    AgainstChampion,
    Contender,
    Gap,
    Headline,
    Measured,
)
from scoreline.analysis.validation.phrases import Terms
from scoreline.analysis.validation.verdicts import Status
from scoreline.core.params import BLEND
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.estimates import Estimate
from scoreline.statistics.intervals import Difference, difference, estimate
from scoreline.statistics.metrics import METRICS, Cases, measure, merit, metric_names
from scoreline.training.cross_validation import cv_figure
from scoreline.training.selected import CHAMPION, Selected

# With many classes, resampling the others would take longer than the whole stage.
_MULTICLASS_HEADLINE = ("roc_auc", "log_loss", "brier", "accuracy", "f1")


@dataclass(frozen=True)
class _Entry:
    train: Cases
    held_out: Cases
    test: Cases
    # The mean over the folds, as everywhere else.
    cv: float


def _centred(found: Estimate, value: float) -> Estimate:
    """The pooled rows' interval, around the mean over the folds."""
    return found.through(lambda bound: bound - found.value + value)


def leaderboard(selected: Selected, train: Rows, test: Rows, folds: Folds) -> list[Contender]:
    """Best first. The champion's row is with its calibration."""
    metric = selected.metric

    def entry(name: str) -> _Entry:
        scores, count = selected.scores(name), len(selected.input_names(name))
        cv = train.cases(scores.cv, count)
        parts = (train.cases(scores.train, count), cv.take(folds.held_out_in >= 0))
        return _Entry(*parts, test.cases(scores.test, count), cv_figure(metric, cv, folds))

    champion, rows = entry(CHAMPION), []
    for name in selected.names:
        is_champion = name == selected.champion
        model = champion if is_champion else entry(name)
        details = None if name == BLEND else selected.candidates[name].details
        rows.append(
            Contender(
                name=name,
                kind=details.kind if details else BLEND,
                is_champion=is_champion,
                cv_is_optimistic=bool(details and details.search),
                train=measure(metric, model.train),
                cv=Measured.of(_centred(estimate(metric, model.held_out), model.cv)),
                test=Measured.of(estimate(metric, model.test)),
                against_champion=None if is_champion else _paired(metric, model, champion),
            )
        )
    return sorted(rows, key=lambda row: (-merit(metric, row.cv.value), not row.is_champion))


def _paired(metric: str, model: _Entry, champion: _Entry) -> AgainstChampion:
    pooled = difference(metric, model.held_out, champion.held_out)
    return AgainstChampion(
        cv=Gap.of(Difference.of(metric, _centred(pooled, model.cv - champion.cv))),
        test=Gap.of(difference(metric, model.test, champion.test)),
    )


def headline(cases: Cases, terms: Terms, ranking: str) -> dict[str, Headline]:
    names = metric_names(terms.task.name)
    if terms.task.name == "multiclass":
        names = [name for name in names if name in (*_MULTICLASS_HEADLINE, ranking)]
    return {
        name: Headline(label=METRICS[name].label, **dict(Measured.of(estimate(name, cases))))
        for name in names
    }


def rivals_check(rows: list[Contender], selected: Selected) -> Check:
    """It can only watch: to change the champion for it would be to choose on the test rows."""
    # A blend of one is only that candidate again.
    metric, lone_blend = selected.metric, len(selected.mix(BLEND).weights) == 1
    ours = next(row for row in rows if row.is_champion).test.value
    findings = [
        Finding(
            worsening(metric, row.test.value, ours),
            row.against_champion.test.p_value,
            f"In the test rows, {METRICS[metric].label} is {figure(metric, ours)} for the "
            f"champion and {figure(metric, row.test.value)} for its closest rival, "
            f"{row.name}",
            ", which is measurably better",
        )
        for row in rows
        if row.against_champion and not (lone_blend and row.name == BLEND)
    ]
    limit = decay_limit(metric, 0.4, can_fail=False)
    return Check("quality.rivals", "Against the other models", limit, findings)


def skill_check(test: Cases, held_out: Cases, terms: Terms) -> Check:
    """Few test rows cannot confirm a sound model, so it fails only if the folds cannot either."""
    metric, guess = ("roc_auc", 0.5) if terms.task.classifies else ("r2", 0.0)
    found, label = estimate(metric, test), METRICS[metric].label
    status: Status = "pass"
    if not found.low > guess:
        status = "watch" if estimate(metric, held_out).low > guess else "fail"
    show = partial(figure, metric)
    interval = span(found.low, found.high, show)
    text = f"In the test rows, {label} is {show(found.value)}" + f" ({interval})" * bool(interval)
    text, value = f"{text} and guessing gives {guess:g}", found.value
    if math.isnan(value):
        value, text = guess, f"The test rows all have the same {terms.target}"
    meanings = {
        "watch": ", so only cross-validation shows that the model beats guessing",
        "fail": f", so nothing shows that the model predicts {terms.target}",
    }
    finding = Finding(value, 1, text, meanings.get(status, ""), at_least=status)
    return Check("quality.skill", "Better than guessing", Limit(0, ideal=guess, side=-1), [finding])


def overfit_check(metric: str, train: float, cv: float, decay: Finding) -> Check:
    """A forest knows its own rows by heart. That matters only if the test figure falls too."""
    limit, gap = decay_limit(metric, 2, can_fail=False), worsening(metric, train, cv)
    if METRICS[metric].direction < 0:
        # As a share of the larger loss, since the training loss can be nothing at all.
        gap = -worsening(metric, cv, train)
    finding = Finding(
        gap,
        decay.p_value if decay.figure > decay_limit(metric).watch else 1,
        f"{capital(METRICS[metric].label)} is {figure(metric, train)} on the "
        f"rows that the model learned from and {figure(metric, cv)} in cross-validation",
        ", and worse again in the test rows, so the model may have learned noise",
        ", which is no fault while the test rows bear out the latter",
    )
    return Check("quality.train_gap", "Training against cross-validation", limit, [finding])
