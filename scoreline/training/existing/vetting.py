"""Whether a model file suits the study, and whether it may become its champion."""

from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import DIRECTIONS
from scoreline.core.names import NO, YES, category_key, snake_case
from scoreline.core.tasks import Task
from scoreline.model.file import ModelFile
from scoreline.splitting.guard.gates import guard_inputs
from scoreline.splitting.guard.leaks import LeakError
from scoreline.splitting.lineage import Lineage
from scoreline.splitting.roles import Roles


def check_task(own: Task, study: Task) -> None:
    """The target may have another name or spelling, so long as no label changes its class."""
    if (own.name, bool(own.exposure)) != (study.name, bool(study.exposure)):
        theirs, ours = (t.name + " with an exposure" * bool(t.exposure) for t in (own, study))
        raise UserError(f"Its task is {theirs}, but the study's is {ours}.")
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


def why_barred(file: ModelFile, lineage: Lineage, guarded: list[str]) -> str | None:
    """`guarded` are the inputs that the study's own leak guard has passed."""
    names = [item.name for item in file.champion.inputs]
    for name, why in lineage.carrying(names, "protected").items():
        return f"it uses {name}, and {why}"
    used = file.history.only(file.required)
    protected = set(map(snake_case, lineage.roles.params.columns.protected))
    for name in sorted(protected.intersection(map(snake_case, used.read_by(used.summaries)))):
        return f"it uses {name}, and it is protected"
    try:
        guard_inputs([item for item in file.champion.inputs if item.name not in guarded], lineage)
    except LeakError as error:
        return (
            f"it uses {listing(error.columns)}, which the leak guard finds gives the outcome away"
        )
    return None


def keeps_directions(file: ModelFile, roles: Roles) -> bool:
    wanted = roles.mapped("monotone")
    return all(
        item.monotone == DIRECTIONS[wanted[item.name]]
        for item in file.champion.inputs
        if item.name in wanted
    )
