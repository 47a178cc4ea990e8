"""Look after the places that dvc.yaml declares as outputs."""

import glob
from pathlib import Path

from scoreline.core.addresses import local_path
from scoreline.core.errors import UserError
from scoreline.core.scratch import remove_abandoned
from scoreline.studies.study import Study
from scoreline.studies.template import shipped_pipeline


def declared_outputs(study: Study) -> list[Path]:
    """Those of scoreline's own stages. The folder of all candidates stands for each one's own."""
    stages = shipped_pipeline()["stages"].values()
    entries = [entry for stage in stages for entry in stage.get("do", stage)["outs"]]
    names = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
    return [study / name.removesuffix("${key}") for name in names]


def refuse_sources_among(outputs: list[Path], study: Study) -> None:
    """DVC deletes a stage's outputs before it runs, with whatever else lies in them."""
    for key, source in study.params.sources.items():
        if (path := local_path(source.path)) is None:
            continue
        given = study / Path(path).expanduser()
        # Both the file and a link to it, since either may be the one inside.
        places = [given.resolve(), *given.resolve().parents, *given.absolute().parents]
        for output in filter(Path.exists, outputs):
            if any(place.exists() and place.samefile(output) for place in places):
                raise UserError(
                    f"params.yaml: {key}.path: {path} would be deleted, since the pipeline "
                    f"replaces {output}. Move the file to another folder, such as data/raw."
                )


def remove_unfinished(outputs: list[Path]) -> None:
    """A stage that DVC restores from its cache never gets to clear up after its killed run."""
    for output in outputs:
        remove_abandoned(output.parent, glob.escape(output.name))
