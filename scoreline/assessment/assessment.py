"""A model on rows that it never learned from: the checks that `validate` and `monitor` share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from scoreline.assessment.calibration import OVERALL, Calibration, calibration
from scoreline.assessment.checks import (
    ALL_ROWS,
    Check,
    CheckContext,
    Finding,
    Judgement,
    Limit,
    Scope,
    judge,
)
from scoreline.assessment.quality import Skill, Standard
from scoreline.core.inputs import Input
from scoreline.core.stored import Figure, Result
from scoreline.core.tasks import over_exposure
from scoreline.decision.number_text import amount, rate
from scoreline.model.file import ModelFile
from scoreline.model.reference import Reference, range_labels, shares
from scoreline.statistics import formulas
from scoreline.statistics.intervals import Estimate, estimate, independent_rows
from scoreline.statistics.metrics import Cases

PSI = Limit(0.10, 0.25)
_BLANKS, _UNSEEN = Limit(0.05, 0.10, side=0, is_share=True), Limit(0.01, 0.05, is_share=True)
# As a share of the rarer decision, or of `_FEW_DECISIONS` if that is more.
_APPROVAL = Limit(0.2, 0.4, side=0, is_share=True)
_FEW_DECISIONS = 0.01
_MIXTURES = np.linspace(0, 1, 5)


class Move(Result):
    """A share of the rows, in training and now."""

    expected: Figure
    actual: Figure


class BinMove(Move):
    label: str


class DriftFigures(Result):
    """How the score or an input moved since training."""

    name: str
    label: str
    psi: Figure
    chance_psi: Figure
    p_value: Figure
    bins: list[BinMove]

    @property
    def grown(self) -> BinMove:
        """The bin whose share grew most."""
        return max(self.bins, key=lambda one: one.actual - one.expected)


class InputShift(DriftFigures):
    unseen: Move | None
    blank: Move


class Stability(Result):
    score: DriftFigures
    # The least stable first.
    inputs: list[InputShift]
    approval: Move | None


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
        return judge([*first, *back_tests, *drifts, *last]), calibrated, stable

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


@dataclass(frozen=True)
class Drift:
    """Are the score and the inputs distributed as they were in training? No outcome is read."""

    reference: Reference
    cases: Cases
    context: CheckContext
    scope: Scope
    # Whether the declined cases were taken out, so that their share says nothing.
    booked: bool = False

    def run(self, inputs: list[Input], frame: pd.DataFrame) -> tuple[Stability, list[Check]]:
        """`frame` holds the rows of the cases."""
        score, (approval, approvals) = self._score(), self._approval()
        shifts = [self._input(item, frame[item.name]) for item in inputs]
        shifts.sort(key=lambda shift: -shift.psi)
        # New cases are bound to have later dates.
        dates = {item.name for item in inputs if item.type == "date"}
        moved = [self._psi("input_psi", shift) for shift in shifts]
        moved = [replace(one, at_most="watch") if one.part in dates else one for one in moved]
        blanks = [self._share("blanks", one.name, one.blank, _BLANKS) for one in shifts]
        unseen = [
            self._share("unseen", one.name, one.unseen, _UNSEEN) for one in shifts if one.unseen
        ]
        return Stability(score=score, inputs=shifts, approval=approval), [
            Check("stability.score", PSI, [self._psi("score_psi", score)]),
            Check("stability.approval", _APPROVAL, approvals),
            Check("stability.inputs", PSI, moved),
            Check("stability.blanks", _BLANKS, blanks),
            Check("stability.unseen", _UNSEEN, unseen),
        ]

    @cached_property
    def _sizes(self) -> tuple[float, float]:
        now = independent_rows(self.cases.weight, self.cases.groups)
        return self.reference.independent_rows, now

    @property
    def _rows(self) -> float:
        return formulas.together(*self._sizes)

    def _score(self) -> DriftFigures:
        """Against the nearest mixture of the out-of-fold scores and the refit's."""
        score, task = self.reference.score, self.context.task
        bins = score.bins(score.edges, self.cases.prediction)
        actual = shares(bins, self.cases.weight, len(score.refit))
        mixtures = [part * score.refit + (1 - part) * score.held_out for part in _MIXTURES]
        expected = min(mixtures, key=lambda mixed: formulas.psi(mixed, actual, *self._sizes))
        edges = [rate(edge) if task.classifies else amount(edge, 4) for edge in score.edges]
        labels = task.classes if task.name == "multiclass" else range_labels(edges)
        return self._shift("score", f"predicted {self.context.target}", labels, expected, actual)

    def _approval(self) -> tuple[Move | None, list[Finding]]:
        flagged = self.reference.score.flagged
        if flagged is None or self.booked:
            return None, []
        usual = [1 - share if self.context.policy.adverse else share for share in flagged]
        actual = self.cases.mean(self.context.approved(self.cases))
        nearest = float(np.clip(actual, min(usual), max(usual)))
        expected = min(usual, key=lambda share: abs(share - actual))
        scale = max(min(expected, 1 - expected), _FEW_DECISIONS)
        source = "folds" if expected == usual[0] else "refit"
        finding = Finding(
            "approval",
            {"value": actual, "expected": expected, "source": source},
            self.scope,
            figure=(actual - expected) / scale,
            p_value=formulas.same_share(nearest, actual, *self._sizes),
            error=formulas.share_error(expected, _APPROVAL.material * scale, self._rows) / scale,
        )
        return Move(expected=expected, actual=actual), [finding]

    def _input(self, item: Input, column: pd.Series) -> InputShift:
        known, label = self.reference.inputs[item.name], self.context.label(item.name)
        values, blank = item.values(column), column.isna().to_numpy()
        actual = shares(known.bins.of(item, values, blank), self.cases.weight, len(known.shares))
        unseen = None
        if item.type == "category":
            unseen = Move(expected=known.unseen, actual=self.cases.mean(np.isnan(values) & ~blank))
        return InputShift(
            **dict(self._shift(item.name, label, known.bins.labels(item), known.shares, actual)),
            unseen=unseen,
            blank=Move(expected=known.shares[-1], actual=actual[-1]),
        )

    def _share(self, kind: str, name: str, move: Move, limit: Limit) -> Finding:
        before, now = move.expected, move.actual
        return Finding(
            kind if before or now else f"no_{kind}",
            {"value": now, "expected": before},
            self.scope,
            figure=now - before,
            p_value=formulas.same_share(before, now, *self._sizes),
            error=formulas.share_error(before, limit.material, self._rows),
            part=name,
        )

    def _shift(
        self, name: str, label: str, bins: list[str], expected: np.ndarray, actual: np.ndarray
    ) -> DriftFigures:
        used = np.flatnonzero(expected + actual)
        return DriftFigures(
            name=name,
            label=label,
            psi=formulas.psi(expected, actual, *self._sizes),
            chance_psi=formulas.chance_psi(len(used), *self._sizes),
            p_value=formulas.same_shares(expected, actual, *self._sizes),
            bins=[BinMove(label=bins[k], expected=expected[k], actual=actual[k]) for k in used],
        )

    def _psi(self, kind: str, shift: DriftFigures) -> Finding:
        return Finding(
            kind,
            {"band": shift.grown},
            self.scope,
            figure=shift.psi,
            p_value=shift.p_value,
            # That of a noncentral chi-squared, were the index at its limit.
            error=2 * (PSI.material / self._rows) ** 0.5,
            part=shift.name,
        )
