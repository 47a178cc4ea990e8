import math

import numpy as np
import pytest
from pydantic import Field, ValidationError

from scoreline.core.files import write_json
from scoreline.core.stored import Figure, Result


class Band(Result):
    start: int | float = Field(alias="from")
    rate: Figure
    gap: float | None
    note: str | None = None


class Bands(Result):
    rows: int
    edges: list[float]
    bands: list[Band]


def bands():
    first = Band(start=np.int64(3), rate=np.float64(1 / 3), gap=None)
    second = Band(start=4.0, rate=math.nan, gap=math.inf, note="é")
    return Bands(rows=np.int32(7), edges=np.array([0.5, 2]), bands=[first, second])


def test_a_result_is_written_as_the_same_keys_in_a_dict_would_be(tmp_path):
    first = {"from": 3, "rate": 1 / 3, "gap": None}
    second = {"from": 4.0, "rate": None, "gap": None, "note": "é"}
    write_json(tmp_path / "dict.json", {"rows": 7, "edges": [0.5, 2.0], "bands": [first, second]})
    write_json(tmp_path / "typed.json", bands())
    assert (tmp_path / "typed.json").read_bytes() == (tmp_path / "dict.json").read_bytes()


def test_a_result_is_read_back(tmp_path):
    write_json(tmp_path / "bands.json", bands())
    first, second = Bands.read(tmp_path / "bands.json").bands
    assert first == Band(start=3, rate=0.3333333, gap=None)
    assert math.isnan(second.rate)
    assert (second.gap, second.note) == (None, "é")


def test_a_misspelt_field_is_refused():
    with pytest.raises(ValidationError, match="notes"):
        Band(start=1, rate=0.1, gap=None, notes="")
