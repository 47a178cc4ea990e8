"""Work out `target.derive`, so that `init` can choose as it does for a column."""

from scoreline.core.errors import UserError
from scoreline.core.schema import TaskName
from scoreline.features.compile_outcome import derive_outcome
from scoreline.features.related.defining import Joiner
from scoreline.features.related.given_rows import Given
from scoreline.new_study.survey import Survey
from scoreline.reading.rules import Reading


def add_outcome(survey: Survey, reading: Reading, joiner: Joiner, given: Given) -> None:
    """Only the cases that have an outcome stay, since the choices to come are about them."""
    params, headers = survey.params, reading.names_by_header
    related = list(joiner.tables.values())

    def derived_for(task: TaskName) -> tuple:
        asked = params.model_copy(
            update={"target": params.target.model_copy(update={"task": task})}
        )
        return derive_outcome(asked, joiner.cases, headers, related, given)

    if survey.is_set("target.task") or params.target.positive:
        outcome, derived = derived_for(params.target.task)
    else:
        try:
            outcome, derived = derived_for("regression")
        except UserError:
            # It gives labels. Any other fault is found again.
            outcome, derived = derived_for("multiclass")
    frame = survey.frame.assign(**{outcome.name: derived.values})
    survey.frame = frame[frame[outcome.name].notna()].reset_index(drop=True)
    if survey.frame.empty and derived.is_open.any():
        raise UserError(
            f"target.within: no case has an outcome, since the related rows end less than "
            f"{outcome.within} after them. Shorten the window, or bring later rows."
        )
    survey.barred |= outcome.row_columns - set(survey.roles.listed("allow"))
