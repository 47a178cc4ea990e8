"""Whether a column holds the ages of adults."""

import re

import pandas as pd

_NAME = re.compile(r"(?:^|_)(?:age|edad|idade|alter|eta|возраст)(?:_|$)")


def holds_ages(column: pd.Series) -> bool:
    """The age of an account or a car starts near zero. Bands such as 25-34 count too."""
    if not _NAME.search(str(column.name)) or column.dtype.kind == "M":
        return False
    return column.dtype.kind not in "fi" or (column.quantile(0.02) >= 14 and column.median() <= 90)
