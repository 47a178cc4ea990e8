"""`scoreline init`: a new study, ready for `dvc repro`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from scoreline.core.errors import UserError

Text = str | None
Texts = list[str] | None


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The new study's folder.")],
    data: Annotated[Text, typer.Option(metavar="FILE", help="A file, a folder or a URL.")] = None,
    target: Annotated[Text, typer.Option(metavar="COL", help="The outcome to predict.")] = None,
    positive: Annotated[
        Texts, typer.Option(metavar="LABEL", help="The event's label. Repeat it for several.")
    ] = None,
    task: Annotated[
        Text, typer.Option("--task", metavar="TASK", help="binary, multiclass or regression.")
    ] = None,
    example: Annotated[
        Text, typer.Option(metavar="NAME", help="Start from an example, such as taiwan or sales.")
    ] = None,
    sets: Annotated[
        Texts, typer.Option("--set", metavar="KEY=YAML", help="The value of a key of params.yaml.")
    ] = None,
    related: Annotated[
        Texts,
        typer.Option(
            metavar="NAME=FILE",
            help="A related table: a file, a folder, a URL or a table of --data. Repeat for each.",
        ),
    ] = None,
) -> None:
    """Make a study of your own table, or from an example."""
    from scoreline.new_study.make_study import make_study
    from scoreline.new_study.set_option import parse_setting
    from scoreline.new_study.telling import tell

    settings = [parse_setting(text) for text in sets or ()]
    has_table = data is not None or any(key == ("source", "env") for key, _ in settings)
    if example is None and not (has_table and target):
        raise UserError(
            "Give a table and its outcome, as in --data loans.csv --target default, "
            "or an example, as in --example taiwan."
        )
    if any(key == ("source", "path") for key, _ in settings):
        raise UserError("Give the table with --data, not with --set source.path.")
    labels = positive[0] if positive and len(positive) == 1 else positive
    options: dict[str, Any] = {"column": target, "task": task, "positive": labels}
    settings += [(("target", key), value) for key, value in options.items() if value is not None]
    try:
        made = make_study(folder, data, example, settings, related or [])
    except UserError as error:
        raise UserError(_in_options(str(error))) from None
    typer.echo(tell(folder, made).encode(errors="replace"))


def _in_options(message: str) -> str:
    """There is no params.yaml to edit yet, so its keys are options here."""
    message = re.sub(r"params\.yaml: target\.(task|positive):", r"--\1:", message)
    message = message.replace("params.yaml: target.column", "--target")
    message = re.sub(r"(params\.yaml: )?source\.path( in params\.yaml)?", "--data", message)
    names_key = re.search(
        r"params\.yaml: |\b(source|related|columns|clean|split|target)\.[a-z]", message
    )
    hint = " Give a key as --set KEY=VALUE." if names_key and "--set" not in message else ""
    message = re.sub(r"params\.yaml: | in params\.yaml", "", message)
    return f"{message}\n\nNo study was made.{hint}"
