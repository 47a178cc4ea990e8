"""A text file's encoding: the one that the user names, or else chardet's guess."""

import codecs
import sys
from functools import cache

from scoreline.core.errors import UserError
from scoreline.reading.doubts import quoted
from scoreline.reading.files.compression import Content

_SAMPLE_BYTES = 2**22
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1251"),
    *("cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5hkscs"),
]
# Western files are much the commonest, and a word or two, such as "Città", leaves a near tie.
_ODDS: dict[str | None, float] = {"cp1252": 1.3}
# No character of these encodings, bar UTF-16 and UTF-32, has a byte below "@" in common use.
_WORDS_APART = bytes.maketrans(bytes(range(64)), b" " * 64)


def known_encoding(given: str) -> str:
    try:
        "".encode(given), b" ".decode(given, "ignore")
    except LookupError:
        raise UserError(
            f'source.encoding: "{given}" is not a known encoding. Try utf-8 or cp1252.'
        ) from None
    return codecs.lookup(given).name


def text_encoding(content: Content, given: str | None) -> str:
    if given:
        return known_encoding(given)
    import chardet

    # Among a table's digits and English names, chardet takes a £ for Polish and Russian for
    # Western text. So it is shown only the words that differ between encodings.
    sample = content.start(_SAMPLE_BYTES)
    words = [] if sample.isascii() else sample.translate(_WORDS_APART).split()
    words = [word for word in dict.fromkeys(words) if not word.isascii()]
    fits = chardet.detect_all(
        sample if b"\0" in sample else b" ".join(words),
        ignore_threshold=True,
        include_encodings=_ENCODINGS,
        empty_input_encoding="utf-8",
        compat_names=False,
    )
    found = max(fits, key=lambda fit: fit["confidence"] * _ODDS.get(fit["encoding"], 1))["encoding"]
    if found is None:
        raise UserError(
            f"{content.name} is not text in an encoding that can be recognised. Save it as CSV in "
            "UTF-8, Excel or Parquet, or set source.encoding."
        )
    encoding = codecs.lookup(found).name.removesuffix("-sig")
    if not encoding.startswith("utf"):
        examples = (quoted(word.decode(encoding, "replace")) for word in words[:4])
        _tell_guess(content.name, encoding, ", ".join(examples))
    return encoding


@cache  # a command may open the file several times
def _tell_guess(name: str, encoding: str, examples: str) -> None:
    print(
        f"{name} is not UTF-8 and does not say what it is. It is read as {encoding}, which gives "
        f"{examples}. If that looks wrong, save it as UTF-8 or name its encoding "
        "(source.encoding, --encoding), such as cp1252 for Western text.",
        file=sys.stderr,
    )
