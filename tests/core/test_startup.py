import subprocess
import sys

from tests.support import ROOT


def test_a_stage_under_another_python_says_to_activate_the_environment():
    # Without its site packages, this Python is like one that scoreline was never installed in.
    command = [sys.executable, "-S", "-m", "stages.probe"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Activate the environment" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_stages_of_a_run_with_nothing_to_do_load_no_heavy_library():
    program = "import sys, stages.probe, stages.fetch; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert "stages.fetch" in done.stdout.split(), done.stderr
    assert not {"pandas", "pyarrow", "scipy", "duckdb", "sqlglot"} & set(done.stdout.split())
