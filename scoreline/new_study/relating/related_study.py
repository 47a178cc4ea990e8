"""The steps that related tables and a derived outcome add to a new study, in their order."""

from pathlib import Path

from scoreline.core.errors import UserError, listing
from scoreline.new_study.case_ids import exclude_looked_up_ids
from scoreline.new_study.relating.derived_outcome import add_outcome
from scoreline.new_study.relating.event_columns import protect_event_columns
from scoreline.new_study.relating.linking import Linker
from scoreline.new_study.relating.summary_proposals import Proposed, propose_summaries
from scoreline.new_study.survey import Survey
from scoreline.reading.rules import Reading
from scoreline.studies import paths


class RelatedStudy:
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
        if params.target.derive:
            add_outcome(survey, self._reading, self._joiner, given)

    def summaries(self) -> list[Proposed]:
        """Once the outcome is known to be a credit default, or not."""
        if not self._survey.params.related:
            return []
        protect_event_columns(self._survey, self._joiner)
        return propose_summaries(self._survey, self._joiner, self._linker.sampled)
