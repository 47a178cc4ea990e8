import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.compare.comparison import pair_rows
from tests.support import synthetic_table

TABLE = synthetic_table(rows=400)
COARSE = ["late", "region", "sex", "y"]


def paired(first, second, keys=()):
    """The true identities, which the index holds, of the rows in each pair."""
    tables = (
        t.reset_index(drop=True).assign(_row=np.arange(1, len(t) + 1)) for t in (first, second)
    )
    pairs = pair_rows(*tables, list(keys))
    assert len(set(pairs.first)) == len(set(pairs.second)) == len(pairs.first)
    return first.index[pairs.first - 1], second.index[pairs.second - 1]


def count_true_pairs(first, second, keys=()):
    left, right = paired(first, second, keys)
    assert left.tolist() == right.tolist()
    return len(left)


@given(st.integers(0, 999), st.sampled_from(["id", "none", "renumbered", "undeclared"]))
@pytest.mark.slow
def test_rows_gained_lost_and_reordered_find_their_own_partner(seed, ids):
    first, second = (TABLE.sample(frac=0.8, random_state=seed + k) for k in (0, 1))
    if ids == "none":
        first, second = first.drop(columns="id"), second.drop(columns="id")
    elif ids != "id":
        first, second = (table.assign(id=np.arange(320.0)) for table in (first, second))
    keys = ["id"] if ids in ("id", "renumbered") else []
    assert count_true_pairs(first, second, keys) == len(first.index.intersection(second.index))


def test_ids_that_shift_near_the_end_are_not_believed():
    second = TABLE.drop(index=380).assign(id=TABLE.id[:399].to_numpy())
    assert count_true_pairs(TABLE, second, ["id"]) == 399


def test_an_id_pairs_rows_whose_cells_were_corrected():
    second = TABLE.assign(income=TABLE.income.fillna(1.0), debt=TABLE.debt * 100)[::-1]
    assert count_true_pairs(TABLE, second, ["id"]) == 400


def test_without_ids_a_corrected_row_stays_unpaired():
    first = TABLE.drop(columns="id")
    second = first.assign(income=first.income.fillna(1.0))
    assert count_true_pairs(first, second) == first.income.notna().sum()


def test_a_rewritten_added_or_retyped_column_does_not_part_the_rows():
    first = TABLE.drop(columns="id").assign(exported="May")
    second = first.assign(
        exported="June", extra=1.0, region=first.region.str.upper().astype("category")
    )
    second["late"] = first.late.astype(int).astype(str)
    assert count_true_pairs(first, second[::-1]) == 400


def test_an_id_with_many_rows_pairs_by_date_or_by_cells():
    first = TABLE.assign(id=TABLE.index // 4, day=pd.to_datetime(TABLE.index % 4, unit="D"))
    assert count_true_pairs(first, first[:0:-1], ["id"]) == 399
    assert count_true_pairs(first, first.assign(debt=0.0)[:0:-1], ["id", "day"]) == 399


@pytest.mark.parametrize("keys", [[], ["id"]])
def test_other_cases_under_the_same_ids_share_nothing(keys):
    assert (
        count_true_pairs(TABLE, synthetic_table(rows=400, seed=9).assign(region="East"), keys) == 0
    )


def test_other_people_who_look_alike_are_not_paired():
    table = TABLE[["id", *COARSE]]
    assert count_true_pairs(table[:200], table[200:], ["id"]) == 0


def test_twins_pair_only_where_nothing_tells_them_apart():
    table = TABLE[COARSE]
    left, right = paired(table, table[::-1])
    assert len(left) == 400
    assert (table.loc[left].to_numpy() == table.loc[right].to_numpy()).all()
    first, second = TABLE[[*COARSE, "debt"]], TABLE[[*COARSE, "noise"]][::-1]
    assert count_true_pairs(first, second) == (~table.duplicated(keep=False)).sum()


def test_tables_with_no_column_in_common_share_nothing():
    assert count_true_pairs(TABLE[["debt"]], TABLE[["noise"]], ["id"]) == 0
