"""Enter a model file as a candidate of the study."""

import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.files import write_json, write_parquet
from scoreline.core.inputs import Inputs, Values
from scoreline.core.tasks import over_exposure
from scoreline.kinds.existing import Settings
from scoreline.model.ensemble import Ensemble, Mix
from scoreline.model.file import ModelFile
from scoreline.reading.sources.study_sources import fetched_state
from scoreline.splitting.lineage import Lineage
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import ROW, Folds, Rows, read_folds, read_test_inputs, read_train
from scoreline.studies import paths
from scoreline.studies.brought_in import existing_file
from scoreline.studies.study import Study
from scoreline.training.candidates import EXISTING_FILE, OWN_COLUMNS, Scores
from scoreline.training.details import Details, Existing
from scoreline.training.existing.recalibration import line_for, moved, recalibrated
from scoreline.training.existing.replayed import replayed, score_alone
from scoreline.training.existing.vetting import check_task, keeps_directions, why_barred

# Two numbers are better learned from this many new rows than from more that the model has seen.
_ENOUGH_NEW_ROWS = 200


@dataclass(frozen=True)
class _Seen:
    """The study's rows as the model file sees them."""

    train: pd.DataFrame
    test: pd.DataFrame
    # By training row, then by test row: whether it may have learned from it. None: unknown.
    overlap: np.ndarray | None


def enter_existing(study: Study, name: str) -> None:
    path, settings = existing_file(study, name), Settings(**study.params.candidates[name].params)
    train, test, folds = read_train(study), read_test_inputs(study), read_folds(study)
    try:
        file = score_alone(ModelFile.open(path))
        check_task(file.task, train.task)
        seen = _seen(study, file, train.frame[ROW], test[ROW])
    except UserError as error:
        raise UserError(f"params.yaml: models.{name}: {settings.file}: {error}") from None
    ensemble = Ensemble(name=name, mix=file.champion.mix, members=file.champion.members)
    on_train, on_test = (
        over_exposure(ensemble.scores(Values.of(own, ensemble.inputs)), train.task.exposures(rows))
        for own, rows in ((seen.train, train.frame), (seen.test, test))
    )
    scores = Scores(np.where(folds.is_held_out[:, None], on_train, np.nan), on_train, on_test)
    if settings.recalibrate:
        line, scores = _recalibrate(scores, train, folds, seen.overlap)
        ensemble = recalibrated(ensemble, line)
    details = _details(study, file, settings, train, seen, folds)
    folder = study / paths.CANDIDATES / name
    scores.write(folder)
    write_json(folder / "details.json", details)
    ensemble.write(folder / "ensemble.json")
    shutil.copyfile(path, folder / EXISTING_FILE)
    kept = list(dict.fromkeys([*file.required, *details.inputs]))
    write_parquet(folder / OWN_COLUMNS, pd.concat([seen.train, seen.test])[kept].reset_index())
    assert details.existing is not None
    print(f"{name}: {details.existing.sentence()}")


def _seen(study: Study, file: ModelFile, train: pd.Series, test: pd.Series) -> _Seen:
    table = replayed(study, file)
    period, overlap = file.learned and file.learned.period, None
    if period and file.time in table:
        overlap = period.holds(table[file.time].loc[pd.concat([train, test])])
    return _Seen(table.loc[train].rename_axis(ROW), table.loc[test].rename_axis(ROW), overlap)


def _recalibrate(
    scores: Scores, train: Rows, folds: Folds, overlap: np.ndarray | None
) -> tuple[Mix, Scores]:
    def line_from(rows: np.ndarray) -> Mix:
        new = rows if overlap is None else rows[~overlap[rows]]
        if len(new) >= _ENOUGH_NEW_ROWS and np.ptp(train.y[new]):
            rows = new
        return line_for(train.take(rows), scores.train[rows])

    cv = scores.cv.copy()
    for fold in range(len(folds)):
        held = folds.held_out_rows(fold)
        cv[held] = moved(line_from(folds.fit_rows(fold)), cv[held])
    line = line_from(np.arange(len(train)))
    return line, Scores(cv, moved(line, scores.train), moved(line, scores.test))


def _details(
    study: Study, file: ModelFile, settings: Settings, train: Rows, seen: _Seen, folds: Folds
) -> Details:
    own, champion = seen.train.reset_index(drop=True), file.champion
    rows = Rows(train.frame.assign(**{name: own[name] for name in own}), train.task)
    roles = Roles.of(study.params, train)
    lineage = Lineage(rows, roles, file.features, file.history)
    usable = [item.name for item in Inputs.read(study / paths.INPUTS).usable if item.name in own]
    guarded = [name for name in usable if own[name].equals(train.frame[name])]
    measured = np.append(folds.is_held_out, np.ones(len(seen.test), dtype=bool))
    kinds = [member.kind for member in champion.members.values()]
    existing = Existing(
        file=settings.file,
        hash=file.short_hash,
        kinds=kinds,
        recalibrated=settings.recalibrate,
        period=str(file.learned.period) if file.learned and file.learned.period else None,
        measured=int(measured.sum()),
        overlap=None if seen.overlap is None else int(seen.overlap[measured].sum()),
        same_source=fetched_state(study)["sha256"] == file.provenance.source.get("sha256"),
    )
    return Details(
        kind="existing",
        inputs=[item.name for item in champion.inputs],
        honours_monotone=keeps_directions(file, roles),
        has_points=champion.points is not None,
        log_target=False,
        card={} if kinds == ["scorecard"] else None,
        existing=existing,
        barred=why_barred(file, lineage, guarded),
    )
