"""How each group of a protected or segment column fares, and which inputs stand in for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoreline.analysis.number_text import percent
from scoreline.analysis.validation import formulas, levels
from scoreline.analysis.validation.checks import Check, Finding, Limit, Table, shown
from scoreline.analysis.validation.decay import Standard, decay_limit
from scoreline.analysis.validation.parts import Parts, part_row
from scoreline.analysis.validation.phrases import Terms
from scoreline.core.schema import Validate
from scoreline.statistics.estimates import Estimate, effective_rows, share_estimate
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import Cases, ratio

_ERROR_GAP, _PROXY = Limit(0.10, 0.20), Limit(0.5)
_MOST_PROXIES, _WEAKEST_PROXY, _FEWEST_DESERVING = 5, 0.1, 20
_BINARY_ONLY = ("approval", "adverse_impact", "false_positive_rate", "false_negative_rate")


@dataclass(frozen=True)
class _Rate:
    """A share within one group."""

    group: str
    estimate: Estimate
    rows: float

    @classmethod
    def of(cls, group: str, cases: Cases, hits: np.ndarray) -> "_Rate":
        return cls(group, share_estimate(cases, hits), effective_rows(cases, hits))

    @property
    def value(self) -> float:
        return self.estimate.value

    def p_value(self, best: "_Rate", groups: int) -> float:
        """The best group was picked after looking, so any other could have taken its place."""
        return formulas.same_share(best.value, self.value, best.rows, self.rows) * groups / 2


@dataclass(frozen=True)
class Audit:
    """One column. A segment stays an input, so that its groups fare differently can only watch."""

    name: str
    protected: bool
    parts: Parts
    cases: Cases
    terms: Terms
    settings: Validate

    @cached_property
    def _label(self) -> str:
        return self.terms.label(self.name)

    @cached_property
    def _groups(self) -> list[tuple[Cases, Estimate, Table]]:
        groups = []
        for label, rows in self.parts:
            inside = self.cases.take(rows)
            quality = estimate(self.terms.metric, inside)
            row = part_row(label, inside, self.cases, quality, self.terms)
            row["too_small"] = len(rows) < self.settings.smallest_group
            groups.append((inside, quality, row | dict.fromkeys(_BINARY_ONLY)))
        return groups

    @cached_property
    def _judged(self) -> list[tuple[Cases, Estimate, Table]]:
        return [group for group in self._groups if not group[2]["too_small"]]

    def run(self, standard: Standard | None, proxies: list[Table]) -> tuple[Table, list[Check]]:
        calibration, quality = [], []
        for inside, found, row in self._judged:
            where = self._where(row["label"])
            calibration += levels.level_findings(
                inside, self.cases, self.terms, where, row["share"]
            )
            quality += [standard.finding(inside, found, where)] if standard else []
        checks = self._decisions() if self.terms.task.name == "binary" else []
        weakest = decay_limit(self.terms.metric, 3, can_fail=False)
        checks += [
            self._check("calibration", "Calibration by", levels.IN_A_PART, calibration),
            self._check("proxies", "Proxies for", _PROXY, self._proxy(proxies)),
            Check(f"segments.{self.name}.quality", f"Quality by {self._label}", weakest, quality),
        ]
        table = {
            "name": self.name,
            "label": self._label,
            "role": "protected" if self.protected else "segment",
            "groups": [row for *_, row in self._groups],
            "proxies": [
                row for row in proxies[:_MOST_PROXIES] if row["strength"] >= _WEAKEST_PROXY
            ],
        }
        return table, checks

    def _where(self, group: str) -> str:
        return f'Where {self._label} is "{group}"'

    def _check(self, name: str, title: str, limit: Limit, findings: list[Finding]) -> Check:
        return Check(f"fairness.{self.name}.{name}", f"{title} {self._label}", limit, findings)

    def _decisions(self) -> list[Check]:
        for inside, _, row in self._groups:
            row["approval"] = shown(share_estimate(inside, self.terms.approved(inside)))
            for y, key in enumerate(("false_positive_rate", "false_negative_rate")):
                alike = inside.take(inside.y == y)
                row[key] = shown(share_estimate(alike, alike.chosen != y))
        gap = 1 - self.settings.adverse_impact
        impact, errors = Limit(gap, gap, ideal=1, side=-1), _ERROR_GAP
        if not self.protected:
            impact, errors = replace(impact, fail=None), replace(errors, fail=None)
        return [
            self._check("adverse_impact", "Adverse impact by", impact, self._adverse_impact()),
            self._check("errors", "Wrong decisions by", errors, self._errors()),
        ]

    def _adverse_impact(self) -> list[Finding]:
        rates = [_Rate.of(row["label"], c, self.terms.approved(c)) for c, _, row in self._judged]
        best = max(rates, key=lambda rate: rate.value, default=None)
        if best is None or not best.value:
            return []
        findings = []
        for rate, (*_, row) in zip(rates, self._judged, strict=True):
            impact = Estimate(1, 1, 1, 0) if rate is best else _ratio(rate.estimate, best.estimate)
            row["adverse_impact"] = shown(impact)
            finding = Finding(
                impact.value,
                rate.p_value(best, len(rates)),
                f"{self._where(rate.group)}, {percent(rate.value)} of cases {self.terms.approval}, "
                f"which is {impact.value:.2f} times the {percent(best.value)} where it is "
                f'"{best.group}"',
            )
            # The four-fifths rule flags a protected group whatever its size.
            if self.protected and impact.value < self.settings.adverse_impact:
                finding = replace(finding, at_least="watch")
            findings += [] if rate is best else [finding]
        return findings

    def _errors(self) -> list[Finding]:
        """The error that harms: the unfavourable decision, for a case that did not merit it."""
        terms, rates = self.terms, []
        for inside, _, row in self._judged:
            deserving = inside.take(terms.deserving(inside))
            if len(deserving.y) >= _FEWEST_DESERVING:
                rates.append(_Rate.of(row["label"], deserving, ~terms.approved(deserving)))
        best = min(rates, key=lambda rate: rate.value, default=None)
        who, verb = ("without", "get") if terms.policy.adverse else ("with", "miss")
        return [
            Finding(
                rate.value - best.value,
                rate.p_value(best, len(rates)),
                f"{self._where(rate.group)}, {percent(rate.value)} of cases {who} {terms.event} "
                f'still {verb} the decision "{terms.policy.action}", against '
                f'{percent(best.value)} where it is "{best.group}"',
            )
            for rate in rates
            if best is not None and rate is not best
        ]

    def _proxy(self, proxies: list[Table]) -> list[Finding]:
        """The strength is already net of chance."""
        return [
            Finding(
                row["strength"],
                0,
                f"The input that tells most about {self._label} is {row['label']}, with an "
                f"association of {row['strength']:.2f} out of 1",
                f", so the model can tell {self._label} without being given it",
            )
            for row in proxies[: int(self.protected)]
        ]


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """The ratio of two independent shares, from their own intervals (the MOVER method)."""
    product = top.value * bottom.value

    def bound(over: float, under: float, sign: int) -> float:
        above, below = over * (2 * top.value - over), under * (2 * bottom.value - under)
        return ratio(product + sign * max(product**2 - above * below, 0) ** 0.5, below)

    low, high = bound(top.low, bottom.high, -1), bound(top.high, bottom.low, 1)
    return Estimate(top.value / bottom.value, max(low, 0), high, np.nan)
