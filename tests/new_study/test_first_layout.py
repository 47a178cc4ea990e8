"""A study that scoreline 0.1.0 made upgrades and runs. first_layout/ holds its files."""

import shutil
from pathlib import Path

import pytest

from tests.pipeline.repository import Repository, user_environment
from tests.support import synthetic_table

FIRST = Path(__file__).with_name("first_layout")


@pytest.mark.slow
def test_a_clone_of_an_old_study_upgrades_and_runs(tmp_path):
    study = Repository(tmp_path)
    study.environment = user_environment(tmp_path)
    for folder in ("stages", "data"):
        shutil.rmtree(study.folder / folder)
    for file in FIRST.iterdir():
        shutil.copy(file, study.folder / file.stem)
    # A clone has the copy that `dvc pull` brought, and not the user's own file.
    (study.folder / "data/source").mkdir(parents=True)
    synthetic_table(rows=300).to_csv(study.folder / "data/source/loans.csv", index=False)
    study.commit()

    assert "DVC now tracks data/raw/loans.csv" in study.shell("scoreline upgrade")
    study.commit()
    assert "report" in study.repro()
    assert study.json("metrics/summary.json")["cv"]["roc_auc"] > 0.55
    assert "data/raw/loans.csv.dvc" in study.shell("git ls-files")
    assert "data/raw/loans.csv" in study.shell("dvc ls . --dvc-only --recursive")
    assert len(study.shell("scoreline upgrade").splitlines()) == 1
