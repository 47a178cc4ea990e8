"""Published course figures, reached through params and stages, to the digits published."""

import numpy as np
import pytest

from tests.examples.studies import example_study

CHEAP = ["baseline", "logistic_delay", "logistic", "tree", "forest_99", "forest_25", "naive_bayes"]


def shown(text):
    """Equal to what rounds to `text`."""
    return pytest.approx(float(text), abs=0.5 * 10 ** -len(text.partition(".")[2]) + 1e-12)


def counts(figures):
    return [figures[key] for key in ("tn", "fp", "fn", "tp")]


@pytest.fixture(scope="module")
def taiwan(tmp_path_factory):
    # The published figures use no fold, so two are enough.
    folder = tmp_path_factory.mktemp("taiwan")
    return example_study(folder, "taiwan-textbook", only=CHEAP, split={"folds": 2}).run()


def test_taiwan_rows_and_inputs_are_the_courses(taiwan):
    assert taiwan.parquet("data/split/test.parquet").id[:3].tolist() == ["6016", "28661", "12499"]
    assert taiwan.json("metrics/data.json")["inputs"] == [
        *("limit_bal", "age"),
        *(f"{family}_amt{month}" for family in ("bill", "pay") for month in range(1, 7)),
        *("months_delayed", "male", "married", "grad_school", "university"),
    ]


@pytest.mark.parametrize(
    ("model", "part", "metric", "published"),
    [
        ("baseline", "test", "accuracy", "0.782"),
        ("logistic", "train", "accuracy", "0.8036"),
        ("logistic", "test", "roc_auc", "0.7465"),
        ("tree", "train", "accuracy", "0.80824"),
        ("forest_99", "train", "accuracy", "0.79748"),
        ("naive_bayes", "test", "accuracy", "0.4182"),
        ("forest_25", "test", "roc_auc", "0.7609"),
    ],
)
def test_taiwan_figures(taiwan, model, part, metric, published):
    assert taiwan.json("metrics/models.json")[model][part][metric] == shown(published)


@pytest.mark.parametrize(("model", "published"), [("tree", "0.828"), ("forest_99", "0.608")])
def test_taiwan_importances(taiwan, model, published):
    shares = taiwan.json(f"models/candidates/{model}/details.json")["impurity_importance"]
    assert next(iter(shares.items())) == ("months_delayed", shown(published))


def test_taiwan_coefficients(taiwan):
    months = taiwan.parquet("data/split/train.parquet").months_delayed.to_numpy()
    scores = taiwan.parquet("models/candidates/logistic_delay/train.parquet").score_0
    slope, intercept = np.polyfit((months - months.mean()) / months.std(), scores, 1)
    assert (intercept, slope) == (shown("-1.38147"), shown("0.81895"))
    assert slope / months.std() == shown("0.5233")


def test_taiwan_confusion_at_two_cut_offs(taiwan, tmp_path):
    forest = taiwan.json("metrics/models.json")["forest_25"]["test"]
    assert counts(forest["at_decision"]) == [3759, 151, 828, 262]
    assert forest["at_least_cost"]["threshold"] == pytest.approx(0.25, abs=0.03)
    lower = {"decision": {"threshold": 0.4}, "split": {"folds": 2}}
    study = example_study(tmp_path, "taiwan-textbook", only=["forest_25"], **lower).run()
    forest = study.json("metrics/models.json")["forest_25"]["test"]
    assert counts(forest["at_decision"]) == [3623, 287, 676, 414]


def test_ames_forest(tmp_path):
    study = example_study(tmp_path, "ames-textbook", only=["forest"]).run()
    figures = study.json("metrics/models.json")["forest"]["test"]
    published = {"mean_error": "-326.52", "mae": "38207.14", "rmse": "57429.01", "r2": "0.498"}
    assert {key: figures[key] for key in published} == {k: shown(v) for k, v in published.items()}


def test_polynomials(tmp_path):
    models = example_study(tmp_path, "polynomial").run().json("metrics/models.json")
    published = [
        ("14.75998", "0.068566"),
        ("13.69399", "0.135835"),
        ("11.09053", "0.300128"),
        ("1.946415", "0.877171"),
    ]
    for degree, (mse, r2) in enumerate(published, start=1):
        figures = models[f"degree_{degree}"]["test"]
        assert (figures["mse"], figures["r2"]) == (shown(mse), shown(r2))
