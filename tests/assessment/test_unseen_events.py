import json

from scoreline.studies import paths
from tests.leakage.test_censoring import loans
from tests.support import Study, study_params


def test_the_events_dates_show_a_gradual_fall_to_be_unfinished_outcomes(tmp_path):
    columns = {"time": "opened", "protected": [], "exclude": ["went_bad", "exported"]}
    models = {"logistic": {"kind": "logistic"}}
    params = study_params(columns=columns, models=models, split={"method": "time"})
    Study(tmp_path, params, loans(0, 1300)).run("decide").run_stage("validate")
    check = json.loads((tmp_path / paths.VALIDATION_METRICS).read_text())["checks"][
        "time.unfinished"
    ]
    assert check["status"] == "fail"
    assert "By the dates in went_bad" in check["sentence"]
