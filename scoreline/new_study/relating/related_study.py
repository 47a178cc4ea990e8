"""The steps that related tables and a derived outcome add to a new study, in their order."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scoreline.core.addresses import is_database, scheme, shown
from scoreline.core.errors import UserError, listing
from scoreline.core.schema import TaskName
from scoreline.features.compiling import derive_outcome
from scoreline.features.related.defining import Joiner
from scoreline.features.related.tables import RelatedRows
from scoreline.features.spans import A_DAY
from scoreline.new_study.column_roles import exclude_looked_up_ids
from scoreline.new_study.params_file import Setting, with_settings
from scoreline.new_study.relating.event_columns import (
    exclude_overwritten_columns,
    protect_event_columns,
)
from scoreline.new_study.relating.linking import Linker
from scoreline.new_study.relating.summary_proposals import (
    Proposed,
    propose_summaries,
)
from scoreline.new_study.survey import Survey
from scoreline.reading.rules import Reading
from scoreline.studies import paths

Entries = dict[str, dict[str, Any]]


def add_outcome(survey: Survey, joiner: Joiner, given: RelatedRows) -> None:
    """Work out `target.derive`, so that `init` can choose as it does for a column.

    Only the cases that have an outcome stay, since the choices to come are about them.
    """
    params = survey.params

    def derived_for(task: TaskName) -> tuple:
        return derive_outcome(params.target.model_copy(update={"task": task}), joiner, given)

    if survey.is_set("target.task") or params.target.positive:
        outcome, derived = derived_for(params.target.task)
    else:
        try:
            outcome, derived = derived_for("regression")
        except UserError:
            # It gives labels. Any other fault is found again.
            outcome, derived = derived_for("multiclass")
    frame = survey.frame.assign(**outcome.columns(derived))
    survey.frame = frame[frame[outcome.name].notna()].reset_index(drop=True)
    if survey.frame.empty and derived.is_open.any():
        raise UserError(
            f"target.within: no case has an outcome, since the related rows end less than "
            f"{outcome.within} after them. Shorten the window, or bring later rows."
        )
    survey.barred |= outcome.row_columns - set(survey.roles.listed("allow"))


class RelatedStudy:
    """`init` calls `link`, `join` and `summaries` in that order, among its other guesses."""

    def __init__(self, study: Path, survey: Survey, reading: Reading) -> None:
        self._study, self._survey, self._reading = study, survey, reading
        self._own = list(survey.frame)
        self._linker = Linker(survey, reading, study / paths.RELATED)

    def link(self) -> None:
        """Before the cases' time and their columns' parts are chosen, since lookups have a say."""
        if self._survey.params.related:
            self._linker.link()
            exclude_looked_up_ids(self._survey)

    def join(self) -> None:
        """Before the task is chosen."""
        survey, params = self._survey, self._survey.params
        timed = [name for name, entry in params.related.items() if entry.time]
        if timed and survey.roles.time is None:
            raise UserError(
                f"The rows of {listing(timed)} have a time, so each case needs one too: only "
                "earlier rows may count for it. Add --set columns.time=COLUMN"
            )
        self._joiner = self._linker.joiner(survey.frame[self._own])
        given = self._joiner.join(self._study / paths.RELATED.parent)
        for name in timed:
            usual = self._joiner.tables[name].table.time_scale.precisions[:1]
            if usual and usual[0] != A_DAY:
                why = "a row tells of the period that its time begins, and counts once that is over"
                survey.choose(f"related.{name}.precision", str(usual[0]), why)
        if params.target.derive:
            add_outcome(survey, self._joiner, given)

    def summaries(self) -> list[Proposed]:
        """Once the outcome is known to be a credit default, or not."""
        if not self._survey.params.related:
            return []
        protect_event_columns(self._survey, self._joiner)
        exclude_overwritten_columns(self._survey, self._joiner)
        proposed = propose_summaries(self._survey, self._joiner, self._linker.sampled)
        self._survey.stop_at_questions()
        return proposed


def related_entries(options: Sequence[str], settings: list[Setting], data: str | None) -> Entries:
    """What the user has said of each table, by `--related NAME=FILE` and by `--set`, which wins."""
    said = with_settings({}, settings)
    entries = said.get("related") or {}
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise UserError("--set related takes keys of a table, as in related.payments.time=paid_on.")
    in_database = data is None or is_database(data)
    named: Entries = {}
    for option in options:
        name, _, place = option.partition("=")
        if not name.isidentifier() or name in named:
            raise UserError(
                f'--related takes NAME=FILE, once a name, but has "{shown(option)}". '
                "A name is a word such as payments."
            )
        given = entries.get(name, {})
        named[name] = _place(name, place, given, in_database)
        for rivals in ({"path", "env"}, {"table", "query"}):
            if rivals & set(given):
                named[name] = {k: v for k, v in named[name].items() if k not in rivals}
    return {name: named.get(name, {}) | entries.get(name, {}) for name in [*named, *entries]}


def _place(name: str, place: str, given: dict[str, Any], in_database: bool) -> dict[str, str]:
    if not place and (given.get("path") or given.get("env")):
        return {"table": name} if is_database(str(given.get("path"))) else {}
    if is_database(place):
        return {"path": place, "table": name}
    if scheme(place) or (place and Path(place).expanduser().exists()):
        return {"path": place}
    if not in_database:
        fault = f"{place} is not there" if place else "the cases are in no database to hold it"
        raise UserError(f"--related {name}: {fault}. Give a file, as in {name}={name}.csv.")
    return {"table": place or name}
