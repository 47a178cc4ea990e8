"""How each group of a protected or segment column fares, and which inputs stand in for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoreline.analysis.number_text import percent
from scoreline.analysis.validation import formulas, levels
from scoreline.analysis.validation.checks import Check, Finding, Limit
from scoreline.analysis.validation.decay import Standard, decay_limit
from scoreline.analysis.validation.evidence import Audited, Group, Measured, Proxy
from scoreline.analysis.validation.parts import Parts, part_of
from scoreline.analysis.validation.phrases import Terms
from scoreline.core.schema import Validate
from scoreline.statistics.estimates import (
    Z_95,
    Estimate,
    effective_rows,
    share_estimate,
    share_ratio,
)
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import Cases

_ERROR_GAP = Limit(0.10, 0.20, measure="the difference", is_share=True)
_PROXY = Limit(0.5, measure="the association")
_MOST_PROXIES, _WEAKEST_PROXY, _FEWEST_DESERVING = 5, 0.1, 20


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

    @property
    def error(self) -> float:
        return formulas.share_error(self.value, _ERROR_GAP.watch, self.rows)

    def p_value(self, best: "_Rate", groups: int) -> float:
        """The best group was picked after looking, so any other could have taken its place."""
        return formulas.same_share(best.value, self.value, best.rows, self.rows) * groups / 2


@dataclass(frozen=True)
class _Members:
    """The cases of one group."""

    label: str
    cases: Cases
    quality: Estimate
    share: float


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
    def _groups(self) -> list[_Members]:
        groups = []
        for label, rows in self.parts:
            inside = self.cases.take(rows)
            share = inside.weight.sum() / self.cases.weight.sum()
            groups.append(_Members(label, inside, estimate(self.terms.metric, inside), share))
        return groups

    @cached_property
    def _judged(self) -> list[_Members]:
        return [one for one in self._groups if len(one.cases.y) >= self.settings.smallest_group]

    def run(self, standard: Standard | None, proxies: list[Proxy]) -> tuple[Audited, list[Check]]:
        calibration, quality = [], []
        for one in self._judged:
            where = self._where(one.label)
            found = levels.level_findings(one.cases, self.cases, self.terms, where, one.share)
            calibration += [replace(finding, part=one.label) for finding in found]
            if standard:
                decay = standard.finding(one.cases, one.quality, where)
                quality.append(replace(decay, part=one.label))
        checks = self._decisions() if self.terms.task.name == "binary" else []
        weakest = decay_limit(self.terms.metric, 3, can_fail=False)
        checks += [
            self._check("calibration", "Calibration by", levels.IN_A_PART, calibration),
            Check(
                f"fairness.{self.name}.proxies",
                f"Proxies for {self._label}",
                _PROXY,
                self._proxy(proxies),
            ),
            Check(
                f"segments.{self.name}.quality",
                f"Quality by {self._label}",
                weakest,
                quality or self._too_few,
            ),
        ]
        return Audited(
            name=self.name,
            label=self._label,
            role="protected" if self.protected else "segment",
            groups=[self._described(one) for one in self._groups],
            proxies=[one for one in proxies[:_MOST_PROXIES] if one.strength >= _WEAKEST_PROXY],
        ), checks

    def _described(self, group: _Members) -> Group:
        cases, impact = group.cases, self._impacts.get(group.label)
        approval = false_positives = false_negatives = None
        if self.terms.task.name == "binary":
            approval = Measured.of(share_estimate(cases, self.terms.approved(cases)))
            false_positives, false_negatives = (
                Measured.of(share_estimate(alike, alike.chosen != alike.y))
                for alike in (cases.take(cases.y == 0), cases.take(cases.y == 1))
            )
        return Group(
            **dict(part_of(group.label, cases, self.cases, group.quality, self.terms)),
            too_small=len(cases.y) < self.settings.smallest_group,
            approval=approval,
            adverse_impact=Measured.of(impact) if impact else None,
            false_positive_rate=false_positives,
            false_negative_rate=false_negatives,
        )

    def _where(self, group: str) -> str:
        return f'Where {self._label} is "{group}"'

    def _check(self, name: str, title: str, limit: Limit, findings: list[Finding]) -> Check:
        return Check(
            f"fairness.{self.name}.{name}",
            f"{title} {self._label}",
            limit,
            findings or self._too_few,
        )

    @property
    def _too_few(self) -> list[Finding]:
        return [Finding.unmeasured(f"Too few groups of {self._label} are large enough to compare")]

    def _decisions(self) -> list[Check]:
        gap = round(1 - self.settings.adverse_impact, 9)
        impact, errors = Limit(gap, gap, ideal=1, side=-1, measure="the ratio"), _ERROR_GAP
        if not self.protected:
            impact, errors = replace(impact, fail=None), replace(errors, fail=None)
        return [
            self._check("adverse_impact", "Adverse impact by", impact, self._adverse_impact()),
            self._check("errors", "Wrong decisions by", errors, self._errors()),
        ]

    @cached_property
    def _approvals(self) -> list[_Rate]:
        groups = self._judged if self.terms.task.name == "binary" else []
        return [_Rate.of(one.label, one.cases, self.terms.approved(one.cases)) for one in groups]

    @cached_property
    def _impacts(self) -> dict[str, Estimate]:
        """Each judged group's approval rate over the best one's, if anyone is approved."""
        best = max(self._approvals, key=lambda rate: rate.value, default=None)
        return {
            one.group: Estimate(1, 1, 1, 0)
            if one is best
            else share_ratio(one.estimate, best.estimate)
            for one in self._approvals
            if best is not None and best.value
        }

    def _adverse_impact(self) -> list[Finding]:
        if not self._impacts:
            nobody = Finding.unmeasured(
                f"No test case is {self.terms.favourable}, so groups cannot be compared"
            )
            return [nobody] if self._approvals else []
        rates, findings = self._approvals, []
        best = max(rates, key=lambda rate: rate.value)
        for rate in rates:
            impact = self._impacts[rate.group]
            short = round(impact.value, 9) < self.settings.adverse_impact
            # A ratio just under the limit must not be shown as the limit.
            places = 4 if short and round(impact.value, 2) >= self.settings.adverse_impact else 2
            finding = Finding(
                impact.value,
                rate.p_value(best, len(rates)),
                f"{self._where(rate.group)}, {percent(rate.value)} of cases {self.terms.approval}, "
                f"which is {impact.value:.{places}f} times the {percent(best.value)} where it is "
                f'"{best.group}"',
                error=(impact.value - impact.low) / Z_95,
                part=rate.group,
            )
            # The four-fifths rule flags a protected group whatever its size.
            if self.protected and short:
                finding = replace(finding, at_least="watch")
            findings += [] if rate is best else [finding]
        return findings

    def _errors(self) -> list[Finding]:
        """The error that harms: the unfavourable decision, for a case that did not merit it."""
        terms, rates = self.terms, []
        for one in self._judged:
            deserving = one.cases.take(terms.deserving(one.cases))
            if len(deserving.y) >= _FEWEST_DESERVING:
                rates.append(_Rate.of(one.label, deserving, ~terms.approved(deserving)))
        best = min(rates, key=lambda rate: rate.value, default=None)
        who, verb = ("without", "get") if terms.policy.adverse else ("with", "miss")
        return [
            Finding(
                rate.value - best.value,
                rate.p_value(best, len(rates)),
                f"{self._where(rate.group)}, {percent(rate.value)} of cases {who} {terms.event} "
                f'still {verb} the decision "{terms.policy.action}", against '
                f'{percent(best.value)} where it is "{best.group}"',
                error=np.hypot(rate.error, best.error),
                part=rate.group,
            )
            for rate in rates
            if best is not None and rate is not best
        ]

    def _proxy(self, proxies: list[Proxy]) -> list[Finding]:
        """The strength is already net of chance."""
        return [
            Finding(
                row.strength,
                0,
                f"The input that tells most about {self._label} is {row.label}, with an "
                f"association of {row.strength:.2f} out of 1",
                f", so the model can tell {self._label} without being given it",
                error=self.terms.learned_from**-0.5,
                part=row.name,
            )
            for row in proxies[: int(self.protected)]
        ]
