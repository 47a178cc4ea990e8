"""Every operator and function: values worked by hand, and the same in all three databases."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.features.features import compile_features
from scoreline.features.sql.functions import FUNCTIONS
from scoreline.features.sql.operations import OPERATIONS
from scoreline.features.sql.program import held
from scoreline.features.sql.query import Query
from tests.databases import database  # noqa: F401

ROW = pd.DataFrame(
    {
        "a": [7.0],
        "b": [-2.0],
        "zero": [0.0],
        "blank": [np.nan],
        "p1": [1.0],
        "p2": [np.nan],
        "p3": [5.0],
        "city": pd.Categorical(["Bogotá Norte"]),
        "code": pd.Categorical(["5"], categories=["1", "5", "10"]),
        "owner": pd.Categorical(["true"], categories=["false", "true"]),
        "opened": pd.to_datetime(["2023-12-31 18:00"]).as_unit("us"),
        "seen": pd.to_datetime(["2024-03-01"]).as_unit("us"),
    }
)
WORKED = {
    "a + b - 1": 4,
    "(a IS TRUE) + (zero IS FALSE) + (blank IS NOT TRUE) + (b IS FALSE)": 3,
    "CAST(a / 3 AS DECIMAL(5)) + CAST(a / 3 AS DECIMAL)": 4.333,
    "EXTRACT(dow FROM seen) + EXTRACT(dayofweek FROM opened)": 5,
    "opened = '2023-12-31T13:00-05:00'": 1,
    "-a * b": 14,
    "a / 2": 3.5,
    "7 / 2": 3.5,
    "a / zero": None,
    "a // b": -3,
    "a % b": 1,
    "mod(-a, 2)": -1,
    "a % zero": None,
    "a ^ 2 + pow(b, 3)": 41,
    "power(b, 0.5)": None,
    "power(zero, b)": None,
    "power(zero, zero)": 1,
    "power(a, 1000)": None,
    "power(a, -1000)": 0,
    "a * 1e99 * 1e99 * 1e99 * 1e99": None,
    "a / 1e99 / 1e99 / 1e99 / 1e99": 0,
    "exp(a * 1000)": None,
    "exp(b * 1000)": 0,
    "exp(1)": math.e,
    "ln(a)": math.log(7),
    "ln(zero)": None,
    "ln(0)": None,
    "sqrt(b)": None,
    "sqrt(a + 2)": 3,
    "floor(log10(1000))": 3,
    "log(100) + log2(8) + log(a, 49)": 7,
    "abs(b) + sign(b)": 1,
    "floor(a / b)": -4,
    "ceil(a / b) + ceiling(0.1)": -2,
    "trunc(a / b)": -3,
    "round(2.5) * 10 + round(a / b)": 26,
    "round(0.49999999999999994)": 0,
    "round(a / 3, 2)": 2.33,
    "round(a * 25, -1)": 180,
    "CAST(2.5 AS INTEGER)": 3,
    "(a / 3)::DECIMAL(9, 1)": 2.3,
    "greatest(a, blank, b)": 7,
    "least(a, blank, b)": -2,
    "greatest(blank, p2)": None,
    "sum(p1..3)": 6,
    "sum(blank, p2)": None,
    "sum(p1..3 > 1)": 1,
    "mean(p1..3) + avg(a, b)": 5.5,
    "mean(p1..2 / p2..3)": None,
    "stddev(p1..3)": math.sqrt(8),
    "stddev(p1..2)": None,
    "count(p1..3, city)": 3,
    "(a > 0) + (b > 0) + (a >= 7) + (b <= -2) + (a <> b)": 4,
    "blank > 0": None,
    "blank > 0 OR a > 0": 1,
    "blank > 0 AND NOT a > 0": 0,
    "a BETWEEN 1 AND 7": 1,
    "a NOT IN (1, 2)": 1,
    "blank IS NULL AND a IS NOT NULL": 1,
    "(blank > 0) IS TRUE": 0,
    "blank IS DISTINCT FROM a": 1,
    "blank IS NOT DISTINCT FROM p2": 1,
    "coalesce(blank, b) + ifnull(a, 1)": 5,
    "nullif(a, 7)": None,
    "if(a > 9, 1, 2)": 2,
    "CASE WHEN a > 9 THEN 1 END": None,
    "CASE WHEN a > 9 THEN NULL WHEN b THEN true ELSE false END": 1,
    "coalesce(CASE WHEN a > 9 THEN true END, false)": 0,
    "CASE code WHEN 1 THEN 10 WHEN 5 THEN 50 END": 50,
    "code IN (0, 5.0, 6)": 1,
    "code < 10 AND code < '10'": 1,
    "code + 1": 6,
    "owner AND owner = true AND owner = 1": 1,
    "city = ' BOGOTA  norte'": 1,
    "lower(city) = 'bogota norte' AND upper(trim(city)) = 'BOGOTÁ NORTE'": 1,
    "city < 'Cali' AND city >= 'b'": 1,
    "city LIKE 'BOGOTÁ _o%' AND city NOT ILIKE 'x%\\'": 1,
    "contains(city, 'á n') AND starts_with(city, 'Bo') AND ends_with(city, 'TE')": 1,
    "length(city)": 12,
    "left(city, 7)": "bogota",
    "right(city, 3)": "rte",
    "substring(city, 2, 3) || ' - ' || substr(city, 8)": "ogo - norte",
    "replace(city, ' ', '_')": "bogota_norte",
    "concat(code, blank, '/', b)": "5/-2",
    "code || blank": None,
    "CAST(a / b AS VARCHAR)": "-3.5",
    "CAST(a > 1 AS TEXT)": "true",
    "TRY_CAST(city AS DOUBLE)": None,
    "CAST(code || '.25' AS DOUBLE)": 5.25,
    "CASE WHEN a > 1 THEN 'It''s {0} \\ _v1' ELSE city END": "It's {0} \\ _v1",
    "CASE WHEN a > 1 THEN 'BOGOTA NORTE' ELSE city END": "Bogotá Norte",
    "year(opened) * 10000 + month(opened) * 100 + day(opened)": 20231231,
    "quarter(opened) * 100 + hour(opened)": 418,
    "dayofyear(opened) * 1000 + EXTRACT(doy FROM seen)": 365061,
    "dayofweek(opened) * 10 + isodow(opened)": 7,
    "EXTRACT(month FROM seen) + date_part('dow', seen)": 8,
    "date_diff('day', opened, seen)": 61,
    "datediff('month', opened, seen)": 3,
    "date_diff('year', opened, seen) + date_diff('week', opened, seen)": 9,
    "seen - opened": 60.25,
    "seen - opened::DATE": 61,
    "seen - INTERVAL 2 DAY + 1": pd.Timestamp("2024-02-29"),
    "greatest(opened, DATE '2024-01-15')": pd.Timestamp("2024-01-15"),
    "seen >= '2024-03-01'": 1,
    "year(seen + 1e20)": None,
}
FEATURES = compile_features({f"f{at}": sql for at, sql in enumerate(WORKED)}, ROW)


def awkward_rows(count=300):
    random = np.random.default_rng(0)
    numbers = [0, 1, -1, 2.5, -0.5, 7, 0.1, 1e-320, 1e-99, 3e99, -1e308, 1e15, np.inf, np.nan]
    texts = ["Bogotá", "5", "-1.5", "1.", "1.2.3", "+7", "1e5", "東京 x", "50%", "a'b\\", None]
    dates = pd.to_datetime(
        ["1969-12-31 23:59:59", "2024-02-29 00:00:00", "1900-01-01 12:00:00", None]
    )
    pools = {"f": numbers, "M": dates.as_unit("us").to_numpy(), "O": texts}
    rows = pd.DataFrame({name: random.choice(pools[ROW[name].dtype.kind], count) for name in ROW})
    return pd.concat([ROW, rows], ignore_index=True).astype(
        dict.fromkeys(["city", "code", "owner"], "category")
    )


@pytest.mark.parametrize(("at", "sql"), list(enumerate(WORKED)))
def test_value_worked_by_hand(at, sql):
    found, expected = FEATURES.only([f"f{at}"]).apply(ROW)[f"f{at}"][0], WORKED[sql]
    if expected is None:
        assert pd.isna(found)
    else:
        assert found == (
            pytest.approx(expected, rel=1e-14) if isinstance(expected, float) else expected
        )


def test_the_worked_values_use_every_function_and_operation():
    assert set(FUNCTIONS) <= set(re.findall(r"(\w+)\(", " ".join(WORKED)))
    assert set(OPERATIONS) <= {step.operation for step in FEATURES.program.steps}


def test_the_manual_lists_exactly_the_allowed_functions():
    manual = (Path(__file__).parents[2] / "docs" / "features.md").read_text(encoding="utf-8")
    section = manual.split("## Functions")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", section, flags=re.MULTILINE))
    assert set(re.findall(r"`(\w+)", first_cells)) == set(FUNCTIONS)


def assert_same_values(database, features):  # noqa: F811
    rows = awkward_rows()
    steps = [feature.step for feature in features.features]
    columns = features.program.columns(steps)
    places = {name: f"c{at}" for at, name in enumerate(columns)}
    database.load(pd.DataFrame({places[name]: held(rows, name, columns[name]) for name in columns}))
    query, in_python = Query(database.dialect), features._runner(rows, len(rows))
    written = query.run(features.program, steps, places)
    outputs = {feature.name: written[feature.step] for feature in features.features}
    found = database.query(query.select(outputs, "cases"))
    for feature in features.features:
        values, expected = found[feature.name], in_python[feature.step]
        if feature.type == "category":
            assert [None if pd.isna(v) else v for v in values] == list(expected), feature.sql
        else:
            assert not np.isinf(expected).any(), feature.sql
            np.testing.assert_allclose(
                values.astype(float), expected, rtol=1e-14, err_msg=feature.sql
            )


@pytest.mark.slow
def test_every_database_gives_the_same_values(database):  # noqa: F811
    assert_same_values(database, FEATURES)


def test_a_row_alone_is_bit_for_bit_the_row_in_a_batch():
    rows = awkward_rows(25)
    batch = FEATURES._runner(rows, len(rows))
    for at in range(len(rows)):
        for step, alone in FEATURES._runner(rows.iloc[[at]], 1).items():
            np.testing.assert_array_equal(alone, batch[step][[at]])


NUMERAL = compile_features({"text": "CAST(a AS VARCHAR)"}, ROW)


@given(st.integers(-(10**12), 10**12), st.integers(0, 4))
def test_a_number_becomes_the_label_that_a_person_would_write(digits, decimals):
    number = digits / 10**decimals if abs(digits) < 10**9 else float(digits)
    label = f"{number:.4f}".rstrip("0").rstrip(".")
    assert NUMERAL.apply(pd.DataFrame({"a": [number]}))["text"][0] == label


def random_expression(random, depth):
    if depth == 0:
        return random.choice(
            ["a", "b", "p1", "0", "0.1", "1e-90", "1e90", "NULL", "(seen - opened)"]
        )
    forms = [
        *(f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "*", "/", "/", "%", "//", "<", "=")),
        *(f"{name}({{}}, {{}})" for name in ("greatest", "coalesce", "mean", "stddev", "nullif")),
        *(f"{name}({{}})" for name in ("sqrt", "round", "- abs", "sign")),
        "CASE WHEN {} > 1 THEN {} ELSE 2 END",
    ]
    return random.choice(forms).format(*(random_expression(random, depth - 1) for _ in range(2)))


@pytest.mark.slow
def test_random_nestings_never_fail_and_agree_in_every_database(database):  # noqa: F811
    random = np.random.default_rng(1)
    expressions = {f"f{at}": random_expression(random, 2 + at % 4) for at in range(60)}
    expressions["deep"] = "sign(coalesce(1 + " * 15 + "a" + ", 0))" * 15
    assert_same_values(database, compile_features(expressions, ROW))
