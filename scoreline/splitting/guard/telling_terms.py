"""A text as labels that the leak guard can judge: the few terms that tell most of the outcome."""

import numpy as np
import pandas as pd

from scoreline.core.texts import Texts, shown_terms
from scoreline.splitting.public_levels import fewest_people
from scoreline.splitting.rows import Rows, sample_rows

# A record of the outcome has a few wordings. Honest texts tell it by hundreds of words together,
# which is why the guard does not judge a word score.
_WORDINGS = 6
_ROWS, _MOST_CLASSES = 20_000, 40
NONE = "(none)"


def telling_terms(column: pd.Series, rows: Rows) -> pd.Series:
    """Each row's first term from a short list. The categories are that list, in order, and NONE.

    Each term is the one that best splits the rows that hold none of those before it.
    """
    texts, some = Texts.of(column), sample_rows(len(rows), _ROWS)
    shared = np.flatnonzero(texts.people(rows.groups) >= fewest_people(rows.groups))
    holds = (texts.frequencies[:, shared] > 0).astype(float)
    judged, targets = holds[some].T.tocsr(), _targets(rows.take(some))
    codes, chosen = np.full(len(rows), -1), list[int]()
    for _ in range(_WORDINGS + min(targets.shape[1], _MOST_CLASSES) - 1):
        gains = _gains(judged, targets, codes[some] < 0)
        if gains.max(initial=0) < 1e-9:
            break
        codes[(codes < 0) & (holds[:, [gains.argmax()]].toarray()[:, 0] > 0)] = len(chosen)
        chosen.append(int(gains.argmax()))
    codes = np.where(column.isna(), -1, np.where(codes < 0, len(chosen), codes))
    labels = [*shown_terms(texts.terms.take(shared[chosen])), NONE]
    return pd.Series(pd.Categorical.from_codes(codes, labels), column.index)


def _targets(rows: Rows) -> np.ndarray:
    if rows.task.classifies:
        return rows.task.targets(rows.y)
    return np.column_stack([rows.y == 0, pd.Series(rows.y).rank(pct=True)])


def _gains(holds: np.ndarray, targets: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The squared error that each term removes from the rows `left`. `holds` is terms by rows."""
    count = max(1, left.sum())
    centred = (targets - targets[left].sum(axis=0) / count) * left[:, None]
    sizes = holds @ left.astype(float)
    return ((holds @ centred) ** 2).sum(axis=1) / np.maximum(sizes * (1 - sizes / count), 0.5)
