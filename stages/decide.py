"""Choose the cut-off and the grades from out-of-fold predictions, and write the model file."""

from scoreline.analysis.decision.pack import decide
from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.files import write_json, write_parquet
from scoreline.core.params import load_params
from scoreline.splitting.rows import read_folds, read_train
from scoreline.training.selected import Selected


def main() -> None:
    decided = decide(load_params(), Selected(), read_train(), read_folds())
    decided.model_file.save(paths.MODEL_FILE)
    decided.model_file.policy.write(paths.POLICY)
    write_parquet(paths.DECIDED_CASES, decided.cases)
    write_json(paths.DECISION_METRICS, decided.figures)


if __name__ == "__main__":
    run(main)
