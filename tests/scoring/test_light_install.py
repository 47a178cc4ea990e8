"""Scoring needs only what the light install brings."""

import os
import subprocess
import tomllib
import venv
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

from tests.scoring.make_fixtures import FOLDER
from tests.support import ROOT, synthetic_table

pytestmark = pytest.mark.slow


def light_packages():
    whole, light = (
        tomllib.loads((ROOT / at / "pyproject.toml").read_text()) for at in (".", "light")
    )
    names = {Requirement(one).name for one in whole["project"]["dependencies"]}
    left_out = set(light["tool"]["hatch"]["metadata"]["hooks"]["custom"]["left-out"])
    assert left_out < names
    waiting, found = list(names - left_out), {}
    while waiting:
        package = distribution(waiting.pop())
        if found.setdefault(package.name.lower(), package) is package:
            needs = map(Requirement, package.requires or [])
            waiting += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
    return found


def test_score_export_and_monitor_work_in_a_light_environment(tmp_path):
    packages = light_packages()
    assert not {"tensorflow", "keras", "dvc", "matplotlib", "scikit-learn"} & set(packages)
    venv.create(tmp_path / "env", symlinks=True)
    site = next(tmp_path.glob("env/lib/python*/site-packages"))
    (site / "scoreline").symlink_to(ROOT / "scoreline")
    for package in packages.values():
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(package.locate_file(top))
    synthetic_table(seed=5).to_csv(tmp_path / "rows.csv", index=False)
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}

    def run(*arguments):
        python = tmp_path / "env/bin/python"
        return subprocess.run(
            [python, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert "No module named 'sklearn'" in run("-c", "import sklearn").stderr
    assert not run("-c", "import scoreline.scoring.server").stderr
    assert "This is the light install" in run("-m", "scoreline", "compare").stderr
    for kind, output, arguments in [
        ("mlp", "a.csv", ["score", "rows.csv", "--reasons"]),
        ("forest", "b.parquet", ["score", "rows.csv", "--reasons"]),
        ("boosting", "c.sql", ["export", "--sql", "sqlite", "--check", "rows.csv"]),
        ("logistic", "watch", ["monitor", "rows.csv"]),
    ]:
        model = FOLDER / f"binary-{kind}.zip"
        done = run("-m", "scoreline", arguments[0], model, *arguments[1:], "-o", output)
        assert done.returncode == 0 and (tmp_path / output).exists(), done.stderr
