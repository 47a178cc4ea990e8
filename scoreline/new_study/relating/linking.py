"""Find how each related table joins the cases, and add the lookups' columns to them."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from scoreline.columns.record import is_date, is_whole
from scoreline.columns.vocabulary import says
from scoreline.core.errors import UserError
from scoreline.core.names import column_key, find_column, snake_case
from scoreline.features.related.defining import Joiner
from scoreline.new_study.case_time import likely_time, names_period, trails
from scoreline.new_study.relating import key_fits
from scoreline.new_study.relating.key_fits import Key, KeyEvidence, KeyMatch, Pairing, Side, rights
from scoreline.new_study.survey import Survey, ask
from scoreline.reading.doubts import Doubt
from scoreline.reading.rules import Reading
from scoreline.reading.sources.fetch import fetched_file

# A key gives history when this share of the cases has a row before it.
_SOME = 0.01
# A date that nearly every row has is the row's own. If it often follows the case, so did the row.
_FILLED, _OFTEN = 0.95, 0.05
# An entry number may fall now and then, as where a row was back-dated.
_RISING = 0.9
_WHY = {
    KeyEvidence.SAME_ID: "ids of like names",
    KeyEvidence.SAME_NAME: "one name",
    KeyEvidence.FEW_VALUES: "one name",
    KeyEvidence.PART: "one name",
    KeyEvidence.VALUES: "by its values alone",
}


def possible_times(rows: pd.DataFrame, case_times: pd.Series | None) -> list[str]:
    """The columns that may say when a row became known. Of several, none is the likelier."""
    if case_times is not None and not is_date(case_times):
        periods = [name for name in rows if is_whole(rows[name])]
        same = [name for name in periods if column_key(name) == column_key(str(case_times.name))]
        return same or [name for name in periods if names_period(name)]
    dates = [name for name in rows if is_date(rows[name]) and not says(name, "birth")]
    # The day of the export is the same in every row.
    dates = [name for name in dates if rows[name].nunique() > 1]
    own = [name for name in dates if not says(name, "other_date")] or dates
    # Where every row is closed, those that never closed are missing, and only this date is fair.
    ends = [name for name in dates if says(name, "closing") and rows[name].notna().all()]
    dates = [end for end in ends if any(trails(rows[end], rows[name]) for name in own)] or own
    # A row is whole only at its last step: an order's, once it is shipped.
    return [one for one in dates if not any(trails(rows[other], rows[one]) for other in dates)]


def possible_order(rows: pd.DataFrame, key: list[str], time: str) -> str | None:
    """A column that puts a key's rows of one time in order, if there are such rows.

    It either rises with the time, as an entry number does, or counts such rows one by one.
    """
    place = [*key, time]
    rows = rows.dropna(subset=place).drop_duplicates()
    tied = rows[rows.duplicated(place, keep=False)]
    for name in rows.columns.drop(place) if len(tied) else ():
        if (
            not (is_whole(rows[name]) or is_date(rows[name]))
            or tied.duplicated([*place, name]).any()
        ):
            continue
        groups = rows.groupby(place, observed=True)[name].agg(["min", "max", "size"])
        steps = (groups["min"] - groups["max"].groupby(key, observed=True).shift()).dropna()
        # Where no key has rows at two times, only the whole table can show a rise.
        rises = (
            (steps > steps * 0).mean() if len(steps) else rows[name].rank().corr(rows[time].rank())
        )
        counts = (
            is_whole(rows[name]) and (groups["max"] - groups["min"] + 1 == groups["size"]).all()
        )
        if counts or rises > _RISING:
            return str(name)
    return None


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
    # Unknown for now, if they are to come from a lookup.
    _case_times: pd.Series | None = None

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
            time = likely_time(survey)
            self._case_times = None if time is None else survey.frame[time]
            # The surest goes first, since a table that joins it may be next.
            ways = [way for name in waiting for way in self._ways(name, waiting)]
            if not ways:
                raise self._pairing(waiting[0], None).no_key()
            given = [way for way in ways if self._has_key(way.right.name)]
            way = given[0] if given else max(ways, key=lambda way: way.sureness)
            waiting.remove(way.right.name)
            self._link(way)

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

    def _has_key(self, name: str) -> bool:
        return self.survey.is_set(f"related.{name}.key")

    def _pairing(self, name: str, parent: str | None) -> Pairing:
        left = self._cases if parent is None else self._sides[parent]
        return Pairing(parent, left, self._sides[name])

    def _ways(self, name: str, waiting: list[str]) -> list[Pairing]:
        """With each table that it could join now."""
        if self._has_key(name):
            joiner, key = self.joiner(self.survey.frame), self.survey.params.related[name].key
            named = [other for other in self._sides if joiner.named_in(other, key)]
            if set(named) & set(waiting) - {name}:
                return []
            return [self._pairing(name, next((n for n in named if n in self._parents), None))]
        ways = [self._pairing(name, None)]
        if not ways[0].is_self:
            ways += [self._pairing(name, one) for one in self._parents if self._may_join(name, one)]
        return [way for way in ways if way.fits]

    def _may_join(self, name: str, parent: str) -> bool:
        """A lookup may join any events, and events a table that joins the cases."""
        is_dated = bool(possible_times(self._sides[name].rows, self._case_times))
        return self._parents[parent] or (is_dated and parent not in self._chained)

    def _link(self, way: Pairing) -> None:
        name, times = way.right.name, self._times(way)
        key = self._given_key(way) if self._has_key(name) else way.key(times)
        # An id with dated rows has events, even if each goes with one case, as a mailing does.
        by_id = times and not self._has_key(name) and self._case_times is not None
        is_unique = way.right.is_unique(rights(key[:1] if by_id else key))
        times = self._times_of_events(way, key, times) if is_unique else times
        is_lookup = is_unique and not times
        self._settle(way, key, is_spare=is_lookup and way.parent is not None)
        if len(times) > 1:
            options = " or ".join(f"--set related.{name}.time={time}" for time in times)
            raise UserError(f"When does a row of {name} become known?\nAdd {options}")
        self._choose_key(way, key, is_lookup)
        if times:
            self._choose_time(way, key, times[0], is_unique)
            self._give_history(way, key, times[0])
        if not is_lookup:
            self._parents[name] = bool(times)
            self._chained |= {name} if way.parent else set()
        elif way.parent is None:
            self._join(name)

    def _settle(self, way: Pairing, key: Key, is_spare: bool) -> None:
        """A lookup of events, such as products, is not worth a question about each column."""
        name = way.right.name
        doubts = [doubt for doubt in self._doubts[name] if doubt.column not in rights(key)]
        if is_spare and not self.survey.is_set("columns.exclude"):
            columns = [f"{name}.{doubt.column}" for doubt in doubts]
            self.survey.extend("columns.exclude", columns, "unclear how to read it")
        elif not way.is_self:
            ask(doubts, name)

    def _times(self, way: Pairing) -> list[str]:
        where, rows = f"related.{way.right.name}.time", way.right.rows
        if self.survey.is_set(where):
            time = self.survey.params.related[way.right.name].time
            return [find_column(time, list(rows), where)] if time else []
        if way.is_self:
            return [] if self._case_times is None else [str(self._case_times.name)]
        return possible_times(rows, self._case_times)

    def _given_key(self, way: Pairing) -> Key:
        name = way.right.name
        where, key = f"related.{name}.key", self.survey.params.related[name].key
        bare = self.joiner(self.survey.frame).named_in(way.parent, key) if way.parent else {}
        ours = (find_column(bare.get(left, left), list(way.left.rows), where) for left in key)
        theirs = (find_column(right, list(way.right.rows), where) for right in key.values())
        return tuple(
            KeyMatch(*pair, KeyEvidence.SAME_ID, 0, 0) for pair in zip(ours, theirs, strict=True)
        )

    def _times_of_events(self, way: Pairing, key: Key, times: list[str]) -> list[str]:
        """For a table with one row a key: none, unless its rows came after their cases."""
        name, rows = way.right.name, way.right.rows
        if self.survey.is_set(f"related.{name}.time") or self._gives_outcome(name):
            return times
        if way.parent is not None:
            return [] if self._parents[way.parent] else times
        if way.is_self or (case_times := self._case_times) is None:
            return []
        # To date a row by its last change would hide just those that the outcome has changed.
        times = [time for time in times if not says(time, "modified")]
        filled = [time for time in times if rows[time].notna().mean() >= _FILLED]
        return [time for time in filled if way.later_share(key, time, case_times) > _OFTEN]

    def _gives_outcome(self, name: str) -> bool:
        target = self.survey.params.target
        return bool(target.within and re.search(rf"\b{name}\b", target.derive or "", re.I))

    def _choose_key(self, way: Pairing, key: Key, is_lookup: bool = False) -> None:
        name = way.right.name
        if self._has_key(name):
            return
        if doubt := way.false_keys(key):
            self.survey.ask(doubt, {f"related.{name}.key": way.written(key)})
        why = f"a lookup: {_WHY[key[0].evidence]}" if is_lookup else _WHY[key[0].evidence]
        if self.sampled[name] == 1:
            whose = f"the rows of {way.parent}" if way.parent else "cases"
            why += f"; {key_fits.shares(way.left, way.right, key)[0]:.0%} of {whose} have a row"
        self.survey.choose(f"related.{name}.key", way.written(key), why)

    def _choose_time(self, way: Pairing, key: Key, time: str, is_unique: bool) -> None:
        where = f"related.{way.right.name}"
        why = "events: only those from before a case count for it"
        why += "; for a lookup, set null" if is_unique else ""
        self.survey.choose(f"{where}.time", time, why)
        if order := possible_order(way.right.rows, list(rights(key)), time):
            self.survey.choose(f"{where}.order", order, "it puts rows of the same time in order")

    def _give_history(self, way: Pairing, key: Key, time: str) -> None:
        """A loan has no arrears before it starts, but its borrower may have."""
        name, survey, case_times = way.right.name, self.survey, self._case_times
        if way.parent or self._has_key(name) or case_times is None:
            return
        if is_date(case_times) != is_date(way.right.rows[time]):
            return
        ids = [(fit,) for fit in way.sound if fit.evidence == KeyEvidence.SAME_ID]
        least, past = _SOME * self.sampled[name], f"past_{name}"
        keys = (one for one in [key, *ids] if way.earlier_share(one, time, case_times) > least)
        if (wider := next(keys, key)) == key:
            return
        if not self._gives_outcome(name):
            self._choose_key(way, wider)
        elif past not in survey.params.related and not survey.is_set("history"):
            entry = survey.raw["related"][name] | {"key": way.written(wider)}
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
        selves = [other for other in self._sides if self._pairing(other, None).is_self]
        self._cases = Side(self._cases.name, joiner.cases, self._cases.columns | keys)
        for other in selves:
            self._sides[other].rows = joiner.cases
