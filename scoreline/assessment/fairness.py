"""How each group of a protected or segment column fares, and which inputs stand in for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoreline.assessment import levels
from scoreline.assessment.checks import Check, CheckContext, Finding, Limit, Scope
from scoreline.assessment.evidence import Audited, Group, Measured, Proxy
from scoreline.assessment.parts import Partition, part_of
from scoreline.assessment.quality import Standard, decay_limit
from scoreline.core.schema import Validate
from scoreline.statistics import formulas
from scoreline.statistics.disclosure import FEWEST_PEOPLE
from scoreline.statistics.intervals import (
    Z_95,
    Estimate,
    effective_rows,
    estimate,
    share_estimate,
    share_ratio,
)
from scoreline.statistics.metrics import Cases

_ERROR_GAP = Limit(0.10, 0.20, is_share=True)
_PROXY = Limit(0.5)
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
    parts: Partition
    cases: Cases
    context: CheckContext
    settings: Validate

    @cached_property
    def _groups(self) -> list[_Members]:
        groups = []
        for label, rows in self.parts:
            inside = self.cases.take(rows)
            share = inside.weight.sum() / self.cases.weight.sum()
            groups.append(_Members(label, inside, estimate(self.context.metric, inside), share))
        return groups

    @cached_property
    def _compared(self) -> list[_Members]:
        return [
            one
            for one in self._groups
            if len(one.cases.y) >= FEWEST_PEOPLE or one.label not in self._small
        ]

    @cached_property
    def _small(self) -> set[str]:
        fewest = self.settings.smallest_group
        return {one.label for one in self._groups if len(one.cases.y) < fewest}

    def run(self, standard: Standard | None, proxies: list[Proxy]) -> tuple[Audited, list[Check]]:
        calibration, quality = [], []
        for one in self._compared:
            scope = self._scope(one.label)
            calibration += levels.level_findings(
                one.cases, self.cases, self.context, scope, one.share
            )
            quality += [standard.finding(one.cases, one.quality, scope)] if standard else []
        checks = self._decisions() if self.context.task.name == "binary" else []
        weakest = decay_limit(self.context.metric, 3, can_fail=False)
        checks += [
            self._check("fairness.*.calibration", levels.IN_A_PART, calibration),
            Check("fairness.*.proxies", _PROXY, self._proxy(proxies), self.name),
            self._check("segments.*.quality", weakest, quality),
        ]
        return Audited(
            name=self.name,
            label=self.context.label(self.name),
            role="protected" if self.protected else "segment",
            groups=[self._described(one) for one in self._groups],
            proxies=[one for one in proxies[:_MOST_PROXIES] if one.strength >= _WEAKEST_PROXY],
        ), checks

    def _described(self, group: _Members) -> Group:
        cases, impact = group.cases, self._impacts.get(group.label)
        is_small = group.label in self._small
        approval = false_positives = false_negatives = None
        if self.context.task.name == "binary":
            approval = Measured.of(share_estimate(cases, self.context.approved(cases)))
            false_positives, false_negatives = (
                Measured.of(share_estimate(alike, alike.chosen != alike.y))
                for alike in (cases.take(cases.y == 0), cases.take(cases.y == 1))
            )
        return Group(
            **dict(part_of(group.label, cases, self.cases, group.quality, self.context)),
            too_small=is_small,
            approval=approval,
            adverse_impact=Measured.of(impact) if impact and not is_small else None,
            false_positive_rate=false_positives,
            false_negative_rate=false_negatives,
        )

    def _scope(self, group: str) -> Scope:
        return Scope("group", (group,), self.name)

    def _check(self, kind: str, limit: Limit, findings: list[Finding]) -> Check:
        """A small group is never judged or quoted, but one past the limit stands in the way of a
        pass."""
        judged = [one for one in findings if self._small.isdisjoint(one.scope.labels)]
        if not judged:
            return Check(kind, limit, [Finding("few_groups", {"column": self.name})], self.name)
        doubts = [
            Finding("small_group", scope=one.scope, figure=one.figure)
            for one in findings
            if not self._small.isdisjoint(one.scope.labels) and limit.is_passed_by(one)
        ]
        return Check(kind, limit, judged + doubts, self.name)

    def _large(self, rates: list[_Rate]) -> list[_Rate]:
        return [rate for rate in rates if rate.group not in self._small]

    def _decisions(self) -> list[Check]:
        gap = round(1 - self.settings.adverse_impact, 9)
        impact, errors = Limit(gap, gap, ideal=1, side=-1), _ERROR_GAP
        if not self.protected:
            impact, errors = replace(impact, fail=None), replace(errors, fail=None)
        return [
            self._check("fairness.*.adverse_impact", impact, self._adverse_impact()),
            self._check("fairness.*.errors", errors, self._errors()),
        ]

    @cached_property
    def _approvals(self) -> list[_Rate]:
        groups = self._compared if self.context.task.name == "binary" else []
        return [_Rate.of(one.label, one.cases, self.context.approved(one.cases)) for one in groups]

    @cached_property
    def _impacts(self) -> dict[str, Estimate]:
        """Each group's approval rate over the best judged group's, if anyone is approved."""
        best = max(self._large(self._approvals), key=lambda rate: rate.value, default=None)
        return {
            one.group: Estimate(1, 1, 1, 0)
            if one is best
            else share_ratio(one.estimate, best.estimate)
            for one in self._approvals
            if best is not None and best.value
        }

    def _adverse_impact(self) -> list[Finding]:
        large, findings = self._large(self._approvals), []
        if not self._impacts:
            return [Finding("none_favoured")] if large else []
        best, least = max(large, key=lambda rate: rate.value), self.settings.adverse_impact
        for rate in (one for one in self._approvals if one is not best):
            impact = self._impacts[rate.group]
            finding = Finding(
                "impact",
                {"value": rate.value, "expected": best.value, "best": best.group, "least": least},
                self._scope(rate.group),
                figure=impact.value,
                p_value=rate.p_value(best, len(large)),
                error=(impact.value - impact.low) / Z_95,
                # The four-fifths rule flags a protected group, whatever chance could explain.
                at_least="watch" if self.protected and round(impact.value, 9) < least else "pass",
            )
            findings.append(finding)
        return findings

    def _errors(self) -> list[Finding]:
        """The error that harms: the unfavourable decision, for a case that did not merit it."""
        context, rates = self.context, []
        for one in self._compared:
            deserving = one.cases.take(context.deserving(one.cases))
            if len(deserving.y) >= _FEWEST_DESERVING:
                rates.append(_Rate.of(one.label, deserving, ~context.approved(deserving)))
        large = self._large(rates)
        best = min(large, key=lambda rate: rate.value, default=None)
        return [
            Finding(
                "wrongly_flagged" if context.policy.adverse else "wrongly_passed_over",
                {"value": rate.value, "expected": best.value, "best": best.group},
                self._scope(rate.group),
                figure=rate.value - best.value,
                p_value=rate.p_value(best, len(large)),
                error=np.hypot(rate.error, best.error),
            )
            for rate in rates
            if best is not None and rate is not best
        ]

    def _proxy(self, proxies: list[Proxy]) -> list[Finding]:
        """The strength is already net of chance."""
        return [
            Finding(
                "proxy",
                {"column": self.name},
                figure=row.strength,
                p_value=0,
                error=self.context.learned_from**-0.5,
                part=row.name,
            )
            for row in proxies[: int(self.protected)]
        ]
