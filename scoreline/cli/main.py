"""The `scoreline` command."""

from importlib.util import find_spec
from typing import Annotated

import typer

from scoreline.cli.model_commands import export, monitor, score, serve
from scoreline.cli.study_commands import bins, compare, init, inspect, upgrade
from scoreline.core.errors import UserError
from scoreline.core.release import VERSION
from scoreline.core.startup import run, set_up_process

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (init, inspect, bins, upgrade, compare, score, serve, export, monitor):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"scoreline {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """From a table to a decision you can defend."""
    command = context.invoked_subcommand
    if command in ("init", "bins", "upgrade", "compare") and not find_spec("dvc"):
        raise UserError(
            f"This is the light install, and `{command}` needs the whole of scoreline. "
            "Install it as the README says."
        )


def main() -> None:
    set_up_process()
    run(app)
