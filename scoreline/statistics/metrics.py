"""Every metric, weighted. A new metric is one entry in METRICS.

They are written on numpy so that a light install can monitor, and so that a bootstrap sorts the
rows once. Tests hold them to scikit-learn's values. An undefined figure is NaN.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoreline.core.errors import UserError, unknown
from scoreline.core.schema import DEFAULT_METRIC, TaskName
from scoreline.core.tasks import Shape, Task, shape_of, skewed

# The Tweedie family, in which an outcome's variance grows as a power of its mean.
# Tweedie's own power may lie anywhere between the other two. Fits change little with it, and one
# fixed value keeps every model's deviance comparable.
POWERS = {"squared_error": 0.0, "poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
# A prediction of zero for what then happens has infinite deviance. It counts as this share of the
# mean outcome, so that it costs dearly and still leaves a figure.
_LEAST_SHARE = 1e-3
_SMALLEST_PROBABILITY = float(np.finfo(float).eps)
_BY_ROW = ("y", "prediction", "weight", "flagged", "cost_fn", "cost_fp", "groups", "ruled")


def allowed(y: np.ndarray, power: float) -> np.ndarray:
    """Where the family has such an outcome."""
    return y > 0 if power == POWERS["gamma"] else y >= 0


def deviances(y: np.ndarray, mean: np.ndarray, power: float) -> np.ndarray:
    """Each row's unit deviance, for a power from 1 to 2. NaN where the outcome is not allowed."""
    happened = y > 0
    events = y[happened]
    least = min(_LEAST_SHARE * events.sum() / len(y), events.min()) if len(events) else 0
    mean = np.maximum(mean, happened * least)
    share = np.divide(y, mean, out=np.ones(len(y)), where=happened)
    if power == POWERS["poisson"]:
        half = y * np.log(share) - y + mean
    elif power == POWERS["gamma"]:
        half = share - np.log(share) - 1
    else:
        share = share * happened
        gap = share ** (2 - power) / ((1 - power) * (2 - power)) - share / (1 - power)
        half = mean ** (2 - power) * (gap + 1 / (2 - power))
    return np.where(allowed(y, power), 2 * np.maximum(half, 0), np.nan)


