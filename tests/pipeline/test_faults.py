"""Kills, a full disk and a broken download: the next run recovers, and nothing partial stays."""

import errno
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.core.files import write_text
from scoreline.core.startup import run
from scoreline.studies.study import run_stage
from tests.pipeline.repository import Repository
from tests.support import Study, study_params, synthetic_table

# Python runs this as it starts. It acts just before one output would become whole.
HOOK = """
import os, signal, sys, time

def watch(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith(".partial"):
        if {output!r} in str(arguments[1]):
            {action}

sys.addaudithook(watch)
"""


def start_with_hook(study, command, output, action, **options):
    hooks = study.folder.parent / "hooks"
    write_text(hooks / "sitecustomize.py", HOOK.format(output=output, action=action))
    usual = study.environment
    path = f"{hooks}{os.pathsep}{usual['PYTHONPATH']}"
    study.environment = usual | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    process = study.start(command, **options)
    study.environment = usual
    return process


def kill_at(study, output):
    process = start_with_hook(study, "dvc repro", output, "os.killpg(0, signal.SIGKILL)")
    log = process.communicate()[0]
    assert process.returncode == -signal.SIGKILL, log


def files_up_to(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def scratch_files(folder):
    return list(folder.rglob("*.partial"))


def ended_process():
    with subprocess.Popen(["true"]) as process:
        return process.pid


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    study = Repository(tmp_path_factory.mktemp("undisturbed")).run("report")
    synthetic_table(rows=10).to_csv(study.folder / "few.csv", index=False)
    synthetic_table(rows=300_000).to_csv(study.folder / "many.csv", index=False)
    return study


def test_a_run_that_is_killed_or_out_of_room_again_and_again_ends_the_same(undisturbed, tmp_path):
    study = Repository(tmp_path)
    source = study.source.stat()
    for output in ("data/source/", "tree/test.parquet", "champion.zip", "plots/explain/"):
        kill_at(study, output)
        assert len(scratch_files(study.folder)) == 1
    assert study.repro("explain validate") == {"explain", "validate"}
    log = study.shell("dvc repro", fails=True, **files_up_to(200_000))
    assert "no room" in log
    assert scratch_files(study.folder) == []
    kill_at(study, "report.html")
    assert not (study.folder / "reports/report.html").exists()
    assert study.repro() == {"report"}
    assert study.results() == undisturbed.results()
    assert study.source.read_bytes() == undisturbed.source.read_bytes()
    assert study.source.stat().st_mtime_ns == source.st_mtime_ns


def test_a_full_disk_leaves_the_raw_file_whole(tmp_path):
    study = Repository(tmp_path)
    raw = study.folder / "data/raw/loans.csv"
    synthetic_table(rows=60_000).to_csv(raw, index=False)
    study.change(source={"path": "data/raw/loans.csv"})
    study.shell("dvc add data/raw/loans.csv")
    whole = raw.read_bytes()
    study.shell("dvc repro --force fetch", fails=True, **files_up_to(len(whole) // 2))
    assert raw.read_bytes() == whole


@pytest.mark.parametrize(("key", "stops"), [("seed", True), ("cost_fn", False)])
def test_a_stage_stops_if_its_own_params_change_while_it_runs(tmp_path, monkeypatch, key, stops):
    file = Study(tmp_path, study_params()).folder / "params.yaml"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["split.py"])
    monkeypatch.setenv("DVC_STAGE", "split")

    def main(study):
        assert study.params.seed == 1
        file.write_text(file.read_text().replace(f"{key}: ", f"{key}: 7"))

    with pytest.raises(SystemExit) if stops else nullcontext():
        run_stage(main)


class Download(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.content)))
        self.send_header("ETag", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content[: self.server.cut])

    def log_message(self, *_):
        pass


def test_a_download_cut_short_keeps_the_last_copy_and_is_tried_again(tmp_path):
    study = Repository(tmp_path)
    whole, copy = study.source.read_bytes(), study.folder / "data/source/loans.csv"
    with HTTPServer(("127.0.0.1", 0), Download) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            study.change(source={"path": f"http://127.0.0.1:{server.server_port}/loans.csv"})
            server.content, server.cut = whole[:5000], None
            study.repro("fetch")
            server.content, server.cut = whole, 9000
            assert "cut short" in study.shell("dvc repro", fails=True)
            assert list(copy.parent.iterdir()) == [copy]
            assert copy.read_bytes() == whole[:5000]
            server.cut = None
            assert study.repro("fetch") == {"fetch"}
        finally:
            server.shutdown()
    assert copy.read_bytes() == whole


def scoring(out):
    return f"scoreline score models/champion.zip many.csv --reasons -o {out}"


