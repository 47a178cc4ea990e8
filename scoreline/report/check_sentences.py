"""The words for each check and each kind of finding.

A sentence is a template for `str.format`. It can quote the finding's facts, its `figure` and its
`part`, the rows that it is about (`where`), the study's words (`w`) and its nouns. What follows a
colon names one of `_Writer`'s formats, or a set of alternatives in `_CHOICES`.
"""

import string
from dataclasses import asdict
from typing import Any, NamedTuple

from scoreline.assessment.checks import CheckResult, Checks, Counts, Finding, Grounds, Scope
from scoreline.decision import number_text
from scoreline.decision.number_text import capital, chance, figure, metric_label, span
from scoreline.report.wording import COMPARED, Words
from scoreline.statistics.metrics import METRICS


class Title(NamedTuple):
    text: str
    # The places on a page that hold the check's evidence. A star stands for its column.
    evidence: tuple[str, ...]
    # Its entry in diagnosis.py. Checks that share a cause are explained together.
    cause: str


_DRIFT, _PERIODS, _GROUPS = ("drift-table",), ("periods",), ("by-*",)
_MOVED = ("moved", "periods")
TITLES = {
    "quality.skill": Title("Better than guessing", ("champion", "back-test"), "skill"),
    "quality.test_gap": Title("Test against cross-validation", ("champion",), "decay"),
    "quality.decay": Title("Quality against training", ("back-test",), "decay"),
    "quality.train_gap": Title(
        "Training against cross-validation", ("figure-train_against_test",), "decay"
    ),
    "quality.rivals": Title("Against the other models", ("leaderboard",), "rival"),
    "decision.cut_off": Title("Use of the cut-off", ("decision",), "cut_off"),
    "benchmark.*": Title("Against {column:label}", ("benchmark-*",), "benchmark"),
    "outcomes.known": Title("Outcomes not yet known", ("back-test",), "unfinished"),
    "calibration.level": Title("Predicted against observed", ("calibration",), "level"),
    "calibration.slope": Title("Calibration slope", ("calibration",), "level"),
    "grades.back_test": Title("The grade furthest off", ("grade-test",), "level"),
    "grades.concentration": Title("Grade concentration", ("grade-test",), "grades"),
    "lifetime.horizons": Title("The later horizon furthest off", ("lifetime",), "ageing"),
    "lifetime.young": Title("The youngest {cases}, so far", ("lifetime",), "ageing"),
    "interval.coverage": Title("Prediction intervals", ("decision", "back-test"), "level"),
    "stability.score": Title("Stability of the score", _DRIFT, "drift"),
    "stability.approval": Title("Approval rate", _DRIFT, "drift"),
    "stability.inputs": Title("The least stable input", _DRIFT, "drift"),
    "stability.blanks": Title("Blank inputs", _DRIFT, "drift"),
    "stability.unseen": Title("Unseen categories", _DRIFT, "drift"),
    "stability.range": Title("Inputs far out of range", _DRIFT, "drift"),
    "stability.tables": Title("Related tables", _DRIFT, "drift"),
    "fairness.*.adverse_impact": Title("Adverse impact by {column:label}", _GROUPS, "fairness"),
    "fairness.*.errors": Title("Wrong decisions by {column:label}", _GROUPS, "fairness"),
    "fairness.*.calibration": Title("Calibration by {column:label}", _GROUPS, "group"),
    "fairness.*.proxies": Title("Proxies for {column:label}", _GROUPS, "fairness"),
    "fairness.*.older": Title("Ages of 62 and over, by {column:label}", ("why",), "age"),
    "segments.*.quality": Title("Quality by {column:label}", _GROUPS, "group"),
    "time.calibration": Title("The period furthest off", _PERIODS, "level"),
    "time.latest": Title("The latest periods", _PERIODS, "level"),
    "time.quality": Title("The weakest period", _PERIODS, "decay"),
    "time.unfinished": Title("Unfinished outcomes", _PERIODS, "unfinished"),
    "time.score": Title("The score's least stable period", _PERIODS, "drift"),
    "time.inputs": Title("The least stable input, in earlier periods", _MOVED, "drift"),
    "time.latest_approval": Title("Approval rate, in the latest period", _PERIODS, "drift"),
    "time.latest_inputs": Title("The least stable input, in the latest period", _MOVED, "drift"),
    "time.latest_blanks": Title("Blank inputs, in the latest period", _MOVED, "drift"),
    "time.latest_unseen": Title("Unseen categories, in the latest period", _MOVED, "drift"),
    "time.latest_range": Title("Inputs far out of range, in the latest period", _MOVED, "drift"),
}


