"""The params of a study of the user's own table."""

import os
from collections.abc import Iterator
from pathlib import Path
from textwrap import wrap

from scoreline.columns.record import LEFT_OUT
from scoreline.columns.sensitive import is_postcode
from scoreline.core import limits
from scoreline.core.errors import UserError, listing
from scoreline.core.files import write_text
from scoreline.leakage.leaks import LeakError
from scoreline.new_study import case_time, column_guesses
from scoreline.new_study.default_models import Effort, default_models, text_columns, with_words
from scoreline.new_study.linking import Linker
from scoreline.new_study.params_file import Key, ParamsFile, parse_key, template, write_values
from scoreline.new_study.proposals import Proposal, propose_features
from scoreline.new_study.summaries import propose_summaries
from scoreline.new_study.survey import Survey
from scoreline.new_study.target import choose_duration, choose_event, choose_task
from scoreline.reading.doubts import printable
from scoreline.reading.table import Hints, TypedFile, read_table
from scoreline.splitting.choose_inputs import UndeclaredError
from scoreline.splitting.data_account import DataAccount
from scoreline.splitting.rows import read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, rehearse

_WIDTH = 96


def rehearse_check(study: Path) -> LeakError | None:
    """What the leak guard found, if it will stop the run. That is the user's to settle.

    The study is not in its folder yet, so a baseline stands in for a model file that is named
    from there.
    """
    text = (study / paths.PARAMS).read_text(encoding="utf-8")
    _set_in_models(study, {name: {"kind": "baseline"} for name in _model_files(study)})
    try:
        rehearse(study, "check")
    except LeakError as error:
        return error
    finally:
        write_text(study / paths.PARAMS, text)
    return None


def find_model_files(study: Path, folder: Path) -> Iterator[str]:
    """A run looks for a model file from the study's `folder`. One that lies only in the user's own
    is named anew from there, and one that is in neither gets a note."""
    for name, file in _model_files(study).items():
        if file.is_file() and not (folder / file).is_file():
            path = Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
            entry = Study(study).written["models"][name]
            _set_in_models(study, {name: entry | {"params": entry["params"] | {"file": path}}})
        elif not (folder / file).is_file():
            yield f"Before the run, put the model file at {folder / file}."


def _model_files(study: Path) -> dict[str, Path]:
    """By model of kind `existing`, its file if that has a relative path."""
    models = Study(study).params.models
    existing = {name: one.params for name, one in models.items() if one.kind == "existing"}
    files = {name: Path(str(own["file"])) for name, own in existing.items() if own.get("file")}
    return {name: file for name, file in files.items() if not file.expanduser().is_absolute()}


def _set_in_models(study: Path, entries: dict[str, dict]) -> None:
    if entries:
        file = ParamsFile((study / paths.PARAMS).read_text(encoding="utf-8"))
        file.replace(("models",), file.values["models"] | entries)
        write_text(study / paths.PARAMS, file.text)


def plan_study(
    study: Path, survey: Survey, file: Path, name: str, effort: Effort
) -> LeakError | None:
    """Write params.yaml for `file`, which messages call `name`. Returns any leak found."""
    proposals = _look_over(study, survey, file, name)
    _propose(survey, proposals)
    by_time = survey.params.split.method == "time"
    models = default_models(survey.params.target.task, len(survey.frame), effort, by_time)
    why, texts = f"for {len(survey.frame):,} rows", text_columns(survey)
    why += f", with text in {listing(texts)}" if texts else ""
    survey.choose("models", with_words(models, only_text=True) if texts else models, why)
    survey.frame = survey.frame.iloc[:0].copy()
    _rehearse(study, survey, "clean", "featurize")
    _fit_split(study, survey)
    column_guesses.choose_benchmarks(survey, read_train(Study(study)))
    leak = _check(study, survey)
    # Excluding a leak would leave it in a feature that was made from it.
    sound = [one for one in proposals if leak is None or set(leak.columns).isdisjoint(one.sources)]
    records = DataAccount.read(study / paths.DATA_METRICS).records
    useless = {one.name for one in records if one.role == LEFT_OUT}
    sound = [one for one in sound if one.label or one.name not in useless]
    if sound != proposals:
        _propose(survey, sound)
        leak = _check(study, survey, "featurize", "split")
    # Only `check` can tell whether anything is left for the kinds that read no text.
    if texts and set(DataAccount.read(study / paths.DATA_METRICS).inputs) - set(texts):
        survey.choose("models", with_words(models, only_text=False), why)
        _rehearse(study, survey)
    return leak


def _check(study: Path, survey: Survey, *stages_before: str) -> LeakError | None:
    """`check` sees other rows than init did, and the features too, so it may suspect more."""
    _rehearse(study, survey, *stages_before)
    try:
        return rehearse_check(study)
    except UndeclaredError as error:
        survey.exclude(dict(error.suspects))
    _rehearse(study, survey)
    return rehearse_check(study)


