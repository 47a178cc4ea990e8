"""When two spellings mean the same column, or the same category."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from scoreline.core.errors import UserError, unknown

# Other spellings of columns, such as headers in the file, each with the column's name.
Aliases = Iterable[tuple[str, str]]

# Yes and no, as category keys.
YES = frozenset({
    "1", "true", "t", "yes", "y", "si", "sim", "verdadero", "oui", "vrai", "ja", "wahr", "tak",
    "evet", "да", "так", "是",
})  # fmt: skip
NO = frozenset({
    "0", "false", "f", "no", "n", "nao", "falso", "non", "faux", "nein", "nee",  # codespell:ignore
    "falsch", "nie", "hayır", "нет", "ні", "否",
})  # fmt: skip

# Marks on Latin and Greek letters only: elsewhere a mark makes another letter (й, が, ि).
_ACCENTS = re.compile(r"(?<=[A-Za-z\u0370-\u03ff])[\u0300-\u036f]+")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])")
_FRACTION = re.compile(r"-?(0|[1-9]\d*)(\.\d+|(\.\d+)?[eE][-+]\d\d?)")


def _known_zone(name: str | None) -> str | None:
    try:
        return name if name is None else ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("must name a time zone, such as Europe/Madrid or UTC") from None


TimeZone = Annotated[str | None, AfterValidator(_known_zone)]


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


@lru_cache(maxsize=2**14)
def snake_case(name: str) -> str:
    """A column's name in params, SQL and outputs. It never starts with an underscore.

    >>> snake_case(" MonthlyIncome (año) ")
    'monthly_income_ano'
    """
    spaced = _WORD_START.sub(" ", _without_accents(name)).casefold()
    kept = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in spaced)
    return "_".join(kept.split())


def column_key(name: str) -> str:
    """Equal for `MonthlyIncome`, `MONTHLYINCOME` and `monthly income`."""
    return snake_case(name).replace("_", "")


def category_key(label: object) -> str:
    """Equal for `Bogotá` and ` BOGOTA. `, and for 1, 1.0 and "1"."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    key = " ".join(_without_accents(str(label)).casefold().split())
    return key[:-1] if key[-1:] == "." and key[-2:-1].isalpha() else plain_digits(key)


def plain_digits(text: str) -> str:
    """One spelling for 1.50 and 1.5, and for 1.0, 1e+00 and 1. Codes such as 007 or 1E5 stay."""
    if not _FRACTION.fullmatch(text):
        return text
    digits = format(Decimal(text), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def match_column(name: str, columns: Collection[str], aliases: Aliases = ()) -> str | None:
    """The one of `columns` that the user means by `name`. The closest spelling wins.

    >>> match_column("Pay 0", ["pay_1", "age"], [("PAY_0", "pay_1")])
    'pay_1'
    """
    if name in columns:
        return name
    others = [(alias, column) for alias, column in aliases if column in columns]
    own = [(column, column) for column in columns if not column.startswith("_")]
    for spell in (str.strip, snake_case, column_key):
        for pairs in (others, own):
            alike = {column for spelling, column in pairs if spell(spelling) == spell(name)}
            if len(alike) == 1:
                return alike.pop()
    return None


def find_column(name: str, columns: Collection[str], where: str, aliases: Aliases = ()) -> str:
    """The same, or an error about the params key `where`, at which she wrote it."""
    if (found := match_column(name, columns, aliases)) is not None:
        return found
    if "," in name:
        raise UserError(f"params.yaml: {where}: write several columns as a list: [{name}].")
    visible = [column for column in columns if not column.startswith("_")]
    raise unknown(f"params.yaml: {where}", name, visible, "column")
