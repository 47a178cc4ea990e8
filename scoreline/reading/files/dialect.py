"""A text file's separator, and its rows as Python's csv module sees them."""

import codecs
import csv
import io
import re
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, islice
from typing import Any

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.doubts import quoted
from scoreline.reading.files.compression import Content

# A text file's encoding: the one that the user names, or else chardet's guess.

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


# A text file's separator, and its rows as Python's csv module sees them.

_SAMPLE_LINES = 200
_LONGEST_LINE = 16 * limits.CELL_CHARACTERS
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_NUMBER = re.compile(r" *-?\d+([.,]\d{3})*([.,]\d+)? *")


@dataclass(frozen=True)
class Dialect:
    encoding: str
    separator: str = _NO_SEPARATOR
    padded: bool = False  # spaces stand before cells, and so before their quotes
    declared: bool = False  # the first line is "sep=;"

    def account(self) -> dict[str, Any]:
        separator = None if self.separator == _NO_SEPARATOR else self.separator
        return {"encoding": self.encoding, "separator": separator}

    def lines(self, content: Content) -> Iterator[str]:
        with io.TextIOWrapper(content.open(), self.encoding, newline="") as text:
            try:
                for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
                    if len(line) == _LONGEST_LINE:
                        raise long_cell(content.name, number)
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError:
                raise UserError(
                    f"{content.name} is not all {self.encoding} text. Save it as UTF-8, or set "
                    "source.encoding to its encoding, such as cp1252."
                ) from None

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded)
        return iter(partial(_next_row, rows), None)

    def records(self, content: Content) -> Iterator[list[str]]:
        done = 0
        try:
            for record in self.reader(self.lines(content)):
                done += 1
                yield record
        except csv.Error:
            raise long_cell(content.name, done + 1) from None

    def lines_in(self, content: Content, records: int) -> int:
        """How many lines the first records take, since a cell may hold line breaks."""
        taken = count()
        lines = (line for line, _ in zip(self.lines(content), taken, strict=False))
        deque(islice(self.reader(lines), records), 0)
        return next(taken)

    def ends_whole(self, content: Content) -> bool:
        return deque(self.lines(content), 1)[0].endswith(("\n", "\r"))


def _next_row(rows: Iterator[list[str]]) -> list[str] | None:
    """The limit on a cell's size belongs to the whole process, so it is put back at once."""
    usual = csv.field_size_limit(limits.CELL_CHARACTERS)
    try:
        return next(rows, None)
    finally:
        csv.field_size_limit(usual)


def long_cell(name: str, row: int) -> UserError:
    return UserError(
        f"{name}, row {row}: a cell is longer than the limit of {limits.CELL_CHARACTERS:,} "
        "characters. Shorten it, or look for a quote that is never closed."
    )


def find_dialect(content: Content, source: Source) -> Dialect:
    encoding = text_encoding(content, source.encoding)
    lines, size = [], 0
    for line in islice(Dialect(encoding).lines(content), _SAMPLE_LINES):
        lines.append(line[: limits.CELL_CHARACTERS // _SAMPLE_LINES * 20])
        if (size := size + len(lines[-1])) > limits.CELL_CHARACTERS * 0.8:
            break
    declared = re.match(r'"?sep=(.)"?[\s,;]*$', lines[0]) if lines else None
    given = source.separator and _NAMED.get(source.separator.lower(), source.separator)
    separator = given or (declared[1] if declared else _separator(lines))
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise UserError(f'source.separator must be one character or "tab", not {separator!r}.')
    return Dialect(encoding, separator, _is_padded(lines, separator), bool(declared))


def _is_padded(lines: list[str], separator: str) -> bool:
    if separator == " ":
        return True
    if not any(f'{separator} "' in line for line in lines):
        return False
    # Inside a quoted cell, such as reported speech, the same characters are no padding.
    rows = Dialect("", separator).reader(lines)
    return any(cell.startswith(' "') for row in rows for cell in row)


def _separator(lines: list[str]) -> str:
    lines = [line for line in lines if line.strip()]
    scores = {separator: _score(lines, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    numbers = len(lines) > 1 and all(_NUMBER.fullmatch(line.strip()) for line in lines[1:])
    if numbers and best not in lines[0]:
        return _NO_SEPARATOR  # one column, with decimal commas
    if scores[best] > 1:
        return best
    return " " if _is_spaced(lines) else best if scores[best] else _NO_SEPARATOR


def _score(lines: list[str], separator: str) -> float:
    """Up to 1 for rows of equal length, plus up to 1 for cells free of other separators."""
    rows = list(Dialect("", separator, padded=True).reader(lines))
    split = [row for row in rows if len(row) > 1]
    if not split or (5 * len(split) < len(rows) and len(rows[-1]) == len(rows[0]) == 1):
        return 0
    even = Counter(map(len, split)).most_common(1)[0][1] / len(rows)
    cells = [cell for row in split[:30] for cell in row[:100]]
    others = re.compile(r"[\t;|]|,(?! )")
    clean = sum(bool(_NUMBER.fullmatch(cell) or not others.search(cell)) for cell in cells)
    return even + clean / len(cells)


def _is_spaced(lines: list[str]) -> bool:
    """Columns set apart by spaces, and not one column of names or sentences."""
    rows = list(Dialect("", " ", padded=True).reader(lines))
    if not rows:
        return False
    width, alike = Counter(map(len, rows)).most_common(1)[0]
    numeric = sum(bool(_NUMBER.fullmatch(cell)) for cell in rows[-1])
    return width > 1 and alike >= 0.8 * len(rows) and numeric >= (1 if width > 2 else 2)
