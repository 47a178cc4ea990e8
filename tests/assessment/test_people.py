"""What validation says of new and returning people, and of inputs that only mark a blank."""

import numpy as np
import pytest

import scoreline
from tests.support import Study, study_params, synthetic_table


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    random, table = np.random.default_rng(0), synthetic_table(rows=900)
    table["id"] = random.integers(0, 1000, 900).astype(str)
    table["day"] = np.datetime64("2023-01-01") + random.integers(0, 300, 900)
    table["is_firm"] = 1.0 * (random.random(900) < 0.5)
    table["sex"] = table.sex.mask(table.is_firm == 1, "U")
    params = study_params(
        columns={"time": "day"}, split={"method": "time"}, models={"m": {"kind": "logistic"}}
    )
    return Study(tmp_path_factory.mktemp("people"), params, table).run("validate")


@pytest.mark.slow
def test_new_and_returning_people_have_figures_of_their_own(study):
    train, test = (study.parquet(f"data/split/{part}.parquet") for part in ("train", "test"))
    groups = study.json("plots/validate/fairness.json")["columns"][-1]["groups"]
    back = test.id.isin(train.id).sum()
    assert {one["label"]: one["rows"] for one in groups} == {
        "new": len(test) - back,
        "returning": back,
    }
    assert all(one["quality"]["low"] < one["quality"]["high"] for one in groups)


@pytest.mark.slow
def test_an_input_that_marks_where_sex_is_unknown_is_no_proxy(study):
    assert scoreline.study(study.folder).columns().loc["is_firm", "role"] == "input"
    assert (
        study.json("metrics/validation.json")["checks"]["fairness.sex.proxies"]["status"] == "pass"
    )
