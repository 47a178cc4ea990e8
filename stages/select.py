"""Blend, calibrate and pick the champion, from out-of-fold predictions."""

from functools import partial

from scoreline.assessment.fairer_search import FairerSearch
from scoreline.core.files import write_json
from scoreline.features.features import Features
from scoreline.splitting.rows import read_folds, read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.candidates import Candidate
from scoreline.training.refit import train_without
from scoreline.training.selection import Contest


def main(study: Study) -> None:
    params, required = study.params, study.params.select.require.adverse_impact
    candidates = {name: Candidate(study / paths.CANDIDATES / name) for name in params.candidates}
    rows = read_train(study, columns=[] if required is None else None)
    contest = Contest(candidates, rows, read_folds(study), params.select)
    if required is None:
        contest.write(study / paths.SELECTED, *contest.winner())
    else:
        choose_fairer(study, contest, required)


def choose_fairer(study: Study, contest: Contest, required: float) -> None:
    features, refit = Features.read(study / paths.FEATURES), partial(train_without, study)
    champion, reason, found = FairerSearch(study.params, features, contest, refit, required).run()
    contest.write(study / paths.SELECTED, champion, reason)
    write_json(study / paths.ALTERNATIVES, found)
    print(found.summary())


if __name__ == "__main__":
    run_stage(main)
