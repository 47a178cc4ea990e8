"""Every case comes out, under its own id or row, with the same score by every route."""

import hashlib
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoreline
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.databases import database, opened  # noqa: F401
from tests.scoring.commands import scored
from tests.scoring.make_fixtures import FOLDER
from tests.support import synthetic_table

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")


def test_a_skipped_row_is_named_and_row_lines_the_others_up(loans, tmp_path, capsys):
    lines = synthetic_table(rows=4).drop(columns="id").to_csv(index=False).splitlines()
    lines.insert(3, "," * lines[0].count(","))
    (tmp_path / "in.csv").write_text("\n".join(lines), encoding="utf-8")
    found = scored(loans, tmp_path / "in.csv", tmp_path / "out.csv")
    assert found.columns[0] == "row" and found.row.tolist() == [1, 2, 4, 5]
    printed = capsys.readouterr().err
    assert "Scored 4 rows." in printed and "row 4 (data row 3): empty" in printed


def test_a_firm_called_total_is_a_case(loans, tmp_path):
    firms = ["Acme", "Grand Total Logistics", "Beta", "Total Energies", "Total"]
    table = synthetic_table(rows=5).assign(id=firms)
    table.loc[3:, ["income", "region"]] = None
    table.to_csv(tmp_path / "in.csv", index=False)
    found = scored(loans, tmp_path / "in.csv", tmp_path / "out.csv")
    assert found.id.tolist() == firms and "row" not in found


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([Decimal(10**24 + n) for n in range(3)], pa.decimal128(38, 0)),
        pa.array([2**53 + 1, 2**63 - 1, None]),
        pa.array([2**64 - 1, 2**64 - 2, 0], pa.uint64()),
        pa.array(["007", "1e5", "12345678901234567890123"]),
    ],
    ids=lambda ids: str(ids.type),
)
def test_ids_come_back_digit_for_digit(loans, tmp_path, ids):
    table = pa.Table.from_pandas(synthetic_table(rows=3)).set_column(0, "id", ids)
    pq.write_table(table, tmp_path / "in.parquet")
    expected = ids.cast(pa.string()).fill_null("").to_pylist()
    synthetic_table(rows=3).assign(id=expected).to_csv(tmp_path / "in.csv", index=False)
    for found in (
        scored(loans, tmp_path / "in.parquet", tmp_path / "out.csv"),
        scored(loans, tmp_path / "in.csv", tmp_path / "out.parquet"),
        scoreline.load(loans).score(table.to_pandas(types_mapper=pd.ArrowDtype)),
    ):
        assert found.id.fillna("").tolist() == expected


def test_every_row_and_the_query_carry_the_files_hash():
    path = FOLDER / "binary-logistic.zip"
    model, start = scoreline.load(path), hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    assert model.score(synthetic_table(rows=3)).model.tolist() == [start] * 3
    assert start in export_sql(model.file, "sqlite", QuerySource.of(model.file)).splitlines()[0]


def by_sql(database, model, table):  # noqa: F811
    database.load(table)
    return database.query(export_sql(model.file, database.dialect, QuerySource.of(model.file)))


@pytest.mark.slow
def test_warnings_are_the_same_by_every_route(database, loans, tmp_path):  # noqa: F811
    table = synthetic_table(rows=8).assign(income=2e4, debt=0.3, late=1.0, region="north")
    table.loc[1, "region"] = "Atlantis"
    table.loc[2, ["region", "late"]] = None
    table.loc[3, ["income", "late"]] = [np.nan, 98]
    table.loc[4, "income"] = 20
    table.loc[5, ["late", "region", "noise"]] = [97, "Mu", np.inf]
    table.loc[6, "late"] = 0.01
    table.loc[7, "noise"] = -1e300
    expected = [
        "",
        "region: unseen",
        "late: blank; region: blank",
        "",
        "income: out of range; burden: out of range",
        "late: out of range; region: unseen; noise: blank",
        "late: out of range",
        "noise: out of range",
    ]
    table.to_parquet(tmp_path / "in.parquet")
    model = scoreline.load(loans)
    assert model.score(table).warning.tolist() == expected
    assert model.score(pd.concat([table] * 40)).warning.tolist() == expected * 40
    assert scored(loans, tmp_path / "in.parquet", tmp_path / "o.csv").warning.tolist() == expected
    assert by_sql(database, model, table).sort_values("id").warning.tolist() == expected


def blank_or(values):
    return st.none() | values


NUMBERS = st.sampled_from([0, 0.2, 1.5, 45, 98, -3, 1e9]) | st.integers(0, 10**7).map(
    lambda cents: cents / 100
)
CASES = st.fixed_dictionaries(
    {
        "id": st.sampled_from(["Total", "Grand Total Ltd", "id", "007", "Sum", "#1", "A, B", "17"]),
        "income": blank_or(NUMBERS),
        "debt": blank_or(st.integers(0, 10**4).map(lambda n: n / 10**4)),
        "late": blank_or(st.sampled_from([0, 1, 2, 98, 500])),
        "region": blank_or(st.sampled_from(["North", "SOUTH", "bogota", "Total", "Mu", "region"])),
        # Never blank, so that no row is empty, and negative, so that none is the others' sum.
        "noise": st.integers(-300, -201).map(lambda n: n / 100),
    }
)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["new", "binary-blend", "multiclass-tree", "regression-linear"])
@settings(max_examples=12)
@given(st.lists(CASES, min_size=1, max_size=8), st.sampled_from(",;\t"), st.randoms())
def test_a_row_scores_the_same_alone_shuffled_and_in_a_batch(
    loans, tmp_path_factory, kind, cases, separator, random
):
    path = loans if kind == "new" else FOLDER / f"{kind}.zip"
    model, folder = scoreline.load(path), tmp_path_factory.getbasetemp()
    table = pd.DataFrame(cases).astype({"income": float, "debt": float, "late": float})
    table = table.astype({"region": "str"})

    def by_command(rows):
        rows.to_csv(folder / "cases.csv", sep=separator, index=False)
        return scored(path, folder / "cases.csv", folder / "cases.parquet", "--allow-shift")

    expected, order = model.score(table), random.sample(range(len(table)), len(table))
    assert expected.id.tolist() == table.id.tolist()
    with opened("sqlite") as sqlite:
        for route in (by_command, model.score, lambda rows: by_sql(sqlite, model, rows)):
            for rows in (sorted(order), order, order[:1]):
                found, wanted = (
                    one.reset_index(drop=True)
                    for one in (route(table.iloc[rows]), expected.iloc[rows])
                )
                pd.testing.assert_frame_equal(
                    found, wanted, check_dtype=False, rtol=1e-9, atol=1e-12
                )
