"""Synthetic tables with and without a leak. `python -m tests.leakage.simulated` prints how
often the guard stops at each."""

import numpy as np
import pandas as pd

from scoreline.core.tasks import Task
from scoreline.leakage.leaks import find_leaks
from scoreline.splitting.rows import OUTCOME, Rows


def named(table, y, task="binary", **options):
    """The sets of columns that the guard names."""
    y = np.asarray(y, dtype=float)
    labels = [] if task == "regression" else [[str(k)] for k in range(int(y.max()) + 1)]
    rows = Rows(table.assign(**{OUTCOME: y}), Task(name=task, target="y", labels=labels))
    columns = table[[name for name in table if not name.startswith("_")]]
    return [set(leak.columns) for leak in find_leaks(rows, columns, **options)]


def bystanders(random, rows, count):
    """Amounts, counts, flags, labels and columns with blanks."""
    makers = [
        lambda: random.normal(size=rows).round(3),
        lambda: random.lognormal(7, 1, rows).round(2),
        lambda: random.poisson(1, rows) * 1.0,
        lambda: np.where(random.random(rows) < 0.3, np.nan, random.random(rows)),
        lambda: (random.random(rows) < 0.2) * 1.0,
        lambda: pd.Categorical(random.choice(list("abcdef"), rows)),
    ]
    return pd.DataFrame({f"x{k}": makers[k % len(makers)]() for k in range(count)})


def top(score, rate):
    return score > np.quantile(score, 1 - rate)


def leaky(random, rows, rate):
    """By name: the task, the leaking columns and the outcome."""
    bad, coin = top(random.random(rows), rate), random.random(rows) < 0.6
    a, b, c = random.lognormal(5, 1, (3, rows)).round(2)
    short = np.where(bad, random.uniform(0.1, 0.8, rows), 1)
    slips = bad ^ (random.random(rows) < 0.02 * rate)
    due = np.datetime64("2021-01-01") + random.integers(0, 1500, rows)
    late = np.where(bad, random.integers(91, 150, rows), random.integers(-5, 91, rows))
    days, units = random.integers(1, 40, rows), random.integers(1, 9, rows) * 1.0
    classes = np.where(bad, 2, coin)
    return {
        "blank": ("binary", {"a": np.where(bad, a, np.nan)}, bad),
        "difference": ("binary", {"a": a, "b": a * short}, bad),
        "difference, with slips": ("binary", {"a": a, "b": a * short}, slips),
        "ratio": ("binary", {"a": a, "b": a * random.uniform(1, 1.2, rows) * short}, bad),
        "product": ("binary", {"a": a, "b": np.where(bad, 3, 1) * (1 + c / c.max()) / a}, bad),
        "dates": ("binary", {"a": due, "b": due + late}, bad),
        "three amounts": ("binary", {"a": a, "b": b, "c": (a + b) * short}, bad),
        "one class by label": (
            "multiclass",
            {"a": pd.Categorical(np.where(bad, random.choice(list("pq"), rows), "none"))},
            classes,
        ),
        "one class by a pair": ("multiclass", {"a": a, "b": a * short}, classes),
        "sum": ("regression", {"a": a, "b": b}, a + b),
        "share": ("regression", {"a": a, "b": b}, a / b),
        "days between": ("regression", {"a": due, "b": due + days}, days),
        "balance": ("regression", {"a": a, "b": b, "c": c}, a + b - c),
        "invoice": ("regression", {"a": a, "b": units, "c": 4 * c}, a * units + 4 * c),
        "zero or not": ("regression", {"a": a * bad}, units * bad),
    }


def honest(random, table, rate):
    """By name: the task and the outcome. The strong one has a true AUC of 0.92 to 0.95."""
    rows = len(table)
    signal = (table.x0 + np.log(table.x1) - 7 + table.x2 - 1).to_numpy() / 3**0.5
    noise = random.normal(size=rows)
    return {
        "noise": ("binary", top(noise, rate)),
        "fair": ("binary", top(signal + 1.3 * noise, rate)),
        "strong": ("binary", top(signal + 0.65 * noise, rate)),
        "classes": (
            "multiclass",
            top(signal + 0.65 * noise, rate) + 1.0 * top(signal + noise, 0.6),
        ),
        "number, R² 0.95": ("regression", signal + 0.23 * noise),
        "price less a discount": (
            "regression",
            table.x1 * (1 + table.x2) * random.uniform(0.9, 1, rows),
        ),
        "counts": ("regression", random.poisson(rate * np.exp(signal))),
    }


def signs(random, y):
    """Six measurements of one condition, each with an AUC near 0.96."""
    condition = 3 * y + random.normal(size=len(y))
    return {f"sign{k}": condition + 0.65 * random.normal(size=len(y)) for k in range(6)}


def catches(seed, rows, count, rate):
    random = np.random.default_rng(seed)
    others = bystanders(random, rows, count)
    return {
        name: named(others.assign(**columns), y, task) == [set(columns)]
        for name, (task, columns, y) in leaky(random, rows, rate).items()
    }


def false_stops(seed, rows, count, rate):
    random = np.random.default_rng(seed)
    table = bystanders(random, rows, count)
    return {
        name: bool(named(table, y, task)) for name, (task, y) in honest(random, table, rate).items()
    }


def easy_stops(seed, rows, count, rate):
    """Among a dozen events, one of these signs may part the outcomes perfectly by chance."""
    random = np.random.default_rng(seed)
    y = top(random.random(rows), rate)
    return {
        "strong signs": bool(named(bystanders(random, rows, count).assign(**signs(random, y)), y))
    }


if __name__ == "__main__":
    # Rows, other columns and the event rate.
    shapes = [(60, 8, 0.3), (200, 30, 0.05), (300, 20, 0.2), (3000, 20, 0.01), (2000, 200, 0.2)]
    for trial, seeds in ((catches, 6), (false_stops, 15), (easy_stops, 15)):
        rates = {
            str(shape): pd.DataFrame([trial(seed, *shape) for seed in range(seeds)]).mean()
            for shape in shapes
        }
        print(
            f"{trial.__name__}, {seeds} seeds", pd.DataFrame(rates).round(2).to_string(), sep="\n"
        )
