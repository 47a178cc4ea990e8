"""A Gaussian process with a Matérn kernel, kept as a few hundred centres and their weights."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from scoreline.core.params import check_section
from scoreline.core.schema import Entry, Section, TaskName
from scoreline.kinds.encoding import Encoding, encode, shares_by_input
from scoreline.kinds.kernel.centres import find_centres
from scoreline.kinds.kernel.lengths import fit_lengths
from scoreline.kinds.kernel.weights import fit_weights
from scoreline.kinds.kind import Fit, Kind
from scoreline.kinds.sample import Sample
from scoreline.model.forms.radial import Radial
from scoreline.model.model import Part
from scoreline.splitting.rows import sample_rows

_ENCODING = Encoding(scale="rank", flags=12, means_above=12)
# A few hundred weights gain little from more rows than this.
_MOST_ROWS = 30_000
# Columns that get a length, and of those, columns that are stored. Each slows scoring and SQL.
_MOST_TRIED, _MOST_KEPT = 300, 120
# The weakest columns are dropped while together they hold under this share of all distance.
_NEGLIGIBLE = 0.002


class Settings(Section):
    centres: Annotated[int, Field(ge=1, le=1000)] = 400
    # The length scales take this many steps, each on a batch of rows.
    steps: Annotated[int, Field(ge=0, le=1000)] = 24
    batch_size: Annotated[int, Field(ge=10, le=2000)] = 500


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    settings, random = Settings(**entry.params), np.random.default_rng(seed)
    sample = sample.take(sample_rows(len(sample), _MOST_ROWS, seed))
    columns, design = encode(sample, entry, _ENCODING)
    reference = np.average(design, axis=0, weights=sample.weight)
    design -= reference
    tried = _most_related(design, sample)
    owners = np.unique([columns[place].input for place in tried], return_inverse=True)[1]
    # An entry may ask for no scale, and the search for lengths starts from columns of like size.
    units = design[:, tried].std(axis=0).clip(1)
    lengths = units * fit_lengths(
        design[:, tried] / units, owners, sample, settings.steps, settings.batch_size, random
    )
    spreads = design[:, tried].var(axis=0) / lengths**2
    strong = _strongest(spreads)
    kept, lengths = tried[strong], lengths[strong]
    points = np.ascontiguousarray(design[:, kept] / lengths)
    centres = find_centres(points, sample.groups, settings.centres, random)
    intercept, weights = fit_weights(points, centres, sample)
    form = Radial(
        reference=reference[kept],
        lengths=lengths,
        centres=centres,
        weights=weights,
        intercept=intercept,
    )
    columns = [columns[place] for place in kept]
    details = {"centres": len(centres), "relevance": shares_by_input(columns, spreads[strong])}
    return Fit(Part(columns=columns, form=form), details=details)


def _most_related(design: np.ndarray, sample: Sample) -> np.ndarray:
    """The places of all columns or, in a wide design, of those most correlated with the outcome."""
    sums = design.T @ (sample.task.targets(sample.y) * sample.weight[:, None])
    strength = np.square(sums).sum(axis=1) / np.einsum("ij,ij->j", design, design).clip(1e-12)
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_TRIED])


def _strongest(spreads: np.ndarray) -> np.ndarray:
    weakest_first = spreads.argsort(kind="stable")
    needed = spreads[weakest_first].cumsum() >= _NEGLIGIBLE * spreads.sum()
    return np.sort(weakest_first[needed][-_MOST_KEPT:])


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_section(Settings, params, where)


KIND = Kind(fit, check, follows_trend=True)
