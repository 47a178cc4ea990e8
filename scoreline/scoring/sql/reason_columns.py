"""`ReasonCodes.ranked` as SQL, for a champion that is a sum of look-up tables."""

from collections.abc import Mapping, Sequence

from scoreline.model.file import ModelFile
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.model.policy import TIE, Policy
from scoreline.model.reasons import MOST_REASONS, UNITS, ReasonCodes
from scoreline.scoring.sql.member_scores import design_column, looked_up
from scoreline.scoring.sql.result_columns import by_rule, class_literals
from scoreline.scoring.sql.writer import Writer

# SQLite's functions take at most 100 arguments, in older releases.
_ARGUMENTS = 100


def why_no_reasons(file: ModelFile) -> str | None:
    """Why a query cannot give this model's reasons, if it cannot."""
    if file.policy.codes is None:
        return "The query gives no reasons, since the model has no codes. Set columns.reasons."
    model, *others = file.champion.members.values()
    forms = [part.form for part in model.parts]
    if not others and all(isinstance(form, Additive) and not form.products for form in forms):
        return None
    return (
        "The query gives no reason codes: it reads them off look-up tables, and this champion is "
        "not one set of such tables. Use `scoreline score --reasons`, or name a scorecard or "
        "glassbox model in select.champion."
    )


def reason_columns(
    sql: Writer,
    file: ModelFile,
    values: Mapping[str, str],
    featurized: Mapping[str, str],
    computed: Mapping[str, str],
    results: Mapping[str, str],
) -> dict[str, str]:
    """Nothing, where `why_no_reasons` has a cause. `computed` is as for `result_columns`, and
    `results` are what that gives."""
    policy, codes, overriding = file.policy, file.policy.codes, file.policy.overriding_reasons
    if codes is None or why_no_reasons(file):
        return {}
    (model,) = file.champion.members.values()
    against = _against(sql, model, values, policy.adverse)
    cells = [
        featurized[i.name] if i.type == "category" else sql.without(values[i.name], i.special)
        for i in model.inputs
    ]
    sentences = codes.sentences(overriding)
    *places, last_resort = map(str, range(2 * len(codes.inputs), len(sentences)))
    override = _override(sql, policy, places, computed, results["probability"])
    shortfalls = [
        sql.name(f"{own} - {sql.number(least)}")
        for own, least in zip(against, policy.least_against or [], strict=True)
    ]
    usual, fallback = (_keys(sql, codes, own, cells) for own in (against, shortfalls))
    unexplained = f"{override} < 0 AND {_greatest(sql, usual)} = 0"
    keys = []
    for code, key, other in zip(codes.groups, usual, fallback, strict=True):
        same = [place for place, one in zip(places, overriding, strict=True) if one.code == code]
        told = f" WHEN {override} IN ({', '.join(same)}) THEN 0" if same else ""
        keys.append(sql.name(f"CASE{told} WHEN {unexplained} THEN {other} ELSE {key} END"))
    ranked = _ranked(sql, keys, codes.span)
    alone = [f"COALESCE({ranked[0]}, {last_resort})", *ranked[1:]]
    adverse = f"{sql.name(results['prediction'])} = {class_literals(sql, file)[policy.adverse]}"
    columns = {}
    for slot, (own, moved) in enumerate(zip(alone, [override, *ranked], strict=False), 1):
        chosen = f"CASE WHEN {override} < 0 THEN {own} ELSE {moved} END"
        place = sql.name(f"CASE WHEN {adverse} THEN {chosen} END")
        columns[f"reason_{slot}"] = _text_at(sql, place, [one.text for one in sentences])
        columns[f"code_{slot}"] = _text_at(sql, place, [one.code for one in sentences])
    return columns


def _override(
    sql: Writer, policy: Policy, places: Sequence[str], computed: Mapping[str, str], chance: str
) -> str:
    """As `Verdicts.override`, for adverse rows. `places` stand for the overriding reasons."""
    conditions = [computed[name] for name in policy.knock_outs.conditions.names]
    otherwise = "-1"
    if policy.cut_off_reason:
        favoured = sql.test(chance, "<=" if policy.adverse else ">", policy.threshold + TIE)
        otherwise = f"CASE WHEN {favoured} THEN {places[-1]} ELSE -1 END"
    return sql.name(by_rule(conditions, places[: len(conditions)], otherwise))


def _against(sql: Writer, model: Model, values: Mapping[str, str], adverse: bool) -> list[str]:
    """As `counted_against`."""
    terms: dict[str, list[str]] = {item.name: [] for item in model.inputs}
    for part in model.parts:
        for table in part.form.tables if isinstance(part.form, Additive) else []:
            columns = [part.columns[position] for position in table.columns]
            bins = [design_column(sql, column, values[column.input]) for column in columns]
            shares = part.weight * (table.values - table.mean)[..., 0] / len(columns)
            share = sql.name(looked_up(sql, bins, shares))
            for column in columns:
                terms[column.input].append(share)
    units = UNITS if adverse else -UNITS
    return [sql.name(f"FLOOR({sql.times(units, sql.total(own))} + 0.5)") for own in terms.values()]


def _keys(
    sql: Writer, codes: ReasonCodes, against: Sequence[str], cells: Sequence[str]
) -> list[str]:
    """As `ReasonCodes._keys`."""
    keys, span = [], codes.span
    for group in codes.groups.values():
        own, leaders = [], []
        for at in dict.fromkeys(place // 2 for place in group):
            usual, blank = (against[at] if 2 * at + k in group else "0" for k in (0, 1))
            is_blank = f"CASE WHEN {cells[at]} IS NULL THEN"
            own.append(
                usual if usual == blank else sql.name(f"{is_blank} {blank} ELSE {usual} END")
            )
            leaders.append(f"{own[-1]} * {span} + {span - 1 - 2 * at} - {is_blank} 1 ELSE 0 END")
        total, leader = sql.total(own), _greatest(sql, leaders)
        key = f"{total} * {span} + {_last_bits(leader, span)}"
        keys.append(sql.name(f"CASE WHEN {total} > 0 THEN {key} ELSE 0 END"))
    return keys


def _ranked(sql: Writer, keys: list[str], span: int) -> list[str]:
    """The sentence's position for each of the largest keys, or NULL."""
    tops = [_greatest(sql, keys)]
    while len(tops) < MOST_REASONS:
        tops.append(
            _greatest(sql, [f"CASE WHEN {k} < {tops[-1]} THEN {k} ELSE 0 END" for k in keys])
        )
    return [
        sql.name(f"CASE WHEN {top} > 0 THEN {span - 1} - {_last_bits(top, span)} END")
        for top in tops
    ]


def _last_bits(key: str, span: int) -> str:
    """PostgreSQL has no remainder of doubles."""
    return f"({key} - FLOOR({key} / {span}) * {span})"


def _greatest(sql: Writer, values: Sequence[str]) -> str:
    """Of these and 0."""
    top = sql.name(sql.number(0))
    for start in range(0, len(values), _ARGUMENTS - 1):
        top = sql.greatest([top, *values[start : start + _ARGUMENTS - 1]])
    return top


def _text_at(sql: Writer, place: str, texts: Sequence[str]) -> str:
    sql.count(len(texts))
    branches = "".join(f" WHEN {at} THEN {sql.text(text)}" for at, text in enumerate(texts))
    return f"CASE {place}{branches} END"
