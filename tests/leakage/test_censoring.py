import numpy as np
import pandas as pd
import pytest

from scoreline.core.tasks import Task
from scoreline.leakage.censoring import censoring_warning, unseen_events
from scoreline.splitting.rows import OUTCOME, WEIGHT, Rows
from tests.support import Study, study_params

START, DAYS = pd.Timestamp("2020-01-01"), 1000


def loans(seed, export, rows=5000, longest_wait=DAYS, rates=(0.25, 0.25)):
    """Loans go bad evenly over `longest_wait` days, and are recorded up to the day `export`."""
    random = np.random.default_rng(seed)
    day, wait = random.integers(0, DAYS, rows), random.integers(0, longest_wait, rows)
    is_bad = (random.random(rows) < np.interp(day, [0, DAYS], rates)) & (day + wait <= export)
    opened = pd.Series(START + pd.to_timedelta(day, "D"))
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "opened": opened,
            "went_bad": (opened + pd.to_timedelta(wait, "D")).where(is_bad),
            "exported": START + pd.Timedelta(days=export),
            "income": random.normal(size=rows),
            "y": is_bad * 1.0,
        }
    )


def as_rows(table):
    frame = table.rename(columns={"y": OUTCOME}).assign(**{WEIGHT: 1.0})
    return Rows(frame, Task(name="binary", target="y", labels=[["0"], ["1"]]))


def warning(rows, time):
    return censoring_warning(rows, time, unseen_events(rows, time))


@pytest.mark.parametrize(("export", "share"), [(1200, 0.7), (1500, 0.4)])
def test_the_events_dates_tell_how_many_are_still_to_come(export, share):
    # The latest fifth opened around day 900, so they were followed for `export` - 900 days.
    found = unseen_events(as_rows(loans(0, export)), "opened")
    assert found == {"went_bad": pytest.approx(share, abs=0.05)}


@pytest.mark.parametrize("rows", [500, 5000])
@pytest.mark.parametrize("longest_wait", [30, DAYS])
def test_finished_outcomes_bring_no_warning(rows, longest_wait):
    for seed in range(20):
        assert not warning(as_rows(loans(seed, 2 * DAYS, rows, longest_wait)), "opened")


def test_a_fall_without_such_dates_is_only_a_suspicion():
    undated = as_rows(loans(0, 1200).drop(columns="went_bad"))
    truly_falling = as_rows(loans(0, 2 * DAYS, rates=(0.3, 0.1)))
    for rows in (undated, truly_falling):
        assert unseen_events(rows, "opened") == {}
        assert "Unless all cases were followed" in warning(rows, "opened")
    assert not warning(as_rows(loans(0, 2 * DAYS, rates=(0.1, 0.3))), "opened")


def test_check_warns_until_every_case_has_the_same_window(tmp_path, capsys):
    def printed(table, target, where=None):
        columns = {"time": "opened", "protected": [], "exclude": ["went_bad", "exported"]}
        params = study_params(columns=columns, target=target, split={"where": where})
        Study(tmp_path, params, table).run("check")
        return capsys.readouterr().out

    table = loans(0, 1200)
    assert "By the dates in went_bad" in printed(table, {})
    within = {"derive": "coalesce(went_bad - opened <= 365, false)"}
    mended = printed(table.drop(columns="y"), within, "exported - opened >= 365")
    assert "safe ones" not in mended
