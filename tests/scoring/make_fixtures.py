"""Write a small model file of each kind and task, with its scores, from synthetic rows.

Run once for each new model format: python -m tests.scoring.make_fixtures
The files of a released format are never written again.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import scoreline
from scoreline.kinds.kind import KINDS, load_kind
from scoreline.model.file import FORMAT
from tests.lender import saved
from tests.support import Study, study_params, synthetic_table

MODELS = Path(__file__).parent / "models"
# The newest that has been kept, until this script has run for a new format.
FOLDER = MODELS / f"format{FORMAT}" if __name__ == "__main__" else max(MODELS.glob("format*"))
SMALL = {
    "forest": {"n_estimators": 3, "max_depth": 3},
    "boosting": {"n_estimators": 12, "learning_rate": 0.2, "num_leaves": 4},
    "kernel": {"centres": 10},
    "mlp": {"layers": [6], "learning_rate": 0.02},
}
# Synthetic, from the best outcomes to the worst. Kept files pin how each script is cut into terms.
NOTES = [
    "Très bien, paid in FULL!",
    "还款及时",
    "समय पर भुगतान",
    "Wasn’t reached at 555-010-0199",
    "Опять ПОЗДНО",
    "lost job; mail someone@example.org",
]


def new_rows():
    rows = synthetic_table(rows=8, seed=99).drop(columns="y")
    rows["income"] = [np.nan, 8e3, 15e3, 2e4, 3e4, 45e3, 6e4, 1e6]
    rows["debt"] = [0.1, np.nan, 0.9, 0.5, 0.2, 0.7, 0.0, 0.35]
    rows["late"] = [0, 1, 98, 2, 0, 5, 0, 1]
    rows["region"] = ["North", "south", "BOGOTA", "Atlantis", None, "South", "North", "Bogotá"]
    rows["at"] = pd.date_range("2020-01-31", periods=8, freq="47D")
    rows["worst"], rows["was_in"] = rows.late[::-1].to_numpy(), rows.region[::-1].to_numpy()
    rows["note"] = [*NOTES, None, "nothing known"]
    return rows.assign(noise=np.linspace(-2, 2, 8), sex="f")


def write(task, folder):
    kinds = [
        kind
        for kind in KINDS
        if {task, task.replace("multiclass", "binary")} & set(load_kind(kind).tasks)
        and kind != "words"
    ]
    models = {kind: {"kind": kind, "params": SMALL.get(kind, {})} for kind in kinds}
    sections = {
        "features": {"burden": "1e4 * debt / income"},
        "columns": {"special": {"late": [98]}},
    }
    study = Study.synthetic(folder, task, models=models, **sections).run("train")
    for name in [*kinds, "blend"]:
        study.write_params(study.params | {"select": {"champion": name}})
        keep(study.run("decide", "select"), f"{task}-{name}")


def write_with_history(folder):
    """What the others lack: dates, history, text features, costs by case, groups and weights."""
    table = synthetic_table().assign(id=np.arange(600) % 100, branch=np.arange(600) % 25)
    table["at"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) // 100 * 30, "D")
    params = study_params(
        target={"population_rate": 0.1},
        columns={"time": "at", "allow": ["due"]},
        history={"worst": "max(late, '3 months')", "was_in": "lag(region)"},
        features={
            "season": "month(at)",
            "due": "at + 30",
            "side": "if(region LIKE '%th' AND late > 0, replace(region, 'th', ''), 'Other')",
        },
        split={"method": "group", "column": "branch"},
        models={"logistic": {"kind": "logistic"}},
        decision={"cost_fn": "20 * debt"},
    )
    keep(Study(folder, params, table).run("decide"), "binary-logistic-history")


def write_with_text(task, folder):
    table = synthetic_table(task)
    outcome = table.y.cat.codes if task == "multiclass" else table.y
    noisy = outcome.rank(pct=True) + np.random.default_rng(0).normal(0, 0.4, len(table))
    notes = pd.qcut(noisy, len(NOTES), labels=NOTES).astype("str")
    table["note"] = notes + " ref" + table.id
    params = study_params(task, models={"words": {"kind": "words"}})
    keep(Study(folder, params, table).run("decide"), f"{task}-words")


def write_with_policy(folder):
    rule = {"when": "late > 3", "action": "decline", "code": "P1", "reason": "Often late"}
    reasons = {"debt": {"code": "R1", "text": "High debt", "blank": "No debt was given"}}
    params = study_params(
        columns={"reasons": reasons},
        models={"card": {"kind": "scorecard"}},
        decision={"rules": {"late": rule}, "bands": {"approve": 0.2, "refer": 0.4, "decline": 1}},
        report={"case": "loan", "event": "default", "currency": "€"},
    )
    keep(Study(folder, params, synthetic_table()).run("decide"), "binary-scorecard-policy")


def write_with_exposure(folder):
    """Counts that drift with time."""
    table = synthetic_table().assign(day=np.arange(600) // 10)
    table["y"] = np.random.default_rng(0).poisson(table.debt * (1 + table.late + table.day / 20))
    params = study_params(
        "regression",
        target={"exposure": "debt"},
        columns={"time": "day"},
        split={"method": "time"},
        models={"m": {"kind": "boosting", "loss": "poisson", "params": SMALL["boosting"]}},
    )
    keep(Study(folder, params, table).run("decide"), "regression-boosting-exposure")


def related_tables():
    """Synthetic events and a lookup, both for the study's rows and for `new_rows`."""
    random, regions = np.random.default_rng(0), ["North", "South", "Bogotá"]
    days = pd.Timestamp("2019-06-01") + pd.to_timedelta(random.integers(0, 700, 300), "D")
    claims = {"region": random.choice(regions, 300), "made": days, "size": random.random(300)}
    lookup = {"region": regions, "rent": [5.0, 3.0, 8.5]}
    return {"claims": pd.DataFrame(claims), "regions": pd.DataFrame(lookup)}


def write_with_related(folder):
    table = synthetic_table().assign(at=pd.date_range("2019-08-01", periods=600))
    key = {"key": {"region": "region"}}
    related = {"claims": key | {"time": "made", "delay": "2 days"}, "regions": key}
    params = study_params(
        columns={"time": "at"},
        related=saved(Path(folder), related_tables(), related),
        history={"claimed": "sum(claims.size, '90 days')", "since": "days_since_last(claims.size)"},
        models={"logistic": {"kind": "logistic"}},
    )
    for name, entry in params["related"].items():
        entry["path"] = f"{name}.parquet"
    keep(Study(folder, params, table).run("decide"), "binary-logistic-related")


def new_scores(path):
    model = scoreline.load(path)
    tables = {name: related_tables()[name] for name in model.file.history.tables}
    return model.score(new_rows(), reasons=True, related=tables or None)


def keep(study, name):
    path = shutil.copy(study.model_path, FOLDER / f"{name}.zip")
    scores = new_scores(path).astype(object)
    content = scores.where(scores.notna(), None).to_dict("list")
    path.with_suffix(".json").write_text(json.dumps(content, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for task in ("binary", "multiclass", "regression"):
        with tempfile.TemporaryDirectory() as folder:
            write(task, folder)
        with tempfile.TemporaryDirectory() as folder:
            write_with_text(task, folder)
    for write_one in (
        write_with_history,
        write_with_policy,
        write_with_exposure,
        write_with_related,
    ):
        with tempfile.TemporaryDirectory() as folder:
            write_one(folder)
