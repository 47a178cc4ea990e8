"""From scores to the columns that `scoreline score` writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import isinf

from scoreline.core.inputs import Input
from scoreline.model.file import ModelFile
from scoreline.model.forecast import ARRAYS, LENDING_KEYS, Arithmetic, Forecast, Quantity
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.model.policy import COST_FN, COST_FP, TIE, Policy
from scoreline.model.reasons import CUT_OFF, MOST_REASONS, UNITS, ReasonCodes
from scoreline.model.reference import Fences
from scoreline.scoring.scorer import class_values
from scoreline.scoring.shift_checks import BETWEEN_PHRASES, RangeCheck, WarningCause
from scoreline.scoring.sql.member_scores import design_column, looked_up, points_of
from scoreline.scoring.sql.writer import Writer

# `Forecast` as SQL: its formulas are run on terms that write themselves down.


def _operator(template: str) -> Callable[["Symbol", Quantity], "Symbol"]:
    return lambda own, other: Symbol(own.sql, template.format(own, _written(own.sql, other)))


@dataclass(frozen=True)
class Symbol:
    """SQL for a number, or for a condition, that takes Python's operators."""

    sql: Writer
    text: str

    __add__ = __radd__ = _operator("({} + {})")
    __mul__ = __rmul__ = _operator("({} * {})")
    __sub__, __rsub__ = _operator("({} - {})"), _operator("({1} - {0})")
    __truediv__, __rtruediv__ = _operator("({} / {})"), _operator("({1} / {0})")
    __lt__, __gt__ = _operator("{} < {}"), _operator("{} > {}")

    def __str__(self) -> str:
        return self.text


def _written(sql: Writer, value: Quantity) -> str:
    return value.text if isinstance(value, Symbol) else sql.number(float(value))


def _arithmetic(sql: Writer) -> Arithmetic:
    def keep(value: Quantity) -> Quantity:
        return Symbol(sql, sql.name(value.text)) if isinstance(value, Symbol) else value

    def call(name: str, write: Callable[[str], str]) -> Callable[[Quantity], Quantity]:
        on_number = getattr(ARRAYS, name)
        return lambda x: (
            Symbol(sql, write(x.text)) if isinstance(x, Symbol) else float(on_number(x))
        )

    def clip(value: Quantity, low: Quantity, high: Quantity) -> Quantity:
        if not any(isinstance(one, Symbol) for one in (value, low, high)):
            return float(min(max(value, low), high))
        kept, text = _written(sql, keep(value)), ""
        for sign, end in (("<", low), (">", high)):
            if isinstance(end, Symbol) or not isinf(end):
                text += " WHEN {0} {1} {2} THEN {2}".format(kept, sign, _written(sql, keep(end)))
        return keep(Symbol(sql, f"CASE{text} ELSE {kept} END"))

    def where(test: Quantity, then: Quantity, otherwise: Quantity) -> Quantity:
        if not isinstance(test, Symbol):
            return keep(then if test else otherwise)
        chosen = f"WHEN {test} THEN {_written(sql, then)} ELSE {_written(sql, otherwise)}"
        return keep(Symbol(sql, f"CASE {chosen} END"))

    return Arithmetic(
        exp=call("exp", sql.exp),
        log=call("log", "LN({})".format),
        floor=call("floor", "FLOOR({})".format),
        clip=clip,
        where=where,
        total=lambda terms: Symbol(sql, f"({' + '.join(_written(sql, one) for one in terms)})"),
        keep=keep,
    )


def forecast_of(
    sql: Writer, policy: Policy, computed: Mapping[str, str], featurized: Mapping[str, str]
) -> Forecast:
    """As `Policy.forecast`. `computed` holds the expressions of `Lending.for_losses`."""
    math, elapsed = _arithmetic(sql), None
    loan = {
        key: math.clip(Symbol(sql, computed[f"_{key}"]), *bounds)
        for key, bounds in LENDING_KEYS.items()
        if f"_{key}" in computed
    }
    if policy.elapsed:
        age = sql.bounded(featurized[policy.elapsed])
        shown = f"COALESCE(CAST({age} AS TEXT), 'blank')"
        stop = sql.failure(f"{policy.elapsed} must be 0 or more, but is ", shown)
        elapsed = Symbol(sql, sql.name(f"CASE WHEN {age} >= 0 THEN {age} ELSE {stop} END"))
    return Forecast(policy.timing, loan, elapsed, math)


