"""After each kind of edit, `dvc repro` reruns the stages that it affects and no others."""

import copy
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.pipeline.repository import MODELS, Repository, user_environment
from tests.support import ROOT, synthetic_table

TRAINING = {"train@logistic", "train@tree"}
DVC_LINE = r"Running stage|> python -m|\w+ lock file|To track|To enable|Use `dvc|\t|$"
OUR_LINE = (
    r"\w+: cross-validated|Rows: |Checks: |(Champion|AUC|Cut-off|Validation|Report|Model file)  "
    r"|Workbook  "
    r"|Not inputs:$|  (id|sex): it is | +not judged: | +and \d+ more$"
)
VERDICT = r"(?m)^Can this model be used\? (.+\n)+\n(?=Champion)"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A finished study, with its own copy of the library to edit."""
    top = tmp_path_factory.mktemp("reruns")
    for name in ("scoreline", "stages"):
        shutil.copytree(ROOT / name, top / "library" / name)
    shutil.copytree(ROOT / "data/raw", top / "library/data/raw")
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, top / "library")
    study = Repository(top, top / "library")
    study.repro()
    study.commit()
    return study


@pytest.fixture
def study(first, tmp_path):
    study = copy.copy(first)
    study.folder = shutil.copytree(first.folder, tmp_path / first.folder.name)
    study.source = study.folder / first.source.name
    return study


def test_a_normal_run_prints_nothing_stray(first):
    rest, verdicts = re.subn(VERDICT, "", first.log)
    lines = rest.splitlines()
    assert verdicts == 1
    # A slow machine also shows progress bars.
    assert [line for line in lines if not re.match(rf"{DVC_LINE}|{OUR_LINE}|.*%\|| +$", line)] == []
    assert "Dette à payer" in (first.folder / "reports/report.html").read_text(encoding="utf-8")


def test_nothing_reruns_when_nothing_changed(study):
    study.source.touch()
    assert study.repro() == set()
    assert study.shell("git status --porcelain") == ""


def test_1_becoming_1_point_0_retrains_that_model_alone(study):
    before = (study.folder / "models/candidates/tree/cv.parquet").read_bytes()
    study.change(models=MODELS | {"tree": {"kind": "tree", "params": {"max_features": 1.0}}})
    assert study.repro("select") == {"check", "train@tree", "select"}
    assert (study.folder / "models/candidates/tree/cv.parquet").read_bytes() != before


def test_a_cost_retrains_nothing_and_a_switch_of_branch_brings_the_old_results_back(study, first):
    study.shell("git checkout -b dearer")
    study.change(decision={"cost_fn": 9, "cost_fp": 1})
    assert study.repro("evaluate") == {"check", "select", "decide", "evaluate"}
    assert study.json("metrics/decision.json") != first.json("metrics/decision.json")
    study.commit()
    study.shell("git checkout -")
    assert study.repro() <= {"check", "select", "decide", "evaluate"}
    assert study.results() == first.results()
    assert study.shell("git status --porcelain") == ""


def test_a_label_retrains_nothing_and_reaches_the_report(study):
    study.change(columns=study.params["columns"] | {"labels": {"debt": "Owed today"}})
    assert study.repro() == {"check", "decide", "explain", "validate", "report"}
    page = (study.folder / "reports/report.html").read_text(encoding="utf-8")
    assert "Owed today" in page
    assert "Dette à payer" not in page


def test_a_renamed_model_leaves_no_trace_and_can_come_back(study, first):
    study.change(models={"logistic": MODELS["logistic"], "bush": MODELS["tree"]})
    assert study.repro("evaluate") == {"check", "train@bush", "select", "decide", "evaluate"}
    assert not (study.folder / "models/candidates/tree").exists()
    figures = study.json("metrics/models.json")
    assert "bush" in figures
    assert "tree" not in figures
    study.change(models=MODELS)
    assert study.repro() == {"check", "train@tree", "select", "decide", "evaluate"}
    assert study.results() == first.results()


def test_a_removed_model_that_returns_as_another_kind_is_trained_anew(study):
    study.change(models={"logistic": MODELS["logistic"]})
    assert study.repro("select") == {"check", "select"}
    assert [path.name for path in (study.folder / "models/candidates").iterdir()] == ["logistic"]
    study.change(models=MODELS | {"tree": {"kind": "baseline"}})
    assert study.repro("train@tree") == {"check", "train@tree"}
    assert study.json("models/candidates/tree/details.json")["kind"] == "baseline"


def test_a_source_edited_in_place_is_seen_despite_its_size_and_date(study):
    before, text = study.source.stat(), study.source.read_bytes()
    study.source.write_bytes(text.replace(b"North", b"Norte"))
    os.utime(study.source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert study.repro("clean") == {"fetch", "clean"}
    assert "Norte" in set(study.parquet("data/clean/table.parquet").region)


@pytest.mark.parametrize(
    ("file", "target", "expected"),
    [
        ("report/templates/style.css", "", {"report"}),
        ("scoring/sql/model_query.py", "", set()),
        ("kinds/tree.py", "select", {"train@tree"}),
        ("training/fitting.py", "select", {*TRAINING}),
    ],
)
def test_an_edit_to_the_library_reruns_the_stages_that_use_it(study, file, target, expected):
    edited = Path(study.environment["PYTHONPATH"], "scoreline", file)
    before = edited.read_bytes()
    edited.write_bytes(before + b"\n")
    try:
        assert study.repro(target) - {"check", "select"} == expected
    finally:
        edited.write_bytes(before)


def test_status_diff_and_a_dry_run_name_the_stages_that_an_edit_affects(study, first):
    assert "up to date" in study.shell("dvc status decide")
    study.change(decision={"cost_fn": 9, "cost_fp": 1})
    assert re.search(r"modified: +decision", study.shell("dvc status decide"))
    assert "up to date" in study.shell("dvc status train@tree split")
    assert "decision.cost_fn" in study.shell("dvc params diff --deps")
    assert "decision.cost_fn" in study.shell("dvc exp show --csv")
    planned = study.repro("--dry")
    assert "decide" in planned
    assert not planned & {"fetch", "split", *TRAINING}
    assert study.results() == first.results()


def test_one_stage_runs_alone_or_with_those_after_it(study, first):
    assert study.repro("--single-item --force decide") == {"decide"}
    assert study.results() == first.results()
    study.change(decision={"cost_fn": 9, "cost_fp": 1})
    assert study.repro("--single-item decide") == {"decide"}
    assert study.json("metrics/decision.json") != first.json("metrics/decision.json")
    assert study.repro("--downstream decide") == {"evaluate", "validate", "report"}
    # They had not yet seen the cost, and write what they wrote before.
    assert study.repro() == {"check", "select"}


def test_fetch_alone_follows_a_new_path(study):
    synthetic_table(rows=120).to_csv(study.folder / "other.csv", index=False)
    study.change(source={"path": "other.csv"})
    assert study.repro("--single-item fetch") == {"fetch"}
    assert [path.name for path in study.folder.glob("data/source/*")] == ["other.csv"]
    assert "up to date" in study.shell("dvc status fetch")


def test_a_frozen_fetch_keeps_its_copy_through_an_upgrade(study, first):
    study.shell("dvc freeze fetch")
    synthetic_table(rows=120).to_csv(study.source, index=False)
    pipeline = study.folder / "dvc.yaml"
    pipeline.write_text(pipeline.read_text().replace("- stages/decide.py", "- stages/old.py"))
    assert "Updated dvc.yaml" in study.shell("scoreline upgrade")
    study.write_params(first.params)
    assert study.repro() == set()
    assert study.results() == first.results()
    study.shell("dvc unfreeze fetch")
    assert study.repro("clean") == {"fetch", "clean"}


def test_a_failed_stage_says_how_to_have_its_results_back(study, first):
    study.change(decision={"cost_fn": "nothing_known"})
    log = study.shell("dvc repro --single-item decide", fails=True)
    assert not study.model_path.exists()
    for command in re.search(r"new run: (.*)", log)[1].split(" && "):
        study.shell(command)
    assert study.results() == first.results()


def test_a_second_clone_pulls_the_results_and_needs_no_source(study, first, tmp_path):
    study.shell(f"dvc remote add -d store {tmp_path / 'store'}")
    study.shell("dvc push")
    study.commit()
    study.shell(f"git clone . {tmp_path / 'clone'}")
    study.folder = tmp_path / "clone"
    (study.folder / study.source.name).unlink()
    study.shell("dvc pull")
    assert study.repro() == set()
    assert "Keeping the copy" in study.log
    assert study.results() == first.results()
    # Reading the copy again must not call for the source.
    study.change(clean={"missing": ["unknown"]})
    assert study.repro("clean") == {"clean"}


def test_a_colleagues_new_export_arrives_by_git_pull_and_dvc_pull(study, tmp_path):
    study.environment = user_environment(tmp_path)
    synthetic_table(rows=100).to_csv(tmp_path / "loans.csv", index=False)
    mine, hers = tmp_path / "mine", tmp_path / "hers"
    study.shell(f"scoreline init {mine} --data {tmp_path / 'loans.csv'} --target y")

    def run(folder, *commands):
        study.folder = folder
        for command in commands:
            study.shell(command)

    share = ("dvc repro fetch", "dvc push", "git commit -am results")
    run(mine, f"dvc remote add -d store {tmp_path / 'store'}", *share, f"git clone . {hers}")
    run(hers, "dvc pull --allow-missing")
    synthetic_table(rows=120).to_csv(hers / "data/raw/loans.csv", index=False)
    run(hers, *share)
    run(mine, f"git pull {hers}", "dvc pull --allow-missing")
    assert study.repro("fetch") == set()
    assert (mine / "data/source/loans.csv").read_text().count("\n") == 121
