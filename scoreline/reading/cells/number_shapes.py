"""Numbers that differ only in their digits, as $2,950.75 and $4,100.20 do, are parsed only once."""

import numpy as np
import pyarrow as pa

from scoreline.reading.cells.spellings import Cells, text_buffers

# Up to 15 digits, which a float64 holds exactly, with no letter among them.
HAS_SHAPE = r"^\PN*\d([^\pL\pN]?\d){0,14}\PN*$"
_POWERS_OF_TEN = [float(10**power) for power in range(16)]


class Shapes(Cells):
    """Spellings with 1 for each digit, as in $1,111.11. A leading 0 stays: 0,123 is no thousand."""

    def __init__(self, texts: pa.Array) -> None:
        ((offsets, data),) = text_buffers(texts)
        digit = _is_digit(data)
        follows = np.roll(digit, 1)
        follows[offsets[:-1]] = False
        masked = np.where(digit & (follows | (data != ord("0"))), np.uint8(ord("1")), data)
        super().__init__(_texts(offsets, masked))
        self._figures = _figures(texts)

    def values(self, of_shapes: np.ndarray) -> np.ndarray:
        """Each spelling's digits, with its shape's sign and scale. NaN if the shape shows none."""
        figures = _figures(self.texts)
        with np.errstate(divide="ignore", invalid="ignore"):
            scales = np.round(figures / of_shapes)
            exact = np.isin(np.abs(scales), _POWERS_OF_TEN) & (figures / scales == of_shapes)
        # The digits and the power of ten are both exact, so this is the only rounding.
        return self._figures / np.where(exact, scales, np.nan)[self.codes]


def _figures(texts: pa.Array) -> np.ndarray:
    """The whole number that each text's digits make."""
    ((offsets, data),) = text_buffers(texts)
    places = np.flatnonzero(_is_digit(data))
    return _texts(places.searchsorted(offsets), data[places]).cast(pa.float64()).to_numpy()


def _is_digit(data: np.ndarray) -> np.ndarray:
    return (data >= ord("0")) & (data <= ord("9"))


def _texts(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    buffers = pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(data)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
