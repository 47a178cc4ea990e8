"""Where the champion came from a model file: its own preparation, with what the study's policy,
outcome and ids need beside it."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.names import column_key
from scoreline.core.schema import Params
from scoreline.decision.make_policy import draft_policy
from scoreline.decision.pack import Preparation
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.features.sql.program import Program
from scoreline.model.file import ModelFile
from scoreline.model.reference import Learned
from scoreline.reading.rules import Reading
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Rows
from scoreline.training.candidates import EXISTING_FILE, Candidate


def carried_over(params: Params, study: Preparation, kept: Candidate, rows: Rows) -> Preparation:
    """The preparation that the champion's model file replays. For most it is the `study`'s own."""
    if not kept.details.is_fixed:
        return study
    file, roles = ModelFile.open(kept.folder / EXISTING_FILE), Roles.of(params, rows)
    draft = draft_policy(params.decision, rows, study.features)
    asked = set(draft.knock_outs.columns)
    for per_case in (draft.costs.per_case, draft.lending.per_case):
        asked |= per_case.sources(per_case.names)
    asked.update(filter(None, [rows.task.exposure]))
    own = file.features.only(kept.details.inputs)
    sources, seen = own.sources(kept.details.inputs), kept.as_seen(rows).frame
    shared = asked & {*kept.details.inputs, *sources}
    _refuse([n for n in shared if _differs(n, own, study.features, seen, rows.frame)])
    added = study.features.only(asked - shared)
    needed = added.sources(asked - shared)
    history = _history(file.history, study.history, sources, needed)
    needed |= {name for key in ("id", "time", "weight") for name in roles.listed(key)}
    needed |= {rows.task.target, *(study.outcome.required if study.outcome else ())}
    replayed = {*sources, *history.required, *history.compared} - set(history.names)
    return replace(
        study,
        reading=_reading(file.reading.only(replayed), study.reading, needed),
        history=history,
        table_references=None if history is study.history else file.table_references,
        features=_joined(own, added),
        learned=_learned(file, kept, rows.frame[roles.time] if roles.time else None),
    )


def _refuse(names: Collection[str]) -> None:
    if names:
        raise UserError(
            f"The champion comes from a model file that reads or makes {listing(sorted(names))} "
            "in another way than this study does, and one file cannot hold both. In params.yaml, "
            "define it as that model's study did, or leave it out of decision."
        )


def _sql(made: Features | History) -> dict[str, str]:
    if isinstance(made, Features):
        return {one.name: one.sql for one in made.features}
    return dict.fromkeys(made.looked_up, "") | {one.name: one.sql for one in made.summaries}


def _differs(
    name: str, own: Features, study: Features, seen: pd.DataFrame, frame: pd.DataFrame
) -> bool:
    same = seen[name].astype(object).equals(frame[name].astype(object))
    return not same or _sql(own).get(name) != _sql(study).get(name)


def _history(own: History, study: History, sources: set[str], needed: set[str]) -> History:
    """Whichever of the two makes all that is needed of both."""
    old, new = _sql(own), _sql(study)
    if not (lacking := [name for name in needed if old.get(name) != new.get(name)]):
        return own.only([*sources, *needed])
    if any(old.get(name) != new.get(name) for name in sources):
        _refuse(lacking)
    return study


def _reading(own: Reading, study: Reading, needed: set[str]) -> Reading:
    """Where both read a column, the model's rule and name for it stand."""
    types = {rule.name: rule.type for rule in own.columns}
    taken = {column_key(rule.header) for rule in own.columns}
    free = {n: h for n, h in study.headers.items() if n in types or column_key(h) not in taken}
    wanted = {rule.name: rule.type for rule in study.only(needed).columns}
    clashes = {n for n in wanted.keys() & types if len({types[n], wanted[n]} - {"text"}) > 1}
    _refuse(clashes | (wanted.keys() - free))
    others = [rule for rule in study.columns if rule.name in free and rule.name not in types]
    headers = free | {rule.name: rule.header for rule in own.columns}
    changed = {"columns": [*own.columns, *others], "headers": headers, "missing": own.missing}
    return study.model_copy(update=changed)


def _joined(first: Features, second: Features) -> Features:
    """Each reads only raw and history columns, so neither can change the other."""
    start = len(first.program.steps)
    steps = [
        step.model_copy(update={"operands": tuple(start + at for at in step.operands)})
        for step in second.program.steps
    ]
    later = [one.model_copy(update={"step": start + one.step}) for one in second.features]
    return Features(
        features=(*first.features, *later),
        program=Program(steps=(*first.program.steps, *steps)),
        special=second.special,
        headers=second.headers,
    )


def _learned(file: ModelFile, kept: Candidate, times: pd.Series | None) -> Learned:
    """A recalibration has learned from the study's rows too."""
    existing, before = kept.details.existing, file.learned
    assert existing is not None
    period = before.period if before else None
    how = "with its scores as they were"
    if existing.recalibrated:
        how = "recalibrated on the training rows"
        period = period.widened(times) if period and times is not None else None
    note = f"The model {existing.hash}, {how}. The study's figures describe this model."
    return Learned(rows=file.reference.rows, period=period, note=note)