def interrupt_scoring(study, out, number):
    # A test runner in the background hands down Ctrl-C as ignored.
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    # However late the signal comes, the run is not over.
    hold = "for _ in range(6000): time.sleep(0.01)"
    process = start_with_hook(study, scoring(out), out.name, hold, **listening)
    while not any(path.stat().st_size > 1000 for path in scratch_files(out.parent)):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)
    os.killpg(process.pid, number)
    log = process.communicate()[0]
    assert process.returncode in (-number, 128 + number), log
    assert "Traceback" not in log


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["terminated", "ctrl-c"])
def test_scoring_that_is_stopped_leaves_the_last_scores_alone(undisturbed, tmp_path, number):
    out = tmp_path / "scores.csv"
    out.write_text("earlier")
    interrupt_scoring(undisturbed, out, number)
    assert list(tmp_path.iterdir()) == [out]
    assert out.read_text() == "earlier"


def test_scoring_again_clears_up_after_a_kill(undisturbed, tmp_path):
    out = tmp_path / "scores.parquet"
    interrupt_scoring(undisturbed, out, signal.SIGKILL)
    assert not out.exists()
    undisturbed.shell(f"scoreline score models/champion.zip few.csv -o {out}")
    assert list(tmp_path.iterdir()) == [out]
    assert len(pd.read_parquet(out)) == 10


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet"])
def test_scoring_without_room_says_so_and_leaves_nothing(undisturbed, tmp_path, name):
    log = undisturbed.shell(scoring(tmp_path / name), fails=True, **files_up_to(100_000))
    assert "no room" in log
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "path",
    [
        "data/clean/loans.parquet",
        "data/probe/loans.parquet",
        "data/test_outcomes.parquet",
        "models/candidates/old/loans.parquet",
        "reports/tables/loans.parquet",
    ],
)
@pytest.mark.parametrize("linked", [False, True])
def test_a_source_where_the_pipeline_writes_stops_the_run(tmp_path, path, linked):
    study = Study.synthetic(tmp_path, rows=50, source={"path": "link" if linked else path})
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "table.parquet").rename(tmp_path / path)
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(UserError, match="would be deleted"):
        study.run("probe")
    assert (tmp_path / path).exists()


def test_probe_mends_what_a_crash_left(tmp_path):
    study = Study.synthetic(tmp_path, rows=50).run("probe")
    before = {path: path.read_bytes() for path in tmp_path.glob("data/probe/*.json")}
    for path in before:
        path.write_bytes(b"\xff\0")
    for name in ("metrics/.data.json", "models/.champion.zip", "data/probe/.clean.json"):
        write_text(tmp_path / f"{name}.{ended_process()}.partial", "half")
    study.run("probe")
    assert {path: path.read_bytes() for path in before} == before
    assert scratch_files(tmp_path) == []


def test_only_a_dead_writer_of_the_same_output_loses_its_scratch_file(tmp_path):
    kept = [f".a[1].csv.{os.getppid()}", f".a1.csv.{ended_process()}", ".a[1].csv.mine"]
    for name in [*kept, f".a[1].csv.{ended_process()}"]:
        (tmp_path / f"{name}.partial").touch()
    write_text(tmp_path / "a[1].csv", "whole")
    assert {path.stem for path in scratch_files(tmp_path)} == set(kept)


def test_a_killed_writer_that_nobody_has_collected_loses_its_scratch_file(tmp_path):
    with subprocess.Popen(["sleep", "60"]) as process:
        (tmp_path / f".scores.csv.{process.pid}.partial").touch()
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        write_text(tmp_path / "scores.csv", "whole")
    assert scratch_files(tmp_path) == []


def test_a_scratch_file_older_than_the_process_with_its_number_is_removed(tmp_path):
    old = tmp_path / f".scores.csv.{os.getppid()}.partial"
    old.touch()
    os.utime(old, (0, 0))
    write_text(tmp_path / "scores.csv", "whole")
    assert scratch_files(tmp_path) == []


def test_a_private_output_stays_private(tmp_path):
    (tmp_path / "scores.csv").touch(0o600)
    write_text(tmp_path / "scores.csv", "new")
    assert (tmp_path / "scores.csv").stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(pipe, "scores")
        assert reader.read() == "scores"
    assert pipe.is_fifo()


def test_an_error_names_the_output_and_not_its_scratch_file(tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(lambda: write_text(tmp_path, "text"))
    assert capsys.readouterr().err.strip() == f"{tmp_path}: {os.strerror(errno.EISDIR)}."


def test_ctrl_c_ends_a_stage_without_a_trace():
    stage = "from scoreline.core.startup import run\ndef main(): raise KeyboardInterrupt\nrun(main)"
    done = subprocess.run(
        [sys.executable, "-c", stage], cwd=Path(__file__).parents[2], capture_output=True
    )
    assert (done.returncode, done.stderr) == (130, b"")
