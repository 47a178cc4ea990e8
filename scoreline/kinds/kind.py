"""What a model kind is given to learn from, what it must provide, and the registry of kinds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from scoreline.core.errors import unknown
from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Entry, TaskName
from scoreline.core.tasks import Task, logit
from scoreline.model.model import SMALLEST_PROBABILITY, Link, Model, Part, Points
from scoreline.splitting.group_folds import deal_folds, strata_of
from scoreline.splitting.rows import Rows

# The name of the input that `clock.with_clock` adds. No column of a user starts with an underscore.
CLOCK = "_clock"
_MEAN_FOLDS = 5


@dataclass(frozen=True)
class Sample:
    """`y`, `weight`, `groups`, `exposure` and `times` have shape (rows,)."""

    task: Task
    inputs: list[Input]
    values: Values
    y: np.ndarray
    # Scaled to a mean of 1, so that penalties and minimum sizes keep their meaning.
    weight: np.ndarray
    groups: np.ndarray | None = None
    in_time_order: bool = False
    # A kind never sees one: it is given `per_unit`.
    exposure: np.ndarray | None = None
    # Above 0, the fit is of the logarithm of the mean, by the deviance of this Tweedie power.
    power: float = 0.0
    # When each row happened, where a number is to be predicted for later rows.
    times: np.ndarray | None = None
    # Whether params ask for leaves of fewer than five people, so that none is merged.
    may_hold_rows: bool = False
    # Whether these are a fold's rows, whose model is measured and never stored.
    is_fold: bool = False
    # How many of a forest's first trees a search has grown on these rows, for the fit to skip.
    grown: int = 0

    @classmethod
    def of(cls, rows: Rows, inputs: list[Input], in_time_order: bool = False) -> "Sample":
        values, weight = Values.of(rows.frame, inputs), rows.weight / rows.weight.mean()
        exposure = rows.task.exposures(rows.frame)
        known = (rows.groups, in_time_order, exposure)
        return cls(rows.task, inputs, values, rows.y, weight, *known, times=rows.times)

    def __len__(self) -> int:
        return len(self.y)

    def prior_scores(self) -> np.ndarray:
        """The best constant score, of shape (outputs,): the mean or its logarithm, the event's
        log-odds, or the logarithm of each class's share."""
        mean = np.average(self.task.targets(self.y), axis=0, weights=self.weight)
        if not self.task.classifies:
            return np.log(mean) if self.power else mean
        shares = mean.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return logit(shares) if self.task.name == "binary" else np.log(shares)

    @property
    def sample_weight(self) -> np.ndarray | None:
        """None where rows count alike: scikit-learn then draws the same bootstraps as usual."""
        return None if (self.weight == 1).all() else self.weight

    def take(self, rows: np.ndarray) -> "Sample":
        weight = self.weight[rows]
        return replace(
            self,
            values=self.values.take(rows),
            y=self.y[rows],
            weight=weight / weight.mean(),
            groups=None if self.groups is None else self.groups[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
            times=None if self.times is None else self.times[rows],
        )

    def per_unit(self) -> "Sample":
        """Rates, weighted by exposure. Under Poisson's loss that is exactly an offset."""
        if self.exposure is None:
            return self
        weight = self.weight * self.exposure
        return replace(self, y=self.y / self.exposure, weight=weight / weight.mean(), exposure=None)

    def mean_folds(self) -> np.ndarray:
        """The inner folds in which a row's mean outcome or word score is learned from others."""
        return self.inner_folds(_MEAN_FOLDS, seed=0)

    def inner_folds(self, count: int, seed: int) -> np.ndarray:
        """A number below `count` for each row, to choose a stopping round inside this fit.

        Groups stay whole. In time order, fold 0 is the latest rows.
        """
        if self.in_time_order:
            return np.arange(len(self))[::-1] * count // len(self)
        strata = strata_of(self.y, self.task)
        enough = self.groups is not None and len(np.unique(self.groups)) >= count
        return deal_folds(strata, self.groups if enough else None, count, seed)


# Each is a file of this folder that defines KIND, or a folder whose fit.py does. They are listed
# from the simplest to the hardest to read, the order that `select.prefer: simplicity` follows.
KINDS = (
    "baseline",
    "scorecard",
    "logistic",
    "linear",
    "tree",
    "naive_bayes",
    "polynomial",
    "glassbox",
    "words",
    "boosting",
    "forest",
    "kernel",
    "mlp",
)
# The kinds that take text inputs. The others stay readable by hand, and keep their SQL.
READS_TEXT = ("words", "boosting", "forest", "mlp", "kernel", "external")
# These bring in what scoreline did not make.
BROUGHT_IN = ("existing", "external")
ALL_TASKS: tuple[TaskName, ...] = ("binary", "multiclass", "regression")


@dataclass(frozen=True)
class Fit:
    part: Part
    link: Link = "identity"
    # Plain data for people, such as a learning curve. It never affects a score.
    details: dict[str, Any] = field(default_factory=dict)
    points: Points | None = None


@dataclass(frozen=True)
class Kind:
    # Learns from the sample alone, and gives the same fit for the same seed. Runs in threads.
    fit: Callable[[Sample, Entry, int], Fit]
    # Raises UserError unless `params`, found at the given params key, suit the task.
    check: Callable[[dict[str, Any], TaskName, str], object]
    tasks: tuple[TaskName, ...] = ALL_TASKS
    # Whether `fit` honours Input.monotone.
    monotone: bool = False
    # Whether its form can route a NaN, so that an entry may set `impute: none`.
    takes_blanks: bool = False
    # Whether it gains from a clock. A line does not: it carries an old trend on to the latest rows.
    follows_trend: bool = False
    # Whether, with these params, `fit` honours Sample.power.
    takes_deviance: Callable[[dict[str, Any]], bool] = lambda params: False
    # The least size of a leaf that `params` set themselves: rows, a share of the rows, or None.
    smallest_leaf: Callable[[dict[str, Any]], float | None] = lambda params: None
    # The columns that `params` name, so that a misspelt one stops the run before any training.
    named_columns: Callable[[dict[str, Any]], list[str]] = lambda params: []
    # For a mean of independent members, the parameter that counts them. `fit` then honours
    # Sample.grown, so that a search grows each member once for all sizes.
    size_parameter: str | None = None
    # False where it need not learn from `anonymity.masked` rows, as it keeps nothing of a few.
    masked: bool = True
    # False where a model file cannot hold its fit.
    stored: bool = True
    # From an entry's params and their model, the params that keep that model's shape on more rows.
    settled: Callable[[dict[str, Any], Model], dict[str, Any]] = lambda params, model: params


def without(params: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in params.items() if key not in names}


def refuse_unknown(params: dict[str, Any], allowed: Collection[str], where: str) -> None:
    for name in params:
        if name not in allowed:
            raise unknown(f"params.yaml: {where}.{name}", name, allowed, "parameter")


def readable_by(kind: str, inputs: list[Input]) -> list[Input]:
    return [item for item in inputs if item.type != "text" or kind in READS_TEXT]


def kind_module(name: str) -> str:
    """The module that defines a kind. Naming it imports nothing."""
    in_folder = (Path(__file__).parent / name).is_dir()
    return f"scoreline.kinds.{name}.fit" if in_folder else f"scoreline.kinds.{name}"


def load_kind(name: str, where: str = "kind") -> Kind:
    if name not in (known := (*KINDS, *BROUGHT_IN)):
        raise unknown(f"params.yaml: {where}", name, known, "kind")
    return import_module(kind_module(name)).KIND
