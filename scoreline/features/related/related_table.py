"""A related table as a model file holds it: how it is read, and how it joins the cases."""

from collections.abc import Collection, Iterable
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from scoreline.core.stored import Stored
from scoreline.features.spans import DAY, Span, TimeScale
from scoreline.reading.rules import Reading


class RelatedTable(Stored):
    name: str
    # A lookup has one row a key, and events have a time. Links have neither: they only lead from
    # the cases to another table's events.
    kind: Literal["lookup", "events", "links"]
    reading: Reading
    # Its own columns that make the key, and those that they must equal.
    key: tuple[str, ...]
    other_key: tuple[str, ...]
    # The table that has `other_key`. None: the cases, with what lookups have added to them.
    parent: str | None = None
    zeros_matter: bool = False
    # The columns that a lookup adds to the cases.
    added: tuple[str, ...] = ()
    time: str | None = None
    delay: Span | None = None
    # The column that puts rows of the same time in order.
    order: str | None = None
    # What its times stand for. Files of format 2 have none: each time is an instant, and if the
    # table is `daily`, no row counts on its own day.
    scale: TimeScale | None = None
    daily: bool = False

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        ruled = {rule.name for rule in self.reading.columns}
        keys_pair_up = 0 < len(self.key) == len(self.other_key)
        if not (keys_pair_up and ruled >= {*self.placing, *self.added}):
            raise ValueError("a related table lacks a column")
        if (self.kind == "events") != (self.time is not None):
            raise ValueError("a related table's time does not suit its kind")
        return self

    @property
    def placing(self) -> list[str]:
        """The columns that say whose a row is, and of when."""
        return [*self.key, *filter(None, [self.time, self.order])]

    @property
    def time_scale(self) -> TimeScale:
        return self.scale or TimeScale()

    @property
    def has_dates(self) -> bool:
        return any(rule.name == self.time and rule.type == "date" for rule in self.reading.columns)

    @property
    def joins_cases(self) -> bool:
        """Whether it is a lookup whose columns become the cases' own."""
        return self.kind == "lookup" and self.parent is None

    @property
    def added_names(self) -> dict[str, str]:
        """The cases' name for each column that it adds, with its own."""
        return {f"{self.name}_{column}": column for column in self.added}

    def qualified(self, column: str) -> str:
        """What summaries call one of its columns."""
        return f"{self.name}.{column}"

    def among(self, qualified: Iterable[str]) -> list[str]:
        """Its own names for those of these columns that are its."""
        pairs = (name.partition(".") for name in qualified)
        return [column for table, _, column in pairs if table == self.name]

    def lookups(
        self, tables: Iterable["RelatedTable"], qualified: Collection[str]
    ) -> list["RelatedTable"]:
        """The lookups that hang on it and hold any of these columns."""
        return [
            other
            for other in tables
            if other.parent == self.name and other.kind == "lookup" and other.among(qualified)
        ]

    def cutoffs(self, times: np.ndarray) -> np.ndarray:
        """For cases at these times: a row is known if its span's last second is before this."""
        known = self.delay.before(times) if self.delay else times
        return known // DAY * DAY if self.daily else known

    def known_window(
        self, times: np.ndarray, span: Span | None
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """Each case's window of known rows: its first second, and the one after its last.

        It ends where the known rows do, so that a delay does not shorten it.
        """
        cutoffs = self.cutoffs(times)
        if span is None:
            return None, cutoffs
        return span.shift(cutoffs, -1) if self.scale else span.before(cutoffs), cutoffs
