"""What every registered kind must do, in every task that it offers."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from scoreline.core.schema import Entry
from scoreline.kinds.kind import KINDS, load_kind
from scoreline.model.columns import design_matrix
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.trees import Trees
from scoreline.model.model import Model
from scoreline.training.entries import check_entry
from scoreline.training.fitting import fit_model

pytestmark = pytest.mark.slow

TASKS = ("binary", "multiclass", "regression")
QUICK = {
    "forest": {"n_estimators": 12},
    "kernel": {"centres": 40, "steps": 12, "batch_size": 150},
    "mlp": {"layers": [8], "epochs": 40, "learning_rate": 0.01},
}
PERIODIC = {"frequency": 0.2, "schedule": "cosine", "weight_decay": 0.1}
VARIANTS = [
    Entry(kind="naive_bayes", params={"distribution": "bernoulli"}),
    Entry(kind="naive_bayes", params={"distribution": "multinomial"}),
    Entry(kind="forest", params={"extra_trees": True, "n_estimators": 12}, impute="none"),
    Entry(kind="tree", bags=3, one_vs_rest=True),
    Entry(kind="logistic", bags=2, one_vs_rest=True, scale="ramps"),
    Entry(kind="linear", params={"penalty": "lasso"}, log_target=True, scale="rank"),
    Entry(kind="boosting", params={"interactions": True, "n_estimators": 30}, seeds=2),
    Entry(kind="mlp", params=QUICK["mlp"] | PERIODIC, scale="robust"),
]


def offered(entry):
    # Each network takes seconds to compile.
    if entry.params.get("frequency"):
        return ["regression"]
    tasks = load_kind(entry.kind).tasks
    return [task for task in TASKS if task in tasks or (task == "multiclass" and "binary" in tasks)]


ENTRIES = [Entry(kind=kind, params=QUICK.get(kind, {})) for kind in KINDS] + VARIANTS


def every(wanted=lambda entry, task: True):
    cases = [(n, task) for n, e in enumerate(ENTRIES) for task in offered(e) if wanted(e, task)]
    names = [f"{ENTRIES[number].kind}{number}-{task}" for number, task in cases]
    return pytest.mark.parametrize(("number", "task"), cases, ids=names)


@cache
def _fitted(make_sample, number, task):
    check_entry("m", ENTRIES[number], task)
    return fit_model(make_sample(task, text=True), ENTRIES[number], 7)[0]


@pytest.fixture
def model(make_sample, number, task):
    return _fitted(make_sample, number, task)


@pytest.fixture
def sample(make_sample, task):
    return make_sample(task, text=True)


@every()
def test_the_same_seed_gives_the_same_bytes(model, sample, number):
    assert fit_model(sample, ENTRIES[number], 7)[0].model_dump_json() == model.model_dump_json()


@every()
def test_saving_and_loading_changes_no_score(model, sample):
    loaded = Model.model_validate_json(model.model_dump_json())
    np.testing.assert_array_equal(loaded.scores(sample.values), model.scores(sample.values))


@every()
def test_a_row_scores_the_same_alone_and_in_a_batch(model, sample):
    batch = model.scores(sample.values)
    assert batch.shape == (len(sample), sample.task.outputs)
    for row in (0, 25, 30, 399):
        alone = model.scores(sample.values.take(np.array([row])))
        np.testing.assert_allclose(alone[0], batch[row], rtol=0, atol=1e-9)
    assert model.scores(sample.values.take(slice(0, 0))).shape == (0, sample.task.outputs)


@every()
def test_it_ranks_cases_better_than_chance(model, sample):
    scores = model.scores(sample.values)
    if model.kind == "baseline":
        assert np.ptp(scores, axis=0).max() == 0
    else:
        top = scores[:, -1] - (scores[:, 0] if scores.shape[1] > 1 else 0)
        assert np.corrcoef(np.argsort(np.argsort(top)), sample.y)[0, 1] > 0.2


@every()
def test_blank_and_wild_rows_get_finite_scores(model, sample):
    rows = sample.values.take(slice(0, 2))
    blank = rows.replacing({name: np.full(2, np.nan) for name in rows.columns})
    wild = rows.replacing({"income": np.array([1e15, -1e15])})
    assert np.isfinite(model.scores(blank)).all() and np.isfinite(model.scores(wild)).all()


@every()
def test_contributions_add_up_to_the_score(model, sample):
    rows = sample.values.take(slice(0, 40))
    base, shares = model.contributions(rows)
    np.testing.assert_allclose(base + shares.sum(axis=1), model.scores(rows), rtol=0, atol=1e-6)


@every()
def test_weights_move_the_fit(model, sample, number):
    heavy = np.where(sample.y > np.median(sample.y) - (sample.task.name == "multiclass"), 8.0, 1.0)
    weighted = fit_model(replace(sample, weight=heavy / heavy.mean()), ENTRIES[number], 7)[0]
    rows = sample.values.replacing(
        {"noise": sample.values["noise"][::-1], "debt": np.full(400, 0.3)}
    )

    def level(fitted):
        prediction = sample.task.predict(fitted.scores(rows))
        return prediction.mean() if prediction.ndim == 1 else -prediction[:, 0].mean()

    assert level(weighted) > level(model)


@every(lambda entry, task: task == "multiclass")
def test_a_class_may_be_absent_from_a_fold(sample, number):
    two_classes = sample.take(np.flatnonzero(sample.y != 1))
    scores = fit_model(two_classes, ENTRIES[number], 7)[0].scores(sample.values)
    assert sample.task.predict(scores)[:, 1].mean() < 0.05


@every(lambda entry, task: task != "multiclass" and load_kind(entry.kind).monotone)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_constraint_holds(make_sample, number, task, sign):
    sample = make_sample(task, monotone=sign)
    fitted = fit_model(sample, ENTRIES[number], 7)[0]
    moved = (sample.values.replacing({"noise": np.full(400, x)}) for x in np.linspace(-3, 3, 13))
    steps = np.diff([fitted.scores(values) for values in moved], axis=0)
    assert (sign * steps >= -1e-12).all()


def with_loners(sample):
    """Person 0 has 12 rows, a far outcome and a far income. Person 1 alone has a blank `noise`."""
    people = np.r_[np.zeros(12, int), 1 + np.arange(len(sample) - 12) // 2]
    income = np.where(people == 0, 87_654_321.0, sample.values["income"])
    noise = np.where(people == 1, np.nan, sample.values["noise"])
    y = sample.y if sample.task.classifies else np.where(people == 0, 7_654.321, sample.y)
    # A mean outcome by shop is made from other rows in training, so its leaves cannot be recounted.
    inputs = [item for item in sample.inputs if item.name not in ("shop", "note")]
    values = sample.values.replacing({"income": income, "noise": noise})
    return replace(sample, inputs=inputs, values=values, y=y, groups=people)


@every(lambda entry, task: task == offered(entry)[-1])
def test_five_people_are_behind_every_stored_number(sample, number):
    sample = with_loners(sample)
    model = fit_model(sample, ENTRIES[number], 7)[0]
    stored = np.array(re.findall(r"\d+\.\d+(?:e[+-]?\d+)?", model.model_dump_json()), float)
    # Nothing is on the scale of her income, and nothing is anybody's own income or outcome.
    assert stored.max() < 1e6
    own = np.r_[sample.values["income"], sample.y]
    # A fill is the median of everyone, which tells nothing of whoever happens to have it.
    fills = [getattr(column, "fill", None) for part in model.parts for column in part.columns]
    assert not (set(own[own.round(1) != own]) - set(fills)) & set(stored)
    lone_blank, usual = (sample.values.replacing({"noise": np.full(400, x)}) for x in (np.nan, 0))
    scores = model.scores(sample.values)
    assert (
        np.abs(model.scores(lone_blank) - model.scores(usual)).mean() <= 0.2 * scores.std() + 1e-9
    )
    for part in model.parts:
        design, cells = design_matrix(part.columns, sample.values), []
        if isinstance(part.form, Trees):
            cells = part.form.leaves(design).T
        elif isinstance(part.form, Additive):
            tables = [t for t in part.form.tables if len(t.columns) == 1]
            # A scorecard's bin of too few people adds nothing.
            cells = [np.where(t.apply(design)[:, 0], design[:, t.columns[0]], -1) for t in tables]
        for cell in cells:
            assert min(len(set(sample.groups[cell == one])) for one in set(cell) - {-1}) >= 5
