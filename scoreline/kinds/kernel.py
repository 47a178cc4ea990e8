"""A Gaussian process with a Matérn kernel, kept as a few hundred centres and their weights."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.linalg import eigh, inv
from scipy.optimize import minimize

from scoreline.core.params import check_section
from scoreline.core.schema import Entry, Section, TaskName
from scoreline.kinds.encoding import Encoding, encode, shares_by_input
from scoreline.kinds.kind import Fit, Kind, Sample
from scoreline.model.forms.radial import Radial, bumps, matern, squared_distances
from scoreline.model.model import Part
from scoreline.splitting.rows import sample_rows
from scoreline.statistics.disclosure import FEWEST_PEOPLE

_ENCODING = Encoding(scale="rank", flags=12, means_above=12)
# A few hundred weights gain little from more rows than this.
_MOST_ROWS = 30_000
# Columns that get a length, and of those, columns that are stored. Each slows scoring and SQL.
_MOST_TRIED, _MOST_KEPT = 300, 120
# The weakest columns are dropped while together they hold under this share of all distance.
_NEGLIGIBLE = 0.002

# Adam's first step, in logarithms, and the decay of its two running means.
_RATE, _MOMENTUM, _MEMORY = 0.25, 0.7, 0.95
# The weights of two normal priors on a column's scale: near that of its input's other columns, and
# near the start. Without them, a small table's chance patterns get short lengths.
_KINSHIP, _PRIOR = 1.0, 0.4
# At the start, two rows are about one length apart.
_START = 0.7
# Limits of the logarithms. The least noise keeps the kernel matrix invertible.
_LOG_SCALES, _LOG_NOISE = (-9.0, 3.0), (-9.0, 5.0)

# Each centre is the mean of at least five people, and there is one for every few rows at most.
_ROWS_A_CENTRE = 2
_MOST_CLUSTERED_ROWS = 6_000
_ROUNDS = 4

# Centres that nearly coincide would get huge weights of opposite signs, and databases would then
# round the sum differently.
_JITTER = 1e-6
_PENALTIES = (1e-5, 1e4)
_NUMBER_ROUNDS, _CLASS_ROUNDS, _STEPS_A_ROUND = 30, 6, 12
_FIRST_PENALTY = 0.1
# Among many classes, few rows are in doubt about each, and the curvature's diagonal counts too many
# weights as learned. This share of its count did best in cross-validation.
_MULTICLASS_SHARE = 0.35


class KernelSettings(Section):
    centres: Annotated[int, Field(ge=1, le=1000)] = 400
    # The length scales take this many steps, each on a batch of rows.
    steps: Annotated[int, Field(ge=0, le=1000)] = 24
    batch_size: Annotated[int, Field(ge=10, le=2000)] = 500


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    settings, random = KernelSettings(**entry.params), np.random.default_rng(seed)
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


def find_centres(
    points: np.ndarray, groups: np.ndarray | None, most: int, random: np.random.Generator
) -> np.ndarray:
    """Centres that follow the rows, and give none of them away: k-means, in which a cluster of too
    few cases also takes in the rows nearest to it."""
    rows = random.permutation(len(points))[:_MOST_CLUSTERED_ROWS]
    points = points[rows]
    # A group's rows are one case, unless groups are so few that they cannot be people.
    cases = rows if groups is None or len(np.unique(groups[rows])) < FEWEST_PEOPLE else groups[rows]
    _, firsts, places = np.unique(points, axis=0, return_index=True, return_inverse=True)
    centres = points[np.sort(firsts)[: max(1, min(most, len(points) // _ROWS_A_CENTRE))]]
    for _ in range(_ROUNDS):
        nearest = squared_distances(points, centres).argmin(axis=1)
        order = nearest.argsort(kind="stable")
        clusters = np.split(order, np.flatnonzero(np.diff(nearest[order])) + 1)
        centres = np.array([points[members].mean(axis=0) for members in clusters])
    for centre, members in zip(centres, clusters, strict=True):
        if len(np.unique(cases[members])) < FEWEST_PEOPLE or np.ptp(places[members]) == 0:
            by_distance = np.square(points - centre).sum(axis=1).argsort(kind="stable")
            centre[:] = points[_crowd(by_distance, cases, places)].mean(axis=0)
    return np.unique(centres, axis=0)


def _crowd(by_distance: np.ndarray, cases: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The nearest row of each of the nearest cases, and one more if those are all one point."""
    firsts = np.sort(np.unique(cases[by_distance], return_index=True)[1])
    crowd = by_distance[firsts[:FEWEST_PEOPLE]]
    others = by_distance[places[by_distance] != places[crowd[0]]]
    return crowd if np.ptp(places[crowd]) else np.append(crowd, others[:1])


