"""The commands that make a study or work in one: init, inspect, bins, upgrade and compare."""

import csv
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Exit, Option

from scoreline.cli import options
from scoreline.core.errors import UserError
from scoreline.core.files import refuse_overwriting, write_parquet
from scoreline.core.release import VERSION
from scoreline.core.schema import Source
from scoreline.studies import paths

if TYPE_CHECKING:
    from scoreline.new_study.params_file import Setting
    from scoreline.new_study.survey import Question


Text = str | None
Texts = list[str] | None


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="The new study's folder.")],
    data: Annotated[Text, Option(metavar="FILE", help="A file, a folder or a URL.")] = None,
    target: Annotated[Text, Option(metavar="COL", help="The outcome to predict.")] = None,
    positive: Annotated[
        Texts, Option(metavar="LABEL", help="The event's label. Repeat it for several.")
    ] = None,
    task: Annotated[
        Text, Option("--task", metavar="TASK", help="binary, multiclass or regression.")
    ] = None,
    example: Annotated[
        Text, Option(metavar="NAME", help="Start from an example, such as taiwan or sales.")
    ] = None,
    sets: Annotated[
        Texts, Option("--set", metavar="KEY=YAML", help="The value of a key of params.yaml.")
    ] = None,
    related: Annotated[
        Texts,
        Option(
            metavar="NAME=FILE",
            help="A related table: a file, a folder, a URL or a table of --data. Repeat for each.",
        ),
    ] = None,
    effort: Annotated[
        Literal["quick", "normal", "best"] | None,
        Option(help="Which models to write: few, the usual ones, or many. Default: normal."),
    ] = None,
) -> None:
    """Make a study of your own table, or from an example."""
    from scoreline.new_study.make_study import make_study, tell
    from scoreline.new_study.params_file import parse_setting
    from scoreline.new_study.survey import OpenQuestions

    settings = [parse_setting(text) for text in sets or ()]
    keys = {".".join(key) for key, _ in settings}
    if example is None and not (target and (data is not None or "source.env" in keys)):
        raise UserError(
            "Give a table and its outcome, as in --data loans.csv --target default, "
            "or an example, as in --example taiwan."
        )
    if "source.path" in keys:
        raise UserError("Give the table with --data, not with --set source.path.")
    if effort and (example or "models" in keys):
        raise UserError(
            "--effort chooses the models, so it cannot go with --example or --set models."
        )
    labels = positive[0] if positive and len(positive) == 1 else positive
    options: dict[str, Any] = {"column": target, "task": task, "positive": labels}
    settings += [(("target", key), value) for key, value in options.items() if value is not None]
    while True:
        try:
            told = make_study(
                folder, data, example, settings, related or [], effort=effort or "normal"
            )
            break
        except UserError as error:
            questions = error.questions if isinstance(error, OpenQuestions) else []
            if not (questions and all(one.answers for one in questions) and _at_terminal()):
                raise UserError(_in_options(str(error))) from None
        settings += [setting for question in questions for setting in _answer(question)]
    typer.echo(tell(folder, *told).encode(errors="replace"))


def _at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _answer(question: "Question") -> "list[Setting]":
    from scoreline.new_study.survey import as_options

    numbered = {str(number): answer for number, answer in enumerate(question.answers, 1)}
    menu = [f"  {number}. {as_options(answer)}" for number, answer in numbered.items()]
    typer.echo("\n".join([question.problem, *menu]))
    while (number := typer.prompt(f"Your answer, from 1 to {len(menu)}").strip()) not in numbered:
        pass
    typer.echo()
    return numbered[number]


def _in_options(message: str) -> str:
    """There is no params.yaml to edit yet, so its keys are options here."""
    from scoreline.new_study.params_file import DOTTED_KEY

    for key, option in (("column", "--target"), ("task:", "--task:"), ("positive:", "--positive:")):
        message = message.replace(f"params.yaml: target.{key}", option)
    message = re.sub(r"(params\.yaml: )?source\.path( in params\.yaml)?", "--data", message)
    names_key = "params.yaml: " in message or DOTTED_KEY.search(message)
    hint = " Give a key as --set KEY=VALUE." if names_key and "--set" not in message else ""
    message = message.replace("params.yaml: ", "").replace(" in params.yaml", "")
    return f"{message}\n\nNo study was made.{hint}"


