"""The files of SAS, Stata and SPSS, with their dates and value labels."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.errors import UserError, listing
from scoreline.core.names import column_key
from scoreline.reading.cells.spellings import as_text, is_text
from scoreline.reading.files.content import Content, damaged
from scoreline.reading.files.grid import Grid, typed_grid

_PROGRAMS = {"sas7bdat": "sas", "xport": "sas", "dta": "stata", "sav": "spss"}
_TRANSPORT_RECORD = 80
# Each table opens with two header records. Its name follows the first word of the third.
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8).{134}SAS {5}(.{8})", re.DOTALL)
# A date is a count that only its display format marks, and pyreadstat knows just the commonest
# formats. Each program counts from its own day, and each format has its step.
_EPOCHS = {"sas": "1960-01-01", "stata": "1960-01-01", "spss": "1582-10-14"}
_STEPS = {
    "sas": {
        r"DATETIME|(DATE|MDY)AMPM|(B|E|IS)8601D[NTXZ]|DT[DMWY]|NLDATM|EURDFDT": (1, "s"),
        r"(NL|WEEK|WORD)?DAT[EX]|DDMMYY|MMDDYY|YYMM|(MM|MON)YY|YYMON|YYQ|JULIAN|YEAR\d*$"
        r"|(B|E|IS)8601DA|EURDF(DD|DE|MY)": (1, "D"),
    },
    "stata": {"%-?t[cC]": (1, "ms"), "%-?t?d": (1, "D"), "%-?tm": (1, "M"), "%-?tq": (3, "M")},
    "spss": {"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR": (1, "s")},
}


def open_statistical(kind: str, content: Content) -> Grid:
    """`kind` is the end of the name of pyreadstat's reader."""
    if kind == "xport":
        _check_transport(content.name, content.whole())
    frame, about = _read(kind, content, content.source.encoding and content.encoding)
    program = _PROGRAMS[kind]
    columns = []
    for name, values in frame.items():
        column = pa.array(values, from_pandas=True)
        if is_text(column):
            column = pc.if_else(pc.equal(column, ""), None, column)
        elif about.readstat_variable_types[name] == "float":
            column = column.cast(pa.float32())
        labels = about.variable_value_labels.get(name, {})
        trained = content.expected.labels.get(column_key(name))
        if labels and _is_labelled(column, labels, trained):
            column = _labelled(column, labels)
        elif not is_text(column):
            column = _dated(column, about.original_variable_types[name] or "", program)
        columns.append(column)
    return typed_grid(content.name, list(frame), columns, {"format": program})


def _read(kind: str, content: Content, encoding: str | None) -> tuple[Any, Any]:
    import pyreadstat

    reader = getattr(pyreadstat, f"read_{kind}")
    try:
        return reader(content.seekable(), encoding=encoding, disable_datetime_conversion=True)
    except UnicodeError:
        if not encoding:  # transport files and older ones do not say, and are mostly Western
            return _read(kind, content, "cp1252")
        raise UserError(f"{content.name} is not {encoding} text. Set source.encoding.") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        if re.search("encoding|character set", str(error)):
            raise UserError(f"{content.name}: {error}. Set source.encoding.") from None
        raise damaged(content.name, error) from None


def _check_transport(name: str, data: bytes) -> None:
    """pyreadstat would read a second table as rows of the first."""
    if len(data) % _TRANSPORT_RECORD:
        raise damaged(name, "it stops in the middle of a record")
    starts = (one for one in _MEMBER.finditer(data) if one.start() % _TRANSPORT_RECORD == 0)
    if len(tables := [one[1].decode("ascii", "replace").strip() for one in starts]) > 1:
        raise UserError(
            f"{name} is a SAS transport file of several tables: {listing(tables)}. "
            "Export the one to read in a file of its own."
        )


def _is_labelled(column: pa.Array, labels: dict[Any, str], trained: Collection[str] | None) -> bool:
    """Whether its values are codes, and not amounts of which a few have a name.

    When scoring, training has settled that, so that no row depends on the others.
    """
    if trained is not None:
        return any(label in trained for label in labels.values())
    values = column.drop_null().unique().to_pylist()
    return 2 * sum(value in labels for value in values) > len(values)


def _labelled(column: pa.Array, labels: dict[Any, str]) -> pa.Array:
    codes = column.unique()
    pairs = zip(codes.to_pylist(), as_text(codes).to_pylist(), strict=True)
    texts = pa.array([labels.get(code) or text for code, text in pairs], pa.string())
    return texts.take(pc.index_in(column, codes))


def _dated(column: pa.Array, shown_as: str, program: str) -> pa.Array:
    for pattern, (size, unit) in _STEPS[program].items():
        if re.match(pattern, shown_as):
            counts = np.floor(column.cast(pa.float64()).to_numpy(zero_copy_only=False)) * size
            first, last = np.array([_EPOCHS[program], "9999-12-31T23:59:59"], f"M8[{unit}]")
            if not (abs(counts) > (last - first).astype(np.int64)).any():
                moments = first + counts.astype(f"m8[{unit}]")
                return pa.array(moments.astype("M8[us]"), from_pandas=True)
    return column
