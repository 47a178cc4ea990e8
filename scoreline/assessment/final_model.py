"""models/final.zip: the champion, fitted again on all rows. No figure of quality comes from it."""

import numpy as np
import pandas as pd

from scoreline.assessment.evidence import Refit
from scoreline.assessment.fairer_search import ProtectedGroups
from scoreline.core.files import write_json
from scoreline.core.inputs import Inputs
from scoreline.decision.make_policy import with_best_cases
from scoreline.decision.make_reference import make_reference
from scoreline.features.history import History
from scoreline.model.file import ModelFile
from scoreline.model.reference import Learned, Period
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import DURATION, END, ROW, Folds, Rows
from scoreline.splitting.split import all_rows
from scoreline.statistics.intervals import Estimate
from scoreline.statistics.metrics import Cases
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Selected
from scoreline.training.hazards import champion_timing
from scoreline.training.refit import refit_champion


def write_refit(study: Study, champion: ModelFile, train: Rows, test: Rows, folds: Folds) -> None:
    path, provenance = study / paths.REFIT_FILE, champion.provenance
    about = Refit(
        champion=champion.short_hash,
        source_sha256=provenance.source["sha256"],
        related_sha256={name: one["sha256"] for name, one in provenance.related.items()},
    )
    path.unlink(missing_ok=True)
    if study.params.select.refit:
        selected, final = Selected(study), champion
        if not selected.lead().details.is_fixed:
            unseen = _unseen(selected, train, test, folds)
            final, about.impact_ratio = _refitted(study, selected, champion, unseen, folds)
            about.rows = final.reference.rows
        final.save(path)
        about.final = ModelFile.open(path).short_hash
    write_json(study / paths.REFIT_ACCOUNT, about)


def _unseen(selected: Selected, train: Rows, test: Rows, folds: Folds) -> tuple[Rows, np.ndarray]:
    """The rows that the champion scored without having learned from them, with those scores."""
    scores, held = selected.scores(), folds.is_held_out
    frame = pd.concat([train.frame[held], test.frame], ignore_index=True)
    return Rows(frame, train.task), np.concatenate([scores.cv[held], scores.test])


def _refitted(
    study: Study, selected: Selected, file: ModelFile, unseen: tuple[Rows, np.ndarray], folds: Folds
) -> tuple[ModelFile, Estimate | None]:
    """The model file, and its lowest adverse-impact ratio."""
    table, policy = pd.read_parquet(study / paths.FEATURE_TABLE), file.policy
    joined = History.read(study / paths.HISTORY).names
    frame, declined = all_rows(table, study.params, joined, folds.look_back)
    rows, inputs = Rows(frame, file.task), Inputs.read(study / paths.INPUTS)
    final = refit_champion(study.params, selected, inputs, rows, declined, folds.look_back)
    scores = final.scores_of(frame, file.task)
    held_out = policy.decided(unseen[0].cases(unseen[1]), unseen[0].frame)
    own = policy.decided(rows.cases(scores), frame)
    learned = Learned(
        rows=len(rows),
        period=Period.of(frame[file.time]) if file.time else None,
        refit_of=file.short_hash,
        note="Fitted again on all rows, test rows included. The study's figures describe the "
        f"champion, {file.short_hash}, and not this model.",
    )
    reference = make_reference(file.task, final.inputs, frame, held_out, own, policy)
    changed = {"champion": final, "reference": reference, "learned": learned}
    if policy.timing:
        # A split by time hid how the training cases went on after its boundary.
        whole = frame.set_index(ROW).loc[unseen[0].frame[ROW], [DURATION, END]]
        seen = Rows(unseen[0].frame.assign(**{n: whole[n].array for n in whole}), file.task)
        policy = policy.model_copy(update={"timing": champion_timing(seen, unseen[1])})
    refitted = file.model_copy(update=changed | {"policy": with_best_cases(policy, final, rows)})
    return refitted, _impact_ratio(study, rows, own, policy.adverse)


def _impact_ratio(study: Study, rows: Rows, decided: Cases, adverse: bool) -> Estimate | None:
    """`select.require` chose the champion, and a refit can treat groups less evenly than that."""
    if rows.task.name != "binary":
        return None
    everyone = np.ones(len(rows), dtype=bool)
    groups = ProtectedGroups.of(Roles.of(study.params, rows), rows, everyone, adverse)
    impact = groups.impact(decided)
    return impact.ratio if impact else None
