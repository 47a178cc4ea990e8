"""Every check of a study's champion, with the tables that the report draws."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from scoreline.assessment import leaderboard
from scoreline.assessment.benchmarks import benchmark
from scoreline.assessment.by_period import timeline, unfinished
from scoreline.assessment.calibration import calibration
from scoreline.assessment.checks import Check, Finding, Limit, Status, Validation, judge
from scoreline.assessment.decay import Standard, as_too_good, decay_limit
from scoreline.assessment.drift import Drift, calendar_inputs, stability
from scoreline.assessment.evidence import (
    Benchmarks,
    Evidence,
    Fairness,
    Leaderboard,
    PeriodEvidence,
    PeriodFigures,
    Proxy,
)
from scoreline.assessment.fairness import Audit, age_checks
from scoreline.assessment.parts import (
    Partition,
    groups_of,
    over_time,
    periods_of,
    undated,
    without_rare,
)
from scoreline.assessment.phrases import Terms
from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Params
from scoreline.decision.make_reference import quality_of
from scoreline.decision.number_text import percent
from scoreline.leakage.censoring import unseen_events
from scoreline.model.file import ModelFile
from scoreline.model.reference import Reference
from scoreline.splitting.public_levels import shown_column
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Folds, Rows, sample_rows
from scoreline.statistics.estimates import independent_rows
from scoreline.statistics.formulas import association
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import METRICS, Cases, measure
from scoreline.training.candidates import Scores
from scoreline.training.cross_validation import cv_figure
from scoreline.training.selected import Selected

# Does the cut-off tell any cases apart?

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


# Every check of a study's champion, with the tables that the report draws.

_PROXY_ROWS = 20_000
# Each is scored at some sixty ages.
_AGED_ROWS = 1_000


@dataclass(frozen=True)
class Validator:
    params: Params
    selected: Selected
    file: ModelFile
    train: Rows
    test: Rows
    folds: Folds

    def run(self) -> tuple[Validation, Evidence]:
        drift = Drift(self._reference, self._cases, self._terms, self._terms.rows)
        board, of_quality = self._leaderboard()
        benchmarks, of_benchmarks = self._benchmarks()
        calibrated, of_calibration = calibration(self._cases, self._terms)
        calendar = calendar_inputs(self.file)
        stable, of_stability = stability(drift, self._inputs, self.test.frame, calendar)
        fairness, of_groups = self._fairness()
        time, of_time = self._time()
        judged = judge(
            [*of_quality, *of_benchmarks, *of_calibration, *of_stability, *of_groups, *of_time]
        )
        return Validation(champion=self.selected.champion, **dict(judged)), Evidence(
            board, benchmarks, calibrated.marked(judged), stable.marked(judged), fairness, time
        )

    @cached_property
    def _roles(self) -> Roles:
        return Roles.of(self.params, self.train)

    @cached_property
    def _terms(self) -> Terms:
        labels, learned = self._roles.mapped("labels"), self._reference.learned_from
        return Terms(self.train.task, labels, self.file.policy, "the test rows", learned)

    @property
    def _inputs(self) -> list[Input]:
        return self.file.champion.inputs

    @cached_property
    def _scores(self) -> Scores:
        return self.selected.scores()

    def _decided(self, rows: Rows, scores: np.ndarray) -> Cases:
        return self.file.policy.decided(rows.cases(scores, len(self._inputs)), rows.frame)

    @cached_property
    def _cases(self) -> Cases:
        return self._decided(self.test, self._scores.test)

    @cached_property
    def _refit(self) -> Cases:
        return self._decided(self.train, self._scores.train)

    @cached_property
    def _held_out(self) -> Cases:
        return self._decided(self.train, self._scores.cv).take(self.folds.is_held_out)

    @cached_property
    def _values(self) -> Values:
        return Values.of(self.train.frame, self._inputs)

    @property
    def _reference(self) -> Reference:
        return self.file.reference

    def _column(self, name: str) -> pd.Series:
        """The training rows, then the test rows, without a label that may not be shown."""
        both = pd.concat([self.train.frame[name], self.test.frame[name]], ignore_index=True)
        return shown_column(self.train, name, both)

    def _standard(self, cases: Cases, source: str) -> Standard | None:
        quality = quality_of(self._terms.metric, cases)
        return Standard(quality, source) if quality else None

    def _leaderboard(self) -> tuple[Leaderboard, list[Check]]:
        selected, terms = self.selected, self._terms
        models = leaderboard.leaderboard(selected, self.train, self.test, self.folds)
        board = Leaderboard(
            metric=selected.metric,
            metric_label=METRICS[selected.metric].label,
            champion=selected.champion,
            models=models,
            headline=leaderboard.headline(self._cases, terms, selected.metric),
        )
        tried = leaderboard.models_tried(selected)
        return board, [
            leaderboard.skill_check(self._cases, self._held_out, terms, tried),
            *self._gaps(),
            leaderboard.rivals_check(models, selected),
            cut_off_check(self._held_out, self._cases, terms),
        ]

    def _gaps(self) -> list[Check]:
        metric, pooled = self._terms.metric, self._reference.quality
        gap = partial(
            Check, "quality.test_gap", "Test against cross-validation", decay_limit(metric)
        )
        kept = self.selected.existing()
        if kept and (file := kept.details.existing) and file.may_be_flattered:
            why = f"The champion, from {file.file}, may have learned from the rows that measure it"
            return [gap([Finding.unmeasured(why)])]
        if pooled is None:
            return [gap([Finding.unmeasured("The training rows are too few to measure quality")])]
        figure = cv_figure(metric, self.train.cases(self._scores.cv), self.folds)
        cv = pooled.model_copy(update={"value": figure})
        now = estimate(metric, self._cases)
        decay = Standard(cv, "in cross-validation").finding(self._cases, now, "In the test rows")
        # Only test rows that were picked by hand can have been picked for being easy.
        is_easier = self.params.split.method == "column" and decay.figure < 0
        return [
            gap([as_too_good(decay) if is_easier else decay]),
            leaderboard.overfit_check(measure(metric, self._refit), cv, decay),
        ]

    def _benchmarks(self) -> tuple[Benchmarks, list[Check]]:
        special = self._roles.mapped("special")
        found = [
            benchmark(
                self._column(name), special.get(name, []), self._refit, self._cases, self._terms
            )
            for name in self._roles.listed("benchmark")
        ]
        return Benchmarks(benchmarks=[one for one, _ in found]), [check for _, check in found]

    def _fairness(self) -> tuple[Fairness, list[Check]]:
        settings, terms, roles = self.params.validation, self._terms, self._roles
        protected, columns, checks = roles.listed("protected"), [], []
        standard = self._standard(self._cases, "in all the test rows")
        for name in dict.fromkeys([*protected, *roles.listed("segments")]):
            parts = groups_of(self._column(name), roles.mapped("special").get(name))
            parts = without_rare(parts, self.train)
            tested = parts.take(slice(len(self.train), None))
            audit = Audit(name, name in protected, tested, self._cases, terms, settings)
            audited, found = audit.run(standard, self._proxies(name, parts))
            columns.append(audited)
            checks += found
        rows = sample_rows(len(self.train), _AGED_ROWS, self.params.seed)
        checks += age_checks(self.file, self.train.frame.iloc[rows], self._refit.weight[rows])
        return Fairness(
            favourable=terms.favourable if terms.task.name == "binary" else None,
            adverse_impact_limit=settings.adverse_impact,
            smallest_group=settings.smallest_group,
            metric=terms.metric,
            metric_label=terms.metric_label,
            columns=columns,
        ), checks

    @cached_property
    def _sampled_bins(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        rows, bins = sample_rows(len(self.train), _PROXY_ROWS, self.params.seed), {}
        for item in self._inputs:
            values = self._values[item.name][rows]
            fitted = self._reference.inputs[item.name].bins
            bins[item.name] = fitted.of(item, values, np.isnan(values))
        return rows, bins

    def _proxies(self, name: str, parts: Partition) -> list[Proxy]:
        """The champion's inputs by how much they tell of a column, on training rows."""
        rows, bins = self._sampled_bins
        sample, places = self._refit.take(rows), parts.places[rows]
        size = independent_rows(sample.weight, sample.groups)
        strengths = {
            other: association(codes, places, sample.weight, size)
            for other, codes in bins.items()
            if other != name
        }
        return [
            Proxy(name=other, label=self._terms.label(other), strength=strength)
            for other, strength in sorted(strengths.items(), key=lambda pair: -pair[1])
        ]

    def _time(self) -> tuple[PeriodEvidence, list[Check]]:
        """Out-of-fold rows join the test rows, which alone may cover only the last period."""
        name, terms = self._roles.time, self._terms
        if name is None:
            return PeriodEvidence(**dict(undated(terms)), periods=[]), []
        held, test = self._held_out, self._cases
        joined = {
            key: np.concatenate([getattr(held, key), getattr(test, key)])
            for key in ("y", "prediction", "weight", "groups")
            if getattr(test, key) is not None
        }
        cases = Cases(
            joined["y"], joined["prediction"], joined["weight"], groups=joined.get("groups")
        )
        scored = np.append(self.folds.is_held_out, np.ones(len(self.test), dtype=bool))
        periods = periods_of(self._column(name)[scored])
        rows, checks = timeline(cases, periods, self._standard(cases, "over all periods"), terms)
        dated = [
            PeriodFigures(**dict(row), test_share=np.mean(positions >= len(held.y)))
            for row, (_, positions) in zip(rows, periods, strict=True)
        ]
        found = PeriodEvidence(**dict(over_time(self._column(name), periods, terms)), periods=dated)
        unseen = unseen_events(self.train, name)
        return found, [*checks, unfinished(cases, periods, terms, unseen=unseen)]
