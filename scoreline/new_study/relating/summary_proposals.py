"""Summaries of related events to propose, from names, values and times. No outcome is read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from scoreline.core.errors import listing
from scoreline.core.names import column_key, snake_case
from scoreline.features.related.defining import Joiner
from scoreline.new_study.proposals import sql_name
from scoreline.new_study.relating.event_columns import EventColumn, event_columns
from scoreline.new_study.relating.event_time import written_later
from scoreline.new_study.relating.summary_windows import Windows, choose_windows
from scoreline.new_study.survey import Survey, is_number

# As many as a person will read.
MOST_SUMMARIES = 36
# A rarer label may be one person's name, and its count would be 0 for nearly every case.
_LEAST_SHARE, _LEAST_ROWS = 0.01, 20
_WORDS = {"sum": "total", "mean": "average", "max": "highest", "min": "lowest", "last": "latest"}


@dataclass(frozen=True)
class Proposed:
    name: str
    sql: str
    label: str
    # Where there are too many, those of the lowest ranks stay.
    rank: int
    # The summaries that it is made of, which makes it a feature.
    parts: tuple[str, ...] = ()
    # The column of the cases that it summarises, where the table is their own.
    source: str | None = None


def propose_summaries(
    survey: Survey, joiner: Joiner, sampled: Mapping[str, float]
) -> list[Proposed]:
    """`sampled` has the share of each table's rows that `joiner` holds."""
    if survey.is_set("history"):
        return []
    timed = [name for name in survey.params.related if joiner.tables[name].table.time]
    found = [one for name in timed for one in _for_table(survey, joiner, name, sampled[name])]
    params = survey.params
    taken = set(map(column_key, [*survey.frame, *params.history, *params.features]))
    free = {column_key(one.name): one for one in found if column_key(one.name) not in taken}
    best = sorted(free.values(), key=lambda one: one.rank)[:MOST_SUMMARIES]
    return whole([one for one in free.values() if one in best], survey)


def whole(proposed: list[Proposed], survey: Survey) -> list[Proposed]:
    """Without the features that lack a part, or that the user does not want."""
    names = set() if survey.is_set("features") else {one.name for one in proposed}
    return [one for one in proposed if names.issuperset(one.parts)]


