"""The query reads a table's cells as Python reads the same cells in a frame."""

import random
import sqlite3
import unicodedata

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

from scoreline.cli.model_commands import export
from scoreline.core.errors import UserError
from scoreline.core.names import category_key
from scoreline.reading.rules import ColumnRule, Reading
from scoreline.scoring.sql.source import _keys, read_column
from scoreline.scoring.sql.writer import Writer
from tests.databases import database  # noqa: F401
from tests.frames import replay_frame
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow

MISSING = ["-999", "Sin dato", "9999-12-31"]
LABELS = {
    "places": [
        *("New York", "São Paulo", "Gießen", "İzmir", "Αθήνας", "Йошкар-Ола", "Иошкар-Ола"),
        *("서울", "ガス", "Null", "Acme Inc.", "O'Hare {0}", "1½ baths", "Łódź", "L’Aquila"),
    ],
    "answers": ["Sí", "No"],
    "regions": ["NA", "EU"],
    "codes": ["0", "1", "-2", "10", "1.5", "00501", "07", "7", "01.50", "0-0.50", "3+"],
    "padded": ["7", "007", "0007", "0", "00", "0.5", "00.5", "001"],
}
PLAIN = [
    *("Lima", "NEW YORK", "NULL", "nULL", "", " ", "N/A", "NA", "na", "-", "SIN DATO", "yes"),
    *("TRUE", "0", "1.00", "f", "501", "501.0", "100", "7.0", "0.0", "-2.000", "Giessen", None),
    *("L'Aquila", "2.5", "-0.25", "1.000", "10-20", "7-7"),
]
OTHERS = [
    *("\tNULL ", " SIN  DATO", "Да", "010", "007", "07.0", "1.50", "1.05", "0-0.5", "-999.0"),
    *("ＥＵ", "1e1", "+1", "1,5", "(2)", "2-", "1.", ".50", "-0", "-02", "'7", "Acme Inc", "EU."),
    *("O’Hare {0}", "L‘AQUILA", "–2", "٧", "ﬁne", "ｶﾞｽ"),
]


def in_sql(database, rule, cells, source="cases"):  # noqa: F811
    database.load(pd.DataFrame({"place": range(len(cells)), "x": cells}))
    sql = Writer(database.dialect)
    columns = {"place": sql.name("place"), "x": read_column(sql, "x", rule, MISSING, [])}
    return database.query(sql.select(columns, source)).sort_values("place")["x"]


def in_python(rule, cells):
    return replay_frame(pd.DataFrame({"x": cells}), Reading(columns=[rule], missing=MISSING), []).x


def retyped(label, draw):
    """The label as somebody else might have typed or exported it."""
    text = "".join(draw.choice([str.upper, str.lower])(char) for char in label)
    text = text.replace(" ", draw.choice([" ", "  ", "     ", "\xa0", " \t"]))
    text += draw.choice(["", "."]) * label[-1].isalpha()
    text = unicodedata.normalize(draw.choice(["NFC", "NFD"]), text)
    text = draw.choice(["{}", "{}", '="{}"']).format(text)
    return draw.choice(["", "  ", "\ufeff"]) + text + draw.choice(["", " ", "\r\n", "\u200b"])


def keys_in_python(rule, cells):
    return [None if pd.isna(x) else category_key(x) for x in in_python(rule, cells)]


def keys_in_sql(database, rule, cells):  # noqa: F811
    return [None if pd.isna(x) else x for x in in_sql(database, rule, cells)]


def category(labels):
    return ColumnRule(name="x", header="x", type="category", spellings={x: x for x in labels})


@pytest.mark.parametrize("kind", LABELS)
def test_known_and_plain_spellings_find_the_label_that_python_finds(database, kind):  # noqa: F811
    labels = LABELS[kind]
    cells = [*labels, *(f" {label} " for label in labels), *PLAIN]
    assert keys_in_sql(database, category(labels), cells) == keys_in_python(category(labels), cells)


@pytest.mark.parametrize("kind", LABELS)
def test_any_other_spelling_is_read_as_in_python_or_stops(database, kind):  # noqa: F811
    labels, draw = LABELS[kind], random.Random(0)
    rule = category(labels)
    cells = [*(retyped(label, draw) for label in labels), *OTHERS]
    for cell, expected in zip(cells, keys_in_python(rule, cells), strict=True):
        try:
            found = keys_in_sql(database, rule, [cell])
        except (duckdb.Error, sqlite3.Error, psycopg.Error) as error:
            assert "x: expected a spelling from training" in str(error)
        else:
            assert found == [expected], cell


@pytest.mark.parametrize("kind", ["places", "answers"])
def test_labels_that_the_model_file_does_not_name_are_read(database, kind):  # noqa: F811
    """Such are rare labels, new ones, and a related table's keys."""
    rule = category(LABELS[kind])
    cells = [
        *("Malmö", "SÃO PAULO", "STRAßE", "Dvůr  Králové", "Côte d’Or", "Beta Ltd.", "S.A.", "5."),
        *(
            "ЙОШКАР-ОЛА",
            "Клиент-17",
            "ДА",
            "ΑΘΉΝΑΣ",
            "İSTANBUL",
            "Đà Nẵng",
            "東京",
            "부산",
            "ガイド",
        ),
        *("القاهرة", "€5–€9", "Acme Inc", "etc..", "SÍ"),
    ]
    assert keys_in_sql(database, rule, cells) == keys_in_python(rule, cells)


