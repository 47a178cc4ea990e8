"""Blend, calibrate and pick the champion, from out-of-fold predictions."""

from scoreline.core.errors import run
from scoreline.core.params import load_params
from scoreline.splitting.rows import read_folds, read_train
from scoreline.training.candidates import Candidate
from scoreline.training.selection import select


def main() -> None:
    params = load_params()
    candidates = [Candidate(name) for name in params.candidates]
    select(candidates, read_train(columns=[]), read_folds(), params.select)


if __name__ == "__main__":
    run(main)
