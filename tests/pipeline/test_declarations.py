"""Each stage declares all that it reads: files in dvc.yaml, params and code in its fingerprint."""

import sys
from pathlib import Path

import grimp
import pandas as pd
import pytest

from scoreline.core.params import read_yaml
from scoreline.core.schema import Params, Section
from scoreline.core.versions import LIBRARY, code_versions, files_behind
from scoreline.studies.fingerprints import STAGES as FINGERPRINTED
from tests.support import ROOT, STAGES, Study

PIPELINE = {
    name: stage.get("do", stage) for name, stage in read_yaml(ROOT / "dvc.yaml")["stages"].items()
}
DECLARED = FINGERPRINTED | {"train": "seed models tune"}
# `probe` writes what these say of the sources.
SOURCES = {"fetch": "source related"}
# Read only for what `fingerprints._ALSO` records of them.
PARTLY = {
    "clean": "history features related target.derive",
    "split": "history features related",
    "check": (
        "models tune decision.cost_fn decision.cost_fp decision.rules columns.labels "
        "columns.reasons"
    ),
    "select": "models tune",
    "validate": "models tune target history related features",
}
OPENED = []
sys.addaudithook(
    lambda event, args: OPENED[-1].append(args[0]) if OPENED and event == "open" else None
)


def paths_of(entries):
    names = [next(iter(entry)) if isinstance(entry, dict) else entry for entry in entries]
    return [Path(name.partition("${key}")[0]) for name in names]


def record_params(monkeypatch, keys):
    """Note each key read from the params that `load_params` gave a stage."""
    places = {}

    def watched(section, name):
        value = object.__getattribute__(section, name)
        checking = sys._getframe(1).f_code.co_filename.endswith(
            ("core/params.py", "core/schema.py")
        )
        if name in type(section).model_fields and not checking:
            if isinstance(section, Params) and isinstance(value, Section):
                places[id(value)] = name
            elif isinstance(section, Params):
                keys.add(name)
            elif id(section) in places:
                keys.add(f"{places[id(section)]}.{name}")
        return value

    monkeypatch.setattr(Section, "__getattribute__", watched)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    sections = {"features": {"burden": "debt / income"}, "columns": {"segments": ["region"]}}
    sections["select"] = {"refit": True}
    sections["models"] = {"words": {"kind": "words"}, "tree": {"kind": "tree"}}
    return Study.synthetic(tmp_path_factory.mktemp("declared"), **sections).run("report")


@pytest.mark.parametrize("stage", STAGES[1:])
def test_a_stage_reads_only_what_it_declares(study, stage, monkeypatch):
    keys = set()
    record_params(monkeypatch, keys)
    OPENED.append([])
    # Arrow opens its files outside Python, where the audit hook does not see them.
    read = pd.read_parquet
    monkeypatch.setattr(pd, "read_parquet", lambda p, **k: OPENED[-1].append(p) or read(p, **k))
    try:
        study.run_stage(stage)
    finally:
        opened = {Path(name) for name in OPENED.pop() if isinstance(name, str | Path)}
    opened = {p.relative_to(study.folder) for p in opened if p.is_relative_to(study.folder)}
    own = paths_of(PIPELINE[stage]["deps"] + PIPELINE[stage]["outs"])
    files = {p for p in opened if p.parts[0] in ("data", "models", "metrics", "plots", "reports")}
    files = {p for p in files if p.suffix != ".partial"}
    assert files
    assert {p for p in files if not any(p.is_relative_to(known) for known in own)} == set()
    declared = {*(DECLARED | SOURCES)[stage].split(), *PARTLY.get(stage, "").split()}
    assert {key for key in keys if not {key, key.split(".")[0]} & declared} == set()


def test_a_stage_imports_only_the_files_in_its_fingerprint():
    graph = grimp.build_graph(
        "scoreline", "stages", exclude_type_checking_imports=True, cache_dir=None
    )
    for on_call in ("scoreline.scoring.scorer", "scoreline.api.notebook"):
        graph.remove_import(importer="scoreline", imported=on_call)
    for stage in DECLARED:
        modules = graph.find_upstream_modules(f"stages.{stage}")
        files = [
            path.relative_to(LIBRARY.parent) for path in files_behind(ROOT / f"stages/{stage}.py")
        ]
        hashed = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files}
        assert {module for module in modules if module.startswith("scoreline.")} <= hashed, stage


def test_every_stage_is_described_and_only_three_read_test_outcomes():
    assert all(stage["desc"] for stage in PIPELINE.values())
    readers = {n for n, stage in PIPELINE.items() if "data/test_outcomes.parquet" in stage["deps"]}
    assert readers == {"evaluate", "explain", "validate"}


def test_a_fingerprint_holds_its_stages_script_wherever_it_is_installed(tmp_path):
    script = (ROOT / "stages/split.py").read_text(encoding="utf-8")
    found = []
    for place, text in enumerate([script, script + "\n"]):
        (folder := tmp_path / str(place) / "stages").mkdir(parents=True)
        (folder / "split.py").write_text(text, encoding="utf-8")
        found.append(code_versions(folder / "split.py"))
    assert code_versions(ROOT / "stages/split.py") == found[0] != found[1]


def test_each_stage_depends_on_its_own_fingerprint():
    for name in PIPELINE.keys() - {"probe", "fetch"}:
        own = name if name in FINGERPRINTED else "candidates/${key}"
        assert f"data/probe/{own}.json" in PIPELINE[name]["deps"]
