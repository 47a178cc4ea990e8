"""A linear model's coefficients, with intervals, ratios and the signs of one-variable fits.

The coefficient is the model's own. Its interval comes from the same terms fitted without a
penalty, bags or constraints, since an interval around a shrunken value would miss the truth.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.preprocessing import scale

from scoreline.analysis.explain.read_off import Coefficient, Coefficients, Intercept
from scoreline.analysis.explain.regression import Estimates, is_robust, regress
from scoreline.analysis.explain.subject import Subject, telling_rows
from scoreline.analysis.explain.terms import Term, terms_of
from scoreline.core.inputs import Input
from scoreline.core.threads import in_threads
from scoreline.kinds.linear import fit_deviance
from scoreline.kinds.sample import Sample
from scoreline.model.columns import Column
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model

# Naive Bayes can be stored as the same sum, but its weights are no regression's.
_REGRESSIONS = ("logistic", "linear")
_MOST_ROWS, _FEWEST_ROWS, _CELLS, _PRODUCTS = 200_000, 5_000, 8e6, 1e10
_MOST_COEFFICIENTS = 1_500
# With many terms and few events for each, a free logistic fit exaggerates every effect.
_MANY_TERMS, _EVENTS_A_TERM = 20, 5
# The sandwich measures a level's error from that level's own rows, or groups.
_FEWEST_UNITS = 10
_COLLINEAR = "It is a sum of other terms, so the rows cannot tell their effects apart."
_TOO_FEW = "The rows cannot pin it down: few bear on it, or other terms nearly repeat it."
_SHRUNK = "The model's penalty or constraints hold it outside the interval."
# Some of the fields of a `Coefficient`.
_FIGURES = ("value", "low", "high", "p_value")
_Fields = dict[str, Any]


def has_coefficients(model: Model) -> bool:
    return model.kind in _REGRESSIONS


@dataclass(frozen=True)
class _Outcome:
    """What the coefficients are of: each of `outputs`, against a base class if there is one."""

    sample: Sample
    targets: np.ndarray
    outputs: list[int]
    base: int | None
    one_vs_rest: bool

    @classmethod
    def of(cls, model: Model, sample: Sample) -> "_Outcome":
        targets, outputs = sample.task.targets(sample.y), list(range(model.outputs))
        one_vs_rest = model.parts[0].output is not None
        if model.outputs == 1 or one_vs_rest:
            logged = np.log(targets) if model.link == "exp" and not model.power else targets
            return cls(replace(sample, power=model.power), logged, outputs, None, one_vs_rest)
        base = outputs.pop(int((sample.weight @ targets).argmax()))
        return cls(sample, targets[:, outputs], outputs, base, False)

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
    size = (len(model.parts[0].columns) + 1) * max(model.outputs - 1, 1)
    most = int(np.clip(min(_CELLS / size, _PRODUCTS / size**2), _FEWEST_ROWS, _MOST_ROWS))
    sample = Sample.of(telling_rows(subject.train, most, subject.seed)[1], model.inputs)
    outcome, by_input = _Outcome.of(model, sample), _terms_by_input(model, sample)
    blocks = [np.column_stack([t.column for t in terms]).astype(float) for _, terms in by_input]
    columns = np.column_stack([np.empty((len(sample), 0)), *blocks])
    joint, *alones = in_threads(outcome.fit, [columns, *blocks])
    sums = _sums_by_input(model)
    has_ratio = sample.task.classifies or model.link == "exp"
    intercept = np.average(outcome.against_base(model.raw(sample.values)), 0, sample.weight)
    records, place = [], 1
    for (item, terms), block, alone in zip(by_input, blocks, alones, strict=True):
        own = _slopes(block, outcome.against_base(_effect(sums[item.name], sample)))
        intercept = intercept - np.average(block, 0, sample.weight) @ own
        for number, term in enumerate(terms):
            for k, output in enumerate(outcome.outputs):
                record = _named(subject, item, term, output)
                record |= _interval(own[number, k], joint, (place, k), _is_thin(term, sample))
                record |= _restated(record, term.step, has_ratio)
                record |= _against_alone(own[number, k], alone, (number + 1, k))
                records.append(Coefficient(**record))
            place += 1
    base_class = None if outcome.base is None else subject.class_name(outcome.base)
    return Coefficients(
        ratio_name=("odds ratio" if sample.task.classifies else "factor") if has_ratio else None,
        base_class="the rest" if outcome.one_vs_rest else base_class,
        rows=len(sample),
        of_rows=len(subject.train),
        method=_method(sample, len(subject.train), joint),
        terms=records,
        intercepts=[
            Intercept(
                class_name=subject.class_name(output),
                coefficient=intercept[k],
                low=joint.low[0, k],
                high=joint.high[0, k],
            )
            for k, output in enumerate(outcome.outputs)
        ],
        flips=[record for record in records if record.flipped],
    )


def _terms_by_input(model: Model, sample: Sample) -> list[tuple[Input, list[Term]]]:
    columns: dict[str, list[Column]] = {}
    for column in model.parts[0].columns:
        columns.setdefault(column.input, []).append(column)
    found = [
        (item, terms_of(item, columns.get(item.name, []), sample.values[item.name], sample.weight))
        for item in model.inputs
    ]
    return [(item, terms) for item, terms in found if terms]


def _sums_by_input(model: Model) -> dict[str, list[tuple[Column, np.ndarray]]]:
    """Each input's design columns in every bag, with what one unit of each adds by output."""
    sums: dict[str, list[tuple[Column, np.ndarray]]] = {item.name: [] for item in model.inputs}
    for part in model.parts:
        assert isinstance(part.form, Additive)
        for product in part.form.products:
            column, weights = part.columns[product.columns[0]], np.zeros(model.outputs)
            weights[part.slots] = part.weight * product.weights
            sums[column.input].append((column, weights))
    return sums


