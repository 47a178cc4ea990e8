import pytest

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.names import category_key
from scoreline.reading.table import Hints


def labels(table):
    return table.frame["x"].astype(object).fillna("<blank>").tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Bogotá", "BOGOTA", " bogota ", "Bogota\u0301", "Bogotá."], ["Bogotá"] * 5),
        (["TRUE", "True", "false"], ["true", "true", "false"]),
        (["None", "Low", "NA", "?"], ["None", "Low", "<blank>", "<blank>"]),
        (["NA", "EU", "APAC"], ["NA", "EU", "APAC"]),
        (["NA", "YES", "NO"], ["<blank>", "YES", "NO"]),
        (["NA", "EMEA", "Japan"], ["NA", "EMEA", "Japan"]),
        (["NA", "HIGH", "LOW", "#REF!"], ["<blank>", "HIGH", "LOW", "<blank>"]),
        (["+", "-", "+"], ["+", "-", "+"]),
        (["a", "-", "unknown"], ["a", "<blank>", "unknown"]),
    ],
)
def test_one_spelling_for_each_label(column, cells, expected):
    assert labels(column(cells)) == expected


def test_spellings_are_kept_and_counted(column):
    table = column(["Lima", "Lima", "LIMA", "n/a"])
    rule = table.reading.columns[1]
    assert (rule.spellings, rule.blanks) == ({"LIMA": "Lima", "Lima": "Lima"}, ["n/a"])
    assert table.account.columns["x"].changed == {"respelt": 1, "unknown": 1}


def test_a_class_is_a_label_and_an_amount_a_number(column):
    assert labels(column(["1", "1.0", "2"], target="X", task="binary")) == ["1", "1", "2"]
    assert category_key("1.0") == category_key(1) == category_key(1.0)
    assert column(["a", "b"], target="x", task="regression").doubts


def test_ids_are_left_alone_and_stay_out_of_the_rules(column):
    table = column(["007", "Ab", "AB", "17.0", '="08"'], id=["x"])
    assert labels(table) == ["007", "Ab", "AB", "17", "08"]
    assert table.frame["x"].dtype == "str"
    assert "007" not in table.reading.model_dump_json()


def test_free_text_and_too_many_levels_are_text(column, monkeypatch):
    assert column([f"Person {n}" for n in range(60)]).frame["x"].dtype == "str"
    shops = [f"shop {n % 3000}" for n in range(6000)]
    assert len(column(shops).frame["x"].cat.categories) == 3000
    monkeypatch.setattr(limits, "CATEGORIES", 2999)
    assert column(shops).frame["x"].dtype == "str"


@pytest.mark.parametrize("cell", ["", "--", "NA"])
def test_an_all_blank_column_is_kept(column, cell):
    assert column([cell] * 3).frame["x"].isna().all()


def test_odd_and_repeated_names(read):
    header = 'Score_B,Score_B,score b 2,"a ""b"" [c]",select,2nd,доход,,_row,%'
    assert list(read(f"{header}\n{','.join('1357924680')}\n").frame) == [
        *("score_b", "score_b_3", "score_b_2", "a_b_c", "select", "2nd", "доход"),
        *("column_8", "row", "column_10"),
    ]


@pytest.mark.parametrize("name", ["PAY_0", "pay_0", "pay_1"])
def test_a_renamed_column_answers_to_each_name(read, name):
    table = read("PAY_0,b\n1,2\n", rename={"PAY_0": "pay_1"}, types={name: "category"})
    assert table.frame["pay_1"].tolist() == ["1"]
    assert Hints().in_file([name], table.reading.headers, "columns.exclude") == ["pay_1"]


def test_hints_about_features_wait_for_them(read):
    table = read("a,b\n1,2\n", types={"band": "category"}, target="band", derived=["band"])
    assert list(table.frame.dtypes) == ["float64"] * 2


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"types": {"incme": "number"}}, "Did you mean income"),
        ({"types": {"income": "numeric"}}, "Did you mean number"),
        ({"rename": {"income": "age"}}, 'another column is called "age"'),
    ],
)
def test_faulty_hints(read, hints, message):
    with pytest.raises(UserError, match=message):
        read("income,age\n1,2\n", **hints)


def test_curly_quotes_and_long_dashes_find_their_label(column, replay):
    reading = column(["Côte d'Azur", "Nord–Est"]).reading
    found = replay("n,x\n1,Côte d’Azur\n2,Nord-Est\n", reading)["x"]
    assert found.tolist() == ["Côte d'Azur", "Nord–Est"]
