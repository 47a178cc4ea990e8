"""How each group of a protected or segment column fares, and which inputs stand in for it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scoreline.assessment import levels
from scoreline.assessment.checks import Check, Finding, Limit
from scoreline.assessment.decay import Standard, decay_limit
from scoreline.assessment.evidence import Audited, Group, Measured, Proxy
from scoreline.assessment.parts import Partition, part_of
from scoreline.assessment.phrases import Terms
from scoreline.core.inputs import Values, as_number
from scoreline.core.names import snake_case
from scoreline.core.schema import Validate
from scoreline.decision.number_text import percent
from scoreline.model.file import ModelFile, final_columns
from scoreline.reading.cells.centuries import is_birth
from scoreline.splitting.ages import holds_ages
from scoreline.statistics import formulas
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
    parts: Partition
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


# Does the model hold it against a person that she is 62 or over?
#
# US Regulation B (12 CFR 1002.6(b)(2)) lets a credit model use age only if it treats those of 62
# and over at least as well as the younger age that it treats best. Older people's other inputs can
# hide a penalty from a comparison of groups, so the same cases are scored at every age.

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
# In shares of the cases decided. Any penalty is forbidden, so these only allow for a stray case.
_PENALTY = Limit(0.002, 0.01, measure="the difference", is_share=True)


@dataclass(frozen=True)
class _Age:
    words: str
    is_older: bool
    # What the column holds at that age: one value, or one a case.
    value: Any


def age_checks(file: ModelFile, frame: pd.DataFrame, weight: np.ndarray) -> list[Check]:
    """One for each column of ages that reaches an adverse decision. `frame` is featurized."""
    if file.task.name != "binary" or not file.policy.adverse:
        return []
    final = final_columns(file.task, file.champion, file.policy)
    named = sorted({*file.required, *final} & {*frame})
    found = {name: ages for name in named if (ages := _ages(file, frame, name))}
    return [
        _check(file, frame, weight, name, ages)
        for name, ages in found.items()
        # An age worked out from a date of birth moves with it.
        if not (file.features.sources([name]) - {name}) & found.keys()
    ]


def _ages(file: ModelFile, frame: pd.DataFrame, name: str) -> list[_Age]:
    column, names = frame[name], [name, snake_case(file.labels.get(name, name))]
    column = column[~column.isin(file.features.special.get(name, []))]
    of_birth = any(map(is_birth, names)) and name != file.time
    if of_birth and (born := _calendar_years(column)) is not None:
        return _births(file, frame, name, born)
    if column.dtype.kind not in "fi":
        return _bands(column) if any(holds_ages(column.rename(one)) for one in names) else []
    # Days are counted from birth, or back to it.
    for unit in (1.0, _DAYS_A_YEAR, -_DAYS_A_YEAR):
        called = ["age"] if of_birth and unit != 1 else names
        if any(holds_ages((column / unit).rename(one)) for one in called):
            return [_Age(str(age), age >= _OLDER, age * unit) for age in _years(column / unit)]
    return []


def _calendar_years(column: pd.Series) -> pd.Series | None:
    """Dates as years with a fraction, and years as they are. None for any other column."""
    if column.dtype.kind == "M":
        return 1970 + pd.Series(as_number(column), column.index) / _DAYS_A_YEAR
    is_years = column.dtype.kind in "fi" and _FIRST_YEAR <= column.median() <= _LAST_YEAR
    return column if is_years else None


def _births(file: ModelFile, frame: pd.DataFrame, name: str, born: pd.Series) -> list[_Age]:
    """`born` is the column of dates or years of birth, in calendar years."""
    now, about = _present(file, frame, name, born), ""
    if now is None:
        now, about = pd.Series(born.quantile(0.99) + _ADULT, frame.index), "about "

    def birth(age: int) -> pd.Series:
        if frame[name].dtype.kind != "M":
            return now // 1 - age
        days = (now - age - 0.5 - 1970) * _DAYS_A_YEAR
        return pd.to_datetime(days.round(3), unit="D").dt.round("s").astype(frame[name].dtype)

    return [_Age(f"{about}{age}", age >= _OLDER, birth(age)) for age in _years(now - born)]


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
        _Age(f'"{label}"', top >= _OLDER or label == bands[-1][2], label) for _, top, label in bands
    ]


def _check(
    file: ModelFile, frame: pd.DataFrame, weight: np.ndarray, name: str, ages: list[_Age]
) -> Check:
    label = file.labels.get(name, name)
    key, title = f"fairness.{name}.older", f"Ages of {_OLDER} and over, by {label}"
    if all(age.is_older for age in ages):
        return Check(key, title, _PENALTY, [Finding.unmeasured(f"No {label} is under {_OLDER}")])
    flagged = [(np.average(_flagged(file, frame, name, a), weights=weight), a) for a in ages]
    worst, older = max((one for one in flagged if one[1].is_older), key=lambda one: one[0])
    best, younger = min((one for one in flagged if not one[1].is_older), key=lambda one: one[0])
    is_number = any(item.name == name and item.type == "number" for item in file.champion.inputs)
    remedy = "decreasing for an age in years"
    if is_number:
        falls_with_age = np.mean(older.value) < np.mean(younger.value)
        remedy = f"{{{name}: {'increasing' if falls_with_age else 'decreasing'}}}"
    finding = Finding(
        worst - best,
        # The model's answer to a change of age is a fact about it, and no matter of chance.
        0,
        f"With their other inputs held, {percent(worst)} of cases get the decision "
        f'"{file.policy.action}" if aged {older.words}, and {percent(best)} if aged '
        f"{younger.words}",
        f", so being {_OLDER} or over counts against a person. Set columns.monotone to {remedy}, "
        f"or add {name} to columns.protected",
        error=0,
    )
    return Check(key, title, _PENALTY, [finding])


def _flagged(file: ModelFile, frame: pd.DataFrame, name: str, age: _Age) -> np.ndarray:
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
    scores = file.champion.scores(Values.of(changed, file.champion.inputs))
    return file.policy.flagged(file.task.predict(scores), changed)
