"""Look after the places that dvc.yaml declares as outputs."""

import glob
import shutil
from pathlib import Path

from scoreline.core.addresses import local_path
from scoreline.core.errors import UserError
from scoreline.core.scratch import remove_abandoned
from scoreline.studies import paths
from scoreline.studies.pipeline import stages_of
from scoreline.studies.study import Study


def declared_outputs(study: Study) -> list[Path]:
    """Those of scoreline's own stages, and the folder of all candidates."""
    outs = [path for stage in stages_of(study.written) for path in stage.outs]
    return [study / path for path in [*outs, paths.CANDIDATES]]


def refuse_sources_among_outputs(study: Study) -> None:
    """DVC deletes a stage's outputs before it runs, with whatever else lies in them."""
    for key, source in study.params.sources.items():
        if (path := local_path(source.path)) is None:
            continue
        given = study / Path(path).expanduser()
        # Both the file and a link to it, since either may be the one inside.
        places = [given.resolve(), *given.resolve().parents, *given.absolute().parents]
        for output in filter(Path.exists, declared_outputs(study)):
            if any(place.exists() and place.samefile(output) for place in places):
                raise UserError(
                    f"params.yaml: {key}.path: {path} would be deleted, since the pipeline "
                    f"replaces {output}. Move the file to another folder, such as data/raw."
                )


def remove_leftovers(study: Study) -> None:
    # A stage that DVC restores from its cache never gets to clear up after its killed run.
    for output in declared_outputs(study):
        remove_abandoned(output.parent, glob.escape(output.name))
    # A removed model's folder would stay on disk, and in the hash that `select` depends on.
    for folder in (study / paths.CANDIDATES).glob("*/"):
        if folder.name not in study.params.candidates:
            shutil.rmtree(folder)


def renew_final_link(study: Study) -> None:
    """models/final.zip exists only while `select.refit` is true, and DVC has no optional outputs.

    So it tracks the folder models/refit, and this is a link into it: whatever DVC runs, restores
    or checks out, the link leads to that revision's refit or to nothing.
    """
    link = study / paths.FINAL_FILE
    link.unlink(missing_ok=True)
    if not study.params.select.refit:
        return
    link.parent.mkdir(exist_ok=True)
    try:
        link.symlink_to(paths.REFIT_FILE.relative_to(paths.FINAL_FILE.parent))
    except OSError:
        print(f"This system allows no links, so the refit will be at {paths.REFIT_FILE} alone.")
