"""The study's source, a file or a URL: whether it has changed, and a copy of its bytes."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.files import replacing
from scoreline.core.schema import Source
from scoreline.studies import paths

if TYPE_CHECKING:
    import requests

_CHUNK = 2**20
_PROBE_SECONDS = 10
_DOWNLOAD_SECONDS = 60
_HEADERS = {"etag": "ETag", "modified": "Last-Modified", "bytes": "Content-Length"}


def is_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def shown(path: str) -> str:
    """The source without a URL's user, password and query, any of which may be a secret."""
    if "://" not in path:
        return path
    return re.sub(r"(?<=://).*@", "", re.split(r"[?#](?![^/]*@)", path)[0])


def fingerprint(source: Source, last: dict[str, Any] | None, root: Path) -> dict[str, Any]:
    """What changes when the source does. While it is out of reach, `last` stands in for it."""
    # Tells sources apart without giving away a URL's secrets.
    address = re.sub(r"(?<=://)[^/]*@", "", source.path)
    identity = {"source": shown(source.path), "address": _digest([address.encode()])[:16]}
    try:
        return identity | (_of_url(source) if is_url(source.path) else _of_file(source, root))
    except _OutOfReach as error:
        same = last is not None and all(last.get(key) == identity[key] for key in identity)
        if (
            last is None
            or not same
            or (source.sha256 and source.sha256.lower() != last.get("sha256"))
        ):
            raise
        print(f"{error.cause} Keeping the copy that was fetched last.", file=sys.stderr)
        return last


def fetch(source: Source, folder: Path, root: Path) -> Path:
    """Copy or download the source to be the one file in `folder`, and return its path.

    A relative `source.path` starts at `root`.
    """
    if is_url(source.path):
        name, chunks = _file_name(source.path), _download(source.path)
    else:
        origin = _find(source.path, root)
        if folder.resolve() in origin.resolve().parents:
            raise _inside(source.path, folder)
        name, chunks = origin.name, _read(origin)
    with replacing(folder / name) as scratch, scratch.open("wb") as copy:
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
            copy.write(chunk)
        _check(source, digest.hexdigest())
    for other in folder.iterdir():
        if other.name != name and other.is_file():
            other.unlink()
    return folder / name


def fetched_file(folder: Path) -> Path:
    """The file that `fetch` left in `folder`."""
    files = [path for path in folder.glob("*") if path.suffix != ".partial"]
    if len(files) != 1:
        raise UserError(f"{folder} should hold the fetched source alone. Run: dvc repro -f fetch")
    return files[0]


class _OutOfReach(UserError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Check source.path in params.yaml.")
        self.cause = cause


def _of_file(source: Source, root: Path) -> dict[str, Any]:
    origin = _find(source.path, root)
    # Said here, before DVC empties that folder to run the fetch stage.
    if (root / paths.SOURCE).resolve() in origin.resolve().parents:
        raise _inside(source.path, paths.SOURCE)
    digest = _digest(_read(origin))
    _check(source, digest)
    return {"sha256": digest}


def _of_url(source: Source) -> dict[str, Any]:
    if source.sha256:
        return {"sha256": source.sha256.lower()}
    with _request("HEAD", source.path, _PROBE_SECONDS) as head:
        told = {key: head.headers[name] for key, name in _HEADERS.items() if name in head.headers}
    if head.ok and told.keys() - {"bytes"}:
        return told
    # A server that refuses HEAD, or gives no version, shows a change only in the content.
    return {"sha256": _digest(_download(source.path, confirm=False))}


def _find(path: str, root: Path) -> Path:
    if "://" in path:
        raise UserError(
            f"params.yaml: source.path: {shown(path)} is neither a file nor an http(s) URL. "
            "Download the file and give its path."
        )
    given = Path(path).expanduser()
    # A queued experiment runs in a copy of the study, without the files that git ignores.
    for place in (root / given, Path(os.environ.get("DVC_ROOT", root)) / given):
        if place.is_dir():
            raise UserError(f"params.yaml: source.path: {path} is a folder. Name one file in it.")
        if place.is_file():
            return place
    raise _OutOfReach(f"The source file {path} is not there.")


def _inside(path: str, folder: Path) -> UserError:
    return UserError(
        f"params.yaml: source.path: {path} is inside {folder}, which each run empties. "
        "Move the file to another folder."
    )


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _CHUNK), b"")


def _request(method: str, url: str, seconds: int) -> "requests.Response":
    import requests

    try:
        return requests.request(method, url, timeout=seconds, stream=True)
    except (requests.RequestException, ValueError) as error:
        # The error's own text would repeat the URL with its secrets.
        raise _OutOfReach(f"{shown(url)} cannot be reached ({type(error).__name__}).") from None


def _download(url: str, confirm: bool = True) -> Iterator[bytes]:
    import requests

    with _request("GET", url, _DOWNLOAD_SECONDS) as response:
        if not response.ok:
            raise _OutOfReach(f"{shown(url)} answered {response.status_code} {response.reason}.")
        size = 0
        try:
            for chunk in response.iter_content(_CHUNK):
                if (size := size + len(chunk)) > limits.UNPACKED_SOURCE_BYTES:
                    gigabytes = limits.UNPACKED_SOURCE_BYTES / 2**30
                    raise UserError(f"{shown(url)} is larger than the limit of {gigabytes:g} GB.")
                yield chunk
        except requests.RequestException:
            raise _cut_short(url) from None
    # When only a closed connection marks the end, a broken one looks just the same.
    framed = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
    if confirm and not framed and size < sum(map(len, _download(url, confirm=False))):
        raise _cut_short(url)


def _cut_short(url: str) -> UserError:
    return UserError(
        f"The download of {shown(url)} was cut short, and nothing was kept. Run again."
    )


def _file_name(url: str) -> str:
    name = unquote(PurePosixPath(urlsplit(url).path).name)
    return re.sub(r"[^\w .()-]", "_", name).strip(". ")[-100:] or "download"


def _digest(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _check(source: Source, digest: str) -> None:
    if source.sha256 and source.sha256.lower() != digest:
        raise UserError(
            f"{shown(source.path)} has the checksum {digest}, but source.sha256 is "
            f"{source.sha256}.\nIf the data was meant to change, "
            "update source.sha256 in params.yaml."
        )
