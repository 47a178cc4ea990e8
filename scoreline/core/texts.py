"""Free text as counts of its terms: its words, and each pair of neighbouring words.

Model files hold terms as they are cut here, so a change to the cutting changes their scores.
"""

import unicodedata
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TEXT = pa.large_string()
_SPACE = pa.scalar(" ", _TEXT)
# Latin, Greek and Cyrillic. A pattern with all letters takes longer to compile than a row to score.
_LETTER = r"\w\x{c0}-\x{52f}"
# What points to a person is never a word, however many rows share it. Only its presence counts.
_PERSONAL = {
    "emailaddress": rf"[{_LETTER}.%+-]+@[{_LETTER}-]+\.[{_LETTER}.-]+",
    "weblink": r"(?:https?://|www\.)[!-~]+",
    "username": r"\B@\w+",
    "longnumber": r"\pN(?:[ ().-]{0,2}\pN){6,}",
    "personname": rf"\b(?:mrs?|ms|dr|mme|sra?)\.? +[{_LETTER}]+",
}
_ANY_PERSONAL = "|".join(_PERSONAL.values())
# These scripts put no space between words, so each character counts as one, with its marks.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Applied in order to each run between spaces. Other scripts' marks are vowels, and stay.
_CUTS = (
    # Apostrophes, joiners, and the accents that people leave off Latin and Greek letters.
    (r"['’\p{Cf}\x{fe0f}]|([\p{Latin}\p{Greek}])\pM+", r"\1"),
    ("ß", "ss"),
    ("ς", "σ"),
    (r"[^\pL\pM\pN\p{So}\p{Sc}!?]+", " "),
    (rf"([{_UNSPACED}\p{{So}}\p{{Sc}}!?]\pM*)", r" \1 "),
)
# The same for ASCII alone, and far quicker to compile.
_ASCII_CUTS = (("'", ""), ("[^a-z0-9$!?]+", " "), ("([$!?])", r" \1 "))


@dataclass(frozen=True)
class Texts:
    """One column's rows. Taking some of them keeps `terms`, so nothing is cut twice."""

    terms: pa.Array
    # Rows by terms: 1 + ln(count), with each row scaled to a length of 1.
    frequencies: "csr_array"
    # The number of words in each row, and NaN for a blank.
    lengths: np.ndarray
    _places: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, column: Any) -> "Texts":
        from scipy.sparse import csr_array

        cells = pa.array(pd.array(column, dtype="str"), _TEXT)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        words, codes, rows = _words(cells)
        joined = rows[1:] == rows[:-1]
        pair_codes, pairs = pd.factorize((codes[:-1] * len(words) + codes[1:])[joined])
        halves = (words.take(half) for half in np.divmod(pairs, len(words)))
        terms = pa.concat_arrays([words, pc.binary_join_element_wise(*halves, _SPACE)])
        places = np.append(rows, rows[1:][joined]), np.append(codes, len(words) + pair_codes)
        found = csr_array((np.ones(len(places[0])), places), shape=(len(cells), len(terms)))
        found.data = 1 + np.log(found.data)
        owners = np.repeat(np.arange(len(cells)), np.diff(found.indptr))
        found.data /= np.sqrt(np.bincount(owners, found.data**2))[owners]
        lengths = np.bincount(rows, minlength=len(cells))
        return cls(terms, found, np.where(cells.is_null(), np.nan, lengths))

    def __getitem__(self, rows: np.ndarray | slice) -> "Texts":
        return replace(self, frequencies=self.frequencies[rows], lengths=self.lengths[rows])

    def then(self, other: "Texts") -> "Texts":
        """These rows, followed by another column's."""
        from scipy.sparse import csr_array, vstack

        terms = pc.unique(pa.concat_arrays([self.terms, other.terms]))
        parts = []
        for one in (self, other):
            places, own = pc.index_in(one.terms, terms).to_numpy(), one.frequencies
            shape = (own.shape[0], len(terms))
            parts.append(csr_array((own.data, places[own.indices], own.indptr), shape=shape))
        return Texts(terms, vstack(parts, format="csr"), np.append(self.lengths, other.lengths))

    def places_in(self, vocabulary: str) -> np.ndarray:
        """Each term's line in `vocabulary`, or -1. Every batch and member asks, so it is kept."""
        if vocabulary not in self._places:
            lines = pc.split_pattern(pa.array([vocabulary], _TEXT), "\n").flatten()
            self._places[vocabulary] = pc.index_in(self.terms, lines).fill_null(-1).to_numpy()
        return self._places[vocabulary]

    def people(self, groups: np.ndarray | None) -> np.ndarray:
        """How many people use each term. The rows of one group count once."""
        from scipy.sparse import csr_array

        used = self.frequencies
        if groups is not None:
            rows = np.arange(len(groups))
            used = csr_array((np.ones(len(rows)), (pd.factorize(groups)[0], rows))) @ used
        return np.bincount(used.indices, minlength=len(self.terms))


def _words(cells: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The distinct words, then for each word of each cell its place among them, and its row."""
    runs = pc.utf8_split_whitespace(_without_personal(_folded(cells.fill_null(""))))
    # Far fewer runs are distinct than there are runs, and the patterns are slow.
    distinct = runs.flatten().dictionary_encode()
    cut = distinct.dictionary
    for pattern, replacement in _ASCII_CUTS if pc.all(pc.string_is_ascii(cut)).as_py() else _CUTS:
        cut = pc.replace_substring_regex(cut, pattern, replacement)
    pieces = pc.utf8_split_whitespace(cut)
    flat = pieces.flatten()
    words = pc.if_else(pc.equal(flat, ""), None, flat).dictionary_encode()
    coded = type(pieces).from_arrays(pieces.offsets, words.indices.fill_null(-1))
    by_run = coded.take(distinct.indices)
    codes = by_run.flatten().to_numpy().astype(np.int64)
    rows = pc.list_parent_indices(runs).to_numpy()[pc.list_parent_indices(by_run).to_numpy()]
    return words.dictionary, codes[codes >= 0], rows[codes >= 0]


def _folded(cells: pa.Array) -> pa.Array:
    """In lower case, and alike whether an accent is stored in its letter or after it."""
    wide = pc.invert(pc.string_is_ascii(cells))
    folded = pc.utf8_lower(pc.utf8_normalize(cells.filter(wide), "NFKD"))
    return pc.replace_with_mask(pc.ascii_lower(cells), wide, folded)


def _without_personal(cells: pa.Array) -> pa.Array:
    holding = pc.match_substring_regex(cells, _ANY_PERSONAL)
    some = cells.filter(holding)
    for stand_in, pattern in _PERSONAL.items() if len(some) else ():
        some = pc.replace_substring_regex(some, pattern, f" {stand_in} ")
    return pc.replace_with_mask(cells, holding, some)


def shown_terms(terms: pa.Array) -> list[str]:
    """As people write them: composed, and with no space inside a pair of characters."""
    unspaced = rf"([{_UNSPACED}]\pM*) ([{_UNSPACED}])"
    joined = pc.replace_substring_regex(terms, unspaced, r"\1\2")
    return [unicodedata.normalize("NFC", term) for term in joined.to_pylist()]
