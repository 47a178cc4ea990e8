"""Made-up samples for the tests of the scorecard and the glassbox."""

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Entry
from scoreline.core.tasks import Task
from scoreline.kinds.kind import Sample
from scoreline.splitting.rows import GROUP, OUTCOME, WEIGHT, Rows
from scoreline.statistics.metrics import Cases, measure
from scoreline.training.fitting import fit_model

LABELS = {"binary": [["0"], ["1"]], "multiclass": [["a"], ["b"], ["c"]], "regression": []}


def events(log_odds, seed=0):
    noise = np.random.default_rng([seed, 99]).logistic(size=len(log_odds))
    return (np.asarray(log_odds) + noise > 0).astype(float)


def rows_of(columns, y, task="binary", weight=1.0, groups=None):
    frame = pd.DataFrame(columns).assign(**{OUTCOME: np.asarray(y, float), WEIGHT: weight})
    frame = frame if groups is None else frame.assign(**{GROUP: groups})
    return Rows(frame, Task(name=task, target="y", labels=LABELS[task]))


def sample_of(rows, **options):
    """`options` give further fields of an input, by its name."""
    inputs = []
    for name in (name for name in rows.frame if not name.startswith("_")):
        column = rows.frame[name]
        kind = {"f": "number", "i": "number", "M": "date"}.get(column.dtype.kind, "category")
        levels = sorted(column.dropna().unique()) if kind == "category" else []
        inputs.append(Input(name=name, type=kind, levels=levels, **options.get(name, {})))
    return Sample.of(rows, inputs)


def fitted(kind, sample, **params):
    return fit_model(sample, Entry(kind=kind, params=params), seed=0)


def scores(model, columns):
    return model.scores(Values.of(pd.DataFrame(columns), model.inputs))[:, 0]


def auc(y, found):
    return measure("roc_auc", Cases(np.asarray(y), found, np.ones(len(y))))
