"""The training distributions that later data is compared with."""

from scoreline.analysis.policy import Policy
from scoreline.core.metrics import Cases
from scoreline.core.stored import Stored
from scoreline.core.tasks import Task
from scoreline.tables.inputs import Input, Values


class Reference(Stored):
    rows: int
    # The inputs that had blanks in training.
    with_blanks: list[str]


def make_reference(
    task: Task, inputs: list[Input], values: Values, held_out: Cases, refit: Cases, policy: Policy
) -> Reference:
    """`values` are the training rows. `held_out` are the champion's decided out-of-fold cases,
    and `refit` its decided cases on all training rows, from the final model."""
    with_blanks = [item.name for item in inputs if (values[item.name] != values[item.name]).any()]
    return Reference(rows=values.size, with_blanks=with_blanks)
