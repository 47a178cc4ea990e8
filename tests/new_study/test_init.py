"""`init` makes a whole study or nothing, and harms nothing that was there."""

import os
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from scoreline.cli.study_commands import init
from scoreline.core.errors import UserError
from scoreline.core.params import load_params, read_yaml
from scoreline.new_study.params_file import ParamsFile, neutral_params, template
from scoreline.new_study.repository import address_of
from scoreline.studies.study import outdated_files
from tests.support import Study, synthetic_table


@pytest.fixture(autouse=True)
def no_git_identity(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_") or name == "EMAIL"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def data(tmp_path):
    synthetic_table(rows=200).to_csv(tmp_path / "préstamos [1].csv", index=False)
    return tmp_path / "préstamos [1].csv"


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True).stdout


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_new_study_is_committed_without_its_data_and_runs(tmp_path, data):
    folder = tmp_path / "new" / "study"
    init(folder, str(data), "y", sets=["models={tree: {kind: tree}}"])
    assert git(folder, "status", "--porcelain") == ""
    tracked = git(folder, "ls-files").splitlines()
    assert {"params.yaml", "dvc.yaml", "requirements.txt", ".dvc/config"} < set(tracked)
    pointers = [".gitignore", f"{data.name}.dvc"]
    in_data = git(folder, "ls-files", "-z", "data").split("\0")[:-1]
    assert in_data == [f"data/raw/{name}" for name in pointers]
    assert {path.name for path in (folder / "data").rglob("*")} == {"raw", data.name, *pointers}
    assert "analytics = false" in (folder / ".dvc/config").read_text()
    assert "\nscoreline @ file://" in (folder / "requirements.txt").read_text()
    assert not outdated_files(folder)
    study = Study(folder, read_yaml(folder / "params.yaml")).run()
    assert study.json("metrics/summary.json")["cv"]["roc_auc"] > 0.5


@pytest.mark.parametrize("example", [None, "polynomial"])
def test_every_key_of_the_template_is_there_with_its_comment(tmp_path, data, example):
    init(tmp_path / "s", *([None] * 4 if example else [str(data), "y"]), example=example)
    file, shown = ParamsFile((tmp_path / "s/params.yaml").read_text()), template()
    sections = {name: keys for name, keys in neutral_params().items() if isinstance(keys, dict)}
    assert all(file.has((name, key)) for name, keys in sections.items() for key in keys)
    for key in [("columns", "special"), ("split", "gap"), ("decision", "cost_fn")]:
        assert file.comment(key) == shown.comment(key) != []


@pytest.mark.parametrize("name", ["taiwan", "ames-textbook", "sales", "multiclass"])
def test_an_example_comes_with_its_table(tmp_path, name):
    init(tmp_path / "s", example=name, sets=["seed=7", "split.folds=3"])
    params = load_params(tmp_path / "s/params.yaml")
    assert (params.seed, params.split.folds) == (7, 3)
    assert (tmp_path / "s" / params.source.path).is_file()


def test_an_existing_models_file_is_named_from_the_studys_folder(tmp_path, data, capsys):
    (tmp_path / "live").mkdir()
    live = Study.synthetic(tmp_path / "live", rows=200, models={"m": {"kind": "logistic"}})
    model = live.run("decide").model_path
    files = {"beside": "../live/models/champion.zip", "later": "production.zip"}
    models = {name: {"kind": "existing", "params": {"file": file}} for name, file in files.items()}
    init(tmp_path / "s", str(data), "y", sets=[f"models={models}", "select.champion=later"])
    said = "".join(capsys.readouterr().out.split())
    assert said.count("putthemodelfile") == 1 and str(tmp_path / "s/production.zip") in said
    written = read_yaml(tmp_path / "s/params.yaml")
    assert written["models"] == models
    (tmp_path / "s/production.zip").write_bytes(model.read_bytes())
    Study(tmp_path / "s", written).run("select")


def test_an_existing_models_file_may_be_named_from_where_init_runs(tmp_path, data, monkeypatch):
    (tmp_path / "live").mkdir()
    Study.synthetic(tmp_path / "live", rows=200, models={"m": {"kind": "logistic"}}).run("decide")
    monkeypatch.chdir(tmp_path)
    entry = "{kind: existing, params: {file: live/models/champion.zip, recalibrate: true}}"
    init(Path("new/s"), str(data), "y", sets=[f"models={{old: {entry}}}", "select.champion=old"])
    written = read_yaml(tmp_path / "new/s/params.yaml")
    own = {"file": "../../live/models/champion.zip", "recalibrate": True}
    assert written["models"]["old"]["params"] == own
    assert git(tmp_path / "new/s", "status", "--porcelain") == ""
    Study(tmp_path / "new/s", written).run("select")


