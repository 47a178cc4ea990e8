from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.gaussian_process.kernels import Matern

from scoreline.kinds.kernel import find_centres, likelihood_slope
from scoreline.model.columns import design_matrix
from scoreline.model.forms.radial import Radial, matern, squared_distances
from scoreline.statistics.disclosure import FEWEST_PEOPLE
from tests.kinds.readable import fitted, rows_of, sample_of, scores

QUICK = {"centres": 80, "batch_size": 150}


def columns(rows, width, seed=0):
    values = np.random.default_rng(seed).normal(size=(width, rows))
    return {f"x{place}": column for place, column in enumerate(values)}


def surface(table):
    return np.sin(2 * table["x0"]) * table["x1"]


def test_the_kernel_is_scikit_learns_matern():
    points = np.random.default_rng(0).normal(size=(9, 3))
    expected = Matern(length_scale=3**0.5, nu=1.5)(points)
    np.testing.assert_allclose(matern(squared_distances(points, points)), expected, atol=1e-12)


def test_the_slope_is_that_of_the_marginal_likelihood():
    random = np.random.default_rng(0)
    design, y, logs = random.normal(size=(30, 3)), random.normal(size=30), random.normal(size=4)
    y -= y.mean()

    def likelihood(at):
        points = design * np.exp(at[:-1])
        kernel = matern(squared_distances(points, points)) + np.exp(at[-1]) * np.eye(30)
        return -(30 * np.log(y @ np.linalg.solve(kernel, y)) + np.linalg.slogdet(kernel)[1]) / 2

    steps = 1e-5 * np.eye(4)
    expected = [(likelihood(logs + step) - likelihood(logs - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(likelihood_slope(design, y[:, None], logs), expected, atol=1e-6)


def test_it_finds_a_smooth_interaction_among_noise():
    table, new = columns(500, 10), columns(300, 10, seed=1)
    model, details = fitted(
        "kernel", sample_of(rows_of(table, surface(table), "regression")), **QUICK
    )
    assert np.std(scores(model, new) - surface(new)) < 0.45 * np.std(surface(new))
    assert details["relevance"]["x0"] + details["relevance"]["x1"] > 0.95


def test_the_outcomes_unit_does_not_matter():
    table = columns(120, 3)
    small, large = (
        fitted("kernel", sample_of(rows_of(table, unit * surface(table), "regression")), **QUICK)[0]
        for unit in (1e-3, 1e6)
    )
    np.testing.assert_allclose(1e3 * scores(small, table), scores(large, table) / 1e6, atol=1e-4)


@pytest.mark.parametrize("rows", [12, 60, 300])
def test_no_centre_is_a_training_row_even_an_outlier_or_a_repeated_one(rows):
    table = columns(rows, 4)
    for column in table.values():
        column[0], column[1:7] = 1e6, -9
    sample = sample_of(rows_of(table, table["x2"].clip(-9, 3), "regression"))
    (part,) = fitted("kernel", sample, steps=3)[0].parts
    points = (design_matrix(part.columns, sample.values) - part.form.reference) / part.form.lengths
    assert squared_distances(points, part.form.centres).min() > 1e-8


@pytest.mark.parametrize("rows_a_person", [1, 6])
def test_each_centre_stands_for_several_people(rows_a_person):
    people = np.repeat(np.arange(40), rows_a_person)
    random = np.random.default_rng(0)
    # Each person lies along an axis of their own, so a centre shows whom it averages.
    points = np.eye(40)[people] * random.uniform(1, 1.1, (len(people), 1))
    centres = find_centres(points, people, 400, random)
    assert np.count_nonzero(centres, axis=1).min() >= FEWEST_PEOPLE


def test_a_wide_table_keeps_few_columns_and_the_ones_that_matter():
    table = columns(150, 400)
    sample = sample_of(rows_of(table, table["x399"] - table["x7"], "regression"))
    model, details = fitted("kernel", sample, **QUICK)
    assert len(model.parts[0].columns) <= 120
    assert set(list(details["relevance"])[:2]) == {"x7", "x399"}


def test_constant_inputs_or_outcomes_give_the_mean():
    table = columns(40, 2)
    flat = sample_of(rows_of({"x0": np.ones(40)}, table["x1"], "regression"))
    assert scores(fitted("kernel", flat)[0], table) == pytest.approx(table["x1"].mean())
    same = replace(sample_of(rows_of(table, table["x1"], "regression")), y=np.full(40, 3.0))
    assert scores(fitted("kernel", same)[0], table) == pytest.approx(3)


def test_a_column_at_the_reference_gets_no_share_and_a_mirrored_row_adds_up():
    form = Radial(
        reference=[0, 5],
        lengths=[1, 2],
        centres=[[1, 0], [0, 1]],
        weights=[[2], [1]],
        intercept=[3],
    )
    # The first row is as far from the first centre as the reference is.
    design = np.array([[2.0, 5], [0, 5], [1, 1]])
    base, shares = form.contributions(design)
    np.testing.assert_allclose(base + shares.sum(axis=1), form.raw(design), atol=1e-12)
    assert not shares[:2, 1].any()


@pytest.mark.parametrize(
    "damage", [{"lengths": [0]}, {"lengths": [1, 1]}, {"weights": [[1], [1]]}, {"centres": [1]}]
)
def test_a_damaged_form_is_refused(damage):
    sound = {"reference": [0], "lengths": [1], "centres": [[1]], "weights": [[1]], "intercept": [0]}
    with pytest.raises(ValidationError):
        Radial(**sound | damage)
