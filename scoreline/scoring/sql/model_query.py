"""The whole of `Scorer.score` as one query: from raw columns to the decision."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from scoreline.core.errors import UserError, unknown
from scoreline.core.inputs import Input
from scoreline.core.names import category_key, snake_case
from scoreline.core.release import VERSION
from scoreline.features.features import Features
from scoreline.features.spans import DAY
from scoreline.features.sql.operations import Dialect, quote_name
from scoreline.features.sql.program import CONSTANT
from scoreline.model.file import ModelFile
from scoreline.reading.rules import Reading
from scoreline.scoring.points_table import PointsTable
from scoreline.scoring.scorer import HistoryPlan, apart
from scoreline.scoring.sql.card_points import GUIDE, PlainWriter, card_points
from scoreline.scoring.sql.member_scores import champion_scores
from scoreline.scoring.sql.related_query import RelatedQuery, SqlTable
from scoreline.scoring.sql.result_columns import ResultColumns, why_no_reasons
from scoreline.scoring.sql.source import read_column
from scoreline.scoring.sql.writer import Writer

# PostgreSQL keeps the first 63 bytes of a name, so two long names can become one.
POSTGRES_BYTES = 63
_HASH_DIGITS = 8
_as_json = partial(json.dumps, ensure_ascii=False)


def as_kept(name: str, dialect: Dialect) -> str:
    """The name that the database takes `name` for."""
    return _cut(name, POSTGRES_BYTES) if dialect == "postgres" else name


def shortened(names: Iterable[str], dialect: Dialect) -> dict[str, str]:
    """A name that fits, for each of `names` that the database would mistake for another."""
    kept = {name: as_kept(name, dialect) for name in names}
    uses = Counter(kept.values())
    return {name: _marked(name) for name, cut in kept.items() if cut != name and uses[cut] > 1}


def _marked(name: str) -> str:
    mark = hashlib.sha256(name.encode()).hexdigest()[:_HASH_DIGITS]
    return f"{_cut(name, POSTGRES_BYTES - _HASH_DIGITS - 1)}_{mark}"


def _cut(name: str, size: int) -> str:
    """Never through a letter."""
    return name.encode()[:size].decode(errors="ignore")


@dataclass(frozen=True)
class QuerySource(SqlTable):
    """Where the query finds its rows. Ids may be absent from its `columns`."""

    others: tuple[str, ...] = ()  # the columns that it may have besides
    related: Mapping[str, "QuerySource"] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        file: ModelFile,
        name: str = "cases",
        headers: bool = False,
        tables: Mapping[str, str] | None = None,
    ) -> "QuerySource":
        """Columns are named as in the training file: in snake_case or, with `headers`, exactly.

        `tables` has the database's names for those related tables that it calls otherwise.
        """
        plan, tables = query_plan(file), tables or {}
        if strange := sorted(tables.keys() - file.history.tables.keys()):
            raise unknown("--related-table", strange[0], file.history.tables, "related table")
        related = {
            one.name: cls._reading(one.reading, tables.get(one.name, one.name), headers)
            for one in plan.history.related
        }
        return replace(cls._reading(plan.reading, name, headers), related=related)

    @classmethod
    def _reading(cls, reading: Reading, name: str, headers: bool) -> "QuerySource":
        written = reading.headers | {rule.name: rule.header for rule in reading.columns}
        uses = Counter(map(snake_case, reading.headers.values()))
        columns = {}
        for own, header in written.items():
            plain = snake_case(header)
            # A header that is blank or repeated cannot name a column of a database.
            is_sound = plain and uses[plain] <= 1
            columns[own] = (header if headers else plain) if is_sound else own
        needed = {rule.name: columns.pop(rule.name) for rule in reading.columns}
        return cls(name, needed, tuple(columns.values()))

    def renamed(self, dialect: Dialect) -> dict[str, str]:
        """The columns that this database cannot tell from another, each with a name that it can."""
        short = shortened([*self.columns.values(), *self.others], dialect)
        return {name: short[name] for name in self.columns.values() if name in short}

    def within(self, dialect: Dialect) -> "QuerySource":
        renamed = self.renamed(dialect)
        columns = {own: renamed.get(name, name) for own, name in self.columns.items()}
        related = {name: one.within(dialect) for name, one in self.related.items()}
        return replace(self, columns=columns, related=related)


def query_plan(file: ModelFile) -> HistoryPlan:
    """A query joins all related tables. The history of the cases' own rows must be in the table."""
    return HistoryPlan.of(file, file.history.tables)


