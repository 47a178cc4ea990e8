"""`scoreline.fit` runs the pipeline's stages in the caller's process, and leaves it as it was."""

import gc
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline import UserError
from tests.pipeline.repository import Repository
from tests.support import ROOT, synthetic_table

pytestmark = pytest.mark.slow

ONE_MODEL = {"models": {"logistic": {"kind": "logistic"}}, "split": {"folds": 2}}


def stages_in(printed):
    return re.findall(r"^\[\d+/\d+\] (.*)", printed, re.M)


def test_with_a_folder_dvc_carries_on_and_writes_the_same_bytes(tmp_path):
    dvc = Repository(tmp_path)
    dvc.folder = tmp_path / "made"
    study = scoreline.fit(synthetic_table(rows=300), "y", ONE_MODEL, folder=dvc.folder)
    assert type(study) is type(scoreline.study(dvc.folder))
    made = dvc.results()
    assert Path("reports/report.html") in made
    assert dvc.repro() == set()
    # Without a folder, the stages that `init` rehearsed are not run again, to the same end.
    passing = scoreline.fit(synthetic_table(rows=300), "y", ONE_MODEL)
    assert passing.file("models/champion.zip").read_bytes() == made[Path("models/champion.zip")]
    assert "report" in dvc.repro("--force")
    assert dvc.results() == made


def test_without_a_folder_later_results_wait_to_be_asked_for_and_go_with_the_study(capsys):
    table = synthetic_table(rows=300)
    labels = {"columns": {"labels": {"y": "<script>default"}}, "decision": {"action": "<b>stop"}}
    study = scoreline.fit(table, "y", ONE_MODEL | labels)
    assert stages_in(capsys.readouterr().out)[-3:] == ["train@logistic", "select", "decide"]
    assert study.model.score(table).probability.between(0, 1).all()
    assert "logistic" in study.leaderboard().index
    assert stages_in(capsys.readouterr().out) == ["validate"]
    shown = study._repr_html_()
    assert "Champion" in shown and "&lt;b&gt;stop" in shown and "<script>" not in shown
    folder = study.folder
    assert (folder / "reports/report.html").is_file()
    del study
    gc.collect()
    assert not folder.exists()


def test_related_frames_are_linked_and_summarised():
    random = np.random.default_rng(0)
    risk, days = random.normal(size=400), pd.to_timedelta(np.arange(400), "D")
    cases = pd.DataFrame({"customer_id": range(400), "applied": pd.Timestamp("2023-01-01") + days})
    cases["bad"] = (risk + random.normal(size=400) > 0.5).astype(int)
    whose = random.integers(0, 400, 3000)
    payments = pd.DataFrame(
        {"customer_id": whose, "amount": risk[whose] + random.normal(size=3000)}
    )
    payments["paid_on"] = cases.applied[whose].to_numpy() - days[random.integers(1, 300, 3000)]
    study = scoreline.fit(cases, "bad", ONE_MODEL, related={"payments": payments})
    scored = study.model.score(cases, related={"payments": payments})
    assert scored.probability.corr(pd.Series(risk)) > 0.6


