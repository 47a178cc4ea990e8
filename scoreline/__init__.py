"""scoreline: from a table to a decision you can defend."""

from os import PathLike
from typing import TYPE_CHECKING

from scoreline.core.release import VERSION

if TYPE_CHECKING:
    from scoreline.api.notebook import StudyResults
    from scoreline.scoring.scorer import Scorer

__version__ = VERSION


def load(path: str | PathLike[str]) -> "Scorer":
    """Open a model file, such as `models/champion.zip`.

    The result has `.score(frame)` and `.contributions(frame)`, and may be shared between threads.
    """
    from scoreline.scoring.scorer import Scorer

    return Scorer.open(path)


def study(folder: str | PathLike[str] = ".") -> "StudyResults":
    """Open a study that has run.

    The result has `.leaderboard()`, `.predictions()` and `.checks()`, which give DataFrames.
    """
    from scoreline.api.notebook import StudyResults

    return StudyResults(folder)
