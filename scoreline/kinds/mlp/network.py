"""The one training loop for Keras networks: a whole epoch in one XLA-compiled function.

Keras's `fit` returns to Python after every batch, which costs far more than a small network's
arithmetic. Compiling is slow too, so each thread keeps its network and resets it for each fit.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from scoreline.core.schema import TaskName
from scoreline.kinds.kind import Sample
from scoreline.kinds.mlp.settings import NetworkSettings

_STANDARD_ERROR = 2


@contextmanager
def _native_logs_hidden() -> Iterator[None]:
    """TensorFlow logs its start-up from C++, before any of its log settings take effect. An
    exception is printed later, so it still shows."""
    saved = os.dup(_STANDARD_ERROR)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), _STANDARD_ERROR)
        yield
    finally:
        os.dup2(saved, _STANDARD_ERROR)
        os.close(saved)


with _native_logs_hidden():
    import keras
    import tensorflow as tf

_THREAD = threading.local()
_SCHEDULE = {"epochs", "early_stopping", "batch_size", "learning_rate", "schedule"}
# A column's gain is learned this many times as fast as the other weights.
_GAIN_RATE = 6.0


def _deviances(y: Any, log_mean: Any, power: Any) -> Any:
    """Tweedie's unit deviance, in a form that tends to Poisson's and gamma's at its two ends."""

    def rise(exponent: Any) -> Any:
        exponent = tf.where(exponent == 0, 1e-9, exponent)
        ends = (tf.clip_by_value(log_mean, -30, 30), tf.math.log(tf.maximum(y, 1e-20)))
        fitted, perfect = (tf.math.expm1(exponent * end) / exponent for end in ends)
        return fitted - perfect

    return 2 * (rise(2 - power) - y * rise(1 - power))


class Periodic(keras.layers.Layer):
    """Turns each of the first columns into waves, and passes the rest on. With a `frequency` it
    also learns a gain for each column, which mutes a useless one (RealMLP's scaling layer)."""

    def __init__(self, settings: NetworkSettings, width: int, numbers: int) -> None:
        super().__init__()
        self.numbers, self.rate = numbers, _GAIN_RATE if settings.frequency else 0.0
        # The frequencies, and then the phases.
        self.angles = self.add_weight((2, numbers, settings.waves), "zeros")
        self.gains = self.add_weight((width,), "zeros")
        self.sources = np.r_[np.repeat(np.arange(numbers), settings.waves), numbers:width]

    def factors(self, gains: Any) -> Any:
        """What each output is multiplied by. Waves are many, so they start at half size."""
        sizes = np.where(self.sources < self.numbers, 0.5, 1)
        return tf.gather(1 + self.rate * gains, self.sources) * sizes

    def call(self, signal: Any) -> Any:
        waves = tf.cos(signal[:, : self.numbers, None] * self.angles[0] + self.angles[1])
        flat = tf.reshape(waves, (tf.shape(signal)[0], self.numbers * self.angles.shape[2]))
        return tf.concat([flat, signal[:, self.numbers :]], axis=1) * self.factors(self.gains)


class _Network:
    def __init__(
        self, settings: NetworkSettings, width: int, numbers: int, outputs: int, task: TaskName
    ) -> None:
        penalty = keras.regularizers.L2(settings.l2) if settings.l2 else None
        self.embedding = Periodic(settings, width, numbers)
        layers = [keras.Input((width,)), self.embedding]
        for units in settings.layers:
            layers += [keras.layers.Dense(units, settings.activation, kernel_regularizer=penalty)]
            layers += [keras.layers.Dropout(settings.dropout, seed=0)] if settings.dropout else []
        self.model = keras.Sequential([*layers, keras.layers.Dense(outputs)])
        self.weights = self.model.trainable_variables
        self.average = [tf.Variable(variable.numpy()) for variable in self.weights]
        config = settings.model_dump(include={"learning_rate", "weight_decay"}, exclude_none=True)
        self.optimizer = keras.optimizers.get({"class_name": settings.optimizer, "config": config})
        self.optimizer.exclude_from_weight_decay(self.embedding.weights)
        self.optimizer.build(self.weights)
        self.fresh_slots = [variable.numpy() for variable in self.optimizer.variables]
        self.loss, self.task = settings.loss or "", task
        # A variable, so that trying another deviance compiles nothing again.
        self.power = tf.Variable(0.0)
        self.epoch = tf.function(self._epoch, jit_compile=True, autograph=False)

    def reset(
        self, sizes: list[int], start: np.ndarray, settings: NetworkSettings, seed: int
    ) -> None:
        """As if new. `sizes` are the layers' widths, and `start` is the output's first bias."""
        random = np.random.default_rng(seed)
        first = []
        for layer, variable in enumerate(self.weights[2::2]):
            config = {"seed": int(random.integers(2**31))}
            draw = keras.initializers.get({"class_name": settings.initializer, "config": config})
            kernel = np.asarray(draw(sizes[layer : layer + 2]))
            first += [_padded(kernel, tuple(variable.shape)), np.zeros(sizes[layer + 1])]
        first[-1] = start
        shape = self.embedding.angles.shape[1:]
        turns = [random.normal(0, settings.frequency, shape), random.random(shape)]
        first = [2 * np.pi * np.array(turns), np.zeros(self.embedding.gains.shape), *first]
        dropout_seeds = self.model.non_trainable_variables
        variables = [*self.weights, *self.average, *self.optimizer.variables, *dropout_seeds]
        values = [*(array.astype(np.float32) for array in first * 2), *self.fresh_slots]
        values += [[int(random.integers(2**31)), 0] for _ in dropout_seeds]
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)

    def _row_losses(self, targets: Any, scores: Any) -> Any:
        loss = getattr(keras.losses, self.loss)
        if self.loss.endswith("crossentropy"):
            return loss(targets, scores, from_logits=True)
        squash = {"binary": tf.sigmoid, "multiclass": tf.nn.softmax}.get(self.task, tf.identity)
        plain = loss(targets, squash(scores))
        if self.task != "regression":
            return plain
        return tf.where(self.power > 0, _deviances(targets[:, 0], scores[:, 0], self.power), plain)

    def _epoch(self, data: Any, holdout: Any, batches: Any, steps: Any, decay: Any) -> Any:
        """Step through the first `steps` rows of `batches`, where -1 pads a short batch.

        Returns the weighted sums of the training loss, and of the averaged weights' holdout loss.
        """

        def step(number: Any, total: Any) -> Any:
            real = tf.cast(batches[number] >= 0, tf.float32)
            design, targets, weight = (tf.gather(a, tf.maximum(batches[number], 0)) for a in data)
            with tf.GradientTape() as tape:
                losses = self._row_losses(targets, self.model(design, training=True))
                summed = tf.reduce_sum(losses * weight * real)
                loss = summed / tf.reduce_sum(real) + sum(self.model.losses)
            self.optimizer.apply(tape.gradient(loss, self.weights), self.weights)
            for average, variable in zip(self.average, self.weights, strict=True):
                average.assign(average * decay + variable * (1 - decay))
            return number + 1, total + summed

        total = tf.while_loop(lambda number, _: number < steps, step, (0, 0.0))[1]
        design, targets, weight = holdout
        seeds = [variable.value for variable in self.model.non_trainable_variables]
        scores, _ = self.model.stateless_call(self.average, seeds, design, training=False)
        return total, tf.reduce_sum(self._row_losses(targets, scores) * weight)


