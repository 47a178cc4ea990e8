"""One study under real git and DVC: a commit, an experiment, and a commit on other rows."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

from scoreline.cli.main import app
from tests.support import ROOT, Study, synthetic_table

ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": str(ROOT),
    "DVC_NO_ANALYTICS": "1",
}


def shell(folder, *commands):
    for command in commands:
        done = subprocess.run(
            command.split(), cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    return done


def compare(folder, *arguments):
    with chdir(folder):
        return CliRunner().invoke(app, ["compare", *arguments])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The study is a folder inside its repository, whose remote is added last."""
    top = tmp_path_factory.mktemp("review")
    models = {"logistic": {"kind": "logistic"}, "baseline": {"kind": "baseline"}}
    study = Study.synthetic(top / "repository/study", models=models)
    folder = study.folder
    shutil.copy(ROOT / ".gitignore", folder)
    shell(
        folder.parent, "git init", "git config user.name t", "git config user.email t@example.com"
    )
    shell(folder, "dvc init --subdir", "dvc config core.check_update false", "dvc repro evaluate")
    shell(folder, "git add -A", "git commit -m first", "git tag first")
    shell(folder, "dvc exp run evaluate --temp -n guess -S +select.champion=baseline")
    synthetic_table()[:50:-1].to_parquet(folder / "table.parquet")
    remote = f"dvc remote add -d store {top / 'store'}"
    shell(folder, "dvc repro evaluate", remote, f"{remote} --local")
    shell(folder, "git add -A", "git commit -m second", "dvc push --all-commits -d evaluate")
    return folder


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study.parent, tmp_path / "copy") / "study"


def test_an_unchanged_workspace_passes(study):
    result = compare(study / "stages", "--fail-if-worse")
    assert result.exit_code == 0
    assert "Verdict: no measurable difference" in result.stdout


def test_a_worse_experiment_fails_only_the_gate(study):
    result = compare(study, "first", "guess")
    assert result.exit_code == 0
    for words in ("Verdict: worse", "`select.champion` | not set | `baseline`", "cv.roc_auc"):
        assert words in result.stdout
    assert "Not compared: `validate` has not been run" in result.stdout
    assert "test." not in result.stdout
    assert compare(study, "first", "guess", "--fail-if-worse").exit_code == 1
    assert "Verdict: better" in compare(study, "guess", "first", "--fail-if-worse").stdout


def test_a_changed_source_is_paired_by_id(study):
    text = compare(study, "HEAD~1").stdout
    for words in ("The source changed", "paired by id", "only before", "no measurable difference"):
        assert words in text


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("params.yaml", b"cost_fn: 3", b"cost_fn: 5", "since `decision` changed"),
        ("params.yaml", b"cost_fn: 3", b"cost_fm: 3", "invalid params"),
        ("table.parquet", b"PAR1", b"PAR2", "since its source file changed"),
        ("dvc.lock", b"stages:", b"<<<<<<< HEAD\nstages:", "merge conflict"),
        ("data/probe/decide.json", b"code", b"other", "parts of different runs"),
        ("models/champion.zip", b"PK", b"??", "damaged model file"),
    ],
)
def test_results_that_do_not_belong_to_the_workspace_get_no_verdict(copy, file, old, new, reason):
    (copy / file).write_bytes((copy / file).read_bytes().replace(old, new))
    result = compare(copy, "--fail-if-worse")
    assert result.exit_code == 1
    assert "No verdict" in result.stdout
    assert reason in result.stdout


def test_a_clone_reads_the_remote_and_says_when_there_is_none(study, tmp_path):
    shell(tmp_path, f"git clone {study.parent} clone")
    clone = tmp_path / "clone/study"
    assert "Verdict: no measurable" in compare(clone, "first").stdout
    shell(clone, f"dvc remote modify store url {tmp_path / 'empty'}")
    shutil.rmtree(clone / ".dvc/cache", ignore_errors=True)
    result = compare(clone, "first")
    assert result.exit_code == 0
    assert "neither DVC's cache nor its remote" in result.stdout


def test_mistakes_are_named(study, tmp_path):
    assert "Did you mean guess?" in str(compare(study, "guest").exception)
    assert "empty" in str(compare(study, "").exception)
    assert "not in a study" in str(compare(tmp_path).exception)


def test_dvc_plots_hold_both_revisions_and_skip_what_does_not_apply(study):
    done = shell(study, "dvc plots diff first guess --json")
    found = json.loads(done.stdout)
    assert not done.stderr
    assert "errors" not in found
    charts = {Path(path).stem: drawn[0] for path, drawn in found["data"].items() if drawn}
    assert set(charts) == {"roc", "precision_recall", "calibration", "confusion", "threshold"}
    for chart in charts.values():
        assert set(chart["revisions"]) == {"first", "guess"}
        assert chart["content"]["title"]["text"]
        assert "<DVC_METRIC" not in json.dumps(chart["content"])


def test_a_first_run_that_is_not_committed_is_asked_for(copy):
    shell(copy, "git rm --cached dvc.lock", "git commit -m unlocked")
    assert "`HEAD` holds no results" in compare(copy).stdout


@pytest.mark.slow
def test_checks_are_compared_once_both_revisions_have_them(copy):
    shell(copy, "dvc repro validate", "git add -A", "git commit -m validated")
    assert "No result changed" in compare(copy, "--fail-if-worse").stdout
    params = copy / "params.yaml"
    params.write_text(params.read_text().replace("cost_fn: 3", "cost_fn: 0.001"))
    shell(copy, "dvc repro evaluate")
    assert "`validate` has not been run on the model of `workspace`" in compare(copy).stdout
    shell(copy, "dvc repro validate")
    result = compare(copy, "--fail-if-worse")
    assert result.exit_code == 1
    assert "the cut-off is of no use" in result.stdout
