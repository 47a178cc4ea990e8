"""A model that reads related tables, scored in every way that there is."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.assessment.monitored_rows import read_watched
from scoreline.cli.main import app
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.features.related.tables import TableFile
from scoreline.scoring.server import Endpoints, openapi
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.databases import database  # noqa: F401
from tests.lender import ORDERED, lender, lender_params
from tests.scoring.commands import scored
from tests.support import Study

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
SECTIONS = {
    "target": {
        "column": "bad",
        "derive": "max(payments.days_late) >= 90",
        "within": "30 days",
        "same_day": False,
    },
    "history": {
        "paid": "sum(payments.amount, '90 days')",
        "drift": "trend(payments.amount) FILTER (WHERE accounts.product = 'card')",
        "shop": "last(visits.shop)",
        "size": "mean(shops.size, 5)",
    },
    "features": {"paid_a_year": "paid / customers.age", "north": "shop = 'north'"},
    "columns": {"protected": ["customers.sex"], "exclude": ["customer"]},
    "models": {"logistic": {"kind": "logistic"}},
    "select": {"champion": "logistic"},
}


@pytest.fixture(scope="module")
def lending(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lending")
    cases, tables = lender(cases=400, people=150, events=4000)
    cases = cases.drop(columns="y")
    study = Study(folder, lender_params(folder, tables, ORDERED, **SECTIONS), cases).run("decide")
    return study, scoreline.load(study.model_path), cases, tables


def options(study, tables):
    return [f"--related={name}={study.folder / name}.parquet" for name in tables]


def test_scoring_repeats_training_alone_or_together(lending):
    study, model, cases, tables = lending
    found = model.score(cases, reasons=True, related=tables)
    trained = study.parquet("data/featurize/table.parquet")
    np.testing.assert_array_equal(found.probability, model.score_typed(trained).probability)
    pd.testing.assert_frame_equal(model.score(trained, reasons=True), found)
    pd.testing.assert_frame_equal(model.score(cases[7:8], True, tables), found[7:8])
    shares = model.contributions(cases, related=tables).sum(axis=1)
    np.testing.assert_allclose(1 / (1 + np.exp(-shares)), found.probability)


def test_adding_or_changing_later_rows_changes_no_score(lending):
    _, model, cases, tables = lending
    early, changed = cases[cases.applied < "2022-08-01"], dict(tables)
    for name, time in {"payments": "paid_on", "visits": "at"}.items():
        later = lender(5, people=150, events=2000)[1][name]
        earlier = tables[name][tables[name][time] < "2022-08-01"]
        changed[name] = pd.concat([later[later[time] >= "2022-08-01"], earlier])
    expected = model.score(early, related=tables)
    pd.testing.assert_frame_equal(model.score(early, related=changed), expected, check_exact=True)


def test_the_command_reads_files_and_databases(lending, tmp_path, capsys):
    study, model, cases, tables = lending
    tables["visits"].to_csv(tmp_path / "visits.csv", sep=";", decimal=",", index=False)
    with closing(sqlite3.connect(tmp_path / "bank.db")) as connection:
        tables["accounts"].to_sql("accounts", connection, index=False)
    given = [
        *options(study, ["customers", "payments", "shops"]),
        f"--related=visits={tmp_path / 'visits.csv'}",
        f"--related=accounts=sqlite:///{tmp_path / 'bank.db'}",
    ]
    found = scored(study.model_path, study.folder / "table.parquet", tmp_path / "o.parquet", *given)
    np.testing.assert_array_equal(found.probability, model.score(cases, related=tables).probability)
    assert "of 4,000 rows are joined" in capsys.readouterr().err


def test_a_missing_table_or_column_is_named(lending, tmp_path):
    study, model, cases, tables = lending
    others = {name: rows for name, rows in tables.items() if name != "payments"}
    with pytest.raises(UserError, match=r'table payments\. Add related=\{"payments": payments\}'):
        model.score(cases, related=others)
    with pytest.raises(UserError, match=r'related table "payments".*lacks the column "amount"'):
        model.score(cases, related=others | {"payments": tables["payments"].drop(columns="amount")})
    with pytest.raises(UserError, match="Add --related payments=FILE"):
        scored(
            study.model_path,
            study.folder / "table.parquet",
            tmp_path / "o.csv",
            *options(study, others),
        )


def test_the_server_takes_related_rows(lending):
    _, model, cases, tables = lending

    def records(frame):
        return json.loads(frame.to_json(orient="records", date_format="iso"))

    body = {"rows": records(cases[:9]), "related": {n: records(t) for n, t in tables.items()}}
    rows = json.loads(Endpoints(model, None, False)._answer(json.dumps(body).encode()))["rows"]
    expected = model.score(cases[:9], related=tables).probability
    assert [row["probability"] for row in rows] == expected.tolist()
    order = openapi(model, False)["paths"]["/score"]["post"]["requestBody"]["content"]
    described = order["application/json"]["schema"]["properties"]["related"]["properties"]
    assert described.keys() == tables.keys()
    for name, table in described.items():
        assert set(tables[name]) >= set(table["items"]["required"]) > set()


def test_the_query_reads_the_related_tables(lending, database):  # noqa: F811
    _, model, cases, tables = lending
    for name, rows in {"cases": cases, **tables}.items():
        database.load(rows, "paid out" if name == "payments" else name)
    source = QuerySource.of(model.file, tables={"payments": "paid out"})
    found = database.query(export_sql(model.file, database.dialect, source))
    expected = model.score(cases, related=tables)
    assert found.id.tolist() == cases.id.tolist()
    np.testing.assert_allclose(found.probability, expected.probability, rtol=1e-12)


def test_export_checks_the_query_on_the_related_files(lending, tmp_path, capsys):
    study, _, _, tables = lending
    arguments = [
        study.model_path,
        "--sql=sqlite",
        "-o",
        tmp_path / "q.sql",
        *options(study, tables),
    ]
    app(
        ["export", *map(str, arguments), f"--check={study.folder}/table.parquet"],
        standalone_mode=False,
    )
    assert "Checked 400 rows" in capsys.readouterr().err


def test_monitor_derives_the_outcomes_as_training_did(lending):
    study, model, _, tables = lending
    files = {name: TableFile(study.folder / f"{name}.parquet") for name in tables}
    watched = read_watched(
        model.file, Source(path=f"{study.folder}/table.parquet"), None, None, files
    )
    expected = study.parquet("data/featurize/table.parquet")["bad"].astype(float)
    np.testing.assert_array_equal(watched.cases.y, expected)
    assert "has not closed" in str(watched.notes)


def test_times_with_a_zone_score_the_same_by_every_route(tmp_path, capsys):
    cases, tables = lender(cases=300, people=40, events=1500)
    cases["applied"] = cases.applied.dt.tz_localize("America/Los_Angeles")
    visits = tables["visits"]
    sections = {
        "source": {"timezone": "America/Los_Angeles"},
        "history": {"lately": "count(visits.*, '1 month')", "away": "days_since_last(visits.*)"},
        "features": {"hour": "hour(applied)"},
        "columns": {"exclude": ["customer"]},
        **{key: SECTIONS[key] for key in ("models", "select")},
    }
    related = {"visits": ORDERED["visits"] | {"timezone": "Europe/Madrid"}}
    params = lender_params(tmp_path, tables, related, **sections)
    study = Study(tmp_path, params, cases).run("decide")
    model, trained = scoreline.load(study.model_path), study.parquet("data/featurize/table.parquet")
    assert set(trained.hour.dropna()) == {0, 8, 16}
    expected = model.score_typed(trained).probability.tolist()
    assert model.score(cases, related={"visits": visits}).probability.tolist() == expected
    # As JSON, the cases' times are in UTC.
    rows, theirs = (
        json.loads(t.to_json(orient="records", date_format="iso")) for t in (cases, visits)
    )
    body = json.dumps({"rows": rows[:40], "related": {"visits": theirs}}).encode()
    answer = json.loads(Endpoints(model, None, False)._answer(body))["rows"]
    assert [row["probability"] for row in answer] == expected[:40]
    cases.to_csv(new := tmp_path / "new.csv", index=False)
    found = scored(study.model_path, new, tmp_path / "out.parquet", *options(study, related))
    assert found.probability.tolist() == expected
    check = ["--sql=postgres", "-o", f"{tmp_path}/q.sql", f"--check={new}"]
    app(["export", str(study.model_path), *check, *options(study, related)], standalone_mode=False)
    assert "Checked 300 rows" in capsys.readouterr().err


def test_the_model_file_lists_no_key_and_no_unused_column(lending):
    content = lending[1].file.model_dump_json()
    assert '"c17"' not in content.lower()
    assert lending[1].file.history.tables["customers"].added == ("age",)


def test_own_history_a_dating_lookup_and_an_outcome_of_the_row(tmp_path):
    """The cases take their date from a campaign, and summarise its cost over their own rows."""
    cases = lender(cases=300, people=60)[0].dropna().drop(columns="applied")
    cases["campaign"] = cases.groupby("customer").cumcount()
    starts = pd.date_range("2022-01-01", periods=30, freq="W")
    campaigns = pd.DataFrame({"no": range(30), "start": starts, "cost": np.arange(30.0) % 7})
    sections = {
        "target": {"column": "took", "derive": "y = 1"},
        "columns": {"id": ["customer"], "time": "campaigns.start", "exclude": ["id"]},
        "history": {"spent": "sum(campaigns.cost, '21 days')"},
        "models": SECTIONS["models"],
    }
    related = {"campaigns": {"key": {"campaign": "no"}}}
    params = lender_params(tmp_path, {"campaigns": campaigns}, related, **sections)
    study = Study(tmp_path, params, cases).run("decide")
    model, is_new = scoreline.load(study.model_path), (cases.campaign > 2).to_numpy()
    new, old = tmp_path / "new.csv", tmp_path / "old.csv"
    cases[is_new].to_csv(new, index=False)
    cases[~is_new].to_csv(old, index=False)
    given = [*options(study, related), "--history", old]
    found = scored(study.model_path, new, tmp_path / "out.parquet", *given)
    expected = model.score_typed(study.parquet("data/featurize/table.parquet")[is_new])
    np.testing.assert_array_equal(found.probability, expected.probability)
    files = {"campaigns": TableFile(tmp_path / "campaigns.parquet")}
    watched = read_watched(model.file, Source(path=str(new)), None, old, files)
    assert (watched.time, watched.cases.y.tolist()) == ("campaigns_start", cases.y[is_new].tolist())
