"""Commands whose cases and related tables all lie in one database."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.cli.main import app
from scoreline.core.errors import UserError
from tests.databases import Database, postgres
from tests.lender import lender, lender_params
from tests.scoring.commands import scored
from tests.support import Study, study_params, synthetic_table

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
SECTIONS = {
    "history": {"paid": "sum(payments.amount, '90 days')"},
    "columns": {"protected": ["customers.sex"], "exclude": ["customer"]},
    "models": {"logistic": {"kind": "logistic"}},
    "select": {"champion": "logistic"},
}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """A model, its scores, and a database in which `payments` has another name."""
    folder = tmp_path_factory.mktemp("bank")
    cases, tables = lender(cases=300, people=100, events=2000)
    study = Study(folder, lender_params(folder, tables, **SECTIONS), cases).run("decide")
    with closing(sqlite3.connect(folder / "bank.db")) as connection:
        for name, rows in {"loans": cases, **tables}.items():
            rows.to_sql("paid" if name == "payments" else name, connection, index=False)
    scores = scoreline.load(study.model_path).score(cases, related=tables)
    others = [f"--related={name}" for name in tables if name != "payments"]
    return study.model_path, scores, folder / "bank.db", ["--table=loans", *others]


def test_score_finds_related_tables_beside_the_cases(bank, tmp_path):
    model, scores, file, given = bank
    given = [*given, "--related=payments=paid"]
    found = scored(model, f"sqlite:///{file}", tmp_path / "scored.parquet", *given)
    np.testing.assert_array_equal(found.probability, scores.probability)


def test_a_related_table_may_be_a_folder_of_parquet_files(bank, tmp_path):
    model, scores, file, given = bank
    (parts := tmp_path / "payments").mkdir()
    with closing(sqlite3.connect(file)) as connection:
        for number, rows in enumerate(pd.read_sql("SELECT * FROM paid", connection, chunksize=700)):
            rows.to_parquet(parts / f"{number}.parquet")
    given = [*given, f"--related=payments={parts}"]
    found = scored(model, f"sqlite:///{file}", tmp_path / "scored.parquet", *given)
    np.testing.assert_array_equal(found.probability, scores.probability)


def test_export_is_checked_on_the_tables_that_it_names(bank, tmp_path, capsys):
    model, _, file, given = bank
    command = ["export", str(model), "--sql=sqlite", f"--check=sqlite:///{file}", *given]
    command += ["--related=payments", "--related-table=payments=paid"]
    app([*command, f"--out={tmp_path / 'score.sql'}"], standalone_mode=False)
    assert "Checked 300 rows" in capsys.readouterr().err
    with pytest.raises(UserError, match="is one of the inputs"):
        app([*command, f"--out={file}"], standalone_mode=False)


WAITED = "debt * INTERVAL '40 days' + CAST(late AS INT) * INTERVAL '-7 months'"


def checked_in(url, dialect, folder):
    """The types of a model's inputs, and the command that checks its query in the database."""
    models = {"logistic": {"kind": "logistic"}}
    params = study_params(source={"path": url, "table": "loans"}, models=models)
    model = Study(folder, params).run("decide").model_path
    types = {one.name: one.type for one in scoreline.load(model).file.champion.inputs}
    return types, ["export", str(model), f"--sql={dialect}", f"--check={url}", "--table=loans"]


def test_export_is_checked_in_postgres_itself_where_its_types_matter(tmp_path, capsys):
    with postgres() as connection:
        Database("postgres", connection).load(synthetic_table(), "made")
        connection.execute(
            f"CREATE TABLE loans AS SELECT id, y, sex, income, {WAITED} AS waited, "
            "int4range(0, 1 + CAST(late AS INT)) AS late FROM made"
        )
        url = f"postgresql://tester@127.0.0.1:{connection.info.port}/postgres"
        types, command = checked_in(url, "postgres", tmp_path)
        assert types == {"income": "number", "waited": "number", "late": "category"}
        app(command, standalone_mode=False)
        assert "Checked 600 rows in loans in postgresql://" in capsys.readouterr().err
        # Python reads such text as numbers, and only the real database can show that SQL does not.
        connection.execute("ALTER TABLE loans ALTER income TYPE TEXT USING '$' || income")
        with pytest.raises(UserError, match="double precision"):
            app(command, standalone_mode=False)


def test_duckdbs_intervals_and_enums_are_inputs_in_python_and_sql_alike(tmp_path, capsys):
    with duckdb.connect(tmp_path / "bank.db") as connection:
        Database("duckdb", connection).load(synthetic_table(), "made")
        connection.execute(
            f"CREATE TABLE loans AS SELECT id, y, sex, {WAITED} AS waited, "
            "CAST(region AS ENUM ('North', 'South', 'Bogotá')) AS region FROM made"
        )
    types, command = checked_in(f"duckdb:///{tmp_path}/bank.db", "duckdb", tmp_path)
    assert types == {"waited": "number", "region": "category"}
    app(command, standalone_mode=False)
    assert "Checked 600 rows in loans in duckdb://" in capsys.readouterr().err
