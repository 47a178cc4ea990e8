import gzip
import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.replay import replay_file
from scoreline.reading.table import Hints, read_table

WRITERS = {
    "xport 5": lambda *given, **more: pyreadstat.write_xport(*given, file_format_version=5, **more),
    "xport 8": lambda *given, **more: pyreadstat.write_xport(*given, file_format_version=8, **more),
    "stata 8": lambda *given, **more: pyreadstat.write_dta(*given, version=8, **more),
    "stata 15": pyreadstat.write_dta,
    "spss": pyreadstat.write_sav,
    "spss packed": lambda *given, **more: pyreadstat.write_sav(*given, compress=True, **more),
}
IDS = [str(12345678901234567890 + n) for n in range(4)]


def cells(table):
    return table.frame.astype(object).where(table.frame.notna(), None).to_dict("list")


@pytest.fixture
def write(tmp_path):
    def write(kind, columns, **more):
        WRITERS[kind](pd.DataFrame(columns), str(tmp_path / "table"), **more)
        return tmp_path / "table"

    return write


@pytest.mark.parametrize("kind", WRITERS)
def test_statistical_files_keep_zeros_blanks_and_dates(write, save, kind):
    moment = datetime(2022, 1, 1, 10, 30)
    columns = {
        "late": [0.0, 1.234, None],
        "day": [date(2022, 1, 1), None, date(1945, 3, 13)],
        "at": [moment, moment, None],
        "note": ["abcdefghijklmnop", "", ""],
    }
    path = write(kind, columns)
    days = [pd.Timestamp("2022-01-01"), None, pd.Timestamp("1945-03-13")]
    expected = columns | {"day": days, "note": ["abcdefghijklmnop", None, None]}
    assert cells(read_table(path)) == expected
    assert cells(read_table(save(gzip.compress(path.read_bytes())))) == expected
    with pytest.raises(UserError, match="damaged or cut short"):
        read_table(save(path.read_bytes()[:301]))


@pytest.mark.parametrize(
    ("kind", "shown_as", "count", "moment"),
    [
        ("xport 8", "MONYY7.", 366, "1961-01-01"),
        ("xport 8", "DDMMYYP10.", -1, "1959-12-31"),
        ("xport 8", "E8601DT19.", 3600, "1960-01-01 01:00"),
        ("stata 15", "%tdDD/NN/CCYY", 366, "1961-01-01"),
        ("xport 8", "DATE9.", 2_936_549, "9999-12-31"),
        ("stata 15", "%tm", 14, "1961-03-01"),
        ("stata 15", "%tq", 5, "1961-04-01"),
        ("spss", "MOYR8", 13_197_686_400, "2001-01-01"),
    ],
)
def test_a_display_format_marks_a_date(write, kind, shown_as, count, moment):
    path = write(kind, {"x": [float(count)]}, variable_format={"x": shown_as})
    assert cells(read_table(path)) == {"x": [pd.Timestamp(moment)]}


@pytest.mark.parametrize("kind", ["stata 15", "spss"])
def test_value_labels_name_codes_but_not_amounts_and_scoring_follows_training(write, kind):
    labels = {"home": {1: "Rent", 2: "Own"}, "cars": {0: "No car"}}
    path = write(kind, {"home": [1, 2, 3], "cars": [0, 1, 2]}, variable_value_labels=labels)
    table = read_table(path)
    assert cells(table) == {"home": ["Rent", "Own", "3"], "cars": [0, 1, 2]}
    path = write(kind, {"home": [1, 3, 4], "cars": [0, 0, 0]}, variable_value_labels=labels)
    (new,) = replay_file(path, table.reading, [])
    assert new.to_dict("list") == {"home": ["Rent", "3", "4"], "cars": [0, 0, 0]}


def test_a_transport_file_may_be_in_a_code_page(write, save):
    data = write("xport 5", {"city": ["Bogota"]}).read_bytes().replace(b"Bogota", b"Bogot\xe1")
    assert cells(read_table(save(data))) == {"city": ["Bogotá"]}
    assert cells(read_table(save(data), Source(path="", encoding="cp1251"))) == {"city": ["Bogotб"]}


ARFF = r"""% Synthetic loans
@RELATION loans
@attribute 'loan amount' NUMERIC
@attribute purpose {'new car', "a, b", other}
@attribute opened date "yyyy-MM-dd"
@data
1.234, 'new car', 2024-01-31
% a comment
?,"a, b",?

900,'it\'s',"2024-02-01"
{2 '2024-02-02'}
"""


