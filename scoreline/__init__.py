"""scoreline: from a table to a decision you can defend."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scoreline.scoring.scorer import Scorer

__version__ = "0.1.0"


def load(path: str | PathLike[str]) -> "Scorer":
    """Open a model file, such as `models/champion.zip`.

    The result has `.score(frame)` and `.contributions(frame)`, and may be shared between threads.
    """
    from scoreline.scoring.scorer import Scorer

    return Scorer.open(path)
