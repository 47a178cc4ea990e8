"""Make a new study, of the user's table or from an example."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from scoreline.core.addresses import database_file, scheme, shown
from scoreline.core.files import write_text
from scoreline.core.params import check_sources, load_params, parse_params, read_yaml
from scoreline.core.schema import Params
from scoreline.core.tasks import Task
from scoreline.new_study.examples import example_params, write_example_table
from scoreline.new_study.keys import add_missing_keys, write_values
from scoreline.new_study.new_folder import new_study, remove_outputs
from scoreline.new_study.origin import REQUIREMENTS, requirements_text
from scoreline.new_study.own_table import plan_study
from scoreline.new_study.params_file import Key, ParamsFile
from scoreline.new_study.rehearsal import check_models, rehearse, rehearse_check
from scoreline.new_study.repository import create_repository, require_git
from scoreline.new_study.set_option import Setting, with_settings
from scoreline.new_study.survey import Choice, Survey
from scoreline.reading.sources.fetch import fetch
from scoreline.reading.sources.origin import Origin
from scoreline.splitting.account import DataAccount
from scoreline.splitting.guard.leaks import LeakError
from scoreline.studies import paths
from scoreline.studies.template import pipeline_files, template_root


@dataclass(frozen=True)
class Made:
    """What `init` has to tell."""

    choices: dict[Key, Choice]
    notes: list[str]
    left_out: str
    leak: LeakError | None


def make_study(
    folder: Path, data: str | None, example: str | None, settings: list[Setting]
) -> Made:
    """`data` is a file, a folder or a URL. An example, or `source.env`, can do without."""
    require_git()
    copy = None if data is None or scheme(data) else _copy_of(data)
    if data is not None:
        settings = [
            *settings,
            (("source", "path"), copy.as_posix() if copy else _from_anywhere(data)),
        ]
    with new_study(folder) as study:
        for path in pipeline_files():
            (study / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(template_root() / path, study / path)
        if example is not None:
            _write_example(study, example, settings)
        survey = Survey(settings)
        params = survey.params if example is None else load_params(study / paths.PARAMS)
        if example is not None and data is None:
            write_example_table(example, study)
        file = _fetch(study, params, data if copy else None)
        if example is None:
            leak = plan_study(study, survey, file, shown(data) if data else params.source.label)
        else:
            rehearse(study, "clean", "featurize", "split")
            leak = rehearse_check(study)
        if any(key[0] in ("models", "tune", "select") for key, _ in settings):
            check_models(load_params(study / paths.PARAMS))
        if copy:
            file.rename(study / copy)
        target = Task.read(study / paths.TASK).target
        left_out = DataAccount.read(study / paths.DATA_METRICS).left_out(target)
        remove_outputs(study)
        write_text(study / REQUIREMENTS, requirements_text())
        create_repository(study, _inside(folder, data) if data and copy else [])
    return Made(survey.choices, survey.notes, left_out, leak)


def _copy_of(data: str) -> Path:
    """Where the study keeps the user's file. DVC would expand a `${...}` in its name."""
    given = Path(data).expanduser().absolute()
    name = f"{given.name.removesuffix('.parquet')}.parquet" if given.is_dir() else given.name
    return paths.RAW / re.sub(r"[$\x00-\x1f\udc80-\udcff]", "_", name)


def _from_anywhere(url: str) -> str:
    """A database's file stays where it is, and the study's folder is another one."""
    file = database_file(url)
    return url if file is None else f"{scheme(url)}:///{Path(file).expanduser().absolute()}"


def _fetch(study: Path, params: Params, given: str | None) -> Path:
    """`given` is the user's own file, which the study does not hold yet."""
    check_sources(params)
    for name, table in params.related_sources.items():
        fetch(Origin(table, study, f"related.{name}"), study / paths.RELATED / name)
    source = params.source.model_copy(update={"path": given}) if given else params.source
    return fetch(Origin(source, Path() if given else study), study / paths.SOURCE)


def _inside(folder: Path, data: str) -> list[Path]:
    """The user's own file, if it lies in the study's folder, where git would offer to add it."""
    file = Path(data).expanduser()
    file, folder = file.parent.resolve() / file.name, folder.resolve()
    return [file.relative_to(folder)] if file.is_relative_to(folder) else []


def _write_example(study: Path, example: str, settings: list[Setting]) -> None:
    file = ParamsFile(example_params(example).read_text(encoding="utf-8"))
    add_missing_keys(file)
    write_text(study / paths.PARAMS, file.text)
    old = read_yaml(study / paths.PARAMS)
    new = with_settings(old, settings)
    parse_params(new)
    write_values(file, old, new)
    write_text(study / paths.PARAMS, file.text)
