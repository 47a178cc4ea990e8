import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import date

import pandas as pd
import pyarrow as pa
import pytest

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.files import delimited
from scoreline.reading.files.content import Content, Expected
from scoreline.reading.files.delimited import find_dialect
from scoreline.reading.files.stray_rows import RowFilter
from scoreline.reading.table import Hints, read_table

HEADER = "city,año,amount,paid\n"
BODY = "Bogotá,2021,10.5,yes\nLima,2022,20,no\nLima,2023,-3,yes\nCali,2024,7,no\n"
TIDY = HEADER + BODY


def content_of(path):
    return Content(path, "t.csv", Source(path="t.csv"), Expected())


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


SAVED = {
    "crlf": TIDY.replace("\n", "\r\n"),
    "cr": TIDY.replace("\n", "\r"),
    "no last line break": TIDY.rstrip(),
    "byte-order mark": TIDY.encode("utf-8-sig"),
    "utf-16": TIDY.replace(",", "\t").encode("utf-16"),
    "windows": TIDY.encode("cp1252"),
    "semicolons": TIDY.replace(",", ";").replace(".", ","),
    "declared separator": "sep=|\n" + TIDY.replace(",", "|"),
    "aligned": TIDY.replace(",", "   "),
    "padded quotes": TIDY.replace(",", ", ").replace("yes", '"yes"'),
    "last separator": TIDY.replace("\n", ",\n"),
    "last separator on rows": HEADER + BODY.replace("\n", ",\n"),
    "first separator": "".join(f",{line}\n" for line in TIDY.splitlines()),
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in (HEADER + "---,---,---,---\n" + BODY).splitlines()
    ),
    "titles": 'Sales, all shops\n"Two\nlines"\n\n' + TIDY,
    "details": "Exported:,2024-01-01\nBy:,batch\n" + TIDY,
    "comments": "# a comment, with a comma\n" + TIDY + "# the end\n",
    "fenced": f"```csv\n{TIDY}```\n",
    "groups": "Place,Figures,,\n" + TIDY,
    "merged names": "city,Figures,,paid\n,año,amount,\n" + BODY,
    "codes": "X1,X2,X3,Y\n" + TIDY,
    "units": HEADER + ",(year),EUR,\n" + BODY,
    "dashes": HEADER + ",-,-,\n" + BODY,
    "empty rows": TIDY.replace("\nLima", "\n\n,,,\n  \nLima") + "\n\n",
    "header again": TIDY.replace("Cali", HEADER + "Cali"),
    "total": TIDY + "Total,,34.5,\n",
    "short total": TIDY + "TOTAL,,34.5",
    "unlabelled total": TIDY + ",,34.5,\n",
    "subtotals": TIDY.replace("Cali", "Lima Total,,17,\nCali") + "Grand Total,,34.5,\n",
    "notes": TIDY + "\nSource: the ledger\n(4 rows affected)\n",
    "gzip": gzip.compress(TIDY.encode()),
    "bzip2": bz2.compress(TIDY.encode(), 3),
    "xz": lzma.compress(TIDY.encode()),
    "zstd": pa.compress(TIDY.encode(), "zstd", asbytes=True),
    "zip of licensees": zipped(**{"licensees.csv": TIDY, "LICENSE": "Free"}),
    "zip": zipped(**{"t.csv": TIDY, "README.txt": "About", "__MACOSX/._t.csv": "x"}),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.slow
