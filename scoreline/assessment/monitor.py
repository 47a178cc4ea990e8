"""Hold a file of new cases against what the model file remembers of training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from scoreline.assessment.by_period import during, timeline, unfinished
from scoreline.assessment.calibration import calibration, level_check
from scoreline.assessment.checks import (
    Check,
    CheckResult,
    Counts,
    Finding,
    Limit,
    Status,
    judge,
    retold,
)
from scoreline.assessment.decay import Standard, decay_limit
from scoreline.assessment.drift import PSI, Drift, calendar_inputs, stability
from scoreline.assessment.evidence import Calibration, GroupFigures, Measured, OverTime, Stability
from scoreline.assessment.levels import as_confidence
from scoreline.assessment.monitored_rows import Booked, Watched, read_watched
from scoreline.assessment.parts import Partition, over_time, periods_of, undated
from scoreline.assessment.phrases import Terms
from scoreline.core.inputs import Values
from scoreline.core.schema import Source
from scoreline.core.typed_result import Figure, Result
from scoreline.decision.naming import Nouns
from scoreline.decision.number_text import counted, percent
from scoreline.features.related.related_rows import TableFile
from scoreline.model.file import ModelFile
from scoreline.model.reference import Quality
from scoreline.scoring.range_checks import MOST, Shift, unchecked_ranges
from scoreline.statistics import formulas
from scoreline.statistics.estimates import Estimate
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import Cases

# The alert for what stops `scoreline score`: an input that lies mostly out of training's range.

_FAR = Limit(0.05, MOST, measure="the share far out", is_share=True)


def range_check(file: ModelFile, featurized: pd.DataFrame, where: str) -> Check:
    """`where` completes "in ..."."""
    shift = Shift.of(file, Values.of(featurized, file.champion.inputs))
    findings = [_finding(file, shift, name, where) for name in shift.far]
    findings += [Finding.unmeasured(why.removesuffix(".")) for why in unchecked_ranges(file)]
    return Check("stability.range", "Inputs far out of range", _FAR, findings)


def _finding(file: ModelFile, shift: Shift, name: str, where: str) -> Finding:
    rows, shifted = shift.telling[name] or shift.rows, name in shift.shifted()
    share = shift.far[name] / rows
    text = shift.sentence(file, name) if share else "no number is far outside training's range"
    return Finding(
        share,
        formulas.same_share(0, share, file.reference.independent_rows, rows),
        f"In {where}, {text}",
        error=formulas.share_error(0, _FAR.material, rows),
        # It fails exactly where scoring would stop.
        at_least="fail" if shifted else "pass",
        at_most="fail" if shifted else "watch",
        part=name,
    )


# What `monitor` found, as monitor.json holds it.


class QualityNow(Result):
    metric: str
    metric_label: str
    # In cross-validation, on the approved rows if `approved_only`.
    before: float | None
    now: Measured


class WatchedPeriod(Result):
    label: str
    rows: int
    share: Figure
    rows_with_outcome: int
    score_psi: Figure
    approval: float | None
    predicted: Figure
    observed: Measured | None
    quality: Measured | None


class WatchedTime(OverTime):
    # Oldest first.
    periods: list[WatchedPeriod]


class Monitored(Result):
    # The model file's name, the hash that its scored rows carry, and the name of the new file.
    model: str
    model_hash: str
    file: str
    champion: str
    task: str
    target: str
    # What the study calls its rows, its event and its money. The checks' sentences use them.
    nouns: Nouns = Nouns()
    status: Status
    alert: bool
    counts: Counts
    rows: int
    rows_used: int
    # Those that were back-tested, and whether declined cases were left out of them.
    rows_with_outcome: int
    approved_only: bool
    notes: list[str]
    checks: dict[str, CheckResult]
    stability: Stability
    # Both are None where no row has an outcome.
    quality: QualityNow | None
    calibration: Calibration | None
    time: WatchedTime


# Hold a file of new cases against what the model file remembers of training.

_UNKNOWN_OUTCOMES = Limit(0.2, measure="that share", is_share=True)


def monitor_file(
    model: Path,
    source: Source,
    by: str | None = None,
    history: Path | None = None,
    related: Mapping[str, TableFile] | None = None,
) -> Monitored:
    file = ModelFile.open(model)
    watched = read_watched(file, source, by, history, related)
    return Monitor(file, watched).run(model.name, Path(source.path).name)


@dataclass(frozen=True)
class Monitor:
    file: ModelFile
    watched: Watched

    def run(self, model_name: str, file_name: str) -> Monitored:
        file, watched = self.file, self.watched
        drift = self._drift(watched.cases, self._terms.rows)
        drifted, checks = stability(
            drift, file.champion.inputs, watched.frame, calendar_inputs(file)
        )
        checks.append(range_check(file, watched.frame, drift.where))
        quality, calibrated, back_tests = self._back_tests()
        time, by_period = self._time()
        judged = judge([*back_tests, *checks, *by_period])
        nouns = Nouns(**{str(key): word for key, word in file.nouns.items()})
        names = [self._terms.target, *file.labels.values(), *watched.frame.columns]
        judged.checks = retold(judged.checks, nouns, names)
        return Monitored(
            model=model_name,
            model_hash=file.short_hash,
            file=file_name,
            champion=file.champion.name,
            task=file.task.name,
            target=self._terms.target,
            nouns=nouns,
            **dict(judged),
            alert=judged.status == "fail",
            rows=watched.rows,
            rows_used=len(watched.frame),
            rows_with_outcome=self._booked.tested.sum(),
            approved_only=self._booked.approved_only,
            notes=[*watched.notes, *map(nouns.retold, self._notes())],
            stability=drifted.marked(judged),
            quality=quality,
            calibration=calibrated.marked(judged) if calibrated else None,
            time=time,
        )

    @cached_property
    def _booked(self) -> Booked:
        return Booked(self.file, self.watched.cases)

    @cached_property
    def _terms(self) -> Terms:
        file, learned = self.file, (self._booked.reference or self.file.reference).learned_from
        return Terms(file.task, file.labels, file.policy, "this file", learned)

    @cached_property
    def _finished(self) -> Cases:
        return self.watched.cases.take(self._booked.tested)

    @property
    def _before(self) -> Quality | None:
        return self._booked.reference.quality if self._booked.reference else None

    @property
    def _approved(self) -> str:
        """Goes before "cases" or "rows" in a sentence on the back-tests."""
        return "approved " * self._booked.approved_only

    @cached_property
    def _standard(self) -> Standard | None:
        source = "for approved cases " * self._booked.approved_only + "in cross-validation"
        return Standard(self._before, source) if self._before else None

    def _notes(self) -> list[str]:
        booked = self._booked
        if not booked.approved_only:
            return []
        why = "Declined cases have an outcome less often than approved ones"
        if booked.lacks_declined:
            why = "Few or no cases in the file are declined ones"
        note = f"{why}, so only approved cases are back-tested"
        note += ", against the approved training rows" * (booked.reference is not None)
        left = f" That leaves out {counted(booked.overrides, 'declined row')} with an outcome."
        return [f"{note}.{left * bool(booked.overrides)}"]

    def _back_tests(self) -> tuple[QualityNow | None, Calibration | None, list[Check]]:
        cases, terms = self._finished, self._terms
        decay = partial(
            Check, "quality.decay", "Quality against training", decay_limit(terms.metric)
        )
        if not len(cases.y):
            ranking, level = (
                [Finding.unmeasured(f"No row has an outcome, so {what} cannot be tested")]
                for what in (terms.metric_label, "calibration")
            )
            return None, None, [decay(ranking), level_check(level)]
        now = estimate(terms.metric, cases)
        calibrated, checks = calibration(cases, terms)
        if self._booked.approved_only:
            # The declined grades are bound to be empty.
            checks = [check for check in checks if check.name != "grades.concentration"]
        quality = QualityNow(
            metric=terms.metric,
            metric_label=terms.metric_label,
            before=self._before.value if self._before else None,
            now=Measured.of(now),
        )
        return quality, calibrated, [decay([self._decay(now)]), *checks, self._waiting()]

    def _decay(self, now: Estimate) -> Finding:
        if self._standard:
            return self._standard.finding(self._finished, now, "In this file")
        return Finding.unmeasured(
            f"The model file holds no {self._terms.metric_label} of the {self._approved}training "
            "rows to compare with: they were too few, or an older version wrote the file"
        )

    def _waiting(self) -> Check:
        due, tested = self._booked.due, self._booked.tested
        share = self.watched.cases.take(due).mean(~tested[due])
        finding = Finding(
            share,
            0,
            f"In this file, {percent(share)} of {self._approved}cases have no outcome yet",
            ", so the back-tests rest on those that finished first, which may not be typical",
            error=0,
        )
        return Check("outcomes.known", "Outcomes not yet known", _UNKNOWN_OUTCOMES, [finding])

    def _time(self) -> tuple[WatchedTime, list[Check]]:
        name, terms = self.watched.time, self._terms
        if name is None:
            return WatchedTime(**dict(undated(terms)), periods=[]), []
        periods = periods_of(self.watched.frame[name])
        finished = periods.take(self._booked.tested)
        tested, checks = timeline(self._finished, finished, self._standard, terms)
        checks.append(unfinished(self._finished, finished, terms, self._before))
        rows, scores = self._periods(periods, {row.label: row for row in tested})
        if len(rows) > 1:
            checks.append(Check("time.score", "The score's least stable period", PSI, scores))
            checks += self._latest_drift(periods)
        about = over_time(self.watched.frame[name], periods, terms)
        return WatchedTime(**dict(about), periods=rows), checks

    def _drift(self, cases: Cases, where: str) -> Drift:
        whole, booked = self.file.reference, self._booked.lacks_declined
        return Drift((booked and whole.approved) or whole, cases, self._terms, where, booked)

    def _period(self, periods: Partition, label: str, rows: np.ndarray) -> Drift:
        where = during([label], periods).removeprefix("In ")
        return self._drift(self.watched.cases.take(rows), where)

    def _periods(
        self, periods: Partition, tested: dict[str, GroupFigures]
    ) -> tuple[list[WatchedPeriod], list[Finding]]:
        rows, scores, terms = [], [], self._terms
        for label, positions in periods:
            drift, known = self._period(periods, label, positions), tested.get(label)
            cases, binary = drift.cases, terms.task.name == "binary"
            predicted = cases.mean(as_confidence(cases).prediction)
            shift, moved = drift.score()
            scores.append(replace(moved, part=label))
            rows.append(
                WatchedPeriod(
                    label=label,
                    rows=len(positions),
                    share=cases.weight.sum() / self.watched.cases.weight.sum(),
                    rows_with_outcome=known.rows if known else 0,
                    score_psi=shift.psi,
                    approval=cases.mean(terms.approved(cases)) if binary else None,
                    predicted=known.predicted if known else predicted,
                    observed=known.observed if known else None,
                    quality=known.quality if known else None,
                )
            )
        return rows, scores

    def _latest_drift(self, periods: Partition) -> list[Check]:
        """A feed that broke last month would be lost among a year's rows."""
        label, rows = list(periods)[-1]
        drift, frame = self._period(periods, label, rows), self.watched.frame.iloc[rows]
        inputs = [item for item in self.file.champion.inputs if item.type != "date"]
        return [
            replace(
                check,
                name=check.name.replace("stability.", "time.latest_"),
                title=f"{check.title}, in the latest period",
                findings=[replace(one, periods=[label]) for one in check.findings],
            )
            for check in [
                *stability(drift, inputs, frame, calendar_inputs(self.file))[1],
                range_check(self.file, frame, drift.where),
            ]
            if check.name != "stability.score"
        ]
