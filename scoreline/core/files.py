"""Outputs that appear whole or not at all, with the same bytes for the same content."""

import glob
import hashlib
import json
import math
import os
import signal
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from scoreline.core.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

_DIGITS = 7


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        # A pipe or a device is written to, not replaced. A folder fails at once, by its name.
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path.parent, glob.escape(path.name))
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    _UNFINISHED.add(scratch)
    try:
        if path.exists():
            # A file that its owner made private stays private.
            scratch.touch()
            with suppress(PermissionError):
                scratch.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename == str(scratch):
            error.filename = str(path)
        raise
    finally:
        _remove(scratch)
        _UNFINISHED.discard(scratch)


def refuse_overwriting(out: Path, inputs: Iterable[Path | None]) -> None:
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise UserError(f"{out} is one of the inputs. Give the output another name.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_parquet(path: Path, frame: "pd.DataFrame") -> None:
    with replacing(path) as scratch:
        frame.to_parquet(scratch, index=False)


def write_json(path: Path, content: Any) -> None:
    """Write figures for people and `git diff`: one a line, rounded, and null for undefined."""
    write_text(path, json.dumps(plain(content), indent=2, ensure_ascii=False) + "\n")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def plain(content: Any) -> Any:
    """`content` in JSON's own types, with fractions rounded to seven significant digits."""
    if hasattr(content, "content"):  # a `Result`
        content = content.content()
    if hasattr(content, "tolist"):
        content = content.tolist()
    if isinstance(content, dict):
        return {str(key): plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [plain(value) for value in content]
    if isinstance(content, float) and not (content.is_integer() and abs(content) < 1e15):
        return float(f"{content:.{_DIGITS}g}") if math.isfinite(content) else None
    return content


# The hidden files in which outputs grow, and how none of them outlasts its writer.

_UNFINISHED: set[Path] = set()
# In seconds. Some file systems round their times, or take them from another machine.
_CLOCK_SLACK = 60


def remove_abandoned(folder: Path, outputs: str) -> None:
    """Remove what killed processes left of the outputs whose names match this pattern."""
    for scratch in folder.glob(f".{outputs}.*.partial"):
        writer = scratch.name.split(".")[-2]
        if writer.isdecimal() and not _may_be_writing(int(writer), scratch):
            _remove(scratch)


def tidy_up_on_termination() -> None:
    """Python runs no `finally` when it is told to end, as by a scheduler or a closed terminal."""
    for number in signal.Signals:
        # Under nohup one of them is ignored, and stays so.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _end)


def _end(number: int, _: FrameType | None) -> None:
    for scratch in list(_UNFINISHED):
        _remove(scratch)
    # An exception would wait for every running fit to finish.
    os._exit(128 + number)


def _may_be_writing(number: int, scratch: Path) -> bool:
    """That the process number is taken says too little.

    A killed process keeps it until its parent collects it, which a container may never do. And
    numbers are given out again, to processes that are younger than the file.
    """
    import psutil

    try:
        process = psutil.Process(number)
        started_in_time = process.create_time() <= scratch.stat().st_mtime + _CLOCK_SLACK
        return bool(started_in_time and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.AccessDenied:
        return True
    except (psutil.NoSuchProcess, FileNotFoundError):
        return False


def _remove(scratch: Path) -> None:
    with suppress(OSError):
        scratch.unlink()
