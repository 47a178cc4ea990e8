"""`scoreline upgrade`: a study follows the installed version."""

from pathlib import Path
from typing import Annotated

import typer


def upgrade(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")] = Path(),
) -> None:
    """Bring a study's stages/, dvc.yaml and params keys up to this version."""
    from scoreline.core.errors import UserError
    from scoreline.core.params import load_params
    from scoreline.core.release import VERSION
    from scoreline.new_study.upgrading import upgrade_study
    from scoreline.studies import paths

    changed = False
    for change in upgrade_study(folder):
        typer.echo(change)
        changed = True
    try:
        load_params(folder / paths.PARAMS)
    except UserError as error:
        raise UserError(
            f"The pipeline is up to date, but one thing is yours to mend.\n{error}"
        ) from None
    after = " Look over git diff, commit, and run dvc repro." if changed else ""
    typer.echo(f"The study is up to date with scoreline {VERSION}.{after}")