def export_sql(file: ModelFile, dialect: Dialect, table: QuerySource) -> str:
    card = PointsTable.of(file.champion)
    sql, heading = (PlainWriter if card else Writer)(dialect), _heading(file, dialect, table)
    table, named = table.within(dialect), _named_texts(file)
    # Without the alias, SQLite would take a column that the table lacks for a text.
    given = {name: f"source.{quote_name(column)}" for name, column in table.columns.items()}
    related = RelatedQuery(dialect, query_plan(file).history, table.related, named)
    source, joined = related.joined(file.reading, table)
    rules = file.reading.only(set(file.required) - joined.keys()).columns
    raw = {r.name: read_column(sql, given[r.name], r, file.reading.missing, named) for r in rules}
    raw |= {name: sql.name(column) for name, column in joined.items()}
    results = _results(sql, file, card, raw | sql.features(file.features, raw))
    ids = {apart(name, results): sql.name(given[name]) for name in file.ids if name in given}
    short = shortened(ids | results, dialect)
    outputs = {short.get(name, name): each for name, each in (ids | results).items()}
    return heading + related.before(sql.select(outputs, source)) + "\n"


def _named_texts(file: ModelFile) -> set[str]:
    """Those that any expression compares categories with."""
    policy = file.policy
    parts = [policy.costs.per_case, policy.knock_outs.conditions, policy.lending.for_losses]
    programs = [file.history.program, *(one.program for one in (file.features, *parts))]
    steps = (step for program in programs for step in program.steps)
    return {s.value for s in steps if s.operation == CONSTANT and isinstance(s.value, str)}


def _results(
    sql: Writer, file: ModelFile, card: PointsTable | None, featurized: Mapping[str, str]
) -> dict[str, str]:
    """All of the scored columns but the ids."""
    inputs, points = file.champion.inputs, {}
    keys = {item.name: _keys(item, file.features) for item in inputs if item.type == "category"}
    values = {item.name: _input(sql, item, featurized[item.name], keys) for item in inputs}
    if card and isinstance(sql, PlainWriter):
        read = values | {name: featurized[name] for name in keys}
        points["points"], *scores = card_points(sql, card, read, keys)
    else:
        scores = champion_scores(sql, file.champion, values)
    columns = ResultColumns(sql, file, featurized, values)
    results = columns.predicted(scores) | points
    results |= columns.reasons(results)
    for name, gauge in file.history.row_counts.items():
        results[name] = f"CAST(COALESCE({featurized[gauge.name]}, 0) AS BIGINT)"
    return results | {"warning": columns.warning(), "model": sql.text(file.short_hash)}


def _input(sql: Writer, item: Input, column: str, keys: Mapping[str, list[str]]) -> str:
    """As `Input.values`."""
    if item.type == "text":
        raise UserError(
            f"This model reads the words of {item.name}. Databases differ in how they cut "
            "text into words, so a query could not give the same scores. Use scoreline score "
            "or serve, or exclude that column in params.yaml and run dvc repro."
        )
    if item.type != "category":
        number = sql.bounded(column)
        return sql.name(f"{number} / {DAY}") if item.type == "date" else number
    positions = {sql.text(key): sql.number(at) for at, key in enumerate(keys[item.name])}
    return sql.name(sql.recoded(column, positions))


def _keys(item: Input, features: Features) -> list[str]:
    """What a category's column holds for each of its levels."""
    for feature in features.features:
        if feature.name == item.name:
            by_label = {label: key for key, label in feature.labels.items()}
            return [by_label.get(level, level) for level in item.levels]
    return [category_key(level) for level in item.levels]


def _heading(file: ModelFile, dialect: Dialect, table: QuerySource) -> str:
    """Names are written as JSON, so that none can end its comment."""
    model = f"{file.short_hash}, {json.dumps(file.champion.name)}"
    lines = [f"scoreline {VERSION}: the model {model}, for {dialect}."]
    related = [(file.history.tables[name].reading, one) for name, one in table.related.items()]
    for reading, source in [(file.reading, table), *related]:
        columns = source.within(dialect).columns
        lines.append(f"It reads these columns of {json.dumps(source.name)}:")
        for rule in reading.only(columns).columns:
            unit = ", per cent" if rule.unit == "%" else ""
            lines.append(f"  {_as_json(columns[rule.name])}: {rule.type}{unit}")
        lines += renaming_lines(source.renamed(dialect))
    notes = [file.policy.codes and why_no_reasons(file), PointsTable.of(file.champion) and GUIDE]
    return "".join(f"-- {line}\n" for line in [*lines, *notes] if line)


def renaming_lines(renamed: Mapping[str, str]) -> list[str]:
    title = "PostgreSQL cuts names at 63 bytes and would confuse these, so the table must rename:"
    lines = [f"  {_as_json(long)} to {_as_json(short)}" for long, short in renamed.items()]
    return [title, *lines] if lines else []
