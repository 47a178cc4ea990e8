"""From an entry of params and a sample to a model: bags, one-vs-rest and the loss."""

from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.core.inputs import Input
from scoreline.core.schema import Entry
from scoreline.core.tasks import Task, logit
from scoreline.kinds.anonymity import masked
from scoreline.kinds.clock import stopped, trusted_time, with_clock
from scoreline.kinds.kind import CLOCK, Fit, Kind, Sample, load_kind, readable_by
from scoreline.model.forms.additive import Additive
from scoreline.model.model import LARGEST_LOG_ODDS, SMALLEST_PROBABILITY, Model, Part
from scoreline.splitting.rows import sample_rows
from scoreline.statistics.disclosure import FEWEST_PEOPLE, outer_range, shared_range
from scoreline.statistics.metrics import POWERS

_BINARY = Task(name="binary", target="", labels=[["rest"], ["class"]])
_SMEARING_ROWS = 50_000


def fit_model(sample: Sample, entry: Entry, seed: int) -> tuple[Model, dict[str, Any]]:
    """A model and its details. Where rows have an exposure, it scores one unit of it."""
    kind, task = load_kind(entry.kind), sample.task
    inputs = readable_by(entry.kind, sample.inputs)
    sample = replace(sample, inputs=inputs, may_hold_rows=holds_rows(entry, len(sample)))
    if task.name == "multiclass" and (entry.one_vs_rest or task.name not in kind.tasks):
        return _fit_one_vs_rest(kind, sample, entry, seed)
    if kind.follows_trend and entry.follow_trend is not False:
        sample = with_clock(sample)
    sample = learned = sample.per_unit()
    if logged := task.name == "regression" and bool(entry.log_target):
        learned = replace(sample, y=np.log(sample.y))
    elif power := POWERS[entry.loss or "squared_error"]:
        learned, logged = replace(sample, power=power), True
    fits = _fit_bags(kind, learned, entry, seed)
    parts = _mean_of(fits)
    model = Model(
        kind=entry.kind,
        inputs=_used(sample, parts),
        parts=parts,
        outputs=task.outputs,
        link="exp" if logged else fits[0].link,
        power=learned.power,
        limits=_limits(sample),
        points=fits[0].points if len(fits) == 1 and task.name == "binary" else None,
    )
    if logged:
        model = _unlogged(model, sample)
    if any(item.name == CLOCK for item in model.inputs):
        parts = [stopped(part, sample, trusted_time(part, sample)) for part in parts]
        model = Model(**dict(model) | {"inputs": _used(sample, parts), "parts": parts})
        return model, fits[0].details | {"follows_trend": True}
    return model, fits[0].details


def holds_rows(entry: Entry, rows: int) -> bool:
    """Whether the entry's own params allow a leaf of fewer than five of this many rows."""
    leaf = load_kind(entry.kind).smallest_leaf(entry.params)
    return leaf is not None and (leaf * rows if leaf < 1 else leaf) <= FEWEST_PEOPLE - 1


def _limits(sample: Sample) -> tuple[float, float | None] | None:
    if sample.task.name == "binary":
        return -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS
    # A blend of numbers is a weighted mean, so it keeps this floor too.
    return (0.0, None) if sample.task.name == "regression" and sample.y.min() >= 0 else None


def _fit_bags(kind: Kind, sample: Sample, entry: Entry, seed: int) -> list[Fit]:
    def fit(rows: Sample, fit_seed: int) -> Fit:
        # To every kind, an ordered category is a number.
        rows = replace(rows, inputs=[item.as_rank() for item in rows.inputs])
        if kind.masked and not rows.may_hold_rows:
            rows = masked(rows)
        return kind.fit(rows, entry, fit_seed)

    # A fold is only measured, so it spares the time of more seeds.
    count, random = entry.bags * (1 if sample.is_fold else entry.seeds), np.random.default_rng(seed)
    drawn = (_bootstrap(sample, random) if entry.bags > 1 else sample for _ in range(count))
    return [fit(rows, seed + number) for number, rows in enumerate(drawn)]


def _bootstrap(sample: Sample, random: np.random.Generator) -> Sample:
    """Rows drawn within each class, so that a rare one is in every bag. So is a rare claim."""
    strata = sample.y if sample.task.classifies else (sample.y > 0) & bool(sample.power)
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    rows = np.sort(np.concatenate([random.choice(group, len(group)) for group in members]))
    drawn = sample.take(rows)
    # A row's repeats must stay on one side of the fit's own early-stopping split.
    return drawn if drawn.groups is not None else replace(drawn, groups=rows)


def _mean_of(fits: list[Fit], output: int | None = None) -> list[Part]:
    share = {"weight": 1 / len(fits), "output": output}
    return [fit.part.model_copy(update=share) for fit in fits]


def _used(sample: Sample, parts: list[Part]) -> list[Input]:
    names = {column.input for part in parts for column in part.columns}
    return [item for item in sample.inputs if item.name in names]


def _fit_one_vs_rest(
    kind: Kind, sample: Sample, entry: Entry, seed: int
) -> tuple[Model, dict[str, Any]]:
    parts, links, details = [], set(), {}
    for label in range(sample.task.outputs):
        binary = replace(sample, task=_BINARY, y=(sample.y == label).astype(float))
        if binary.y.any():
            fits = _fit_bags(kind, binary, entry, seed)
            parts += _mean_of(fits, label)
            links.add(fits[0].link)
            details[sample.task.classes[label]] = fits[0].details
    if links == {"identity"}:
        # A class that this fold never saw has no fit; its log-odds must be low, not zero.
        never = Additive(intercept=[logit(SMALLEST_PROBABILITY)])
        absent = sorted(set(range(sample.task.outputs)) - set(sample.y.astype(int)))
        parts += [Part(columns=[], form=never, output=label) for label in absent]
    model = Model(
        kind=entry.kind,
        inputs=_used(sample, parts),
        parts=parts,
        outputs=sample.task.outputs,
        link="log_sigmoid" if links == {"identity"} else "log",
    )
    return model, {"by_class": details}


def _unlogged(model: Model, sample: Sample) -> Model:
    """Scale predictions to the training mean, and keep one wild input from exploding in `exp`."""
    low = np.nan_to_num(shared_range(sample.y, sample.groups)[0])
    high = outer_range(sample.y, sample.groups, reach=0.25)[1]
    if not high > low:
        # Too few people differ from the rest to say how large an outcome may be.
        high = np.average(sample.y, weights=sample.weight) * len(sample)
    model = model.model_copy(update={"limits": (float(low) / 2, float(high))})
    rows = sample.take(sample_rows(len(sample), _SMEARING_ROWS))
    predicted = model.scores(rows.values)[:, 0]
    smearing = np.sum(rows.weight * rows.y) / np.sum(rows.weight * predicted)
    return model.model_copy(update={"smearing": float(smearing)})
