import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from scoreline.core.errors import UserError
from scoreline.splitting.choose_inputs import UndeclaredError
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(1)
NOISE, COIN = RANDOM.normal(size=600), RANDOM.random(600) < 0.6


def checked(folder, table, task="binary", **sections):
    return (
        Study(folder, study_params(task, **sections), table).run("check").json("metrics/data.json")
    )


@pytest.mark.parametrize(
    ("task", "leak"),
    [
        ("binary", lambda y: y + 0.2 * NOISE),
        ("binary", lambda y: np.where(y == 1, "collections", "none")),
        ("binary", lambda y: np.where(y == 1, NOISE, np.nan)),
        ("binary", lambda y: np.where((y == 1) & COIN, NOISE, np.nan)),
        ("binary", lambda y: np.where((y == 1) & COIN, np.abs(NOISE), 0)),
        ("multiclass", lambda y: y.cat.codes * 7.0),
        ("multiclass", lambda y: np.where(y == "high", NOISE, np.nan)),
        ("regression", lambda y: np.exp(y / 20) * 1.21),
        ("regression", lambda y: np.where(COIN, y * 0.03, np.nan)),
        ("regression", lambda y: (y // 5).astype(str) + " band"),
    ],
)
def test_a_leak_stops_the_run_until_it_is_excluded_or_allowed(tmp_path, task, leak):
    table = synthetic_table(task).assign(later=lambda rows: leak(rows.y))
    with pytest.raises(UserError, match=r"later: .*\n.*columns\.exclude") as caught:
        checked(tmp_path, table, task)
    assert "debt" not in str(caught.value)
    assert "later" not in checked(tmp_path, table, task, columns={"exclude": ["later"]})["inputs"]
    assert "later" in checked(tmp_path, table, task, columns={"allow": ["later"]})["inputs"]


def test_a_leak_cannot_come_back_as_a_feature(tmp_path):
    table = synthetic_table().assign(later=lambda rows: rows.y + 0.1 * NOISE)
    with pytest.raises(UserError, match="doubled: "):
        checked(tmp_path, table, columns={"exclude": ["later"]}, features={"doubled": "later * 2"})


def test_nothing_made_from_a_protected_column_is_an_input(tmp_path):
    table = synthetic_table().assign(gender=lambda rows: rows.sex.map({"f": 2, "m": 1}))
    features = {
        "woman": "sex = 'f'",
        "mixed": "woman * debt",
        "from_copy": "gender * debt",
        "rich": "income > 3e4",
        "both": "rich * debt",
    }
    account = checked(tmp_path, table, features=features, columns={"protected": ["sex", "rich"]})
    assert account["inputs"] == ["income", "debt", "late", "region", "noise"]
    assert "made from sex" in account["not_inputs"]["mixed"]
    models = {"m": {"kind": "tree", "columns": ["debt", "mixed"]}}
    with pytest.raises(UserError, match="mixed cannot be an input"):
        checked(tmp_path, table, features=features, models=models)


def test_the_account_names_useless_and_copied_columns(tmp_path):
    table = synthetic_table().assign(
        same=1,
        blank=np.nan,
        rare=[1] * 3 + [0] * 597,
        debt_again=lambda rows: rows.debt,
        debt_rounded=lambda rows: rows.debt.round(2),
        area=lambda rows: "area " + rows.region,
        note=[f"called on day {number}" for number in range(600)],
    )
    account = checked(tmp_path, table)
    assert account["constant"] == ["same", "blank"]
    assert account["copies"] == {"debt_again": "debt", "area": "region"}
    assert account["near_copies"] == {"debt_rounded": "debt"}
    assert list(account["nearly_constant"]) == ["rare"]
    assert "note" in account["not_inputs"]
    assert account["rows"] == {"read": 600, "set_aside": {}, "used": 600, "train": 480, "test": 120}


@pytest.mark.parametrize(
    ("sections", "key"),
    [
        ({"models": {"m": {"kind": "tree", "columns": ["dept"]}}}, "models.m.columns"),
        ({"columns": {"labels": {"dept": "Debt"}}}, "columns.labels"),
        ({"columns": {"segments": ["dept"]}}, "columns.segments"),
        ({"report": {"facets": ["dept"]}}, "report.facets"),
        ({"decision": {"cost_fn": "dept * 2"}}, "decision.cost_fn"),
    ],
)
def test_a_misspelt_column_stops_the_run_before_any_training(tmp_path, sections, key):
    with pytest.raises(UserError, match=rf"(?s){key}.*Did you mean debt"):
        checked(tmp_path, synthetic_table(), **sections)


def test_a_lone_class_or_a_mostly_zero_outcome_does_not_hide_a_leak(tmp_path):
    classes = synthetic_table("multiclass").astype({"y": str})
    classes.loc[5, "y"] = "odd"
    claims = synthetic_table("regression").assign(y=lambda rows: rows.y * (NOISE > 0.85))
    leaky = {
        "multiclass": classes.assign(later="is " + classes.y),
        "regression": claims.assign(later=claims.y.replace(0, np.nan)),
    }
    for task, table in leaky.items():
        with pytest.raises(UserError, match="later: "):
            checked(tmp_path, table, task)


def test_a_recoding_of_a_protected_column_and_a_copy_of_a_benchmark_are_no_inputs(tmp_path):
    random, table = np.random.default_rng(2), synthetic_table()
    race, age = random.integers(0, 5, 600), random.integers(18, 80, 600)
    grade = (table.debt * 8 + random.normal(size=600)).round().clip(0, 6)
    typed = table.sex.where(random.random(600) > 0.005, "f").where(random.random(600) > 0.1)
    recodings = {
        "code": np.array([7, 3, 9, 1, 4])[race],
        "minority": race > 0,
        "title": np.where(table.sex == "m", "Mr", np.where(COIN, "Mrs", "Ms")),
        "retyped": typed,
        "maiden_years": np.where(table.sex == "f", random.integers(0, 30, 600), np.nan),
        "born": 2024 - age,
        "months": age * 12 + random.integers(0, 12, 600),
        "band": (age // 15).astype(str),
        "grade_1": 10 - grade,
    }
    table = table.assign(race=np.array(list("abcde"))[race], age=age, grade=grade, **recodings)
    table["years_at_work"] = (age - 18) * random.uniform(0.5, 1, 600)
    columns = {"protected": ["sex", "race", "age"], "benchmark": ["grade"]}
    account = checked(tmp_path, table, columns=columns)
    assert account["inputs"] == ["income", "debt", "late", "region", "noise", "years_at_work"]
    assert account["not_inputs"]["title"] == "it recodes sex, which is protected"
    assert account["not_inputs"]["grade_1"] == "it copies grade, which is a benchmark score"


WHO = np.arange(600) % 40


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("ticket", 70_000 + 3 * np.arange(600), "running number"),
        ("customer_name", [f"Customer {number}" for number in WHO], "a name"),
        ("client_no", 5000 + 7 * WHO, "an id"),
        ("paid", pd.Timestamp("2022-01-01") + pd.to_timedelta(WHO, "D"), "date_diff"),
    ],
)
def test_an_undeclared_contact_id_or_date_stops_the_run_and_either_line_settles_it(
    tmp_path, name, values, words
):
    table = synthetic_table().sort_values("income").assign(**{name: values})
    sections = {"split": {"method": "random"}}
    with pytest.raises(UserError, match=words) as caught:
        checked(tmp_path, table, columns={"exclude": ["noise"]}, **sections)
    *_, exclude, _, allow = str(caught.value).split("\nTo learn")[0].splitlines()
    assert (exclude, allow) == (f"  exclude: [noise, {name}]", f"  allow: [{name}]")
    for line in (exclude, allow):
        inputs = checked(tmp_path, table, columns=YAML().load(line), **sections)["inputs"]
        assert (name in inputs) == (line == allow) and "income" in inputs


def test_every_column_has_one_record(tmp_path):
    table = synthetic_table().assign(same=1, note=[f"called on day {n}" for n in range(600)])
    account = checked(tmp_path, table, features={"twice": "2 * debt + late"})
    records = {one.pop("name"): tuple(one.values()) for one in account["records"]}
    assert records.keys() == {*table, "twice"}
    assert records["y"] == ("file", "category", "target", "it is the target")
    assert records["sex"] == ("file", "category", "protected", "it is protected")
    assert records["same"] == ("file", "number", "left out", "it never varies")
    assert records["twice"] == ("feature", "number", "input", "")
    assert [name for name, one in records.items() if one[2] == "input"] == account["inputs"]


def test_a_mark_of_where_sex_is_unknown_is_an_input_and_allow_overrides_a_recoding(tmp_path):
    table = synthetic_table().assign(is_firm=1 * COIN)
    table["sex"] = table.sex.where(~COIN, "U")
    table["title"] = table.sex.map({"f": "Ms", "m": "Mr", "U": "Ltd"}).mask(
        NOISE > 0, "Dr " + table.sex
    )
    account = checked(tmp_path, table)
    assert "is_firm" in account["inputs"] and "recodes sex" in account["not_inputs"]["title"]
    assert "title" in checked(tmp_path, table, columns={"allow": ["title"]})["inputs"]


def test_coordinates_are_left_out_with_a_protected_postcode(tmp_path):
    random, place = np.random.default_rng(0), np.arange(600) % 150
    table = synthetic_table().assign(zip=90_000 + 7 * place, lat=random.uniform(33, 41, 150)[place])
    table["lon"] = random.uniform(-123, -116, 150)[place]
    account = checked(tmp_path, table, columns={"protected": ["zip"]})
    assert {"lat", "lon"} < account["not_inputs"].keys()


def test_the_log_names_every_column_that_is_no_input(tmp_path, capsys):
    flat = {f"flat_{k}": 1 for k in range(60)}
    checked(tmp_path, synthetic_table().assign(again=lambda rows: rows.debt, **flat))
    log = capsys.readouterr().out.partition("Not inputs:\n")[2]
    for words in ("id: it is an id", "sex: it is protected", "again: it copies debt", *flat):
        assert words in log
    assert log.count("never varies") == 1 and log.count("\n") <= 10


def test_a_date_in_any_form_is_asked_about_and_an_amount_is_not(tmp_path):
    random = np.random.default_rng(3)
    start, days = pd.Timestamp("2022-01-01"), random.integers(0, 900, (3, 600))
    applied, paid, moved = (start + pd.to_timedelta(own, unit="D") for own in days)
    dates = {
        "paid": paid,
        "cohort": moved.strftime("%Y%m").astype(int),
        "seen": 1_700_000_000 + random.integers(0, 10**7, 600),
        "clicked": 1_700_000_000_000 + random.integers(0, 10**10, 600),
    }
    amounts = {
        "price": random.integers(900, 2000, 600) * 1e6,
        "salary": random.integers(195_000, 205_000, 600),
        "built": random.integers(1950, 2020, 600),
        "last_sales": days[0] + random.normal(0, 5, 600),
    }
    table = synthetic_table().assign(applied=applied, on_book=(900 - days[0]) // 30, **amounts)
    table = table.assign(**dates, year_part=2020 + days[0] / 365)
    features = {"due": "paid + INTERVAL 30 DAY", "wait": "date_diff('day', paid, applied)"}
    with pytest.raises(UndeclaredError) as caught:
        checked(tmp_path, table, columns={"time": "applied"}, features=features)
    assert caught.value.suspects.keys() == {"cohort", "seen", "clicked", "on_book", "year_part"}
    columns = {"time": "applied", "exclude": list(caught.value.suspects)}
    account = checked(tmp_path, table, columns=columns, features=features)
    # Params use these as parts, so they are not asked about.
    assert all("it is a date" in account["not_inputs"][name] for name in ("paid", "due"))
    assert {"wait", *amounts} <= set(account["inputs"])
