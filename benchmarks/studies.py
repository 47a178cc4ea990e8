"""Make and time studies through the commands that a user types."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]
ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
PEERS_PYTHON = ROOT / "benchmarks/.peers/bin/python"


@dataclass(frozen=True)
class Setup:
    """What a part is given."""

    scratch: Path
    # The folder of public tables.
    data: Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    cpu_seconds: float


def timed(*command: object, cwd: Path | None = None) -> Cost:
    """Run a command to its end. The memory is the peak of its largest process."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        line = [str(word) for word in command]
        process = subprocess.Popen(line, cwd=cwd, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            raise RuntimeError(f"{' '.join(line)} failed:\n{log.read()[-3000:].decode('latin-1')}")
    return Cost(seconds, usage.ru_maxrss / 2**20, usage.ru_utime + usage.ru_stime)


def init(folder: Path, *arguments: object, settings: tuple[str, ...] = ()) -> Path:
    timed("scoreline", "init", folder, *arguments, *(f"--set={one}" for one in settings))
    return folder
