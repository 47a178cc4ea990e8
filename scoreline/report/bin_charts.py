"""The chart of one input's bins: the event rate, or the mean outcome, of each."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scoreline.decision.number_text import percent
from scoreline.report import colours
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.sheet import Scale

_COLOURS = {"training": colours.BLUE, "test": colours.AMBER}


def bin_chart(parts: Mapping[str, pd.DataFrame], outcome: str) -> Bars:
    """`parts` holds the bins of the "training" rows, and perhaps those of the "test" rows.

    Each is indexed by the bins' words, and has `share`, and `rate` or `mean`. The dashes are the
    figure of all training rows, and the notes are each bin's share of them.
    """
    trained = parts["training"]
    field = "rate" if "rate" in trained else "mean"
    known = trained.dropna(subset=field)
    return Bars(
        list(trained.index),
        [Series(bins[field], _COLOURS[part]) for part, bins in parts.items()],
        Scale(outcome, "percent" if field == "rate" else "number"),
        notes=[f"{percent(share)} of rows" for share in trained["share"]],
        keys={part: _COLOURS[part] for part in parts},
        guide=float(np.average(known[field], weights=known["share"])) if len(known) else None,
    )