def test_every_way_to_save_gives_the_same_table(read, replay, way):
    tidy = read(TIDY)
    table = read(SAVED[way])
    assert table.doubts == []
    pd.testing.assert_frame_equal(table.frame, tidy.frame)
    pd.testing.assert_frame_equal(replay(SAVED[way], tidy.reading), tidy.frame)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (BODY, ["column_1", "column_2", "column_3", "column_4"], 4),
        ("e,x\np,y\ne,y\np,x\n", ["column_1", "column_2"], 4),
        ("name,city\nAnn,Lima\nBob,Lima\n", ["name", "city"], 2),
        ("land,2019,2020\nPeru,5,6\nChad,7,8\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n5,6,1\n7,8,0\n", ["0", "1", "2"], 2),
        (",x\n0,5\n1,7\n", ["column_1", "x"], 2),
        ('"a","b"\n"r1",5,6\n"r2",7,8\n', ["column_1", "a", "b"], 2),
        ("full name\nAnn Lee\nBob Ray\n", ["full_name"], 2),
        ("amount\n1,5\n\n2,5\n\n", ["amount"], 3),
        ("Report,Sales\nYear,2024\n\nx,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("Week\t\n2016-01-03\t1012\n2016-01-10\t1322\n", ["week", "column_2"], 2),
        ("Weeks\n2016-01-03\t1012\n2016-01-10\t1322\n", ["column_1", "column_2"], 2),
        ("n,food\n1," + "x" * 247 + "mustard\n2,salt\n", ["n", "food"], 2),
        ("n,kind,aDUCK\n1,a,2\n", ["n", "kind", "aduck"], 1),
        ("ORCID,x\na,1\n", ["orcid", "x"], 1),
        ("a,b,c\n", ["a", "b", "c"], 0),
        ("a,b,c", ["a", "b", "c"], 0),
        ("a,b,c\n1,2\n3,4,5\n6\n", ["a", "b", "c"], 3),
        ("firm,x,y\nShell,1,a\nBP,2,b\nTotal,3,a\n", ["firm", "x", "y"], 3),
        ("loss,x\nTotal,1\nPart,2\nPart,4\nTotal,3\n", ["loss", "x"], 4),
        ("grade,x,y\nGood,1,a\nPoor,2,b\nAverage,4,\n", ["grade", "x", "y"], 3),
        ("city,x\nLima,1\nNew York City,\n", ["city", "x"], 2),
        ("k,x\na,1\nb,1\na,1\n,3\n", ["k", "x"], 4),
        ("k,x\na,1\nb,1\na,1\nTotal sales,3\n", ["k", "x"], 3),
        ("name,x\nAnn,1\n\nBob,pending\nCy,3\nDi,4\n", ["name", "x"], 4),
        ('a,note\n1,"one, two\nthree, four"\n2,x\n', ["a", "note"], 2),
        ('a,size\n1,5" nail\n2,x\n', ["a", "size"], 2),
    ],
)
def test_shapes(read, text, names, rows):
    frame = read(text).frame
    assert (list(frame), len(frame)) == (names, rows)


def test_a_faulty_first_row_is_no_header(read):
    table = read("kind,x\nboat,pending\ncar,1.5\ncar,2\nvan,3\nvan,4\n")
    assert list(table.frame) == ["kind", "x"]
    assert "row 2" in table.doubts[0].problem


def test_source_keys_overrule_what_is_found(read):
    assert len(read(TIDY, {"header": False}).frame) == 5
    assert list(read("X,Y\n1,2\n3,4\n", {"header": 2}).frame) == ["1", "2"]
    assert list(read(BODY, {"names": list("abcd")}).frame) == list("abcd")
    assert list(read("a:b\n1:2\n", {"separator": ":"}).frame) == ["a", "b"]
    polish = read("m,n\nŁódź,1\n".encode("cp1250"), {"encoding": "cp1250"})
    assert polish.frame["m"].tolist() == ["Łódź"]


