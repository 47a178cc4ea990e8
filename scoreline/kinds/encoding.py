"""Learn a fit's design columns from its own rows: fill values, scales and categories.

A blank, in an input that had none in training, is scored as the typical case: the fill value or
the commonest level. An unseen category is scored as a blank.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from scoreline.core import limits
from scoreline.core.errors import UserError, unknown
from scoreline.core.inputs import Input
from scoreline.core.names import category_key, find_column
from scoreline.core.schema import Entry, Impute, Scale
from scoreline.kinds.kind import CLOCK, Sample
from scoreline.kinds.word_scores import word_scores
from scoreline.model.columns import Column, Flag, Lookup, Number, design_matrix, inputs_of
from scoreline.splitting.rows import sample_rows
from scoreline.statistics.disclosure import blurred, outer_range, shared_range

# A quantity is held at about this share of training's range beyond each end, so that a line follows
# a trend a little way, and does not follow a slip of the keyboard.
REACH = 0.25
_RANK_KNOTS = 16
_RAMPS = 8
# A level's mean is taken as if it also had this many average rows.
_PRIOR_ROWS = 10
_QUANTILE_ROWS = 200_000
# Knots of the robust scale, in interquartile ranges from the median.
_ROBUST_STEPS = np.array([1.0, 2, 3, 5, 8, 16])


@dataclass(frozen=True)
class Encoding:
    """A kind's defaults, which an entry may replace."""

    scale: Scale = "none"
    impute: Impute = "median"
    drop_first: bool = False
    # A category gets one flag for each of this many of its commonest levels.
    flags: int = 50
    # A category with more levels than this also gets a column of its mean outcome.
    means_above: int | None = 50
    # None for trees, which are flat past training's range already.
    reach: float | None = REACH

    def under(self, entry: Entry) -> "Encoding":
        chosen = {key: getattr(entry, key) for key in ("scale", "impute", "drop_first")}
        return replace(self, **{key: value for key, value in chosen.items() if value is not None})


def encode(sample: Sample, entry: Entry, defaults: Encoding) -> tuple[list[Column], np.ndarray]:
    """The design columns, and the matrix to fit on.

    In that matrix a category's mean outcome and a text's word score come from other rows only, or
    the model would learn to trust a column that has seen the answer.
    """
    encoding = defaults.under(entry)
    bases = base_levels(entry, sample.inputs, "base")
    columns: list[Column] = []
    crossed: dict[int, np.ndarray] = {}
    for item in sample.inputs:
        values = sample.values[item.name]
        for words, from_others in word_scores(item, sample) if item.type == "text" else []:
            crossed[len(columns)] = from_others
            columns.append(words)
        if item.type != "category":
            columns += _number_columns(item, sample, encoding)
            continue
        columns += _level_flags(item, values, encoding, bases.get(item.name), entry)
        if encoding.means_above is not None and len(item.levels) > encoding.means_above:
            for lookup, from_others in _level_means(item, sample):
                crossed[len(columns)] = from_others
                columns.append(lookup)
    # Estimators need a column, even when every input is constant in this fold.
    columns = columns or [Flag(input=sample.inputs[0].name, value=None)]
    refuse_wide(len(columns), entry)
    design = design_matrix(columns, sample.values)
    for position, from_others in crossed.items():
        design[:, position] = from_others
    return columns, design


def refuse_wide(width: int, entry: Entry) -> None:
    if width > limits.DESIGN_COLUMNS:
        raise UserError(
            f"A {entry.kind} model would have {width:,} columns, past the limit of "
            f"{limits.DESIGN_COLUMNS:,}. Name fewer inputs under its `columns` key."
        )


def base_levels(entry: Entry, inputs: list[Input], where: str) -> dict[str, int]:
    """The position of each base level that the entry names."""
    categories = {item.name: item for item in inputs if item.type == "category" or item.ordered}
    bases = {}
    for name, label in entry.base.items():
        item = categories[find_column(name, categories, where)]
        keys = [category_key(level) for level in item.levels]
        if category_key(label) not in keys:
            raise unknown(f"params.yaml: {where}.{name}", label, item.levels, "level")
        bases[item.name] = keys.index(category_key(label))
    return bases


