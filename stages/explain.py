"""Say why the models predict what they do: series for the report, and tables for people."""

from scoreline.core.escaping import write_csv
from scoreline.core.files import write_json
from scoreline.core.inputs import Inputs
from scoreline.explain.explanation import explain
from scoreline.explain.subject import Subject, made_from_tables
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import read_test, read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.candidates import Selected


def main(study: Study) -> None:
    params, train = study.params, read_train(study)
    tables = made_from_tables(
        History.read(study / paths.HISTORY), Features.read(study / paths.FEATURES)
    )
    labels = Roles.of(params, train).mapped("labels")
    subject = Subject(train.task, labels, train, read_test(study), params.seed, tables)
    usable = Inputs.read(study / paths.INPUTS).usable
    explained, sheets = explain(
        subject, Selected(study), usable, params.explain, params.decision.adverse
    )
    for name, series in explained:
        write_json(study / paths.EXPLAIN_PLOTS / f"{name}.json", series)
    for name, table in sheets.items():
        write_csv(study / paths.TABLES / f"{name}.csv", table)


if __name__ == "__main__":
    run_stage(main)
