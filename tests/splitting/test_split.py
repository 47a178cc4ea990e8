import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold, train_test_split

from scoreline.core.errors import UserError
from scoreline.core.params import parse_params
from scoreline.splitting.split import split_rows
from tests.support import study_params, synthetic_table

seeds = st.integers(0, 1000)


def split(table, task="binary", **sections):
    table = table.reset_index(drop=True).assign(_row=np.arange(1, len(table) + 1))
    if task != "regression":
        table["y"] = table.y.astype("str").astype("category")
    return split_rows(table, parse_params(study_params(task, **sections)))


def sides(study):
    """The two sides of the test split, and of each fold."""
    yield study.train, study.test_inputs
    for fold in range(len(study.folds)):
        yield (
            study.train.iloc[study.folds.fit_rows(fold)],
            study.train.iloc[study.folds.held_out_rows(fold)],
        )


def test_random_is_exactly_scikit_learns():
    table = synthetic_table()
    study = split(table, seed=5, split={"method": "random", "test_size": 100})
    train, test = train_test_split(table, test_size=100, random_state=5)
    assert list(study.train.id) == list(train.id) and list(study.test_inputs.id) == list(test.id)
    for fold, (_, held_out) in enumerate(StratifiedKFold(3).split(train, train.y)):
        assert list(study.folds.held_out_rows(fold)) == list(held_out)


@given(seeds, st.sampled_from([0.1, 0.25, 50]))
@pytest.mark.slow
def test_stratified_keeps_the_event_rate_and_the_size(seed, size):
    table = synthetic_table(rows=200, seed=seed)
    study = split(table, seed=seed, split={"test_size": size})
    assert len(study.test_inputs) == (size if size > 1 else size * 200)
    assert abs(study.test_outcomes._y.sum() - table.y.mean() * len(study.test_inputs)) <= 1
    assert not {"y", "_y", "_weight"} & set(study.test_inputs)


@given(seeds)
@pytest.mark.slow
def test_an_id_and_copies_of_a_record_stay_on_one_side(seed):
    table = synthetic_table(rows=150, seed=seed)
    table["id"] = np.random.default_rng(seed).integers(0, 70, 150).astype(str)
    copies = table.head(40).assign(id=[f"copy {number}" for number in range(40)])
    for first, second in sides(split(pd.concat([table, copies]), seed=seed)):
        assert not set(first.id) & set(second.id)
        assert not set(zip(first.debt, first.noise, strict=True)) & set(
            zip(second.debt, second.noise, strict=True)
        )


def test_rows_that_look_alike_by_chance_are_not_copies():
    study = split(synthetic_table()[["id", "region", "sex", "late", "y"]])
    assert len(study.test_inputs) == 120
    assert set(study.test_inputs.region) == set(study.train.region)


def test_a_visit_number_among_the_ids_does_not_tie_all_customers_together():
    table = synthetic_table().assign(id=np.arange(600) // 4, visit=np.arange(600) % 4)
    table.loc[5, "visit"] = np.nan
    for ids in (["id", "visit"], ["visit", "id"]):
        study = split(table, columns={"id": ids})
        assert len(study.test_inputs) == 120
        assert not set(study.train.id) & set(study.test_inputs.id)


@given(seeds)
@pytest.mark.slow
def test_a_group_stays_whole(seed):
    table = synthetic_table(rows=300).assign(
        branch=np.random.default_rng(seed).integers(0, 15, 300)
    )
    for first, second in sides(split(table, split={"method": "group", "column": "branch"})):
        assert len(second) and not set(first.branch) & set(second.branch)


@given(seeds, st.integers(0, 20))
@pytest.mark.slow
def test_time_only_looks_back_and_keeps_its_gap(seed, gap):
    hours = np.random.default_rng(seed).integers(0, 24 * 200, 400)
    table = synthetic_table(rows=400).assign(
        at=pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h")
    )
    study = split(table, columns={"time": "at"}, split={"method": "time", "gap": gap})
    for earlier, later in sides(study):
        assert (later["at"].min().normalize() - earlier["at"].max().normalize()).days > gap
    account = study.account
    assert account["train"] + account["test"] + sum(account["set_aside"].values()) == 400


def test_time_can_start_the_test_rows_at_a_date_and_says_when_dates_are_too_few():
    table = synthetic_table().assign(
        at=pd.to_datetime([f"2020-0{n % 6 + 1}-01" for n in range(600)])
    )
    settings = {"method": "time", "test_from": "2020-05-01"}
    assert len(split(table, columns={"time": "at"}, split=settings).test_inputs) == 200
    with pytest.raises(UserError, match="only 3 training dates"):
        split(table, columns={"time": "at"}, split=settings | {"folds": 4})


def test_a_column_can_say_which_rows_are_for_the_test():
    table = synthetic_table().assign(part=["Train", "TEST", "train"] * 200)
    settings = {"method": "column", "column": "part"}
    assert set(split(table, split=settings).test_inputs.part) == {"TEST"}
    with pytest.raises(UserError, match="valid"):
        split(table.assign(part="valid"), split=settings)


def test_each_row_set_aside_has_one_reason():
    table = synthetic_table().assign(w=1.0)
    table["y"] = table.y.map({0: "Paid", 1: "Charged Off"})
    table.loc[0:4, "y"], table.loc[5:11, "y"], table.loc[12:13, "w"] = None, "Current", 0
    table.loc[[0, 20, 21], "debt"] = 2
    sections = {"columns": {"weight": "w"}, "split": {"where": "debt <= 1"}}
    target = {"positive": "charged off", "negative": ["PAID"]}
    assert split(table, target=target, **sections).account["set_aside"] == {
        "filtered_out": 3,
        "no_outcome": 4,
        "unfinished_outcome": 7,
        "zero_weight": 2,
    }
    with pytest.raises(UserError, match=r"target\.negative.*Current, Paid"):
        split(table, target={"positive": "Charged Off"})
    with pytest.raises(UserError, match=r"Data row 4.*-1"):
        split(synthetic_table().assign(w=[1.0, 1, 1, -1] * 150), columns={"weight": "w"})


def test_a_population_rate_becomes_the_weighted_event_rate():
    train = split(synthetic_table(), target={"population_rate": 0.05}).train
    assert np.average(train._y, weights=train._weight) == pytest.approx(0.05)


def test_one_large_customer_does_not_switch_grouping_off():
    table = synthetic_table().assign(loan=np.arange(600), id=np.maximum(np.arange(600), 69) // 5)
    study = split(table, columns={"id": ["id", "loan"]})
    assert not set(study.train.id) & set(study.test_inputs.id)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"id": ["y"]}, {}, "columns.id: y is the target"),
        ({"weight": "y"}, {}, "columns.weight: y is the target"),
        ({"time": "y"}, {"method": "time"}, "columns.time: y is the target"),
        ({}, {"method": "group", "column": "y"}, "split.column: y is the target"),
        ({}, {"method": "column", "column": "y"}, "split.column: y is the target"),
        ({"time": "region"}, {"method": "time"}, '"region" is text'),
        ({"time": "at"}, {"method": "time", "test_from": "today"}, "must be a date such as"),
    ],
)
def test_a_column_or_date_that_cannot_decide_a_split(columns, settings, message):
    table = synthetic_table().assign(at=pd.date_range("2020-01-01", periods=600))
    with pytest.raises(UserError, match=message):
        split(table, columns=columns, split=settings)
