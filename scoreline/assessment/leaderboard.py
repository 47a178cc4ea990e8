"""Every model's figures with intervals, each against the champion, and checks on the champion."""

import math
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

from scoreline.assessment.checks import Check, Finding, Limit, Status
from scoreline.assessment.decay import decay_limit, worsening, worsening_error
from scoreline.assessment.evidence import AgainstChampion, Contender, Gap, Headline, Measured
from scoreline.assessment.phrases import Terms
from scoreline.core.params import BLEND
from scoreline.decision.number_text import capital, figure, span
from scoreline.model.reference import Quality
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.estimates import Z_95
from scoreline.statistics.intervals import Difference, difference, estimate
from scoreline.statistics.metrics import METRICS, Cases, measure, merit, metric_names
from scoreline.training.cross_validation import cv_figure
from scoreline.training.selected import CHAMPION, Selected

# With many classes, resampling the others would take longer than the whole stage.
_MULTICLASS_HEADLINE = ("roc_auc", "log_loss", "brier", "accuracy", "f1")
# The chance, at most, that the best of the models tried on noise seems to beat guessing.
_CHANCE_OF_SKILL = 0.05
# Out of fold, two rows each sway the other's prediction. On noise that about doubles the variance
# that an interval for independent rows sees.
_SHARED_LUCK = 2**0.5


@dataclass(frozen=True)
class _Entry:
    train: Cases
    held_out: Cases
    test: Cases
    # The mean over the folds, as everywhere else.
    cv: float


def is_tuned(selected: Selected, name: str) -> bool:
    """Whether the folds that measure it chose its settings, or those of a member of the blend."""
    return any(selected.origin(member).details.search for member in selected.mix(name).weights)


def leaderboard(selected: Selected, train: Rows, test: Rows, folds: Folds) -> list[Contender]:
    """Best first. The champion's row is with its calibration."""
    metric = selected.metric

    def entry(name: str) -> _Entry:
        scores, count = selected.scores(name), len(selected.input_names(name))
        cv = train.cases(scores.cv, count)
        parts = (train.cases(scores.train, count), cv.take(folds.is_held_out))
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
                cv_is_optimistic=is_tuned(selected, name),
                train=measure(metric, model.train),
                cv=Measured.of(estimate(metric, model.held_out).around(model.cv)),
                test=Measured.of(estimate(metric, model.test)),
                against_champion=None if is_champion else _paired(metric, model, champion),
            )
        )
    return sorted(rows, key=lambda row: (-merit(metric, row.cv.value), not row.is_champion))


def _paired(metric: str, model: _Entry, champion: _Entry) -> AgainstChampion:
    pooled = difference(metric, model.held_out, champion.held_out)
    return AgainstChampion(
        cv=Gap.of(Difference.of(metric, pooled.around(model.cv - champion.cv))),
        test=Gap.of(difference(metric, model.test, champion.test)),
    )


def headline(cases: Cases, terms: Terms, ranking: str) -> dict[str, Headline]:
    names = metric_names(terms.task, ranking)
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
    files = {name: one.details.existing for name, one in selected.candidates.items()}
    flattered = {name for name, file in files.items() if file and file.may_be_flattered}
    findings = [
        _rival(metric, ours, row, row.against_champion.test)
        for row in rows
        if row.against_champion
        and row.name not in flattered
        and not (lone_blend and row.name == BLEND)
    ]
    limit = decay_limit(metric, 0.4, can_fail=False)
    return Check("quality.rivals", "Against the other models", limit, findings)


def _rival(metric: str, ours: float, rival: Contender, gap: Gap) -> Finding:
    label, theirs = METRICS[metric].label, rival.test.value
    if math.isnan(gap.value):
        return Finding.unmeasured(f"In the test rows, {label} is undefined")
    return Finding(
        worsening(metric, theirs, ours),
        gap.p_value,
        f"In the test rows, {label} is {figure(metric, ours)} for the champion and "
        f"{figure(metric, theirs)} for its closest rival, {rival.name}",
        ", which is measurably better",
        error=worsening_error(metric, theirs, (gap.high - gap.low) / (2 * Z_95)),
        part=rival.name,
    )


def models_tried(selected: Selected) -> int:
    """Each trial of a search is one, and so is a blend."""
    details = [candidate.details for candidate in selected.candidates.values()]
    tried = sum(len(one.search.trials) if one.search else 1 for one in details)
    return tried + (len(details) > 1)


def skill_check(test: Cases, held_out: Cases, terms: Terms, tried: int) -> Check:
    """Few test rows cannot confirm a sound model, so it fails only if the folds cannot either,
    or if the test rows refute it.

    The folds chose the champion as the best of `tried`, so they must show more than the test rows.
    """
    metric, guess = ("roc_auc", 0.5) if terms.task.classifies else ("r2", 0.0)
    found, label = estimate(metric, test), METRICS[metric].label
    status: Status = "pass"
    if found.high < guess:
        status = "fail"
    elif not found.low > guess:
        cv = estimate(metric, held_out)
        errors = NormalDist().inv_cdf(1 - _CHANCE_OF_SKILL / tried) * _SHARED_LUCK
        status = "watch" if cv.value - (cv.value - cv.low) * errors / Z_95 > guess else "fail"
    show = partial(figure, metric)
    interval = span(found.low, found.high, show)
    text = f"In the test rows, {label} is {show(found.value)}" + f" ({interval})" * bool(interval)
    text, value = f"{text} and guessing gives {guess:g}", found.value
    if math.isnan(value):
        value, text = guess, f"The test rows all have the same {terms.target}"
    meanings = {
        "watch": ", so only cross-validation shows that the model beats guessing",
        "fail": f", so nothing shows that the model predicts {terms.target}"
        + f", once it is allowed that it is the best of {tried:,} tried" * (tried > 1),
    }
    if found.high < guess:
        meanings["fail"] = ", so the model does measurably worse than guessing there"
    finding = Finding(
        value,
        1,
        text,
        meanings.get(status, ""),
        error=found.standard_error,
        at_least=status,
        at_most=status,
    )
    return Check("quality.skill", "Better than guessing", Limit(0, ideal=guess, side=-1), [finding])


def overfit_check(train: float, cv: Quality, decay: Finding) -> Check:
    """A forest knows its own rows by heart. That matters only if the test figure falls too."""
    metric = cv.metric
    limit, gap = decay_limit(metric, 2, can_fail=False), worsening(metric, train, cv.value)
    if METRICS[metric].direction < 0:
        # As a share of the larger loss, since the training loss can be nothing at all.
        gap = -worsening(metric, cv.value, train)
    borne_out = decay_limit(metric).clears(decay)
    finding = Finding(
        gap,
        decay.p_value if decay.figure > decay_limit(metric).watch else 1,
        f"{capital(METRICS[metric].label)} is {figure(metric, train)} on the "
        f"rows that the model learned from and {figure(metric, cv.value)} in cross-validation",
        ", and worse again in the test rows, so the model may have learned noise",
        ", which is no fault while the test rows bear out the latter"
        if borne_out
        else ", and the test rows are too few to bear out the latter",
        error=worsening_error(metric, cv.value, cv.standard_error),
        at_most="pass" if borne_out else "fail",
    )
    return Check("quality.train_gap", "Training against cross-validation", limit, [finding])
