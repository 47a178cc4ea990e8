"""Search the candidates, and the champion without the inputs that drive its gap, out of fold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from scoreline.assessment.parts import groups_of
from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import Values
from scoreline.core.params import BLEND
from scoreline.core.schema import Params
from scoreline.core.stored import Result
from scoreline.decision.make_policy import draft_policy, make_policy
from scoreline.decision.number_text import figure, metric_label
from scoreline.features.features import Features
from scoreline.model.model import Ensemble
from scoreline.model.policy import Policy, cut_at
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Rows, sample_rows
from scoreline.statistics.intervals import (
    Difference,
    Estimate,
    difference,
    estimate,
    share_estimate,
    share_ratio,
)
from scoreline.statistics.metrics import Cases, merit
from scoreline.training.candidates import Reason, Trained
from scoreline.training.selection import Contest, Entrant

# Each driver costs one cross-validation, and one with less of the gap than this cannot close it.
_MOST_DRIVERS, _LEAST_SHARE = 4, 0.1
_ROWS_A_GROUP = 1000
# Where one input is not enough, another may stand in for it, so up to this many go in turn.
_MOST_DROPPED = 3
# Trains a candidate of params on the shared folds without these inputs; None if none is left.
Refit = Callable[[str, list[str]], Trained | None]


class Impact(Result):
    """The lowest adverse-impact ratio of any protected group: `group`'s share of favourable
    decisions over that of `against`, the best-treated group of the same column."""

    ratio: Estimate
    column: str
    group: str
    against: str


class Alternative(Result):
    """One model, out of fold. `model` is its name in params, or "blend"."""

    model: str
    without: list[str] = []
    quality: Estimate
    # Paired, against the champion that the study would have had with no requirement.
    change: Difference | None = None
    impact: Impact | None = None
    # Why it cannot be the champion, whatever its ratio.
    barred: str | None = None
    meets: bool
    is_chosen: bool = False

    @property
    def title(self) -> str:
        return f"{self.model} without {' and '.join(self.without)}" if self.without else self.model


class Alternatives(Result):
    """models/selected/fairer.json. The first of `tried` is the champion without the search."""

    required: float
    metric: str
    # Protected columns with fewer than two groups that are large enough to compare.
    not_judged: list[str] = []
    tried: list[Alternative]

    @property
    def chosen(self) -> Alternative:
        return next(one for one in self.tried if one.is_chosen)

    def summary(self) -> str:
        first, chosen = self.tried[0], self.chosen
        line = f"{chosen.title} meets the adverse-impact ratio of {self.required} out of fold"
        line += "." if chosen is first else f", and takes the place of {first.title}."
        unjudged = f" The groups of {listing(self.not_judged)} are too small to be judged."
        return line + unjudged if self.not_judged else line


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
            ratio = share_ratio(rates[worst], rates[best])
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


@dataclass(frozen=True)
class _Option:
    entrant: Entrant
    found: Alternative


@dataclass(frozen=True)
class FairerSearch:
    params: Params
    features: Features
    contest: Contest
    refit: Refit
    required: float

    def run(self) -> tuple[Entrant, Reason, Alternatives]:
        contest, metric = self.contest, self.contest.metric
        usual, reason = contest.winner()
        names = dict.fromkeys([usual.name, *([] if reason == "named" else contest.entrants)])
        options = [self._judged(contest.entrants[one], one, []) for one in names]
        if not options[0].found.meets:
            options += self._without_drivers(options[0])
        standard = contest.held_out(usual)
        for option in options[1:]:
            option.found.change = difference(metric, contest.held_out(option.entrant), standard)
        if not (meeting := {one.found.title: one for one in options if one.found.meets}):
            raise UserError(self._failure([one.found for one in options]))
        chosen = options[0]
        if not chosen.found.meets:
            title, _ = contest.preferred({key: one.entrant for key, one in meeting.items()})
            chosen, reason = meeting[title], "required"
        chosen.found.is_chosen = True
        first, *others = (one.found for one in options)
        others.sort(key=lambda one: -merit(metric, one.quality.value))
        thin, tried = self._groups.not_judged, [first, *others]
        search = Alternatives(required=self.required, metric=metric, not_judged=thin, tried=tried)
        return chosen.entrant, reason, search

    def _without_drivers(self, option: _Option) -> Iterator[_Option]:
        for _ in range(_MOST_DROPPED):
            if option.found.impact is None or option.entrant.is_fixed:
                return
            model, rows = option.entrant.ensemble, self.contest.rows
            drivers = self._groups.drivers(model, rows, option.found.impact)
            tried = [one for name in drivers if (one := self._without(option, name))]
            yield from tried
            usable = [one for one in tried if one.found.impact and not one.found.barred]
            if not usable or any(one.found.meets for one in tried):
                return
            option = max(usable, key=lambda one: cast(Impact, one.found.impact).ratio.value)

    def _without(self, option: _Option, dropped: str) -> _Option | None:
        """A blend's members are each refitted if they use that input, and blended anew."""
        without, members = [*option.found.without, dropped], {}
        for name, member in option.entrant.members.items():
            origin = member.details.origin or name
            if dropped in member.details.inputs:
                if (refitted := self.refit(origin, without)) is None:
                    continue
                name, member = self._name(origin, without), refitted
            members[name] = member
        if not members:
            return None
        contest = replace(self.contest, candidates=members)
        entrant = contest.blend if option.found.model == BLEND else contest.alone(name)
        return self._judged(entrant, option.found.model, without)

    def _name(self, origin: str, without: list[str]) -> str:
        """It names files too, so it is short, and differs from every name in params."""
        name = f"{origin}_without_{'_'.join(without)}"[: len(origin) + 50]
        while name in self.contest.candidates:
            name += "_"
        return name

    @cached_property
    def _groups(self) -> ProtectedGroups:
        rows, held_out = self.contest.rows, self.contest.folds.is_held_out
        params = self.params
        groups = ProtectedGroups.of(Roles.of(params, rows), rows, held_out, params.decision.adverse)
        if not groups.members:
            raise UserError(
                f"params.yaml: select.require cannot be judged: {listing(groups.not_judged)} has "
                f"no two groups of {params.validation.smallest_group:,} rows out of fold. Lower "
                "validate.smallest_group, or add rows."
            )
        return groups

    @cached_property
    def _draft(self) -> Policy:
        return draft_policy(self.params.decision, self.contest.rows, self.features)

    def _before_score(self, entrant: Entrant) -> Cases:
        rows = self.contest.rows
        return self._draft.before_score(rows.cases(entrant.cv), rows.frame)

    def _judged(self, entrant: Entrant, model: str, without: list[str]) -> _Option:
        contest, cases = self.contest, self.contest.held_out(entrant)
        quality = estimate(contest.metric, cases).around(contest.figure(entrant))
        impact, barred = self._impact(contest.finished(entrant))
        if not barred and not estimate("roc_auc", cases).low > 0.5:
            barred = "it ranks no better than chance"
        meets = not barred and impact is not None and round(impact.ratio.value, 9) >= self.required
        found = Alternative(
            model=model,
            without=without,
            quality=quality,
            impact=impact,
            barred=barred,
            meets=meets,
        )
        return _Option(entrant, found)

    def _impact(self, champion: Entrant) -> tuple[Impact | None, str | None]:
        """Under the policy that `decide` would give it; and why it is no champion, if it is not."""
        held, cases = self.contest.folds.is_held_out, self._before_score(champion)
        points = champion.ensemble.points if champion.has_points else None
        try:
            policy = make_policy(self.params.decision, self._draft, cases.take(held), points)
        except UserError as error:
            return None, str(error).removeprefix("params.yaml: ").partition(". ")[0].rstrip(".")
        decided = policy.decided(cases, self.contest.rows.frame)
        by_score = decided.chosen[held if cases.ruled is None else held & (cases.ruled < 0)]
        # To treat everyone alike is perfectly even, and no use.
        barred = "its score gives every case one decision" if len(set(by_score)) < 2 else None
        return self._groups.impact(decided), barred

    def _failure(self, tried: list[Alternative]) -> str:
        metric = self.contest.metric
        lines = [
            f"params.yaml: select.require.adverse_impact is {self.required}, but no model reaches "
            "it out of fold:"
        ]
        for one in tried:
            outcome = one.barred or (_in_words(one.impact) if one.impact else "no case is favoured")
            quality = f"{metric_label(metric)} {figure(metric, one.quality.value)}"
            lines.append(f"  {one.title} ({quality}): {outcome}")
        cases = self._before_score(self.contest.blend)
        if cases.ruled is not None:
            lenient = cut_at(cases, 1.0 if self._draft.adverse else -1.0)
            if alone := self._groups.impact(lenient):
                lines.append(f"  decision.rules alone: {_in_words(alone)}")
        advice = "Try a more lenient decision, other models or other inputs, or lower the ratio."
        return "\n".join([*lines, advice])


def _in_words(impact: Impact) -> str:
    return (
        f'ratio {impact.ratio.value:.3f}, where {impact.column} is "{impact.group}" against '
        f'"{impact.against}"'
    )