def test_a_url_stays_a_url(tmp_path):
    synthetic_table(rows=200).to_csv(tmp_path / "t.csv", index=False)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/t.csv"
        threading.Thread(target=server.handle_request, daemon=True).start()
        init(tmp_path / "s", url, "y")
    assert load_params(tmp_path / "s/params.yaml").source.path == url
    assert [path.name for path in tmp_path.glob("s/data/*/*")] == [".gitignore"]


def test_beside_the_users_file_which_stays_out_of_git(tmp_path, data):
    before = data.read_bytes()
    init(tmp_path, str(data), "y")
    assert data.read_bytes() == before
    assert git(tmp_path, "status", "--porcelain") == ""


def test_the_users_file_may_be_where_the_copy_would_go(tmp_path, data):
    (tmp_path / "data/raw").mkdir(parents=True)
    moved = data.rename(tmp_path / "data/raw/t.csv")
    init(tmp_path, str(moved), "y")
    assert list((tmp_path / "data/raw").glob("*.csv")) == [moved]


def test_inside_another_repository_which_is_left_alone(tmp_path, data, monkeypatch):
    git(tmp_path, "init")
    before = contents(tmp_path / ".git")
    with monkeypatch.context() as as_in_a_hook:
        as_in_a_hook.setenv("GIT_DIR", str(tmp_path / ".git"))
        init(tmp_path / "s", str(data), "y")
    assert contents(tmp_path / ".git") == before
    assert len(git(tmp_path / "s", "log", "--oneline").splitlines()) == 1


def test_spaces_and_accents_in_the_c_locale(tmp_path, data):
    command = [sys.executable, "-m", "scoreline", "init", "mi año", "--target", "y", "--data", data]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"LC_ALL": "C"}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert "cd 'mi año' && dvc repro" in done.stdout.decode()
    assert "dvc cache dir --local" in done.stdout.decode()


def test_an_empty_key_is_written_as_dvc_will_rewrite_it(tmp_path, data):
    init(tmp_path / "s", str(data), "y")
    text = (tmp_path / "s/params.yaml").read_text()
    assert "\n  champion:\n" in text
    assert ": null\n" not in text


@pytest.mark.parametrize(
    "taken",
    ["params.yaml", ".gitignore", "models/mine.pkl", "data/clean/x", "data/raw/préstamos [1].csv"],
)
def test_nothing_of_the_users_is_overwritten(tmp_path, data, taken):
    (tmp_path / taken).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / taken).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=r"(?i)name a new folder"):
        init(tmp_path, str(data), "y")
    assert contents(tmp_path) == before


def test_a_study_is_never_overwritten(tmp_path):
    init(tmp_path, example="polynomial")
    with pytest.raises(UserError, match="already holds a study"):
        init(tmp_path, example="polynomial")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "incme"}, "--target.*Did you mean income"),
        ({"target": None}, "--data loans.csv --target"),
        ({"task": "binry"}, "--task.*Did you mean binary"),
        ({"positive": ["7"]}, "--positive.*not a known label"),
        ({"data": "absent.csv"}, "absent.csv is not there"),
        ({"sets": ["split.fold=3"]}, "Did you mean folds"),
        ({"sets": ["split"]}, "needs a key and a value"),
        ({"sets": ["seed.x=1"]}, "seed has no keys"),
        ({"sets": ["columns.id=[a"]}, "not valid YAML"),
        ({"sets": ["columns.protected=[sx]"]}, "Did you mean sex"),
        ({"sets": ["features.f=dbt * 2"]}, "Did you mean debt"),
        ({"sets": ["models.m={kind: trie}"]}, "Did you mean tree"),
        ({"sets": ["split.method=time"]}, "needs columns.time"),
        ({"example": "sale"}, "Did you mean sales"),
        ({"example": "gmsc", "data": None, "target": None}, "--data cs-training.csv"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(tmp_path, data, options, message):
    with pytest.raises(UserError, match=message):
        init(tmp_path / "new" / "study", **{"data": str(data), "target": "y"} | options)
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(
    ("record", "address"),
    [
        ({"url": "file:///w/s-1-py3-none-any.whl"}, "file:///w/s-1-py3-none-any.whl"),
        ({"url": "file:///my%20code", "dir_info": {"editable": True}}, "file:///my%20code"),
        (
            {
                "url": "https://example.org/s.git",
                "vcs_info": {"vcs": "git", "commit_id": "abc", "requested_revision": "main"},
                "subdirectory": "s",
            },
            "git+https://example.org/s.git@abc#subdirectory=s",
        ),
    ],
)
def test_the_requirement_is_where_scoreline_came_from(record, address):
    assert address_of(record) == address
