"""How each group of a protected or segment column fares, and which inputs stand in for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoreline.assessment.calibration import IN_A_PART, level, level_findings
from scoreline.assessment.checks import Check, CheckContext, Finding, Limit, Scope
from scoreline.assessment.evidence import Audited, Group, Measured, Proxy
from scoreline.assessment.parts import Partition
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


class _Rate:
    """A share within one group."""

    def __init__(self, group: str, cases: Cases, hits: np.ndarray) -> None:
        self.group, self.estimate = group, share_estimate(cases, hits)
        self.value, self.rows = self.estimate.value, effective_rows(cases, hits)
        self.error = formulas.share_error(self.value, _ERROR_GAP.watch, self.rows)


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
    def _groups(self) -> dict[str, Cases]:
        return {label: self.cases.take(rows) for label, rows in self.parts}

    @cached_property
    def _small(self) -> set[str]:
        fewest = self.settings.smallest_group
        return {label for label, own in self._groups.items() if len(own.y) < fewest}

    @cached_property
    def _compared(self) -> dict[str, Cases]:
        fewest = min(FEWEST_PEOPLE, self.settings.smallest_group)
        return {label: own for label, own in self._groups.items() if len(own.y) >= fewest}

    def run(self, standard: Standard | None, proxies: list[Proxy]) -> tuple[Audited, list[Check]]:
        context, calibration, quality = self.context, [], []
        qualities = {label: estimate(context.metric, own) for label, own in self._groups.items()}
        for label, own in self._compared.items():
            scope, share = self._scope(label), own.weight.sum() / self.cases.weight.sum()
            calibration += level_findings(own, self.cases, context, scope, share)
            quality += [standard.finding(own, qualities[label], scope)] if standard else []
        impacts, checks = self._decisions() if context.task.name == "binary" else ({}, [])
        # The strength is already net of chance.
        facts, error = {"column": self.name}, context.learned_from**-0.5
        closest = [
            Finding("proxy", facts, figure=one.strength, p_value=0, error=error, part=one.name)
            for one in proxies[:1]
        ]
        weakest = decay_limit(context.metric, 3, can_fail=False)
        checks += [
            self._check("fairness.*.calibration", IN_A_PART, calibration),
            Check("fairness.*.proxies", _PROXY, closest if self.protected else [], self.name),
            self._check("segments.*.quality", weakest, quality),
        ]
        return Audited(
            name=self.name,
            label=context.label(self.name),
            role="protected" if self.protected else "segment",
            groups=[self._described(k, found, impacts.get(k)) for k, found in qualities.items()],
            proxies=[one for one in proxies[:_MOST_PROXIES] if one.strength >= _WEAKEST_PROXY],
        ), checks

    def _described(self, label: str, quality: Estimate, impact: Estimate | None) -> Group:
        cases, is_small = self._groups[label], label in self._small
        own = level(cases, self.context)
        group = Group(label=label, quality=Measured.of(quality), too_small=is_small, **own)
        if self.context.task.name == "binary":
            group.approval = Measured.of(share_estimate(cases, self.context.approved(cases)))
            group.adverse_impact = Measured.of(impact) if impact and not is_small else None
            group.false_positive_rate, group.false_negative_rate = (
                Measured.of(share_estimate(alike, alike.chosen != alike.y))
                for alike in (cases.take(cases.y == 0), cases.take(cases.y == 1))
            )
        return group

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

    def _decisions(self) -> tuple[dict[str, Estimate], list[Check]]:
        gap = round(1 - self.settings.adverse_impact, 9)
        impact, errors = Limit(gap, gap, ideal=1, side=-1), _ERROR_GAP
        if not self.protected:
            impact, errors = replace(impact, fail=None), replace(errors, fail=None)
        impacts, findings = self._adverse_impact()
        return impacts, [
            self._check("fairness.*.adverse_impact", impact, findings),
            self._check("fairness.*.errors", errors, self._errors()),
        ]

    def _against_best(self, kind: str, rate: _Rate, best: _Rate, groups: int) -> Finding:
        """The best of the `groups` was picked after looking, so any could have taken its place."""
        chance = formulas.same_share(best.value, rate.value, best.rows, rate.rows) * groups / 2
        facts = {"value": rate.value, "expected": best.value, "best": best.group}
        return Finding(kind, facts, self._scope(rate.group), p_value=chance)

    def _adverse_impact(self) -> tuple[dict[str, Estimate], list[Finding]]:
        """Each group's approval rate over the best judged group's, if anyone is approved."""
        rates = [_Rate(k, own, self.context.approved(own)) for k, own in self._compared.items()]
        large = [rate for rate in rates if rate.group not in self._small]
        best = max(large, key=lambda rate: rate.value, default=None)
        if best is None or not best.value:
            return {}, [Finding("none_favoured")] if large else []
        least, findings = self.settings.adverse_impact, []
        impacts = {best.group: Estimate(1, 1, 1, 0)}
        for rate in (one for one in rates if one is not best):
            impact = impacts[rate.group] = share_ratio(rate.estimate, best.estimate)
            finding = replace(
                self._against_best("impact", rate, best, len(large)).saying(least=least),
                figure=impact.value,
                error=(impact.value - impact.low) / Z_95,
                # The four-fifths rule flags a protected group, whatever chance could explain.
                at_least="watch" if self.protected and round(impact.value, 9) < least else "pass",
            )
            findings.append(finding)
        return impacts, findings

    def _errors(self) -> list[Finding]:
        """The error that harms: the unfavourable decision, for a case that did not merit it."""
        adverse, rates = self.context.policy.adverse, []
        for label, own in self._compared.items():
            deserving = own.take(own.y != adverse)
            if len(deserving.y) >= _FEWEST_DESERVING:
                rates.append(_Rate(label, deserving, ~self.context.approved(deserving)))
        large = [rate for rate in rates if rate.group not in self._small]
        best = min(large, key=lambda rate: rate.value, default=None)
        kind = "wrongly_flagged" if adverse else "wrongly_passed_over"
        return [
            replace(
                self._against_best(kind, rate, best, len(large)),
                figure=rate.value - best.value,
                error=np.hypot(rate.error, best.error),
            )
            for rate in rates
            if best is not None and rate is not best
        ]
