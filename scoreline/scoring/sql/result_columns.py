"""From scores to the columns that `scoreline score` writes."""

from collections.abc import Mapping, Sequence

import numpy as np

from scoreline.core.inputs import Input
from scoreline.core.tasks import sigmoid
from scoreline.model.file import ModelFile
from scoreline.model.forecast import Forecast, within_bounds
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.model.policy import COST_FN, COST_FP, TIE, Policy
from scoreline.model.reasons import CUT_OFF, UNITS
from scoreline.scoring.scorer import class_values
from scoreline.scoring.shift_checks import BETWEEN_PHRASES, warning_masks
from scoreline.scoring.sql.member_scores import design_column, looked_up, points_of
from scoreline.scoring.sql.symbols import symbol, written
from scoreline.scoring.sql.writer import Writer, case


def _forecast(sql: Writer, policy: Policy, featurized: Mapping[str, str]) -> Forecast:
    """As `Policy.forecast`."""
    computed, elapsed = sql.features(policy.lending.for_losses, featurized), None
    loan = within_bounds({name: symbol(sql, value) for name, value in computed.items()})
    if policy.elapsed:
        age = sql.bounded(featurized[policy.elapsed])
        shown = f"COALESCE(CAST({age} AS TEXT), 'blank')"
        stop = sql.failure(f"{policy.elapsed} must be 0 or more, but is ", shown)
        elapsed = symbol(sql, f"CASE WHEN {age} >= 0 THEN {age} ELSE {stop} END")
    return Forecast(policy.timing, loan, elapsed)


class ResultColumns:
    """SQL by column, for the predictions, decisions, reasons and warnings."""

    def __init__(
        self, sql: Writer, file: ModelFile, featurized: Mapping[str, str], values: Mapping[str, str]
    ) -> None:
        """By input, `featurized` are as they were read, and `values` as the model sees them."""
        self._sql, self._file, self._policy = sql, file, file.policy
        self._featurized, self._values = featurized, values
        self._forecast = _forecast(sql, file.policy, featurized)
        self._exposure = None
        if file.task.exposure:
            given = sql.bounded(featurized[file.task.exposure])
            self._exposure = symbol(sql, case([(f"{given} >= 0", given)]))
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
        sql, exposure = self._sql, self._exposure
        prediction = score if exposure is None else f"{sql.bounded(score)} * {exposure}"
        columns = self._policy.with_bounds(symbol(sql, prediction), exposure)
        return {name: str(column) for name, column in columns.items()}

    def _binary(self, score: str) -> dict[str, str]:
        sql, policy, (no, yes) = self._sql, self._policy, self._classes
        symbols = symbol(sql, score), symbol(sql, str(sigmoid(symbol(sql, score))))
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
        """As `warning_column` of `cell_warnings`."""
        sql, file = self._sql, self._file
        values = {name: symbol(sql, value) for name, value in self._values.items()}
        unseen = {
            item.name: np.isnan(values[item.name]) & ~self._is_blank(item)
            for item in file.champion.inputs
            if item.type == "category"
        }
        masks = warning_masks(file, values, unseen, self._exposure, self._forecast.extrapolated())
        phrases = [
            case([(written(sql, mask), sql.text(BETWEEN_PHRASES + cause.phrase(name)))], "''")
            for (name, cause), mask in masks.items()
        ]
        return f"SUBSTR({sql.joined(phrases)}, {len(BETWEEN_PHRASES) + 1})"

    def _is_blank(self, item: Input) -> np.ndarray:
        """As `blank_inputs`."""
        cell = (self._featurized if item.type == "category" else self._values)[item.name]
        return np.isnan(symbol(self._sql, self._sql.without(cell, item.special)))

    def reasons(self, predicted: Mapping[str, str]) -> dict[str, str]:
        """Nothing, where `why_no_reasons` has a cause."""
        sql, policy, codes = self._sql, self._policy, self._policy.codes
        if codes is None or why_no_reasons(self._file):
            return {}
        (model,) = self._file.champion.members.values()
        against = [symbol(sql, one) for one in _against(sql, model, self._values, policy.adverse)]
        blank, first = [self._is_blank(item) for item in model.inputs], policy.overriding_reasons
        override = symbol(sql, self._override(predicted["probability"]))
        ranked = codes.ranked(against, policy.least_against or [], blank, override, first)
        adverse = f"{sql.name(predicted['prediction'])} = {self._classes[policy.adverse]}"
        texts = {str(at): sql.text(one.text) for at, one in enumerate(codes.sentences(first))}
        short = {str(at): sql.text(one.code) for at, one in enumerate(codes.sentences(first))}
        columns = {}
        for slot, found in enumerate(ranked, 1):
            place = sql.name(case([(adverse, str(found))]))
            columns[f"reason_{slot}"] = sql.recoded(place, texts)
            columns[f"code_{slot}"] = sql.recoded(place, short)
        return columns

    def _override(self, chance: str) -> str:
        """As `Verdicts.override`, for adverse rows."""
        sql, policy, otherwise = self._sql, self._policy, "-1"
        places = [str(place) for place in range(len(policy.overriding_reasons))]
        if policy.cut_off_reason:
            favoured = sql.test(chance, "<=" if policy.adverse else ">", policy.threshold + TIE)
            otherwise = case([(favoured, places[-1])], "-1")
        return self._by_rule(places, otherwise)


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
            bins = [design_column(sql, column, values) for column in columns]
            shares = part.weight * (table.values - table.mean)[..., 0] / len(columns)
            share = sql.name(looked_up(sql, bins, shares))
            for column in columns:
                terms[column.input].append(share)
    units = UNITS if adverse else -UNITS
    return [f"FLOOR({sql.times(units, sql.total(own))} + 0.5)" for own in terms.values()]
