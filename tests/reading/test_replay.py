import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.reading.files import delimited
from scoreline.reading.replay import replay_file
from scoreline.reading.rules import Reading
from tests.frames import replay_frame

TRAINING = """\
Id;MonthlyIncome;City;Day;Zip;Owner
01;1.234,5;Bogotá;13/01/2024;01234;true
02;20;Lima;01/02/2024;90210;false
03;;?;;90210;
"""


@pytest.fixture
def trained(read):
    return read(TRAINING, id=["id"])


@pytest.fixture
def reading(trained):
    return Reading.model_validate_json(trained.reading.model_dump_json())


def test_every_format_gives_the_training_table(trained, reading, replay, tmp_path):
    frame = trained.frame
    pd.testing.assert_frame_equal(replay(TRAINING, reading), frame)
    pd.testing.assert_frame_equal(replay_frame(frame, reading, list(frame)), frame)
    for suffix, write in {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}.items():
        getattr(frame, write)(tmp_path / f"again.{suffix}", index=False)
        (again,) = replay_file(tmp_path / f"again.{suffix}", reading, list(frame))
        pd.testing.assert_frame_equal(again, frame, check_exact=True)


def test_order_case_and_extra_columns_make_no_difference(reading, replay):
    frame = replay("note,CITY ,monthly income\nx,BOGOTA,3\ny,Quito,4\n", reading, ["city"])
    assert frame.to_dict("list") == {"monthly_income": [3, 4], "city": ["Bogotá", "Quito"]}


def test_an_absent_or_doubled_column_is_named(reading, replay):
    with pytest.raises(UserError, match='lacks the column "MonthlyIncome"'):
        replay("City,Zip\nLima,1\n", reading, ["monthly_income"])
    with pytest.raises(UserError, match='2 columns that could be "City"'):
        replay("City,City\nLima,Cali\n", reading)


def test_a_column_is_not_mistaken_for_its_namesake(read, replay):
    reading = read("PROB,Prob\n1,2\n").reading.only(["prob_2"])
    assert replay("Prob,PROB\n2,1\n", reading).to_dict("list") == {"prob_2": [2]}
    with pytest.raises(UserError, match="lacks"):
        replay("PROB,x\n1,5\n", reading, ["prob_2"])


def test_shifted_names_match_as_headers_or_as_names(read, replay):
    table = read("p0,p1\n1,2\n", rename={"p0": "p1", "p1": "p2"})
    for text in ("p0,p1\n1,2\n", "p1,p2\n1,2\n", "P0,P1\n1,2\n", "P1,P2\n1,2\n"):
        pd.testing.assert_frame_equal(replay(text, table.reading), table.frame)


def test_no_rows_give_one_empty_typed_frame(trained, reading, save, tmp_path):
    trained.frame[:0].to_parquet(tmp_path / "none.parquet")
    for path in (save(TRAINING.splitlines()[0]), tmp_path / "none.parquet"):
        (frame,) = replay_file(path, reading, ["city"])
        assert frame.empty
        assert frame.dtypes.equals(trained.frame.dtypes)


def test_the_stored_spelling_holds_unless_the_column_proves_another(reading, replay):
    alone = replay("MonthlyIncome\tDay\n1.500\t03/04/2024\n", reading)
    assert alone.iloc[0].tolist() == [1500, pd.Timestamp("2024-04-03")]
    proven = replay("MonthlyIncome\tDay\n1.500\t03/04/2024\n2.5\t03/14/2024\n", reading)
    assert proven.iloc[0].tolist() == [1.5, pd.Timestamp("2024-03-04")]


def test_a_proof_in_a_later_batch_counts(reading, save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2000)
    text = "Id,Day\n" + "1,03/04/2024\n" * 1000 + "2,03/14/2024\nEnd of the report\n"
    batches = list(replay_file(save(text), reading, []))
    assert len(batches) > 3
    assert pd.concat(batches)["day"].dt.month.tolist() == [3] * 1001


def test_an_order_that_was_never_shown_is_not_guessed(read, replay):
    reading = read("n,day\n1,2024-01-02\n").reading
    with pytest.raises(UserError, match=r'row 2, column "day": "03/04/2024" may have the day'):
        replay("n,day\n1,03/04/2024\n", reading)


def test_whole_thousands_in_training_settle_a_mark(read, replay):
    reading = read("k,pay\na,4680\nb,950\n").reading
    for text in ('k,pay\na,"4,680"\n', "k;pay\na;4.680\n"):
        assert replay(text, reading)["pay"].tolist() == [4680]


