"""A related table that covers only part of the cases' period stops the run."""

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from tests.lender import RELATED, START, featurized, lender, lender_params
from tests.support import Study

VISITS = {"visits": RELATED["visits"]}
SPENT = {"spent": "sum(visits.spent, '30 days')"}
CUTS = [
    ("at >= '2022-05-01'", "from 2022-05-0. on", "applied >= '2022-05-01'"),
    ("at < '2022-11-01'", "up to 2022-10-..", "applied < '2022-11-01'"),
]


@pytest.fixture(scope="module")
def whole():
    return lender(cases=400, people=100, events=3000)


@pytest.mark.parametrize(("kept", "period", "where"), CUTS)
def test_events_that_begin_late_or_end_early(tmp_path, whole, kept, period, where):
    cases, visits = whole[0], whole[1]["visits"]

    def run(rows, **sections):
        return featurized(tmp_path, cases, {"visits": rows}, VISITS, history=SPENT, **sections)

    run(visits)
    with pytest.raises(UserError, match=f"(?s)visits cover only the time {period}.*columns.allow"):
        run(visits.query(kept))
    run(visits.query(kept), split={"where": where})
    run(visits.query(kept), columns={"allow": ["visits"]})


def test_a_lookup_of_days_that_ends_early(tmp_path, whole):
    cases = whole[0].assign(applied=whole[0].applied.dt.normalize())
    weather = pd.DataFrame({"day": pd.date_range(START, periods=420), "rain": np.arange(420) / 7})
    related = {"weather": {"key": {"applied": "day"}}}
    featurized(tmp_path, cases, {"weather": weather}, related)
    with pytest.raises(UserError, match="weather cover only the time up to 2022-10"):
        featurized(tmp_path, cases, {"weather": weather[:300]}, related)


def test_an_outcome_whose_rows_begin_late(tmp_path, whole):
    cases, visits = whole[0], {"visits": whole[1]["visits"].query("at >= '2022-06-01'")}
    target = {"column": "came", "derive": "count(visits.*) > 0", "within": "30 days"}
    target["same_day"] = False
    with pytest.raises(UserError, match=r"visits cover only the time from 2022-06-0. on"):
        featurized(tmp_path, cases, visits, VISITS, target=target)
    featurized(
        tmp_path, cases, visits, VISITS, target=target, split={"where": "applied >= '2022-06-01'"}
    )


@pytest.mark.parametrize("every", ["ME", "QE", "YE"])
def test_the_silence_between_statements_is_no_fault(tmp_path, whole, every):
    cases, days = whole[0], pd.DataFrame({"at": pd.date_range("2021", "2023-02", freq=every)})
    visits = cases[["customer"]].drop_duplicates().merge(days, how="cross").assign(spent=1.0)
    featurized(tmp_path, cases, {"visits": visits}, VISITS, history=SPENT)


@pytest.mark.slow
def test_later_stages_take_a_table_in_columns_allow(tmp_path, whole):
    visits = {"visits": whole[1]["visits"].query(CUTS[0][0])}
    params = lender_params(tmp_path, visits, VISITS, history=SPENT, columns={"allow": ["visits"]})
    study = Study(tmp_path, params, whole[0]).run("check")
    assert "spent" in study.json("metrics/data.json")["inputs"]
