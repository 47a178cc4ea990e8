"""Each stage declares all that it reads: files and params in dvc.yaml, code in its fingerprint."""

import importlib
import shutil
import sys
from pathlib import Path

import grimp
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.loan_book import loan_book
from scoreline.core.params import read_yaml
from scoreline.core.schema import Params, Section
from scoreline.core.versions import LIBRARY, files_behind
from scoreline.new_study.params_file import add_declared_keys
from scoreline.studies.probe import spelling
from scoreline.studies.study import shipped_pipeline, stages_of
from tests.scoring.make_fixtures import FOLDER, new_rows
from tests.support import (
    ROOT,
    STAGES,
    Study,
    book_params,
    stages_to_rerun,
    study_params,
    synthetic_table,
)

BUNDLED = read_yaml(ROOT / "params.yaml")
OPENED = []
sys.addaudithook(
    lambda event, args: OPENED[-1].append(args[0]) if OPENED and event == "open" else None
)


def record_params(monkeypatch, keys):
    """Note each key read from the params that `load_params` gave a stage."""
    # Each section is kept, or another object could come to have its id.
    places = {}

    def watched(section, name):
        value = object.__getattribute__(section, name)
        checking = sys._getframe(1).f_code.co_filename.endswith(
            ("core/params.py", "core/schema.py")
        )
        if name in type(section).model_fields and not checking:
            if isinstance(section, Params) and isinstance(value, Section):
                places[id(value)] = Params.model_fields[name].alias or name, value
            elif isinstance(section, Params):
                keys.add(name)
            elif id(section) in places:
                keys.add(f"{places[id(section)][0]}.{name}")
        return value

    monkeypatch.setattr(Section, "__getattribute__", watched)


def plain(folder):
    sections = {"features": {"burden": "debt / income"}, "columns": {"segments": ["region"]}}
    sections["select"] = {"refit": True}
    sections["models"] = {"words": {"kind": "words"}, "tree": {"kind": "tree"}}
    return Study.synthetic(folder, **sections)


def elaborate(folder):
    """With the keys that make stages read more."""
    table = synthetic_table().assign(branch=lambda rows: rows.index % 7)
    # A proxy for sex, without which `select` trains again.
    table["hours"] = (table.sex == "f") + table.noise.sample(frac=1, random_state=0).to_numpy() / 3
    table["y"] |= (table.sex == "f") & (table.index % 3 == 0)
    params = study_params(
        related={"branches": {"path": "branches.parquet", "key": {"branch": "branch"}}},
        target={"rejected": {"where": "noise > 1.5"}},
        models={"logistic": {"kind": "logistic"}},
        tune={"tree": {"kind": "tree", "space": {"max_depth": [2, 3]}}},
        select={"require": {"adverse_impact": 0.8}},
        decision={"rules": {"poor": {"when": "income < 9000", "action": "flag"}}},
    )
    study = Study(folder, params, table.assign(y=table.y.where(table.noise <= 1.5)))
    branches = pd.DataFrame({"branch": range(7), "staff": [3, 5, 8, 2, 9, 4, 6]})
    branches.to_parquet(folder / "branches.parquet")
    return study


def lifetime(folder):
    decision = {"amount": "loan_amount", "loss_share": 0.5, "term": "term_months", "rate": 0.01}
    params = book_params(split={"method": "time"}, select={"refit": True}, decision=decision)
    return Study(folder, params, loan_book(800)[0])


def kept(folder):
    shutil.copy(FOLDER / "binary-tree.zip", folder / "live.zip")
    models = {"keep": {"kind": "existing", "params": {"file": "live.zip"}}}
    table = synthetic_table(rows=300)
    extra = new_rows().drop(columns=table.columns, errors="ignore")
    table = table.join(extra.sample(300, replace=True, random_state=0, ignore_index=True))
    columns = {"exclude": list(extra)}
    params = study_params(models=models, columns=columns, select={"champion": "keep"})
    return Study(folder, params, table)


