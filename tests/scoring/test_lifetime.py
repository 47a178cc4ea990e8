"""Probabilities by horizon and losses are the same by every route, for new and for live loans."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import scoreline
from benchmarks.loan_book import loan_book
from scoreline.core.errors import UserError
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.databases import database  # noqa: F401
from tests.scoring import commands
from tests.scoring.test_serve import Client, records, serving
from tests.support import Study, book_params, study_params, synthetic_table

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
MONEY = {"amount": "loan_amount", "loss_share": 0.6, "term": "term_months"}
FIGURES = ["probability", "probability_within_24", "expected_loss", "lifetime_loss"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    params = book_params(
        split={"method": "time"},
        models={"card": {"kind": "scorecard"}},
        select={"refit": True},
        decision=MONEY | {"rate": "interest / 1200"},
    )
    study = Study(tmp_path_factory.mktemp("book"), params, loan_book(3000)[0])
    return study.run("validate").model_path


@pytest.fixture(scope="module")
def loans():
    table = loan_book(200, seed=1)[0].drop(columns=["status", "issued"])
    table.loc[:3, ["loan_amount", "term_months", "interest"]] = np.where(np.eye(4, 3), np.nan, 0)
    return table.assign(Age=np.r_[0, 0.5, 500, table.months_on_book[3:]])


def assert_same(found, expected):
    for name in FIGURES:
        np.testing.assert_allclose(found[name].astype(float), expected[name], 1e-8, 1e-9)
    for name in ("grade", "points", "warning"):
        assert found[name].tolist() == expected[name].tolist()


@pytest.mark.parametrize("elapsed", [None, "Age"])
def test_sql_agrees(path, loans, database, elapsed):  # noqa: F811
    model = scoreline.load(path).for_live_cases(elapsed)
    database.load(loans.rename(columns=str.lower))
    query = export_sql(model.file, database.dialect, QuerySource.of(model.file))
    assert_same(database.query(query).sort_values("id"), model.score(loans))
    if elapsed:
        database.load(loans.rename(columns=str.lower).assign(age=-1.0))
        with pytest.raises(Exception, match="age must be 0 or more"):
            database.query(query)


def test_the_command_line_and_http_agree(path, loans, tmp_path):
    expected = scoreline.load(path).score(loans, elapsed="Age")
    loans.to_csv(tmp_path / "live.csv", index=False)
    found = commands.scored(path, tmp_path / "live.csv", tmp_path / "out.csv", "--elapsed", "Age")
    assert_same(found, expected)
    with serving(path) as server, closing(Client(server.port)) as client:
        status, answer = client.ask("/score", {"rows": records(loans), "elapsed": "Age"})
    assert status == 200
    assert_same(pd.DataFrame(answer["rows"]), expected)


def test_a_live_loan_of_age_zero_is_a_new_one(path, loans):
    model, loans = scoreline.load(path), loans.dropna()
    new = model.score(loans)
    assert_same(model.score(loans.assign(Age=0), elapsed="Age"), new)
    assert new.probability.equals(new.probability_within_12)
    assert (new.filter(like="within").diff(axis=1).iloc[:, 1:] > 0).all(axis=None)


def test_the_output_says_when_it_extrapolates_and_a_refit_has_watched_for_longer(path, loans):
    with pytest.warns(scoreline.scoring.UnseenValuesWarning, match="extrapolated past the longest"):
        found = scoreline.load(path).score(loans)
    assert found.warning.str.contains("lifetime_loss: extrap").equals(loans.term_months == 60)
    final = scoreline.load(path.parent / "refit/final.zip").file.policy.timing
    assert scoreline.load(path).file.policy.timing.watched < 40 < 55 < final.watched


@pytest.mark.parametrize(
    ("age", "elapsed", "message"),
    [
        (-1, "Age", "must be 0 or more in every row, but found -1"),
        (None, "Age", "found a blank"),
        (1, "Aged", "Aged"),
        (1, "term_months", "a column of its own"),
    ],
)
def test_a_bad_elapsed_time_is_refused(path, loans, age, elapsed, message):
    with pytest.raises(UserError, match=message):
        scoreline.load(path).score(loans.assign(Age=age), elapsed=elapsed)


def test_a_plain_binary_model_has_an_expected_loss(tmp_path, database):  # noqa: F811
    decision = {
        "amount": "income / 2",
        "loss_share": "CASE region WHEN 'South' THEN 1 ELSE 0.5 END",
    }
    params = study_params(models={"logistic": {"kind": "logistic"}}, decision=decision)
    table = synthetic_table(rows=200)
    model = scoreline.load(Study(tmp_path, params, table).run("decide").model_path)
    found = model.score(table)
    expected = found.probability * table.income / np.where(table.region == "South", 2, 4)
    np.testing.assert_allclose(found.expected_loss, expected)
    database.load(table)
    queried = database.query(export_sql(model.file, database.dialect, QuerySource.of(model.file)))
    np.testing.assert_allclose(queried.sort_values("id").expected_loss.astype(float), expected)
    with pytest.raises(UserError, match=r"target\.duration"):
        model.score(table, elapsed="late")
