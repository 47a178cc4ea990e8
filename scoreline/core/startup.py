"""Settings of a whole process, and how a stage or a command ends."""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from scoreline.core.errors import UserError
from scoreline.core.files import tidy_up_on_termination


def set_up_process() -> None:
    """For a process that is ours alone: a stage, a command or a worker. Call it before numpy."""
    # Each core would get a BLAS thread, which spins at the start and after every small product.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Python would end by searching every library's objects for garbage: 0.3 seconds a stage.
    atexit.register(gc.freeze)
    _set_up_libraries()


@contextmanager
def borrowed_process() -> Iterator[None]:
    """The same settings for a while, in a user's process, which then gets its own back."""
    environment, logger = dict(os.environ), logging.getLogger("tensorflow")
    level = logger.level
    try:
        with warnings.catch_warnings():
            # Whatever the user's own filters say, no warning of a library stops a fit.
            warnings.simplefilter("default")
            warnings.simplefilter("ignore", DeprecationWarning)
            _set_up_libraries()
            yield
    finally:
        logger.setLevel(level)
        # Some libraries set variables of their own as they load.
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def _set_up_libraries() -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # One thread a fit: folds run side by side, and sums come out the same on any number of cores.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    # Fits run in threads, where warnings cannot be caught one fit at a time. A fit's details say
    # whether it converged.
    for message in (".*converge", "The number of unique classes is greater than 50%"):
        warnings.filterwarnings("ignore", message, UserWarning)


def run(main: Callable[[], object]) -> None:
    """Run a stage or a command. A user's mistake exits 1 with a message; a bug keeps its trace."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As standard error does: a letter that the terminal's encoding lacks is written as a code.
        sys.stdout.reconfigure(errors="backslashreplace")
    tidy_up_on_termination()
    try:
        main()
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None
    except MemoryError:
        _stop("There is not enough memory for this job. Free some, or use fewer rows or columns.")
    except UserError as error:
        _stop(str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            _stop("There is no room to write the output. Free some disk space and run again.")
        if error.filename is None:
            raise
        _stop(f"{error.filename}: {error.strerror}.")


def _stop(message: str) -> NoReturn:
    print(f"\n{message}\n", file=sys.stderr)
    raise SystemExit(1)
