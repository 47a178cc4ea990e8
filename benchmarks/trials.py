"""Recheck the default models by cross-validation across tables. No test row is read.

Each model's out-of-fold scores are kept, so portfolios are compared without another fit. For each
table this prints the loss of the defaults' blend and then, in per cent of it, how much lower the
loss is with one model alone, without one of the defaults, or with an extra model.
"""

import argparse
import contextlib
import hashlib
import importlib
import io
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from benchmarks import tabarena
from benchmarks.studies import ROOT
from benchmarks.tables import TUNED, table_file
from scoreline.core.inputs import Inputs
from scoreline.core.parallel import open_pool
from scoreline.core.schema import Entry
from scoreline.kinds.kind import load_kind
from scoreline.new_study.default_models import EFFORTS, Effort, default_models
from scoreline.new_study.make_study import make_study
from scoreline.new_study.params_file import parse_setting
from scoreline.splitting.rows import FIT, HELD_OUT, Folds, sample_rows
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.blend import OutOfFold, cross_fit, greedy_blend
from scoreline.training.cross_validation import Problem, cross_validate, settle
from scoreline.training.train import read_problem

_STAGES = ("probe", "fetch", "clean", "featurize", "split", "check")
_FOLDS = 3


@dataclass(frozen=True)
class Trial:
    scores: np.ndarray
    cpu_seconds: float


def prepare(table: str, data: Path, cache: Path) -> Study:
    """The study that `init` makes of a table, run as far as training."""
    study = Study(cache / table)
    if not (study / paths.INPUTS).exists():
        is_tabarena = (data / "index.csv").exists()
        found = tabarena.table_file(data, table) if is_tabarena else table_file(table, data, cache)
        file, target, settings = found
        chosen = [parse_setting(text) for text in (f"target.column={target}", *settings)]
        with contextlib.redirect_stdout(io.StringIO()):
            make_study(study.root, str(file), None, chosen)
            for stage in _STAGES:
                importlib.import_module(f"stages.{stage}").main(study)
    return study


def small_problem(study: Study, rows: int) -> Problem:
    """A sample of the training rows, in fewer folds than a study has. By time, the last folds."""
    whole = read_problem(study, Inputs.read(study / paths.INPUTS).usable, seed=0)
    if whole.folds.look_back:
        return replace(whole, folds=Folds(whole.folds.parts[:, -_FOLDS:]))
    sample = whole.sample.take(sample_rows(len(whole.sample), rows))
    place = sample.inner_folds(_FOLDS, seed=1)
    folds = Folds(np.where(place[:, None] == np.arange(_FOLDS), HELD_OUT, FIT))
    return Problem(sample, folds, whole.test, whole.seed)


def run_trial(study: Study, problem: Problem, name: str, entry: Entry) -> Trial:
    """Kept by name and entry. After a change to a kind's code, try it under a new name."""
    digest = hashlib.sha256(entry.model_dump_json(exclude_unset=True).encode()).hexdigest()[:8]
    kept = study / f"trial-{len(problem.sample)}-{name}-{digest}.npz"
    if not kept.exists():
        load_kind(entry.kind)
        started = time.process_time()
        with open_pool(problem) as pool:
            entry, scores = settle(pool, problem, entry, name)
            if scores is None:
                (scores,) = cross_validate(pool, problem, [entry], name)
        np.savez(kept, scores=scores, cpu_seconds=time.process_time() - started)
    with np.load(kept) as found:
        return Trial(found["scores"], float(found["cpu_seconds"]))


def blend_loss(problem: Problem, trials: Mapping[str, Trial]) -> float:
    """Log loss or RMSE, with each fold's blend learned from the other folds."""
    sample, scores = problem.sample, {name: trial.scores for name, trial in trials.items()}
    evidence = OutOfFold(sample.task, sample.y, sample.weight, scores)
    blended, held = cross_fit(greedy_blend, evidence, problem.folds)[1], problem.folds.is_held_out
    loss = evidence.take(held).loss(blended[held])
    return loss if sample.task.classifies else loss**0.5


def compare(study: Study, rows: int, effort: Effort, extras: dict[str, Entry]) -> dict[str, float]:
    problem = small_problem(study, rows)
    sample = problem.sample
    defaults = default_models(sample.task.name, len(sample), effort, problem.folds.look_back)
    entries = {name: Entry(**entry) for name, entry in defaults.items()} | extras
    trials = {name: run_trial(study, problem, name, entry) for name, entry in entries.items()}
    usual = {name: trials[name] for name in defaults}
    portfolios = {
        **{f"only {name}": {name: trial} for name, trial in trials.items()},
        **{f"without {name}": {n: t for n, t in usual.items() if n != name} for name in usual},
        **{f"with {name}": usual | {name: trials[name]} for name in extras},
    }
    loss = blend_loss(problem, usual)
    cuts = {name: 100 * (1 - blend_loss(problem, one) / loss) for name, one in portfolios.items()}
    seconds = {f"CPU-seconds of {name}": trial.cpu_seconds for name, trial in trials.items()}
    return {"loss": loss} | cuts | seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="by default, all that were tuned to")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for studies and scores")
    clean = ROOT.parent / "shared/data/clean"
    parser.add_argument("--data", type=Path, default=clean, help="or a folder of TabArena's tables")
    parser.add_argument("--effort", choices=EFFORTS, default="normal")
    parser.add_argument("--rows", type=int, default=3_000, help="the most rows of each table")
    parser.add_argument("--extra", default="{}", help="more models, as YAML: {big: {kind: tree}}")
    arguments = parser.parse_args()
    extras = {name: Entry(**e) for name, e in YAML(typ="safe").load(arguments.extra).items()}
    arguments.cache.mkdir(parents=True, exist_ok=True)
    data, effort = arguments.data.resolve(), arguments.effort
    known = tabarena.tables_in(data) if (data / "index.csv").exists() else TUNED
    studies = [(name, prepare(name, data, arguments.cache)) for name in arguments.tables or known]
    found = pd.DataFrame({n: compare(s, arguments.rows, effort, extras) for n, s in studies})
    print(found.assign(mean=found.mean(axis=1)).to_string(float_format="{:.2f}".format, na_rep=""))


if __name__ == "__main__":
    main()
