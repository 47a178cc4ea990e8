"""`upgrade` renews the pipeline and adds keys, and the user loses nothing."""

import copy
import shutil

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from scoreline.cli.study_commands import init, upgrade
from scoreline.core.errors import UserError
from scoreline.core.files import write_json
from scoreline.core.params import load_params, read_yaml
from scoreline.new_study.params_file import ParamsFile, template
from scoreline.studies.study import outdated_files
from tests.support import Study, study_params, synthetic_table

OLD = """\
# Mine.
seed: 3  # lucky
source: {path: t.csv}
target:
    column: y
    # As agreed.
    positive: 'yes'
columns: {id: [id],  # from the core system
  protected: [sex]}
clean: {}
history:
features:
  ratio: |
    a /
      b
split:
  where: |
    a > 0

# Keep these small.
models:
  tree: {kind: tree, params: {max_features: 1.0}}
tune: {}
select: {}
decision:
  cost_fn: 5
# The end.
"""


@pytest.fixture
def study(tmp_path):
    init(tmp_path, example="polynomial")
    return tmp_path


def test_a_current_study_is_left_as_it_is(study, capsys):
    capsys.readouterr()
    upgrade(study)
    assert len(capsys.readouterr().out.splitlines()) == 1


def test_new_keys_come_with_comments_and_change_no_value(study):
    path = study / "params.yaml"
    path.write_text(OLD)
    before = load_params(path)
    upgrade(study)
    text = path.read_text()
    assert load_params(path) == before
    assert "# from the core system" in text
    in_braces = ("source", "columns", "  protected", "clean", "select")
    lines = iter(text.splitlines())
    assert all(line in lines for line in OLD.splitlines() if not line.startswith(in_braces))
    for key in [("target", "negative"), ("columns", "allow"), ("explain", "rows")]:
        assert ParamsFile(text).comment(key) == template().comment(key) != []
    upgrade(study)
    assert path.read_text() == text


def test_uncommitted_edits_to_the_pipeline_are_kept_aside(study):
    (study / "stages/split.py").unlink()
    (study / "stages/mine.py").write_text("mine")
    for edit in ("first", "second"):
        (study / "dvc.yaml").write_text(edit)
        upgrade(study)
    assert not outdated_files(study)
    kept = {path.read_text() for path in study.rglob("*.before-upgrade")}
    assert kept == {"first", "second"}
    assert (study / "stages/mine.py").read_text() == "mine"


def test_what_git_holds_needs_no_copy(study, tmp_path_factory, monkeypatch):
    newer = tmp_path_factory.mktemp("newer")
    shutil.copytree(study, newer, dirs_exist_ok=True)
    (newer / "stages/split.py").write_text("newer")
    for module in ("studies.study", "new_study.upgrading"):
        monkeypatch.setattr(f"scoreline.{module}.template_root", lambda: newer)
    upgrade(study)
    assert (study / "stages/split.py").read_text() == "newer"
    assert not list(study.rglob("*.before-upgrade"))


def test_only_scorelines_own_requirement_is_renewed(study):
    _, current, *pins = (study / "requirements.txt").read_text().splitlines()
    assert f"numpy=={np.__version__}" in pins
    (study / "requirements.txt").write_text("scoreline @ file:///old.whl\nnumpy==1.0\njupyter\n")
    upgrade(study)
    assert (study / "requirements.txt").read_text().splitlines() == [current, "jupyter", *pins]


def test_a_studys_own_stages_metrics_and_plots_are_accepted_and_survive(study):
    pipeline = read_yaml(study / "dvc.yaml")
    pipeline["stages"]["mine"] = {"cmd": "python mine.py", "deps": ["models/champion.zip"]}
    pipeline["metrics"].append("mine.json")
    pipeline["plots"].append({"mine.csv": {"x": "day"}})
    pipeline["artifacts"] = {"champion": {"path": "models/champion.zip"}}
    YAML().dump(pipeline, study / "dvc.yaml")
    assert not outdated_files(study)
    older = copy.deepcopy(pipeline)
    older["stages"]["split"]["deps"].pop()
    YAML().dump(older, study / "dvc.yaml")
    assert outdated_files(study)
    upgrade(study)
    assert read_yaml(study / "dvc.yaml") == pipeline


def test_an_unknown_key_is_named_and_kept(study):
    (study / "params.yaml").write_text(OLD.replace("cost_fn", "cost_miss"))
    with pytest.raises(UserError, match="cost_miss"):
        upgrade(study)
    assert "cost_miss: 5" in (study / "params.yaml").read_text()


def test_another_dvc_project_is_not_touched(tmp_path):
    (tmp_path / "params.yaml").write_text("train: {epochs: 3}")
    (tmp_path / "dvc.yaml").write_text("theirs")
    with pytest.raises(UserError, match="holds no scoreline study"):
        upgrade(tmp_path)
    assert (tmp_path / "dvc.yaml").read_text() == "theirs"


TEXT = st.text("ab #:'\"%{}[],-?|\né1", max_size=60) | st.sampled_from(["no", "1e6", "2024-01-01"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=10,
)


@given(st.sampled_from([("features",), ("target", "positive"), ("split", "where")]), VALUES)
@example(("features",), ["?1", {"?": "|"}])
def test_any_value_is_written_so_that_it_reads_back(key, value):
    file, expected = ParamsFile(OLD), YAML(typ="safe").load(OLD)
    file.replace(key, value)
    (expected[key[0]] if len(key) == 2 else expected)[key[-1]] = value
    assert YAML(typ="safe").load(file.text) == expected
    assert "# As agreed." in file.text and "# Keep these small." in file.text


def test_the_guesses_of_the_last_run_are_written_down_so_the_inputs_stay(tmp_path, capsys):
    table = synthetic_table(rows=300).assign(
        ticket=7000 + 3 * np.arange(300),
        paid=np.datetime64("2024-01-01") + np.arange(300) % 50,
        surname=[f"Name{n % 15}" for n in range(300)],
    )
    study = Study(tmp_path, study_params(columns={"exclude": "noise"}), table).run("split")
    inputs = ["income", "debt", "late", "region", "surname"]
    # As 0.2.0 recorded it. That release took `surname` for an ordinary category.
    left_out = {
        "noise": "it is excluded",
        "ticket": "it is a running number (if it is a quantity, add it to columns.allow)",
        "paid": "it is a date, which will not mean the same next year (use its distance)",
        "deleted_feature": "it identifies people",
    }
    account = {"inputs": inputs, "not_inputs": left_out, "columns": dict.fromkeys(table, 0)}
    write_json(tmp_path / "metrics/data.json", account)
    upgrade(tmp_path)
    text = (tmp_path / "params.yaml").read_text()
    assert "# upgrade: ticket: it is a running number\n" in text
    columns = load_params(tmp_path / "params.yaml").columns
    assert (columns.exclude, columns.allow) == (["noise", "ticket", "paid"], ["surname"])
    upgrade(tmp_path)
    assert (tmp_path / "params.yaml").read_text() == text
    assert study.run("check").json("metrics/data.json")["inputs"] == inputs
