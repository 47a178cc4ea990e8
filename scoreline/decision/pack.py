"""Put a study's champion, its policy and its provenance together as a model file."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace

import pandas as pd

from scoreline.core.addresses import with_shown_paths
from scoreline.core.errors import UserError, listing
from scoreline.core.names import NO, YES, category_key, column_key
from scoreline.core.schema import Params
from scoreline.core.versions import package_versions
from scoreline.decision.make_policy import draft_policy, make_policy, with_reasons
from scoreline.decision.make_reference import make_reference, make_table_references
from scoreline.decision.number_text import Nouns
from scoreline.decision.strategy import DecisionFigures, describe
from scoreline.features.features import Feature, Features
from scoreline.features.history import History
from scoreline.features.outcome import Outcome
from scoreline.features.sql.program import CONSTANT, Program, column_type
from scoreline.model.file import ModelFile, Provenance, final_columns
from scoreline.model.policy import Policy
from scoreline.model.reference import Learned, Period, TableReference
from scoreline.reading.rules import ColumnRule, Reading
from scoreline.splitting.public_levels import public_levels
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.metrics import Cases
from scoreline.training.candidates import EXISTING_FILE, Candidate, Selected
from scoreline.training.hazards import champion_timing

# These only look at a model, so they are no part of how it was made.
_NOT_PROVENANCE = {"evaluate", "explain", "validation", "report"}


@dataclass(frozen=True)
class Preparation:
    """How the study made its rows from its source. A model file replays it."""

    source: dict[str, str]
    related: dict[str, dict[str, str]]
    reading: Reading
    history: History
    features: Features
    outcome: Outcome | None = None
    # Set where the champion came from a model file.
    learned: Learned | None = None
    # Set where its history did too, since the study's rows then do not describe that history.
    table_references: dict[str, TableReference] | None = None


def decide(
    params: Params, prepared: Preparation, selected: Selected, rows: Rows, folds: Folds
) -> tuple[ModelFile, DecisionFigures, pd.DataFrame]:
    """The model file; what metrics/decision.json holds; and the out-of-fold cases, which
    `scoreline compare` pairs between revisions."""
    champion, scores, features = selected.ensemble(), selected.scores(), prepared.features
    held = folds.is_held_out
    draft = draft_policy(params.decision, rows, features)
    priced = draft.before_score(rows.cases(scores.cv), rows.frame)
    policy = make_policy(params.decision, draft, priced.take(held), champion.points)
    policy = policy.model_copy(update={"timing": champion_timing(rows, scores.cv)})
    cases = policy.decided(priced, rows.frame).take(held)
    refit = policy.decided(rows.cases(scores.train), rows.frame)
    roles = Roles.of(params, rows)
    policy = with_reasons(policy, roles, champion, rows)
    final = final_columns(rows.task, champion, policy)
    timed_by = list(filter(None, [rows.task.duration]))
    kept = {*features.sources([*final, *timed_by]), rows.task.target}
    kept |= {name for key in ("id", "time", "weight") for name in roles.listed(key)}
    history = prepared.history.only([*kept, *prepared.history.own_names])
    period = Period.of(rows.frame[roles.time]) if roles.time else None
    tables = prepared.table_references
    if tables is None:
        tables = make_table_references(history, rows)
    model_file = ModelFile(
        task=rows.task,
        reading=model_reading(prepared.reading, kept, history, prepared.outcome, rows),
        history=history,
        outcome=prepared.outcome,
        features=features.only(final),
        duration=features.only(timed_by) if timed_by else Features(),
        champion=champion,
        policy=policy,
        reference=make_reference(rows.task, champion.inputs, rows.frame, cases, refit, policy),
        table_references={name: tables[name] for name in history.tables if name in tables},
        ids=roles.listed("id"),
        time=roles.time,
        weight=next(iter(roles.listed("weight")), None),
        group=roles.split_column if params.split.method == "group" else None,
        population_rate=params.target.population_rate,
        labels=roles.mapped("labels"),
        nouns={key: word for key, word in asdict(Nouns.of(params.report)).items() if word},
        learned=prepared.learned or Learned(rows=len(rows), period=period),
        provenance=_provenance(params, prepared),
    )
    figures = describe(policy, params.decision, cases, rows.take(held), champion.points)
    figures.champion = champion.name
    table = _case_table(rows.frame[held], cases, policy).assign(_fold=folds.held_out_in[held])
    return with_public_labels(model_file, rows), figures, table


def _provenance(params: Params, prepared: Preparation) -> Provenance:
    recorded = params.model_dump(mode="json", exclude=_NOT_PROVENANCE, exclude_unset=True)
    # With it or without it, the champion is the same file.
    recorded["select"].pop("refit", None)
    return Provenance(
        source=prepared.source,
        related=prepared.related,
        params=with_shown_paths(recorded),
        versions=package_versions(),
    )


def _case_table(frame: pd.DataFrame, cases: Cases, policy: Policy) -> pd.DataFrame:
    """Our own columns of the rows, and one `_prediction_<n>` an output."""
    table = frame[[name for name in frame if name.startswith("_")]].reset_index(drop=True)
    predictions = cases.prediction.reshape(len(table), -1).T
    table = table.assign(**{f"_prediction_{n}": column for n, column in enumerate(predictions)})
    if policy.rule is None:
        return table
    if cases.ruled is not None:
        table = table.assign(_ruled=cases.ruled)
    return table.assign(_flagged=cases.flagged, _cost_fn=cases.cost_fn, _cost_fp=cases.cost_fp)


def model_reading(
    reading: Reading, used: Collection[str], history: History, outcome: Outcome | None, rows: Rows
) -> Reading:
    """For the columns `used`, and those that they are made from. A file may also bring what the
    study made itself: history, the columns of lookups, and a derived outcome."""
    values = {*used, *history.read_by(history.summaries), *(outcome.row_columns if outcome else ())}
    needed = {*history.required, *history.compared, *(outcome.required if outcome else ())}
    tables = [*history.related, *(outcome.later.related if outcome else ())]
    keys = {name for table in tables if table.parent is None for name in table.other_key} - values
    rules = [
        _unlisted(rule) if rule.name in keys else rule
        for rule in reading.only({*used, *needed}).columns
    ]
    made = [_rule_for(name, rows.frame[name]) for name in history.names if name in used]
    if outcome is not None:
        labels = pd.Series([label for side in rows.task.labels for label in side], dtype="str")
        made.append(_rule_for(outcome.name, labels if rows.task.classifies else pd.Series(rows.y)))
        made += [_rule_for(outcome.watch.name, pd.Series([0.0]))] if outcome.watch else []
    taken = set(map(column_key, [*reading.headers, *reading.headers.values(), *history.names]))
    made += [
        ColumnRule(name=gauge.name, header=name, type="number")
        for name, gauge in history.row_counts.items()
        if column_key(name) not in taken
    ]
    headers = reading.headers | {rule.name: rule.header for rule in made}
    return reading.model_copy(update={"columns": [*rules, *made], "headers": headers})


def _unlisted(rule: ColumnRule) -> ColumnRule:
    """A key that is no input needs no list of its labels, which may each name a person."""
    return ColumnRule(name=rule.name, header=rule.header, type="text") if rule.spellings else rule


def _rule_for(name: str, column: pd.Series) -> ColumnRule:
    kind = column_type(column)
    labels = column.dropna().unique() if kind == "category" else []
    spellings = {str(label): str(label) for label in labels}
    return ColumnRule(name=name, header=name, type=kind, spellings=spellings)


def with_public_labels(file: ModelFile, train: Rows) -> ModelFile:
    """Without any label that may not leave the study.

    The inputs' levels are public already. Reading rules and expressions were made before the
    split, so they know every label. They compare labels by key, and so work without the rest.
    """
    outcome = file.outcome
    programs = [file.features.program, file.history.program, file.policy.costs.per_case.program]
    programs += [file.policy.knock_outs.conditions.program, file.policy.lending.per_case.program]
    programs += [outcome.formula.program, outcome.later.program] if outcome else []
    written = (s.value for program in programs for s in program.steps if s.operation == CONSTANT)
    # The user's own words, and yes and no, say nothing of anyone.
    levels = {item.name: item.levels for item in file.champion.inputs}
    censor = _Censor(train, {*YES, *NO, *written}, levels)
    features = tuple(map(censor.feature, file.features.features))
    public = {
        "reading": censor.reading(file.reading, {r.name: r.name for r in file.reading.columns}),
        "features": file.features.model_copy(update={"features": features}),
        "history": censor.history(file.history),
        "outcome": outcome and outcome.model_copy(update={"later": censor.history(outcome.later)}),
    }
    return file.model_copy(update=public)


@dataclass(frozen=True)
class _Censor:
    train: Rows
    harmless: set[str | float | None]
    # By input. A champion from a model file may know levels that are rare in these rows.
    levels: Mapping[str, list[str]]
    _keys: dict[str | None, set[str | float | None]] = field(default_factory=dict)

    def _public(self, labels: Mapping[str, str], name: str | None) -> dict[str, str]:
        """The entries whose label may be shown for this column of the training rows, if any."""
        if not labels or name == self.train.task.target:
            return dict(labels)
        if name not in self._keys:
            frame = self.train.frame
            is_label = name in frame and frame[name].dtype.kind not in "fiM"
            levels = public_levels(self.train, name) if name and is_label else []
            levels = [*levels, *self.levels.get(name or "", [])]
            self._keys[name] = self.harmless.union(map(category_key, levels))
        return {k: label for k, label in labels.items() if category_key(label) in self._keys[name]}

    def feature(self, one: Feature) -> Feature:
        return one.model_copy(update={"labels": self._public(one.labels, one.name)})

    def reading(self, reading: Reading, in_train: Mapping[str, str]) -> Reading:
        """`in_train` gives the name that each of its columns has in the training rows."""

        def public(rule: ColumnRule) -> ColumnRule:
            spellings = self._public(rule.spellings, in_train.get(rule.name))
            return rule.model_copy(update={"spellings": spellings})

        return reading.model_copy(update={"columns": [public(rule) for rule in reading.columns]})

    def history(self, history: History) -> History:
        related = []
        for table in history.related:
            reading = self.reading(table.reading, {own: k for k, own in table.added_names.items()})
            related.append(table.model_copy(update={"reading": reading}))
        summaries = tuple(map(self.feature, history.summaries))
        return history.changed(summaries=summaries, related=tuple(related))


def carried_over(params: Params, study: Preparation, kept: Candidate, rows: Rows) -> Preparation:
    """The preparation that the champion's model file replays. For most it is the `study`'s own.

    A champion from a model file keeps its own, with what the study's policy, outcome and ids need.
    """
    if not kept.details.is_fixed:
        return study
    file, roles = ModelFile.open(kept.folder / EXISTING_FILE), Roles.of(params, rows)
    draft = draft_policy(params.decision, rows, study.features)
    parts = (draft.knock_outs.conditions, draft.costs.per_case, draft.lending.per_case)
    asked = {name for part in parts for name in part.columns}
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