# Predictions and decisions.


def _decision(
    sql: Writer, policy: Policy, conditions: Sequence[str], chance: str, above: str
) -> tuple[str, dict[str, str]]:
    """`Policy.verdicts` as SQL: the rules in order, and then the bands.

    `above` is true past the cut-off, and each of `conditions` is 1 where its rule is true.
    It gives the condition for a flag, and the columns `decision` and `rule` if there are any.
    """
    if not policy.actions:
        return above, {}
    rules, names = policy.knock_outs.rules, [sql.text(name) for name in policy.ladder]
    if policy.bands:
        by_score = sql.stepwise(chance, (policy.bands.edges + TIE).tolist(), names)
    else:
        by_score = f"CASE WHEN {above} THEN {names[1]} ELSE {names[0]} END"
    decision = sql.name(by_rule(conditions, [sql.text(one.action) for one in rules], by_score))
    rule = by_rule(conditions, [sql.text(one.name) for one in rules], "CAST(NULL AS TEXT)")
    flagging = ", ".join(sql.text(name) for name, flags in policy.actions.items() if flags)
    return f"{decision} IN ({flagging})", {"decision": decision, "rule": rule}


def by_rule(conditions: Sequence[str], results: Sequence[str], otherwise: str) -> str:
    """The result of the first rule that is true."""
    pairs = zip(conditions, results, strict=True)
    branches = "".join(f" WHEN {condition} = 1 THEN {result}" for condition, result in pairs)
    return f"CASE{branches} ELSE {otherwise} END" if branches else otherwise


def result_columns(
    sql: Writer,
    file: ModelFile,
    scores: Sequence[str],
    computed: Mapping[str, str],
    exposure: str | None,
    forecast: Forecast,
) -> dict[str, str]:
    """SQL by column. `computed` holds the policy's expressions: costs and rules' conditions."""
    if file.task.name == "regression":
        return _regression(sql, file.policy, scores[0], exposure)
    classes = class_literals(sql, file)
    if file.task.name == "binary":
        score, chance = (Symbol(sql, sql.name(x)) for x in (scores[0], sql.sigmoid(scores[0])))
        ahead = {name: str(one) for name, one in forecast.columns(score, chance).items()}
        return _binary(sql, file, classes, scores[0], ahead["probability"], computed) | ahead
    chances = sql.softmax(scores)
    top = sql.greatest(chances)
    branches = "".join(
        f" WHEN {chance} >= {top} - {sql.number(TIE)} THEN {name}"
        for chance, name in zip(chances, classes, strict=True)
    )
    names = [f"probability_{name}" for name in file.task.classes]
    return {"prediction": f"CASE{branches} END", **dict(zip(names, chances, strict=True))}


def class_literals(sql: Writer, file: ModelFile) -> list[str]:
    return [
        sql.text(value) if isinstance(value, str) else str(value).upper()
        for value in class_values(file.task.classes).tolist()
    ]


def _regression(sql: Writer, policy: Policy, score: str, exposure: str | None) -> dict[str, str]:
    if exposure is not None:
        exposure = sql.bounded(exposure)
        score = sql.name(f"CASE WHEN {exposure} >= 0 THEN {sql.bounded(score)} * {exposure} END")
    results = {"prediction": score}
    if interval := policy.interval:
        for name, offsets in (("lower", interval.lower), ("upper", interval.upper)):
            bound = f"{score} + {sql.interpolated(score, interval.knots, offsets)}"
            if interval.floor is not None and name == "lower":
                bound = sql.clip(bound, low=interval.floor)
            if exposure is not None:
                bound = f"CASE WHEN {exposure} = 0 THEN 0 ELSE {bound} END"
            results[name] = bound
    return results