def _look_over(study: Path, survey: Survey, file: Path, name: str) -> list[Proposal]:
    """Make every guess. Returns the summaries of related tables and the features to propose."""
    is_derived, table = bool(survey.params.target.derive), _read(survey, file, name)
    if column_guesses.choose_notations(survey, {doubt.column for doubt in table.doubts}):
        table = _read(survey, file, name)
    column_guesses.choose_ids(survey)
    doubts = [doubt for doubt in table.doubts if not _is_label(str(doubt.column), survey)]
    survey.ask_about(doubts)
    if not is_derived and (target := survey.roles.target) not in (one.column for one in doubts):
        choose_task(survey)
        is_respelt = table.account.columns[target].changed.get("reformatted")
        if survey.params.target.task == "binary" and is_respelt:
            # As labels, "1,0" and "0,0" keep their spelling.
            _read(survey, file, name)
        choose_event(survey)
    # Lookups have a say in the cases' time, and in their columns' parts.
    linker = Linker(survey, table.reading, study / paths.RELATED)
    linker.link()
    case_time.choose_time(survey)
    survey.stop_at_questions()
    joiner, given = linker.join()
    if is_derived:
        choose_task(survey)
        choose_event(survey)
    choose_duration(survey)
    column_guesses.choose_nouns(survey)
    column_guesses.choose_protected(survey)
    dates = case_time.exclude_dates(survey)
    column_guesses.exclude_identifiers(survey)
    column_guesses.choose_types(survey)
    case_time.choose_split(survey)
    column_guesses.choose_special(survey)
    summaries = propose_summaries(survey, joiner, given)
    survey.stop_at_questions()
    return [*summaries, *propose_features(survey, dates)]


def _read(survey: Survey, file: Path, name: str) -> TypedFile:
    """The table, as the choices so far would have it read. It becomes the survey's frame."""
    params = survey.params
    hints = Hints.from_params(params)
    if not (survey.is_settled("target.task") or params.target.positive):
        hints = hints.model_copy(update={"task": None})
    table = read_table(file, params.source, hints, name=name)
    survey.ask_about(doubt for doubt in table.doubts if doubt.column is None)
    table.require_rows(name)
    survey.frame = table.frame
    return table


def _is_label(name: str, survey: Survey) -> bool:
    """Ids, postcodes and classes are read as labels, which leaves nothing to doubt."""
    if name == survey.roles.target:
        is_few = survey.frame[name].nunique() <= limits.CLASSES / 10
        return is_few and not survey.is_set("target.task")
    return name in survey.roles.listed("id") or is_postcode(survey.frame[name])


def _propose(survey: Survey, proposals: list[Proposal]) -> None:
    features = {one.name: one.sql for one in proposals if not one.label}
    history = {one.name: one.sql for one in proposals if one.label}
    labels = {one.name: one.label for one in proposals if one.label}
    for dotted, entries, why in [
        ("history", history, "proposed; read them, and edit or delete any"),
        ("features", features, "proposed; if you exclude a column, delete those made from it"),
        ("columns.labels", labels, "plain words for the summaries"),
    ]:
        survey.choices.pop(dotted, None)
        if entries:
            survey.choose(dotted, entries, why)


def _rehearse(study: Path, survey: Survey, *stages: str) -> None:
    """Write the choices so far into params.yaml, each with its reason, and try these stages."""
    write_values(file := template(), survey.raw)
    comments: dict[Key, list[str]] = {}
    for dotted, guess in survey.choices.items():
        key = parse_key(dotted)
        about = f"{'.'.join(key[2:])}: " if key[2:] else ""
        for line in guess.why.splitlines():
            comments.setdefault(key[:2], []).append(f"init: {about}{printable(line)}")
    for key, lines in comments.items():
        if file.has(key):
            file.explain(key, [f"# {part}" for line in lines for part in wrap(line, _WIDTH)])
    write_text(study / paths.PARAMS, file.text)
    rehearse(study, *stages)


def _fit_split(study: Path, survey: Survey) -> None:
    """Take as many folds as the dates and the events allow; failing that, no split by time."""
    split = survey.params.split
    methods = [split.method]
    if split.method == "time" and not (survey.is_set("split.method") or split.test_from):
        methods.append("stratified")
    counts = [split.folds] if survey.is_set("split.folds") else range(split.folds, 1, -1)
    errors: list[UserError] = []
    for method in methods:
        if method != split.method:
            fault = str(errors[-1]).removeprefix("params.yaml: ").partition(". ")[0]
            why = f"not by time, since {fault}"
            survey.choose("split.method", method, why)
            survey.choices.pop("split.folds", None)
        for folds in counts:
            if folds != split.folds:
                survey.choose("split.folds", folds, "as many as the rows and dates allow")
            try:
                return _rehearse(study, survey, "split")
            except UserError as error:
                errors.append(error)
    raise errors[-1]
