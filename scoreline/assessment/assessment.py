"""A model on rows that it never learned from: the checks that `validate` and `monitor` share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoreline.assessment.calibration import OVERALL, calibration
from scoreline.assessment.checks import (
    ALL_ROWS,
    Check,
    CheckContext,
    Finding,
    Judgement,
    Scope,
    judge,
)
from scoreline.assessment.drift import Drift
from scoreline.assessment.evidence import Calibration, Stability
from scoreline.assessment.quality import Skill, Standard
from scoreline.core.tasks import over_exposure
from scoreline.model.file import ModelFile
from scoreline.model.reference import Reference
from scoreline.statistics.intervals import Estimate, estimate
from scoreline.statistics.metrics import Cases


@dataclass(frozen=True)
class Assessment:
    file: ModelFile
    labels: Mapping[str, str]
    # The featurized rows, and their decided cases. An outcome that is not known is NaN.
    frame: pd.DataFrame
    cases: Cases
    # Whether only approved cases are back-tested, and whether the rows hold no others at all.
    approved_only: bool = False
    lacks_declined: bool = False

    def run(
        self, first: list[Check], last: list[Check]
    ) -> tuple[Judgement, Calibration | None, Stability]:
        """The shared checks, judged together with the caller's own `first` and `last`.

        There is no calibration where no row has an outcome.
        """
        calibrated = None
        back_tests = [Check("calibration.level", OVERALL, [Finding("no_outcomes")])]
        if len(self.tested.y):
            calibrated, back_tests = calibration(self.tested, self.context)
        if self.approved_only:
            # The declined grades are bound to be empty.
            back_tests = [check for check in back_tests if check.kind != "grades.concentration"]
        stable, drifts = self.stability()
        judged = judge([*first, *back_tests, *drifts, *last])
        # A row's status is known only once all checks are, since they share the chance allowed.
        for grade in calibrated.grades if calibrated else []:
            if grade.rows:
                grade.status = judged.checks["grades.back_test"].parts.get(grade.grade, "pass")
        stable.score.status = judged.checks["stability.score"].status
        for shift in stable.inputs:
            shift.status = judged.checks["stability.inputs"].parts.get(shift.name, "pass")
        return judged, calibrated, stable

    @cached_property
    def context(self) -> CheckContext:
        learned_from = (self.reference or self.file.reference).learned_from
        return CheckContext(self.file.task, self.labels, self.file.policy, learned_from)

    @cached_property
    def is_tested(self) -> np.ndarray:
        """Which rows are back-tested."""
        known = ~np.isnan(self.cases.y)
        return known & self.context.approved(self.cases) if self.approved_only else known

    @cached_property
    def tested(self) -> Cases:
        return self.cases.take(self.is_tested)

    @property
    def reference(self) -> Reference | None:
        """The training rows that are like the tested ones, if the model file describes them."""
        return self.file.reference.approved if self.approved_only else self.file.reference

    @cached_property
    def quality(self) -> Estimate:
        return estimate(self.context.metric, self.tested)

    @cached_property
    def standard(self) -> Standard | None:
        """The quality that cross-validation promised."""
        if self.reference is None or self.reference.quality is None:
            return None
        return Standard(self.reference.quality, "approved_folds" if self.approved_only else "folds")

    def skill(self) -> Skill | None:
        """None where the model file, being of an older format, does not hold the baseline."""
        task, level = self.file.task, self.file.reference.baseline_level(self.file.task)
        if task.classifies:
            return Skill.of(task, self.tested)
        if level is None:
            return None
        baseline = over_exposure(np.full(len(self.frame), level), task.exposures(self.frame))
        return Skill.of(task, self.tested, baseline[self.is_tested])

    def stability(
        self, rows: np.ndarray | None = None, scope: Scope = ALL_ROWS
    ) -> tuple[Stability, list[Check]]:
        """Drift since training, in all the rows or in those of one period."""
        file, frame, cases, inputs = self.file, self.frame, self.cases, self.file.champion.inputs
        if rows is not None:
            frame, cases = frame.iloc[rows], cases.take(rows)
            inputs = [item for item in inputs if item.type != "date"]
        # Inputs made from the case's date alone, such as the season, are bound to move.
        inputs = [one for one in inputs if file.features.sources([one.name]) != {file.time}]
        reference = (self.lacks_declined and file.reference.approved) or file.reference
        return Drift(reference, cases, self.context, scope, self.lacks_declined).run(inputs, frame)
