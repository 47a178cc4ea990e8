"""Tables and queries in SQLite, DuckDB and a real PostgreSQL."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from scoreline.cli.main import app
from scoreline.cli.study_commands import init
from scoreline.core.errors import UserError
from scoreline.core.params import read_yaml
from scoreline.core.schema import Source
from scoreline.reading.sources import database
from scoreline.reading.sources.fetch import fetch, fingerprint
from scoreline.reading.sources.origin import Origin
from scoreline.reading.table import read_table
from tests.databases import mariadb, postgres
from tests.support import Study, study_params, synthetic_table

SETUP = [
    'CREATE TABLE "Loans" (id BIGINT, code TEXT, amount DECIMAL(12, 2), opened TIMESTAMP)',
    """INSERT INTO "Loans" VALUES (9007199254740993, NULL, NULL, NULL), (2, NULL, 5, NULL),
       (3, '007', 1234.5, '2024-03-01 10:30:00')""",
    "CREATE TABLE other (id BIGINT)",
]
IN_POSTGRES = [
    "ALTER DATABASE postgres SET DateStyle = 'SQL, DMY'",
    "CREATE SCHEMA far",
    'CREATE TABLE far."50% sample" AS SELECT 1 AS id',
    "CREATE EXTENSION file_fdw",
    "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw",
    "CREATE FOREIGN TABLE far.away (id BIGINT) SERVER files OPTIONS (program 'echo 7')",
]


@pytest.fixture(
    scope="module", params=["sqlite", "duckdb", pytest.param("postgresql", marks=pytest.mark.slow)]
)
def url(request, tmp_path_factory):
    if request.param == "postgresql":
        with postgres() as connection:
            for statement in SETUP + IN_POSTGRES:
                connection.execute(statement)
            yield f"postgresql://tester:hunter2@127.0.0.1:{connection.info.port}/postgres"
        return
    file = tmp_path_factory.mktemp("database") / "a bank.db"
    with closing({"sqlite": sqlite3, "duckdb": duckdb}[request.param].connect(file)) as connection:
        for statement in SETUP:
            connection.execute(statement)
        connection.commit()
    yield f"{request.param}:///{file}"


@pytest.fixture
def read(url, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_ROWS_A_BATCH", 1)

    def read(**keys):
        copy = fetch(Origin(Source(path=url, **keys), tmp_path), tmp_path / "out")
        return pq.read_table(copy).to_pydict()

    return read


def test_types_are_kept_though_the_first_rows_are_blank(read, url):
    table = read(table="loans")
    assert table["id"] == [9007199254740993, 2, 3]
    assert table["code"] == [None, None, "007"]
    assert table["amount"] == [None, 5, Decimal("1234.5")]
    opened = datetime(2024, 3, 1, 10, 30)
    assert table["opened"][2] == (str(opened) if url.startswith("sqlite") else opened)


def test_a_query_may_lie_in_a_file_and_hold_any_text(read, tmp_path):
    query = (
        """-- A note; and more\nSELECT id, ':a;%s' AS text FROM "Loans" WHERE code LIKE '0%';\n"""
    )
    (tmp_path / "loans.sql").write_text(query)
    assert read(query="loans.sql") == read(query=query) == {"id": [3], "text": [":a;%s"]}
    assert read(table="other") == {"id": []}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "Its tables: Loans, other"),
        ({"table": "lons"}, "Did you mean Loans"),
        ({"query": "SELECT nothing_here FROM other"}, "nothing_here"),
        ({"query": 'DELETE FROM "Loans"'}, "one SELECT"),
        ({"query": 'SELECT 1; DELETE FROM "Loans"'}, "one SELECT"),
        ({"query": 'WITH a AS (SELECT 1) DELETE FROM "Loans" RETURNING id'}, "could not be read"),
    ],
)
def test_a_bad_query_changes_nothing_and_keeps_the_last_extract(read, tmp_path, keys, message):
    before = read(table="Loans")
    with pytest.raises(UserError, match=message) as error:
        read(**keys)
    assert "hunter2" not in str(error.value)
    (kept,) = (tmp_path / "out").iterdir()
    assert pq.read_table(kept).to_pydict() == before == read(table="Loans")


def test_a_server_is_asked_again_only_for_another_query_and_may_drop(url, read, tmp_path, capsys):
    def state(query, last=None):
        return fingerprint(Origin(Source(path=url, query=query), Path()), last)

    first = state("SELECT 1")
    assert state("SELECT 1", first) == first != state("SELECT 2", first)
    if url.startswith("postgresql"):
        assert "dvc repro --force fetch && dvc repro" in capsys.readouterr().out
        dropping = "CASE WHEN n = 3 THEN pg_terminate_backend(pg_backend_pid()) END"
        with pytest.raises(UserError, match=r"(?s)could not be read.*connection"):
            read(query=f"SELECT {dropping} FROM generate_series(1, 9) AS n")
        assert list((tmp_path / "out").iterdir()) == []


def test_a_study_fetches_all_its_tables_or_none(tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as connection:
        synthetic_table(rows=60).to_sql("loans", connection, index=False)
    source = {"path": "sqlite:///bank.db", "table": "loans"}
    related = {"more": {"query": "SELECT id, debt FROM loans", "key": {"id": "id"}}}
    study = Study(tmp_path, study_params(source=source, related=related)).run("fetch")
    assert len(study.parquet("data/related/more/query.parquet")) == 60
    source = {"path": "sqlite:///bank.db", "query": "SELECT * FROM loans LIMIT 5"}
    related["more"]["query"] = "SELECT absent FROM loans"
    study.write_params(study_params(source=source, related=related))
    with pytest.raises(UserError, match="absent"):
        study.run("fetch")
    assert [path.name for path in (tmp_path / "data/source").iterdir()] == ["loans.parquet"]


def test_init_and_score_take_a_databases_url(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as connection:
        synthetic_table(rows=200).to_sql("loans", connection, index=False)
    monkeypatch.chdir(tmp_path)
    init(Path("study"), "sqlite:///bank.db", "y", sets=["models={tree: {kind: tree}}"])
    study = Study("study", read_yaml(Path("study/params.yaml"))).run("decide")
    command = ["score", str(study.model_path), "sqlite:///bank.db", "-o", "out.csv", "--query"]
    assert CliRunner().invoke(app, [*command, "SELECT * FROM loans LIMIT 7"]).exit_code == 0
    assert len(pd.read_csv("out.csv")) == 7
    lacking = CliRunner().invoke(app, [*command, "SELECT id FROM loans"]).exception
    assert str(lacking).startswith("sqlite:///bank.db")


@pytest.mark.parametrize(
    "value",
    [
        *("ARRAY['a b', 'c']", "ARRAY[1, 2]", """'{"a": true}'::jsonb""", "int4range(1, 5)"),
        *(
            "daterange('2024-01-01', NULL)",
            "nummultirange(numrange(1.0, 2.5))",
            "'10:30+02'::timetz",
        ),
    ],
)
def test_arrays_ranges_and_documents_are_spelt_as_exported_sql_sees_them(url, tmp_path, value):
    if not url.startswith("postgresql"):
        pytest.skip("these are PostgreSQL's types")
    source = Source(path=url, query=f"SELECT {value} AS given, CAST({value} AS TEXT) AS spelt")
    rows = pd.read_parquet(fetch(Origin(source, tmp_path), tmp_path / "copy"))
    assert rows.given.tolist() == rows.spelt.tolist()


def test_postgres_is_read_whatever_its_date_style_and_its_tables_names(url, read, tmp_path):
    if not url.startswith("postgresql"):
        pytest.skip("these are PostgreSQL's settings")
    assert read(table="far.50% sample") == {"id": [1]}
    assert read(table="far.away") == {"id": [7]}
    moment = read(query="SELECT TIMESTAMPTZ '03/02/2024 10:00+01' AS at")
    assert moment == {"at": [datetime(2024, 2, 3, 9, tzinfo=UTC)]}
    source = Source(path=f"{url}?connect_timeout=10", query="SELECT column_10")
    with pytest.raises(UserError, match="column_10"):
        fetch(Origin(source, tmp_path), tmp_path / "copy")


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_dates_of_infinity_are_blanks(url, tmp_path, kind):
    cell = "'{}'" if url.startswith("sqlite") else f"CAST('{{}}' AS {kind})"
    days = map(cell.format, ["2024-03-01", "infinity", "-infinity"])
    query = " UNION ALL ".join(f"SELECT {n} AS n, {day} AS ends" for n, day in enumerate(days))
    copy = fetch(Origin(Source(path=url, query=query), tmp_path), tmp_path / "out")
    ends = read_table(copy).frame.sort_values("n").ends
    assert ends.dtype.kind == "M" and ends.isna().tolist() == [False, True, True]


def test_duckdbs_enum_is_a_label(tmp_path):
    duckdb.connect(tmp_path / "bank.db").close()
    source = Source(path="duckdb:///bank.db", query="SELECT 'b'::ENUM ('a', 'b') AS grade")
    assert pq.read_table(fetch(Origin(source, tmp_path), tmp_path / "copy")).to_pydict() == {
        "grade": ["b"]
    }


@pytest.mark.slow
def test_mysqls_types_comments_and_quotes_are_read_as_it_means_them(tmp_path):
    query = "# It's a note; and more\nSELECT *, 'it\\'s; 5%' AS text FROM `50% sample`;"
    with mariadb() as connection:
        connection.query("CREATE TABLE `50% sample` (late BIT(1), at TIMESTAMP NULL, day DATETIME)")
        rows = "(0, '2024-03-01 05:30', '2024-03-01 05:30'), (1, NULL, NULL)"
        connection.query(f"INSERT INTO `50% sample` VALUES {rows}")
        url = f"mysql+pymysql://127.0.0.1:{connection.port}/bank"
        found, whole = (
            pq.read_table(fetch(Origin(Source(path=url, **keys), tmp_path), tmp_path / "copy"))
            for keys in ({"query": query}, {"table": "50% sample"})
        )
    assert found.to_pydict() == {
        "late": [0, 1],
        "at": [datetime(2024, 3, 1, tzinfo=UTC), None],
        "day": [datetime(2024, 3, 1, 5, 30), None],
        "text": ["it's; 5%"] * 2,
    }
    assert whole == found.drop_columns("text")
