"""TensorFlow logs its start-up from C++, before any of its log settings take effect."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STANDARD_ERROR = 2


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Discard standard error meanwhile. An exception is printed later, so it still shows."""
    saved = os.dup(_STANDARD_ERROR)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), _STANDARD_ERROR)
        yield
    finally:
        os.dup2(saved, _STANDARD_ERROR)
        os.close(saved)
