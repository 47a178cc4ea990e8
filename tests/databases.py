"""The databases that exported SQL runs in. PostgreSQL and MariaDB are real servers on loopback."""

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
import pymysql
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def mariadb():
    """A connection to the empty database `bank`, on a server whose clock is not in UTC."""
    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not server:
        pytest.skip("MariaDB is not installed (on Debian: apt-get install mariadb-server)")
    with tempfile.TemporaryDirectory() as folder:
        port, common = (
            free_port(),
            ["--no-defaults", f"--datadir={folder}", "--innodb-log-file-size=4M"],
        )
        common += ["--user=root"] if os.geteuid() == 0 else []
        options = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        options += ["--skip-grant-tables", "--default-time-zone=+05:30"]
        with subprocess.Popen([server, *common, *options], stderr=subprocess.PIPE) as process:
            try:
                assert any(b"ready for connections" in line for line in process.stderr)
                with pymysql.connect(host="127.0.0.1", port=port, autocommit=True) as connection:
                    connection.query("CREATE DATABASE bank CHARACTER SET utf8mb4")
                    connection.select_db("bank")
                    yield connection
            finally:
                process.kill()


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

        port = free_port()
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
