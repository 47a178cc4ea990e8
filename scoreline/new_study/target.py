"""What kind of outcome the target is, and which of its labels is the event."""

import re

import numpy as np
import pandas as pd

from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.columns.vocabulary import says, says_only, starts_with
from scoreline.core.errors import UserError, listing
from scoreline.core.names import NO, YES, category_key, column_key
from scoreline.core.schema import Label, TaskName
from scoreline.core.tasks import shape_of
from scoreline.leakage.censoring import why_follow_up
from scoreline.new_study.survey import AS_A_RULE, Survey
from scoreline.statistics.metrics import ranking_metric, suited_metric

# Whole numbers with more values than this are a quantity.
_CLASSES = 10
# A count has no top, so its highest value is rare: at most this share of the rows, or this many.
_RARE_SHARE, _RARE_ROWS = 0.02, 3
# Bad outcomes are seldom the commoner ones. Within this of a half, neither label is the rarer.
_EVEN = 0.05
# The least share of the events that the first horizon should hold.
_EARLY_EVENTS = 0.15
# A test's result stands for yes or no too.
_YES, _NO = YES | {"+", "positive", "pos"}, NO | {"-1", "-", "negative", "neg"}


def choose_task(survey: Survey) -> None:
    column = survey.frame[survey.roles.target]
    counts = column.value_counts()
    if is_date(column) or (counts > 0).sum() < 2:
        found = "dates" if is_date(column) else f"only {listing(counts.index) or 'blanks'}"
        raise UserError(
            f'--target: "{column.name}" holds {found}. Name a column of labels or quantities.'
        )
    survey.choose("target.task", *_task(survey, column, counts))
    metric = ranking_metric(None, survey.params.target.task, "select.metric")
    why = "the usual one for the task"
    if survey.params.target.task == "regression" and is_number(column):
        if exposure := _exposure(survey, column):
            survey.choose(
                "target.exposure", exposure, "named like the time at risk; if not, set null"
            )
        suited = suited_metric(column.dropna().to_numpy(), bool(survey.params.target.exposure))
        metric, why = suited, why if suited == metric else "it suits counts and claims"
    survey.choose("select.metric", metric, why)


def _exposure(survey: Survey, outcome: pd.Series) -> str | None:
    """The column of the time at risk, where the outcome is a count or an amount with zeros."""
    if outcome.min() < 0 or not (outcome.min() == 0 or is_whole(outcome)):
        return None
    for name in survey.undecided():
        column = survey.frame[name]
        is_named = says(name, "exposure") and says_only(name, "exposure", "exposure_part")
        if is_named and is_number(column) and (column > 0).mean() >= AS_A_RULE:
            return name
    return None


def _thins_out(counts: pd.Series) -> bool:
    """Counts start at 0, or are commonest at 1, and fall away to a rare highest value. Ratings and
    codes stop at a value that is still in use, or rise and fall at will."""
    rows = counts.sort_index().to_numpy()
    tail = rows[rows.argmax() :]
    starts = counts.index.min() == 0 or (len(tail) == len(rows) > 4)
    # Within chance: twice the standard error of the difference between two counts.
    falls = len(tail) > 2 and (np.diff(tail) <= 2 * np.sqrt(tail[1:] + tail[:-1])).all()
    return bool(starts and falls and rows[-1] <= max(_RARE_ROWS, _RARE_SHARE * rows.sum()))


def choose_event(survey: Survey) -> None:
    """Which labels are the event, and whether that or a high number is bad for the person."""
    task, target = survey.params.target.task, survey.roles.target
    if task == "regression":
        adverse = says(target, "bad", "burden")
        why = f"a high {target} is taken as {'bad' if adverse else 'no harm'} for the person"
        survey.choose("decision.adverse", adverse, why)
    elif task == "binary":
        counts = survey.frame[target].value_counts()
        _choose_labels(survey, {_label(value): count for value, count in counts.items() if count})
        label = str(next(iter(survey.params.target.positive), ""))
        adverse = _meaning(label) != "none"
        if (key := category_key(label)) in _YES | _NO:
            # The target's name says what yes means.
            meaning = _meaning_of_words(target)
            adverse = meaning not in ("event", "none") or (meaning == "event") == (key in _YES)
        why = f"the event is taken as {'bad' if adverse else 'good'} for the person"
        survey.choose("decision.adverse", adverse, why)


