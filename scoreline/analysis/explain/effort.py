"""Rough nanoseconds a row, from a model's shape alone. Samples are sized by them.

A clock would fit the machine better, but the outputs would then differ from run to run.
"""

import numpy as np

from scoreline.model.ensemble import Ensemble
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.dense import Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.trees import Trees
from scoreline.model.model import Form, Part


def parts_of(ensemble: Ensemble) -> list[Part]:
    return [part for model in ensemble.members.values() for part in model.parts]


def scoring_effort(form: Form) -> float:
    if isinstance(form, Additive):
        return 6.0 * len(form.terms) * form.outputs
    if isinstance(form, Dense):
        return sum(0.1 * layer.weights.size + 6 * len(layer.bias) for layer in form.layers)
    if isinstance(form, Radial):
        return 0.1 * (form.centres.size + form.weights.size) + 6 * len(form.centres)
    # A large tree does not fit in the processor's cache.
    return sum(tree.mean_depth * (6 if len(tree.column) < 1000 else 20) for tree in form.trees)


def contribution_effort(form: Form) -> float:
    """TreeSHAP works on the whole path to every leaf. The other methods cost about a scoring."""
    if isinstance(form, Trees) and not form.along_paths:
        return sum(3 * len(tree.leaf_value) * tree.mean_depth**2 for tree in form.trees)
    return scoring_effort(form) * form.outputs


def ensemble_effort(ensemble: Ensemble) -> float:
    return sum(scoring_effort(part.form) + len(part.columns) for part in parts_of(ensemble))


def affordable(budget: float, effort: float, fewest: int, most: int) -> int:
    """How many rows of this effort fit in the budget."""
    return int(np.clip(budget / max(effort, 1), min(fewest, most), most))
