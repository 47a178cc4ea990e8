"""Every example is a sound study, and `sales` finds what was planted in it."""

import numpy as np
import pytest

from examples.sales import generate as planted
from scoreline.core.errors import UserError
from scoreline.core.params import load_params
from scoreline.new_study.make_study import example_names, example_params, write_example_table
from scoreline.training.entries import check_entry
from tests.examples.studies import example_study


@pytest.mark.parametrize("name", example_names())
def test_params_and_entries_are_valid(name):
    params = load_params(example_params(name))
    for model, entry in params.candidates.items():
        check_entry(model, entry, params.target.task)
    assert params.columns.labels


def test_ames_features_become_inputs(tmp_path):
    study = example_study(tmp_path, "ames", only=["baseline"]).run("check")
    assert {"total_area", "house_age"} < set(study.json("metrics/data.json")["inputs"])


def test_one_vs_rest_on_two_inputs_is_second_to_all_inputs(tmp_path):
    study = example_study(tmp_path, "multiclass", only=["logistic", "one_vs_rest"]).run()
    models = study.json("metrics/models.json")
    assert 0.8 < models["one_vs_rest"]["cv"]["accuracy"] < models["logistic"]["cv"]["accuracy"]


def test_gmsc_asks_for_the_users_own_download(tmp_path):
    with pytest.raises(UserError, match=r"--data cs-training\.csv"):
        write_example_table("gmsc", tmp_path)


def test_gmsc_codes_and_row_numbers(tmp_path, shared_data):
    table = shared_data / "clean/cs-training.csv.zip"
    study = example_study(tmp_path, "gmsc", table, only=["baseline"]).run("check")
    account = study.json("metrics/data.json")
    assert account["columns"]["late_90"]["special"] == 269
    assert account["not_inputs"]["borrower"] == "it is an id"


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    return example_study(tmp_path_factory.mktemp("sales"), "sales", only=["logistic"]).run("train")


def test_sales_is_the_same_for_a_seed():
    assert planted.csv_text(1) == planted.csv_text(1) != planted.csv_text(2)


def test_sales_reads_back_as_it_happened(sales):
    read, truth = sales.parquet("data/featurize/table.parquet"), planted.true_visits()
    for name in ["id_cliente", "fecha", "ciudad", "atencion", *planted.EFFECTS]:
        known = read[name].notna()
        assert known.mean() > 0.95
        assert read[name][known].tolist() == truth[name][known].tolist(), name


def test_sales_account(sales):
    account = sales.json("metrics/data.json")
    set_aside = {"exact_repeat": planted.DUPLICATES, "no_outcome": planted.WITHOUT_OUTCOME}
    assert account["rows"]["set_aside"] == set_aside
    assert account["copies"] | account["near_copies"] == planted.REDUNDANT


def test_sales_effects_are_recovered(sales):
    rows = sales.parquet("data/split/train.parquet")
    inputs = rows[[*planted.EFFECTS, planted.USELESS]].assign(
        adviser=rows.atencion == "Con asesor", constant=1
    )
    known = inputs.notna().all(axis=1)
    scores = sales.parquet("models/candidates/logistic/train.parquet").score_0
    slopes = np.linalg.lstsq(inputs[known].to_numpy(float), scores[known])[0]
    found = dict(zip(inputs, slopes, strict=True))
    for name, effect in (planted.EFFECTS | {"adviser": planted.ADVISER_EFFECT}).items():
        assert found[name] == pytest.approx(effect, rel=0.3), name
    assert abs(found[planted.USELESS]) * rows[planted.USELESS].std() < 0.07


def test_sales_leak_stops_the_run_by_name(tmp_path):
    study = example_study(tmp_path, "sales", columns={"exclude": ["visita_anterior"]})
    with pytest.raises(UserError, match=rf"give away .*\n  {planted.LEAK}: [^\n]*\nIf a column"):
        study.run("check")
