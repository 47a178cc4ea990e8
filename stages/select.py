"""Blend, calibrate and pick the champion, from out-of-fold predictions."""

from scoreline.splitting.rows import read_folds, read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.candidates import Candidate
from scoreline.training.selection import select


def main(study: Study) -> None:
    params = study.params
    candidates = [Candidate(study / paths.CANDIDATES / name) for name in params.candidates]
    selection = select(candidates, read_train(study, columns=[]), read_folds(study), params.select)
    selection.write(study / paths.SELECTED)


if __name__ == "__main__":
    run_stage(main)
