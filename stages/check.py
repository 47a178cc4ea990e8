"""Choose the inputs, stop at a leak, and try every column name that later stages will use."""

from scoreline.analysis.decision.make_policy import make_costs
from scoreline.core.files import read_json, write_json
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.splitting.account import data_account
from scoreline.splitting.choose_inputs import check_columns
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import read_folds, read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.entries import check_entry_columns


def main(study: Study) -> None:
    params, rows, features = study.params, read_train(study), Features.read(study / paths.FEATURES)
    roles = Roles.of(params, rows)
    roles.check_names()
    make_costs(params.decision, rows.frame, features)
    history = History.read(study / paths.HISTORY)
    inputs, findings = check_columns(rows, read_folds(study), roles, features, history)
    check_entry_columns(params, inputs)
    inputs.write(study / paths.INPUTS)
    cleaning, splitting = (
        read_json(study / paths.CLEAN_ACCOUNT),
        read_json(study / paths.SPLIT_ACCOUNT),
    )
    account = data_account(cleaning, splitting, rows, findings)
    write_json(study / paths.DATA_METRICS, account)
    counts = account.rows
    print(
        f"Rows: {counts.train:,} to train, {counts.test:,} to test, "
        f"{counts.in_file - counts.used:,} set aside. Inputs: {len(account.inputs):,}. "
        f"See {paths.DATA_METRICS}."
    )


if __name__ == "__main__":
    run_stage(main)
