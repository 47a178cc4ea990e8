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
        if writer.isdecimal() and not _is_running(int(writer)):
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


def _is_running(process: int) -> bool:
    # Windows has no signal that only asks, but it refuses to remove a file that is open.
    if os.name != "posix":
        return False
    try:
        os.kill(process, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        return True
    return True


def _remove(scratch: Path) -> None:
    with suppress(OSError):
        scratch.unlink()
