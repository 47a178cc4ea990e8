"""A broken related table stops a batch, and an honest one does not. All tables are synthetic."""

import json

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.features.related.tables import RelatedRows, TableFile
from scoreline.report.monitor_page import monitor_file
from scoreline.scoring.server import Endpoints, openapi
from scoreline.scoring.shift_checks import TableChecks
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.databases import database  # noqa: F401
from tests.lender import lender_params
from tests.scoring.commands import scored
from tests.support import Study

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
START = pd.Timestamp("2022-01-01")
RELATED = {
    "payments": {"key": {"id": "customer"}, "time": "paid_on"},
    "customers": {"key": {"id": "customer"}},
    "shops": {"key": {"payments.shop": "shop"}},
}
HISTORY = {
    "paid": "sum(payments.amount, '12 months')",
    "late": "sum(payments.state = 'late', '12 months')",
    "shop_size": "mean(shops.size, '90 days')",
}


def days(count):
    return pd.to_timedelta(count, "D")


def book(seed, count, first_day=0, span=700, habit="steady", thin=0.1, busier=1.0):
    """Applicants of `span` days, with the payments that they have made before."""
    random, ids = np.random.default_rng(seed), [f"{seed}-{number}" for number in range(count)]
    applied, risk = first_day + random.integers(span, size=count), random.normal(size=count)
    # Unless they are steady, customers have paid since the lender began, so rows pile up.
    depth = np.full(count, 360) if habit == "steady" else (applied + 60) * random.random(count) + 31
    rates = {"skewed": random.lognormal(-3.5, 1, count), "dense": 0.3}.get(habit, 1 / 42)
    sizes = depth // 30 if habit == "monthly" else random.poisson(busier * rates * depth)
    who = np.repeat(np.arange(count), sizes.astype(int) * (random.random(count) > thin))
    paid_on = START + days(applied[who] - 1 - (depth[who] * random.random(len(who))).astype(int))
    if habit == "monthly":
        back = pd.Series(who).groupby(who).cumcount().to_numpy()
        paid_on = ((START + days(applied[who] - 1)).to_numpy("datetime64[M]") - back).astype(
            "M8[s]"
        )
    is_late = risk[who] + random.logistic(size=len(who)) > 1.5
    payments = {
        "customer": np.array(ids)[who],
        "paid_on": paid_on,
        "amount": random.lognormal(4, 1, len(who)).round(2),
        "state": np.where(is_late, "late", "on time"),
        "shop": random.integers(40, size=len(who)),
    }
    tables = {
        "payments": payments,
        "customers": {"customer": ids, "income": random.lognormal(10, 0.5, count).round()},
        "shops": {"shop": range(40), "size": np.arange(40.0) + 10},
    }
    outcomes = (risk + random.logistic(size=count) > 1.5).astype(int)
    cases = pd.DataFrame({"id": ids, "applied": START + days(applied), "y": outcomes})
    return cases, {name: pd.DataFrame(columns) for name, columns in tables.items()}


def trained(folder, cases, tables, history=HISTORY):
    sections = {
        "history": history,
        "models": {"m": {"kind": "logistic"}},
        "split": {"method": "time"},
    }
    params = lender_params(folder, tables, RELATED, **sections)
    return Study(folder, params, cases).run("decide").model_path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("book"), *book(0, 1000))


@pytest.fixture(scope="module")
def model(path):
    return scoreline.load(path)


@pytest.fixture(scope="module")
def later():
    return book(1, 400, first_day=900, span=200)


