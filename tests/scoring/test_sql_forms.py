"""Exported SQL against the Python scorer, on models made by hand to hold every stored part."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.core.tasks import Task, logit
from scoreline.features.features import compile_features
from scoreline.features.history import History
from scoreline.model.columns import OPERATIONS, Arithmetic, Bins, Flag, Lookup, Number, PairLookup
from scoreline.model.file import ModelFile
from scoreline.model.forms.additive import Additive, BinTable, Product
from scoreline.model.forms.dense import Activation, Dense, Layer, Waves
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.trees import Tree, Trees
from scoreline.model.model import Ensemble, Link, Mix, Model, Part, Points
from scoreline.model.policy import COST_FN, Costs, Grades, Interval, Policy
from scoreline.model.reference import Reference
from scoreline.reading.rules import ColumnRule, Reading
from scoreline.scoring.scorer import Scorer
from scoreline.scoring.sql import writer
from scoreline.scoring.sql.check import Agreement
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.databases import database  # noqa: F401
from tests.frames import replay_frame

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
ODD = 'it\'s "odd"; -- \\ %s {0}'
CITIES = {"Bogotá": "Bogotá", " BOGOTÁ": "Bogotá", "Null": "Null", ODD: ODD, "東京": "東京"}
READING = Reading(
    columns=[
        ColumnRule(name="id", header="ID", type="text"),
        ColumnRule(name="order", header="Order", type="number"),
        ColumnRule(name="late", header='Times "late"', type="number"),
        ColumnRule(name="city", header="Ciudad", type="category", spellings=CITIES, blanks=["?"]),
        ColumnRule(name="code", header="code", type="category", spellings={"1": "1", "2": "2"}),
        ColumnRule(name="own", header="own", type="category", spellings={"Yes": "Yes", "No": "No"}),
        ColumnRule(name="day", header="day", type="date"),
    ],
    missing=["-999,0", "sin dato"],
)
INPUTS = [
    Input(name="order", type="number"),
    Input(name="late", type="number", special=[98]),
    Input(name="ratio", type="number"),
    Input(name="day", type="date"),
    Input(name="city", type="category", levels=sorted(set(CITIES.values()))),
    Input(name="code", type="category", levels=["1", "Other"]),
    Input(name="own", type="category", levels=["No", "Yes"]),
]
FILLED = [
    Number(input="order", fill=0.1, centre=0.3, scale=1.7),
    Number(input="late", special=[98], fill=1, limits=(0, 4)),
    Number(input="ratio", fill=0, knots=[np.linspace(-2, 2, 30), np.linspace(-1, 1, 30) ** 3]),
    Number(input="day", fill=19_700, centre=19_700, scale=100),
    Flag(input="late", value=98),
    Flag(input="order", value=None, blank=True),
    Flag(input="code", value=1, blank=True),
    Flag(input="own", value=1),
    Lookup(input="city", values=[0.3, -0.2, 0.9, -0.7], blank=0.05),
]
BINNED = [
    Bins(input="order", edges=np.arange(-20, 20) / 10, blank=41),
    Bins(input="late", edges=[0, 2], blank=3, special=[(98, 4)]),
    Lookup(input="city", values=[0, 1, 1, 2], blank=3),
]
TASKS = {
    "binary": Task(name="binary", target="y", labels=[["good"], [ODD]]),
    "multiclass": Task(name="multiclass", target="y", labels=[["1"], ["b"], [ODD]]),
    "regression": Task(name="regression", target="y"),
}


def raw_rows(count=300):
    random = np.random.default_rng(0)
    cities = [*CITIES, "bogota", "BOGOTÁ", "?", "NULL", "Sin Dato", "Lima", "", None]
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9**7, count), "s")
    return pd.DataFrame(
        {
            "ID": [f"{at:04}" for at in range(count)],
            "Order": random.choice([*np.arange(-25, 25) / 10, np.nan, -999, 1e-320], count),
            'Times "late"': random.choice([0, 1, 2, 3, 7, 98], count),
            "Ciudad": random.choice(cities, count),
            "code": random.choice([1.0, 2.0, 3.0, np.nan], count),
            "own": random.random(count) < 0.5,
            "day": days.where(random.random(count) < 0.9),
        }
    )


ROWS = raw_rows()
TYPED = replay_frame(ROWS, READING, [])
FEATURES = compile_features(
    {
        "ratio": '"order" / late + (month(day) = 1)',
        "code": "CASE WHEN code > 1 THEN 'Other' ELSE code END",
    },
    TYPED,
    special={"late": [98]},
)


def tree(random, splits, width, thresholds, chain=False):
    """Each split takes the place of a leaf: a random one or, for a chain, the newest."""
    children, open_sides = np.zeros((splits, 2), int), []
    for split in range(splits):
        if split:
            children[open_sides.pop(-1 - split % 2 if chain else random.integers(split + 1))] = (
                split
            )
        open_sides += [(split, 0), (split, 1)]
    for leaf, side in enumerate(open_sides):
        children[side] = ~leaf
    return Tree(
        column=random.integers(width, size=splits),
        threshold=random.choice(thresholds, splits),
        blank_left=random.integers(2, size=splits),
        left=children[:, 0],
        right=children[:, 1],
        split_rows=np.ones(splits, int),
        leaf_rows=np.ones(splits + 1, int),
        leaf_value=random.random(splits + 1) / 4,
    )


def parts(outputs, seed=1):
    random = np.random.default_rng(seed)

    def numbers(*shape):
        return random.normal(0, 0.4, shape)

    zero = np.zeros(outputs)
    products = [
        Product(columns=columns, weights=numbers(outputs), mean=zero)
        for columns in [*([at] for at in range(len(FILLED))), [0, 0, 1]]
    ]
    tables = [
        BinTable(columns=[2], values=numbers(4, outputs), mean=zero),
        BinTable(columns=[0, 1], values=numbers(42, 5, outputs), mean=zero),
    ]
    activations = get_args(Activation)
    waves = Waves(columns=[0, 0, 2], frequencies=9 * numbers(3), phases=numbers(3))
    sizes = [len(FILLED) + 3, *[4] * (len(activations) - 1), outputs]
    layers = [
        Layer(weights=numbers(a, b) * 3, bias=numbers(b), activation=activation)
        for a, b, activation in zip(sizes, sizes[1:], activations[::-1], strict=False)
    ]
    # Thresholds that are exactly the rows' values, and the doubles just below them.
    tenths = np.arange(-25, 25) / 10
    thresholds = [*tenths, *np.nextafter(tenths[tenths != 0], -9)]
    unfilled = [Number(input="order"), Number(input="ratio"), *FILLED[4:]]
    late, city = Number(input="late", special=[98]), Number(input="city", fill=4)
    unfilled += [Arithmetic(first=unfilled[0], second=late, operation=one) for one in OPERATIONS]
    cells = np.flatnonzero(random.random(42 * 5) < 0.6)
    values = 3 * numbers(len(cells))
    unfilled += [PairLookup(first=BINNED[0], second=city, size=5, cells=cells, values=values)]
    trees = [
        tree(random, splits, len(unfilled), thresholds, chain=splits == 150)
        for splits in (0, 1, 60, 150)
        for _ in range(outputs)
    ]
    radial = Radial(
        reference=numbers(len(FILLED)),
        lengths=2 * np.exp(numbers(len(FILLED))),
        centres=numbers(7, len(FILLED)),
        weights=numbers(7, outputs),
        intercept=numbers(outputs),
    )
    return {
        "radial": Part(columns=FILLED, form=radial),
        "products": Part(
            columns=FILLED, form=Additive(intercept=numbers(outputs), products=products)
        ),
        "tables": Part(columns=BINNED, form=Additive(intercept=zero, tables=tables)),
        "dense": Part(
            columns=FILLED, form=Dense(layers=layers, reference=np.zeros(len(FILLED)), waves=waves)
        ),
        "trees": Part(
            columns=unfilled, form=Trees(outputs=outputs, width=len(unfilled), trees=trees)
        ),
    }


def model(parts, outputs=1, **more):
    return Model(kind="made", inputs=INPUTS, parts=parts, outputs=outputs, **more)


class MadeFile(ModelFile):
    def model_post_init(self, _):
        """It holds only what scoring reads, so it is not checked as a whole."""


def model_file(task, members, policy=None, mix=None):
    task = TASKS[task]
    mix = mix or Mix.alone(next(iter(members)), task.outputs)
    return MadeFile.model_construct(
        task=task,
        reading=READING,
        history=History(),
        features=FEATURES,
        champion=Ensemble(name="made", mix=mix, members=members),
        policy=Policy(action="flag", adverse=True, **policy or {}),
        reference=Reference.model_construct(with_blanks=[], inputs={}),
        ids=["id"],
    )


def agreed(database, file):  # noqa: F811
    database.load(ROWS, ODD)
    found = database.query(
        export_sql(file, database.dialect, QuerySource.of(file, ODD, headers=True))
    )
    expected = Scorer(file).score(ROWS)
    assert list(found) == list(expected)
    agreement = Agreement(database.dialect)
    agreement.add(expected, found)
    assert agreement.largest_difference < 1e-12
    assert agreement.other_decisions == 0
    return found


@pytest.mark.parametrize("task", TASKS)
def test_a_calibrated_blend_of_every_form(database, task):  # noqa: F811
    outputs = TASKS[task].outputs
    members = {name: model([part], outputs) for name, part in parts(outputs).items()}
    weights = dict(zip(members, [0.1, 0.1, 0.2, 0.3, 0.3], strict=True))
    mix = Mix(weights=weights, slope=1.3, shift=[-0.3, 0.1, 0.2][:outputs])
    policy = {
        "rule": "cost",
        "threshold": 0.45,
        "grades": Grades(names=["A", ODD, "C"], edges=[0.4, 0.5]),
        "interval": Interval(coverage=0.9, knots=[-0.5, 0, 1], lower=[-1, -2, -4], upper=[1, 3, 5]),
    }
    assert agreed(database, model_file(task, members, policy, mix))["prediction"].nunique() > 1


@pytest.mark.parametrize("link", get_args(Link))
def test_every_link_on_a_bagged_model(database, link):  # noqa: F811
    bags = [parts(1, seed)["products"].model_copy(update={"weight": 0.5}) for seed in (1, 2)]
    bagged = model(bags, link=link, smearing=1.1, limits=(-9, 2))
    agreed(database, model_file("regression", {"bagged": bagged}))


def test_one_class_against_the_rest(database):  # noqa: F811
    each = [parts(1, k)["products"].model_copy(update={"output": k}) for k in range(3)]
    agreed(database, model_file("multiclass", {"each": model(each, 3, link="log_sigmoid")}))


def test_costs_for_each_case_and_points(database):  # noqa: F811
    costs = type(FEATURES)().adding(COST_FN, "3 * ratio", FEATURES.apply(TYPED), "decision.cost_fn")
    policy = {"rule": "per_case", "costs": Costs(fn=2, fp=1, per_case=costs)}
    card = model([parts(1)["tables"]], points=Points(offset=500, factor=28.85))
    found = agreed(database, model_file("binary", {"card": card}, policy))
    assert found["prediction"].nunique() == 2
    assert found["points"].nunique() > 10


def test_a_probability_exactly_at_the_cut_off_is_not_flagged(database):  # noqa: F811
    flat = model([Part(columns=[], form=Additive(intercept=[logit(0.3)]))])
    found = agreed(database, model_file("binary", {"flat": flat}, {"threshold": 0.3}))
    assert set(found["prediction"]) == {"good"}


def test_sums_longer_than_a_database_allows(database):  # noqa: F811
    random = np.random.default_rng(0)
    trees = [tree(random, 2, len(FILLED), [0.1, 0.3, 0.7]) for _ in range(3000)]
    part = Part(columns=FILLED, form=Trees(outputs=1, width=len(FILLED), trees=trees))
    agreed(database, model_file("regression", {"many": model([part])}))


def test_a_column_that_the_table_lacks_is_an_error_not_a_text(database):  # noqa: F811
    file = model_file("binary", {"one": model([parts(1)["products"]])})
    database.load(ROWS.drop(columns="Ciudad"))
    with pytest.raises(Exception, match="Ciudad"):
        database.query(export_sql(file, database.dialect, QuerySource.of(file, headers=True)))


def test_a_time_with_a_zone_is_read_in_utc_wherever_the_database_is(database):  # noqa: F811
    file = model_file("regression", {"one": model([parts(1)["products"]])})
    database.load(ROWS)
    query, run = (
        export_sql(file, database.dialect, QuerySource.of(file, headers=True)),
        database.connection,
    )
    if database.dialect == "sqlite":
        run.execute("UPDATE cases SET day = datetime(day, '-5 hours') || '-05:00'")
    else:
        run.execute("ALTER TABLE cases ALTER day TYPE TIMESTAMPTZ USING day AT TIME ZONE 'UTC'")
        run.execute("SET TimeZone = 'America/Bogota'")
    found = database.query(query).sort_values("id")
    np.testing.assert_allclose(found.prediction, Scorer(file).score(ROWS).prediction, atol=1e-12)


@pytest.mark.parametrize("cell", ["infinity", "-infinity"])
def test_a_date_of_infinity_is_a_blank(database, cell):  # noqa: F811
    file = model_file("regression", {"one": model([parts(1)["products"]])})
    database.load(ROWS)
    database.connection.execute(f"UPDATE cases SET day = '{cell}'")
    query = export_sql(file, database.dialect, QuerySource.of(file, headers=True))
    found, scorer = database.query(query).sort_values("id"), Scorer(file)
    for blank in (pd.NaT, cell):
        expected = scorer.score(ROWS.assign(day=blank)).prediction
        np.testing.assert_allclose(found.prediction, expected, atol=1e-12)


def test_columns_are_named_after_the_files_headers():
    file = model_file("binary", {"one": model([parts(1)["products"]])})
    columns = QuerySource.of(file).columns
    assert (columns["late"], columns["city"], columns["id"]) == ("times_late", "ciudad", "id")
    assert 'FROM "risk"."loans" AS' in export_sql(
        file, "postgres", QuerySource.of(file, "risk.loans")
    )


@pytest.mark.parametrize("limit", [writer.MOST_PARTS, writer.MOST_COLUMNS])
def test_a_model_that_is_too_large_is_refused_with_the_alternatives(monkeypatch, limit):
    monkeypatch.setitem(limit, "postgres", 5)
    file = model_file("binary", {"one": model([parts(1)["dense"]])})
    with pytest.raises(UserError, match=r"too large for postgres(?s:.*)scoreline score.*champion"):
        export_sql(file, "postgres", QuerySource.of(file))


def test_agreement_notices_a_gap_a_null_and_another_decision():
    expected = pd.DataFrame({"prediction": [0, 1], "probability": [0.2, 0.6]})
    for change in (
        {"probability": [0.2, 0.60001]},
        {"probability": [0.2, None]},
        {"prediction": 1},
    ):
        agreement = Agreement("duckdb")
        agreement.add(expected, expected.assign(**change))
        assert not agreement.holds


def test_a_model_that_uses_only_the_length_of_a_text_is_refused_too():
    form = Additive(intercept=[0], products=[Product(columns=[0], weights=[1], mean=[0])])
    part = Part(columns=[Number(input="city", fill=0)], form=form)
    inputs = [Input(name="city", type="text") if one.name == "city" else one for one in INPUTS]
    lengths = Model(kind="made", inputs=inputs, parts=[part], outputs=1)
    file = model_file("regression", {"lengths": lengths})
    with pytest.raises(UserError, match="reads the words of city"):
        export_sql(file, "sqlite", QuerySource.of(file))