@pytest.mark.parametrize("cell", ["lots", "12%", "3k"])
def test_a_bad_cell_is_an_error(reading, replay, cell):
    with pytest.raises(UserError, match=f'new.csv, row 3, column "MonthlyIncome".*"{cell}"'):
        replay(f"City,MonthlyIncome\nLima,1\nLima,{cell}\n", reading)


def test_whole_thousands_do_not_turn_into_fractions(read, replay):
    reading = read("pay;rate\n53224;2,5\n950;3\n").reading
    assert replay("pay;rate\n53.224;2,5\n", reading)["pay"].tolist() == [53224]
    with pytest.raises(UserError, match='"53,224" may have a decimal point or a decimal comma'):
        replay("pay;rate\n53,224;2,5\n", reading)


def test_a_given_decimal_mark_is_replayed_beside_the_other(read, replay):
    text = "pay;rate\n53,200;2,5\n950;3\n"
    table = read(text, {"decimal": "."})
    assert table.frame.to_dict("list") == {"pay": [53200, 950], "rate": [2.5, 3]}
    pd.testing.assert_frame_equal(replay(text, table.reading), table.frame)


def test_flags_may_stand_for_one_and_zero(read, replay):
    reading = read("k,flag\na,1\nb,0\n").reading
    assert replay("k,flag\na,TRUE\nb,false\n", reading)["flag"].tolist() == [1, 0]


def test_a_blank_column_keeps_its_place_without_a_header(read, replay):
    reading = read("1,,5\n0,,6\n").reading
    assert replay("1,2,7\n", reading).iloc[0].tolist() == [1, 2, 7]


def test_names_given_in_training_do_not_hide_the_files_own(read, replay):
    table = read("A1,B1\n1,2\n", {"names": ["age", "pay"]})
    for text in ("B1,A1\n2,1\n", "age,pay\n1,2\n"):
        pd.testing.assert_frame_equal(replay(text, table.reading), table.frame)


def test_a_file_without_a_header_may_lack_its_target(read, replay):
    reading = read("1,a,5\n0,b,6\n", {"names": ["bad", "kind", "x"]}, target="bad").reading
    for text in ("1,b,7\n", "b,7\n", "x,kind\n7,b\n"):
        assert replay(text, reading)[["kind", "x"]].iloc[0].tolist() == ["b", 7]
    with pytest.raises(UserError, match="the training file had 3"):
        replay("1,b,7,8\n", reading)


@pytest.mark.parametrize("copies", [1, 100])
def test_a_frame_of_any_dtypes_is_left_unchanged(reading, copies):
    frame = pd.DataFrame(
        {
            "id": [7.0, np.nan, 9.0],
            "MonthlyIncome": [Decimal("1.234"), "2,5", 1.234],
            "city": pd.Categorical([" lima", None, "Cali"]),
            "day": [date(2024, 1, 2), pd.NaT, "2024-01-03"],
            "zip": pd.array([1234, None, 5], "Int64"),
            "owner": [1, 0, 1],
        },
        index=list("abc"),
    ).iloc[[0, 1, 2] * copies]
    before = frame.copy()
    typed = replay_frame(frame, reading, ["city"])
    pd.testing.assert_frame_equal(frame, before)
    assert typed.index.equals(pd.RangeIndex(3 * copies))
    assert typed[:3].astype(str).fillna("").to_dict("list") == {
        "id": ["7", "", "9"],
        "monthly_income": ["1.234", "2.5", "1.234"],
        "city": ["Lima", "", "Cali"],
        "day": ["2024-01-02", "", "2024-01-03"],
        "zip": ["01234", "", "5"],
        "owner": ["true", "false", "true"],
    }


def test_the_result_does_not_share_the_callers_memory(reading):
    frame = pd.DataFrame({"monthly_income": [1.0, np.inf], "day": pd.to_datetime(["2024"] * 2)})
    typed = replay_frame(frame, reading, [])
    assert typed["monthly_income"].isna().tolist() == [False, True]
    typed.loc[0] = [5.0, pd.Timestamp("2000")]
    assert frame.iloc[0].tolist() == [1, pd.Timestamp("2024")]


def test_threads_agree(trained, reading):
    rows = [trained.frame[n % 3 : n % 3 + 1] for n in range(30)]
    with ThreadPoolExecutor(4) as pool:
        typed = list(pool.map(lambda row: replay_frame(row, reading, []), rows))
    pd.testing.assert_frame_equal(pd.concat(typed), pd.concat(rows).set_axis([0] * 30))


def test_scoring_and_probing_import_little():
    def loaded(module):
        code = f"import sys, scoreline.reading.{module}; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert not loaded("replay") & {"python_calamine", "chardet", "duckdb"}
    assert not loaded("sources.fetch") & {"pandas", "pyarrow", "requests"}
