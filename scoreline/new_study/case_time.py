"""When each case happened, and so how the rows are to be split."""

import pandas as pd

from scoreline.core.names import category_key
from scoreline.new_study import vocabulary
from scoreline.new_study.survey import Survey, is_date, is_whole

# Ids are snapshots when this share of rows is an id seen again on another date.
_SEEN_AGAIN = 0.1
# Enough for a test period and five folds.
_FEWEST_PERIODS = 7
_IF_NOT_THE_CASES = (
    "{name} is taken as the date of each case, so it is no input. If it is rather when a customer "
    "joined, use her tenure: add a column with the date of each decision, say decided_on, make "
    "that columns.time, and add the feature tenure: date_diff('day', {name}, decided_on)."
)


def choose_time(survey: Survey) -> None:
    if best := likely_time(survey):
        survey.choose("columns.time", best, "the date of each case")
        is_plain = set(best.split("_")) <= {"date", "time", "datetime", "timestamp", "day"}
        is_sure = is_plain or survey.is_set("columns.time")
        if not is_sure and _claim(survey, best) == (False, True, False):
            survey.notes.append(_IF_NOT_THE_CASES.format(name=best))
    _exclude_later_dates(survey)


def likely_time(survey: Survey) -> str | None:
    """A lookup's date, such as a campaign's start, serves only if the cases have none."""
    if survey.is_set("columns.time"):
        return survey.roles.time
    inputs = survey.inputs()
    own = [name for name in inputs if name not in survey.looked_up]
    return _time_among(survey, own) or _time_among(survey, inputs)


def _time_among(survey: Survey, names: list[str]) -> str | None:
    frame, ids = survey.frame, survey.roles.listed("id")
    filled = [name for name in names if frame[name].notna().mean() >= 0.95]
    dates = [n for n in filled if is_date(frame[n]) and not vocabulary.OTHER_DATE.search(n)]
    # The day of the export is the same for every case.
    dates = [name for name in dates if frame[name].nunique() > 1] or dates
    dates = [n for n in dates if not any(trails(frame[n], frame[other]) for other in dates)]
    periods = [n for n in filled if _is_period(frame, n, ids)]
    if not (claims := {name: _claim(survey, name) for name in dates + periods}):
        return None
    return _earliest(frame[[n for n in claims if claims[n] == max(claims.values())]])


def _claim(survey: Survey, name: str) -> tuple[bool, bool, bool]:
    snapshots = _seen_again(survey.frame, survey.roles.listed("id"), name) >= _SEEN_AGAIN
    return snapshots, is_date(survey.frame[name]), bool(vocabulary.CASE_DATE.search(name))


def trails(later: pd.Series, earlier: pd.Series) -> bool:
    """Whether one date is the next step of the same case, as shipping is after ordering."""
    wait = (later - earlier).dropna()
    is_after = (wait >= pd.Timedelta(0)).mean() >= 0.95 and wait.mean() > pd.Timedelta(0)
    # The first of a date's own month is no step before it.
    is_rounded = earlier.dt.floor("D").nunique() < later.dt.floor("D").nunique() / 3
    return is_after and not is_rounded and wait.std() < 0.25 * earlier.std()


def _earliest(times: pd.DataFrame) -> str:
    """The cases were drawn from one stretch of time. Dates from before a case, such as when an
    account was opened, spread out further than that, and do not count."""
    spreads = times.std()
    return min(
        times.columns[spreads <= 1.25 * spreads.min()],
        key=lambda n: times[n].mean(),
        default=times.columns[0],
    )


def _is_period(frame: pd.DataFrame, name: str, ids: list[str]) -> bool:
    """A number that says when: one that tells an id's rows apart, or the case's year or month."""
    column, is_named = frame[name], vocabulary.PERIOD.fullmatch(name)
    of_case = vocabulary.CASE_DATE.search(name)
    if not (is_named or of_case) or not is_whole(column):
        return False
    if is_named and ids and _tells_apart(frame, ids[0], name):
        return True
    values = pd.Series(column.dropna().unique())
    are_months = values.between(195001, 210012).all() and (values % 100).between(1, 12).all()
    # A bare `year` may as well be that of a car.
    are_years = of_case and values.between(1950, 2100).all()
    return bool(are_months or are_years) and len(values) >= _FEWEST_PERIODS


def _tells_apart(frame: pd.DataFrame, identity: str, name: str) -> bool:
    return frame.duplicated([identity, name]).mean() < 0.05 < frame.duplicated(identity).mean()


def _seen_again(frame: pd.DataFrame, ids: list[str], time: str) -> float:
    pairs = (frame[[name, time]].dropna().drop_duplicates() for name in ids if name != time)
    return max((pair.iloc[:, 0].duplicated().sum() / len(frame) for pair in pairs), default=0)


def _exclude_later_dates(survey: Survey) -> None:
    frame, time = survey.frame, survey.roles.time
    if time is None or not is_date(frame[time]):
        return
    allowed, day = survey.roles.listed("allow"), frame[time].dt.floor("D")
    later = [
        name
        for name in survey.inputs()
        if is_date(frame[name])
        and name not in allowed
        and (frame[name].dt.floor("D") > day).sum() > 0.01 * frame[name].count()
    ]
    survey.extend("columns.exclude", later, f"dated after {time}, so perhaps not known by then")


def choose_split(survey: Survey) -> None:
    frame, roles = survey.frame, survey.roles
    sides = [name for name in survey.inputs() if _says_train_or_test(frame[name])]
    if sides and not survey.is_set("split.method"):
        survey.choose("split.method", "column", "the file has its own split")
        survey.choose("split.column", sides[0], "it says train or test")
    elif roles.time and roles.params.split.test_from:
        survey.choose("split.method", "time", "you gave split.test_from")
    elif roles.time and _seen_again(frame, roles.listed("id"), roles.time) >= _SEEN_AGAIN:
        why = "the same ids recur by date"
        if not roles.params.target.within:
            why += "; set split.gap to the days that an outcome takes"
        survey.choose("split.method", "time", why)
    elif roles.time and _spans_periods(frame[roles.time]):
        survey.choose("split.method", "time", "a model is used on later cases than it learns from")
    else:
        survey.choose("split.method", "stratified", "each part has the same mix of outcomes")
    _exclude_passing_ids(survey)


def _exclude_passing_ids(survey: Survey) -> None:
    """Such as a campaign's. Trees would learn from the id what its type and size could teach."""
    frame, time = survey.frame, survey.roles.time
    if time is None or survey.params.split.method != "time":
        return
    is_late = frame[time] > frame[time].quantile(0.5)
    ids = [name for name in survey.inputs() if vocabulary.ID.search(name)]
    new = [n for n in ids if frame[n][is_late].isin(frame[n][~is_late]).mean() < _SEEN_AGAIN]
    survey.extend("columns.exclude", new, "later cases have new values of it")


def _spans_periods(times: pd.Series) -> bool:
    """Whether the latest dates make a test of a fair size, and leave most rows to learn from."""
    shares = times.dt.floor("D") if is_date(times) else times
    before = shares.value_counts(normalize=True).sort_index().cumsum()
    return len(before) > 3 and bool(before.between(0.6, 0.93).any())


def _says_train_or_test(column: pd.Series) -> bool:
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.hasnans:
        return False
    return set(map(category_key, column.cat.categories)) == {"train", "test"}
