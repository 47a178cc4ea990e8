import csv
import json
import math
import re
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

from scoreline.core.escaping import write_csv
from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Entry
from scoreline.explain.lookup_tables import (
    card_terms,
    describe_bins,
    dropped_inputs,
    glassbox_tables,
    points_table,
)
from scoreline.model.columns import Bins, Lookup
from scoreline.training.candidates import FitDetails
from scoreline.training.fitting import fit_model
from tests.kinds.readable import events, fitted, rows_of, sample_of


def made_up(task, size, seed):
    random = np.random.default_rng(seed)
    debt, late = random.normal(size=size).round(1), random.poisson(1, size).astype(float)
    job = random.choice(["cook; chef", "=nurse", 'the "boss"', None], size)
    signal = debt + 0.5 * late + (job == "=nurse") + (debt > 0) * (late > 0) - 1.5
    signal += random.logistic(size=size)
    late[::15], debt[::11] = 98, np.nan
    y = {"binary": signal > 0, "multiclass": np.digitize(signal, [-1, 1])}.get(task, signal + 30)
    return rows_of({"debt": debt, "late": late, "job": job, "same": 1.0}, y, task)


def holds(row, value, rivals, side):
    """Whether a row of the CSV is the bin for `value`, by the rules in the manual."""
    if value in json.loads(row[f"{side}values"]):
        return True
    if any(value in json.loads(other[f"{side}values"]) for other in rivals):
        return False
    if isinstance(value, str) or pd.isna(value):
        return row[f"{side}blank"] == "true"
    above, up_to = float(row[f"{side}above"] or "-inf"), float(row[f"{side}up_to"] or "inf")
    return row[f"{side}range"] == "true" and above < value <= up_to


def totals_by_hand(lines, case, field):
    tables, totals = defaultdict(list), defaultdict(float)
    for row in lines:
        tables[row["class"], row["table"]].append(row)
    for (label, _), rows in tables.items():
        sides = [side for side in ("", "second_") if rows[0].get(f"{side}input")]
        (row,) = (r for r in rows if all(holds(r, case[r[f"{s}input"]], rows, s) for s in sides))
        totals[label] += float(row[field])
    return list(totals.values())


def predict_by_hand(lines, case):
    recipe = lines[0]["bin"]
    if "points" in lines[0]:
        offset, factor = map(float, re.search(r"points - ([\d.]+)\) / ([\d.]+)", recipe).groups())
        return 1 / (1 + math.exp((totals_by_hand(lines, case, "points")[0] - offset) / factor))
    totals = np.array(totals_by_hand(lines, case, "value"))
    if "each class" in recipe:
        return 1 / (1 + np.exp(-totals)) / (1 / (1 + np.exp(-totals))).sum()
    if "probability" in recipe:
        return 1 / (1 + math.exp(-totals[0]))
    return math.exp(totals[0]) if "exp(" in recipe else totals[0]


