"""Follow docs/tutorial.md: run its commands, and make its edit to params.yaml."""

import re
import shutil
import subprocess

import pandas as pd
from ruamel.yaml import YAML

from scoreline.new_study.params_file import ParamsFile
from tests.pipeline.repository import user_environment
from tests.support import ROOT

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)


def edit(path, text):
    file = ParamsFile(path.read_text())
    for section, keys in YAML(typ="safe").load(text).items():
        for key, value in keys.items():
            file.replace((section, key), value)
    path.write_text(file.text)


def without_figures(text):
    return re.sub(r"\d[\d.,]*", "#", text)


def test_the_tutorial_does_what_it_says(tmp_path):
    folder, study = tmp_path / "scoreline", tmp_path / "tutorial/study"
    shutil.copytree(ROOT / "examples", folder / "examples")
    options = {"env": user_environment(tmp_path), "capture_output": True, "encoding": "utf-8"}
    printed = ""
    for language, text in BLOCKS:
        if language == "sh":
            done = subprocess.run(["bash", "-ec", f"{text}pwd"], cwd=folder, timeout=400, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            printed, _, folder = done.stdout.rstrip().rpartition("\n")
        elif language == "yaml":
            edit(study / "params.yaml", text)
        else:
            for line in text.splitlines():
                assert without_figures(line.strip("…")) in without_figures(printed)
    scored = pd.read_csv(study / "scored.csv")
    assert len(scored) == 200
    assert {"loan_id", "prediction", "probability", "grade", "reason_4"} <= set(scored)
    assert "applications" in (study / "score.sql").read_text()
    assert (study / "reports/report.html").is_file()
    status = subprocess.run(["git", "status", "--porcelain"], cwd=study, **options)
    assert status.stdout == "?? score.sql\n"
    assert (tmp_path / "tutorial/bank/monitoring/monitor.html").is_file()
