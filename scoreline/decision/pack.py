"""Put a study's champion, its policy and its provenance together as a model file."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field

import pandas as pd

from scoreline.core.addresses import with_shown_paths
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
from scoreline.features.sql.program import CONSTANT, column_type
from scoreline.model.file import ModelFile, Provenance, final_columns
from scoreline.model.policy import Policy
from scoreline.model.reference import Learned, Period, TableReference
from scoreline.reading.rules import ColumnRule, Reading
from scoreline.splitting.public_levels import public_levels
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.metrics import Cases
from scoreline.training.candidates import Selected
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
