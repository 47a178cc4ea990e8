"""What later data is compared with: training's distributions, quality and related tables."""

from datetime import date
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from scoreline.core.inputs import Columns, Input, array_of
from scoreline.core.schema import DEFAULT_METRIC
from scoreline.core.stored import Floats, Integers, Stored, require
from scoreline.core.tasks import Task
from scoreline.features.history import History, gauge_name
from scoreline.features.related.tables import RelatedTable
from scoreline.model.policy import TIE

# The tests of a related table's rows. Each column made from it has one too, under its own name.
PRESENT, FRESH, DISTINCT = "_present", "_fresh", "_distinct"
ENOUGH, NOT_TOO_MANY = "_enough", "_not_too_many"
# So many times more rows a case than usual, or fewer, is far off.
ROWS_RATIO = 2


class ReferenceBins(Stored):
    """The bins of one input: ranges then special codes, or common categories then the rest.
    Blanks are always the last."""

    # A range holds the numbers up to its edge.
    edges: Floats = np.zeros(0)
    # Positions in the input's `levels`.
    levels: Integers = np.zeros(0, dtype=int)

    def model_post_init(self, _: object) -> None:
        require(self.edges.ndim == self.levels.ndim == 1, "bins must be a list")

    def size(self, item: Input) -> int:
        named = len(self.levels) if item.type == "category" else len(self.edges) + len(item.special)
        return named + 2

    def of(self, item: Input, values: np.ndarray, blank: np.ndarray) -> np.ndarray:
        """Each row's bin. `values` are NaN for unseen categories too, so `blank` tells which."""
        if item.type == "category":
            places = np.full(len(item.levels) + 1, len(self.levels))
            places[self.levels] = np.arange(len(self.levels))
            found = places[np.nan_to_num(values, nan=-1).astype(int)]
        else:
            found = range_of(self.edges, values)
            for place, code in enumerate(item.special, len(self.edges) + 1):
                found[values == code] = place
        return np.where(blank, self.size(item) - 1, found)

    def labels(self, item: Input) -> list[str]:
        if item.type == "category":
            return [*(item.levels[place] for place in self.levels), "rare or unseen", "blank"]
        codes = [f"code {item.show(code)}" for code in item.special]
        return [*range_labels(item.show_apart(list(self.edges))), *codes, "blank"]


