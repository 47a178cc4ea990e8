"""What each column is made from, and so which carry something that must not be used."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoreline.columns.record import DECLARED, Origin
from scoreline.columns.sensitive import is_known
from scoreline.core.inputs import as_number
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.splitting.people import first_rows
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Rows, sample_rows

# A recoding may disagree this often, as a share of what unrelated columns would: typing errors.
_SLIPS = 0.05
# Unrelated columns must be expected to disagree this often, or agreeing proves nothing.
_EVIDENCE = 12
# From this rank correlation, two columns say all but the same.
RANK_CORRELATION = 0.995
# Merging the labels of a finer column, as a region does postcodes, leaves little of it.
_MOST_MERGED = 30
_COMPARED_ROWS = 5000


@dataclass(frozen=True)
class Coding:
    """A column, on rows that are each of another person. Its methods tell whether it is another
    column under a different name, code, unit or banding."""

    column: pd.Series

    @cached_property
    def is_quantity(self) -> bool:
        return self.column.dtype.kind in "fiM"

    @cached_property
    def codes(self) -> np.ndarray:
        """In the order of a quantity, and -1 for blanks."""
        values = as_number(self.column) if self.is_quantity else self.column
        return pd.factorize(values, sort=self.is_quantity)[0]

    @cached_property
    def _order(self) -> np.ndarray:
        return in_order_of(self.codes, np.arange(len(self.codes)))

    def fixes(self, other: "Coding") -> bool:
        """Whether rows that are alike in this column are alike in the other. Blanks are tried as
        a value, and as cells that one of the two merely lacks."""
        order = self._order
        filled = order[(self.codes[order] >= 0) & (other.codes[order] >= 0)]
        tries = [order] + [filled] * (len(order) / 2 <= len(filled) < len(order))
        return any(self._agree(self.codes[rows], other.codes[rows]) for rows in tries)

    def _agree(self, own: np.ndarray, other: np.ndarray) -> bool:
        alike = own[1:] == own[:-1]
        if self.is_quantity and alike.mean() < 0.5:
            # Where few values repeat, the next larger is as alike as can be.
            alike[:] = True
        by_chance = alike.sum() * (1 - ((np.bincount(other + 1) / len(other)) ** 2).sum())
        slips = (other[1:] != other[:-1])[alike].sum()
        return bool(alike.mean() >= 0.5 and by_chance >= _EVIDENCE and slips <= _SLIPS * by_chance)

    def copies(self, other: "Coding") -> bool:
        """Whether the two say the same."""
        return (self.fixes(other) and other.fixes(self)) or self._ranks_as(other)

    def recodes(self, other: "Coding") -> bool:
        """Whether this copies the other, spells it out as a title does a sex, or merges its values
        as bands do an age."""
        merges = (other.is_quantity or other.codes.max() < _MOST_MERGED) and other.fixes(self)
        return merges or self.fixes(other) or self._ranks_as(other)

    def _ranks_as(self, other: "Coding") -> bool:
        both = (self.codes >= 0) & (other.codes >= 0)
        is_enough = both.sum() >= max(_EVIDENCE, len(both) / 2)
        if not (self.is_quantity and other.is_quantity and is_enough):
            return False
        own, theirs = (ranks_of(one.codes[both]) - (both.sum() - 1) / 2 for one in (self, other))
        spread = np.linalg.norm(own) * np.linalg.norm(theirs)
        return bool(spread and abs(own @ theirs) >= RANK_CORRELATION * spread)


def ranks_of(values: np.ndarray) -> np.ndarray:
    """From 0, with ties at their middle. Blanks come last."""
    _, places, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (sizes.cumsum() - (sizes + 1) / 2)[places]


def in_order_of(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`rows` sorted by their `values`. They are shuffled first, since neighbours in a sorted file
    are alike for other reasons."""
    shuffled = np.random.default_rng(0).permutation(rows)
    return shuffled[np.argsort(values[shuffled], kind="stable")]


