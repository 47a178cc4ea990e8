from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoreline
from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.kinds.kind import KINDS
from scoreline.scoring.scorer import class_values
from tests.scoring.altered import content_of, write_model
from tests.scoring.make_fixtures import FOLDER, new_rows, new_scores

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")
KEPT = sorted(FOLDER.parent.glob("format*/*.zip"))
BLEND = FOLDER / "binary-blend.zip"


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.slow
def test_a_kept_file_opens_and_gives_its_scores(path):
    expected = pd.read_json(path.with_suffix(".json"), dtype=False, precise_float=True)
    found = new_scores(path)
    assert list(found) == list(dict.fromkeys([*expected, "warning", "model"]))
    for name, column in found[list(expected)].items():
        if column.dtype.kind == "f":
            np.testing.assert_allclose(column, expected[name], rtol=0, atol=1e-9)
        else:
            assert column.fillna("").tolist() == expected[name].fillna("").tolist()


def test_every_kind_has_a_kept_file():
    assert {path.stem.split("-")[1] for path in KEPT} == {*KINDS, "blend"}


def rewritten(folder, change=None, sound=BLEND, **manifest):
    content = content_of(sound)
    if change:
        change(content)
    return write_model(folder / "model.zip", content, **manifest)


def setting(path, value):
    """A change to the value at a dotted path, where * is a mapping's first key."""

    def change(node):
        *way, last = (int(key) if key.isdecimal() else key for key in path.split("."))
        for key in way:
            node = node[next(iter(node)) if key == "*" else key]
        node[last] = value

    return change


def chain(depth):
    """A tree in which each split has one leaf."""
    ones = [1] * depth
    return {
        "column": [0] * depth,
        "threshold": ones,
        "blank_left": ones,
        "left": [~leaf for leaf in range(depth)],
        "right": [*range(1, depth), ~depth],
        "split_rows": list(range(depth + 1, 1, -1)),
        "leaf_rows": [*ones, 1],
        "leaf_value": [*ones, 0],
    }


PART = "champion.members.*.parts.0"


@pytest.mark.parametrize(
    ("name", "path", "value", "message"),
    [
        ("binary-logistic", "champion.members.*.outputs", 10**30, "damaged"),
        ("binary-glassbox", f"{PART}.columns.0.blank", 10**30, "damaged"),
        ("binary-boosting", f"{PART}.form.trees.0", chain(limits.TREE_DEPTH + 1), "levels deep"),
        ("regression-tree", "champion.mix.slope", 1e308, "too large to compute"),
        ("multiclass-tree", "task.labels", [["a"], ["a"], ["b"]], "bad labels"),
        ("regression-tree", "policy.rule", "cost", "a bad rule"),
        ("binary-tree", "reference.score", None, "damaged"),
        ("binary-tree", "reference.score.edges", [0.5] * 40, "other bins"),
        ("binary-tree", "reference.inputs", {}, "other inputs"),
        ("binary-tree", "reference.inputs.region.bins.levels", [0, 1, 99], "other bins"),
        ("binary-tree", "reference.inputs.debt.shares.0", -1, "bad shares"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_content_that_would_break_scoring_or_monitoring(tmp_path, name, path, value, message):
    changed = rewritten(tmp_path, setting(path, value), FOLDER / f"{name}.zip")
    with pytest.raises(UserError, match=message):
        scoreline.load(changed).score(new_rows())


def test_the_deepest_tree_allowed_gives_reasons(tmp_path):
    deepest = setting(f"{PART}.form.trees.0", chain(limits.TREE_DEPTH))
    model = scoreline.load(rewritten(tmp_path, deepest, FOLDER / "binary-boosting.zip"))
    assert np.isfinite(model.contributions(new_rows().head(2))).all(axis=None)


def test_a_pattern_that_would_match_for_ever_is_refused(tmp_path):
    def change(content):
        steps = content["features"]["program"]["steps"]
        next(step for step in steps if step["value"] == "%th")["value"] = "%_" * 30

    with pytest.raises(UserError, match="could take too long"):
        scoreline.load(rewritten(tmp_path, change, FOLDER / "binary-logistic-history.zip"))


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
def test_a_score_that_overflows_is_an_error_not_a_blank(tmp_path):
    unclipped = setting("champion.members.*.limits", None)

    def change(content):
        unclipped(content)
        for column in content["champion"]["members"]["linear"]["parts"][0]["columns"]:
            column |= {"limits": None, "knots": None} if column["op"] == "number" else {}

    model = scoreline.load(rewritten(tmp_path, change, FOLDER / "regression-linear.zip"))
    with pytest.raises(UserError, match=r"largest input: late \(1e\+308\)"):
        model.score(new_rows().assign(late=1e308))


@pytest.mark.parametrize("odd", ["--1", "9" * 30, "007", "-0", "²"])
def test_labels_that_only_look_like_whole_numbers_stay_text(odd):
    assert list(class_values(["1", odd])) == ["1", odd]
    assert list(class_values(["-1", "0"])) == [-1, 0]


def test_a_newer_altered_or_oversized_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"format 99, written by scoreline 9\.0.*Upgrade"):
        scoreline.load(rewritten(tmp_path, format=99, scoreline="9.0"))
    with pytest.raises(UserError, match="checksum"):
        scoreline.load(rewritten(tmp_path, sha256="0"))
    monkeypatch.setattr(limits, "UNPACKED_MODEL_BYTES", 1000)
    with pytest.raises(UserError, match="too large"):
        scoreline.load(BLEND)


def test_a_file_records_where_it_came_from():
    provenance = scoreline.load(BLEND).file.provenance
    assert len(provenance.source["sha256"]) == 64
    assert provenance.params["decision"]["cost_fn"] == 3
    assert {"scoreline", "lightgbm", "scikit-learn"} <= set(provenance.versions)


@given(st.data())
def test_damaged_bytes_are_refused_or_harmless(tmp_path_factory, data):
    sound = BLEND.read_bytes()
    place = data.draw(st.integers(0, len(sound) - 1))
    tail = data.draw(st.sampled_from([b"", bytes([sound[place] ^ 0x55]) + sound[place + 1 :]]))
    path = tmp_path_factory.getbasetemp() / "damaged.zip"
    path.write_bytes(sound[:place] + tail)
    with suppress(UserError):
        found, expected = (scoreline.load(one).score(new_rows()) for one in (path, BLEND))
        assert found.drop(columns="model").equals(expected.drop(columns="model"))


@settings(max_examples=150)
@given(st.data())
@pytest.mark.slow
def test_any_changed_value_is_refused_or_still_scores(tmp_path_factory, data):
    def change(node):
        while True:
            key = data.draw(
                st.sampled_from(list(node) if isinstance(node, dict) else range(len(node)))
            )
            if (
                not node[key]
                or not isinstance(node[key], dict | list)
                or data.draw(st.integers(0, 9)) == 9
            ):
                node[key] = data.draw(st.sampled_from([None, -1, 0, 99, 0.5, "x", [], {}, [[1]]]))
                return
            node = node[key]

    with suppress(UserError):
        model = scoreline.load(rewritten(tmp_path_factory.getbasetemp(), change))
        assert len(model.score(new_rows(), reasons=True)) == len(new_rows())