def directions(columns: list[Column], inputs: list[Input]) -> np.ndarray:
    """The monotone constraint on each design column. Every scale keeps a quantity's order."""
    monotone = {item.name: item.monotone for item in inputs}
    return np.array([monotone[c.input] if isinstance(c, Number) else 0 for c in columns])


def shares_by_input(columns: list[Column], amounts: np.ndarray) -> dict[str, float]:
    """Amounts by design column, summed by input, as shares of the whole, largest first."""
    names = [[name for name in inputs_of(column) if name != CLOCK] for column in columns]
    own = [
        (n, amount / len(some)) for some, amount in zip(names, amounts, strict=True) for n in some
    ]
    shares, whole = {name: 0.0 for name, _ in own}, np.sum([amount for _, amount in own]) or 1
    for name, amount in own:
        shares[name] += float(amount / whole)
    return dict(sorted(shares.items(), key=lambda share: -share[1]))


@dataclass(frozen=True)
class _Quantities:
    """An input's values that are neither blank nor special, with their rows' weights and people."""

    values: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weight))

    @cached_property
    def ends(self) -> tuple[float, float]:
        low, high = shared_range(self.values, self.groups)
        return (self.values.min(), self.values.max()) if np.isnan(low) else (low, high)

    def quantiles(self, shares: np.ndarray | list[float]) -> np.ndarray:
        """Near these shares of the values, rising, and none of them one person's own."""
        rows = sample_rows(len(self.values), _QUANTILE_ROWS)
        values, groups = self.values[rows], None if self.groups is None else self.groups[rows]
        exact = np.quantile(values, shares, method="nearest")
        return np.sort(blurred(exact, values, groups).clip(*self.ends))


def _number_columns(item: Input, sample: Sample, encoding: Encoding) -> list[Column]:
    values = sample.values[item.name]
    known = item.quantities(values)
    flags: list[Column] = [
        Flag(input=item.name, value=code) for code in item.special if (values == code).any()
    ]
    if not known.any():
        return flags
    groups = None if sample.groups is None else sample.groups[known]
    own = _Quantities(values[known], sample.weight[known], groups)
    fill: float | None = None
    if encoding.impute != "none" or known.all():
        typical = own.mean if encoding.impute == "mean" else np.median
        fill = 0.0 if encoding.impute == "zero" else float(typical(own.values))
        if np.isnan(values).any():
            flags.append(Flag(input=item.name, value=None, blank=True))
    filled = Number(input=item.name, special=item.special, fill=fill)
    held = {}
    if encoding.reach is not None:
        ends = [*outer_range(own.values, groups, encoding.reach), *own.ends]
        ends += [] if known.all() or fill is None else [fill]
        held = {"limits": (float(np.nanmin(ends)), float(np.nanmax(ends)))}
    # Knots are flat past their ends, and a ramp has limits of its own.
    fields = [one if "knots" in one else held | one for one in _scales(own, encoding.scale)]
    return [*(filled.model_copy(update=one) for one in fields), *flags]


def _scales(own: _Quantities, scale: Scale) -> list[dict[str, object]]:
    """The fields of each Number column for this quantity. A 0/1 column is never scaled."""
    values = own.values
    if scale == "none" or ((values == 0) | (values == 1)).all():
        return [{}]
    low, high = own.ends
    if low == high:
        return [{"centre": float(low), "limits": (float(low), float(low))}]
    if scale == "minmax":
        return [_ramp(*outer_range(values, own.groups, reach=0.01))]
    if scale == "standard":
        mean = own.mean(values)
        return [{"centre": mean, "scale": own.mean((values - mean) ** 2) ** 0.5 or 1.0}]
    if scale == "ramps":
        edges = np.unique(own.quantiles(np.linspace(0.005, 0.995, _RAMPS + 1)))
        return [_ramp(*ends) for ends in pairwise(edges.tolist())] or [_ramp(low, high)]
    return [{"knots": _robust_knots(own) if scale == "robust" else _normal_scores(own)}]


