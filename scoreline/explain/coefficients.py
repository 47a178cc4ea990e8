"""A linear model's coefficients, with intervals, ratios and the signs of one-variable fits.

The coefficient is the model's own. Its interval comes from the same terms fitted without a
penalty, bags or constraints, since an interval around a shrunken value would miss the truth.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from sklearn.preprocessing import scale

from scoreline.core.inputs import Input
from scoreline.core.parallel import in_threads
from scoreline.explain.explained import Coefficient, Coefficients
from scoreline.explain.subject import Subject, stratified_sample
from scoreline.kinds.kind import Sample
from scoreline.kinds.linear import fit_deviance
from scoreline.model.columns import Column, Flag, Number, applied
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.statistics.logistic_solver import fit_logistic

# A direction of the columns with less than this share of the largest one's variance is no more
# than rounding: the columns are sums of one another.
_SINGULAR = 1e-11
# A standard error in log-odds past this means that the estimate is running off to infinity.
_UNBOUNDED = 30.0
# Naive Bayes can be stored as the same sum, but its weights are no regression's.
REGRESSIONS = ("logistic", "linear")
_MOST_ROWS, _FEWEST_ROWS, _CELLS, _PRODUCTS = 200_000, 5_000, 8e6, 1e10
_MOST_COEFFICIENTS = 1_500
# With many terms and few events for each, a free logistic fit exaggerates every effect.
_MANY_TERMS, _EVENTS_A_TERM = 20, 5
# The sandwich measures a level's error from that level's own rows, or groups.
_FEWEST_UNITS = 10
_COLLINEAR = "It is a sum of other terms, so the rows cannot tell their effects apart."
_TOO_FEW = "The rows cannot pin it down: few bear on it, or other terms nearly repeat it."
_SHRUNK = "The model's penalty or constraints hold it outside the interval."
_FIGURES = ("value", "low", "high", "p_value")
_UNITS = {"date": "day", "category": "level"}


@dataclass(frozen=True)
class Estimates:
    """The figures are (1 + columns, outputs), intercept first, and NaN where unknowable."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    # By column: whether it is a sum of others, so that the rows cannot tell their effects apart.
    collinear: np.ndarray


