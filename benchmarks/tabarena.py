"""Run TabArena's tables on their own split, and rank the results among the published methods.

The folder holds a Parquet file for each table, whose `part` column says train or test; `index.csv`,
which describes them; and `published.csv`, with each method's error. A table's result is kept as
soon as it is known, so a run that is stopped goes on where it was.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import scoreline
from benchmarks.page import markdown, write_section
from benchmarks.studies import RESULTS, Row, init, timed
from scoreline.core.files import read_json, write_json
from scoreline.new_study.default_models import EFFORTS
from scoreline.studies import paths

_BASE = "GBM (default)"
# The published methods that the page shows beside ours. Ranks are among all of them.
_SHOWN = "TABICLV2|REALTABPFN-V2.5 .default|AutoGluon|CAT .(?:default|tuned +)|GBM .default"


def tables_in(folder: Path) -> dict[str, dict[str, Any]]:
    return pd.read_csv(folder / "index.csv", dtype=str).set_index("name").fillna("").T.to_dict()


def table_file(folder: Path, name: str) -> tuple[Path, str, tuple[str, ...]]:
    """A table's file, its target and its settings. As for the published methods, every column is
    an input, and the outcome's kind and the categories are given."""
    table = tables_in(folder)[name]
    types = {column: "category" for column in table["categories"].split("|") if column}
    settings = {
        "target.task": table["task"],
        "split.method": "column",
        "split.column": "part",
        "columns.protected": [],
        **({"target.positive": table["positive_label"]} if table["positive_label"] else {}),
        **({"columns.types": types} if types else {}),
    }
    options = tuple(f"{key}={json.dumps(value)}" for key, value in settings.items())
    return folder / f"{name}.parquet", table["target"], options


def measure(folder: Path, name: str, effort: str, scratch: Path) -> Row:
    """The whole study, report included, and its model file's error on every test row."""
    file, target, settings = table_file(folder, name)
    options = ("--data", file, "--target", target, "--effort", effort)
    study = init(scratch / "study", *options, settings=settings)
    cost = timed("dvc", "repro", cwd=study)
    test = pd.read_parquet(file).query("part == 'test'")
    scored = scoreline.load(study / paths.MODEL_FILE).score(test, allow_shift=True)
    error = _error(tables_in(folder)[name], test[target], scored)
    return {"error": error, "seconds": cost.seconds, "cpu_seconds": cost.cpu_seconds}


def _error(table: dict[str, Any], outcome: pd.Series, scored: pd.DataFrame) -> float:
    """TabArena's: 1 - AUC, log loss or RMSE."""
    if table["task"] == "regression":
        return float(root_mean_squared_error(outcome, scored.prediction))
    if table["task"] == "binary":
        return 1 - roc_auc_score(outcome.astype(str) == table["positive_label"], scored.probability)
    chances = scored.filter(regex="^probability_").rename(
        columns=lambda name: name.split("_", 1)[1]
    )
    labels = sorted(chances)
    return float(log_loss(outcome.astype(str), chances[labels], labels=labels))


def standings(published: pd.DataFrame, ours: dict[str, Row]) -> pd.DataFrame:
    """By method, over our tables: the mean rank, the mean cut in error from bagged LightGBM's,
    the tables on which we are ahead, and the median seconds."""
    own = pd.DataFrame(ours).T
    errors, seconds = (
        published.pivot(index="dataset", columns="method", values=figure).loc[own.index]
        for figure in ("metric_error", "time_train_s")
    )
    shown = errors.filter(regex=_SHOWN).dropna(axis=1).assign(scoreline=own.error)
    lower = errors.to_numpy()[:, :, None] < shown.to_numpy()[:, None, :]
    return pd.DataFrame(
        {
            "rank": pd.Series(1 + lower.sum(axis=1).mean(axis=0), shown.columns),
            "cut": (1 - shown.div(errors[_BASE], axis=0)).mean(),
            "ahead": shown.gt(own.error, axis=0).sum().drop("scoreline"),
            "seconds": seconds.assign(scoreline=own.cpu_seconds).median()[shown.columns],
        }
    ).sort_values("rank")


def _section(published: pd.DataFrame) -> str:
    parts = []
    for effort in (one for one in EFFORTS if _results(one).exists()):
        ours = read_json(_results(effort))
        found = standings(published, ours).rename({"scoreline": f"**scoreline, `{effort}`**"})
        forms = {"rank": ".1f", "cut": ".1%", "ahead": ".0f", "seconds": ",.0f"}
        lines = [
            [str(name), *(format(row[key], form).replace("nan", "") for key, form in forms.items())]
            for name, row in found.iterrows()
        ]
        header = [f"On {len(ours)} tables", "Mean rank", "Mean cut", "We are ahead on", "Seconds"]
        parts.append(markdown(header, lines))
    return "\n\n".join(parts)


def _results(effort: str) -> Path:
    return RESULTS / f"tabarena-{effort}.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help="by default all, from the smallest up")
    parser.add_argument("--effort", choices=EFFORTS, default="normal")
    parser.add_argument("--again", action="store_true", help="also run tables that have a result")
    arguments = parser.parse_args()
    folder, kept = arguments.folder.resolve(), _results(arguments.effort)
    tables, published = tables_in(folder), pd.read_csv(folder / "published.csv")
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"index.csv has no table called {', '.join(sorted(unknown))}")
    ours, failed = read_json(kept) if kept.exists() else {}, []
    for name in arguments.tables or sorted(tables, key=lambda name: int(tables[name]["rows"])):
        if name in ours and not arguments.again:
            continue
        try:
            with tempfile.TemporaryDirectory() as scratch:
                ours[name] = measure(folder, name, arguments.effort, Path(scratch))
        except RuntimeError as error:
            print(error, flush=True)
            failed.append(name)
            continue
        rank = 1 + np.sum(published.metric_error[published.dataset == name] < ours[name]["error"])
        print(name, ours[name], f"rank {rank}", flush=True)
        write_json(kept, ours)
    write_section("tabarena", _section(published))
    if failed:
        raise SystemExit(f"These tables failed, and are not in the standings: {', '.join(failed)}")


if __name__ == "__main__":
    main()
