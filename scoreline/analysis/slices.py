"""Parts of some cases that are judged apart: one class, or a band of the prediction."""

import numpy as np

from scoreline.analysis.make_reference import quantile_edges
from scoreline.model.reference import range_of
from scoreline.statistics.metrics import Cases

_ROWS_A_BAND, _MOST_BANDS = 30, 10


def one_class(cases: Cases, label: int) -> Cases:
    """Multiclass cases as binary ones: this class against the rest."""
    inside = (cases.y == label).astype(float)
    return Cases(inside, cases.prediction[:, label], cases.weight, groups=cases.groups)


def bands(cases: Cases) -> list[Cases]:
    """The points of a calibration curve: of about equal size, from the lowest prediction up."""
    count = int(np.clip(len(cases.y) // _ROWS_A_BAND, 2, _MOST_BANDS))
    places = range_of(quantile_edges(cases.prediction, count), cases.prediction)
    return [cases.take(places == place) for place in np.unique(places)]
