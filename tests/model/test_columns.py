import numpy as np
import pytest

from scoreline.core.inputs import Values
from scoreline.model.columns import Bins, Lookup, design_matrix
from scoreline.model.forms.additive import Additive, BinTable, Product

VALUES = Values({"x": np.tile([-1, 19.5, 999, np.nan], 200), "c": np.tile([0.0, 1], 400)}, 800)


@pytest.mark.parametrize(("edges", "blank"), [(20, 255), (20, 256), (255, 0), (256, 0)])
@pytest.mark.parametrize("level", [3, 256, -1, 0.5])
def test_bins_and_levels_keep_their_numbers_past_a_byte(edges, blank, level):
    columns = [
        Bins(input="x", edges=np.arange(edges), blank=blank),
        Lookup(input="c", values=[0, level], blank=0),
    ]
    expected = [[0, 0], [20, level], [edges, 0], [blank, level]]
    assert design_matrix(columns, VALUES)[:4].tolist() == expected


def test_terms_on_bins_do_not_overflow_and_an_unused_column_has_no_share():
    design = design_matrix([Bins(input="x", edges=np.arange(20), blank=0)] * 3, VALUES)
    form = Additive(
        intercept=[0],
        products=[Product(columns=[0, 0], weights=[1], mean=[0])],
        tables=[BinTable(columns=[0, 1], values=np.arange(441).reshape(21, 21, 1), mean=[40])],
    )
    assert form.raw(design)[1, 0] == 400 + 440
    assert form.contributions(design)[1][1, :, 0].tolist() == [600, 200, 0]
