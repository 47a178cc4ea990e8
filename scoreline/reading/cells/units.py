"""What may stand beside a number: a currency, a per cent sign or a unit."""

import re
import unicodedata

_SAME = {"us$": "$", "usd": "$", "eur": "€", "euro": "€", "euros": "€", "gbp": "£", "inr": "₹"}
_CODES = re.compile(
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|MYR|"
    r"NGN|NOK|NZD|PEN|PHP|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|"
    r"ZAR|Rs\.?|Rp|S/\.?"  # codespell:ignore
)
_CURRENCY_WORDS = re.compile(r"(kr|zł|kč|ft|руб|р|грн|元|円|원|euros?|usd|eur|gbp)\.?")
_MEASURES = re.compile(
    r"[km]?g|lb|oz|[ck]m|ft|mi|mile|[ck]?m[23]|sqft|m?l|km/h|mph|kwh?|°[cf]?|[kmgt]b|"
    r"sec|min|hr|hour|day|week|month|year|yr|día|mes|año|unit|pc|item"
)


def currency(text: str) -> str | None:
    """One spelling for the currency that `text` names, if it names one."""
    signed = re.fullmatch(r"[A-Za-z]{0,3}(\W)", text)
    if (
        (signed and unicodedata.category(signed[1]) == "Sc")
        or _CODES.fullmatch(text)
        or _CURRENCY_WORDS.fullmatch(text.lower())
    ):
        word = text.lower().rstrip(".")
        return _SAME.get(word, word)
    return None


def unit_of(before: str, after: str, spaced: bool) -> str | None:
    """The unit of a number between these two texts: "" for none, None if they are no unit."""
    if before:
        # Letters before digits make a code, such as A11, unless they are a currency.
        unit = "%" if before == "%" else currency(before)
        return unit if not after or (unit and currency(after)) else None
    if after in ("", "%", "‰"):
        return after
    word = after.lower().rstrip(".")
    word = "mes" if word in ("mes", "meses") else re.sub(r"(?<=..)s$", "", word)
    # 12B is a flat and 4G a network, so a single letter needs a space before it.
    measure = _MEASURES.fullmatch(word) and (spaced or len(word) > 1)
    return currency(after) or (word if measure or (spaced and word.isalpha()) else None)


def is_named(text: str) -> bool:
    """Whether `text` alone is a currency or a unit that is known here."""
    unit = unit_of("", text, spaced=True)
    return unit is not None and is_optional(unit)


def is_optional(unit: str) -> bool:
    """Whether a number means the same without it. Not so for per cent, `k` or an unknown word."""
    return bool(_MEASURES.fullmatch(unit) or currency(unit) or currency(unit.upper()))
