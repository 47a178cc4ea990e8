"""Reasons are true, every adverse decision has one, and every route gives the same."""

import json

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.cli.main import app
from scoreline.model.reasons import LAST_RESORT
from scoreline.scoring.server import Endpoints
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.databases import database  # noqa: F401
from tests.scoring.commands import scored
from tests.support import Study, study_params

pytestmark = pytest.mark.slow
CODES = {"bureau_score": {"code": "R1", "text": "Your score is low", "blank": "No record"}}
PER_CASE = {"cost_fn": "amount", "cost_fp": 500}


@pytest.fixture(scope="module")
def loans():
    """Synthetic. A bureau score of -1 means that there is no record."""
    random, count = np.random.default_rng(1), 1500
    risk, none, dti = (
        random.normal(size=count),
        random.random(count) < 0.1,
        random.gamma(6, 4, count),
    )
    log_odds = -2.2 + np.where(none, 1.5, 0.8 * risk) + 0.06 * (dti - 24)
    columns = {
        "id": [f"{number:04d}" for number in range(count)],
        "bureau_score": np.where(none, -1, (680 - 50 * risk).round()),
        "dti": dti.round(1),
        "amount": random.lognormal(8, 1, count).round(-1),
        "y": (log_odds + random.logistic(size=count) > 0).astype(int),
    }
    return pd.DataFrame(columns)


def trained(folder, loans, decision, reasons=None, kind="scorecard"):
    columns = {"protected": [], "exclude": ["amount"], "special": {"bureau_score": [-1]}}
    params = study_params(
        columns=columns | {"reasons": reasons or {}}, models={"m": {"kind": kind}}
    )
    return Study(folder, params | {"decision": decision}, loans).run("decide").model_path


@pytest.fixture(scope="module")
def coded(tmp_path_factory, loans):
    reasons = CODES | {"cut_off": {"code": "R9", "text": "The amount is high for the risk"}}
    return trained(tmp_path_factory.mktemp("coded"), loans, PER_CASE, reasons)


def cells(table):
    chosen = table.filter(regex="^(reason|code)_")
    return chosen.astype(object).where(chosen.notna(), None).to_numpy().tolist()


def test_a_special_code_takes_the_blank_sentence(coded, loans):
    reasons = scoreline.load(coded).score(loans, reasons=True).filter(like="reason_")
    no_record = loans.bureau_score == -1
    assert not reasons[no_record].eq("Your score is low").any(axis=None)
    assert reasons[no_record].eq("No record").any(axis=1).sum() > 50
    assert not reasons[~no_record].eq("No record").any(axis=None)


@pytest.mark.parametrize("has_codes", [True, False])
def test_the_reason_says_where_the_cases_own_break_even_decides(coded, loans, tmp_path, has_codes):
    model = scoreline.load(coded if has_codes else trained(tmp_path, loans, PER_CASE))
    found = model.score(loans, reasons=True)
    np.testing.assert_allclose(found.cut_off, 500 / (500 + loans.amount))
    assert (found.prediction == (found.probability > found.cut_off)).all()
    decides = (found.prediction == 1) & (found.probability <= model.file.policy.threshold)
    says = found.reason_1.str.contains(
        "amount is high" if has_codes else "break-even for its amount"
    )
    assert decides.sum() > 50 and (says == decides).all()
    assert found.reason_1[found.prediction == 1].notna().all()


@pytest.mark.parametrize("kind", ["scorecard", "logistic"])
def test_without_codes_a_referred_case_that_beats_the_average_has_a_reason(loans, tmp_path, kind):
    bands = {"bands": {"approve": 0.02, "refer": 0.3, "decline": 1}}
    model = scoreline.load(trained(tmp_path, loans, bands, kind=kind))
    found = model.score(loans, reasons=True)
    nowhere_worse = (model.contributions(loans).drop(columns="base") <= 0).all(axis=1)
    owed = found[nowhere_worse & (found.decision == "refer")]
    assert len(owed) > 50 and owed.reason_1.str.match("bureau_score: |dti: ").all()
    assert found.reason_1[found.decision != "approve"].notna().all()


@pytest.mark.parametrize("reasons", [CODES, None])
def test_the_best_case_is_told_of_the_cut_off(loans, tmp_path, reasons):
    path = trained(tmp_path, loans, {"threshold": 1e-4}, reasons)
    found = scoreline.load(path).score(loans, reasons=True)
    assert found.reason_1.notna().all()
    assert found.reason_1[found.probability.idxmin()] == LAST_RESORT.text
    assert found.reason_1[found.probability.idxmax()] != LAST_RESORT.text
    check = [f"--check={tmp_path}/table.parquet", "-o", str(tmp_path / "query.sql")]
    app(["export", str(path), "--sql=sqlite", *check], standalone_mode=False)
    assert ("Even the best" in (tmp_path / "query.sql").read_text("utf-8")) == bool(reasons)


def test_every_route_agrees(coded, loans, tmp_path, database):  # noqa: F811
    model = scoreline.load(coded)
    expected = model.score(loans, reasons=True)
    database.load(loans)
    query = export_sql(model.file, database.dialect, QuerySource.of(model.file))
    body = json.dumps({"rows": loans.to_dict("records")}).encode()
    for found in (
        scored(coded, coded.parents[1] / "table.parquet", tmp_path / "out.parquet", "--reasons"),
        pd.DataFrame(json.loads(Endpoints(model, None, True)._answer(body))["rows"]),
        database.query(query).sort_values("id"),
    ):
        assert list(found) == list(expected) and cells(found) == cells(expected)
        np.testing.assert_allclose(found.cut_off, expected.cut_off, rtol=1e-12)
