from functools import cache

import numpy as np
import pandas as pd
import pytest

from scoreline.core.inputs import Input, Values
from scoreline.core.tasks import Task
from scoreline.kinds.kind import Sample
from tests.support import synthetic_table

LABELS = {"binary": [["0"], ["1"]], "multiclass": [["low"], ["mid"], ["high"]], "regression": []}


@cache
def _sample(task="binary", rows=400, monotone=0, text=False):
    table = synthetic_table(task, rows)
    table.loc[::25, "late"] = 98
    table.loc[::30, "region"] = None
    table["shop"] = [f"shop {number % 60:02d}" for number in range(rows)]
    moods = np.where(table.income < table.income.median(), "money is tight", "all is well")
    table["note"] = [f"{mood} at shop {number % 7}" for number, mood in enumerate(moods)]
    table.loc[::30, "note"] = None
    inputs = [
        Input(name="income", type="number"),
        Input(name="debt", type="number"),
        Input(name="late", type="number", special=[98]),
        Input(name="noise", type="number", monotone=monotone),
        Input(name="region", type="category", levels=["Bogotá", "North", "South"]),
        Input(name="shop", type="category", levels=sorted(set(table.shop))),
        *[Input(name="note", type="text")] * text,
    ]
    y = table.y.cat.codes if isinstance(table.y.dtype, pd.CategoricalDtype) else table.y
    kind = Task(name=task, target="y", labels=LABELS[task])
    return Sample(kind, inputs, Values.of(table, inputs), y.to_numpy(float), np.ones(rows))


@pytest.fixture
def make_sample():
    """Synthetic rows with blanks, a special code, and categories of 3 and of 60 levels."""
    return _sample
