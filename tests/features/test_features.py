import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from scoreline.core.errors import UserError
from scoreline.features.features import Features, compile_features, evaluate
from scoreline.features.sql.engine import connect
from tests.support import ROOT

TABLE = pd.DataFrame(
    {
        "_row": [1, 2, 3],
        "id": pd.array(["007", "008", "009"], dtype="str"),
        "bill": [50.0, 30.0, np.nan],
        "limit": [100.0, 0.0, 10.0],
        "late": [1.0, 98.0, 2.0],
        "education": pd.Categorical(["1", "5", None]),
        "30_days": [1.0, 2.0, 3.0],
        "доход": [4.0, 5.0, 6.0],
        "monthly_income": [7.0, 8.0, 9.0],
        "bad": pd.Categorical(["0", "1", "0"]),
    }
)


def compiled(expressions, **settings):
    return compile_features(expressions, TABLE, target="bad", **settings)


def values(sql, **settings):
    column = compiled({"x": sql}, **settings).apply(TABLE)["x"]
    return column.astype(object).where(column.notna(), None).tolist()


def test_features_are_added_in_order_and_replace_in_place():
    recode = "CASE WHEN education IN (0, 5, 6) THEN 'Other' ELSE education END"
    features = compiled(
        {
            "Used Share": 'bill / "limit"',
            "bill": "bill * 2",
            "next": "bill + 1",
            "education": recode,
        }
    )
    given = TABLE.set_axis([9, 9, 4])
    before = given.copy()
    found = features.apply(given)
    pd.testing.assert_frame_equal(given, before)
    assert list(found) == [*TABLE, "used_share", "next"]
    assert list(found.index) == [9, 9, 4]
    np.testing.assert_array_equal(found["used_share"], [0.5, np.nan, np.nan])
    np.testing.assert_array_equal(found["next"], [101, 61, np.nan])
    assert found["education"].array.equals(pd.Categorical(["1", "Other", None]))


def test_columns_are_found_by_any_of_their_names():
    assert values('"30_days" + Доход + MonthlyIncome + "Monthly Income"') == [19, 23, 27]
    assert values("DELAY_0 + delay_0", headers={"DELAY_0": "late"}) == [2, 196, 4]
    assert values("id = '007'") == [1, 0, 0]


def test_special_codes_are_missing():
    assert values("late + 1", special={"Late": [96, 98]}) == [2, None, 3]
    assert values("sum(late, 1)", special={"late": [98]}) == [2, 1, 3]
    with pytest.raises(UserError, match="late IS NULL"):
        values("late IN (96, 98)", special={"late": [96, 98]})


def test_a_feature_typed_as_a_category_is_one_to_later_features():
    features = compiled({"band": "bill / 20", "top": "band = '2.5'"}, types={"Band": "category"})
    found = features.apply(TABLE)
    assert list(found["band"].cat.categories) == ["1.5", "2.5"]
    np.testing.assert_array_equal(found["top"], [1, 0, np.nan])


def test_a_label_that_training_never_saw_still_matches_in_any_spelling():
    features = compiled({"x": "education = 'medellin'"})
    later = pd.DataFrame({"education": pd.Categorical(["MEDELLÍN", "1"])})
    assert features.apply(later)["x"].tolist() == [1, 0]


def test_a_label_that_no_row_has_is_pointed_out(capsys):
    compiled({"x": "education IN (1, 6, 'other')"})
    assert capsys.readouterr().err == (
        """params.yaml: features.x: no row has 'other' in "education". Its labels: 1, 5.\n"""
    )


def test_sources_follow_replacement_and_reuse():
    features = compiled({"early": "bill", "bill": "late * 2", "both": 'bill + "limit"', "one": "1"})
    assert features.sources(["early"]) == {"bill"}
    assert features.sources(["bill", "education"]) == {"late", "education"}
    assert features.sources(["both", "one"]) == {"late", "limit"}
    found = features.only(["both", "limit"]).apply(TABLE[["late", "limit"]])
    assert found["both"].tolist() == [102, 196, 14]


def test_adding_sees_features_and_their_special_codes():
    features = compiled({"bill": "bill * 2"}, special={"late": [98]})
    featurized, sql = features.apply(TABLE), "0.5 * bill + late"
    costed = features.adding("_cost", sql, featurized, "decision.cost_fn")
    np.testing.assert_array_equal(costed.apply(TABLE)["_cost"], [51, np.nan, np.nan])
    alone = features.emptied().adding("_cost", sql, featurized, "decision.cost_fn")
    np.testing.assert_array_equal(alone.apply(featurized)["_cost"], [51, np.nan, np.nan])
    with pytest.raises(UserError, match=r"decision\.cost_fn: .* number is needed"):
        features.adding("_cost", "'high'", featurized, "decision.cost_fn")