def _effect(sums: list[tuple[Column, np.ndarray]], sample: Sample) -> np.ndarray:
    effect = np.zeros((len(sample), sample.task.outputs))
    for column, weights in sums:
        effect += column.apply(sample.values[column.input])[:, None] * weights
    return effect


def _slopes(block: np.ndarray, effect: np.ndarray) -> np.ndarray:
    """The coefficients that give an input's effect. They are exact unless bags bend it apart."""
    centred = block - block.mean(axis=0)
    return np.linalg.lstsq(centred.T @ centred, centred.T @ (effect - effect[0]))[0]


def _is_thin(term: Term, sample: Sample) -> bool:
    if term.column.dtype != bool or not is_robust(sample.weight, sample.groups):
        return False
    units = term.column.sum() if sample.groups is None else len(set(sample.groups[term.column]))
    return units < _FEWEST_UNITS


def _named(subject: Subject, item: Input, term: Term, output: int) -> _Fields:
    label = subject.label(item.name)
    return {
        "input": item.name,
        "label": label,
        "term": label if term.detail is None else f"{label}: {term.detail}",
        "class": subject.class_name(output),
        "type": term.type,
        "base": term.base,
        "sd": term.step if term.type == "quantity" else None,
        "unit": None if term.step is None else "day" if item.type == "date" else "unit",
    }


def _interval(own: float, joint: Estimates, at: tuple[int, int], thin: bool) -> _Fields:
    low, high, p_value = (np.nan if thin else a[at] for a in (joint.low, joint.high, joint.p_value))
    note = None
    if np.isnan(low):
        note = _COLLINEAR if joint.collinear[at[0]] else _TOO_FEW
    elif not (low <= own <= high or np.isclose(own, low)):
        note = _SHRUNK
    return {"coefficient": own, "low": low, "high": high, "p_value": p_value, "note": note}


def _restated(record: _Fields, step: float | None, has_ratio: bool) -> _Fields:
    """The coefficient and its bounds as ratios, and for each natural unit."""
    figures = np.array([record["coefficient"], record["low"], record["high"]])
    per_unit = figures / (step or np.nan)
    with np.errstate(over="ignore"):
        ratios = np.exp([*figures, *per_unit]) if has_ratio else np.full(6, np.nan)
    keys = ["ratio", "ratio_low", "ratio_high"]
    keys += ["per_unit_ratio", "per_unit_ratio_low", "per_unit_ratio_high"]
    keys += ["per_unit", "per_unit_low", "per_unit_high"]
    return dict(zip(keys, [*ratios, *per_unit], strict=True))


def _against_alone(own: float, alone: Estimates, at: tuple[int, int]) -> _Fields:
    """A sign flips only from one that is itself beyond doubt."""
    flipped = (own > 0 > alone.high[at]) or (own < 0 < alone.low[at])
    return {"alone": alone.value[at], "flipped": bool(flipped)}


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
