"""`clean.unreadable`, and the advice that reading's errors give."""

import re

import pandas as pd
import pytest

import scoreline
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.replay import replay_columns
from scoreline.scoring import UnseenValuesWarning
from scoreline.scoring.score_files import Request, score_file
from tests.support import Study, study_params, synthetic_table

AREAS = [*map(str, range(1000, 1040)), "2100 - 2850", "34.46Sq. Meter", "2100 - 2850"]


def test_the_error_offers_the_one_key_that_keeps_the_numbers(column):
    (doubt,) = column(AREAS).doubts
    assert (doubt.key, doubt.choices) == ("clean.unreadable.x", ("missing",))
    assert "category" not in doubt.remedy and "clean.missing" not in doubt.remedy


def test_odd_cells_are_blanked_and_counted_in_training_and_scoring(column):
    table = column(AREAS, unreadable=["X"])
    assert (table.doubts, table.account.columns["x"].changed) == ([], {"unreadable": 3})
    assert table.frame["x"].isna().tolist() == [False] * 40 + [True] * 3
    notes = []
    values = replay_columns(pd.DataFrame({"x": AREAS}), table.reading, [], notes)["x"]
    pd.testing.assert_series_equal(pd.Series(values, name="x"), table.frame["x"])
    assert notes == ["Unreadable cells, taken as blanks: x (3)."]


def test_other_columns_are_not_forgiven(read, replay):
    reading = read("a,b\n1,2\n3,4\n", unreadable=["a"]).reading
    with pytest.raises(UserError, match=r"clean\.unreadable\.b"):
        replay("a,b\n1,2\n1 - 2,3 - 4\n5,6\n", reading)


def test_a_column_with_nothing_readable_is_not_emptied(column):
    (doubt,) = column(["a", "b"], types={"x": "number"}, unreadable=["x"]).doubts
    assert "No cell" in doubt.remedy


def test_dates_against_the_format_are_odd_unless_the_whole_file_has_them(column, replay):
    cells = ["01/02/2024", "13/02/2024", "02/13/2024", "2024-02-30"]
    table = column(cells, types={"x": "%d/%m/%Y"}, unreadable=["x"])
    assert table.frame["x"].dt.day.fillna(0).tolist() == [1, 13, 0, 0]
    text = "x,n\n" + "".join(f"{cell},1\n" for cell in cells)
    assert replay(text, table.reading)["x"].equals(table.frame["x"])
    other = replay("x,n\n01/02/2024,1\n02/13/2024,1\n", table.reading)
    assert other["x"].dt.day.tolist() == [2, 13]


def test_the_format_that_is_offered_holds_for_cells_with_a_time(column):
    cells = ["24/01/02 10:30", "24/03/28 11:00", "23/12/15 09:00"]
    choice = column(cells).doubts[0].choices[0]
    assert column(cells, types={"x": choice}).frame["x"][0] == pd.Timestamp("2024-01-02 10:30")


@pytest.mark.slow
def test_training_and_scoring_say_what_they_blanked(tmp_path, capsys):
    table = synthetic_table().astype({"debt": "str"})
    table.loc[:2, "debt"] = "1200 - 1400"
    models = {"logistic": {"kind": "logistic"}}
    params = study_params(models=models, clean={"unreadable": {"debt": "missing"}})
    scorer = scoreline.load(Study(tmp_path, params, table).run("decide").model_path)
    note = "Unreadable cells, taken as blanks: debt (3)."
    assert note in capsys.readouterr().out
    with pytest.warns(UnseenValuesWarning, match=re.escape(note)):
        scorer.score(table)
    table.to_csv(tmp_path / "new.csv", index=False)
    request = Request(Source(path=str(tmp_path / "new.csv")), tmp_path / "scores.csv")
    assert note in score_file(scorer, request).lines()
