"""The tables under plots/evaluate, which `dvc plots` and the report draw."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from scoreline.assessment.calibration import bands, one_class
from scoreline.core.tasks import Task
from scoreline.decision.cutoffs import Sweep
from scoreline.decision.strategy import DecisionEffect
from scoreline.splitting.rows import sample_rows
from scoreline.statistics.disclosure import top_coded
from scoreline.statistics.metrics import Cases
from scoreline.training.candidates import CHAMPION

# Each is thinned to a size that does not grow.
_POINTS = 100
_SCATTERED = 1000
_BINS = 40


def _curves(cases: Cases) -> pd.DataFrame:
    sweep = Sweep.of(cases)
    travelled = np.nan_to_num(sweep.recall) + np.nan_to_num(sweep.false_positive_rate)
    places = np.unique(travelled.searchsorted(np.linspace(0, travelled[-1], _POINTS + 1)))
    columns = ("false_positive_rate", "recall", "precision")
    # Flagging no one has no precision; the curve starts level with its first point.
    return pd.DataFrame({name: getattr(sweep, name)[places] for name in columns}).bfill()


def _calibration(cases: Cases) -> pd.DataFrame:
    """Mean prediction and mean outcome in up to ten bands of about equal size."""
    rows = [(b.mean(b.prediction), b.mean(b.y), len(b.y)) for b in bands(cases)]
    return pd.DataFrame(rows, columns=["predicted", "observed", "rows"])


def _thresholds(cases: Cases, strategy: Sequence[DecisionEffect]) -> pd.DataFrame:
    sweep, thresholds = Sweep.of(cases, with_rules=True), np.arange(1, _POINTS) / _POINTS
    places = sweep.at(thresholds, cases)
    columns = {name: getattr(sweep, name)[places] for name in ("precision", "recall", "cost")}
    if np.ndim(cases.cost_fn) or np.ndim(cases.cost_fp):
        # A step of one case would be her own cost, so the curve joins the strategy's shown lines.
        shown = [(one.threshold, one.cost) for one in strategy[::-1] if not np.isnan(one.cost)]
        points = np.array([(0, sweep.cost[-1]), *shown, (1, sweep.cost[0])])
        columns["cost"] = np.interp(thresholds, *points.T)
    return pd.DataFrame({"threshold": thresholds, **columns})


def _confusion(cases: Cases, task: Task) -> pd.DataFrame:
    counts = cases.confusion_rows
    cells = [(task.classes[a], task.classes[c], count) for (a, c), count in np.ndenumerate(counts)]
    return pd.DataFrame(cells, columns=["actual", "predicted", "rows"])


def _bin_count(cases: Cases) -> int:
    return int(np.clip(np.sqrt(len(cases.y)), 10, _BINS))


def _probabilities(cases: Cases) -> pd.DataFrame:
    """The share of the events, and of the other cases, in each band of probability."""
    # Where events are rare, all predictions would crowd into the first band of 0 to 1.
    top = min(1, 1.1 * max(cases.prediction.max(), 1e-4))
    edges = np.linspace(0, top, _bin_count(cases) + 1)
    table = {"from": edges[:-1], "to": edges[1:]}
    for name, label in (("others", 0), ("events", 1)):
        weight = cases.weight * (cases.y == label)
        table[name] = np.histogram(cases.prediction, edges, weights=weight)[0] / (weight.sum() or 1)
    return pd.DataFrame(table)


def _error_histogram(cases: Cases) -> pd.DataFrame:
    errors = top_coded(cases.y - cases.prediction, cases.groups)
    weight, edges = np.histogram(errors, _bin_count(cases), weights=cases.weight)
    return pd.DataFrame({"from": edges[:-1], "to": edges[1:], "share": weight / weight.sum()})


def _error_quantiles(cases: Cases) -> pd.DataFrame:
    """Quantiles of the errors, beside those of a normal curve of the same mean and spread."""
    errors = top_coded(cases.y - cases.prediction, cases.groups)
    count = min(len(errors), 2 * _POINTS)
    levels = (np.arange(count) + 0.5) / count
    mean = cases.mean(errors)
    standard = np.array([NormalDist().inv_cdf(level) for level in levels])
    normal = mean + standard * cases.mean((errors - mean) ** 2) ** 0.5
    found = np.quantile(errors, levels, weights=cases.weight, method="inverted_cdf")
    return pd.DataFrame({"normal": normal, "error": found})


def _stacked(table_of: Callable[[Cases], pd.DataFrame], models: dict[str, Cases]) -> pd.DataFrame:
    tables = {name: table_of(cases) for name, cases in models.items()}
    return pd.concat(tables, names=["model"]).reset_index(level="model")


def plot_series(
    task: Task, models: dict[str, Cases], champion: Cases, strategy: Sequence[DecisionEffect] = ()
) -> dict[str, pd.DataFrame]:
    """Tables by name. Those with a `model` column have a curve for each model or, in a multiclass
    study, for each of the champion's classes against the rest."""
    if task.name == "multiclass":
        models = {name: one_class(champion, k) for k, name in enumerate(task.classes)}
    calibration = _stacked(_calibration, models)
    if task.name == "regression":
        rows, y = sample_rows(len(champion.y), _SCATTERED), top_coded(champion.y, champion.groups)
        errors = {"observed": y[rows], "predicted": champion.prediction[rows]}
        errors["error"] = errors["observed"] - errors["predicted"]
        return {
            "calibration": calibration,
            "errors": pd.DataFrame(errors),
            "error_histogram": _error_histogram(champion),
            "error_quantiles": _error_quantiles(champion),
        }
    shown = models | {CHAMPION: champion} if task.name == "binary" else models
    curves = _stacked(_curves, models)
    series = {
        "roc": curves[["model", "false_positive_rate", "recall"]].dropna(),
        "precision_recall": curves[["model", "recall", "precision"]].dropna(),
        "calibration": calibration,
        "confusion": _confusion(champion, task),
        "probabilities": _stacked(_probabilities, shown),
    }
    if task.name == "binary":
        series["threshold"] = _thresholds(champion, strategy)
        # The cost per case of flagging no case, and of flagging all.
        costs = Sweep.of(champion).cost[[0, -1]]
        series["without_model"] = pd.DataFrame({"flagged": [0, 1], "cost": costs})
    return series
