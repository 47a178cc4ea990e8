"""Small synthetic studies that between them reach every part of the report."""

import html
import re

import numpy as np
import pandas as pd

from tests.support import Study, study_params, synthetic_table

LABELS = {
    "debt": "<b>$x$</b> & <script>alert(1)</script>",
    "income": "年収 الدخل आय доход",
    "late": "a_very_long_name_" * 12 + "end",
}
NOTES = """# Purpose

It ranks **synthetic** loans. <script>alert(1)</script> ![the logo](https://example.org/logo.png)

## Approvals

| Role | Decision |
|---|---|
| Validation | pending |

- Review it each year.
"""


def loans(folder):
    table = synthetic_table(rows=900)
    table["id"] = "customer-" + table["id"]
    table["bureau"] = (table.debt + table.noise / 4).round(2)
    search = {"max_depth": [2, 4], "min_samples_leaf": [5, 40]}
    params = study_params(
        columns={
            "labels": {"y": "default", "debt": "debt ratio"},
            "segments": ["region"],
            "benchmark": ["bureau"],
        },
        models={
            **{kind: {"kind": kind} for kind in ("logistic", "tree", "scorecard", "glassbox")},
            "one": {"kind": "logistic", "columns": ["debt"]},
            "two": {"kind": "logistic", "columns": ["debt", "region"]},
        },
        tune={"tuned": {"kind": "tree", "space": search}},
        decision={"action": "decline"},
        report={
            "facets": ["region", "sex"],
            **{"case": "loan", "event": "default", "currency": "€", "notes": "model.md"},
        },
    )
    (folder / "model.md").write_text(NOTES, encoding="utf-8")
    return Study(folder, params, table)


def awkward(folder):
    """A good event, costs per case, weights, dates, records, and labels that could break a page."""
    table = synthetic_table(rows=700)
    table["id"] = "customer-" + table["id"]
    table["y"] = table["y"].map({0: "=left", 1: "<i>stayed</i>"})
    table["region"] = table["region"].replace({"North": "_$north$", "South": "南\x07"})
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(700), "D")
    table["joined"] = pd.Timestamp("2010-01-01") + pd.to_timedelta(table.debt * 3000 // 1, "D")
    table["w"] = 1 + np.arange(700) % 3
    table.loc[::20, "late"] = 98
    params = study_params(
        target={"positive": "<i>stayed</i>"},
        columns={
            "labels": LABELS,
            "time": "day",
            "weight": "w",
            "special": {"late": [98]},
            "allow": ["joined"],
        },
        split={"method": "time"},
        decision={"cost_fn": "debt * 10", "action": "send a gift", "adverse": False},
        report={"records": True, "title": "<h1>Gifts</h1>", "facets": ["joined"]},
    )
    return Study(folder, params, table)


def prices(folder):
    def polynomial(degree):
        return {"kind": "polynomial", "columns": ["debt"], "params": {"degree": degree}}

    search = {"min_samples_leaf": {"low": 2, "high": 200, "log": True}, "max_depth": [3, None]}
    return Study.synthetic(
        folder,
        "regression",
        columns={"labels": {"y": "price"}},
        models={
            **{kind: {"kind": kind} for kind in ("linear", "scorecard")},
            **{f"degree_{degree}": polynomial(degree) for degree in (1, 3)},
        },
        tune={"tuned": {"kind": "tree", "search": "random", "trials": 12, "space": search}},
    )


def classes(folder):
    """Class names that a CSV reader or a spreadsheet would change."""
    table = synthetic_table("multiclass")
    table["y"] = table["y"].astype(str).map({"low": "=low", "mid": "01", "high": "$high$"})
    models = {kind: {"kind": kind} for kind in ("logistic", "tree", "scorecard")}
    models["one"] = {"kind": "logistic", "columns": ["debt"]}
    return Study(folder, study_params("multiclass", models=models), table)


def useless(folder):
    """Only categories, and a champion that looks at none."""
    table = synthetic_table(rows=120)[["id", "region", "sex", "y"]]
    return Study(folder, study_params(models={"baseline": {"kind": "baseline"}}), table)


def wide(folder):
    """200 long names that differ only at their ends, and 24 classes."""
    random = np.random.default_rng(0)
    names = [f"the_same_long_start_of_a_name_that_goes_on_and_on_{k}" for k in range(200)]
    table = pd.DataFrame(random.normal(size=(480, 200)).round(3), columns=names)
    noisy = table[names[0]] + random.normal(size=480)
    table["y"] = pd.qcut(noisy, 24, [f"a rather long class name {k}" for k in range(24)])
    params = study_params(
        "multiclass", models={"tree": {"kind": "tree"}}, explain={"repeats": 2, "rows": 50}
    )
    return Study(folder, params | {"columns": {}}, table)


def reviews(folder):
    """A text input, a rule and bands."""
    random, table = np.random.default_rng(0), synthetic_table(rows=500)
    plain = [
        f"{a}{b}" for a in ("ba", "do", "ki", "mu", "ta") for b in ("len", "rok", "sim", "vet")
    ]
    telling = np.where((table.y == 1) ^ (random.random(500) < 0.2), "overdue", "settled")
    table["comment"] = [" ".join([word, *random.choice(plain, 8)]) for word in telling]
    decision = {
        "action": "decline",
        "rules": {"high_debt": {"when": "debt > 0.7", "action": "decline"}},
        "bands": {"approve": 0.2, "refer": 0.4, "decline": 1},
    }
    params = study_params(models={"words": {"kind": "words"}}, decision=decision)
    return Study(folder, params, table)


def stale(folder):
    """Prices that follow other rules in the last months, which are the test rows."""
    table = synthetic_table("regression")
    table["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(600), "D")
    table.loc[480:, "y"] = 200 - table.y[480:]
    params = study_params(
        "regression",
        columns={"time": "day"},
        split={"method": "time"},
        models={"linear": {"kind": "linear"}},
        report={"case": "property", "currency": "USD"},
    )
    return Study(folder, params, table)


_ALL = (loans, awkward, prices, classes, useless, wide, reviews, stale)
BUILDERS = {one.__name__: one for one in _ALL}


def source_of(study):
    return (study.folder / "reports/report.html").read_text(encoding="utf-8")


def words_of(page):
    """The text of an HTML page or an SVG drawing."""
    bare = re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(bare).split())


def drawings_of(study):
    paths = sorted((study.folder / "plots/report").iterdir())
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}
