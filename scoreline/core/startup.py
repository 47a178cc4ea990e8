"""Settings for a process that is ours alone: a stage, a command or a worker, never a user's."""

import atexit
import gc
import logging
import os
import warnings

from scoreline.core.unused_imports import skip_unused_imports


def set_up_libraries() -> None:
    """What the fitting libraries take only for a whole process. It imports none of them."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # One thread a fit: folds run side by side, and sums come out the same on any number of cores.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    # Fits run in threads, where warnings cannot be caught one fit at a time. A fit's details say
    # whether it converged.
    for message in (".*converge", "The number of unique classes is greater than 50%"):
        warnings.filterwarnings("ignore", message, UserWarning)


def start_quickly() -> None:
    set_up_libraries()
    # Each core would get a BLAS thread, which spins at the start and after every small product.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A short run is mostly imports, and a quarter of that is the garbage collector searching
    # modules that hold no garbage: again and again as they load, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # pydantic would read every installed package's entry points, for plugins that we do not use.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    skip_unused_imports()
