"""Pairs of columns that could join two tables, going by their names and the values they share."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from scoreline.columns.identifiers import names_case, names_id
from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.columns.vocabulary import ends_in, says, says_only, without
from scoreline.core.errors import UserError, listing
from scoreline.core.names import column_key
from scoreline.features.related.joins import KeyIndex, key_texts
from scoreline.features.related.tables import as_arrow
from scoreline.new_study.params_file import inline

# With fewer values than this, two columns called `status` may well share them by chance.
_MANY = 20
# The share of one side's values that the other must have, where names say little.
_MOSTLY = 0.8
_NEARLY_ALL = 0.9
_MOST_PARTS, _PARTS_TRIED = 4, 8
# A spreadsheet writes a long number with six digits, as in 4.00012E+12.
_ROUNDED = r"[1-9]\d{5,}0{6}"
# One guess at a key must share this much more of its values than another, or the user is asked.
_CLEAR_LEAD = 0.2


class KeyEvidence(IntEnum):
    """What speaks for a pair of columns, from the least to the most."""

    PART = 0  # numbers of one name, such as `year`: fit only for part of a lookup's key
    FEW_VALUES = 1  # labels of one name, such as an airport's
    VALUES = 2
    SAME_NAME = 3
    SAME_ID = 4


@dataclass
class Side:
    """A table's rows, or a sample of them. Its name tells what a bare `id` is the id of."""

    name: str
    rows: pd.DataFrame
    # Those that may be keys. Each has the table that it came from, and its name there.
    columns: dict[str, tuple[str, str]]
    _values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, rows: pd.DataFrame, barred: Sequence[str | None] = ()) -> "Side":
        names = (n for n in rows if n not in barred and _may_be_key(rows[n]))
        return cls(name, rows, {column: (name, column) for column in names})

    def values(self, column: str) -> Any:
        if column not in self._values:
            distinct = pc.unique(self.keys([column])[0])
            self._values[column] = pc.unique(key_texts(distinct, False)).drop_null()
        return self._values[column]

    def keys(self, columns: Sequence[str]) -> list[Any]:
        return list(as_arrow(self.rows, columns).columns)

    def is_unique(self, columns: Sequence[str]) -> bool:
        """Rows that are exact repeats count once."""
        keyed = self.rows[list(columns)].dropna()
        shared = self.rows.loc[keyed.index[keyed.duplicated(keep=False)]]
        # Where keys truly recur, the first few rows show it.
        parts = (part.drop_duplicates() for part in (shared[:1000], shared))
        return not any(part.duplicated(list(columns)).any() for part in parts)


@dataclass(frozen=True)
class KeyMatch:
    left: str
    right: str
    evidence: KeyEvidence
    shared: int
    # Of the values in either column, the share that is in both.
    overlap: float


Key = tuple[KeyMatch, ...]


def lefts(key: Key) -> list[str]:
    return [fit.left for fit in key]


def rights(key: Key) -> list[str]:
    return [fit.right for fit in key]


def is_key_name(name: str) -> bool:
    """Whether a column is named like a key to some table.

    >>> [is_key_name(name) for name in ("customerid", "shop_no", "account", "no_of_loans")]
    [True, True, True, False]
    """
    is_marked = ends_in(name, "id_mark", "article_code") and not says_only(name, "id_mark")
    return names_id(name) or is_marked or says_only(name, "record")


def fits(left: Side, right: Side) -> list[KeyMatch]:
    """The best first: by their evidence, and then the finest. Ids of one name may share nothing."""
    found = []
    for ours, theirs in product(left.columns, right.columns):
        if (left.rows is right.rows and ours == theirs) and right.is_unique([theirs]):
            continue
        if (evidence := _by_names(left, ours, right, theirs)) is None:
            continue
        one, other = left.values(ours), right.values(theirs)
        shared = pc.sum(pc.is_in(other, one), min_count=0).as_py()
        mostly = shared >= max(_MOSTLY * min(len(one), len(other)), 2)
        if evidence == KeyEvidence.FEW_VALUES and (shared >= _MANY or right.is_unique([theirs])):
            evidence = KeyEvidence.SAME_NAME
        if (
            mostly
            or evidence == KeyEvidence.SAME_ID
            or (shared and evidence == KeyEvidence.SAME_NAME)
        ):
            either = max(len(one) + len(other) - shared, 1)
            found.append(KeyMatch(ours, theirs, evidence, shared, shared / either))
    return sorted(found, key=lambda fit: (fit.evidence, fit.shared), reverse=True)


def _may_be_key(column: pd.Series) -> bool:
    return not is_date(column) and column.notna().any() and is_number(column) == is_whole(column)


