"""Revisions of studies that ran in this process, each with the lock that DVC would write."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from scoreline.compare.changes import review
from scoreline.compare.revision import Revision
from scoreline.model.file import ModelFile
from scoreline.report.review import as_markdown
from scoreline.studies import paths
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow


def revision(folder, validated=True, **sections):
    """`hours` stands in for sex, and tells of the outcome."""
    table, random = synthetic_table(rows=2500), np.random.default_rng(1)
    women = table.sex == "f"
    table["hours"] = women + random.normal(0, 0.3, len(table))
    table["y"] |= women & (random.random(len(table)) < 0.25)
    params = study_params(models={"logistic": {"kind": "logistic"}}, **sections)
    return locked(Study(folder, params, table), validated)


def locked(study, validated=False):
    folder = study.run("evaluate").folder

    def entries(*files):
        digests = {file: hashlib.md5((folder / file).read_bytes()).hexdigest() for file in files}
        return [{"path": file.as_posix(), "md5": md5} for file, md5 in digests.items()]

    model, read = (
        entries(paths.MODEL_FILE),
        entries(paths.PROBE / "decide.json", paths.SOURCE_STATE),
    )
    stages = {"decide": {"deps": read, "outs": model}}
    if validated:
        study.run_stage("validate")
        stages["validate"] = {"deps": model}
    (folder / "dvc.lock").write_text(json.dumps({"stages": stages}))
    return reopened(folder)


def reopened(folder):
    return Revision(
        folder.name, lambda p: (folder / p).read_bytes() if (folder / p).exists() else None
    )


@pytest.fixture(scope="module")
def fair(tmp_path_factory):
    return revision(tmp_path_factory.mktemp("fair"), columns={"exclude": ["hours"]})


@pytest.fixture(scope="module")
def unfair(tmp_path_factory):
    return revision(tmp_path_factory.mktemp("unfair"))


def test_a_better_model_that_newly_fails_a_check_does_not_pass_the_gate(fair, unfair):
    found = review(fair, unfair)
    assert (found.comparison.verdict, found.passes) == ("better", False)
    assert "fairness.sex.adverse_impact" in [change.name for change in found.new_failures]
    text = as_markdown(found)
    assert "newly fail" in text
    (row,) = (line for line in text.splitlines() if "`fairness.sex.adverse_impact`" in line)
    assert "pass: 0." in row
    assert "fail: 0." in row


def test_a_failure_that_was_there_before_is_not_new(unfair):
    found = review(unfair, unfair)
    assert (found.passes, found.checks) == (True, [])


def test_checks_that_were_not_run_on_this_model_do_not_pass_the_gate(fair, tmp_path):
    found = review(fair, revision(tmp_path, validated=False, columns={"exclude": ["hours"]}))
    assert not found.passes
    assert "Not compared" in as_markdown(found)
    lock = json.loads((tmp_path / "dvc.lock").read_text())
    lock["stages"]["validate"] = {"deps": [{"path": paths.MODEL_FILE.as_posix(), "md5": "older"}]}
    (tmp_path / "dvc.lock").write_text(json.dumps(lock))
    (tmp_path / paths.VALIDATION_METRICS).write_bytes(fair.read(paths.VALIDATION_METRICS))
    assert reopened(tmp_path).checks is None


@pytest.mark.parametrize("decision", [{"threshold": 0.4}, {"aim": {"recall": 0.7}}])
def test_the_paired_cost_is_that_of_cross_validation(fair, tmp_path, decision):
    other = revision(tmp_path, validated=False, decision=decision)
    (cost,) = (test for test in review(fair, other).comparison.tests if test.metric == "cost")
    wanted = fair.summary.cv["cost"], other.summary.cv["cost"]
    assert (cost.before, cost.after) == pytest.approx(wanted, rel=1e-6)


def workspace(folder):
    return replace(reopened(folder), folder=folder)


def test_changed_tables_are_stale_results_and_the_model_file_has_their_checksums(tmp_path):
    table = synthetic_table()
    with closing(sqlite3.connect(tmp_path / "bank.db")) as connection:
        table.drop(columns="late").to_sql("loans", connection, index=False)
    table[["id", "late"]].to_csv(tmp_path / "more.csv", index=False)
    # An option, like a user's name, is a part of the address that results never show.
    source = {"path": "sqlite:///bank.db?timeout=5", "table": "loans"}
    related = {"more": {"path": "more.csv", "key": {"id": "id"}}}
    before = locked(Study(tmp_path, study_params(source=source, related=related)))
    recorded = ModelFile.open(tmp_path / paths.MODEL_FILE).provenance
    copies = {"data/source/loans.parquet": recorded.source, "more.csv": recorded.related["more"]}
    for path, state in copies.items():
        assert state["sha256"] == hashlib.sha256((tmp_path / path).read_bytes()).hexdigest()
    assert review(before, workspace(tmp_path)).passes
    table[["id", "late"]][1:].to_csv(tmp_path / "more.csv", index=False)
    assert "related table `more` changed" in review(before, workspace(tmp_path)).no_verdict

    lock = json.loads((tmp_path / "dvc.lock").read_text())
    lock["stages"]["decide"]["deps"].append({"path": "data/source", "md5": "used"})
    lock["stages"]["fetch"] = {"outs": [{"path": "data/source", "md5": "queried again"}]}
    (tmp_path / "dvc.lock").write_text(json.dumps(lock))
    assert "parts of different runs" in review(before, reopened(tmp_path)).no_verdict


@pytest.mark.slow
def test_a_model_file_wins_nothing_on_rows_that_it_learned_from(tmp_path):
    deep = {"tree": {"kind": "tree", "params": {"max_depth": 12, "min_samples_leaf": 2}}}
    before = locked(Study.synthetic(tmp_path / "before", models=deep))
    models = {"live": {"kind": "existing", "params": {"file": "live.zip"}}}
    study = Study.synthetic(tmp_path / "after", models=models, select={"champion": "live"})
    shutil.copy(tmp_path / "before" / paths.MODEL_FILE, study.folder / "live.zip")
    after = locked(study)
    for found in (review(before, after), review(after, before)):
        assert found.comparison is None
        assert "may have learned from these rows" in found.no_verdict
    assert review(after, workspace(study.folder)).passes
    (study.folder / "live.zip").write_bytes(b"another model")
    assert "`live.zip` changed" in review(after, workspace(study.folder)).no_verdict


def test_no_tables_secret_is_among_the_changed_params(fair):
    params = study_params(related={"more": {"path": "postgresql://me:hunter2@db.invalid/x"}})
    other = Revision("other", {paths.PARAMS: json.dumps(params).encode()}.get)
    text = as_markdown(review(fair, other))
    assert "db.invalid" in text
    assert "hunter2" not in text
