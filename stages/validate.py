"""Check the champion on the test rows. Then, if asked, fit it again on all rows."""

from scoreline.assessment.evaluation import Evaluator
from scoreline.assessment.final_model import write_refit
from scoreline.assessment.validator import Validator
from scoreline.core.files import write_json
from scoreline.core.inputs import Inputs
from scoreline.model.file import ModelFile
from scoreline.report.check_sentences import counts_line, worded
from scoreline.report.wording import Words
from scoreline.splitting.rows import read_folds, read_test, read_train, read_young
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.candidates import Selected


def main(study: Study) -> None:
    selected, file = Selected(study), ModelFile.open(study / paths.MODEL_FILE)
    train, test = map(selected.lead().as_seen, (read_train(study), read_test(study)))
    folds = read_folds(study)
    evaluator = Evaluator(study.params, selected, file.policy, train, test, folds)
    young = read_young(study, tested=True) if file.policy.timing else None
    validator = Validator(evaluator, file, young and selected.lead().as_seen(young))
    validation, evidence = validator.run(Inputs.read(study / paths.INPUTS).unseen_events)
    words = Words.of(file, validator.context.labels)
    validation.checks = worded(validation.checks, words, "the test rows")
    write_json(study / paths.VALIDATION_METRICS, validation)
    for name, table in evidence:
        write_json(study / paths.VALIDATE_PLOTS / f"{name}.json", table)
    print(counts_line(validation.counts))
    # Here, and not in a stage that every study would have to start. Every figure is written by now.
    write_refit(study, file, train, test, folds)


if __name__ == "__main__":
    run_stage(main)
