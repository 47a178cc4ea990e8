"""The params of a network. Checking them needs no TensorFlow."""

from typing import Annotated, Literal

from pydantic import Field

from scoreline.core.schema import Count, Section
from scoreline.model.forms.dense import Activation


class NetworkSettings(Section):
    """None adapts to the table's size, or to the task."""

    layers: Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(max_length=50)] = [64, 64]
    activation: Activation = "relu"
    initializer: Literal[
        "glorot_uniform",
        "glorot_normal",
        "he_uniform",
        "he_normal",
        "lecun_uniform",
        "lecun_normal",
        "random_uniform",
        "random_normal",
    ] = "glorot_uniform"
    optimizer: Literal["adam", "adamw", "nadam", "rmsprop", "sgd", "adagrad"] = "adam"
    learning_rate: Annotated[float, Field(gt=0)] = 0.003
    loss: str | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.15
    l2: Annotated[float, Field(ge=0)] = 0.0
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    epochs: Count | None = None
    batch_size: Count | None = None
    # Epochs without a better holdout loss before stopping; false trains on all rows to the end.
    early_stopping: Literal[False] | Count | None = None
    # Keep a moving average of the weights, which is steadier than their last values.
    average_weights: bool = True
    # `cosine` lowers the learning rate smoothly to 0 over the epochs.
    schedule: Literal["constant", "cosine"] = "constant"
    # Above 0, each number also enters as waves, whose frequencies start with this spread, in turns
    # for each unit of the scaled number, and are then learned.
    frequency: Annotated[float, Field(ge=0, le=100)] = 0.0
    waves: Annotated[int, Field(ge=1, le=64)] = 8