def test_a_frame_of_pandas_own_types_scores_as_the_study_measured_it():
    plain = synthetic_table(rows=400)
    table = plain.assign(
        region=plain.region.astype("category"),
        late=plain.late.astype("Int8").where(plain.index % 9 > 0),
        debt=plain.debt.astype("float32"),
        band=pd.cut(plain.noise, 3),
        flag=pd.Series([True, False, None, True] * 100, dtype=object),
        mixed=pd.Series([1, "two", 3.5, None, "two"] * 80, dtype=object),
        y=plain.y.astype(bool),
    ).set_index("id")
    table[7] = plain.noise.to_numpy()[::-1]
    before = table.copy()
    params = ONE_MODEL | {"seed": np.int64(3), "columns": {"types": {"mixed": "category"}}}
    study = scoreline.fit(table, "y", params)
    pd.testing.assert_frame_equal(table, before)
    inputs = study.model.file.champion.inputs
    assert {"band", "flag", "mixed", "region"} <= {item.name for item in inputs}
    tested = study.predictions().query("part == 'test'")
    scored = study.model.score(table.loc[tested.id])
    np.testing.assert_allclose(scored.probability, tested.probability, atol=1e-9)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"frame": "loans.csv"}, "must be a pandas DataFrame"),
        ({"frame": pd.DataFrame(columns=["y", "a"])}, "no rows"),
        ({"frame": pd.DataFrame([[1, 2, 3]], columns=["y", "a", "a"])}, "more than one column"),
        ({"target": "why"}, "why"),
        ({"frame": synthetic_table().eval("y = 1 - y")}, "Add to params: {'target': {'positive'"),
        ({"frame": synthetic_table().eval("leak = y + noise / 9")}, '{"columns": {"allow": ...}}'),
        ({"params": [1]}, "must be a dict"),
        ({"params": {"modls": {}}}, "Did you mean models"),
        ({"params": {"split": 3}}, "must be a dict of keys"),
        ({"params": {"split": {"fold": 3}}}, "Did you mean folds"),
        ({"params": {"seed": print}}, "params.seed"),
        ({"params": {"source": {"path": "a.csv"}}}, "the frame is the study's source"),
        ({"params": {"models": {"a": {"kind": "logistik"}}}}, "Did you mean logistic"),
        ({"params": ONE_MODEL | {"report": {"notes": "none.md"}}}, "there is no file"),
        ({"related": pd.DataFrame({"a": [1]})}, "must name each table"),
        ({"related": {"../a": pd.DataFrame({"a": [1]})}}, "cannot name a table"),
    ],
)
def test_a_mistake_raises_a_user_error_and_leaves_no_folder(tmp_path, mistake, message):
    given = {"frame": synthetic_table(rows=100), "target": "y", "params": ONE_MODEL} | mistake
    with pytest.raises(UserError, match=message):
        scoreline.fit(**given, folder=tmp_path / "study")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")
def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    synthetic_table().rename(columns={"y": "bad"}).to_parquet("loans.parquet")
    manual, names = (ROOT / "docs/python.md").read_text(encoding="utf-8"), {}
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.S)), names)
    assert "reason_1" in names["scored"] and names["aucs"].min() > 0.6


HOST = """
import gc, logging, os, random, signal, sys, warnings
import matplotlib, numpy, pandas, scipy.linalg, sklearn, threadpoolctl
import scoreline
from tests.support import synthetic_table

def host():
    return {
        "environment": dict(os.environ),
        "folder": (os.getcwd(), os.listdir()),
        "warnings": list(warnings.filters),
        "matplotlib": dict.copy(matplotlib.rcParams),
        "pandas": pandas.describe_option("", _print_desc=False),
        "numpy": (numpy.geterr(), str(numpy.random.get_state())),
        "random": random.getstate(),
        "threads": {one["num_threads"] for one in threadpoolctl.threadpool_info()},
        "interpreter": (gc.get_threshold(), sys.stdout, list(sys.argv), list(sys.path)),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "logging": (logging.root.level, list(logging.root.handlers)),
    }

table = synthetic_table(rows=200)
warnings.simplefilter("error")
numpy.seterr(all="raise")
sklearn.set_config(transform_output="pandas")
before = host()
models = {"tree": {"kind": "tree"}, "boosting": {"kind": "boosting"}}
scoreline.fit(table, "y", {"models": models, "split": {"folds": 2}}).folder
print("Changed:", [name for name, now in host().items() if now != before[name]])
"""


def test_the_host_is_left_as_it_was(tmp_path):
    program = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{HOST}"
    command, bare = [sys.executable, "-c", program], {"PATH": "/usr/bin:/bin"}
    done = subprocess.run(command, cwd=tmp_path, env=bare, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["Changed: []"], done.stderr