@options.with_source_options
def inspect(
    file: Annotated[Path, Argument(help="CSV, Excel, Parquet or another table.")],
    output: Annotated[
        Path | None, Option("--out", "-o", help="Write the typed table here, as Parquet.")
    ] = None,
    types: Annotated[
        Texts,
        Option(
            "--type", metavar="COL=TYPE", help="number, category, date, text, or a date format."
        ),
    ] = None,
    ids: Annotated[Texts, Option("--id", metavar="COL", help="Keep as text.")] = None,
    missing: Annotated[Texts, Option(help='One more spelling of "unknown".')] = None,
    unreadable: Annotated[
        Texts, Option(metavar="COL", help="Blank and count this column's odd cells.")
    ] = None,
    *,
    source: Source,
) -> None:
    """Show how a file is read: its layout, each column's type, and any doubts."""
    from scoreline.reading.table import Hints, describe, read_table

    if output:
        refuse_overwriting(output, [file])
    if output and output.suffix.lower() not in (".parquet", ".pq"):
        raise UserError(f"-o writes Parquet: name the file {output.stem}.parquet.")
    hints = Hints(
        id=ids or [],
        types=dict(map(_pair, types or ())),
        missing=missing or (),
        unreadable=unreadable or (),
    )
    try:
        table = read_table(file, source, hints)
    except UserError as error:
        message = re.sub(r"params.yaml: \w+\.(type|id|unreadable)s?", r"--\1", str(error))
        raise UserError(message) from None
    typer.echo(describe(str(file), table).encode(errors="replace"))
    if table.doubts:
        typer.echo(
            "\nTo try a setting here, use --type COL=TYPE, --unreadable COL, --missing, "
            "--decimal or --sheet."
        )
    if output:
        write_parquet(output, table.frame)


def _pair(setting: str) -> tuple[str, str]:
    column, _, wanted = setting.rpartition("=")
    if not column:
        raise UserError(f'--type needs a column and a type, as in zip=category, not "{setting}".')
    return column, wanted


def bins(
    column: Annotated[str, Argument(help="Any input, on the scorecard or not.")],
    edges: Annotated[Text, Option(metavar="A,B", help="The top of each bin but the last.")] = None,
    groups: Annotated[
        Texts, Option("--group", metavar="A,B", help="The levels of one bin. Repeat it for each.")
    ] = None,
) -> None:
    """Show one input's bins on the training rows of the study in this folder."""
    from scoreline.api.bins import input_bins
    from scoreline.studies.study import Study

    if not (paths.INPUTS.is_file() and paths.TRAIN.is_file()):
        raise UserError("Run this in a study's folder, after dvc repro or dvc repro check.")
    lists = list(csv.reader(groups, skipinitialspace=True)) if groups else None
    found = input_bins(Study(Path()), column, edges and edges.replace(" ", "").split(","), lists)
    typer.echo(f"{found}\n\n{found.yaml}".encode(errors="replace"), nl=False)


def upgrade(
    folder: Annotated[Path, Argument(metavar="DIR", help="The study's folder.")] = Path(),
) -> None:
    """Bring a study's stages/, dvc.yaml and params keys up to this version."""
    from scoreline.core.params import load_params
    from scoreline.new_study.upgrading import upgrade_study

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


def compare(
    rev_a: Annotated[str, Argument(help="Before: a commit, branch, tag or experiment.")] = "HEAD",
    rev_b: Annotated[str, Argument(help="After: likewise, or workspace.")] = "workspace",
    fail_if_worse: Annotated[
        bool,
        Option(
            "--fail-if-worse",
            help="Exit 1 if it is worse, a check newly fails, or there is no verdict.",
        ),
    ] = False,
) -> None:
    """Say in Markdown what changed between two revisions, and whether it is measurably better."""
    from scoreline.compare.changes import review
    from scoreline.compare.revision import revisions
    from scoreline.report.review import as_markdown

    with revisions(Path(), rev_a, rev_b) as (before, after):
        found = review(before, after)
        sys.stdout.buffer.write(as_markdown(found).encode())
    if fail_if_worse and not found.passes:
        raise Exit(1)