@pytest.mark.parametrize("make", [kept, plain, elaborate, lifetime])
def test_a_stage_reads_only_what_it_declares(make, tmp_path, monkeypatch):
    study, keys, undeclared = make(tmp_path), set(), {}
    study.run_stage("probe")
    record_params(monkeypatch, keys)
    # Arrow opens its files outside Python, where the audit hook does not see them.
    read = pd.read_parquet
    monkeypatch.setattr(pd, "read_parquet", lambda p, **k: OPENED[-1].append(p) or read(p, **k))
    for stage in stages_of(study.params)[1:]:
        main = importlib.import_module(f"stages.{stage.script.stem}").main
        keys.clear()
        OPENED.append([])
        try:
            main(study.files, *filter(None, [stage.key]))
        finally:
            opened = {Path(name) for name in OPENED.pop() if isinstance(name, str | Path)}
        files = {p.relative_to(tmp_path) for p in opened if p.is_relative_to(tmp_path)}
        files = {p for p in files if len(p.parts) > 1 and p.suffix != ".partial"}
        assert files
        own = [*stage.deps, *stage.outs]
        # A candidate's entry is found among all of them.
        declared = {*stage.params, *(("models", "tune") if stage.key else ())}
        undeclared[stage.name] = [
            *(p for p in files if not any(p.is_relative_to(known) for known in own)),
            *(key for key in keys if not {key, key.split(".")[0]} & declared),
        ]
    assert {name: found for name, found in undeclared.items() if found} == {}


def test_a_stage_imports_only_the_files_in_its_fingerprint():
    graph = grimp.build_graph(
        "scoreline", "stages", exclude_type_checking_imports=True, cache_dir=None
    )
    # The package's own file only hands out the public names.
    for on_call in graph.find_modules_directly_imported_by("scoreline"):
        graph.remove_import(importer="scoreline", imported=on_call)
    for stage in STAGES[2:]:
        modules = graph.find_upstream_modules(f"stages.{stage}")
        files = [
            path.relative_to(LIBRARY.parent) for path in files_behind(ROOT / f"stages/{stage}.py")
        ]
        hashed = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files}
        assert {module for module in modules if module.startswith("scoreline.")} <= hashed, stage


def test_every_stage_is_described_and_only_three_read_test_outcomes():
    assert all(one.get("do", one)["desc"] for one in shipped_pipeline()["stages"].values())
    outcomes = Path("data/test_outcomes.parquet")
    readers = {stage.name for stage in stages_of(BUNDLED) if outcomes in stage.deps}
    assert readers == {"evaluate", "explain", "validate"}


def test_each_stage_depends_on_its_script_and_its_fingerprint():
    for stage in stages_of(BUNDLED):
        name = stage.name.partition("@")[0].replace("tune", "train")
        assert stage.deps[0] == Path(f"stages/{name}.py")
        assert stage.fingerprint in stage.deps or name in ("probe", "fetch")


def test_each_stage_comes_after_those_whose_outputs_it_reads():
    stages = stages_of(BUNDLED)
    for place, stage in enumerate(stages):
        later = [out for one in stages[place:] for out in one.outs]
        assert not [
            (dep, out)
            for dep in stage.deps
            for out in later
            if dep.is_relative_to(out) or out.is_relative_to(dep)
        ]


def test_the_bundled_params_hold_every_declared_key():
    """It is the template from which a study gets the keys that it lacks."""
    for stage in stages_of(BUNDLED):
        assert list(stage.values(BUNDLED)) == stage.params


def test_a_study_gets_the_declared_keys_that_it_lacks_and_no_other_change(tmp_path):
    study = Study(tmp_path, study_params())
    before = study.files.params
    assert {"related", "columns.time", "report"} <= set(add_declared_keys(study.files))
    assert study.files.params == before
    written = study.files.written
    assert all(list(stage.values(written)) == stage.params for stage in stages_of(written))
    assert "gap" not in written["split"]
    assert add_declared_keys(study.files) == []


@pytest.mark.parametrize(
    "edit",
    [
        {"decision": {"cost_fn": 9, "cost_fp": "debt"}},
        {"columns": {"labels": {"debt": "Owed"}, "reasons": {"debt": {"code": "R1"}}}},
        {"report": {"title": "Loans", "facets": ["region"], "case": "loan"}},
    ],
)
def test_a_cost_a_label_or_the_report_is_no_param_of_training_or_of_the_rows(edit):
    rerun = stages_to_rerun(study_params(), study_params(**edit))
    assert not {name.partition("@")[0] for name in rerun} & {*STAGES[:5], "train"}


VALUES = st.recursive(
    st.sampled_from([0, 1, 0.0, 1.0, True, False, 0.5, "1", None]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@given(VALUES, st.data())
def test_dvc_and_the_fingerprint_between_them_see_every_edit(value, data):
    def respelt(one):
        if isinstance(one, dict):
            return {key: respelt(one[key]) for key in data.draw(st.permutations(list(one)))}
        if isinstance(one, list):
            return [respelt(item) for item in one]
        return data.draw(st.sampled_from([int, float, bool]))(one) if one in (0, 1) else one

    other = respelt(value)
    assert other == value
    is_seen = list(spelling("key", other)) != list(spelling("key", value))
    assert is_seen == (repr(other) != repr(value))
