"""Make a new study, of the user's table or from an example."""

import filecmp
import os
import re
import runpy
import shlex
import shutil
import tempfile
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from scoreline.columns.record import ColumnRecord
from scoreline.core.addresses import database_file, is_database, scheme, shown
from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.files import write_json, write_text
from scoreline.core.params import check_sources, load_params, parse_params, read_yaml
from scoreline.core.schema import Params, Source
from scoreline.leakage.leaks import LeakError
from scoreline.new_study.default_models import Effort
from scoreline.new_study.own_table import find_model_files, plan_study, rehearse_check
from scoreline.new_study.params_file import (
    Entries,
    ParamsFile,
    Setting,
    add_missing_keys,
    inline,
    parse_key,
    related_entries,
    with_settings,
    write_values,
)
from scoreline.new_study.repository import create_repository, installed_from, require_git
from scoreline.new_study.survey import Survey
from scoreline.reading.doubts import printable
from scoreline.reading.sources.fetch import REFRESH, fetch, fetched_file
from scoreline.reading.sources.origin import Origin
from scoreline.splitting.data_account import DataAccount
from scoreline.statistics.metrics import ranking_metric
from scoreline.studies import paths
from scoreline.studies.study import Study, pipeline_files, rehearse, template_root

# This example's params are those at the root, which every new study starts from.
_DEFAULT = "taiwan"
_STARTS_WITH = (
    "params.yaml dvc.yaml stages requirements.txt .git .gitignore .gitattributes .dvc .dvcignore"
)
_WIDTH = 100
# The keys under `columns` that the table of columns shows.
_IN_THE_TABLE = ("id", "time", "weight", "benchmark", "exclude", "types", "order")
_KEEP = 'git add params.yaml dvc.lock metrics && git commit -m "First run"'


def example_names() -> list[str]:
    found = template_root().glob(f"examples/*/{paths.PARAMS}")
    return sorted([_DEFAULT, *(path.parent.name for path in found)])


def example_params(name: str) -> Path:
    if name not in example_names():
        raise unknown("--example", name, example_names(), "example")
    return template_root() / ("" if name == _DEFAULT else f"examples/{name}") / paths.PARAMS


