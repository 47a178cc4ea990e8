"""Turn the source into a typed table, and record how each column was read."""

from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.files import write_json, write_parquet
from scoreline.core.params import load_params
from scoreline.reading.clean import clean_table
from scoreline.reading.fetch import fetched_file
from scoreline.reading.hints import Hints


def main() -> None:
    params = load_params()
    table = clean_table(fetched_file(paths.SOURCE), params.source, Hints.from_params(params))
    write_parquet(paths.CLEAN_TABLE, table.frame)
    table.reading.write(paths.READING)
    write_json(paths.CLEAN_ACCOUNT, table.account)


if __name__ == "__main__":
    run(main)