@dataclass(frozen=True)
class Lineage:
    rows: Rows
    roles: Roles
    features: Features
    history: History

    def origin(self, name: str) -> Origin:
        if name == self.roles.target and self.roles.params.target.derive:
            return "derived outcome"
        if name in self.features.names:
            return "feature"
        if name in self.history.looked_up:
            return "lookup"
        return "history" if name in self.history.names else "file"

    def parts(self, name: str) -> set[str]:
        """The raw columns, history and other features that go into a column."""
        features = self.features
        steps = [feature.step for feature in features.features if feature.name == name]
        used = features.program.needed(steps) if steps else []
        parts = features.sources([name]) | {f.name for f in features.features if f.step in used}
        return (parts | self.history.sources(parts)) - {name}

    def raw_parts(self, name: str) -> list[str]:
        return sorted(self.history.sources(self.features.sources([name])) - {name})

    def carrying(self, names: Iterable[str], *keys: str) -> dict[str, str]:
        """Those of `names` that copy, or are made from, a column under these keys of `columns`.
        Each has its reason. What related tables and a derived outcome bar always counts."""
        listed = {name: key for key in reversed(keys) for name in self.roles.listed(key)}
        if not (listed or self.history.barred):
            return {}
        parts = {name: self.parts(name) for name in names}
        reasons = {name: f"it is {DECLARED[key][1]}" for name, key in listed.items()}
        reasons = self.history.barred | reasons
        # To protect "over 60" is not to protect the age that it is made from.
        exempt = set(listed).union(*map(self.parts, listed))
        reasons |= self._copies(set(parts).union(*parts.values()) - exempt, listed)
        found = {
            name: f"it is made from {used[0]}, and {reasons[used[0]]}"
            for name, own in parts.items()
            if name not in listed and (used := sorted(own & listed.keys() or own & reasons.keys()))
        }
        # A lookup's key does not make its protected column, but may stand for it. The lookup's
        # other columns are judged each for itself, so this comes after what they are made from.
        keys_of_lookups = {key for one in self.history.looked_up.values() for key in one.other_key}
        found = self._copies(keys_of_lookups & exempt - listed.keys(), listed) | found
        return {name: why for name in parts if (why := found.get(name) or reasons.get(name))}

    def telling_duration(self, names: Iterable[str]) -> dict[str, str]:
        """Those of `names` that are the duration, go into it, or are made from any of these."""
        if (duration := self.rows.task.duration) is None:
            return {}
        known = {self.roles.time, *self.roles.listed("allow")}
        parts = (part for part in self.parts(duration) if part not in known)
        reasons = dict.fromkeys(parts, f"the duration {duration} is made from it")
        reasons[duration] = "it is the duration"
        found = {}
        for name in names:
            if name in reasons:
                found[name] = reasons[name]
            elif used := sorted(self.parts(name) & reasons.keys()):
                found[name] = f"it is made from {used[0]}, and {reasons[used[0]]}"
        return found

    def _copies(self, names: set[str], listed: dict[str, str]) -> dict[str, str]:
        """Those of `names` that repeat a column `listed` with its key, each with the reason.
        `columns.allow` overrides a recoding, which is inferred, but not a copy."""
        found: dict[str, str] = {}
        people, allowed = self._people, self.roles.listed("allow")
        for other, key in listed.items():
            # To mark where a sex is unknown is not to tell anybody's.
            known = is_known(people[other]) if key == "protected" else slice(None)
            original = Coding(people[other][known])
            for name in names.intersection(people) - found.keys():
                own = Coding(people[name][known])
                if own.copies(original):
                    found[name] = f"it copies {other}, which is {DECLARED[key][1]}"
                elif key == "protected" and name not in allowed and own.recodes(original):
                    found[name] = f"it recodes {other}, which is protected"
        return found

    @cached_property
    def _people(self) -> pd.DataFrame:
        """Anything that is fixed for a person would seem to fix the rest of her rows."""
        firsts = first_rows(self.rows)
        return self.rows.frame.iloc[firsts[sample_rows(len(firsts), _COMPARED_ROWS)]]
