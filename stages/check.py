"""Choose the inputs, stop at a leak, and try every column name that later stages will use."""

from scoreline.core.files import read_json, write_json
from scoreline.decision.make_policy import idle_rules, make_costs, make_knock_outs
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.leakage.censoring import unseen_events
from scoreline.leakage.gates import guard_study
from scoreline.reading.rules import Account
from scoreline.splitting.choose_inputs import choose_inputs
from scoreline.splitting.lineage import Lineage
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.entries import check_entry, check_entry_columns
from scoreline.training.train import write_entries


def main(study: Study) -> None:
    params, rows, features = study.params, read_train(study), Features.read(study / paths.FEATURES)
    for name, entry in params.candidates.items():
        check_entry(name, entry, params.target.task)
    roles, history = Roles.of(params, rows), History.read(study / paths.HISTORY)
    roles.check_names(history.related)
    make_costs(params.decision, rows.frame, features)
    for line in idle_rules(make_knock_outs(params.decision, rows.frame, features), rows.frame):
        print(line)
    lineage = Lineage(rows, roles, features, history)
    cleaning = Account.read(study / paths.CLEAN_ACCOUNT)
    inputs, account = choose_inputs(lineage, cleaning, read_json(study / paths.SPLIT_ACCOUNT))
    check_entry_columns(params, inputs)
    write_json(study / paths.DATA_METRICS, account)
    print(account.summary())
    inputs = inputs.model_copy(update={"unseen_events": unseen_events(rows, roles.time)})
    guard_study(inputs, lineage)
    inputs.write(study / paths.INPUTS)
    write_entries(study, inputs)


if __name__ == "__main__":
    run_stage(main)
