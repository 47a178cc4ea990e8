"""Times of day and lengths of time, as minutes."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from scoreline.reading.cells.spellings import Cells, Column, is_text

UNIT = "minutes"
_NUMBER = r"(\d+(?:\.\d+)?)"
_DAYS = rf"(?:{_NUMBER} ?d(?:ays?)?,? ?)?"
_CLOCK = re.compile(rf"{_DAYS}(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])\.?m\.?)?")
_LETTERED = re.compile(
    rf"{_DAYS}(?:{_NUMBER} ?h(?:(?:ou)?rs?)?,? ?)?(?:{_NUMBER} ?m(?:in(?:ute)?s?)?,? ?)?"
    rf"(?:{_NUMBER} ?s(?:ecs?|econds?)?)?()"
)


def minutes_of(text: str) -> float | None:
    """One cell, or None if it is no time. A time of day counts from midnight.

    >>> minutes_of("17h 35m"), minutes_of("05:25"), minutes_of("5:25 PM"), minutes_of("0:01:30")
    (1055.0, 325.0, 1045.0, 1.5)
    """
    text = text.strip().lower()
    if not text or not (parts := _CLOCK.fullmatch(text) or _LETTERED.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[:4])
    if parts[5]:
        hours = hours % 12 + 12 * (parts[5] == "p")
    return 1440 * days + 60 * hours + minutes + seconds / 60


def as_minutes(column: Column) -> Column:
    """With each time written as its minutes. Other cells stay, to be read as numbers are."""
    if pa.types.is_duration(column.type):
        microseconds = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
        # In whole millionths, as text is below.
        return pc.divide(pc.round(pc.divide(microseconds.cast(pa.float64(), safe=False), 60)), 1e6)
    if not is_text(column):
        return column
    cells = Cells(column)
    found = ((text, minutes_of(text)) for text in cells.texts.to_pylist())
    # Six decimals never look like a group of thousands.
    texts = pa.array([text if x is None else f"{x:.6f}" for text, x in found], pa.large_string())
    return texts.take(pa.array(cells.codes, mask=cells.codes == len(cells)))
