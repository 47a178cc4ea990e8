"""Which columns are read as words, and which only say who someone is."""

import numpy as np
import pandas as pd

from scoreline.columns.identifiers import CONTACT, PROSE, is_contact
from scoreline.columns.vocabulary import ends_in, says
from scoreline.core.names import NO, YES
from scoreline.core.texts import Texts
from scoreline.splitting.rows import sample_rows
from scoreline.statistics.disclosure import fewest_people, people_by_level

_ROWS = 5_000
# Labels are better read as words once they are this many, and this share of the rows has one that
# is too rare to be learned whole.
_MANY_LABELS, _RARE_SHARE = 25, 0.1
# The share of cells that must have several words. Towns, of which a third may, stay labels.
_PHRASED, _PHRASED_LABELS = 0.3, 0.6
_PARTICLE = r"(?:de|del|la|van|von|der|da|di|bin|al)"
_CAPITALISED = rf"[(\"]*(?:\p{{Lu}}[\pL\pM'’-]*|{_PARTICLE})[.,)\"]*"
_NAME_SHAPE = rf"{_CAPITALISED}(?: +{_CAPITALISED}){{1,6}}|[\p{{Han}}\p{{Hangul}} ]{{2,5}}"
_FEW_PLAIN_WORDS = r"[\pL\pM'’.,-]+(?: +[\pL\pM'’.,-]+){0,3}"
# The end of an address in the United States or in Britain.
_POSTAL_SHAPE = r"(?is).*\b(?:[a-z]{2},? \d{5}(?:-\d{4})?|[a-z]{1,2}\d\w? \d[a-z]{2})"
CODES = "it looks like an id, since it holds codes or single words that nearly all differ"


def holds_text(column: pd.Series, groups: np.ndarray | None = None) -> bool:
    """Free text, or short texts such as titles, which were read as labels since some recur."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind not in "fiubM"
    codes = pd.factorize(column)[0]
    people = people_by_level(codes, groups)
    if len(people) <= _MANY_LABELS:
        return False
    rare = people[codes[codes >= 0]] < fewest_people(groups)
    if rare.mean() < _RARE_SHARE or _phrased(Texts.of(_some(column))) < _PHRASED_LABELS:
        return False
    return why_not_words(column, groups) is None


def why_not_words(column: pd.Series, groups: np.ndarray | None = None) -> str | None:
    """For a column that holds text: why no model may read it, if so."""
    cells = _some(column)
    texts = Texts.of(cells)
    if is_contact(column):
        return CONTACT
    if _phrased(texts) < _PHRASED or cells.str.fullmatch(r"[!-~]+|\PL+").mean() > 0.8:
        return CODES
    if np.median(texts.lengths) < PROSE and _is_personal(cells):
        return CONTACT
    fewest = fewest_people(groups)
    if texts.people(None).max() < fewest:
        return f"no word of it is used by {fewest} people"
    return None


def protected_words(columns: list[pd.Series]) -> list[str]:
    """Labels such as "female", by which a text could state what a protected column holds."""
    labelled = (one for one in columns if isinstance(one.dtype, pd.CategoricalDtype))
    labels = [one.dropna().unique() for one in labelled if one.nunique() <= _MANY_LABELS]
    texts = Texts.of(pd.Series([label for own in labels for label in own], dtype="str"))
    words = texts.terms.take(texts.frequencies[texts.lengths == 1].indices).to_pylist()
    return sorted(word for word in set(words) - YES - NO if not word.isdigit())


def _some(column: pd.Series) -> pd.Series:
    filled = column.dropna()
    return filled.iloc[sample_rows(len(filled), _ROWS)].astype("str")


def _phrased(texts: Texts) -> float:
    return float(np.sum(texts.lengths > 1) / max(1, len(texts.lengths)))


def _is_personal(cells: pd.Series) -> bool:
    """Whether short texts have the shape of names or addresses."""
    if says(cells.name, "thing"):
        return False
    shapes = [_NAME_SHAPE, _POSTAL_SHAPE]
    if ends_in(cells.name, "name"):
        shapes.append(_FEW_PLAIN_WORDS)
    return any(cells.str.fullmatch(f"(?:{one})").mean() > 0.7 for one in shapes)
