"""Rows of one person stay on one side, and strangers are not taken for one person."""

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from tests.splitting.test_split import sides, split


def customers(seed, people=300, most_rows=6, coarse=False):
    """Each customer's outcome is a coin toss. `_person` is the truth, which the split ignores."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "_person": np.arange(people),
            "income": random.lognormal(10, 0.5, people).round(-3 if coarse else 0),
            "limit": random.lognormal(8, 0.6, people).round(-2 if coarse else 0),
            "age": random.integers(20, 70, people).astype(float),
            "tenure": random.integers(1, 200, people).astype(float),
            "y": random.integers(0, 2, people),
        }
    )
    table = table.loc[table.index.repeat(random.integers(1, most_rows + 1, people))]
    rows = len(table)
    return table.assign(
        spend=random.lognormal(5, 1, rows).round(2),
        shop=pd.Categorical(random.choice(list("abcde"), rows)),
        at=pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 365, rows), "D"),
    )


def parted(table, **sections):
    return split(table, **{"columns": {"id": [], "time": "at"}} | sections)


def share_met(study):
    return max(later._person.isin(earlier._person).mean() for earlier, later in sides(study))


@pytest.mark.parametrize(("most_rows", "coarse"), [(2, False), (6, False), (6, True), (15, True)])
def test_people_are_found_by_their_unusual_values(most_rows, coarse):
    for seed in range(3):
        study = parted(customers(seed, 300, most_rows, coarse))
        assert share_met(study) == 0
        assert len(study.test_inputs) > 30


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("contact", lambda n: f"c{n}@example.com"),
        ("reach", lambda n: f"+44 20 7946 {n:04}"),
        ("phone", lambda n: 5_550_000_000.0 + 7919 * n),
        ("account_no", lambda n: f"AC{n}"),
    ],
)
def test_people_are_found_by_a_contact_detail(name, write):
    table = customers(0)[["_person", "spend", "shop", "at", "y"]]
    table[name] = table._person.map(write)
    # One stand-in for all whose detail is unknown must not make them one person.
    table.loc[table._person > 200, name] = write(999)
    study = parted(table)
    assert not set(study.test_inputs._person[lambda n: n <= 200]) & set(study.train._person)
    assert (study.test_inputs._person > 200).any() and (study.train._person > 200).any()


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.slow
def test_strangers_are_left_alone(seed):
    random = np.random.default_rng(seed)
    table = customers(seed, 1000, 1, coarse=True)
    town = random.integers(0, 200, 1000)
    table = table.assign(
        instalment=(table.limit * 0.031).round(2),
        town=pd.Categorical(town.astype(str)),
        postcode=pd.Categorical((town * 7).astype(str)),
        visits=random.poisson(1, 1000).astype(float),
    )
    assert "_group" not in parted(table).train


BY_PERSON = {"id": ["person"], "time": "at"}


@pytest.mark.parametrize(("people", "most_rows"), [(300, 20), (3000, 2)])
def test_a_split_by_time_tests_the_whole_later_period(people, most_rows):
    table = customers(0, people, most_rows).rename(columns={"_person": "person"})
    table["y"] = np.random.default_rng(0).integers(0, 2, len(table))
    study = parted(table, columns=BY_PERSON, split={"method": "time"})
    assert study.account["set_aside"] == {}
    assert len(study.test_inputs) == (table["at"] >= study.test_inputs["at"].min()).sum()
    assert "of people met in training" in study.notes[0]


def test_people_are_parted_in_time_where_one_outcome_is_copied_over_their_rows():
    table = customers(0).assign(person=lambda rows: rows._person)
    study = parted(table, columns=BY_PERSON, split={"method": "time", "gap": 10})
    account = study.account
    assert share_met(study) == 0
    assert set(account["set_aside"]) == {"person_on_other_side", "in_time_gap"}
    assert account["train"] + account["test"] + sum(account["set_aside"].values()) == len(table)


def test_an_outcome_that_only_persists_parts_nobody():
    table = customers(0, most_rows=12).rename(columns={"_person": "person"})
    turns = np.random.default_rng(0).integers(0, 900, 300)[table.person]
    table["y"] = (table["at"].dt.day_of_year > turns).astype(int)
    assert parted(table, columns=BY_PERSON, split={"method": "time"}).account["set_aside"] == {}


def test_look_alikes_are_never_dropped_so_a_copied_outcome_stops_a_split_by_time():
    table, by_time = customers(0), {"method": "time"}
    with pytest.raises(UserError, match=r"look like earlier rows in .*income.*columns\.id"):
        parted(table, split=by_time)
    columns = {"id": [], "time": "at", "allow": ["income", "limit", "age", "tenure"]}
    assert parted(table, columns=columns, split=by_time).account["set_aside"] == {}
    table["y"] = np.random.default_rng(0).integers(0, 2, len(table))
    study = parted(table, split=by_time)
    assert study.account["set_aside"] == {} and study.notes == []


def test_allow_also_overrides_the_stop_for_copies_across_the_boundary():
    table = customers(0).drop(columns=["spend", "shop"])
    columns = {"id": [], "time": "at", "exclude": ["at"]}
    with pytest.raises(UserError, match="look like earlier rows"):
        parted(table, columns=columns, split={"method": "time"})
    columns["allow"] = ["income", "limit", "age", "tenure"]
    assert parted(table, columns=columns, split={"method": "time"}).account["set_aside"] == {}


def test_neighbours_are_not_taken_for_one_person():
    table, random = customers(0, 600, 1), np.random.default_rng(0)
    spot = random.integers(0, 200, 600)
    places = {name: random.uniform(30, 50, 200)[spot] for name in ("latitude", "longitude")}
    assert "_group" not in parted(table.assign(**places, zip_code=spot * 7.0)).train


def test_a_column_that_marks_the_latest_rows_makes_the_folds_go_by_time():
    table = customers(0, 600, 1)
    table["part"] = np.where(table["at"] > "2023-10-01", "test", "train")
    study = parted(table, split={"method": "column", "column": "part"})
    assert all(earlier["at"].max() < later["at"].min() for earlier, later in sides(study))


@pytest.mark.parametrize("seed", range(5))
def test_columns_that_follow_from_each_other_link_nobody(seed):
    random, rows = np.random.default_rng(seed), 4000
    table = customers(seed, rows, 1)[["spend", "at", "y"]]
    amount, grade = random.integers(1, 40, rows) * 1000.0, random.integers(0, 30, rows)
    debt = random.lognormal(8, 1, rows).round()
    table = table.assign(
        amount=amount,
        grade=pd.Categorical(grade.astype(str)),
        band=pd.Categorical((grade // 5).astype(str)),
        instalment=(amount * (0.03 + grade / 2000)).round(2),
        card_debt=debt,
        all_debt=debt + (random.random(rows) < 0.5) * random.lognormal(11, 1, rows).round(),
    )
    assert parted(table).notes == []


@pytest.mark.parametrize("fixed", [True, False])
def test_the_folds_follow_a_users_own_split_unless_a_persons_outcome_is_fixed(fixed):
    table, random = customers(0), np.random.default_rng(0)
    table["part"] = random.choice(["train", "train", "test"], len(table))
    table["y"] = table.y if fixed else random.integers(0, 2, len(table))
    _, *folds = sides(parted(table, split={"method": "column", "column": "part"}))
    assert any(later._person.isin(earlier._person).any() for earlier, later in folds) != fixed
