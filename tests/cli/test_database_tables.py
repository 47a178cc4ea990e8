"""Commands whose cases and related tables all lie in one database."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import scoreline
from scoreline.cli.main import app
from scoreline.core.errors import UserError
from tests.lender import lender, lender_params
from tests.scoring.commands import scored
from tests.support import Study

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


def test_export_is_checked_on_the_tables_that_it_names(bank, tmp_path, capsys):
    model, _, file, given = bank
    command = ["export", str(model), "--sql=sqlite", f"--check=sqlite:///{file}", *given]
    command += ["--related=payments", "--related-table=payments=paid"]
    app([*command, f"--out={tmp_path / 'score.sql'}"], standalone_mode=False)
    assert "Checked 300 rows" in capsys.readouterr().err
    with pytest.raises(UserError, match="is one of the inputs"):
        app([*command, f"--out={file}"], standalone_mode=False)
