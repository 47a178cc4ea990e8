"""The three tasks by name, which both params and a model file speak of."""

from typing import Literal

TaskName = Literal["binary", "multiclass", "regression"]
DEFAULT_METRIC = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
