"""What each column is made from, and so which carry something that must not be used."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.splitting.recodings import Coding
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Rows, sample_rows

_COMPARED_ROWS = 5000
ROLE_WORDS = {
    "id": "an id",
    "time": "the date of the case",
    "weight": "the sample weight",
    "benchmark": "a benchmark score",
    "protected": "protected",
    "exclude": "excluded",
}


@dataclass(frozen=True)
class Lineage:
    rows: Rows
    roles: Roles
    features: Features
    history: History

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
        reasons = {name: f"it is {ROLE_WORDS[key]}" for name, key in listed.items()}
        reasons = self.history.barred | reasons
        # To protect "over 60" is not to protect the age that it is made from.
        exempt = set(listed).union(*map(self.parts, listed))
        for name in sorted(set(parts).union(*parts.values()) - exempt):
            if name in self._people and (why := self._as_copy(name, listed)):
                reasons[name] = why
        found = {}
        for name, own in parts.items():
            used = sorted(own & listed.keys()) or sorted(own & reasons.keys())
            if used and name not in listed:
                found[name] = f"it is made from {used[0]}, and {reasons[used[0]]}"
        # A lookup's key does not make its protected column, but may stand for it. The lookup's
        # other columns are judged each for itself, so this comes after what they are made from.
        keys_of_lookups = {key for one in self.history.looked_up.values() for key in one.other_key}
        for name in sorted(keys_of_lookups & exempt & parts.keys() - listed.keys()):
            if why := self._as_copy(name, listed):
                found.setdefault(name, why)
        return {name: why for name in parts if (why := found.get(name) or reasons.get(name))}

    def _as_copy(self, name: str, listed: dict[str, str]) -> str | None:
        own = Coding(self._people[name])
        for other, key in listed.items():
            original = self._codings.setdefault(other, Coding(self._people[other]))
            if own.recodes(original) if key == "protected" else own.copies(original):
                verb = "copies" if own.copies(original) else "recodes"
                return f"it {verb} {other}, which is {ROLE_WORDS[key]}"
        return None

    @cached_property
    def _codings(self) -> dict[str, Coding]:
        return {}

    @cached_property
    def _people(self) -> pd.DataFrame:
        """Anything that is fixed for a person would seem to fix the rest of her rows."""
        firsts = first_rows(self.rows)
        return self.rows.frame.iloc[firsts[sample_rows(len(firsts), _COMPARED_ROWS)]]


def first_rows(rows: Rows) -> np.ndarray:
    """One row a person. Groups that are too few to be people are no reason to drop rows."""
    if rows.groups is not None:
        firsts = np.flatnonzero(~pd.Index(rows.groups).duplicated())
        if len(firsts) >= 50:
            return firsts
    return np.arange(len(rows))
