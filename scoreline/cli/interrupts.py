"""Ctrl-C, for commands that read ahead in another thread."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ending_at_once() -> Iterator[None]:
    """The block has tidied up by then. Python's own exit would wait for the reading thread."""
    try:
        yield
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)
