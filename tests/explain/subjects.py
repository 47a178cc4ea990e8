"""Rows and fitted models for the explanation's tests, made without running a study."""

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input
from scoreline.core.schema import Entry
from scoreline.core.tasks import Task
from scoreline.explain.subject import Subject
from scoreline.kinds.kind import Sample
from scoreline.model.model import Ensemble, Mix
from scoreline.splitting.rows import Rows
from scoreline.training.fitting import fit_model
from tests.support import synthetic_table


def subject_of(frame, y, task="binary", weight=1.0, groups=None, labels=None):
    """The same rows serve as training and test rows."""
    classes = [] if task == "regression" else [[f"c{k}"] for k in range(int(np.max(y)) + 1)]
    own = {"_y": np.asarray(y, float), "_weight": weight, "_row": np.arange(len(frame))}
    frame = frame.assign(**own, **({} if groups is None else {"_group": groups}))
    rows = Rows(frame, Task(name=task, target="y", labels=classes))
    return Subject(rows.task, labels or {}, rows, rows, 0)


def loans(task="binary", rows=600, seed=0, **options):
    table = synthetic_table(task, rows, seed)
    y = table.y.cat.codes if task == "multiclass" else table.y
    return subject_of(table.drop(columns=["id", "sex", "y"]), y, task, **options)


def inputs_of(subject, **special):
    inputs = []
    for name, column in subject.train.frame.items():
        if name.startswith("_"):
            continue
        if pd.api.types.is_string_dtype(column):
            inputs.append(Input(name=name, type="category", levels=sorted(set(column.dropna()))))
        else:
            kind = "date" if column.dtype.kind == "M" else "number"
            inputs.append(Input(name=name, type=kind, special=special.get(name, [])))
    return inputs


def sample_of(subject, **special):
    return Sample.of(subject.train, inputs_of(subject, **special))


def fitted(subject, kind, special=None, **entry):
    return fit_model(sample_of(subject, **special or {}), Entry(kind=kind, **entry), 0)[0]


def alone(model):
    return Ensemble(name="one", mix=Mix.alone("one", model.outputs), members={"one": model})


def blend(*models):
    """Calibrated, with unequal weights."""
    members = {f"member{number}": model for number, model in enumerate(models, 1)}
    total = sum(range(1, len(models) + 1))
    weights = {name: number / total for number, name in enumerate(members, 1)}
    mix = Mix(weights=weights, slope=1.3, shift=np.linspace(0.2, 1, models[0].outputs).tolist())
    return Ensemble(name="blend", mix=mix, members=members)
