"""Cross-validate and refit one entry of `models`, or search one of `tune`."""

from importlib import import_module

from scoreline.core.inputs import Inputs
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.entries import entry_key
from scoreline.training.train import read_problem, train_candidate


def main(study: Study, name: str) -> None:
    params = study.params
    entry = params.candidates[name]
    if entry.kind == "existing":
        # By name, so that the code that reads files is in no other model's fingerprint.
        import_module("scoreline.training.existing").enter_existing(study, name)
        return
    inputs = Inputs.read(study / paths.INPUTS).chosen(
        entry.columns, f"{entry_key(name, entry)}.columns"
    )
    trained = train_candidate(name, entry, read_problem(study, inputs, params.seed))
    trained.write(study / paths.CANDIDATES / name)


if __name__ == "__main__":
    run_stage(main)
