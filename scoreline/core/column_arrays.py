"""A typed table as a DataFrame, or as bare arrays by name.

Building a DataFrame and taking its columns out again would be a third of the time for one row.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

Columns = pd.DataFrame | Mapping[str, Any]


def array_of(column: Any) -> Any:
    """A column's values, without any index."""
    return column.array if isinstance(column, pd.Series) else column


def repeated(text: str, rows: int) -> pd.api.extensions.ExtensionArray:
    """A column of one text."""
    return pd.array(pa.repeat(pa.scalar(text, pa.large_string()), rows), dtype="str")
