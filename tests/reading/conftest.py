import openpyxl
import pandas as pd
import pytest

from scoreline.core.schema import Source
from scoreline.reading.replay import replay_file
from scoreline.reading.table import Hints, read_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, source=None, **hints):
        return read_table(save(content), Source(path="table.csv", **source or {}), Hints(**hints))

    return read


@pytest.fixture
def column(read):
    """Read cells as the column `x` of a file with tabs."""

    def column(cells, source=None, **hints):
        lines = [f"{number}\t{cell}\n" for number, cell in enumerate(cells)]
        return read("n\tx\n" + "".join(lines), source, **hints)

    return column


@pytest.fixture
def replay(save):
    def replay(content, reading, required=()):
        batches = replay_file(save(content, "new.csv"), reading, required)
        return pd.concat(batches, ignore_index=True)

    return replay


@pytest.fixture
def workbook(tmp_path):
    def workbook(formats=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook
