"""Make a new study, of the user's table or from an example."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scoreline.core.addresses import database_file, scheme, shown
from scoreline.core.files import write_text
from scoreline.core.params import check_sources, load_params, parse_params, read_yaml
from scoreline.core.schema import Params, Source
from scoreline.core.tasks import Task
from scoreline.new_study.examples import example_params, write_example_table
from scoreline.new_study.installed_from import REQUIREMENTS, requirements_text
from scoreline.new_study.keys import add_missing_keys, write_values
from scoreline.new_study.new_folder import new_study, remove_outputs
from scoreline.new_study.own_table import plan_study
from scoreline.new_study.params_file import Key, ParamsFile
from scoreline.new_study.rehearsal import check_models, rehearse, rehearse_check
from scoreline.new_study.relating.related_option import Entries, related_entries
from scoreline.new_study.repository import create_repository, require_git
from scoreline.new_study.set_option import Setting, with_settings
from scoreline.new_study.survey import Choice, Survey
from scoreline.reading.sources.fetch import fetch, fetched_file
from scoreline.reading.sources.origin import Origin
from scoreline.splitting.data_account import DataAccount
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
    folder: Path,
    data: str | None,
    example: str | None,
    settings: list[Setting],
    related: Sequence[str] = (),
) -> Made:
    """`data` is a file, a folder or a URL. An example, or `source.env`, can do without.

    `related` holds the values of `--related`.
    """
    require_git()
    entries = related_entries(related, settings, data)
    addresses = [data, *(entry.get("path") for entry in entries.values())]
    copies = _copies([str(one) for one in addresses if one and not scheme(str(one))])
    settings = _with_places(settings, data, entries, copies)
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
        files = _fetch(study, params, copies)
        if example is None:
            file = fetched_file(study / paths.SOURCE)
            leak = plan_study(study, survey, file, shown(data) if data else params.source.label)
        else:
            rehearse(study, "clean", "featurize", "split")
            leak = rehearse_check(study)
        if any(key[0] in ("models", "tune", "select") for key, _ in settings):
            check_models(load_params(study / paths.PARAMS))
        for copy in set(copies.values()):
            files[copy.as_posix()].rename(study / copy)
        target = Task.read(study / paths.TASK).target
        left_out = DataAccount.read(study / paths.DATA_METRICS).left_out(target)
        remove_outputs(study)
        write_text(study / REQUIREMENTS, requirements_text())
        create_repository(study, [path for file in copies for path in _inside(folder, file)])
    return Made(survey.choices, survey.notes, left_out, leak)


def _copies(files: list[str]) -> dict[str, Path]:
    """Where the study keeps each of the user's files. DVC would expand a `${...}` in a name."""
    places: dict[Path, Path] = {}
    for given in (Path(file).expanduser().absolute() for file in files):
        name = f"{given.name.removesuffix('.parquet')}.parquet" if given.is_dir() else given.name
        place = paths.RAW / re.sub(r"[$\x00-\x1f\udc80-\udcff]", "_", name)
        if place in places.values():
            place = place.with_name(f"{len(places) + 1}-{place.name}")
        places.setdefault(given.resolve(), place)
    return {file: places[Path(file).expanduser().resolve()] for file in files}


def _with_places(
    settings: list[Setting], data: str | None, entries: Entries, copies: dict[str, Path]
) -> list[Setting]:
    """With each table's address as the study will see it, and one setting for each related key."""

    def placed(address: str) -> str:
        return copies[address].as_posix() if address in copies else _from_anywhere(address)

    found = [setting for setting in settings if setting[0][0] != "related" or not entries]
    found += [(("source", "path"), placed(data))] if data is not None else []
    for name, entry in entries.items():
        entry = entry | ({"path": placed(str(entry["path"]))} if entry.get("path") else {})
        found += [(("related", name, key), value) for key, value in entry.items()]
    return found


def _from_anywhere(url: str) -> str:
    """A database's file stays where it is, and the study's folder is another one."""
    file = database_file(url)
    return url if file is None else f"{scheme(url)}:///{Path(file).expanduser().absolute()}"


def _fetch(study: Path, params: Params, copies: dict[str, Path]) -> dict[str, Path]:
    """Each table's fetched file, by its address. The study does not hold the `copies` yet."""
    check_sources(params)
    given = {copy.as_posix(): file for file, copy in copies.items()}
    tables: list[tuple[str, Source, Path]] = [
        (f"related.{name}", table, paths.RELATED / name)
        for name, table in params.related_sources.items()
    ]
    files = {}
    for key, source, folder in [("source", params.source, paths.SOURCE), *tables]:
        origin = Origin(source, study, key)
        if source.path in given:
            origin = Origin(source.model_copy(update={"path": given[source.path]}), Path(), key)
        files[source.path] = fetch(origin, study / folder)
    return files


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
