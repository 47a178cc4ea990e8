"""Cross-validate and refit one entry of `models`, or search one of `tune`."""

import sys

from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.inputs import Inputs
from scoreline.core.params import load_params
from scoreline.training.entries import entry_key
from scoreline.training.train import read_problem, train_candidate


def main(name: str) -> None:
    params = load_params()
    entry = params.candidates[name]
    inputs = Inputs.read(paths.INPUTS).chosen(entry.columns, f"{entry_key(name, entry)}.columns")
    train_candidate(name, entry, read_problem(inputs, params.seed)).write(name)


if __name__ == "__main__":
    run(lambda: main(sys.argv[1]))
