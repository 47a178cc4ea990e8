"""A scorecard's SQL: one CASE an input that can be ticked against the table, equal to Python."""

import re

import numpy as np
import pandas as pd
import pytest

from scoreline.model.columns import Bins, Lookup
from scoreline.model.forms.additive import Additive, BinTable
from scoreline.model.model import Part, Points
from scoreline.scoring.sql.card_points import PlainWriter, _plainly
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.databases import database  # noqa: F401
from tests.scoring.test_sql_forms import agreed, model, model_file

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")
SCALE = Points(offset=487.12, factor=28.85)
TABLES = [
    (Bins(input="late", edges=[0, 1, 3], blank=5, special=[(98, 4)]), [20, 3, -11, -40, -55, 0]),
    (Bins(input="order", edges=[-0.3, 1 / 3], blank=1), [7, 0, -9]),
    (Bins(input="ratio", edges=[0.1], blank=2), [4, -4, 1]),
    (Bins(input="day", edges=[19_700], blank=0), [2, -2]),
    (Lookup(input="city", values=[0, 1, 1, 0], blank=2), [12, -6, 0]),
    (Lookup(input="own", values=[0, 1], blank=1), [-5, 5]),
]


def card_file(tables=TABLES, base=510):
    terms = [
        BinTable(columns=[place], values=-np.array(points)[:, None] / SCALE.factor, mean=[0])
        for place, (_, points) in enumerate(tables)
    ]
    form = Additive(intercept=[(SCALE.offset - base) / SCALE.factor], tables=terms)
    part = Part(columns=[column for column, _ in tables], form=form)
    return model_file("binary", {"card": model([part], points=SCALE, limits=(-30, 30))})


def test_a_card_gives_the_same_points_and_decisions_as_python(database):  # noqa: F811
    found = agreed(database, card_file())
    assert found["points"].nunique() > 20
    assert found["prediction"].nunique() == 2


def test_a_card_of_no_inputs_or_of_extreme_points_does_too(database):  # noqa: F811
    assert set(agreed(database, card_file([]))["points"]) == {510}
    extreme = [(Bins(input="order", edges=[0], blank=0), [-(10**9), 10**9])]
    assert set(agreed(database, card_file(extreme))["points"]) == {-378, 1353}


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "sqlite"])
def test_each_input_is_one_case_in_points_and_no_value_goes_by_a_number(dialect):
    file = card_file()
    query = export_sql(file, dialect, QuerySource.of(file))
    card = " ".join(query.partition("_card AS (")[2].partition("_total AS (")[0].split())
    assert card.count("CASE") == len(TABLES)
    assert (
        'CASE WHEN "late" IS NULL THEN 0 WHEN "late" = 98 THEN -55 WHEN "late" <= 0 THEN 20 '
        'WHEN "late" <= 1 THEN 3 WHEN "late" <= 3 THEN -11 ELSE -40 END AS "late_points"'
    ) in card
    assert """WHEN "own" IN ('no') THEN -5""" in card
    assert "THEN 2 -- 2023-12-09" in card
    assert not re.search(r"\b_v\d", query)


def test_an_edge_written_plainly_is_read_to_the_last_bit(database):  # noqa: F811
    random, sql = np.random.default_rng(0), PlainWriter(database.dialect)
    digits = random.integers(-(10**15), 10**15, 400) // 10 ** random.integers(0, 15, 400)
    edges = [float(f"{n}e{k}") for n, k in zip(digits, random.integers(-20, 3, 400), strict=True)]
    database.load(pd.DataFrame({"edge": edges}))
    found = database.query(
        f"SELECT edge FROM cases WHERE {' OR '.join(f'edge = {_plainly(sql, x)}' for x in edges)}"
    )
    assert sorted(found["edge"]) == sorted(edges)


def test_names_stay_apart_however_long_or_alike(database):  # noqa: F811
    sql, labels = PlainWriter(database.dialect), ["я" * 40 + "а", "я" * 40 + "б", "a b", "A_B", '"']
    database.load(pd.DataFrame({"x": [1]}))
    names = [sql.label(f"source.x + {k}", label) for k, label in enumerate(labels)]
    query = sql.select({f"out{k}": name for k, name in enumerate(names)}, "cases AS source")
    assert database.query(query).to_numpy().tolist() == [[1, 2, 3, 4, 5]]
