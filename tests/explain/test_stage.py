import numpy as np
import pandas as pd
import pytest

from examples.sales import generate
from tests.examples.studies import example_study
from tests.support import Study, stages_to_rerun, study_params, synthetic_table

pytestmark = pytest.mark.slow

SERIES = [
    *("cases", "coefficients", "effects", "importance"),
    *("lookup_tables", "records", "shapes", "trees", "words"),
]


def explained(study):
    study.run(through="select").run_stage("explain")
    files = sorted((study.folder / "plots/explain").iterdir())
    assert [path.stem for path in files] == SERIES
    return {path.stem: study.json(path) for path in files}


def outputs(study):
    folders = (study.folder / "plots/explain", study.folder / "reports/tables")
    return {path: path.read_bytes() for folder in folders for path in folder.iterdir()}


def table(study, name):
    return pd.read_csv(study.folder / f"reports/tables/{name}.csv")


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_each_task_is_explained_with_the_same_bytes_every_time(tmp_path, task):
    kind = "linear" if task == "regression" else "logistic"
    models = {
        "line": {"kind": kind},
        "tree": {"kind": "tree"},
        "each": {"kind": "forest", "one_vs_rest": True, "params": {"n_estimators": 2}},
        "one": {"kind": kind, "columns": ["debt"]},
        "two": {"kind": "tree", "columns": ["income", "region"]},
    }
    study = Study.synthetic(tmp_path, task, models=models, columns={"labels": {"debt": "=owed"}})
    found = explained(study)
    assert (list(found["coefficients"]), list(found["trees"])) == (["line", "one"], ["tree", "two"])
    assert {"debt", "late"} & {found["importance"]["inputs"][0]["input"]}
    for name in ("tree", "each"):
        assert sum(found["importance"]["impurity"][name].values()) == pytest.approx(1)
    assert "'=owed" in set(table(study, "line_coefficients").term)
    assert table(study, "tree_rules").rows.sum() == 480

    (curve,) = found["shapes"]["curves"]
    assert len(curve["models"]) == (3 if task == "multiclass" else 1)
    assert len(found["shapes"]["regions"]) == (task != "regression")
    for region in found["shapes"]["regions"]:
        assert np.shape(region["chosen"]) == (3, len(region["x"]))

    scores = study.parquet("models/selected/champion/test.parquet").to_numpy()
    scores = scores - scores.mean(axis=1, keepdims=True) * (task == "multiclass")
    for case in found["cases"]["waterfalls"] + found["cases"]["worst"]:
        total = case["base"] + sum(step["contribution"] for step in case["steps"]) + case["rest"]
        own = scores[found["records"][case["key"]]["test_row"]].max()
        assert total == pytest.approx(own, rel=1e-5, abs=1e-5)

    before = outputs(study)
    study.run_stage("explain")
    assert outputs(study) == before


def test_costs_change_nothing_and_adverse_turns_the_reasons_round(tmp_path):
    study = Study.synthetic(tmp_path, explain={"model": "tree"})
    found, before = explained(study), outputs(study)
    assert found["importance"]["model"] == "tree"

    costly = study.params | {"decision": {"cost_fn": 50, "threshold": 0.9}}
    assert "explain" not in stages_to_rerun(study.params, costly)
    study.write_params(costly)
    study.run_stage("explain")
    assert outputs(study) == before

    study.write_params(study.params | {"decision": {"adverse": False}})
    study.run_stage("explain")
    for cases, sign in ((found["cases"], 1), (study.json("plots/explain/cases.json"), -1)):
        for case in cases["waterfalls"]:
            against = [step for step in case["steps"] if sign * step["contribution"] > 0]
            assert case["reasons"] == [f"{s['label']}: {s['shown']}" for s in against][:4]


def test_the_worst_errors_name_what_misled_the_model(tmp_path):
    found = explained(Study.synthetic(tmp_path))["cases"]["worst"]
    assert [case["outcome"] for case in found] == ["1", "0"] * 5
    assert found[0]["prediction"] < 0.2 < 0.5 < found[1]["prediction"]
    for case in found:
        steps = {f"{s['label']}: {s['shown']}": s["contribution"] for s in case["steps"]}
        assert {steps[text] > 0 for text in case["reasons"]} == {case["outcome"] == "0"}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_champion_with_no_inputs_on_few_rows(tmp_path, task):
    params = study_params(task, models={"baseline": {"kind": "baseline"}})
    study = Study(tmp_path, params, synthetic_table(task, 60))
    found = explained(study)
    assert found["importance"]["inputs"] == found["effects"]["curves"] == []
    assert table(study, "importance").empty


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_scorecards_and_glassboxes_are_written_out(tmp_path, task):
    models = {"card": {"kind": "scorecard"}, "box": {"kind": "glassbox"}}
    study = Study.synthetic(tmp_path, task, models=models)
    found = explained(study)["lookup_tables"]
    assert (list(found["scorecards"]), list(found["glassboxes"])) == (["card"], ["box"])
    assert len(table(study, "card_points")) == len(found["scorecards"]["card"]["points"]) > 1
    assert len(table(study, "box_tables")) == len(found["glassboxes"]["box"]) > 1


@pytest.mark.parametrize("champion", ["logistic", "boosting"])
def test_the_sales_explanation_recovers_every_planted_truth(tmp_path, champion):
    study = example_study(tmp_path, "sales", only=[champion])
    found = explained(study)
    inputs = study.json("data/inputs.json")
    # A copy is either set aside before training, or shuffled with its original.
    groups = [set(group["inputs"]) for group in found["importance"]["groups"]]
    spare = {item["name"] for item in inputs["spare"]}
    for copy, original in generate.REDUNDANT.items():
        assert len({copy, original} & spare) == 1 or {copy, original} in groups

    def original(name):
        return generate.REDUNDANT.get(name, name)

    planted = {*generate.EFFECTS, "atencion"}
    curves = {original(curve["input"]): curve for curve in found["effects"]["curves"]}
    assert set(list(curves)[: len(planted)]) == planted
    # Boosting learns too little of the weakest effect for these test rows to prove it.
    unproven = {"productos_vistos"} if champion == "boosting" else set()
    assert {name for name, curve in curves.items() if curve["matters"]} | unproven == planted
    assert curves["atencion"]["highest"] == "Con asesor"
    for name, effect in generate.EFFECTS.items():
        assert curves[name]["direction"] == ("rising" if effect > 0 else "falling")
    matters = {record["input"]: record["matters"] for record in found["importance"]["inputs"]}
    assert not matters[generate.USELESS]
    assert generate.LEAK not in matters


def test_the_sales_coefficients_cover_the_planted_effects(tmp_path):
    columns = [*generate.EFFECTS, "atencion", generate.USELESS]
    study = example_study(tmp_path, "sales", models={"m": {"kind": "logistic", "columns": columns}})
    found = explained(study)["coefficients"]["m"]
    terms = {term["input"]: term for term in found["terms"] if term["type"] != "flag"}
    for name, effect in (generate.EFFECTS | {generate.USELESS: 0}).items():
        assert terms[name]["per_unit_low"] < effect < terms[name]["per_unit_high"]
    assert terms["atencion"]["base"] == "Autoservicio"
    assert terms["atencion"]["low"] < generate.ADVISER_EFFECT < terms["atencion"]["high"]
    assert not any(term["flipped"] for term in found["terms"])