def test_evaluate_gives_conditions_as_numbers():
    np.testing.assert_array_equal(evaluate("bill > 40", TABLE, "split.where"), [1, 0, np.nan])
    np.testing.assert_array_equal(evaluate("3", TABLE, "decision.cost_fn"), [3, 3, 3])


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_types_do_not_depend_on_the_number_of_rows(rows):
    features = compiled({"n": "NULL", "c": "left(id, 9)", "d": "DATE '2024-01-01' + late"})
    found = features.apply(TABLE[:rows])
    assert [str(found[name].dtype) for name in "ncd"] == ["float64", "category", "datetime64[us]"]
    assert len(found) == rows


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("bil + 1", "Did you mean bill?"),
        ("sqr(bill)", "Did you mean sqrt?"),
        ("BAD + 1", "is the target"),
        ("_row", "not a known column"),
        ("random()", "not a known function"),
        ("read_text('params.yaml')", "not a known function"),
        ("current_date", "is not allowed"),
        ("(SELECT 1)", "is not allowed"),
        ("bill IN (SELECT 1)", "is not allowed"),
        ("columns('.*')", "not"),
        ("#2", "not"),
        ("*", "is not allowed"),
        ("given.bill", "is not a known column"),
        ("abs(x -> x)", "is not allowed"),
        ("sum(bill) OVER ()", "is not allowed"),
        ("$1", "is not allowed"),
        ("DROP TABLE given", "is not allowed"),
        ("1; 2", "exactly one"),
        ("", "exactly one"),
        ("bill +", "not valid SQL"),
        ("'open", "not closed"),
        ("bill late", "out of place"),
        ("mean(bill)", "use history"),
        ("abs(bill, 1)", "takes 1 argument"),
        ("id * 2", '"id" is a category, but a number is needed'),
        ("bill = 'high'", "a number is needed"),
        ("year(bill)", "a date is needed"),
        ("DATE '01/02/2024'", "is not a date"),
        ("DATE '2024-01-01' + INTERVAL '5'", "an INTERVAL is in days"),
        ("date_diff('s', DATE '2024-01-01', DATE '2024-01-02')", "second, month"),
        ("p1..3 + 1", "several columns"),
        ("sum(p3..1)", "must rise"),
        (f"sum(p1..4000{' + 1' * 20})", "too large"),
        ("1e999", "must lie between"),
        pytest.param("(" * 2000 + "1" + ")" * 2000, "nested too deeply", id="deep"),
        pytest.param("1+" * 20_000 + "1", "at most", id="long"),
    ],
)
def test_refusals_name_the_key_and_the_cause(sql, message):
    with pytest.raises(UserError) as refusal:
        compiled({"x": sql})
    assert str(refusal.value).startswith("params.yaml: features.x: ")
    assert message in str(refusal.value)


@pytest.mark.parametrize("names", [["bad"], ["A b", "a_b"], ["%"]])
def test_bad_names_are_refused(names):
    with pytest.raises(UserError, match="Rename it"):
        compiled(dict.fromkeys(names, "1"))


def test_long_sums_and_long_chains_stay_small():
    assert values(" + ".join(["late"] * 1500)) == [1500, 147_000, 3000]
    chain = {"x0": "late", **{f"x{at + 1}": f"x{at} * x{at} / x{at}" for at in range(40)}}
    assert compiled(chain).apply(TABLE)["x40"].tolist() == [1, 98, 2]


def test_stored_sql_text_is_never_run_and_stored_steps_are_checked():
    stored = json.loads(compiled({"x": "late + 1"}).model_dump_json())
    stored["features"][0]["sql"] = "random()"
    assert Features.model_validate(stored).apply(TABLE)["x"].tolist() == [2, 99, 3]
    last = stored["program"]["steps"][-1]
    for damage in ({"operation": "random()"}, {"operands": [0, 99]}, {"operation": "like"}):
        stored["program"]["steps"][-1] = last | damage
        with pytest.raises(ValidationError):
            Features.model_validate(stored)


def test_the_engine_has_no_files_and_cannot_be_given_any(tmp_path):
    (tmp_path / "mine.csv").write_text("a\n1\n")
    for sql in (f"FROM read_csv('{tmp_path}/mine.csv')", "SET enable_external_access = true"):
        with pytest.raises(duckdb.Error):
            connect().execute(sql)


def test_the_engine_cannot_read_a_file_named_like_its_database(tmp_path):
    (tmp_path / ":memory:.wal").write_text("mine")
    query = f"FROM read_text('{tmp_path}/:memory:.wal')"
    code = f"from scoreline.features.sql.engine import connect; connect().execute({query!r})"
    path = {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=path, capture_output=True)
    assert b"Permission Error" in done.stderr


def test_rows_shared_among_threads_keep_their_order():
    frame = pd.DataFrame({"x": np.arange(70_001.0)})
    found = compile_features({"y": "2 * x", "t": "if(x > 5, 'a', NULL)"}, frame).apply(frame)
    assert found.y.equals(2 * frame.x) and found.t.isna().equals(frame.x <= 5)


def test_threads_do_not_mix_their_rows():
    features = compiled({"x": "late * 2"})
    frames = [pd.DataFrame({"late": [float(at)] * (1 + at % 2)}) for at in range(60)]
    with ThreadPoolExecutor(4) as pool:
        found = [frame["x"][0] for frame in pool.map(features.apply, frames)]
    assert found == list(range(0, 120, 2))


def test_replay_needs_no_parser_and_no_features_need_no_database():
    script = f"""
import sys, pandas as pd
from scoreline.features.features import Features, compile_features
from scoreline.features.history import History
frame = pd.DataFrame({{"late": [1.0]}})
History().apply(compile_features({{}}, frame).apply(frame))
assert "duckdb" not in sys.modules
Features.model_validate_json({compiled({"x": "late"}).model_dump_json()!r}).apply(frame)
assert "sqlglot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
