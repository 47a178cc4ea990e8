"""Cross-validate and refit one entry of `models`, or search one of `tune`."""

from scoreline.core.inputs import Inputs
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.entries import check_entry, entry_key
from scoreline.training.train import read_problem, train_candidate


def main(study: Study, name: str) -> None:
    params = study.params
    entry = params.candidates[name]
    check_entry(name, entry, params.target.task)
    if entry.kind == "existing":
        from scoreline.training.existing import enter_existing

        enter_existing(study, name)
        return
    inputs = Inputs.read(study / paths.INPUTS).chosen(
        entry.columns, f"{entry_key(name, entry)}.columns"
    )
    trained = train_candidate(name, entry, read_problem(study, inputs, params.seed))
    trained.write(study / paths.CANDIDATES / name)


if __name__ == "__main__":
    run_stage(main)
