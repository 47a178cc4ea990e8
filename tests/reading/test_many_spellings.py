"""A column with many spellings is parsed by groups, and must agree with each cell read alone."""

import random
import re

import numpy as np
import pyarrow as pa
import pytest

from scoreline.reading.cells import dates, numbers
from scoreline.reading.cells.spellings import Cells

AMOUNTS = (
    "$#,###.##|-$#.##|(#.###,## €)|##.#%|#,###|#.###|# ###,#|#,##,###|#'###.#|##-|##,-|.##|#.|"
    "## months|## m2|#㎡|#²|#٣#|#e#|$#e-#|#.#E+0|EUR-##|A##|#-#|# $#|$#.##############|"
    '$################|="0##"|#\u200b#|\u00a0#,#|−#.##|#,###.###,#|#k|# ㏠|US$ #,###,###'
)
DAYS = (
    "#/#/20##|1#/0#/##|2#.0#.202#|#.#.##|20##-0#-#|0001-01-01|9999-12-31|Mon, # Oct 202#|"
    "March #, 202#,|# mai 20## at|2024-01-0# 1#|2024Q#|4532#|2024010#|2024年#月#日|soon|1²/1/2024"
)
CLOCKS = (
    "|#:##|1#:##:##|2#:0#|24:00|#:## PM|1#:##a.m.|0#:##:##.#######|0#:##Z|2#:3#-0#:00|0#:1#+1#30|"
    "1#:##  UTC|1#:2# |1#:2#:3#:4#|1#|1#:0# 1#:0#|1#:0#\u200b"
)


def spellings(patterns, each):
    draw = random.Random(0)
    filled = (re.sub("#", lambda _: draw.choice("000123456789"), p) for p in patterns * each)
    return Cells(pa.array(list(filled)))


def test_numbers_by_shape_are_those_read_alone():
    cells = spellings(AMOUNTS.split("|"), 150)
    parsed = numbers.parse_numbers(cells)
    nothing = numbers.ParsedNumber(np.nan, np.nan)
    alone = [numbers.parse_number(text) or nothing for text in cells.texts.to_pylist()]
    together = zip(*(way.tolist() for way in parsed.ways.values()), parsed.units, strict=True)
    assert list(map(repr, together)) == [repr(tuple(number)) for number in alone]
    assert 0.3 < parsed.read.mean() < 0.9


@pytest.mark.parametrize("date_format", [None, "%d/%m/%Y %H:%M"])
def test_moments_by_parts_are_those_read_alone(date_format):
    patterns = [d + gap + c for d in DAYS.split("|") for gap in " T" for c in CLOCKS.split("|")]
    cells = spellings(patterns, 8)
    parsed = dates.parse_dates(cells, (), date_format)
    together = zip(*(way.tolist() for way in parsed.ways.values()), strict=True)
    assert list(together) == [dates.parse_date(t, sure=True) for t in cells.texts.to_pylist()]
    assert 0.1 < parsed.read.mean() < 0.9


def test_a_bad_cell_among_many_is_named(column):
    amounts = [f"${number:,}.25" for number in range(900, 1200)]
    assert column(amounts).frame["x"].tolist() == [number + 0.25 for number in range(900, 1200)]
    (doubt,) = column([*amounts, "$0,950.25", "$3.10"]).doubts
    assert 'row 302, column "x": expected a number in $, found "$0,950.25"' in doubt.problem
    moments = [f"13/01/2024 {hour}:{minute:02}" for hour in range(5) for minute in range(60)]
    (doubt,) = column([*moments, "13/01/2024 4:60", "13/01/2024 5:00"]).doubts
    assert 'row 302, column "x": expected a date, found "13/01/2024 4:60"' in doubt.problem


def test_many_days_without_a_clock(column):
    days = np.arange("2023-01-01", "2023-12-31", dtype="datetime64[D]")
    table = column([f"{day:%d %b %Y}" for day in days.tolist()])
    assert (table.frame["x"].to_numpy() == days).all()