def is_robust(weight: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether the rows need the sandwich's errors, because they are not alike and independent."""
    return groups is not None or bool(np.ptp(weight))


def regress(
    columns: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    groups: np.ndarray | None,
    logistic: bool,
) -> Estimates:
    """Linear or logistic regression without a penalty, with 95% intervals.

    `columns` is (rows, columns). `targets` is (rows, outputs): the number, or one 0/1 column for
    each class but the base class. Weights or groups bring sandwich standard errors.

    >>> x = np.arange(4.0)[:, None]
    >>> regress(x, 1 + 2 * x, np.ones(4), None, logistic=False).value.round(6)
    array([[1.],
           [2.]])
    """
    design = np.column_stack([np.ones(len(columns)), columns])
    back, collinear = _orthonormal(design, weight)
    basis, (rows, outputs), rank = design @ back, targets.shape, back.shape[1]
    if logistic:
        fit = fit_logistic(basis, targets, weight)
        fitted, residuals, information = fit.coefficients, targets - fit.chances, fit.information
        variance, freedom = 1.0, np.inf
    else:
        fitted = basis.T @ (weight[:, None] * targets)
        residuals, information, freedom = targets - basis @ fitted, np.eye(rank), rows - rank
        variance = weight @ residuals[:, 0] ** 2 / max(freedom, 1)
    # How far each coefficient moves with the likelihood's slope in each direction of the basis.
    to_columns = np.kron(np.eye(outputs), back.T)
    moves = np.linalg.inv(information) @ to_columns
    error = np.sqrt(variance * np.abs((to_columns * moves).sum(axis=0))).reshape(outputs, -1).T
    unknowable = collinear[:, None] | (logistic & (error > _UNBOUNDED))
    if is_robust(weight, groups):
        # That slope in each independent unit: a row, or a group.
        slopes = ((residuals * weight[:, None])[:, :, None] * basis[:, None, :]).reshape(rows, -1)
        if groups is not None:
            slopes = pd.DataFrame(slopes).groupby(groups).sum().to_numpy()
            freedom = min(freedom, len(slopes) - 1)
        units = len(slopes)
        correction = units / max(units - 1, 1) * (rows - 1) / max(rows - rank * outputs, 1)
        # Each unit's pull on each coefficient is squared last. Squaring first, as the sandwich is
        # usually written, leaves only rounding once an input separates some of the classes.
        error = np.sqrt(correction * ((slopes @ moves) ** 2).sum(axis=0)).reshape(outputs, -1).T
    value = np.where(unknowable | (freedom < 1), np.nan, back @ fitted)
    reach = stdtrit(max(freedom, 1), 0.975) * error
    p_value = 2 * stdtr(max(freedom, 1), -np.abs(value) / np.maximum(error, 1e-150))
    return Estimates(value, value - reach, value + reach, p_value, collinear)


def _orthonormal(design: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The map onto independent directions of unit length, and the columns that it cannot fix."""
    gram = design.T @ (design * weight[:, None])
    lengths = np.sqrt(np.diag(gram))
    lengths = np.where(lengths > 0, lengths, 1)
    variances, directions = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = variances > _SINGULAR * variances[-1]
    collinear = (directions[:, ~kept] ** 2).sum(axis=1) > 1e-8
    return directions[:, kept] / np.sqrt(variances[kept]) / lengths[:, None], collinear


@dataclass(frozen=True)
class DesignTerm:
    """One column of a linear model as a person reads it, whatever coding it was fitted on."""

    # What follows the input's label, such as a level.
    detail: str | None
    type: Literal["quantity", "level", "flag", "curve"]
    column: np.ndarray
    base: str | None = None
    # The natural units in one unit of `column`, where it is a straight line.
    step: float | None = None


def terms_of(
    item: Input, columns: list[Column], values: np.ndarray, weight: np.ndarray
) -> list[DesignTerm]:
    """The terms of one input, given its design columns. Those that never vary are left out."""
    item = item.as_rank()
    if item.type == "category":
        terms = _levels(item, columns, values)
    else:
        numbers = [column for column in columns if isinstance(column, Number)]
        terms = _quantity(item, numbers, values, weight) if numbers else []
        fill = numbers[0].fill if numbers else None
        base = None if fill is None else f"a value of {item.show(fill)}"
        for column in columns:
            if isinstance(column, Flag):
                detail = item.show(np.nan if column.value is None else column.value)
                if column.value is not None and not item.ordered:
                    detail = f"code {detail}"
                terms.append(DesignTerm(detail, "flag", column.apply(values), base))
    return [term for term in terms if term.column.min() != term.column.max()]


def _quantity(
    item: Input, numbers: list[Number], values: np.ndarray, weight: np.ndarray
) -> list[DesignTerm]:
    if len(numbers) > 1:
        return [_piece(item, number, values) for number in numbers]
    (number,), known = numbers, item.quantities(values)
    if not weight[known].any():
        return []
    column = number.apply(values)
    mean = np.average(column[known], weights=weight[known])
    spread = float(np.sqrt(np.average((column[known] - mean) ** 2, weights=weight[known]))) or 1.0
    if number.knots is not None:
        return [DesignTerm("by rank", "curve", (column - mean) / spread)]
    return [DesignTerm(None, "quantity", (column - mean) / spread, step=spread * number.scale)]


def _piece(item: Input, number: Number, values: np.ndarray) -> DesignTerm:
    """One of the `ramps` scale's pieces, which runs from 0 to 1."""
    low, high = item.show(number.centre), item.show(number.centre + number.scale)
    return DesignTerm(f"from {low} to {high}", "curve", number.apply(values), low, number.scale)


def _levels(item: Input, columns: list[Column], values: np.ndarray) -> list[DesignTerm]:
    """Against the level that the fit left out as its base, or else against the commonest."""
    flagged = [int(c.value) for c in columns if isinstance(c, Flag) and c.value is not None]
    blank = np.isnan(values)
    counts = np.bincount(values[~blank].astype(np.intp), minlength=len(item.levels))
    rest = np.setdiff1d(np.flatnonzero(counts), flagged)
    base = int(rest[counts[rest].argmax()]) if len(rest) else None
    # Levels that only lack a flag because they are rare make a poor base.
    if base is None or (len(rest) > 1 and counts[base] <= counts[flagged].min(initial=len(values))):
        base = int(counts.argmax())
    rest = rest[rest != base]
    masks = [(item.levels[level], values == level) for level in flagged if level != base]
    others = item.levels[rest[0]] if len(rest) == 1 else f"{len(rest)} rarer levels"
    masks += [(others, np.isin(values, rest)), ("blank", blank)]
    return [DesignTerm(detail, "level", mask, item.levels[base]) for detail, mask in masks]


class _Outcome:
    """What the coefficients are of: each of `outputs`, against a base class if there is one."""

    def __init__(self, model: Model, sample: Sample) -> None:
        self.sample, self.base = replace(sample, power=model.power), None
        self.targets, self.outputs = sample.task.targets(sample.y), list(range(model.outputs))
        self.one_vs_rest = model.parts[0].output is not None
        factor = "factor" if model.link == "exp" else None
        self.ratio_name = "odds ratio" if sample.task.classifies else factor
        if model.outputs > 1 and not self.one_vs_rest:
            self.base = self.outputs.pop(int((sample.weight @ self.targets).argmax()))
            self.targets = self.targets[:, self.outputs]
        elif model.link == "exp" and not model.power:
            self.targets = np.log(self.targets)

    def against_base(self, raw: np.ndarray) -> np.ndarray:
        return raw if self.base is None else raw[:, self.outputs] - raw[:, [self.base]]

    def _can_bear(self, terms: int) -> bool:
        sample, size = self.sample, terms * len(self.outputs)
        if size > _MOST_COEFFICIENTS or terms + 1 >= len(sample):
            return False
        if not sample.task.classifies or terms <= _MANY_TERMS:
            return True
        return len(sample) - np.bincount(sample.y.astype(int)).max() >= _EVENTS_A_TERM * size

    def fit(self, columns: np.ndarray) -> Estimates:
        sample, shape = self.sample, (columns.shape[1] + 1, len(self.outputs))
        if not self._can_bear(columns.shape[1]):
            blank = np.full(shape, np.nan)
            return Estimates(blank, blank, blank, blank, np.zeros(shape[0], dtype=bool))
        if sample.power:
            return _by_deviance(columns, sample)
        each = np.hsplit(self.targets, shape[1]) if self.one_vs_rest else [self.targets]
        fits = [
            regress(columns, targets, sample.weight, sample.groups, sample.task.classifies)
            for targets in each
        ]
        return replace(fits[0], **{k: np.hstack([getattr(f, k) for f in fits]) for k in _FIGURES})


def _by_deviance(columns: np.ndarray, sample: Sample) -> Estimates:
    """A generalised linear model's errors are those of the weighted regression that it ends on."""
    standard = np.column_stack([np.zeros(len(sample)), scale(columns) if columns.size else columns])
    mean = fit_deviance(standard, sample).predict(standard)
    working, weight = np.log(mean) + sample.y / mean - 1, sample.weight * mean ** (2 - sample.power)
    found = regress(columns, working[:, None], weight, sample.groups, logistic=False)
    # Where a level has only zeros, no coefficient is low enough, and its rows show no spread.
    events = columns[sample.y > 0]
    unknowable = np.append(False, (np.ptp(events, axis=0) == 0))[:, None]
    return replace(found, **{k: np.where(unknowable, np.nan, getattr(found, k)) for k in _FIGURES})


def coefficients(subject: Subject, model: Model) -> Coefficients:
    """Every term of a `logistic` or `linear` model, on a sample of the training rows."""
    size = (len(model.parts[0].columns) + 1) * max(model.outputs - 1, 1)
    most = int(np.clip(min(_CELLS / size, _PRODUCTS / size**2), _FEWEST_ROWS, _MOST_ROWS))
    sample = Sample.of(stratified_sample(subject.train, most, subject.seed), model.inputs)
    outcome, by_input = _Outcome(model, sample), _by_input(model, sample)
    blocks = [np.column_stack([t.column for t in terms]).astype(float) for _, terms, _ in by_input]
    columns = np.column_stack([np.empty((len(sample), 0)), *blocks])
    joint, *alones = in_threads(outcome.fit, [columns, *blocks])
    intercept = np.average(outcome.against_base(model.raw(sample.values)), 0, sample.weight)
    records, start = [], 1
    for (item, terms, effect), block, alone in zip(by_input, blocks, alones, strict=True):
        own, label = _slopes(block, outcome.against_base(effect)), subject.label(item.name)
        intercept = intercept - np.average(block, 0, sample.weight) @ own
        for (number, k), value in np.ndenumerate(own):
            term, by_itself = terms[number], (number + 1, k)
            record = Coefficient(
                input=item.name,
                label=label,
                term=label if term.detail is None else f"{label}: {term.detail}",
                class_name=subject.class_name(outcome.outputs[k]),
                type=term.type,
                base=term.base,
                sd=term.step if term.type == "quantity" else None,
                unit=None if term.step is None else _UNITS.get(item.type, "unit"),
                **_figures(value, joint, (start + number, k), term, outcome),
                alone=alone.value[by_itself],
                # A sign flips only from one that is itself beyond doubt.
                flipped=value > 0 > alone.high[by_itself] or value < 0 < alone.low[by_itself],
            )
            records.append(record)
        start += len(terms)
    base_class = None if outcome.base is None else subject.class_name(outcome.base)
    return Coefficients(
        ratio_name=outcome.ratio_name,
        base_class="the rest" if outcome.one_vs_rest else base_class,
        rows=len(sample),
        of_rows=len(subject.train),
        method=_method(sample, len(subject.train), joint),
        terms=records,
        intercepts=intercept.tolist(),
    )


def _by_input(model: Model, sample: Sample) -> list[tuple[Input, list[DesignTerm], np.ndarray]]:
    """Each input that has terms, with what it adds to the score in all bags, (rows, outputs)."""
    columns: dict[str, list[Column]] = {item.name: [] for item in model.inputs}
    for column in model.parts[0].columns:
        columns[column.input].append(column)
    effects = {name: np.zeros((len(sample), model.outputs)) for name in columns}
    for part in model.parts:
        for product in cast(Additive, part.form).products:
            column = part.columns[product.columns[0]]
            added = np.outer(applied(column, sample.values), part.weight * product.weights)
            effects[column.input][:, part.slots] += added
    return [
        (item, terms, effects[item.name])
        for item in model.inputs
        if (terms := terms_of(item, columns[item.name], sample.values[item.name], sample.weight))
    ]


def _slopes(block: np.ndarray, effect: np.ndarray) -> np.ndarray:
    """The coefficients that give an input's effect. They are exact unless bags bend it apart."""
    centred = block - block.mean(axis=0)
    return np.linalg.lstsq(centred.T @ centred, centred.T @ (effect - effect[0]))[0]


def _is_thin(term: DesignTerm, sample: Sample) -> bool:
    if term.column.dtype != bool or not is_robust(sample.weight, sample.groups):
        return False
    units = term.column.sum() if sample.groups is None else len(set(sample.groups[term.column]))
    return units < _FEWEST_UNITS


def _figures(
    own: float, joint: Estimates, at: tuple[int, int], term: DesignTerm, outcome: _Outcome
) -> dict[str, Any]:
    """The coefficient with its interval; and both as ratios, and for each natural unit."""
    low, high, p_value = joint.low[at], joint.high[at], joint.p_value[at]
    if _is_thin(term, outcome.sample):
        low = high = p_value = np.nan
    note = None
    if np.isnan(low):
        note = _COLLINEAR if joint.collinear[at[0]] else _TOO_FEW
    elif not (low <= own <= high or np.isclose(own, low)):
        note = _SHRUNK
    found = {"coefficient": own, "low": low, "high": high, "p_value": p_value, "note": note}
    for end, figure in (("", own), ("_low", low), ("_high", high)):
        per_unit = found[f"per_unit{end}"] = figure / (term.step or np.nan)
        with np.errstate(over="ignore"):
            ratios = np.exp([figure, per_unit]) if outcome.ratio_name else (np.nan, np.nan)
        found[f"ratio{end}"], found[f"per_unit_ratio{end}"] = ratios
    return found


def _method(sample: Sample, of_rows: int, joint: Estimates) -> str:
    if np.isnan(joint.value).all() and not joint.collinear.any():
        return (
            "There are no intervals: the terms are too many for the rows, or separate the outcomes."
        )
    rows = f"a sample of {len(sample):,} of the" if len(sample) < of_rows else "all"
    text = f"Intervals come from the same terms, fitted with no penalty on {rows} {of_rows:,} "
    if not is_robust(sample.weight, sample.groups):
        return text + "training rows."
    allowed = "weights" if sample.groups is None else "rows of one group being alike"
    return text + f"training rows. They allow for {allowed}."