def fit_lengths(
    design: np.ndarray,
    owners: np.ndarray,
    sample: Sample,
    steps: int,
    batch: int,
    random: np.random.Generator,
) -> np.ndarray:
    """How far each column of a centred design must move to matter. `owners` numbers their inputs.

    The lengths climb the marginal likelihood of one small batch of rows after another, so the time
    does not grow with the table (Rasmussen and Williams, Gaussian Processes for Machine Learning,
    section 5.4). Classes are treated as numbers here, which finds the same scales far sooner.
    """
    targets, chances = sample.task.targets(sample.y), _chances(sample)
    size = min(batch, int(np.count_nonzero(chances)))
    start = np.log(_START / np.sqrt(owners.max() + 1))
    # The logarithms of each column's inverse length and, last, of noise over signal.
    logs = np.append(np.full(len(owners), start), -1.0)
    mean, square = np.zeros((2, len(logs)))
    for step in range(1, steps + 1):
        rows = random.choice(len(sample), size, replace=False, p=chances)
        slope = likelihood_slope(design[rows], targets[rows], logs)
        usual = (np.bincount(owners, logs[:-1]) / np.bincount(owners).clip(1))[owners]
        slope[:-1] -= _KINSHIP * (logs[:-1] - usual) + _PRIOR * (logs[:-1] - start)
        mean += (1 - _MOMENTUM) * (slope - mean)
        square += (1 - _MEMORY) * (slope**2 - square)
        direction = mean / (1 - _MOMENTUM**step) / np.sqrt(square / (1 - _MEMORY**step) + 1e-8)
        logs += _RATE * min(1, 2 * (1 - (step - 1) / steps)) * direction
        logs = np.append(logs[:-1].clip(*_LOG_SCALES), logs[-1].clip(*_LOG_NOISE))
    return np.exp(-logs[:-1])


def _chances(sample: Sample) -> np.ndarray:
    """Rows are drawn by weight, and a rare class more often, or a batch would say little of it."""
    chances = sample.weight
    if sample.task.classifies:
        classes = sample.y.astype(int)
        chances = chances / np.bincount(classes, chances)[classes].clip(1e-12) ** 0.5
    return chances / chances.sum()


