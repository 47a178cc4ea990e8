"""Pairs of columns that could join two tables, going by their names and the values they share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import combinations, product
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from scoreline.columns.identifiers import MANY_VALUES, names_case, names_id
from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.columns.vocabulary import ends_in, says, says_only, without
from scoreline.core.errors import UserError, listing
from scoreline.core.names import column_key
from scoreline.features.related.joins import KeyIndex, key_texts
from scoreline.features.related.tables import as_arrow
from scoreline.new_study.survey import AS_A_RULE, MOST, SLIPS, OpenQuestions, Question

# Each column on the left, with its partner on the right.
Key = dict[str, str]
_MOST_PARTS, _PARTS_TRIED = 4, 8
# A spreadsheet writes a long number with six digits, as in 4.00012E+12.
_ROUNDED = r"[1-9]\d{5,}0{6}"
# One guess at a key must share this much more of its values than another, or the user is asked.
_CLEAR_LEAD = 0.2


class Evidence(IntEnum):
    """What speaks for a pair of columns, from the least to the most."""

    PART = 0  # numbers of one name, such as `year`: fit only for part of a lookup's key
    FEW_VALUES = 1  # labels of one name, such as an airport's
    VALUES = 2
    SAME_NAME = 3
    SAME_ID = 4


class Match(NamedTuple):
    """A pair of columns that could join two tables."""

    left: str
    right: str
    evidence: Evidence
    shared: int
    # Of the values in either column, the share that is in both.
    overlap: float


@dataclass
class Side:
    """A table's rows, or a sample of them. Its name tells what a bare `id` is the id of."""

    name: str
    rows: pd.DataFrame
    # Those that may be keys. Each has the table that it came from, and its name there.
    columns: dict[str, tuple[str, str]]
    # The share of the table's rows that are at hand.
    share: float = 1
    _values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, rows: pd.DataFrame, target: str | None = None) -> "Side":
        filled = (n for n in rows if n != target and not is_date(rows[n]) and rows[n].count())
        names = (n for n in filled if is_number(rows[n]) == is_whole(rows[n]))
        return cls(name, rows, {column: (name, column) for column in names})

    def subject_of(self, column: str) -> str:
        table, name = self.columns[column]
        return subject(name) or subject(table)

    def values(self, column: str) -> Any:
        if column not in self._values:
            distinct = pc.unique(self.keys([column])[0])
            self._values[column] = pc.unique(key_texts(distinct, False)).drop_null()
        return self._values[column]

    def keys(self, columns: Iterable[str]) -> list[Any]:
        return list(as_arrow(self.rows, list(columns)).columns)

    def is_unique(self, *columns: str) -> bool:
        """Rows that are exact repeats count once."""
        keyed = self.rows[list(columns)].dropna()
        shared = self.rows.loc[keyed.index[keyed.duplicated(keep=False)]]
        # Where keys truly recur, the first few rows show it.
        parts = (part.drop_duplicates() for part in (shared[:1000], shared))
        return not any(part.duplicated(list(columns)).any() for part in parts)


def is_key_name(name: str) -> bool:
    """Whether a column is named like a key to some table.

    >>> [is_key_name(name) for name in ("customerid", "shop_no", "account", "no_of_loans")]
    [True, True, True, False]
    """
    is_marked = ends_in(name, "id_mark", "article_code") and not says_only(name, "id_mark")
    return names_id(name) or is_marked or says_only(name, "record")


def subject(name: str) -> str:
    """What a key or a table is about.

    >>> subject("customer_no"), subject("customers"), subject("id")
    ('customer', 'customer', '')
    """
    return "".join(without(name, "id_mark", "filler")).removesuffix("s")


