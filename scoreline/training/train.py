"""Train or tune one candidate of the study."""

from collections.abc import Mapping

import pandas as pd

from scoreline.core.inputs import Input, Inputs, Values
from scoreline.core.parallel import open_pool
from scoreline.core.schema import Entry, Search
from scoreline.core.tasks import Task
from scoreline.kinds.kind import Sample, load_kind
from scoreline.splitting.follow_up import read_young
from scoreline.splitting.rows import read_declined, read_folds, read_train
from scoreline.statistics.metrics import DEFAULT_METRIC, METRICS
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Trained
from scoreline.training.cross_validation import Lesson, Problem, cv_figure, train
from scoreline.training.entries import entry_key
from scoreline.training.existing import enter_existing, prepare_existing
from scoreline.training.hazards import at_risk_by_fold
from scoreline.training.rejects import lessons_of
from scoreline.training.search import tune


def write_entries(study: Study, inputs: Inputs) -> None:
    """Give each candidate its inputs: the study's, or those that its model file makes."""
    for name, entry in study.params.candidates.items():
        if entry.kind == "existing":
            prepare_existing(study, name, inputs)
        else:
            inputs.write(study / paths.ENTRIES / name / paths.INPUTS.name)


def train_entry(study: Study, name: str) -> None:
    """Write a candidate's folder, from what `write_entries` gave it."""
    entry = study.params.candidates[name]
    if entry.kind == "existing":
        enter_existing(study, name)
        return
    given = Inputs.read(study / paths.ENTRIES / name / paths.INPUTS.name)
    inputs = given.chosen(entry.columns, f"{entry_key(name, entry)}.columns")
    trained = train_candidate(name, entry, read_problem(study, inputs, study.params.seed))
    trained.write(study / paths.CANDIDATES / name)


def read_problem(study: Study, inputs: list[Input], seed: int) -> Problem:
    names, folds = [item.name for item in inputs], read_folds(study)
    names += filter(None, [Task.read(study / paths.TASK).exposure])
    rows = read_train(study, names)
    sample = Sample.of(rows, inputs, folds.look_back)
    lessons: Mapping[int | None, Lesson] = {}
    if rows.task.horizons:
        lessons = at_risk_by_fold(rows, read_young(study, tested=False), inputs, folds)
    if (declined := read_declined(study)) is not None and (
        rejected := study.params.target.rejected
    ):
        lessons = lessons_of(rejected.infer, sample, rows.weight, declined, folds)
    test = pd.read_parquet(study / paths.TEST, columns=names)
    return Problem(
        sample, folds, Values.of(test, inputs), seed, sample.task.exposures(test), lessons
    )


def train_candidate(name: str, entry: Entry, problem: Problem) -> Trained:
    # Imported before the pool opens, so that the pool's limit on BLAS threads covers it.
    load_kind(entry.kind)
    title = entry_key(name, entry)
    with open_pool(problem) as pool:
        if isinstance(entry, Search):
            trained = tune(pool, problem, entry, title)
        else:
            trained = train(pool, problem, entry, title)
    metric = DEFAULT_METRIC[problem.sample.task.name]
    figure = cv_figure(metric, problem.cases(trained.scores.cv), problem.folds)
    loss = f", with the {trained.details.loss} loss" if trained.details.loss else ""
    trend = ", as of the latest rows" if trained.details.follows_trend else ""
    print(f"{name}: cross-validated {METRICS[metric].label} {figure:,.5g}{loss}{trend}")
    if trained.details.holds_rows:
        print(
            f"{name}: its params allow leaves of fewer than five people, so a model file or query "
            "with this model holds training rows. Share it only as you would the table."
        )
    return trained
