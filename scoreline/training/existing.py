"""A model file as a candidate. It is kept whole, and reads the source by its own preparation.

`check` calls `prepare_existing`, which makes the file's inputs and vets them. `train` calls
`enter_existing`, which scores them. Later stages ask only what they ask of any `Candidate`.
"""

import shutil

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.files import file_digest, read_json, write_json, write_parquet
from scoreline.core.inputs import DIRECTIONS, Inputs
from scoreline.core.names import NO, YES, category_key, snake_case
from scoreline.core.tasks import Task
from scoreline.features.related.tables import RelatedRows, TableFile
from scoreline.kinds.existing import ExistingSettings
from scoreline.leakage.gates import guard_inputs
from scoreline.leakage.leaks import LeakError
from scoreline.model.file import ModelFile
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Ensemble, Mix, Model, Points
from scoreline.model.policy import Policy
from scoreline.reading.replay import open_like_training, replay_grid
from scoreline.reading.sources.fetch import fetched_file
from scoreline.scoring.batches import joined
from scoreline.scoring.scorer import HistoryPlan
from scoreline.splitting.lineage import Lineage
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import ROW, Folds, Rows, read_folds, read_test_inputs, read_train
from scoreline.studies import paths
from scoreline.studies.probe import existing_file
from scoreline.studies.study import Study
from scoreline.training.blend import OutOfFold, calibrate
from scoreline.training.candidates import (
    EXISTING_FILE,
    OWN_COLUMNS,
    Candidate,
    Details,
    Existing,
    Scores,
)

_OWN = "own"
# Outcomes that run against the model would ask for a slope that reverses its order.
_LEAST_SLOPE = 1e-3
# Two numbers are better learned from this many new rows than from more that the model has seen.
_ENOUGH_NEW_ROWS = 200
# The column that says which rows lie in the file's training period, where that is known.
_OVERLAP = "_overlap"


def prepare_existing(study: Study, name: str, inputs: Inputs) -> None:
    """Write the file, the columns that it makes and its details. `inputs` are the study's."""
    settings = ExistingSettings(**study.params.models[name].params)
    path, train = existing_file(study, name), read_train(study)
    try:
        # The study's policy takes the place of the file's, so that one's columns are not needed.
        file = ModelFile.open(path).model_copy(update={"policy": Policy(action="", adverse=True)})
        _check_task(file.task, train.task)
        own = _replayed(study, file)
    except UserError as error:
        raise UserError(f"params.yaml: models.{name}: {settings.file}: {error}") from None
    if file.learned and file.learned.period and file.time in own:
        own[_OVERLAP] = file.learned.period.holds(own[file.time])
    details = _details(study, file, settings, train, own, inputs)
    folder = study / paths.ENTRIES / name
    write_json(folder / "details.json", details)
    shutil.copyfile(path, folder / EXISTING_FILE)
    # The gauges tell what the model's related tables are like, for `decide` to record.
    gauges = [one.name for one in file.history.gauges]
    kept = dict.fromkeys([*file.required, *details.inputs, *gauges, _OVERLAP])
    write_parquet(folder / OWN_COLUMNS, own.filter(kept).reset_index())


