"""A multi-layer perceptron, trained in Keras on TensorFlow and stored as plain weights."""

from typing import Any

import numpy as np

from scoreline.core.errors import UserError, unknown
from scoreline.core.params import check_section
from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.encoding import Encoding, encode
from scoreline.kinds.kind import CLOCK, Fit, Kind, Sample
from scoreline.kinds.mlp.settings import NetworkSettings
from scoreline.model.columns import Column, Number
from scoreline.model.forms.dense import Dense, Layer, Waves
from scoreline.model.model import Part

_LOSSES = {
    "binary": ["binary_crossentropy", "mean_squared_error"],
    "multiclass": ["categorical_crossentropy", "mean_squared_error"],
    "regression": ["mean_squared_error", "mean_absolute_error", "huber"],
}
_HOLDOUT_FOLDS = 8
# Each wave is one more column of the first layer, and of a query.
_MOST_WAVES = 256


def _for_size(settings: NetworkSettings, sample: Sample, numbers: int) -> NetworkSettings:
    rows, is_cosine = len(sample), settings.schedule == "cosine"
    # A schedule must run to its end, so it has fewer epochs and more patience.
    epochs = int(np.clip(1_000_000 // rows, 5, 80) if is_cosine else np.clip(3e6 // rows, 5, 200))
    defaults = {
        "loss": _LOSSES[sample.task.name][0],
        "batch_size": int(np.clip(2 ** round(np.log2(rows / 80)), 16, 1024)),
        "epochs": epochs,
        "early_stopping": epochs // 2 if is_cosine else int(np.clip(100_000 // rows, 2, 20)),
    }
    chosen = {key: value for key, value in defaults.items() if getattr(settings, key) is None}
    chosen["waves"] = min(settings.waves, _MOST_WAVES // max(numbers, 1))
    return settings.model_copy(update=chosen)


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    from scoreline.kinds.mlp.network import tf, train_network

    settings = NetworkSettings(**entry.params)
    columns, design = encode(sample, entry, Encoding(scale="rank", flags=30, means_above=12))
    waved = _waved(columns, design) if settings.frequency else []
    settings = _for_size(settings, sample, len(waved))
    targets, start, centre, spread = sample.task.targets(sample.y), sample.prior_scores(), 0.0, 1.0
    if sample.power:
        targets, centre, start = targets / np.exp(start), start[0], np.zeros(1)
    elif not sample.task.classifies:
        centre, spread, start = start[0], float(sample.y.std()) or 1.0, np.zeros(1)
        targets = (targets - centre) / spread
    held_out = np.zeros(len(sample), dtype=bool)
    if settings.early_stopping:
        held_out = sample.inner_folds(_HOLDOUT_FOLDS, seed) == 0
    # A graphics card would round differently, and is no faster for so small a network.
    with tf.device("/CPU:0"):
        weights, curve = train_network(
            design, waved, targets, sample, held_out, start, settings, seed
        )
    if not all(np.isfinite(array).all() for array in weights):
        raise UserError("params.yaml: an mlp diverged. Lower its learning_rate, or set a scale.")
    *hidden, (kernel, bias) = zip(weights[1::2], weights[2::2], strict=True)
    layers = [Layer(weights=w, bias=b, activation=settings.activation) for w, b in hidden]
    layers.append(Layer(weights=kernel * spread, bias=bias * spread + centre, activation="linear"))
    sources, angles = np.repeat(waved, settings.waves).astype(int), weights[0].reshape(2, -1)
    waves = Waves(columns=sources, frequencies=angles[0], phases=angles[1])
    form = Dense(layers=layers, reference=np.average(design, 0, sample.weight), waves=waves)
    details = {
        "layers": [len(columns), *(len(layer.bias) for layer in form.layers)],
        "weight_count": sum(array.size for array in weights),
        "learning_curve": curve,
    }
    return Fit(Part(columns=columns, form=form), details=details)


def _waved(columns: list[Column], design: np.ndarray) -> list[int]:
    """The places of the numbers that have more than two values. A clock must not come round."""
    numbers = [k for k, c in enumerate(columns) if isinstance(c, Number) and c.input != CLOCK]
    return [k for k in numbers if len(np.unique(design[:, k])) > 2][: _MOST_WAVES // 2]


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    loss = check_section(NetworkSettings, params, where).loss
    if loss is not None and loss not in _LOSSES[task]:
        raise unknown(f"params.yaml: {where}.loss", loss, _LOSSES[task], f"{task} loss")


KIND = Kind(fit, check, follows_trend=True, takes_deviance=lambda params: not params.get("loss"))
