"""Fit candidates again with every choice as it was settled: on fewer inputs, or on more rows."""

from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.inputs import Inputs
from scoreline.core.names import match_column
from scoreline.core.parallel import open_pool
from scoreline.core.schema import Entry, Params
from scoreline.kinds.kind import Sample, load_kind
from scoreline.model.model import Ensemble, Model
from scoreline.splitting.rows import Rows
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Candidate, Details, Selected, Trained
from scoreline.training.entries import entry_key
from scoreline.training.fitting import fit_model
from scoreline.training.hazards import AtRisk
from scoreline.training.rejects import InferredRows
from scoreline.training.train import read_problem, train_candidate


def train_without(study: Study, name: str, dropped: list[str]) -> Trained | None:
    """A candidate trained again on the shared folds, with these inputs left out.

    None if no input would be left, or if the candidate came from a model file.
    """
    entry = study.params.candidates[name]
    where = f"{entry_key(name, entry)}.columns"
    inputs = Inputs.read(study / paths.INPUTS).chosen(entry.columns, where)
    kept = [item for item in inputs if item.name not in dropped]
    details = Candidate(study / paths.CANDIDATES / name).details
    if not kept or details.is_fixed:
        return None
    problem = read_problem(study, kept, study.params.seed)
    title = f"{name} without {' and '.join(dropped)}"
    trained = train_candidate(title, _entry_without(entry, details, dropped), problem)
    trained.details.origin = name
    return trained


def _entry_without(entry: Entry, details: Details, dropped: list[str]) -> Entry:
    """With a search's winning settings, and with none that name these inputs."""
    settings = entry.params | (details.search.winner if details.search else {})
    named = [*load_kind(entry.kind).named_columns(settings), *entry.base]
    gone = [written for written in named if match_column(written, dropped, ())]
    params = {key: _pruned(value, gone) for key, value in settings.items()}
    changed = {"params": params, "base": _pruned(entry.base, gone), "columns": []}
    return Entry(**{key: getattr(entry, key) for key in Entry.model_fields} | changed)


def _pruned(setting: Any, gone: list[str]) -> Any:
    """Without the entries that name these columns, as a key, an item or one of a pair."""
    if isinstance(setting, dict):
        return {key: value for key, value in setting.items() if key not in gone}
    if isinstance(setting, list):
        parts = ((item, item if isinstance(item, list) else [item]) for item in setting)
        return [item for item, names in parts if not any(name in gone for name in names)]
    return setting


def refit_champion(
    params: Params,
    selected: Selected,
    inputs: Inputs,
    rows: Rows,
    declined: pd.DataFrame | None,
    in_time_order: bool,
) -> Ensemble:
    """Its members fitted on these rows. The blend's weights and the calibration stay."""
    champion, jobs, places = selected.ensemble(), [], np.arange(len(rows))
    for name, member in champion.members.items():
        origin = selected.origin(name)
        entry = params.candidates[origin.name]
        offered = inputs.chosen(entry.columns, origin.name)
        unused = [item.name for item in offered if item.name not in {i.name for i in member.inputs}]
        entry = _settled(_entry_without(entry, origin.details, unused), selected.candidates[name])
        sample = Sample.of(rows, member.inputs or offered, in_time_order)
        if (rejected := params.target.rejected) and declined is not None:
            lesson = InferredRows.of(rejected.infer, sample, declined, None, rows.weight.mean())
            sample = lesson.taught(sample, places) if lesson else sample
        if rows.task.horizons:
            sample = AtRisk.of(sample, rows.follow_up, places).taught()
        jobs.append((sample, entry, member))
    with open_pool(params.seed) as pool:
        members = dict(zip(champion.members, pool.run(_fit, jobs, "Refit"), strict=True))
    return Ensemble(name=champion.name, mix=champion.mix, members=members)


def _settled(entry: Entry, candidate: Candidate) -> Entry:
    details = candidate.details
    own = load_kind(entry.kind).settled(entry.params, candidate.model)
    chosen = {"params": own, "log_target": details.log_target, "loss": details.loss}
    chosen["follow_trend"] = details.follows_trend
    return entry.model_copy(update=chosen)


def _fit(seed: int, job: tuple[Sample, Entry, Model]) -> Model:
    """It keeps the member's list of inputs, even if it now makes no use of one."""
    sample, entry, member = job
    model = fit_model(sample, entry, seed)[0]
    return Model(**dict(model) | {"inputs": member.inputs})