def _padded(array: np.ndarray, shape: tuple[int, ...], value: int = 0) -> np.ndarray:
    """XLA compiles once a shape, so folds of slightly different sizes are padded to the same."""
    gaps = [(0, wanted - size) for wanted, size in zip(shape, array.shape, strict=True)]
    return np.pad(array, gaps, constant_values=value)


def _capacity(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


def _tensors(arrays: list[np.ndarray], rows: np.ndarray, width: int) -> list[Any]:
    capacity = _capacity(int(rows.sum()))
    shapes = [(capacity, width), (capacity, arrays[1].shape[1]), (capacity,)]
    parts = (array[rows].astype(np.float32) for array in arrays)
    return [tf.constant(_padded(part, shape)) for part, shape in zip(parts, shapes, strict=True)]


def train_network(
    design: np.ndarray,
    waved: list[int],
    targets: np.ndarray,
    sample: Sample,
    held_out: np.ndarray,
    start: np.ndarray,
    settings: NetworkSettings,
    seed: int,
) -> tuple[list[np.ndarray], dict[str, Any]]:
    """The waves' angles, then kernels and biases in turn; and the learning curve.

    `start` is the output's first bias. The `waved` columns also enter as waves, which feed the
    first kernel's last rows. The angles are frequencies and phases, of shape (2, waved, waves).
    """
    design, numbers = np.hstack([design[:, waved], design]), len(waved)
    width, rows = -(-design.shape[1] // 16) * 16, int((~held_out).sum())
    shape = (width, numbers, len(start), sample.task.name)
    key = (settings.model_dump(exclude=_SCHEDULE), shape)
    if getattr(_THREAD, "key", None) != key:
        _THREAD.network, _THREAD.key = _Network(settings, *shape), key
    network = _THREAD.network
    sizes = [design.shape[1] + numbers * (settings.waves - 1), *settings.layers, len(start)]
    network.reset(sizes, start, settings, seed)
    network.power.assign(sample.power)
    arrays = [design, targets, sample.weight]
    data = _tensors(arrays, ~held_out, width), _tensors(arrays, held_out, width)
    batch = min(settings.batch_size or rows, _capacity(rows))
    steps, slots = -(-rows // batch), -(-_capacity(rows) // batch)
    decay = 1 - 1 / max(2 * steps, 10) if settings.average_weights else 0.0
    random = np.random.default_rng(seed)
    curve: dict[str, Any] = {"loss": [], "holdout_loss": []}
    for epoch in range(1, (settings.epochs or 1) + 1):
        done = (epoch - 1) / (settings.epochs or 1) if settings.schedule == "cosine" else 0
        network.optimizer.learning_rate = settings.learning_rate * (1 + np.cos(np.pi * done)) / 2
        order = _padded(random.permutation(rows).astype(np.int32), (slots * batch,), -1)
        schedule = map(tf.constant, (order.reshape(slots, batch), steps, decay))
        loss, holdout_loss = network.epoch(*data, *schedule)
        curve["loss"].append(float(loss) / sample.weight[~held_out].sum())
        if held_out.any():
            curve["holdout_loss"].append(float(holdout_loss) / sample.weight[held_out].sum())
        if not held_out.any() or np.argmin(curve["holdout_loss"]) == epoch - 1:
            best = [variable.numpy().astype(float) for variable in network.average]
            curve["best_epoch"] = epoch
        elif epoch - curve["best_epoch"] >= (settings.early_stopping or 0):
            break
    angles, gains, kernel, *rest = best
    kernel = (kernel * network.embedding.factors(gains).numpy()[:, None])[: sizes[0]]
    return [angles, np.roll(kernel, -angles[0].size, axis=0), *rest], curve