def write_example_table(name: str, study: Path) -> None:
    """Put the example's table where its params expect it."""
    params = example_params(name)
    address = read_yaml(params)["source"]["path"]
    path = Path(database_file(address) or address)
    generator, bundled = params.with_name("generate.py"), template_root() / path
    if database_file(address):
        runpy.run_path(str(generator))["write_database"](study / path)
    elif generator.is_file():
        write_text(study / path, runpy.run_path(str(generator))["csv_text"]())
    elif bundled.is_file():
        (study / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(bundled, study / path)
        # The table's credit goes with it.
        shutil.copyfile(bundled.with_name("README.md"), (study / path).with_name("README.md"))
    else:
        raise UserError(
            f"The table of the {name} example may not be passed on. Download {path.name} "
            f"yourself, as docs/examples.md says, and add: --data {path.name}"
        )


@contextmanager
def new_study(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose content moves to `folder` only if the block succeeds. So a
    study appears whole or not at all, and it takes the place of nothing."""
    _refuse_taken(folder)
    folder = folder.resolve()
    with ExitStack() as undo:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            missing.mkdir()
            undo.callback(missing.rmdir)
        with tempfile.TemporaryDirectory(prefix=".scoreline-", dir=folder) as scratch:
            yield Path(scratch)
            with ExitStack() as back:
                _move(Path(scratch), folder, back)
                back.pop_all()
        undo.pop_all()


def _outputs() -> list[Path]:
    """What runs write to. All of data/ is not theirs: the user may keep her file there."""
    known = [path for path in vars(paths).values() if isinstance(path, Path)]
    tops = {Path(*path.parts[: 2 if path.parts[0] == "data" else 1]) for path in known}
    return sorted(tops - {paths.PARAMS, paths.PIPELINE, paths.RAW})


def _refuse_taken(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder for the study.")
    if (folder / paths.PARAMS).exists() and (folder / paths.PIPELINE).exists():
        raise UserError(
            f"{folder} already holds a study. Name a new folder; or, to bring that study up to "
            "this version, run scoreline upgrade in it."
        )
    wanted = [*map(Path, _STARTS_WITH.split()), *_outputs()]
    if taken := [path for path in wanted if os.path.lexists(folder / path)]:
        raise UserError(
            f"{folder} already has {listing(taken)}, which a study needs for itself. "
            f"Name a new folder, such as {folder / 'study'}."
        )


def _move(source: Path, folder: Path, back: ExitStack) -> None:
    for path in sorted(source.iterdir()):
        place = folder / path.name
        if path.is_dir() and place.is_dir():
            _move(path, place, back)
        elif not os.path.lexists(place):
            path.rename(place)
            back.callback(place.rename, path)
        elif not (path.is_file() and filecmp.cmp(path, place, shallow=False)):
            raise UserError(f"{place} is in the way. Move it, or name a new folder.")


def make_study(
    folder: Path,
    data: str | None,
    example: str | None,
    settings: list[Setting],
    related: Sequence[str] = (),
    is_temporary: bool = False,
    effort: Effort = "normal",
) -> tuple[list[str], LeakError | None]:
    """`data` is a file, a folder or a URL. An example, or `source.env`, can do without.

    `related` holds the values of `--related`. A temporary study gets no git repository, and
    keeps the results of the stages that were rehearsed. `effort` chooses the models for a table
    of the user's own. Returns the paragraphs that say what was chosen and why, and any leak found.
    """
    if not is_temporary:
        require_git()
    entries = related_entries(related, settings, data)
    addresses = [data, *(entry.get("path") for entry in entries.values())]
    copies = _copies([str(one) for one in addresses if one and not scheme(str(one))])
    settings = _with_places(settings, data, entries, copies)
    with new_study(folder) as study:
        for path in pipeline_files():
            (study / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(template_root() / path, study / path)
        survey = Survey(settings)
        if example is None:
            files = _fetch(study, survey.params, copies)
            name = shown(data) if data else survey.params.source.label
            leak = plan_study(study, survey, fetched_file(study / paths.SOURCE), name, effort)
        else:
            params = _write_example(study, example, settings)
            if data is None:
                write_example_table(example, study)
            files = _fetch(study, params, copies)
            rehearse(study, "clean", "featurize", "split")
            leak = rehearse_check(study)
        params = load_params(study / paths.PARAMS)
        ranking_metric(params.select.metric, params.target.task, "select.metric")
        for copy in set(copies.values()):
            (shutil.copyfile if is_temporary else os.rename)(files[copy.as_posix()], study / copy)
        survey.notes += dict.fromkeys(find_model_files(study, folder))
        told = _guesses(Study(study), survey)
        if not is_temporary:
            # What the rehearsal wrote is no run's.
            for path in [study / path for path in _outputs() if (study / path).exists()]:
                (shutil.rmtree if path.is_dir() else os.remove)(path)
            create_repository(study, folder, copies)
    return told, leak


def _write_example(study: Path, example: str, settings: list[Setting]) -> Params:
    file = ParamsFile(example_params(example).read_text(encoding="utf-8"))
    add_missing_keys(file)
    params = parse_params(new := with_settings(file.values, settings))
    write_values(file, new)
    write_text(study / paths.PARAMS, file.text)
    return params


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
        if file := database_file(address):
            # A database's file stays where it is, and the study's folder is another one.
            return f"{scheme(address)}:///{Path(file).expanduser().absolute()}"
        return copies[address].as_posix() if address in copies else address

    found = [setting for setting in settings if setting[0][0] != "related" or not entries]
    found += [(("source", "path"), placed(data))] if data is not None else []
    for name, entry in entries.items():
        entry = entry | ({"path": placed(str(entry["path"]))} if entry.get("path") else {})
        found += [(("related", name, key), value) for key, value in entry.items()]
    return found


def _fetch(study: Path, params: Params, copies: dict[str, Path]) -> dict[str, Path]:
    """Each table's fetched file, by its address. The study does not hold the `copies` yet."""
    check_sources(params)
    given = {copy.as_posix(): file for file, copy in copies.items()}
    tables: dict[str, tuple[Source, Path]] = {"source": (params.source, paths.SOURCE)}
    for name, table in params.related_sources.items():
        tables[f"related.{name}"] = table, paths.RELATED / name
    files = {}
    for key, (source, folder) in tables.items():
        origin = Origin(source, study, key)
        if source.path in given:
            origin = Origin(source.model_copy(update={"path": given[source.path]}), Path(), key)
        files[source.path] = fetch(origin, study / folder)
    write_json(study / paths.RELATED_NAMES, list(params.related))
    return files


def _guesses(study: Study, survey: Survey) -> list[str]:
    """The paragraphs that say what was chosen, and why."""
    params, parts, sections = study.params, [], list(study.written)
    if survey.choices:
        lines = ["Check these choices, which are all in params.yaml:"]
        keys = {dotted: parse_key(dotted) for dotted in survey.choices}
        for dotted, key in sorted(keys.items(), key=lambda pair: sections.index(pair[1][0])):
            if key[0] != "columns" or key[1] not in _IN_THE_TABLE:
                lines.append(_line(dotted, *survey.choices[dotted]))
        advice = "Add to columns.exclude whatever is not known when the decision is made."
        if params.target.task == "binary" and not params.decision.has_costs:
            advice += "\nSet decision.cost_fn and cost_fp: until then, both outcomes weigh alike."
        parts += ["\n".join(lines), advice]
    parts += [textwrap.fill(printable(note), _WIDTH) for note in survey.notes]
    if any(is_database(one.path) or one.table or one.query for one in params.sources.values()):
        parts.append(f"The first run stores a copy of the rows. For newer ones, run: {REFRESH}")
    records = DataAccount.read(study / paths.DATA_METRICS).records
    return [*parts, _table(survey.explained(records))]


def _line(key: str, value: Any, why: str) -> str:
    is_long = isinstance(value, dict) and not key.startswith("related.")
    text = inline(list(value) if is_long else value)
    text = f"{len(value)} labels" if key == "columns.labels" else text
    line = printable(f"{key}: {text}  ({'; '.join(why.splitlines())})")
    return textwrap.fill(line, _WIDTH, initial_indent="  ", subsequent_indent="      ")


def tell(folder: Path, guesses: list[str], leak: LeakError | None) -> str:
    """What `init` says when it is done: its choices, their reasons, and what to do next."""
    params = load_params(folder / paths.PARAMS)
    parts = [f"Made a study of {params.target.column} in {folder}, from {params.source.label}."]
    parts += guesses
    if leak:
        parts.append(f"The run will stop until you settle this. {leak}")
    if installed_from() is None:
        parts.append("Where scoreline was installed from is not known. Say so in requirements.txt.")
    if not str(folder.resolve()).isascii():
        parts.append(
            "DVC cannot queue experiments while its cache's path has letters outside ASCII. "
            "To use the queue, first give it another: dvc cache dir --local /plain/path"
        )
    enter = "" if folder.samefile(".") else f"cd {shlex.quote(str(folder))} && "
    then = f"Then read {paths.REPORT}, and keep the result:\n  {_KEEP}"
    return "\n\n".join([*parts, f"Next: {enter}dvc repro\n{then}"])


def _table(records: Iterable[ColumnRecord]) -> str:
    rows = [["column", "type", "role", "why"]]
    rows += [[one.name, one.type, one.role, printable(one.why)] for one in records]
    name, kind, role = (max(len(row[at]) for row in rows) for at in range(3))
    lines = [f"  {a:<{name}}  {b:<{kind}}  {c:<{role}}  {d}".rstrip() for a, b, c, d in rows]
    return "\n".join(["Check each column. To correct one, edit `columns` in params.yaml:", *lines])
