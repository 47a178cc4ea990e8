"""A study of each earlier release upgrades and runs. earlier_studies/ holds what its init wrote."""

import shutil
from pathlib import Path

import pytest

from tests.pipeline.repository import Repository, user_environment
from tests.support import synthetic_table

EARLIER = Path(__file__).with_name("earlier_studies")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_clone_of_an_old_study_upgrades_and_runs(tmp_path, release):
    study = Repository(tmp_path)
    study.environment = user_environment(tmp_path)
    for folder in ("stages", "data"):
        shutil.rmtree(study.folder / folder)
    for file in (EARLIER / release).iterdir():
        shutil.copy(file, study.folder / file.stem)
    (study.folder / ".dvc/config").write_text("[core]\n    analytics = false\n")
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
    assert study.shell("dvc config cache.type").strip() == "copy"
    assert len(study.shell("scoreline upgrade").splitlines()) == 1
