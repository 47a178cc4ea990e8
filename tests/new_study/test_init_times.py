"""Tables whose times would mislead, as `init` takes them. Their outcomes are coin tosses."""

import runpy

import numpy as np
import pandas as pd
import pytest

from scoreline.cli.study_commands import init
from scoreline.core.errors import UserError
from scoreline.new_study.linking import possible_order
from scoreline.studies.study import Study
from stages import clean, featurize, fetch

MADRID, NEW_YORK = "source.timezone=Europe/Madrid", "source.timezone=America/New_York"


@pytest.fixture(scope="module")
def tables(shared_data, tmp_path_factory):
    """Gives a table's file by its name: `ties_loans`, or `dayzero/orders` for a generated one."""
    folder, faults = tmp_path_factory.mktemp("faults"), shared_data / "faults"
    makers = runpy.run_path(str(faults / "synthetic.py"))
    for name in ("sameday", "quarters", "dayzero", "schedule"):
        (folder / name).mkdir()
        for file, table in makers[name](np.random.default_rng(1)).items():
            table.to_csv(folder / name / f"{file}.csv", index=False)
    return lambda name: (folder if "/" in name else faults) / f"{name}.csv"


@pytest.fixture
def study_of(tables, tmp_path):
    def make(cases, rows, *sets, target="bad"):
        """The study's params and its featurized table. The related table is called `rows`."""
        folder = tmp_path / f"study{len(list(tmp_path.iterdir()))}"
        init(folder, str(tables(cases)), target, sets=sets, related=[f"rows={tables(rows)}"])
        study = Study(folder)
        for stage in (fetch, clean, featurize):
            stage.main(study)
        return study.params, pd.read_parquet(folder / "data/featurize/table.parquet")

    return make


def earlier_rows(tables, cases, rows, is_earlier):
    cases = pd.read_csv(tables(cases))
    pairs = cases.reset_index().merge(pd.read_csv(tables(rows)), on="customer_id")
    return is_earlier(pairs).groupby(pairs["index"]).sum().reindex(cases.index, fill_value=0)


@pytest.mark.parametrize(
    ("cases", "rows", "zone"),
    [
        ("apps", "calls_one_hour", None),
        ("apps_madrid", "calls_madrid", MADRID),
        ("apps_pacific", "calls", "source.timezone=America/Los_Angeles"),
    ],
)
def test_calls_on_the_cases_own_day_do_not_count(study_of, tables, cases, rows, zone):
    names = f"sameday/{cases}", f"sameday/{rows}"
    if zone:
        with pytest.raises(UserError, match=r"--set source\.timezone="):
            study_of(*names)
    table = study_of(*names, *filter(None, [zone]))[1]
    earlier = earlier_rows(tables, *names, lambda p: p.called_on.str[:10] < p.applied_on.str[:10])
    assert table["_rows_rows"].tolist() == earlier.tolist()


@pytest.mark.parametrize("rows", ["zone_calls_local", "zone_calls_days"])
def test_calls_two_hours_after_the_case_do_not_count(study_of, rows):
    time = f"related.rows.time={'called_at' if 'local' in rows else 'called_on'}"
    sets = time, "history={calls: count(rows.*)}"
    with pytest.raises(UserError, match=r"--set source\.timezone="):
        study_of("zone_cases", rows, *sets)
    assert not study_of("zone_cases", rows, *sets, NEW_YORK)[1].calls.any()


def test_a_quarters_statement_counts_once_the_quarter_is_over(study_of, tables):
    names = "quarters/apps", "quarters/statements"
    params, table = study_of(*names)
    assert params.related["rows"].precision == "1 quarter"

    def is_over(pairs):
        return pd.PeriodIndex(pairs.quarter, freq="Q").end_time < pd.to_datetime(pairs.applied_on)

    assert table["_rows_rows"].tolist() == earlier_rows(tables, *names, is_over).tolist()


def test_reports_on_the_orders_own_day_are_asked_about(study_of, tables):
    asked = "dayzero/orders", "dayzero/reports", "target.derive=count(rows.*) > 0"
    with pytest.raises(UserError, match=r"--set target\.same_day=true"):
        study_of(*asked, "target.within=30 days")
    bad = study_of(*asked, "target.within=30 days", "target.same_day=true")[1].bad.dropna()
    truth = pd.read_csv(tables("dayzero/truth")).bad
    assert len(bad) > 3800 and bad.astype(int).tolist() == truth[bad.index].tolist()


def test_a_schedule_ends_at_its_last_known_value(study_of, tables):
    sets = "target.derive=max(rows.days_late) >= 90", "target.within=12 months"
    table = study_of("schedule/loans", "schedule/instalments", *sets)[1]
    assert table["_window_open"].equals(table.opened_on > "2022-12-31")
    bad, truth = table.bad.dropna(), pd.read_csv(tables("schedule/truth")).bad
    assert bad.astype(int).tolist() == truth[bad.index].tolist()


def test_a_months_sales_are_those_of_that_month(study_of, tables):
    sets = "target.derive=sum(rows.units)", "target.within=1 month"
    table = study_of("window_months", "window_sales", *sets, target="sold")[1]
    sales = pd.read_csv(tables("window_sales")).query("sold_at < '2023-07'")
    assert table.sold[0] == 1035
    assert (
        table.sold.tolist()
        == sales.groupby(["shop_id", sales.sold_at.str[:7]]).units.sum().tolist()
    )


def test_the_last_of_a_days_entries_is_found_by_its_number(study_of):
    params, table = study_of("ties_loans", "ties_ledger", "history={balance: last(rows.balance)}")
    assert (params.related["rows"].order, table.balance[0]) == ("entry_no", 1800)


def test_a_lookup_may_have_exact_repeats(study_of, capsys):
    table = study_of("repeat_loans", "repeat_customers")[1]
    assert len(table) == 100 and table.rows_account_type.notna().all()
    assert "2 that repeat another row" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("column", "found"),
    [([11, 12, 15, 16], "x"), ([1, 2, 1, 2], "x"), ([9, 3, 5, 2], None), ([1, 1, 2, 3], None)],
)
def test_an_order_rises_with_the_time_or_counts_within_it(column, found):
    rows = pd.DataFrame(
        {
            "who": "a",
            "day": [1, 1, 2, 2],
            "x": np.array(column, float),
            "size": [0.5, 0.1, 0.7, 0.3],
        }
    )
    assert possible_order(rows, ["who"], "day") == found