@dataclass(frozen=True)
class Cases:
    """Predictions beside their outcomes. `prediction` is as `Task.predict` gives it."""

    y: np.ndarray
    prediction: np.ndarray
    weight: np.ndarray
    # Binary decisions. Without them, a case is flagged above a probability of 0.5.
    flagged: np.ndarray | None = None
    cost_fn: np.ndarray | float = 1.0
    cost_fp: np.ndarray | float = 1.0
    # Rows of one group are not independent, so intervals resample them together.
    groups: np.ndarray | None = None
    input_count: int = 0
    # What rules decided, whatever the score: 1 flagged, 0 not flagged, and -1 where none did.
    ruled: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Cases":
        by_row = {name: x for name, x in vars(self).items() if name in _BY_ROW and np.ndim(x)}
        return replace(self, **{name: x[rows] for name, x in by_row.items()})

    def reweighted(self, weight: np.ndarray) -> "Cases":
        """The same cases under other weights, without sorting them again."""
        cases = replace(self, weight=weight)
        vars(cases)["_ranked"] = self._ranked
        return cases

    @cached_property
    def _ranked(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Not a field, which `replace` would carry over to other predictions."""
        return {}

    def mean(self, values: np.ndarray) -> float:
        return ratio(np.sum(self.weight * values), self.weight.sum())

    @property
    def class_count(self) -> int:
        return self.prediction.shape[1] if self.prediction.ndim == 2 else 2

    @property
    def judged_classes(self) -> list[int]:
        """The event, or each class that occurs: multiclass figures are their plain mean."""
        if self.prediction.ndim == 1:
            return [1]
        return np.flatnonzero(self.confusion.sum(axis=1)).tolist()

    @cached_property
    def chosen(self) -> np.ndarray:
        if self.prediction.ndim == 2:
            return self.prediction.argmax(axis=1)
        return (self.prediction > 0.5 if self.flagged is None else self.flagged).astype(int)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Weight by actual class (rows) and chosen class (columns)."""
        size = self.class_count
        cells = self.y.astype(int) * size + self.chosen
        return np.bincount(cells, self.weight, size * size).reshape(size, size)

    @property
    def confusion_rows(self) -> np.ndarray:
        """As `confusion`, counting rows whatever they weigh."""
        return self.reweighted(np.ones(len(self.y))).confusion.astype(int)

    def ranked(self, label: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The distinct probabilities of a class from high to low, and each row's place in them."""
        if label not in self._ranked:
            column = self.prediction[:, label] if self.prediction.ndim == 2 else self.prediction
            negated, places = np.unique(-column, return_inverse=True)
            self._ranked[label] = (-negated, places)
        return self._ranked[label]

    def tallies(self, label: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The weight in the class, and outside it, at each place of `ranked`."""
        levels, places = self.ranked(label)
        inside = self.weight * (self.y == label)
        outside = self.weight - inside
        return np.bincount(places, inside, len(levels)), np.bincount(places, outside, len(levels))


def ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else float("nan")


def mean_of_defined(values: Iterable[float]) -> float:
    defined = [value for value in values if not np.isnan(value)]
    return ratio(sum(defined), len(defined))


def spread_of_defined(values: list[float]) -> float:
    mean = mean_of_defined(values)
    return mean_of_defined((value - mean) ** 2 for value in values) ** 0.5


def _auc(cases: Cases, label: int) -> float:
    events, others = cases.tallies(label)
    return ratio(np.sum(others * (events.cumsum() - events / 2)), events.sum() * others.sum())


def _average_precision(cases: Cases, label: int) -> float:
    events, others = cases.tallies(label)
    flagged = np.maximum((events + others).cumsum(), 1e-300)
    return ratio(np.sum(events * events.cumsum() / flagged), events.sum())


def _ks(cases: Cases) -> float:
    events, others = cases.tallies()
    gaps = np.abs(events.cumsum() * others.sum() - others.cumsum() * events.sum())
    return ratio(gaps.max(initial=0), events.sum() * others.sum())


def _precision(cases: Cases, label: int) -> float:
    chosen = cases.confusion[:, label].sum()
    return ratio(cases.confusion[label, label], chosen) if chosen else 0.0


def _recall(cases: Cases, label: int) -> float:
    return ratio(cases.confusion[label, label], cases.confusion[label].sum())


def _f1(cases: Cases, label: int) -> float:
    both = cases.confusion[label].sum() + cases.confusion[:, label].sum()
    return ratio(2 * cases.confusion[label, label], both)


BY_CLASS: dict[str, Callable[[Cases, int], float]] = {
    "roc_auc": _auc,
    "pr_auc": _average_precision,
    "precision": _precision,
    "recall": _recall,
    "f1": _f1,
}


def _macro(name: str) -> Callable[[Cases], float]:
    return lambda cases: mean_of_defined(BY_CLASS[name](cases, k) for k in cases.judged_classes)


def _own_probability(cases: Cases) -> np.ndarray:
    if cases.prediction.ndim == 2:
        return cases.prediction[np.arange(len(cases.y)), cases.y.astype(int)]
    return np.where(cases.y == 1, cases.prediction, 1 - cases.prediction)


def _log_losses(cases: Cases) -> np.ndarray:
    return -np.log(np.maximum(_own_probability(cases), _SMALLEST_PROBABILITY))


def _briers(cases: Cases) -> np.ndarray:
    if cases.prediction.ndim == 1:
        return squared_errors(cases)
    return (cases.prediction**2).sum(axis=1) - 2 * _own_probability(cases) + 1


def row_costs(cases: Cases) -> np.ndarray:
    """What each binary decision cost."""
    return (cases.y != cases.chosen) * np.where(cases.y == 1, cases.cost_fn, cases.cost_fp)


def squared_errors(cases: Cases) -> np.ndarray:
    return (cases.y - cases.prediction) ** 2


def _mse(cases: Cases) -> float:
    return cases.mean(squared_errors(cases))


def relative_errors(cases: Cases) -> tuple[Cases, np.ndarray]:
    """The rows whose outcome is not zero, and the size of each one's error as a share of it."""
    rows = cases.take(cases.y != 0)
    return rows, np.abs(1 - rows.prediction / rows.y)


def _mape(cases: Cases) -> float:
    rows, errors = relative_errors(cases)
    return rows.mean(errors)


def _median_error(cases: Cases) -> float:
    rows, errors = relative_errors(cases)
    if not rows.weight.any():
        return np.nan
    # The mean of the lower and the upper median, as is usual where two rows share the middle.
    low, high = np.quantile(
        np.stack([errors, -errors]), 0.5, axis=1, weights=rows.weight, method="inverted_cdf"
    )
    return float(low - high) / 2


def within_a_tenth(cases: Cases) -> np.ndarray:
    # The allowance keeps 110 for 100 inside, whichever way it rounds.
    return 1.0 * (np.abs(cases.y - cases.prediction) <= (0.1 + 1e-12) * np.abs(cases.y))


def _r2(cases: Cases) -> float:
    return 1 - ratio(_mse(cases), cases.mean((cases.y - cases.mean(cases.y)) ** 2))


def _adjusted_r2(cases: Cases) -> float:
    rows = len(cases.y)
    return 1 - (1 - _r2(cases)) * ratio(rows - 1, max(rows - cases.input_count - 1, 0))


@dataclass(frozen=True)
class MeanOf:
    """A measure that is the weighted mean of one value a row, and so has a closer interval."""

    by_row: Callable[[Cases], np.ndarray]

    def __call__(self, cases: Cases) -> float:
        return cases.mean(self.by_row(cases))


@dataclass(frozen=True)
class Metric:
    label: str
    tasks: tuple[TaskName, ...]
    # 1 where higher is better, -1 where lower is, and 0 where neither.
    direction: int
    measure: Callable[[Cases], float]
    # The values that it can take. No interval reaches past them.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    needs_costs: bool = False
    # The outcomes that it is shown for unasked. None is all.
    suits: tuple[Shape, ...] | None = None
    # A deviance's Tweedie power.
    power: float = 0.0


_BINARY: tuple[TaskName, ...] = ("binary",)
_CLASSES: tuple[TaskName, ...] = ("binary", "multiclass")
_NUMBER: tuple[TaskName, ...] = ("regression",)
_SHARE, _SIZE = (0, 1), (0, np.inf)


def _deviance(label: str, loss: str, *suits: Shape) -> Metric:
    by_row = MeanOf(lambda cases: deviances(cases.y, cases.prediction, POWERS[loss]))
    return Metric(label, _NUMBER, -1, by_row, suits=suits, power=POWERS[loss])


METRICS = {
    "roc_auc": Metric("AUC", _CLASSES, 1, _macro("roc_auc"), _SHARE),
    "gini": Metric("Gini", _BINARY, 1, lambda cases: 2 * _auc(cases, 1) - 1),
    "ks": Metric("KS", _BINARY, 1, _ks, _SHARE),
    "pr_auc": Metric("average precision", _CLASSES, 1, _macro("pr_auc"), _SHARE),
    "log_loss": Metric("log loss", _CLASSES, -1, MeanOf(_log_losses)),
    "brier": Metric("Brier score", _CLASSES, -1, MeanOf(_briers)),
    "accuracy": Metric("accuracy", _CLASSES, 1, lambda c: c.mean(c.y == c.chosen), _SHARE),
    "precision": Metric("precision", _CLASSES, 1, _macro("precision"), _SHARE),
    "recall": Metric("recall", _CLASSES, 1, _macro("recall"), _SHARE),
    "f1": Metric("F1", _CLASSES, 1, _macro("f1"), _SHARE),
    "cost": Metric("cost per case", _BINARY, -1, MeanOf(row_costs), _SIZE, needs_costs=True),
    "rmse": Metric("RMSE", _NUMBER, -1, lambda cases: _mse(cases) ** 0.5),
    "mse": Metric("MSE", _NUMBER, -1, MeanOf(squared_errors)),
    "mae": Metric("MAE", _NUMBER, -1, MeanOf(lambda c: np.abs(c.y - c.prediction))),
    "mape": Metric("MAPE", _NUMBER, -1, _mape),
    "mean_error": Metric("mean error", _NUMBER, 0, MeanOf(lambda c: c.y - c.prediction)),
    "r2": Metric("R²", _NUMBER, 1, _r2),
    "adjusted_r2": Metric("adjusted R²", _NUMBER, 1, _adjusted_r2),
    "poisson_deviance": _deviance("Poisson deviance", "poisson", "counts", "amounts"),
    "tweedie_deviance": _deviance("Tweedie deviance", "tweedie", "counts", "amounts"),
    "gamma_deviance": _deviance("gamma deviance", "gamma", "positive"),
    "median_error": Metric("median error", _NUMBER, -1, _median_error, _SIZE, suits=("positive",)),
    "within_10_percent": Metric(
        "share within 10%", _NUMBER, 1, MeanOf(within_a_tenth), _SHARE, suits=("positive",)
    ),
}


def metric_names(task: Task, chosen: str | None = None) -> list[str]:
    """The metrics that suit the task's outcomes, and the one that was chosen to rank models."""
    return [
        name
        for name, metric in METRICS.items()
        if task.name in metric.tasks
        and (metric.suits is None or task.shape in metric.suits or name == chosen)
    ]


def ranking_metrics(task: TaskName) -> list[str]:
    """The metrics that can rank models. Costs cannot: changing one must retrain nothing."""
    return [n for n, m in METRICS.items() if task in m.tasks and m.direction and not m.needs_costs]


def ranking_metric(
    name: str | None, task: TaskName, where: str, y: np.ndarray | None = None
) -> str:
    """The metric that the user named at the params key `where`, or the task's default.

    Given the outcomes, it also refuses a metric that has no value for them.
    """
    if name is None:
        return DEFAULT_METRIC[task]
    if name not in ranking_metrics(task):
        noun = f"metric for ranking {task} models"
        raise unknown(f"params.yaml: {where}", name, ranking_metrics(task), noun)
    if y is None or not METRICS[name].suits:
        return name
    if np.isnan(measure(name, Cases(y, y, np.ones(len(y))))):
        raise UserError(
            f"params.yaml: {where}: {name} has no value for an outcome of {y.min():g}. "
            f"Use {suited_metric(y)}."
        )
    return name


def suited_metric(y: np.ndarray, has_exposure: bool = False) -> str:
    """For a regression. The squared errors of rare counts tell models apart by luck alone."""
    shape = shape_of(y)
    if shape == "counts" and (has_exposure or skewed(y)):
        return "poisson_deviance"
    return "tweedie_deviance" if has_exposure and shape != "any" else DEFAULT_METRIC["regression"]


def measure(name: str, cases: Cases) -> float:
    return METRICS[name].measure(cases)


def merit(name: str, value: float) -> float:
    """A metric's value turned so that higher is better, and an undefined one is worst."""
    return -np.inf if np.isnan(value) else METRICS[name].direction * value