class Wording(NamedTuple):
    # Without its full stop.
    text: str
    # What the check's figure and limits are of.
    measure: str = ""
    # Added if the finding counts against the model: where its figure is too high, and too low.
    meaning: str = ""
    if_low: str | None = None
    # Added if it is past a limit and does not count, in place of saying that it could be chance.
    excuse: str = ""


_QUALITY = "{where}, {metric:name} is {value:metric} against {expected:metric}"
_WORSE = "{metric:worsening}"
_OFF = ", so it is underpredicted", ", so it is overpredicted"
_GREW = ': "{band.label}" holds {band.actual:percent} of {cases}, up from {band.expected:percent}'
_INDEX = "has a stability index of {figure:fixed} {within}, against training"
_FALL = "{where}, the rate of {w.event_named} is {value:rate} against {expected:rate} before"
_UNFINISHED = ", and {is_thinned:sign}, so the latest outcomes may be unfinished"
_WRONGLY = 'the decision "{w.action}", against {expected:percent} where it is "{best}"'
_AGED = "if aged {older:age} than if aged {younger:age}"
_AGE_REMEDY = (
    ", so being 62 or over counts against a person. Set columns.monotone to {direction:monotone}, "
    "or add {column} to columns.protected"
)
SENTENCES = {
    "ranking": Wording("{where}, AUC is {auc:auc} and guessing gives 0.5", "", "{shown:skill}"),
    "gain": Wording(_QUALITY + " for always guessing the training average", "", "{shown:skill}"),
    "one_outcome": Wording("{where}, every {case} has the same {w.target}", "", "{shown:skill}"),
    "decay": Wording(
        _QUALITY + " {source:source}", _WORSE, ", so the model does measurably worse there"
    ),
    "too_good": Wording(
        _QUALITY + " {source:source}",
        _WORSE,
        ", so split.column seems to mark easier rows, and the test figure flatters the model",
    ),
    "overfit": Wording(
        "The model's {metric:name} is {expected:metric} on the rows that it learned from and "
        "{value:metric} in cross-validation",
        _WORSE,
        ", and worse again in the test rows, so the model may have learned noise",
        excuse="{borne_out:overfit}",
    ),
    "rival": Wording(
        "{where}, {metric:name} is {value:metric} for the champion and {expected:metric} for the "
        "best of the others, {part}",
        _WORSE,
        ", which is measurably better",
    ),
    "benchmark": Wording(
        "The model is {verdict:compared} {column:label}: {metric:name} is {value:metric} against "
        "{expected:metric}",
        _WORSE,
    ),
    "cut_off": Wording(
        '{where}, {has_rules:ruled}{value:percent} of {cases} get the decision "{w.action}", and '
        "{caught:percent} of those with {w.event_named}",
        "",
        ", so the cut-off is of no use",
    ),
    "rate": Wording(
        "{where}, the rate of {class_name:outcome} is {value:rate} against {expected:rate} "
        "predicted",
        "the gap as a share of {scale:scale}",
        *_OFF,
    ),
    "rate_by_age": Wording(
        "{where}, {value:rate} {is_young:young}have {w.any_event} within {age:time}, against "
        "{expected:rate} predicted",
        "the gap as a share of {scale:scale}",
        *_OFF,
    ),
    "mean": Wording(
        "{where}, {w.target} averages {value:amount} against {expected:amount} predicted",
        "the gap as a share of the typical error (RMSE)",
        *_OFF,
    ),
    "slope": Wording(
        "{where}, the calibration slope is {figure:z.2f} where 1 is ideal",
        "the slope",
        ", so the predictions of {w.target} are too cautious",
        ", so the predictions of {w.target} are too extreme",
    ),
    "negative_slope": Wording(
        "{where}, the calibration slope is {figure:fixed} where 1 is ideal",
        "the slope",
        ", so the predictions of {w.target} run backwards",
    ),
    "concentration": Wording(
        "The fullest grade, {grade}, holds {value:percent} of {cases}, and the concentration "
        "index is {figure:z.2f}",
        "the index",
        ", so the grades tell few {cases} apart",
    ),
    "coverage": Wording(
        "{where}, the prediction interval holds {w.target} for {figure:percent} of {cases}, and "
        "aims at {expected:percent}",
        "the share held",
        ", so it is too narrow",
    ),
    "score_psi": Wording("The score " + _INDEX, "the index", _GREW),
    "input_psi": Wording("The input {part:label} " + _INDEX, "the index", _GREW),
    "approval": Wording(
        "{where}, {value:percent} of {cases} {w.approval}, against {expected:percent} "
        "{source:source}",
        "the change as a share of the rarer decision",
    ),
    "blanks": Wording(
        "{where}, {part:label} is blank for {value:percent} of {cases}, where {expected:percent} "
        "was expected",
        "the change",
    ),
    "no_blanks": Wording(
        "{where}, no input is blank more or less often than in training", "the change"
    ),
    "unseen": Wording(
        "{where}, {part:label} has a category that training never saw for {value:percent} of "
        "{cases}, where {expected:percent} was expected",
        "the rise",
    ),
    "no_unseen": Wording("{where}, no input has more new categories than expected", "the rise"),
    "far": Wording("{where}, {message}", "the share far out"),
    "no_far": Wording("{where}, no number is far outside training's range", "the share far out"),
    "table": Wording("{message}", "the number of faults"),
    "sound_table": Wording('The table "{part}" is as training saw it', "the number of faults"),
    "impact": Wording(
        "{where}, {value:percent} of {cases} {w.approval}, which is {figure:ratio} times the "
        '{expected:percent} where it is "{best}"',
        "the ratio",
    ),
    "wrongly_flagged": Wording(
        "{where}, {value:percent} of {cases} without {w.event_named} still get " + _WRONGLY,
        "the difference",
    ),
    "wrongly_passed_over": Wording(
        "{where}, {value:percent} of {cases} with {w.event_named} still miss " + _WRONGLY,
        "the difference",
    ),
    "proxy": Wording(
        "The input that tells most about {column:label} is {part:label}, with an association of "
        "{figure:z.2f} out of 1",
        "the association",
        ", so the model can tell {column:label} without being given it",
    ),
    "age_score": Wording(
        "With their other inputs held, the odds of {w.event_named} that {cases} are given are "
        "{figure:higher} " + _AGED,
        "the rise in the odds",
        _AGE_REMEDY,
    ),
    "age_decision": Wording(
        "With their other inputs held, {figure:percent} more of all {cases} get the decision "
        '"{w.action}" ' + _AGED,
        "the difference",
        _AGE_REMEDY,
    ),
    "fall": Wording(_FALL, "the unexplained fall", _UNFINISHED),
    "predicted_fall": Wording(
        _FALL + " and {predicted:rate} predicted", "the unexplained fall", _UNFINISHED
    ),
    "unseen_events": Wording(
        "By the dates in {column:label}, about {figure:.0%} of the latest training {cases}' "
        "{events} have not had time to happen",
        "the share of {events} still to come",
        ", so their outcomes are unfinished",
    ),
    "waiting": Wording(
        "{where}, {figure:percent} of {approved_only:approved}{cases} have no outcome yet",
        "that share",
        ", so the back-tests rest on those that finished first, which may not be typical",
    ),
    # Why a check could not run.
    "few_outcomes": Wording("{where}, there are too few outcomes to measure {metric:name}"),
    "few_errors": Wording("{where}, there are too few {cases} to test the mean error"),
    "not_reached": Wording("{where}, too few {cases} were watched for {age:time}"),
    "few_groups": Wording("Too few groups of {column:label} are large enough to compare"),
    "small_group": Wording(
        "{where}, the {cases} are too few to judge", excuse=", and look to be past the limit"
    ),
    "few_training_rows": Wording("The training rows are too few to measure quality"),
    "no_slope": Wording("{where}, the {cases} are too few or too alike to fit a slope"),
    "none_favoured": Wording("No test {case} is {w.favoured}, so groups cannot be compared"),
    "none_younger": Wording("No {part:label} is under 62"),
    "flattered": Wording("The champion may have learned from the rows that measure it"),
    "no_outcomes": Wording("No row has an outcome, so the predictions cannot be tested"),
    "no_standard": Wording(
        "The model file holds no figure of the training rows to compare with: they were too few, "
        "or an older version wrote the file"
    ),
    "no_ranges": Wording("This model file holds no ranges to check. Train it again to add them"),
    "unjudged_table": Wording(
        'The table "{part}" cannot be judged: the cases are too few, or the model file does not '
        "describe it"
    ),
    # Notes on a monitored file.
    "skipped": Wording("{message}"),
    "sampled": Wording("Of {rows:,} rows, a random {used:,} were judged"),
    "no_weights": Wording("The file has no column {column}, so all its rows weigh the same"),
    "zero_weight": Wording("{rows:,} rows have a weight of 0, and were left out"),
    "no_exposure": Wording("{rows:,} rows have no {column} above 0, and were left out"),
    "referred": Wording("{rows:,} booked rows were not approved by the policy, and were left out"),
    "population": Wording(
        "The model was trained for a population where the {event} rate is {expected:g}, so the "
        "file is taken to be an even sample of that population"
    ),
    "no_target": Wording("The file has no column {w.task.target}, so only drift is checked"),
    "blank_outcomes": Wording("{rows:,} rows have a blank {w.task.target}"),
    "open_outcomes": Wording(
        "{rows:,} rows have a {w.task.target} that is not a final outcome: {labels:joined}"
    ),
    "young": Wording(
        "{rows:,} rows are too young for the first horizon, so they are judged by their age"
    ),
    "only_drift": Wording("No row has an outcome, so only drift is checked"),
    "approved_only": Wording("{lacks_declined:booked}, so only approved {cases} are back-tested"),
}
# Why a figure past the limit is only on watch.
_NOT_SURELY = ". That is past the limit, but not surely enough to fail"
_BOUND_TO = ". That is past the limit, but this is a move that cannot fail"
_NO_SKILL = ", so nothing shows that the model predicts {w.target}"
_CHOICES: dict[str, dict[Any, str]] = {
    "compared": dict(COMPARED),
    "skill": {
        "refuted": ", so the model does measurably worse than guessing there",
        "only_folds": ", so only cross-validation shows that the model beats guessing",
        "nothing": _NO_SKILL,
        "best_of_many": _NO_SKILL + ": of {tried:,} models tried, one would do this well by luck",
    },
    "source": {
        "folds": "in cross-validation",
        "approved_folds": "for approved {cases} in cross-validation",
        "refit": "on the rows that the model learned from",
        "all_rows": "in all the test rows",
        "all_periods": "over all periods",
    },
    "overfit": {
        True: ", which is no fault while the test rows bear out the latter",
        False: ", and the test rows are too few to bear out the latter",
    },
    "scale": {
        "prediction": "the predicted rate",
        "complement": "100% less the predicted rate",
        "floor": "half the overall rate",
    },
    "sign": {
        True: "fewer {cases} than usual have an outcome",
        False: "no trend explains such a collapse",
    },
    "monotone": {
        None: "decreasing for an age in years",
        "increasing": "{{{column}: increasing}}",
        "decreasing": "{{{column}: decreasing}}",
    },
    "ruled": {True: "where no rule decides, ", False: ""},
    "young": {True: "of the youngest {cases} ", False: "of {cases} "},
    "approved": {True: "approved ", False: ""},
    "booked": {
        True: "Few or no {cases} in the file are declined ones",
        False: "Declined {cases} have an outcome less often than approved ones",
    },
}


def worded(checks: Checks, words: Words, rows: str) -> Checks:
    """The checks with their text. `rows` names those assessed, such as "the test rows"."""
    return {name: _worded(check, words, rows) for name, check in checks.items()}


def counts_line(counts: Counts) -> str:
    judged = f"{counts['pass']} pass, {counts['watch']} to watch, {counts['fail']} fail"
    return f"Checks: {judged}, {counts['not_judged']} not judged."


def sentence(finding: Finding, words: Words, rows: str = "") -> str:
    text = _Writer(finding, words, rows).write(SENTENCES[finding.kind].text)
    return f"{text.removesuffix('.')}."


def _worded(check: CheckResult, words: Words, rows: str) -> CheckResult:
    grounds: Grounds = check.grounds
    finding, wording = grounds.finding, SENTENCES[grounds.finding.kind]
    write = _Writer(finding, words, rows).write
    text = write(wording.text + _ending(check, wording)) + _others(check) + "."
    if grounds.further:
        further = sentence(grounds.further, words, rows)
        text += f" Further off, but on weaker evidence: {further[0].lower()}{further[1:]}"
    about = _Writer(Finding("", {"column": check.column}), words, rows)
    title, measure = about.write(TITLES[check.kind].text), write(wording.measure)
    return check.model_copy(update={"title": title, "measure": measure, "sentence": text})


