"""Move a model's predictions to fit new outcomes, and keep every case's place in its order."""

import numpy as np

from scoreline.model.ensemble import Ensemble, Mix
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model, Points
from scoreline.splitting.rows import Rows
from scoreline.training.blend import Evidence, calibrate

_OWN = "own"
# Outcomes that run against the model would ask for a slope that reverses its order.
_LEAST_SLOPE = 1e-3


def line_for(rows: Rows, scores: np.ndarray) -> Mix:
    """The shift and slope that best fit these outcomes."""
    plain = Mix.alone(_OWN, rows.task.outputs)
    if rows.task.classifies:
        return calibrate(Evidence(rows.task, rows.y, rows.weight, {_OWN: scores}), plain)
    own, share = scores[:, 0], rows.weight / rows.weight.sum()
    if rows.task.exposure or rows.y.min() >= 0:
        # A shift could take a count or an amount below 0, and would not grow with exposure.
        slope = max(share @ rows.y / (share @ own or 1), _LEAST_SLOPE)
        return Mix(weights=plain.weights, slope=slope, shift=[0.0])
    centred = own - share @ own
    slope = max(share @ (centred * rows.y) / (share @ centred**2 or 1), _LEAST_SLOPE)
    return Mix(weights=plain.weights, slope=slope, shift=[share @ (rows.y - slope * own)])


def moved(line: Mix, scores: np.ndarray) -> np.ndarray:
    return line.apply({_OWN: scores})


def recalibrated(ensemble: Ensemble, line: Mix) -> Ensemble:
    mix, members = ensemble.mix, ensemble.members
    if ensemble.points:
        members = {name: _card(card, line.shift[0], line.slope) for name, card in members.items()}
    else:
        shift = moved(line, np.array(mix.shift)).tolist()
        mix = Mix(weights=mix.weights, slope=line.slope * mix.slope, shift=shift)
    return Ensemble(name=ensemble.name, mix=mix, members=members)


def _card(card: Model, shift: float, slope: float) -> Model:
    """Every bin keeps its points. Only the probability that a total stands for is new."""
    (part,), points = card.parts, card.points
    assert points is not None and isinstance(part.form, Additive)
    tables = [
        table.model_copy(update={"values": slope * table.values, "mean": slope * table.mean})
        for table in part.form.tables
    ]
    form = Additive(intercept=shift + slope * part.form.intercept, tables=tables)
    factor = points.factor / slope
    changed = {
        "parts": [part.model_copy(update={"form": form})],
        "points": Points(offset=points.offset + factor * shift, factor=factor),
        "limits": card.limits and tuple(shift + slope * end for end in card.limits if end),
    }
    return Model(**dict(card) | changed)
