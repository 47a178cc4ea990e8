"""How each group of a protected or segment column fares, its proxies, and the age check."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from scoreline.assessment.calibration import IN_A_PART, level_findings
from scoreline.assessment.checks import Check, CheckContext, Finding, Limit, Scope
from scoreline.assessment.parts import GroupFigures, Partition
from scoreline.assessment.quality import Standard, decay_limit
from scoreline.columns.sensitive import holds_ages
from scoreline.columns.vocabulary import says
from scoreline.core.inputs import as_number
from scoreline.core.names import snake_case
from scoreline.core.schema import Validate
from scoreline.core.stored import Figure, Result
from scoreline.model.file import ModelFile, final_columns
from scoreline.statistics import formulas
from scoreline.statistics.disclosure import FEWEST_PEOPLE
from scoreline.statistics.intervals import (
    Z_95,
    Estimate,
    effective_rows,
    share_estimate,
    share_ratio,
)
from scoreline.statistics.metrics import Cases

_ERROR_GAP = Limit(0.10, 0.20, is_share=True)
_PROXY = Limit(0.5)
_MOST_PROXIES, _WEAKEST_PROXY, _FEWEST_DESERVING = 5, 0.1, 20
_OLDER = 62
# People of this age apply, even if none did in training.
_OLDEST_TRIED = 80
# Anything over this is no age in years.
_OLDEST = 120
# Bands that end under this are of the age of something else, such as an account.
_YOUNGEST = 15
# Without the cases' dates, the youngest people are taken to have just come of age.
_ADULT = 18
# Numbers outside these are no calendar years.
_FIRST_YEAR, _LAST_YEAR = 1880, 2100
_DAYS_A_YEAR = 365.25
# The rise in the odds, or in the share flagged. Any penalty is forbidden, so these are next to 0.
_PENALTY = Limit(0.002, 0.01, is_share=True)


class Group(GroupFigures):
    too_small: bool
    # The rest are for binary tasks.
    approval: Estimate | None = None
    adverse_impact: Estimate | None = None
    false_positive_rate: Estimate | None = None
    false_negative_rate: Estimate | None = None


class Proxy(Result):
    name: str
    label: str
    strength: Figure


class Audited(Result):
    name: str
    label: str
    role: Literal["protected", "segment"]
    groups: list[Group]
    proxies: list[Proxy]


class Fairness(Result):
    adverse_impact_limit: float
    smallest_group: int
    metric: str
    columns: list[Audited]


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
        impacts, checks = self._decisions() if context.task.name == "binary" else ({}, [])
        groups = {label: self._described(label, impacts.get(label)) for label in self._groups}
        for label, own in self._compared.items():
            scope, share = self._scope(label), own.weight.sum() / self.cases.weight.sum()
            calibration += level_findings(own, self.cases, context, scope, share)
            quality += [standard.finding(own, groups[label].quality, scope)] if standard else []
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
            groups=list(groups.values()),
            proxies=[one for one in proxies[:_MOST_PROXIES] if one.strength >= _WEAKEST_PROXY],
        ), checks

    def _described(self, label: str, impact: Estimate | None) -> Group:
        cases, is_small = self._groups[label], label in self._small
        group = Group.of(label, cases, self.context, too_small=is_small)
        if self.context.task.name == "binary":
            group.approval = share_estimate(cases, self.context.approved(cases))
            group.adverse_impact = None if is_small else impact
            group.false_positive_rate, group.false_negative_rate = (
                share_estimate(alike, alike.chosen != alike.y)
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


@dataclass(frozen=True)
class _Age:
    # In years, or a band's label.
    age: int | str
    is_older: bool
    # What the column holds at that age: one value, or one a case.
    value: Any
    # Whether the year of the cases had to be guessed.
    is_rough: bool = False


def age_checks(file: ModelFile, frame: pd.DataFrame, weight: np.ndarray) -> list[Check]:
    """Does the model hold it against a person that she is 62 or over?

    US Regulation B (12 CFR 1002.6(b)(2)) lets a credit model use age only if it scores those of 62
    and over at least as well as the younger age that it scores best. Older people's other inputs
    can hide a penalty from a comparison of groups, so the same cases are scored at every age.

    One check for each column of ages that reaches an adverse decision. `frame` is featurized.
    """
    if file.task.name != "binary" or not file.policy.adverse:
        return []
    final = final_columns(file.task, file.champion, file.policy)
    named = sorted({*file.required, *final} & {*frame})
    found = {name: ages for name in named if (ages := _ages(file, frame, name))}
    return [
        _age_check(file, frame, weight, name, ages)
        for name, ages in found.items()
        # An age worked out from a date of birth moves with it.
        if not (file.features.sources([name]) - {name}) & found.keys()
    ]


def _ages(file: ModelFile, frame: pd.DataFrame, name: str) -> list[_Age]:
    column, names = frame[name], [name, snake_case(file.labels.get(name, name))]
    column = column[~column.isin(file.features.special.get(name, []))]
    of_birth = any(says(one, "birth") for one in names) and name != file.time
    if of_birth and (born := _calendar_years(column)) is not None:
        return _births(file, frame, name, born)
    if column.dtype.kind not in "fi":
        return _bands(column) if any(holds_ages(column.rename(one)) for one in names) else []
    # Days are counted from birth, or back to it.
    for unit in (1.0, _DAYS_A_YEAR, -_DAYS_A_YEAR):
        called = ["age"] if of_birth and unit != 1 else names
        if any(holds_ages((column / unit).rename(one)) for one in called):
            return [_Age(age, age >= _OLDER, age * unit) for age in _years(column / unit)]
    return []


def _calendar_years(column: pd.Series) -> pd.Series | None:
    """Dates as years with a fraction, and years as they are. None for any other column."""
    if column.dtype.kind == "M":
        return 1970 + pd.Series(as_number(column), column.index) / _DAYS_A_YEAR
    is_years = column.dtype.kind in "fi" and _FIRST_YEAR <= column.median() <= _LAST_YEAR
    return column if is_years else None


def _births(file: ModelFile, frame: pd.DataFrame, name: str, born: pd.Series) -> list[_Age]:
    """`born` is the column of dates or years of birth, in calendar years."""
    now = _present(file, frame, name, born)
    is_rough = now is None
    if now is None:
        now = pd.Series(born.quantile(0.99) + _ADULT, frame.index)

    def birth(age: int) -> pd.Series:
        if frame[name].dtype.kind != "M":
            return now // 1 - age
        days = (now - age - 0.5 - 1970) * _DAYS_A_YEAR
        return pd.to_datetime(days.round(3), unit="D").dt.round("s").astype(frame[name].dtype)

    return [_Age(age, age >= _OLDER, birth(age), is_rough) for age in _years(now - born)]


def _present(file: ModelFile, frame: pd.DataFrame, name: str, born: pd.Series) -> pd.Series | None:
    """Each case's calendar year: by its time, or by an age that is worked out from `name`."""
    if file.time and (now := _calendar_years(frame[file.time])) is not None:
        return now
    for made in file.features.names:
        is_number = made in frame and frame[made].dtype.kind in "fi"
        if is_number and name in file.features.sources([made]) and holds_ages(frame[made]):
            return pd.Series((born + frame[made]).median(), frame.index)
    return None


