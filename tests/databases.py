"""The three databases that exported SQL runs in. PostgreSQL is a real server on loopback."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pytest

from scoreline.features.sql.operations import DIALECTS, quote_name

TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame, table="cases"):
        """Make `frame` a table, with columns of the types that a user would give them."""
        table = quote_name(table)
        columns = [
            f"{quote_name(name)} {TYPES.get(frame[name].dtype.kind, 'TEXT')}" for name in frame
        ]
        self.connection.execute(f"DROP TABLE IF EXISTS {table}")
        self.connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        rows = [
            [str(cell) if isinstance(cell, pd.Timestamp) else cell for cell in row] for row in rows
        ]
        if self.dialect == "duckdb":
            self.connection.from_df(frame).query("given", f"INSERT INTO {table} FROM given")
        elif self.dialect == "sqlite":
            marks = ", ".join("?" * len(columns))
            self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        else:
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def query(self, sql):
        cursor = self.connection.execute(sql)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


@contextmanager
def postgres():
    on_path = [Path(found) for found in [shutil.which("initdb")] if found]
    installed = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *on_path]
    if not installed:
        pytest.skip("PostgreSQL is not installed (on Debian: apt-get install postgresql)")
    # The server refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [installed[0].with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
        run("pg_ctl", "-o", options, "-l", f"{folder}/log", "-w", "start")
        try:
            address = f"host=127.0.0.1 port={port} user=tester dbname=postgres"
            with psycopg.connect(address, autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


@contextmanager
def opened(dialect):
    embedded = {"duckdb": duckdb.connect, "sqlite": sqlite3.connect}
    with (
        closing(embedded[dialect](":memory:")) if dialect in embedded else postgres() as connection
    ):
        yield Database(dialect, connection)


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with opened(request.param) as database:
        yield database
