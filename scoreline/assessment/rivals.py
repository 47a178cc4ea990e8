"""The champion against its rivals: the study's other models, and scores that already exist."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scoreline.assessment.checks import Check, CheckContext, Finding, Status
from scoreline.assessment.evaluation import Evaluator, ScoredRows
from scoreline.assessment.quality import decay_limit, shortfall
from scoreline.core.errors import UserError
from scoreline.core.inputs import as_number
from scoreline.core.params import BLEND
from scoreline.core.stored import Figure, Result
from scoreline.decision.make_reference import quantile_edges
from scoreline.model.reference import range_of
from scoreline.statistics.intervals import Z_95, Difference, Estimate, difference, estimate
from scoreline.statistics.metrics import Cases, measure, merit, metric_names, ratio
from scoreline.training.candidates import CHAMPION, Selected

# With many classes, resampling the others would take longer than the whole stage.
_MULTICLASS_HEADLINE = ("roc_auc", "log_loss", "brier", "accuracy", "f1")
_METRIC = {"binary": "roc_auc", "regression": "rmse", "multiclass": "accuracy"}
# A reading that is fitted to the outcomes must gain this much to replace the plain one.
_AUC_GAIN, _RMSE_GAIN = 0.01, 0.05
_PRIOR_ROWS, _BANDS = 1, 20


class AgainstChampion(Result):
    cv: Difference
    test: Difference


class Contender(Result):
    name: str
    kind: str
    is_champion: bool
    cv_is_optimistic: bool
    train: Figure
    cv: Estimate
    test: Estimate
    against_champion: AgainstChampion | None


class Leaderboard(Result):
    metric: str
    # Best first.
    models: list[Contender]
    # The champion on the test rows, by metric.
    headline: dict[str, Estimate]


class SwapCell(Result):
    share: Figure
    event_rate: Figure


class ApprovedRates(Result):
    champion: Figure
    benchmark: Figure


class Swap(Result):
    approval_rate: Figure
    both_approve: SwapCell
    swapped_in: SwapCell
    swapped_out: SwapCell
    both_refuse: SwapCell
    event_rate_approved: ApprovedRates


class Benchmark(Result):
    name: str
    label: str
    reading: str
    rows: int
    metric: str
    champion: Estimate
    benchmark: Estimate
    difference: Difference
    swap: Swap | None


class Benchmarks(Result):
    benchmarks: list[Benchmark]


def leaderboard(evaluator: Evaluator) -> Leaderboard:
    """Best first. The champion's row is with its calibration."""
    selected, metric, rows = evaluator.selected, evaluator.selected.metric, []
    champion = evaluator.scored(CHAMPION)
    for name in selected.names:
        is_champion = name == selected.champion
        model, about = champion if is_champion else evaluator.scored(name), evaluator.about(name)
        row = Contender(
            name=name,
            kind=about.kind,
            is_champion=is_champion,
            cv_is_optimistic=about.cv_is_optimistic,
            train=measure(metric, model.train),
            cv=estimate(metric, model.held_out).around(model.cv_figure(metric)),
            test=estimate(metric, model.test),
            against_champion=None if is_champion else _paired(metric, model, champion),
        )
        rows.append(row)
    rows.sort(key=lambda row: (-merit(metric, row.cv.value), not row.is_champion))
    names = metric_names(evaluator.train.task, metric)
    if evaluator.train.task.name == "multiclass":
        names = [name for name in names if name in (*_MULTICLASS_HEADLINE, metric)]
    headline = {name: estimate(name, evaluator.champion.test) for name in names}
    return Leaderboard(metric=metric, models=rows, headline=headline)


def _paired(metric: str, model: ScoredRows, champion: ScoredRows) -> AgainstChampion:
    pooled = difference(metric, model.held_out, champion.held_out)
    gap = model.cv_figure(metric) - champion.cv_figure(metric)
    return AgainstChampion(
        cv=Difference.of(metric, pooled.around(gap)),
        test=difference(metric, model.test, champion.test),
    )


def rivals_check(rows: list[Contender], selected: Selected) -> Check:
    """It can only watch: to change the champion for it would be to choose on the test rows."""
    # A blend of one is only that candidate again.
    metric, lone_blend = selected.metric, len(selected.mix(BLEND).weights) == 1
    ours = next(row for row in rows if row.is_champion).test.value
    flattered = {name for name, one in selected.candidates.items() if one.details.may_be_flattered}
    findings = []
    for row in rows:
        if not row.against_champion or row.name in flattered or (lone_blend and row.name == BLEND):
            continue
        gap = row.against_champion.test
        finding = shortfall("rival", metric, ours, row.test.value, (gap.high - gap.low) / 2 / Z_95)
        finding = replace(finding, p_value=gap.p_value, part=row.name)
        unmeasured = Finding("few_outcomes", {"metric": metric})
        findings.append(unmeasured if np.isnan(gap.value) else finding)
    # Only the best is held against the champion, and any of them could have been the best.
    best = sorted(findings, key=lambda one: -np.nan_to_num(one.figure, nan=-np.inf))[:1]
    best = [replace(one, p_value=one.p_value * len(findings)) for one in best]
    return Check("quality.rivals", decay_limit(metric, 0.4, can_fail=False), best)