def test_arff(read):
    assert cells(read(ARFF)) == {
        "loan_amount": [1.234, None, 900, 0],
        "purpose": ["new car", "a, b", "it's", "new car"],
        "opened": [pd.Timestamp("2024-01-31"), None, *pd.date_range("2024-02-01", periods=2)],
    }
    with pytest.raises(UserError, match="line 13: expected one value for each of the 3"):
        read(ARFF + "1,other\n")


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_list_reads_as_its_lines_do(read, indent):
    cases = [{"id": n, "home": {"city": "Lima", "rooms": n % 3}} for n in range(5)]
    lined = read("\n".join(map(json.dumps, cases))).frame
    for whole in (cases, {"count": 5, "rows": cases}):
        assert read(json.dumps(whole, indent=indent)).frame.equals(lined)


def test_json_lines(read):
    records = [
        {"x": 1.234, "home": {"city": "Lima"}, "paid": True},
        {"x": 900, "tags": ["a"], "paid": None},
        {"x": "2.5", "home": None},
    ]
    text = "\n\n".join(map(json.dumps, records))
    table = read(text)
    assert cells(table) == {
        "x": [1.234, 900, 2.5],
        "home_city": ["Lima", None, None],
        "paid": ["true", None, None],
        "tags": [None, '["a"]', None],
    }
    assert table.account.layout["skipped_rows"] == {"empty": [[2, 2], [4, 4]]}
    assert cells(read(f"# Exported today\n{text}")) == cells(table)
    with pytest.raises(UserError, match="row 5: this line is no whole JSON object"):
        read(text[:-3])


@pytest.mark.parametrize("seed", range(3))
def test_json_lines_read_as_the_same_table_in_csv(read, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": random.normal(size=30).round(4), "n": random.integers(0, 9, 30)}
        | {"kind": random.choice(["a", "Łódź", 'b "c", d'], 30)}
    ).mask(random.random((30, 3)) < [0.2, 0.2, 0])
    lines = frame.to_json(orient="records", lines=True)
    pd.testing.assert_frame_equal(read(lines).frame, read(frame.to_csv(index=False)).frame)


def parquet(column, **more):
    data = io.BytesIO()
    pq.write_table(pa.table({"id": column}), data, **more)
    return data.getvalue()


def long_ids_workbook():
    """openpyxl rounds them as it writes, so the digits are put in afterwards."""
    book, plain, data = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for value in ["id", *range(7770, 7774)]:
        book.active.append([value])
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(data, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v>777", b"<v>1234567890123456789"))
    return data.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: parquet(pa.array(map(Decimal, IDS), pa.decimal128(20))),
        lambda: parquet(pa.array(map(Decimal, IDS), pa.decimal128(38, 10))),
        lambda: parquet(pa.array(map(int, IDS), pa.uint64())),
        lambda: "".join(f'{{"id": {text}}}\n' for text in IDS),
        lambda: "@relation r\n@attribute id numeric\n@data\n" + "\n".join(IDS),
        long_ids_workbook,
    ],
)
def test_ids_come_back_digit_for_digit(read, replay, make):
    table = read(make(), id=["id"])
    assert table.frame["id"].tolist() == replay(make(), table.reading)["id"].tolist() == IDS


