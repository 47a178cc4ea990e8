"""The hidden files in which outputs grow, and how none of them outlasts its writer."""

import glob
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

_UNFINISHED: set[Path] = set()
_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
# In seconds. Some file systems round their times, or take them from another machine.
_CLOCK_SLACK = 60


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """A name beside `path`, at which no file is left after the block."""
    remove_abandoned(path.parent, glob.escape(path.name))
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    _UNFINISHED.add(scratch)
    try:
        yield scratch
    finally:
        _remove(scratch)
        _UNFINISHED.discard(scratch)


def remove_abandoned(folder: Path, outputs: str) -> None:
    """Remove what killed processes left of the outputs whose names match this pattern."""
    for scratch in folder.glob(f".{outputs}.*.partial"):
        writer = scratch.name.split(".")[-2]
        if writer.isdecimal() and not _may_be_writing(int(writer), scratch):
            _remove(scratch)


@contextmanager
def removed_on_termination() -> Iterator[None]:
    """Python runs no `finally` when it is told to end, as by a scheduler or a closed terminal."""
    # Under nohup one of them is ignored, and stays so.
    taken = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _end)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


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
