from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.core.errors import UserError
from scoreline.reading.cells.dates import order_of, parse_dates
from scoreline.reading.cells.spellings import Cells


def days(table):
    assert table.doubts == []
    assert table.frame["x"].dtype == "datetime64[us]"
    return [str(day).removesuffix(" 00:00:00") for day in table.frame["x"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/2024", "2024-03-04", "13/02/2024"], ["2024-02-01", "2024-03-04", "2024-02-13"]),
        (["1/2/24", "1/13/99"], ["2024-01-02", "1999-01-13"]),
        (["01.02.2024"], ["2024-02-01"]),
        (["2018/5/1", "2024年1月5日", "2018-05"], ["2018-05-01", "2024-01-05", "2018-05-01"]),
        (["Dec-11", "Dec-2011", "12/2011"], ["2011-12-01"] * 3),
        (["3 de marzo de 2024", "Sunday, March 3rd, 2024", "03MAR2024"], ["2024-03-03"] * 3),
        (["3. März 2024", "3 марта 2024 г.", "Mar 3, 2024", "3 mar. 2024"], ["2024-03-03"] * 4),
        (["1/31/2024 12:05 AM", "31JAN2024:00:05:00"], ["2024-01-31 00:05:00"] * 2),
        (["2024-01-31T23:00:00-02:00", "2024-02-01T01:00:00Z"], ["2024-02-01 01:00:00"] * 2),
        (["2024-01-31 23:00-02:00", "n/a"], ["2024-02-01 01:00:00", "NaT"]),
        (["2024-01-31T10", "n/a"], ["2024-01-31 10:00:00", "NaT"]),
        (["2024-01-31", "45322", "9999-12-31"], ["2024-01-31", "2024-01-31", "9999-12-31"]),
    ],
)
def test_spellings(column, cells, expected):
    assert days(column(cells)) == expected


def test_an_open_order_is_asked_and_a_format_settles_it(column):
    cells = ["01/01/14", "06/01/14", "2014-03-02"]
    table = column(cells)
    (doubt,) = table.doubts
    assert (doubt.key, doubt.choices) == ("columns.types.x", ("%d/%m/%y", "%m/%d/%y"))
    assert 'row 3, column "x": "06/01/14"' in doubt.problem
    assert table.frame["x"].tolist() == cells
    assert days(column(cells, types={"X": "%m/%d/%y"}))[1:] == ["2014-06-01", "2014-03-02"]
    assert column(cells, exclude=["x"]).doubts == []


def test_a_cell_against_the_given_format_is_a_fault(column):
    (doubt,) = column(["01/02/2024", "02/13/2024"], types={"x": "%d/%m/%Y"}).doubts
    assert 'expected a date like %d/%m/%Y, found "02/13/2024"' in doubt.problem


def test_a_short_year_that_may_come_first_is_asked(column):
    cells = ["24/01/02", "24/03/28", "23/12/15"]
    assert "year first" in column(cells).doubts[0].problem
    assert days(column(cells, types={"x": "%y/%m/%d"}))[1] == "2024-03-28"


def test_an_impossible_date_is_named(column):
    (doubt,) = column(["2024-01-31", "2024-02-30", "2024-03-01"]).doubts
    assert 'row 3, column "x": expected a date, found "2024-02-30"' in doubt.problem


def test_a_faulty_format_is_refused(column):
    with pytest.raises(UserError, match="not a date format"):
        column(["01/02/2024"], types={"x": "%Q"})


@pytest.mark.parametrize("cell", ["20240101", "45292", "202401", "2024Q1", "1704067200"])
def test_the_time_column_is_a_date_where_it_is_one(column, cell):
    assert days(column([cell, cell], time="x", id=["x"])) == ["2024-01-01"] * 2


@pytest.mark.parametrize("cells", [["2019", "2020"], ["1", "2"]])
def test_the_time_column_may_be_a_year_or_a_period(column, cells):
    assert column(cells, time="x").frame["x"].tolist() == list(map(float, cells))


