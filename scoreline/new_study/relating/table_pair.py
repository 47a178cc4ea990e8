"""A related table beside the one that it may join: which key it is to be, or what to ask."""

import shlex
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.new_study import vocabulary
from scoreline.new_study.params_file import inline
from scoreline.new_study.relating import key_fits
from scoreline.new_study.relating.key_fits import Evidence, Fit, Key, Side
from scoreline.new_study.survey import is_date, is_number

# One guess at a key must share this much more of its values than another, or the user is asked.
_CLEAR_LEAD = 0.2


@dataclass(frozen=True)
class Pairing:
    # The table on the left, if that is not the cases.
    parent: str | None
    left: Side
    right: Side

    @property
    def is_self(self) -> bool:
        return self.left.rows is self.right.rows

    @cached_property
    def fits(self) -> list[Fit]:
        return key_fits.fits(self.left, self.right)

    @property
    def sound(self) -> list[Fit]:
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
            key = key_fits.lookup_key(left, right, best, sound)
        else:
            key = None if self.is_self else key_fits.finer_key(left, right, best, sound)
        has_own_id = any(map(key_fits.is_key_name, right.columns))
        is_weak = best.evidence <= (Evidence.FEW_VALUES if has_own_id else Evidence.PART)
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

    def _meant(self, sound: list[Fit], is_dated: bool) -> list[Fit]:
        """In a table's own rows every column fits itself, so the table's name may say which is
        meant. A column such as manager_id may instead point to another row."""
        words = set(map(key_fits.subject, self.right.name.split("_")))
        named = [fit for fit in sound if key_fits.subject(fit.left) in words]
        pointers = [fit for fit in named or sound if self.right.is_unique([fit.right])]
        if is_dated:
            # Small whole numbers are among a row number's values by chance.
            pointers = [fit for fit in pointers if fit in named and not self._may_be_own(fit.left)]
        return pointers or named or sound

    def _may_be_own(self, column: str) -> bool:
        return is_number(self.left.rows[column]) or bool(vocabulary.CASE_ID.fullmatch(column))

    def _best(self, sound: list[Fit]) -> Fit:
        has_strangers = len(self.sound) < len(self.fits)
        if not sound or (has_strangers and sound[0].evidence < Evidence.SAME_NAME):
            raise self.no_key()
        level = [fit for fit in sound if fit.evidence == sound[0].evidence]
        if sound[0].evidence != Evidence.VALUES:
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
        ours, theirs = key_fits.matched(self.left, self.right, key)
        ends = self.right.rows[time][theirs >= 0].groupby(theirs[theirs >= 0]).agg(end)
        return ends.reindex(ours).set_axis(self.left.rows.index)
