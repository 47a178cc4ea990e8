"""When each case happened, what its other dates are, and so how the rows are to be split."""

import pandas as pd

from scoreline.columns.identifiers import names_id
from scoreline.columns.record import is_date, is_whole
from scoreline.columns.vocabulary import says, says_only
from scoreline.core.names import category_key
from scoreline.new_study.survey import MOST, NEARLY_ALL, SLIPS, Survey
from scoreline.splitting.split_methods import days_of

# Ids are snapshots when this share of rows is an id seen again on another date.
_SEEN_AGAIN = 0.1
# Enough for a test period and five folds.
_FEWEST_PERIODS = 7


def choose_time(survey: Survey) -> None:
    if survey.is_set("columns.time") or not (best := _possible_times(survey)):
        return
    survey.choose("columns.time", best[0], "it is the date of each case")
    # A split by time sets undated rows aside, so a date that some lack is asked about.
    blank = _finished(survey)[best[0]].isna().mean()
    if len(best) > 1 or blank > 1 - NEARLY_ALL or says(best[0], "ending"):
        doubt = f"It may be {' or '.join(best)}, or none."
        if blank > 1 - NEARLY_ALL:
            doubt += f" {blank:.0%} of the rows lack {best[0]}, and would be set aside."
        survey.ask(
            f"Which date is the case's own, on which its decision is made? {doubt}",
            *({"columns.time": name} for name in [*best, None]),
        )


def likely_time(survey: Survey) -> str | None:
    if survey.is_set("columns.time"):
        return survey.roles.time
    return next(iter(_possible_times(survey)), None)


def _possible_times(survey: Survey) -> list[str]:
    """A lookup's date, such as a campaign's start, serves only if the cases have none."""
    inputs = survey.undecided()
    own = [name for name in inputs if name not in survey.looked_up]
    found = _times_among(survey, own) or _times_among(survey, inputs)
    ends = (name for name in own if says(name, "ending") and is_date(survey.frame[name]))
    return found or [name for name in ends if survey.frame[name].notna().mean() >= NEARLY_ALL]


def _finished(survey: Survey) -> pd.DataFrame:
    """The rows whose outcome is known. A deal that is still open may well lack its date."""
    frame, target = survey.frame, survey.params.target
    if not target.negative or survey.roles.target not in frame:
        return frame
    labels = set(map(category_key, [*target.positive, *target.negative]))
    return frame[frame[survey.roles.target].map(category_key).isin(labels)]


def _times_among(survey: Survey, names: list[str]) -> list[str]:
    """Those with the best claim to be the case's time, the finest first."""
    frame, ids = _finished(survey), survey.roles.listed("id")
    filled = [name for name in names if frame[name].notna().mean() >= MOST]
    dates = [n for n in filled if is_date(frame[n]) and not (says(n, "other_date") or is_joined(n))]
    # The day of the export is the same for every case.
    dates = [name for name in dates if frame[name].nunique() > 1] or dates
    dates = [n for n in dates if not any(trails(frame[n], frame[other]) for other in dates)]
    claims = {
        name: (
            _seen_again(frame, ids, name) >= _SEEN_AGAIN,
            is_date(frame[name]),
            frame[name].notna().mean() >= NEARLY_ALL,
            says(name, "case_date") or says_only(name, "date", "date_mark"),
        )
        for name in [*dates, *(name for name in filled if _is_period(frame, name, ids))]
    }
    best = [name for name in claims if claims[name] == max(claims.values())]
    best.sort(key=lambda name: -frame[name].nunique())
    return best[:1] + [name for name in best[1:] if not _restates(frame[name], frame[best[0]])]


def is_joined(name: str) -> bool:
    """Whether a date's name says when a customer began, as `signup_date` and `dt_customer` do."""
    is_of_person = says(name, "person") and says_only(name, "person", "date", "date_mark")
    return (says(name, "joined") or is_of_person) and not says(name, "birth")


def _restates(coarse: pd.Series, fine: pd.Series) -> bool:
    """As a month or a year does the day."""
    both = pd.DataFrame({"fine": fine, "coarse": coarse}).dropna()
    return both.sort_values(["fine", "coarse"]).coarse.is_monotonic_increasing


