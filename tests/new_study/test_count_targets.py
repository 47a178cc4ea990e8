import numpy as np
import pandas as pd
import pytest

from scoreline.new_study.survey import Survey
from scoreline.new_study.target import choose_task


def chosen(rows_by_value, start=0, **columns):
    y = np.repeat(start + np.arange(len(rows_by_value), dtype=float), rows_by_value)
    survey = Survey([(("target", "column"), "y")], pd.DataFrame({"y": y, **columns}))
    choose_task(survey)
    return survey


@pytest.mark.parametrize(
    ("rows", "start", "task"),
    [
        ([1400, 90, 8, 2], 0, "regression"),
        ([9300, 650, 30], 0, "regression"),
        ([50, 150, 220, 225, 170, 100, 50, 22, 8], 0, "regression"),
        ([600, 250, 90, 30, 9, 2], 1, "regression"),
        ([50, 50, 50], 0, "multiclass"),
        ([700, 200, 100], 0, "multiclass"),
        ([1655, 295, 20], 1, "multiclass"),
        ([30, 60, 200, 400, 310], 1, "multiclass"),
        ([10, 53, 681, 638, 199, 18], 3, "multiclass"),
        ([4500, 50, 170, 890, 320, 10, 13], 0, "multiclass"),
    ],
)
def test_counts_are_told_from_classes_by_their_shape(rows, start, task):
    params = chosen(rows, start).params
    assert params.target.task == task
    assert (params.select.metric == "log_loss") == (task == "multiclass")


def test_an_exposure_is_found_and_is_no_input():
    survey = chosen([700, 200, 100], exp=3.0, person_years=np.linspace(0, 1, 1000))
    assert survey.params.target.exposure == "person_years"
    assert survey.params.select.metric == "poisson_deviance"
    assert survey.inputs() == ["exp"]
    assert chosen([700, 300], exposure=0.5).params.target.exposure is None
