"""Risk grades whose out-of-fold event rates rise, or the user's own master scale."""

from string import ascii_uppercase

import numpy as np

from scoreline.analysis.decision.decision_figures import Grade
from scoreline.core.tasks import logit, sigmoid
from scoreline.model.policy import Grades
from scoreline.statistics.metrics import Cases

_SMALLEST_SHARE, _FEWEST_ROWS = 0.02, 20


def make_grades(cases: Cases, wanted: int | dict[str, float]) -> Grades:
    if isinstance(wanted, dict):
        return Grades(names=list(wanted), edges=np.array(list(wanted.values())[:-1]))
    # Halfway between equal steps of log-odds, which crowd the middle grades, and equal counts,
    # which blur the riskiest.
    log_odds = logit(cases.prediction.clip(1e-9, 1 - 1e-9))
    steps = np.linspace(0, 1, wanted + 1)[1:-1]
    low, high = np.quantile(log_odds, [0.01, 0.99])
    middle = sigmoid((low + steps * (high - low) + np.quantile(log_odds, steps)) / 2)
    edges = np.unique([float(f"{edge:.3g}") for edge in middle])
    while len(edges) and (weak := _weakest_edge(cases, _lettered(edges))) is not None:
        edges = np.delete(edges, weak)
    return _lettered(edges)


def _lettered(edges: np.ndarray) -> Grades:
    return Grades(names=list(ascii_uppercase[: len(edges) + 1]), edges=edges)


def _weakest_edge(cases: Cases, grades: Grades) -> int | None:
    """An edge to remove: one beside a tiny grade, or one that the event rate does not rise over."""
    table = grade_table(cases, grades)
    sizes = np.array([grade.rows for grade in table])
    if sizes.min() < max(_FEWEST_ROWS, _SMALLEST_SHARE * sizes.sum()):
        return min(int(sizes.argmin()), len(sizes) - 2)
    rises = np.diff([grade.event_rate for grade in table])
    return int(rises.argmin()) if rises.min() <= 0 else None


def grade_table(cases: Cases, grades: Grades) -> list[Grade]:
    places = grades.of(cases.prediction)
    table = []
    for place, name in enumerate(grades.names):
        rows = cases.take(places == place)
        table.append(
            Grade(
                grade=name,
                up_to=float(np.append(grades.edges, 1)[place]),
                rows=len(rows.y),
                share=cases.mean(places == place),
                probability=rows.mean(rows.prediction),
                event_rate=rows.mean(rows.y),
            )
        )
    return table