def _ramp(low: float, high: float) -> dict[str, object]:
    return {"limits": (float(low), float(high)), "centre": float(low), "scale": float(high - low)}


def _robust_knots(own: _Quantities) -> np.ndarray:
    """Knots of z / sqrt(1 + (z / 3)²), where z counts interquartile ranges from the median. That
    keeps a quantity's spacing, and bends its tails in (Holzmüller and others, RealMLP, 2024)."""
    (lower, median, upper), (low, high) = own.quantiles([0.25, 0.5, 0.75]), own.ends
    spread = upper - lower or (high - low) / 2
    steps = median + spread * np.r_[-_ROBUST_STEPS, _ROBUST_STEPS]
    knots = np.unique(steps.clip(*outer_range(own.values, own.groups, REACH)))
    z = (knots - median) / spread
    return np.array([knots, z / np.sqrt(1 + (z / 3) ** 2)])


def _normal_scores(own: _Quantities) -> np.ndarray:
    """Knots that make a quantity about normal, whatever its tails. Ties take their middle rank."""
    normal, ordered = NormalDist(), np.sort(own.values)
    knots = np.unique(own.quantiles([normal.cdf(z) for z in np.linspace(-2.7, 2.7, _RANK_KNOTS)]))
    knots = knots if len(knots) > 1 else np.unique([*own.ends, *knots])
    ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right") + 1) / 2
    return np.array([knots, [normal.inv_cdf(rank / (len(ordered) + 1)) for rank in ranks]])


def _level_flags(
    item: Input, values: np.ndarray, encoding: Encoding, base: int | None, entry: Entry
) -> list[Column]:
    blank = np.isnan(values)
    counts = np.bincount(values[~blank].astype(np.intp), minlength=len(item.levels))
    commonest = np.argsort(-counts, kind="stable")[: encoding.flags]
    levels = sorted(level for level in commonest.tolist() if counts[level])
    if base is None and entry.drop_first and levels:
        base = levels[0]
    elif base is None and encoding.drop_first and len(levels) == np.count_nonzero(counts) > 0:
        # Where some levels are too rare for a flag, those are the base already.
        base = int(commonest[0])
    typical = None if blank.any() or not levels else commonest[0]
    flags: list[Column] = [
        Flag(input=item.name, value=level, blank=bool(level == typical))
        for level in levels
        if level != base
    ]
    return flags + [Flag(input=item.name, value=None, blank=True)] * bool(blank.any())


def _level_means(item: Input, sample: Sample) -> Iterator[tuple[Lookup, np.ndarray]]:
    blank = len(item.levels)
    codes = np.nan_to_num(sample.values[item.name], nan=blank).astype(np.intp)
    counts = np.bincount(codes, minlength=blank + 1)
    for means, from_others in outcome_means(codes, blank + 1, sample, sample.mean_folds()):
        for_blank = means[blank] if counts[blank] else means[counts.argmax()]
        # A level that these rows lack is scored as any unseen one is.
        values = np.where(counts > 0, means, for_blank)[:-1]
        yield Lookup(input=item.name, values=values, blank=for_blank), from_others


def outcome_means(
    codes: np.ndarray, size: int, sample: Sample, folds: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each output: the mean standardised outcome of each code, of shape (size,), and each
    row's mean from the other folds, of shape (rows,).

    scikit-learn's TargetEncoder takes neither weights nor groups.
    """
    for target in sample.task.targets(sample.y).T:
        centred = target - np.average(target, weights=sample.weight)
        standard = centred / (np.sqrt(np.average(centred**2, weights=sample.weight)) or 1.0)
        # Row k leaves out fold k, and the last row leaves out none.
        weights = [sample.weight * (folds != fold) for fold in range(folds.max() + 2)]
        sums = np.array([np.bincount(codes, weight * standard, size) for weight in weights])
        means = sums / [np.bincount(codes, weight, size) + _PRIOR_ROWS for weight in weights]
        yield means[-1], means[folds, codes]
