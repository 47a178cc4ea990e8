from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.reading.cells.numbers import parse_number, parse_numbers
from scoreline.reading.cells.spellings import Cells
from scoreline.reading.table import read_table

NAN = float("nan")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2", "-0,25"], [1.5, 2, -0.25]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234", "2.000,5"], [1234, 2000.5]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1\u00a0234,5", "1'000", "12,34,567.5"], [1234.5, 1000, 1234567.5]),
        (["US$32,370.00", "(US$4,533.75)", " US$ -   ", "-$5"], [32370, -4533.75, 0, -5]),
        (["12,50 €", "€ 3", "7,- €", "4"], [12.5, 3, 7, 4]),
        (["Rs. 500", "Rs.20"], [500, 20]),
        (["8.90%", "12 %", "0"], [8.9, 12, 0]),
        (["36 months", "1 month"], [36, 1]),
        (["5-", "−2", "+3", "１２", ".5", "1E3", "'7"], [-5, -2, 3, 12, 0.5, 1000, 7]),
        (["1", "n/a", "Missing", "?", " --", "#N/A", "-"], [1, *[NAN] * 6]),
        (["1", " -   "], [1, 0]),
        (["1", "inf", "-Infinity"], [1, NAN, NAN]),
        (["5 m²", "7 m2"], [5, 7]),
        (["1e0002", "$1e0002"], [100, 100]),
        (["1.e-05", "unknown"], [1e-5, NAN]),
        ([" -   ", " -   "], [0, 0]),
        (["01", "0", "12"], [1, 0, 12]),
    ],
)
def test_spellings(column, cells, values):
    table = column(cells)
    assert table.doubts == []
    np.testing.assert_array_equal(table.frame["x"], np.array(values, float), strict=True)


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2", "3+", "0", "1"],
        ["< 1 year", "2 years", "3 years", "10+ years", "4 years"],
        ["735-739", "715-719"],
        ["A11", "A12"],
        ["12A", "12B"],
        ["1st", "2nd", "3rd"],
        ["01234", "90210"],
        ['="0123"', '="4567"'],
        ["12345678901234567", "12345678901234569"],
        ["2010-11", "2011-12", "2012-13"],
        ["1.2.10", "1.3.11"],
        ["2", "4", "more", "2", "4", "more"],
    ],
)
def test_codes_and_bands_are_categories(column, cells):
    table = column(cells)
    assert (table.reading.columns[1].type, table.doubts) == ("category", [])
    assert table.frame["x"].nunique() == len(set(cells))


@pytest.mark.parametrize(
    "fault", ["about 12", "12k", "7%", "1,2,3", "1O", "12²", "①", "1e999", "nan(1)"]
)
def test_a_bad_cell_is_named(column, fault):
    (doubt,) = column(["10.5", "20", fault, "30", "41"]).doubts
    assert f'table.csv, row 4, column "x": expected a number, found "{fault}"' in str(doubt)
    assert "clean.unreadable.x" in str(doubt)


def test_two_currencies_are_not_one_quantity(column):
    (doubt,) = column(["$10.50", "$20", "€3", "$7"]).doubts
    assert 'expected a number in $, found "€3"' in doubt.problem


def test_a_frequent_word_among_many_amounts_is_still_a_fault(column):
    cells = [*map(str, range(100, 130)), *["pending"] * 40]
    assert "first of 40 such cells" in column(cells).doubts[0].problem
    table = column(cells, missing=["Pending"])
    assert table.account.columns["x"].changed == {"unknown": 40}


def test_what_nothing_settles_is_asked(column):
    (doubt,) = column(["1,234", "950"]).doubts
    assert (doubt.key, doubt.column) == ("source.decimal", "x")
    assert column(["1,234", "950"], {"decimal": "."}).frame["x"].tolist() == [1234, 950]
    assert column(["1,234", "950"], {"decimal": ","}).frame["x"].tolist() == [1.234, 950]
    assert column(["1.250", "950"]).doubts
    assert "has both" in column(["1,234", "2,5", "3.5"]).doubts[0].problem


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.200;2,5\n3.400;1\n").frame["a"].tolist() == [1200, 3400]


