import re

import numpy as np
import pandas as pd
import pytest

from scoreline.explain.tree_rules import TreeReading, is_one_tree
from tests.explain.subjects import fitted, loans, subject_of


def described(subject, **entry):
    return TreeReading(subject, fitted(subject, "tree", **entry)).describe()


def conditions_of(frame, y, **entry):
    rules = described(subject_of(pd.DataFrame(frame), y), **entry).rules
    return [rule.conditions for rule in rules]


def passes(frame, condition):
    """A condition, read as a person would."""
    name = re.search(r"income|debt|late|region|noise", condition)[0]
    column = frame[name]

    def among(names):
        shown = column.map(lambda v: "blank" if pd.isna(v) else v if name == "region" else f"{v:g}")
        return shown.isin(names.split(" or "))

    if found := re.fullmatch(rf"{name} is (not )?(.*)", condition):
        return among(found[2]) ^ bool(found[1])
    span, _, also = condition.partition(" or is ")
    span, _, unless = span.partition(" but not ")
    return frame.eval(span.replace("≤", "<=").replace(",", "")) & ~among(unless) | among(also)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize(
    "entry", [{}, {"scale": "standard"}, {"scale": "rank", "impute": "none"}, {"scale": "ramps"}]
)
@pytest.mark.slow
def test_rules_as_written_pick_out_the_rows_that_they_count(task, entry):
    subject = loans(task, 400, weight=np.linspace(1, 3, 400))
    frame = subject.train.frame
    frame.loc[::9, "late"], frame.loc[::13, "region"] = 98, None
    tree = described(subject, params={"max_depth": 6}, special={"late": [98]}, **entry)
    for rule in tree.rules:
        rows = frame[np.all([passes(frame, text) for text in rule.conditions], axis=0)]
        assert len(rows) == rule.rows == rule.test_rows
        assert rule.share == pytest.approx(rows._weight.sum() / frame._weight.sum())
        assert rule.prediction == pytest.approx(rule.observed, abs=1e-3)
    assert sum(rule.rows for rule in tree.rules) == 400


def test_splits_on_one_input_become_one_range_in_whole_numbers():
    age = np.arange(200) % 50 + 20.0
    assert conditions_of({"age": age}, (age > 31) & (age <= 47), scale="standard") == [
        ["31 < age ≤ 47"],
        ["age > 47"],
        ["age ≤ 31"],
    ]


def test_dates_are_shown_as_dates():
    days = pd.date_range("2024-01-01", periods=100)
    assert conditions_of({"opened": days}, days > "2024-02-10")[0] == ["opened > 2024-02-10"]


def test_the_diagram_is_cut_short_and_children_add_up_to_their_parent():
    subject = loans()
    tree = described(subject, params={"max_depth": 8})
    assert tree.root.prediction == pytest.approx(subject.train.y.mean(), abs=1e-4)
    level = [tree.root]
    for _ in range(3):
        splits = [node for node in level if not node.leaf]
        assert all(node.rows == sum(child.rows for child in node.children) for node in splits)
        level = [child for node in splits for child in node.children]
    assert not any(node.children for node in level) and not all(node.leaf for node in level)


def test_a_tree_with_no_split_is_one_rule():
    tree = described(loans(), params={"ccp_alpha": 1.0})
    assert [(rule.conditions, rule.share) for rule in tree.rules] == [([], 1)]
    assert (tree.root.leaf, tree.root.children) == (True, [])


def test_only_one_tree_has_rules():
    subject = loans("multiclass")
    assert is_one_tree(fitted(subject, "tree"))
    assert not is_one_tree(fitted(subject, "tree", bags=2))
    assert not is_one_tree(fitted(subject, "boosting", params={"n_estimators": 1}))