def _ending(check: CheckResult, wording: Wording) -> str:
    """What the status makes of the figure. It names the limit that the figure is really past."""
    grounds: Grounds = check.grounds
    limit, finding = grounds.limit, grounds.finding
    is_far = limit.distance(finding.figure) > (limit.fail or limit.watch)
    if check.status in ("watch", "fail"):
        is_low = wording.if_low is not None and finding.figure < limit.ideal
        meaning = (wording.if_low if is_low else wording.meaning) or ""
        if check.status == "watch" and grounds.earned != "not_judged" and is_far and limit.fail:
            return meaning + (_BOUND_TO if grounds.earned == "fail" else _NOT_SURELY)
        if meaning:
            return meaning
    if limit.is_passed_by(finding) and grounds.earned in ("pass", "not_judged"):
        past = "the limit" if is_far else "where watching starts"
        return wording.excuse or f", which is past {past} but could be chance"
    if check.status == "not_judged" and finding.measured:
        return ", on too few {cases} to rule out a breach of the limit"
    return wording.excuse if check.status == "pass" and limit.is_passed_by(finding) else ""


def _others(check: CheckResult) -> str:
    found = check.grounds.statuses
    alike, thin = found.count(check.status), found.count("not_judged")
    if check.status in ("watch", "fail"):
        which = "that fail" if check.status == "fail" else "to watch"
        return f" (the worst of {alike} {which})" if alike > 1 else ""
    return f" ({thin} of {len(found)} could not be judged)" if thin and found[1:] else ""


