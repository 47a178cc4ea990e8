"""Check the champion on the test rows: quality, calibration, stability and fairness."""

from scoreline.analysis.validation.validator import Validator
from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.files import write_json
from scoreline.core.inputs import Inputs
from scoreline.core.params import load_params
from scoreline.model.policy import Policy
from scoreline.splitting.rows import read_folds, read_test, read_train
from scoreline.training.selected import Selected


def main() -> None:
    policy, inputs = Policy.read(paths.POLICY), Inputs.read(paths.INPUTS)
    verdicts, tables = Validator(
        load_params(), Selected(), policy, inputs, read_train(), read_test(), read_folds()
    ).run()
    write_json(paths.VALIDATION_METRICS, verdicts)
    for name, table in tables.items():
        write_json(paths.VALIDATE_PLOTS / f"{name}.json", table)
    counts = verdicts["counts"]
    print(f"Checks: {counts['pass']} pass, {counts['watch']} to watch, {counts['fail']} fail.")


if __name__ == "__main__":
    run(main)
