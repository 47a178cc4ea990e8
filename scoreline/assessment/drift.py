"""Are the score and the inputs distributed as they were in training?"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from scoreline.assessment.checks import Check, Finding, Limit
from scoreline.assessment.evidence import BinMove, DriftFigures, InputShift, Move, Stability
from scoreline.assessment.phrases import Terms
from scoreline.core.inputs import Input
from scoreline.decision.number_text import amount, fixed, percent, rate
from scoreline.model.file import ModelFile
from scoreline.model.reference import Reference, range_labels, shares
from scoreline.statistics import formulas
from scoreline.statistics.estimates import independent_rows
from scoreline.statistics.metrics import Cases

PSI = Limit(0.10, 0.25, measure="the index")
_BLANKS = Limit(0.05, 0.10, side=0, measure="the change", is_share=True)
_UNSEEN = Limit(0.01, 0.05, measure="the rise", is_share=True)
# As a share of the rarer decision, or of `_FEW_DECISIONS` if that is more.
_APPROVAL = Limit(
    0.2, 0.4, side=0, measure="the change as a share of the rarer decision", is_share=True
)
_FEW_DECISIONS = 0.01
_BLANK_WORDS = ("is blank", "no input is blank more or less often than in training")
_UNSEEN_WORDS = (
    "has a category that training never saw",
    "no input has more new categories than expected",
)
_MIXTURES = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Drift:
    """Some decided cases against the reference. Their outcomes are not read."""

    reference: Reference
    cases: Cases
    terms: Terms
    # Completes "in ...".
    where: str
    # Whether the declined cases were taken out, so that their share says nothing.
    booked: bool = False

    @cached_property
    def _sizes(self) -> tuple[float, float]:
        now = independent_rows(self.cases.weight, self.cases.groups)
        return self.reference.independent_rows, now

    @property
    def _rows(self) -> float:
        return formulas.together(*self._sizes)

    def score(self) -> tuple[DriftFigures, Finding]:
        """Against the nearest mixture of the out-of-fold scores and the refit's."""
        score, task = self.reference.score, self.terms.task
        bins = score.bins(score.edges, self.cases.prediction)
        actual = shares(bins, self.cases.weight, len(score.refit))
        mixtures = [part * score.refit + (1 - part) * score.held_out for part in _MIXTURES]
        expected = min(mixtures, key=lambda mixed: formulas.psi(mixed, actual, *self._sizes))
        edges = [rate(edge) if task.classifies else amount(edge, 4) for edge in score.edges]
        labels = range_labels(edges)
        labels = task.classes if task.name == "multiclass" else labels
        shift = self._shift("score", f"predicted {self.terms.target}", labels, expected, actual)
        return shift, self._finding(shift, "The score")

    def approval(self) -> tuple[Move | None, list[Finding]]:
        flagged = self.reference.score.flagged
        if flagged is None or self.booked:
            return None, []
        usual = [1 - share if self.terms.policy.adverse else share for share in flagged]
        actual = self.cases.mean(self.terms.approved(self.cases))
        nearest = float(np.clip(actual, min(usual), max(usual)))
        expected = min(usual, key=lambda share: abs(share - actual))
        source = (
            "in cross-validation"
            if expected == usual[0]
            else "on the rows that the model learned from"
        )
        scale = max(min(expected, 1 - expected), _FEW_DECISIONS)
        finding = Finding(
            (actual - expected) / scale,
            formulas.same_share(nearest, actual, *self._sizes),
            f"In {self.where}, {percent(actual)} of cases {self.terms.approval}, against "
            f"{percent(expected)} {source}",
            error=formulas.share_error(expected, _APPROVAL.material * scale, self._rows) / scale,
        )
        return Move(expected=expected, actual=actual), [finding]

    def input(self, item: Input, column: pd.Series) -> InputShift:
        known, label = self.reference.inputs[item.name], self.terms.label(item.name)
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

    def input_checks(self, shifts: list[InputShift], dates: set[str]) -> list[Check]:
        moved = [self._finding(shift, f"The input {shift.label}") for shift in shifts]
        # New cases are bound to have later dates.
        moved = [replace(one, at_most="watch") if one.part in dates else one for one in moved]
        blanks = [self._moved(shift, shift.blank, _BLANKS, *_BLANK_WORDS) for shift in shifts]
        unseen = [
            self._moved(one, one.unseen, _UNSEEN, *_UNSEEN_WORDS) for one in shifts if one.unseen
        ]
        return [
            Check("stability.inputs", "The least stable input", PSI, moved),
            Check("stability.blanks", "Blank inputs", _BLANKS, blanks),
            Check("stability.unseen", "Unseen categories", _UNSEEN, unseen),
        ]

    def _moved(
        self, shift: InputShift, move: Move, limit: Limit, state: str, as_expected: str
    ) -> Finding:
        before, now = move.expected, move.actual
        text = (
            f"In {self.where}, {shift.label} {state} for {percent(now)} of cases, where "
            f"{percent(before)} was expected"
        )
        if before == now == 0:
            text = f"In {self.where}, {as_expected}"
        p_value = formulas.same_share(before, now, *self._sizes)
        error = formulas.share_error(before, limit.material, self._rows)
        return Finding(now - before, p_value, text, error=error, part=shift.name)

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
            status="not_judged",
        )

    def _finding(self, shift: DriftFigures, subject: str) -> Finding:
        most = max(shift.bins, key=lambda one: one.actual - one.expected)
        return Finding(
            shift.psi,
            shift.p_value,
            f"{subject} has a stability index of {fixed(shift.psi)} in {self.where}, against "
            "training",
            f': "{most.label}" holds {percent(most.actual)} of cases, up from '
            f"{percent(most.expected)}",
            # That of a noncentral chi-squared, were the index at its limit.
            error=2 * (PSI.material / self._rows) ** 0.5,
            part=shift.name,
        )


def calendar_inputs(file: ModelFile) -> list[str]:
    """Those made from the case's date alone, such as the season. They are bound to move."""
    names = (item.name for item in file.champion.inputs)
    return [name for name in names if file.features.sources([name]) == {file.time}]


def stability(
    drift: Drift, inputs: list[Input], frame: pd.DataFrame, calendar: Collection[str] = ()
) -> tuple[Stability, list[Check]]:
    """`frame` holds the rows of the drift's cases. The `calendar` inputs are left out."""
    (score, moved), (approval, approvals) = drift.score(), drift.approval()
    shifts = [drift.input(item, frame[item.name]) for item in inputs if item.name not in calendar]
    shifts.sort(key=lambda shift: -shift.psi)
    return Stability(score=score, inputs=shifts, approval=approval), [
        Check("stability.score", "Stability of the score", PSI, [moved]),
        Check("stability.approval", "Approval rate", _APPROVAL, approvals),
        *drift.input_checks(shifts, {item.name for item in inputs if item.type == "date"}),
    ]
