"""Synthetic tables that an honest analyst might prepare, and that would flatter a model."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from scoreline.core.errors import UserError
from scoreline.core.tasks import Task, sigmoid
from scoreline.leakage.traces import hidden_groups, outcome_traces
from scoreline.splitting.people import near_copy_codes, stretch_codes
from scoreline.splitting.rows import OUTCOME, Rows
from tests.support import Study, study_params

pytestmark = pytest.mark.slow

ROWS, AMOUNTS = 1500, list("abcde")


def loans(random, rows=ROWS):
    table = pd.DataFrame(random.lognormal(6, 0.5, (rows, 5)).round(2), columns=AMOUNTS)
    return table.assign(y=1 * (random.random(rows) < sigmoid(2 * np.log(table.a) - 13.7)))


def copied(table, random, noise=0.0):
    more = table[table.y == 1].sample(800, replace=True, random_state=0)
    more[AMOUNTS] *= random.normal(1, noise, (800, 5))
    return pd.concat([table, more.round(2)])


def blended(table, random):
    events = table.loc[table.y == 1, AMOUNTS].to_numpy()
    own, share = random.integers(len(events), size=800), random.random((800, 1))
    other = KDTree(events).query(events, 6)[1][own, random.integers(1, 6, 800)]
    more = pd.DataFrame(share * events[own] + (1 - share) * events[other], columns=AMOUNTS)
    return pd.concat([table, more.round(2).assign(y=1)])


def group_rate(table, random):
    return table.assign(x=table.y.groupby(random.integers(0, 250, ROWS)).transform("mean").round(3))


def filled_by_class(table, random):
    medians = table.b.groupby(table.y).transform("median")
    return table.assign(x=table.b.mask(random.random(ROWS) < 0.2, medians)).drop(columns="b")


def seldom_entered(table, random, otherwise=None):
    is_entered = (table.y == 1) & (random.random(ROWS) < 0.22)
    return table.assign(x=np.where(is_entered, random.choice(["agency", "court"], ROWS), otherwise))


def households(table, random):
    home = random.integers(0, 300, ROWS)
    return table.assign(x=table.b.to_numpy()[home], y=table.y.to_numpy()[home]).drop(columns="b")


def run(folder, table, through="check", **sections):
    params = study_params(**sections) | {"columns": sections.get("columns", {})}
    return Study(folder, params, table.sample(frac=1, random_state=0)).run(through)


RATE, EXCLUDE = {"target": {"population_rate": 0.15}}, {"columns": {"exclude": ["x"]}}


@pytest.mark.parametrize(
    ("prepare", "words", "remedy"),
    [
        (copied, "copies", RATE),
        (lambda *given: copied(*given, noise=0.01), "near copies", RATE),
        (blended, "SMOTE", {"split": {"method": "random"}}),
        (group_rate, "x: it is the mean outcome", EXCLUDE),
        (filled_by_class, "x: its blanks seem filled", EXCLUDE),
        (seldom_entered, "x: where it is filled in", EXCLUDE),
        (lambda *given: seldom_entered(*given, "open"), "x: where it is unusual", EXCLUDE),
        (households, "split.column to x", {"split": {"method": "group", "column": "x"}}),
    ],
)
def test_the_run_stops_and_its_advice_works(tmp_path, prepare, words, remedy):
    random = np.random.default_rng(0)
    table = prepare(loans(random), random)
    with pytest.raises(UserError, match=words):
        run(tmp_path, table)
    run(tmp_path, table, **remedy)


def test_cases_that_repeat_in_every_class_are_kept_together_and_do_not_stop(tmp_path):
    random = np.random.default_rng(0)
    table = loans(random, 600).assign(case=lambda rows: rows.index.astype(str))
    again = table.assign(**(table[AMOUNTS] * random.normal(1, 0.01, (600, 5))).round(2))
    study = run(
        tmp_path, pd.concat([table, again.assign(case="+" + again.case)]), columns={"id": ["case"]}
    )
    train, test = (study.parquet(f"data/split/{part}.parquet") for part in ("train", "test"))
    assert test.case.str.lstrip("+").isin(train.case.str.lstrip("+")).mean() < 0.03


def stops(table, task="binary"):
    """Whether the first four fifths of the rows, as in training, show a trace of the outcome."""
    table = table[: len(table) * 4 // 5]
    labels = [["0"], ["1"]] if task == "binary" else []
    rows = Rows(
        table.assign(**{OUTCOME: 1.0 * table.y}), Task(name=task, target="y", labels=labels)
    )
    return any([*outcome_traces(rows, table[["x"]]), *hidden_groups(rows, table[["x"]])])


@pytest.mark.slow
def test_traces_are_caught_and_honest_estimates_are_not():
    found = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        table, group = loans(random), random.integers(0, 150, ROWS)
        risk = random.beta(2, 6, 150)
        grouped = table.assign(y=1 * (random.random(ROWS) < risk[group]))
        prices = table.assign(y=table.a * (1 + risk[group]))
        last_year = prices.y.sample(frac=1, random_state=seed).groupby(group).mean()
        found.append(
            {
                "own rate": stops(group_rate(table, random)),
                "own mean": stops(
                    prices.assign(x=prices.y.groupby(group).transform("mean")), "regression"
                ),
                "by class": stops(filled_by_class(table, random)),
                "households": stops(households(table, random)),
                "true rate": stops(grouped.assign(x=risk[group].round(2))),
                "earlier rate": stops(grouped.assign(x=random.binomial(8, risk)[group] / 8)),
                "earlier mean": stops(prices.assign(x=last_year.to_numpy()[group]), "regression"),
                "one fill": stops(table.assign(x=table.a.mask(table.b < 300, table.a.median()))),
                "steep cause": stops(
                    table.assign(x=group, y=group + random.normal(0, 5, ROWS) > 90)
                ),
            }
        )
    rates = pd.DataFrame(found).mean()
    assert rates[:4].min() >= 0.9 and rates[4:].max() == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_log_is_split_in_runs_and_a_sorted_or_correlated_table_is_not(seed):
    random = np.random.default_rng(seed)
    noise = pd.DataFrame(random.normal(size=(ROWS, 5)), columns=AMOUNTS)
    assert np.array_equal(stretch_codes(noise.ewm(span=40).mean()), np.arange(ROWS) // 75)
    sizes = (
        (noise / 10).add(random.normal(size=ROWS), axis=0).assign(kind=random.integers(0, 8, ROWS))
    )
    for table in (noise, sizes, sizes.sort_values("a"), sizes.sort_values(["kind", "a"])):
        assert stretch_codes(table) is None and near_copy_codes(table) is None


@pytest.mark.slow
def test_a_split_column_that_marks_easy_rows_fails_a_check(tmp_path):
    random = np.random.default_rng(0)
    table = loans(random, 3000)
    is_easy = (table.a > table.a.median()) == table.y
    table["part"] = np.where(random.random(3000) < np.where(is_easy, 0.35, 0.08), "test", "train")
    sections = {"split": {"method": "column", "column": "part"}}
    study = run(tmp_path, table, "validate", models={"m": {"kind": "logistic"}}, **sections)
    check = study.json("metrics/validation.json")["checks"]["quality.test_gap"]
    assert check["status"] == "fail" and "easier rows" in check["sentence"]


def test_an_even_sample_is_told_of_the_population_rate(tmp_path, capsys):
    run(tmp_path, loans(np.random.default_rng(0)).groupby("y").head(150), "split")
    assert "target.population_rate" in capsys.readouterr().out


def test_bands_of_the_outcome_stop_the_run_and_kinds_that_lie_apart_do_not():
    random = np.random.default_rng(0)
    price, is_car = random.lognormal(8, 0.5, 400), random.random(400) < 0.4
    for edges in ([3000], [3000, 7000]):
        band = pd.Categorical(np.digitize(price, edges).astype(str))
        assert stops(pd.DataFrame({"x": band, "y": price}), "regression")
    assert not stops(pd.DataFrame({"x": 1.0 * is_car, "y": price + 40_000 * is_car}), "regression")
    rent_or_sale = np.where(is_car, random.lognormal(13, 0.8, 400), random.lognormal(8, 0.8, 400))
    assert not stops(pd.DataFrame({"x": 1.0 * is_car, "y": rent_or_sale}), "regression")


def test_weights_that_follow_the_outcome_are_offered_their_key(tmp_path):
    table = loans(np.random.default_rng(0), 400).assign(x=lambda rows: 4.75 - 3.75 * rows.y)
    with pytest.raises(UserError, match=r"set columns\.weight to it"):
        run(tmp_path, table)
    run(tmp_path, table, columns={"weight": "x"})
