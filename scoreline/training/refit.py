"""Fit the champion's members again on more rows, with every choice as it was settled."""

import numpy as np
import pandas as pd

from scoreline.core.inputs import Inputs
from scoreline.core.parallel import open_pool
from scoreline.core.schema import Entry, Params
from scoreline.kinds.kind import load_kind
from scoreline.kinds.sample import Sample
from scoreline.model.ensemble import Ensemble
from scoreline.model.model import Model
from scoreline.splitting.rows import Rows
from scoreline.training.ablation import entry_without
from scoreline.training.candidates import Candidate
from scoreline.training.fitting import fit_model
from scoreline.training.hazards import AtRisk
from scoreline.training.rejects import InferredRows
from scoreline.training.selected import Selected


def refit_champion(
    params: Params,
    selected: Selected,
    inputs: Inputs,
    rows: Rows,
    declined: pd.DataFrame | None,
    in_time_order: bool,
) -> Ensemble:
    """With the blend's weights and the calibration as they are."""
    champion, jobs = selected.ensemble(), []
    for name, member in champion.members.items():
        origin = selected.origin(name)
        entry = params.candidates[origin.name]
        offered = inputs.chosen(entry.columns, origin.name)
        unused = [item.name for item in offered if item.name not in {i.name for i in member.inputs}]
        entry = _settled(entry_without(entry, origin.details, unused), selected.candidates[name])
        sample = Sample.of(rows, member.inputs or offered, in_time_order)
        if (rejected := params.target.rejected) and declined is not None:
            lesson = InferredRows.of(rejected.infer, sample, declined, None, rows.weight.mean())
            sample = lesson.taught(sample, np.arange(len(rows))) if lesson else sample
        if rows.task.horizons:
            sample = AtRisk.of(sample, rows.follow_up, np.arange(len(rows))).taught()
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
