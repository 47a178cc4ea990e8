"""A synthetic book of loans whose true chance of default, month by month, is known."""

from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.tasks import sigmoid

MONTHS = 60
TARGET: dict[str, Any] = {
    "column": "status",
    "positive": ["Charged Off"],
    "duration": "months_on_book",
    "exit": ["Fully Paid"],
    "horizons": [12, 24, 36],
}


def loan_book(
    rows: int, seed: int = 0, censored: bool = True, early_cause: float = 0.0
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and each loan's true chance of default by each month: (rows, MONTHS).

    Loans begin evenly over five years, and about half are still open at the export. Defaults peak
    in the second year, and safe borrowers repay early. With `early_cause`, a low `tenure` raises
    the first year's defaults and lowers later ones.
    """
    random = np.random.default_rng(seed)
    debt, income, late, tenure, noise = random.normal(size=(5, rows)).round(3)
    risk = 0.8 * debt - 0.5 * income + 0.4 * (np.abs(late) - 0.8)
    ended, status = np.full(rows, MONTHS), np.full(rows, "Current", dtype=object)
    truth, still_open, so_far = np.empty((rows, MONTHS), np.float32), np.ones(rows), np.zeros(rows)
    for month in range(1, MONTHS + 1):
        season = 0.6 * np.exp(-(((month - 14) / 10) ** 2))
        cause = early_cause * tenure * (-1 if month <= 12 else 0.5)
        default = sigmoid(-5.2 + risk + season + cause)
        repaid = (1 - default) * sigmoid(-4.3 - 0.6 * risk + 0.3 * tenure)
        truth[:, month - 1] = so_far = so_far + still_open * default
        still_open *= 1 - default - repaid
        draw = random.random(rows)
        ends = (status == "Current") & (draw < default + repaid)
        ended[ends] = month
        status[ends] = np.where(draw < default, "Charged Off", "Fully Paid")[ends]
    age = random.integers(1, MONTHS + 1, rows)
    watched = age if censored else MONTHS
    table = pd.DataFrame(
        {
            "id": [f"L{number:07d}" for number in range(rows)],
            "issued": (np.datetime64("2024-01") - age).astype("datetime64[s]"),
            "debt": debt,
            "income": income,
            "late": late,
            "tenure": tenure,
            "noise": noise,
            "loan_amount": 500.0 * random.integers(2, 60, rows),
            "term_months": random.choice([36.0, 60.0], rows),
            "interest": random.choice([0, 6, 12, 19.9], rows),
            "months_on_book": np.minimum(ended, watched).astype(float),
            "status": np.where(ended <= watched, status, "Current"),
        }
    )
    return table, truth
