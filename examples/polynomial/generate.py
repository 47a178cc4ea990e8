"""A synthetic curve without noise: y = x sin x."""

import numpy as np
import pandas as pd


def csv_text() -> str:
    x = np.linspace(0, 10, 100)
    return pd.DataFrame({"x": x, "y": x * np.sin(x)}).to_csv(index=False, lineterminator="\n")
