"""Which columns are read as words, and which only say who someone is."""

import re

import numpy as np
import pandas as pd

from scoreline.core.names import NO, YES
from scoreline.core.texts import Texts
from scoreline.splitting.public_levels import fewest_people, people_by_level
from scoreline.splitting.rows import sample_rows

_ROWS = 5_000
# Labels are better read as words once they are this many, and this share of the rows has one that
# is too rare to be learned whole.
_MANY_LABELS, _RARE_SHARE = 25, 0.1
# The share of cells that must have several words. Towns, of which a third may, stay labels.
_PHRASED, _PHRASED_LABELS = 0.3, 0.6
# No name or address runs to this many words. A column called `email` that does holds the letters.
_PROSE = 15
_PERSON = (
    "first|last|middle|given|family|maiden|full|nick|user|screen|customer|client|applicant"
    "|borrower|patient|passenger|employee|student|member|owner|host|contact|person|player|author"
    "|agent|manager|driver|reviewer|buyer|seller|holder|doctor|guest|director|artist|rep"
)
_PERSONAL_NAME = re.compile(
    rf"(^|_)(({_PERSON})s?_?names?|surname|forename|apellidos?|nachname|vorname|prenom|фио|фамилия"
    r"|姓名|氏名|address|addr|street|direccion|adresse|адрес|地址|住所|e_?mail|phone|telephone|mobile"
    r"|contact|iban|passport|ssn)(_?line)?_?\d*$"
)
# Under these, words in capitals are a title and not somebody's name.
_THING = re.compile(
    r"(^|_)(title|headline|subject|product|item|model|job|occupation|position|role|desc|description"
    r"|text|review|comment|note|remark|summary|message|purpose|reason|category|tag|keyword|dish"
    r"|course|variety|designation|genre|skill)s?(_|\d*$)"
)
_NAME = re.compile(r"(^|_)(name|nombre|nom|имя|名前)s?$")
_PARTICLE = r"(?:de|del|la|van|von|der|da|di|bin|al)"
_CAPITALISED = rf"[(\"]*(?:\p{{Lu}}[\pL\pM'’-]*|{_PARTICLE})[.,)\"]*"
_NAME_SHAPE = rf"{_CAPITALISED}(?: +{_CAPITALISED}){{1,6}}|[\p{{Han}}\p{{Hangul}} ]{{2,5}}"
_FEW_PLAIN_WORDS = r"[\pL\pM'’.,-]+(?: +[\pL\pM'’.,-]+){0,3}"
_ADDRESS_SHAPE = (
    r"(?is)\d+\w?,? .*\b(?:st|street|ave|avenue|rd|road|lane|ln|dr|drive|blvd|way|court|ct)\b.*"
    r"|.*\b(?:[a-z]{2},? \d{5}(?:-\d{4})?|[a-z]{1,2}\d\w? \d[a-z]{2})"
    r"|(?:\d+,? )?(?:calle|rue|rua|via|avenida|ул)\b.*|.*(?:straße|strasse|str\.) ?\d.*"
)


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
    name, cells = str(column.name), _some(column)
    texts = Texts.of(cells)
    if _phrased(texts) < _PHRASED or cells.str.fullmatch(r"[!-~]+").mean() > 0.8:
        return "it holds codes or single words, nearly all different"
    if np.median(texts.lengths) < _PROSE and _is_personal(name, cells):
        return "it holds names, addresses or contact details"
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


def _is_personal(name: str, cells: pd.Series) -> bool:
    if _PERSONAL_NAME.search(name):
        return True
    if _THING.search(name):
        return False
    shape = _NAME_SHAPE + f"|{_FEW_PLAIN_WORDS}" * bool(_NAME.search(name))
    return any(cells.str.fullmatch(f"(?:{one})").mean() > 0.7 for one in (shape, _ADDRESS_SHAPE))