@pytest.mark.parametrize("cells", [["53,200", "950"], ["7", *(f"5,2{n}1" for n in range(10))]])
def test_other_columns_do_not_make_fractions_of_thousands(read, cells):
    (doubt,) = read("a;b\n" + "".join(f"{cell};2,5\n" for cell in cells)).doubts
    assert (doubt.column, doubt.key) == ("a", "source.decimal")


def test_three_decimals_beside_decimal_commas_are_decimals(read):
    assert read("a;b\n53,224;2,5\n7,100;1\n").frame["a"].tolist() == [53.224, 7.1]


def test_a_missing_code_may_have_a_decimal_comma(column):
    assert column(["1,5", "-99,9"], missing=["-99,9"]).frame["x"].isna().tolist() == [False, True]


def test_nan_is_counted_as_unknown(column):
    assert column(["0", "nan", "NAN"]).account.columns["x"].changed == {"unknown": 2}


def test_infinity_special_codes_and_numeric_blanks_are_counted(column):
    table = column(["inf", "98", "-999", "1"], special={"X": [98]}, missing=["-999"])
    assert table.account.content()["columns"]["x"] == {
        "type": "number",
        "missing_share": 0.5,
        "changed": {"infinite": 1, "unknown": 1},
        "special": 1,
    }


def test_stored_numbers_mean_their_printed_digits(tmp_path):
    columns = {"a": pa.array([0.1], pa.float32()), "b": [Decimal("0.30")], "c": [2**60 + 1]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    row = read_table(tmp_path / "t.parquet").frame.iloc[0].tolist()
    assert row == [0.1, 0.3, str(2**60 + 1)]


@given(
    st.lists(st.decimals(-(10**12), 10**12, places=2), min_size=1, max_size=8),
    st.sampled_from(["", ",", ".", " ", "\u202f", "'"]),
    st.sampled_from([".", ","]),
    st.sampled_from(["{}", "${}", "{} €", "{}%", " {} ", "{} kg", "CHF {}"]),
    st.sampled_from(["-{}", "({})", "−{}"]),
)
def test_any_form_reads_back_the_same(amounts, thousands, decimal, unit, negative):
    marks = str.maketrans({",": thousands.replace(decimal, ""), ".": decimal})
    texts = [unit.format(f"{abs(amount):,f}".translate(marks)) for amount in amounts]
    texts = [negative.format(t) if a < 0 else t for t, a in zip(texts, amounts, strict=True)]
    parsed = parse_numbers(Cells(pa.array(texts)))
    assert list(parsed.proofs) == [decimal]
    assert parsed.values(decimal).tolist() == [float(amount) for amount in amounts]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_both_parsers_give_the_very_same_float(value):
    for text in (repr(value), f"{value:.17e}"):
        assert parse_number(text).point == value
        assert parse_numbers(Cells(pa.array([text]))).values(".")[0] == value


@given(st.text("0123456789.,-+()%$€eE '−٣k", max_size=12))
def test_a_number_keeps_the_digits_of_its_cell(text):
    if (number := parse_number(text)) and not any(map(str.isdigit, text)):
        assert number.point == 0
    elif number:
        assert not (np.isnan(number.point) and np.isnan(number.comma))


def test_a_code_for_unknown_does_not_make_three_decimals_thousands(read):
    table = read("x,rate\n23.456,0.5\n31.200,0.25\n-999,1\n")
    assert table.frame["x"].tolist() == [23.456, 31.2, -999]


def test_square_metres_in_capitals_and_the_nan_of_c(read):
    frame = read("area,x\n85 M²,1.5\n90 M²,-nan\n").frame
    assert frame["area"].tolist() == [85, 90]
    assert frame["x"].isna().tolist() == [False, True]
