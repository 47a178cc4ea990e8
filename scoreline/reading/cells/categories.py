"""Labels, each in one spelling, and text, which is left as it is."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.names import NO, YES, category_key, plain_digits
from scoreline.reading.cells.numbers import parse_number
from scoreline.reading.cells.spellings import (
    DOUBTFUL_MARKS,
    MARKS,
    Cells,
    Column,
    as_text,
    holds,
    keys_of,
    tidy,
    written,
)
from scoreline.reading.rules import ColumnRule

# Beside these, NA is North America. By its shape, EMEA could as well be HIGH or MALE.
_REGIONS = {
    *("eu", "emea", "apac", "apj", "latam", "mea", "mena", "anz", "dach"),
    *("europe", "asia", "asia pacific", "latin america", "south america", "oceania"),
}
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")


def _label(text: str) -> str:
    label = plain_digits(tidy(text))
    return label.lower() if label.lower() in ("true", "false") else label


def learn_spellings(cells: Cells, missing: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Each spelling with the commonest of its kind, and the spellings that mean unknown."""
    labels = {text: _label(text) for text in cells.texts.to_pylist()}
    marks, own = _marks(set(labels.values())), keys_of(missing)
    keys = {text: category_key(label) for text, label in labels.items()}
    unknown = {text for text, label in labels.items() if label in marks or keys[text] in own}
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    for (text, label), count in zip(labels.items(), cells.counts.tolist(), strict=True):
        if text not in unknown:
            kinds[keys[text]][label] += count
    commonest = {key: _commonest(counts) for key, counts in kinds.items()}
    spellings = {text: commonest[keys[text]] for text in sorted(labels) if text not in unknown}
    return spellings, sorted(unknown)


def _commonest(counts: Counter[str]) -> str:
    """A tie goes to the most careful spelling, whatever the order of the rows."""
    return min(counts, key=lambda s: (-counts[s], s.isascii(), s.isupper(), s.islower(), s))


def _marks(labels: set[str]) -> set[str]:
    """`NA` is a label among codes such as EU or regions such as EMEA; `-` is one beside `+`."""
    others = labels - {*MARKS, *DOUBTFUL_MARKS}
    codes = {label.upper() for label in others if re.fullmatch("[A-Z]{2,5}", label)}
    is_code = (
        codes == {label.upper() for label in others}
        and any(len(code) == 2 for code in codes)
        and not keys_of(codes) <= YES | NO
    )
    kept = {"NA"} if is_code or _REGIONS & keys_of(others) else set()
    return {*MARKS, *DOUBTFUL_MARKS} - kept - ({"-"} if "+" in labels else set())


class Labeller:
    """Gives any spelling its label from training, or else leaves it as a label of its own."""

    def __init__(self, rule: ColumnRule, missing: Sequence[str]) -> None:
        self._seen: dict[str, str | None] = {**rule.spellings, **dict.fromkeys(rule.blanks)}
        self._dtype = pd.CategoricalDtype(pd.Index(rule.labels, dtype="str"))
        self._codes = {label: code for code, label in enumerate(rule.labels)}
        self._missing = keys_of(missing)

    @cached_property
    def _by_key(self) -> dict[str | float, str]:
        """A spreadsheet turns 01234 into 1234, and a database turns true into 1."""
        keys = {category_key(label): label for label in self._codes}
        aliases: dict[str | float, str] = {straight(key): label for key, label in keys.items()}
        amounts = {label: amount(label) for label in self._codes}
        uses = Counter(amounts.values())
        aliases |= {x: label for label, x in amounts.items() if x != "" and uses[x] == 1}
        yes, no = ([key for key in keys if key in words] for words in (YES, NO))
        if len(yes) == len(no) == 1 and len(keys) == 2:
            aliases |= {word: keys[yes[0] if word in YES else no[0]] for word in YES | NO}
        return aliases | keys

    def label(self, text: str | None) -> str | None:
        if text is None:
            return None
        if text in self._seen:
            return self._seen[text]
        label = _label(text)
        key = category_key(label)
        if label in MARKS or key in self._missing:
            return None
        known = self._by_key.get(key) or self._by_key.get(straight(key))
        known = known or self._by_key.get(amount(label))
        return known or (None if label in DOUBTFUL_MARKS else label)

    def categorical(
        self, texts: Iterable[str | None], cells: Cells | None = None
    ) -> pd.Categorical:
        """Of `texts` themselves, or of the `cells` whose distinct spellings they are."""
        labels = [self.label(text) for text in texts]
        dtype, codes = self._dtype, self._codes
        if unseen := sorted({label for label in labels if label and label not in codes}):
            codes = {label: code for code, label in enumerate([*codes, *unseen])}
            dtype = pd.CategoricalDtype(pd.Index(list(codes), dtype="str"))
        coded = np.array([codes[label] if label else -1 for label in labels], np.int32)
        rows = coded if cells is None else cells.spread(coded, -1)
        return pd.Categorical.from_codes(rows, dtype=dtype, validate=False)


def straight(key: str) -> str:
    """With the quotes and dashes that were typed, before an editor made them curly or long."""
    return key.translate(_STRAIGHT)


def amount(label: str) -> float | str:
    """The number that a label spells, where it is exact and there is one; otherwise ""."""
    number = parse_number(label) if len(label) <= 15 else None
    values = {value for value in number[:2] if not np.isnan(value)} if number else set()
    return values.pop() if number and not number.unit and len(values) == 1 else ""


def read_text(
    column: Column, missing: Sequence[str]
) -> tuple[pd.api.extensions.ExtensionArray, dict[str, int]]:
    """Trimmed text, and how many cells changed. An id saved as 17.0 or ="017" is 17 or 017."""
    raw = as_text(column, written)
    text = pc.utf8_trim_whitespace(raw)
    if holds(text, b".0") or holds(text, b'="'):
        text = pc.replace_substring_regex(text, r'^(?:(\d+)\.0|="(.*)")$', r"\1\2")
    # 999 may be the code for an unknown age, and yet some case has it as its id.
    own = [code for code in missing if not re.fullmatch("[1-9][0-9]*", code)]
    unknown = pc.is_in(text, pa.array([*MARKS, *DOUBTFUL_MARKS, *own]))
    text = pc.if_else(unknown, None, text)
    changed = {"unknown": pc.sum(unknown), "trimmed": pc.sum(pc.not_equal(raw, text))}
    return pd.array(text, dtype="str"), {why: n.as_py() or 0 for why, n in changed.items()}
