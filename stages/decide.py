"""Choose the cut-off and the grades from out-of-fold predictions, and write the model file."""

from scoreline.core.files import write_json, write_parquet
from scoreline.decision.make_policy import uncoded_lines
from scoreline.decision.pack import Preparation, carried_over, decide
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.features.outcome import read_outcome
from scoreline.reading.rules import Reading
from scoreline.reading.sources.fetch import fetched_state
from scoreline.splitting.rows import read_folds, read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.candidates import Selected


def main(study: Study) -> None:
    prepared = Preparation(
        source=fetched_state(study),
        related={name: fetched_state(study, name) for name in study.params.related},
        reading=Reading.read(study / paths.READING),
        history=History.read(study / paths.HISTORY),
        features=Features.read(study / paths.FEATURES),
        outcome=read_outcome(study / paths.OUTCOME),
    )
    selected, rows = Selected(study), read_train(study)
    prepared = carried_over(study.params, prepared, selected.lead(), rows)
    rows = selected.lead().as_seen(rows)
    file, figures, cases = decide(study.params, prepared, selected, rows, read_folds(study))
    # The last champion's refit must not outlive it, even if the run ends before `validate`.
    (study / paths.REFIT_FILE).unlink(missing_ok=True)
    file.save(study / paths.MODEL_FILE)
    file.policy.write(study / paths.POLICY)
    write_parquet(study / paths.DECIDED_CASES, cases)
    write_json(study / paths.DECISION_METRICS, figures)
    for line in uncoded_lines(file.policy):
        print(line)


if __name__ == "__main__":
    run_stage(main)
