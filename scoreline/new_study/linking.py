"""Find how each related table joins the cases, and add the lookups' columns to them."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from scoreline.columns.record import is_date, is_whole
from scoreline.columns.vocabulary import says
from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import as_number
from scoreline.core.names import column_key, find_column, snake_case
from scoreline.core.schema import TaskName
from scoreline.features.compiling import derive_outcome
from scoreline.features.related.defining import Joiner
from scoreline.features.related.tables import RelatedRows
from scoreline.features.spans import A_DAY
from scoreline.new_study.case_time import likely_time, names_period, trails
from scoreline.new_study.key_matches import Evidence, Key, Pairing, Side, is_key_name
from scoreline.new_study.survey import AS_A_RULE, NEARLY_ALL, SLIPS, Survey
from scoreline.reading.doubts import Doubt
from scoreline.reading.rules import Reading
from scoreline.reading.sources.fetch import fetched_file
from scoreline.splitting.split_methods import days_of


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
    for name, column in rows.drop(columns=place).items() if len(tied) else ():
        if not (is_whole(column) or is_date(column)) or tied.duplicated([*place, name]).any():
            continue
        groups = rows.groupby(place, observed=True)[name].agg(["min", "max", "size"])
        steps = (groups["min"] - groups["max"].groupby(key, observed=True).shift()).dropna()
        # Where no key has rows at two times, only the whole table can show a rise.
        rises = (steps > steps * 0).mean() if len(steps) else column.rank().corr(rows[time].rank())
        counts = is_whole(column) and (groups["max"] - groups["min"] + 1 == groups["size"]).all()
        if counts or rises > AS_A_RULE:
            return str(name)
    return None


class Linker:
    """`link` chooses each related table's key and time. Once the cases' time is chosen, `join`
    joins them as a run will. `folder` has each table's fetched file, in a folder of its name."""

    def __init__(self, survey: Survey, reading: Reading, folder: Path) -> None:
        self._survey, self._reading, self._folder = survey, reading, folder
        self._own_columns, source = list(survey.frame), survey.params.source
        name = snake_case(source.table or Path(source.path).stem)
        self._cases = Side.of(name, survey.frame, reading.target)
        self._sides: dict[str, Side] = {}
        self._doubts: dict[str, list[Doubt]] = {}
        # The tables that others may join through, each with the one that it joins itself.
        self._parents: dict[str, str | None] = {}
        # Unknown for now, if they are to come from a lookup.
        self._case_times: pd.Series | None = None

    def link(self) -> None:
        waiting = list(self._survey.params.related)
        self._sides = {name: self._sample(name) for name in waiting}
        while waiting:
            self._case_times = self._survey.frame.get(likely_time(self._survey))
            # The surest goes first, since a table that joins it may be next.
            if not (ways := [way for name in waiting for way in self._ways(name, waiting)]):
                raise self._pairing(waiting[0], None).no_key()
            given = [way for way in ways if self._is_set(way.right.name, "key")]
            way = given[0] if given else max(ways, key=lambda way: way.sureness)
            waiting.remove(way.right.name)
            self._link(way)

    def join(self) -> tuple[Joiner, RelatedRows]:
        """It also works out `target.derive`, so that `init` can choose as it does for a column."""
        survey = self._survey
        timed = [name for name, entry in survey.params.related.items() if entry.time]
        if timed and survey.roles.time is None:
            raise UserError(
                f"The rows of {listing(timed)} have a time, so each case needs one too: only "
                "earlier rows may count for it. Add --set columns.time=COLUMN"
            )
        joiner = self._joiner(survey.frame[self._own_columns])
        given = joiner.join(self._folder.parent)
        for name in timed:
            usual = joiner.tables[name].table.time_scale.precisions[:1]
            if usual and usual[0] != A_DAY:
                why = "a row tells of the period that its time begins, and counts once that is over"
                survey.choose(f"related.{name}.precision", str(usual[0]), why)
        if survey.params.target.derive:
            self._add_outcome(joiner, given)
        return joiner, given

    def _add_outcome(self, joiner: Joiner, given: RelatedRows) -> None:
        """Only the cases that have an outcome stay, since the choices to come are about them."""
        survey, params = self._survey, self._survey.params

        def derived_for(task: TaskName) -> tuple:
            return derive_outcome(params.target.model_copy(update={"task": task}), joiner, given)

        if survey.is_set("target.task") or params.target.positive:
            outcome, derived = derived_for(params.target.task)
        else:
            try:
                outcome, derived = derived_for("regression")
            except UserError:
                # It gives labels. Any other fault is found again.
                outcome, derived = derived_for("multiclass")
        frame = survey.frame.assign(**outcome.columns(derived))
        survey.frame = frame[frame[outcome.name].notna()].reset_index(drop=True)
        if survey.frame.empty and derived.is_open.any():
            raise UserError(
                f"target.within: no case has an outcome, since the related rows end less than "
                f"{outcome.within} after them. Shorten the window, or bring later rows."
            )
        survey.barred |= outcome.row_columns - set(survey.roles.listed("allow"))

    def _joiner(self, cases: pd.DataFrame, only: str | None = None) -> Joiner:
        params = self._survey.params
        if only is not None:
            params = params.model_copy(update={"related": {only: params.related[only]}})
        files = {name: fetched_file(self._folder / name) for name in params.related}
        return Joiner(params, cases, self._reading, files)

    def _is_set(self, name: str, key: str) -> bool:
        return self._survey.is_set(f"related.{name}.{key}")

    def _sample(self, name: str) -> Side:
        joiner = self._joiner(self._survey.frame)
        sample, share = joiner.sample(name)
        doubts = sample.doubts
        self._survey.ask_about([doubt for doubt in doubts if doubt.column is None], name)
        # A key is read as text, which leaves nothing to doubt.
        self._doubts[name] = [doubt for doubt in doubts if not is_key_name(str(doubt.column))]
        if joiner.has_same_source(name):
            return Side(name, self._cases.rows, dict(self._cases.columns))
        return replace(Side.of(name, sample.frame), share=share)

    def _pairing(self, name: str, parent: str | None) -> Pairing:
        left = self._cases if parent is None else self._sides[parent]
        return Pairing(parent, left, self._sides[name])

    def _ways(self, name: str, waiting: list[str]) -> list[Pairing]:
        """With each table that it could join now."""
        related = self._survey.params.related
        if self._is_set(name, "key"):
            joiner = self._joiner(self._survey.frame)
            named = [other for other in self._sides if joiner.named_in(other, related[name].key)]
            if set(named) & set(waiting) - {name}:
                return []
            return [self._pairing(name, next((n for n in named if n in self._parents), None))]
        ways = [self._pairing(name, None)]
        for parent, grandparent in () if ways[0].is_self else self._parents.items():
            # A lookup may join any events, and events a table that joins the cases.
            is_dated = possible_times(self._sides[name].rows, self._case_times)
            if related[parent].time or (is_dated and grandparent is None):
                ways.append(self._pairing(name, parent))
        return [way for way in ways if way.matches]

    def _link(self, way: Pairing) -> None:
        survey, name, times = self._survey, way.right.name, self._times(way)
        is_given = self._is_set(name, "key")
        key = self._given_key(way) if is_given else way.key(times)
        theirs = list(key.values())
        # An id with dated rows has events, even if each goes with one case, as a mailing does.
        by_id = times and not is_given and self._case_times is not None
        is_unique = way.right.is_unique(*(theirs[:1] if by_id else theirs))
        times = self._times_of_events(way, key, times) if is_unique else times
        is_lookup = is_unique and not times
        doubts = [doubt for doubt in self._doubts[name] if doubt.column not in theirs]
        # A lookup of events, such as products, is not worth a question about each column.
        if is_lookup and way.parent and not survey.is_set("columns.exclude"):
            columns = survey.not_allowed([f"{name}.{doubt.column}" for doubt in doubts])
            survey.extend("columns.exclude", columns, "unclear how to read it")
            doubts = [doubt for doubt in doubts if f"{name}.{doubt.column}" not in columns]
        if doubts and not way.is_self:
            survey.ask_about(doubts, name)
            survey.stop_at_questions()
        if len(times) > 1:
            answers = ({f"related.{name}.time": time} for time in times)
            survey.ask(f"When does a row of {name} become known?", *answers)
            survey.stop_at_questions()
        if not is_given:
            self._choose_key(way, key, "a lookup: " if is_lookup else "")
        for time in times:
            why = "events: only those from before a case count for it"
            why += "; for a lookup, set null" if is_unique else ""
            survey.choose(f"related.{name}.time", time, why)
            if order := possible_order(way.right.rows, theirs, time):
                survey.choose(
                    f"related.{name}.order", order, "it puts rows of the same time in order"
                )
            if not (is_given or way.parent):
                self._give_history(way, key, time)
        if not is_lookup:
            self._parents[name] = way.parent
        elif way.parent is None:
            self._add_lookup(name)

    def _times(self, way: Pairing) -> list[str]:
        name, rows = way.right.name, way.right.rows
        if self._is_set(name, "time"):
            time = self._survey.params.related[name].time
            return [find_column(time, list(rows), f"related.{name}.time")] if time else []
        if way.is_self:
            return [] if self._case_times is None else [str(self._case_times.name)]
        return possible_times(rows, self._case_times)

    def _given_key(self, way: Pairing) -> Key:
        name = way.right.name
        where, key = f"related.{name}.key", self._survey.params.related[name].key
        bare = self._joiner(self._survey.frame).named_in(way.parent, key) if way.parent else {}
        ours = (find_column(bare.get(left, left), list(way.left.rows), where) for left in key)
        theirs = (find_column(right, list(way.right.rows), where) for right in key.values())
        return dict(zip(ours, theirs, strict=True))

    def _times_of_events(self, way: Pairing, key: Key, times: list[str]) -> list[str]:
        """For a table with one row a key: none, unless its rows came after their cases."""
        name, case_times = way.right.name, self._case_times
        if self._is_set(name, "time") or self._gives_outcome(name):
            return times
        if way.parent is not None:
            return [] if self._survey.params.related[way.parent].time else times
        if way.is_self or case_times is None:
            return []

        def often_follows(time: str) -> bool:
            last = way.times_of(key, time, "max").dropna()
            return bool((days_of(last) > as_number(case_times[last.index])).mean() > 1 - NEARLY_ALL)

        # To date a row by its last change would hide just those that the outcome has changed.
        times = [time for time in times if not says(time, "modified")]
        # A date that nearly every row has is the row's own. If it follows the case, so did the row.
        filled = [time for time in times if way.right.rows[time].notna().mean() >= NEARLY_ALL]
        return list(filter(often_follows, filled))

    def _gives_outcome(self, name: str) -> bool:
        target = self._survey.params.target
        return bool(target.within and re.search(rf"\b{name}\b", target.derive or "", re.I))

    def _choose_key(self, way: Pairing, key: Key, why: str = "") -> None:
        name, first = way.right.name, next(iter(key.items()))
        match = next(one for one in way.matches if (one.left, one.right) == first)
        if match.evidence == Evidence.SAME_ID and (doubt := way.false_ids(match)):
            self._survey.ask(doubt, {f"related.{name}.key": way.written(key)})
        words = {Evidence.SAME_ID: "ids of like names", Evidence.VALUES: "by its values alone"}
        why += words.get(match.evidence, "one name")
        if way.right.share == 1:
            whose = f"the rows of {way.parent}" if way.parent else "cases"
            why += f"; {way.shares(key)[0]:.0%} of {whose} have a row"
        self._survey.choose(f"related.{name}.key", way.written(key), why)

    def _give_history(self, way: Pairing, key: Key, time: str) -> None:
        """A loan has no arrears before it starts, but its borrower may have."""
        name, survey, case_times = way.right.name, self._survey, self._case_times
        if case_times is None or is_date(case_times) != is_date(way.right.rows[time]):
            return
        ids = [{one.left: one.right} for one in way.sound if one.evidence == Evidence.SAME_ID]
        least, past = SLIPS * way.right.share, f"past_{name}"
        keys = (
            k for k in [key, *ids] if (way.times_of(k, time, "min") < case_times).mean() > least
        )
        if (wider := next(keys, key)) == key:
            return
        if not self._gives_outcome(name):
            self._choose_key(way, wider)
        elif past not in survey.params.related and not survey.is_set("history"):
            entry = survey.raw["related"][name] | {"key": way.written(wider)}
            why = f"{name} again, by the key under which a case has earlier rows"
            survey.choose(f"related.{past}", entry, why)
            shutil.copytree(self._folder / name, self._folder / past)

    def _add_lookup(self, name: str) -> None:
        survey, joiner = self._survey, self._joiner(self._survey.frame, only=name)
        joiner.refuse_unmatched(joiner.join())
        added = joiner.tables[name].table.added_names
        survey.frame, survey.looked_up = joiner.cases, [*survey.looked_up, *added]
        for side in [side for side in self._sides.values() if side.rows is self._cases.rows]:
            side.rows = joiner.cases
        self._cases.rows = joiner.cases
        keys = Side.of(name, joiner.cases[list(added)]).columns
        self._cases.columns |= {key: (name, added[key]) for key in keys}
