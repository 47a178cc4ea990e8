"""The params of a study of the user's own table."""

import io
import runpy
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from scoreline.core import limits
from scoreline.core.errors import UserError, listing
from scoreline.core.files import write_text
from scoreline.core.schema import Params
from scoreline.leakage.leaks import LeakError
from scoreline.new_study import case_ids, case_time, column_roles
from scoreline.new_study.column_roles import choose_nouns
from scoreline.new_study.default_models import default_models, text_columns, with_words
from scoreline.new_study.params_file import filled_template
from scoreline.new_study.proposals import Proposal, propose_features
from scoreline.new_study.relating.related_study import RelatedStudy
from scoreline.new_study.relating.summary_proposals import Proposed, whole
from scoreline.new_study.survey import Survey, ask
from scoreline.new_study.target import choose_event, choose_task
from scoreline.reading.table import Hints, read_table
from scoreline.splitting.data_account import DataAccount
from scoreline.statistics.metrics import ranking_metric
from scoreline.studies import paths
from scoreline.studies.study import Study

# Run a new study's first stages, so that `init` leaves no study that cannot start.


def rehearse(study: Path, *stages: str) -> None:
    with redirect_stdout(io.StringIO()):
        for stage in stages:
            runpy.run_path(str(study / f"stages/{stage}.py"))["main"](Study(study))


def rehearse_check(study: Path) -> LeakError | None:
    """What the leak guard found, if it will stop the run. That is the user's to settle."""
    try:
        rehearse(study, "check")
    except LeakError as error:
        return error
    return None


def check_models(params: Params) -> None:
    """As `probe` will. It imports each kind's library, so it is only for models that were set."""
    from scoreline.training.entries import check_entry

    ranking_metric(params.select.metric, params.target.task, "select.metric")
    for name, entry in params.candidates.items():
        check_entry(name, entry, params.target.task)


# The params of a study of the user's own table.

_PROPOSED = "# Proposed by init. If you exclude a column, delete the features made from it."
_SUMMARISED = "# Proposed by init. If you delete one, delete its label under columns.labels too."


def plan_study(study: Path, survey: Survey, file: Path, name: str) -> LeakError | None:
    """Write params.yaml for `file`, which messages call `name`. Returns any leak found."""
    summaries = _look_over(study, survey, file, name)
    proposals = propose_features(survey)
    _propose(survey, proposals, summaries)
    models = default_models(survey.params.target.task, len(survey.frame))
    why, texts = f"for {len(survey.frame):,} rows", text_columns(survey)
    why += f", with text in {listing(texts)}" if texts else ""
    survey.choose("models", with_words(models, only_text=True) if texts else models, why)
    survey.frame = survey.frame.iloc[:0].copy()
    _write(study, survey)
    rehearse(study, "clean", "featurize")
    _fit_split(study, survey)
    leak = rehearse_check(study)
    # Excluding a leak would leave it in a feature that was made from it.
    sound = [p for p in proposals if leak is None or set(leak.columns).isdisjoint(p.sources)]
    barred = DataAccount.read(study / paths.DATA_METRICS).not_inputs
    sound = [p for p in sound if p.name not in barred]
    safe = whole([s for s in summaries if leak is None or s.source not in leak.columns], survey)
    if (sound, safe) != (proposals, summaries):
        _propose(survey, sound, safe)
        _write(study, survey)
        rehearse(study, "featurize", "split")
        leak = rehearse_check(study)
    # Only `check` can tell whether anything is left for the kinds that read no text.
    if texts and set(DataAccount.read(study / paths.DATA_METRICS).inputs) - set(texts):
        survey.choose("models", with_words(models, only_text=False), why)
        _write(study, survey)
    return leak


def _look_over(study: Path, survey: Survey, file: Path, name: str) -> list[Proposed]:
    """Returns the summaries of related tables to propose."""
    params = survey.params
    hints = Hints.from_params(params)
    if not (survey.is_set("target.task") or params.target.positive):
        hints = replace(hints, task=None)
    table = read_table(file, params.source, hints, name=name)
    ask([doubt for doubt in table.doubts if doubt.column is None])
    table.require_rows(name)
    survey.frame = table.frame
    case_ids.choose_ids(survey)
    related = RelatedStudy(study, survey, table.reading)
    related.link()
    case_time.choose_time(survey)
    column_roles.choose_protected(survey)
    case_ids.exclude_rare_ids(survey)
    column_roles.choose_types(survey)
    # Ids, postcodes and classes are read as labels, which leaves nothing to doubt.
    roles = survey.roles
    labels = {*roles.listed("id"), *(key[-1] for key in survey.choices if "types" in key)}
    is_read = not params.target.derive
    if is_read and not hints.task and table.frame[roles.target].nunique() <= limits.CLASSES / 10:
        labels.add(roles.target)
    ask([doubt for doubt in table.doubts if doubt.column not in labels])
    related.join()
    choose_task(survey)
    task, target = survey.params.target.task, roles.target
    if is_read and task == "binary" and table.account.columns[target].changed.get("reformatted"):
        # As labels, "1,0" and "0,0" keep their spelling.
        labelled = read_table(file, params.source, replace(hints, task=task), name=name)
        survey.frame[target] = labelled.frame[target]
    choose_event(survey)
    choose_nouns(survey)
    column_roles.choose_age(survey)
    case_time.choose_split(survey)
    column_roles.choose_special(survey)
    return related.summaries()


def _propose(survey: Survey, proposals: list[Proposal], summaries: list[Proposed]) -> None:
    of_row = [] if survey.is_set("features") else proposals
    every: list[Proposal | Proposed] = [*of_row, *summaries]
    history = {one.name: one.sql for one in summaries if not one.parts}
    features = {one.name: one.sql for one in every if one.name not in history}
    labels = {one.name: one.label for one in summaries}
    for dotted, entries, why in [
        ("history", history, "proposed; read them, and edit or delete any"),
        ("features", features, "proposed; read them, and edit or delete any"),
        ("columns.labels", labels, "plain words for the summaries"),
    ]:
        survey.choices.pop(tuple(dotted.split(".")), None)
        if entries:
            survey.choose(dotted, entries, why)


def _write(study: Path, survey: Survey) -> None:
    file = filled_template(survey.raw)
    if ("features",) in survey.choices:
        file.replace(("features",), survey.raw["features"], [_PROPOSED])
    if ("history",) in survey.choices:
        file.replace(("history",), survey.raw["history"], [_SUMMARISED])
    write_text(study / paths.PARAMS, file.text)


def _fit_split(study: Path, survey: Survey) -> None:
    """Take as many folds as the dates and the events allow; failing that, no split by time."""
    split = survey.params.split
    methods = [split.method]
    if split.method == "time" and not (survey.is_set("split.method") or split.test_from):
        methods.append("stratified")
    counts = [split.folds] if survey.is_set("split.folds") else range(split.folds, 1, -1)
    errors = []
    for method in methods:
        if method != split.method:
            survey.choose("split.method", method, "too few dates for time; an id keeps to one side")
            survey.choices.pop(("split", "folds"), None)
        for folds in counts:
            if folds != split.folds:
                survey.choose("split.folds", folds, "as many as the rows and dates allow")
            _write(study, survey)
            try:
                return rehearse(study, "split")
            except UserError as error:
                errors.append(error)
    raise errors[-1]
