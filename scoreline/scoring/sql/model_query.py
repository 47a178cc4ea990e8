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
from scoreline.features.sql.operations import DOUBLE, Dialect, quote_name
from scoreline.features.sql.program import CONSTANT
from scoreline.model.file import ModelFile
from scoreline.reading.rules import Reading
from scoreline.scoring.points_table import PointsTable
from scoreline.scoring.scorer import HistoryPlan, apart
from scoreline.scoring.sql.card_points import GUIDE, PlainWriter, card_points
from scoreline.scoring.sql.member_scores import model_scores
from scoreline.scoring.sql.related_query import RelatedQuery, SqlTable
from scoreline.scoring.sql.result_columns import (
    forecast_of,
    reason_columns,
    result_columns,
    warning_sql,
    why_no_reasons,
)
from scoreline.scoring.sql.source import read_column
from scoreline.scoring.sql.writer import Writer

# PostgreSQL keeps the first 63 bytes of a name, so two long names can become one.
POSTGRES_BYTES = 63
_HASH_DIGITS = 8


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
    table = table.within(dialect)
    # Without the alias, SQLite would take a column that the table lacks for a text.
    given = {name: f"source.{quote_name(column)}" for name, column in table.columns.items()}
    costs = file.policy.costs.per_case if file.policy.rule == "per_case" else Features()
    conditions, losses = file.policy.knock_outs.conditions, file.policy.lending.for_losses
    programs = (one.program for one in (file.history, file.features, costs, conditions, losses))
    steps = [step for program in programs for step in program.steps]
    named = {s.value for s in steps if s.operation == CONSTANT and isinstance(s.value, str)}
    related = RelatedQuery(dialect, query_plan(file).history, table.related, named)
    joined = related.joined(file.reading, table)
    rules = file.reading.only(set(file.required) - joined.columns.keys()).columns
    raw = {r.name: read_column(sql, given[r.name], r, file.reading.missing, named) for r in rules}
    raw |= {name: sql.name(column) for name, column in joined.columns.items()}
    featurized = raw | _features(sql, file.features, raw)
    values = {
        item.name: _input(sql, item, featurized[item.name], file.features)
        for item in file.champion.inputs
    }
    points = {}
    if card and isinstance(sql, PlainWriter):
        categories = (item for item in file.champion.inputs if item.type == "category")
        keys = {item.name: _keys(item, file.features) for item in categories}
        read = values | {name: featurized[name] for name in keys}
        points["points"], *scores = card_points(sql, card, read, keys)
    else:
        scores = _champion(sql, file, values)
    computed = _features(sql, costs, featurized) | _features(sql, conditions, featurized)
    exposure = featurized[file.task.exposure] if file.task.exposure else None
    forecast = forecast_of(sql, file.policy, _features(sql, losses, featurized), featurized)
    results = result_columns(sql, file, scores, computed, exposure, forecast) | points
    results |= reason_columns(sql, file, values, featurized, computed, results)
    for name, gauge in file.history.row_counts.items():
        results[name] = f"CAST(COALESCE({raw[gauge.name]}, 0) AS BIGINT)"
    results["warning"] = warning_sql(sql, file, values, featurized, forecast)
    results["model"] = sql.text(file.short_hash)
    ids = {apart(name, results): sql.name(given[name]) for name in file.ids if name in given}
    short = shortened(ids | results, dialect)
    outputs = {short.get(name, name): each for name, each in (ids | results).items()}
    return heading + joined.before(sql.select(outputs, joined.source)) + "\n"


def _features(sql: Writer, features: Features, columns: Mapping[str, str]) -> dict[str, str]:
    steps = [feature.step for feature in features.features]
    read = {
        name: f"FLOOR({columns[name]})" if kind == "date" else columns[name]
        for name, kind in features.program.columns(steps).items()
    }
    written = sql.run(features.program, steps, read)
    return {feature.name: sql.name(written[feature.step]) for feature in features.features}


def _input(sql: Writer, item: Input, column: str, features: Features) -> str:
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
    keys = _keys(item, features)
    sql.count(len(keys))
    branches = "".join(
        f" WHEN {sql.text(key)} THEN {sql.number(position)}" for position, key in enumerate(keys)
    )
    return sql.name(f"CASE {column}{branches} END" if keys else f"CAST(NULL AS {DOUBLE})")


def _keys(item: Input, features: Features) -> list[str]:
    """What a category's column holds for each of its levels."""
    for feature in features.features:
        if feature.name == item.name:
            by_label = {label: key for key, label in feature.labels.items()}
            return [by_label.get(level, level) for level in item.levels]
    return [category_key(level) for level in item.levels]


def _champion(sql: Writer, file: ModelFile, values: Mapping[str, str]) -> list[str]:
    """As `Ensemble.scores`."""
    mix = file.champion.mix
    members = [
        [
            sql.times(weight, score)
            for score in model_scores(sql, file.champion.members[name], values)
        ]
        for name, weight in mix.weights.items()
    ]
    return [
        sql.total([sql.number(shift), sql.times(mix.slope, sql.total(terms))])
        for shift, terms in zip(mix.shift, zip(*members, strict=True), strict=True)
    ]


def _heading(file: ModelFile, dialect: Dialect, table: QuerySource) -> str:
    """Names are written as JSON, so that none can end its comment."""
    model = f"{file.short_hash}, {json.dumps(file.champion.name)}"
    lines = [
        f"scoreline {VERSION}: the model {model}, for {dialect}.",
        *_column_lines(file.reading, dialect, table),
        *(
            line
            for name, one in table.related.items()
            for line in _column_lines(file.history.tables[name].reading, dialect, one)
        ),
        *filter(None, [file.policy.codes and why_no_reasons(file)]),
        *([GUIDE] if PointsTable.of(file.champion) else []),
    ]
    return "".join(f"-- {line}\n" for line in lines)


def _column_lines(reading: Reading, dialect: Dialect, table: QuerySource) -> list[str]:
    columns = table.within(dialect).columns
    return [
        f"It reads these columns of {json.dumps(table.name)}:",
        *(
            f"  {json.dumps(columns[rule.name], ensure_ascii=False)}: {rule.type}"
            + (", per cent" if rule.unit == "%" else "")
            for rule in reading.only(columns).columns
        ),
        *renaming_lines(table.renamed(dialect)),
    ]


def renaming_lines(renamed: Mapping[str, str]) -> list[str]:
    quoted = partial(json.dumps, ensure_ascii=False)
    title = "PostgreSQL cuts names at 63 bytes and would confuse these, so the table must rename:"
    lines = [f"  {quoted(long)} to {quoted(short)}" for long, short in renamed.items()]
    return [title, *lines] if lines else []
