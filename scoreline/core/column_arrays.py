"""A typed table as a DataFrame, or as bare arrays by name.

Building a DataFrame and taking its columns out again would be a third of the time for one row.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

Columns = pd.DataFrame | Mapping[str, Any]


def array_of(column: Any) -> Any:
    """A column's values, without any index."""
    return column.array if isinstance(column, pd.Series) else column


def repeated(text: str, rows: int) -> pd.api.extensions.ExtensionArray:
    """A column of one text. Arrow's own `repeat` copies it row by row, at ten times the cost."""
    data = text.encode()
    offsets = np.arange(rows + 1, dtype=np.int64) * len(data)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data * rows)]
    return pd.array(pa.Array.from_buffers(pa.large_string(), rows, buffers), dtype="str")