def _by_names(left: Side, ours: str, right: Side, theirs: str) -> KeyEvidence | None:
    (our_table, one), (their_table, other) = left.columns[ours], right.columns[theirs]
    keyed = [is_key_name(one), is_key_name(other)]
    subjects = [subject(one) or subject(our_table), subject(other) or subject(their_table)]
    short, long = sorted(subjects, key=len)
    # As `cust` is short for `customer`.
    if any(keyed) and (short == long or (all(keyed) and len(short) > 2 and long.startswith(short))):
        return KeyEvidence.SAME_ID
    are_numbers = is_number(left.rows[ours]) or is_number(right.rows[theirs])
    if column_key(one) == column_key(other) and not any(keyed):
        labels = ends_in(one, "nominal") or says(one, "postcode")
        named = labels or subject(one) == subject(their_table)
        return KeyEvidence.PART if are_numbers and not named else KeyEvidence.FEW_VALUES
    # Any two columns of small whole numbers share their values.
    if all(keyed) or (not are_numbers and (any(keyed) or right.is_unique([theirs]))):
        return KeyEvidence.VALUES
    return None


def subject(name: str) -> str:
    """What a key or a table is about.

    >>> subject("customer_no"), subject("customers"), subject("id")
    ('customer', 'customer', '')
    """
    return "".join(without(name, "id_mark", "filler")).removesuffix("s")


def matched(left: Side, right: Side, key: Key) -> tuple[np.ndarray, np.ndarray]:
    """A number for the key of each row on the left, and for each on the right; or -1."""
    index = KeyIndex(left.keys(lefts(key)), zeros_matter=False)
    return index.codes, index.find(right.keys(rights(key)))[0]


def shares(left: Side, right: Side, key: Key) -> tuple[float, float]:
    """The share of the rows on the left, and of those on the right, that find a partner."""
    ours, theirs = matched(left, right, key)
    return float(np.isin(ours, theirs[theirs >= 0]).mean()), float((theirs >= 0).mean())


def lookup_key(left: Side, right: Side, best: KeyMatch, others: list[KeyMatch]) -> Key | None:
    """`best` and the fewest other columns that leave one row a key, and still serve the left."""
    served = shares(left, right, (best,))[0]
    for key in _longer_keys(best, others):
        if right.is_unique(rights(key)) and shares(left, right, key)[0] >= _MOSTLY * served:
            return key
    return None


def finer_key(left: Side, right: Side, best: KeyMatch, others: list[KeyMatch]) -> Key | None:
    """For events whose id means something only beside another, as an account's in its branch."""
    alone = shares(left, right, (best,))
    for key in _longer_keys(best, [fit for fit in others if fit.evidence != KeyEvidence.PART], 2):
        if len(key) == 1 or matched(left, right, key)[0].max() < 1.2 * len(left.values(best.left)):
            continue
        ours, theirs = shares(left, right, key)
        # Most customers have a row in each channel, and that does not make the channel a key.
        is_id = key[1].evidence == KeyEvidence.SAME_ID
        if theirs >= _NEARLY_ALL * alone[1] or (is_id and ours >= _NEARLY_ALL * alone[0]):
            return key
    return None