def _binary(
    sql: Writer,
    file: ModelFile,
    classes: Sequence[str],
    score: str,
    chance: str,
    computed: Mapping[str, str],
) -> dict[str, str]:
    policy = file.policy
    cut_off = _threshold(sql, policy, computed)
    above = f"{chance} > {cut_off} + {sql.number(TIE)}"
    conditions = [computed[name] for name in policy.knock_outs.conditions.names]
    flagged, decided = _decision(sql, policy, conditions, chance, above)
    results = {
        "prediction": f"CASE WHEN {flagged} THEN {classes[1]} ELSE {classes[0]} END",
        "probability": chance,
        **({CUT_OFF: cut_off} if policy.cut_off_reason else {}),
        **decided,
    }
    if grades := policy.grades:
        names = [sql.text(name) for name in grades.names]
        results["grade"] = sql.stepwise(chance, (grades.edges + TIE).tolist(), names)
    if points := file.champion.points:
        results["points"] = f"CAST({points_of(sql, points, score)} AS BIGINT)"
    return results


def _threshold(sql: Writer, policy: Policy, costs: Mapping[str, str]) -> str:
    """As `break_even` of `Costs.of`, where each case has its own."""
    if policy.rule != "per_case":
        return sql.number(policy.threshold)
    missed, false_alarm = (
        sql.clip(f"COALESCE({costs[name]}, {sql.number(typical)})", low=0)
        if name in costs
        else sql.name(sql.number(typical))
        for name, typical in ((COST_FN, policy.costs.fn), (COST_FP, policy.costs.fp))
    )
    both = sql.total([missed, false_alarm])
    return f"COALESCE({false_alarm} / NULLIF({both}, 0), 1)"


# Each row's `warning`, as `scoring.cell_warnings` writes it.


def warning_sql(
    sql: Writer,
    file: ModelFile,
    values: Mapping[str, str],
    featurized: Mapping[str, str],
    forecast: Forecast,
) -> str:
    """By input, `values` are as the model sees them, and `featurized` as they were read."""
    check, phrases = RangeCheck(file), []
    for item in check.inputs:
        tests = _tests(sql, check, item, values[item.name], featurized[item.name])
        branches = "".join(
            f" WHEN {test} THEN {sql.text(BETWEEN_PHRASES + cause.phrase(item.name))}"
            for cause, test in tests.items()
        )
        phrases += [f"CASE{branches} ELSE '' END"] if tests else []
    if name := file.task.exposure:
        phrase = sql.text(BETWEEN_PHRASES + WarningCause.NO_EXPOSURE.phrase(name))
        phrases.append(f"CASE WHEN {sql.bounded(featurized[name])} >= 0 THEN '' ELSE {phrase} END")
    for name, is_past in forecast.extrapolated().items():
        phrase = sql.text(BETWEEN_PHRASES + WarningCause.EXTRAPOLATED.phrase(name))
        if isinstance(is_past, Symbol):
            phrases.append(f"CASE WHEN {is_past} THEN {phrase} ELSE '' END")
        elif is_past:
            phrases.append(phrase)
    return f"SUBSTR({sql.joined(phrases)}, {len(BETWEEN_PHRASES) + 1})"


def _tests(
    sql: Writer, check: RangeCheck, item: Input, value: str, read: str
) -> dict[WarningCause, str]:
    """The first that is true counts."""
    tests = {}
    if item.type == "category":
        tests[WarningCause.UNSEEN] = f"{value} IS NULL AND {sql.name(read)} IS NOT NULL"
    if item.name not in check.with_blanks:
        tests[WarningCause.BLANK] = f"{value} IS NULL"
    if fences := check.fences.get(item.name):
        tests[WarningCause.FAR] = _far(sql, fences, sql.without(value, item.special))
    return tests


def _far(sql: Writer, fences: Fences, value: str) -> str:
    tiny = f"{value} <> 0 AND {sql.test(f'ABS({value})', '<', fences.least)}"
    ends = [sql.test(value, "<", fences.low), sql.test(value, ">", fences.high)]
    return " OR ".join([*ends, tiny] if fences.least else ends)


# `ReasonCodes.ranked` as SQL, for a champion that is a sum of look-up tables.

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
