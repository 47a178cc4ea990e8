"""Every check of a study's champion, with the tables that the report draws."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from scoreline.assessment.assessment import Assessment
from scoreline.assessment.checks import (
    ALL_ROWS,
    Check,
    CheckContext,
    Finding,
    Limit,
    Scope,
    Validation,
)
from scoreline.assessment.evaluation import Evaluator
from scoreline.assessment.evidence import Evidence, Miss, Misses
from scoreline.assessment.fairness import Audit, Fairness, Proxy, age_checks
from scoreline.assessment.lifetime import Book, Lifetimes
from scoreline.assessment.parts import (
    Partition,
    PeriodEvidence,
    groups_of,
    outcomes_by_period,
    over_time,
    periods_of,
    season_of,
    timeline,
    unfinished,
    without_rare,
)
from scoreline.assessment.quality import Standard, decay_limit, overfit_check
from scoreline.assessment.rivals import Benchmarks, benchmark, leaderboard, rivals_check
from scoreline.columns.sensitive import is_known
from scoreline.core.inputs import Input
from scoreline.model.file import ModelFile
from scoreline.splitting.people import returning
from scoreline.splitting.public_levels import shown_column
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Rows, sample_rows
from scoreline.statistics.formulas import association
from scoreline.statistics.intervals import independent_rows
from scoreline.statistics.metrics import Cases, measure, ratio

_PROXY_ROWS = 20_000
# Checks then read: Where person is "returning".
_RETURNING = "person"
# Each is scored at some sixty ages.
_AGED_ROWS = 1_000
# With fewer events or non-events than this, a sound cut-off may get them all wrong by chance.
_FEWEST_OF_EACH = 30
# The worst of many smaller bands would be the worst by luck.
_ROWS_A_MISS, _SHARE_A_MISS, _MISSES = 30, 0.05, 5


class Validator:
    """The shared assessment on the test rows, and the checks that need the rest of the study."""

    def __init__(self, evaluator: Evaluator, file: ModelFile, young: Rows | None = None) -> None:
        """`young` are the test cases that have not reached the first horizon."""
        self.young = young
        self.evaluator, self.file, self.champion = evaluator, file, evaluator.champion
        self.params, self.selected = evaluator.params, evaluator.selected
        self.train, self.test = evaluator.train, evaluator.test
        self.roles = Roles.of(self.params, self.train)
        labels = self.roles.mapped("labels")
        self.assessment = Assessment(file, labels, self.test.frame, self.champion.test)
        self.context = self.assessment.context

    def run(self, unseen_events: Mapping[str, float]) -> tuple[Validation, Evidence]:
        """`unseen_events` are those that `check` found."""
        champion = self.champion
        board = leaderboard(self.evaluator)
        of_quality = [
            self._skill(),
            *self._gaps(),
            rivals_check(board.models, self.selected),
            cut_off_check(champion.held_out, champion.test, self.context),
        ]
        benchmarks, of_benchmarks = self._benchmarks()
        fairness, of_groups = self._fairness()
        time, of_time = self._time(unseen_events)
        lifetime, of_ages = self._lifetime()
        first, last = [*of_quality, *of_benchmarks], [*of_ages, *of_groups, *of_time]
        judged, calibration, stability = self.assessment.run(first, last)
        assert calibration is not None
        evidence = Evidence(
            leaderboard=board,
            benchmarks=benchmarks,
            calibration=calibration,
            stability=stability,
            fairness=fairness,
            time=time,
            lifetime=lifetime,
            misses=self._misses(),
        )
        name, measures = self.selected.champion, lifetime.measures()
        return Validation(champion=name, lifetime=measures, **dict(judged)), evidence

    def _lifetime(self) -> tuple[Lifetimes, list[Check]]:
        if self.young is None:
            return Lifetimes(), []
        frame, chances = self.test.frame, self.champion.test.prediction
        if len(self.young):
            young = self.young.frame[frame.columns]
            scores = self.file.champion.scores_of(young, self.test.task)
            frame = pd.concat([frame, young], ignore_index=True)
            chances = np.append(chances, self.test.task.predict(scores))
        book = Book(Rows(frame, self.test.task), chances, self.roles.time, self.context)
        return book.figures(self.file.champion.points), book.checks()

    def _column(self, name: str) -> pd.Series:
        """The training rows, then the test rows, without a label that may not be shown."""
        both = pd.concat([self.train.frame[name], self.test.frame[name]], ignore_index=True)
        return shown_column(self.train, name, both)

    def _skill(self) -> Check:
        frame = self.train.frame[self.champion.folds.is_held_out]
        in_folds = replace(self.assessment, frame=frame, cases=self.champion.held_out)
        test, held_out = self.assessment.skill(), in_folds.skill()
        assert test is not None and held_out is not None
        # Each trial of a search is a model tried, and so is a blend.
        searches = [candidate.details.search for candidate in self.selected.candidates.values()]
        tried = sum(len(one.trials) if one else 1 for one in searches) + (len(searches) > 1)
        return test.check_with_folds(held_out, tried)

    def _gaps(self) -> list[Check]:
        metric, pooled = self.context.metric, self.file.reference.quality
        gap = partial(Check, "quality.test_gap", decay_limit(metric))
        if self.selected.lead().details.may_be_flattered:
            return [gap([Finding("flattered")])]
        if pooled is None:
            return [gap([Finding("few_training_rows")])]
        cv = pooled.model_copy(update={"value": self.champion.cv_figure(metric)})
        decay = Standard(cv, "folds").finding(self.champion.test, self.assessment.quality)
        overfit = overfit_check(measure(metric, self.champion.train), cv, decay)
        # Only test rows that were picked by hand can have been picked for being easy.
        if self.params.split.method == "column" and decay.figure < 0:
            decay = replace(decay, kind="too_good", figure=-decay.figure, p_value=1 - decay.p_value)
        return [gap([decay]), overfit]

    def _benchmarks(self) -> tuple[Benchmarks, list[Check]]:
        special, train, test = self.roles.mapped("special"), self.champion.train, self.champion.test
        found = [
            benchmark(self._column(name), special.get(name, []), train, test, self.context)
            for name in self.roles.listed("benchmark")
        ]
        return Benchmarks(benchmarks=[one for one, _ in found]), [check for _, check in found]

    def _fairness(self) -> tuple[Fairness, list[Check]]:
        settings, context, roles = self.params.validation, self.context, self.roles
        protected, columns, checks = roles.listed("protected"), [], []
        standard = Standard.of(context.metric, self.champion.test, "all_rows")
        for name in dict.fromkeys([*protected, *roles.listed("segments")]):
            parts = groups_of(self._column(name), roles.mapped("special").get(name))
            parts = without_rare(parts, self.train)
            tested = parts.take(slice(len(self.train), None))
            audit = Audit(name, name in protected, tested, self.champion.test, context, settings)
            audited, found = audit.run(standard, self._proxies(name, parts))
            columns.append(audited)
            checks += found
        is_back = returning(self.train, self.test, roles)
        if is_back.any() and not is_back.all():
            people = Partition(["new", "returning"], is_back.astype(int))
            audit = Audit(_RETURNING, False, people, self.champion.test, context, settings)
            audited, found = audit.run(standard, [])
            columns.append(audited.model_copy(update={"label": "new and returning people"}))
            # That the two are approved at different rates is no matter of fairness.
            checks += [one for one in found if one.kind.endswith(("quality", "calibration"))]
        rows = sample_rows(len(self.train), _AGED_ROWS, self.params.seed)
        checks += age_checks(self.file, self.train.take(rows).frame, self.train.weight[rows])
        return Fairness(
            adverse_impact_limit=settings.adverse_impact,
            smallest_group=settings.smallest_group,
            metric=context.metric,
            columns=columns,
        ), checks

    @cached_property
    def _sampled_bins(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        rows = sample_rows(len(self.train), _PROXY_ROWS, self.params.seed)
        frame = self.train.frame.iloc[rows]
        return rows, {item.name: self._binned(item, frame) for item in self.file.champion.inputs}

    def _binned(self, item: Input, frame: pd.DataFrame) -> np.ndarray:
        """Each row's place in the model file's bins of an input."""
        column, bins = frame[item.name], self.file.reference.inputs[item.name].bins
        return bins.of(item, item.values(column), column.isna().to_numpy())

    def _proxies(self, name: str, parts: Partition) -> list[Proxy]:
        """The champion's inputs by how much they tell of a column, on training rows."""
        rows, bins = self._sampled_bins
        # To be blank where the column is unknown is to tell nothing of it.
        known = is_known(self.train.frame[name].iloc[rows])
        sample, places = self.champion.train.take(rows[known]), parts.places[rows[known]]
        size = independent_rows(sample.weight, sample.groups)
        strengths = {
            other: association(codes[known], places, sample.weight, size)
            for other, codes in bins.items()
            if other != name
        }
        return [
            Proxy(name=other, label=self.context.label(other), strength=strength)
            for other, strength in sorted(strengths.items(), key=lambda pair: -pair[1])
        ]

    def _time(self, unseen: Mapping[str, float]) -> tuple[PeriodEvidence, list[Check]]:
        """Out-of-fold rows join the test rows, which alone may cover only the last period."""
        name, context = self.roles.time, self.context
        if name is None:
            return PeriodEvidence(**over_time(None, None, context), periods=[]), []
        every, times = _joined(self.champion.cv, self.champion.test), self._column(name)
        is_test = np.arange(len(times)) >= len(self.train)
        scored = np.append(self.champion.folds.is_held_out, is_test[is_test])
        cases, periods = every.take(scored), periods_of(times[scored])
        standard = Standard.of(context.metric, cases, "all_periods")
        rows, checks = timeline(cases, periods, standard, context)
        found = PeriodEvidence(**over_time(times, periods.unit, context), periods=rows)
        if context.task.name != "multiclass":
            found.outcomes = outcomes_by_period(times, every, is_test)
            found.season = season_of(times, every, is_test)
        return found, [*checks, unfinished(cases, periods, context, unseen=unseen)]

    def _misses(self) -> Misses:
        """Where a regression is furthest off: as a share of the outcome, if that has a meaning."""
        test, frame = self.champion.test, self.test.frame
        if self.context.task.classifies:
            return Misses(misses=[])
        is_positive = self.context.task.shape == "positive"
        fewest = max(_ROWS_A_MISS, _SHARE_A_MISS * len(frame))

        def miss(cases: Cases, name: str | None = None, band: str = "") -> Miss:
            error = measure("mae", cases)
            share = ratio(error, cases.mean(cases.y)) if is_positive else np.nan
            return Miss(input=name, band=band, rows=len(cases.y), error=error, error_share=share)

        def size(one: Miss) -> float:
            return one.error_share if is_positive else one.error

        worst = []
        for item in (one for one in self.file.champion.inputs if one.type != "text"):
            places = self._binned(item, frame)
            labels = self.file.reference.inputs[item.name].bins.labels(item)
            large = np.flatnonzero(np.bincount(places) >= fewest)
            bands = [miss(test.take(places == k), item.name, labels[k]) for k in large]
            worst += sorted(bands, key=size)[1:][-1:]
        return Misses(misses=[miss(test), *sorted(worst, key=size, reverse=True)[:_MISSES]])


