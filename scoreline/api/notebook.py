"""A study's results in Python: what `scoreline.study` and `scoreline.fit` return."""

import html
import io
import random
import shutil
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from itertools import product
from os import PathLike
from pathlib import Path
from tempfile import mkdtemp
from threading import RLock
from typing import Any

import numpy as np
import pandas as pd

# Loaded now, so that the limit below finds scipy's own copy of BLAS as well as numpy's.
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits

from scoreline.api.bins import InputBins, input_bins
from scoreline.assessment.checks import Validation, worst_first
from scoreline.assessment.rivals import Contender, Leaderboard
from scoreline.columns.record import records_frame
from scoreline.core.errors import UserError, unknown
from scoreline.core.startup import borrowed_process
from scoreline.core.tasks import Task
from scoreline.decision.strategy import CutOffFigures
from scoreline.scoring.scorer import Scorer
from scoreline.splitting.data_account import DataAccount
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import ROW, Rows, read_folds, read_test, read_train
from scoreline.studies import paths
from scoreline.studies.study import Stage, Study, rehearsed_output, stages_of
from scoreline.training.candidates import CHAMPION, Selected

# The settings that a stage borrows are the whole process's, so threads take turns.
_ONE_AT_A_TIME = RLock()
_LEADERBOARD = paths.VALIDATE_PLOTS / "leaderboard.json"


@contextmanager
def as_in_a_stage() -> Iterator[None]:
    """The settings of a stage's own process, so that the same bytes are written."""
    with _ONE_AT_A_TIME, borrowed_process(), threadpool_limits(1, user_api="blas"):
        generators = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            with np.errstate(all="warn", under="ignore"):
                yield
        finally:
            # Keras draws from these, and so may an external estimator.
            random.setstate(generators[0])
            np.random.set_state(generators[1])  # noqa: NPY002


class Run:
    """A new study, whose stages each run once in this process, when their results are first
    needed, and in the order that dvc.yaml gives."""

    def __init__(self, study: Study, verbose: bool) -> None:
        self.study, self.verbose = study, verbose
        self._done: set[str] = set()

    @classmethod
    def temporary(cls, verbose: bool) -> "Run":
        """In a folder that is deleted with this object."""
        run = cls(Study(Path(mkdtemp(prefix="scoreline-")).resolve()), verbose)
        weakref.finalize(run, shutil.rmtree, run.study.root, ignore_errors=True)
        return run

    def say(self, text: str) -> None:
        if self.verbose:
            print(text, flush=True)

    def make(self, *wanted: Path) -> None:
        """Run the stages that write these files or folders, and those that they depend on."""
        with _ONE_AT_A_TIME:
            needed = list(wanted)
            stages: list[Stage] = []
            for stage in reversed(stages_of(self.study.written)):
                pairs = product(stage.outs, needed)
                if any(out.is_relative_to(one) or one.is_relative_to(out) for out, one in pairs):
                    needed += stage.deps
                    stages.insert(0, stage)
            waiting = [stage for stage in stages if stage.name not in self._done]
            for number, stage in enumerate(waiting, start=1):
                self.say(f"[{number}/{len(waiting)}] {stage.name}")
                silence = nullcontext() if self.verbose else redirect_stdout(io.StringIO())
                with as_in_a_stage(), silence:
                    if (printed := rehearsed_output(self.study, stage)) is None:
                        stage.main(self.study, *filter(None, [stage.key]))
                    print(printed or "", end="")
                self._done.add(stage.name)


