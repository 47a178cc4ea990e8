"""Every model's figures with intervals, each paired with the champion's."""

import math
from dataclasses import replace

import numpy as np

from scoreline.assessment.checks import Check, Finding
from scoreline.assessment.evaluation import Evaluator, ScoredRows
from scoreline.assessment.evidence import (
    AgainstChampion,
    Contender,
    Gap,
    Headline,
    Leaderboard,
    Measured,
)
from scoreline.assessment.quality import decay_limit, worsening, worsening_error
from scoreline.core.params import BLEND
from scoreline.core.tasks import Task
from scoreline.statistics.intervals import Z_95, Difference, difference, estimate
from scoreline.statistics.metrics import METRICS, Cases, measure, merit, metric_names
from scoreline.training.candidates import CHAMPION, Selected

# With many classes, resampling the others would take longer than the whole stage.
_MULTICLASS_HEADLINE = ("roc_auc", "log_loss", "brier", "accuracy", "f1")


def leaderboard(evaluator: Evaluator, test: Cases) -> Leaderboard:
    """Best first. The champion's row is with its calibration, and `test` holds its decisions."""
    selected, metric, rows = evaluator.selected, evaluator.selected.metric, []
    champion = evaluator.scored(CHAMPION)
    for name in selected.names:
        is_champion = name == selected.champion
        model, about = champion if is_champion else evaluator.scored(name), evaluator.about(name)
        rows.append(
            Contender(
                name=name,
                kind=about.kind,
                is_champion=is_champion,
                cv_is_optimistic=about.cv_is_optimistic,
                train=measure(metric, model.train),
                cv=Measured.of(estimate(metric, model.held_out).around(model.cv_figure(metric))),
                test=Measured.of(estimate(metric, model.test)),
                against_champion=None if is_champion else _paired(metric, model, champion),
            )
        )
    return Leaderboard(
        metric=metric,
        metric_label=METRICS[metric].label,
        champion=selected.champion,
        models=sorted(rows, key=lambda row: (-merit(metric, row.cv.value), not row.is_champion)),
        headline=_headline(test, evaluator.train.task, metric),
    )


def _paired(metric: str, model: ScoredRows, champion: ScoredRows) -> AgainstChampion:
    pooled = difference(metric, model.held_out, champion.held_out)
    gap = model.cv_figure(metric) - champion.cv_figure(metric)
    return AgainstChampion(
        cv=Gap.of(Difference.of(metric, pooled.around(gap))),
        test=Gap.of(difference(metric, model.test, champion.test)),
    )


def _headline(cases: Cases, task: Task, ranking: str) -> dict[str, Headline]:
    names = metric_names(task, ranking)
    if task.name == "multiclass":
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
    flattered = {name for name, one in selected.candidates.items() if one.details.may_be_flattered}
    findings = [
        _rival(metric, ours, row, row.against_champion.test)
        for row in rows
        if row.against_champion
        and row.name not in flattered
        and not (lone_blend and row.name == BLEND)
    ]
    # Only the best is held against the champion, and any of them could have been the best.
    best = sorted(findings, key=lambda one: -np.nan_to_num(one.figure, nan=-np.inf))[:1]
    best = [replace(one, p_value=one.p_value * len(findings)) for one in best]
    return Check("quality.rivals", decay_limit(metric, 0.4, can_fail=False), best)


def _rival(metric: str, ours: float, rival: Contender, gap: Gap) -> Finding:
    theirs = rival.test.value
    if math.isnan(gap.value):
        return Finding("few_outcomes", {"metric": metric})
    return Finding(
        "rival",
        {"metric": metric, "value": ours, "expected": theirs},
        figure=worsening(metric, theirs, ours),
        p_value=gap.p_value,
        error=worsening_error(metric, theirs, (gap.high - gap.low) / (2 * Z_95)),
        part=rival.name,
    )


def models_tried(selected: Selected) -> int:
    """Each trial of a search is one, and so is a blend."""
    details = [candidate.details for candidate in selected.candidates.values()]
    tried = sum(len(one.search.trials) if one.search else 1 for one in details)
    return tried + (len(details) > 1)
