"""Settings for a process that is ours alone: a stage, a command or a worker, never a user's."""

import logging
import os
import warnings


def set_up_libraries() -> None:
    """What the fitting libraries take only for a whole process. It imports none of them."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # One thread a fit: folds run side by side, and sums come out the same on any number of cores.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    # Each core would get a BLAS thread, which spins at the start and after every small product.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    # Fits run in threads, where warnings cannot be caught one fit at a time. A fit's details say
    # whether it converged.
    for message in (".*converge", "The number of unique classes is greater than 50%"):
        warnings.filterwarnings("ignore", message, UserWarning)


def start_quickly() -> None:
    set_up_libraries()
