"""`target.derive` with `target.duration`, against a walk through each loan's months."""

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.features.related.tables import TableFile
from scoreline.report.monitor_page import monitor_file
from tests.support import Study, study_params

pytestmark = pytest.mark.slow
ENDS = (
    "CASE WHEN max(paid.late) >= 3 THEN 'bad' WHEN max(paid.closed) = 1 THEN 'paid' ELSE 'open' END"
)
LAST_MONTH, LONGEST = 40, 21


def book(loans=500):
    """Loans begin on the 15th, and have a row at each month's end, even after they have ended."""
    random = np.random.default_rng(0)
    start, debt = random.integers(0, LAST_MONTH + 1, loans), random.normal(size=loans).round(2)
    late = np.where(random.random((loans, 30)) < 0.02 * np.exp(debt)[:, None], 3, 0)
    closed = 1 * (random.random((loans, 30)) < 0.02)
    month = start[:, None] + np.arange(30)
    first_day = np.datetime64("2020-01") + month
    paid = pd.DataFrame(
        {
            "id": np.repeat([f"L{n}" for n in range(loans)], 30),
            "month_end": ((first_day + 1).astype("datetime64[D]") - 1).ravel(),
            "late": late.ravel(),
            "closed": closed.ravel(),
        }
    )[(month <= LAST_MONTH).ravel()]
    cases = pd.DataFrame({"id": [f"L{n}" for n in range(loans)], "debt": debt})
    cases["begun"] = first_day[:, 0].astype("datetime64[D]") + 14
    expected = []
    for own_late, own_closed, watched in zip(late, closed, LAST_MONTH - start, strict=True):
        watched = min(watched, LONGEST)
        ends = [n for n in range(watched) if own_late[n] or own_closed[n]]
        label = "bad" if ends and own_late[ends[0]] else "paid" if ends else "open"
        expected.append((label, ends[0] + 1 if ends else watched))
    return cases, paid, expected


def study_of(folder, derive):
    cases, paid, expected = book()
    target = {"derive": derive, "within": f"{LONGEST} months", "positive": "bad", "exit": ["paid"]}
    params = study_params(
        target=target | {"duration": "age", "horizons": [6, 12]},
        related={"paid": {"path": "paid.parquet", "key": {"id": "id"}, "time": "month_end"}},
        columns={"time": "begun", "protected": []},
        models={"logistic": {"kind": "logistic"}},
    )
    paid.to_parquet(folder / "paid.parquet")
    return Study(folder, params, cases), expected


def test_each_case_ends_at_its_first_event_or_exit_in_training_and_in_monitor(tmp_path):
    study, expected = study_of(tmp_path, ENDS)
    table = study.run("decide").parquet("data/featurize/table.parquet")
    assert list(zip(table.y, table.age, strict=True)) == expected
    assert study.json("data/split/task.json")["unit"] == "months"
    paid = TableFile(tmp_path / "paid.parquet", Source(path="paid.parquet"))
    source = Source(path=str(tmp_path / "table.parquet"))
    found = monitor_file(study.model_path, source, related={"paid": paid}).lifetime
    assert found.still_open == pytest.approx(np.mean([label == "open" for label, _ in expected]))


def test_an_outcome_that_can_become_false_again_gives_no_duration(tmp_path):
    with pytest.raises(UserError, match="it must stay true"):
        study_of(tmp_path, ENDS.replace("max(paid.late)", "last(paid.late)"))[0].run("featurize")
