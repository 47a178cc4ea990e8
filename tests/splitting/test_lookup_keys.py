"""The key to a lookup may stand for a protected column of that lookup."""

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from tests.lender import lender_params
from tests.support import Study


def test_a_key_that_recodes_a_protected_column_is_no_input(tmp_path):
    random, names = np.random.default_rng(0), list("abcdefgh")
    areas = pd.DataFrame({"area": names, "race": ["x", "y"] * 4, "rural": [0, 0, 1, 1] * 2})
    cases = pd.DataFrame(
        {
            "id": [f"a{n}" for n in range(400)],
            "area": random.choice(names, 400),
            "amount": random.normal(size=400),
            "y": random.integers(0, 2, 400),
        }
    )
    related = {"areas": {"key": {"area": "area"}}}
    columns = {"time": None, "protected": ["areas.race"]}
    params = lender_params(tmp_path, {"areas": areas}, related, columns=columns)
    account = Study(tmp_path, params, cases).run("check").json("metrics/data.json")
    assert account["inputs"] == ["amount", "areas_rural"]
    assert account["not_inputs"]["area"] == "it recodes areas_race, which is protected"


def test_a_key_as_fine_as_a_person_keeps_her_rows_together_and_is_no_input(tmp_path):
    random, names = np.random.default_rng(0), [f"F{n}" for n in range(120)]
    firms = pd.DataFrame({"firm": names, "size": random.normal(size=120)})
    cases = pd.DataFrame({"id": np.arange(720).astype(str), "firm": np.repeat(names, 6)})
    cases = cases.assign(amount=random.normal(size=720), y=random.integers(0, 2, 720))
    related = {"firms": {"key": {"firm": "firm"}}}
    params = lender_params(tmp_path, {"firms": firms}, related, columns={"time": None})
    study = Study(tmp_path, params, cases).run("check")
    train, test = (study.parquet(f"data/split/{part}.parquet") for part in ("train", "test"))
    assert set(train.firm).isdisjoint(test.firm)
    records = {one["name"]: one for one in study.json("metrics/data.json")["records"]}
    assert (records["firm"]["role"], records["firms_size"]["origin"]) == ("id", "lookup")


def with_areas(tmp_path, **sections):
    """The inputs of a study whose own column `areas_old` starts with the name of a lookup."""
    random, names = np.random.default_rng(0), list("abcdefgh")
    areas = pd.DataFrame({"area": names, "Rural Share": random.random(8)})
    cases = pd.DataFrame(random.normal(size=(200, 2)), columns=["amount", "areas_old"])
    cases = cases.assign(area=random.choice(names, 200), y=random.integers(0, 2, 200))
    sections["columns"] |= {"id": [], "time": None}
    related = {"areas": {"key": {"area": "area"}}}
    params = lender_params(tmp_path, {"areas": areas}, related, **sections)
    return Study(tmp_path, params, cases).run("check").json("metrics/data.json")["inputs"]


def test_a_column_is_not_a_related_tables_for_starting_with_its_name(tmp_path):
    rename = {"rename": {"areas_old": "former"}}
    inputs = with_areas(tmp_path, clean=rename, columns={"protected": ["areas_old"]})
    assert "amount" in inputs and "former" not in inputs


def test_a_related_column_is_known_by_its_tables_record(tmp_path):
    assert "areas_rural_share" in with_areas(tmp_path, columns={"allow": ["areas.Rural Share"]})
    with pytest.raises(UserError, match=r"columns\.allow.*Did you mean areas.rural_share"):
        with_areas(tmp_path, columns={"allow": ["areas.rural_shar"]})


def test_a_misspelt_label_is_not_excused_for_starting_with_a_tables_name(tmp_path):
    with pytest.raises(UserError, match=r"columns\.labels.*Did you mean areas.rural_share"):
        with_areas(tmp_path, columns={"labels": {"areas_rural_shar": "Rural"}})


def test_to_allow_a_key_lets_no_leak_of_its_table_through(tmp_path):
    random = np.random.default_rng(0)
    cases = pd.DataFrame({"firm": np.arange(400) % 200, "amount": random.normal(size=400)})
    firms = pd.DataFrame({"firm": np.arange(200), "lost": 1 * (random.random(200) < 0.3)})
    cases["y"] = firms.lost.to_numpy()[cases.firm]
    related, columns = {"firms": {"key": {"firm": "firm"}}}, {"id": [], "time": None}
    params = lender_params(
        tmp_path, {"firms": firms}, related, columns=columns | {"allow": ["firm"]}
    )
    with pytest.raises(UserError, match="firms_lost: "):
        Study(tmp_path, params, cases).run("check")
    params["columns"]["allow"].append("firms.lost")
    Study(tmp_path, params, cases).run("check")