def _joined(first: Cases, second: Cases) -> Cases:
    y, weight = np.append(first.y, second.y), np.append(first.weight, second.weight)
    groups = None
    if first.groups is not None and second.groups is not None:
        groups = np.append(first.groups, second.groups)
    return Cases(y, np.concatenate([first.prediction, second.prediction]), weight, groups=groups)


def cut_off_check(held_out: Cases, test: Cases, context: CheckContext) -> Check:
    """Does the cut-off tell any cases apart? The figure is the lesser of two shares: events
    flagged, and non-events not flagged."""
    findings = []
    if context.task.name == "binary":
        findings.append(_cut_off_finding(held_out, Scope("held_out")))
        if min(test.y.sum(), (1 - test.y).sum()) >= _FEWEST_OF_EACH:
            findings.append(_cut_off_finding(test, ALL_ROWS))
    return Check("decision.cut_off", Limit(0, side=-1), findings, overlapping=True)


def _cut_off_finding(cases: Cases, scope: Scope) -> Finding:
    has_rules = cases.ruled is not None
    if cases.ruled is not None:
        # The cases that rules flag would hide a cut-off that flags no one.
        cases = cases.take(cases.ruled < 0)
    events, others = cases.take(cases.y == 1), cases.take(cases.y == 0)
    caught, spared = events.mean(events.chosen), others.mean(1 - others.chosen)
    return Finding(
        "cut_off",
        {"value": cases.mean(cases.chosen), "caught": caught, "has_rules": has_rules},
        scope,
        figure=min(caught, spared),
        p_value=1,
        error=0,
        at_least="pass" if caught > 0 and spared > 0 else "fail",
    )
