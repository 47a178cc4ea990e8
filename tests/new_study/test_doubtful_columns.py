"""Tables whose columns or people were once misjudged. Their rows are all made up."""

import runpy

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.cli.study_commands import init
from scoreline.core.errors import UserError
from scoreline.core.params import read_yaml
from tests.support import Study


@pytest.fixture
def made(tmp_path, shared_data, monkeypatch):
    """The study that `init` makes of a file, or of the first of a synthetic set of tables."""
    monkeypatch.setattr("scoreline.new_study.make_study.create_repository", lambda *_: None)

    def make(name, target, *sets, **options):
        file = shared_data / "faults" / name
        if not file.is_file():
            maker, _, table = name.partition("/")
            tables = runpy.run_path(shared_data / "faults/synthetic.py")[maker]
            for own, rows in tables(np.random.default_rng(1)).items():
                rows.to_csv(tmp_path / f"{own}.csv", index=False)
            file = tmp_path / f"{table}.csv"
        sets = [*sets, "models={m: {kind: boosting}}"]
        init(tmp_path / "s", str(file), target, sets=sets, **options)
        return Study(tmp_path / "s", read_yaml(tmp_path / "s/params.yaml"))

    return make


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("won/loans", "bad", "annual_income savings_account house_value: number input"),
        ("returning/loans", "bad", "customer_id: text id; applied_on: date time"),
        ("codes/visits", "readmitted", "diag_1: category input"),
        ("firms_at_one_spot.csv", "status", "rounds: number input"),
        ("protected_missed.csv", "bad", "mstatus citizen_desc etranger: category protected"),
        ("postcode_as_coordinates.csv", "churn", "latitude longitude: number excluded"),
        ("sex_unknown_for_firms.csv", "bad", "private_car: number input"),
        ("score_made_from_outcome.csv", "Churn", "churn_score: number benchmark"),
        ("zero_quantity.csv", "paid", "quantity: number input"),
        ("joined_date.csv", "Response", "days_since_dt_customer: number input"),
        ("yymmdd.csv", "bad", "date: date time"),
        ("clock_and_duration.csv", "Price", "dep_time duration: number input"),
        ("zone_make_codes.csv", "Claims", "zone make: category input; insured: number input"),
        ("array.json", "Churn", "account_tenure account_monthly: number input"),
    ],
)
def test_each_column_gets_its_role_and_every_row_is_kept(made, capsys, name, target, expected):
    study = made(name, target)
    table = " ".join(capsys.readouterr().out.split())
    account = study.run("check").json("metrics/data.json")
    found = {one["name"]: f"{one['type']} {one['role']}" for one in account["records"]}
    for names, role in (part.split(": ") for part in expected.split("; ")):
        assert all(found[name] == role and f"{name} {role}" in table for name in names.split())
    assert account["rows"]["set_aside"] == {}
    if name.startswith(("won", "firms")):
        assert "_group" not in study.parquet("data/split/train.parquet")


@pytest.mark.parametrize(
    ("name", "target", "option"),
    [
        ("event_minus_one.csv", "status", "--positive -1"),
        ("event_one_is_good.csv", "credit_risk", "--positive 0"),
        ("sas_day_numbers.csv", "Default", "approval_date=days since 1960-01-01"),
    ],
)
def test_what_is_costly_and_open_is_asked(made, name, target, option):
    with pytest.raises(UserError, match=option):
        made(name, target)


def test_the_answers_give_the_right_event_and_the_right_years(made):
    sets = ["columns.types.approval_date=days since 1960-01-01"]
    study = made("sas_day_numbers.csv", "Default", *sets, positive=["1"]).run("clean")
    table = study.parquet("data/clean/table.parquet")
    assert (table.approval_date.dt.year - table.approval_fy).abs().max() <= 1
    assert table.create_job.dtype == float


@pytest.mark.parametrize(
    ("name", "target", "positive", "sides"),
    [
        ("event_not_label.csv", "classification", None, ("ckd", None, "stratified")),
        ("event_one_is_good.csv", "credit_risk", ["0"], ("0", None, "stratified")),
        ("open_deals.csv", "deal_stage", None, ("Lost", "Won", "time")),
    ],
)
def test_the_event_is_the_bad_outcome(made, name, target, positive, sides):
    params = made(name, target, positive=positive).params
    found = params["target"]["positive"], params["target"]["negative"], params["split"]["method"]
    assert found == sides and params["decision"]["adverse"]


@pytest.mark.parametrize(
    ("name", "target", "words", "excluded"),
    [
        ("weight_by_outcome.csv", "bad", "set columns.weight to it", 0),
        ("band_and_contacts.csv", "SALES", "dealsize: its values are bands", 3),
    ],
)
def test_a_stop_gives_advice_that_fits(made, name, target, words, excluded):
    study = made(name, target)
    assert len(study.params["columns"]["exclude"]) == excluded
    with pytest.raises(UserError, match=words):
        study.run("check")


def test_a_lookups_key_says_whose_row_it_is(made, tmp_path):
    study = made("obligors/loans", "bad", related=[f"firms={tmp_path / 'firms.csv'}"]).run()
    assert 0.55 < study.json("metrics/summary.json")["test"]["roc_auc"] < 0.68
    assert "K77" not in scoreline.load(study.model_path).file.model_dump_json()


@pytest.mark.parametrize("name", ["anneal", "Diabetes130US"])
def test_honest_public_tables_get_through_check(tmp_path, shared_data, capsys, name):
    table = pd.read_parquet(shared_data / f"tabarena/{name}.parquet").iloc[:8000]
    table.to_parquet(tmp_path / "table.parquet")
    init(tmp_path / "s", str(tmp_path / "table.parquet"), table.columns[-2])
    assert "will stop" not in capsys.readouterr().out
