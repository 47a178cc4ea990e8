"""The models of a new study whose table holds text."""

from typing import Any

from scoreline.kinds.kind import READS_TEXT
from scoreline.new_study.survey import Survey
from scoreline.splitting.text_columns import holds_text, why_not_words

Models = dict[str, dict[str, Any]]


def text_columns(survey: Survey) -> list[str]:
    columns = {name: survey.frame[name] for name in survey.inputs()}
    return [name for name, one in columns.items() if holds_text(one) and not why_not_words(one)]


def with_words(models: Models, only_text: bool) -> Models:
    if only_text:
        models = {n: one for n, one in models.items() if one["kind"] in ("baseline", *READS_TEXT)}
    return models | {"words": {"kind": "words"}}