def _longer_keys(best: KeyMatch, others: list[KeyMatch], most: int = _MOST_PARTS) -> Iterator[Key]:
    named = [fit for fit in others if fit.evidence != KeyEvidence.VALUES and fit != best]
    for size in range(most):
        for rest in combinations(named[:_PARTS_TRIED], size):
            key = (best, *rest)
            if len(set(lefts(key))) == len(set(rights(key))) == len(key):
                yield key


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
    def fits(self) -> list[KeyMatch]:
        return fits(self.left, self.right)

    @property
    def sound(self) -> list[KeyMatch]:
        return [fit for fit in self.fits if fit.shared]

    @property
    def sureness(self) -> tuple[int, bool, bool]:
        """The cases go before another parent, and lookups before events."""
        if not self.sound:
            return -1, self.parent is None, False
        best = self.sound[0]
        return best.evidence, self.parent is None, self.right.is_unique([best.right])

    def key(self, times: list[str]) -> Key:
        """`times` are the columns that may date the right table's rows."""
        left, right = self.left, self.right
        sound = [fit for fit in self.sound if fit.right not in times]
        sound = self._meant(sound, bool(times)) if self.is_self else sound
        best = self._best(sound)
        if not times or right.is_unique([best.right]):
            key = lookup_key(left, right, best, sound)
        else:
            key = None if self.is_self else finer_key(left, right, best, sound)
        has_own_id = any(map(is_key_name, right.columns))
        is_weak = best.evidence <= (KeyEvidence.FEW_VALUES if has_own_id else KeyEvidence.PART)
        if is_weak and (times or key is None):
            raise self.no_key()
        return key or (best,)

    def written(self, key: Key) -> dict[str, str]:
        def name(left: str) -> str:
            table, column = self.left.columns[left]
            return f"{table}.{column}" if self.parent or column != left else left

        return {name(fit.left): fit.right for fit in key}

    def earlier_share(self, key: Key, time: str, case_times: pd.Series) -> float:
        """Of all the cases, those that have a row before them."""
        return float((self._times_of(key, time, "min") < case_times).mean())

    def later_share(self, key: Key, time: str, case_times: pd.Series) -> float:
        """Of the cases that have a row, those with one after their day."""
        last = self._times_of(key, time, "max").dropna()
        days = last.dt.floor("D") if is_date(last) else last
        return float((days > case_times[days.index]).mean())

    def false_keys(self, key: Key) -> str | None:
        """A question, if ids that stand for nobody would join strangers or lose rows."""
        fit = key[0]
        if fit.evidence != KeyEvidence.SAME_ID:
            return None
        sides = (self.left.keys([fit.left]), self.right.keys([fit.right]))
        ours, theirs = (key_texts(side[0], False).to_pandas().value_counts() for side in sides)
        for counts, name in ((ours, fit.left), (theirs, f"{self.right.name}.{fit.right}")):
            rounded = counts[counts.index.str.fullmatch(_ROUNDED)]
            if rounded.sum() >= max(_MANY, 0.01 * counts.sum()):
                return (
                    f"{rounded.sum():,} ids in {name} have lost their last digits, as in "
                    f"{rounded.index[0]}. A spreadsheet does that. Export them again as text, "
                    "unless they are right as they stand."
                )
        # A true id of 0 has others beside it.
        nobody = ours[ours.index.str.fullmatch("-1|9{4,}" if "1" in ours else "0|-1|9{4,}")]
        for value, count in nobody.items():
            if value in theirs and count >= max(_MANY, 10 * ours.median()):
                return (
                    f"{fit.left} is {value} in {count:,} rows, which would all be given the same "
                    f"rows of {self.right.name}. Make it blank there, unless it is one true id."
                )
        return None

    def no_key(self) -> UserError:
        name = self.right.name
        text = f"Nothing shows how {name} joins the cases."
        for fit in [fit for fit in self.fits if not fit.shared][:1]:
            sides = (self.left.values(fit.left), self.right.values(fit.right))
            ours, theirs = (listing(values[:3].to_pylist()) for values in sides)
            text += f" Its {fit.right} ({theirs}) shares no value with {fit.left} ({ours})."
        return UserError(
            f"{text}\nIts columns: {listing(list(self.right.rows))}.\n"
            f"Add --set 'related.{name}.key={{COLUMN_OF_THE_CASES: ITS_COLUMN}}'"
        )

    def _meant(self, sound: list[KeyMatch], is_dated: bool) -> list[KeyMatch]:
        """In a table's own rows every column fits itself, so the table's name may say which is
        meant. A column such as manager_id may instead point to another row."""
        words = set(map(subject, self.right.name.split("_")))
        named = [fit for fit in sound if subject(fit.left) in words]
        pointers = [fit for fit in named or sound if self.right.is_unique([fit.right])]
        if is_dated:
            # Small whole numbers are among a row number's values by chance.
            pointers = [fit for fit in pointers if fit in named and not self._may_be_own(fit.left)]
        return pointers or named or sound

    def _may_be_own(self, column: str) -> bool:
        return is_number(self.left.rows[column]) or names_case(column)

    def _best(self, sound: list[KeyMatch]) -> KeyMatch:
        has_strangers = len(self.sound) < len(self.fits)
        if not sound or (has_strangers and sound[0].evidence < KeyEvidence.SAME_NAME):
            raise self.no_key()
        level = [fit for fit in sound if fit.evidence == sound[0].evidence]
        if sound[0].evidence != KeyEvidence.VALUES:
            level = [fit for fit in level if fit.right == sound[0].right]
        close = max(fit.overlap for fit in level) - _CLEAR_LEAD
        if len(rivals := [fit for fit in level if fit.overlap > close]) > 1:
            name = self.right.name
            keys = (f"related.{name}.key={inline(self.written((fit,)))}" for fit in rivals)
            options = " or ".join(f"--set {shlex.quote(key)}" for key in keys)
            raise UserError(f"{name} could be joined in several ways.\nAdd {options}")
        return rivals[0]

    def _times_of(self, key: Key, time: str, end: str) -> pd.Series:
        """For each row on the left, the time of its first or its last row on the right."""
        ours, theirs = matched(self.left, self.right, key)
        ends = self.right.rows[time][theirs >= 0].groupby(theirs[theirs >= 0]).agg(end)
        return ends.reindex(ours).set_axis(self.left.rows.index)
