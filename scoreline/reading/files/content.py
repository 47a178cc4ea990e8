"""A file's bytes and its text. Its first bytes tell how it is compressed, never its name."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from scoreline.core import limits
from scoreline.core.errors import UserError, listing
from scoreline.core.schema import Source
from scoreline.reading.doubts import quoted

_COMPRESSIONS: dict[str, tuple[tuple[bytes, ...], Callable[[Path], Any]]] = {
    "gzip": ((b"\x1f\x8b",), gzip.open),
    "bzip2": (tuple(b"BZh%d1AY" % level for level in range(1, 10)), bz2.open),
    "xz": ((b"\xfd7zXZ",), lzma.open),
    "zstd": ((b"\x28\xb5\x2f\xfd",), lambda path: pa.input_stream(path, compression="zstd")),
}
_WORKBOOK_PART = re.compile(r"xl[/\\]workbook\.\w+|mimetype", re.IGNORECASE)
_ABOUT = re.compile(r"(readme|licen[cs]e)([-_ ][^.]*)?(\.txt)?|.*\.(pdf|md|names)", re.IGNORECASE)
_LONGEST_LINE = 16 * limits.CELL_CHARACTERS
_SAMPLE_BYTES = 2**22
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1251"),
    *("cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5hkscs"),
]
# Western files are much the commonest, and a word or two, such as "Città", leaves a near tie.
_ODDS: dict[str | None, float] = {"cp1252": 1.3}
# No character of these encodings, bar UTF-16 and UTF-32, has a byte below "@" in common use.
_WORDS_APART = bytes.maketrans(bytes(range(64)), b" " * 64)


@dataclass(frozen=True)
class Expected:
    """What is known before a file is opened, which helps to find the table in it."""

    headers: Collection[str] = ()
    required: Collection[str] = ()  # the target in training, and a model's inputs in scoring
    # For each column of the training file, by its key: the spellings of its labels.
    labels: Mapping[str, Collection[str]] = field(default_factory=dict)


class Content:
    """A file to be read, with what the user has said of it and what is expected of it."""

    def __init__(self, path: Path, name: str, source: Source, expected: Expected) -> None:
        if not path.is_file():
            fault = "is not a regular file" if path.exists() else "does not exist"
            raise UserError(f"{name} {fault}. Give the path of a saved table.")
        self.path, self.source, self.expected = path, source, expected
        self.name = name  # for messages: the user's own file, where `path` is a copy of it
        self.compression: str | None = None
        start = self.start(10)
        for compression, (marks, unpack) in _COMPRESSIONS.items():
            if start.startswith(marks):
                self.compression, self._unpack = compression, unpack
        if start.startswith(b"PK\x03\x04") and (member := _zipped_table(path, name)):
            self.compression = "zip"
            self._unpack = lambda path: zipfile.Path(path, member).open("rb")

    def open(self) -> IO[bytes]:
        if self.compression is None:
            return self.path.open("rb")
        return io.BufferedReader(_Unpacked(self.name, self._unpack(self.path)))

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self) -> bytes:
        if self.compression is None:
            return self.path.read_bytes()
        data = self.start(limits.UNPACKED_WORKBOOK_BYTES + 1)
        check_size(self.name, len(data), limits.UNPACKED_WORKBOOK_BYTES)
        return data

    def seekable(self) -> Path | io.BytesIO:
        """For formats that are not read from front to back."""
        return io.BytesIO(self.whole()) if self.compression else self.path

    @cached_property
    def encoding(self) -> str:
        """The one that the user names, or else chardet's guess."""
        if not (given := self.source.encoding):
            return _guessed_encoding(self.name, self.start(_SAMPLE_BYTES))
        try:
            "".encode(given), b" ".decode(given, "ignore")
        except LookupError:
            raise UserError(
                f'source.encoding: "{given}" is not a known encoding. Try utf-8 or cp1252.'
            ) from None
        return codecs.lookup(given).name

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(encoding=self.encoding, buffer=self.open(), newline="") as text:
            try:
                for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
                    if len(line) == _LONGEST_LINE:
                        raise long_cell(self.name, number)
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError:
                raise UserError(
                    f"{self.name} is not all {self.encoding} text. Save it as UTF-8, or set "
                    "source.encoding to its encoding, such as cp1252."
                ) from None


class _Unpacked(io.RawIOBase):
    """Counts what it unpacks, and reports damage in the user's terms."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self._name, self._stream, self._size = name, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise damaged(self._name, error) from None
        self._size += size
        check_size(self._name, self._size, limits.UNPACKED_SOURCE_BYTES)
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()


def _zipped_table(path: Path, name: str) -> str | None:
    """The archive's one table. None where the archive is itself a workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.namelist()
            if any(map(_WORKBOOK_PART.fullmatch, parts)):
                return None
            bases = {part: PurePosixPath(part).name for part in parts if not part.endswith("/")}
            files = [part for part, base in bases.items() if not base.startswith(".")]
            files = [part for part in files if not _ABOUT.fullmatch(bases[part])] or files
            if len(files) != 1:
                raise UserError(
                    f"{name} should hold one table, but holds {listing(files) or 'none'}. "
                    "Unpack it and give the path of the table."
                )
            check_size(name, archive.getinfo(files[0]).file_size, limits.UNPACKED_SOURCE_BYTES)
            archive.open(files[0]).close()
            return files[0]
    except (zipfile.BadZipFile, ValueError, OSError) as error:
        raise damaged(name, error) from None
    except RuntimeError as error:  # a password, or a rare method
        raise UserError(f"{name} cannot be unpacked: {error}. Unpack it first.") from None


def _guessed_encoding(name: str, sample: bytes) -> str:
    import chardet

    # Among a table's digits and English names, chardet takes a £ for Polish and Russian for
    # Western text. So it is shown only the words that differ between encodings.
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
            f"{name} is not text in an encoding that can be recognised. Save it as CSV in "
            "UTF-8, Excel or Parquet, or set source.encoding."
        )
    encoding = codecs.lookup(found).name.removesuffix("-sig")
    if not encoding.startswith("utf"):
        examples = (quoted(word.decode(encoding, "replace")) for word in words[:4])
        _tell_guess(name, encoding, ", ".join(examples))
    return encoding


@cache  # a command may open the file several times
def _tell_guess(name: str, encoding: str, examples: str) -> None:
    print(
        f"{name} is not UTF-8 and does not say what it is. It is read as {encoding}, which gives "
        f"{examples}. If that looks wrong, save it as UTF-8 or name its encoding "
        "(source.encoding, --encoding), such as cp1252 for Western text.",
        file=sys.stderr,
    )


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"{name} unpacks to more than the limit of {limit / 2**30:g} GB. "
            "Save the table as Parquet, or save fewer rows."
        )


def damaged(name: str, error: Exception | str) -> UserError:
    return UserError(f"{name} is damaged or cut short ({error}). Save or download it again.")


def long_cell(name: str, row: int) -> UserError:
    return UserError(
        f"{name}, row {row}: a cell is longer than the limit of {limits.CELL_CHARACTERS:,} "
        "characters. Shorten it, or look for a quote that is never closed."
    )
