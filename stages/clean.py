"""Turn the source into a typed table, and record how each column was read."""

from scoreline.core.files import write_json, write_parquet
from scoreline.reading.files.grid import skipped_note
from scoreline.reading.sources.fetch import fetched_file
from scoreline.reading.table import Hints, clean_table
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage


def main(study: Study) -> None:
    params = study.params
    table = clean_table(
        fetched_file(study / paths.SOURCE), params.source, Hints.from_params(params)
    )
    write_parquet(study / paths.CLEAN_TABLE, table.frame)
    table.reading.write(study / paths.READING)
    write_json(study / paths.CLEAN_ACCOUNT, table.account.content())
    for note in filter(
        None, [skipped_note("The source", table.account.layout), table.account.unreadable_note()]
    ):
        print(note)


if __name__ == "__main__":
    run_stage(main)
