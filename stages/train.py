"""Cross-validate and refit one entry of `models`, or search one of `tune`."""

from scoreline.studies.study import Study, run_stage
from scoreline.training.entries import check_entry
from scoreline.training.train import train_entry


def main(study: Study, name: str) -> None:
    check_entry(name, study.params.candidates[name], study.params.target.task)
    train_entry(study, name)


if __name__ == "__main__":
    run_stage(main)
