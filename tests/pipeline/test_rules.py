"""The rules that make results trustworthy, through the real stages."""

import hashlib

import numpy as np
import pandas as pd
import pytest

import scoreline
from tests.support import Study, study_params, synthetic_table

MODELS = {
    "logistic": {"kind": "logistic"},
    "forest": {"kind": "forest", "params": {"n_estimators": 15}},
    "boosting": {"kind": "boosting"},
    "scorecard": {"kind": "scorecard"},
    "glassbox": {"kind": "glassbox"},
    "mlp": {"kind": "mlp", "params": {"layers": [8], "epochs": 15}},
}
SECTIONS = {
    "models": MODELS,
    "tune": {"tree": {"kind": "tree", "space": {"max_depth": [2, 4]}}},
    "features": {"burden": "debt / income * 1e4"},
    "split": {"method": "random", "test_size": 150},
    "select": {"champion": "blend"},
}


def digests(folder):
    outputs = ("data", "models", "metrics", "plots", "reports")
    files = [path for name in outputs for path in (folder / name).rglob("*") if path.is_file()]
    return {str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study.synthetic(tmp_path_factory.mktemp("rules"), **SECTIONS).run("report")


def test_test_outcomes_choose_nothing(study, tmp_path):
    table = synthetic_table()
    in_test = table.id.isin(study.parquet("data/split/test.parquet").id)
    table.loc[in_test, "y"] = 1 - table.y
    flipped = Study(tmp_path, study_params(**SECTIONS), table).run()
    before, after = (scoreline.load(s.model_path).score(table) for s in (study, flipped))
    # Each file records its source's checksum, so the two have different hashes.
    pd.testing.assert_frame_equal(before, after.assign(model=before.model), check_exact=True)
    first, second = (s.json("metrics/summary.json") for s in (study, flipped))
    assert first["cv"] == second["cv"]
    assert first["test"]["roc_auc"] == pytest.approx(1 - second["test"]["roc_auc"], abs=1e-6)


def test_shuffled_outcomes_cannot_be_learned(tmp_path):
    table = synthetic_table(rows=3000)
    random = np.random.default_rng(0)
    table["y"], table["shop"] = random.permutation(table.y), random.integers(0, 500, 3000)
    params = study_params(**SECTIONS, columns={"types": {"shop": "category"}})
    figures = Study(tmp_path, params, table).run().json("metrics/models.json")
    assert figures["forest"]["train"]["roc_auc"] > 0.6
    assert {name: model["cv"]["roc_auc"] for name, model in figures.items()} == pytest.approx(
        dict.fromkeys(figures, 0.5), abs=0.04
    )


def test_a_row_scores_the_same_alone_in_a_batch_and_as_in_the_pipeline(study):
    table, model = synthetic_table(), scoreline.load(study.model_path)
    batch = model.score(table)
    for row in range(0, 600, 37):
        alone = model.score(table.iloc[[row], ::-1])
        pd.testing.assert_frame_equal(alone, batch.iloc[[row]], rtol=0, atol=1e-9)
    in_pipeline = study.parquet("models/selected/champion/test.parquet").score_0
    probability = batch.set_index("id").probability[study.parquet("data/split/test.parquet").id]
    np.testing.assert_allclose(probability, 1 / (1 + np.exp(-in_pipeline)), rtol=0, atol=1e-9)


def test_a_forced_rerun_changes_no_byte(study):
    before = digests(study.folder)
    assert "reports/report.html" in before
    assert digests(study.run("report").folder) == before
