"""Add lookups, a derived outcome, `history` and `features` to every row."""

import pandas as pd

from scoreline.core.files import write_json, write_parquet
from scoreline.features.featurize import featurize
from scoreline.features.outcome import write_outcome
from scoreline.reading.rules import Reading
from scoreline.reading.sources.fetch import fetched_file
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage


def main(study: Study) -> None:
    params = study.params
    files = {name: fetched_file(study / paths.RELATED / name) for name in params.related}
    table, reading = pd.read_parquet(study / paths.CLEAN_TABLE), Reading.read(study / paths.READING)
    made = featurize(params, table, reading, files, scratch=study / paths.RELATED.parent)
    write_parquet(study / paths.FEATURE_TABLE, made.table)
    made.features.write(study / paths.FEATURES)
    made.history.write(study / paths.HISTORY)
    write_outcome(study / paths.OUTCOME, made.outcome)
    write_json(study / paths.RELATED_ACCOUNT, made.account)
    for note in made.notes:
        print(note)


if __name__ == "__main__":
    run_stage(main)