def trails(later: pd.Series, earlier: pd.Series) -> bool:
    """Whether one date is the next step of the same case, as shipping is after ordering."""
    wait = (later - earlier).dropna()
    is_after = (wait >= pd.Timedelta(0)).mean() >= NEARLY_ALL and wait.mean() > pd.Timedelta(0)
    # The first of a date's own month is no step before it.
    is_rounded = earlier.dt.floor("D").nunique() < later.dt.floor("D").nunique() / 3
    return is_after and not is_rounded and wait.std() < 0.25 * earlier.std()


def _is_period(frame: pd.DataFrame, name: str, ids: list[str]) -> bool:
    """A number that says when: one that tells an id's rows apart, or the case's year or month."""
    column, is_named, of_case = frame[name], names_period(name), says(name, "case_date")
    if not (is_named or of_case) or not is_whole(column):
        return False
    if is_named and ids:
        by_id, by_both = (frame.duplicated(key).mean() for key in (ids[0], [ids[0], name]))
        if by_both < 1 - NEARLY_ALL < by_id:
            return True
    values = pd.Series(column.dropna().unique())
    are_months = values.between(195001, 210012).all() and (values % 100).between(1, 12).all()
    # A bare `year` may as well be that of a car.
    are_years = of_case and values.between(1950, 2100).all()
    return bool(are_months or are_years) and len(values) >= _FEWEST_PERIODS


def names_period(name: str) -> bool:
    return says(name, "period") and says_only(name, "period", "period_mark")


def _seen_again(frame: pd.DataFrame, ids: list[str], time: str) -> float:
    pairs = (frame[[name, time]].dropna().drop_duplicates() for name in ids if name != time)
    return max((pair.iloc[:, 0].duplicated().sum() / len(frame) for pair in pairs), default=0)


def exclude_dates(survey: Survey) -> list[str]:
    """No date is an input as it stands. Returns those that are known when the case is decided."""
    frame, time = survey.frame, survey.roles.time
    dates = [name for name in survey.undecided() if is_date(frame[name])]
    if time is not None and is_date(frame[time]):
        day = frame[time].dt.floor("D")
        later = [
            n for n in dates if (frame[n].dt.floor("D") > day).sum() > SLIPS * frame[n].count()
        ]
        survey.extend("columns.exclude", later, f"it is after {time}, so perhaps not known by then")
        dates = [name for name in dates if name not in later]
    survey.extend("columns.exclude", dates, "it is a date, so only a distance from it can serve")
    return dates


def choose_split(survey: Survey) -> None:
    frame, roles = survey.frame, survey.roles
    sides = [name for name in survey.undecided() if _says_train_or_test(frame[name])]
    if sides and not survey.is_set("split.method"):
        survey.choose("split.method", "column", "the file has its own split")
        survey.choose("split.column", sides[0], "it says train or test")
    elif roles.time and (roles.params.split.test_from or _spans_periods(frame[roles.time])):
        why = "a model is used on later cases than it learns from"
        if not roles.params.target.within:
            why += "; set split.gap to the days that an outcome takes"
        survey.choose("split.method", "time", why)
    else:
        survey.choose("split.method", "stratified", "each part has the same mix of outcomes")
    _exclude_passing_ids(survey)


def _exclude_passing_ids(survey: Survey) -> None:
    """Such as a campaign's. Trees would learn from the id what its type and size could teach."""
    frame, time = survey.frame, survey.roles.time
    if time is None or survey.params.split.method != "time":
        return
    is_late = frame[time] > frame[time].quantile(0.5)
    ids = [name for name in survey.inputs() if names_id(name)]
    new = [n for n in ids if frame[n][is_late].isin(frame[n][~is_late]).mean() < _SEEN_AGAIN]
    survey.extend("columns.exclude", new, "later cases have new values of it")


def _spans_periods(times: pd.Series) -> bool:
    """Whether the latest dates make a test of a fair size, and leave most rows to learn from."""
    before = pd.Series(days_of(times)).value_counts(normalize=True).sort_index().cumsum()
    return len(before) > 3 and bool(before.between(0.6, 0.93).any())


def _says_train_or_test(column: pd.Series) -> bool:
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.hasnans:
        return False
    return set(map(category_key, column.cat.categories)) == {"train", "test"}
