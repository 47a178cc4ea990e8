"""One script a stage of dvc.yaml. `scoreline upgrade` replaces this folder."""

import atexit
import gc

# A short stage is mostly imports, and a quarter of that is the garbage collector searching
# modules that hold no garbage: again and again as they load, and once more at exit.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