def likelihood_slope(design: np.ndarray, targets: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """The gradient in `logs` of the log marginal likelihood, at the best size of signal."""
    targets = targets - targets.mean(axis=0)
    targets = targets[:, np.ptp(targets, axis=0) > 0]
    if not targets.size:
        return np.zeros(len(logs))
    points, noise = design * np.exp(logs[:-1]), np.exp(logs[-1])
    distances = np.sqrt(squared_distances(points, points))
    decay = np.exp(-distances)
    kernel = (1 + distances) * decay + noise * np.eye(len(points))
    inverse = inv(kernel.T, assume_a="pos", lower=True, check_finite=False)
    solved = inverse @ targets
    signal = np.sum(solved * targets) / len(targets)
    # Twice the gradient in each cell of the kernel matrix, for the average output.
    pull = (solved / signal) @ solved.T
    pull -= inverse
    by_noise = noise * np.trace(pull) / 2
    pull *= decay
    by_scale = np.sum(points * (pull @ points), axis=0) - pull.sum(axis=1) @ points**2
    return np.append(by_scale, by_noise)


def fit_weights(
    points: np.ndarray, centres: np.ndarray, sample: Sample
) -> tuple[np.ndarray, np.ndarray]:
    """The intercept by output, and weights by centre and output: a ridge fit to all the rows.

    The penalty follows MacKay's fixed point (Bayesian Interpolation, 1992), so no row is held out.
    """
    features, mean, to_weights = _features(points, centres, sample.weight)
    solve = _for_classes if sample.task.classifies else _for_numbers
    intercept, coefficients = solve(features, sample)
    weights = to_weights @ coefficients
    return intercept - mean @ weights, weights


def _features(
    points: np.ndarray, centres: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Uncorrelated mixes of the bumps, on which a ridge is the Gaussian process's prior.

    They are (bumps - mean) @ mixing. The mean and the mixing are returned after them.
    """
    heights = np.empty((len(points), len(centres)))
    for rows, found in bumps(points, centres):
        heights[rows] = found
    mean = weight @ heights / weight.sum()
    heights -= mean
    root = np.sqrt(weight)[:, None]
    prior = matern(squared_distances(centres, centres)) + _JITTER * np.eye(len(centres))
    weighted = heights if (weight == 1).all() else heights * root
    _, mixing = eigh(weighted.T @ weighted, prior)
    return heights @ mixing, mean, mixing


def _for_numbers(features: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    intercept = sample.prior_scores()
    centred = sample.y - intercept
    sizes = np.einsum("i,ij,ij->j", sample.weight, features, features)
    sums, total = (sample.weight * centred) @ features, sample.weight @ centred**2
    penalty = _FIRST_PENALTY
    for _ in range(_NUMBER_ROUNDS):
        coefficients, used = sums / (sizes + penalty), np.sum(sizes / (sizes + penalty))
        unexplained = total - coefficients @ (2 * sums - sizes * coefficients)
        penalty = _penalty(used * unexplained / max(len(sample) - used - 1, 1), coefficients)
    return intercept, (sums / (sizes + penalty))[:, None]


def _penalty(expected: float, coefficients: np.ndarray) -> float:
    return float(np.clip(expected / (np.sum(coefficients**2) or 1.0), *_PENALTIES))


def _for_classes(features: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The first row of `fitted` is the intercept, which bears no penalty."""
    features = np.c_[np.ones(len(features)), features].astype(np.float32)
    squares, penalised = features**2, np.arange(features.shape[1])[:, None] > 0
    fitted = np.zeros((features.shape[1], sample.task.outputs))
    fitted[0], penalty = sample.prior_scores(), _FIRST_PENALTY
    share = _MULTICLASS_SHARE if sample.task.name == "multiclass" else 1
    for round_ in range(_CLASS_ROUNDS):
        chance = sample.task.predict(_times(features, fitted)).reshape(len(sample), -1)
        curvature = _times(squares.T, sample.weight[:, None] * chance * (1 - chance))
        if round_:
            penalty = _penalty(share * np.sum((curvature / (curvature + penalty))[1:]), fitted[1:])
        units = 1 / np.sqrt(curvature + penalty)
        fitted = _descend(features, sample, fitted, penalty * penalised, units)
    return fitted[0], fitted[1:]


def _times(features: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In single precision, which halves the time."""
    return (features @ other.astype(np.float32)).astype(float)


def _descend(
    features: np.ndarray, sample: Sample, start: np.ndarray, ridge: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """A few steps down the penalised log loss, in `units` that make it about round."""
    task, targets = sample.task, sample.task.targets(sample.y)

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = free.reshape(start.shape) * units
        scores = _times(features, fitted)
        errors = (task.predict(scores).reshape(targets.shape) - targets) * sample.weight[:, None]
        total = sample.weight @ task.losses(sample.y, scores) + np.sum(ridge * fitted**2) / 2
        return total, ((_times(features.T, errors) + ridge * fitted) * units).ravel()

    options = {"maxiter": _STEPS_A_ROUND, "ftol": 1e-6}
    found = minimize(loss, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(start.shape) * units


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_section(KernelSettings, params, where)


KIND = Kind(fit, check, follows_trend=True)
