"""The commands that the README shows, run in a copy of the default study with two cheap models."""

import re
import shutil
import subprocess

from scoreline.core.params import read_yaml
from tests.pipeline.repository import Repository, user_environment
from tests.support import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_the_commands_of_the_readme_work(tmp_path):
    # DVC's queue cannot work under a path with accents.
    study = Repository(tmp_path, name="a study")
    shutil.copytree(ROOT / "data/bundled", study.folder / "data/bundled")
    models = {"baseline": {"kind": "baseline"}, "scorecard": {"kind": "scorecard"}}
    study.write_params(read_yaml(ROOT / "params.yaml") | {"models": models, "tune": {}})
    study.repro()
    study.commit()
    environment = user_environment(tmp_path)

    def run(*command):
        options = {"cwd": study.folder, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run(command, timeout=240, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    install, variation, queue, scoring, own_table = blocks("README.md", "sh")
    assert install.startswith("make ")
    compared = run("bash", "-ec", variation)
    assert "test.cost" in compared and "decision.cost_fn" in compared and "Verdict" in compared
    assert run("git", "status", "--porcelain", "params.yaml") == ""
    table = run("bash", "-ec", queue).rpartition("Experiment ")[2]
    assert "[simple]" in table and "[strict]" in table and "cv.roc_auc" in table
    run("bash", "-ec", scoring)
    assert (study.folder / "scored.csv").read_text().count("\n") == 30_001
    # Training all of a new study's models is for the tests of each kind.
    run("bash", "-ec", own_table.replace("dvc repro", "dvc repro check"))
    assert (tmp_path / "houses/metrics/data.json").exists()
    assert (
        run("python", "-c", blocks("docs/production.md", "python")[0] + "print(len(parts))")
        == "100\n"
    )
