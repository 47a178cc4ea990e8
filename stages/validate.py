"""Check the champion on the test rows: quality, calibration, stability and fairness."""

from scoreline.analysis.validation.validator import Validator
from scoreline.core.files import write_json
from scoreline.model.file import ModelFile
from scoreline.splitting.rows import read_folds, read_test, read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.selected import Selected


def main(study: Study) -> None:
    validation, evidence = Validator(
        study.params,
        Selected(study),
        ModelFile.open(study / paths.MODEL_FILE),
        read_train(study),
        read_test(study),
        read_folds(study),
    ).run()
    write_json(study / paths.VALIDATION_METRICS, validation)
    evidence.write(study / paths.VALIDATE_PLOTS)
    print(f"Checks: {validation.counts}.")


if __name__ == "__main__":
    run_stage(main)