def _label(value: object) -> str:
    return category_key(value) if isinstance(value, float) else str(value)


def _task(survey: Survey, column: pd.Series, counts: pd.Series) -> tuple[TaskName, str]:
    if survey.params.target.positive:
        return "binary", "you named the event"
    if survey.params.target.exposure:
        return "regression", "you named an exposure"
    if len(counts) == 2:
        return "binary", "the target has two labels"
    if is_number(column):
        few = len(counts) <= _CLASSES and shape_of(counts.index.to_numpy()) == "counts"
        if few and (_thins_out(counts) or (column.min() == 0 and _exposure(survey, column))):
            return "regression", "the target looks like a count; if classes, use multiclass"
        if is_whole(column) and len(counts) <= _CLASSES and counts.median() >= 5:
            return "multiclass", f"{len(counts)} whole numbers; if a quantity, use regression"
        return "regression", f"the target is a number with {len(counts):,} values"
    meanings = {str(label): _meaning(str(label)) for label in counts.index}
    if set(meanings.values()) == {"event", "none", "unfinished"}:
        return "binary", "the labels say good, bad or not known yet"
    unclear = [x for x, meaning in meanings.items() if meaning is None and not says(x, "middle")]
    bad, good = ([x for x in meanings if meanings[x] == one] for one in ("event", "none"))
    if bad and good and unclear and len(counts) <= _CLASSES and not survey.is_set("target.task"):
        survey.ask(
            f"In {column.name}, is {listing(unclear)} still to end as {listing(good)} or "
            f"{listing(bad)}, or is each label a class of its own?",
            {"target.positive": _written(bad), "target.negative": _written(good)},
            {"target.task": "multiclass"},
        )
    return "multiclass", f"the target has {len(counts):,} labels"


def _meaning(label: str) -> str | None:
    """ "event", "none" or "unfinished", where the label's words say."""
    if (key := category_key(label)) in _YES | _NO:
        return "event" if key in _YES else "none"
    return _meaning_of_words(label)


def _meaning_of_words(label: str) -> str | None:
    bad, good = says(label, "bad"), says(label, "good")
    if bad != good:
        return "event" if bad != starts_with(label, "negation") else "none"
    return "unfinished" if says(label, "unfinished") else None


def _choose_labels(survey: Survey, counts: dict[str, int]) -> None:
    if not survey.params.target.positive:
        events, why = _events(survey, counts)
        share = sum(counts[label] for label in events) / sum(counts.values())
        survey.choose("target.positive", _written(events), f"{why}; {share:.1%} of rows")
    if len(counts) == 2:
        return
    keys = set(map(category_key, survey.params.target.positive))
    meanings = {_meaning(label) for label in counts if category_key(label) in keys}
    rest = [label for label in counts if category_key(label) not in keys]
    # Beside "Charged Off", neither "Default" nor "Current" means that nothing happened.
    unclear = set() if meanings & {None, "unfinished"} else {*meanings, "unfinished"}
    others = [label for label in rest if _meaning(label) not in unclear] or rest
    aside = [f"{label} ({counts[label]:,} rows)" for label in rest if label not in others]
    why = f"set aside, as neither: {listing(aside)}" if aside else "every other label"
    survey.choose("target.negative", _written(others), why)


def _events(survey: Survey, counts: dict[str, int]) -> tuple[list[str], str]:
    if keys := set(map(category_key, survey.params.target.negative)):
        rest = [label for label in counts if category_key(label) not in keys]
        finished = [label for label in rest if _meaning(label) != "unfinished"]
        return finished or rest, "what is left beside target.negative"
    events = [label for label in counts if _meaning(label) == "event"]
    says_yes, says_no = (not words.isdisjoint(map(category_key, counts)) for words in (_YES, _NO))
    total, target = sum(counts.values()), survey.roles.target
    # 1 beside 2 is only a code.
    if says_yes and says_no:
        is_told = _meaning_of_words(target) in ("event", "none")
        is_common = sum(counts[label] for label in events) > (0.5 + _EVEN) * total
        if is_common and not (is_told or survey.is_set("decision.adverse")):
            _ask_for_event(survey, counts, events)
        return events, "it means yes"
    denied = [one for one in counts if any(_denies(other, one) for other in counts)]
    is_uptake = len(counts) == 2 and any(says(label, "uptake") for label in denied)
    if 0 < len(events) < len(counts) and not (says_yes or is_uptake):
        return events, "it names a bad outcome"
    rarest = [min(sorted(counts, reverse=True), key=counts.__getitem__)]
    if len(counts) == 2 and denied:
        return denied[:1], "the other label denies it"
    if len(counts) > 2 or counts[rarest[0]] > (0.5 - _EVEN) * total:
        _ask_for_event(survey, counts, rarest)
    return rarest, "it is the rarer label"


