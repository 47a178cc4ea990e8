"""What the fitting libraries take only as settings of a whole process."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


def set_up_process() -> None:
    """For a process that is ours alone: a stage, a command or a worker. Call it before numpy."""
    # Each core would get a BLAS thread, which spins at the start and after every small product.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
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
