"""PostgreSQL cuts names at 63 bytes, which is 31 Cyrillic letters."""

import pytest

import scoreline
from scoreline.cli.model_commands import export
from scoreline.core.errors import UserError
from scoreline.scoring.sql import model_query
from scoreline.scoring.sql.check import Agreement
from scoreline.scoring.sql.model_query import QuerySource, shortened
from tests.databases import opened
from tests.support import Study, study_params, synthetic_table

START = "среднемесячная_сумма_платежей_по_кредитам_"
NAMES = {"income": f"{START}доход", "debt": f"{START}долг", "late": "п" * 40}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    table = synthetic_table("multiclass", 300).rename(columns=NAMES)
    params = study_params("multiclass", models={"logistic": {"kind": "logistic"}})
    table["y"] = START + table.y.astype(str)
    return Study(tmp_path_factory.mktemp("long"), params, table).run("decide")


def test_only_names_that_would_be_confused_are_shortened():
    short = shortened(["a" * 63, "a" * 64, "b" * 64, "я" * 32, "я" * 33], "postgres")
    assert list(short) == ["a" * 64, "я" * 32, "я" * 33] and len(set(short.values())) == 3
    assert all(len(name.encode()) <= 63 for name in short.values())
    assert not shortened(["a" * 64, "a" * 65], "duckdb")
    source = QuerySource("cases", {"needed": "a" * 64}, others=("a" * 65,))
    assert list(source.renamed("postgres")) == ["a" * 64]


@pytest.mark.slow
def test_postgres_gives_pythons_scores(study, capsys):
    export(study.model_path, "postgres", check=study.folder / "table.parquet")
    printed, model = capsys.readouterr(), scoreline.load(study.model_path)
    renamed, rows = QuerySource.of(model.file).renamed("postgres"), study.parquet("table.parquet")
    assert len(renamed) == 2
    assert all(name in text for name in renamed.values() for text in printed)
    with opened("postgres") as database:
        database.load(rows.rename(columns=renamed))
        found = database.query(printed.out)
    expected, agreement = model.score(rows), Agreement("postgres")
    assert found.columns.is_unique
    agreement.add(expected, found.set_axis(expected.columns, axis=1))
    assert agreement.holds, agreement


def test_the_check_sees_two_inputs_become_one(study, monkeypatch):
    monkeypatch.setattr(model_query, "shortened", lambda *_: {})
    with pytest.raises(UserError, match="decisions differ"):
        export(study.model_path, "postgres", check=study.folder / "table.parquet")
