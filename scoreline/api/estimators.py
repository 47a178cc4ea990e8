"""`scoreline.Classifier` and `scoreline.Regressor`: `fit` as scikit-learn estimators."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from scoreline.api.fitting import fit, settings_of
from scoreline.core.errors import UserError, unknown
from scoreline.core.names import snake_case
from scoreline.new_study.params_file import Key
from scoreline.scoring.scorer import Scorer
from scoreline.studies import paths


class _Estimator(BaseEstimator):
    """`params` is a nested dict, as in params.yaml. With `verbose`, a fit shows its progress.

    After `fit`, `model_` is the scorer and `study_` the study. A pickle keeps only the first.
    """

    def __init__(self, params: Mapping[str, Any] | None = None, verbose: bool = False) -> None:
        self.params = params
        self.verbose = verbose

    def _fit(self, X: Any, y: pd.Series, weights: Any, settings: dict[Key, Any]) -> Self:
        frame = _frame(X)
        named = frame if isinstance(X, pd.DataFrame) else frame.to_numpy()
        validate_data(self, named, skip_check_array=True)
        self._headers = list(frame.columns)
        target = _add_column(frame, y, y.name if isinstance(y.name, str) else "target")
        if weights is not None:
            settings["columns", "weight"] = _add_column(frame, weights, "sample_weight")
        # A study keeps its test rows from its champion, and an estimator learns from all rows.
        is_refit = settings.setdefault(("select", "refit"), True)
        self.study_ = fit(frame, target, list(settings.items()), verbose=self.verbose)
        self.model_ = Scorer.open(
            self.study_.file(paths.REFIT_FILE if is_refit else paths.MODEL_FILE)
        )
        return self

    def _scored(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame = _frame(X)
        if not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            if (found := frame.shape[1]) != len(self._headers):
                raise UserError(f"X has {found} columns, but had {len(self._headers)} in fit.")
            frame.columns = pd.Index(self._headers)
        return self.model_.score(frame)

    def __getstate__(self) -> dict[str, Any]:
        # The study's folder is temporary, and holds the training rows.
        return {key: value for key, value in super().__getstate__().items() if key != "study_"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        taken = tags.input_tags
        taken.allow_nan = taken.categorical = taken.string = taken.sparse = True
        return tags


class Classifier(ClassifierMixin, _Estimator):
    """Of two classes, the event is the later in `classes_`, unless `target.positive` names it.

    `predict` gives the likelier class, unless `params` has a `decision` section to follow.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = _outcomes(y)
        if type_of_target(y.to_numpy()) == "continuous":
            raise UserError("y holds fractions and not classes. Use scoreline.Regressor.")
        self.classes_, codes = np.unique(y.to_numpy(), return_inverse=True)
        y, classes = pd.Series(codes, name=y.name), self.classes_.tolist()
        if len(classes) < 2:
            raise UserError(f"y holds only one class, {classes[0]!r}.")
        settings = dict(settings_of(self.params))
        settings["target", "task"] = "binary" if len(classes) == 2 else "multiclass"
        if len(classes) == 2:
            if (event := settings.get(("target", "positive"), classes[1])) not in classes:
                raise unknown("params: target.positive", event, classes, "class")
            self._event = settings["target", "positive"] = classes.index(event)
            if "decision" not in (self.params or {}):
                settings["decision", "threshold"] = 0.5
        return self._fit(X, y, sample_weight, settings)

    def predict(self, X: Any) -> np.ndarray:
        codes = self._scored(X)["prediction"].to_numpy(dtype=int)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shape (rows, classes), in the order of `classes_`."""
        scored = self._scored(X)
        if len(self.classes_) > 2:
            names = [f"probability_{code}" for code in range(len(self.classes_))]
            return scored.reindex(columns=names, fill_value=0.0).to_numpy()
        event = scored["probability"].to_numpy()
        return np.column_stack([1 - event, event] if self._event else [event, 1 - event])


class Regressor(RegressorMixin, _Estimator):
    """It predicts a number."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        settings = dict(settings_of(self.params)) | {("target", "task"): "regression"}
        return self._fit(X, _outcomes(y), sample_weight, settings)

    def predict(self, X: Any) -> np.ndarray:
        return self._scored(X)["prediction"].to_numpy(copy=True)


def _frame(X: Any) -> pd.DataFrame:
    """A new frame. As elsewhere in scikit-learn, an index is no input."""
    if isinstance(X, pd.DataFrame):
        return X.reset_index(drop=True)
    if np.ndim(X) != 2:
        raise UserError("X must be a table: a DataFrame, or an array of rows by columns.")
    frame = pd.DataFrame(X.toarray() if issparse(X) else X).infer_objects()
    return frame.set_axis([f"x{at}" for at in range(frame.shape[1])], axis=1)


def _outcomes(y: Any) -> pd.Series:
    values = np.asarray(y)
    if values.shape[1:] not in ((), (1,)) or not values.size or pd.isna(values).any():
        raise UserError("y must hold one known outcome for each row.")
    return pd.Series(values.ravel(), name=getattr(y, "name", None))


def _add_column(frame: pd.DataFrame, values: Any, name: str) -> str:
    """Returns its name, which differs from those of the others."""
    if np.shape(values) != (len(frame),):
        raise UserError(f"X has {len(frame):,} rows, but {name} has the shape {np.shape(values)}.")
    taken = {snake_case(str(header)) for header in frame.columns}
    while snake_case(name) in taken:
        name = f"own_{name}"
    frame[name] = np.asarray(values)
    return name
