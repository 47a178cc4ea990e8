"""Run a new study's first stages, so that `init` leaves no study that cannot start."""

import io
import runpy
from contextlib import redirect_stdout
from pathlib import Path

from scoreline.core.schema import Params
from scoreline.splitting.guard.leaks import LeakError
from scoreline.statistics.metrics import ranking_metric
from scoreline.studies.study import Study


def rehearse(study: Path, *stages: str) -> None:
    with redirect_stdout(io.StringIO()):
        for stage in stages:
            runpy.run_path(str(study / f"stages/{stage}.py"))["main"](Study(study))


def rehearse_check(study: Path) -> LeakError | None:
    """What the leak guard found, if it will stop the run. That is the user's to settle."""
    try:
        rehearse(study, "check")
    except LeakError as error:
        return error
    return None


def check_models(params: Params) -> None:
    """As `probe` will. It imports each kind's library, so it is only for models that were set."""
    from scoreline.training.entries import check_entry

    ranking_metric(params.select.metric, params.target.task, "select.metric")
    for name, entry in params.candidates.items():
        check_entry(name, entry, params.target.task)