def range_of(edges: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each number's range, which holds those up to its edge.

    An edge is a value of the data, so rounding must not carry that value over it.

    >>> range_of(np.array([0.3, 1.0]), np.array([0.1 + 0.2, 0.5, 7.0])).tolist()
    [0, 1, 2]
    """
    return (edges + TIE * np.abs(edges)).searchsorted(numbers)


def range_labels(edges: list[str]) -> list[str]:
    if not edges:
        return ["any"]
    between = [f"over {low}, up to {high}" for low, high in pairwise(edges)]
    return [f"up to {edges[0]}", *between, f"over {edges[-1]}"]


def shares(bins: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(bins, weight, size) / weight.sum()


def _are_shares(parts: np.ndarray) -> np.ndarray:
    require(parts.ndim == 1 and (parts >= 0).all() and np.isclose(parts.sum(), 1), "bad shares")
    return parts


Shares = Annotated[Floats, AfterValidator(_are_shares)]
# A sum of weights can round to just over 1.
Share = Annotated[float, Field(ge=0, le=1 + TIE)]


class Fences(Stored):
    """The values of an input that are not far from training's: its range, with wide margins."""

    low: float
    high: float
    # Any size under this but 0 is far too: incomes in thousands are close to 0, yet like no income.
    least: float = Field(0, ge=0)

    def far(self, item: Input, values: np.ndarray) -> np.ndarray:
        """Where `values` lie outside. Blanks and special codes do not."""
        is_tiny = (np.abs(values) < self.least) & (values != 0)
        far = (values < self.low) | (values > self.high) | is_tiny
        return far & item.quantities(values) if item.special else far


class InputReference(Stored):
    bins: ReferenceBins
    shares: Shares
    # The share of new rows that should bring a category that is new, or too rare to be kept.
    unseen: Share = 0
    # Of a number or a date. Files of format 1 have none.
    fences: Fences | None = None


class ScoreReference(Stored):
    """New rows are scored by the refit, which has not seen them. Neither the refit's scores of
    its own rows nor the fold models' scores are quite that, so both are kept."""

    # Of the prediction. A multiclass model has none: its bins are the predicted classes.
    edges: Floats
    held_out: Shares
    refit: Shares
    # The shares flagged, out of fold and by the refit.
    flagged: tuple[Share, Share] | None
    # With rules or bands: the lesser of the same two shares, of the worst band alone.
    worst_band: Share | None = None

    def model_post_init(self, _: object) -> None:
        require(self.held_out.shape == self.refit.shape, "score shares differ in number")
        require(self.edges.ndim == 1, "bins must be a list")

    @staticmethod
    def bins(edges: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return prediction.argmax(axis=1) if prediction.ndim == 2 else range_of(edges, prediction)


class Quality(Stored):
    """The champion's default metric, measured out of fold."""

    metric: str
    value: float
    standard_error: float = Field(ge=0)
    mean_outcome: float
    # The independent rows that `mean_outcome` is worth.
    effective_rows: float = Field(gt=0)


class Reference(Stored):
    rows: int
    # The inputs that had blanks in training.
    with_blanks: list[str]
    independent_rows: float = Field(gt=0)
    inputs: dict[str, InputReference]
    score: ScoreReference
    # None where the training rows were too few to measure it.
    quality: Quality | None
    # The same, of the rows that get a binary policy's favourable decision. Once a model is in use,
    # only such cases may come to have an outcome.
    approved: "Reference | None" = None
    # A regression's mean outcome for one unit of exposure. Files of formats 1 and 2 have none.
    baseline: float | None = None

    def check(self, task: Task, inputs: list[Input]) -> None:
        """Refuse a reference that does not describe this task and these inputs."""
        ranges = task.outputs if task.name == "multiclass" else self.score.edges.size + 1
        require(self.score.refit.size == ranges, "the score has other bins")
        require(self.inputs.keys() == {item.name for item in inputs}, "other inputs are described")
        for item in inputs:
            own = self.inputs[item.name]
            known = np.isin(own.bins.levels, np.arange(len(item.levels))).all()
            require(known and own.shares.size == own.bins.size(item), "an input has other bins")
        sound = self.quality is None or self.quality.metric == DEFAULT_METRIC[task.name]
        require(sound, "quality is in another metric")
        if self.approved is not None:
            self.approved.check(task, inputs)

    def baseline_level(self, task: Task) -> float | None:
        """What a regression's baseline predicts, as far as the file tells."""
        if self.baseline is None and self.quality and not task.exposure:
            return self.quality.mean_outcome
        return self.baseline

    @property
    def learned_from(self) -> float:
        """The independent rows that the training outcomes are worth."""
        return self.quality.effective_rows if self.quality else self.independent_rows


class Period(Stored):
    """Whole days, or numbered periods. Both ends are in it."""

    first: float | date
    last: float | date

    @classmethod
    def of(cls, times: pd.Series) -> Self | None:
        """None where the column holds no times."""
        if times.dtype.kind not in "fiM" or times.isna().all():
            return None
        if times.dtype.kind == "M":
            return cls(first=times.min().date(), last=times.max().date())
        return cls(first=float(times.min()), last=float(times.max()))

    def holds(self, times: pd.Series) -> np.ndarray | None:
        """Whether each time lies in it, as a blank one may. None for times of another type."""
        if times.dtype.kind not in ("M" if isinstance(self.first, date) else "fi"):
            return None
        if isinstance(self.first, date):
            inside = times.dt.floor("D").between(pd.Timestamp(self.first), pd.Timestamp(self.last))
        else:
            inside = times.between(self.first, self.last)
        return (inside | times.isna()).to_numpy()

    def widened(self, times: pd.Series) -> Self | None:
        """The period that holds these times too. None where they are of another type."""
        if self.holds(times) is None:
            return None
        return self.of(pd.concat([pd.Series([self.first, self.last]).astype(times.dtype), times]))

    def __str__(self) -> str:
        ends = (self.first, self.last)
        return " to ".join(str(end) if isinstance(end, date) else f"{end:.12g}" for end in ends)


class Learned(Stored):
    """Which rows a model learned from."""

    rows: int
    # None where the rows had no time.
    period: Period | None = None
    # For a refit on all rows: the short hash of the champion, which the study's figures describe.
    refit_of: str | None = None
    # The same, for people.
    note: str = "Fitted on the training rows. The study's figures describe this model."


class TableReference(Stored):
    """What training saw of a related table, and the tests that hold later cases against it.

    Each case passes or fails each test, going by its own rows. Thin files fail some in any honest
    batch, so a table is judged by the share of cases that pass, beside that share in training.
    The typical figures are medians over the latest training cases that had rows.
    """

    # Rows in the longest window that the study reads, and the age of the oldest row of all.
    rows: float = Field(0, ge=0)
    oldest: float = Field(0, ge=0)
    # Rows for each time that has any. A table that was loaded twice has twice as many.
    rows_a_time: float = Field(1, ge=1)
    # A case's newest row is fresh up to this age, in days or in the periods of the time column.
    fresh: float = Field(0, ge=0)
    # For columns made from the table: the least and most that are of a usual size, sign aside.
    sizes: dict[str, tuple[float, float | None]] = {}
    # By test, the share of training cases that passed. Tests that too few passed are left out.
    shares: dict[str, Annotated[float, Field(gt=0, le=1)]] = {}

    def tests(self, history: History, table: RelatedTable, cases: Columns) -> dict[str, np.ndarray]:
        """For each test, (cases,): 1 for a pass, 0 for a failure, and NaN where it cannot apply.

        `cases` hold the table's gauges, and the columns that are made from it.
        """
        if table.joins_cases:
            known = [pd.notna(array_of(cases[name])) for name in table.added_names]
            present = np.logical_or.reduce(known)
            return {PRESENT: present.astype(float), **self._of_sizes(cases, present)}
        if table.kind == "lookup":
            rows, found = gauge(cases, str(table.parent), "rows"), gauge(cases, table.name, "found")
            return {PRESENT: _among(rows > 0, found >= 0.9 * rows)}
        rows, window, times, oldest, newest = (
            gauge(cases, table.name, name)
            for name in ("rows", "window", "times", "oldest", "newest")
        )
        # Where rows seldom share a time, a few more that do are repeats. Where they often do, a
        # busier year gives more, so only about twice as many tell.
        most_a_time = self.rows_a_time * min(1.1 * self.rows_a_time, 1.9)
        # Rows pile up as time passes, so an older file may be that much thicker.
        most = ROWS_RATIO * self.rows * np.maximum(1, oldest / (self.oldest or np.inf))
        return {
            PRESENT: (rows > 0).astype(float),
            FRESH: _among(rows > 0, newest <= self.fresh),
            DISTINCT: _among(rows > 0, rows <= most_a_time * times),
            ENOUGH: _among(window > 0, window >= self.rows / ROWS_RATIO),
            NOT_TOO_MANY: _among(window > 0, window <= most),
            **self._of_sizes(cases, window > 0),
        }

    def _of_sizes(self, cases: Columns, has_rows: np.ndarray) -> dict[str, np.ndarray]:
        tests = {}
        for name in filter(cases.__contains__, self.sizes):
            sizes, (least, most) = sizes_of(cases[name]), self.sizes[name]
            tests[name] = _among(has_rows, (sizes > least) & (sizes <= (most or np.inf)))
        return tests


def is_joined(table: RelatedTable, cases: Columns) -> bool:
    """Whether the cases hold all that the tests read. Links have no tests of their own."""
    if table.joins_cases:
        return bool(table.added) and all(n in cases for n in [*table.added_names, *table.other_key])
    return gauge_name(table.name, "found" if table.kind == "lookup" else "newest") in cases


def gauge(cases: Columns, table: str, name: str) -> np.ndarray:
    return np.asarray(array_of(cases[gauge_name(table, name)]), dtype=float)


def sizes_of(column: object) -> np.ndarray:
    """Numbers without their signs, and 1 for any other value. Blanks are 0."""
    values = array_of(column)
    if values.dtype.kind != "f":
        return pd.notna(values).astype(float)
    return np.nan_to_num(np.abs(np.asarray(values)))


def latest_quarter(history: History, cases: Columns, size: int) -> np.ndarray:
    """(cases,): true for the latest quarter of them by time; for all, where they have no time."""
    if history.time not in cases:
        return np.ones(size, dtype=bool)
    return (pd.Series(array_of(cases[history.time])).rank(method="max", pct=True) > 0.75).to_numpy()


def _among(applies: np.ndarray, passes: np.ndarray) -> np.ndarray:
    return np.where(applies, passes, np.nan)
