"""The leak guard: does one column alone give the outcome away?"""

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.metrics import Cases, measure

_AUC = 0.95
# The share of the constant guess's error that a column must remove to "all but determine".
_DETERMINES = 0.98
_RANK_CORRELATION = 0.99
# With few rows, a column must also stand this many standard errors above chance.
_BEYOND_CHANCE = 3.5
# A column that is filled in only after the outcome marks a set of rows of one class. The set
# must be this pure, hold this share of the class, and have this many rows.
_PURE, _COVERS, _ENOUGH = 0.99, 0.3, 30


class LeakError(UserError):
    def __init__(self, target: str, evidence: dict[str, str]) -> None:
        found = "\n".join(f"  {name}: {words}" for name, words in evidence.items())
        super().__init__(
            f'These columns seem to give away "{target}":\n{found}\n'
            "If a column is filled in after the outcome, add it to columns.exclude in params.yaml. "
            "If it is truly known when the decision is made, add it to columns.allow."
        )
        self.columns = list(evidence)


def leak_evidence(item: Input, values: np.ndarray, rows: Rows, folds: Folds) -> str | None:
    """How this column gives the outcome away, in words; None if it does not."""
    bins = _bins(item, values)
    if rows.task.name == "regression":
        return _gives_number(item, values, bins, rows, folds)
    prediction = _out_of_fold(bins, rows.task.targets(rows.y), rows.weight, folds)
    held = folds.held_out_in >= 0
    if rows.task.name == "multiclass":
        # No column can name a class that its fold never saw.
        for fold in range(len(folds)):
            out = folds.held_out_rows(fold)
            held[out] &= np.isin(rows.y[out], rows.y[folds.fit_rows(fold)])
        error = 1 - measure("recall", Cases(rows.y, prediction, rows.weight).take(held))
        if error <= (1 - _DETERMINES) * (1 - 1 / rows.task.outputs):
            return f"alone it names the class for {1 - error:.1%} of rows, averaged over classes"
    elif (auc := _best_auc(item, values, prediction[:, 0], rows, held)) is not None:
        return f"alone it reaches an out-of-fold AUC of {auc:.3f}"
    return _marks_a_class(item, values, rows)


def _bins(item: Input, values: np.ndarray) -> np.ndarray:
    """Levels or quantile bands, with blank and zero apart. No outcome is used to make them."""
    blank = np.isnan(values)
    if item.type != "category" and not blank.all():
        count = int(np.clip(len(values) // 10, 4, 256))
        edges = np.unique(values[~blank])
        if len(edges) > count:
            edges = np.unique(np.quantile(values[~blank], np.linspace(0, 1, count + 1)[1:-1]))
        values = np.where(values == 0, len(edges) + 1, edges.searchsorted(values))
    return np.where(blank, 0, values + 1).astype(np.intp)


def _out_of_fold(
    bins: np.ndarray, targets: np.ndarray, weight: np.ndarray, folds: Folds
) -> np.ndarray:
    """Each row's bin's mean outcome among the rows that its fold learns from."""
    prediction, size = np.zeros(targets.shape), bins.max() + 1
    for fold in range(len(folds)):
        fit, held = folds.fit_rows(fold), folds.held_out_rows(fold)
        totals = np.bincount(bins[fit], weight[fit], size)
        for output, target in enumerate(targets[fit].T if len(fit) else []):
            sums = np.bincount(bins[fit], weight[fit] * target, size)
            means = np.full(size, sums.sum() / totals.sum())
            prediction[held, output] = np.divide(sums, totals, means, where=totals > 0)[bins[held]]
    return prediction


def _best_auc(
    item: Input, values: np.ndarray, prediction: np.ndarray, rows: Rows, held: np.ndarray
) -> float | None:
    auc = measure("roc_auc", Cases(rows.y, prediction, rows.weight).take(held))
    if item.type != "category" and not np.isnan(values).any():
        # A quantity's own order learns nothing but a direction, and bins blur it in small tables.
        auc = max(auc, 0.5 + abs(measure("roc_auc", Cases(rows.y, values, rows.weight)) - 0.5))
    events, size = rows.y.sum(), len(rows)
    chance = np.sqrt((size + 1) / (12 * max(events * (size - events), 1)))
    return auc if auc >= max(_AUC, 0.5 + _BEYOND_CHANCE * chance) else None


def _marks_a_class(item: Input, values: np.ndarray, rows: Rows) -> str | None:
    blank, y = np.isnan(values), rows.y.astype(np.intp)
    states = {"blank": blank, "filled in": ~blank}
    if item.type == "number" and len(np.unique(values[~blank])) > 2:
        states |= {"zero": values == 0, "not zero": ~blank & (values != 0)}
    sizes = np.bincount(y)
    for state, marked in states.items():
        counts = np.bincount(y[marked], minlength=len(sizes))
        label = int(counts.argmax())
        # Rows that are all of the common class are no surprise: most safe segments look so.
        surprising = sizes[label] <= len(y) / 2
        enough = max(_ENOUGH, _PURE * counts.sum(), _COVERS * sizes[label])
        if surprising and counts[label] >= enough:
            return (
                f"{counts[label]:,} of the {counts.sum():,} rows where it is {state} are "
                f'"{rows.task.classes[label]}"'
            )
    return None


def _gives_number(
    item: Input, values: np.ndarray, bins: np.ndarray, rows: Rows, folds: Folds
) -> str | None:
    """A quantity leaks by restating the outcome, in any units. A curve such as x·sin x is a law
    to be learned, not a leak."""
    if item.type == "category":
        prediction = _out_of_fold(bins, rows.y[:, None], rows.weight, folds)[:, 0]
        r2 = measure("r2", Cases(rows.y, prediction, rows.weight).take(folds.held_out_in >= 0))
        return f"alone it reaches an out-of-fold R² of {r2:.3f}" if r2 >= _DETERMINES else None
    known = item.quantities(values)
    for filled in (known, known & (values != 0)):
        if filled.sum() >= max(10, _COVERS * np.count_nonzero(rows.y)):
            pair = pd.DataFrame({"x": values[filled], "y": rows.y[filled]})
            correlation = abs(pair.rank().corr().iloc[0, 1])
            if correlation >= _RANK_CORRELATION:
                return f"its rank correlation with the outcome is {correlation:.3f}"
    return None
