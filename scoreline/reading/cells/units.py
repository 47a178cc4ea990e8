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
# Their users all write a decimal point, so $1,706 is no fraction.
WITH_A_POINT = ("$", "£", "¥", "₹")
_ORDINAL = re.compile(r"(st|nd|rd|th)(?![a-z])|(ST|ND|RD|TH)\b")  # codespell:ignore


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
    """The unit of a number between these two texts: "" for none, None if they are no unit.

    Any words after a number may be its unit. Whether they are depends on the column sharing them.
    """
    if not before:
        return after if after in ("", "%", "‰") else currency(after) or _words(after, spaced)
    # Letters before digits make a code, such as A11 or Zone 3, unless they are a currency.
    unit = "%" if before == "%" else currency(before)
    if not (unit and after) or currency(after):
        return unit
    words = _words(after, spaced)
    return words and f"{unit} {words}"


def _words(text: str, spaced: bool) -> str | None:
    """Letters of any script, as in "sq. ft", "kg/m2", "°C" or "元/平米"."""
    letters = re.sub(r"[ ./°·]|(?<=[^\W\d])[23]$", "", text)
    if not letters and text != "°":
        return None
    if text[0] == "." or (not spaced and _ORDINAL.match(text)):
        return None
    kinds = {unicodedata.category(char) for char in letters}
    return text.lower().rstrip(".") if all(k[0] in "LM" or k == "Sc" for k in kinds) else None


def unit_key(unit: str) -> str:
    """Equal for "sq. ft" and "sqft", and for "month" and "months"."""
    return re.sub(r"(?<=..)[es]+$", "", re.sub(r"[ .]", "", unit))


def are_same(one: str, other: str) -> bool:
    return one == other or unit_key(one) == unit_key(other)


def is_money(unit: str) -> bool:
    """A number means the same without its currency. Not so without %, "k" or "万"."""
    return bool(unit and (currency(unit) or currency(unit.upper())))
