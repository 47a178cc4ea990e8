"""A file whose input has changed its unit stops, and an ordinary one does not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.decision.make_reference import fit_fences
from tests.scoring.commands import scored
from tests.scoring.make_fixtures import FOLDER
from tests.support import synthetic_table

NUMBER = Input(name="x", type="number")
AMOUNTS = {
    "normal": lambda random, n: random.normal(50_000, 12_000, n).clip(8000),
    "skewed": lambda random, n: random.lognormal(10, 0.7, n),
    "mostly zero": lambda random, n: random.lognormal(10, 0.5, n) * (random.random(n) < 0.3),
    "negative": lambda random, n: -random.uniform(5, 25, n),
    "count": lambda random, n: random.poisson(0.6, n).astype(float),
}
OTHERS = {
    "share": lambda random, n: random.random(n),
    "centred": lambda random, n: random.normal(size=n),
    "heavy": lambda random, n: random.pareto(1, n),
}


@given(st.sampled_from([*AMOUNTS.values(), *OTHERS.values()]), st.integers(0, 999))
def test_at_most_four_training_values_are_far_and_hardly_any_new_one(draw, seed):
    old, new = draw(np.random.default_rng(seed), 2000).reshape(2, -1)
    fences = fit_fences(NUMBER, old)
    assert fences.far(NUMBER, old).sum() <= 4 * (draw is OTHERS["heavy"])
    assert fences.far(NUMBER, new).mean() < 0.01


@given(st.sampled_from(list(AMOUNTS.values())), st.sampled_from([1e-3, 1e3]), st.integers(0, 999))
def test_another_unit_is_far(draw, factor, seed):
    old, new = draw(np.random.default_rng(seed), 2000).reshape(2, -1)
    assert fit_fences(NUMBER, old).far(NUMBER, factor * new[new != 0]).mean() > 0.5


@given(st.lists(st.floats(-1e299, 1e299), min_size=1))
def test_any_numbers_that_five_people_share_lie_within_their_own_fences(numbers):
    numbers = numbers * 5
    assert not fit_fences(NUMBER, np.array(numbers)).far(NUMBER, np.array(numbers)).any()


def saved(folder, rows, changed):
    table = synthetic_table(rows=rows, seed=7).fillna({"income": 2e4})
    table.loc[: changed - 1, "income"] /= 1000
    table.to_csv(folder / "in.csv", index=False)
    return folder / "in.csv"


@pytest.mark.parametrize(("rows", "changed"), [(5, 5), (300, 160)])
def test_it_stops_and_writes_nothing(loans, tmp_path, capsys, rows, changed):
    source = saved(tmp_path, rows, changed)
    for out in (tmp_path / "out.csv", "-"):
        with pytest.raises(UserError, match=rf"income is far .* {changed} of(?s:.*)--allow-shift"):
            scored(loans, source, out)
    assert list(tmp_path.iterdir()) == [source] and not capsys.readouterr().out
    found = scored(loans, source, tmp_path / "out.csv", "--allow-shift")
    assert found.warning.str.contains("income: out of range").sum() == changed
    assert f"far outside training's range: income ({changed})" in capsys.readouterr().err


@pytest.mark.parametrize(("rows", "changed"), [(1, 1), (4, 3), (300, 0), (300, 140)])
def test_odd_cases_are_only_warned_of(loans, tmp_path, rows, changed):
    found = scored(loans, saved(tmp_path, rows, changed), tmp_path / "out.csv")
    assert len(found) == rows and found.warning.str.contains("income").sum() == changed


def test_a_file_of_format_1_says_that_it_holds_no_ranges(tmp_path, capsys):
    model = FOLDER.with_name("format1") / "binary-logistic.zip"
    assert len(scored(model, saved(tmp_path, 50, 50), tmp_path / "out.csv")) == 50
    assert "were not checked" in capsys.readouterr().err
