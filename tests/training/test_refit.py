"""`select.refit`: the same choices, more rows, and no change to any figure."""

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.core.inputs import Values
from scoreline.model.file import ModelFile
from scoreline.model.reasons import counted_against
from tests.pipeline.repository import Repository
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow


def files(study):
    return (ModelFile.open(study.folder / f"models/{name}.zip") for name in ("champion", "final"))


def reported(study):
    paths = [*study.folder.glob("metrics/*"), *study.folder.glob("plots/*/*"), study.model_path]
    return {path: path.read_bytes() for path in paths}


def test_a_blend_keeps_its_choices_and_nothing_flows_back(tmp_path):
    search = {"kind": "tree", "space": {"max_depth": [1, 3]}}
    sections = {"models": {"logistic": {"kind": "logistic"}}, "tune": {"tree": search}}
    study = Study.synthetic(tmp_path, select={"champion": "blend"}, **sections).run("validate")
    before = reported(study)
    assert not (tmp_path / "models/final.zip").exists()
    study.write_params(study.params | {"select": {"champion": "blend", "refit": True}})
    assert reported(study.run("validate")) == before
    champion, final = files(study)
    assert final.champion.mix == champion.champion.mix
    # Each model is measured for how little its own inputs can count against a case.
    policies = [one.policy.model_dump_json(exclude={"least_against"}) for one in (final, champion)]
    assert policies[0] == policies[1]
    assert final.champion.inputs == champion.champion.inputs
    assert (champion.learned.rows, final.learned.rows, final.reference.rows) == (480, 600, 600)
    assert final.learned.refit_of == champion.short_hash
    page = (study.run("report", "report").folder / "reports/report.html").read_text()
    assert f"Every figure describes models/champion.zip ({champion.short_hash})" in page
    assert f"models/final.zip ({final.short_hash})" in page


def test_it_is_the_model_that_all_rows_give_the_gap_included(tmp_path):
    from sklearn.linear_model import LinearRegression

    table = synthetic_table("regression").assign(day=np.arange(600) // 10)
    linear = {"kind": "linear", "params": {"penalty": "none"}, "columns": ["debt", "late"]}
    params = study_params(
        "regression",
        columns={"time": "day"},
        split={"method": "time", "gap": 5},
        models={"linear": linear},
        select={"refit": True},
    )
    Study(tmp_path, params, table).run("validate")
    final, inputs = scoreline.load(tmp_path / "models/final.zip"), table[["debt", "late"]]
    expected = LinearRegression().fit(inputs, table.y).predict(inputs)
    np.testing.assert_allclose(final.score(table).prediction, expected)
    assert str(final.file.learned.period) == "0 to 59"


def test_a_scorecard_keeps_its_scale_inputs_and_bins(tmp_path):
    card = {"kind": "scorecard", "params": {"drop": ["noise"], "points": {"late": {0: 7}}}}
    study = Study.synthetic(tmp_path, rows=1500, models={"card": card}, select={"refit": True})
    old, new = (file.champion.members["card"] for file in files(study.run("validate")))
    assert (new.points, new.inputs) == (old.points, old.inputs)
    table = study.parquet("data/split/train.parquet")
    columns = {column.input: column for column in new.parts[0].columns}
    for item in old.inputs:
        before = next(column for column in old.parts[0].columns if column.input == item.name)
        bins = [
            one.apply(item.values(table[item.name].dropna()))
            for one in (before, columns[item.name])
        ]
        assert pd.factorize(bins[0])[0].tolist() == pd.factorize(bins[1])[0].tolist()
    assert new.model_dump_json() != old.model_dump_json()


def test_reason_codes_measure_from_the_best_case_of_the_refit(tmp_path):
    study = Study.synthetic(tmp_path, models={"m": {"kind": "logistic"}}, select={"refit": True})
    columns = study.params["columns"] | {"reasons": {"debt": {"code": "R1"}}}
    study.write_params(study.params | {"columns": columns})
    champion, final = files(study.run("validate"))
    values = Values.of(synthetic_table(), final.champion.inputs)
    against = counted_against(final.champion, values, final.policy.adverse)
    assert ((against < final.policy.least_against).mean(axis=0) < 0.03).all()
    assert final.policy.least_against != champion.policy.least_against


def test_under_dvc_no_stale_final_file_remains(tmp_path):
    repository = Repository(tmp_path)
    final = repository.folder / "models/final.zip"
    repository.change(models={"logistic": {"kind": "logistic"}})
    repository.repro("validate")
    repository.commit()
    repository.change(select={"refit": True})
    assert not any(stage.startswith("train") for stage in repository.repro("validate"))
    assert ModelFile.open(final).learned.rows == 300
    repository.shell("git checkout -- .")
    repository.shell("dvc checkout --allow-missing")
    assert not final.exists()
