"""Say why the models predict what they do: series for the report, and tables for people."""

from scoreline.analysis.explain.explanation import explain
from scoreline.analysis.explain.subject import Subject
from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.files import write_json
from scoreline.core.inputs import Inputs
from scoreline.core.params import load_params
from scoreline.core.spreadsheet import write_csv
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import read_folds, read_test, read_train
from scoreline.training.selected import Selected


def main() -> None:
    params, train = load_params(), read_train()
    subject = Subject(train, read_test(), Roles.of(params, train).mapped("labels"), params.seed)
    usable = Inputs.read(paths.INPUTS).usable
    found = explain(
        subject, Selected(), usable, read_folds(), params.explain, params.decision.adverse
    )
    for name, series in found.series.items():
        write_json(paths.EXPLAIN_PLOTS / f"{name}.json", series)
    for name, table in found.tables.items():
        write_csv(paths.TABLES / f"{name}.csv", table)


if __name__ == "__main__":
    run(main)