def enter_existing(study: Study, name: str) -> None:
    """Score what `prepare_existing` left, and recalibrate if asked."""
    given, folder = study / paths.ENTRIES / name, study / paths.CANDIDATES / name
    shutil.copytree(given, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    candidate, folds = Candidate(folder), read_folds(study)
    ensemble = ModelFile.open(folder / EXISTING_FILE).champion.model_copy(update={"name": name})
    train = candidate.as_seen(read_train(study))
    test = candidate.as_seen(Rows(read_test_inputs(study), train.task))
    on_train, on_test = (ensemble.scores_of(rows.frame, train.task) for rows in (train, test))
    scores = Scores(np.where(folds.is_held_out[:, None], on_train, np.nan), on_train, on_test)
    details, settings = candidate.details, ExistingSettings(**study.params.models[name].params)
    assert details.existing is not None
    details.existing.recalibrated = settings.recalibrate
    if settings.recalibrate:
        line, scores = _recalibrate(scores, train, folds)
        ensemble = _recalibrated(ensemble, line)
    scores.write(folder)
    ensemble.write(folder / "ensemble.json")
    write_json(folder / "details.json", details)
    print(f"{name}: {details.existing.sentence()}")


def _replayed(study: Study, file: ModelFile) -> pd.DataFrame:
    """Every row of the source, featurized, with its number as the index."""
    params = study.params
    tables = {
        name: TableFile(fetched_file(study / paths.RELATED / name), source)
        for name, source in params.related_sources.items()
    }
    also = [file.time] if file.time else []
    plan = HistoryPlan.of(file, tables, bool(file.history.own_names), also)
    grid = open_like_training(fetched_file(study / paths.SOURCE), plan.reading, params.source)
    rows = joined(replay_grid(grid, plan.reading, plan.needed, params.source))
    if len(rows) != (expected := read_json(study / paths.CLEAN_ACCOUNT)["rows_read"]):
        raise UserError(
            f"It finds {len(rows):,} rows in the source where the study finds {expected:,}. "
            "Export the table again, with one header and no totals."
        )
    rows = plan.history.apply(rows, RelatedRows(tables, study / paths.RELATED.parent))
    if absent := [name for name in file.required if name not in rows]:
        lacking = [name for name in file.history.only(absent).tables if name not in tables]
        advice = f" Add {listing(lacking)} under related." if lacking else ""
        raise UserError(f"It needs {listing(absent)}, which the source lacks.{advice}")
    numbers = pd.Index(np.arange(1, len(rows) + 1), name=ROW)
    return file.features.apply(rows).set_axis(numbers)


def _details(
    study: Study,
    file: ModelFile,
    settings: ExistingSettings,
    train: Rows,
    own: pd.DataFrame,
    inputs: Inputs,
) -> Details:
    """`own` holds the source's rows as the file sees them, by their numbers."""
    own = own.loc[pd.concat([train.frame[ROW], read_test_inputs(study)[ROW]])]
    seen, champion = own.iloc[: len(train)].reset_index(drop=True), file.champion
    roles = Roles.of(study.params, train)
    as_seen = Rows(train.frame.assign(**seen), train.task)
    lineage = Lineage(as_seen, roles, file.features, file.history)
    usable = [item.name for item in inputs.usable if item.name in seen]
    guarded = [name for name in usable if seen[name].equals(train.frame[name])]
    measured = np.append(read_folds(study).is_held_out, np.ones(len(own) - len(train), dtype=bool))
    kinds = [member.kind for member in champion.members.values()]
    source = file_digest(fetched_file(study / paths.SOURCE))
    existing = Existing(
        file=settings.file,
        hash=file.short_hash,
        kinds=kinds,
        recalibrated=False,
        period=str(file.learned.period) if file.learned and file.learned.period else None,
        measured=int(measured.sum()),
        overlap=int(own[_OVERLAP][measured].sum()) if _OVERLAP in own else None,
        same_source=source == file.provenance.source.get("sha256"),
    )
    return Details(
        kind="existing",
        inputs=[item.name for item in champion.inputs],
        honours_monotone=_keeps_directions(file, roles),
        has_points=champion.points is not None,
        log_target=False,
        card={} if kinds == ["scorecard"] else None,
        existing=existing,
        barred=_why_barred(file, lineage, guarded),
    )


def _check_task(own: Task, study: Task) -> None:
    """The target may have another name or spelling, so long as no label changes its class."""
    if (own.name, bool(own.exposure)) != (study.name, bool(study.exposure)):
        theirs, ours = (t.name + (" with an exposure" if t.exposure else "") for t in (own, study))
        raise UserError(f"Its task is {theirs}, but the study's is {ours}.")
    if own.horizons and study.horizons and own.horizons[0] != study.horizons[0]:
        theirs, ours = (task.time_text(task.horizons[0]) for task in (own, study))
        raise UserError(f"Its first horizon is {theirs}, but the study's is {ours}.")
    before, now = (
        {_meaning(label): y for y, labels in enumerate(task.labels) for label in labels}
        for task in (own, study)
    )
    crossed = any(now.get(key, y) != y for key, y in before.items())
    if crossed or (own.name == "multiclass" and before != now):
        raise UserError(
            f"Its classes are, in order, {listing(own.classes)}, but the study's are "
            f"{listing(study.classes)}."
        )


def _meaning(label: str) -> str:
    key = category_key(label)
    return "yes" if key in YES else "no" if key in NO else key


def _why_barred(file: ModelFile, lineage: Lineage, guarded: list[str]) -> str | None:
    """`guarded` are the inputs that the study's own leak guard has passed."""
    names = [item.name for item in file.champion.inputs]
    unfit = lineage.carrying(names, "protected") | lineage.telling_duration(names)
    for name, why in unfit.items():
        return f"it uses {name}, and {why}"
    used = file.history.only(file.required)
    protected = set(map(snake_case, lineage.roles.params.columns.protected))
    for name in sorted(protected.intersection(map(snake_case, used.read_by(used.summaries)))):
        return f"it uses {name}, and it is protected"
    try:
        guard_inputs([item for item in file.champion.inputs if item.name not in guarded], lineage)
    except LeakError as error:
        leaks = listing(error.columns)
        return f"it uses {leaks}, which the leak guard finds gives the outcome away"
    return None


def _keeps_directions(file: ModelFile, roles: Roles) -> bool:
    wanted = roles.mapped("monotone")
    return all(
        item.monotone == DIRECTIONS[wanted[item.name]]
        for item in file.champion.inputs
        if item.name in wanted
    )


def _recalibrate(scores: Scores, train: Rows, folds: Folds) -> tuple[Mix, Scores]:
    """Move the predictions to fit new outcomes, and keep every case's place in their order."""
    is_new = ~np.asarray(train.frame.get(_OVERLAP, np.zeros(len(train))), dtype=bool)

    def line_from(rows: np.ndarray) -> Mix:
        new = rows[is_new[rows]]
        if len(new) >= _ENOUGH_NEW_ROWS and np.ptp(train.y[new]):
            rows = new
        return _line_for(train.take(rows), scores.train[rows])

    cv = scores.cv.copy()
    for fold in range(len(folds)):
        held = folds.held_out_rows(fold)
        cv[held] = _moved(line_from(folds.fit_rows(fold)), cv[held])
    line = line_from(np.arange(len(train)))
    return line, Scores(cv, _moved(line, scores.train), _moved(line, scores.test))


def _line_for(rows: Rows, scores: np.ndarray) -> Mix:
    """The shift and slope that best fit these outcomes."""
    plain = Mix.alone(_OWN, rows.task.outputs)
    if rows.task.classifies:
        return calibrate(OutOfFold(rows.task, rows.y, rows.weight, {_OWN: scores}), plain)
    own, share = scores[:, 0], rows.weight / rows.weight.sum()
    if rows.task.exposure or rows.y.min() >= 0:
        # A shift could take a count or an amount below 0, and would not grow with exposure.
        slope = max(share @ rows.y / (share @ own or 1), _LEAST_SLOPE)
        return Mix(weights=plain.weights, slope=slope, shift=[0.0])
    centred = own - share @ own
    slope = max(share @ (centred * rows.y) / (share @ centred**2 or 1), _LEAST_SLOPE)
    return Mix(weights=plain.weights, slope=slope, shift=[share @ (rows.y - slope * own)])


def _moved(line: Mix, scores: np.ndarray) -> np.ndarray:
    return line.apply({_OWN: scores})


def _recalibrated(ensemble: Ensemble, line: Mix) -> Ensemble:
    mix, members = ensemble.mix, ensemble.members
    if ensemble.points:
        members = {name: _card(card, line.shift[0], line.slope) for name, card in members.items()}
    else:
        shift = _moved(line, np.array(mix.shift)).tolist()
        mix = Mix(weights=mix.weights, slope=line.slope * mix.slope, shift=shift)
    return Ensemble(name=ensemble.name, mix=mix, members=members)


def _card(card: Model, shift: float, slope: float) -> Model:
    """Every bin keeps its points. Only the probability that a total stands for is new."""
    (part,), points = card.parts, card.points
    assert points is not None and isinstance(part.form, Additive)
    tables = [
        table.model_copy(update={"values": slope * table.values, "mean": slope * table.mean})
        for table in part.form.tables
    ]
    form = Additive(intercept=shift + slope * part.form.intercept, tables=tables)
    factor = points.factor / slope
    changed = {
        "parts": [part.model_copy(update={"form": form})],
        "points": Points(offset=points.offset + factor * shift, factor=factor),
        "limits": card.limits and tuple(shift + slope * end for end in card.limits if end),
    }
    return Model(**dict(card) | changed)
