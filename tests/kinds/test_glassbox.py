import numpy as np
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Entry
from scoreline.kinds.boosting import boost
from scoreline.kinds.encoding import Encoding, encode
from scoreline.kinds.glassbox.fit import KIND, boosted_tables, collapse, defaults, in_fine_bins
from scoreline.kinds.lightgbm_shared import from_lightgbm
from scoreline.model.columns import design_matrix
from tests.kinds.readable import auc, events, fitted, rows_of, sample_of, scores

ROWS = 6000
A, B, C, NOISE = np.random.default_rng(2).normal(size=(4, ROWS))
COLUMNS = {"a": A, "b": B, "c": C, "noise": NOISE}
TRUTH = 0.5 * A + np.abs(C) + 2 * (A > 0) * (B > 0) - 1.5


def raw(part, sample):
    return part.form.raw(design_matrix(part.columns, sample.values))[:, 0]


def inputs_of(part):
    return [tuple(part.columns[c].input for c in table.columns) for table in part.form.tables]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_collapsed_and_purified_tables_score_as_the_trees_do(make_sample, task):
    sample = make_sample(task)
    binned, fine = in_fine_bins(sample, 16)
    columns, design = encode(binned, Entry(kind="glassbox"), Encoding(impute="none", means_above=6))
    params = {"num_iterations": 300, "early_stopping_round": 0}
    booster, _ = boost(design, sample, defaults(*design.shape), params, np.zeros(1), 0)
    expected = booster.predict(design_matrix(columns, binned.values), raw_score=True)
    tables = collapse(from_lightgbm(booster), columns, sample.inputs, fine)
    shares = tables.shares(tables.bins(sample), sample.weight)
    pure = tables.purified(shares)
    assert raw(tables.stored(sample), sample) == pytest.approx(expected, abs=1e-9)
    assert raw(pure.stored(sample), sample) == pytest.approx(expected, abs=1e-9)
    assert len(pure.values) > 15
    for key, table in pure.values.items():
        assert np.abs(shares[key[0]] @ table).max() < 1e-9
        assert np.abs(table @ shares[key[-1]]).max() < 1e-9


def test_pruning_keeps_the_true_pair_and_the_accuracy_in_far_fewer_cells():
    whole = sample_of(rows_of(COLUMNS, events(TRUTH)))
    train, held = whole.take(np.arange(4000)), whole.take(np.arange(4000, ROWS))
    model, details = fitted("glassbox", train)
    part, unpruned = model.parts[0], boosted_tables(train, {}, 0)[0].stored(train)
    spreads = [np.ptp(table.values) * (len(table.columns) == 2) for table in part.form.tables]
    assert inputs_of(part)[np.argmax(spreads)] == ("a", "b")
    assert auc(held.y, raw(part, held)) > auc(held.y, raw(unpruned, held)) - 0.002
    assert details["tables"]["pruned"]["cells"] == sum(t.values.size for t in part.form.tables)
    assert details["tables"]["pruned"]["cells"] < details["tables"]["boosted"]["cells"] / 20


@pytest.mark.parametrize(("pairs", "bins"), [(0, 2), (1, 4), (3, 3), (6, 8)])
def test_the_caps_hold(pairs, bins):
    sample = sample_of(rows_of(COLUMNS, TRUTH + A * C + B * C + NOISE * B, "regression"))
    params = {"max_pairs": pairs, "max_table_bins": bins, "num_iterations": 150}
    tables = fitted("glassbox", sample, **params)[0].parts[0].form.tables
    assert min(pairs, 1) <= sum(len(table.columns) == 2 for table in tables) <= pairs
    assert max(max(table.values.shape) for table in tables) <= bins


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.slow
def test_a_monotone_input_never_turns_whatever_its_partners(direction):
    y = events(direction * (A * (B + 0.5) + A * (C > 0)) + np.sin(3 * A))
    model, _ = fitted("glassbox", sample_of(rows_of(COLUMNS, y), a={"monotone": direction}))
    assert ("a", "b") in inputs_of(model.parts[0])
    curves = [scores(model, COLUMNS | {"a": a}) for a in np.linspace(-3.5, 3.5, 150)]
    steps = direction * np.diff(curves, axis=0)
    assert steps.min() > -1e-12
    assert steps.max() > 0.1


def test_blanks_and_special_codes_are_learned_apart():
    a = np.select([NOISE > 1.3, NOISE < -1.3], [np.nan, 98], A)
    y = events(np.select([np.isnan(a), a == 98], [2.5, -3], 0.5 * A) + B)
    model, _ = fitted("glassbox", sample_of(rows_of({"a": a, "b": B}, y), a={"special": [98]}))
    blank, code, top, bottom = scores(model, {"a": [np.nan, 98, 1.5, -1.5], "b": 0.0})
    assert code < bottom < top < blank
    assert np.ptp(scores(model, {"a": 0.0, "b": [np.nan, np.median(B)]})) == 0


def test_regression_does_not_depend_on_the_unit():
    found = []
    for unit in (2.0**-20, 2.0**20):
        sample = sample_of(rows_of(COLUMNS, unit * (TRUTH + 0.5 * NOISE[::-1]), "regression"))
        found.append(scores(fitted("glassbox", sample)[0], COLUMNS) / unit)
    assert found[0] == pytest.approx(found[1], abs=1e-6)
    assert np.std(found[0] - TRUTH) < 0.2


def test_weights_decide_what_is_learned():
    counted = NOISE > 0
    rows = rows_of({"a": A}, events(np.where(counted, 2 * A, -2 * A)), weight=1.0 * counted)
    low, high = scores(fitted("glassbox", sample_of(rows))[0], {"a": [-2.0, 2.0]})
    assert high > low + 4


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_depth": 3}, "must be 1 or 2"),
        ({"max_depth": -1}, "must be 1 or 2"),
        ({"max_pairs": -1}, "max_pairs"),
        ({"max_pair": 3}, "Did you mean max_pairs"),
        ({"learning_rat": 0.1}, "Did you mean learning_rate"),
    ],
)
def test_bad_params_are_refused(params, message):
    with pytest.raises(UserError, match=message):
        KIND.check(params, "binary", "models.glassbox.params")


def test_a_monotone_inputs_pairs_do_not_drive_its_own_table_away():
    random = np.random.default_rng(0)
    values = random.normal(size=(5, 3000))
    blanked = np.where(random.random(values.shape) < 0.15, np.nan, values)[:, :1000]
    y = (values[0] + values[1] - values[2] ** 2 / 2 + random.normal(size=3000) / 2)[:1000]
    rows = rows_of({f"x{k}": column for k, column in enumerate(blanked)}, y, "regression")
    sample = sample_of(rows, x0={"monotone": 1}, x1={"monotone": 1})
    pruned = fitted("glassbox", sample)[0].parts[0]
    whole = boosted_tables(sample, {}, 0)[0].stored(sample)
    assert np.std(y - raw(pruned, sample)) < 1.1 * np.std(y - raw(whole, sample))


def test_a_small_table_with_a_strong_signal_is_learned_closely():
    def table(rows, seed):
        a, b, c, d = np.random.default_rng(seed).uniform(size=(4, rows))
        columns = {"a": a, "b": b, "c": (a + c) / 2, "d": d}
        return columns, np.sin(9 * a) + np.log(b + 0.05) + 4 * a * d + np.sin(12 * columns["c"])

    (columns, y), (new, truth) = table(400, 0), table(2000, 1)
    model, _ = fitted("glassbox", sample_of(rows_of(columns, y, "regression")))
    assert np.std(scores(model, new) - truth) < 0.16 * np.std(truth)
