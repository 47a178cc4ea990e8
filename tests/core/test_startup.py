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