def test_sparks_last_day_stays(read):
    moments = [datetime(2024, 1, 31), datetime(9999, 12, 31)]
    table = read(parquet(pa.array(moments), use_deprecated_int96_timestamps=True))
    assert table.frame["id"].tolist() == moments


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    parts = {
        "branch=007/kind=a%2Fb/part-0.parquet": {"x": [1, 2]},
        "branch=012/kind=__HIVE_DEFAULT_PARTITION__/000000_0": {"x": [2.5], "later": ["y"]},
        "_temporary/0/part-0.parquet": {"x": [99]},
        "branch=007/.part-1.parquet": {"x": [99]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    table = read_table(tmp_path)
    assert cells(table) == {
        "x": [1, 2, 2.5],
        "later": [None, None, "y"],
        "branch": ["007", "007", "012"],
        "kind": ["a/b", "a/b", None],
    }
    new = pd.concat(replay_file(tmp_path, table.reading.only(["branch"]), []))
    assert new["branch"].tolist() == ["007", "007", "012"]
    (tmp_path / "more.csv").write_text("x\n5\n6\n7\n8\n")
    with pytest.raises(UserError, match=r"only Parquet files.*more\.csv"):
        read_table(tmp_path)
    (tmp_path / "none").mkdir()
    with pytest.raises(UserError, match="without Parquet files"):
        read_table(tmp_path / "none")
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log/0.json").touch()
    with pytest.raises(UserError, match="is a Delta Lake table"):
        read_table(tmp_path)


def test_an_unnamed_index_of_dates_is_a_column_and_one_of_row_numbers_is_not(tmp_path):
    days = [datetime(2024, 1, 3), datetime(2024, 1, 1)]
    pd.DataFrame({"x": [1, 2]}, index=days).to_parquet(tmp_path / "dated.parquet")
    table = read_table(tmp_path / "dated.parquet")
    assert cells(table) == {"x": [1, 2], "column_2": days}
    (again,) = replay_file(tmp_path / "dated.parquet", table.reading, ["column_2"])
    assert again["column_2"].tolist() == days
    pd.DataFrame({"x": [1, 2, 3]}, index=[7, 3, 4]).to_parquet(tmp_path / "filtered.parquet")
    assert cells(read_table(tmp_path / "filtered.parquet")) == {"x": [1, 2, 3]}


def test_merged_cells_are_filled_and_errors_are_missing(workbook):
    rows = [["Loans"], ["region", "grade", "x"], ["North", "#REF!", 1], [None, "a", "#NUM!"]]
    path = workbook(Data=[*rows, ["South", None, 3], [], ["Made by the bank"]])
    book = openpyxl.load_workbook(path)
    for cell_range in ("A1:C1", "A3:A4", "A5:B5", "A7:C7"):
        book.active.merge_cells(cell_range)
    book.save(path)
    assert cells(read_table(path)) == {
        "region": ["North", "North", "South"],
        "grade": [None, "a", "South"],
        "x": [1, None, 3],
    }


def save_ods(path, **sheets):
    """Each sheet is the XML of its rows."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    tables = "".join(f'<table:table table:name="{n}">{x}</table:table>' for n, x in sheets.items())
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {spaces}>{body}</office:document-content>"
        )
    return path


def ods_row(*cells, repeated=1):
    start = f'<table:table-row table:number-rows-repeated="{repeated}">'
    return f"{start}<table:table-cell/>{''.join(cells)}</table:table-row>"


def ods_cell(value, kind="string", **counts):
    more = "".join(f' table:number-{key.replace("_", "-")}="{n}"' for key, n in counts.items())
    more += f' office:value="{value}"' * (kind != "string")
    start = f'<table:table-cell office:value-type="{kind}"{more}>'
    return f"{start}<text:p>{value}</text:p></table:table-cell>"


def test_an_open_document_is_read_as_an_excel_workbook_is(tmp_path):
    covered, ids = "<table:covered-table-cell/>", [ods_cell(one, "float") for one in IDS]
    rates = ods_cell(0.089, "percentage", columns_repeated=2)
    rows = [
        ods_row(repeated=2),
        ods_row(*map(ods_cell, ["region", "grade", "low", "high", "loan"])),
        ods_row(ods_cell("North", rows_spanned=2), ods_cell("a"), rates, ids[0]),
        ods_row(covered, ods_cell("b"), ods_cell(0.07, "percentage", columns_repeated=2), ids[1]),
        ods_row(ods_cell("South", columns_spanned=2), covered, rates, ids[2], repeated=2),
        ods_row(repeated=1_000_000),
    ]
    notes = ods_row(ods_cell("Notes", rows_spanned=9, columns_spanned=4))
    table = read_table(save_ods(tmp_path / "book.ods", Notes=notes, Data="".join(rows)))
    assert cells(table) == {
        "region": ["North", "North", "South", "South"],
        "grade": ["a", "b", "South", "South"],
        "low": [8.9, 7, 8.9, 8.9],
        "high": [8.9, 7, 8.9, 8.9],
        "loan": [*IDS[:3], IDS[2]],
    }


def test_two_sheets_that_fit_are_a_question_whatever_their_size(workbook):
    history = [["x", "z", "bad"], *([n, n % 3, n % 2] for n in range(50))]
    codes = [["code", "meaning"], [1, "yes"]]
    reading = read_table(workbook(History=history, Codes=codes), hints=Hints(target="bad")).reading
    assert len(next(replay_file(workbook(Codes=codes, New=[["x", "z"], [1, 2]]), reading, []))) == 1
    path = workbook(New=[["x", "z"], [1, 2]], History=history, Codes=codes)
    with pytest.raises(UserError, match="each of these sheets: New, History"):
        replay_file(path, reading, ["x", "z"])
    assert len(next(replay_file(path, reading, [], Source(path="", sheet="New")))) == 1
    path = workbook(Few=[["x", "bad"], [1, 0]], History=history)
    assert read_table(path, hints=Hints(target="bad")).doubts[0].choices == ("Few", "History")


@pytest.mark.parametrize("kind", ["xport 5", "xport 8"])
def test_a_transport_file_of_two_tables_is_refused_with_their_names(write, save, kind):
    first, second = (
        write(kind, {"x": [1.0, 2.0]}, table_name=name).read_bytes() for name in ("LOANS", "PEOPLE")
    )
    # The library's own header is three records long.
    with pytest.raises(UserError, match="several tables: LOANS, PEOPLE"):
        read_table(save(first + second[240:]))
