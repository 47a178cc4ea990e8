import pandas as pd
import pytest

from scoreline.reading.rules import Reading


def text(name, years, applied="13/06/23"):
    return f"applied,{name}\n" + "".join(f"{applied},13/03/{year % 100:02}\n" for year in years)


@pytest.mark.parametrize("time", ["applied", None])
@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("birth_date", range(1938, 2000)),
        ("dob", range(1932, 1946)),
        ("fecha_nacimiento", range(1920, 2006)),
        ("born", range(2015, 2024)),
        ("born", [1950, 2020]),
        ("since", range(1938, 2006)),
        ("matures", range(2024, 2061)),
        ("opened", [1999, 2024]),
    ],
)
def test_two_digit_years_get_their_century(read, replay, name, years, time):
    table = read(text(name, years), time=time)
    assert table.frame[name].dt.year.tolist() == list(years)
    reading = Reading.model_validate_json(table.reading.model_dump_json())
    for year in (years[0], years[-1]):
        assert replay(text(name, [year]), reading)[name].tolist() == [pd.Timestamp(year, 3, 13)]


def test_nobody_is_born_after_the_latest_case(read, replay):
    table = read(text("dob", range(1900, 1929), "1995-06-13"), time="applied")
    assert table.frame["dob"].dt.year.tolist() == list(range(1900, 1929))
    reading = read(text("dob", range(1938, 2000)), time="applied").reading
    assert replay(text("dob", [1925, 2005]), reading)["dob"].dt.year.tolist() == [1925, 2005]


def test_a_whole_year_stays_as_it_is_written(read):
    table = read("n,dob\n1,13/03/45 10:30\n2,13/03/2045\n3,2045-03-13\n")
    assert table.frame["dob"].astype(str).tolist() == [
        *("1945-03-13 10:30:00", "2045-03-13 00:00:00", "2045-03-13 00:00:00")
    ]


def test_births_written_in_full_in_training_may_be_short_in_scoring(read, replay):
    reading = read("applied,dob\n2023-06-13,1980-01-31\n", time="applied").reading
    assert replay("applied,dob\n13/06/24,13/03/45\n", reading)["dob"][0].year == 1945
