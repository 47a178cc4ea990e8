"""Run a study's stages in this process, in the order that dvc.yaml gives."""

import io
import random
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from tempfile import mkdtemp
from threading import RLock

import numpy as np

# Loaded now, so that the limit below finds scipy's own copy of BLAS as well as numpy's.
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits

from scoreline.core.startup import borrowed_process
from scoreline.studies.pipeline import Stage, stages_of
from scoreline.studies.study import Study, rehearsed_output

# The settings that a stage borrows are the whole process's, so threads take turns.
_ONE_AT_A_TIME = RLock()


@contextmanager
def as_in_a_stage() -> Iterator[None]:
    """The settings of a stage's own process, so that the same bytes are written."""
    with _ONE_AT_A_TIME, borrowed_process(), threadpool_limits(1, user_api="blas"):
        generators = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            with np.errstate(all="warn", under="ignore"):
                yield
        finally:
            # Keras draws from these, and so may an external estimator.
            random.setstate(generators[0])
            np.random.set_state(generators[1])  # noqa: NPY002


class Run:
    """A new study, whose stages each run once, when their results are first needed."""

    def __init__(self, study: Study, verbose: bool) -> None:
        self.study, self.verbose = study, verbose
        self._done: set[str] = set()

    @classmethod
    def temporary(cls, verbose: bool) -> "Run":
        """In a folder that is deleted with this object."""
        run = cls(Study(Path(mkdtemp(prefix="scoreline-")).resolve()), verbose)
        weakref.finalize(run, shutil.rmtree, run.study.root, ignore_errors=True)
        return run

    def say(self, text: str) -> None:
        if self.verbose:
            print(text, flush=True)

    def finish(self) -> None:
        self.make(Path())

    def make(self, *wanted: Path) -> None:
        """Run the stages that write these files or folders, and those that they depend on."""
        with _ONE_AT_A_TIME:
            needed = list(wanted)
            stages: list[Stage] = []
            for stage in reversed(stages_of(self.study.written)):
                if any(_overlap(out, path) for out in stage.outs for path in needed):
                    needed += stage.deps
                    stages.insert(0, stage)
            waiting = [stage for stage in stages if stage.name not in self._done]
            for number, stage in enumerate(waiting, start=1):
                self.say(f"[{number}/{len(waiting)}] {stage.name}")
                silence = nullcontext() if self.verbose else redirect_stdout(io.StringIO())
                with as_in_a_stage(), silence:
                    if (printed := rehearsed_output(self.study, stage)) is None:
                        stage.main(self.study, *filter(None, [stage.key]))
                    print(printed or "", end="")
                self._done.add(stage.name)


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
