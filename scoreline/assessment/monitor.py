"""Hold a file of new cases against what the model file remembers of training."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, SkipValidation

from scoreline.assessment.assessment import PSI, Assessment, DriftFigures, Stability
from scoreline.assessment.calibration import Calibration, as_confidence
from scoreline.assessment.checks import (
    ALL_ROWS,
    Check,
    Checks,
    Finding,
    Judgement,
    Limit,
    Scope,
)
from scoreline.assessment.lifetime import Book, Lifetimes
from scoreline.assessment.monitored_rows import (
    Watched,
    approved_only,
    judged_by_age,
    lacks_declined,
)
from scoreline.assessment.parts import (
    GroupFigures,
    OverTime,
    over_time,
    periods_of,
    timeline,
    unfinished,
)
from scoreline.assessment.quality import decay_limit
from scoreline.core.inputs import Values
from scoreline.core.stored import Figure, Result
from scoreline.decision.number_text import Nouns
from scoreline.model.file import ModelFile
from scoreline.scoring.shift_checks import (
    SHIFTED_SHARE,
    Shift,
    TableChecks,
    checked_names,
    unchecked_ranges,
)
from scoreline.statistics import formulas
from scoreline.statistics.intervals import Estimate

_UNKNOWN_OUTCOMES, _FAR = Limit(0.2, is_share=True), Limit(0.05, SHIFTED_SHARE, is_share=True)


class QualityNow(Result):
    metric: str
    # In cross-validation, on the approved rows if `approved_only`.
    before: float | None
    now: Estimate


class WatchedPeriod(Result):
    label: str
    rows: int
    rows_with_outcome: int
    score_psi: Figure
    approval: float | None
    predicted: Figure
    observed: Estimate | None
    quality: Estimate | None
    # The drift of each input that a check finds to have moved, in any period or in all.
    moved: list[DriftFigures] = []


class WatchedTime(OverTime):
    # Oldest first.
    periods: list[WatchedPeriod]


class Monitored(Judgement):
    """monitor.json. The report fills in `notes` from `remarks`, and words the checks."""

    # The model file's name, the hash that its scored rows carry, and the name of the new file.
    model: str
    model_hash: str
    file: str
    champion: str
    task: str
    target: str
    # What the study calls its rows, its event and its money.
    nouns: Nouns = Nouns()
    alert: bool
    rows: int
    rows_used: int
    # Those that were back-tested, and whether declined cases were left out of them.
    rows_with_outcome: int
    approved_only: bool
    notes: list[str]
    stability: Stability
    # Both are None where no row has an outcome.
    quality: QualityNow | None
    calibration: Calibration | None
    # Every case that has an outcome, where some of those are not back-tested.
    booked: GroupFigures | None = None
    lifetime: Lifetimes = Lifetimes()
    time: WatchedTime
    remarks: SkipValidation[Any] = Field(None, exclude=True)


class Monitor:
    """The shared assessment on new rows, and the checks that only new rows need."""

    def __init__(self, file: ModelFile, watched: Watched, tables: Collection[str] = ()) -> None:
        """`tables` are the related tables that were given."""
        only, lacks = approved_only(file, watched.cases), lacks_declined(file, watched.cases)
        self.outcomes, known = watched.cases, ~np.isnan(watched.cases.y)
        known &= (watched.cases.chosen != file.policy.adverse) | (not only)
        followed = None
        if file.policy.timing and known.any():
            watched, followed = judged_by_age(file, watched, known)
        self.file, self.watched, self.tables = file, watched, tables
        self.assessment = Assessment(file, file.labels, watched.frame, watched.cases, only, lacks)
        self.context = self.assessment.context
        self.book = None
        if followed is not None:
            self.book = Book(followed, watched.cases.prediction[known], watched.time, self.context)
        self.periods = periods_of(watched.frame[watched.time]) if watched.time else None
        # Each period's drift, and its checks.
        self.drifts = {
            label: self.assessment.stability(rows, self.periods.during(label))
            for label, rows in self.periods or ()
            if self.periods
        }

    def run(self, model_name: str, file_name: str) -> Monitored:
        file, watched, assessment = self.file, self.watched, self.assessment
        quality, of_quality = self._quality()
        tested, of_time = self._by_period()
        stops = [range_check(file, watched.frame), table_check(file, watched.frame, self.tables)]
        of_ages = self.book.checks() if self.book else []
        judged, calibration, stability = assessment.run(of_quality, [*of_ages, *stops, *of_time])
        facts = {"lacks_declined": assessment.lacks_declined}
        notes = [Finding("approved_only", facts)] if assessment.approved_only else []
        return Monitored(
            model=model_name,
            model_hash=file.short_hash,
            file=file_name,
            champion=file.champion.name,
            task=file.task.name,
            target=self.context.target,
            nouns=Nouns.stored(file.nouns),
            **dict(judged),
            alert=judged.status == "fail",
            rows=watched.rows,
            rows_used=len(watched.frame),
            rows_with_outcome=assessment.is_tested.sum(),
            approved_only=assessment.approved_only,
            notes=[],
            stability=stability,
            quality=quality,
            calibration=calibration,
            booked=self._booked(),
            lifetime=self.book.figures() if self.book else Lifetimes(),
            time=self._time(tested, moved_inputs(judged.checks)),
            remarks=[*watched.notes, *notes],
        )

    def _booked(self) -> GroupFigures | None:
        cases = self.watched.booked or self.watched.cases.take(~np.isnan(self.watched.cases.y))
        are_all_tested = len(cases.y) == len(self.assessment.tested.y)
        return None if are_all_tested else GroupFigures.of("booked", cases, self.context)

    def _quality(self) -> tuple[QualityNow | None, list[Check]]:
        assessment, metric = self.assessment, self.context.metric
        decay = partial(Check, "quality.decay", decay_limit(metric))
        if not len(assessment.tested.y):
            return None, [decay([Finding("no_outcomes")])]
        standard, skill = assessment.standard, assessment.skill()
        quality = QualityNow(
            metric=metric,
            before=standard.quality.value if standard else None,
            now=assessment.quality,
        )
        unknown, only = Finding("no_standard"), assessment.approved_only
        fall = standard.finding(assessment.tested, assessment.quality) if standard else unknown
        due = self.outcomes.take(self.context.approved(self.outcomes)) if only else self.outcomes
        waiting = Finding.exact("waiting", due.mean(np.isnan(due.y)), approved_only=only)
        return quality, [
            skill.check() if skill else Check("quality.skill", Limit(0), [unknown]),
            decay([fall]),
            Check("outcomes.known", _UNKNOWN_OUTCOMES, [waiting]),
        ]

    def _by_period(self) -> tuple[list[GroupFigures], list[Check]]:
        if self.periods is None:
            return [], []
        cases, standard = self.assessment.tested, self.assessment.standard
        finished = self.periods.take(self.assessment.is_tested)
        tested, checks = timeline(cases, finished, standard, self.context)
        before = standard.quality if standard else None
        checks.append(unfinished(cases, finished, self.context, before))
        if len(self.drifts) < 2:
            return tested, checks
        *earlier, latest = ({one.kind: one for one in own} for _, own in self.drifts.values())
        scores = [
            replace(own["stability.score"].findings[0], part=None) for own in (*earlier, latest)
        ]
        # An input that moved, and moved back, no longer calls for an alert.
        inputs = [one for own in earlier for one in own["stability.inputs"].findings]
        # A feed that broke last month would be lost among a year's rows.
        label, rows = list(self.periods)[-1]
        far = range_check(self.file, self.watched.frame.iloc[rows], self.periods.during(label))
        return tested, [
            *checks,
            Check("time.score", PSI, scores),
            Check("time.inputs", replace(PSI, fail=None), inputs),
            *(
                replace(check, kind=f"time.latest_{check.kind.partition('.')[2]}")
                for check in (*latest.values(), far)
                if check.kind != "stability.score"
            ),
        ]

    def _time(self, tested: list[GroupFigures], moved: list[str]) -> WatchedTime:
        if self.periods is None:
            return WatchedTime(**over_time(None, None, self.context), periods=[])
        whole, by_label, rows = self.watched.cases, {row.label: row for row in tested}, []
        for label, positions in self.periods:
            cases, known, drift = whole.take(positions), by_label.get(label), self.drifts[label][0]
            predicted = cases.mean(as_confidence(cases).prediction)
            is_binary = self.file.task.name == "binary"
            period = WatchedPeriod(
                label=label,
                rows=len(positions),
                rows_with_outcome=known.rows if known else 0,
                score_psi=drift.score.psi,
                approval=cases.mean(self.context.approved(cases)) if is_binary else None,
                predicted=known.predicted if known else predicted,
                observed=known.observed if known else None,
                quality=known.quality if known else None,
                moved=[one for one in drift.inputs if one.name in moved],
            )
            rows.append(period)
        about = over_time(self.watched.frame[self.watched.time], self.periods.unit, self.context)
        return WatchedTime(**about, periods=rows)


def moved_inputs(checks: Checks) -> list[str]:
    """What the checks of the inputs name as in breach. It may include their periods."""
    of_inputs = ("inputs", "blanks", "unseen", "range")
    named = (
        part
        for status in ("fail", "watch")
        for check in checks.values()
        for part, found in check.parts.items()
        if check.kind.endswith(of_inputs) and found == status
    )
    return list(dict.fromkeys(named))


def range_check(file: ModelFile, featurized: pd.DataFrame, scope: Scope = ALL_ROWS) -> Check:
    """It fails exactly where `scoreline score` would stop, and quotes the same message."""
    shift = Shift.of(file, Values.of(featurized, file.champion.inputs))
    findings = [Finding("no_ranges")] if unchecked_ranges(file) else []
    for name, far in shift.far.items():
        rows, stops = shift.compared[name] or shift.rows, name in shift.shifted()
        finding = Finding(
            "far" if far else "no_far",
            {"message": shift.sentence(file, name)} if far else {},
            scope,
            figure=far / rows,
            p_value=formulas.same_share(0, far / rows, file.reference.independent_rows, rows),
            error=formulas.share_error(0, _FAR.material, rows),
            at_least="fail" if stops else "pass",
            at_most="fail" if stops else "watch",
            part=name,
        )
        findings.append(finding)
    return Check("stability.range", _FAR, findings)


def table_check(file: ModelFile, featurized: pd.DataFrame, tables: Collection[str]) -> Check:
    """It too fails exactly where `scoreline score` would stop, and quotes the same message."""
    checks, findings = TableChecks.of(file, featurized, len(featurized), tables), []
    faults, judged = checks.faults(file), checks.judged(file)
    for name in checked_names(file, tables):
        if name in faults:
            findings.append(Finding.exact("table", 1, name, message=faults[name]))
        elif name in judged:
            findings.append(Finding("sound_table", figure=0, p_value=1, error=0, part=name))
        else:
            findings.append(Finding("unjudged_table", part=name))
    return Check("stability.tables", Limit(0, 0), findings)
