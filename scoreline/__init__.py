"""scoreline: from a table to a decision you can defend."""

from collections.abc import Mapping
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any

from scoreline.core.errors import UserError
from scoreline.core.release import VERSION
from scoreline.core.startup import borrowed_process

if TYPE_CHECKING:
    import pandas as pd

    from scoreline.api.estimators import Classifier, Regressor
    from scoreline.api.notebook import StudyResults
    from scoreline.scoring.scorer import Scorer

__all__ = ["Classifier", "Regressor", "UserError", "fit", "load", "study"]
__version__ = VERSION


def load(path: str | PathLike[str]) -> "Scorer":
    """Open a model file, such as `models/champion.zip`.

    The result has `.score(frame)` and `.contributions(frame)`, and may be shared between threads.
    """
    from scoreline.scoring.scorer import Scorer

    return Scorer.open(path)


def study(folder: str | PathLike[str] = ".") -> "StudyResults":
    """Open a study that has run.

    The result has the scorer `.model`, and DataFrames such as `.leaderboard()` and `.checks()`.
    """
    from scoreline.api.notebook import StudyResults

    return StudyResults(folder)


def fit(
    frame: "pd.DataFrame",
    target: str,
    params: Mapping[str, Any] | None = None,
    related: "Mapping[str, pd.DataFrame] | None" = None,
    folder: str | PathLike[str] | None = None,
) -> "StudyResults":
    """Make a study of the column `target`, run it in this process, and open it as `study` does.

    `params` is a nested dict, as in params.yaml. What it leaves out is guessed, as by `init`.
    `related` holds more tables by name. With `folder`, the study is left there for `dvc repro` to
    carry on from. Without, it lasts as long as the result, and what comes after the model is
    made when it is first asked for.
    """
    if not find_spec("dvc"):
        raise UserError("This is the light install, and `fit` needs the whole of scoreline.")
    with borrowed_process():
        from scoreline.api import fitting

    return fitting.fit(frame, target, list(fitting.settings_of(params)), related, folder)


def __getattr__(name: str) -> Any:
    """The estimators need scikit-learn, which scoring does without."""
    if name not in ("Classifier", "Regressor"):
        raise AttributeError(f"module 'scoreline' has no attribute '{name}'")
    with borrowed_process():
        from scoreline.api import estimators

    return getattr(estimators, name)
