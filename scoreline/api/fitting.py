"""`scoreline.fit`: make a study of a DataFrame as `init` does, and run it in this process."""

import datetime
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from scoreline.api.notebook import Run, StudyResults, as_in_a_stage
from scoreline.core.errors import UserError, listing
from scoreline.new_study.make_study import make_study, new_study
from scoreline.new_study.params_file import DOTTED_KEY, Setting, fixed_keys, with_settings
from scoreline.new_study.survey import OpenQuestions, Question
from scoreline.reading.replay import arrow_column
from scoreline.studies import paths
from scoreline.studies.study import Study

_NAMES_A_FILE = re.compile(r"params\.(report\.notes|models\.[\w-]+\.params\.file)")


def fit(
    frame: pd.DataFrame,
    target: str,
    settings: list[Setting],
    related: Mapping[str, pd.DataFrame] | None = None,
    folder: str | os.PathLike[str] | None = None,
    verbose: bool = True,
) -> StudyResults:
    """As `scoreline.fit`, with `settings_of` its params. Without `verbose` it prints nothing."""
    settings = [*settings, (("target", "column"), str(target))]
    if not isinstance(related := {} if related is None else related, Mapping):
        raise UserError('related must name each table, as in related={"payments": payments}.')

    def init(run: Run) -> Run:
        """Make the study, and say what `init` has guessed."""
        with as_in_a_stage(), TemporaryDirectory(prefix="scoreline-") as scratch:
            data = _saved(frame, Path(scratch, "table.parquet"), "The table")
            options = []
            for name, table in related.items():
                if not str(name).isidentifier():
                    raise UserError(f'related: "{name}" cannot name a table. Use a word.')
                file = Path(scratch, "related", f"{name}.parquet")
                options.append(f"{name}={_saved(table, file, f'related: {name}')}")
            told, _ = make_study(run.study.root, str(data), None, settings, options, folder is None)
        run.say("\n\n".join([*told, ""]))
        return run

    with _in_pythons_terms():
        if folder is None:
            run = init(Run.temporary(verbose))
            run.make(paths.MODEL_FILE)
            return StudyResults(run.study.root, run)
        folder = Path(folder).expanduser()
        # A fit that fails leaves no folder in the way of the next one.
        with new_study(folder) as scratch:
            init(Run(Study(scratch), verbose)).make(Path())
        _record_with_dvc(folder)
        return StudyResults(folder)


def _saved(frame: pd.DataFrame, path: Path, name: str) -> Path:
    """Cells are taken as `score` takes them. An index is a column only if it has a name."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"{name} must be a pandas DataFrame, not {type(frame).__name__}.")
    levels = [one for one in frame.index.names if one is not None and one not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    headers = pd.Index([str(header) for header in frame.columns.tolist()])
    if len(twice := headers[headers.duplicated()].unique()):
        raise UserError(f"{name} has more than one column called {listing(twice)}. Rename them.")
    columns = [arrow_column(column) for _, column in frame.items()]
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns, names=list(headers)), path)
    return path


def settings_of(params: Mapping[str, Any] | None) -> Iterator[Setting]:
    """A section's keys are set one by one, so that `init` still guesses the others."""
    if not isinstance(params := {} if params is None else params, Mapping):
        raise UserError(f'params must be a dict, such as {{"seed": 1}}, but it is {params!r}.')
    for name, section in _plain(params, "params").items():
        if fixed_keys(name) is None:
            yield (name,), section
        elif not isinstance(section, dict):
            raise UserError(f"params: {name} must be a dict of keys, but it is {section!r}.")
        elif name == "source" and section.keys() & {"path", "env", "query", "table"}:
            raise UserError("params: source names a table, but the frame is the study's source.")
        else:
            yield from (((name, key), value) for key, value in section.items())


def _plain(value: Any, key: str) -> Any:
    """A copy in the types that YAML has."""
    if isinstance(value, Mapping):
        return {_plain(name, ""): _plain(one, f"{key}.{name}") for name, one in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index | pd.Series):
        return [_plain(item, key) for item in value]
    if isinstance(value, str | os.PathLike) and _NAMES_A_FILE.fullmatch(key):
        # The caller names it from her own folder, and the study's is another one.
        return str(Path(value).expanduser().absolute())
    if isinstance(value, datetime.date | os.PathLike):
        return str(value).removesuffix(" 00:00:00")
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise UserError(f"{key}: params hold only text, numbers, lists and dicts, not {value!r}.")
    return value


@contextmanager
def _in_pythons_terms() -> Iterator[None]:
    """Messages speak of options and of params.yaml, where the caller has only `params`."""
    try:
        yield
    except OpenQuestions as error:
        raise UserError("\n\n".join(map(_asked, error.questions))) from None
    except UserError as error:
        if keys := DOTTED_KEY.findall(str(error)):
            example = 'params={{"{}": {{"{}": ...}}}}'.format(*keys[-1])
            error.args = (f"{error}\n\nIn Python, keys go in params, as in {example}.",)
        raise
    except OSError as error:
        if error.filename is None:
            raise
        raise UserError(f"{error.filename}: {error.strerror}.") from None


def _asked(question: Question) -> str:
    answers = " or ".join(str(with_settings({}, answer)) for answer in question.answers)
    return f"{question.problem}\nAdd to params: {answers}" if answers else question.problem


def _record_with_dvc(folder: Path) -> None:
    """Write dvc.lock and fill DVC's cache, as `dvc repro` would have."""
    command = [sys.executable, "-m", "dvc", "commit", "--force"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(
            f"The study in {folder} has run, but DVC could not record it:\n{done.stderr.strip()}\n"
            "Mend that, and run dvc commit --force there."
        )