@pytest.mark.parametrize("first", [45292, 20240101])
def test_numbers_that_look_like_dates_are_asked_about(column, first):
    cells = [str(first + 2 * day) for day in range(12)]
    (doubt,) = column(cells).doubts
    assert (doubt.key, doubt.choices) == ("columns.types.x", ("date", "number"))
    assert f"{first} would be 2024-01-01" in doubt.problem
    assert days(column(cells, types={"x": "date"}))[1] == "2024-01-03"
    assert column(cells, types={"x": "number"}).frame["x"][0] == first
    assert column([*cells, "52000"]).doubts == []


def test_day_counts_may_have_decimal_commas_and_blanks_in_words(column):
    cells = [*(f"{45292 + day},5" for day in range(12)), "unknown"]
    assert column(cells).doubts[0].choices == ("date", "number")
    assert days(column(cells, time="x"))[::12] == ["2024-01-01 12:00:00", "NaT"]
    assert column([f"{45292 + day:,}.5" for day in range(12)]).doubts == []


@pytest.mark.parametrize("cell", ["0000-01-01", "2024-01-31 24:59", "2024-01-31 10:00+99:99"])
def test_an_impossible_moment_is_named(column, cell):
    assert f'found "{cell}"' in column(["2024-01-31", cell, "2024-03-01"]).doubts[0].problem


@pytest.mark.parametrize("name", ["zip_cd", "order_number", "customerid", "days_since_born"])
def test_numbers_named_as_something_else_are_no_dates(read, name):
    table = read(f"k,{name}\n" + "".join(f"a,{39001 + 7 * n}\n" for n in range(20)))
    assert not table.doubts
    assert table.frame[name].iloc[0] == 39001


def test_a_few_numbers_among_codes_are_no_dates(read):
    cells = [f"{39001 + n}" if n % 4 == 0 else f"PC {n} b" for n in range(80)]
    assert not read("k,ticket\n" + "".join(f"a,{cell}\n" for cell in cells)).doubts


def test_a_name_tells_days_from_amounts(read):
    frame = read("birth_date,paid_to_date,zip\n15000,45292,45292\n30000,21000,43004\n").frame
    assert frame.iloc[0].tolist() == [pd.Timestamp("1941-01-24"), 45292, 45292]


@given(
    st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2049, 12, 31)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%a, %B %d, %Y"]),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"]),
)
def test_any_form_reads_back_the_same(moments, day, clock):
    texts = [moment.strftime(day + clock) for moment in moments]
    read = parse_dates(Cells(pa.array(texts))).values(order_of(day))
    # Each comes back in its own century, as far as the form keeps its time of day.
    whole = day.replace("%y", "%Y") + clock
    assert pd.Series(read).tolist() == [
        datetime.strptime(m.strftime(whole), whole) for m in moments
    ]


def test_a_code_may_be_a_date_and_what_is_no_date_may_be_a_quantity(read):
    rows = "".join(f"2024010{n},{n}0,{n}0\n" for n in range(1, 9))
    table = read(f"date_id,age,shop_id\n{rows}20240109,old,web\n")
    assert [rule.type for rule in table.reading.columns] == ["date", "text", "category"]
    assert [doubt.column for doubt in table.doubts] == ["age"]


def test_day_counts_that_several_programs_may_have_saved_need_their_first_day(read, replay):
    text = "k,opened_date\n" + "".join(f"a,{13_377 + 9 * n}\n" for n in range(20))
    (doubt,) = read(text).doubts
    table = read(text, types={"opened_date": doubt.choices[0]})
    assert table.frame.opened_date[0] == pd.Timestamp("1996-08-16")
    later = replay("k,opened_date\na,366\na,2001-02-03\n", table.reading).opened_date
    assert later.tolist() == [pd.Timestamp("1961-01-01"), pd.Timestamp("2001-02-03")]


def test_a_date_in_digits_may_have_lost_its_zeros(column):
    table = column(["991231", "105", "10203"], types={"x": "%y%m%d"})
    assert days(table) == ["1999-12-31", "2000-01-05", "2001-02-03"]
