"""Set aside the rows outside the study, then fix the test rows and the folds."""

import pandas as pd

from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.files import write_json, write_parquet
from scoreline.core.params import load_params
from scoreline.splitting.split import split_rows


def main() -> None:
    study = split_rows(pd.read_parquet(paths.FEATURE_TABLE), load_params())
    write_parquet(paths.TRAIN, study.train)
    write_parquet(paths.TEST, study.test_inputs)
    write_parquet(paths.TEST_OUTCOMES, study.test_outcomes)
    write_parquet(paths.FOLDS, study.folds.to_frame())
    study.task.write(paths.TASK)
    write_json(paths.SPLIT_ACCOUNT, study.account)


if __name__ == "__main__":
    run(main)