BROKEN = {
    "empty": ("payments", lambda rows: rows[:0], "have no row"),
    "rekeyed": ("payments", lambda rows: rows.assign(customer="C" + rows.customer), "have no row"),
    "cut": ("payments", lambda rows: rows[: len(rows) // 2], "have no row"),
    "stale": ("payments", lambda rows: rows[rows.paid_on < "2024-05-01"], "out of date"),
    "ends partway": ("payments", lambda rows: rows[rows.paid_on < "2024-09-15"], "the latest"),
    "twice": ("payments", lambda rows: pd.concat([rows, rows]), "repeated"),
    "some twice": ("payments", lambda rows: pd.concat([rows, rows[::4]]), "repeated"),
    "sampled": ("payments", lambda rows: rows[::3], "half the usual"),
    "finer": (
        "payments",
        lambda rows: pd.concat(rows.assign(paid_on=rows.paid_on - days(n)) for n in range(3)),
        "twice the usual",
    ),
    "in cents": ("payments", lambda rows: rows.assign(amount=rows.amount * 100), "a paid that"),
    "blanked": ("payments", lambda rows: rows.assign(amount=np.nan), "a paid that"),
    "relabelled": ("payments", lambda rows: rows.replace("late", "overdue"), "a late that"),
    "old lookup": ("customers", lambda rows: rows[:200], "have no row"),
    "in thousands": ("customers", lambda rows: rows.assign(income=rows.income / 1e3), "income"),
    "half the shops": ("shops", lambda rows: rows[:20], "rows of payments that are not found"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_table_stops_and_is_named(model, later, fault):
    (cases, tables), (name, broken, words) = later, BROKEN[fault]
    tables = tables | {name: broken(tables[name])}
    with pytest.raises(UserError, match=rf'^The related table "{name}".*{words}(?s:.*)allow_shift'):
        model.score(cases, related=tables)
    assert len(model.score(cases, related=tables, allow_shift=True)) == len(cases)


def saved(folder, cases, tables):
    for name, rows in {"cases": cases, **tables}.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    return [f"--related={name}={folder / name}.csv" for name in tables]


def test_the_command_stops_and_monitor_alerts(path, later, tmp_path):
    cases, tables = later
    files = {name: TableFile(tmp_path / f"{name}.csv") for name in tables}

    def status():
        result = monitor_file(path, Source(path=str(tmp_path / "cases.csv")), related=files)
        return result.checks["stability.tables"].status

    saved(tmp_path, cases[:3], tables)
    assert status() == "not_judged"
    saved(tmp_path, cases, tables)
    assert status() == "pass"
    given = saved(tmp_path, cases, tables | {"payments": tables["payments"][:0]})
    assert status() == "fail"
    with pytest.raises(UserError, match=r'table "payments"(?s:.*)Nothing was written.*-shift'):
        scored(path, tmp_path / "cases.csv", tmp_path / "out.csv", *given)
    assert not (tmp_path / "out.csv").exists()
    found = scored(path, tmp_path / "cases.csv", tmp_path / "out.csv", *given, "--allow-shift")
    assert (found.payments_rows == 0).all()


def test_thin_files_are_scored_alone_or_in_a_handful_and_many_times_over(model, later):
    cases, tables = later
    thin = cases[~cases.id.isin(tables["payments"].customer)]
    for some in (thin[:1], thin[:4], pd.concat([thin[:1]] * 200)):
        assert (model.score(some, related=tables).payments_rows == 0).all()


def test_only_the_rows_of_the_longest_window_need_be_given(tmp_path):
    history = {"paid": "sum(payments.amount, '30 days')"}
    model = scoreline.load(trained(tmp_path, *book(0, 1000), history))
    cases, tables = book(1, 2000, first_day=900, span=1)
    recent = tables["payments"][tables["payments"].paid_on >= cases.applied[0] - days(30)]
    found, expected = (model.score(cases, related=tables | t) for t in ({"payments": recent}, {}))
    assert found.probability.equals(expected.probability)


@pytest.mark.parametrize("habit", ["steady", "piling up", "skewed", "dense", "monthly"])
def test_honest_batches_never_stop(tmp_path, habit):
    """Up to three years later, of a day or of a year, with more thin files or more activity."""
    history = HISTORY | {"ever": "count(payments.*)"}
    file = scoreline.load(trained(tmp_path, *book(0, 600, habit=habit), history)).file
    random = np.random.default_rng(0)
    for seed in range(1, 9):
        drift = {"thin": random.uniform(0, 0.25), "busier": random.uniform(0.8, 1.3)}
        cases, tables = book(
            seed, 600, random.integers(700, 1800), [1, 365][seed % 2], habit, **drift
        )
        joined = file.history.apply(cases, RelatedRows(tables))
        for size in (2, 5, 12, 30, 100, 600):
            batch = joined.sample(size, random_state=seed)
            assert not TableChecks.of(file, batch, size, tables).faults(file)


def test_every_route_counts_the_rows(path, model, later, tmp_path, database):  # noqa: F811
    cases, tables = later[0][:40].drop(columns="y"), dict(later[1])
    own = tables["payments"][tables["payments"].customer.isin(cases.id)]
    expected = own.customer.value_counts().reindex(cases.id, fill_value=0).tolist()
    tables["payments"] = pd.concat([own, own[:9].assign(paid_on=pd.Timestamp("2030-01-01"))])
    for name, rows in {"cases": cases, **tables}.items():
        database.load(rows, name)
    sent = {
        n: json.loads(t.to_json(orient="records", date_format="iso")) for n, t in tables.items()
    }
    body = {"rows": cases.astype("str").to_dict("records"), "related": sent}
    answer = Endpoints(model, None, False)._answer(json.dumps(body).encode())
    for found in (
        model.score(cases, related=tables),
        scored(path, tmp_path / "cases.csv", tmp_path / "o.csv", *saved(tmp_path, cases, tables)),
        pd.DataFrame(json.loads(answer)["rows"]),
        database.query(export_sql(model.file, database.dialect, QuerySource.of(model.file))),
    ):
        assert found.payments_rows.tolist() == expected and found.payments_rows.dtype.kind == "i"


def test_the_server_wants_each_table_or_its_finished_columns(model):
    described = openapi(model, False)
    order = described["paths"]["/score"]["post"]["requestBody"]["content"]["application/json"]
    ways = {}
    for with_table, without in (one["anyOf"] for one in order["schema"]["allOf"]):
        assert with_table["required"] == ["related"]
        (table,) = with_table["properties"]["related"]["required"]
        ways[table] = without["properties"]["rows"]["items"]["required"]
    assert ways == {
        "payments": [*HISTORY],
        "customers": ["customers_income"],
        "shops": ["shop_size"],
    }
    row = dict.fromkeys([*HISTORY, "customers_income"], 1)
    case = described["components"]["schemas"]["Case"]
    assert set(case["required"]) <= set(row) <= set(case["properties"])
    answer = Endpoints(model, None, False)._answer(json.dumps({"rows": [row]}).encode())
    assert json.loads(answer)["rows"][0]["payments_rows"] is None


def test_nothing_is_stored_of_a_few_peoples_rows(tmp_path):
    cases, tables = book(0, 300)
    few = tables["payments"].customer.unique()[:4]
    tables["payments"] = tables["payments"][tables["payments"].customer.isin(few)]
    usual = scoreline.load(trained(tmp_path, cases, tables)).file.table_references.get("payments")
    assert usual is None or (usual.shares, usual.rows, usual.oldest) == ({}, 0, 0)


def test_a_kept_model_keeps_what_it_saw_of_its_tables(path, model, tmp_path):
    """The study that keeps it summarises the same table over another window."""
    cases, tables = book(1, 400, first_day=900)
    sections = {
        "history": {"lately": "count(payments.*, '30 days')"},
        "models": {"old": {"kind": "existing", "params": {"file": str(path)}}},
        "split": {"method": "time"},
    }
    study = Study(tmp_path, lender_params(tmp_path, tables, RELATED, **sections), cases)
    kept = scoreline.load(study.run("decide").model_path)
    assert kept.file.table_references == model.file.table_references
    assert len(kept.score(cases, related=tables)) == len(cases)
