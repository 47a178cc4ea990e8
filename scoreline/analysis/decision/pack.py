"""Put a study's champion, its policy and its provenance together as a model file."""

from dataclasses import asdict, dataclass

import pandas as pd

from scoreline.analysis.decision.decision_figures import DecisionFigures
from scoreline.analysis.decision.make_codes import make_codes
from scoreline.analysis.decision.make_policy import describe, draft_policy, make_policy
from scoreline.analysis.decision.model_reading import model_reading
from scoreline.analysis.decision.shipped_labels import with_public_labels
from scoreline.analysis.make_reference import make_reference
from scoreline.analysis.naming import Nouns
from scoreline.core.addresses import with_shown_paths
from scoreline.core.schema import Params
from scoreline.core.versions import package_versions
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.features.outcome import Outcome
from scoreline.model.file import ModelFile, Provenance, final_columns
from scoreline.model.learned import Learned, Period
from scoreline.model.policy import Policy
from scoreline.reading.rules import Reading
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Folds, Rows
from scoreline.statistics.metrics import Cases
from scoreline.training.selected import Selected

# These only look at a model, so they are no part of how it was made.
_NOT_PROVENANCE = {"evaluate", "explain", "validation", "report"}


@dataclass(frozen=True)
class Decided:
    model_file: ModelFile
    # For metrics/decision.json.
    figures: DecisionFigures
    # The out-of-fold cases, which `scoreline compare` pairs between revisions.
    cases: pd.DataFrame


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


def decide(
    params: Params, prepared: Preparation, selected: Selected, rows: Rows, folds: Folds
) -> Decided:
    champion, scores, features = selected.ensemble(), selected.scores(), prepared.features
    held = folds.is_held_out
    draft = draft_policy(params.decision, rows, features)
    priced = draft.before_score(rows.cases(scores.cv), rows.frame)
    policy = make_policy(params.decision, draft, priced.take(held), champion.points)
    cases = policy.decided(priced, rows.frame).take(held)
    refit = policy.decided(rows.cases(scores.train), rows.frame)
    roles = Roles.of(params, rows)
    policy = policy.model_copy(update={"codes": make_codes(roles, champion, rows.frame)})
    final = final_columns(rows.task, champion, policy)
    kept = {*features.sources(final), rows.task.target}
    kept |= {name for key in ("id", "time", "weight") for name in roles.listed(key)}
    history = prepared.history.only([*kept, *prepared.history.own_names])
    period = Period.of(rows.frame[roles.time]) if roles.time else None
    model_file = ModelFile(
        task=rows.task,
        reading=model_reading(prepared.reading, kept, history, prepared.outcome, rows),
        history=history,
        outcome=prepared.outcome,
        features=features.only(final),
        champion=champion,
        policy=policy,
        reference=make_reference(rows.task, champion.inputs, rows.frame, cases, refit, policy),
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
    figures = describe(policy, cases, rows.frame[held], champion.points)
    figures.champion = champion.name
    table = _case_table(rows.frame[held], cases, policy).assign(_fold=folds.held_out_in[held])
    return Decided(with_public_labels(model_file, rows), figures, table)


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
