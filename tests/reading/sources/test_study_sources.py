"""When a study asks a database again, and when it keeps its extract."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from scoreline.core.addresses import without_secrets
from scoreline.model.file import ModelFile
from scoreline.new_study.upgrading import upgrade_study
from tests.support import Study, study_params, synthetic_table

SOURCE = {"env": "LOANS", "table": "loans"}


@pytest.fixture
def study(tmp_path, monkeypatch):
    """SQLite stands in for a server, of whose rows nothing is known until it is asked."""
    monkeypatch.setattr("scoreline.reading.sources.fetch.database_file", lambda address: None)
    for name, rows in (("one", 200), ("other", 150)):
        store(tmp_path / f"{name}.db", rows)
    monkeypatch.setenv("LOANS", f"sqlite:///{tmp_path}/one.db")
    params = study_params(models={"guess": {"kind": "baseline"}}) | {"source": SOURCE}
    return Study(tmp_path / "study", params).run("fetch")


def store(path, rows):
    with closing(sqlite3.connect(path)) as connection:
        synthetic_table(rows=rows).to_sql("loans", connection, if_exists="replace", index=False)


def rows_of(study):
    return len(study.parquet("data/source/loans.parquet"))


def test_a_new_url_in_the_environment_is_fetched_and_stays_in_the_data_folder(study, monkeypatch):
    before = study.json("data/probe/source.json")
    monkeypatch.setenv("LOANS", f"sqlite:///{study.folder.parent}/other.db")
    assert study.run("probe").json("data/probe/source.json") != before
    assert rows_of(study.run("decide")) == 150
    recorded = ModelFile.open(study.model_path).provenance.model_dump_json()
    assert study.json("data/probe/source.json")["url"] not in recorded
    assert "other.db" not in recorded


def test_an_edit_that_leaves_the_rows_alone_asks_nothing_but_a_forced_run_does(study, monkeypatch):
    store(study.folder.parent / "one.db", 300)
    study.write_params(study.params | {"source": SOURCE | {"decimal": "."}})
    assert rows_of(study.run("fetch")) == 200
    with monkeypatch.context() as offline:
        offline.delenv("LOANS")
        (study.folder / "data/raw/new.csv").write_text("a")
        assert rows_of(study.run("fetch")) == 200
    assert rows_of(study.run("fetch")) == 300


def test_an_upgrade_asks_nothing_again(study):
    # Earlier releases had no such folder.
    shutil.rmtree(study.run("decide").folder / "data/fetch")
    store(study.folder.parent / "one.db", 300)
    list(upgrade_study(study.folder))
    assert rows_of(study.run("fetch")) == 200


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("postgresql://ana:a@db/risk", "postgresql://ana:b@c@db/risk", True),
        ("https://host/a.csv?token=1", "https://host/a.csv?token=2", True),
        ("mssql://?odbc_connect=Server=a;PWD=1", "mssql://?odbc_connect=Server=a;PWD=2", True),
        ("mssql://?odbc_connect=Server=a;PWD=1", "mssql://?odbc_connect=Server=b;PWD=1", False),
        ("postgresql://ana:a@db/risk", "postgresql://ana:a@db/test", False),
        ("postgresql://ana:a@db:1/risk", "postgresql://ana:a@db:2/risk", False),
        ("postgresql://ana:a@db/risk", "postgresql://bob:a@db/risk", False),
        ("postgresql:///risk?host=a", "postgresql:///risk?host=b", False),
    ],
)
def test_only_a_new_password_leaves_a_source_the_same(one, other, is_same):
    assert (without_secrets(one) == without_secrets(other)) == is_same
