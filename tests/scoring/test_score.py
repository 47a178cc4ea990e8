import resource
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.core.errors import UserError
from scoreline.scoring import UnseenValuesWarning
from tests.scoring.make_fixtures import FOLDER
from tests.support import ROOT, Study, study_params, synthetic_table

pytestmark = pytest.mark.slow


def command(*arguments, **options):
    line = [sys.executable, "-m", "scoreline", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=ROOT, **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    sections = {"features": {"burden": "debt / income"}, "columns": {"labels": {"debt": "=Debt"}}}
    study = Study.synthetic(
        tmp_path_factory.mktemp("score"), **sections, models={"logistic": {"kind": "logistic"}}
    )
    return study.run("decide").model_path


def test_python_keeps_the_index_and_leaves_the_frame_alone(model):
    table = synthetic_table(rows=50).set_index(np.arange(50)[::-1] // 2)
    before, scorer = table.copy(), scoreline.load(model)
    scored, parts = scorer.score(table), scorer.contributions(table)
    pd.testing.assert_frame_equal(table, before)
    assert list(scored) == ["id", "prediction", "probability", "grade", "warning", "model"]
    assert scored.index.equals(table.index) and parts.index.equals(table.index)
    assert list(parts) == ["base", "income", "debt", "late", "region", "noise", "burden"]
    np.testing.assert_allclose(1 / (1 + np.exp(-parts.sum(axis=1))), scored.probability)
    with pytest.raises(UserError, match="not Series"):
        scorer.score(table.iloc[0])
    with pytest.raises(UserError, match='"debt"'):
        scorer.score(table.drop(columns="debt"))


@pytest.mark.parametrize("method", ["score", "contributions", "contributions_by_class"])
@pytest.mark.parametrize("rows", [1, 60])
def test_python_warns_of_what_training_never_had(model, method, rows):
    call, table = getattr(scoreline.load(model), method), synthetic_table(rows=60).head(rows)
    with warnings.catch_warnings(action="error"):
        call(table.assign(region=table.region.str.upper()))
    with pytest.warns(UnseenValuesWarning) as caught:
        call(table.assign(region="Atlantis", late=np.nan))
    assert [str(one.message) for one in caught] == [
        f"Categories rare or not seen in training, scored as blanks: region ({rows}).",
        f"Blanks where training had none, scored as the typical value: late ({rows}).",
    ]
    assert {one.filename for one in caught} == {__file__}


def test_ctrl_c_does_not_wait_for_the_batch_being_read(model, tmp_path):
    synthetic_table(rows=5).to_csv(tmp_path / "in.csv", index=False)
    code = """
import signal, threading
from scoreline.cli.main import main
from scoreline.scoring import batches, scorer

reading = threading.Event()

def never_finished(*given, replay=batches.replay_grid):
    yield from replay(*given)
    reading.set()
    threading.Event().wait()

def interrupted(*_):
    reading.wait()
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
batches.replay_grid, scorer.Scorer.score_typed = never_finished, interrupted
main()
"""
    line = [sys.executable, "-c", code, "score", model, "in.csv", "-o", "out.csv"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (130, b"")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_threads_may_share_a_model(model):
    scorer, table = scoreline.load(model), synthetic_table(rows=80)
    with ThreadPoolExecutor(8) as pool:
        rows = list(pool.map(lambda row: scorer.score(table.iloc[[row]]), range(80)))
    pd.testing.assert_frame_equal(pd.concat(rows), scorer.score(table), rtol=0, atol=1e-12)


def test_a_forked_worker_scores_and_ends_cleanly(model, tmp_path):
    synthetic_table(rows=5).to_parquet(tmp_path / "rows.parquet")
    code = """
import os, sys, pandas, scoreline
model, rows = scoreline.load(sys.argv[1]), pandas.read_parquet(sys.argv[2])
before = model.score(rows)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
assert model.score(rows).equals(before)
"""
    line = [sys.executable, "-c", code, model, tmp_path / "rows.parquet"]
    subprocess.run(line, cwd=ROOT, check=True, timeout=120)


def test_the_command_line_matches_python_whatever_the_files_form(model, tmp_path):
    table = synthetic_table(rows=40)
    expected = scoreline.load(model).score(table, reasons=True)
    odd = table.drop(columns=["y", "sex"]).iloc[:, ::-1].assign(extra=1).rename(columns=str.upper)
    odd.assign(REGION=odd.REGION.str.upper()).to_csv(
        tmp_path / "in.csv", sep=";", decimal=",", index=False
    )
    done = command("score", model, tmp_path / "in.csv", "-o", tmp_path / "out.parquet", "--reasons")
    count, proof = done.stderr.splitlines()
    assert count == "Scored 40 rows." and "is read with a decimal comma" in proof
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


def test_surprises_are_counted_and_csv_cells_stay_text(model, tmp_path):
    table = synthetic_table(rows=5).assign(id=["=1+1", "@x", "-7", "007", "+a"], debt=0.9)
    table.loc[0:1, "region"], table.loc[2, "late"] = "Atlantis", np.nan
    table.to_csv(tmp_path / "in.csv", index=False)
    done = command("score", model, tmp_path / "in.csv", "--reasons")
    ids = [line.split(",")[0] for line in done.stdout.splitlines()[1:]]
    assert ids == ['"\'=1+1"', '"\'@x"', '"-7"', '"007"', '"\'+a"']
    assert '"\'=Debt: 0.9"' in done.stdout
    assert (
        "scored as blanks: region (2)" in done.stderr and "typical value: late (1)" in done.stderr
    )


@pytest.mark.parametrize("rows", [0, 1])
def test_a_file_of_one_row_or_none(model, tmp_path, rows):
    synthetic_table().head(rows).to_csv(tmp_path / "in.csv", index=False)
    command(
        "score", model, tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--reasons", check=True
    )
    assert pd.read_csv(tmp_path / "out.csv").shape == (rows, 10)


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def test_a_failed_run_leaves_earlier_files_untouched(model, tmp_path):
    table, source, out = synthetic_table(), tmp_path / "in.csv", tmp_path / "out.csv"
    out.write_text("earlier")
    table.to_csv(source, index=False)
    failures = {
        "no room": command("score", model, source, "-o", out, preexec_fn=small_disk),
        "one of the inputs": command("score", model, source, "-o", source),
        "No such file": command("score", tmp_path / "absent.zip", source, "-o", out),
    }
    assert len(pd.read_csv(source).columns) == len(table.columns)
    table.astype({"debt": str}).assign(debt=lambda t: t.debt.mask(t.index == 598, "lots")).to_csv(
        source, index=False
    )
    failures['"lots"'] = command("score", model, source, "-o", out)
    for cause, done in failures.items():
        assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert out.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


def test_history_is_required_or_computed_from_earlier_rows(tmp_path):
    table = synthetic_table().assign(id=np.arange(600) % 100)
    table["at"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) // 100 * 30, "D")
    history = {"visit": "count(*)", "worst": "max(late)", "was_in": "lag(region)"}
    sections = {
        "columns": {"time": "at"},
        "history": history,
        "models": {"m": {"kind": "logistic"}},
    }
    study = Study(tmp_path, study_params(**sections), table).run("decide")
    table[:500].to_csv(tmp_path / "earlier.csv", index=False)
    table[500:].drop(columns="y").to_csv(tmp_path / "new.csv", index=False)
    arguments = ["score", study.model_path, tmp_path / "new.csv", "-o", tmp_path / "out.csv"]
    refused = command(*arguments)
    assert refused.returncode == 1 and '"visit"' in refused.stderr and "--history" in refused.stderr
    command(*arguments, "--history", tmp_path / "earlier.csv", check=True)
    expected = scoreline.load(study.model_path).score(
        study.parquet("data/featurize/table.parquet")[500:]
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").probability, expected.probability)


def test_a_folder_is_scored_whole_or_not_at_all(model, tmp_path):
    table, folder = synthetic_table(rows=20), tmp_path / "parts"
    folder.mkdir()
    for name in "ab":
        table.to_parquet(folder / f"{name}.parquet")
    command("score", model, folder, "-o", tmp_path / "out", check=True)
    table.head(5).to_parquet(folder / "a.parquet")
    table.drop(columns="debt").to_parquet(folder / "b.parquet")
    assert '"debt"' in command("score", model, folder, "-o", tmp_path / "out").stderr
    assert len(pd.read_parquet(tmp_path / "out")) == 40
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "parts"]
    (folder / "b.parquet").unlink()
    stale = command("score", model, folder, "-o", tmp_path / "out").stderr
    assert "would pass for scores of this folder: b.parquet" in stale


@pytest.mark.parametrize("kind", ["glassbox", "scorecard"])
def test_a_large_batch_scores_and_reasons_as_small_ones_do(kind):
    scorer, table = scoreline.load(FOLDER / f"binary-{kind}.zip"), synthetic_table(rows=1200)
    pieces = [scorer.score(table[start : start + 100], True) for start in range(0, 1200, 100)]
    pd.testing.assert_frame_equal(scorer.score(table, True), pd.concat(pieces), check_exact=True)
