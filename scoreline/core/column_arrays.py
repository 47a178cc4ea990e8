"""A typed table as a DataFrame, or as bare arrays by name.

Building a DataFrame and taking its columns out again would be a third of the time for one row.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

Columns = pd.DataFrame | Mapping[str, Any]


def array_of(column: Any) -> Any:
    """A column's values, without any index."""
    return column.array if isinstance(column, pd.Series) else column