def _for_table(survey: Survey, joiner: Joiner, name: str, sampled: float) -> Iterator[Proposed]:
    table, rows = joiner.tables[name].table, joiner.tables[name].rows
    time, protected = str(survey.roles.time), set(survey.roles.listed("protected"))
    if by := protected & {*table.key, *table.other_key}:
        survey.notes.append(f"No summary of {name} is proposed: {listing(by)} is protected.")
        return
    windows = choose_windows(name, joiner.tables, survey.frame, time, sampled)
    if windows is None:
        survey.notes.append(f"No summary of {name} is proposed: its rows come after their cases.")
        return
    writer = _Writer(name, windows)
    yield from writer.of_rows()
    # The cases' own inputs are known at their time, whatever else their rows hold.
    is_same = joiner.has_same_source(name)
    if not is_same and (later := written_later(rows, str(table.time))):
        survey.notes.append(
            f"Only the rows of {name} are counted. Its {listing(later)} is after {table.time}, so "
            "its other columns may have been filled in later too. Summarise those that were not."
        )
        return
    for place, column in enumerate(event_columns(survey, joiner, name)):
        source = column.name if joiner.is_own(name) else None
        for one in writer.of_column(column):
            # A wide table's last columns give way to other tables' first.
            yield replace(one, source=source, rank=one.rank + place // 8)


@dataclass(frozen=True)
class _Writer:
    table: str
    windows: Windows

    @property
    def noun(self) -> str:
        words = self.table.replace("_", " ")
        return words if words.endswith("s") else f"{words} records"

    def of_rows(self) -> Iterator[Proposed]:
        table, every, windows = self.table, f"{sql_name(self.table)}.*", self.windows
        if windows.is_steady:
            return
        label = f"days since the latest of the {self.noun}"
        yield Proposed(f"{table}_days_since_last", f"days_since_last({every})", label, 0)
        if windows.sees_starts:
            label = f"days since the first of the {self.noun}"
            yield Proposed(f"{table}_days_since_first", f"days_since_first({every})", label, 1)
        yield from self._long_and_short("count", every, "count", f"number of {self.noun}", 0)

    def of_column(self, column: EventColumn) -> Iterator[Proposed]:
        name, long = column.name, self.windows.long
        value, words = f"{sql_name(column.table)}.{sql_name(name)}", name.replace("_", " ")

        def plain(function: str, window: str | None, rank: int) -> Proposed:
            label = f"{_WORDS[function]} {words} of {self.noun}"
            return self._one(function, value, f"{name}_{_WORDS[function]}", label, window, rank)

        def share(condition: str, stem: str, said: str, rank: int) -> Proposed:
            label = f"share of {self.noun} with {said}"
            # A share does not grow with the calendar, so it can take all the rows there are.
            window = long if self.windows.is_steady else None
            return self._one("mean", condition, f"{stem}_share", label, window, rank)

        if column.sort == "amount":
            label = f"total {words} of {self.noun}"
            yield from self._long_and_short("sum", value, f"{name}_total", label, 1)
            yield from (plain("mean", long, 2), plain("max", long, 4))
        elif column.sort == "level":
            yield from (plain("last", long, 1), plain("mean", long, 2))
            yield from (plain("max", long, 3), plain("min", long, 4))
        elif column.sort == "rare":
            yield from (share(f"{value} > 0", name, f"any {words}", 1), plain("max", long, 2))
            yield plain("sum", long, 2)
            if self.windows.short:
                yield plain("sum", self.windows.short, 3)
        elif column.sort == "flag":
            yield share(value, name, words, 1)
            label = f"number of {self.noun} with {words}"
            yield self._one("sum", value, f"{name}_count", label, self.windows.short or long, 2)
        elif column.sort == "many labels":
            label = f"different values of {words} in {self.noun}"
            yield self._one("count", f"DISTINCT {value}", f"{name}_variety", label, long, 2)
        else:
            for place, (literal, text) in enumerate(_labels(column)):
                condition, stem = f"{value} = {literal}", f"{name}_{snake_case(text) or place}"
                label = f"number of {self.noun} with {words} {text}"
                yield self._one("sum", condition, stem, label, long, 1 + place // 2)
                yield share(condition, stem, f"{words} {text}", 4)

    def _long_and_short(
        self, function: str, value: str, stem: str, label: str, rank: int
    ) -> Iterator[Proposed]:
        long = self._one(function, value, stem, label, self.windows.long, rank)
        yield long
        if self.windows.short:
            short = self._one(function, value, stem, label, self.windows.short, rank + 1)
            all_of = f"the last {self.windows.long}" if self.windows.long else "all"
            said = f"{short.label}, as a share of {all_of}"
            name, parts = f"{self.table}_{stem}_recent_share", (short.name, long.name)
            yield short
            yield Proposed(name, " / ".join(map(sql_name, parts)), said, rank + 2, parts)

    def _one(
        self, function: str, value: str, stem: str, label: str, window: str | None, rank: int
    ) -> Proposed:
        name = f"{self.table}_{stem}"
        if window is None:
            so_far = " so far" * (function in ("count", "sum"))
            return Proposed(name, f"{function}({value})", label + so_far, rank)
        size, unit = window.split()
        sql = f"{function}({value}, '{window}')"
        return Proposed(f"{name}_{size}{unit[0]}", sql, f"{label} in the last {window}", rank)


def _labels(column: EventColumn) -> Iterator[tuple[str, str]]:
    """Each as SQL and as text, the rarest first. The commonest is what the others leave."""
    counts = column.values.value_counts().iloc[:0:-1]
    for label in counts.index[counts >= max(_LEAST_SHARE * len(column.values), _LEAST_ROWS)]:
        text = f"{label:.15g}" if is_number(column.values) else str(label)
        # DVC would expand a ${...} in params.yaml.
        if "${" not in text:
            yield text if is_number(column.values) else "'" + text.replace("'", "''") + "'", text