class StudyResults:
    """What the study's last run left. Each call reads the files again."""

    def __init__(self, folder: str | PathLike[str], run: Run | None = None) -> None:
        """With `run`, results that are not there yet are made when they are first asked for."""
        self._root, self._run = Path(folder).expanduser().resolve(), run
        if not (self._root / paths.PARAMS).is_file():
            raise UserError(f"{self._root} is not a study, since it has no {paths.PARAMS}.")
        if run is None:
            self._study(paths.VALIDATION_METRICS)

    def __repr__(self) -> str:
        return f"scoreline.study({str(self._root)!r})"

    def _repr_html_(self) -> str:
        """What a notebook shows: the last lines of a run, and the leaderboard."""
        from scoreline.report.findings import closing_lines
        from scoreline.report.results import Results

        lines = f"{closing_lines(Results(self._study(paths.REPORT)))}\n\nIn {self._root}"
        board = self.leaderboard().drop(columns=["is_champion", "train"])
        table = board.to_html(float_format="{:.4g}".format, na_rep="")
        return f'<pre style="white-space: pre-wrap">{html.escape(lines)}</pre>{table}'

    @property
    def folder(self) -> Path:
        """Where all its results are."""
        return self._study(Path()).root

    def file(self, path: str | PathLike[str]) -> Path:
        """Where one result is, such as `reports/report.html`."""
        return self._study(Path(path)) / Path(path)

    @property
    def model(self) -> Scorer:
        """The champion, as `scoreline.load` opens it."""
        return Scorer.open(self.file(paths.MODEL_FILE))

    def leaderboard(self) -> pd.DataFrame:
        """A row a model, best first, with 95% intervals and its verdicts against the champion."""
        board = Leaderboard.read(self.file(_LEADERBOARD))
        rows = [_board_row(entry, board.metric) for entry in board.models]
        return pd.DataFrame(rows).set_index("model")

    def checks(self) -> pd.DataFrame:
        """A row a check, worst first, by its key in metrics/validation.json."""
        checks = worst_first(Validation.read(self.file(paths.VALIDATION_METRICS)).checks)
        rows = [{"check": key, **dict(check)} for key, check in checks.items()]
        return pd.DataFrame(rows).set_index("check")

    def columns(self) -> pd.DataFrame:
        """A row a column: where it came from, its type, its role, and why."""
        return records_frame(DataAccount.read(self.file(paths.DATA_METRICS)).records)

    def predictions(self, model: str = CHAMPION) -> pd.DataFrame:
        """Each row's prediction by a model that never saw it: out of fold, and then on test.

        Training rows that no fold held out, as the earliest are in a split by time, are left out.
        """
        study = self._study(paths.TRAIN, paths.TEST_OUTCOMES, paths.SELECTED, paths.CANDIDATES)
        selected, train = Selected(study), read_train(study)
        if model not in (CHAMPION, *selected.names):
            raise UserError(f"The study has no model {model}. It has {', '.join(selected.names)}.")
        scores, folds = selected.scores(model), read_folds(study).held_out_in
        roles = Roles.of(study.params, train)
        names = list(dict.fromkeys([*roles.listed("id"), *roles.listed("time")]))
        held, test = np.flatnonzero(folds >= 0), read_test(study)
        parts = [
            _predicted(train.take(held), scores.cv[held], names, "cv", folds[held]),
            _predicted(test, scores.test, names, "test", np.full(len(test), np.nan)),
        ]
        return pd.concat(parts, ignore_index=True)

    def strategy(self, by: str = "probability") -> pd.DataFrame:
        """What each cut-off would do out of fold, in cases and, with `decision.amount`, in money.

        A row for each whole per cent of probability or, with `by="points"`, for each score band
        of a scorecard champion.
        """
        if by not in ("probability", "points"):
            raise unknown("by", by, ["probability", "points"], "choice")
        study = self._study(paths.TASK, paths.DECISION_METRICS)
        if Task.read(study / paths.TASK).name != "binary":
            raise UserError("Only a binary study has cut-offs, and so a strategy table.")
        figures = CutOffFigures.read(study / paths.DECISION_METRICS)
        if by == "points" and not figures.score_bands:
            raise UserError("Only a scorecard has points. Name one in select.champion.")
        lines = figures.score_bands if by == "points" else figures.strategy
        return pd.DataFrame([line.flat() for line in lines])

    def bins(
        self, column: str, edges: Iterable[Any] | None = None, groups: Iterable[Any] | None = None
    ) -> InputBins:
        """One input's bins on the training rows: `.table`, `.plot()`, and `.yaml` to paste.

        They are a scorecard's, unless you give a number's `edges`, each the top of its bin, or a
        category's `groups`, each a list of levels.
        """
        return input_bins(self._study(paths.TRAIN, paths.INPUTS), column, edges, groups)

    def _study(self, *needed: Path) -> Study:
        if self._run is not None:
            self._run.make(*needed)
        study = Study(self._root)
        for path in needed:
            if not (study / path).exists():
                raise UserError(
                    f"The study in {self._root} has not run to its end here: {path.as_posix()} "
                    "is missing. Run dvc repro in that folder, or dvc pull."
                )
        return study


def _board_row(entry: Contender, metric: str) -> dict[str, object]:
    row: dict[str, object] = {"model": entry.name, "kind": entry.kind}
    row |= {"is_champion": entry.is_champion, "metric": metric, "train": entry.train}
    for part, found in (("cv", entry.cv), ("test", entry.test)):
        gap = entry.against_champion and getattr(entry.against_champion, part)
        row |= {part: found.value, f"{part}_low": found.low, f"{part}_high": found.high}
        row[f"{part}_verdict"] = gap.verdict if gap else None
    return row


def _predicted(
    rows: Rows, scores: np.ndarray, names: list[str], part: str, folds: np.ndarray
) -> pd.DataFrame:
    task, prediction = rows.task, rows.task.predict(scores)
    ours = {"row": rows.frame[ROW], "part": part, "fold": pd.array(folds, dtype="Int64")}
    ours |= {"weight": rows.weight, "outcome": rows.y}
    if task.name == "multiclass":
        classes = np.array(task.classes)
        ours["outcome"] = classes[rows.y.astype(int)]
        ours["prediction"] = classes[prediction.argmax(axis=1)]
        ours |= {f"probability_{name}": prediction[:, k] for k, name in enumerate(task.classes)}
    elif task.name == "binary":
        ours |= {"outcome": rows.y.astype(int), "probability": prediction}
    else:
        ours["prediction"] = prediction
    # An id may well be called `row` or `part`.
    ids = rows.frame[names].rename(columns=lambda name: f"{name}_" if name in ours else name)
    return ids.assign(**ours)
