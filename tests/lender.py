"""A small synthetic lender in several tables, and `featurize` on tables that a test makes."""

from pathlib import Path

import numpy as np
import pandas as pd

from scoreline.core.params import parse_params
from scoreline.features.featurize import featurize
from scoreline.reading.table import Hints, clean_table
from tests.support import study_params

START = pd.Timestamp("2022-01-01")
RELATED = {
    "customers": {"key": {"customer": "customer"}},
    "accounts": {"key": {"customer": "holder"}, "time": "opened", "delay": "20 days"},
    "payments": {"key": {"accounts.account": "account"}, "time": "paid_on", "delay": "2 days"},
    "visits": {"key": {"customer": "customer"}, "time": "at"},
    "shops": {"key": {"visits.shop": "shop"}},
}

# With an `order`, which `first`, `last` and `lag` need where rows tie.
ORDERED = RELATED | {
    "payments": RELATED["payments"] | {"order": "days_late"},
    "visits": RELATED["visits"] | {"order": "spent"},
}


def lender(seed=0, cases=60, people=12, events=400):
    """Applications, and tables as in `RELATED`, with ties, blanks and rows that match nothing."""
    random = np.random.default_rng(seed)

    def days(count):
        return START + pd.to_timedelta(random.integers(0, 420, count), "D")

    def some(values, share=0.1):
        return pd.Series(values).mask(random.random(len(values)) < share)

    def persons(count):
        return some([f"c{n}" for n in random.integers(0, people + 1, count)], 0.03)

    hours = pd.to_timedelta(random.integers(0, 3, cases + events) * 8, "h")
    applications = {
        "id": [f"a{n}" for n in range(cases)],
        "customer": persons(cases),
        "applied": some(days(cases) + hours[:cases], 0.03),
        "amount": random.integers(1, 50, cases) * 100.0,
        "y": random.integers(0, 2, cases),
    }
    accounts = 3 * people
    tables = {
        "customers": {
            "customer": [f"C{n}" for n in range(people)],
            "age": some(random.integers(20, 70, people)),
            "sex": random.choice(["f", "m"], people),
        },
        "accounts": {
            # The last two are held jointly.
            "account": [*range(accounts - 2), 0, 1],
            "holder": [f"c{n % people}" for n in [*range(accounts - 2), 1, 2]],
            "opened": days(accounts),
            "product": random.choice(["Card", "Loan"], accounts),
        },
        "payments": {
            "account": random.integers(0, accounts, events),
            "paid_on": some(days(events), 0.02),
            "amount": some(np.round(random.normal(50, 80, events), 2)),
            "days_late": random.choice([0, 0, 0, 10, 45, 95], events),
        },
        "visits": {
            "customer": persons(events),
            "at": days(events // 4).repeat(4) + hours[cases:],
            "shop": some(random.choice(["North", "Bogotá", "South", "West"], events)),
            "spent": some(np.round(random.lognormal(3, 1, events), 2)),
        },
        "shops": {"shop": ["north", "BOGOTA", "South"], "size": [1.0, 3.0, 3.0]},
    }
    return pd.DataFrame(applications), {name: pd.DataFrame(t) for name, t in tables.items()}


def every_summary(value, condition):
    """History with each summary over each kind of window, and then all of that with a filter."""
    calls = ["count(", "count(DISTINCT ", "sum(", "mean(", "min(", "max(", "stddev(", "trend("]
    calls += ["first(", "last(", "days_since_first(", "days_since_last("]
    windows = ["", ", 3", ", '40 days'", ", '3 months'"]
    texts = [
        *(f"{call}{value}{window})" for window in windows for call in calls),
        f"lag({value}, 2)",
    ]
    texts += [f"{text} FILTER (WHERE {condition})" for text in texts]
    return {f"{value[0]}{at}": text for at, text in enumerate(texts)}


def saved(folder, tables, related=None):
    """The `related` section for these tables, which are written into `folder`."""
    section = {}
    for name, entry in (related or RELATED).items():
        section[name] = {"path": str(folder / f"{name}.parquet"), **entry}
        if name in tables:
            tables[name].to_parquet(section[name]["path"])
    return section


def lender_params(folder, tables, related=None, **sections):
    params = study_params(related=saved(folder, tables, related), **sections)
    params["source"]["path"] = str(folder / "table.parquet")
    params["columns"] = {"id": ["id"], "time": "applied"} | sections.get("columns", {})
    return params


def featurized(folder, cases, tables, related=None, **sections):
    params = parse_params(lender_params(folder, tables, related, **sections))
    cases.to_parquet(params.source.path)
    clean = clean_table(Path(params.source.path), params.source, Hints.from_params(params))
    files = {name: Path(entry.path) for name, entry in params.related.items()}
    return featurize(params, clean.frame, clean.reading, files, folder)
