"""Small synthetic tables, and studies that run their real stages in this process."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from benchmarks.loan_book import TARGET
from scoreline.core.params import read_yaml
from scoreline.studies import study as studies
from scoreline.studies.study import pipeline_files, stages_of

ROOT = Path(__file__).parents[1]
STAGES = [
    *("probe", "fetch", "clean", "featurize", "split", "check", "train"),
    *("select", "decide", "evaluate", "explain", "validate", "report"),
]


def synthetic_table(task="binary", rows=600, seed=0):
    """Loans whose outcome `y` follows `debt`, `income`, `late` and `region`, but not `noise`."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"{number:05d}" for number in range(rows)],
            "income": np.round(random.lognormal(10, 0.5, rows), 2),
            "debt": np.round(random.beta(2, 4, rows), 4),
            "late": random.poisson(0.7, rows).astype(float),
            "region": random.choice(["North", "South", "Bogotá"], rows),
            "noise": np.round(random.normal(size=rows), 3),
            "sex": random.choice(["f", "m"], rows),
        }
    )
    signal = (
        4 * table.debt
        - (np.log(table.income) - 10)
        + 0.6 * table.late
        + 0.8 * (table.region == "South")
        - 2.8
    )
    noisy = signal + random.logistic(size=rows)
    table["y"] = {
        "binary": (noisy > 0).astype(int),
        "multiclass": pd.cut(noisy, [-np.inf, -1.5, 0.5, np.inf], labels=["low", "mid", "high"]),
        "regression": np.round(100 + 20 * signal + random.normal(0, 8, rows), 2),
    }[task]
    table.loc[random.random(rows) < 0.08, "income"] = np.nan
    return table


def study_params(task="binary", **sections):
    """Params for `synthetic_table`. A section that is given is merged over these, but `models`
    replaces them."""
    linear = "linear" if task == "regression" else "logistic"
    params = {
        "seed": 1,
        "source": {"path": "table.parquet"},
        "target": {"column": "y", "task": task},
        "columns": {"id": ["id"], "protected": ["sex"]},
        "clean": {},
        "history": {},
        "features": {},
        "split": {"folds": 3},
        "models": {linear: {"kind": linear}, "tree": {"kind": "tree"}},
        "tune": {},
        "select": {},
        "decision": {"cost_fn": 3, "cost_fp": 1},
    }
    for name, section in sections.items():
        merges = isinstance(section, dict) and name != "models"
        params[name] = params.get(name, {}) | section if merges else section
    return params


def stages_to_rerun(before, after):
    """The stages whose own params differ between two contents of params.yaml."""
    return {s.name for s in stages_of(after) if s.values(before) != s.values(after)}


def book_params(**sections):
    """Params for `loan_book`, with sections merged as in `study_params`."""
    own = {
        "target": TARGET,
        "columns": {"protected": [], "time": "issued"},
        "models": {"logistic": {"kind": "logistic"}},
        "decision": {},
    }
    for name, section in sections.items():
        own[name] = section if name == "models" else own.get(name, {}) | section
    return study_params(**own)


class Study:
    """A study in `folder`. `run` calls the stage scripts in order, without DVC."""

    def __init__(self, folder, params, table=None):
        self.folder = Path(folder)
        for path in pipeline_files():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, self.folder / path)
        if table is not None:
            table.to_parquet(self.folder / "table.parquet")
        self.write_params(params)

    @classmethod
    def synthetic(cls, folder, task="binary", rows=600, **sections):
        return cls(folder, study_params(task, **sections), synthetic_table(task, rows))

    @classmethod
    def example(cls, folder, path="params.yaml", **sections):
        """A study from one of this repository's params files, with whole sections replaced."""
        params = read_yaml(ROOT / path) | sections
        params["source"] = params["source"] | {"path": str(ROOT / params["source"]["path"])}
        return cls(folder, params)

    def write_params(self, params):
        self.params = params
        YAML().dump(params, self.folder / "params.yaml")

    def run(self, through="evaluate", start="probe"):
        for stage in STAGES[STAGES.index(start) : STAGES.index(through) + 1]:
            self.run_stage(stage)
        return self

    def run_stage(self, stage):
        main = importlib.import_module(f"stages.{stage}").main
        study = self.files
        if stage != "train":
            return main(study)
        for name in study.params.candidates:
            main(study, name)
        return None

    @property
    def files(self):
        return studies.Study(self.folder)

    def json(self, path):
        return json.loads((self.folder / path).read_bytes())

    def parquet(self, path):
        return pd.read_parquet(self.folder / path)

    @property
    def model_path(self):
        return self.folder / "models/champion.zip"