def _years(ages: pd.Series) -> range:
    low, high = ages.quantile([0.01, 0.99])
    if not 0 <= low <= high <= _OLDEST:
        return range(0)
    return range(int(low), max(int(high), _OLDEST_TRIED) + 1)


def _bands(column: pd.Series) -> list[_Age]:
    """Labels such as "25-34" and "65+". The last band holds the older ages, wherever it starts."""
    numbers = {label: re.findall(r"\d+", str(label)) for label in column.dropna().unique()}
    bands = sorted((np.mean([*map(int, n)]), int(n[-1]), k) for k, n in numbers.items() if n)
    if len(bands) < 2 or bands[0][1] < _YOUNGEST:
        return []
    return [
        _Age(str(label), top >= _OLDER or label == bands[-1][2], label) for _, top, label in bands
    ]


def _age_check(
    file: ModelFile, frame: pd.DataFrame, weight: np.ndarray, name: str, ages: list[_Age]
) -> Check:
    if all(age.is_older for age in ages):
        return Check("fairness.*.older", _PENALTY, [Finding("none_younger", part=name)], name)
    # Ages by 2: the mean log-odds and the share flagged. A rule on age moves only the second.
    means = np.array([np.average(_scored(file, frame, name, age), 1, weight) for age in ages])
    is_older = np.array([[age.is_older] for age in ages])
    worst = np.where(is_older, means, -np.inf).argmax(axis=0)
    best = np.where(is_older, np.inf, means).argmin(axis=0)
    gaps = means[worst, [0, 1]] - means[best, [0, 1]]
    by = int(gaps[0] <= 0 < gaps[1])
    older, younger = ages[worst[by]], ages[best[by]]
    # What columns.monotone would need, where the column is itself a numeric input.
    direction = None
    if any(item.name == name and item.type == "number" for item in file.champion.inputs):
        direction = "increasing" if np.mean(older.value) < np.mean(younger.value) else "decreasing"
    kind, penalty = ("age_decision", gaps[1]) if by else ("age_score", np.expm1(gaps[0]))
    # The model's answer to a change of age is a fact about it.
    finding = Finding.exact(kind, penalty, older=older, younger=younger, direction=direction)
    return Check("fairness.*.older", _PENALTY, [finding.saying(column=name)], name)


def _scored(file: ModelFile, frame: pd.DataFrame, name: str, age: _Age) -> np.ndarray:
    """2 by cases: each one's log-odds at that age, and whether it is then flagged."""
    features, changed = file.features, frame.assign(**{name: age.value})
    if isinstance(age.value, str):
        changed[name] = changed[name].astype("category")
    # A feature that took a column's place has left nothing to compute it from again.
    following = [
        one
        for one in features.names
        if name in (read := features.sources([one])) and not read & {*features.names}
    ]
    changed = features.only(following).apply(changed)
    scores = file.champion.scores_of(changed, file.task)
    verdicts = file.policy.verdicts(file.task.predict(scores), changed)
    return np.stack([scores[:, 0], verdicts.flagged])
