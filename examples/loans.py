"""Write the tutorial's synthetic tables into a folder: `python examples/loans.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

_PAST, _NEW = 2_000, 200


def loans(rows: int) -> pd.DataFrame:
    """Default follows late payments, renting, and above all the amount over the income."""
    random = np.random.default_rng(0)
    income = random.lognormal(10.6, 0.9, rows).round(-2)
    amount = (income * random.uniform(0.05, 0.6, rows)).round(-1)
    late, home = random.poisson(0.5, rows), random.choice(["Rent", "Own", "Mortgage"], rows)
    risk = 9 * amount / income + 0.6 * late + 0.5 * (home == "Rent") - 5.3
    defaults = risk + random.logistic(size=rows) > 0
    status = np.where(defaults, "Charged Off", "Fully Paid")
    return pd.DataFrame(
        {
            "Loan ID": [f"L{number:05d}" for number in range(rows)],
            "Issued": np.datetime64("2022-01-01") + np.sort(random.integers(730, size=rows)),
            "Amount": [f"${value:,.0f}" for value in amount],
            "Income": np.where(random.random(rows) < 0.05, np.nan, income),
            "Home": home,
            "Late Payments": late,
            "Sex": random.choice(["F", "M"], rows),
            "Recovered": (defaults * amount * random.uniform(0.1, 0.5, rows)).round(2),
            "Status": np.where(random.random(rows) < 0.04, "Current", status),
        }
    )


if __name__ == "__main__":
    folder, table = Path(sys.argv[1]), loans(_PAST + _NEW)
    folder.mkdir(parents=True, exist_ok=True)
    table[:_PAST].to_csv(folder / "loans.csv", index=False)
    table[_PAST:].drop(columns=["Recovered", "Status"]).to_csv(folder / "new.csv", index=False)