def _denies(label: str, other: str) -> bool:
    """As "not clicked" does "clicked", and "notckd" does "ckd"."""
    if starts_with(label, "negation"):
        return not starts_with(other, "negation")
    start = column_key(label).removesuffix(column_key(other))
    return start != column_key(label) and says_only(start, "negation")


def _ask_for_event(survey: Survey, counts: dict[str, int], likeliest: list[str]) -> None:
    total = sum(counts.values())
    shares = listing(f"{label} ({rows / total:.0%})" for label, rows in counts.items())
    answers = [{"target.positive": _written([label])} for label in list(counts)[:_CLASSES]]
    harmless = {"target.positive": _written(likeliest), "decision.adverse": False}
    survey.ask(
        f"Which label of {survey.roles.target} is the bad outcome? It has {shares}. "
        "If the outcome to predict is not bad for the person, take the last answer.",
        *answers,
        harmless,
    )


def _written(labels: list[str]) -> Label | list[Label]:
    typed: list[Label] = [
        int(label) if re.fullmatch("0|-?[1-9][0-9]{0,14}", label) else label for label in labels
    ]
    return typed[0] if len(typed) == 1 else typed


def choose_duration(survey: Survey) -> None:
    """Where a column says how long each case was watched, the study learns when the event comes."""
    target, roles, frame = survey.params.target, survey.roles, survey.frame
    if target.task != "binary" or target.population_rate or target.rejected:
        return
    labels = frame[roles.target].dropna().map(_label)
    frame, events = frame.loc[labels.index], set(map(category_key, target.positive))
    is_event = labels.map(category_key).isin(events).to_numpy()
    meanings = {label: _meaning(label) for label in labels[~is_event].unique()}
    has_open = "unfinished" in meanings.values()
    is_event_flag = has_open or says_only(roles.target, "event_status")
    starts = frame[roles.time] if roles.time else None
    for name in survey.undecided():
        # R's survival tables have a time and a status.
        is_expected = is_event_flag or (name, roles.target) == ("time", "status")
        if why := why_follow_up(frame[name], is_event, starts, is_expected):
            if survey.is_settled("target.duration"):
                survey.extend("columns.exclude", [name], why)
            else:
                survey.choose("target.duration", name, f"{why}; if not, set null and allow it")
                survey.reasons[name] = why
    if (duration := survey.roles.of_target("duration")) is None:
        if has_open and len(meanings) > 1:
            survey.notes.append("To learn from unfinished cases too, set target.duration.")
        return
    survey.choices.pop("target.negative", None)
    if has_open and (exits := [label for label in meanings if meanings[label] == "none"]):
        survey.choose("target.exit", exits, "these end a case; every other label is still open")
    times = frame.get(duration)
    if times is not None and is_number(times) and (horizons := _horizons(times, is_event)):
        survey.choose(
            "target.horizons", horizons, "in the duration's unit; the policy uses the first"
        )


def _horizons(times: pd.Series, is_event: np.ndarray) -> list[int | float]:
    """Up to three steps that a tenth of the cases reached. A step is a year, where the name gives
    the unit and a year holds some of the events, and otherwise a round time to an early event."""
    waits, reach = times[is_event & (times > 0)], times.quantile(0.9)
    if waits.empty:
        return []
    step = float(f"{waits.quantile(1 / 3):.1g}")
    for unit, year in (("month", 12), ("day", 365), ("week", 52), ("year", 1)):
        if unit in str(times.name) and year <= reach and (waits <= year).mean() >= _EARLY_EVENTS:
            step = year
    steps = [float(f"{step * count:.6g}") for count in (1, 2, 3) if step * count <= reach]
    return [int(one) if one.is_integer() else one for one in steps]
