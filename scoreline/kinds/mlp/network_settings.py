"""The params of an `mlp`."""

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
    epochs: Count | None = None
    batch_size: Count | None = None
    # Epochs without a better holdout loss before stopping; false trains on all rows to the end.
    early_stopping: Literal[False] | Count | None = None
    # Keep a moving average of the weights, which is steadier than their last values.
    average_weights: bool = True
