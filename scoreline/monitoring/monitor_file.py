"""Hold a file of new cases against what the model file remembers of training."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from scoreline.analysis.number_text import percent
from scoreline.analysis.validation.calibration import calibration
from scoreline.analysis.validation.checks import Check, Finding, Limit, judge
from scoreline.analysis.validation.decay import Standard, decay_limit
from scoreline.analysis.validation.drift import PSI, Drift, stability
from scoreline.analysis.validation.evidence import Calibration, Measured, Part
from scoreline.analysis.validation.levels import as_confidence
from scoreline.analysis.validation.parts import Parts, periods_of
from scoreline.analysis.validation.phrases import Terms
from scoreline.analysis.validation.timeline import during, timeline, unfinished
from scoreline.analysis.validation.verdicts import concerns
from scoreline.core.schema import Source
from scoreline.model.file import ModelFile
from scoreline.monitoring.judged_rows import Watched, read_watched
from scoreline.monitoring.monitored import Monitored, QualityNow, WatchedPeriod, WatchedTime
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import Cases

_UNKNOWN_OUTCOMES = Limit(0.2)


def monitor_file(
    model: Path, source: Source, by: str | None = None, history: Path | None = None
) -> Monitored:
    file = ModelFile.open(model)
    watched = read_watched(file, source, by, history)
    return Monitor(file, watched).run(model.name, Path(source.path).name)


@dataclass(frozen=True)
class Monitor:
    file: ModelFile
    watched: Watched

    def run(self, model_name: str, file_name: str) -> Monitored:
        file, watched = self.file, self.watched
        drift = Drift(file.reference, watched.cases, self._terms, self._terms.rows)
        drifted, checks = stability(drift, file.champion.inputs, watched.frame)
        quality, calibrated, back_tests = self._back_tests()
        time, by_period = self._time()
        judged = judge([*back_tests, *checks, *by_period])
        return Monitored(
            model=model_name,
            file=file_name,
            champion=file.champion.name,
            task=file.task.name,
            target=self._terms.target,
            **dict(judged),
            alert=judged.status == "fail",
            rows=watched.rows,
            rows_used=len(watched.frame),
            rows_with_outcome=self._known.sum(),
            notes=watched.notes,
            stability=drifted.marked(judged),
            quality=quality,
            calibration=calibrated.marked(judged) if calibrated else None,
            time=time,
        )

    @cached_property
    def _terms(self) -> Terms:
        file = self.file
        return Terms(file.task, file.labels, file.policy, "this file", file.reference.learned_from)

    @cached_property
    def _known(self) -> np.ndarray:
        return ~np.isnan(self.watched.cases.y)

    @cached_property
    def _finished(self) -> Cases:
        return self.watched.cases.take(self._known)

    @cached_property
    def _standard(self) -> Standard | None:
        quality = self.file.reference.quality
        return Standard(quality, "in cross-validation") if quality else None

    def _back_tests(self) -> tuple[QualityNow | None, Calibration | None, list[Check]]:
        cases, terms, standard = self._finished, self._terms, self._standard
        if not len(cases.y):
            return None, None, []
        now = estimate(terms.metric, cases)
        before = standard.quality.value if standard else None
        calibrated, checks = calibration(cases, terms)
        decay = [standard.finding(cases, now, "In this file")] if standard else []
        unknown = self.watched.cases.mean(~self._known)
        waiting = Finding(
            unknown,
            0,
            f"In this file, {percent(unknown)} of cases have no outcome yet",
            ", so the back-tests rest on those that finished first, which may not be typical",
        )
        quality = QualityNow(
            metric=terms.metric,
            metric_label=terms.metric_label,
            before=before,
            now=Measured.of(now),
        )
        return (
            quality,
            calibrated,
            [
                Check(
                    "quality.decay", "Quality against training", decay_limit(terms.metric), decay
                ),
                *checks,
                Check("outcomes.known", "Outcomes not yet known", _UNKNOWN_OUTCOMES, [waiting]),
            ],
        )

    def _time(self) -> tuple[WatchedTime, list[Check]]:
        name, terms = self.watched.time, self._terms
        about = partial(
            WatchedTime, column=name, metric=terms.metric, metric_label=terms.metric_label
        )
        if name is None:
            return about(label=None, unit=None, periods=[]), []
        periods = periods_of(self.watched.frame[name])
        finished = periods.take(self._known)
        tested, checks = timeline(self._finished, finished, self._standard, terms)
        checks.append(unfinished(self._finished, finished, terms, self.file.reference.quality))
        rows, scores = self._periods(periods, {row.label: row for row in tested})
        if len(rows) > 1:
            checks.append(Check("time.score", "The score's least stable period", PSI, scores))
            checks += self._latest_drift(periods)
        return about(label=terms.label(name), unit=periods.unit, periods=rows), checks

    def _drift(self, periods: Parts, label: str, rows: np.ndarray) -> Drift:
        where = during([label], periods).removeprefix("In ")
        return Drift(self.file.reference, self.watched.cases.take(rows), self._terms, where)

    def _periods(
        self, periods: Parts, tested: dict[str, Part]
    ) -> tuple[list[WatchedPeriod], list[Finding]]:
        rows, scores, terms = [], [], self._terms
        for label, positions in periods:
            drift, known = self._drift(periods, label, positions), tested.get(label)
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

    def _latest_drift(self, periods: Parts) -> list[Check]:
        """A feed that broke last month would be lost among a year's rows."""
        label, rows = list(periods)[-1]
        drift, frame = self._drift(periods, label, rows), self.watched.frame.iloc[rows]
        inputs = [item for item in self.file.champion.inputs if item.type != "date"]
        inputs = [item for item in inputs if item.name != self.watched.time]
        return [
            replace(
                check,
                name=check.name.replace("stability.", "time.latest_"),
                title=f"{check.title}, in the latest period",
            )
            for check in stability(drift, inputs, frame)[1]
            if check.name != "stability.score"
        ]


def summary_lines(result: Monitored) -> list[str]:
    """What the command prints: the notes, each check that did not pass, and the count."""
    flagged = [f"{check.status}: {check.sentence}" for check in concerns(result.checks)]
    failed = [name for name, check in result.checks.items() if check.status == "fail"]
    if failed and all(name.startswith("time.") for name in failed):
        flagged.append(
            f"Only the periods of {result.time.column} fail. If that is not the date of each "
            "decision, name another column with --by, or give --by none."
        )
    return [
        *result.notes,
        *flagged,
        f"{'Alert' if result.alert else 'No alert'} on {result.rows:,} "
        f"row{'s' * (result.rows != 1)}. Checks: {result.counts}.",
    ]
