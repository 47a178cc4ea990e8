"""A cell's value comes from the cell and the stored rule, or from what its file proves."""

import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.replay import open_like_training, replay_file, replay_grid
from scoreline.reading.rules import ColumnRule, Reading
from scoreline.reading.table import read_table
from tests.frames import replay_frame

NUMBERS = [
    *("1.234", "1,234", "+1.234", "2.5", "2,5", "950", "0.2", "1.5", "45", "12%", "$5", "€5"),
    *("$1,706", "5 kg", "n/a", "true", "-999", "lots", 1.234, 7, None),
]
DATES = [
    *("03/04/2024", "03/14/2024", "14/03/2024", "03.04.2024", "2024-01-31", "13/03/45", "n/a"),
    *("9999-12-31", "9999-12-31 00:00:00", "soon", None),
]
RULES = [
    *({"type": "number", "convention": mark} for mark in (None, ".", ",")),
    {"type": "number", "thousands": True},
    {"type": "number", "unit": "%", "sizes": (0.5, 99.5)},
    {"type": "number", "unit": "kg", "blank_unreadable": True},
    {"type": "number", "blank_unreadable": True},
    *({"type": "date", "convention": order} for order in (None, "day", "month")),
    {"type": "date", "convention": "day", "date_format": "%d/%m/%Y", "blank_unreadable": True},
]


def reading_of(**rule):
    columns = [ColumnRule(name="x", header="x", **rule)]
    return Reading(columns=columns, missing=["-999", "9999-12-31"])


def in_frame(reading, cells, dtype=object):
    return replay_frame(pd.DataFrame({"x": cells}, dtype=dtype), reading, []).x


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.slow
def test_other_rows_may_stop_a_frame_but_never_change_a_value(rule):
    reading, draw = reading_of(**rule), random.Random(0)

    def read(cells):
        try:
            return in_frame(reading, cells).astype(object).map(str).tolist()
        except UserError:
            return None

    alone = {cell: read([cell]) for cell in (NUMBERS if rule["type"] == "number" else DATES)}
    batches = [draw.sample(list(alone), draw.randint(2, 3)) for _ in range(80)]
    done = [(cells, values) for cells in batches if (values := read(cells))]
    assert len(done) > 10
    for cells, values in done:
        assert [[value] for value in values] == [alone[cell] for cell in cells], cells


def test_a_frame_that_contradicts_the_stored_order_stops():
    reading = reading_of(type="date", convention="day")
    with pytest.raises(UserError, match='not written as in training: "03/14/2024" has the month'):
        in_frame(reading, ["03/04/2024", "03/14/2024"])


def test_a_file_may_prove_its_own_ways_and_is_told_on(read, save):
    reading = read("pay;day\n2,5;13/01/2024\n").reading

    def notes_of(text):
        path, notes = save(text, "new.csv"), []
        source = Source(path=str(path))
        list(replay_grid(open_like_training(path, reading, source), reading, [], source, notes))
        return notes

    number, date = notes_of("pay\tday\n1.500\t03/04/2024\n2.5\t03/14/2024\n")
    assert 'column "pay" is read with a decimal point, since the file\'s "2.5"' in number
    assert 'column "day" is read with the month first, since the file\'s "03/14/2024"' in date
    assert notes_of("pay\tday\n1.500\t03/04/2024\n") == []


def test_many_cells_with_three_decimals_prove_nothing(replay):
    reading = reading_of(type="number", convention=".", thousands=True)
    text = "x,k\n" + "".join(f"{n}.125,a\n" for n in range(1, 20))
    assert replay(text, reading)["x"].tolist() == [n + 0.125 for n in range(1, 20)]


def test_a_bare_number_among_per_cent_is_on_the_scale_of_training(column):
    reading = column(["0.5%", "99.5%"]).reading
    for cells in ([1.5], [1.5, 45], ["1.5", "0.2%"]):
        assert in_frame(reading, cells)[0] == 1.5
    with pytest.raises(UserError, match=r'row 2, column "x": 0.2 has no % sign'):
        in_frame(reading, [1.5, 0.2], float)


def test_fractions_are_never_rescaled(column, replay):
    with pytest.raises(UserError, match=r'new.csv, row 2, column "x": 0.1 has no % sign'):
        replay("n,x\n1,0.1\n2,0.25\n", column(["5%", "25%"]).reading)
    with pytest.raises(UserError, match='expected a number, found "7%"'):
        replay("n,x\n1,7%\n", column(["0.05", "0.25"]).reading)


def test_any_one_currency_will_do_where_training_named_none():
    reading = reading_of(type="number")
    assert in_frame(reading, ["$1,706", "3"]).tolist() == [1706, 3]
    with pytest.raises(UserError, match=r'expected a number in \$, found "€3"'):
        in_frame(reading, ["$5", "€3"])


IDS = [
    (pa.array([2**63 + 1, 7], pa.uint64()), [str(2**63 + 1), "7"]),
    (pa.array([2**53 + 1, None]), [str(2**53 + 1), None]),
    (pa.array([Decimal(10**30 + 1), Decimal(10**30 + 2)]), [str(10**30 + 1), str(10**30 + 2)]),
    (pa.array([Decimal(f"{10**20 + 1}.0000000000"), Decimal(0)]), [str(10**20 + 1), "0"]),
    (pa.array([Decimal("12.10"), Decimal("12.11")]), ["12.10", "12.11"]),
    (pa.array(["007", "999"]), ["007", "999"]),
    (pa.array([1.234, 17.0, 1e15 + 1]), ["1.234", "17", "1000000000000001"]),
    (pa.array([123456792.0, 0.1], pa.float32()), ["123456792", "0.1"]),
]


@pytest.mark.parametrize(("stored", "expected"), IDS, ids=[str(ids.type) for ids, _ in IDS])
def test_ids_come_back_digit_for_digit(tmp_path, stored, expected):
    reading = reading_of(type="text").model_copy(update={"missing": ["999"]})
    pq.write_table(pa.table({"x": stored}), tmp_path / "ids.parquet")
    found = [next(replay_file(tmp_path / "ids.parquet", reading, [])).x]
    found.append(in_frame(reading, pd.arrays.ArrowExtensionArray(stored), None))
    if stored.type != pa.float32():
        found.append(in_frame(reading, stored.to_pylist()))
    for ids in found:
        assert ids.astype(object).replace(np.nan, None).tolist() == expected


def test_long_decimals_are_not_rounded_into_one_number(tmp_path):
    ids = [Decimal(10**20 + n) for n in range(4)]
    pq.write_table(pa.table({"x": ids}), tmp_path / "ids.parquet")
    assert read_table(tmp_path / "ids.parquet").frame["x"].tolist() == list(map(str, ids))
