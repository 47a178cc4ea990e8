"""A file on the web: whether it has changed, and its bytes."""

import os
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.reading.sources.origin import OutOfReach

_CHUNK = 2**20
_CONNECT_SECONDS, _READ_SECONDS = 10, 60
# Seconds before each further try.
_PAUSES = (0.5, 2)
# A server that asks for a longer pause counts as out of reach.
_LONGEST_PAUSE = 120
_TRANSIENT = {408, 425, 429, 500, 502, 503, 504}
_TAGS = {"etag": "ETag", "modified": "Last-Modified", "bytes": "Content-Length"}


def version_tags(url: str) -> dict[str, str] | None:
    """What the server says of the file's version. None where only the content can tell."""
    with suppress(requests.RequestException, ValueError):
        head = requests.head(url, timeout=_CONNECT_SECONDS, allow_redirects=True)
        told = {key: head.headers[name] for key, name in _TAGS.items() if name in head.headers}
        if head.ok and told.keys() - {"bytes"}:
            return told
    return None


def download(url: str, label: str, path: Path) -> None:
    """Messages call the URL `label`, since it may hold a secret."""
    for pause in _PAUSES:
        try:
            return _download_whole(url, label, path)
        except OutOfReach as error:
            if error.retry_after > _LONGEST_PAUSE:
                raise
            time.sleep(max(pause, error.retry_after))
    return _download_whole(url, label, path)


def _download_whole(url: str, label: str, path: Path) -> None:
    size, framed = _get(url, label, path)
    # When only a closed connection marks the end, a broken one looks just the same.
    if not framed and size < _get(url, label, Path(os.devnull))[0]:
        raise _cut_short(label)


def _get(url: str, label: str, path: Path) -> tuple[int, bool]:
    """The bytes written, and whether the server marked where they end."""
    try:
        # Servers often give a .gz file's own packing as its Content-Encoding. Undone, the bytes
        # would not be those of the published checksum.
        is_packed = urlsplit(url).path.lower().endswith(".gz")
        headers = {"Accept-Encoding": "identity"} if is_packed else {}
        timeout = (_CONNECT_SECONDS, _READ_SECONDS)
        response = requests.get(url, headers=headers, timeout=timeout, stream=True)
    except (requests.RequestException, ValueError) as error:
        # The error's own text would repeat the URL.
        raise OutOfReach(f"{label} cannot be reached ({type(error).__name__}).") from None
    with response, path.open("wb") as file:
        if not response.ok:
            raise _refusal(response, label)
        size = 0
        try:
            for chunk in response.raw.stream(_CHUNK, decode_content=not is_packed):
                if (size := size + file.write(chunk)) > limits.UNPACKED_SOURCE_BYTES:
                    gigabytes = limits.UNPACKED_SOURCE_BYTES / 2**30
                    raise UserError(f"{label} is larger than the limit of {gigabytes:g} GB.")
        except HTTPError:
            raise _cut_short(label) from None
    return size, "Content-Length" in response.headers or "Transfer-Encoding" in response.headers


def _refusal(response: requests.Response, label: str) -> UserError:
    message = f"{label} answered {response.status_code} {response.reason}."
    if response.status_code not in _TRANSIENT:
        return UserError(message)
    busy = OutOfReach(message)
    with suppress(InvalidHeader):
        busy.retry_after = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return busy


def _cut_short(label: str) -> OutOfReach:
    return OutOfReach(f"The download of {label} was cut short.")
