"""The adverse-impact ratio of some decisions, and the inputs that drive its gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.analysis.fairer.alternatives import Impact
from scoreline.analysis.validation.evidence import Measured
from scoreline.analysis.validation.parts import groups_of
from scoreline.core.inputs import Values
from scoreline.model.ensemble import Ensemble
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Rows, sample_rows
from scoreline.statistics.estimates import share_estimate, share_ratio
from scoreline.statistics.metrics import Cases

# Each driver costs one cross-validation, and one with less of the gap than this cannot close it.
_MOST_DRIVERS, _LEAST_SHARE = 4, 0.1
_ROWS_A_GROUP = 1000


@dataclass(frozen=True)
class ProtectedGroups:
    """The groups that the fairness checks would judge: by column and label, the held-out rows."""

    members: dict[str, dict[str, np.ndarray]]
    not_judged: list[str]
    adverse: bool

    @classmethod
    def of(cls, roles: Roles, rows: Rows, held_out: np.ndarray, adverse: bool) -> Self:
        fewest, special, found = roles.params.validation.smallest_group, roles.mapped("special"), {}
        for name in roles.listed("protected"):
            parts = groups_of(rows.frame[name], special.get(name))
            held = {label: own[held_out[own]] for label, own in parts}
            found[name] = {label: own for label, own in held.items() if len(own) >= fewest}
        members = {name: groups for name, groups in found.items() if len(groups) > 1}
        return cls(members, [name for name in found if name not in members], adverse)

    def impact(self, cases: Cases) -> Impact | None:
        """`cases` are all the training rows, decided. None if no column can be judged, or one
        has no favoured case."""
        found = []
        for column, groups in self.members.items():
            parts = {label: cases.take(rows) for label, rows in groups.items()}
            rates = {k: share_estimate(own, own.chosen != self.adverse) for k, own in parts.items()}
            worst, *_, best = sorted(rates, key=lambda label: rates[label].value)
            if not rates[best].value:
                return None
            ratio = Measured.of(share_ratio(rates[worst], rates[best]))
            found.append(Impact(ratio=ratio, column=column, group=worst, against=best))
        return min(found, key=lambda one: one.ratio.value, default=None)

    def drivers(self, model: Ensemble, rows: Rows, impact: Impact) -> list[str]:
        """The inputs that count most against the worst-treated group, beside the best-treated."""

        def mean_shares(label: str) -> np.ndarray:
            own = self.members[impact.column][label]
            sample = rows.take(own[sample_rows(len(own), _ROWS_A_GROUP)])
            shares = model.contributions(Values.of(sample.frame, model.inputs))[1][:, :, 0]
            return sample.weight @ shares / sample.weight.sum()

        gaps = mean_shares(impact.group) - mean_shares(impact.against)
        gaps = (gaps if self.adverse else -gaps).clip(0)
        least = min(_LEAST_SHARE * gaps.sum(), gaps.max(initial=0))
        largest = np.argsort(-gaps, kind="stable")[:_MOST_DRIVERS]
        return [model.inputs[at].name for at in largest if gaps[at] >= least and gaps[at] > 0]