@pytest.mark.parametrize(
    ("content", "source", "message"),
    [
        ("", {}, "is empty"),
        (TIDY + "Lima,2025,1,5,no\n", {}, "row 6: found 5 cells"),
        ("a,b\n1,2,5\n2,3,5\n3,4,5\n", {}, "row 2: found 3 cells"),
        (TIDY + "Lima,20", {}, "row 6: the file stops in the middle"),
        (TIDY.replace("20,no", '20,"no'), {}, "row 3: a quote opens"),
        (TIDY.replace("Lima,2022", '"Lima,2022'), {}, "row 3: a quote opens"),
        (gzip.compress(TIDY.encode())[:-12], {}, "cut short"),
        (zipped(a=TIDY, b=TIDY), {}, "holds a, b"),
        (b"PAR1\x15\x04 and no more", {}, "cut short"),
        ('[{"a": 1}, {"a"', {}, "is JSON"),
        ('{"a": {"0": 1, "1": 2}}', {}, "no whole list of cases"),
        ('{"old": [{"a": 1}], "new": [{"a": 1}]}', {}, "no whole list of cases"),
        ('{\n "a": 1\n}', {}, "no whole list of cases"),
        (gzip.compress(b"t.csv".ljust(257, b"\0") + b"ustar\x0000"), {}, "is a tar archive"),
        (gzip.compress(b"X\n\0\0\0\x03"), {}, "is an R data file"),
        (b"ARROW1\0\0", {}, "is an Arrow or Feather file"),
        (zipped(**{"[Content_Types].xml": "", "word/document.xml": ""}), {}, "word/document.xml"),
        ("<!DOCTYPE html><p>Sign in</p>", {}, "web page"),
        (bytes(range(256)) * 9, {}, "not text"),
        (TIDY.encode("cp1252"), {"encoding": "utf-8"}, "source.encoding"),
        (TIDY, {"encoding": "klingon"}, "not a known encoding"),
        (TIDY, {"separator": "::"}, "one character"),
        (TIDY, {"header": 9}, "that row is empty"),
        (BODY, {"names": ["a"]}, "source.names lists 1"),
        ("a," * limits.COLUMNS + "a\n", {}, "the limit is 5,000"),
        (TIDY + BODY * 50 + "x" * 1_000_001 + ",1,2,no\n", {}, "row 206: a cell is longer"),
        (gzip.compress(b"x" * 20_000_000), {}, "row 1: a cell is longer"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused(read, content, source, message):
    with pytest.raises(UserError, match=message):
        read(content, source)


def test_a_guessed_code_page_is_told_with_what_it_gives(read, capsys):
    text = "m,n\nPoznań,1\nKraków,2\n"
    read(text)
    read(text.encode("cp1250"), {"encoding": "cp1250"})
    assert capsys.readouterr().err == ""
    label = read(text.encode("cp1250")).frame["m"][0]
    told = capsys.readouterr().err
    assert f'"{label}"' in told
    assert "source.encoding" in told


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *[("cp1252", words) for words in ("£120 £85", "£1 €2", "£1 ½", "£1 café", "José Muñoz")],
        ("cp1250", "Łódź Kraków Poznań Gdańsk"),
        ("cp1250", "Plzeň Budějovice Děčín"),
        ("cp1251", "да нет"),
        ("cp1254", "Kadın Erkek"),
        ("gbk", "男 女"),
        ("gbk", "76.76平米 335万"),
        ("cp932", "東京 大阪 名古屋"),
        ("utf-16-le", "да нет"),
        ("utf-32", "да нет"),
    ],
)
@pytest.mark.parametrize("rows", [4, 200])
def test_encodings_are_told_apart(save, encoding, words, rows):
    labels = words.split()
    lines = [f"{n},Home improvement,{labels[n % len(labels)]}\n" for n in range(rows)]
    text = "id,purpose,value\n" + "".join(lines)
    assert "".join(content_of(save(text.encode(encoding))).lines()) == text


def test_a_long_cell_is_read_and_the_limit_of_the_csv_module_left_alone(read):
    assert len(read("a,b\n1," + "x" * 200_000 + "\n2\n3,y\n").frame) == 3
    assert csv.field_size_limit() == 131072


@pytest.mark.parametrize("labels", [["€3", "12 €"], ["да", "да"], ["Łódź", "Bogotá"]])
def test_utf_8_is_never_taken_for_a_code_page(read, labels):
    text = "n;x\n" + "".join(f"{n};{labels[n % 2]}\n" for n in range(60))
    assert read(text).account.layout["encoding"] == "utf-8"


def test_a_line_break_in_a_cell_may_fall_between_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 100)
    frame = read('"n","note"\n' + "1,plain\n" * 300 + '2,"one\ntwo"\n' * 300).frame
    assert frame["note"].value_counts().to_dict() == {"plain": 300, "one two": 300}


