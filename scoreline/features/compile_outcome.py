"""Check and type `target.derive`, and work it out for the study's cases."""

from collections.abc import Mapping, Sequence

import pandas as pd
from sqlglot import exp

from scoreline.core.errors import UserError
from scoreline.core.schema import Params
from scoreline.features.compile_history import Sampled, case_time, make_scopes
from scoreline.features.features import Feature, Features, new_names
from scoreline.features.history import History
from scoreline.features.history_entry import Summary
from scoreline.features.outcome import Derived, Outcome
from scoreline.features.related.given_rows import Given
from scoreline.features.spans import Span
from scoreline.features.sql.parsing import Refused, parse
from scoreline.features.sql.program import Program
from scoreline.features.sql.scope import Scope
from scoreline.features.sql.summaries import Scopes, is_summary, read_summary
from scoreline.features.sql.translate import Translator, finished, refusing
from scoreline.features.sql.typed_columns import with_columns
from scoreline.features.sql.values import Builder, Type

_WHERE = "target.derive"


def derive_outcome(
    params: Params,
    frame: pd.DataFrame,
    headers: Mapping[str, str],
    related: Sequence[Sampled],
    given: Given,
) -> tuple[Outcome, Derived]:
    target, sql = params.target, str(params.target.derive)
    (name,) = new_names([target.column], None, "target.column", taken=frame.columns)
    scopes = make_scopes(frame, params.columns, headers, related)
    within = Span.parse(target.within, "target.within", scopes.has_dates) if target.within else None
    with refusing(_WHERE):
        tree, summaries = _without_summaries(parse(sql), scopes, within)
    later = History(
        summaries=tuple(summaries),
        program=scopes.own.build.program(),
        time=case_time(frame, params.columns, headers, None, _WHERE) if summaries else "",
        time_type="date" if scopes.has_dates else "number",
        related=tuple(one.table for one in related),
        ahead=True,
    )
    # What a summary of categories can be compared with shows only in its values.
    frame = with_columns(frame, later.computed(frame, given))
    scope = Scope(Builder(Program()), frame, scopes.own.special, headers)
    with refusing(_WHERE):
        wanted: Type = "category" if target.task in ("binary", "multiclass") else "number"
        result = finished(scope.build, Translator(scope, _WHERE)(tree), wanted)[1]
    feature = Feature(name=name, sql=sql, **dict(result))
    formula = Features(features=(feature,), program=scope.build.program())
    outcome = Outcome(formula=formula, later=later.only(formula.sources([name])), within=within)
    return outcome, outcome.finish(frame, len(frame), given)


def _without_summaries(
    tree: exp.Expr, scopes: Scopes, within: Span | None
) -> tuple[exp.Expr, list[Summary]]:
    """The expression with a column in place of each summary of related rows; and those."""
    summaries: dict[str, Summary] = {}

    def replaced(node: exp.Expr) -> exp.Expr:
        if not (is_summary(node) and scopes.named_in(node)):
            return node
        # Its own text is a name that no column has, and that reads well in a message.
        name = node.sql("duckdb", normalize_functions=False)
        fields = read_summary(scopes, node.copy(), _WHERE)
        if fields["size"] is not None:
            raise Refused(f"{name} may have no window of its own. Give that in target.within.")
        if within is None or not within.size:
            raise UserError(
                f"params.yaml: target.derive looks at {fields['table']}, so it needs "
                "target.within: how long after the case its rows count, such as 12 months."
            )
        window = {"size": within.size, "unit": within.unit}
        summaries[name] = Summary(name=name, sql=name, **fields | window)
        return exp.column(name, quoted=True)

    tree = tree.transform(replaced)
    if stray := scopes.named_in(tree):
        table = min(stray)
        raise Refused(
            f"{table} has many rows for a case, so put its columns in a summary, such as "
            f"max({table}.days_late) >= 90 or count({table}.*) > 0."
        )
    return tree, list(summaries.values())