def test_every_letter_that_the_query_takes_gets_its_key(database):  # noqa: F811
    cells = ["".join(list(_keys())[start::40]) for start in range(40)]
    assert keys_in_sql(database, category([]), cells) == keys_in_python(category([]), cells)


@pytest.mark.parametrize("cells", [[1, 501, 7, -2, -7, 99], [1.0, 1.5, 10.0, 3.0], [True, False]])
def test_a_typed_column_finds_its_labels(database, cells):  # noqa: F811
    rule = category(["Yes", "No"] if cells[0] is True else LABELS["codes"])
    assert keys_in_sql(database, rule, cells) == keys_in_python(rule, cells)


def rate(**more):
    return ColumnRule(name="x", header="Rate", type="number", unit="%", sizes=(5, 25), **more)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([12.5, 7, 0.6, 0, None, -999, np.inf], [12.5, 7, 0.6, 0, None, None, None]),
        ([7, 12], [7, 12]),
        (["12.5%", " 7 %", "0.3%", "", "n.a.", None, "8"], [12.5, 7, 0.3, None, None, None, 8]),
    ],
)
def test_per_cent_is_on_the_scale_of_training(database, cells, expected):  # noqa: F811
    for found in (in_sql(database, rate(), cells), in_python(rate(), cells)):
        found = found.astype(float).replace(np.inf, np.nan)
        np.testing.assert_array_equal(found, np.array(expected, float))


def test_single_precision_is_read_by_its_digits(database):  # noqa: F811
    source = "(SELECT place, CAST(x AS REAL) AS x FROM cases) AS short"
    assert in_sql(database, rate(), [7.1, 12.3], source).tolist() == [7.1, 12.3]


def test_per_cent_with_a_decimal_comma(database):  # noqa: F811
    assert in_sql(database, rate(convention=","), ["12,5%", "7%"]).tolist() == [12.5, 7]
    with pytest.raises(Exception, match=r"Rate: expected a plain number, but found 1\.250%"):
        in_sql(database, rate(convention=","), ["1.250%"])


@pytest.mark.parametrize("cells", [[0.4], [0.125, 12.5]])
def test_a_number_that_fits_only_as_a_fraction_stops_the_query(database, cells):  # noqa: F811
    with pytest.raises(UserError, match="looks like a fraction"):
        in_python(rate(), cells)
    with pytest.raises(Exception, match="Rate: in training this was per cent"):
        in_sql(database, rate(), cells)


@pytest.mark.parametrize("cell", ["8.9%", "1,200", "lots"])
def test_text_that_is_no_plain_number_is_never_a_quiet_blank(database, cell):  # noqa: F811
    with pytest.raises(Exception, match=cell):
        in_sql(database, ColumnRule(name="x", header="x", type="number"), ["0.1", cell])


@pytest.mark.parametrize("rule", [{"convention": ","}, {"thousands": True}])
def test_text_that_may_be_grouped_in_thousands_stops(database, rule):  # noqa: F811
    rule = ColumnRule(name="x", header="x", type="number", **rule)
    assert in_sql(database, rule, [1.125]).tolist() == [1.125]
    with pytest.raises(Exception, match=r"x: expected a plain number, but found 1\.125"):
        in_sql(database, rule, ["1.125"])


DATE = ColumnRule(name="x", header="x", type="date")


@pytest.mark.parametrize("cell", ["31/01/2024", "2024", "45322", "now", "2024-02-30"])
def test_text_that_is_no_date_is_never_a_quiet_blank(database, cell):  # noqa: F811
    with pytest.raises(Exception, match=rf"found {cell}|VARCHAR|text\) does not exist"):
        in_sql(database, DATE, [cell])


def test_a_date_that_is_a_code_for_unknown_is_a_blank(database):  # noqa: F811
    cells = np.array(["1970-01-02", "9999-12-31", "NaT"], "datetime64[us]")
    assert in_python(DATE, cells).isna().tolist() == [False, True, True]
    np.testing.assert_array_equal(in_sql(database, DATE, cells), [86_400, np.nan, np.nan])


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_the_check_keeps_the_scale_that_the_files_signs_gave(tmp_path, capsys, dialect):
    table = synthetic_table()
    table["rate"] = [f"{5 + at % 200 / 10:.1f}%" for at in range(len(table))]
    params = study_params(models={"logistic": {"kind": "logistic"}})
    study = Study(tmp_path, params, table).run("decide")
    table.head(2).assign(rate=["0.1%", None]).to_csv(tmp_path / "low.csv", index=False)
    export(study.model_path, dialect, check=tmp_path / "low.csv")
    printed = capsys.readouterr()
    assert '"rate": number, per cent' in printed.out and "Checked 2 rows" in printed.err