@pytest.mark.parametrize("first", ["Consumer", "#1001"])
def test_ordinary_rows_are_not_looked_at_one_by_one(read, monkeypatch, first):
    looks = []
    monkeypatch.setattr(RowFilter, "_kind", lambda _, row: looks.append(row) or 0)
    assert len(read("kind,x\n" + f"{first},1\n" * 50).frame) == 50
    assert len(looks) == 1


def test_a_long_column_of_references_is_text(read, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 1000)
    table = read("ref,pay\n" + "".join(f"LN-{n},${n}\n" for n in range(3000)))
    assert [rule.type for rule in table.reading.columns] == ["text", "number"]
    assert table.frame.iloc[-1].tolist() == ["LN-2999", 2999]


def test_unpacked_size_is_limited(read, workbook, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_SOURCE_BYTES", 50)
    monkeypatch.setattr(limits, "UNPACKED_WORKBOOK_BYTES", 50)
    for content in (SAVED["gzip"], SAVED["zip"], workbook(a=[[1]]).read_bytes()):
        with pytest.raises(UserError, match="unpacks to more than the limit"):
            read(content)


def test_a_workbook_reads_as_it_is_shown(workbook):
    rows = [
        ["Loans"],
        [],
        [None, "day", "amount", "rate", "zip"],
        [None, date(2024, 1, 2), 1.234, 0.089, "00123"],
        [None, "13/01/2024", "2,5", 0.01234, 90210],
        [None, "Total", 3.734],
    ]
    formats = {"D4": "0.00%", "D5": "0.0%"}
    table = read_table(workbook(formats, About=[["Read me"], ["Some words"]], Data=rows))
    assert table.frame.astype(str).to_dict("list") == {
        "day": ["2024-01-02", "2024-01-13"],
        "amount": ["1.234", "2.5"],
        "rate": ["8.9", "1.234"],
        "zip": ["00123", "90210"],
    }


def test_two_sheets_of_data_are_asked_about(workbook):
    path = workbook(Old=[["x", "y"], [1, 2]], New=[["x", "z"], [3, 4]])
    (doubt,) = read_table(path).doubts
    assert (doubt.key, doubt.choices) == ("source.sheet", ("Old", "New"))
    assert read_table(path, Source(path="", sheet="new")).frame["x"].tolist() == [3]
    assert read_table(path, hints=Hints(target="z")).doubts == []
    with pytest.raises(UserError, match="Did you mean New"):
        read_table(path, Source(path="", sheet="Neww"))


def test_parquet_types(tmp_path):
    frame = pd.DataFrame(
        {
            "flag": [True, None],
            "at": pd.to_datetime(["2024-01-01 01:00", None]).tz_localize("Europe/Paris"),
            "kind": pd.Categorical(["a", "A"]),
            "digits": ["1.5", "2"],
            "nothing": [None, None],
            "list": [[1], [2]],
        },
        index=[7, 3],
    )
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    types = ["category", "date", "category", "number", "number", "category"]
    assert [rule.type for rule in table.reading.columns] == types
    assert table.frame.iloc[0, :4].tolist() == ["true", pd.Timestamp("2024-01-01"), "a", 1.5]


def test_speech_in_a_quoted_cell_is_no_padding(save):
    def is_padded(text):
        return find_dialect(content_of(save(text))).padded

    assert not is_padded('n,said\n1,"He said, ""no"""\n2,"Yes, "\n')
    assert is_padded('n,said\n1,"He said, ""no"""\n2, "Yes, do"\n')
