"""What a model kind must provide, and the registry of kinds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from scoreline.core.errors import unknown
from scoreline.core.inputs import Input
from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.sample import Sample
from scoreline.model.model import Link, Model, Part, Points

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
    # For a mean of independent members: the parameter that counts them, and a `fit` that skips
    # the first few. A search then grows each member once for all sizes.
    size_parameter: str | None = None
    fit_after: Callable[[Sample, Entry, int, int], Fit] | None = None
    # False where it need not learn from `anonymity.masked` rows, as it keeps nothing of a few.
    masked: bool = True
    # False where a model file cannot hold its fit.
    stored: bool = True
    # From an entry's params and their model, the params that keep that model's shape on more rows.
    settled: Callable[[dict[str, Any], Model], dict[str, Any]] = lambda params, model: params


def readable_by(kind: str, inputs: list[Input]) -> list[Input]:
    return [item for item in inputs if item.type != "text" or kind in READS_TEXT]


def kind_module(name: str) -> str:
    """The module that defines a kind. Naming it imports nothing."""
    in_folder = (Path(__file__).parent / name).is_dir()
    return f"scoreline.kinds.{name}" + ".fit" * in_folder


def load_kind(name: str, where: str = "kind") -> Kind:
    if name not in (known := (*KINDS, *BROUGHT_IN)):
        raise unknown(f"params.yaml: {where}", name, known, "kind")
    return import_module(kind_module(name)).KIND
