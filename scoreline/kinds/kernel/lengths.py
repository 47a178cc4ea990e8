"""How far each column must move to matter: a Gaussian process's length scales.

They climb the marginal likelihood of one small batch of rows after another, so the time does not
grow with the table (Rasmussen and Williams, Gaussian Processes for Machine Learning, section 5.4).
Classes are treated as numbers here, which finds the same scales far sooner.
"""

import numpy as np
from scipy.linalg import lapack

from scoreline.kinds.sample import Sample
from scoreline.model.forms.radial import squared_distances

# Adam's first step, in logarithms, and the decay of its two running means.
_RATE, _MOMENTUM, _MEMORY = 0.25, 0.7, 0.95
# The weights of two normal priors on a column's scale: near that of its input's other columns, and
# near the start. Without them, a small table's chance patterns get short lengths.
_KINSHIP, _PRIOR = 1.0, 0.4
# At the start, two rows are about one length apart.
_START = 0.7
# Limits of the logarithms. The least noise keeps the kernel matrix invertible.
_LOG_SCALES, _LOG_NOISE = (-9.0, 3.0), (-9.0, 5.0)


def fit_lengths(
    design: np.ndarray,
    owners: np.ndarray,
    sample: Sample,
    steps: int,
    batch: int,
    random: np.random.Generator,
) -> np.ndarray:
    """A length for each column of a centred design. `owners` numbers the columns' inputs."""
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
    inverse = _inverse((1 + distances) * decay, noise)
    solved = inverse @ targets
    signal = np.sum(solved * targets) / len(targets)
    # Twice the gradient in each cell of the kernel matrix, for the average output.
    pull = (solved / signal) @ solved.T
    pull -= inverse
    by_noise = noise * np.trace(pull) / 2
    pull *= decay
    by_scale = np.sum(points * (pull @ points), axis=0) - pull.sum(axis=1) @ points**2
    return np.append(by_scale, by_noise)


def _inverse(kernel: np.ndarray, noise: float) -> np.ndarray:
    kernel[np.diag_indices(len(kernel))] += noise
    factor, _ = lapack.dpotrf(kernel.T, lower=True, overwrite_a=True)
    half, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    whole = half + half.T
    whole[np.diag_indices(len(whole))] /= 2
    return whole
