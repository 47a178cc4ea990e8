"""Reasons for a letter: a code and a sentence, for adverse decisions only.

Each reason is ranked by one whole number, which holds its weight and, in its last bits, its
sentence. Exported SQL builds the same numbers, so the two agree even on a tie.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoreline.core.column_arrays import Columns, array_of
from scoreline.core.inputs import Values
from scoreline.core.stored import Stored
from scoreline.model.ensemble import Ensemble
from scoreline.model.knock_outs import KnockOut
from scoreline.model.reasons import MOST_REASONS

# Contributions are counted in whole millionths, whose sums are exact in any order and engine.
UNITS = 10**6


class Sentence(Stored):
    code: str
    text: str


class InputReason(Stored):
    name: str
    usual: Sentence
    blank: Sentence
    # The least that it counted against a training case, in UNITS.
    least: float = 0


class ReasonCodes(Stored):
    """One entry for each of the champion's inputs, in order."""

    inputs: list[InputReason]

    def sentences(self, rules: Sequence[KnockOut] = ()) -> list[Sentence]:
        """Each input's usual sentence and then its blank's; and after them the rules'."""
        own = [one for item in self.inputs for one in (item.usual, item.blank)]
        return [*own, *(Sentence(code=rule.code, text=rule.reason) for rule in rules)]

    @property
    def groups(self) -> dict[str, list[int]]:
        """The positions in `sentences` of each code."""
        groups: dict[str, list[int]] = {}
        for place, sentence in enumerate(self.sentences()):
            groups.setdefault(sentence.code, []).append(place)
        return groups

    @property
    def span(self) -> int:
        """A power of two above every position, so that dividing by it is exact."""
        return 1 << (2 * len(self.inputs)).bit_length()

    def ranked(
        self, against: np.ndarray, blank: np.ndarray, fired: np.ndarray, rules: Sequence[KnockOut]
    ) -> np.ndarray:
        """Rows by MOST_REASONS: positions in `sentences`, then -1. The rows are all adverse.

        `against` and `blank` are rows by inputs. A case can be declined though it is nowhere worse
        than average, and is still owed reasons: they are where it is furthest from the best.
        """
        keys = self._keys(against, blank)
        unexplained = (fired < 0) & ~keys.any(axis=1)
        shortfall = against[unexplained] - [item.least for item in self.inputs]
        keys[unexplained] = self._keys(shortfall, blank[unexplained])
        for place, rule in enumerate(rules):
            keys[np.ix_(fired == place, [code == rule.code for code in self.groups])] = 0
        top = np.sort(np.pad(keys, ((0, 0), (0, MOST_REASONS))))[:, : -MOST_REASONS - 1 : -1]
        ranked = np.where(top > 0, self.span - 1 - top % self.span, -1).astype(int)
        after_rule = np.column_stack([2 * len(self.inputs) + fired, ranked[:, :-1]])
        return np.where(fired[:, None] < 0, ranked, after_rule)

    def _keys(self, against: np.ndarray, blank: np.ndarray) -> np.ndarray:
        """Rows by codes; 0 where a code does not count against the case. Inputs that share a code
        are summed, and the one that counts most gives the sentence."""
        keys, span = np.zeros((len(against), len(groups := self.groups))), self.span
        for column, group in enumerate(groups.values()):
            places = np.array(group)
            own = np.where(blank[:, places // 2] == places % 2, against[:, places // 2], 0)
            total, leader = own.sum(axis=1), places[own.argmax(axis=1)]
            keys[:, column] = np.where(total > 0, total * span + span - 1 - leader, 0)
        return keys


def counted_against(champion: Ensemble, values: Values, adverse: bool) -> np.ndarray:
    """Rows by inputs, in UNITS. One model's link keeps the order, so it is left out."""
    first, *others = champion.members.values()
    shares = (champion.contributions if others else first.raw_contributions)(values)[1]
    return np.floor((UNITS if adverse else -UNITS) * shares[:, :, 0] + 0.5)


def blank_inputs(champion: Ensemble, values: Values, frame: Columns) -> np.ndarray:
    """Rows by inputs. A new category is scored as a blank, but a letter may not call it one."""
    blank = np.empty((values.size, len(champion.inputs)), dtype=bool)
    for place, item in enumerate(champion.inputs):
        is_label = item.type == "category"
        blank[:, place] = pd.isna(array_of(frame[item.name]) if is_label else values[item.name])
    return blank