def _within(scope: Scope, words: Words, rows: str) -> str:
    ends = " to ".join(dict.fromkeys(scope.labels[:1] + scope.labels[-1:]))
    return {
        "all": f"in {rows}",
        "held_out": "in cross-validation",
        "grade": f"in grade {ends}",
        "group": f'where {words.label(scope.column)} is "{ends}"',
        "periods": f"in {ends}",
        "weeks": f"in the {'weeks' if scope.labels[1:] else 'week'} of {ends}",
    }[scope.kind]


class _Writer(string.Formatter):
    """Fills templates from one finding. Users' own text is only ever a value, so it stays as is."""

    def __init__(self, finding: Finding, words: Words, rows: str) -> None:
        within = _within(finding.scope, words, rows)
        self.words = words
        self.values: dict[str, Any] = asdict(words.nouns)
        self.values |= {"w": words, "within": within, "where": capital(within)}
        self.values |= {"figure": finding.figure, "part": finding.part, "shown": "nothing"}
        self.values |= finding.facts

    def write(self, template: str) -> str:
        return self.vformat(template, (), self.values)

    def format_field(self, value: Any, spec: str) -> str:
        if spec in _CHOICES:
            return self.write(_CHOICES[spec][value])
        if spec in ("rate", "percent", "fixed", "joined"):
            return getattr(number_text, spec)(value)
        own = getattr(self, f"_{spec}", None)
        return own(value) if own else format(value, spec)

    def _label(self, name: str) -> str:
        return self.words.label(name)

    def _time(self, age: float) -> str:
        return self.words.task.time_text(age)

    def _name(self, metric: str) -> str:
        return metric_label(metric)

    def _metric(self, value: float) -> str:
        return figure(self.values["metric"], value)

    def _amount(self, value: float) -> str:
        return number_text.amount(value, 4)

    def _worsening(self, metric: str) -> str:
        more = "shortfall" if METRICS[metric].direction > 0 else "excess"
        return f"the {more} in {metric_label(metric)}"

    def _auc(self, found: Any) -> str:
        interval = span(found.low, found.high, number_text.fixed)
        return number_text.fixed(found.value) + (f" ({interval})" if interval else "")

    def _outcome(self, class_name: str | None) -> str:
        words = self.words
        return words.event_named if class_name is None else f'{words.target} "{class_name}"'

    def _ratio(self, value: float) -> str:
        """A ratio just under the limit must not be shown as the limit."""
        return f"{value:.{4 if round(value, 9) < self.values['least'] <= round(value, 2) else 2}f}"

    def _higher(self, share: float) -> str:
        if round(share, 6) == 0:
            return "no higher"
        return f"{chance(abs(share))} {'higher' if share > 0 else 'lower'}"

    def _age(self, age: Any) -> str:
        if isinstance(age.age, str):
            return f'"{age.age}"'
        return f"about {age.age}" if age.is_rough else str(age.age)
