"""What the report should call a row and an event, where the table's own names say."""

import re

from scoreline.core.names import category_key, snake_case
from scoreline.new_study import vocabulary
from scoreline.new_study.survey import Survey


def choose_nouns(survey: Survey) -> None:
    for name in survey.roles.listed("id"):
        # Where a customer has several rows, a row is not a customer.
        is_row = name in survey.frame and survey.frame[name].is_unique
        if is_row and (case := _noun(name, vocabulary.CASE_NOUNS)):
            survey.choose("report.case", case, f"each row has its own {name}")
            break
    target = survey.params.target
    if target.task == "binary":
        labels = [str(one) for one in target.positive if category_key(one) not in vocabulary.YES]
        named = {_noun(text, vocabulary.EVENT_NOUNS) for text in labels or [target.column]}
        if len(named) == 1 and (event := named.pop()):
            survey.choose("report.event", event, "the report's word for the outcome")


def _noun(name: str, nouns: dict[str, str]) -> str | None:
    words = snake_case(name)
    if vocabulary.NEGATION.search(words):
        return None
    return next(
        (one for one, forms in nouns.items() if re.search(rf"(^|_){forms}(_|$)", words)), None
    )
