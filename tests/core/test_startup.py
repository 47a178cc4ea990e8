import subprocess
import sys


def test_lightgbm_loads_without_scikit_learn_which_still_loads_when_asked_for():
    program = (
        "import sys; from scoreline.core.startup import start_quickly; start_quickly()\n"
        "import lightgbm; print('sklearn' in sys.modules)\n"
        "import sklearn.tree; print('sklearn' in sys.modules)"
    )
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert found.stdout.split() == ["False", "True"], found.stderr
