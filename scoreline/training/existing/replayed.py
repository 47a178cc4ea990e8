"""The study's source as a model file sees it: by its own reading rules, history and features."""

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.files import read_json
from scoreline.features.related.given_rows import Given, TableFile
from scoreline.model.file import ModelFile
from scoreline.model.policy import Policy
from scoreline.reading.replay import open_like_training, replay_grid
from scoreline.reading.sources.fetch import fetched_file
from scoreline.scoring.batches import joined
from scoreline.scoring.other_rows import Plan
from scoreline.splitting.rows import ROW
from scoreline.studies import paths
from scoreline.studies.study import Study


def score_alone(file: ModelFile) -> ModelFile:
    """The study's policy takes the place of the file's, so that one's columns are not needed."""
    return file.model_copy(update={"policy": Policy(action="", adverse=True)})


def replayed(study: Study, file: ModelFile) -> pd.DataFrame:
    """Every row of the source, featurized, with its number as the index."""
    params = study.params
    tables = {
        name: TableFile(fetched_file(study / paths.RELATED / name), source)
        for name, source in params.related_sources.items()
    }
    also = [file.time] if file.time else []
    plan = Plan.of(file, tables, bool(file.history.own_names), also)
    grid = open_like_training(fetched_file(study / paths.SOURCE), plan.reading, params.source)
    rows = joined(replay_grid(grid, plan.reading, plan.needed, params.source))
    if len(rows) != (expected := read_json(study / paths.CLEAN_ACCOUNT)["rows_read"]):
        raise UserError(
            f"It finds {len(rows):,} rows in the source where the study finds {expected:,}. "
            "Export the table again, with one header and no totals."
        )
    rows = plan.history.apply(rows, Given(tables, study / paths.RELATED.parent))
    if absent := [name for name in file.required if name not in rows]:
        lacking = [name for name in file.history.only(absent).tables if name not in tables]
        advice = f" Add {listing(lacking)} under related." * bool(lacking)
        raise UserError(f"It needs {listing(absent)}, which the source lacks.{advice}")
    numbers = pd.Index(np.arange(1, len(rows) + 1), name=ROW)
    return file.features.apply(rows).set_axis(numbers)
