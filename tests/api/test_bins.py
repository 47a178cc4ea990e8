import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from scoreline.api.bins import input_bins
from scoreline.cli.main import app
from scoreline.core.errors import UserError
from tests.support import Study, study_params, synthetic_table

BANDS = ["low", "fair", "good", "high", "top"]


def make_study(folder, task="binary", **card):
    table = synthetic_table(task, 1500)
    table["band"] = np.array(BANDS)[(table.debt * 6).clip(upper=4).astype(int)]
    table.loc[::12, "band"] = "other"
    table["opened"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.noise * 99 // 1, "D")
    params = study_params(
        task,
        columns={"order": {"band": BANDS}, "allow": ["opened"]},
        models={"card": {"kind": "scorecard", "params": card}},
    )
    return Study(folder, params, table).run("check")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("bins"))


def test_her_own_edges_are_counted_on_the_training_rows(study):
    train = study.parquet("data/split/train.parquet")
    table = input_bins(study.files, "Debt", np.array([0.2, 0.4]), None).table
    by_hand = train.groupby(pd.cut(train.debt, [0, 0.2, 0.4, 1]))["_y"].agg(["size", "sum"])
    bad, good = by_hand["sum"].to_numpy(), (by_hand["size"] - by_hand["sum"]).to_numpy()
    woe = np.log(good / good.sum() / (bad / bad.sum()))
    assert table["count"].tolist() == by_hand["size"].tolist()
    assert table["rate"].tolist() == pytest.approx(bad / (bad + good))
    assert table["woe"].tolist() == pytest.approx(woe)
    assert table["iv"].sum() == pytest.approx((good / good.sum() - bad / bad.sum()) @ woe)


@pytest.mark.slow
def test_the_pasted_yaml_gives_the_card_those_very_bins(study, tmp_path):
    tried = {
        "debt": (None, None),
        "noise": (None, None),
        "income": ([15_000, 22_000.5], None),
        "opened": (["2019-12-01"], None),
        "region": (None, [["north", "Bogota"]]),
        "band": (None, [["low", "fair"]]),
    }
    shown = {name: input_bins(study.files, name, *given) for name, given in tried.items()}
    card = {"edges": {}, "groups": {}, "force": list(tried)}
    for bins in shown.values():
        ((key, entry),) = YAML(typ="safe").load(bins.yaml).items()
        card[key] |= entry
    again = make_study(tmp_path, **card).run("select", "train")
    again.run_stage("explain")
    points = pd.read_csv(tmp_path / "reports/tables/card_points.csv")
    for name, bins in shown.items():
        own = points[points.input == name]
        assert len(own) > 1 and own.bin.tolist() == list(bins.table.index)
        assert own.train_count.tolist() == bins.table["count"].tolist()


def test_a_bin_of_under_five_people_shows_no_outcome(study):
    edge = np.sort(study.parquet("data/split/train.parquet").debt)[2]
    bins = input_bins(study.files, "debt", [edge], None)
    assert bins.table["count"].iloc[0] == 3
    assert bins.table.iloc[0][["rate", "woe", "iv"]].isna().all()
    assert "too few people" in repr(bins)


@pytest.mark.slow
def test_a_number_has_a_mean_and_a_chart(tmp_path):
    bins = input_bins(make_study(tmp_path, "regression").files, "debt", [0.3], None)
    assert list(bins.table) == ["count", "share", "mean"]
    assert bins.table["mean"].is_monotonic_increasing
    assert "above 0.3" in bins.plot()._repr_svg_()


@pytest.mark.parametrize(
    ("column", "edges", "groups", "message"),
    [
        ("dept", None, None, "Did you mean debt"),
        ("sex", None, None, "sex has no bins, since it is protected"),
        ("debt", [0.4, 0.2], None, "^edges.debt: must rise"),
        ("region", [1], None, "^edges.region: region is a category"),
        ("region", None, [["Nort"]], "Did you mean North"),
        ("band", None, [["low", "good"]], "not neighbours"),
    ],
)
def test_a_mistake_is_named(study, column, edges, groups, message):
    with pytest.raises(UserError, match=message):
        input_bins(study.files, column, edges, groups)


def test_the_command_prints_the_table_and_the_yaml(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    printed = CliRunner().invoke(app, ["bins", "debt", "--edges", "0.2, 0.4"]).output
    assert "above 0.2 and up to 0.4" in printed and "debt: [0.2, 0.4]" in printed
    printed = CliRunner().invoke(app, ["bins", "band", "--group", "low,fair,good"]).output
    assert "low to good" in printed and "models.card.params" in printed
