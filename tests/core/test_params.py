import datetime

import pytest

from scoreline.core.errors import UserError
from scoreline.core.params import load_params, parse_params
from scoreline.training.entries import check_entry
from tests.support import study_params


def refusal(**sections):
    with pytest.raises(UserError) as caught:
        params = parse_params(study_params(**sections))
        for name, entry in params.candidates.items():
            check_entry(name, entry, params.target.task)
    return str(caught.value)


def model(**entry):
    return {"models": {"m": entry}}


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"split": {"test_siz": 0.3}}, ["split.test_siz", "Did you mean test_size?", "folds"]),
        ({"decision": {"cost_nf": 2}}, ["Did you mean cost_fn?"]),
        (model(kind="boosting", params={"n_estimators": 0}), ["whole number above 0"]),
        ({"splitt": {}}, ["Did you mean split?"]),
        ({"split": {"folds": 0.25}}, ["split.folds", "integer", "0.25"]),
        ({"split": {"folds": 1}}, ["split.folds", "2"]),
        ({"split": {"method": "stratifed"}}, ["split.method", "Did you mean stratified?"]),
        ({"split": {"test_from": datetime.date(2018, 1, 1)}}, ["split.test_from", "quotes"]),
        ({"decision": {"cost_fn": -1}}, ["decision.cost_fn", "greater than 0"]),
        ({"decision": {"threshold": 0.3, "aim": {"recall": 0.5}}}, ["only one of"]),
        ({"decision": {"grades": {"A": 0.5, "B": 0.2}}}, ["rising to 1"]),
        ({"select": {"champion": "logistc"}}, ["select.champion", "Did you mean logistic?"]),
        ({"models": {"My Model": {"kind": "tree"}}}, ["cannot name a model"]),
        ({"models": {}}, ["models is empty"]),
        (model(kind="forrest"), ["models.m.kind", "Did you mean forest?", "boosting"]),
        (model(kind="tree", column=[]), ["models.m.column", "Did you mean columns?"]),
        (model(kind="linear"), ["cannot do binary"]),
        (model(kind="logistic", impute="none"), ["cannot take blanks"]),
        (model(kind="tree", params={"max_dept": 3}), ["params.max_dept", "mean max_depth?"]),
        (model(kind="tree", params={"max_depth": -3}), ["models.m.params", "max_depth"]),
        (model(kind="boosting", params={"learning_rte": 1}), ["mean learning_rate?"]),
        (model(kind="boosting", params={"num_leaves": 1}), ["models.m.params", "num_leaves"]),
        (model(kind="mlp", params={"activation": "rellu"}), ["mean relu?"]),
        (model(kind="mlp", params={"layer": [3]}), ["params.layer", "mean layers?"]),
        (model(kind="naive_bayes", params={"distribution": "gaussion"}), ["mean gaussian?"]),
        ({"tune": {"t": {"kind": "tree", "space": {"depth": [1]}}}}, ["tune.t.space.depth"]),
        (
            {"tune": {"t": {"kind": "tree", "space": {"max_depth": [1]}, "metric": "auc"}}},
            ["tune.t.metric", "mean pr_auc?", "roc_auc"],
        ),
        (
            {"tune": {"t": {"kind": "tree", "space": {"max_depth": {"low": 1, "high": 4}}}}},
            ["a grid needs lists"],
        ),
    ],
)
def test_a_mistake_is_named_with_what_is_allowed(sections, words):
    message = refusal(**sections)
    assert [word for word in words if word not in message] == [], message


def test_a_grid_past_the_limit_is_refused():
    space = {key: list(range(1, 30)) for key in ("max_depth", "min_samples_leaf", "max_features")}
    assert "24,389 trials" in refusal(tune={"t": {"kind": "tree", "space": space}})


@pytest.mark.parametrize("text", ["", "[1, 2", "- a", "seed: 1\nseed: 2"])
def test_a_broken_file_is_a_users_mistake(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match=r"params\.yaml"):
        load_params(tmp_path / "params.yaml")
