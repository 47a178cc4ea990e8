"""Add `history` and `features` to every row. Nothing is learned from the data."""

import pandas as pd

from scoreline.core.files import write_parquet
from scoreline.features.features import by_column, compile_features
from scoreline.features.history import compile_history
from scoreline.reading.rules import Reading
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage


def main(study: Study) -> None:
    params = study.params
    columns = params.columns
    table = pd.read_parquet(study / paths.CLEAN_TABLE)
    headers = {rule.header: rule.name for rule in Reading.read(study / paths.READING).columns}
    (target,) = by_column({params.target.column: None}, list(table.columns), headers)

    history = compile_history(params.history, table, columns, target=target, headers=headers)
    table = history.apply(table)
    features = compile_features(
        params.features,
        table,
        target=target,
        types=columns.types,
        special=columns.special,
        headers=headers,
    )
    write_parquet(study / paths.FEATURE_TABLE, features.apply(table))
    features.write(study / paths.FEATURES)
    history.write(study / paths.HISTORY)


if __name__ == "__main__":
    run_stage(main)
