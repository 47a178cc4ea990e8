"""What `init` says when it is done: its choices, their reasons, and what to do next."""

import shlex
import textwrap
from pathlib import Path

from scoreline.core.addresses import is_database
from scoreline.core.params import load_params, read_yaml
from scoreline.new_study.installed_from import REQUIREMENTS, installed_from
from scoreline.new_study.make_study import Made
from scoreline.new_study.params_file import inline
from scoreline.new_study.survey import Choice
from scoreline.reading.doubts import printable
from scoreline.reading.sources.fetch import REFRESH
from scoreline.studies import paths

_WIDTH = 100
_KEEP = 'git add params.yaml dvc.lock metrics && git commit -m "First run"'


def tell(folder: Path, made: Made) -> str:
    params = load_params(folder / paths.PARAMS)
    parts = [f"Made a study of {params.target.column} in {folder}, from {params.source.label}."]
    if made.choices:
        order = list(read_yaml(folder / paths.PARAMS))
        keys = sorted(made.choices, key=lambda key: order.index(key[0]))
        lines = [_line(".".join(key), made.choices[key]) for key in keys]
        parts.append("\n".join(["Check these choices, which are all in params.yaml:", *lines]))
        advice = "Add to columns.exclude whatever is not known when the decision is made."
        if params.target.task == "binary" and not params.decision.has_costs:
            advice += "\nSet decision.cost_fn and cost_fp: until then, both outcomes weigh alike."
        parts.append(advice)
    if made.left_out:
        parts.append(made.left_out)
    if made.notes:
        parts += [textwrap.fill(printable(note), _WIDTH) for note in made.notes]
    if any(is_database(one.path) or one.table or one.query for one in params.sources.values()):
        parts.append(f"The first run stores a copy of the rows. For newer ones, run: {REFRESH}")
    if made.leak:
        parts.append(f"The run will stop until you settle this. {made.leak}")
    if installed_from() is None:
        parts.append(f"Where scoreline was installed from is not known. Say so in {REQUIREMENTS}.")
    if not str(folder.resolve()).isascii():
        parts.append(
            "DVC cannot queue experiments while its cache's path has letters outside ASCII. "
            "To use the queue, first give it another: dvc cache dir --local /plain/path"
        )
    enter = "" if folder.samefile(".") else f"cd {shlex.quote(str(folder))} && "
    then = f"Then read {paths.REPORT}, and keep the result:\n  {_KEEP}"
    return "\n\n".join([*parts, f"Next: {enter}dvc repro\n{then}"])


def _line(key: str, choice: Choice) -> str:
    is_long = isinstance(choice.value, dict) and not key.startswith("related.")
    shown = inline(list(choice.value) if is_long else choice.value)
    shown = f"{len(choice.value)} labels" if key == "columns.labels" and is_long else shown
    line = printable(f"{key}: {shown}  ({choice.why})")
    return textwrap.fill(line, _WIDTH, initial_indent="  ", subsequent_indent="      ")
