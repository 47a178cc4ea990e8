import pytest

from scoreline.core.errors import UserError

SIZES = [623 + 17 * n for n in range(30)]


@pytest.mark.parametrize(
    "form",
    [
        *("{} sq ft", "{}平米", "{}万", "{} Sq. Meter", "{}k", "{} кв.м", "{} वर्ग फुट", "{}㎡"),
        *(
            "{} miles per gallon",
            "{} kg/m²",
            "{} ft²",
            "{}元/平米",
            "${}/mo",
            "{} man-hours",
            "{}W",
        ),
    ],
)
def test_a_unit_is_whatever_the_cells_share(column, replay, form):
    table = column([form.format(size) for size in SIZES])
    assert (table.doubts, table.frame["x"].tolist()) == ([], SIZES)
    again = replay(f"n\tx\n1\t{form.format(5)}\n2\t6\n", table.reading)
    assert again["x"].tolist() == [5, 6]
    with pytest.raises(UserError, match='found "5 acres"'):
        replay("n\tx\n1\t5 acres\n", table.reading)


def test_one_unit_may_be_spelt_in_several_ways(column):
    assert column(["5 sq ft", "6 sqft", "7 Sq. Ft."]).frame["x"].tolist() == [5, 6, 7]
    assert column(["1 inch", "2 inches"]).frame["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "cells",
    [
        *([form.format(n) for n in SIZES] for form in ("A{}", "Zone {}", "{:1>7}X", "00{}B")),
        [f"{n}{'ABCDEF'[n % 6]}" for n in SIZES],
        [f"{n} {['Elm', 'Oak', 'Ash', 'Fir'][n % 4]} Street" for n in SIZES],
        [f"{n}th" for n in range(4, 20)],
        [f"{n}.jpg" for n in SIZES],
        ["12A", "14A", "12B"],
        ["1", "2", "3 or more", "3 or more", "3 or more"],
        ["2室2厅", "2室1厅", "3室2厅"],
    ],
    ids=lambda cells: cells[0],
)
def test_codes_do_not_become_numbers(column, cells):
    table = column(cells)
    assert (table.doubts, table.frame["x"].tolist()) == ([], cells)


def test_a_column_named_as_an_id_keeps_its_letters(read):
    table = read("n,shop_id\n" + "".join(f"1,{size}x\n" for size in SIZES))
    assert table.frame["shop_id"][0] == "623x"


def test_bare_numbers_among_a_unit_are_asked_about(column):
    cells = [*(f"{size}k" for size in SIZES), "950"]
    for hints in ({}, {"target": "x", "task": "regression"}, {"unreadable": ["x"]}):
        (doubt,) = column(cells, **hints).doubts
        assert 'expected a number in k, found "950"' in doubt.problem
        assert "columns.types.x to number" in doubt.remedy
        assert column(cells, types={"x": "number"}, **hints).frame["x"].tolist() == [*SIZES, 950]


@pytest.mark.parametrize("cells", [["$1,706", "$262"], ["1.706 €", "262 €"], ["£1,706", "£2,300"]])
def test_whole_money_is_grouped_in_thousands(column, cells):
    assert column(cells).frame["x"][0] == 1706


def test_a_price_may_have_three_decimals(column):
    assert column(["$3.459", "$3.299"]).frame["x"].tolist() == [3.459, 3.299]
    assert column(["1,759 €", "1,699 €"]).doubts[0].key == "source.decimal"


def test_times_and_durations_are_minutes_where_params_say_so(column, replay):
    table = column(["17h 35m", "05:25", "45m", "1 day 00:00:30", "NA"], types={"x": "duration"})
    assert table.frame["x"].dropna().tolist() == [1055, 325, 45, 1440.5]
    assert replay("n,x\n1,2h\n2,90\n", table.reading)["x"].tolist() == [120, 90]
    assert 'found "soon"' in column(["2h", "3h", "soon"], types={"x": "duration"}).doubts[0].problem


def test_numbers_among_which_lettered_codes_recur_are_codes(column):
    numbers = [f"{250 + n % 40}.0{n % 3}" for n in range(200)]
    assert column([*numbers, *["V45", "E885"] * 4]).reading.columns[1].type == "category"
    assert column([*numbers, "V45"]).doubts[0].may_be_labels
