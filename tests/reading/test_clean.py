import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from scoreline.cli.study_commands import inspect
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.table import Hints, clean_table

VISITS = "Id,city,x\n1,Lima,5\n1,LIMA,5.0\n1,Lima,6\n2,Lima,\n,Cali,1\n,Cali,1\n"
UNCLEAR = "day,x\n01/02/2024,1\n03/04/2024,2\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "visits.csv"


def clean(path, text, **hints):
    path.write_text(text)
    return clean_table(path, Source(path=str(path)), Hints(**hints))


def run_inspect(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_only_exact_repeats_with_an_id_are_set_aside(path):
    table = clean(path, VISITS, id=["ID"])
    assert table.frame["_row"].tolist() == [1, 3, 4, 5, 6]
    assert (table.account.rows_read, table.account.set_aside) == (6, {"exact_repeat": 1})
    assert table.account.columns["x"].missing_share == 0.2
    assert len(clean(path, VISITS).frame) == 6


def test_a_doubt_stops_the_run_unless_its_column_is_excluded(path):
    with pytest.raises(UserError, match=r"columns\.types\.day"):
        clean(path, UNCLEAR)
    assert len(clean(path, UNCLEAR, exclude=["day"]).frame) == 2


def test_a_study_needs_rows(path):
    with pytest.raises(UserError, match="no rows"):
        clean(path, "a,b\n")


def test_inspect_shows_doubts_and_takes_their_answer(path):
    path.write_text(UNCLEAR)
    assert "columns.types.day" in run_inspect(path)
    typed = path.with_suffix(".parquet")
    shown = run_inspect(path, "--type", "day=%d/%m/%Y", "-o", typed)
    assert "2 rows, 2 columns" in shown
    assert "2024-02-01 to 2024-04-03" in shown
    assert pd.read_parquet(typed)["day"].dt.month.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--type", "day"], "--type needs"),
        (["--type", "dya=date"], '--type: "dya" is not a known column'),
        (["--header", "first"], "--header must"),
        (["--encoding", "klingon"], "--encoding"),
    ],
)
def test_inspect_names_the_faulty_option(path, options, message):
    path.write_text(UNCLEAR)
    with pytest.raises(UserError, match=message):
        run_inspect(path, *options)


def test_inspect_never_overwrites_its_input(path):
    path.write_text(UNCLEAR)
    with pytest.raises(UserError, match="one of the inputs"):
        run_inspect(path, "-o", path)
