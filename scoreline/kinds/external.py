"""Any estimator that follows scikit-learn's interface. It is measured, and never stored."""

from dataclasses import dataclass, replace
from importlib import import_module
from inspect import Parameter, signature
from threading import Lock
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from scoreline.core.errors import UserError, unknown
from scoreline.core.schema import Entry, TaskName
from scoreline.core.tasks import logit
from scoreline.kinds.encoding import Encoding, encode
from scoreline.kinds.kind import Fit, Kind, Sample, refuse_unknown, without
from scoreline.kinds.sklearn_shared import check_values, fit_estimator
from scoreline.model.model import SMALLEST_PROBABILITY, Part

# Standard scales suit every estimator: trees ignore them, and most others need them.
_ENCODING = Encoding(scale="standard")
# Batches are scored in threads, and a stranger's estimator need not be safe in them.
_PREDICTING = Lock()


@dataclass(frozen=True)
class _Fitted:
    """Stands where a stored form would, for as long as the stage runs."""

    estimator: Any
    task: TaskName
    width: int
    outputs: int

    def raw(self, design: np.ndarray) -> np.ndarray:
        predict = getattr(self.estimator, _method(self.task))
        with _PREDICTING:
            found = np.asarray(predict(design), dtype=float).reshape(len(design), -1)
        if not np.isfinite(found).all():
            raise UserError(f"{type(self.estimator).__name__} gave predictions that are no number.")
        if self.task == "regression":
            return found
        # A fold may lack a class.
        by_class = np.zeros((len(design), max(2, self.outputs)))
        by_class[:, np.asarray(self.estimator.classes_, dtype=int)] = found
        by_class = by_class.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return logit(by_class[:, 1:]) if self.task == "binary" else np.log(by_class)


def _method(task: TaskName) -> str:
    return "predict" if task == "regression" else "predict_proba"


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    estimator = _estimator(entry.params, "an external model's params", seed)
    columns, design = encode(sample, entry, _ENCODING)
    if sample.sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        # Drawing rows by their weights teaches the same thing, with a little more noise.
        share = sample.weight / sample.weight.sum()
        rows = np.random.default_rng(seed).choice(len(sample), len(sample), p=share)
        design, sample = design[rows], replace(sample.take(rows), weight=np.ones(len(rows)))
    fit_estimator(estimator, design, sample)
    form: Any = _Fitted(estimator, sample.task.name, len(columns), sample.task.outputs)
    return Fit(Part.model_construct(columns=columns, form=form))


def _estimator_class(name: object, where: str) -> Any:
    place = f"params.yaml: {where}.estimator"
    module, _, member = str(name).rpartition(".")
    if not (module and all(map(str.isidentifier, str(name).split(".")))):
        raise UserError(
            f"{place} must name a class with its module, as xgboost.XGBClassifier does."
        )
    try:
        imported = import_module(module)
    except ImportError as error:
        raise UserError(
            f"{place}: {module} cannot be imported ({error}). Check the spelling, or install its "
            "package beside scoreline."
        ) from None
    if not _is_estimator(found := getattr(imported, member, None)):
        if others := [n for n, one in vars(imported).items() if _is_estimator(one)]:
            raise unknown(place, member, others, "estimator")
        raise UserError(f"{place}: {name} is no estimator: a class with fit and get_params.")
    return found


def _is_estimator(found: object) -> bool:
    return isinstance(found, type) and hasattr(found, "fit") and hasattr(found, "get_params")


def _estimator(params: dict[str, Any], where: str, seed: int = 0) -> Any:
    build, given = _estimator_class(params.get("estimator"), where), without(params, "estimator")
    taken = signature(build).parameters
    # One that takes any keyword, as XGBoost's does, has to judge them itself.
    if all(one.kind != Parameter.VAR_KEYWORD for one in taken.values()):
        refuse_unknown(given, taken, where)
    try:
        estimator = build(**given)
    except (TypeError, ValueError) as error:
        raise UserError(f"params.yaml: {where}: {error}") from None
    is_seeded = {"random_state", "random_seed", "seed"} & given.keys()
    if "random_state" in {*taken, *estimator.get_params()} and not is_seeded:
        estimator.set_params(random_state=seed)
    return estimator


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    estimator, name = _estimator(params, where), params["estimator"]
    classifies = hasattr(estimator, "predict_proba") or (
        hasattr(estimator, "__sklearn_tags__")
        and get_tags(estimator).estimator_type == "classifier"
    )
    if not hasattr(estimator, _method(task)) or (task == "regression" and classifies):
        needed = "a regressor" if task == "regression" else "a classifier with predict_proba"
        raise UserError(f"params.yaml: {where}.estimator: this study needs {needed}, not {name}.")
    if hasattr(estimator, "_parameter_constraints"):
        check_values(estimator, where)


KIND = Kind(fit, check, takes_blanks=True, masked=False, stored=False)
