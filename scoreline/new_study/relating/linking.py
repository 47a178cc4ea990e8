"""Find how each related table joins the cases, and add the lookups' columns to them."""

import re
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.names import find_column, snake_case
from scoreline.features.related.defining import Joiner
from scoreline.new_study.asking import ask
from scoreline.new_study.case_time import likely_time
from scoreline.new_study.params_file import inline
from scoreline.new_study.relating import key_fits
from scoreline.new_study.relating.event_time import possible_times, stands_for_months
from scoreline.new_study.relating.key_fits import Evidence, Fit, Key, Side, rights
from scoreline.new_study.survey import Survey, is_date
from scoreline.reading.doubts import Doubt
from scoreline.reading.rules import Reading
from scoreline.reading.sources.fetch import fetched_file

# One guess at a key must share this much more of its values than another, or the user is asked.
_CLEAR_LEAD = 0.2
# A key gives history when this share of the cases has a row before it, or an outcome when after.
_SOME = 0.01
_WHY = {
    Evidence.SAME_ID: "ids of like names",
    Evidence.SAME_NAME: "one name",
    Evidence.FEW_VALUES: "one name",
    Evidence.PART: "one name",
    Evidence.VALUES: "by its values alone",
}


@dataclass
class Linker:
    """`folder` has each table's fetched file, in a folder of its name."""

    survey: Survey
    reading: Reading
    folder: Path
    # For each table: the share of its rows that a sample holds.
    sampled: dict[str, float] = field(default_factory=dict)
    _sides: dict[str, Side] = field(default_factory=dict)
    # The tables that others may join through, each with whether it has a time.
    _parents: dict[str, bool] = field(default_factory=dict)
    _doubts: dict[str, list[Doubt]] = field(default_factory=dict)
    _chained: set[str] = field(default_factory=set)

    def joiner(self, cases: pd.DataFrame, only: str | None = None) -> Joiner:
        params = self.survey.params
        if only is not None:
            params = params.model_copy(update={"related": {only: params.related[only]}})
        files = {name: fetched_file(self.folder / name) for name in params.related}
        return Joiner(params, cases, self.reading, files)

    def link(self) -> None:
        survey, source = self.survey, self.survey.params.source
        name = snake_case(source.table or Path(source.path).stem)
        self._cases = Side.of(name, survey.frame, [self.reading.target])
        waiting = list(survey.params.related)
        for name in waiting:
            self._sides[name] = self._sample(name)
        while waiting:
            # The surest goes first, since a table that joins it may be next.
            ways = [(name, *way) for name in waiting for way in self._ways(name, waiting)]
            if not ways:
                raise self._no_key(waiting[0], [])
            name, parent, found = max(ways, key=self._sureness)
            waiting.remove(name)
            self._link(name, parent, found)

    def _sample(self, name: str) -> Side:
        joiner = self.joiner(self.survey.frame)
        sample = joiner.sample(name)
        rows, self.sampled[name] = sample.table.frame, sample.share
        # A key is read as text, which leaves nothing to doubt.
        doubts = [d for d in sample.table.doubts if not key_fits.is_key_name(d.column or "")]
        self._doubts[name] = doubts
        ask([doubt for doubt in doubts if doubt.column is None], name)
        if joiner.has_same_source(name):
            return Side(name, self._cases.rows, dict(self._cases.columns))
        return Side.of(name, rows)

    def _ways(self, name: str, waiting: list[str]) -> list[tuple[str | None, list[Fit]]]:
        """Each table that it could join, with the columns that fit. None stands for the cases."""
        if self.survey.is_set(f"related.{name}.key"):
            joiner, key = self.joiner(self.survey.frame), self.survey.params.related[name].key
            named = [other for other in self._sides if joiner.named_in(other, key)]
            if set(named) & set(waiting) - {name}:
                return []
            return [(next((other for other in named if other in self._parents), None), [])]
        parents = [None] if self._is_self(name) else [None, *self._parents]
        ways = [(one, key_fits.fits(self._side(one), self._sides[name])) for one in parents]
        return [(one, found) for one, found in ways if found and self._may_join(name, one)]

    def _may_join(self, name: str, parent: str | None) -> bool:
        if parent is None:
            return True
        if possible_times(self._sides[name].rows, self._case_times()):
            return parent not in self._chained or self._parents[parent]
        return self._parents[parent]

    def _sureness(self, way: tuple[str, str | None, list[Fit]]) -> tuple[float, bool, bool]:
        name, parent, found = way
        if not (sound := [fit for fit in found if fit.shared]):
            return -1 if found else np.inf, True, True
        return sound[0].evidence, parent is None, self._sides[name].is_unique([sound[0].right])

    def _side(self, parent: str | None) -> Side:
        return self._cases if parent is None else self._sides[parent]

    def _is_self(self, name: str) -> bool:
        return self._sides[name].rows is self._cases.rows

    def _case_times(self) -> pd.Series | None:
        time = likely_time(self.survey)
        return None if time is None else self.survey.frame[time]

    def _link(self, name: str, parent: str | None, found: list[Fit]) -> None:
        survey, side, where = self.survey, self._sides[name], f"related.{name}"
        times = self._times(name)
        found = [fit for fit in found if fit.right not in times]
        if survey.is_set(f"{where}.key"):
            key = self._given_key(name, parent)
        else:
            key = self._key(name, parent, found, bool(times))
        # An id with dated rows has events, even if each goes with one case, as a mailing does.
        has_events = (
            bool(times) and not survey.is_set(f"{where}.key") and self._case_times() is not None
        )
        is_unique = side.is_unique(rights(key[:1] if has_events else key))
        if is_unique and not self._is_timed(name, parent, key, times):
            times = []
        self._settle(name, key, is_spare=bool(parent) and is_unique and not times)
        if len(times) > 1:
            options = " or ".join(f"--set {where}.time={time}" for time in times)
            raise UserError(f"When does a row of {name} become known?\nAdd {options}")
        self._choose_key(name, parent, key, "a lookup" if is_unique and not times else "")
        if times:
            self._choose_time(name, times[0])
        if times and parent is None and not survey.is_set(f"{where}.key"):
            self._give_history(name, key, found, times[0])
        if is_unique and not times and parent is None:
            self._join(name)
        elif times or not is_unique:
            self._parents[name] = bool(times)
            self._chained |= {name} if parent else set()

    def _settle(self, name: str, key: Key, is_spare: bool) -> None:
        """A lookup of events, such as products, is not worth a question about each column."""
        doubts = [doubt for doubt in self._doubts[name] if doubt.column not in rights(key)]
        if not is_spare or self.survey.is_set("columns.exclude"):
            ask([] if self._is_self(name) else doubts, name)
        else:
            columns = [f"{name}.{doubt.column}" for doubt in doubts]
            self.survey.extend("columns.exclude", columns, "unclear how to read it")

    def _times(self, name: str) -> list[str]:
        rows, entry = self._sides[name].rows, self.survey.params.related[name]
        if self.survey.is_set(f"related.{name}.time"):
            return [find_column(t, list(rows), f"related.{name}.time") for t in [entry.time] if t]
        times = self._case_times()
        if self._is_self(name) and times is not None and times.name in rows:
            return [str(times.name)]
        return possible_times(rows, times)

    def _given_key(self, name: str, parent: str | None) -> Key:
        where, key = f"related.{name}.key", self.survey.params.related[name].key
        ours, theirs = list(self._side(parent).rows), list(self._sides[name].rows)
        bare = self.joiner(self.survey.frame).named_in(parent, key) if parent else {}
        return tuple(
            Fit(
                find_column(bare.get(left, left), ours, where),
                find_column(right, theirs, where),
                Evidence.SAME_ID,
                shared=0,
                overlap=0,
            )
            for left, right in key.items()
        )

    def _key(self, name: str, parent: str | None, found: list[Fit], is_dated: bool) -> Key:
        left, right = self._side(parent), self._sides[name]
        sound = [fit for fit in found if fit.shared]
        if self._is_self(name):
            # Every column fits itself, so the table's name may say which is meant.
            words = set(map(key_fits.subject, name.split("_")))
            sound = [fit for fit in sound if key_fits.subject(fit.left) in words] or sound
        best = self._best(name, parent, sound, found)
        if not is_dated or right.is_unique([best.right]):
            key = key_fits.lookup_key(left, right, best, sound)
        else:
            key = None if self._is_self(name) else key_fits.finer_key(left, right, best, sound)
        has_own_id = any(map(key_fits.is_key_name, right.columns))
        is_weak = best.evidence <= (Evidence.FEW_VALUES if has_own_id else Evidence.PART)
        if is_weak and (is_dated or key is None):
            raise self._no_key(name, [])
        return key or (best,)

    def _best(self, name: str, parent: str | None, sound: list[Fit], found: list[Fit]) -> Fit:
        strangers = [fit for fit in found if not fit.shared]
        if not sound or (strangers and sound[0].evidence < Evidence.SAME_NAME):
            raise self._no_key(name, strangers, parent)
        level = [fit for fit in sound if fit.evidence == sound[0].evidence]
        if sound[0].evidence != Evidence.VALUES:
            level = [fit for fit in level if fit.right == sound[0].right]
        close = max(fit.overlap for fit in level) - _CLEAR_LEAD
        if len(rivals := [fit for fit in level if fit.overlap > close]) > 1:
            keys = (f"related.{name}.key={inline(self._written(parent, (f,)))}" for f in rivals)
            options = " or ".join(f"--set {shlex.quote(key)}" for key in keys)
            raise UserError(f"{name} could be joined in several ways.\nAdd {options}")
        return rivals[0]

    def _no_key(self, name: str, strangers: list[Fit], parent: str | None = None) -> UserError:
        text = f"Nothing shows how {name} joins the cases."
        for fit in strangers[:1]:
            sides = (self._side(parent).values(fit.left), self._sides[name].values(fit.right))
            ours, theirs = (listing(values[:3].to_pylist()) for values in sides)
            text += f" Its {fit.right} ({theirs}) shares no value with {fit.left} ({ours})."
        return UserError(
            f"{text}\nIts columns: {listing(list(self._sides[name].rows))}.\n"
            f"Add --set 'related.{name}.key={{COLUMN_OF_THE_CASES: ITS_COLUMN}}'"
        )

    def _is_timed(self, name: str, parent: str | None, key: Key, times: list[str]) -> bool:
        """Whether a table with one row a key holds events: its rows came after their cases."""
        if self.survey.is_set(f"related.{name}.time") or self._gives_outcome(name):
            return True
        if self._is_self(name):
            return False
        if parent is not None:
            return not self._parents[parent]
        return any(self._share(name, key, time, earlier=False) > _SOME for time in times)

    def _gives_outcome(self, name: str) -> bool:
        target = self.survey.params.target
        return bool(target.within and re.search(rf"\b{name}\b", target.derive or "", re.I))

    def _share(self, name: str, key: Key, time: str, earlier: bool) -> float:
        """Of the cases, those with a row before them; or else with one after their day."""
        times, rows = self._case_times(), self._sides[name].rows
        if times is None or is_date(times) != is_date(rows[time]):
            return float(earlier)
        ours, theirs = key_fits.matched(self._cases, self._sides[name], key)
        edges = (
            rows[time][theirs >= 0].groupby(theirs[theirs >= 0]).agg("min" if earlier else "max")
        )
        edge = edges.reindex(ours).set_axis(times.index)
        if earlier:
            return float((edge < times).mean())
        return float(((edge.dt.floor("D") if is_date(edge) else edge) > times).mean())

    def _written(self, parent: str | None, key: Key) -> dict[str, str]:
        def written(left: str) -> str:
            table, column = self._side(parent).columns[left]
            return f"{table}.{column}" if parent or column != left else left

        return {written(fit.left): fit.right for fit in key}

    def _choose_key(self, name: str, parent: str | None, key: Key, what: str) -> None:
        if self.survey.is_set(f"related.{name}.key"):
            return
        why = _WHY[key[0].evidence]
        if self.sampled[name] == 1:
            served = key_fits.shares(self._side(parent), self._sides[name], key)[0]
            why += f"; {served:.0%} of {f'the rows of {parent}' if parent else 'cases'} have a row"
        why = f"{what}: {why}" if what else why
        self.survey.choose(f"related.{name}.key", self._written(parent, key), why)

    def _choose_time(self, name: str, time: str) -> None:
        why = "events: only those from before a case count for it"
        self.survey.choose(f"related.{name}.time", time, why)
        if stands_for_months(self._sides[name].rows[time]) and not self._is_self(name):
            why = "its dates are months, and a month is known only once it is over"
            self.survey.choose(f"related.{name}.delay", "1 month", why)

    def _give_history(self, name: str, key: Key, found: list[Fit], time: str) -> None:
        """A loan has no arrears before it starts, but its borrower may have."""
        ids = [(fit,) for fit in found if fit.shared and fit.evidence == Evidence.SAME_ID]
        keys = (one for one in [key, *ids] if self._share(name, one, time, earlier=True) > _SOME)
        if (wider := next(keys, key)) == key:
            return
        survey, past = self.survey, f"past_{name}"
        if not self._gives_outcome(name):
            self._choose_key(name, None, wider, "")
        elif past not in survey.params.related and not survey.is_set("history"):
            entry = survey.raw["related"][name] | {"key": self._written(None, wider)}
            why = f"{name} again, by the key under which a case has earlier rows"
            survey.choose(f"related.{past}", entry, why)
            shutil.copytree(self.folder / name, self.folder / past)
            self.sampled[past] = self.sampled[name]

    def _join(self, name: str) -> None:
        joiner = self.joiner(self.survey.frame, only=name)
        joiner.refuse_unmatched(joiner.join())
        added = joiner.tables[name].table.added_names
        self.survey.frame, self.survey.looked_up = joiner.cases, [*self.survey.looked_up, *added]
        keys = {n: (name, added[n]) for n in Side.of(name, joiner.cases[list(added)]).columns}
        selves = [other for other in self._sides if self._is_self(other)]
        self._cases = Side(self._cases.name, joiner.cases, self._cases.columns | keys)
        for other in selves:
            self._sides[other].rows = joiner.cases
