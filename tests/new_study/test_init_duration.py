"""Which columns `init` takes for a duration, and that a run does not take one for an input."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.loan_book import loan_book
from scoreline.cli.study_commands import init
from scoreline.core.errors import UserError
from scoreline.core.params import load_params
from scoreline.leakage.censoring import why_follow_up
from tests.support import Study, study_params

BOOK = loan_book(1500)[0]
BAD = (BOOK.status == "Charged Off").to_numpy()


def target_of(folder, table, target, *sets):
    table.to_csv(folder / "table.csv", index=False)
    init(folder / "study", str(folder / "table.csv"), target, None, None, sets=sets)
    return load_params(folder / "study/params.yaml").target


def test_an_unfinished_book_becomes_a_study_of_lifetimes(tmp_path):
    target = target_of(tmp_path, BOOK, "status")
    assert (target.duration, target.exit) == ("months_on_book", ["Fully Paid"])
    assert (target.horizons, target.negative) == ([12, 24, 36], [])


def test_a_follow_up_time_that_the_user_does_not_want_is_no_input(tmp_path):
    table = BOOK[["debt", "income"]].assign(futime=30 * BOOK.months_on_book, death=1 * BAD)
    assert target_of(tmp_path, table, "death", "target.duration=null").duration is None
    assert load_params(tmp_path / "study/params.yaml").columns.exclude == ["futime"]


def test_a_run_stops_at_one_unless_it_is_allowed(tmp_path):
    table = BOOK[["id", "debt"]].assign(follow_up_days=30 * BOOK.months_on_book, y=1 * BAD)
    params = study_params(columns={"protected": []})
    with pytest.raises(UserError, match=r"set target\.duration to follow_up_days"):
        Study(tmp_path, params, table).run("check")
    params["columns"]["allow"] = ["follow_up_days"]
    Study(tmp_path, params, table).run("check")


@pytest.mark.parametrize(
    ("name", "values", "is_one"),
    [
        ("time", "watched", True),
        ("time_to_default", "watched", True),
        ("os_months", "unrelated", True),
        ("tenure", "watched", False),
        ("months_at_address", "watched", False),
        ("duration", "term", False),
        ("months_on_book", "unrelated", False),
        ("follow_up_calls", "watched", False),
    ],
)
def test_a_name_needs_to_be_plain_or_borne_out(name, values, is_one):
    random = np.random.default_rng(0)
    times = random.exponential(20, (2, 600)).round()
    is_event = times[0] < times[1] / 3
    columns = {"watched": np.where(is_event, times[0], times[1]), "unrelated": times[1][::-1]}
    columns["term"] = np.where(random.random(600) < 0.8, 12 * np.ceil(times[0] / 12), times[0])
    assert bool(why_follow_up(pd.Series(columns[values], name=name), is_event, None)) == is_one


def test_the_dates_show_a_duration_of_any_name_but_not_an_age_at_the_export():
    book = BOOK[BOOK.status != "Fully Paid"]
    is_event = (book.status == "Charged Off").to_numpy()
    assert "counts months" in why_follow_up(book.months_on_book.rename("x"), is_event, book.issued)
    age = (pd.Timestamp("2024-01-01") - book.issued).dt.days.astype(float).rename("x")
    assert why_follow_up(age, is_event, book.issued) is None
