"""A file's bytes, whether or not it is compressed. Its first bytes tell, never its name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from scoreline.core import limits
from scoreline.core.errors import UserError, listing

_OPENERS: dict[bytes, tuple[str, Callable[[Path], Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh91AY": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
    b"\x28\xb5\x2f\xfd": ("zstd", lambda path: pa.input_stream(path, compression="zstd")),
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_DOCUMENT_PARTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "a Numbers or Pages document",
}
_ABOUT = re.compile(r"(readme|licen[cs]e)([-_ ][^.]*)?(\.txt)?|.*\.(pdf|md|names)", re.IGNORECASE)
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Content:
    path: Path
    name: str  # for messages: the user's own file, where `path` is a copy of it
    compression: str | None = None
    _unpack: Callable[[], Any] | None = None

    def open(self) -> IO[bytes]:
        if self._unpack is None:
            return self.path.open("rb")
        return io.BufferedReader(_Unpacked(self.name, self._unpack()))

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def seekable(self) -> Path | io.BytesIO:
        """For formats that are not read from front to back."""
        if self._unpack is None:
            return self.path
        data = self.start(limits.UNPACKED_WORKBOOK_BYTES + 1)
        check_size(self.name, len(data), limits.UNPACKED_WORKBOOK_BYTES)
        return io.BytesIO(data)


class _Unpacked(io.RawIOBase):
    """Counts what it unpacks, and reports damage in the user's terms."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self._name, self._stream, self._size = name, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        except _DAMAGE as error:
            raise damaged(self._name, error) from None
        self._size += size
        check_size(self._name, self._size, limits.UNPACKED_SOURCE_BYTES)
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()


def open_content(path: Path, name: str) -> Content:
    if not path.is_file():
        fault = "is not a regular file" if path.exists() else "does not exist"
        raise UserError(f"{name} {fault}. Give the path of a saved table.")
    start = Content(path, name).start(10)
    start = re.sub(rb"^BZh\d", b"BZh9", start)
    for magic, (compression, opener) in _OPENERS.items():
        if start.startswith(magic):
            return Content(path, name, compression, partial(opener, path))
    return _zipped(path, name) if start.startswith(b"PK\x03\x04") else Content(path, name)


def _zipped(path: Path, name: str) -> Content:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise damaged(name, error) from None
    parts = {member.filename for member in members}
    for part in parts & _DOCUMENT_PARTS.keys():
        raise not_read(name, _DOCUMENT_PARTS[part])
    if _WORKBOOK_PARTS & parts:
        return Content(path, name)
    files = [one for one in members if not one.is_dir() and not _base(one).startswith(".")]
    files = [one for one in files if not _ABOUT.fullmatch(_base(one))] or files
    if len(files) != 1:
        names = listing(member.filename for member in files) or "none"
        raise UserError(
            f"{name} should hold one table, but holds {names}. "
            "Unpack it and give the path of the table."
        )
    check_size(name, files[0].file_size, limits.UNPACKED_SOURCE_BYTES)

    def unpack() -> IO[bytes]:
        try:
            with zipfile.ZipFile(path) as archive:
                return archive.open(files[0].filename)
        except (RuntimeError, ValueError, *_DAMAGE) as error:  # a password, or a rare method
            raise UserError(f"{name} cannot be unpacked: {error}. Unpack it first.") from None

    return Content(path, name, "zip", unpack)


def _base(member: zipfile.ZipInfo) -> str:
    return PurePosixPath(member.filename).name


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"{name} unpacks to more than the limit of {limit / 2**30:g} GB. "
            "Save the table as Parquet, or save fewer rows."
        )


def not_read(name: str, what: str) -> UserError:
    return UserError(f"{name} is {what}. Save the table as CSV, Excel or Parquet.")


def damaged(name: str, error: Exception | str) -> UserError:
    return UserError(f"{name} is damaged or cut short ({error}). Save or download it again.")