@dataclass(frozen=True)
class _Column:
    """The training rows that have a benchmark, then the test rows that do.

    How to read it is learned on the training rows alone.
    """

    values: np.ndarray
    train: Cases
    is_category: bool

    @property
    def _seen(self) -> np.ndarray:
        return self.values[: len(self.train.y)]

    def measured(self, metric: str, prediction: np.ndarray) -> float:
        seen = prediction[: len(self.train.y)]
        return measure(metric, Cases(self.train.y, seen, self.train.weight))

    def means(self, outcome: np.ndarray) -> np.ndarray:
        """The training mean of `outcome` in each row's category, or band of the number."""
        places = self.values.astype(int)
        if not self.is_category:
            places = range_of(quantile_edges(self._seen, _BANDS), self.values)
        weight, size = self.train.weight / self.train.weight.mean(), places.max() + 1
        totals, sizes = (np.bincount(places[: len(weight)], weight * v, size) for v in (outcome, 1))
        return ((totals + _PRIOR_ROWS * self.train.mean(outcome)) / (sizes + _PRIOR_ROWS))[places]

    def ranking(self) -> tuple[np.ndarray, str]:
        rises = self.measured("roc_auc", self.values) >= 0.5
        plain = self.values if rises else -self.values
        if not self.is_category:
            return plain, f"{'higher' if rises else 'lower'} is likelier"
        # Names such as AAA, AA, A or low, medium, high do not sort by their meaning.
        rates = self.means(self.train.y)
        if self.measured("roc_auc", rates) > self.measured("roc_auc", plain) + _AUC_GAIN:
            return rates, "categories in the order of their training rates"
        return plain, f"{'later' if rises else 'earlier'} in alphabetical order is likelier"

    def amounts(self) -> tuple[np.ndarray, str]:
        train = self.train
        if self.is_category:
            return self.means(train.y), "each category's training mean"
        centred = self.values - train.mean(self._seen)
        seen = centred[: len(train.y)]
        slope = np.nan_to_num(ratio(train.mean(seen * train.y), train.mean(seen**2)))
        line = train.mean(train.y) + slope * centred
        if self.measured("rmse", line) < self.measured("rmse", self.values) * (1 - _RMSE_GAIN):
            return line, "rescaled by a line fitted to the training rows"
        return self.values, "as it is"

    def classes(self) -> tuple[np.ndarray, str]:
        shares = [self.means(self.train.y == k) for k in range(self.train.class_count)]
        return np.stack(shares, axis=1), "each value's commonest class in training"


def benchmark(
    column: pd.Series, special: list[float], train: Cases, test: Cases, context: CheckContext
) -> tuple[Benchmark, Check]:
    """`column` holds the training rows, then the test rows. `test` is decided."""
    name, task = str(column.name), context.task.name
    metric, values = _METRIC[task], _as_numbers(column, special)
    in_train, in_test = np.split(~np.isnan(values), [len(train.y)])
    if not in_train.any() or not in_test.any():
        raise UserError(
            f"params.yaml: columns.benchmark: {name} is blank in all the "
            f"{'test' if in_train.any() else 'training'} rows, so it cannot be compared."
        )
    known = _Column(values[~np.isnan(values)], train.take(in_train), column.dtype.kind not in "fiM")
    read = {"binary": known.ranking, "regression": known.amounts, "multiclass": known.classes}
    prediction, reading = read[task]()
    ours = test.take(in_test)
    theirs = Cases(ours.y, prediction[in_train.sum() :], ours.weight, groups=ours.groups)
    champion, other = estimate(metric, ours), estimate(metric, theirs)
    gap = difference(metric, ours, theirs)
    found = Benchmark(
        name=name,
        label=context.label(name),
        reading=reading,
        rows=len(ours.y),
        metric=metric,
        champion=champion,
        benchmark=other,
        difference=gap,
        swap=swap(ours, theirs.prediction, context) if task == "binary" else None,
    )
    finding = shortfall("benchmark", metric, champion.value, other.value, gap.standard_error)
    least: Status = "pass" if gap.verdict == "better" else "watch"
    finding = replace(finding, p_value=gap.p_value, at_least=least)
    limit = replace(decay_limit(metric, 0.2), watch=0)
    return found, Check(
        "benchmark.*", limit, [finding.saying(column=name, verdict=gap.verdict)], name
    )


def swap(cases: Cases, likeliness: np.ndarray, context: CheckContext) -> Swap:
    """Who is approved by the model, and by a benchmark that approves as many.

    The benchmark's cut-off may fall inside a grade. Each case of that grade is then approved in
    part, which is what drawing lots would give on average.
    """
    ours = context.approved(cases).astype(float)
    risk = likeliness if context.policy.adverse else -likeliness
    places = np.unique(risk, return_inverse=True)[1]
    sizes = np.bincount(places, cases.weight)
    room = cases.weight @ ours - (sizes.cumsum() - sizes)
    theirs = np.clip((room / sizes).round(9), 0, 1)[places]

    def cell(inside: np.ndarray) -> SwapCell:
        share = cases.mean(inside)
        return SwapCell(share=share, event_rate=ratio(cases.mean(inside * cases.y), share))

    rates = ApprovedRates(champion=cell(ours).event_rate, benchmark=cell(theirs).event_rate)
    return Swap(
        approval_rate=cases.mean(ours),
        both_approve=cell(ours * theirs),
        swapped_in=cell(ours * (1 - theirs)),
        swapped_out=cell((1 - ours) * theirs),
        both_refuse=cell((1 - ours) * (1 - theirs)),
        event_rate_approved=rates,
    )


def _as_numbers(column: pd.Series, special: list[float]) -> np.ndarray:
    """Numbers as they are, and categories by their place in alphabetical order: A2 before A10."""
    if column.dtype.kind in "fiM":
        values = as_number(column)
        return np.where(np.isin(values, special), np.nan, values)
    codes, names = pd.factorize(column)
    keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(n).casefold()) for n in names]
    return np.append(np.unique(keys, return_inverse=True)[1], np.nan)[codes]
