import numpy as np
import pandas as pd
import pytest

from benchmarks.loan_book import loan_book
from scoreline.core.errors import UserError
from scoreline.splitting.rows import read_test, read_train, read_young
from tests.support import Study, book_params

pytestmark = pytest.mark.slow
BOOK = loan_book(1500)[0]


def run(folder, table=BOOK, through="split", **sections):
    folder.mkdir(exist_ok=True)
    return Study(folder, book_params(**sections), table).run(through)


def taught(study):
    frame = pd.concat([read_train(study.files).frame, read_young(study.files, False).frame])
    return frame.sort_values("id", ignore_index=True)


def test_every_case_is_used_and_weights_stand_in_for_the_young(tmp_path):
    study = run(tmp_path, columns={"time": None, "exclude": ["issued"]})
    train, test = read_train(study.files), read_test(study.files)
    young = [read_young(study.files, tested) for tested in (False, True)]
    assert len(train) + len(test) + sum(map(len, young)) == len(BOOK)
    assert (young[0].frame.months_on_book < 12).all()
    assert train.weight.sum() == pytest.approx(len(train) + len(young[0]))
    assert "_end" not in study.parquet("data/split/test.parquet")


@pytest.mark.parametrize("days", [False, True])
def test_training_knows_nothing_of_what_came_after_the_boundary(tmp_path, days):
    def as_saved(table):
        ends = table.issued.to_numpy("datetime64[M]") + table.months_on_book.to_numpy(int)
        age = (ends - table.issued).dt.days if days else table.months_on_book
        return table.drop(columns="months_on_book").assign(age=age), ends

    table, ends = as_saved(BOOK)
    later = (ends >= np.datetime64("2022-01")) & (BOOK.issued < "2022-01")
    other = table.assign(
        status=table.status.mask(later & (table.status != "Current"), "Fully Paid")
    )
    params = {
        "split": {"method": "time", "test_from": "2022-01-01"},
        "target": {"duration": "age", "horizons": [365 if days else 12]},
    }
    first, second = run(tmp_path / "a", table, **params), run(tmp_path / "b", other, **params)
    pd.testing.assert_frame_equal(taught(first), taught(second))
    assert taught(first).age.max() == (1095 if days else 35)
    assert not other.equals(table)


def test_a_test_by_time_holds_cases_old_enough_to_judge(tmp_path):
    study = run(tmp_path, split={"method": "time"})
    test = read_test(study.files)
    assert len(test) == pytest.approx(0.2 * (BOOK.issued <= "2023-01").sum(), rel=0.12)
    assert (test.weight == 1).all() and test.frame.issued.max() == pd.Timestamp("2023-01")
    assert read_young(study.files, True).frame.issued.min() > pd.Timestamp("2023-01")


def test_without_horizons_the_usual_time_to_an_event_is_taken(tmp_path):
    task = read_train(run(tmp_path, target={"horizons": None}).files).task
    assert task.horizons == [BOOK.months_on_book[BOOK.status == "Charged Off"].median()]


def test_the_duration_and_what_it_is_made_from_are_no_inputs(tmp_path):
    features = {"years": "months_on_book / 12", "pace": "loan_amount / (1 + months_on_book)"}
    target = {"duration": "years", "horizons": [1]}
    study = run(tmp_path, through="check", features=features, target=target)
    assert {"years", "pace", "months_on_book"} <= study.json("data/inputs.json")["barred"].keys()


@pytest.mark.parametrize(
    "column",
    [
        {"days_active": BOOK.months_on_book * 30 + BOOK.noise},
        {"months_left": BOOK.term_months - BOOK.months_on_book},
        {"recovered": (BOOK.status == "Charged Off") * BOOK.loan_amount / 3},
    ],
    ids=lambda column: next(iter(column)),
)
def test_a_column_that_tells_when_or_whether_a_case_ended_stops_the_run(tmp_path, column):
    with pytest.raises(UserError, match=next(iter(column))):
        run(tmp_path, BOOK.assign(**column), "check", target={"horizons": [3]})


UNDATED = BOOK.rename(columns={"months_on_book": "age"}).assign(issued=BOOK.issued[::-1].array)
BY_TIME = {"split": {"method": "time"}}


@pytest.mark.parametrize(
    ("sections", "table", "message"),
    [
        ({}, BOOK.assign(months_on_book=BOOK.months_on_book - 2), "duration must be 0 or more"),
        ({"target": {"duration": "id"}}, BOOK, "not a number column"),
        ({"target": {"horizons": [12, 90]}}, BOOK, "no case was watched for 90"),
        ({"target": {"horizons": [0.5]}}, BOOK, "Lengthen the first horizon"),
        ({"target": {"horizons": [24, 12]}}, BOOK, "horizons must rise"),
        ({"target": {"horizons": [40]}, **BY_TIME}, BOOK, "before the test period began"),
        ({"target": {"exit": ["Paid off"]}}, BOOK, "target.exit"),
        ({"target": {"exit": ["Charged Off"]}}, BOOK, "share Charged Off"),
        ({"target": {"duration": None}}, BOOK, "exit needs duration"),
        ({"target": {"task": "multiclass"}}, BOOK, "binary task only"),
        ({"target": {"duration": "age"}, **BY_TIME}, UNDATED, "Set target.unit"),
        ({"decision": {"cost_fn": "months_on_book"}}, BOOK, "it is the duration"),
        ({"decision": {"amount": 1, "term": 12}}, BOOK, "set amount and loss_share"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, sections, table, message):
    with pytest.raises(UserError, match=message):
        run(tmp_path, table, "check", **sections)
