"""Set aside the rows outside the study, then fix the test rows and the folds."""

import pandas as pd

from scoreline.core.files import write_json, write_parquet
from scoreline.features.history import History
from scoreline.splitting.split import split_rows
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage


def main(study: Study) -> None:
    table, history = (
        pd.read_parquet(study / paths.FEATURE_TABLE),
        History.read(study / paths.HISTORY),
    )
    parts = split_rows(table, study.params, history.names)
    write_parquet(study / paths.TRAIN, parts.train)
    write_parquet(study / paths.TEST, parts.test_inputs)
    write_parquet(study / paths.TEST_OUTCOMES, parts.test_outcomes)
    write_parquet(study / paths.FOLDS, parts.folds.to_frame())
    for path, others in ((paths.DECLINED, parts.declined), (paths.YOUNG, parts.young)):
        (study / path).unlink(missing_ok=True)
        if others is not None:
            write_parquet(study / path, others)
    parts.task.write(study / paths.TASK)
    write_json(study / paths.SPLIT_ACCOUNT, parts.account)
    for note in parts.notes:
        print(note)


if __name__ == "__main__":
    run_stage(main)
