"""From scores to the columns that `scoreline score` writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from scoreline.core.inputs import Input
from scoreline.model.file import ModelFile
from scoreline.model.forecast import ARRAYS, LENDING_KEYS, Arithmetic, Forecast, Quantity
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.model.policy import COST_FN, COST_FP, TIE, Policy
from scoreline.model.reasons import CUT_OFF, MOST_REASONS, UNITS, ReasonCodes
from scoreline.scoring.scorer import class_values
from scoreline.scoring.shift_checks import BETWEEN_PHRASES, RangeCheck, WarningCause
from scoreline.scoring.sql.member_scores import design_column, looked_up, points_of
from scoreline.scoring.sql.writer import Writer, case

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
        ends = (end.text if isinstance(end, Symbol) else end for end in (low, high))
        return Symbol(sql, sql.clip(_written(sql, value), *ends))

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


def _forecast(sql: Writer, policy: Policy, featurized: Mapping[str, str]) -> Forecast:
    """As `Policy.forecast`."""
    math, elapsed = _arithmetic(sql), None
    computed = sql.features(policy.lending.for_losses, featurized)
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


class ResultColumns:
    """SQL by column, for the predictions, decisions, reasons and warnings."""

    def __init__(
        self, sql: Writer, file: ModelFile, featurized: Mapping[str, str], values: Mapping[str, str]
    ) -> None:
        """By input, `featurized` are as they were read, and `values` as the model sees them."""
        self._sql, self._file, self._policy = sql, file, file.policy
        self._featurized, self._values = featurized, values
        self._forecast = _forecast(sql, file.policy, featurized)
        conditions = sql.features(file.policy.knock_outs.conditions, featurized)
        # For each rule, in order: whether it is true.
        self._fired = [f"{condition} = 1" for condition in conditions.values()]
        self._classes = [
            sql.text(value) if isinstance(value, str) else str(value).upper()
            for value in class_values(file.task.classes).tolist()
        ]

    def predicted(self, scores: Sequence[str]) -> dict[str, str]:
        sql, task = self._sql, self._file.task
        if task.name != "multiclass":
            return self._binary(scores[0]) if task.name == "binary" else self._number(scores[0])
        chances = sql.softmax(scores)
        top = f"{sql.greatest(chances)} - {sql.number(TIE)}"
        likeliest = case(zip((f"{one} >= {top}" for one in chances), self._classes, strict=True))
        names = [f"probability_{name}" for name in task.classes]
        return {"prediction": likeliest, **dict(zip(names, chances, strict=True))}

    def _number(self, score: str) -> dict[str, str]:
        sql, column = self._sql, self._file.task.exposure
        if exposure := column and sql.bounded(self._featurized[column]):
            score = sql.name(case([(f"{exposure} >= 0", f"{sql.bounded(score)} * {exposure}")]))
        results = {"prediction": score}
        if interval := self._policy.interval:
            for name, offsets in (("lower", interval.lower), ("upper", interval.upper)):
                bound = f"{score} + {sql.interpolated(score, interval.knots, offsets)}"
                if interval.floor is not None and name == "lower":
                    bound = sql.clip(bound, low=interval.floor)
                results[name] = case([(f"{exposure} = 0", "0")], bound) if exposure else bound
        return results

    def _binary(self, score: str) -> dict[str, str]:
        sql, policy, (no, yes) = self._sql, self._policy, self._classes
        symbols = (Symbol(sql, sql.name(one)) for one in (score, sql.sigmoid(score)))
        ahead = {name: str(one) for name, one in self._forecast.columns(*symbols).items()}
        chance, cut_off = ahead["probability"], self._cut_off()
        flagged, decided = f"{chance} > {cut_off} + {sql.number(TIE)}", {}
        if policy.actions:
            decided = self._decided(chance, flagged)
            flagging = (name for name, flags in policy.actions.items() if flags)
            flagged = sql.among(decided["decision"], flagging)
        results = {"prediction": case([(flagged, yes)], no), "probability": chance}
        results |= ({CUT_OFF: cut_off} if policy.cut_off_reason else {}) | decided
        if grades := policy.grades:
            names = [sql.text(name) for name in grades.names]
            results["grade"] = sql.stepwise(chance, (grades.edges + TIE).tolist(), names)
        if points := self._file.champion.points:
            results["points"] = f"CAST({points_of(sql, points, score)} AS BIGINT)"
        return results | ahead

    def _cut_off(self) -> str:
        """As `break_even` of `Costs.of`, where each case has its own."""
        sql, policy = self._sql, self._policy
        if policy.rule != "per_case":
            return sql.number(policy.threshold)
        costs = sql.features(policy.costs.per_case, self._featurized)
        missed, false_alarm = (
            sql.clip(f"COALESCE({costs[name]}, {sql.number(typical)})", low=0)
            if name in costs
            else sql.name(sql.number(typical))
            for name, typical in ((COST_FN, policy.costs.fn), (COST_FP, policy.costs.fp))
        )
        return f"COALESCE({false_alarm} / NULLIF({sql.total([missed, false_alarm])}, 0), 1)"

    def _decided(self, chance: str, above: str) -> dict[str, str]:
        """As `Policy.verdicts`: the rules, and then the bands. `above` is true past the cut-off."""
        sql, policy, rules = self._sql, self._policy, self._policy.knock_outs.rules
        ladder = [sql.text(name) for name in policy.ladder]
        if policy.bands:
            by_score = sql.stepwise(chance, (policy.bands.edges + TIE).tolist(), ladder)
        else:
            by_score = case([(above, ladder[1])], ladder[0])
        decision = self._by_rule([sql.text(one.action) for one in rules], by_score)
        rule = self._by_rule([sql.text(one.name) for one in rules], "CAST(NULL AS TEXT)")
        return {"decision": sql.name(decision), "rule": rule}

    def _by_rule(self, results: Sequence[str], otherwise: str) -> str:
        """The result of the first rule that is true."""
        return case(zip(self._fired, results, strict=False), otherwise)

    def warning(self) -> str:
        """As `warning_column` of `RangeCheck.search`."""
        sql, check = self._sql, RangeCheck(self._file)
        tests = [(item.name, self._tests(check, item)) for item in check.inputs]
        if name := self._file.task.exposure:
            exposure = sql.bounded(self._featurized[name])
            tests.append((name, {WarningCause.NO_EXPOSURE: f"COALESCE({exposure}, -1) < 0"}))
        for name, is_past in self._forecast.extrapolated().items():
            test = is_past.text if isinstance(is_past, Symbol) else f"{int(is_past)} = 1"
            tests.append((name, {WarningCause.EXTRAPOLATED: test}))
        phrases = []
        for name, own in tests:
            texts = (sql.text(BETWEEN_PHRASES + cause.phrase(name)) for cause in own)
            phrases += [case(zip(own.values(), texts, strict=True), "''")] if own else []
        return f"SUBSTR({sql.joined(phrases)}, {len(BETWEEN_PHRASES) + 1})"

    def _tests(self, check: RangeCheck, item: Input) -> dict[WarningCause, str]:
        """The first that is true counts."""
        sql, value, tests = self._sql, self._values[item.name], {}
        if item.type == "category":
            read = self._featurized[item.name]
            tests[WarningCause.UNSEEN] = f"{value} IS NULL AND {read} IS NOT NULL"
        if item.name not in check.with_blanks:
            tests[WarningCause.BLANK] = f"{value} IS NULL"
        if fences := check.fences.get(item.name):
            value = sql.without(value, item.special)
            tiny = f"{value} <> 0 AND {sql.test(f'ABS({value})', '<', fences.least)}"
            ends = [sql.test(value, "<", fences.low), sql.test(value, ">", fences.high)]
            tests[WarningCause.FAR] = " OR ".join([*ends, tiny] if fences.least else ends)
        return tests

    def reasons(self, predicted: Mapping[str, str]) -> dict[str, str]:
        """As `ReasonCodes.ranked`. Nothing, where `why_no_reasons` has a cause."""
        sql, policy, codes = self._sql, self._policy, self._policy.codes
        if codes is None or why_no_reasons(self._file):
            return {}
        sentences = codes.sentences(policy.overriding_reasons)
        *places, last_resort = map(str, range(2 * len(codes.inputs), len(sentences)))
        override = self._override(places, predicted["probability"])
        ranked = _ranked(sql, self._reason_keys(codes, places, override), codes.span)
        alone = [f"COALESCE({ranked[0]}, {last_resort})", *ranked[1:]]
        adverse = f"{sql.name(predicted['prediction'])} = {self._classes[policy.adverse]}"
        texts = {str(at): sql.text(one.text) for at, one in enumerate(sentences)}
        short = {str(at): sql.text(one.code) for at, one in enumerate(sentences)}
        columns = {}
        for slot, (own, moved) in enumerate(zip(alone, [override, *ranked], strict=False), 1):
            place = sql.name(case([(adverse, case([(f"{override} < 0", own)], moved))]))
            columns[f"reason_{slot}"] = sql.recoded(place, texts)
            columns[f"code_{slot}"] = sql.recoded(place, short)
        return columns

    def _override(self, places: Sequence[str], chance: str) -> str:
        """As `Verdicts.override`, for adverse rows. `places` stand for the overriding reasons."""
        sql, policy, otherwise = self._sql, self._policy, "-1"
        if policy.cut_off_reason:
            favoured = sql.test(chance, "<=" if policy.adverse else ">", policy.threshold + TIE)
            otherwise = case([(favoured, places[-1])], "-1")
        return sql.name(self._by_rule(places, otherwise))

    def _reason_keys(self, codes: ReasonCodes, places: Sequence[str], override: str) -> list[str]:
        """What each code ranks by: 0 if the override has told it, and its shortfall from the least
        where nothing counts against the case."""
        sql, policy, values = self._sql, self._policy, self._values
        (model,) = self._file.champion.members.values()
        against = _against(sql, model, values, policy.adverse)
        cells = [
            self._featurized[one.name]
            if one.type == "category"
            else sql.without(values[one.name], one.special)
            for one in model.inputs
        ]
        shortfalls = [
            sql.name(f"{own} - {sql.number(least)}")
            for own, least in zip(against, policy.least_against or [], strict=True)
        ]
        usual, fallback = (_keys(sql, codes, own, cells) for own in (against, shortfalls))
        unexplained, keys = f"{override} < 0 AND {_greatest(sql, usual)} = 0", []
        for code, key, other in zip(codes.groups, usual, fallback, strict=True):
            overriding = zip(places, policy.overriding_reasons, strict=True)
            told = [(f"{override} = {place}", "0") for place, one in overriding if one.code == code]
            keys.append(sql.name(case([*told, (unexplained, other)], key)))
        return keys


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
            either = f"{is_blank} {blank} ELSE {usual} END"
            own.append(usual if usual == blank else sql.name(either))
            leaders.append(f"{own[-1]} * {span} + {span - 1 - 2 * at} - {is_blank} 1 ELSE 0 END")
        total, leader = sql.total(own), _greatest(sql, leaders)
        key = f"{total} * {span} + {_last_bits(leader, span)}"
        keys.append(sql.name(f"CASE WHEN {total} > 0 THEN {key} ELSE 0 END"))
    return keys


def _ranked(sql: Writer, keys: list[str], span: int) -> list[str]:
    """The sentence's position for each of the largest keys, or NULL."""
    tops = [_greatest(sql, keys)]
    while len(tops) < MOST_REASONS:
        lower = [f"CASE WHEN {key} < {tops[-1]} THEN {key} ELSE 0 END" for key in keys]
        tops.append(_greatest(sql, lower))
    return [
        sql.name(f"CASE WHEN {top} > 0 THEN {span - 1} - {_last_bits(top, span)} END")
        for top in tops
    ]


def _last_bits(key: str, span: int) -> str:
    """PostgreSQL has no remainder of doubles."""
    return f"({key} - FLOOR({key} / {span}) * {span})"


def _greatest(sql: Writer, values: Sequence[str]) -> str:
    """Of these and 0."""
    return sql.greatest([sql.name(sql.number(0)), *values])
