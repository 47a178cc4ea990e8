"""Counts and amounts, on synthetic policies whose true claim rate is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import scoreline
from scoreline.assessment.monitored_rows import read_watched
from scoreline.core.errors import UserError
from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Entry, Search, Source
from scoreline.core.tasks import Task, shape_of
from scoreline.features.related.tables import RelatedRows
from scoreline.kinds.kind import Sample
from scoreline.report.check_sentences import sentence
from scoreline.report.wording import Words
from scoreline.scoring import UnseenValuesWarning
from scoreline.scoring.server import openapi
from scoreline.scoring.sql.check import check_sql
from scoreline.scoring.sql.model_query import QuerySource
from scoreline.training.entries import check_entry, loss_options
from scoreline.training.fitting import fit_model
from tests.support import Study, study_params

pytestmark = pytest.mark.slow

INPUTS = [Input(name=name, type="number") for name in ("power", "age")]


def policies(loss="poisson", rows=1200):
    random = np.random.default_rng(0)
    power, age = random.uniform(-1, 1, (2, rows)).round(2)
    years, rate = random.uniform(0.1, 2, rows).round(3), np.exp(1.5 * power - age)
    claims = random.poisson(rate * years)
    y = {
        "poisson": claims.astype(float),
        "tweedie": random.gamma(2 * claims, 0.5),
        "gamma": random.gamma(3, rate * years / 3),
    }[loss]
    return pd.DataFrame({"power": power, "age": age, "years": years, "y": y}), rate


def sample_of(table, exposure="years"):
    y = table.y.to_numpy()
    task = Task(name="regression", target="y", shape=shape_of(y), exposure=exposure)
    values = Values.of(table, INPUTS)
    return Sample(task, INPUTS, values, y, np.ones(len(y)), exposure=task.exposures(table))


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
@pytest.mark.parametrize(
    "kind", ["linear", "glassbox", "boosting", pytest.param("mlp", marks=pytest.mark.slow)]
)
def test_each_loss_finds_the_rate_in_any_units(kind, loss):
    table, rate = policies(loss)
    sample = sample_of(table.assign(y=table.y * 1e6))
    model, _ = fit_model(sample, Entry(kind=kind, loss=loss), 0)
    found = model.scores(sample.values)[:, 0]
    assert np.median(np.abs(np.log(found / rate / 1e6))) < (0.06 if kind == "linear" else 0.2)
    assert found @ table.years == pytest.approx(sample.y.sum(), rel=1e-3)
    base, shares = model.contributions(sample.values)
    assert base + shares.sum(axis=1)[:, 0] == pytest.approx(found)


def test_exposure_is_the_offset_of_a_poisson_regression():
    table, _ = policies()
    design = np.column_stack([np.ones(len(table)), table.power, table.age])

    def loss(weights):
        logs = design @ weights + np.log(table.years)
        return np.mean(np.exp(logs) - table.y * logs)

    expected = np.exp(design @ minimize(loss, np.zeros(3), tol=1e-9).x)
    entry, sample = (
        Entry(kind="linear", loss="poisson", params={"penalty": "none"}),
        sample_of(table),
    )
    assert fit_model(sample, entry, 0)[0].scores(sample.values)[:, 0] == pytest.approx(
        expected, 1e-4
    )


@pytest.mark.parametrize("kind", ["linear", "polynomial", "glassbox", "boosting", "kernel"])
def test_only_an_outcome_that_is_never_negative_has_a_floor(kind):
    table, _ = policies(rows=300)
    sample = sample_of(table.assign(y=np.maximum(table.power + table.age, 0) ** 2), None)
    model, _ = fit_model(sample, Entry(kind=kind), 0)
    scores, (base, shares) = model.scores(sample.values), model.contributions(sample.values)
    assert model.raw(sample.values).min() < 0 == scores.min()
    assert base + shares.sum(axis=1) == pytest.approx(scores)
    signed, _ = fit_model(replace(sample, y=sample.y - 0.1), Entry(kind=kind), 0)
    assert signed.scores(sample.values).min() < 0


def test_losses_are_tried_only_where_they_suit():
    def tried(sample, entry=None, **keys):
        options = loss_options(entry or Entry(**{"kind": "boosting"} | keys), sample, "here")
        return ["log" if option.log_target else option.loss for option in options]

    counts, prices = (sample_of(policies(loss)[0], None) for loss in ("poisson", "gamma"))
    assert tried(counts) == [None, "poisson", "tweedie"]
    assert tried(prices) == [None, "log", "gamma"]
    assert tried(prices, kind="forest") == tried(prices, params={"loss": "huber"}) == [None, "log"]
    assert tried(counts, loss="tweedie") == ["tweedie"]
    assert tried(counts, Search(kind="linear", space={"penalty": ["ridge", "lasso"]})) == [None]
    assert tried(replace(counts, y=counts.y - 1)) == [None]
    assert tried(replace(prices, y=prices.values["age"] + 5)) == [None]
    with pytest.raises(UserError, match="gamma loss needs outcomes above 0, not 0"):
        tried(counts, loss="gamma")


@pytest.mark.parametrize(
    ("keys", "task", "message"),
    [
        ({"kind": "forest"}, "regression", "poisson needs the kind linear"),
        ({"kind": "boosting", "log_target": True}, "regression", "only one of"),
        ({"kind": "boosting"}, "binary", "regression only"),
    ],
)
def test_a_loss_that_cannot_be_used_is_refused(keys, task, message):
    with pytest.raises(UserError, match=message):
        check_entry("one", Entry(loss="poisson", **keys), task)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    table, _ = policies()
    table.loc[:2, "years"] = [0, -1, np.nan]
    params = study_params(
        "regression",
        target={"exposure": "years"},
        columns={"id": [], "protected": []},
        select={"metric": "poisson_deviance"},
    )
    return Study(tmp_path_factory.mktemp("counts"), params, table).run("explain")


@pytest.mark.slow
def test_a_study_with_exposure(study):
    account, linear = study.json("metrics/data.json"), study.json("metrics/models.json")["linear"]
    assert account["rows"]["set_aside"] == {"no_exposure": 3}
    assert account["not_inputs"]["years"] == "it is the exposure"
    assert linear["loss"] in ("poisson", "tweedie")
    assert 0.8 < linear["test"]["poisson_deviance"] < 1.2
    assert "gamma_deviance" not in linear["test"]


@pytest.mark.slow
def test_scores_are_for_each_row_s_own_exposure(study):
    model = scoreline.load(study.model_path)
    rows = pd.DataFrame({"power": 0.5, "age": 0.0, "years": [1, 3, 0, -1, None]})
    with pytest.warns(UnseenValuesWarning, match=r"years \(2\)"):
        scored, shares = model.score(rows), model.contributions(rows)
    assert scored.prediction[0] == pytest.approx(np.exp(0.75), rel=0.1)
    assert scored.prediction[1] == pytest.approx(3 * scored.prediction[0])
    assert scored.upper[1] > scored.upper[0]
    assert scored.loc[2, ["prediction", "lower", "upper"]].tolist() == [0, 0, 0]
    assert scored.loc[3:, ["prediction", "lower", "upper"]].isna().all(axis=None)
    assert scored.warning.tolist() == [""] * 3 + ["years: blank or negative"] * 2
    assert shares[:3].sum(axis=1).tolist() == pytest.approx(scored.prediction[:3].tolist())
    with pytest.raises(UserError, match="years"):
        model.score(rows.drop(columns="years"))


@pytest.mark.slow
def test_sql_and_monitor_use_the_exposure(study):
    model, path = scoreline.load(study.model_path), study.folder / "table.parquet"
    for dialect in ("duckdb", "sqlite"):
        assert check_sql(model, dialect, QuerySource.of(model.file), path, RelatedRows()).holds
    watched = read_watched(model.file, Source(path=str(path)), None, None)
    notes = [sentence(note, Words.of(model.file, {})) for note in watched.notes]
    assert "3 rows have no years above 0, and were left out." in notes
    scored = model.score(pd.read_parquet(path)[3:])
    assert watched.cases.prediction == pytest.approx(scored.prediction)
    score = openapi(model, has_token=False)["components"]["schemas"]["Score"]
    assert score["properties"]["prediction"]["type"] == ["number", "null"]
    assert scored.lower.min() == 0
    assert np.mean((scored.lower <= watched.cases.y) & (watched.cases.y <= scored.upper)) > 0.88


@pytest.mark.parametrize("kind", ["linear", "glassbox", "boosting"])
def test_one_claim_is_enough_to_fit(kind):
    table, _ = policies(rows=100)
    sample = replace(sample_of(table.assign(y=1.0 * (table.index == 99))), in_time_order=True)
    model, _ = fit_model(sample, Entry(kind=kind, loss="poisson"), 0)
    assert model.scores(sample.values)[:, 0] @ table.years == pytest.approx(1, rel=0.01)
