"""Are the score and the inputs distributed as they were in training?"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from scoreline.analysis.number_text import amount, fixed, percent, rate
from scoreline.analysis.validation import formulas
from scoreline.analysis.validation.checks import Check, Finding, Limit, Table
from scoreline.analysis.validation.phrases import Terms
from scoreline.core.inputs import Input
from scoreline.model.reference import Reference, range_labels, shares
from scoreline.statistics.estimates import independent_rows
from scoreline.statistics.metrics import Cases

PSI = Limit(0.10, 0.25)
_BLANKS = Limit(0.05, 0.10, side=0)
_UNSEEN = Limit(0.01, 0.05)
# As a share of the rarer decision, or of `_FEW_DECISIONS` if that is more.
_APPROVAL, _FEW_DECISIONS = Limit(0.2, 0.4, side=0), 0.01
_AS_EXPECTED = {
    "blanks": "no input is blank more or less often than in training",
    "unseen": "no input has more new categories than expected",
}
_MIXTURES = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Drift:
    """Some decided cases against the reference. Their outcomes are not read."""

    reference: Reference
    cases: Cases
    terms: Terms
    # Completes "in ...".
    where: str

    @cached_property
    def _sizes(self) -> tuple[float, float]:
        now = independent_rows(self.cases.weight, self.cases.groups)
        return self.reference.independent_rows, now

    def score(self) -> Finding:
        """Against the nearest mixture of the out-of-fold scores and the refit's."""
        score, task = self.reference.score, self.terms.task
        bins = score.bins(score.edges, self.cases.prediction)
        actual = shares(bins, self.cases.weight, len(score.refit))
        mixtures = [part * score.refit + (1 - part) * score.held_out for part in _MIXTURES]
        expected = min(mixtures, key=lambda mixed: formulas.psi(mixed, actual, *self._sizes))
        edges = [rate(edge) if task.classifies else amount(edge, 4) for edge in score.edges]
        labels = range_labels(edges)
        labels = task.classes if task.name == "multiclass" else labels
        row = {"name": "score", "label": f"predicted {self.terms.target}"}
        return self._compared(row, labels, expected, actual, "The score")

    def approval(self) -> Finding | None:
        flagged = self.reference.score.flagged
        if flagged is None:
            return None
        usual = [1 - share if self.terms.policy.adverse else share for share in flagged]
        actual = self.cases.mean(self.terms.approved(self.cases))
        nearest = float(np.clip(actual, min(usual), max(usual)))
        expected = min(usual, key=lambda share: abs(share - actual))
        return Finding(
            (actual - expected) / max(min(expected, 1 - expected), _FEW_DECISIONS),
            formulas.same_share(nearest, actual, *self._sizes),
            f"In {self.where}, {percent(actual)} of cases {self.terms.approval}, against "
            f"{percent(expected)} in training",
            row={"expected": expected, "actual": actual},
        )

    def input(self, item: Input, column: pd.Series) -> dict[str, Finding]:
        """Findings by check: `inputs`, `blanks` and, for a category, `unseen`."""
        known, label = self.reference.inputs[item.name], self.terms.label(item.name)
        values, blank = item.values(column), column.isna().to_numpy()
        actual = shares(known.bins.of(item, values, blank), self.cases.weight, len(known.shares))
        parts = {"blanks": (known.shares[-1], actual[-1], "is blank")}
        if item.type == "category":
            unseen = self.cases.mean(np.isnan(values) & ~blank)
            parts["unseen"] = (known.unseen, unseen, "has a category that training never saw")
        row: Table = {"name": item.name, "label": label, "unseen": None}
        labels = known.bins.labels(item)
        found = {"inputs": self._compared(row, labels, known.shares, actual, f"The input {label}")}
        if item.type == "date":
            # New cases are bound to have later dates.
            found["inputs"] = replace(found["inputs"], at_most="watch")
        for key, (before, now, state) in parts.items():
            row[key.removesuffix("s")] = {"expected": before, "actual": now}
            text = (
                f"In {self.where}, {label} {state} for {percent(now)} of cases, where "
                f"{percent(before)} was expected"
            )
            if before == now == 0:
                text = f"In {self.where}, {_AS_EXPECTED[key]}"
            found[key] = Finding(now - before, formulas.same_share(before, now, *self._sizes), text)
        return found

    def _compared(
        self, row: Table, labels: list[str], expected: np.ndarray, actual: np.ndarray, subject: str
    ) -> Finding:
        used = np.flatnonzero(expected + actual)
        row |= {
            "psi": formulas.psi(expected, actual, *self._sizes),
            "chance_psi": formulas.chance_psi(len(used), *self._sizes),
            "p_value": formulas.same_shares(expected, actual, *self._sizes),
            "bins": [
                {"label": labels[k], "expected": expected[k], "actual": actual[k]} for k in used
            ],
        }
        most = int(np.argmax(actual - expected))
        return Finding(
            row["psi"],
            row["p_value"],
            f"{subject} has a stability index of {fixed(row['psi'])} in {self.where}, against "
            "training",
            f': "{labels[most]}" holds {percent(actual[most])} of cases, up from '
            f"{percent(expected[most])}",
            row=row,
        )


def stability(drift: Drift, inputs: list[Input], frame: pd.DataFrame) -> tuple[Table, list[Check]]:
    """`frame` holds the rows of the drift's cases."""
    score, approval = drift.score(), drift.approval()
    by_input = [drift.input(item, frame[item.name]) for item in inputs]
    by_input.sort(key=lambda found: -found["inputs"].figure)

    def findings(key: str) -> list[Finding]:
        return [found[key] for found in by_input if key in found]

    table = {
        "score": score.row,
        "inputs": [finding.row for finding in findings("inputs")],
        "approval": approval and dict(approval.row or {}),
    }
    return table, [
        Check("stability.score", "Stability of the score", PSI, [score]),
        Check("stability.approval", "Approval rate", _APPROVAL, [approval] if approval else []),
        Check("stability.inputs", "The least stable input", PSI, findings("inputs")),
        Check("stability.blanks", "Blank inputs", _BLANKS, findings("blanks")),
        Check("stability.unseen", "Unseen categories", _UNSEEN, findings("unseen")),
    ]