@pytest.mark.parametrize("kind", ["scorecard", "glassbox"])
@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("binary", {}),
        ("binary", {"bags": 2}),
        ("multiclass", {}),
        ("regression", {}),
        ("regression", {"log_target": True}),
    ],
)
@pytest.mark.slow
def test_the_csv_alone_reproduces_each_prediction(tmp_path, kind, task, options):
    train, test = made_up(task, 1500, 0), made_up(task, 25, 1)
    test.frame.loc[1, "job"], test.frame.loc[2, "late"] = "never seen", np.nan
    params = {"num_iterations": 60} if kind == "glassbox" else {}
    entry = Entry(kind=kind, params=params, **options)
    model, details = fit_model(sample_of(train, late={"special": [96, 98]}), entry, 0)
    if kind == "scorecard":
        table = points_table(model, FitDetails(**details), train, test, {})
    else:
        table = glassbox_tables(model, train, {})
    write_csv(tmp_path / "table.csv", table)
    with (tmp_path / "table.csv").open(encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    cases, found = test.frame.to_dict("records"), model.scores(Values.of(test.frame, model.inputs))
    by_hand = np.array([predict_by_hand(lines, case) for case in cases])
    assert {"debt", "late", "job"} <= set(table["input"])
    assert by_hand == pytest.approx(train.task.predict(found), rel=1e-9)
    if model.points:
        totals = [totals_by_hand(lines, case, "points")[0] for case in cases]
        assert totals == model.points.of(found).tolist()


def test_counts_rates_and_evidence_by_hand():
    y = np.repeat([1, 0, 1, 0], [10, 90, 30, 70])
    train = rows_of({"x": np.repeat([1.0, 2.0], 100), "same": 1.0}, y)
    test = rows_of({"x": [2.0] * 6}, [1, 0] * 3, weight=[3.0, 1.0] * 3)
    model, details = fitted("scorecard", sample_of(train))
    table = points_table(model, FitDetails(**details), train, test, {"x": "loans held"})
    assert table["label"].tolist() == ["Base", "loans held", "loans held"]
    assert table["bin"].tolist()[1:] == ["1 or less, or blank", "2 or more"]
    assert table["train_count"].tolist() == [200, 100, 100]
    assert table["train_rate"].tolist() == pytest.approx([0.2, 0.1, 0.3])
    assert table["test_count"].tolist() == [6, 0, 6]
    assert table["test_rate"].tolist() == pytest.approx([0.75, np.nan, 0.75], nan_ok=True)
    assert table["woe"].tolist()[1:] == pytest.approx(np.log([9 / 4, 7 / 12]))
    assert table["input_iv"][1] == pytest.approx(details["card"]["x"]["information_value"])
    (dropped,) = dropped_inputs(FitDetails(**details), {})
    assert (dropped["input"], dropped["cause"], dropped["class"]) == ("same", "one_bin", None)


def test_a_multiclass_card_says_what_each_class_dropped():
    _, details = fitted("scorecard", sample_of(made_up("multiclass", 300, 0)))
    found = [
        row["class"] for row in dropped_inputs(FitDetails(**details), {}) if row["input"] == "same"
    ]
    assert found == ["a", "b", "c"]


def test_glassbox_tables_come_in_order_of_importance_and_hold_every_row():
    a, b = np.random.default_rng(0).normal(size=(2, 3000))
    train = rows_of({"a": a, "b": b}, events(0.3 * a + 2 * b + (a > 0) * (b > 0)))
    table = glassbox_tables(fitted("glassbox", sample_of(train))[0], train, {"b": "debt"})
    by_table = table.groupby("table")
    assert by_table["title"].first().tolist() == ["Base", "debt", "a", "a with debt"]
    assert set(by_table["train_count"].sum()) == {3000}


def test_bins_in_words():
    def words(item, column):
        return [row["bin"] for row in describe_bins(item, column, np.array([0.5]))]

    bins = Bins(input="x", edges=[0.123456, 12500], blank=4, special=[(96, 4), (98, 3)])
    assert words(Input(name="x", type="number"), bins) == [
        "up to 0.123456",
        "above 0.123456 and up to 12,500",
        "above 12,500",
        "code 98",
        "code 96, or blank",
    ]
    days = Bins(input="x", edges=[365, 366.5], blank=0)
    assert words(Input(name="x", type="date"), days)[1] == (
        "after 1971-01-01 and up to 1971-01-02 12:00:00"
    )
    levels = Input(name="x", type="category", levels=list("abcdefghijk"))
    assert words(levels, Lookup(input="x", values=[0] * 10 + [1], blank=1)) == [
        "a; b; c; d; e; f; g; h and 2 more",
        "k, or blank or unseen",
    ]


@pytest.mark.parametrize(
    ("edges", "seen", "expected"),
    [
        ([0, 1, 3], [0, 1, 9, np.nan, 0.5], ["0", "1", "2 to 3", "4 or more"]),
        ([1.5, 2.5], [0, 4], ["0 to 1", "2", "3 or more"]),
        ([-1, 0], [-2, 4], ["-1 or less", "0", "1 or more"]),
        ([25, 35], [18, 70], ["25 or less", "26 to 35", "36 or more"]),
        ([0, 3], [0, 1.5], ["up to 0", "above 0 and up to 3", "above 3"]),
        ([5000], [0, 9000], ["up to 5,000", "above 5,000"]),
    ],
)
def test_counts_are_binned_in_whole_numbers(edges, seen, expected):
    item, column = (
        Input(name="x", type="number", special=[0.5]),
        Bins(input="x", edges=edges, blank=9),
    )
    found = describe_bins(item, column, np.array(seen, dtype=float))
    assert [row["bin"] for row in found if row["range"]] == expected


def test_a_cards_stability_is_by_its_own_bins():
    y = np.repeat([1, 0, 1, 0], [10, 90, 30, 70])
    train = rows_of({"x": np.repeat([1.0, 2.0], 100)}, y)
    test = rows_of({"x": [0.5, 7.0]}, [1, 0], weight=[1.0, 3.0])
    model, details = fitted("scorecard", sample_of(train), points={"x": {1: 30, 2: -10}})
    table = points_table(model, FitDetails(**details), train, test, {})
    (term,) = card_terms(table, FitDetails(**details), train, test)
    assert table["note"].tolist() == ["", "set by hand", "set by hand"]
    assert term.psi == pytest.approx(0.25 * np.log(2) + 0.25 * np.log(1.5))
    assert (term.shift, term.variance_inflation) == pytest.approx((-10, 1))
    assert term.coefficient == table["coefficient"][1]