@dataclass(frozen=True)
class Pairing:
    """A related table beside the one that it may join: which key it is to be, or what to ask."""

    # The table on the left, if that is not the cases.
    parent: str | None
    left: Side
    right: Side

    @property
    def is_self(self) -> bool:
        return self.left.rows is self.right.rows

    @cached_property
    def matches(self) -> list[Match]:
        """The best first: by evidence, and then the finest. Ids of one name may share nothing."""
        left, right, found = self.left, self.right, []
        for ours, theirs in product(left.columns, right.columns):
            if self.is_self and ours == theirs and right.is_unique(theirs):
                continue
            if (evidence := self._by_names(ours, theirs)) is None:
                continue
            one, other = left.values(ours), right.values(theirs)
            shared = pc.sum(pc.is_in(other, one), min_count=0).as_py()
            # Two columns called `status` may well share a few values by chance.
            is_few = evidence == Evidence.FEW_VALUES
            if is_few and (shared >= MANY_VALUES or right.is_unique(theirs)):
                evidence = Evidence.SAME_NAME
            # Where names say little, one side must have most of the other's values.
            mostly = max(MOST * min(len(one), len(other)), 2)
            if shared >= {Evidence.SAME_ID: 0, Evidence.SAME_NAME: 1}.get(evidence, mostly):
                either = max(len(one) + len(other) - shared, 1)
                found.append(Match(ours, theirs, evidence, shared, shared / either))
        return sorted(found, key=lambda match: (match.evidence, match.shared), reverse=True)

    @cached_property
    def _shared_ids(self) -> set[str]:
        """What both tables have an id of."""
        ours, theirs = (
            {side.subject_of(name) for name, (_, own) in side.columns.items() if is_key_name(own)}
            for side in (self.left, self.right)
        )
        return ours & theirs

    def _by_names(self, ours: str, theirs: str) -> Evidence | None:
        left, right = self.left, self.right
        (_, one), (their_table, other) = left.columns[ours], right.columns[theirs]
        keyed = [is_key_name(one), is_key_name(other)]
        short, long = sorted([left.subject_of(ours), right.subject_of(theirs)], key=len)
        # `cust` is short for `customer`. But `order` is not short for `order_item` where both
        # tables have an order's id.
        is_short = all(keyed) and len(short) > 2 and long.startswith(short)
        if any(keyed) and (short == long or (is_short and short not in self._shared_ids)):
            return Evidence.SAME_ID
        are_numbers = is_number(left.rows[ours]) or is_number(right.rows[theirs])
        if column_key(one) == column_key(other) and not any(keyed):
            labels = ends_in(one, "nominal") or says(one, "postcode")
            named = labels or subject(one) == subject(their_table)
            return Evidence.PART if are_numbers and not named else Evidence.FEW_VALUES
        # Any two columns of small whole numbers share their values.
        if all(keyed) or (not are_numbers and (any(keyed) or right.is_unique(theirs))):
            return Evidence.VALUES
        return None

    @property
    def sound(self) -> list[Match]:
        return [match for match in self.matches if match.shared]

    @property
    def sureness(self) -> tuple[int, bool, bool]:
        """The cases go before another parent, and lookups before events."""
        if not self.sound:
            return -1, self.parent is None, False
        best = self.sound[0]
        return best.evidence, self.parent is None, self.right.is_unique(best.right)

    def key(self, times: list[str]) -> Key:
        """`times` are the columns that may date the right table's rows."""
        sound = [match for match in self.sound if match.right not in times]
        sound = self._meant(sound, bool(times)) if self.is_self else sound
        best = self._best(sound)
        if not times or self.right.is_unique(best.right):
            key = self._lookup_key(best, sound)
        else:
            key = None if self.is_self else self._finer_key(best, sound)
        has_own_id = any(map(is_key_name, self.right.columns))
        is_weak = best.evidence <= (Evidence.FEW_VALUES if has_own_id else Evidence.PART)
        if is_weak and (times or key is None):
            raise self.no_key()
        return key or {best.left: best.right}

    def _meant(self, sound: list[Match], is_dated: bool) -> list[Match]:
        """In a table's own rows every column fits itself, so the table's name may say which is
        meant. A column such as manager_id may instead point to another row."""
        words, rows = set(map(subject, self.right.name.split("_"))), self.left.rows
        named = [match for match in sound if subject(match.left) in words]
        pointers = [match for match in named or sound if self.right.is_unique(match.right)]
        if is_dated:
            # Small whole numbers are among a row number's values by chance.
            others = [m for m in named if not (is_number(rows[m.left]) or names_case(m.left))]
            pointers = [match for match in pointers if match in others]
        return pointers or named or sound

    def _best(self, sound: list[Match]) -> Match:
        has_strangers = len(self.sound) < len(self.matches)
        if not sound or (has_strangers and sound[0].evidence < Evidence.SAME_NAME):
            raise self.no_key()
        level = [match for match in sound if match.evidence == sound[0].evidence]
        if sound[0].evidence != Evidence.VALUES:
            level = [match for match in level if match.right == sound[0].right]
        close = max(match.overlap for match in level) - _CLEAR_LEAD
        if len(rivals := [match for match in level if match.overlap > close]) > 1:
            name, keys = self.right.name, (self.written({m.left: m.right}) for m in rivals)
            problem = f"{name} could be joined in several ways."
            raise OpenQuestions(
                [Question(problem, [[(("related", name, "key"), k)] for k in keys])]
            )
        return rivals[0]

    def _lookup_key(self, best: Match, others: list[Match]) -> Key | None:
        """`best` and the fewest other columns that leave one row a key, yet serve the left."""
        served = self.shares({best.left: best.right})[0]
        named = [match for match in others if match.evidence != Evidence.VALUES and match != best]
        for size in range(_MOST_PARTS):
            for rest in combinations(named[:_PARTS_TRIED], size):
                key = {match.left: match.right for match in (best, *rest)}
                is_unique = len(set(key.values())) > size and self.right.is_unique(*key.values())
                if is_unique and self.shares(key)[0] >= MOST * served:
                    return key
        return None

    def _finer_key(self, best: Match, others: list[Match]) -> Key | None:
        """For events whose id needs another beside it, as an account's does its branch's."""
        alone, count = self.shares({best.left: best.right}), len(self.left.values(best.left))
        named = [
            m for m in others if m.evidence not in (Evidence.PART, Evidence.VALUES) and m != best
        ]
        for second in named[:_PARTS_TRIED]:
            key = {best.left: best.right, second.left: second.right}
            if len(set(key.values())) < 2 or self._codes(key)[0].max() < 1.2 * count:
                continue
            ours, theirs = self.shares(key)
            # Most customers have a row in each channel, and that does not make the channel a key.
            is_id = second.evidence == Evidence.SAME_ID
            if theirs >= AS_A_RULE * alone[1] or (is_id and ours >= AS_A_RULE * alone[0]):
                return key
        return None

    def _codes(self, key: Key) -> tuple[np.ndarray, np.ndarray]:
        """A number for the key of each row on the left, and for each on the right; or -1."""
        index = KeyIndex(self.left.keys(key), zeros_matter=False)
        return index.codes, index.find(self.right.keys(key.values()))[0]

    def shares(self, key: Key) -> tuple[float, float]:
        """The share of the rows on the left, and of those on the right, that find a partner."""
        ours, theirs = self._codes(key)
        return float(np.isin(ours, theirs[theirs >= 0]).mean()), float((theirs >= 0).mean())

    def times_of(self, key: Key, time: str, end: Literal["min", "max"]) -> pd.Series:
        """For each row on the left, the time of its first or its last row on the right."""
        ours, theirs = self._codes(key)
        ends = self.right.rows[time][theirs >= 0].groupby(theirs[theirs >= 0]).agg(end)
        return ends.reindex(ours).set_axis(self.left.rows.index)

    def written(self, key: Key) -> Key:
        """As params have it: a column of another related table is named with that table."""
        names = {left: self.left.columns[left] for left in key}
        return {
            f"{table}.{column}" if self.parent or column != left else left: key[left]
            for left, (table, column) in names.items()
        }

    def false_ids(self, match: Match) -> str | None:
        """A question, if ids that stand for nobody would join strangers or lose rows."""
        sides = (self.left.keys([match.left]), self.right.keys([match.right]))
        ours, theirs = (key_texts(side[0], False).to_pandas().value_counts() for side in sides)
        for counts, name in ((ours, match.left), (theirs, f"{self.right.name}.{match.right}")):
            rounded = counts[counts.index.str.fullmatch(_ROUNDED)]
            if rounded.sum() >= max(MANY_VALUES, SLIPS * counts.sum()):
                return (
                    f"{rounded.sum():,} ids in {name} have lost their last digits, as in "
                    f"{rounded.index[0]}. A spreadsheet does that. Export them again as text, "
                    "unless they are right as they stand."
                )
        # A true id of 0 has others beside it.
        nobody = ours[ours.index.str.fullmatch("-1|9{4,}" if "1" in ours else "0|-1|9{4,}")]
        for value, count in nobody.items():
            if value in theirs and count >= max(MANY_VALUES, 10 * ours.median()):
                return (
                    f"{match.left} is {value} in {count:,} rows, which would all be given the same "
                    f"rows of {self.right.name}. Make it blank there, unless it is one true id."
                )
        return None

    def no_key(self) -> UserError:
        name = self.right.name
        text = f"Nothing shows how {name} joins the cases."
        for match in [match for match in self.matches if not match.shared][:1]:
            sides = (self.left.values(match.left), self.right.values(match.right))
            ours, theirs = (listing(values[:3].to_pylist()) for values in sides)
            text += f" Its {match.right} ({theirs}) shares no value with {match.left} ({ours})."
        return UserError(
            f"{text}\nIts columns: {listing(list(self.right.rows))}.\n"
            f"Add --set 'related.{name}.key={{COLUMN_OF_THE_CASES: ITS_COLUMN}}'"
        )
