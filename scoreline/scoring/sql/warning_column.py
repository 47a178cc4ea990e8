"""Each row's `warning`, as `scoring.surprises` writes it."""

from collections.abc import Mapping

from scoreline.core.inputs import Input
from scoreline.model.file import ModelFile
from scoreline.model.reference import Fences
from scoreline.scoring.sql.writer import Writer
from scoreline.scoring.surprises import BETWEEN_PHRASES, Lookout, Oddity


def warning_sql(
    sql: Writer, file: ModelFile, values: Mapping[str, str], featurized: Mapping[str, str]
) -> str:
    """By input, `values` are as the model sees them, and `featurized` as they were read."""
    lookout, phrases = Lookout(file), []
    for item in lookout.inputs:
        tests = _tests(sql, lookout, item, values[item.name], featurized[item.name])
        branches = "".join(
            f" WHEN {test} THEN {sql.text(BETWEEN_PHRASES + oddity.phrase(item.name))}"
            for oddity, test in tests.items()
        )
        phrases += [f"CASE{branches} ELSE '' END"] if tests else []
    if name := file.task.exposure:
        phrase = sql.text(BETWEEN_PHRASES + Oddity.NO_EXPOSURE.phrase(name))
        phrases.append(f"CASE WHEN {sql.bounded(featurized[name])} >= 0 THEN '' ELSE {phrase} END")
    return f"SUBSTR({sql.joined(phrases)}, {len(BETWEEN_PHRASES) + 1})"


def _tests(sql: Writer, lookout: Lookout, item: Input, value: str, read: str) -> dict[Oddity, str]:
    """The first that is true counts."""
    tests = {}
    if item.type == "category":
        tests[Oddity.UNSEEN] = f"{value} IS NULL AND {sql.name(read)} IS NOT NULL"
    if item.name not in lookout.with_blanks:
        tests[Oddity.BLANK] = f"{value} IS NULL"
    if fences := lookout.fences.get(item.name):
        tests[Oddity.FAR] = _far(sql, fences, sql.without(value, item.special))
    return tests


def _far(sql: Writer, fences: Fences, value: str) -> str:
    tiny = f"{value} <> 0 AND {sql.test(f'ABS({value})', '<', fences.least)}"
    ends = [sql.test(value, "<", fences.low), sql.test(value, ">", fences.high)]
    return " OR ".join([*ends, tiny] if fences.least else ends)
